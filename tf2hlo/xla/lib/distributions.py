"""Gamma, Poisson, binomial and truncated normal samples.

The first three give the streams of TensorFlow's CPU kernels, and so use the same published methods
and read each block's second number first. Their parameters are vectors with an element for each
result, and `ranks` has the u64 place of each result in the order in which TF draws them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import ml_dtypes

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.lib import random, special
from tf2hlo.xla.lib.arithmetic import all_true, at_least, is_nan, square
from tf2hlo.xla.lib.random import Stream
from tf2hlo.xla.lib.rejection import uniform_pair, until_accepted

Outcome = tuple[XlaOp, Sequence[XlaOp], Sequence[XlaOp]]

_BLOCKS_PER_SAMPLE, _BLOCKS_PER_INVERSION = 256, 42
_REJECTION_FROM = 10  # Smaller means are counted out.
_COUNTED_BLOCKS_PER_TRIP = 2
_FAR_TAIL = 30  # In standard deviations. The distribution function underflows at 38.


class _Read(NamedTuple):
    """Taking one of a block's two numbers. `spare` is the block whose other one is unread, or 0."""

    block: XlaOp
    is_fresh: XlaOp
    cursor: XlaOp
    spare: XlaOp

    @staticmethod
    def at(cursor: XlaOp, spare: XlaOp) -> _Read:
        """Blocks count from 1 here. `cursor` is the last one that has been opened."""
        b, is_fresh = cursor.builder, spare.eq(0)
        cursor += is_fresh.astype(cursor.dtype)
        block = b.select(is_fresh, cursor, spare) - 1
        return _Read(block, is_fresh, cursor, b.select(is_fresh, cursor, 0))

    def uniform(self, stream: Stream) -> XlaOp:
        return self.block.builder.select(self.is_fresh, *uniform_pair(stream, self.block)[::-1])

    def normal(self, stream: Stream) -> XlaOp:
        b, (height, turn) = self.block.builder, uniform_pair(stream, self.block)
        radius, angle = b.sqrt(-2 * b.log(b.max(height, 1e-7))), 2 * math.pi * turn
        return b.select(self.is_fresh, b.cos(angle), b.sin(angle)) * radius


def gamma(stream: Stream, ranks: XlaOp, alpha: XlaOp) -> XlaOp:
    """Marsaglia and Tsang, "A simple method for generating gamma variables"."""
    b, alpha, start = alpha.builder, alpha.astype(dtypes.F64), ranks * _BLOCKS_PER_SAMPLE
    d, none = alpha + b.select(alpha < 1, 2 / 3, b.full_like(alpha, -1 / 3)), b.full_like(start, 0)
    results, state = [d, start, none], [d, start, none, none]
    sample, cursor, spare = until_accepted(stream, _attempt_gamma, results, alpha.ne(1), state)
    u = _Read.at(cursor, spare).uniform(stream)
    logarithm = b.log(b.select(alpha.eq(1), 1 - u, u))
    boosted = b.select(alpha < 1, sample * b.exp(logarithm / alpha), sample)
    return b.select(alpha.eq(1), -logarithm, boosted)


def _attempt_gamma(
    stream: Stream, d: XlaOp, cursor: XlaOp, spare_normal: XlaOp, spare_uniform: XlaOp
) -> Outcome:
    b, first = d.builder, _Read.at(cursor, spare_normal)
    second = _Read.at(first.cursor, spare_uniform)
    x, u = first.normal(stream), second.uniform(stream)
    root = 1 + 1 / 3 / b.sqrt(d) * x
    v, is_void = root * root * root, root <= 0
    squeezed = u < 1 - 0.0331 * square(x) * square(x)
    accepted = ~is_void & (squeezed | (b.log(u) < 0.5 * square(x) + d * (1 - v + b.log(v))))
    cursor = b.select(is_void, first.cursor, second.cursor)
    spare_uniform = b.select(is_void, spare_uniform, second.spare)
    return accepted, [d * v, cursor, spare_uniform], [d, cursor, first.spare, spare_uniform]


