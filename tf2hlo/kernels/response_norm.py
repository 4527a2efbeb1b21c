"""Local response normalisation and its gradient."""

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.elementwise import same_shape
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.windows import expect_rank
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.instructions import WindowDim
from tf2hlo.xla.lib.arithmetic import widen


def _nearby_sum(ctx: XlaOpKernelContext, x: XlaOp) -> XlaOp:
    expect_rank(ctx, "the input", x.dims, 4)
    radius = ctx.attr("depth_radius")
    ctx.expect(0 <= radius < 1 << 31, f"depth_radius is {radius}")
    radius = int(min(radius, dims.bounds(x.dims[3])[1]))
    window = [WindowDim()] * 3 + [WindowDim(2 * radius + 1, 1, radius, radius)]
    return ctx.builder.reduce_window(x, 0, "add", window)


def _norm_and_scale(ctx: XlaOpKernelContext, x: XlaOp) -> tuple[XlaOp, XlaOp]:
    b, beta = ctx.builder, ctx.attr("beta")
    norm = _nearby_sum(ctx, x * x) * ctx.attr("alpha") + ctx.attr("bias")
    if beta == 1:
        return norm, 1 / norm
    return norm, b.rsqrt(norm) if beta == 0.5 else b.exp(b.log(norm) * -beta)


@register_kernel("LRN")
def response_norm(ctx: XlaOpKernelContext) -> None:
    x = widen(ctx.input(0))
    ctx.set_output(0, (x * _norm_and_scale(ctx, x)[1]).astype(ctx.output_dtype(0)))


@register_kernel("LRNGrad")
def response_norm_gradient(ctx: XlaOpKernelContext) -> None:
    dy, x, y = map(widen, same_shape(*ctx.inputs()))
    norm, scale = _norm_and_scale(ctx, x)
    through_norms = x * _nearby_sum(ctx, dy * y / norm) * (2 * ctx.attr("alpha") * ctx.attr("beta"))
    ctx.set_output(0, (dy * scale - through_norms).astype(ctx.output_dtype(0)))
