"""Instructions that rearrange elements by rules that do not depend on data."""

from collections.abc import Sequence

import numpy as np

from tf2hlo.xla.analysis.evaluator.frame import Frame, rule
from tf2hlo.xla.analysis.evaluator.numbers import convert
from tf2hlo.xla.ir import instructions as hlo


def along(vector: np.ndarray, axis: int, rank: int) -> np.ndarray:
    """A vector as an array of this rank, whose other sizes are 1."""
    return vector.reshape([len(vector) if other == axis else 1 for other in range(rank)])


@rule(hlo.Iota)
def _iota(x: hlo.Iota, frame: Frame) -> np.ndarray:
    sizes = frame.sizes(x.shape.dims)
    if 0 in sizes:
        return np.empty(sizes, x.shape.dtype)
    counted = convert(np.arange(sizes[x.dimension]), x.shape.dtype)
    return np.broadcast_to(along(counted, x.dimension, len(sizes)), sizes)


@rule(hlo.Broadcast)
def _broadcast(x: hlo.Broadcast, frame: Frame, operand: np.ndarray) -> np.ndarray:
    ordered = operand.transpose(sorted(range(operand.ndim), key=x.dimensions.__getitem__))
    added = [axis for axis in range(len(x.sizes)) if axis not in x.dimensions]
    return np.broadcast_to(np.expand_dims(ordered, added), frame.sizes(x.sizes))


@rule(hlo.Reshape)
def _reshape(x: hlo.Reshape, frame: Frame, operand: np.ndarray) -> np.ndarray:
    return operand.reshape(frame.sizes(x.sizes))


@rule(hlo.Refine)
def _refine(x: hlo.Refine, frame: Frame, operand: np.ndarray) -> np.ndarray:
    return operand


@rule(hlo.Transpose)
def _transpose(x: hlo.Transpose, frame: Frame, operand: np.ndarray) -> np.ndarray:
    return operand.transpose(x.permutation)


@rule(hlo.Reverse)
def _reverse(x: hlo.Reverse, frame: Frame, operand: np.ndarray) -> np.ndarray:
    return np.flip(operand, x.dimensions)


@rule(hlo.Slice)
def _slice(x: hlo.Slice, frame: Frame, operand: np.ndarray) -> np.ndarray:
    ranges = map(slice, frame.sizes(x.starts), frame.sizes(x.limits), frame.sizes(x.strides))
    return operand[tuple(ranges)]


@rule(hlo.Concatenate)
def _concatenate(x: hlo.Concatenate, frame: Frame, *pieces: np.ndarray) -> np.ndarray:
    return np.concatenate(pieces, x.dimension)


@rule(hlo.Pad)
def _pad(x: hlo.Pad, frame: Frame, operand: np.ndarray, value: np.ndarray) -> np.ndarray:
    return pad(operand, value, [frame.sizes(amounts) for amounts in x.padding])


def pad(array: np.ndarray, value: np.ndarray, padding: Sequence[Sequence[int]]) -> np.ndarray:
    """`padding` has (low, high, interior) for each axis."""
    if not any(map(any, padding)):
        return array
    sizes, kept, places = [], [], []
    for size, (low, high, interior) in zip(array.shape, padding, strict=True):
        step = interior + 1
        sizes.append(max(low + high + size + max(size - 1, 0) * interior, 0))
        first = max(-(low // step), 0)
        count = max(min(size, -((low - sizes[-1]) // step)) - first, 0)
        kept.append(steps(first, count, 1))
        places.append(steps(low + first * step, count, step))
    result = np.full(sizes, value, array.dtype)
    result[tuple(places)] = array[tuple(kept)]
    return result


def steps(start: int, count: int, step: int) -> slice:
    return slice(start, start + count * step, step)
