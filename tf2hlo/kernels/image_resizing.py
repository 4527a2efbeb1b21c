"""Resizing of images, one axis at a time. Coordinates are computed in float32, as TF's are."""

from __future__ import annotations

from collections.abc import Sequence

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.shapes import counted_sizes
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing, resampling
from tf2hlo.xla.lib.arithmetic import all_true
from tf2hlo.xla.lib.resampling import Taps

_HEIGHT, _WIDTH = 1, 2
_CUBIC_STEPS = 1024  # TF reads bicubic weights from a table with so many steps to a pixel.


def _flag(ctx: XlaOpKernelContext, name: str) -> bool:
    return ctx.has_attr(name) and ctx.attr(name)


def _resized_dims(ctx: XlaOpKernelContext, x: XlaOp, sizes: Sequence[Dim]) -> tuple[Dim, ...]:
    ctx.expect(x.rank == 4, f"{x.shape} is not a batch of images")
    both = _flag(ctx, "align_corners") and _flag(ctx, "half_pixel_centers")
    ctx.expect(not both, "align_corners and half_pixel_centers exclude each other")
    for size in (*x.dims[1:3], *sizes):
        ctx.builder.require(size - 1, "a height or width must be positive, not ", size)
    if not ctx.op_type.endswith("Grad"):
        ctx.builder.require(x.dims[3] - 1, "an image needs a channel")
    resized = (x.dims[0], *sizes, x.dims[3])
    ctx.require_allocatable(resized, ctx.output_dtype(0))
    return resized


def _asked_dims(ctx: XlaOpKernelContext, x: XlaOp) -> tuple[Dim, ...]:
    return _resized_dims(ctx, x, counted_sizes(ctx, "size", 2))


def _original_dims(ctx: XlaOpKernelContext, dy: XlaOp) -> tuple[Dim, ...]:
    original = ctx.input("original_image")
    ctx.expect(original.rank == 4, f"{original.shape} is not a batch of images")
    return _resized_dims(ctx, dy, original.dims[1:3])


def _spanned(ctx: XlaOpKernelContext, old: Dim, new: Dim) -> tuple[Dim, Dim]:
    """The lengths on the old and the new axis that match each other."""
    corner = dims.clamp(0, new - 1, 1) if ctx.attr("align_corners") else 0
    return old - corner, new - corner


def _scale(ctx: XlaOpKernelContext, old: Dim, new: Dim) -> XlaOp:
    old, new = _spanned(ctx, old, new)
    return ctx.builder.scalar(old, dtypes.F32) / new


def _coordinates(ctx: XlaOpKernelContext, old: Dim, new: Dim) -> XlaOp:
    """Where each new pixel lies on the old axis."""
    pixels = ctx.builder.iota(Shape(dtypes.F32, (new,)))
    return (pixels + 0.5 if ctx.attr("half_pixel_centers") else pixels) * _scale(ctx, old, new)


def _nearest(ctx: XlaOpKernelContext, old: Dim, new: Dim) -> XlaOp:
    b, at = ctx.builder, _coordinates(ctx, old, new)
    return b.min((b.round(at) if ctx.attr("align_corners") else at).astype(dtypes.S32), old - 1)


def _neighbours(ctx: XlaOpKernelContext, old: Dim, new: Dim) -> tuple[XlaOp, XlaOp, XlaOp]:
    """The old pixels before and after each new one, and the weight of the second."""
    b, at = ctx.builder, _coordinates(ctx, old, new)
    if ctx.attr("half_pixel_centers"):
        at -= 0.5
    before, after = (b.clamp(0, x.astype(dtypes.S32), old - 1) for x in (b.floor(at), b.ceil(at)))
    return before, after, at - b.floor(at)


