"""Activations, biases and their gradients."""

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.elementwise import register_formulas, same_shape
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import is_nan, rounded_once, square, widen

_SELU_SCALE = 1.0507009873554805
_SELU_SATURATION = 1.7580993408473768  # The scale times alpha.


def _elu(x: XlaOp) -> XlaOp:
    return x.builder.select(x < 0, x.builder.exp(x) - 1, x)


def _selu(x: XlaOp) -> XlaOp:
    return x.builder.select(x < 0, _SELU_SATURATION * (x.builder.exp(x) - 1), _SELU_SCALE * x)


def _selu_gradient(dy: XlaOp, y: XlaOp) -> XlaOp:
    return dy * y.builder.select((y < 0) | is_nan(y), y + _SELU_SATURATION, _SELU_SCALE)


@rounded_once
def _softplus(x: XlaOp) -> XlaOp:
    b = x.builder
    return b.max(x, 0) + b.log1p(b.exp(-abs(x)))


# The gradients of Relu multiply by their mask, as TF's do, so a masked NaN stays NaN.
register_formulas(
    {
        "Elu": _elu,
        "EluGrad": lambda dy, y: y.builder.select(y < 0, (y + 1) * dy, dy),
        "Relu": lambda x: x.builder.max(x, 0),
        "Relu6": lambda x: x.builder.clamp(0, x, 6),
        "Relu6Grad": lambda dy, x: dy * ((x > 0) & (x < 6)).astype(dy.dtype),
        "ReluGrad": lambda dy, x: dy * (x > 0).astype(dy.dtype),
        "Selu": _selu,
        "SeluGrad": _selu_gradient,
        "Softplus": _softplus,
        "SoftplusGrad": lambda dy, x: dy / (x.builder.exp(-x) + 1),
        "Softsign": lambda x: x / (abs(x) + 1),
        "SoftsignGrad": lambda dy, x: dy / square(abs(x) + 1),
    },
    align=same_shape,
)


@register_kernel("LeakyRelu", "LeakyReluGrad")
def leaky_relu(ctx: XlaOpKernelContext) -> None:
    scaled, features = same_shape(ctx.input(0), ctx.input("features"))
    ctx.set_output(0, ctx.builder.select(features > 0, scaled, scaled * ctx.attr("alpha")))


@register_kernel("BiasAdd", "BiasAddV1")
def bias_add(ctx: XlaOpKernelContext) -> None:
    b, (x, bias) = ctx.builder, ctx.inputs()
    axis = _channel_axis(ctx, x)
    ctx.expect(bias.rank == 1, f"the biases must be a vector, not {bias.shape}")
    b.require_equal(bias.dims[0], x.dims[axis], "there must be one bias for each channel")
    ctx.set_output(0, x + b.broadcast_in_dim(b.refine(bias, [x.dims[axis]]), x.dims, [axis]))


@register_kernel("BiasAddGrad")
def bias_add_gradient(ctx: XlaOpKernelContext) -> None:
    dy = ctx.input(0)
    others = set(range(dy.rank)) - {_channel_axis(ctx, dy)}
    ctx.set_output(0, ctx.builder.reduce_with("add", widen(dy), others).astype(dy.dtype))


def _channel_axis(ctx: XlaOpKernelContext, x: XlaOp) -> int:
    ctx.expect(x.rank >= 2, f"the input must have at least two axes, not {x.shape}")
    return 1 if ctx.op_type != "BiasAddV1" and ctx.attr("data_format") == "NCHW" else x.rank - 1
