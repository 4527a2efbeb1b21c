"""Element-wise arithmetic and logic on two operands."""

import math

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.elementwise import broadcast, opcode, register_formulas
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.analysis.value_inference import ValueInferenceMode
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib import special
from tf2hlo.xla.lib.arithmetic import (
    all_true,
    conjugate,
    integer_power,
    widen,
    zero_where_zero,
)

_LARGEST_ANALYSED = 64  # Elements. This covers scalars and shape vectors.
_LARGEST_UNROLLED_POWER = 8


def _squared_difference(x: XlaOp, y: XlaOp) -> XlaOp:
    difference = x - y
    return difference * conjugate(difference)


def _divide_no_nan(x: XlaOp, y: XlaOp) -> XlaOp:
    quotient = zero_where_zero(y, x / y)
    return zero_where_zero(x * conjugate(y), quotient) if dtypes.is_complex(x.dtype) else quotient


def _shift_count(y: XlaOp) -> XlaOp:
    return y.builder.clamp(0, y, 8 * y.dtype.itemsize - 1)


register_formulas(
    {
        "Add": opcode("add"),
        "AddV2": opcode("add"),
        "Atan2": opcode("atan2"),
        "BitwiseAnd": opcode("and_"),
        "BitwiseOr": opcode("or_"),
        "BitwiseXor": opcode("xor"),
        "Complex": opcode("complex"),
        "DivNoNan": _divide_no_nan,
        "LeftShift": lambda x, y: x << _shift_count(y),
        "LogicalAnd": opcode("and_"),
        "LogicalOr": opcode("or_"),
        "Maximum": opcode("max"),
        "Minimum": opcode("min"),
        "Mul": opcode("mul"),
        "MulNoNan": lambda x, y: zero_where_zero(y, x * y),
        "Polygamma": special.polygamma,
        "RightShift": lambda x, y: x >> _shift_count(y),
        "SquaredDifference": _squared_difference,
        "Sub": opcode("sub"),
        "Xdivy": lambda x, y: zero_where_zero(x, x / y),
        "Xlog1py": lambda x, y: zero_where_zero(x, x * y.builder.log1p(y)),
        "Xlogy": lambda x, y: zero_where_zero(x, x * y.builder.log(y)),
        "Zeta": special.zeta,
    }
)


@register_kernel("Div", "RealDiv")
def divide(ctx: XlaOpKernelContext) -> None:
    x, y = _division_operands(ctx)
    ctx.set_output(0, x / y)


@register_kernel("TruncateDiv")
def truncate_divide(ctx: XlaOpKernelContext) -> None:
    b, (x, y) = ctx.builder, _division_operands(ctx)
    quotient = x / y
    if dtypes.is_float(x.dtype):
        quotient = b.select(quotient < 0, b.ceil(quotient), b.floor(quotient))
    ctx.set_output(0, quotient)


@register_kernel("Mod", "TruncateMod")
def truncate_modulo(ctx: XlaOpKernelContext) -> None:
    x, y = _division_operands(ctx)
    ctx.set_output(0, x % y)


@register_kernel("FloorDiv")
def floor_divide(ctx: XlaOpKernelContext) -> None:
    x, y = _division_operands(ctx)
    quotient = x / y
    if dtypes.is_float(x.dtype):
        quotient = ctx.builder.floor(quotient)
    elif not _signs_agree(ctx):
        quotient -= _was_rounded_up(ctx, x - quotient * y, y).astype(x.dtype)
    ctx.set_output(0, quotient)


@register_kernel("FloorMod")
def floor_modulo(ctx: XlaOpKernelContext) -> None:
    x, y = _division_operands(ctx)
    remainder = x % y
    if not _signs_agree(ctx):
        rounded_up = _was_rounded_up(ctx, remainder, y)
        remainder = ctx.builder.select(rounded_up, remainder + y, remainder)
    ctx.set_output(0, remainder)


def _has_no_complex_power(x: XlaOp, y: XlaOp) -> XlaOp:
    """TF takes `exp(y log x)`, which is NaN at some points where HLO's power is 0 or 1."""
    b = x.builder
    x_is_finite, y_is_finite = (b.is_finite(b.real(z)) & b.is_finite(b.imag(z)) for z in (x, y))
    spins = b.is_finite(b.real(y)) & abs(b.imag(y)).eq(math.inf)
    return (x.eq(0) & (y.eq(0) | spins)) | (~x_is_finite & y.eq(0)) | (x.eq(1) & ~y_is_finite)