@register_kernel("ResizeBilinear")
def resize_bilinear(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("images").astype(dtypes.F32)
    sizes = _asked_dims(ctx, x)
    for axis in (_WIDTH, _HEIGHT) if sizes != x.dims else ():
        before, after, weight = _neighbours(ctx, x.dims[axis], sizes[axis])
        first, second = indexing.take(x, before, axis), indexing.take(x, after, axis)
        x = first + ctx.builder.mul(second - first, weight, [axis])
    ctx.set_output(0, x)


@register_kernel("ResizeBilinearGrad")
def resize_bilinear_grad(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input("grads")
    sizes = _original_dims(ctx, x)
    for axis in (_HEIGHT, _WIDTH):
        before, after, weight = _neighbours(ctx, sizes[axis], x.dims[axis])
        total = b.full(indexing.replaced(x.dims, axis, sizes[axis]), 0, x.dtype)
        total = indexing.put(total, before, b.mul(x, 1 - weight, [axis]), "add", axis)
        x = indexing.put(total, after, b.mul(x, weight, [axis]), "add", axis)
    ctx.set_output(0, x.astype(ctx.output_dtype(0)))


@register_kernel("ResizeNearestNeighbor")
def resize_nearest(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("images")
    sizes = _asked_dims(ctx, x)
    for axis in (_WIDTH, _HEIGHT):
        x = indexing.take(x, _nearest(ctx, x.dims[axis], sizes[axis]), axis)
    ctx.set_output(0, x)


@register_kernel("ResizeNearestNeighborGrad")
def resize_nearest_grad(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("grads")
    sizes = _asked_dims(ctx, x)
    for axis in (_HEIGHT, _WIDTH):
        zeros = ctx.builder.full(indexing.replaced(x.dims, axis, sizes[axis]), 0, x.dtype)
        x = indexing.put(zeros, _nearest(ctx, sizes[axis], x.dims[axis]), x, "add", axis)
    ctx.set_output(0, x)


def _area_taps(ctx: XlaOpKernelContext, axis: int, old: Dim, new: Dim) -> Taps:
    """Each old pixel counts by how much of it the new one covers."""
    b, scale, (length, parts) = ctx.builder, _scale(ctx, old, new), _spanned(ctx, old, new)
    count = dims.maximum(dims.ceildiv(length, parts) + dims.minimum(length % parts, 1), 1)
    numbers = b.iota(Shape(dtypes.F32, (new, count)))
    start, end = numbers * scale, (numbers + 1) * scale
    pixels = b.floor(start) + indexing.positions(numbers, 1, dtypes.F32)
    covered = b.min(pixels + 1, end) - b.max(pixels, start)
    covered = b.select((pixels < start) & (pixels + 1 > end), scale, covered)
    return Taps(resampling.clamped(pixels, old), covered / scale, (pixels < end) | scale.eq(0))


def _bicubic_taps(ctx: XlaOpKernelContext, axis: int, old: Dim, new: Dim) -> Taps:
    """Beyond the border, pixels count for nothing with half_pixel_centers, and else repeat."""
    b, at, centred = ctx.builder, _coordinates(ctx, old, new), ctx.attr("half_pixel_centers")
    at = at - 0.5 if centred else at
    pixels = resampling.consecutive(b.floor(at) - 1, 4)
    fraction = b.round_even((at - b.floor(at)) * _CUBIC_STEPS) / _CUBIC_STEPS
    distances = abs(resampling.consecutive(-1 - fraction, 4))
    weights = resampling.keys_cubic(-0.5 if centred else -0.75).weight(distances)
    if centred:
        weights = resampling.normalised(b.select((pixels >= 0) & (pixels < old), weights, 0))
    return Taps(resampling.clamped(pixels, old), weights)


def _filter_taps(ctx: XlaOpKernelContext, axis: int, old: Dim, new: Dim) -> Taps:
    """A new pixel whose centre lies outside the old image is zero."""
    b, name = ctx.builder, ctx.attr("kernel_type").lower()
    ctx.expect(name in resampling.FILTERS, f"there is no kernel_type {name!r}")
    radius, weight = resampling.FILTERS[name]
    scale, shift = (b.refine(ctx.input(key), [2]) for key in ("scale", "translation"))
    b.check(all_true(scale > 0), "the scale must be positive")
    scale, shift = (indexing.index_in_dim(x, axis - _HEIGHT, 0) for x in (scale, shift))
    step = 1 / scale
    stretch = b.max(step, 1) if ctx.attr("antialias") else b.scalar(1, dtypes.F32)
    reach = stretch * radius
    count = dims.clamp(1, ctx.size(b.min(b.ceil(reach) * 2 + 1, old).astype(dtypes.S64)), old)
    at = (b.iota(Shape(dtypes.F32, (new, count))) + 0.5) * step - step * shift
    is_inside = (at >= 0) & (at <= old)
    first = b.select(is_inside, b.clamp(0, b.ceil(at - reach - 0.5), old - 1), 0)
    last = b.clamp(0, b.floor(at + reach - 0.5), old - 1)
    pixels = first + indexing.positions(at, 1, dtypes.F32)
    weights = weight(abs((pixels + 0.5 - at) * (1 / stretch)))
    weights = resampling.normalised(b.select(is_inside & (pixels <= last), weights, 0))
    used = weights.ne(0) if ctx.op_type.endswith("Grad") else pixels < old
    return Taps(resampling.clamped(pixels, old), weights, used)


_TAPS = {
    "ResizeArea": _area_taps,
    "ResizeBicubic": _bicubic_taps,
    "ScaleAndTranslate": _filter_taps,
}


@register_kernel(*_TAPS)
def resample(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("images").astype(dtypes.F32)
    sizes = _asked_dims(ctx, x)
    for axis in (_HEIGHT, _WIDTH):
        x = resampling.resample(x, _TAPS[ctx.op_type](ctx, axis, x.dims[axis], sizes[axis]), axis)
    ctx.set_output(0, x)


@register_kernel("ResizeBicubicGrad", "ScaleAndTranslateGrad")
def resample_gradient(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("grads")
    sizes = _original_dims(ctx, x)
    for axis in (_HEIGHT, _WIDTH):
        taps = _TAPS[ctx.op_type.removesuffix("Grad")](ctx, axis, sizes[axis], x.dims[axis])
        x = resampling.resample_transposed(x, taps, axis, sizes[axis])
    ctx.set_output(0, x.astype(ctx.output_dtype(0)))
