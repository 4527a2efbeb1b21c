"""Loops, distinct elements and binary search."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.indexing import index_type, positions, take

_QUIET_NAN_BITS = 0x7FF8 << 48


def loop(
    name: str,
    state: Sequence[XlaOp],
    unfinished: Callable[..., XlaOp],
    step: Callable[..., Sequence[XlaOp]],
) -> list[XlaOp]:
    """Replaces `state` by `step(*state)` while `unfinished(*state)`. Sizes do not change."""
    b = state[0].builder
    init = b.tuple(state)
    test = b.computation(f"{name}_test", [init.shape], lambda x: unfinished(*x.builder.untuple(x)))
    body = b.computation(f"{name}_body", [init.shape], lambda x: step(*x.builder.untuple(x)))
    return b.untuple(b.while_(test, body, init))


def distinct_rows(rows: XlaOp) -> list[XlaOp]:
    """`builder.unique` on any real matrix. The two zeros are equal, and NaN equals nothing."""
    b = rows.builder
    if dtypes.is_float(rows.dtype):
        x = rows.astype(dtypes.F64)
        bits = b.select(x.eq(0), 0, b.bitcast_convert(x, dtypes.S64))
        rows = b.select(x.ne(x), positions(x, 0) + _QUIET_NAN_BITS, bits)
    return b.unique(rows.astype(dtypes.U8) if rows.dtype == dtypes.PRED else rows)


def search_sorted(rows: XlaOp, values: XlaOp, right: bool) -> XlaOp:
    """Where each value belongs in its sorted row: after its equals if `right`, else before."""
    b, length = rows.builder, rows.dims[1]
    start = b.full(values.dims, 0, index_type(length + 1))
    if length == 0:
        return start

    def halve(
        longest: XlaOp, first: XlaOp, count: XlaOp, rows: XlaOp, values: XlaOp
    ) -> list[XlaOp]:
        half = count >> 1
        middle = take(rows, first + half, axis=1, batch_dims=1)
        beyond = (~(values < middle) if right else middle < values) & (count > 0)
        first = first.builder.select(beyond, first + half + 1, first)
        count = first.builder.select(beyond, count - half - 1, half)
        return [longest >> 1, first, count, rows, values]

    longest = b.scalar(length, start.dtype)
    state = [longest, start, b.broadcast(longest, values.dims), rows, values]
    return loop("search", state, lambda longest, *_: longest > 0, halve)[1]