@register_kernel("Pow")
def power(ctx: XlaOpKernelContext) -> None:
    b, (x, y) = ctx.builder, broadcast(*ctx.inputs())
    if dtypes.is_signed(x.dtype) and _integer_bounds(ctx, 1)[0] < 0:
        _check_operand(ctx.input(1) >= 0, x, "integers to negative integer powers are not allowed")
    exponent = None if dtypes.is_complex(x.dtype) else _uniform_constant(ctx, 1)
    least = 0 if dtypes.is_integer(x.dtype) else -_LARGEST_UNROLLED_POWER
    if exponent is not None and exponent in range(least, _LARGEST_UNROLLED_POWER + 1):
        result = integer_power(widen(x), int(exponent)).astype(x.dtype)
    elif exponent == 0.5:  # A root differs from a power at -0 and at minus infinity.
        result = b.select(x.eq(-math.inf), math.inf, abs(b.sqrt(x)))
    elif dtypes.is_complex(x.dtype):
        result = b.select(_has_no_complex_power(x, y), complex(math.nan, math.nan), x**y)
    else:
        result = x**y
    ctx.set_output(0, result)


def _division_operands(ctx: XlaOpKernelContext) -> list[XlaOp]:
    x, y = broadcast(*ctx.inputs())
    if dtypes.is_integer(x.dtype):
        lower, upper = _integer_bounds(ctx, 1)
        if lower <= 0 <= upper:
            # TF does not know why its truncating ops fail.
            is_internal = ctx.op_type.startswith("Truncate")
            code = ErrorCode.INTERNAL if is_internal else ErrorCode.INVALID_ARGUMENT
            _check_operand(ctx.input(1).ne(0), x, "Integer division by zero", code)
    return [x, y]


def _check_operand(
    is_valid: XlaOp, like_result: XlaOp, cause: str, code: ErrorCode = ErrorCode.INVALID_ARGUMENT
) -> None:
    """An empty result reads no operand, so it cannot fail."""
    b, size, holds = is_valid.builder, like_result.shape.size, all_true(is_valid)
    if size != is_valid.shape.size and not dims.at_least(size, 1):
        holds |= b.scalar(size, dtypes.S64).eq(0)
    b.check(holds, cause, code=code)


def _was_rounded_up(ctx: XlaOpKernelContext, remainder: XlaOp, y: XlaOp) -> XlaOp:
    """Whether a truncating division that left this remainder rounded towards plus infinity."""
    if _integer_bounds(ctx, 1)[0] >= 0:
        return remainder < 0
    return remainder.ne(0) & (remainder < 0).ne(y < 0)


def _signs_agree(ctx: XlaOpKernelContext) -> bool:
    """If so, flooring is truncating, and a quotient of sizes stays symbolic."""
    lowers, uppers = zip(_integer_bounds(ctx, 0), _integer_bounds(ctx, 1), strict=True)
    return min(lowers) >= 0 or max(uppers) <= 0


def _integer_bounds(ctx: XlaOpKernelContext, index: int) -> tuple[float, float]:
    """What all elements of an input lie between. Floats get no bounds."""
    dtype = ctx.input(index).dtype
    if not dtypes.is_integer(dtype):
        return -math.inf, math.inf
    least, most = dtypes.integer_range(dtype)
    lower = _small_constant(ctx, index, ValueInferenceMode.LOWER_BOUND)
    upper = _small_constant(ctx, index, ValueInferenceMode.UPPER_BOUND)
    return least if lower is None else int(lower.min()), most if upper is None else int(upper.max())


def _uniform_constant(ctx: XlaOpKernelContext, index: int) -> float | None:
    values = _small_constant(ctx, index, ValueInferenceMode.VALUE)
    is_uniform = values is not None and (values == values.flat[0]).all()
    return float(values.flat[0]) if values is not None and is_uniform else None


def _small_constant(
    ctx: XlaOpKernelContext, index: int, mode: ValueInferenceMode
) -> np.ndarray | None:
    size = ctx.input(index).shape.size
    is_small = isinstance(size, int) and 0 < size <= _LARGEST_ANALYSED
    return ctx.try_constant(index, mode) if is_small else None
