"""exp and the functions built on it, for f32 and f64. None of them branches."""

from __future__ import annotations

import math

from tf2hlo.xla.codegen.elementwise import coefficients
from tf2hlo.xla.codegen.elementwise.expr import Expr, copysign, fma, select
from tf2hlo.xla.codegen.elementwise.toolkit import (
    at_least,
    at_most,
    clamp,
    exact_ordered_sum,
    format_of,
    has_sign_bit,
    horner,
    polynomial,
    round_product,
    with_exponent_field,
)
from tf2hlo.xla.ir.dtypes import F32, F64

# exp rounds to zero and to infinity at these arguments, and tanh and expm1 to -1 at -SATURATION.
UNDERFLOW = {F32: -104.0, F64: -746.0}
OVERFLOW = {F32: 89.0, F64: 710.0}
SATURATION = {F32: 18.0, F64: 40.0}


def _reduce(x: Expr, offset: int) -> tuple[Expr, Expr]:
    """For `x = n log(2) + r`: `r`, and `n + offset` in the low bits of a word."""
    n, word = round_product(x, 1 / math.log(2), offset)
    high, low = coefficients.LN2[x.dtype]
    return fma(n, -low, fma(n, -high, x)), word


def _scale(x: Expr, word: Expr) -> Expr:
    """`x * 2^n`, given `n` plus twice the bias. Two factors reach denormals and infinity."""
    first = with_exponent_field(word >> 1, x.dtype)
    second = (word << format_of(x.dtype).mantissa_bits) - first.view(word.dtype)
    return x * first * second.view(x.dtype)


def exp(x: Expr) -> Expr:
    inside = clamp(x, UNDERFLOW[x.dtype], OVERFLOW[x.dtype])
    r, word = _reduce(inside, 2 * format_of(x.dtype).bias)
    return _scale(fma(polynomial(r, coefficients.EXP), r, 1), word)


def exp_of_sum(high: Expr, low: Expr) -> Expr:
    """exp of a number in two parts, so nearly rounded once that exact powers come out exact."""
    dtype = high.dtype
    inside = clamp(high, UNDERFLOW[dtype], OVERFLOW[dtype])
    n, word = round_product(inside, 1 / math.log(2), 2 * format_of(dtype).bias)
    ln2_high, ln2_low = coefficients.LN2[dtype]
    r = fma(n, -ln2_high, inside)
    r_low = fma(n, -ln2_low, select(inside.eq(high), low, 0))
    head, lost = exact_ordered_sum(1, r)
    tail = fma(r * r, polynomial(r, coefficients.EXPM1), lost)
    return _scale(head + fma(r_low, head + tail, tail), word)


def exp_of_negative(x: Expr) -> Expr:
    """exp for `x <= 0`. One factor covers this half of the range if the polynomial is scaled."""
    shift = 64
    r, word = _reduce(at_least(x, UNDERFLOW[x.dtype]), format_of(x.dtype).bias + shift)
    scaled = [math.ldexp(c, -shift) for c in (1, *coefficients.EXP[x.dtype])]
    return horner(r, scaled) * with_exponent_field(word, x.dtype)


def expm1(x: Expr) -> Expr:
    fields = format_of(x.dtype)
    r, word = _reduce(clamp(x, -SATURATION[x.dtype], OVERFLOW[x.dtype]), fields.bias - 1)
    half_scale = with_exponent_field(word, x.dtype)  # The whole scale may overflow too early.
    half = fma(fma(r * r, polynomial(r, coefficients.EXPM1), r), half_scale, half_scale - 0.5)
    return select(abs(x) < 2.0 ** -(fields.mantissa_bits + 2), x, half + half)


def logistic(x: Expr) -> Expr:
    small = exp_of_negative(-abs(x))
    return select(has_sign_bit(x), small, 1) / (small + 1)


def tanh(x: Expr) -> Expr:
    """`e / (e + 2)` for `e = expm1(2 x)`, with the doubling folded into the constants."""
    limit = SATURATION[x.dtype] / 2 + 1
    inside = clamp(x, -limit, limit)
    n, word = round_product(inside, 2 / math.log(2), format_of(x.dtype).bias)
    # One part of log(2) is enough: where n is large, the quotient hardly depends on e.
    r = fma(n, -math.log(2) / 2, inside)
    doubled = [math.ldexp(c, k) for k, c in enumerate((1, *coefficients.EXPM1[x.dtype]), 1)]
    scale = with_exponent_field(word, x.dtype)
    e = fma(horner(r, doubled), r * scale, -(1 - scale))  # Not scale - 1, which would lose -0.
    return e / (e + 2)


def erf(x: Expr) -> Expr:
    return _erf_f32(x) if x.dtype == F32 else _erf_f64(x)


def _erf_f32(x: Expr) -> Expr:
    inside = clamp(x, -4, 4)
    square = inside * inside
    above = inside * polynomial(square, coefficients.ERF_WHOLE_P)
    return clamp(above / polynomial(square, coefficients.ERF_WHOLE_Q), -1, 1)


def _erf_f64(x: Expr) -> Expr:
    size = at_most(abs(x), 6)
    square = size * size
    near = fma(size, polynomial(square, coefficients.ERF_NEAR), size)
    ratio = polynomial(size, coefficients.ERF_FAR_P) / polynomial(size, coefficients.ERF_FAR_Q)
    return copysign(select(size < 1, near, fma(-ratio, exp_of_negative(-square), 1)), x)
