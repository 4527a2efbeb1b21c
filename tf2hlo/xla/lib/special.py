"""The error function's complement and inverses, and the gamma family."""

import functools
import math
from fractions import Fraction

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import coefficients as fits
from tf2hlo.xla.lib.arithmetic import is_inf, is_whole, polynomial, rounded_once, square

# Chebyshev fits of erfc(x) exp(x^2) / t as a polynomial in t - 1/2, where t = 3 / (x + 3).
# Each holds from 0 to where erfc underflows.
_ERFC_FITS = {
    dtypes.F32: (
        0.35800232, 0.588930582, 0.786965556, 0.827823479, 0.637837658, 0.28815123,
        -0.0340772061, -0.1391651, 0.0161612363,
    ),
    dtypes.F64: (
        0.3580023023627799, 0.5889296354465883, 0.786971142805444, 0.8279126984018506,
        0.6374813935372176, 0.28615716928712565, -0.025864888431480007, -0.12945330974674776,
        -0.04678907878968991, 0.04723667884643619, 0.03671399108119169, -0.020750366706884238,
        -0.02384875754145488, 0.012950331158550338, 0.015067343502452998, -0.010761997853304207,
        -0.008748540022294285, 0.009434279904756093, 0.0036750445747522685, -0.006470389032557796,
        -0.0004145879220902038, 0.0020399368118383912,
    ),
}  # fmt: skip
_ASYMPTOTIC_FROM = 9  # Recurrences carry smaller arguments up to here.
_ASYMPTOTIC_TERMS = {dtypes.F32: 4, dtypes.F64: 9}
_ZETA_TERMS = 12
_TAYLOR_TERMS = {dtypes.F32: 12, dtypes.F64: 26}


@rounded_once
def erfc(x: XlaOp) -> XlaOp:
    b = x.builder
    t = 3 / (abs(x) + 3)
    tail = t * polynomial(t - 0.5, _ERFC_FITS[x.dtype]) * b.exp(-square(x))
    return b.select(x < 0, 2 - tail, tail)


@rounded_once
def erfinv(x: XlaOp) -> XlaOp:
    return _erfinv(x, 1 - abs(x))


@rounded_once
def ndtri(p: XlaOp) -> XlaOp:
    """The quantile of the standard normal distribution."""
    return math.sqrt(2) * _erfinv(2 * p - 1, 2 * p.builder.min(p, 1 - p))


def _erfinv(x: XlaOp, tail: XlaOp) -> XlaOp:
    """`tail` is 1 - |x|, which may be known more exactly than x."""
    b, is_near = x.builder, tail > 0.001
    w = -b.log(b.select(is_near, tail * (2 - tail), tail))
    beyond = b.sqrt(w) - 2.5
    above, below = (
        b.select(is_near, polynomial(w, near[w.dtype]), polynomial(beyond, far[w.dtype]))
        for near, far in (
            (fits.ERFINV_NEAR_P, fits.ERFINV_FAR_P),
            (fits.ERFINV_NEAR_Q, fits.ERFINV_FAR_Q),
        )
    )
    return b.select(is_near, x, b.sign(x)) * b.select(tail.eq(0), math.inf, above / below)


@rounded_once
def lgamma(x: XlaOp) -> XlaOp:
    b, size = x.builder, abs(x)
    positive = b.select(size < _ASYMPTOTIC_FROM, _small_lgamma(size), _stirling(size, x.dtype))
    sine = b.sin(math.pi * abs(x - b.round_even(x)))
    reflected = -b.log(sine / math.pi) - b.log(size) - positive
    is_infinite = is_inf(x) | ((x <= 0) & is_whole(x))
    return b.select(is_infinite, math.inf, b.select(x < 0, reflected, positive))


def _small_lgamma(x: XlaOp) -> XlaOp:
    """From the series about 2, which keeps the relative error small at both zeros."""
    b = x.builder
    nearest = b.round_even(x)
    offset = x - nearest
    series = offset * polynomial(offset, _lgamma_series()[: _TAYLOR_TERMS[x.dtype]])
    factor = b.select(nearest < 1, x * (x + 1), b.select(nearest < 2, x, 1))
    for k in range(2, _ASYMPTOTIC_FROM):
        factor = b.select(nearest > k, factor * (offset + k), factor)
    logarithm = b.log(factor)
    return series + b.select(nearest < 2, -logarithm, logarithm)


