"""Hyperbolic functions, and the inverses of those and of the circular ones.

The complex inverses are Kahan's, from "Branch cuts for complex elementary functions".
"""

import math

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import conjugate, parts, rounded_once, square


def _times_sine(size: XlaOp, angle: XlaOp) -> XlaOp:
    """On the real axis it is zero, even where `size` has overflowed."""
    b = size.builder
    return b.select(angle.eq(0), b.sign(size), size) * b.sin(angle)


@rounded_once
def sinh(x: XlaOp) -> XlaOp:
    b = x.builder
    if dtypes.is_complex(x.dtype):
        real, imaginary = parts(x)
        return b.complex(sinh(real) * b.cos(imaginary), _times_sine(cosh(real), imaginary))
    # 2 sinh(x/2) cosh(x/2) overflows only where the result does. The cap avoids inf / inf.
    grown = b.expm1(b.min(abs(x) * 0.5, 0.75 * math.log(np.finfo(x.dtype).max)))
    root = grown + 1
    inverse = 1 / root
    result = b.sign(x) * (grown + grown * inverse) * ((root + inverse) * 0.5)
    return b.select(abs(x) < 1e-9, x, result)  # Half of the least floats would be flushed.


@rounded_once
def cosh(x: XlaOp) -> XlaOp:
    b = x.builder
    if dtypes.is_complex(x.dtype):
        real, imaginary = parts(x)
        return b.complex(cosh(real) * b.cos(imaginary), _times_sine(sinh(real), imaginary))
    root = b.exp(abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / square(root)


@rounded_once
def asin(x: XlaOp) -> XlaOp:
    b = x.builder
    if not dtypes.is_complex(x.dtype):
        return b.atan2(x, b.sqrt((1 - x) * (1 + x)))
    below, above = _root_of(-x, plus=1), _root_of(x, plus=1)
    angle = b.atan2(b.real(x), b.real(below * above))
    return b.complex(angle, asinh(b.imag(conjugate(below) * above)))


@rounded_once
def acos(x: XlaOp) -> XlaOp:
    b = x.builder
    if not dtypes.is_complex(x.dtype):
        return b.atan2(b.sqrt((1 - x) * (1 + x)), x)
    below, above = _root_of(-x, plus=1), _root_of(x, plus=1)
    angle = 2 * b.atan2(b.real(below), b.real(above))
    return b.complex(angle, asinh(b.imag(conjugate(above) * below)))


def atan(x: XlaOp) -> XlaOp:
    if dtypes.is_complex(x.dtype):
        return _swap_parts(atanh(_swap_parts(x)))
    return x.builder.atan2(x, 1)


@rounded_once
def asinh(x: XlaOp) -> XlaOp:
    b = x.builder
    if dtypes.is_complex(x.dtype):
        return _swap_parts(asin(_swap_parts(x)))
    size, squared = abs(x), square(x)
    return b.sign(x) * _log1p_or_log_twice(size + squared / (1 + b.sqrt(1 + squared)), size)


@rounded_once
def acosh(x: XlaOp) -> XlaOp:
    b = x.builder
    if not dtypes.is_complex(x.dtype):
        return _log1p_or_log_twice(x - 1 + b.sqrt(x - 1) * b.sqrt(x + 1), x)
    below, above = _root_of(x, plus=-1), _root_of(x, plus=1)
    angle = 2 * b.atan2(b.imag(below), b.real(above))
    return b.complex(asinh(b.real(conjugate(below) * above)), angle)


@rounded_once
def atanh(x: XlaOp) -> XlaOp:
    b = x.builder
    if not dtypes.is_complex(x.dtype):
        return b.sign(x) * 0.5 * b.log1p(2 * abs(x) / (1 - abs(x)))
    real, imaginary = parts(x)
    size = abs(real)
    distance = abs(b.complex(1 - size, imaginary))
    growth = b.sign(real) * 0.25 * b.log1p(size / distance * 4 / distance)
    angle = b.atan2(imaginary, ((1 - size) * (1 + size) - square(imaginary)) * 0.5)
    return b.complex(growth, angle * 0.5)


def _log1p_or_log_twice(argument: XlaOp, x: XlaOp) -> XlaOp:
    """`log1p(argument)`, for an argument that tends to `2 * x` and may overflow on the way."""
    b = x.builder
    is_large = x > 1 / np.finfo(x.dtype).eps
    logarithm = b.log1p(b.select(is_large, x, argument))
    return b.select(is_large, logarithm + math.log(2), logarithm)


def _root_of(z: XlaOp, plus: int) -> XlaOp:
    """`sqrt(z + plus)`. The sign of a zero imaginary part picks the side of the cut."""
    real, imaginary = parts(z)
    return z.builder.sqrt(z.builder.complex(real + plus, imaginary))


def _swap_parts(z: XlaOp) -> XlaOp:
    real, imaginary = parts(z)
    return z.builder.complex(imaginary, real)
