"""Small element-wise composites."""

import functools
from collections.abc import Callable, Mapping, Sequence

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp

Fit = Mapping[dtypes.DType, Sequence[float]]  # A polynomial's coefficients for each type.


def widen(x: XlaOp) -> XlaOp:
    """Narrow floats as float32, and other types as they are."""
    return x.astype(dtypes.F32) if dtypes.is_narrow_float(x.dtype) else x


def rounded_once(function: Callable[..., XlaOp]) -> Callable[..., XlaOp]:
    """Makes a composite compute narrow floats in float32."""

    @functools.wraps(function)
    def wide(*operands: XlaOp) -> XlaOp:
        return function(*map(widen, operands)).astype(operands[0].dtype)

    return wide


def parts(z: XlaOp) -> tuple[XlaOp, XlaOp]:
    return z.builder.real(z), z.builder.imag(z)


def by_parts(function: Callable[..., XlaOp], *operands: XlaOp) -> XlaOp:
    """Applies a real function, to the two parts separately where the operands are complex."""
    if not dtypes.is_complex(operands[0].dtype):
        return function(*operands)
    real, imaginary = zip(*map(parts, operands), strict=True)
    return operands[0].builder.complex(function(*real), function(*imaginary))


def conjugate(z: XlaOp) -> XlaOp:
    if not dtypes.is_complex(z.dtype):
        return z
    real, imaginary = parts(z)
    return z.builder.complex(real, -imaginary)


def square(x: XlaOp) -> XlaOp:
    return x * x


def is_nan(x: XlaOp) -> XlaOp:
    return x.ne(x)


def is_inf(x: XlaOp) -> XlaOp:
    return ~(x.builder.is_finite(x) | is_nan(x))


def is_whole(x: XlaOp) -> XlaOp:
    return x.eq(x.builder.floor(x))


def zero_where_zero(guard: XlaOp, value: XlaOp) -> XlaOp:
    """Zero where `guard` is, even if `value` is NaN there."""
    return guard.builder.select(guard.eq(0), 0, value)


def at_least(x: XlaOp, floor: object) -> XlaOp:
    """The maximum, with `floor` in place of NaN."""
    return x.builder.select(x.builder.gt(x, floor), x, floor)


def clipped(x: XlaOp, lower: XlaOp, upper: XlaOp) -> XlaOp:
    """The lower limit wins, and a limit that is NaN has no effect."""
    capped = x.builder.select(upper < x, upper, x)
    return x.builder.select(lower > capped, lower, capped)


def polynomial(x: XlaOp, coefficients: Sequence[float]) -> XlaOp:
    """The constant coefficient comes first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def rational(x: XlaOp, numerator: Fit, denominator: Fit) -> XlaOp:
    return polynomial(x, numerator[x.dtype]) / polynomial(x, denominator[x.dtype])


def next_after(x: XlaOp, target: XlaOp) -> XlaOp:
    """The neighbour of `x` on the side of `target`."""
    b, signed = x.builder, f"i{x.dtype.itemsize}"
    bits, wanted = b.bitcast_convert(x, signed), b.bitcast_convert(target, signed)
    sign_bit = dtypes.integer_range(bits.dtype)[0]
    grows = ((bits ^ wanted) >= 0) & (wanted > bits)
    is_zero = (bits & ~sign_bit).eq(0)
    moved = b.select(is_zero, wanted & sign_bit | 1, b.select(grows, bits + 1, bits - 1))
    result = b.select(x.eq(target), target, b.bitcast_convert(moved, x.dtype))
    return b.select(is_nan(x) | is_nan(target), x + target, result)


def integer_power(x: XlaOp, exponent: int) -> XlaOp:
    """By repeated squaring."""
    if exponent == 0:
        return x.builder.full_like(x, 1)
    result = base = x if exponent > 0 else 1 / x
    for bit in f"{abs(exponent):b}"[1:]:
        result = square(result) * base if bit == "1" else square(result)
    return result


def log_add_exp(x: XlaOp, y: XlaOp) -> XlaOp:
    b = x.builder
    larger = b.max(x, y)
    return b.select(is_inf(larger), larger, larger + b.log1p(b.exp(-abs(x - y))))


def all_true(mask: XlaOp) -> XlaOp:
    return mask.builder.reduce_with("and", mask, range(mask.rank))
