"""Floats of fewer than 32 bits, to and from their bit patterns, and `reduce-precision`."""

from __future__ import annotations

import math

import ml_dtypes
import numpy as np

from tf2hlo.xla.codegen.elementwise.expr import (
    Expr,
    const,
    constant_value,
    float_to_bfloat,
    float_to_half,
    half_to_float,
    select,
)
from tf2hlo.xla.codegen.elementwise.toolkit import (
    at_most,
    bits_of,
    format_of,
    is_nan,
    signed,
    unsigned,
    unsigned_like,
)
from tf2hlo.xla.ir.dtypes import BF16, BY_NAME, F16, F32, S32, U16, U32, DType

_EXPONENT_ONLY = BY_NAME["f8e8m0fnu"]  # It has no sign, no zero and no mantissa.


def _largest_code(dtype: DType) -> int:
    return bits_of(float(ml_dtypes.finfo(dtype).max), dtype)


def _has_infinity(dtype: DType) -> bool:
    return bool(np.isinf(np.array(math.inf, dtype)))


def _has_negative_zero(dtype: DType) -> bool:
    """Where it is missing, its bit pattern is the only NaN."""
    return bits_of(-0.0, dtype) != 0


def decode(bits: Expr, dtype: DType) -> Expr:
    """The f32 that a narrow float's bits stand for."""
    if bits.op == "const":
        return const(constant_value(bits).view(dtype).astype(F32), F32)
    if dtype == BF16:
        return (bits.astype(U32) << 16).view(F32)
    if dtype == _EXPONENT_ONLY:
        power = (bits.astype(U32) << 23).view(F32)
        return select(bits.eq(0), 2.0**-127, select(bits.eq(255), math.nan, power))
    value = _decode_fields(bits.astype(S32), dtype)
    return half_to_float(bits, value) if dtype == F16 else value


def _decode_fields(bits: Expr, dtype: DType) -> Expr:
    narrow, wide = format_of(dtype), format_of(F32)
    sign_bit = 1 << narrow.sign_position
    code = bits & (sign_bit - 1)
    moved = code << (wide.mantissa_bits - narrow.mantissa_bits)
    normal = (moved + ((wide.bias - narrow.bias) << wide.mantissa_bits)).view(F32)
    denormal = code.astype(F32) * math.ldexp(narrow.smallest_normal, -narrow.mantissa_bits)
    size = select(code < 1 << narrow.mantissa_bits, denormal, normal)
    if _has_infinity(dtype):
        size = select(code > _largest_code(dtype), (moved | bits_of(math.inf, F32)).view(F32), size)
    elif _has_negative_zero(dtype):
        size = select(code > _largest_code(dtype), math.nan, size)
    else:
        size = select(bits.eq(sign_bit), math.nan, size)
    return (signed(size) | (bits & sign_bit) << (31 - narrow.sign_position)).view(F32)


def encode(x: Expr, dtype: DType) -> Expr:
    """The bits of an f32 or f64 rounded to the nearest narrow float, with ties to even."""
    if (x.dtype, dtype) == (F32, BF16):
        quiet = unsigned(x) | bits_of(math.nan, F32)
        rounded = select(is_nan(x), quiet, _add_half(unsigned(x), 16))
        return float_to_bfloat(x, (rounded >> 16).astype(U16))
    code = _encode_exponent(x) if dtype == _EXPONENT_ONLY else _encode_fields(x, dtype)
    bits = code.astype(unsigned_like(dtype))
    return float_to_half(x, bits) if (x.dtype, dtype) == (F32, F16) else bits


def converted_from(x: Expr) -> Expr | None:
    """The argument, if `x` converts a float to or from f16 or bf16."""
    if x.op in ("half_to_float", "float_to_half", "float_to_bfloat"):
        return x.args[0]
    bits = x
    for op in ("bitcast", "shl", "cast"):
        if bits.op != op:
            return None
        bits = bits.args[0]
    return bits if bits.dtype == U16 and decode(bits, BF16) is x else None


def _add_half(bits: Expr, dropped: int) -> Expr:
    """Makes dropping the low bits round to nearest, with ties to even."""
    return bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)


def _encode_fields(x: Expr, dtype: DType) -> Expr:
    narrow, wide = format_of(dtype), format_of(x.dtype)
    size, dropped = abs(x), wide.mantissa_bits - narrow.mantissa_bits
    rebias = (wide.bias - narrow.bias) << narrow.mantissa_bits
    normal = (_add_half(signed(size), dropped) >> dropped) - rebias
    # Floats near this one are spaced as the narrow denormals are, so adding it rounds to them.
    anchor = math.ldexp(narrow.smallest_normal, dropped)
    denormal = signed(size + anchor) - bits_of(anchor, x.dtype)
    code = select(size < narrow.smallest_normal, denormal, normal)

    sign_bit, largest = 1 << narrow.sign_position, _largest_code(dtype)
    sign = (signed(x) >> (wide.sign_position - narrow.sign_position)) & sign_bit
    if not _has_negative_zero(dtype):
        return select((code > largest) | is_nan(x), sign_bit, select(code.eq(0), 0, code | sign))
    # The code after the largest number is infinity or NaN. A type without one saturates.
    finite = at_most(code, min(largest + 1, sign_bit - 1))
    return select(is_nan(x), bits_of(math.nan, dtype), finite) ^ sign


def _encode_exponent(x: Expr) -> Expr:
    """Ties go up, since there is no mantissa to be even."""
    _, width, bias = format_of(x.dtype)
    code = ((signed(x) + (1 << (width - 1))) >> width) - (bias - 127)
    lowest_two = select(x >= 1.5 * 2.0**-127, 1, const(0, code.dtype))
    return select(x > 0, select(x < 2.0**-126, lowest_two, at_most(code, 255)), 255)


def reduce_precision(bits: Expr, dtype: DType, exponent_bits: int, mantissa_bits: int) -> Expr:
    """Rounds the unsigned bits of a float with infinities. Too small a result becomes zero."""
    fields = format_of(dtype)
    width, infinity = fields.mantissa_bits, bits_of(math.inf, dtype)
    sign = bits & (1 << fields.sign_position)
    size = rounded = bits ^ sign
    if (dropped := width - mantissa_bits) > 0:
        rounded = _add_half(size, dropped) >> dropped << dropped
    if exponent_bits < fields.exponent_bits:
        bias = 2 ** (exponent_bits - 1) - 1
        too_large, smallest = (fields.bias + bias + 1) << width, (fields.bias - bias + 1) << width
        rounded = select(rounded >= too_large, infinity, select(rounded < smallest, 0, rounded))
    return select(size > infinity, bits, rounded | sign)
