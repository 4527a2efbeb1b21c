"""Simplification and constant folding. No rule changes a NaN, an infinity or an overflow."""

import bisect
import functools

import numpy as np

from tf2hlo.xla.analysis.evaluator import evaluate_instruction
from tf2hlo.xla.codegen.nests import updated_in_place
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.aliasing import is_alias
from tf2hlo.xla.passes.rewrite import Rules

SIMPLIFICATIONS = rewrite = Rules()
_SMALL = 64  # Folding may always build a constant of this many elements.
_MOVES = (
    hlo.Reshape,
    hlo.Refine,
    hlo.Transpose,
    hlo.Reverse,
    hlo.Slice,
    hlo.DynamicSlice,
    hlo.Gather,
)
_CONSTANTS = (hlo.Constant, hlo.Broadcast)
_NEUTRAL = {"add": -0.0, "subtract": 0, "multiply": 1, "divide": 1, "or": 0, "and": -1}
_NEUTRAL_FLOATS = {"maximum": -np.inf, "minimum": np.inf}
_FOLDED = (hlo.Elementwise, hlo.Concatenate, hlo.Pad, hlo.Reduce, hlo.DynamicUpdateSlice, *_MOVES)


def repeated_scalar(x: Instruction) -> Instruction | None:
    """The scalar that every element is, if that is evident."""
    x = x.operand if isinstance(x, hlo.Broadcast) else x
    return None if x.shape.rank or x.shape.is_tuple else x


def repeated_constant(x: Instruction) -> np.ndarray | None:
    x = x.operand if isinstance(x, hlo.Broadcast) else x
    return x.value if isinstance(x, hlo.Constant) and not x.shape.rank else None


def is_zero(x: Instruction) -> bool:
    """Whether all its bits are."""
    value = repeated_constant(x)
    return value is not None and not any(value.tobytes())


def zero_like(x: Instruction) -> Instruction:
    return hlo.Constant(np.zeros((), x.shape.dtype))


def _filled(scalar: Instruction, shape: Shape) -> Instruction:
    return hlo.Broadcast(scalar, shape.dims, ()) if shape.rank else scalar


@rewrite(hlo.Call)
def inline_call(x: hlo.Call) -> Computation:
    return x.to_apply


@rewrite(hlo.Fusion)
def undo_fusion(x: hlo.Fusion) -> Computation:
    """One that was read from text need not be anything that a backend can run as one kernel."""
    return x.calls.with_sizes({})


@rewrite(hlo.GetTupleElement)
def look_into_tuple(x: hlo.GetTupleElement) -> Instruction | None:
    return x.operand.elements[x.index] if isinstance(x.operand, hlo.Tuple) else None


@rewrite(Instruction)
def skip_empty_result(x: Instruction) -> Instruction | None:
    if 0 not in x.shape.dims or (isinstance(x, hlo.Broadcast) and is_zero(x)):
        return None
    return _filled(zero_like(x), x.shape)


@rewrite(hlo.Constant)
def shrink_repeated_constant(x: hlo.Constant) -> Instruction | None:
    if not x.value.ndim:
        return None
    bits = np.ascontiguousarray(x.value).reshape(-1).view(np.uint8).reshape(x.value.size, -1)
    if not (bits[-1] == bits[0]).all() or not (bits == bits[0]).all():
        return None
    return _filled(hlo.Constant(x.value.reshape(-1)[:1].reshape(()).copy()), x.shape)


@rewrite(hlo.SizeValue)
def fold_size(x: hlo.SizeValue) -> Instruction | None:
    return hlo.Constant(np.array(x.size).astype(x.dtype)) if isinstance(x.size, int) else None


@rewrite(hlo.Elementwise)
def compute_repeated_once(x: hlo.Elementwise) -> Instruction | None:
    if not (x.shape.rank and all(map(repeated_scalar, x.operands))):
        return None
    scalars = [scalar for y in x.operands if (scalar := repeated_scalar(y))]
    return _filled(x.rebuilt(scalars, []), x.shape)


@rewrite(*_MOVES)
def move_repeated(x: Instruction) -> Instruction | None:
    scalar = repeated_scalar(x.operands[0])
    return scalar and _filled(scalar, x.shape)


@rewrite(*_FOLDED)
def fold_constants(x: Instruction) -> Instruction | None:
    """Never builds a large constant from small ones."""
    if not isinstance(x.operands[0], _CONSTANTS) or x.shape.is_tuple or x.used_symbols:
        return None
    values, largest = [], _SMALL
    for operand in x.operands:
        if isinstance(operand, hlo.Constant):
            values.append(operand.value)
            largest = max(largest, operand.value.size)
        elif (value := repeated_constant(operand)) is not None and operand.shape.is_static:
            values.append(np.broadcast_to(value, operand.shape.static_dims))
        else:
            return None
    if not all(dims.at_least(largest, y.shape.size) for y in (x, *x.operands)):
        return None
    return hlo.Constant(np.asarray(evaluate_instruction(x, values)))


