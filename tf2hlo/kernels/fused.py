"""The ops into which Grappler merges several nodes. Each is taken apart, and fuses as usual."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.convolution import convolved
from tf2hlo.kernels.elementwise import FORMULAS
from tf2hlo.kernels.matmul import batch_product, product
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.windows import layout_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib.arithmetic import square, widen
from tf2hlo.xla.lib.special import erfc

_COMPOSABLE = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Exp Expm1 Floor Inv Log
    Log1p Neg Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sin Sinh Sqrt Square Tan Tanh"""
_PLAIN_ACTIVATIONS = "Elu", "Relu", "Relu6", "Sigmoid", "Tanh"
_ARGUMENT_COUNTS = {"Add": 1, "BiasAdd": 1, "FusedBatchNorm": 4, "Mul": 1}


def _approximate_gelu(x: XlaOp) -> XlaOp:
    return 0.5 * x * (1 + x.builder.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * square(x))))


_ACTIVATIONS: dict[str, Callable[[XlaOp], XlaOp]] = {
    "GeluApproximate": _approximate_gelu,
    "GeluExact": lambda x: 0.5 * x * erfc(x * -math.sqrt(0.5)),
    "Mish": lambda x: x * x.builder.tanh(FORMULAS["Softplus"](x)),
    "_FusedHardSwish": lambda x: x * x.builder.clamp(0, x + 3, 6) / 6,
    "_MklSwish": lambda x: x * x.builder.logistic(x),
}


def _per_channel(ctx: XlaOpKernelContext, vector: XlaOp, x: XlaOp, axis: int) -> XlaOp:
    """Grappler also takes a broadcast addition for a bias, so there may be axes of size 1."""
    b, depth = ctx.builder, x.dims[axis]
    ctx.expect(vector.rank > 0, "an argument for each channel must not be a scalar")
    for size in vector.shape.size, dims.maximum(*vector.dims) * dims.minimum(depth, 1):
        b.require_equal(size, depth, f"{vector.shape} must have one element for each channel")
    return b.broadcast_in_dim(b.reshape(widen(vector), [depth]), x.dims, [axis])


def _step(
    ctx: XlaOpKernelContext, name: str, x: XlaOp, axis: int, arguments: Iterator[XlaOp]
) -> XlaOp:
    b = ctx.builder
    match name:
        case "BiasAdd":
            return x + _per_channel(ctx, next(arguments), x, axis)
        case "FusedBatchNorm":
            scale, offset, mean, variance = (
                _per_channel(ctx, next(arguments), x, axis) for _ in range(4)
            )
            return (x - mean) * (b.rsqrt(variance + ctx.attr("epsilon")) * scale) + offset
        case "Add" | "Mul":
            x, other = b.broadcast_together(x, widen(next(arguments)))
            return x + other if name == "Add" else x * other
        case "LeakyRelu":
            return b.select(x > 0, x, x * ctx.attr("leakyrelu_alpha"))
    return FORMULAS[name](x) if name in _PLAIN_ACTIVATIONS else _ACTIVATIONS[name](x)


def _finish(ctx: XlaOpKernelContext, x: XlaOp, axis: int, arguments: list[XlaOp]) -> None:
    """Applies the `fused_ops`, which take the arguments in turn. `axis` has the channels."""
    names = ctx.attr("fused_ops")
    if set(names) - {*_ARGUMENT_COUNTS, *_PLAIN_ACTIVATIONS, *_ACTIVATIONS, "LeakyRelu"}:
        ctx.fail(f"Fusion is not implemented: {names}", ErrorCode.UNIMPLEMENTED)
    wanted = sum(_ARGUMENT_COUNTS.get(name, 0) for name in names)
    ctx.expect(len(arguments) == wanted, f"{names} take {wanted} arguments, not {len(arguments)}")
    x, given = widen(x), iter(arguments)
    for name in names:
        x = _step(ctx, name, x, axis, given)
    ctx.set_output(0, x.astype(ctx.output_dtype(0)))


@register_kernel("_FusedMatMul", "_MklFusedBatchMatMulV2")
def fused_product(ctx: XlaOpKernelContext) -> None:
    ctx.expect(ctx.attr("fused_ops"), "there must be at least one fused op")
    multiply = product if ctx.op_type == "_FusedMatMul" else batch_product
    y = multiply(ctx, ctx.input(0), ctx.input(1))
    _finish(ctx, y, y.rank - 1, ctx.inputs("args"))


