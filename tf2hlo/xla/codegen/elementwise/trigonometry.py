"""sin, cos, tan and atan2, for f32 and f64."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from tf2hlo.xla.codegen.elementwise import coefficients
from tf2hlo.xla.codegen.elementwise.expr import Expr, copysign, fma, lookup, rarely, select, unary
from tf2hlo.xla.codegen.elementwise.toolkit import (
    at_least,
    choose,
    exact_product,
    exact_sum,
    flip_sign,
    format_of,
    has_sign_bit,
    polynomial,
    round_product,
    signed,
    unsigned_like,
    with_exponent_field,
)
from tf2hlo.xla.ir.dtypes import F32, F64

# From here on, three floats do not hold enough of pi.
_HUGE = {F32: 2.0**17, F64: 2.0**30}
# A huge angle is an integer below 2^60 times 2^(_LOWEST_SCALE + 8 row).
_LOWEST_SCALE, _ROWS = -40, 128
_PIECES, _PIECE_BITS = 4, 50


def sine(x: Expr) -> Expr:
    return flip_sign(_periodic(abs(x), _sine_in_quadrant), x)


def cosine(x: Expr) -> Expr:
    return _periodic(abs(x), lambda r, quadrant: _sine_in_quadrant(r, quadrant + 1))


def tan(x: Expr) -> Expr:
    return flip_sign(_periodic(abs(x), _tan_in_quadrant), x)


def sine_within_turn(x: Expr) -> Expr:
    """This and the next need no code for huge angles."""
    return _sine_in_quadrant(*_reduce(x))


def cosine_within_turn(x: Expr) -> Expr:
    r, quadrant = _reduce(x)
    return _sine_in_quadrant(r, quadrant + 1)


def _reduce(x: Expr) -> tuple[Expr, Expr]:
    """`r` and `n` for a positive `x = n pi/2 + r`. Only the two low bits of `n` are right."""
    n, quadrant = round_product(x, 2 / math.pi)
    for part in coefficients.HALF_PI[x.dtype]:
        x = fma(n, -part, x)
    return x, quadrant


def _periodic(x: Expr, finish: Callable[[Expr, Expr], Expr]) -> Expr:
    exact_r, exact_quadrant = _reduce_huge(x.astype(F64))
    slow = finish(exact_r.astype(x.dtype), exact_quadrant.astype(unsigned_like(x.dtype)))
    return rarely(x >= _HUGE[x.dtype], slow, finish(*_reduce(x)))


def _sine_and_cosine(r: Expr) -> tuple[Expr, Expr]:
    square = r * r
    return (
        fma(r * square, polynomial(square, coefficients.SINE), r),
        fma(square, polynomial(square, coefficients.COSINE), 1),
    )


def _bit_at_top(word: Expr, bit: int) -> Expr:
    return word << (8 * word.dtype.itemsize - 1 - bit)


def _sine_in_quadrant(r: Expr, quadrant: Expr) -> Expr:
    sin, cos = _sine_and_cosine(r)
    odd = has_sign_bit(_bit_at_top(quadrant, 0))
    return flip_sign(select(odd, cos, sin), _bit_at_top(quadrant, 1))


def _tan_in_quadrant(r: Expr, quadrant: Expr) -> Expr:
    sin, cos = _sine_and_cosine(r)
    odd = has_sign_bit(_bit_at_top(quadrant, 0))
    return select(odd, -cos, sin) / select(odd, sin, cos)


@functools.cache
def _quadrants_per_unit() -> np.ndarray:
    """For each row's scale, `2^scale * 2/pi` modulo 4, cut into pieces at fixed binary places."""
    digits, places = int(coefficients.TWO_OVER_PI, 16), 4 * len(coefficients.TWO_OVER_PI)

    def piece(scale: int, number: int) -> float:
        last_place = _PIECE_BITS * (number + 1) - 2
        return math.ldexp((digits >> (places - scale - last_place)) % 2**_PIECE_BITS, -last_place)

    scales = range(_LOWEST_SCALE, _LOWEST_SCALE + 8 * _ROWS, 8)
    return np.array([[piece(scale, number) for scale in scales] for number in range(_PIECES)])


def _modulo_four(x: Expr) -> Expr:
    return fma(unary("roundeven", x * 0.25), -4, x)


def _reduce_huge(x: Expr) -> tuple[Expr, Expr]:
    """Payne and Hanek's reduction of an f64: digits of 2/pi that make whole turns are skipped."""
    _, width, bias = format_of(F64)
    row = at_least((signed(x) >> width) - (bias + width + _LOWEST_SCALE), 0) >> 3
    integer = x * with_exponent_field(bias - _LOWEST_SCALE - (row << 3), F64)
    products = [exact_product(integer, lookup(piece, row)) for piece in _quadrants_per_unit()]
    first, second, third, *rest = (term for product in products for term in product)

    coarse, fine = _modulo_four(first) + _modulo_four(second), _modulo_four(third)
    n, quadrant = round_product(coarse + fine, 1)
    high, low = exact_sum(coarse - n, fine)
    for term in rest[:2]:
        high, lost = exact_sum(high, term)
        low += lost
    low += rest[2] + rest[3]
    half_pi, half_pi_low, _ = coefficients.HALF_PI[F64]
    return fma(high, half_pi, fma(high, half_pi_low, low * half_pi)), quadrant


def atan2(y: Expr, x: Expr) -> Expr:
    across, up = abs(x), abs(y)
    steep = up > across
    ratio = select(steep, across, up) / select(steep, up, across)
    t = select(up.eq(across), choose(up.eq(0), 0, 1, x.dtype), ratio)  # Not 0/0 or inf/inf.
    angle = fma(t * (t * t), polynomial(t * t, coefficients.ATAN), t)

    backwards = has_sign_bit(x)
    quadrants = select(steep, 1, choose(backwards, 2, 0, x.dtype))
    half_pi, half_pi_low, _ = coefficients.HALF_PI[x.dtype]
    offset = fma(quadrants, half_pi_low, select(steep ^ backwards, -angle, angle))
    return copysign(fma(quadrants, half_pi, offset), y)
