"""Rules for the instructions that compute or move single elements."""

from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen import access, bit_fields, elementwise
from tf2hlo.xla.codegen.access import Guard
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.exponentials import exp_of_negative
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr
from tf2hlo.xla.codegen.indices import Computed, Index, reshape_index
from tf2hlo.xla.codegen.reader import At, element, split_parts
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import BitFields, Opaque, Snapshot
from tf2hlo.xla.ir.shape import Shape


@element.register
def _elementwise(x: hlo.Elementwise, at: At) -> Element:
    operands = [at.read(operand, at.index) for operand in x.operands]
    if x.opcode == "exponential" and len(operands[0]) == 1 and _is_below_its_maximum(*operands[0]):
        return (exp_of_negative(*operands[0]),)
    result = elementwise.apply(x, operands)
    if x.opcode == "subtract":
        return tuple(map(bit_fields.with_one_subtraction, result))
    return tuple(map(_fused_horner_step, result)) if x.opcode == "add" else result


def _is_below_its_maximum(x: Expr) -> bool:
    """Whether it is an element less the maximum of all, as in a softmax."""
    if x.op != "sub" or x.args[1].op != "result":
        return False
    (loop,) = x.args[1].args
    is_maximum = loop.op == "reduce" and loop.data.op == "maximum" and loop.args[1] is x.args[0]
    return is_maximum and x.args[0].variables.issuperset(loop.data.variables)


def _fused_horner_step(total: Expr) -> Expr:
    """`(... * t + a) * t + b` with one rounding less. Other sums keep TensorFlow's roundings."""

    def parts(x: Expr) -> tuple[Expr, ...]:
        if x.op == "add" and x.args[0].op == "mul":
            found = (*x.args[0].args, x.args[1])
        else:
            found = x.args if x.op == "fmuladd" else ()
        return found if found and found[2].op == "const" else ()

    outer = parts(total) if dtypes.is_float(total.dtype) else ()
    inner = parts(outer[0]) if outer else ()
    return expr.multiply_add(*outer) if inner and outer[1] in inner[:2] else total


@element.register
def _constant(x: hlo.Constant, at: At) -> Element:
    """Only scalars get here: other constants are buffers."""
    return elementwise.literal(x.value.reshape(()))


@element.register
def _iota(x: hlo.Iota, at: At) -> Element:
    return access.index_value(at.index[x.dimension], x.shape.dtype)


@element.register
def _size_value(x: hlo.SizeValue, at: At) -> Element:
    return access.index_value(x.size, x.dtype)


@element.register
def _tuple(x: hlo.Tuple, at: At) -> Element:
    return tuple(part for item in x.elements for part in at.read(item, at.index))


@element.register
def _tuple_element(x: hlo.GetTupleElement, at: At) -> Element:
    return split_parts(x.operand.shape, at.read(x.operand, at.index))[x.index]


@element.register
def _broadcast(x: hlo.Broadcast, at: At) -> Element:
    index = []
    for size, axis in zip(x.operand.shape.dims, x.dimensions, strict=True):
        unstretched = size == x.sizes[axis] or dims.compare(size, 1) is False
        index.append(at.index[axis] * (1 if unstretched else dims.clamp(0, size - 1, 1)))
    return at.read(x.operand, index)


@element.register
def _reshape(x: hlo.Reshape, at: At) -> Element:
    return at.read(x.operand, reshape_index(at.index, x.sizes, x.operand.shape.dims))


@element.register
def _same(x: hlo.Refine | Snapshot | Opaque, at: At) -> Element:
    return at.read(x.operand, at.index)