@register_kernel("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative")
def fused_convolution(ctx: XlaOpKernelContext) -> None:
    x, weights, axis = ctx.input("input"), ctx.input("filter"), layout_of(ctx).feature
    pads = ctx.attr("padding_list") if ctx.op_type == "_FusedConv3D" else []
    ctx.expect(pads or ctx.attr("fused_ops"), "there must be at least one fused op")
    if pads:
        ctx.expect(len(pads) == 2 * x.rank and min(pads) >= 0, f"the paddings {pads} are not valid")
        x = ctx.builder.pad(x, 0, zip(pads[::2], pads[1::2], strict=True))
    if ctx.op_type == "_FusedConv2D" and ctx.attr("filter_format") != "HWIO":
        ctx.fail("the filter_format must be HWIO", ErrorCode.UNIMPLEMENTED)
    if dtypes.is_integer(x.dtype):
        _requantise(ctx, convolved(ctx, x.astype(dtypes.F32), weights.astype(dtypes.F32)), axis)
    else:
        _finish(ctx, convolved(ctx, x, weights), axis, ctx.inputs("args"))


def _requantise(ctx: XlaOpKernelContext, y: XlaOp, axis: int) -> None:
    b, names, arguments = ctx.builder, ctx.attr("fused_ops"), ctx.inputs()[2:]
    if names not in (["BiasAdd"], ["BiasAdd", "Relu"]):
        ctx.fail(f"Fusion is not implemented for int8: {names}", ErrorCode.UNIMPLEMENTED)
    is_valid = [x.dtype for x in arguments] == [dtypes.F32, dtypes.S8, dtypes.F32, dtypes.F32]
    ctx.expect(is_valid, "int8 needs a float bias, an int8 side input, and two scales")
    bias, side, scale, side_scale = arguments
    y *= b.broadcast_in_dim(b.reshape(scale, [scale.shape.size]), y.dims, [axis])
    # An empty side input stands for none.
    count, given = y.shape.size, side.shape.size
    b.require(dims.maximum(-given, dims.equality(given, count)), "the side input does not fit")
    side = b.reshape(b.pad(b.reshape(side, [given]), 0, [(0, count - given)]), y.dims)
    scaled = side.astype(dtypes.F64) * b.reshape(side_scale, []).astype(dtypes.F64)
    y = (y.astype(dtypes.F64) + scaled).astype(y.dtype)  # TF rounds only the sum.
    y += _per_channel(ctx, bias, y, axis)
    ctx.set_output(
        0, b.clamp(0 if "Relu" in names else -128, b.round_even(y), 127).astype(dtypes.S8)
    )


@register_kernel("_UnaryOpsComposition")
def composition(ctx: XlaOpKernelContext) -> None:
    x, names = ctx.input(0), ctx.attr("op_names")
    ctx.expect(names, "there must be at least one op")
    for name in names:
        ctx.expect(name in _COMPOSABLE.split(), f"the op {name!r} cannot be composed")
        x = FORMULAS[name](x)
    ctx.set_output(0, x)


@register_kernel("_MklSwish", "_MklFusedMish")
def activation(ctx: XlaOpKernelContext) -> None:
    x, name = ctx.input(0), ctx.op_type.removeprefix("_MklFused")
    ctx.set_output(0, _ACTIVATIONS[name](widen(x)).astype(x.dtype))


def _normalised(ctx: XlaOpKernelContext, axes: list[int], channel_axis: int) -> XlaOp:
    b, x = ctx.builder, widen(ctx.input("x"))
    others, count = sorted(set(range(x.rank)) - {*axes}), dims.product(x.dims[i] for i in axes)
    centred = b.sub(x, b.reduce_with("add", x, axes) / count, others)
    variance = b.reduce_with("add", square(centred), axes) / count
    scale, offset = (_per_channel(ctx, ctx.input(i), x, channel_axis) for i in (1, 2))
    return b.mul(centred, b.rsqrt(variance + ctx.attr("epsilon")), others) * scale + offset


@register_kernel("_MklLayerNorm")
def layer_norm(ctx: XlaOpKernelContext) -> None:
    last = ctx.axis(-1, ctx.input("x").rank)
    ctx.set_output(0, _normalised(ctx, [last], last).astype(ctx.output_dtype(0)))


@register_kernel("_MklFusedInstanceNorm")
def instance_norm(ctx: XlaOpKernelContext) -> None:
    rank, axes = ctx.input("x").rank, sorted(ctx.attr("reduction_axes"))
    is_valid = rank in (4, 5) and axes in (list(range(1, rank - 1)), list(range(2, rank)))
    ctx.expect(is_valid, f"{axes} are not the spatial axes of an input of rank {rank}")
    channel_axis = rank - 1 if 1 in axes else 1
    _finish(ctx, _normalised(ctx, axes, channel_axis), channel_axis, [])
