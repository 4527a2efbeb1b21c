"""Colour spaces and colour adjustments. A hue here runs from 0 to 6 around the colour wheel."""

from __future__ import annotations

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib import indexing
from tf2hlo.xla.lib.arithmetic import widen


def _channels(ctx: XlaOpKernelContext) -> list[XlaOp]:
    x, adjusts = ctx.input("images"), ctx.op_type.startswith("Adjust")
    ctx.expect(x.rank >= (3 if adjusts else 1), f"{x.shape} has too few axes")
    code = ErrorCode.INVALID_ARGUMENT if adjusts else ErrorCode.FAILED_PRECONDITION
    count, cause = x.dims[-1], "the image must have 3 channels, not "
    if dims.compare(count, 3) is False:
        ctx.fail(f"{cause}{count}", code)
    ctx.builder.require(dims.equality(count, 3), cause, count, code=code)
    x = widen(ctx.builder.refine(x, (*x.dims[:-1], 3)))
    return [indexing.index_in_dim(x, channel, x.rank - 1) for channel in range(3)]


def _set_channels(ctx: XlaOpKernelContext, channels: list[XlaOp]) -> None:
    ctx.set_output(0, indexing.stack(channels, channels[0].rank).astype(ctx.output_dtype(0)))


def _amount(ctx: XlaOpKernelContext) -> XlaOp:
    ctx.expect(ctx.input(1).rank == 0, "the adjustment must be a scalar")
    return ctx.input(1)


def _hue_chroma_value(red: XlaOp, green: XlaOp, blue: XlaOp) -> tuple[XlaOp, XlaOp, XlaOp]:
    b = red.builder
    value = b.max(b.max(red, green), blue)
    chroma = value - b.min(b.min(red, green), blue)
    is_red, is_green = red.eq(value), green.eq(value)
    lean = b.select(is_red, green - blue, b.select(is_green, blue - red, red - green)) / chroma
    hue = b.select(is_red, lean, b.select(is_green, lean + 2, lean + 4))
    return b.select(chroma > 0, b.select(hue < 0, hue + 6, hue), 0), chroma, value


def _saturation(chroma: XlaOp, value: XlaOp) -> XlaOp:
    return value.builder.select(value > 0, chroma / value, 0)


def _red_green_blue(hue: XlaOp, chroma: XlaOp, value: XlaOp) -> list[XlaOp]:
    shares = abs(hue - 3) - 1, 2 - abs(hue - 2), 2 - abs(hue - 4)
    return [value - chroma * (1 - hue.builder.clamp(0, share, 1)) for share in shares]


@register_kernel("RGBToHSV")
def rgb_to_hsv(ctx: XlaOpKernelContext) -> None:
    hue, chroma, value = _hue_chroma_value(*_channels(ctx))
    _set_channels(ctx, [hue / 6, _saturation(chroma, value), value])


@register_kernel("HSVToRGB")
def hsv_to_rgb(ctx: XlaOpKernelContext) -> None:
    turns, saturation, value = _channels(ctx)
    _set_channels(ctx, _red_green_blue(turns * 6, saturation * value, value))


@register_kernel("AdjustHue")
def adjust_hue(ctx: XlaOpKernelContext) -> None:
    hue, chroma, value = _hue_chroma_value(*_channels(ctx))
    hue += _amount(ctx) * 6
    _set_channels(ctx, _red_green_blue(hue - 6 * ctx.builder.floor(hue / 6), chroma, value))


@register_kernel("AdjustSaturation")
def adjust_saturation(ctx: XlaOpKernelContext) -> None:
    hue, chroma, value = _hue_chroma_value(*_channels(ctx))
    saturation = ctx.builder.clamp(0, _saturation(chroma, value) * _amount(ctx), 1)
    _set_channels(ctx, _red_green_blue(hue, saturation * value, value))


@register_kernel("AdjustContrastv2")
def adjust_contrast(ctx: XlaOpKernelContext) -> None:
    b, images = ctx.builder, ctx.input("images")
    ctx.expect(images.rank >= 3, f"{images.shape} has too few axes")
    x, (height, width) = images.astype(dtypes.F32), images.dims[-3:-1]
    mean = b.reduce_with("add", x, [x.rank - 3, x.rank - 2], keep_dims=True) / (height * width)
    ctx.set_output(0, ((x - mean) * _amount(ctx) + mean).astype(images.dtype))
