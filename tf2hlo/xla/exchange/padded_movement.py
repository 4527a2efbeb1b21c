"""How instructions that move elements work on padded arrays."""

from collections.abc import Sequence
from functools import partial

from tf2hlo.xla.exchange.bounds import (
    at_bounds,
    bound,
    fitted,
    fitted_in_dim,
    is_dynamic,
    reindexed,
)
from tf2hlo.xla.exchange.padding import Scope, padding_rule
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.indexing import flatten, positions, replaced


def _from_start(first: XlaOp, step: XlaOp, count: XlaOp) -> XlaOp:
    return first + count * step


def _steps_taken(first: XlaOp, step: XlaOp, place: XlaOp) -> XlaOp:
    return (place - first) / step


@padding_rule(hlo.Iota)
def _iota(scope: Scope, x: hlo.Iota) -> XlaOp:
    return scope.b.iota(at_bounds(x.shape), x.dimension)


@padding_rule(hlo.Broadcast)
def _broadcast(scope: Scope, x: hlo.Broadcast, operand: XlaOp) -> XlaOp:
    for axis, (old, place) in enumerate(zip(x.operand.shape.dims, x.dimensions, strict=True)):
        new = x.sizes[place]
        if old == new or dims.compare(old, 1) is False:
            operand = fitted_in_dim(operand, new, axis)
        elif old != 1:
            last = scope.sizes(old - 1)
            operand = reindexed(operand, axis, new, partial(scope.b.min, last))
    return scope.b.broadcast_in_dim(operand, map(bound, x.sizes), x.dimensions)


def _runs(sizes: Sequence[Dim]) -> list[tuple[Dim, int]]:
    """The real and the padded length of each run of axes in which only the first is dynamic."""
    runs: list[tuple[Dim, int]] = [(1, 1)]
    for size in sizes:
        real, padded = (1, 1) if is_dynamic(size) else runs.pop()
        runs.append((real * size, padded * bound(size)))
    return runs


@padding_rule(hlo.Reshape)
def _reshape(scope: Scope, x: hlo.Reshape, operand: XlaOp) -> XlaOp:
    b, old, padded = scope.b, x.operand.shape.dims, at_bounds(x.shape)
    if _runs(old) == _runs(x.sizes):
        return b.reshape(operand, padded.dims)

    def origin(place: XlaOp) -> XlaOp:
        real = _restrided(scope, place, padded.dims, x.sizes)
        return _restrided(scope, real, old, operand.dims)

    return b.reshape(reindexed(flatten(operand), 0, padded.size, origin), padded.dims)


def _restrided(scope: Scope, place: XlaOp, old: Sequence[Dim], new: Sequence[Dim]) -> XlaOp:
    """From a row-major position among the old sizes, that of the same index among the new."""
    result = scope.b.full_like(place, 0)
    for axis in reversed(range(len(old))):
        size = scope.sizes(dims.maximum(old[axis], 1))
        result += place % size * scope.sizes(dims.product(new[axis + 1 :]))
        place /= size
    return result


@padding_rule(hlo.Reverse)
def _reverse(scope: Scope, x: hlo.Reverse, operand: XlaOp) -> XlaOp:
    for axis in x.dimensions:
        if is_dynamic(size := x.shape.dims[axis]):
            operand = reindexed(operand, axis, size, scope.sizes(size - 1).__sub__)
        else:
            operand = scope.b.reverse(operand, [axis])
    return operand


@padding_rule(hlo.Slice)
def _slice(scope: Scope, x: hlo.Slice, operand: XlaOp) -> XlaOp:
    for axis, (start, stride) in enumerate(zip(x.starts, x.strides, strict=True)):
        size = x.shape.dims[axis]
        if is_dynamic(start, stride):
            first, step = scope.sizes(start), scope.sizes(stride)
            operand = reindexed(operand, axis, size, partial(_from_start, first, step))
        elif (start, stride) != (0, 1):
            limit = start + dims.maximum((bound(size) - 1) * stride + 1, 0)
            operand = fitted_in_dim(operand, limit, axis)
            operand = scope.b.slice_in_dim(operand, start, limit, axis, stride)
    return operand


