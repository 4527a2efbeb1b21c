"""Small pieces that the float functions share: bit fields, polynomials and exact arithmetic."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from tf2hlo.xla.codegen.elementwise.expr import Expr, const, fma, select
from tf2hlo.xla.ir.dtypes import DType


class Format(NamedTuple):
    """The fields of a float type."""

    exponent_bits: int
    mantissa_bits: int
    bias: int

    @property
    def sign_position(self) -> int:
        return self.exponent_bits + self.mantissa_bits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)


@functools.cache
def format_of(dtype: DType) -> Format:
    info = ml_dtypes.finfo(dtype)
    # A format without mantissa bits has no denormals, so its lowest exponent field is normal.
    return Format(info.nexp, info.nmant, (info.nmant > 0) - info.minexp)


def signed_like(dtype: DType) -> DType:
    return np.dtype(f"i{dtype.itemsize}")


def unsigned_like(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def signed(x: Expr) -> Expr:
    return x.view(signed_like(x.dtype))


def unsigned(x: Expr) -> Expr:
    return x.view(unsigned_like(x.dtype))


def bits_of(value: float, dtype: DType) -> int:
    return int(np.array(value, dtype).view(unsigned_like(dtype)))


def choose(condition: Expr, on_true: float, on_false: float, dtype: DType) -> Expr:
    """A `select` between two numbers."""
    return select(condition, const(on_true, dtype), on_false)


def at_least(x: Expr, bound: Any) -> Expr:
    """Keeps a NaN in `x`, and ignores one in `bound`."""
    return select(x < bound, bound, x)


def at_most(x: Expr, bound: Any) -> Expr:
    """Keeps a NaN in `x`, and ignores one in `bound`."""
    return select(x > bound, bound, x)


def clamp(x: Expr, low: float, high: float) -> Expr:
    return at_most(at_least(x, low), high)


def is_nan(x: Expr) -> Expr:
    return x.ne(x)


def is_infinite(x: Expr) -> Expr:
    return abs(x).eq(math.inf)


def is_finite(x: Expr) -> Expr:
    return abs(x) < math.inf


def has_sign_bit(x: Expr) -> Expr:
    return signed(x) < 0


def flip_sign(x: Expr, source: Expr) -> Expr:
    """`x`, negated where the top bit of `source` is set."""
    return (unsigned(x) ^ (unsigned(source) & bits_of(-0.0, x.dtype))).view(x.dtype)


def round_product(x: Expr, factor: float, offset: int = 0) -> tuple[Expr, Expr]:
    """The integer nearest to `x * factor` as a float, and a word whose low bits hold it + `offset`.

    Adding a large number rounds the fraction away, which is cheaper than converting.
    """
    large = 1.5 * 2 ** format_of(x.dtype).mantissa_bits + offset
    shifted = fma(x, factor, large)
    return shifted - large, unsigned(shifted)


def with_exponent_field(field: Expr, dtype: DType) -> Expr:
    """The power of two whose biased exponent is in the low bits of `field`."""
    return (field << format_of(dtype).mantissa_bits).view(dtype)


def horner(x: Expr, coefficients: Sequence[float]) -> Expr:
    total = const(coefficients[-1], x.dtype)
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total


def polynomial(x: Expr, table: Mapping[DType, Sequence[float]]) -> Expr:
    """A long polynomial runs as two chains, the even and the odd terms, to halve its latency."""
    coefficients = table[x.dtype]
    if len(coefficients) < 8:
        return horner(x, coefficients)
    square = x * x
    tail = fma(horner(square, coefficients[2::2]), x, horner(square, coefficients[1::2]))
    return fma(tail, x, coefficients[0])


def exact_product(a: Expr, b: Any) -> tuple[Expr, Expr]:
    """The rounded product and what rounding lost."""
    product = a * b
    return product, fma(a, b, -product)


def exact_sum(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """The rounded sum and what rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def exact_ordered_sum(larger: Any, smaller: Expr) -> tuple[Expr, Expr]:
    """`exact_sum` where the first term is zero or has the larger magnitude."""
    total = larger + smaller
    return total, (larger - total) + smaller
