"""Ops that round floats to the levels of an integer type, and their gradients."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.elementwise import same_shape
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import clipped
from tf2hlo.xla.lib.quantization import along, round_half_up


def channel_axis(ctx: XlaOpKernelContext, x: XlaOp, name: str = "axis") -> int:
    """An attribute for which -1 means that all elements share their range."""
    axis: int = ctx.attr(name)
    ctx.expect(-1 <= axis < x.rank, f"{name} must be -1 or an axis of {x.shape}, not {axis}")
    return axis


def per_channel(ctx: XlaOpKernelContext, name: str, x: XlaOp, axis: int) -> XlaOp:
    """An input with a value for each position on an axis, or a scalar if the axis is -1."""
    values = ctx.input(name)
    if axis < 0:
        ctx.expect(values.rank == 0, f"{name} must be a scalar, not {values.shape}")
        return values
    ctx.expect(values.rank == 1, f"{name} must be a vector, not {values.shape}")
    ctx.builder.require_equal(values.dims[0], x.dims[axis], f"{name} must match the axis {axis}")
    return ctx.builder.refine(values, [x.dims[axis]])


class _Levels(NamedTuple):
    """A range that has been moved so that zero is one of its levels."""

    lower: XlaOp
    upper: XlaOp
    step: XlaOp
    inverse_step: XlaOp
    zero: XlaOp  # Counted from `lower`.
    is_unset: XlaOp


def _nudged_levels(ctx: XlaOpKernelContext, x: XlaOp) -> _Levels:
    b, bits, axis = ctx.builder, ctx.attr("num_bits"), -1
    ctx.expect(2 <= bits <= 16, f"num_bits must be from 2 to 16, not {bits}")
    if "PerChannel" in ctx.op_type:
        ctx.expect(x.rank > 0, "the input must be at least a vector")
        axis = x.rank - 1
    if ctx.has_attr("min"):
        ends = ctx.attr("min"), ctx.attr("max")
        ctx.expect(ends[0] < ends[1], f"min must be less than max, but they are {ends}")
        low, high = (b.scalar(end, x.dtype) for end in ends)
    else:
        low, high = (per_channel(ctx, name, x, axis) for name in ("min", "max"))
    first, last = int(ctx.attr("narrow_range")), 2**bits - 1
    step, inverse_step = (high - low) / (last - first), (last - first) / (high - low)
    zero_point = b.round(b.clamp(first, first - low / step, last))
    lower, upper = (first - zero_point) * step, (last - zero_point) * step
    zero, is_unset = b.floor(-lower * inverse_step + 0.5), low.eq(0) & high.eq(0)
    return _Levels(*(along(v, x, axis) for v in (lower, upper, step, inverse_step, zero, is_unset)))


@register_kernel(
    "FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"
)
def fake_quantize(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input("inputs")
    levels = _nudged_levels(ctx, x)
    offset = clipped(x, levels.lower, levels.upper) - levels.lower
    divides = ctx.op_type == "FakeQuantWithMinMaxVars"  # As in TF, whose ties fall differently.
    level = offset / levels.step if divides else offset * levels.inverse_step
    ctx.set_output(
        0, b.select(levels.is_unset, 0, b.floor(level - levels.zero + 0.5) * levels.step)
    )


@register_kernel(
    "FakeQuantWithMinMaxArgsGradient",
    "FakeQuantWithMinMaxVarsGradient",
    "FakeQuantWithMinMaxVarsPerChannelGradient",
)
def fake_quantize_gradient(ctx: XlaOpKernelContext) -> None:
    b, (x, dy) = ctx.builder, same_shape(ctx.input("inputs"), ctx.input("gradients"))
    levels = _nudged_levels(ctx, x)
    ctx.set_output(0, b.select(levels.is_unset, dy, _inside(dy, x, levels.lower, levels.upper)))
    summed = range(x.rank - ("PerChannel" in ctx.op_type))
    for index, is_beyond in enumerate([x < levels.lower, x > levels.upper][: ctx.num_outputs - 1]):
        share = b.select(levels.is_unset, 0, dy * is_beyond.astype(x.dtype))
        ctx.set_output(index + 1, b.reduce_with("add", share, summed))


def _inside(dy: XlaOp, x: XlaOp, lower: XlaOp, upper: XlaOp) -> XlaOp:
    return dy * ((x >= lower) & (x <= upper)).astype(dy.dtype)


@register_kernel("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input("input")
    ctx.expect(x.rank or not ctx.op_type.endswith("V3"), "the input must be at least a vector")
    axis, (first, last) = channel_axis(ctx, x), _integer_range(ctx, x.dtype)
    if ctx.attr("range_given"):
        low, high = (per_channel(ctx, name, x, axis) for name in ("input_min", "input_max"))
        if axis < 0:
            b.check(low <= high, "input_min is ", low, ", which is above input_max, ", high)
    else:
        others = [other for other in range(x.rank) if other != axis]
        low, high = (
            b.reduce_with(opcode, b.select(x.eq(x), x, ignored), others)
            for opcode, ignored in (("minimum", np.inf), ("maximum", -np.inf))
        )
    # The end that needs the coarser levels keeps its place, and the other one moves out.
    from_low, from_high = (
        b.select(level * end > 0, level / end, np.finfo(x.dtype).max)
        for level, end in ((first, low), (last, high))
    )
    keeps_low = from_low < from_high
    step = b.select(keeps_low, low / first, high / last)
    if ctx.attr("range_given"):
        low, high = b.select(keeps_low, low, first * step), b.select(keeps_low, last * step, high)
        x = clipped(x, along(low, x, axis), along(high, x, axis))
    level = x * along(b.select(keeps_low, from_low, from_high), x, axis)
    rounds_up = ctx.has_attr("round_mode") and ctx.attr("round_mode") == "HALF_UP"
    level = round_half_up(level) if rounds_up else b.round_even(level)
    ctx.set_output(0, level * along(step, x, axis))


def _integer_range(ctx: XlaOpKernelContext, dtype: np.dtype) -> tuple[XlaOp, XlaOp]:
    b, is_signed = ctx.builder, ctx.attr("signed_input")
    is_attribute = ctx.has_attr("num_bits")
    bits = b.scalar(ctx.attr("num_bits"), dtypes.S64) if is_attribute else ctx.input("num_bits")
    ctx.expect(bits.rank == 0, f"num_bits must be a scalar, not {bits.shape}")
    b.check((bits > 0) & (bits < 63 - is_signed), "num_bits is out of range: ", bits)
    count = 1 << bits.astype(dtypes.S64) - int(is_signed)
    first = int(ctx.attr("narrow_range")) - count if is_signed else b.full_like(count, 0)
    return first.astype(dtype), (count - 1).astype(dtype)


@register_kernel("QuantizeAndDequantizeV4Grad")
def quantize_and_dequantize_gradient(ctx: XlaOpKernelContext) -> None:
    x, dy = same_shape(ctx.input("input"), ctx.input("gradients"))
    axis = channel_axis(ctx, x)
    ends = [per_channel(ctx, name, x, axis) for name in ("input_min", "input_max")]
    dx = _inside(dy, x, *(along(end, x, axis) for end in ends))
    ctx.set_outputs([dx, *(ctx.builder.full_like(end, 0) for end in ends)])
