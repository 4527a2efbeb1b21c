"""Bessel functions of the first kind, of order 0 or 1."""

import math

from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import coefficients as fits
from tf2hlo.xla.lib.arithmetic import polynomial, rational, square, widen

_I_NEAR_UP_TO, _J_NEAR_UP_TO = 10, 4
_I_FITS = (fits.I0_NEAR, fits.I0_FAR), (fits.I1_NEAR, fits.I1_FAR)
_J_NEAR_FITS = (fits.J0_ZERO, fits.J0_NEAR), (fits.J1_ZERO, fits.J1_NEAR)
_J_FAR_FITS = (
    ((fits.J0_COSINE_P, fits.J0_COSINE_Q), (fits.J0_SINE_P, fits.J0_SINE_Q)),
    ((fits.J1_COSINE_P, fits.J1_COSINE_Q), (fits.J1_SINE_P, fits.J1_SINE_Q)),
)


def bessel_i(x: XlaOp, order: int, scaled: bool = False) -> XlaOp:
    """If `scaled`, times exp(-|x|). Otherwise it overflows where exp(|x|) does, as TF's."""
    b, size = x.builder, abs(widen(x))
    near_fit, far_fit = (fit[size.dtype] for fit in _I_FITS[order])
    near = polynomial(square(size), near_fit)
    near = near * size if order else near
    far = polynomial(1 / size, far_fit) / b.sqrt(size)
    if scaled:
        near *= b.exp(-size)
    else:
        far *= b.exp(size)
    return _with_parity(b.select(size <= _I_NEAR_UP_TO, near, far), x, order)


def bessel_j(x: XlaOp, order: int) -> XlaOp:
    b, size = x.builder, abs(widen(x))
    (zero, zero_rest), near_fit = (fit[size.dtype] for fit in _J_NEAR_FITS[order])
    near = (zero - size + zero_rest) * (zero + size) * polynomial(square(size), near_fit)
    near = near * size if order else near

    inverse = 1 / size
    even, odd = (rational(square(inverse), *fit) for fit in _J_FAR_FITS[order])
    more, less = even + odd * inverse, even - odd * inverse
    # The phase is not added to x, where rounding would lose it.
    sine, cosine = b.sin(size), b.cos(size)
    wave = more * sine - less * cosine if order else more * cosine + less * sine
    far = wave * (math.pi**-0.5 / b.sqrt(size))
    return _with_parity(b.select(size <= _J_NEAR_UP_TO, near, far), x, order)


def _with_parity(of_size: XlaOp, x: XlaOp, order: int) -> XlaOp:
    return (of_size * x.builder.sign(widen(x)) if order else of_size).astype(x.dtype)
