"""The opcodes on f32 and f64."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

from tf2hlo.xla.codegen.elementwise import exponentials, logarithms, powers, trigonometry
from tf2hlo.xla.codegen.elementwise.expr import (
    Expr,
    const,
    constant_value,
    copysign,
    fma,
    rarely,
    repeat,
    select,
    unary,
)
from tf2hlo.xla.codegen.elementwise.toolkit import (
    at_least,
    at_most,
    bits_of,
    format_of,
    has_sign_bit,
    is_finite,
    is_infinite,
    is_nan,
    signed,
    unsigned,
)


def _extremum(limit: Callable[[Expr, Expr], Expr], a: Expr, b: Expr) -> Expr:
    """A NaN on either side is the result. Of two zeros it is the first, as in TF."""
    if b.op == "const" and not math.isnan(constant_value(b)):
        return limit(a, b)
    if a.op == "const" and abs(constant_value(a)) > 0:
        return limit(b, a)
    return select(is_nan(b), b, limit(a, b))


maximum = functools.partial(_extremum, at_least)
minimum = functools.partial(_extremum, at_most)


def total_order_key(x: Expr) -> Expr:
    """An integer that orders -NaN < -inf < -0 < +0 < inf < NaN."""
    bits = signed(x)
    return bits ^ signed(unsigned(bits >> (8 * x.dtype.itemsize - 1)) >> 1)


def _sign(x: Expr) -> Expr:
    return select(abs(x) > 0, copysign(1, x), x + x)  # The sum flushes a denormal if `>` did.


def _round_half_away(x: Expr) -> Expr:
    # Adding a whole half would carry the float just below a half up to 1.
    almost_half = const(bits_of(0.5, x.dtype) - 1, signed(x).dtype).view(x.dtype)
    return unary("trunc", x + copysign(almost_half, x))


def _remainder(x: Expr, y: Expr) -> Expr:
    """C's `fmod`, which is exact."""
    a, b = abs(x), abs(y)
    shrunk, _ = repeat((a, b), _quotient_is_huge, _shrink)
    rest = _take_multiple(rarely(_quotient_is_huge(a, b), shrunk, a), b)
    return select(is_finite(a) & (b > 0), copysign(select(a < b, a, rest), x), math.nan)


def _quotient_is_huge(a: Expr, b: Expr) -> Expr:
    return (a / b >= 2.0 ** format_of(a.dtype).mantissa_bits) & is_finite(a) & (b > 0)


def _take_multiple(a: Expr, b: Expr) -> Expr:
    """`a - q b` for the largest whole float `q <= a / b`. The difference is always a float."""
    q = unary("trunc", a / b)
    rest = fma(-q, b, a)
    smaller = unary("trunc", (signed(q) - 1).view(a.dtype))
    return select(has_sign_bit(rest), fma(-smaller, b, a), rest)


def _shrink(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    multiple, step = b, 2.0 ** (format_of(a.dtype).bias * 3 // 4)
    for _ in range(2):
        multiple = select(is_infinite(a / multiple), multiple * step, multiple)
    return _take_multiple(a, multiple), b


OPCODES: dict[str, Callable[..., Expr]] = {
    "abs": abs,
    "add": operator.add,
    "atan2": trigonometry.atan2,
    "cbrt": powers.cbrt,
    "ceil": functools.partial(unary, "ceil"),
    "cosine": trigonometry.cosine,
    "divide": operator.truediv,
    "erf": exponentials.erf,
    "exponential": exponentials.exp,
    "exponential-minus-one": exponentials.expm1,
    "floor": functools.partial(unary, "floor"),
    "imag": lambda x: const(0, x.dtype),
    "is-finite": is_finite,
    "log": logarithms.log,
    "log-plus-one": logarithms.log1p,
    "logistic": exponentials.logistic,
    "maximum": maximum,
    "minimum": minimum,
    "multiply": operator.mul,
    "negate": operator.neg,
    "power": powers.power,
    "real": lambda x: x,
    "remainder": _remainder,
    "round-nearest-afz": _round_half_away,
    "round-nearest-even": functools.partial(unary, "roundeven"),
    "rsqrt": powers.rsqrt,
    "sign": _sign,
    "sine": trigonometry.sine,
    "sqrt": powers.sqrt,
    "subtract": operator.sub,
    "tan": trigonometry.tan,
    "tanh": exponentials.tanh,
}