@padding_rule(hlo.Concatenate)
def _concatenate(scope: Scope, x: hlo.Concatenate, *operands: XlaOp) -> XlaOp:
    axis = x.dimension
    lengths = [piece.shape.dims[axis] for piece in x.pieces]
    pieces = [fitted(y, replaced(x.shape.dims, axis, y.dims[axis])) for y in operands]
    if not is_dynamic(*lengths[:-1]):
        return scope.b.concatenate(pieces, axis)
    result, offset = fitted_in_dim(pieces[0], sum(map(bound, lengths)), axis), lengths[0]
    for piece, length in zip(pieces[1:], lengths[1:], strict=True):
        starts = [scope.sizes(offset if i == axis else 0) for i in range(piece.rank)]
        result, offset = scope.b.dynamic_update_slice(result, piece, starts), offset + length
    return result


@padding_rule(hlo.Pad)
def _pad(scope: Scope, x: hlo.Pad, operand: XlaOp, value: XlaOp) -> XlaOp:
    b, sizes = scope.b, x.operand.shape.dims
    for axis, (low, high, interior) in enumerate(x.padding):
        if (low, high, interior) == (0, 0, 0):
            continue
        length = x.shape.dims[axis]
        if is_dynamic(low, interior):
            first, step = scope.sizes(low), scope.sizes(interior + 1)
            operand = reindexed(operand, axis, length, partial(_steps_taken, first, step))
            offset = positions(operand, axis) - first
            is_kept = (
                (offset >= 0) & (offset % step).eq(0) & (offset / step < scope.sizes(sizes[axis]))
            )
            operand = b.select(is_kept, operand, value)
        else:
            spread = operand.dims[axis] + dims.maximum(operand.dims[axis] - 1, 0) * interior
            amounts = (low, dims.maximum(bound(length) - low - spread, 0), interior)
            padding = [amounts if i == axis else (0, 0) for i in range(operand.rank)]
            operand = b.pad(scope.sizes.masked(operand, sizes, [axis], value), value, padding)
    return operand


def as_s64(indices: XlaOp) -> XlaOp:
    """Those that are too large stay out of range."""
    if indices.dtype == dtypes.U64:
        indices = indices.builder.min(indices, 2**62)
    return indices.astype(dtypes.S64)


def _with_room(operand: XlaOp, whole: Sequence[Dim], window: Sequence[Dim]) -> XlaOp:
    """Large enough that XLA leaves in place a padded window whose real part lies inside."""
    pairs = zip(whole, window, strict=True)
    return fitted(operand, [bound(n - size) + bound(size) for n, size in pairs])


def _clamped(scope: Scope, starts: Sequence[XlaOp], whole: Shape, window: Shape) -> list[XlaOp]:
    triples = zip(starts, whole.dims, window.dims, strict=True)
    return [scope.b.clamp(0, as_s64(i), scope.sizes(n - size)) for i, n, size in triples]


@padding_rule(hlo.DynamicSlice)
def _dynamic_slice(scope: Scope, x: hlo.DynamicSlice, operand: XlaOp, *starts: XlaOp) -> XlaOp:
    operand = _with_room(operand, x.operand.shape.dims, x.sizes)
    clamped = _clamped(scope, starts, x.operand.shape, x.shape)
    return scope.b.dynamic_slice(operand, clamped, at_bounds(x.shape).dims)


