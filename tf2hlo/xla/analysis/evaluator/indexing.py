"""Instructions that read or write at positions given by data."""

from collections.abc import Sequence

import numpy as np

from tf2hlo.xla.analysis.evaluator.frame import Frame, Value, one_or_tuple, rule
from tf2hlo.xla.analysis.evaluator.movement import along, steps
from tf2hlo.xla.analysis.evaluator.numbers import as_positions
from tf2hlo.xla.analysis.evaluator.reductions import exact_ufunc
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instructions.internal import SortedScatter

Array = np.ndarray


def _clamped(operand: Array, starts: Sequence[Array], sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple(
        steps(max(min(int(start), available - size), 0), size, 1)
        for start, size, available in zip(starts, sizes, operand.shape, strict=True)
    )


@rule(hlo.DynamicSlice)
def _dynamic_slice(x: hlo.DynamicSlice, frame: Frame, operand: Array, *starts: Array) -> Array:
    return operand[_clamped(operand, starts, frame.sizes(x.sizes))]


@rule(hlo.DynamicUpdateSlice)
def _dynamic_update_slice(
    x: hlo.DynamicUpdateSlice, frame: Frame, operand: Array, update: Array, *starts: Array
) -> Array:
    result = operand.copy()
    result[_clamped(operand, starts, update.shape)] = update
    return result


def _windows(
    numbers: hlo.SliceNumbers, operand_rank: int, indices: Array, slices: Sequence[int]
) -> tuple[list[Array], list[Array]]:
    """For each axis of the operand, the starts and the offsets from them.

    Both broadcast to the shape of the `slices`.
    """
    rank = len(slices)
    starts, offsets = [np.array(0)] * operand_rank, [np.array(0)] * operand_rank
    batch_axes = numbers.batch_axes(indices.ndim)
    if numbers.index_vector_dim == indices.ndim:
        indices = indices[..., None]
    components = np.moveaxis(as_positions(indices), numbers.index_vector_dim, 0)
    for axis, component in zip(numbers.index_map, components, strict=True):
        starts[axis] = np.expand_dims(component, numbers.window_dims)
    batch_places = [place for place in range(rank) if place not in numbers.window_dims]
    batching = zip(numbers.operand_batching_dims, numbers.indices_batching_dims, strict=True)
    places = {axis: batch_places[batch_axes.index(other)] for axis, other in batching}
    places.update(zip(numbers.window_axes(operand_rank), numbers.window_dims, strict=True))
    for axis, place in places.items():
        offsets[axis] = along(np.arange(slices[place]), place, rank)
    return starts, offsets


@rule(hlo.Gather)
def _gather(x: hlo.Gather, frame: Frame, operand: Array, indices: Array) -> Array:
    sizes = frame.sizes(x.shape.dims)
    if 0 in sizes:
        return np.empty(sizes, operand.dtype)
    starts, offsets = _windows(x.numbers, operand.ndim, indices, sizes)
    for axis in x.numbers.index_map:
        last = operand.shape[axis] - frame.size(x.slice_sizes[axis])
        starts[axis] = np.clip(starts[axis], 0, last)
    return np.broadcast_to(operand[tuple(map(np.add, starts, offsets))], sizes)


@rule(hlo.Scatter, SortedScatter)
def _scatter(x: hlo.Scatter, frame: Frame, *operands: Array) -> Value:
    inputs, (indices, *updates) = operands[: len(x.inputs)], operands[len(x.inputs) :]
    sizes, slices = inputs[0].shape, updates[0].shape
    if 0 in slices:
        return one_or_tuple(inputs)
    starts, offsets = _windows(x.numbers, len(sizes), indices, slices)
    inside, positions = np.array(True), np.array(0)
    for start, offset, size in zip(starts, offsets, sizes, strict=True):
        inside = inside & (start >= 0) & (start <= size - offset.size)
        positions = positions * size + start + offset
    inside, positions = np.broadcast_to(inside, slices), np.broadcast_to(positions, slices)
    kept = [update[inside] for update in updates]
    return one_or_tuple(combine_at(frame, x.to_apply, inputs, positions[inside], kept))


def combine_at(
    frame: Frame,
    combiner: Computation,
    inputs: Sequence[Array],
    positions: Array,
    updates: Sequence[Array],
) -> list[Array]:
    """Combines vectors of updates, in order, into copies of the inputs at row-major positions."""
    results = [array.flatten() for array in inputs]
    if ufunc := exact_ufunc(combiner):
        ufunc.at(results[0], positions, updates[0])
    else:
        for chosen in _rounds(positions):
            at = positions[chosen]
            old, new = [result[at] for result in results], [update[chosen] for update in updates]
            for result, combined in zip(results, frame.apply(combiner, *old, *new), strict=True):
                result[at] = combined
    return [result.reshape(inputs[0].shape) for result in results]


def _rounds(positions: Array) -> list[Array]:
    """The first update of each position, then the second of each, and so on."""
    order = np.argsort(positions, kind="stable")
    ordered = positions[order]
    turns = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return np.split(order[np.argsort(turns, kind="stable")], np.cumsum(np.bincount(turns))[:-1])
