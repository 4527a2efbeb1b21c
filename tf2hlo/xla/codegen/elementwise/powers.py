"""pow and roots, for f32 and f64."""

from __future__ import annotations

import math
from collections.abc import Callable

from tf2hlo.xla.codegen.elementwise.exponentials import exp, exp_of_sum
from tf2hlo.xla.codegen.elementwise.expr import (
    Expr,
    const,
    constant_value,
    copysign,
    fma,
    select,
    unary,
)
from tf2hlo.xla.codegen.elementwise.logarithms import log, log_as_sum
from tf2hlo.xla.codegen.elementwise.toolkit import (
    exact_product,
    has_sign_bit,
    is_infinite,
)
from tf2hlo.xla.ir.dtypes import F32, F64


def sqrt(x: Expr) -> Expr:
    return unary("sqrt", x)


def rsqrt(x: Expr) -> Expr:
    return 1 / sqrt(x)


def cbrt(x: Expr) -> Expr:
    size = abs(x)
    estimate = exp(log(size) * (1 / 3))
    square, square_low = exact_product(estimate, estimate)
    quotient = size / square
    # Newton's step, less what rounding the square added to the quotient.
    gap = fma(-square_low, 1 / estimate, quotient - estimate)
    return select(x.eq(0) | is_infinite(x), x + x, copysign(fma(gap, 1 / 3, estimate), x))


def _half_power(x: Expr) -> Expr:
    """Unlike sqrt, pow gives +0 for -0 and +inf for -inf."""
    return select(x.eq(-math.inf), math.inf, abs(sqrt(x)))


_CONSTANT_POWERS: dict[float, Callable[[Expr], Expr]] = {
    -2: lambda x: (1 / x) * (1 / x),
    -1: lambda x: 1 / x,
    -0.5: lambda x: 1 / _half_power(x),
    0: lambda x: const(1, x.dtype),
    0.5: _half_power,
    1: lambda x: x,
    1.5: lambda x: abs(x) * _half_power(x),
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: (x * x) * (x * x),
}


def power(x: Expr, y: Expr) -> Expr:
    if y.op == "const" and (shortcut := _CONSTANT_POWERS.get(float(constant_value(y)))):
        return shortcut(x)
    size = select(y.eq(0) | abs(x).eq(1) & is_infinite(y), 1, _positive_power(abs(x), y))
    whole = unary("trunc", y).eq(y)
    odd = whole & unary("trunc", y * 0.5).ne(y * 0.5)
    result = select(odd & has_sign_bit(x), -size, size)
    return select(x.eq(1), 1, select((x < 0) & (x > -math.inf) & ~whole, math.nan, result))


def _positive_power(x: Expr, y: Expr) -> Expr:
    """exp turns the absolute error of `y log(x)` into a relative one, so that needs extra bits."""
    if x.dtype == F32:
        return exp(y.astype(F64) * log(x.astype(F64))).astype(F32)
    high, low = log_as_sum(x)
    product, product_low = exact_product(y, high)
    return exp_of_sum(product, fma(y, low, product_low))