def rough_lgamma(x: XlaOp, precision: dtypes.DType) -> XlaOp:
    """For a positive f64. Its absolute error is small, but not its relative one near 1 and 2."""
    b, is_small = x.builder, x < _ASYMPTOTIC_FROM
    # x (x + 1) ... (x + 8), with the factors paired from both ends.
    last = _ASYMPTOTIC_FROM - 1
    pair, rising = x * (x + last), x + last // 2
    for k in range(last // 2):
        rising *= pair + k * (last - k)
    shifted = b.select(is_small, x + _ASYMPTOTIC_FROM, x)
    return _stirling(shifted, precision) - b.log(b.select(is_small, rising, 1))


def _stirling(x: XlaOp, precision: dtypes.DType) -> XlaOp:
    terms = [c / (n * (n - 1)) for n, c in _bernoulli(_ASYMPTOTIC_TERMS[precision])]
    inverse = 1 / x
    correction = inverse * polynomial(square(inverse), terms) + (math.log(2 * math.pi) - 1) / 2
    return (x - 0.5) * (x.builder.log(x) - 1) + correction


@rounded_once
def digamma(x: XlaOp) -> XlaOp:
    """NaN at the poles."""
    b = x.builder
    positive = b.select(x < 0, 1 - x, x)
    terms = [c / n for n, c in _bernoulli(_ASYMPTOTIC_TERMS[x.dtype])]
    shifted = positive + _ASYMPTOTIC_FROM
    inverse = 1 / shifted
    result = b.log(shifted) - inverse * (0.5 + inverse * polynomial(square(inverse), terms))
    for k in reversed(range(_ASYMPTOTIC_FROM)):
        result -= 1 / (positive + k)
    reflected = result - math.pi / b.tan(math.pi * (x - b.round_even(x)))
    return b.select(x > 0, result, b.select(is_whole(x), math.nan, reflected))


@rounded_once
def zeta(s: XlaOp, q: XlaOp) -> XlaOp:
    """Hurwitz's, by Euler-Maclaurin summation. Like TF's and XLA's, it needs `q` above -5."""
    b = s.builder
    shifted = q + _ASYMPTOTIC_FROM
    inverse = 1 / shifted
    series = b.full_like(s, 0)
    for n, c in reversed(_bernoulli(_ZETA_TERMS)):
        growth = ((s + (n - 1)) * inverse) * ((s + n) * inverse)
        series = c / math.factorial(n) + growth * series
    scale = shifted ** (1 - s)
    tail = scale * (1 / (s - 1) + inverse * (0.5 + s * inverse * series))
    total = b.select(scale.eq(0), 0, tail)
    for k in reversed(range(_ASYMPTOTIC_FROM)):
        total += (q + k) ** -s
    is_pole = (q <= 0) & is_whole(q)
    is_infinite = s.eq(1) | (is_pole & (s > 1) & is_whole(s * 0.5))
    return b.select(is_infinite, math.inf, b.select(is_pole | (s < 1), math.nan, total))


@rounded_once
def polygamma(n: XlaOp, x: XlaOp) -> XlaOp:
    b = n.builder
    magnitude = b.exp(lgamma(n + 1)) * zeta(n + 1, x)
    result = b.select(n.eq(0), digamma(x), b.select(is_whole(n * 0.5), -magnitude, magnitude))
    return b.select(is_whole(n) & (n >= 0), result, math.nan)


@functools.cache
def _bernoulli(count: int) -> list[tuple[int, float]]:
    """Each of the first even numbers n, with the Bernoulli number B(n)."""
    numbers = [Fraction(1)]
    for n in range(1, 2 * count + 1):
        earlier = sum((math.comb(n + 1, k) * c for k, c in enumerate(numbers)), Fraction(0))
        numbers.append(-earlier / (n + 1))
    return [(n, float(numbers[n])) for n in range(2, 2 * count + 1, 2)]


@functools.cache
def _lgamma_series() -> list[float]:
    """Of lgamma(2 + z) / z. After the first, the terms are (-1)^k (zeta(k) - 1) / k."""
    series, end = [1 - np.euler_gamma], 2000.0
    for k in range(2, max(_TAYLOR_TERMS.values()) + 1):
        tail = end**-k * (end / (k - 1) + 0.5 + k / (12 * end))
        series.append((-1) ** k * (math.fsum(np.arange(2, end) ** -k) + tail) / k)
    return series
