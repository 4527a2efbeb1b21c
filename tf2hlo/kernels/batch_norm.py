"""Fused batch normalisation. Statistics are float32 whatever the data's type."""

import math

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.windows import layout_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import square, widen


class _Channels:
    """Moves between an array and vectors that hold one number for each of its channels."""

    def __init__(self, ctx: XlaOpKernelContext, x: XlaOp) -> None:
        ctx.expect(x.rank in (4, 5), f"the input must have 4 or 5 dimensions, not {x.shape}")
        self.ctx, self.sizes = ctx, x.dims
        self.axis = 1 if layout_of(ctx).feature == 1 else x.rank - 1
        self.others = [axis for axis in range(x.rank) if axis != self.axis]
        self.count = dims.product(x.dims[axis] for axis in self.others)

    def input(self, name: str) -> XlaOp:
        b, vector, depth = self.ctx.builder, self.ctx.input(name), self.sizes[self.axis]
        self.ctx.expect(vector.rank == 1, f"{name} must be a vector, not {vector.shape}")
        b.require_equal(vector.dims[0], depth, f"{name} must have one element for each channel")
        return b.refine(vector, [depth])

    def spread(self, vector: XlaOp) -> XlaOp:
        return self.ctx.builder.broadcast_in_dim(vector, self.sizes, [self.axis])

    def sum(self, x: XlaOp) -> XlaOp:
        return self.ctx.builder.reduce_with("add", x, self.others)


def _has_relu(ctx: XlaOpKernelContext) -> bool:
    """For the ops into which Grappler merges an addition and an activation."""
    mode, sides = ctx.attr("activation_mode"), ctx.attr("num_side_inputs")
    ctx.expect(mode in ("Identity", "Relu"), f"the activation_mode {mode!r} is not supported")
    ctx.expect(sides <= 1, f"there may be one side input, not {sides}")
    return bool(mode == "Relu")


@register_kernel("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "_FusedBatchNormEx")
def batch_norm(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, widen(ctx.input("x"))
    channels = _Channels(ctx, x)
    count = channels.count
    ctx.expect_rank(1, "mean", "variance")
    if ctx.attr("is_training"):
        mean = channels.sum(x) / count
        centred = x - channels.spread(mean)
        variance = channels.sum(square(centred)) / count
        unbiased = variance * (b.scalar(count, x.dtype) / dims.maximum(count - 1, 1))
        running = [mean, unbiased]
        if (rate := ctx.attr("exponential_avg_factor")) != 1:
            old = channels.input("mean"), channels.input("variance")
            running = [(1 - rate) * a + rate * new for a, new in zip(old, running, strict=True)]
    else:
        mean, variance = channels.input("mean"), channels.input("variance")
        centred = x - channels.spread(mean)
        is_empty = b.scalar(count, dtypes.S64).eq(0)
        running = [b.select(is_empty, math.nan, kept) for kept in (mean, variance)]
    factor = b.rsqrt(variance + ctx.attr("epsilon")) * channels.input("scale")
    y = centred * channels.spread(factor) + channels.spread(channels.input("offset"))
    if ctx.op_type == "_FusedBatchNormEx":
        for side in ctx.inputs("side_input"):
            y += widen(b.refine(side, y.dims))
        y = b.max(y, 0) if _has_relu(ctx) else y
    outputs = [y.astype(ctx.output_dtype(0)), *running, mean, variance, b.scalar(0, x.dtype)]
    ctx.set_outputs(outputs[: ctx.num_outputs])


@register_kernel(
    "FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3", "_FusedBatchNormGradEx"
)
def batch_norm_gradient(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, widen(ctx.input("x"))
    channels, dy = _Channels(ctx, x), widen(b.refine(ctx.input("y_backprop"), x.dims))
    sides = []
    if ctx.op_type == "_FusedBatchNormGradEx":
        if _has_relu(ctx):
            dy *= (b.refine(ctx.input("y"), x.dims) > 0).astype(dy.dtype)
        sides = [dy.astype(ctx.output_dtype(0))] * ctx.attr("num_side_inputs")
    centred = x - channels.spread(channels.input("reserve_space_1"))
    inverse_deviation = b.rsqrt(channels.input("reserve_space_2") + ctx.attr("epsilon"))
    d_offset = channels.sum(dy)
    d_scale = channels.sum(dy * centred) * inverse_deviation
    if ctx.attr("is_training"):  # The batch's mean and variance depend on x too.
        slope = d_scale * inverse_deviation / channels.count
        dy = dy - channels.spread(d_offset / channels.count) - centred * channels.spread(slope)
    dx = dy * channels.spread(channels.input("scale") * inverse_deviation)
    unused = b.full([0], 0, x.dtype)
    ctx.set_outputs([dx.astype(ctx.output_dtype(0)), d_scale, d_offset, unused, unused, *sides])
