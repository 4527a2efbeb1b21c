"""Gathers and scatters of whole rows, and the check of their indices."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import Combiner, XlaBuilder, XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instructions import SliceNumbers
from tf2hlo.xla.ir.shape import Shape


def positions(like: XlaOp, axis: int, dtype: dtypes.DType = dtypes.S64) -> XlaOp:
    """Each element's index along an axis."""
    return like.builder.iota(Shape(dtype, like.dims), axis)


def numbered(b: XlaBuilder, sizes: Sequence[Dim], dtype: dtypes.DType = dtypes.S64) -> XlaOp:
    """Each element's place in row-major order."""
    return b.reshape(b.iota(Shape(dtype, (dims.product(sizes),))), sizes)


def unravelled(places: XlaOp, sizes: Sequence[Dim]) -> XlaOp:
    """A row of coordinates for each of a vector of places in row-major order."""
    coordinates = []
    for size in reversed(sizes[1:]):
        leading = places / size
        coordinates.append(places - leading * size)
        places = leading
    return stack([places, *reversed(coordinates)], 1)


def index_type(count: Dim) -> dtypes.DType:
    """The narrowest usual type that can index so many elements."""
    return dtypes.S32 if dims.at_least((1 << 31) - 1, count) else dtypes.S64


def flatten(x: XlaOp) -> XlaOp:
    return x.builder.reshape(x, [x.shape.size])


def replaced(sizes: Sequence[Dim], axis: int, *new: Dim) -> tuple[Dim, ...]:
    """The sizes with any number of others in the place of one."""
    return (*sizes[:axis], *new, *sizes[axis + 1 :])


def index_in_dim(x: XlaOp, index: Dim, axis: int) -> XlaOp:
    """One position along an axis, which is dropped."""
    kept = x.builder.slice_in_dim(x, index, index + 1, axis)
    return x.builder.reshape(kept, replaced(x.dims, axis))


def row_at(x: XlaOp, i: XlaOp) -> XlaOp:
    """One position along the first axis, which is dropped. The index clamps."""
    kept = x.builder.dynamic_slice(x, [i] + [0] * (x.rank - 1), [1, *x.dims[1:]])
    return x.builder.reshape(kept, x.dims[1:])


def with_row(x: XlaOp, i: XlaOp, row: XlaOp) -> XlaOp:
    b = x.builder
    return b.dynamic_update_slice(x, b.reshape(row, [1, *row.dims]), [i] + [0] * row.rank)


def stack(pieces: Sequence[XlaOp], axis: int) -> XlaOp:
    b = pieces[0].builder
    layers = [b.reshape(x, (*x.dims[:axis], 1, *x.dims[axis:])) for x in pieces]
    return layers[0] if len(layers) == 1 else b.concatenate(layers, axis)


def split(x: XlaOp, sizes: Sequence[Dim], axis: int) -> list[XlaOp]:
    """Consecutive pieces of these sizes."""
    offsets = itertools.accumulate(sizes, initial=0)
    return [x.builder.slice_in_dim(x, *ends, axis) for ends in itertools.pairwise(offsets)]


def pad_in_dim(x: XlaOp, value: object, low: Dim, high: Dim, axis: int) -> XlaOp:
    return x.builder.pad(x, value, [(low, high) if i == axis else (0, 0) for i in range(x.rank)])


def take(x: XlaOp, indices: XlaOp, axis: int = 0, batch_dims: int = 0) -> XlaOp:
    """Replaces an axis by the axes of `indices` that follow the shared batch. Indices clamp."""
    batch, after = tuple(range(batch_dims)), axis + indices.rank - batch_dims
    window = (*range(batch_dims, axis), *range(after, after + x.rank - axis - 1))
    numbers = SliceNumbers(window, (axis,), (axis,), indices.rank, batch, batch)
    sizes = [1 if i < batch_dims or i == axis else size for i, size in enumerate(x.dims)]
    return x.builder.gather(x, indices, numbers, sizes)


def take_points(x: XlaOp, points: XlaOp, axes: Sequence[int]) -> XlaOp:
    """Replaces adjacent axes by the leading axes of `points`, whose last holds coordinates."""
    first, axes = min(axes, default=0), tuple(axes)
    after = first + points.rank - 1
    window = (*range(first), *range(after, after + x.rank - len(axes) - first))
    sizes = [1 if axis in axes else size for axis, size in enumerate(x.dims)]
    return x.builder.gather(x, points, SliceNumbers(window, axes, axes, points.rank - 1), sizes)


def put(x: XlaOp, indices: XlaOp, updates: XlaOp, combiner: Combiner, axis: int = 0) -> XlaOp:
    """The inverse of `take`. An index that is out of range is skipped."""
    window = (*range(axis), *range(axis + indices.rank, updates.rank))
    numbers = SliceNumbers(window, (axis,), (axis,), indices.rank)
    return x.builder.scatter(x, indices, updates, numbers, combiner)


def put_points(x: XlaOp, points: XlaOp, updates: XlaOp, combiner: Combiner, depth: int) -> XlaOp:
    """The inverse of `take_points` on the first `depth` axes."""
    axes, window = tuple(range(depth)), tuple(range(points.rank - 1, updates.rank))
    numbers = SliceNumbers(window, axes, axes, points.rank - 1)
    return x.builder.scatter(x, points, updates, numbers, combiner)


def largest(x: XlaOp) -> XlaOp:
    return x.builder.reduce_with("maximum", x, range(x.rank))


def check_indices(
    indices: XlaOp, limit: Dim, what: str = "the index", work: Dim | None = None
) -> None:
    """Stops the run unless all indices are in `[0, limit)`, or `work` is 0."""
    b = indices.builder
    work = indices.shape.size if work is None else work
    if work == 0:
        return
    # Read as unsigned, a negative index is larger than any other, so one reduction finds both ends.
    unsigned = np.dtype(f"u{indices.dtype.itemsize}")
    worst = largest(indices.astype(unsigned)).astype(indices.dtype).astype(dtypes.S64)
    holds = (worst >= 0) & (worst < limit)
    if not dims.at_least(work, 1):
        holds |= b.scalar(work, dtypes.S64).eq(0)
    b.check(holds, f"{what} ", worst, " is not in [0, ", limit, ")")


def check_points(points: XlaOp, limits: Sequence[Dim]) -> None:
    for axis, limit in enumerate(limits):
        check_indices(index_in_dim(points, axis, points.rank - 1), limit, f"on axis {axis}, index")


def one_if_negative(size: Dim) -> Dim:
    return dims.clamp(0, -size, 1)
