"""Bessel functions of order 0 or 1."""

import math

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import coefficients as fits
from tf2hlo.xla.lib.arithmetic import Fit, polynomial, rational, square, widen

_I_NEAR_UP_TO, _J_NEAR_UP_TO, _K_NEAR_UP_TO = 10, 4, 1
_I_FITS = (fits.I0_NEAR, fits.I0_FAR), (fits.I1_NEAR, fits.I1_FAR)
_J_NEAR_FITS = (fits.J0_ZERO, fits.J0_NEAR), (fits.J1_ZERO, fits.J1_NEAR)
_J_FAR_FITS = (
    ((fits.J0_COSINE_P, fits.J0_COSINE_Q), (fits.J0_SINE_P, fits.J0_SINE_Q)),
    ((fits.J1_COSINE_P, fits.J1_COSINE_Q), (fits.J1_SINE_P, fits.J1_SINE_Q)),
)
_K_FITS = (fits.K0_NEAR, fits.K0_FAR_P, fits.K0_FAR_Q), (fits.K1_NEAR, fits.K1_FAR_P, fits.K1_FAR_Q)
_Y_NEAR_FITS = fits.Y0_NEAR, fits.Y1_NEAR


def bessel_i(x: XlaOp, order: int, scaled: bool = False) -> XlaOp:
    """If `scaled`, times exp(-|x|). Otherwise it overflows where exp(|x|) does, as TF's."""
    b, size = x.builder, abs(widen(x))
    near_fit, far_fit = _I_FITS[order]
    near = _series(size, near_fit, order)
    far = polynomial(1 / size, far_fit[size.dtype]) / b.sqrt(size)
    if scaled:
        near *= b.exp(-size)
    else:
        far *= b.exp(size)
    return _with_parity(b.select(size <= _I_NEAR_UP_TO, near, far), x, order)


def bessel_k(x: XlaOp, order: int, scaled: bool = False) -> XlaOp:
    """If `scaled`, times exp(x). It is infinite below zero too, as TF's."""
    b, z, (near_fit, *far_fit) = x.builder, widen(x), _K_FITS[order]
    rest, singular = _series(z, near_fit, order), b.log(z) * _series(z, _I_FITS[order][0], order)
    near = 1 / z + (rest + singular) if order else rest - singular
    far = rational(1 / z, *far_fit) / b.sqrt(z)
    if scaled:
        near *= b.exp(z)
    else:
        far *= b.exp(-z)
    return b.select(z <= 0, math.inf, b.select(z <= _K_NEAR_UP_TO, near, far)).astype(x.dtype)


def bessel_j(x: XlaOp, order: int) -> XlaOp:
    b, size = x.builder, abs(widen(x))
    near, far = _j_near(size, order), _wave(size, order, order)
    return _with_parity(b.select(size <= _J_NEAR_UP_TO, near, far), x, order)


def bessel_y(x: XlaOp, order: int) -> XlaOp:
    """As TF's, it is -inf below zero too, and NaN at zero for order 1 unless in float64."""
    b, z = x.builder, widen(x)
    singular = b.log(z) * _j_near(z, order)
    singular = singular - 1 / z if order else singular
    near = _series(z, _Y_NEAR_FITS[order], order) + singular * (2 / math.pi)
    y = b.select(z <= _J_NEAR_UP_TO, near, _wave(z, order, order + 1))
    return b.select(z <= 0 if z.dtype == dtypes.F64 else z < 0, -math.inf, y).astype(x.dtype)


def _series(x: XlaOp, fit: Fit, order: int) -> XlaOp:
    even = polynomial(square(x), fit[x.dtype])
    return even * x if order else even


def _j_near(x: XlaOp, order: int) -> XlaOp:
    zeros, fit = _J_NEAR_FITS[order]
    zero, zero_rest = zeros[x.dtype]
    even = (zero - x + zero_rest) * (zero + x) * polynomial(square(x), fit[x.dtype])
    return even * x if order else even


def _wave(x: XlaOp, order: int, quarters: int) -> XlaOp:
    """J or Y far from zero. It lags so many quarter turns behind J0."""
    b, inverse = x.builder, 1 / x
    even, odd = (rational(square(inverse), *fit) for fit in _J_FAR_FITS[order])
    more, less = even + odd * inverse, even - odd * inverse
    # The phase is not added to x, where rounding would lose it.
    sine, cosine = b.sin(x), b.cos(x)
    wave = more * sine - less * cosine if quarters == 1 else more * cosine + less * sine
    return wave * ((-1) ** (quarters // 2) * math.pi**-0.5 / b.sqrt(x))


def _with_parity(of_size: XlaOp, x: XlaOp, order: int) -> XlaOp:
    return (of_size * x.builder.sign(widen(x)) if order else of_size).astype(x.dtype)