def poisson(stream: Stream, ranks: XlaOp, rate: XlaOp, dtype: DType) -> XlaOp:
    """Knuth's method, or Hörmann's "transformed rejection". No sample is too large for `dtype`."""
    highest, may_overflow = _highest(dtype), _highest(rate.dtype) > _highest(dtype)
    b, rate, start = rate.builder, rate.astype(dtypes.F64), ranks * _BLOCKS_PER_SAMPLE

    def attempt_poisson(stream: Stream, rate: XlaOp, cursor: XlaOp) -> Outcome:
        b, (v, u) = rate.builder, uniform_pair(stream, cursor)
        slope = 0.931 + 2.53 * b.sqrt(rate)
        curve, from_edge = -0.059 + 0.02483 * slope, 0.5 - abs(u - 0.5)
        k = b.floor((2 * curve / from_edge + slope) * (u - 0.5) + rate + 0.43)
        is_sure = (from_edge >= 0.07) & (v <= 0.9277 - 3.6224 / (slope - 2))
        is_void = (k < 0) | ((from_edge < 0.013) & (v > from_edge))
        height = v * (1.1239 + 1.1328 / (slope - 3.4)) / (curve / square(from_edge) + slope)
        density = -rate + k * b.log(rate) - special.rough_lgamma(k + 1, dtypes.F64)
        accepted = (k <= highest) & (is_sure | (~is_void & (b.log(height) <= density)))
        return accepted, [b.select(accepted, k, -1)], [rate, cursor + 1]

    is_small = rate < _REJECTION_FROM
    state = [b.exp(-rate), start, b.full_like(rate, 1), b.full_like(rate, 0)]
    results = until_accepted(stream, _count_arrivals, [rate], is_small, state)
    is_large = ~is_small & b.is_finite(rate)
    (k,) = until_accepted(stream, attempt_poisson, results, is_large, [rate, start])
    if may_overflow:
        cause = "no sample was accepted: a parameter is too large for the result"
        b.check(all_true(~is_large | (k >= 0)), cause)
    return k


def _highest(dtype: DType) -> float:
    return float((ml_dtypes.finfo if dtypes.is_float(dtype) else ml_dtypes.iinfo)(dtype).max)


def _several_uniforms(stream: Stream, cursor: XlaOp) -> tuple[list[XlaOp], XlaOp]:
    pairs = [uniform_pair(stream, cursor + i) for i in range(_COUNTED_BLOCKS_PER_TRIP)]
    return [u for pair in pairs for u in reversed(pair)], cursor + _COUNTED_BLOCKS_PER_TRIP


def _count_arrivals(
    stream: Stream, limit: XlaOp, cursor: XlaOp, product: XlaOp, count: XlaOp
) -> Outcome:
    uniforms, cursor = _several_uniforms(stream, cursor)
    for u in uniforms:
        product *= u
        count += (product > limit).astype(count.dtype)
    return product <= limit, [count], [limit, cursor, product, count]


def binomial(stream: Stream, ranks: XlaOp, count: XlaOp, probability: XlaOp) -> XlaOp:
    """Geometric waits, or Hörmann's BTRS from "The generation of binomial random variates"."""
    b, is_mirrored = count.builder, probability > 0.5
    rarer = b.select(is_mirrored, 1 - probability, probability)
    is_random, is_large = (count > 0) & (rarer > 0), count * rarer >= _REJECTION_FROM
    n, p = count.astype(dtypes.F64), rarer.astype(dtypes.F64)
    zeros = b.full_like(n, 0)

    state = [b.log1p(-p), ranks * _BLOCKS_PER_INVERSION, n, zeros]
    results = until_accepted(stream, _count_waits, [zeros], is_random & ~is_large, state)
    state = [n, p, ranks * _BLOCKS_PER_SAMPLE]
    (k,) = until_accepted(stream, _attempt_binomial, results, is_random & is_large, state)
    k = b.select(is_nan(n) | is_nan(p), math.nan, b.select(is_mirrored, n - k, k))
    return b.select((count <= 0) | (probability <= 0), 0, k)


