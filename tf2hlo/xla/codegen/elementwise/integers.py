"""The opcodes on integers and predicates. Every one has a result for every operand."""

from __future__ import annotations

import operator
from collections.abc import Callable

from tf2hlo.xla.codegen.elementwise.expr import Expr, const, constant_value, repeat, select, unary
from tf2hlo.xla.codegen.elementwise.toolkit import at_least, at_most, choose, signed, unsigned
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType


def width_of(dtype: DType) -> int:
    lowest, highest = dtypes.integer_range(dtype)
    return (highest - lowest).bit_length()


def zero_extend(x: Expr, width: int) -> Expr:
    """The low `width` bits, as an unsigned integer."""
    return unsigned(x) if width == 8 * x.dtype.itemsize else unsigned(x) & (2**width - 1)


def sign_extend(x: Expr, width: int) -> Expr:
    """The low `width` bits, as a signed integer."""
    spare = 8 * x.dtype.itemsize - width
    return signed(x) << spare >> spare if spare else signed(x)


def _quotient(a: Expr, b: Expr) -> Expr:
    """Anything where `b` is zero."""
    if b.op == "const" and constant_value(b) > 0:
        return a / b
    minus_one = b.eq(-1) if dtypes.is_signed(b.dtype) else const(False, dtypes.PRED)
    safe = select(b.eq(0) | minus_one, 1, b)
    if a.dtype.itemsize == 8:
        return select(minus_one, -a, a / safe)
    # Only floats have a vector division, and one with twice the bits truncates to the same.
    wide = dtypes.F64 if a.dtype.itemsize == 4 else dtypes.F32
    return select(minus_one, -a, (a.astype(wide) / safe.astype(wide)).astype(a.dtype))


def _divide(a: Expr, b: Expr) -> Expr:
    return select(b.eq(0), ~const(0, a.dtype), _quotient(a, b))


def _remainder(a: Expr, b: Expr) -> Expr:
    return a - _quotient(a, b) * b


def _sign(x: Expr) -> Expr:
    return at_most(at_least(x, -1) if dtypes.is_signed(x.dtype) else x, 1)


def _power(base: Expr, exponent: Expr) -> Expr:
    one = const(1, base.dtype)
    if exponent.op == "const" and constant_value(exponent) >= 0:
        result = one
        for digit in f"{constant_value(exponent):b}":
            result = result * result * base if digit == "1" else result * result
        return result
    # A negative power truncates to zero unless the base is 1 or -1, where its parity decides.
    negative = exponent < 0
    start = choose(negative & abs(base).ne(1), 0, 1, base.dtype)
    return repeat(
        (start, base, select(negative, exponent & 1, exponent)),
        lambda result, square, bits: bits.ne(0),
        lambda result, square, bits: (
            select((bits & 1).ne(0), result * square, result),
            square * square,
            bits >> 1,
        ),
    )[0]


def _shift_logical(shift: Callable[[Expr, Expr], Expr]) -> Callable[[int, Expr, Expr], Expr]:
    def shifted(width: int, x: Expr, count: Expr) -> Expr:
        inside = shift(zero_extend(x, width), unsigned(count) & (width - 1))
        return select(unsigned(count) < width, inside, 0)

    return shifted


def _shift_arithmetic(width: int, x: Expr, count: Expr) -> Expr:
    return sign_extend(x, width) >> signed(at_most(unsigned(count), width - 1))


def _leading_zeros(width: int, x: Expr) -> Expr:
    return unary("ctlz", zero_extend(x, width)) - (8 * x.dtype.itemsize - width)


_BITWISE: dict[str, Callable[..., Expr]] = {
    "and": operator.and_,
    "not": operator.invert,
    "or": operator.or_,
    "xor": operator.xor,
}
PREDICATE_OPCODES = _BITWISE | {
    "add": operator.or_,
    "maximum": operator.or_,
    "minimum": operator.and_,
    "multiply": operator.and_,
}
_ARITHMETIC: dict[str, Callable[..., Expr]] = {
    **_BITWISE,
    "abs": abs,
    "add": operator.add,
    "divide": _divide,
    "maximum": at_least,
    "minimum": at_most,
    "multiply": operator.mul,
    "negate": operator.neg,
    "power": _power,
    "remainder": _remainder,
    "sign": _sign,
    "subtract": operator.sub,
}
# These take the type's width first, which is less than the expression's for a sub-byte type.
_BY_WIDTH: dict[str, Callable[..., Expr]] = {
    "count-leading-zeros": _leading_zeros,
    "popcnt": lambda width, x: unary("ctpop", zero_extend(x, width)),
    "shift-left": _shift_logical(operator.lshift),
    "shift-right-arithmetic": _shift_arithmetic,
    "shift-right-logical": _shift_logical(operator.rshift),
}


def compute(opcode: str, dtype: DType, *operands: Expr) -> Expr:
    if opcode in _BY_WIDTH:
        return _BY_WIDTH[opcode](width_of(dtype), *operands).view(operands[0].dtype)
    return _ARITHMETIC[opcode](*operands)
