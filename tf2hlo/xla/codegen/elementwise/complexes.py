"""The opcodes on complex numbers. Intermediate results overflow only where the result does."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tf2hlo.xla.codegen.elementwise import exponentials, logarithms, powers
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr, const, copysign, fma, select
from tf2hlo.xla.codegen.elementwise.toolkit import (
    at_least,
    choose,
    exact_product,
    exact_sum,
    format_of,
    is_finite,
    is_infinite,
    is_nan,
)
from tf2hlo.xla.codegen.elementwise.trigonometry import atan2, cosine, sine
from tf2hlo.xla.ir.dtypes import F64, DType


@dataclass(frozen=True)
class Complex:
    re: Expr
    im: Expr

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.re - other.re, self.im - other.im)

    def __neg__(self) -> Complex:
        return Complex(-self.re, -self.im)

    def __mul__(self, other: Complex) -> Complex:
        a, b, c, d = self.re, self.im, other.re, other.im
        return Complex(a * c - b * d, a * d + b * c)

    @property
    def dtype(self) -> DType:
        return self.re.dtype

    def astype(self, part: DType) -> Complex:
        return Complex(self.re.astype(part), self.im.astype(part))

    def scaled(self, factor: Any) -> Complex:
        return Complex(self.re * factor, self.im * factor)

    def times_i(self) -> Complex:
        return Complex(-self.im, self.re)

    def over_i(self) -> Complex:
        return Complex(self.im, -self.re)

    def is_zero(self) -> Expr:
        return self.re.eq(0) & self.im.eq(0)

    def is_infinite(self) -> Expr:
        return is_infinite(self.re) | is_infinite(self.im)

    def is_finite(self) -> Expr:
        return is_finite(self.re) & is_finite(self.im)

    def larger_part(self) -> Expr:
        return at_least(abs(self.re), abs(self.im))


def _number(re: float, im: float, dtype: DType) -> Complex:
    return Complex(const(re, dtype), const(im, dtype))


def _select(condition: Expr, a: Complex, b: Complex) -> Complex:
    return Complex(select(condition, a.re, b.re), select(condition, a.im, b.im))


def compare(holds: Callable[[Expr, Expr], Expr], a: Sequence[Expr], b: Sequence[Expr]) -> Expr:
    """By the real parts, and by the imaginary ones where those are equal."""
    return select(a[0].eq(b[0]), holds(a[1], b[1]), holds(a[0], b[0]))


def _extremum(wins: Callable[[Expr, Expr], Expr]) -> Callable[[Complex, Complex], Complex]:
    def extremum(a: Complex, b: Complex) -> Complex:
        beats = compare(wins, (a.re, a.im), (b.re, b.im)) & ~is_nan(b.im)
        return _select(beats | is_nan(a.re) | is_nan(a.im), a, b)

    return extremum


def _moderated(z: Complex) -> tuple[Complex, Expr]:
    """`z / 4^k`, whose squares neither overflow nor underflow, and `2^k`."""
    bias, size = format_of(z.dtype).bias, z.larger_part()
    large, small = size > 2.0 ** (bias // 3), size < 2.0 ** -(bias // 3)

    def power_of_two(k: int) -> Expr:
        return select(large, 2.0**k, choose(small, 2.0**-k, 1, z.dtype))

    k = bias * 3 // 8
    return z.scaled(power_of_two(-2 * k)), power_of_two(k)


def _norm(z: Complex) -> Expr:
    return fma(z.re, z.re, z.im * z.im)


def _abs(z: Complex) -> Expr:
    w, root = _moderated(z)
    return select(z.is_infinite(), math.inf, powers.sqrt(_norm(w)) * (root * root))


def _sign(z: Complex) -> Complex:
    w, _ = _moderated(z)
    size = _abs(w)
    return _select(z.is_zero(), _number(0, 0, z.dtype), Complex(w.re / size, w.im / size))


def _direction(z: Complex) -> Complex:
    """In which an infinity lies."""
    return Complex(*(copysign(is_infinite(x).astype(x.dtype), x) for x in (z.re, z.im)))


def _multiply_as_in_c(a: Complex, b: Complex) -> Complex:
    """A product with an infinity stays infinite, where the textbook formula gives two NaNs."""

    def tamed(z: Complex) -> Complex:
        without_nans = Complex(*(select(is_nan(x), 0, x) for x in (z.re, z.im)))
        return _select(z.is_infinite(), _direction(z), without_nans)

    plain = a * b
    is_lost = is_nan(plain.re) & is_nan(plain.im) & (a.is_infinite() | b.is_infinite())
    return _select(is_lost, (tamed(a) * tamed(b)).scaled(math.inf), plain)


def _divide(a: Complex, b: Complex) -> Complex:
    """Smith's method, then C's rules for zeros and infinities where that gives two NaNs."""
    huge = at_least(a.larger_part(), b.larger_part()) > 2.0 ** (format_of(a.dtype).bias - 1)
    factor = choose(huge, 0.5, 1, a.dtype)
    tall = abs(b.re) < abs(b.im)
    p, q = (_select(tall, z.over_i(), z).scaled(factor) for z in (a, b))
    ratio = q.im / q.re
    below = fma(q.im, ratio, q.re)
    plain = Complex(fma(p.im, ratio, p.re) / below, fma(-p.re, ratio, p.im) / below)
    conjugate = Complex(b.re, -b.im)
    special = plain
    for applies, value in (
        (a.is_finite() & b.is_infinite(), (a.scaled(0.5) * _direction(conjugate)).scaled(0)),
        (a.is_infinite() & b.is_finite(), (_direction(a) * conjugate).scaled(math.inf)),
        (b.is_zero(), a.scaled(copysign(math.inf, b.re))),
    ):
        special = _select(applies, value, special)
    return _select(is_nan(plain.re) & is_nan(plain.im), special, plain)


def _sqrt(z: Complex) -> Complex:
    w, root = _moderated(z)
    larger = powers.sqrt((abs(w.re) + _abs(w)) * 0.5) * root
    smaller = select(z.is_zero(), 0, abs(z.im) / (larger + larger))
    left = z.re < 0
    plain = Complex(select(left, smaller, larger), copysign(select(left, larger, smaller), z.im))
    return _select(is_infinite(z.im), Complex(abs(z.im), z.im), plain)


def _rsqrt(z: Complex) -> Complex:
    return _divide(_number(1, 0, z.dtype), _sqrt(z))


def _times_exp(x: Expr, ordinary: Expr, factor: Expr, weight: float = 1) -> Expr:
    """`ordinary * factor`, where `ordinary` nears `weight * exp(x)` and may have overflowed."""
    root = exponentials.exp(x * 0.5)
    product = select(is_infinite(ordinary), factor * root * weight * root, ordinary * factor)
    return select(factor.eq(0), factor, product)


def _exp(z: Complex) -> Complex:
    size = exponentials.exp(z.re)
    # At either infinity of the real part, the modulus is known whatever the angle.
    angle = select(z.re.eq(-math.inf) & ~is_finite(z.im), 0, z.im)
    re = select(z.re.eq(math.inf) & ~is_finite(z.im), z.re, _times_exp(z.re, size, cosine(angle)))
    return Complex(re, _times_exp(z.re, size, sine(angle)))


def _expm1(z: Complex) -> Complex:
    whole, half_sine = _exp(z), sine(z.im * 0.5)
    near = fma(exponentials.expm1(z.re), cosine(z.im), -2 * half_sine * half_sine)
    return Complex(select((abs(z.re) < 1) | ~is_finite(z.im), near, whole.re - 1), whole.im)


def _log_abs(z: Complex, excess: Sequence[Expr]) -> Expr:
    """`log|z|`. Near the unit circle it takes `|z|^2 - 1` from terms that sum to it exactly."""
    high, low = exact_sum(excess[0], excess[1])
    for term in excess[2:]:
        high, lost = exact_sum(high, term)
        low += lost
    w, root = _moderated(z)
    far = fma(logarithms.log(_norm(w)), 0.5, logarithms.log(root * root))
    near = (_norm(z) > 0.5) & (_norm(z) < 2)
    return select(z.is_infinite(), math.inf, select(near, logarithms.log1p(high + low) * 0.5, far))


def _log(z: Complex) -> Complex:
    squares = (*exact_product(z.re, z.re), *exact_product(z.im, z.im))
    return Complex(_log_abs(z, (const(-1, z.dtype), *squares)), atan2(z.im, z.re))


def _log1p(z: Complex) -> Complex:
    squares = (*exact_product(z.re, z.re), *exact_product(z.im, z.im))
    w = Complex(z.re + 1, z.im)
    return Complex(_log_abs(w, (z.re + z.re, *squares)), atan2(w.im, w.re))


def _hyperbolic(x: Expr, cosh_factor: Expr, sinh_factor: Expr) -> tuple[Expr, Expr]:
    """`cosh(x)` and `sinh(x)`, each times its factor."""
    e = exponentials.expm1(abs(x))
    cosh = (e + 1 + 1 / (e + 1)) * 0.5
    sinh = (e + select(is_infinite(e), 1, e / (e + 1))) * 0.5
    scaled_sinh = _times_exp(abs(x), sinh, sinh_factor * copysign(1, x), 0.5)
    return _times_exp(abs(x), cosh, cosh_factor, 0.5), select(x.eq(0), x * sinh_factor, scaled_sinh)


def _sine(z: Complex) -> Complex:
    return Complex(*_hyperbolic(z.im, sine(z.re), cosine(z.re)))


def _cosine(z: Complex) -> Complex:
    return Complex(*_hyperbolic(z.im, cosine(z.re), -sine(z.re)))


def _tanh(z: Complex) -> Complex:
    """`(sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y)`, all times `4 exp(-2 |x|)`."""
    angle = select(is_infinite(z.re) & ~is_finite(z.im), 0, z.im)
    sin, cos = sine(angle), cosine(angle)
    exponent = -2 * abs(z.re)
    e, weighted_cos = exponentials.expm1(exponent), 4 * exponentials.exp(exponent) * cos
    below = fma(e, e, weighted_cos * cos)
    im = select(z.im.eq(0), z.im, weighted_cos * sin / below)
    return Complex(select(z.re.eq(0), z.re, copysign(e * (e + 2) / below, z.re)), im)


def _logistic(z: Complex) -> Complex:
    left, one = z.re < 0, _number(1, 0, z.dtype)
    small = _exp(_select(left, z, -z))
    return _divide(_select(left, small, one), one + small)


def _power(base: Complex, exponent: Complex) -> Complex:
    # exp magnifies the error of its argument, so that is computed as precisely as we can.
    a, b, dtype = base.astype(F64), exponent.astype(F64), base.dtype
    result = _exp(_multiply_as_in_c(b, _log(a))).astype(dtype)
    result = _select(base.is_zero() & (exponent.re > 0), _number(0, 0, dtype), result)
    is_one = exponent.is_zero() | base.re.eq(1) & base.im.eq(0)
    return _select(is_one, _number(1, 0, dtype), result)


def _atan2(y: Complex, x: Complex) -> Complex:
    """`-i log((x + i y) / sqrt(x^2 + y^2))`."""
    return _log(_divide(x + y.times_i(), _sqrt(x * x + y * y))).over_i()


_OPCODES: dict[str, Callable[..., Complex | Expr]] = {
    "abs": _abs,
    "add": Complex.__add__,
    "atan2": _atan2,
    "cosine": _cosine,
    "divide": _divide,
    "exponential": _exp,
    "exponential-minus-one": _expm1,
    "imag": lambda z: z.im,
    "log": _log,
    "log-plus-one": _log1p,
    "logistic": _logistic,
    "maximum": _extremum(Expr.__ge__),
    "minimum": _extremum(Expr.__le__),
    "multiply": Complex.__mul__,
    "negate": Complex.__neg__,
    "power": _power,
    "real": lambda z: z.re,
    "rsqrt": _rsqrt,
    "sign": _sign,
    "sine": _sine,
    "sqrt": _sqrt,
    "subtract": Complex.__sub__,
    "tan": lambda z: _tanh(z.times_i()).over_i(),
    "tanh": _tanh,
}


def compute(opcode: str, operands: Sequence[Element]) -> Element:
    result = _OPCODES[opcode](*(Complex(*parts) for parts in operands))
    return (result.re, result.im) if isinstance(result, Complex) else (result,)
