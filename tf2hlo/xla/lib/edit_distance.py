"""Levenshtein distances between many pairs of sequences, which are stored without padding."""

from __future__ import annotations

from typing import NamedTuple

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib import segments
from tf2hlo.xla.lib.indexing import largest, pad_in_dim, positions, put, take
from tf2hlo.xla.lib.searching import loop


class Sequences(NamedTuple):
    """Each element, and the s64 number of its sequence. The numbers do not fall."""

    rows: XlaOp
    values: XlaOp


def edit_distances(first: Sequences, second: Sequences, count: Dim) -> XlaOp:
    """Each trip takes one more element of every first sequence, against all of the second.

    The pairs with the longest first sequences come first. So those that are unfinished form a
    prefix, and a trip's work is that prefix alone.
    """
    b, total = first.rows.builder, second.rows.dims[0]
    heights, widths = (segments.segment_sizes(x.rows, count) for x in (first, second))
    order = segments.sorted_with_order(-take(heights, second.rows))[1]
    rows, values = take(second.rows, order), take(second.values, order)
    column = order - take(b.scan(widths, "add", 0) - widths, rows) + 1
    height, start = take(heights, rows), take(b.scan(heights, "add", 0) - heights, rows)
    trips = b.max(largest(height), 0)
    # A distance is within `trips` of its column. So after subtracting this, each sequence lies
    # below those before it, and one running minimum serves them all.
    offset = column + (positions(column, 0) - column) * (2 * trips + 1)

    def step(i: XlaOp, trips: XlaOp, active: XlaOp, table: XlaOp, *given: XlaOp) -> list[XlaOp]:
        b, (elements, *vectors) = i.builder, given
        size = dims.minimum(b.define_size(active, 0, dims.bounds(total)[1]), total)
        above, values, column, height, start, offset = (
            b.slice_in_dim(x, 0, size, 0) for x in (table, *vectors)
        )
        diagonal = b.slice_in_dim(pad_in_dim(above, 0, 1, 0, 0), 0, size, 0)
        differs = values.ne(take(elements, start + i)).astype(dtypes.S64)
        best = b.min(above + 1, b.select(column.eq(1), i, diagonal) + differs)
        table = b.dynamic_update_slice(table, b.scan(best - offset, "minimum", 0) + offset, [0])
        return [i + 1, trips, _count(height > i + 1), table, *given]

    # One more element, so that there is always one to read.
    elements = pad_in_dim(first.values, 0, 0, 1, 0)
    state = [b.scalar(0, dtypes.S64), trips, _count(height > 0), column]
    state += [elements, values, column, height, start, offset]
    table = loop("edit", state, lambda i, trips, *_: i < trips, step)[3]
    return put(heights, b.select(column.eq(take(widths, rows)), rows, -1), table, "replace")


def _count(mask: XlaOp) -> XlaOp:
    return mask.builder.reduce_with("add", mask.astype(dtypes.S64), [0])