@padding_rule(hlo.DynamicUpdateSlice)
def _dynamic_update_slice(
    scope: Scope, x: hlo.DynamicUpdateSlice, operand: XlaOp, update: XlaOp, *starts: XlaOp
) -> XlaOp:
    whole, window = x.shape.dims, x.update.shape.dims
    operand = _with_room(operand, whole, window)
    clamped = _clamped(scope, starts, x.shape, x.update.shape)
    partial = [axis for axis, size in enumerate(window) if size != whole[axis]]
    old = scope.b.dynamic_slice(operand, clamped, update.dims)
    update = scope.sizes.masked(update, window, partial, old)
    return scope.b.dynamic_update_slice(operand, update, clamped)


def _fitted_indices(indices: XlaOp, numbers: hlo.SliceNumbers, batch: Sequence[Dim]) -> XlaOp:
    """As s64, with an axis for the coordinates, and with these other sizes."""
    b, vector = indices.builder, numbers.index_vector_dim
    if vector == indices.rank:
        indices = b.reshape(indices, (*indices.dims, 1))
    return fitted(as_s64(indices), (*batch[:vector], len(numbers.index_map), *batch[vector:]))


def _fitted_batches(operand: XlaOp, indices: XlaOp, numbers: hlo.SliceNumbers) -> XlaOp:
    pairs = zip(numbers.operand_batching_dims, numbers.indices_batching_dims, strict=True)
    for own, other in pairs:
        operand = fitted_in_dim(operand, indices.dims[other], own)
    return operand


def _last_starts(scope: Scope, indices: XlaOp, axis: int, lasts: Sequence[Dim]) -> XlaOp:
    b = scope.b
    if not lasts:
        return indices
    vector = b.concatenate([b.reshape(scope.sizes(last), [1]) for last in lasts], 0)
    return b.broadcast_in_dim(vector, indices.dims, [axis])


def _batch_dims(slices: Shape, numbers: hlo.SliceNumbers) -> list[Dim]:
    return [size for axis, size in enumerate(slices.dims) if axis not in numbers.window_dims]


@padding_rule(hlo.Gather)
def _gather(scope: Scope, x: hlo.Gather, operand: XlaOp, indices: XlaOp) -> XlaOp:
    numbers, whole = x.numbers, x.operand.shape.dims
    indices = _fitted_indices(indices, numbers, _batch_dims(x.shape, numbers))
    lasts = [whole[axis] - x.slice_sizes[axis] for axis in numbers.index_map]
    if is_dynamic(*lasts):
        last = _last_starts(scope, indices, numbers.index_vector_dim, lasts)
        indices = scope.b.min(indices, last)
    operand = _fitted_batches(_with_room(operand, whole, x.slice_sizes), indices, numbers)
    return scope.b.gather(operand, indices, numbers, list(map(bound, x.slice_sizes)))


@padding_rule(hlo.Scatter)
def _scatter(scope: Scope, x: hlo.Scatter, *operands: XlaOp) -> XlaOp:
    """Each window's size is static or that of the whole axis, and some axis is indexed."""
    b, numbers, count = scope.b, x.numbers, len(x.inputs)
    whole, slices, vector = x.inputs[0].shape.dims, x.updates[0].shape, numbers.index_vector_dim
    batch = _batch_dims(slices, numbers)
    indices = _fitted_indices(operands[count], numbers, batch)
    window: list[Dim] = [1] * len(whole)
    for place, axis in zip(numbers.window_dims, numbers.window_axes(len(whole)), strict=True):
        window[axis] = slices.dims[place]
    lasts = [whole[axis] - window[axis] for axis in numbers.index_map]
    is_real = scope.sizes.inside(
        indices, (*batch[:vector], 0, *batch[vector:]), range(indices.rank)
    )
    is_applied = is_real & (indices <= _last_starts(scope, indices, vector, lasts))
    inputs = [
        _fitted_batches(_with_room(y, whole, window), indices, numbers) for y in operands[:count]
    ]
    updates = [fitted(y, slices.dims) for y in operands[count + 1 :]]
    return scope.same(x, [*inputs, b.select(is_applied, indices, -1), *updates])
