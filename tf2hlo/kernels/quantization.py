"""Ops on quantised tensors, which are held as plain integers."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from google.protobuf.message import DecodeError
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2

from tf2hlo.expression import Region
from tf2hlo.kernels.casts import to_integer
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.fake_quantization import channel_axis, per_channel
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.instructions import ConvolutionNumbers, WindowDim
from tf2hlo.xla.lib import windows
from tf2hlo.xla.lib.arithmetic import all_true, at_least, clipped
from tf2hlo.xla.lib.quantization import along, rescaled

_LARGEST_FLOAT_IN_S32 = 2**31 - 128


@register_kernel("QuantizeV2")
def quantize(ctx: XlaOpKernelContext) -> None:
    """Each step rounds as TF's does, so no result is a level off."""
    b, x, mode, axis = ctx.builder, ctx.input("input"), ctx.attr("mode"), max(ctx.attr("axis"), -1)
    to_even = ctx.attr("round_mode") == "HALF_TO_EVEN"
    ctx.expect(mode == "SCALED" or not to_even, f"HALF_TO_EVEN needs the mode SCALED, not {mode}")
    low, high = _widened_range(ctx, x, axis)
    slices = low.shape.size
    if mode == "MIN_FIRST":
        cause, code = "the mode MIN_FIRST cannot be used with an axis", ErrorCode.UNIMPLEMENTED
        if isinstance(slices, int) and slices != 1:
            ctx.fail(cause, code)
        b.require(dims.equality(slices, 1), cause, code=code)
    first, last = dtypes.integer_range(ctx.output_dtype(0))
    scale = ((last - first) / (high - low).astype(dtypes.F64)).astype(dtypes.F32)

    def spread(values: XlaOp) -> XlaOp:
        return along(values, x, axis)

    if mode == "SCALED":
        first += ctx.attr("narrow_range")
        below, above = (
            b.select(level * end > 0, level / end, np.finfo(np.float32).max)
            for level, end in ((first, low), (last, high))
        )
        scale = b.min(below, above)
        low, high = first / scale, last / scale
        levels = clipped(x, spread(low), spread(high)) * spread(scale)
        levels = b.round_even(levels) if to_even else b.round(levels)
    elif mode == "MIN_FIRST":
        scale = b.select(low.eq(high), 0, scale)
        levels = b.round(x * spread(scale)) - spread(b.round(low * scale) - first)
        levels = b.clamp(first, levels, min(last, _LARGEST_FLOAT_IN_S32))
    else:
        levels = (clipped(x, spread(low), spread(high)) - spread(low)) * spread(scale)
        levels = b.round(levels + first) if first else levels + 0.5
    ctx.set_output(0, to_integer(levels, dtypes.S32).astype(ctx.output_dtype(0)))
    # TF gives the range of a single slice as scalars.
    is_single = 1 - dims.minimum(dims.maximum(slices - 1, 1 - slices), 1)
    for index, end in (1, low), (2, high):
        if index in ctx.used_outputs:
            shaped = functools.partial(_scalar_if_single, end)
            ctx.set_output_by_case(index, is_single, 2, shaped, "give the axis a known size")


def _scalar_if_single(vector: XlaOp, region: Region, is_single: int) -> XlaOp:
    return region.reshape(region.capture(vector), [] if is_single else vector.dims)


def _widened_range(ctx: XlaOpKernelContext, x: XlaOp, axis: int) -> tuple[XlaOp, XlaOp]:
    """So that it holds zero, and is not too short."""
    ctx.expect(axis < x.rank, f"the axis {axis} is out of range for {x.shape}")
    b, names = ctx.builder, ("min_range", "max_range")
    if axis < 0:
        for name in names:
            b.require_equal(ctx.input(name).shape.size, 1, f"{name} must have a single element")
        low, high = (b.reshape(ctx.input(name), []) for name in names)
    else:
        low, high = (per_channel(ctx, name, x, axis) for name in names)
    b.check(all_true(~(high < low)), "input_max_range must be larger than input_min_range.")
    least = at_least(b.max(abs(low), abs(high)), 1) * ctx.attr("ensure_minimum_range")
    low = b.select(low < 0, low, 0)
    return low, at_least(b.select(high < low + least, low + least, high), 0)


@register_kernel("Dequantize")
def dequantize(ctx: XlaOpKernelContext) -> None:
    b, q, mode, wanted = ctx.builder, ctx.input("input"), ctx.attr("mode"), ctx.output_dtype(0)
    ctx.expect(wanted == dtypes.F32 or mode == "MIN_COMBINED", f"the mode {mode} needs float32")
    axis, (first, last) = channel_axis(ctx, q), dtypes.integer_range(q.dtype)
    if axis >= 0 and mode == "MIN_FIRST":
        ctx.fail("the mode MIN_FIRST cannot be used with an axis", ErrorCode.UNIMPLEMENTED)
    sizes = [q.dims[axis]] if axis >= 0 else []
    low, high = (b.reshape(ctx.input(name), sizes) for name in ("min_range", "max_range"))
    x, step = q.astype(dtypes.F32), (high - low) / float(last - first)
    if mode == "SCALED":
        step = (
            b.max(low / (first + ctx.attr("narrow_range")), high / last) if first else high / last
        )
        result = x * along(step, x, axis)
    elif mode == "MIN_FIRST":
        start = b.select(low.eq(high), low, b.round(low / step) * step)
        result = (start - first * step) + x * step
    else:
        result = (x - first) * along(step, x, axis) + along(low, x, axis)
    ctx.set_output(0, result.astype(wanted))


