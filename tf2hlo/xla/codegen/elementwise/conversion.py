"""Elements as they are stored, the values that they are computed as, and `convert`."""

from __future__ import annotations

import numpy as np

from tf2hlo.xla.codegen.elementwise import narrow_floats
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr, const, select
from tf2hlo.xla.codegen.elementwise.integers import sign_extend, width_of, zero_extend
from tf2hlo.xla.codegen.elementwise.toolkit import clamp, format_of, is_nan, unsigned_like
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType


def _is_sub_byte_integer(dtype: DType) -> bool:
    return dtypes.is_integer(dtype) and width_of(dtype) < 8


def part_dtype(dtype: DType) -> DType:
    """The expression type of each part of an element."""
    if dtypes.is_narrow_float(dtype) or _is_sub_byte_integer(dtype):
        return unsigned_like(dtype)
    return dtypes.real_of(dtype)


def literal(value: np.ndarray) -> Element:
    """The element of an array that has one."""
    part = part_dtype(value.dtype)
    return tuple(const(x, part) for x in np.frombuffer(value.tobytes(), part))


def widen(part: Expr, dtype: DType) -> Expr:
    """A stored part as a value: f32 for a narrow float, and a byte for a sub-byte integer."""
    if dtypes.is_narrow_float(dtype):
        return narrow_floats.decode(part, dtype)
    if _is_sub_byte_integer(dtype):
        return (sign_extend if dtypes.is_signed(dtype) else zero_extend)(part, width_of(dtype))
    return part


def store(value: Expr, dtype: DType) -> Expr:
    """A value of any type as a stored part of `dtype`."""
    if dtype == dtypes.PRED:
        return value if value.dtype == dtypes.PRED else value.ne(0)
    if dtypes.is_narrow_float(dtype):
        real = value if dtypes.is_float(value.dtype) else value.astype(dtypes.F32)
        return narrow_floats.encode(real, dtype)
    if dtypes.is_integer(dtype) and dtypes.is_float(value.dtype):
        value = _saturate(value, dtype)
    part = value.astype(part_dtype(dtype))
    return zero_extend(part, width_of(dtype)) if _is_sub_byte_integer(dtype) else part


def _saturate(x: Expr, dtype: DType) -> Expr:
    """A float truncated to the range of an integer type, with 0 for NaN."""
    lowest, highest = dtypes.integer_range(dtype)
    integer = dtypes.S32 if width_of(dtype) < 32 else dtype
    number = select(is_nan(x), 0, x)
    if width_of(dtype) <= format_of(x.dtype).mantissa_bits:
        return clamp(number, lowest, highest).astype(integer)
    # `highest` is not a float, and the one above it is out of range.
    inside = select(number < lowest, lowest, number).astype(integer)
    return select(x >= float(highest + 1), highest, inside)


def convert(value: Element, before: DType, after: DType) -> Element:
    if before == after:
        return value
    parts = [store(widen(part, before), after) for part in value]
    if dtypes.is_complex(after):
        return (*parts, const(0, part_dtype(after)))[:2]
    return (parts[0] | parts[1],) if after == dtypes.PRED and len(parts) == 2 else (parts[0],)
