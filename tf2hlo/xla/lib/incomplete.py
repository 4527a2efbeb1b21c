"""The regularised incomplete gamma and beta functions.

Series and continued fractions are summed from their far end, which is stable and needs no test of
convergence. All elements take as many terms as the slowest, by bounds that were found by trial.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import special
from tf2hlo.xla.lib.arithmetic import at_least, rounded_once
from tf2hlo.xla.lib.indexing import largest
from tf2hlo.xla.lib.searching import loop

_MOST_TERMS = 2000  # As in TF.
_TERMS_PER_TRIP = 6


def _backwards(
    name: str,
    terms: XlaOp,
    step: Callable[..., Sequence[XlaOp]],
    start: Sequence[XlaOp],
    arguments: Sequence[XlaOp],
) -> list[XlaOp]:
    """Applies `step(k, *values, *arguments)` for k from at least the largest of `terms` to 1."""
    b, count = terms.builder, len(start)
    most = b.clamp(1, largest(at_least(terms, 0)), _MOST_TERMS)
    first = b.ceil(most / _TERMS_PER_TRIP) * _TERMS_PER_TRIP

    def trip(k: XlaOp, *state: XlaOp) -> list[XlaOp]:
        values: Sequence[XlaOp] = state[:count]
        for offset in range(_TERMS_PER_TRIP):
            values = step(k - offset, *values, *state[count:])
        return [k - _TERMS_PER_TRIP, *values, *state[count:]]

    return loop(name, [first, *start, *arguments], lambda k, *_: k > 0, trip)[1 : 1 + count]


def _digits(x: XlaOp) -> float:
    """The precision, as a natural logarithm."""
    return -math.log(np.finfo(x.dtype).eps / 2)


def _fraction_terms(shape: XlaOp, distance: XlaOp) -> XlaOp:
    """For a fraction that converges like exp(-4 sqrt(k distance)) once k has passed `shape`."""
    digits = _digits(shape)
    turning = 0.9 * digits ** (2 / 3) * shape.builder.exp(shape.builder.log(shape) * (1 / 3))
    return digits / 4 + digits**2 / 13 / distance + turning


class _Gamma(NamedTuple):
    """P(a, x) is `factor * total / a`, or where `is_upper`, `1 - factor / total`."""

    is_upper: XlaOp
    factor: XlaOp  # x^a exp(-x) / Gamma(a)
    total: XlaOp
    slope: XlaOp  # Of `total`, by a.


def _gamma_step(k: XlaOp, total: XlaOp, a: XlaOp, x: XlaOp) -> list[XlaOp]:
    """One term of the series 1 + x / (a + 1) (1 + ...), or of Legendre's continued fraction."""
    b, is_upper = k.builder, _is_upper(a, x)
    quotient = b.select(is_upper, k * (a - k), x * total) / b.select(is_upper, total, a + k)
    return [b.select(is_upper, x - a + (2 * k - 1), 1) + quotient]


def _gamma_step_with_slope(k: XlaOp, total: XlaOp, slope: XlaOp, a: XlaOp, x: XlaOp) -> list[XlaOp]:
    b, is_upper = k.builder, _is_upper(a, x)
    inverse = 1 / b.select(is_upper, total, a + k)
    quotient = b.select(is_upper, k * (a - k), x * total) * inverse
    return [
        b.select(is_upper, x - a + (2 * k - 1), 1) + quotient,
        b.select(is_upper, (k - quotient * slope) * inverse - 1, (x * slope - quotient) * inverse),
    ]


def _is_upper(a: XlaOp, x: XlaOp) -> XlaOp:
    return x > x.builder.max(a, 1)


def _gamma(a: XlaOp, x: XlaOp, with_slope: bool = False) -> _Gamma:
    b, is_upper, digits = a.builder, _is_upper(a, x), _digits(a)
    # These terms cancel, so single precision would lose a digit for each one of `a`.
    wide_a, wide_x = a.astype(dtypes.F64), x.astype(dtypes.F64)
    logarithm = wide_a * b.log(wide_x) - wide_x - special.rough_lgamma(wide_a, a.dtype)
    matters = logarithm >= -math.log(np.finfo(a.dtype).max)
    factor = b.select(matters, b.exp(logarithm), 0).astype(a.dtype)

    # The series' terms fall at least as fast as a Gaussian, and as a geometric series.
    series_terms = b.min(b.sqrt(2.4 * digits * x) + digits / 2, 1.3 * digits * a / abs(a - x) + 4)
    series_terms = b.select(x > a, digits * 0.75, series_terms)
    terms = b.select(factor > 0, b.select(is_upper, _fraction_terms(a, x), series_terms), 0)
    start = [b.select(is_upper, x, 1), b.full_like(x, 0)]
    if with_slope:
        total, slope = _backwards("gamma", terms, _gamma_step_with_slope, start, [a, x])
    else:
        (total,), slope = _backwards("gamma", terms, _gamma_step, start[:1], [a, x]), start[1]
    return _Gamma(is_upper, factor, total, slope)


