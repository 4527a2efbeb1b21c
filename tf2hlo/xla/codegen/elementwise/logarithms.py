"""log and log1p, for f32 and f64."""

from __future__ import annotations

import math
from fractions import Fraction

from tf2hlo.xla.codegen.elementwise import coefficients
from tf2hlo.xla.codegen.elementwise.expr import Expr, fma, rarely, select
from tf2hlo.xla.codegen.elementwise.toolkit import (
    bits_of,
    choose,
    exact_ordered_sum,
    exact_product,
    format_of,
    polynomial,
    signed,
    unsigned,
)
from tf2hlo.xla.ir.dtypes import F32, S32, DType


def _centring(bits: Expr, dtype: DType) -> tuple[Expr, Expr]:
    """The `k` that brings `x * 2^k` within a factor sqrt(2) of 1: as a float, and as a field."""
    width = format_of(dtype).mantissa_bits
    distance = bits_of(math.sqrt(2), dtype) - bits
    # Before AVX-512, only 32-bit integers have a vector conversion.
    dropped = 8 * dtype.itemsize - 32
    k = (distance >> dropped).astype(S32) >> (width - dropped)
    return k.astype(dtype), distance & -(1 << width)


def _split(bits: Expr, dtype: DType) -> tuple[Expr, Expr]:
    """`f` and `k` for a positive `x = (1 + f) / 2^k`."""
    k, field = _centring(bits, dtype)
    return (bits + field).view(dtype) - 1, k


def _combine(f: Expr, k: Expr) -> Expr:
    """`log((1 + f) / 2^k)`. Subtracting the multiple of log(2) keeps the sign of a zero."""
    if f.dtype == F32:
        near = fma(f * f, polynomial(f, coefficients.LOG1P), f)
    else:
        s = f / (f + 2)
        near = fma(-s, fma(-(s * s), polynomial(s * s, coefficients.ATANH), f), f)
    return fma(k, -math.log(2), near)


def _normalised_bits(x: Expr) -> Expr:
    """The bits of `x`, with a negative exponent field in place of a denormal's leading zeros."""
    fields = format_of(x.dtype)
    width = fields.mantissa_bits
    return select(x < fields.smallest_normal, signed(x * 2.0**width) - (width << width), signed(x))


def _with_special_cases(x: Expr, ordinary: Expr) -> Expr:
    special = select(x > 0, x, choose(x.eq(0), -math.inf, math.nan, x.dtype))
    return select((x > 0) & (x < math.inf), ordinary, special)


def _is_outside(x: Expr, low: float, high: float) -> Expr:
    """Whether `low <= x < high` fails, for positive bounds, in one comparison."""
    start = bits_of(low, x.dtype)
    return unsigned(x) - start >= bits_of(high, x.dtype) - start


def _log_of_anything(x: Expr) -> Expr:
    return _with_special_cases(x, _combine(*_split(_normalised_bits(x), x.dtype)))


def log(x: Expr) -> Expr:
    unusual = _is_outside(x, format_of(x.dtype).smallest_normal, math.inf)
    return rarely(unusual, _log_of_anything(x), _combine(*_split(signed(x), x.dtype)))


def log1p(x: Expr) -> Expr:
    """Scales `x` and 1 separately, since their sum has lost the low bits of `x`."""
    total, tiny = x + 1, format_of(x.dtype).smallest_normal
    k, field = _centring(signed(total), x.dtype)
    scale = (field + bits_of(1, x.dtype)).view(x.dtype)
    ordinary = _combine(fma(x, scale, -(1 - scale)), k)
    return rarely(_is_outside(total, tiny, 1 / tiny), _log_of_anything(total), ordinary)


def log_as_sum(x: Expr) -> tuple[Expr, Expr]:
    """The log of an f64 in two parts, which are good for about 64 bits together."""
    f, k = _split(_normalised_bits(x), x.dtype)
    below, below_low = exact_ordered_sum(2, f)
    inverse = 1 / below
    s = f * inverse
    s_low = fma(-s, below_low, fma(-s, below, f)) * inverse

    # log(1 + f) = 2 s + 2/3 s^3 + s^5 P(s^2), and the first two terms need both of their parts.
    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    third, low = exact_product(cube, 2 / 3)
    low = fma(cube, float(Fraction(2, 3) - Fraction(2 / 3)), low)
    low = fma(fma(square_low, s, cube_low), 2 / 3, low)
    low = fma(s_low + s_low, fma(square, square, square) + 1, low)
    low = fma(cube * square, polynomial(square, coefficients.ATANH_TAIL), low)
    near, near_low = exact_ordered_sum(s + s, third)

    ln2_high, ln2_low = coefficients.LN2[x.dtype]
    far, far_low = exact_product(k, -ln2_high)
    high, high_low = exact_ordered_sum(far, near)
    high, low = exact_ordered_sum(high, fma(k, -ln2_low, far_low) + high_low + near_low + low)
    return _with_special_cases(x, high), low