def _count_waits(stream: Stream, scale: XlaOp, cursor: XlaOp, left: XlaOp, k: XlaOp) -> Outcome:
    b, (uniforms, cursor) = k.builder, _several_uniforms(stream, cursor)
    for u in uniforms:
        left -= b.ceil(b.log(u) / scale)
        k += (left >= 0).astype(k.dtype)
    return left < 0, [k], [scale, cursor, left, k]


def _attempt_binomial(stream: Stream, n: XlaOp, p: XlaOp, cursor: XlaOp) -> Outcome:
    b, (v, u) = n.builder, uniform_pair(stream, cursor)
    deviation, odds, mode = b.sqrt(n * p * (1 - p)), p / (1 - p), b.floor((n + 1) * p)
    slope, from_edge = 1.15 + 2.53 * deviation, 0.5 - abs(u - 0.5)
    curve = -0.0873 + 0.0248 * slope + 0.01 * p
    k = b.floor((2 * curve / from_edge + slope) * (u - 0.5) + (n * p + 0.5))
    is_sure = (from_edge >= 0.07) & (v <= 0.92 - 4.2 / slope)
    height = v * ((2.83 + 5.1 / slope) * deviation) / (curve / square(from_edge) + slope)
    density = (
        (mode + 0.5) * b.log((mode + 1) / (odds * (n - mode + 1)))
        + (n + 1) * b.log((n - mode + 1) / (n - k + 1))
        + (k + 0.5) * b.log(odds * (n - k + 1) / (k + 1))
        + (_stirling_error(mode) + _stirling_error(n - mode))
        - (_stirling_error(k) + _stirling_error(n - k))
    )
    return is_sure | ((k >= 0) & (k <= n) & (b.log(height) <= density)), [k], [n, p, cursor + 1]


def _stirling_error(k: XlaOp) -> XlaOp:
    """Of Stirling's formula for log(k!)."""
    inverse = 1 / (k + 1)
    error = (1 / 12 - (1 / 360 - square(inverse) / 1260) * square(inverse)) * inverse
    for n in reversed(range(1, 7)):
        exact = math.lgamma(n) - (n - 0.5) * math.log(n) + n - math.log(2 * math.pi) / 2
        error = k.builder.select(k < n, exact, error)
    return error


def truncated_normal(
    stream: Stream, sizes: Sequence[Dim], axes: Sequence[int], *parameters: XlaOp
) -> XlaOp:
    """By inverting the distribution function.

    The parameters are the mean, the deviation and the two limits. They lie along `axes`.
    """
    b = stream.key.builder
    mean, deviation, least, most = (x.astype(dtypes.F64) for x in parameters)
    # The function is exact only in its lower tail, so a range in the upper one is mirrored.
    is_mirrored = most - mean > mean - least
    step = b.select(is_mirrored, -deviation, deviation)
    low = (b.select(is_mirrored, most, least) - mean) / step
    high = (b.select(is_mirrored, least, most) - mean) / step
    start, stop = (0.5 * special.erfc(z * -math.sqrt(0.5)) for z in (low, high))
    # Far out, the square of the distance is as good as exponential.
    rate = 0.5 + 0.5 / square(high)
    reach = b.expm1((high - low) * (high + low) * rate)
    is_flat = (high - low) * at_least(abs(high), 1) < 1e-7

    def spread(x: XlaOp) -> XlaOp:
        return b.broadcast_in_dim(x, sizes, axes)

    u, high = random.uniform(stream, sizes, dtypes.F64) + 2.0**-53, spread(high)
    z = special.ndtri(spread(start) + u * spread(stop - start))
    far = high * b.sqrt(1 - b.log1p(u * spread(reach)) / (square(high) * spread(rate)))
    x = b.select(high < -_FAR_TAIL, far, z) * spread(step) + spread(mean)
    x = b.select(spread(is_flat), spread(least) + u * spread(most - least), x)
    return b.clamp(spread(least), x, spread(most)).astype(parameters[0].dtype)
