"""Resampling along one axis, where each new pixel is a weighted sum of a few old ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib import indexing
from tf2hlo.xla.lib.arithmetic import polynomial

_LEAST_TOTAL = 1000 * float(np.finfo(np.float32).tiny)


class Taps(NamedTuple):
    """Matrices with a row for each new pixel. A tap that is not `used` passes on no NaN."""

    pixels: XlaOp
    weights: XlaOp
    used: XlaOp | None = None

    def weigh(self, values: XlaOp, axis: int) -> XlaOp:
        b, axes = values.builder, [axis, axis + 1]
        terms = b.mul(values, self.weights, axes)
        if self.used is None:
            return terms
        return b.select(b.broadcast_in_dim(self.used, terms.dims, axes), terms, 0)


def resample(x: XlaOp, taps: Taps, axis: int) -> XlaOp:
    terms = taps.weigh(indexing.take(x, taps.pixels, axis), axis)
    return x.builder.reduce_with("add", terms, [axis + 1])


def resample_transposed(dy: XlaOp, taps: Taps, axis: int, size: Dim) -> XlaOp:
    """The gradient of `resample`, for an old axis of this size."""
    b, others = dy.builder, [other for other in range(dy.rank + 1) if other != axis + 1]
    spread = b.broadcast_in_dim(dy, indexing.replaced(dy.dims, axis, *taps.pixels.dims), others)
    zeros = b.full(indexing.replaced(dy.dims, axis, size), 0, dy.dtype)
    return indexing.put(zeros, taps.pixels, taps.weigh(spread, axis), "add", axis)


def consecutive(first: XlaOp, count: Dim) -> XlaOp:
    """A row of `count` float pixel numbers from each of these."""
    rows = first.builder.broadcast_in_dim(first, (*first.dims, count), [0])
    return rows + indexing.positions(rows, 1, dtypes.F32)


def clamped(pixels: XlaOp, size: Dim) -> XlaOp:
    return pixels.builder.clamp(0, pixels.astype(dtypes.S32), size - 1)


def normalised(weights: XlaOp) -> XlaOp:
    """Rows that add up to one, or zeros where they add up to almost nothing."""
    b = weights.builder
    total = b.reduce_with("add", weights, [1])
    return b.mul(weights, b.select(abs(total) >= _LEAST_TOTAL, 1 / total, 0), [0])


class Filter(NamedTuple):
    radius: float
    weight: Callable[[XlaOp], XlaOp]  # Of a distance, which is not negative.


def _lanczos(radius: float, x: XlaOp) -> XlaOp:
    b, angle = x.builder, x * math.pi
    wave = radius * b.sin(angle) * b.sin(angle / radius) / (angle * angle)
    return b.select(x > radius, 0, b.select(x <= 1e-3, 1, wave))


def _cubic(near: Sequence[float], far: Sequence[float], x: XlaOp) -> XlaOp:
    select = x.builder.select
    return select(x >= 2, 0, select(x >= 1, polynomial(x, far), polynomial(x, near)))


def keys_cubic(a: float) -> Filter:
    near, far = [1, 0, -(a + 3), a + 2], [-4 * a, 8 * a, -5 * a, a]
    return Filter(2, functools.partial(_cubic, near, far))


_MITCHELL = [8 / 9, 0, -2, 7 / 6], [16 / 9, -10 / 3, 2, -7 / 18]
FILTERS = {
    **{f"lanczos{n}": Filter(n, functools.partial(_lanczos, n)) for n in (1, 3, 5)},
    "gaussian": Filter(1.5, lambda x: x.builder.select(x >= 1.5, 0, x.builder.exp(x * x * -2))),
    "box": Filter(1, lambda x: x.builder.select(x.eq(0.5), 0.5, (x < 0.5).astype(x.dtype))),
    "triangle": Filter(1, lambda x: x.builder.select(x < 1, 1 - x, 0)),
    "keyscubic": keys_cubic(-0.5),
    "mitchellcubic": Filter(2, functools.partial(_cubic, *_MITCHELL)),
}
