"""Integers of a few bits, several to a byte, in the fewest vector operations."""

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import F32, S8, U8, U32, DType

_MANTISSA_BITS = 23
_UNIT_EXPONENT = 150  # The mantissa's lowest bit then counts 1.
_ANY_EXPONENT = 0b10011111  # It has the bits of all from 143 to 150.
_FIELD, _SHIFTED = "field", "field less a byte"  # They mark the subtractions that give these.
SMALL_BOUND = 512


def field(byte: Expr, place: Dim, width: int, is_signed: bool, dtype: DType) -> Expr:
    """The one that has `place` others below it."""
    if dtype == F32:
        return _as_float(byte.view(U8), place, width, is_signed)
    (above,) = access.index_value(8 - width - place * width, U8)
    raised = (byte.view(U8) << above).view(S8 if is_signed else U8)
    return (raised >> (8 - width)).view(dtype)


def _as_float(byte: Expr, place: Dim, width: int, is_signed: bool) -> Expr:
    """The field stays where it is, in a float whose exponent makes its lowest bit count 1."""
    bias = 1 << (width - 1) if is_signed else 0
    signs = sum(bias << shift for shift in range(0, 8, width))
    word = byte.astype(U32) ^ (_ANY_EXPONENT << _MANTISSA_BITS | signs)
    # LLVM would move the masks to the bytes, and widen once for each field.
    word = expr.unary("arithmetic.fence", word.view(F32)).view(U32)
    (shift,) = access.index_value(place * width, U32)
    power = (_UNIT_EXPONENT - shift) << _MANTISSA_BITS
    raised = word & (power | ((1 << width) - 1) << shift)
    return expr.node("sub", F32, (raised.view(F32), power.view(F32) + bias), _FIELD)


def with_one_subtraction(x: Expr) -> Expr:
    """A field less a zero point. Nothing rounds, so the zero point may join the field's offset."""
    if x.op != "sub" or x.args[0].data is not _FIELD:
        return x
    (raised, offset), zero = x.args[0].args, x.args[1]
    return expr.node("sub", F32, (raised, offset + zero), _SHIFTED) if _is_byte(zero) else x


def _is_byte(x: Expr) -> bool:
    return x.op == "cast" and x.args[0].dtype in (S8, U8)


def is_small_integer(x: Expr) -> bool:
    """Whether a float is sure to be a whole number, of a size below `SMALL_BOUND`."""
    if x.op == "sub":
        return x.data in (_FIELD, _SHIFTED) or all(map(_is_byte, x.args))
    return _is_byte(x)