@rewrite(hlo.Binary)
def drop_identity(x: hlo.Binary) -> Instruction | None:
    if (neutral := _neutral_bits(x.op, x.shape.dtype)) is None:
        return None
    sides = [(x.lhs, x.rhs)]
    if x.op not in ("subtract", "divide"):
        sides.append((x.rhs, x.lhs))
    for kept, other in sides:
        value = repeated_constant(other)
        if value is not None and value.tobytes() == neutral:
            return kept
    return None


@functools.cache
def _neutral_bits(op: str, dtype: DType) -> bytes | None:
    if dtypes.is_complex(dtype) or (dtypes.is_float(dtype) and dtype.itemsize == 1):
        return None
    known = _NEUTRAL | _NEUTRAL_FLOATS if dtypes.is_float(dtype) else _NEUTRAL
    return np.array(known[op]).astype(dtype).tobytes() if op in known else None


@rewrite(hlo.Binary)
def multiply_by_reciprocal(x: hlo.Binary) -> Instruction | None:
    """It is exact for a power of two, unless either is a denormal, which may be flushed."""
    divisor = repeated_constant(x.rhs) if x.op == "divide" else None
    if divisor is None or divisor.dtype not in (dtypes.F32, dtypes.F64):
        return None
    tiny = float(np.finfo(divisor.dtype).tiny)
    if abs(np.frexp(divisor)[0]) != 0.5 or not tiny <= abs(divisor) <= 1 / tiny:
        return None
    reciprocal = hlo.Constant(np.asarray(np.reciprocal(divisor)))
    return hlo.Binary("multiply", x.lhs, _filled(reciprocal, x.shape))


@rewrite(hlo.Unary)
def cancel_negations(x: hlo.Unary) -> Instruction | None:
    inner = x.operand
    undoes = x.op in ("negate", "not") and isinstance(inner, hlo.Unary) and inner.op == x.op
    return inner.operands[0] if undoes else None


@rewrite(hlo.Scan)
def count_instead_of_adding(x: hlo.Scan) -> Instruction | None:
    """Keras builds its causal mask from running sums of ones."""
    step, dtype = repeated_scalar(x.operand), x.shape.dtype
    if step is None or dtype.kind not in "iu" or x.reverse or associative_op(x.to_apply) != "add":
        return None
    steps = _filled(step, x.shape)
    return hlo.Binary("add", hlo.Binary("multiply", hlo.Iota(x.shape, x.dimension), steps), steps)


@rewrite(hlo.Reduce)
def skip_empty_reduction(x: hlo.Reduce) -> Instruction | None:
    is_empty = not x.shape.is_tuple and 0 in x.inputs[0].shape.dims
    return _filled(x.inits[0], x.shape) if is_empty else None


@rewrite(hlo.Dot)
def skip_empty_dot(x: hlo.Dot) -> Instruction | None:
    return _filled(zero_like(x), x.shape) if 0 in x.lhs.shape.dims else None


@rewrite(hlo.Select)
def decide_select(x: hlo.Select) -> Instruction | None:
    choice = repeated_constant(x.predicate)
    if choice is not None or x.on_true is x.on_false:
        return x.on_true if choice else x.on_false
    return None


@rewrite(hlo.Convert, hlo.BitcastConvert)
def drop_conversion(x: hlo.Convert) -> Instruction | None:
    return x.operand if x.operand.shape.dtype == x.dtype else None


@rewrite(hlo.Unary)
def take_complex_apart(x: hlo.Unary) -> Instruction | None:
    match x.op, x.operand:
        case "real" | "imag", hlo.Binary(op="complex", lhs=real, rhs=imaginary):
            return real if x.op == "real" else imaginary
    return None


@rewrite(hlo.Reshape, hlo.Refine)
def merge_reshapes(x: hlo.Reshape | hlo.Refine) -> Instruction | None:
    if x.shape == x.operand.shape:
        return x.operand
    if isinstance(x.operand, hlo.Reshape | hlo.Refine) and type(x.operand) is type(x):
        inner = x.operand.operand
        return inner if inner.shape == x.shape else type(x)(inner, x.sizes)
    return None


def _keeps_order(axes: list[int]) -> bool:
    return axes == sorted(axes)


@rewrite(hlo.Transpose)
def merge_transposes(x: hlo.Transpose) -> Instruction | None:
    if isinstance(inner := x.operand, hlo.Transpose):
        return hlo.Transpose(inner.operand, tuple(inner.permutation[a] for a in x.permutation))
    if _keeps_order([axis for axis in x.permutation if inner.shape.dims[axis] != 1]):
        return hlo.Reshape(inner, x.shape.dims)
    return None


@rewrite(hlo.Broadcast)
def merge_broadcasts(x: hlo.Broadcast) -> Instruction | None:
    if isinstance(inner := x.operand, hlo.Broadcast):
        return hlo.Broadcast(
            inner.operand, x.sizes, tuple(x.dimensions[a] for a in inner.dimensions)
        )
    if inner.shape.rank and inner.shape.size == x.shape.size and _keeps_order(list(x.dimensions)):
        return hlo.Reshape(inner, x.sizes)
    return None if x.shape.rank else inner


