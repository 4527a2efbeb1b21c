"""Rounding to integers at a scale. Each step rounds as TF's does, so no result is a level off."""

from __future__ import annotations

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import all_true

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


def along(values: XlaOp, like: XlaOp, axis: int) -> XlaOp:
    """A scalar, or a vector with a value for each position on an axis, in the shape of `like`."""
    return values.builder.broadcast_in_dim(values, like.dims, [axis] * values.rank)


def round_half_up(x: XlaOp) -> XlaOp:
    below = x.builder.floor(x)
    return x.builder.select(x - below >= 0.5, below + 1, below)


def stochastic_round(x: XlaOp, uniform: XlaOp) -> XlaOp:
    """Rounds up with a probability that is the fraction."""
    below = x.builder.floor(x)
    return x.builder.select(uniform < x - below, below + 1, below)


def rescaled(x: XlaOp, factors: XlaOp, axis: int) -> XlaOp:
    """An s32 times f64 factors, which are first rounded to 31 bits. It saturates."""
    b = x.builder
    is_valid = (factors > 0) & b.is_finite(factors)
    b.check(all_true(is_valid), "the ratio of the scales must be positive and finite")
    bits = b.bitcast_convert(factors, dtypes.S64) + (1 << _MANTISSA_BITS - 31)
    exponent = (bits >> _MANTISSA_BITS) - (_EXPONENT_BIAS - 1)
    mantissa = (bits >> _MANTISSA_BITS - 30) & (1 << 30) - 1 | 1 << 30
    mantissa = b.select(exponent > 30, (1 << 31) - 1, b.select(exponent < -31, 0, mantissa))
    shift = 31 - b.clamp(-31, exponent, 30)
    mantissa, half, shift = (along(v, x, axis) for v in (mantissa, 1 << shift - 1, shift))
    product = (x.astype(dtypes.S64) * mantissa + half) >> shift
    lowest, highest = dtypes.integer_range(dtypes.S32)
    return b.clamp(lowest, product, highest).astype(dtypes.S32)