class _Affine:
    """The checked scales and zero points of one tensor. Their names start with `prefix`."""

    def __init__(self, ctx: XlaOpKernelContext, prefix: str, x: XlaOp) -> None:
        self._ctx, self._prefix = ctx, prefix
        self.axis = channel_axis(ctx, x, f"{prefix}quantization_axis")
        self.scales = per_channel(ctx, f"{prefix}scales", x, self.axis)
        self.wide_scales = self.scales.astype(dtypes.F64)
        self.zero_points = per_channel(ctx, f"{prefix}zero_points", x, self.axis)
        if ctx.op_type != "UniformQuantize":  # TF lets that one take any scale.
            ctx.builder.check(all_true(self.scales > 0), f"{prefix}scales must be positive")

    def centred(self, q: XlaOp) -> XlaOp:
        return q.astype(dtypes.S32) - along(self.zero_points, q, self.axis)

    def stored(self, centred: XlaOp) -> XlaOp:
        """As the node's result."""
        ctx, q = self._ctx, centred + along(self.zero_points, centred, self.axis)
        least, most = (ctx.attr(f"{self._prefix}quantization_{end}_val") for end in ("min", "max"))
        in_range = min(least, most) >= -(2**31) and max(least, most) < 2**31
        ctx.expect(in_range, f"the quantised range from {least} to {most} does not fit int32")
        return ctx.builder.max(ctx.builder.min(q, most), least).astype(ctx.output_dtype(0))


