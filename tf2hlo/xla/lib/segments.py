"""Reductions of the rows that share an id."""

from __future__ import annotations

from typing import Any

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp, identity
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.arithmetic import all_true
from tf2hlo.xla.lib.indexing import positions, put


def reduce_segments(opcode: str, rows: XlaOp, ids: XlaOp, count: Dim, start: Any = None) -> XlaOp:
    """Rows whose id is not in `[0, count)` are dropped. `start` defaults to the identity."""
    start = identity(opcode, rows.dtype) if start is None else start
    totals = rows.builder.full((count, *rows.dims[ids.rank :]), start, rows.dtype)
    return put(totals, ids, rows, opcode)


def segment_sizes(ids: XlaOp, count: Dim, dtype: dtypes.DType = dtypes.S64) -> XlaOp:
    return reduce_segments("add", ids.builder.full(ids.dims, 1, dtype), ids, count)


def is_named(ids: XlaOp, count: Dim) -> XlaOp:
    """Whether each of `count` segments has a row."""
    return reduce_segments("replace", ids.builder.full(ids.dims, True, dtypes.PRED), ids, count)


def neighbours(vector: XlaOp) -> tuple[XlaOp, XlaOp]:
    """The first and the second elements of each adjacent pair."""
    b, length = vector.builder, vector.dims[0]
    skipped = dims.minimum(length, 1)
    first, second = ((0, length - skipped), (skipped, length))
    return b.slice_in_dim(vector, *first, 0), b.slice_in_dim(vector, *second, 0)


def sorted_with_order(keys: XlaOp) -> list[XlaOp]:
    """A vector in ascending order, and where each element came from."""
    b, shapes = keys.builder, [Shape(keys.dtype)] * 2 + [Shape(dtypes.S64)] * 2
    before = b.computation("before", shapes, lambda first, second, *_: first < second)
    return b.untuple(b.sort([keys, positions(keys, 0)], before, 0))


def sorted_places(keys: XlaOp) -> XlaOp:
    """Where a stable sort puts each element of a vector. It is quick if they are in order."""
    b, (before, after) = keys.builder, neighbours(keys)
    kept = b.computation("kept", [keys.shape], lambda x: positions(x, 0))
    moved = b.computation("moved", [keys.shape], lambda x: inverse(sorted_with_order(x)[1]))
    return b.conditional(all_true(before <= after), [kept, moved], [keys, keys])


def inverse(permutation: XlaOp) -> XlaOp:
    b = permutation.builder
    return put(b.full_like(permutation, 0), permutation, b.iota(permutation.shape), "replace")