@element.register
def _bit_fields(x: BitFields, at: At) -> Element:
    (byte,) = at.read(x.operand, [0 if a == x.dimension else i for a, i in enumerate(at.index)])
    place = at.index[x.dimension]
    place = place if x.lowest_first else x.count - 1 - place
    return (bit_fields.field(byte, place, 8 // x.count, x.is_signed, x.dtype),)


@element.register
def _transpose(x: hlo.Transpose, at: At) -> Element:
    return at.read(x.operand, [at.index[x.permutation.index(a)] for a in range(x.shape.rank)])


@element.register
def _reverse(x: hlo.Reverse, at: At) -> Element:
    axes = enumerate(zip(at.index, x.shape.dims, strict=True))
    return at.read(x.operand, [n - 1 - i if axis in x.dimensions else i for axis, (i, n) in axes])


@element.register
def _slice(x: hlo.Slice, at: At) -> Element:
    axes = zip(x.starts, at.index, x.strides, strict=True)
    return at.read(x.operand, [start + i * stride for start, i, stride in axes])


def undilate(position: Dim, step: Dim, size: Dim) -> tuple[Dim, Guard]:
    """The element at a position in an axis that was spread out by `step`, if there is one."""
    source = dims.floordiv(position, step)
    return source, access.inside(source, size) + access.open_constraints([source * step - position])


def guarded(guard: Guard, value: Element, otherwise: Element) -> Element:
    def choose(part: Expr, other: Expr) -> Expr:
        is_zero = other.op == "const" and not any(other.data)
        if is_zero and part.op == "load" and set(guard) <= set(part.data.guard):
            return part
        return expr.select(access.holds(guard), part, other)

    return tuple(map(choose, value, otherwise))


@element.register
def _pad(x: hlo.Pad, at: At) -> Element:
    axes = zip(at.index, x.padding, x.operand.shape.dims, strict=True)
    sources = [
        (i, ()) if p == (0, 0, 0) else undilate(i - p.low, p.interior + 1, size)
        for i, p, size in axes
    ]
    guard = tuple(constraint for _, constraints in sources for constraint in constraints)
    return guarded(guard, at.read(x.operand, [i for i, _ in sources], guard), at.read(x.value))


def start_value(at: At, starts: Instruction, index: Index = ()) -> Expr:
    """An element of an array of indices, as s64."""
    dtype, value = starts.shape.dtype, at.read(starts, index)
    if dtype == dtypes.U64:
        value = (expr.select(value[0] < 2**63, value[0], 2**63 - 1),)
    return elementwise.convert(value, dtype, dtypes.S64)[0]


def clamped(start: Expr, size: Dim, available: Dim) -> Dim:
    """The start of a slice of `size`, moved so that the slice fits."""
    last = available - size
    if last == 0:
        return 0
    (highest,) = access.index_value(last, dtypes.S64)
    start = expr.select(start < highest, start, highest)
    return Computed(expr.select(start > 0, start, 0), last + 1).dim


def window_index(
    at: At, starts: Sequence[Instruction], index: Index, window: Shape, whole: Shape
) -> Index:
    """Where an element of a dynamic slice is in the whole array."""
    axes = zip(starts, index, window.dims, whole.dims, strict=True)
    return tuple(
        i if size == available else i + clamped(start_value(at, start), size, available)
        for start, i, size, available in axes
    )


@element.register
def _dynamic_slice(x: hlo.DynamicSlice, at: At) -> Element:
    return at.read(x.operand, window_index(at, x.starts, at.index, x.shape, x.operand.shape))


def sliced_index(
    at: At,
    x: hlo.Gather | hlo.Scatter,
    index: Index,
    rank: int,
    place: Callable[[Expr, int], Dim],
) -> Index:
    """The operand's index for an index into the slices. `place` turns a start into an index."""
    numbers, indices_rank = x.numbers, x.indices.shape.rank
    batch = [i for axis, i in enumerate(index) if axis not in numbers.window_dims]
    where = dict(zip(numbers.batch_axes(indices_rank), batch, strict=True))
    result: list[Dim] = [0] * rank
    for own, axis in zip(numbers.window_dims, numbers.window_axes(rank), strict=True):
        result[axis] = index[own]
    for axis, other in zip(
        numbers.operand_batching_dims, numbers.indices_batching_dims, strict=True
    ):
        result[axis] = where[other]
    for component, axis in enumerate(numbers.index_map):
        position = tuple(where.get(a, component) for a in range(indices_rank))
        result[axis] += place(start_value(at, x.indices, position), axis)
    return tuple(result)


@element.register
def _gather(x: hlo.Gather, at: At) -> Element:
    sizes = x.operand.shape.dims

    def place(start: Expr, axis: int) -> Dim:
        return clamped(start, x.slice_sizes[axis], sizes[axis])

    return at.read(x.operand, sliced_index(at, x, at.index, len(sizes), place))