@register_kernel("UniformQuantize")
def uniform_quantize(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("input")
    affine = _Affine(ctx, "", x)
    levels = ctx.builder.floor(x * along(1 / affine.scales, x, affine.axis) + 0.5)
    ctx.set_output(0, affine.stored(to_integer(levels, dtypes.S32)))


@register_kernel("UniformDequantize")
def uniform_dequantize(ctx: XlaOpKernelContext) -> None:
    q = ctx.input("input")
    affine = _Affine(ctx, "", q)
    ctx.set_output(0, affine.centred(q).astype(dtypes.F32) * along(affine.scales, q, affine.axis))


def _at_scale(
    ctx: XlaOpKernelContext, q: XlaOp, own: _Affine, wanted: _Affine, shift: int
) -> XlaOp:
    """`q` less its zero points, at other scales. The result's axes are `shift` further on."""
    is_aligned = min(own.axis, wanted.axis) < 0 or own.axis + shift == wanted.axis
    ctx.expect(is_aligned, "an input and the output are quantised along different axes")
    axis = own.axis if own.axis >= 0 else wanted.axis
    return rescaled(own.centred(q), own.wide_scales / wanted.wide_scales, axis)


@register_kernel("UniformRequantize")
def uniform_requantize(ctx: XlaOpKernelContext) -> None:
    q = ctx.input("input")
    old, new = _Affine(ctx, "input_", q), _Affine(ctx, "output_", q)
    ctx.set_output(0, new.stored(_at_scale(ctx, q, old, new, 0)))


@register_kernel("UniformQuantizedAdd")
def uniform_add(ctx: XlaOpKernelContext) -> None:
    b = ctx.builder
    like = b.broadcast_together(ctx.input("lhs"), ctx.input("rhs"))[0]
    output, terms = _Affine(ctx, "output_", like), []
    for name in "lhs", "rhs":
        q = ctx.input(name)
        own = _Affine(ctx, f"{name}_", q)
        ctx.expect(output.axis < 0 or own.axis >= 0, f"the output has an axis, but {name} has none")
        term = _at_scale(ctx, q, own, output, like.rank - q.rank)
        terms.append(b.broadcast_to(term, like.dims))
    ctx.set_output(0, output.stored(terms[0] + terms[1]))


@register_kernel("UniformQuantizedClipByValue")
def uniform_clip(ctx: XlaOpKernelContext) -> None:
    q = ctx.input("operand")
    axis = channel_axis(ctx, q, "quantization_axis")
    names = "min", "max", "scales", "zero_points"
    lower, upper, *_ = (along(per_channel(ctx, name, q, axis), q, axis) for name in names)
    ctx.set_output(0, ctx.builder.clamp(lower, q, upper))


def _factors(ctx: XlaOpKernelContext, feature_axis: int) -> tuple[_Affine, _Affine]:
    lhs, rhs = (_Affine(ctx, f"{name}_", ctx.input(name)) for name in ("lhs", "rhs"))
    ctx.expect(lhs.axis < 0, "lhs_quantization_axis must be -1")
    ctx.expect(
        rhs.axis in (-1, feature_axis), f"rhs_quantization_axis must be -1 or {feature_axis}"
    )
    return lhs, rhs


def _set_contraction(
    ctx: XlaOpKernelContext, lhs: _Affine, rhs: _Affine, sums: XlaOp, axis: int
) -> None:
    output = _Affine(ctx, "output_", sums)
    allowed = sorted({-1, axis if rhs.axis >= 0 else -1})
    ctx.expect(output.axis in allowed, f"output_quantization_axis must be among {allowed}")
    factors = lhs.wide_scales * rhs.wide_scales / output.wide_scales
    ctx.set_output(0, output.stored(rescaled(sums, factors, axis)))


@register_kernel("UniformQuantizedDot")
def uniform_dot(ctx: XlaOpKernelContext) -> None:
    x, y = ctx.input("lhs"), ctx.input("rhs")
    ctx.expect(x.rank == y.rank == 2, f"needs matrices, not {x.shape} and {y.shape}")
    lhs, rhs = _factors(ctx, 1)
    _set_contraction(ctx, lhs, rhs, ctx.builder.dot(lhs.centred(x), rhs.centred(y)), 1)


@register_kernel("UniformQuantizedConvolution")
def uniform_convolution(ctx: XlaOpKernelContext) -> None:
    x, y = ctx.input("lhs"), ctx.input("rhs")
    ctx.expect(x.rank == y.rank > 2, f"needs one rank above 2, not {x.shape} and {y.shape}")
    numbers = _convolution_numbers(ctx, x.rank)
    lhs, rhs = _factors(ctx, numbers.kernel_output_feature)
    sizes = [x.dims[axis] for axis in numbers.input_spatial]
    window = _window(ctx, sizes, [y.dims[axis] for axis in numbers.kernel_spatial])
    groups = ctx.attr("feature_group_count"), ctx.attr("batch_group_count")
    ctx.expect(min(groups) > 0, "the counts of groups must be positive")
    sums = ctx.builder.convolution(lhs.centred(x), rhs.centred(y), window, numbers, *groups)
    _set_contraction(ctx, lhs, rhs, sums, numbers.output_feature)


def _convolution_numbers(ctx: XlaOpKernelContext, rank: int) -> ConvolutionNumbers:
    proto = uniform_quant_ops_attr_pb2.UniformQuantizedConvolutionDimensionNumbersAttr()
    try:
        proto.ParseFromString(ctx.attr("dimension_numbers").encode(errors="surrogateescape"))
    except DecodeError:
        ctx.fail("dimension_numbers cannot be parsed")
    if not proto.input_spatial_dimensions:
        spatial = tuple(range(2, rank))
        return ConvolutionNumbers(0, 1, spatial, 1, 0, spatial, 0, 1, spatial)
    return ConvolutionNumbers(
        proto.input_batch_dimension,
        proto.input_feature_dimension,
        tuple(proto.input_spatial_dimensions),
        proto.kernel_input_feature_dimension,
        proto.kernel_output_feature_dimension,
        tuple(proto.kernel_spatial_dimensions),
        proto.output_batch_dimension,
        proto.output_feature_dimension,
        tuple(proto.output_spatial_dimensions),
    )


def _window(ctx: XlaOpKernelContext, sizes: Sequence[Dim], taps: Sequence[Dim]) -> list[WindowDim]:
    count, padding, explicit = len(sizes), ctx.attr("padding"), ctx.attr("explicit_padding")
    ctx.expect(padding in ("SAME", "VALID", "EXPLICIT"), f"there is no padding {padding!r}")
    length = 2 * count * (padding == "EXPLICIT")
    is_valid = len(explicit) == length and min(explicit, default=0) >= 0
    ctx.expect(is_valid, f"explicit_padding must have {length} sizes, not {explicit}")
    steps = []
    for name in "window_strides", "lhs_dilation", "rhs_dilation":
        steps.append(ctx.attr(name) or [1] * count)
        ctx.expect(len(steps[-1]) == count and min(steps[-1]) > 0, f"{name} needs {count} steps")
    window = []
    for i, (size, tap_count, stride, *dilations) in enumerate(
        zip(sizes, taps, *steps, strict=True)
    ):
        low, high = explicit[2 * i : 2 * i + 2] or (0, 0)
        w = WindowDim(tap_count, stride, low, high, *dilations)
        if padding == "SAME":
            dilated = size + dims.maximum(size - 1, 0) * (w.base_dilation - 1)
            reach = (dims.ceildiv(dilated, stride) - 1) * stride + windows.span(w)
            total = dims.maximum(reach - dilated, 0)
            w = w._replace(padding_low=total // 2, padding_high=total - total // 2)
        window.append(w)
    return window
