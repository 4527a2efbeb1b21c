"""Row splits divide values into rows: row `i` has those from `splits[i]` up to `splits[i + 1]`."""

from __future__ import annotations

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib import segments
from tf2hlo.xla.lib.arithmetic import all_true
from tf2hlo.xla.lib.indexing import index_in_dim, pad_in_dim, positions, take


def checked(splits: XlaOp, count: Dim | None = None, starts_at_zero: bool = True) -> XlaOp:
    """As s64. `count` is that of the values, which the last split must be."""
    b, splits = splits.builder, splits.astype(dtypes.S64)
    b.require(splits.dims[0] - 1, "row splits cannot be empty")
    first, (before, after) = index_in_dim(splits, 0, 0), segments.neighbours(splits)
    b.check(first.eq(0) if starts_at_zero else first >= 0, "row splits cannot start at ", first)
    b.check(all_true(before <= after), "row splits cannot decrease")
    if count is not None:
        b.check(last(splits).eq(count), "the rows have ", last(splits), " values, not ", count)
    return splits


def row_count(splits: XlaOp) -> Dim:
    return dims.maximum(splits.dims[0] - 1, 0)


def last(splits: XlaOp) -> XlaOp:
    return index_in_dim(splits, row_count(splits), 0)


def starts(splits: XlaOp) -> XlaOp:
    return splits.builder.slice_in_dim(splits, 0, row_count(splits), 0)


def lengths(splits: XlaOp) -> XlaOp:
    count = row_count(splits)
    return splits.builder.slice_in_dim(splits, 1, count + 1, 0) - starts(splits)


def longest(lengths: XlaOp) -> XlaOp:
    return lengths.builder.reduce(lengths, 0, "maximum", [0])


def from_lengths(lengths: XlaOp) -> XlaOp:
    return pad_in_dim(lengths.builder.scan(lengths, "add", 0), 0, 1, 0, 0)


def rows_of_values(splits: XlaOp, count: Dim) -> XlaOp:
    """Each value's row: one less than the number of rows that start at it or before."""
    return splits.builder.scan(segments.segment_sizes(starts(splits), count), "add", 0) - 1


def coordinates(splits: XlaOp, count: Dim) -> tuple[XlaOp, XlaOp]:
    """Each value's row, and its place within that."""
    rows = rows_of_values(splits, count)
    return rows, positions(rows, 0) - take(splits, rows)
