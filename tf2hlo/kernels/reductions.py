"""Reductions and scans. Narrow floats are accumulated in float32."""

import ml_dtypes

from tf2hlo.kernels.broadcasting import stretched_axes, sum_stretched
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import Combiner, XlaOp, identity
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.arithmetic import by_parts, conjugate, log_add_exp, square, widen
from tf2hlo.xla.lib.indexing import pad_in_dim, positions

_OPCODES = {
    "All": "and",
    "Any": "or",
    "Max": "maximum",
    "Min": "minimum",
    "Prod": "multiply",
    "Sum": "add",
}


@register_kernel(*_OPCODES)
def reduce(ctx: XlaOpKernelContext) -> None:
    if ctx.op_type == "Sum" and (stretched := stretched_axes(ctx, ctx.input(1))) is not None:
        ctx.set_output(
            0, sum_stretched(ctx.builder, ctx.input(0), stretched, ctx.attr("keep_dims"))
        )
        return
    x, axes = ctx.input(0), _reduced_axes(ctx)
    ctx.set_output(0, _reduce(ctx, _OPCODES[ctx.op_type], widen(x), axes).astype(x.dtype))


@register_kernel("Mean")
def mean(ctx: XlaOpKernelContext) -> None:
    """The mean of nothing is NaN for real floats, and zero for other types."""
    x, axes = ctx.input(0), _reduced_axes(ctx)
    count = dims.product(x.dims[axis] for axis in axes)
    divisor = count if dtypes.is_float(x.dtype) else dims.maximum(count, 1)
    wide = x.astype(f"{x.dtype.kind}8") if dtypes.is_integer(x.dtype) else widen(x)
    total = _reduce(ctx, "add", wide, axes)
    ctx.set_output(0, by_parts(lambda part: part / divisor, total).astype(x.dtype))


@register_kernel("EuclideanNorm")
def euclidean_norm(ctx: XlaOpKernelContext) -> None:
    x, wide = ctx.input(0), widen(ctx.input(0))
    total = _reduce(ctx, "add", wide * conjugate(wide), _reduced_axes(ctx))
    total = total.astype(dtypes.F64) if dtypes.is_integer(x.dtype) else total
    ctx.set_output(0, ctx.builder.sqrt(total).astype(x.dtype))


@register_kernel("L2Loss")
def l2_loss(ctx: XlaOpKernelContext) -> None:
    x = ctx.input(0)
    total = ctx.builder.reduce_with("add", square(widen(x)) * 0.5, range(x.rank))
    ctx.set_output(0, total.astype(x.dtype))


def _reduced_axes(ctx: XlaOpKernelContext) -> list[int]:
    axes = [ctx.axis(int(axis), ctx.input(0).rank) for axis in ctx.constant_input(1).flat]
    ctx.expect(len(set(axes)) == len(axes), f"the axes {axes} hold a duplicate")
    return axes


def _reduce(ctx: XlaOpKernelContext, opcode: str, x: XlaOp, axes: list[int]) -> XlaOp:
    return ctx.builder.reduce_with(opcode, x, axes, ctx.attr("keep_dims")) if axes else x


@register_kernel("ArgMax", "ArgMin")
def arg_extreme(ctx: XlaOpKernelContext) -> None:
    """The first extreme wins. NaN and the losing infinity count as the worst finite number."""
    b, x, axis = ctx.builder, ctx.input(0), _single_axis(ctx)
    length, is_max = x.dims[axis], ctx.op_type == "ArgMax"
    b.require(length - 1, f"the axis {axis} is empty")
    if dtypes.is_float(x.dtype):
        worst = float(ml_dtypes.finfo(x.dtype).max) * (-1 if is_max else 1)
        x = widen(x)
        x = b.select(x > worst if is_max else x < worst, x, worst)
    best = b.reduce_with("maximum" if is_max else "minimum", x, [axis], keep_dims=True)
    index_type = dtypes.S32 if dims.at_least(2**31 - 1, length) else dtypes.S64
    candidates = b.select(x.eq(best), positions(x, axis, index_type), length - 1)
    first = b.reduce(candidates, length - 1, "minimum", [axis])
    ctx.set_output(0, first.astype(ctx.output_dtype(0)))


@register_kernel("Cumsum", "Cumprod", "CumulativeLogsumexp")
def scan(ctx: XlaOpKernelContext) -> None:
    b, x, axis, reverse = ctx.builder, widen(ctx.input(0)), _single_axis(ctx), ctx.attr("reverse")
    opcode = {"Cumsum": "add", "Cumprod": "multiply"}.get(ctx.op_type)
    combiner: Combiner = opcode or b.computation("log_add_exp", [Shape(x.dtype)] * 2, log_add_exp)
    result = b.scan(x, combiner, axis, reverse)
    if ctx.attr("exclusive"):
        step = -1 if reverse else 1
        result = pad_in_dim(result, identity(opcode or "maximum", x.dtype), step, -step, axis)
    ctx.set_output(0, result.astype(ctx.output_dtype(0)))


def _single_axis(ctx: XlaOpKernelContext) -> int:
    axis = ctx.constant_input(1)
    ctx.expect(axis.ndim == 0, f"the axis must be a scalar, not of shape {list(axis.shape)}")
    return ctx.axis(int(axis), ctx.input(0).rank)
