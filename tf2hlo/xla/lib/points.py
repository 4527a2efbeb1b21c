"""Points are the rows of a matrix of coordinates, whose count of columns is known."""

from __future__ import annotations

from collections.abc import Sequence

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib import segments
from tf2hlo.xla.lib.arithmetic import all_true
from tf2hlo.xla.lib.indexing import index_in_dim, pad_in_dim, positions, take


def columns(points: XlaOp) -> list[XlaOp]:
    count = points.dims[1]
    assert isinstance(count, int)
    return [index_in_dim(points, axis, 1) for axis in range(count)]


def row_major(points: XlaOp, sizes: Sequence[Dim], axes: Sequence[int] | None = None) -> XlaOp:
    """Each one's place in an array of these sizes, or of those on some axes."""
    places = points.builder.full(points.dims[:1], 0, dtypes.S64)
    for axis in range(len(sizes)) if axes is None else axes:
        places = places * sizes[axis] + index_in_dim(points, axis, 1).astype(dtypes.S64)
    return places


def lexical_order(points: XlaOp) -> XlaOp:
    """Where each point of the stably sorted ones came from. It is quick if they are in order."""
    b, is_in_order = points.builder, None
    for before, after in map(segments.neighbours, reversed(columns(points))):
        tie = True if is_in_order is None else is_in_order
        is_in_order = (before < after) | (before.eq(after) & tie)

    def kept(points: XlaOp) -> XlaOp:
        return positions(points.builder.full(points.dims[:1], 0, dtypes.S64), 0)

    def moved(points: XlaOp) -> XlaOp:
        order = kept(points)
        for column in reversed(columns(points)):
            order = take(order, segments.sorted_with_order(take(column, order))[1])
        return order

    if is_in_order is None:
        return kept(points)
    branches = [b.computation(f.__name__, [points.shape], f) for f in (kept, moved)]
    return b.conditional(all_true(is_in_order), branches, [points, points])


def repeats_previous(points: XlaOp) -> XlaOp:
    b, count = points.builder, points.dims[0]
    skipped = dims.minimum(count, 1)
    before, after = (
        b.slice_in_dim(points, 0, count - skipped, 0),
        b.slice_in_dim(points, skipped, count, 0),
    )
    same = b.reduce_with("and", before.eq(after), [1])
    return b.refine(pad_in_dim(same, False, skipped, 0, 0), [count])


def find(points: XlaOp, table: XlaOp) -> XlaOp:
    """The first row of `table` that each point is, or else the table's length."""
    b, length = points.builder, table.dims[0]
    first, numbers = b.unique(both := b.concatenate([table, points], 0))
    return b.min(take(first, b.slice_in_dim(numbers, length, both.dims[0], 0)), length)


def values_at(points: XlaOp, table: XlaOp, values: XlaOp) -> XlaOp:
    """Of the sparse tensor that has `values` at the points of `table`."""
    return take(pad_in_dim(values, 0, 0, 1, 0), find(points, table))