@rewrite(hlo.Slice)
def simplify_slice(x: hlo.Slice) -> Instruction | None:
    inner = x.operand
    if x.shape == inner.shape and all(start == 0 for start in x.starts):
        return inner
    if isinstance(inner, hlo.Slice) and is_alias(inner) and is_alias(x):
        return hlo.Slice(inner.operand, x.starts, x.limits, x.strides)
    if not isinstance(inner, hlo.Concatenate):
        return None
    axis, offsets = inner.dimension, inner.offsets
    start, limit = x.starts[axis], x.limits[axis]
    numbers = range(len(inner.pieces))
    if isinstance(limit, int) and inner.static_offsets:
        after = bisect.bisect_left(inner.static_offsets, limit, 1)
        numbers = numbers[after - 1 : after]
    for number in numbers:
        offset, end = offsets[number : number + 2]
        if dims.at_least(start, offset) and dims.at_least(end, limit):
            starts = (*x.starts[:axis], start - offset, *x.starts[axis + 1 :])
            limits = (*x.limits[:axis], limit - offset, *x.limits[axis + 1 :])
            return hlo.Slice(inner.pieces[number], starts, limits, x.strides)
    return None


@rewrite(hlo.Concatenate)
def drop_empty_pieces(x: hlo.Concatenate) -> Instruction | None:
    pieces = tuple(piece for piece in x.pieces if 0 not in piece.shape.dims)
    if len(pieces) == 1:
        return pieces[0]
    return hlo.Concatenate(pieces, x.dimension) if 0 < len(pieces) < len(x.pieces) else None


@rewrite(hlo.Concatenate)
def rejoin_slices(x: hlo.Concatenate) -> Instruction | None:
    first = x.pieces[0]
    if not isinstance(first, hlo.Slice) or first.operand.shape != x.shape:
        return None
    for piece, offset in zip(x.pieces, x.offsets, strict=False):
        if not (isinstance(piece, hlo.Slice) and piece.operand is first.operand):
            return None
        starts = tuple(offset if axis == x.dimension else 0 for axis in range(x.shape.rank))
        if piece.starts != starts or any(stride != 1 for stride in piece.strides):
            return None
    return first.operand


@rewrite(hlo.Pad)
def simplify_pad(x: hlo.Pad) -> Instruction | None:
    if 0 in x.operand.shape.dims or repeated_scalar(x.operand) is x.value:
        return _filled(x.value, x.shape)
    return x.operand if all(p == (0, 0, 0) for p in x.padding) else None


@rewrite(hlo.Elementwise)
def pad_afterwards(x: hlo.Elementwise) -> Instruction | None:
    """The work can then join what comes before the pad, and the pad what reads it."""
    pads = [y for y in x.operands if isinstance(y, hlo.Pad)]
    if not pads or not all(y in pads or repeated_scalar(y) for y in x.operands):
        return None
    inner, padding = pads[0].operand.shape.dims, pads[0].padding
    if updated_in_place(pads[0]) or not all(dims.at_least(n, 0) for p in padding for n in p):
        return None
    if any((y.operand.shape.dims, y.padding) != (inner, padding) for y in pads):
        return None
    scalars = [repeated_scalar(y) or y.operands[1] for y in x.operands]
    arrays = [
        y.operands[0] if y in pads else hlo.Broadcast(scalar, inner, ())
        for y, scalar in zip(x.operands, scalars, strict=True)
    ]
    return hlo.Pad(x.rebuilt(arrays, []), x.rebuilt(scalars, []), padding)


@rewrite(hlo.DynamicUpdateSlice)
def simplify_update(x: hlo.DynamicUpdateSlice) -> Instruction | None:
    if 0 in x.update.shape.dims:
        return x.operand
    if isinstance(x.update, hlo.DynamicSlice) and x.update.operands == (x.operand, *x.starts):
        return x.operand
    return x.update if x.update.shape == x.shape else None


@rewrite(hlo.Scatter)
def skip_empty_scatter(x: hlo.Scatter) -> Instruction | None:
    if 0 not in x.updates[0].shape.dims:
        return None
    return hlo.Tuple(x.inputs) if x.shape.is_tuple else x.inputs[0]


@rewrite(hlo.DynamicSlice)
def drop_whole_slice(x: hlo.DynamicSlice) -> Instruction | None:
    return x.operand if x.shape == x.operand.shape else None


@rewrite(hlo.Conditional)
def decide_conditional(x: hlo.Conditional) -> Instruction | None:
    choice = repeated_constant(x.selector)
    if choice is None or x.varying:
        return None
    number = int(not choice) if choice.dtype == dtypes.PRED else int(choice)
    number = number if 0 <= number < len(x.branches) else -1
    return hlo.Call((x.arguments[number],), x.branches[number].with_sizes({}))
