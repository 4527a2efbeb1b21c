"""Dawson's, Fresnel's and Spence's integrals, and the exponential integral."""

import math

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import integral_coefficients as fits
from tf2hlo.xla.lib.arithmetic import polynomial, rational, rounded_once, square

_FRESNEL_NEAR_UP_TO = 1.25
_FRESNEL_CONSTANT_BEYOND = 36974  # TF's choice. The wave is still 9e-6 high there.


@rounded_once
def dawson(x: XlaOp) -> XlaOp:
    b, size, inverse = x.builder, abs(x), 1 / x
    near = x * rational(square(x), fits.DAWSON_NEAR_P, fits.DAWSON_NEAR_Q)
    middle = 0.5 + rational(size - 2, fits.DAWSON_MIDDLE_P, fits.DAWSON_MIDDLE_Q) * square(inverse)
    far = polynomial(square(inverse), fits.DAWSON_FAR[x.dtype])
    return b.select(size <= 2, near, b.select(size <= 6, middle, far) / x)


@rounded_once
def exponential_integral(x: XlaOp) -> XlaOp:
    """Ei. As TF's, it is NaN below zero and at infinity, and overflows where exp(x) does."""
    b, inverse, (zero, zero_rest) = x.builder, 1 / x, fits.EI_ZERO[x.dtype]
    offset = x - zero - zero_rest
    logarithm = b.select(x < zero / 2, b.log(x / zero), b.log1p(offset / zero))
    near = logarithm + offset * polynomial(x, fits.EI_NEAR[x.dtype])
    middle = 1 + rational(x - 6, fits.EI_MIDDLE_P, fits.EI_MIDDLE_Q) * inverse
    far = polynomial(inverse, fits.EI_FAR[x.dtype])
    return b.select(x <= 6, near, b.exp(x) * (b.select(x <= 42, middle, far) / x))


@rounded_once
def fresnel_cos(x: XlaOp) -> XlaOp:
    f, g, sine, cosine = _fresnel_wave(x)
    near = x * polynomial(square(square(x)), fits.FRESNEL_COS[x.dtype])
    return _fresnel(x, near, f * sine - g * cosine)


@rounded_once
def fresnel_sin(x: XlaOp) -> XlaOp:
    f, g, sine, cosine = _fresnel_wave(x)
    near = x * square(x) * polynomial(square(square(x)), fits.FRESNEL_SIN[x.dtype])
    return _fresnel(x, near, -(f * cosine + g * sine))


def _fresnel(x: XlaOp, near: XlaOp, wave: XlaOp) -> XlaOp:
    b = x.builder
    far = 0.5 * b.sign(x) + b.select(abs(x) > _FRESNEL_CONSTANT_BEYOND, 0, wave / x)
    return b.select(abs(x) <= _FRESNEL_NEAR_UP_TO, near, far)


def _fresnel_wave(x: XlaOp) -> tuple[XlaOp, XlaOp, XlaOp, XlaOp]:
    """The two amplitudes times x, and the sine and cosine of pi x^2 / 2."""
    b, inverse_square = x.builder, 1 / square(x)
    f = rational(inverse_square, fits.FRESNEL_F_P, fits.FRESNEL_F_Q)
    g = rational(inverse_square, fits.FRESNEL_G_P, fits.FRESNEL_G_Q) * inverse_square
    # Products of halves of x are exact, so dropping their whole turns loses nothing of the phase.
    high = b.reduce_precision(x, *((8, 11) if x.dtype == dtypes.F32 else (11, 25)))
    low, quarters = x - high, square(x - high)
    for product in square(high), 2 * high * low:
        quarters += product - 4 * b.round_even(product * 0.25)
    angle = quarters * (math.pi / 2)
    return f, g, b.sin(angle), b.cos(angle)


@rounded_once
def spence(x: XlaOp) -> XlaOp:
    """The dilogarithm of 1 - x. Inversion and reflection bring x between 1/2 and 1."""
    b, logarithm = x.builder, abs(x.builder.log(x))
    y = b.select(x > 1, 1 / x, x)
    u = b.select(y < 0.5, -b.log1p(-y), logarithm)
    series = u * (polynomial(square(u), fits.DILOGARITHM[x.dtype]) - 0.25 * u)
    of_y = b.select(y < 0.5, math.pi**2 / 6 - (series + u * logarithm), series)
    result = b.select(x > 1, -0.5 * square(logarithm) - of_y, of_y)
    return b.select(x.eq(0), math.pi**2 / 6, b.select(x < 0, math.nan, result))