def _gamma_tail(a: XlaOp, x: XlaOp, upper: bool) -> XlaOp:
    b, (is_upper, factor, total, _) = a.builder, _gamma(a, x)
    direct = factor * b.select(is_upper, 1, total) / b.select(is_upper, total, a)
    direct = b.select(factor > 0, b.min(direct, 1), 0)
    return b.select((a > 0) & (x >= 0), b.select(is_upper.eq(upper), direct, 1 - direct), math.nan)


@rounded_once
def igamma(a: XlaOp, x: XlaOp) -> XlaOp:
    """The lower tail."""
    return a.builder.select(x.eq(0), 0, _gamma_tail(a, x, upper=False))


@rounded_once
def igammac(a: XlaOp, x: XlaOp) -> XlaOp:
    """The upper tail."""
    return a.builder.select((a > 0) & x.eq(math.inf), 0, _gamma_tail(a, x, upper=True))


def _gamma_slope(a: XlaOp, x: XlaOp, scale: Callable[[XlaOp], XlaOp]) -> XlaOp:
    """The derivative of `igamma` by `a`, with `scale(factor)` in the place of its factor."""
    b, (is_upper, factor, total, slope) = a.builder, _gamma(a, x, with_slope=True)
    growth = b.log(x) - special.digamma(b.select(is_upper, a, a + 1))
    ratio = b.select(is_upper, (slope / total - growth) / total, (total * growth + slope) / a)
    result = b.select(factor > 0, scale(factor) * ratio, 0)
    return b.select(((a > 0) & (x > 0)) | x.eq(0), result, math.nan)


@rounded_once
def igamma_by_a(a: XlaOp, x: XlaOp) -> XlaOp:
    return _gamma_slope(a, x, lambda factor: factor)


@rounded_once
def gamma_sample_by_shape(a: XlaOp, sample: XlaOp) -> XlaOp:
    """How a sample of the gamma distribution moves with `a`, while its quantile stays."""
    return _gamma_slope(a, sample, lambda _: -sample)


def _beta_step(k: XlaOp, total: XlaOp, p: XlaOp, q: XlaOp, x: XlaOp) -> list[XlaOp]:
    """Two terms of the fraction in DLMF 8.17.22, `1 - odd / (1 + even / total)`."""
    middle, before = p + (2 * k - 1), p + (k - 1)
    odd = before / (p + (2 * k - 2)) * ((before + q) * x)  # Both lack a division by `middle`.
    even = (q - k) * x * k / (middle + 1)
    return [1 - odd * total / (middle * total + even)]


@rounded_once
def betainc(p: XlaOp, q: XlaOp, x: XlaOp) -> XlaOp:
    b = x.builder
    wide_p, wide_q, wide_x = (value.astype(dtypes.F64) for value in (p, q, x))
    of_p, of_q, of_sum = (
        special.rough_lgamma(value, x.dtype) for value in (wide_p, wide_q, wide_p + wide_q)
    )
    logarithm = wide_p * b.log(wide_x) + wide_q * b.log1p(-wide_x) + (of_sum - of_p - of_q)

    # The fraction converges quickly below the mean, and symmetry gives the rest.
    is_upper = x * (p + q + 2) > p + 1
    near, far = b.select(is_upper, q, p), b.select(is_upper, p, q)
    y, rest = b.select(is_upper, 1 - x, x), b.select(is_upper, x, 1 - x)
    factor = b.exp(logarithm) / near.astype(dtypes.F64)
    distance = (near + _digits(x) / 2) * rest
    terms = b.select(factor > 0, _fraction_terms(b.min(p, q), distance), 0)
    (total,) = _backwards("beta", terms, _beta_step, [b.full_like(x, 1)], [near, far, y])
    direct = b.select(factor.eq(0), 0, factor / total.astype(dtypes.F64)).astype(x.dtype)

    result = b.select(x.eq(0) | x.eq(1), x, b.select(is_upper, 1 - direct, direct))
    result = b.select(p.eq(0), 1, b.select(q.eq(0), 0, result))
    is_invalid = (p < 0) | (q < 0) | (p.eq(0) & q.eq(0)) | (x < 0) | (x > 1)
    return b.select(is_invalid, math.nan, result)
