"""Greedy non-max suppression, hard or soft, of several sets of boxes at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.arithmetic import all_true
from tf2hlo.xla.lib.indexing import index_in_dim, largest, positions, take
from tf2hlo.xla.lib.searching import loop

_SPARE_CANDIDATES = 32
_GROWTH = 4


def suppress_overlaps(
    boxes: XlaOp, scores: XlaOp, most: Dim, limits: Sequence[XlaOp]
) -> tuple[XlaOp, XlaOp, XlaOp]:
    """For each row of scores, the best boxes that survive: their s32 indices, their scores, and
    which of these `min(most, boxes)` places are filled.

    `limits` are the largest overlap, the score to exceed and, if it may be soft, sigma.
    Only the best few boxes compete at first. More join if one of the rest might have won a place.
    """
    b, (rows, count) = boxes.builder, scores.dims
    room = dims.minimum(most, count)
    keys = b.select(scores > limits[1], scores, -np.inf)
    found = _nothing_found(keys, room)
    fewest = 2 * most + _SPARE_CANDIDATES

    def attempt(wanted: XlaOp, *state: XlaOp) -> list[XlaOp]:
        b, (boxes, keys, *limits) = wanted.builder, state[len(found) :]
        size = dims.minimum(b.define_size(wanted, 1), count)
        numbers = b.get_tuple_element(b.top_k(b.select(keys.eq(0), 0, keys), size), 1)
        best = take(keys, numbers, 1, batch_dims=1)
        results = _compete(boxes, best, numbers.astype(dtypes.S32), room, limits)
        bar, last = (b.reduce_with("minimum", x, [1]) for x in (best, results[0]))
        is_final = all_true((last > bar) | bar.eq(-np.inf)) | (wanted >= count)
        return [b.select(is_final, 0, wanted * _GROWTH), *results, boxes, keys, *limits]

    if room == 0 or rows == 0:
        results = found
    elif dims.at_least(fewest, count):
        results = _compete(boxes, keys, positions(keys, 1, dtypes.S32), room, limits)
    else:
        first = b.scalar(fewest * dims.minimum(room, rows, 1), dtypes.S64)
        state = [first, *found, boxes, keys, *limits]
        results = loop("widen", state, lambda wanted, *_: wanted > 0, attempt)[1:]
    is_filled = results[0] > -np.inf
    return b.select(is_filled, results[1], 0), b.select(is_filled, results[2], 0), is_filled


def _nothing_found(keys: XlaOp, room: Dim) -> list[XlaOp]:
    """The winners' keys, indices and scores."""
    b, sizes = keys.builder, (keys.dims[0], room)
    return [b.full(sizes, -np.inf, keys.dtype), *(b.full(sizes, 0, t) for t in ("i4", keys.dtype))]


def _compete(
    boxes: XlaOp, keys: XlaOp, numbers: XlaOp, room: Dim, limits: Sequence[XlaOp]
) -> list[XlaOp]:
    """A key is the score, but for a negative one, which TF ranks as it was before any decay."""

    def unfinished(done: XlaOp, best: XlaOp, *_: XlaOp) -> XlaOp:
        return (done < room) & (largest(best) > -np.inf)

    def keep_best(
        done: XlaOp, best: XlaOp, keys: XlaOp, scores: XlaOp, *rest: XlaOp
    ) -> list[XlaOp]:
        b, found, fixed = done.builder, rest[:3], rest[3:]
        (boxes, numbers, *edges), (max_overlap, min_score, *sigma) = fixed[:6], fixed[6:]
        tied = b.select(b.eq(keys, best, [0]), numbers, np.iinfo(np.int32).max)
        chosen = b.reduce_with("minimum", tied, [1])
        is_chosen, score = b.eq(numbers, chosen, [0]), best
        winner = _edges(take(boxes, chosen, 1, batch_dims=1))
        overlap = _overlap(edges, [b.broadcast_in_dim(x, keys.dims, [0]) for x in winner])
        loses = overlap > max_overlap
        if sigma:
            score = b.reduce_with("maximum", b.select(is_chosen, scores, -np.inf), [1])
            is_soft = sigma[0] > 0
            decay = b.exp(b.select(is_soft, -0.5 / sigma[0], 0) * overlap * overlap)
            keys, scores = b.select(keys > 0, keys * decay, keys), scores * decay
            loses = (loses & ~is_soft) | ~(keys > min_score)
        keys = b.select(loses | is_chosen, -np.inf, keys)
        updated = [
            b.dynamic_update_slice(x, b.reshape(column, (*column.dims, 1)), [0, done])
            for x, column in zip(found, (best, chosen, score), strict=True)
        ]
        return [done + 1, b.reduce_with("maximum", keys, [1]), keys, scores, *updated, *fixed]

    b, edges = boxes.builder, _edges(take(boxes, numbers, 1, batch_dims=1))
    state = [b.scalar(0, dtypes.S64), b.reduce_with("maximum", keys, [1]), keys, keys]
    state += [*_nothing_found(keys, room), boxes, numbers, *edges, *limits]
    return loop("suppress", state, unfinished, keep_best)[4:7]


def _edges(boxes: XlaOp) -> list[XlaOp]:
    """Top, left, bottom and right, from any two opposite corners."""
    b = boxes.builder
    y0, x0, y1, x1 = (index_in_dim(boxes, i, boxes.rank - 1) for i in range(4))
    return [b.min(y0, y1), b.min(x0, x1), b.max(y0, y1), b.max(x0, x1)]


def _overlap(boxes: Sequence[XlaOp], other: Sequence[XlaOp]) -> XlaOp:
    """Intersection over union."""
    b = boxes[0].builder
    area, other_area = ((e[2] - e[0]) * (e[3] - e[1]) for e in (boxes, other))
    height, width = (
        b.max(b.min(boxes[i + 2], other[i + 2]) - b.max(boxes[i], other[i]), 0) for i in range(2)
    )
    shared = height * width
    return b.select((area <= 0) | (other_area <= 0), 0, shared / (area + other_area - shared))
