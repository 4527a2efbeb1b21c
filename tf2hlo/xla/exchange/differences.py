"""Rewrites for the instructions that mean more here than they do in XLA."""

from collections.abc import Sequence
from typing import Any

from tf2hlo.xla.exchange.bounds import is_dynamic
from tf2hlo.xla.exchange.padded_movement import as_s64
from tf2hlo.xla.exchange.padded_reductions import never_selected
from tf2hlo.xla.exchange.rules import AFTER_PADDING, BEFORE_PADDING, spelled_out
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp, identity
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.ir.text.printer import squeezed
from tf2hlo.xla.lib.indexing import index_in_dim, positions, stack

AFTER_PADDING(hlo.Broadcast)(squeezed)


def _changed(b: XlaBuilder, x: Instruction, operands: Sequence[XlaOp], **changes: Any) -> XlaOp:
    built = x.rebuilt([y.instruction for y in operands], x.computations, **changes)
    built.source = b.source
    return b.add_instruction(built)


@spelled_out(BEFORE_PADDING, hlo.Reduce, hlo.ReduceWindow)
def _start_from_identity(b: XlaBuilder, x: Any, operand: XlaOp, *others: XlaOp) -> XlaOp | None:
    """XLA may use the initial value many times."""
    if not (opcode := associative_op(x.to_apply)):
        return None
    (init,), neutral = x.inits, identity(opcode, x.shape.dtype)
    if isinstance(init, hlo.Constant) and init.value == neutral:
        return None
    return b.binary(opcode, others[0], _changed(b, x, [operand, b.constant(neutral)]))


@spelled_out(BEFORE_PADDING, hlo.Reduce, hlo.ReduceWindow)
def _sum_in_float32(b: XlaBuilder, x: Any, operand: XlaOp, *others: XlaOp) -> XlaOp | None:
    opcode = associative_op(x.to_apply)
    if opcode not in ("add", "multiply") or not dtypes.is_narrow_float(operand.dtype):
        return None
    wide, neutral = operand.astype(dtypes.F32), identity(opcode, dtypes.F32)
    if isinstance(x, hlo.Reduce):
        return b.reduce(wide, neutral, opcode, x.dimensions).astype(operand.dtype)
    return b.reduce_window(wide, neutral, opcode, x.window).astype(operand.dtype)


