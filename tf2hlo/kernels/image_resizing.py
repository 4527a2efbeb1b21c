"""Resizing of images, one axis at a time. Coordinates are computed in float32, as TF's are."""

from __future__ import annotations

from collections.abc import Sequence

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.shapes import counted_sizes
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.op import XlaOp
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing

_HEIGHT, _WIDTH = 1, 2


def _resized_dims(ctx: XlaOpKernelContext, x: XlaOp, sizes: Sequence[Dim]) -> tuple[Dim, ...]:
    ctx.expect(x.rank == 4, f"{x.shape} is not a batch of images")
    both = ctx.attr("align_corners") and ctx.attr("half_pixel_centers")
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


def _coordinates(ctx: XlaOpKernelContext, old: Dim, new: Dim) -> XlaOp:
    """Where each new pixel lies on the old axis."""
    b = ctx.builder
    corner = dims.clamp(0, new - 1, 1) if ctx.attr("align_corners") else 0
    scale = b.scalar(old - corner, dtypes.F32) / (new - corner)
    pixels = b.iota(Shape(dtypes.F32, (new,)))
    return (pixels + 0.5 if ctx.attr("half_pixel_centers") else pixels) * scale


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
    b, x, original = ctx.builder, ctx.input("grads"), ctx.input("original_image")
    ctx.expect(original.rank == 4, f"{original.shape} is not a batch of images")
    sizes = _resized_dims(ctx, x, original.dims[1:3])
    for axis in (_HEIGHT, _WIDTH):
        before, after, weight = _neighbours(ctx, sizes[axis], x.dims[axis])
        total = b.full(indexing.replaced(x.dims, axis, sizes[axis]), 0, x.dtype)
        total = indexing.put(total, before, b.mul(x, 1 - weight, [axis]), "add", axis)
        x = indexing.put(total, after, b.mul(x, weight, [axis]), "add", axis)
    ctx.set_output(0, x.astype(original.dtype))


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
