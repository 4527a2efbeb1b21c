"""Distinct elements, binary search and non-max suppression."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.op import XlaOp
from tf2hlo.xla.lib.indexing import index_in_dim, largest, pad_in_dim, positions, take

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
    start = b.full(values.dims, 0, dtypes.S64)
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

    longest = b.scalar(length, dtypes.S64)
    state = [longest, start, b.broadcast(longest, values.dims), rows, values]
    return loop("search", state, lambda longest, *_: longest > 0, halve)[1]


def suppress_overlaps(
    boxes: XlaOp, scores: XlaOp, most: Dim, max_overlap: XlaOp, min_score: XlaOp
) -> XlaOp:
    """The s32 indices of the boxes that greedy non-max suppression keeps, best first."""
    b = boxes.builder
    room = dims.minimum(most, boxes.dims[0])
    if room == 0:
        return b.full([0], 0, dtypes.S32)

    def unfinished(count: XlaOp, best: XlaOp, *_: XlaOp) -> XlaOp:
        return (count < room) & (best > -np.inf)

    def keep_best(
        count: XlaOp, best: XlaOp, kept: XlaOp, alive: XlaOp, max_overlap: XlaOp, *edges: XlaOp
    ) -> list[XlaOp]:
        b, numbers = count.builder, positions(alive, 0, dtypes.S32)
        chosen = b.reduce_with("minimum", b.select(alive.eq(best), numbers, alive.dims[0]), [0])
        overlap = _intersection_over_union(edges, [take(edge, chosen) for edge in edges])
        alive = b.select((overlap > max_overlap) | numbers.eq(chosen), -np.inf, alive)
        kept = b.dynamic_update_slice(kept, b.reshape(chosen, [1]), [count])
        return [count + 1, largest(alive), kept, alive, max_overlap, *edges]

    y0, x0, y1, x1 = (index_in_dim(boxes, i, 1) for i in range(4))
    edges = [b.min(y0, y1), b.min(x0, x1), b.max(y0, y1), b.max(x0, x1)]
    alive = b.select(scores > min_score, scores, -np.inf)
    # A spare element keeps every array in the loop from being empty.
    alive, *edges = (pad_in_dim(x, -np.inf, 0, 1, 0) for x in (alive, *edges))
    kept = b.full([room + 1], 0, dtypes.S32)
    state = [b.scalar(0, dtypes.S64), largest(alive), kept, alive, max_overlap, *edges]
    count, _, kept, *_ = loop("suppress", state, unfinished, keep_best)
    return b.set_dimension_size(kept, count, 0)


def _intersection_over_union(boxes: Sequence[XlaOp], other: Sequence[XlaOp]) -> XlaOp:
    b = boxes[0].builder
    area, other_area = ((e[2] - e[0]) * (e[3] - e[1]) for e in (boxes, other))
    height, width = (
        b.max(b.min(boxes[i + 2], other[i + 2]) - b.max(boxes[i], other[i]), 0) for i in range(2)
    )
    shared = height * width
    return b.select((area <= 0) | (other_area <= 0), 0, shared / (area + other_area - shared))