@spelled_out(BEFORE_PADDING, hlo.Dot, hlo.Convolution)
def _convert_factors(b: XlaBuilder, x: Any, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    if lhs.dtype == rhs.dtype == x.dtype:
        return None
    return _changed(b, x, [lhs.astype(x.dtype), rhs.astype(x.dtype)])


@spelled_out(BEFORE_PADDING, hlo.DynamicSlice, hlo.DynamicUpdateSlice)
def _one_type_of_start(b: XlaBuilder, x: Any, *operands: XlaOp) -> XlaOp | None:
    if len({start.shape for start in x.starts}) < 2:
        return None
    first = len(operands) - len(x.starts)
    return _changed(b, x, [*operands[:first], *map(as_s64, operands[first:])])


def _moves_with_sizes(window: Sequence[hlo.WindowDim]) -> bool:
    return is_dynamic(*(w.padding_low for w in window))


def _written_padding(window: Sequence[hlo.WindowDim]) -> tuple[list[hlo.Padding], Any]:
    """What a window adds to its operand, and the window without that."""
    padding = [hlo.Padding(w.padding_low, w.padding_high, w.base_dilation - 1) for w in window]
    return padding, tuple(
        w._replace(padding_low=0, padding_high=0, base_dilation=1) for w in window
    )


@spelled_out(BEFORE_PADDING, hlo.Convolution)
def _pad_convolution(b: XlaBuilder, x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    pairs = zip(x.window, x.numbers.kernel_spatial, strict=True)
    if flipped := [axis for w, axis in pairs if w.reversal]:
        window = tuple(w._replace(reversal=False) for w in x.window)
        return _changed(b, x, [lhs, b.reverse(rhs, flipped)], window=window)
    if not _moves_with_sizes(x.window):
        return None
    spatial, window = _written_padding(x.window)
    amounts = dict(zip(x.numbers.input_spatial, spatial, strict=True))
    padded = b.pad(lhs, 0, [amounts.get(axis, (0, 0)) for axis in range(lhs.rank)])
    return b.refine(_changed(b, x, [padded, rhs], window=window), x.shape.dims)


@spelled_out(BEFORE_PADDING, hlo.ReduceWindow)
def _pad_reduce_window(b: XlaBuilder, x: hlo.ReduceWindow, *operands: XlaOp) -> XlaOp | None:
    if not _moves_with_sizes(x.window):
        return None
    padding, window = _written_padding(x.window)
    inputs, inits = operands[: len(x.inputs)], operands[len(x.inputs) :]
    padded = [b.pad(y, init, padding) for y, init in zip(inputs, inits, strict=True)]
    results = b.untuple(_changed(b, x, [*padded, *inits], window=window))
    results = [b.refine(y, next(x.shape.leaves()).dims) for y in results]
    return b.tuple(results) if x.shape.is_tuple else results[0]


@spelled_out(BEFORE_PADDING, hlo.SelectAndScatter)
def _pad_selection(
    b: XlaBuilder, x: hlo.SelectAndScatter, operand: XlaOp, *others: XlaOp
) -> XlaOp | None:
    if not _moves_with_sizes(x.window):
        return None
    padding, window = _written_padding(x.window)
    spread = _changed(b, x, [b.pad(operand, never_selected(x), padding), *others], window=window)
    return b.pad(spread, others[1], [(-low, -high) for low, high, _ in padding])


@spelled_out(BEFORE_PADDING, hlo.Scatter)
def _scatter_elements(b: XlaBuilder, x: hlo.Scatter, *operands: XlaOp) -> XlaOp | None:
    """Padding needs an index that it can put out of range for all that it must not write."""
    n, count = x.numbers, len(x.inputs)
    inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    whole, like = inputs[0].dims, updates[0]
    places = dict(zip(n.window_axes(len(whole)), n.window_dims, strict=True))
    window = [like.dims[places[axis]] if axis in places else 1 for axis in range(len(whole))]
    is_partial = any(is_dynamic(a) and a != size for a, size in zip(window, whole, strict=True))
    if not is_partial and (n.index_map or like.shape.is_static):
        return None
    batch = [axis for axis in range(like.rank) if axis not in n.window_dims]
    if n.index_vector_dim == indices.rank:
        indices = b.reshape(indices, (*indices.dims, 1))
    zeros = b.full(like.dims, 0, dtypes.S64)
    coordinates, fits = [zeros] * len(whole), zeros.eq(0)
    for number, axis in enumerate(n.index_map):
        start = as_s64(index_in_dim(indices, number, n.index_vector_dim))
        start = coordinates[axis] = b.broadcast_in_dim(start, like.dims, batch)
        fits &= (start >= 0) & (start <= whole[axis] - window[axis])
    for axis, other in zip(n.operand_batching_dims, n.indices_batching_dims, strict=True):
        coordinates[axis] = positions(like, batch[other - (other > n.index_vector_dim)])
    for axis, place in places.items():
        coordinates[axis] += positions(like, place)
    points = stack([b.select(fits, 0, b.full_like(zeros, -1)), *coordinates], like.rank)
    axes = tuple(range(len(whole) + 1))
    numbers = hlo.SliceNumbers((), axes, axes, like.rank)
    lifted = [b.reshape(y, (1, *whole)) for y in inputs]
    results = b.untuple(_changed(b, x, [*lifted, points, *updates], numbers=numbers))
    results = [b.reshape(y, whole) for y in results]
    return b.tuple(results) if x.shape.is_tuple else results[0]


@spelled_out(BEFORE_PADDING, hlo.TriangularSolve)
def _solve_in_float32(b: XlaBuilder, x: hlo.TriangularSolve, a: XlaOp, rhs: XlaOp) -> XlaOp | None:
    if not dtypes.is_narrow_float(a.dtype):
        return None
    return _changed(b, x, [a.astype(dtypes.F32), rhs.astype(dtypes.F32)]).astype(a.dtype)


@spelled_out(BEFORE_PADDING, hlo.RngBitGenerator)
def _name_the_algorithm(b: XlaBuilder, x: hlo.RngBitGenerator, state: XlaOp) -> XlaOp | None:
    return _changed(b, x, [state], algorithm="rng_philox") if x.algorithm == "rng_default" else None
