"""Ops that read images at coordinates given by data: crops and projective transforms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.shapes import counted_sizes
from tf2hlo.kernels.windows import expect_rank
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing
from tf2hlo.xla.lib.arithmetic import all_true

# A grid is an array over the result's batch, rows and columns.
_GRID_AXES = (0, 1, 2)


def _pixel_numbers(sizes: Sequence[Dim], image: XlaOp, y: XlaOp, x: XlaOp) -> XlaOp:
    """Row-major numbers from grids of whole coordinates."""
    dtype = indexing.index_type(dims.product(sizes))
    image, y, x = (part.astype(dtypes.S32).astype(dtype) for part in (image, y, x))
    return (image * sizes[1] + y) * sizes[2] + x


def _pixels(images: XlaOp, image: XlaOp, y: XlaOp, x: XlaOp) -> XlaOp:
    """Coordinates outside the image give some other pixel."""
    rows = images.builder.reshape(images, (dims.product(images.dims[:3]), images.dims[3]))
    return indexing.take(rows, _pixel_numbers(images.dims, image, y, x))


def _over_channels(grid: XlaOp, channels: Dim) -> XlaOp:
    return grid.builder.broadcast_in_dim(grid, (*grid.dims, channels), _GRID_AXES)


def _require_positive(ctx: XlaOpKernelContext, sizes: Sequence[Dim]) -> None:
    for size in sizes:
        ctx.builder.require(size - 1, "a height or width must be positive, not ", size)


class _Side(NamedTuple):
    """Grids of where the crops lie along one axis."""

    at: XlaOp
    before: XlaOp
    after: XlaOp
    fraction: XlaOp


class _Crops:
    def __init__(
        self, ctx: XlaOpKernelContext, image_sizes: Sequence[Dim], crop_sizes: Sequence[Dim]
    ) -> None:
        b, boxes, owners = ctx.builder, ctx.input("boxes"), ctx.input("box_ind")
        _require_positive(ctx, [*image_sizes[1:3], *crop_sizes])
        count, self.ctx, self.image_sizes = owners.shape.size, ctx, image_sizes
        if boxes.rank == 2 and owners.rank == 1:
            fits = dims.minimum(*map(dims.equality, boxes.dims, (count, 4)))
        else:
            fits = -1
        is_empty = -(boxes.shape.size + count)
        b.require(dims.maximum(fits, is_empty), "needs 4 edges and an image for each box")
        self.boxes, owners = b.reshape(boxes, (count, 4)), indexing.flatten(owners)
        self.grid = (count, *crop_sizes)
        ctx.require_allocatable((*self.grid, image_sizes[3]), dtypes.F32)
        if ctx.op_type == "CropAndResize":
            b.check(all_true(b.is_finite(boxes)), "the boxes must be finite")
        exists = all_true((owners >= 0) & (owners < image_sizes[0]))
        cause = "a box's image is not in [0, ", image_sizes[0], ")"
        b.check(exists, *cause, code=ErrorCode.OUT_OF_RANGE)
        if image_sizes[0] == 0 and isinstance(count, int) and count:
            ctx.fail("there are boxes, but no image", ErrorCode.OUT_OF_RANGE)
        self.owners = b.broadcast_in_dim(owners, self.grid, [0])
        (self.y, y_inside), (self.x, x_inside) = self._side(1), self._side(2)
        self.has_pixel = y_inside & x_inside
        self.inside = _over_channels(self.has_pixel, image_sizes[3])

    def _side(self, axis: int) -> tuple[_Side, XlaOp]:
        b, count = self.ctx.builder, self.grid[axis]
        last, gaps = (b.scalar(n - 1, dtypes.F32) for n in (self.image_sizes[axis], count))
        low, high = (indexing.index_in_dim(self.boxes, i, 1) for i in (axis - 1, axis + 1))
        if self.ctx.op_type == "CropAndResizeGradBoxes":  # TF rounds differently there.
            step = (high - low) * (last / gaps)
        else:
            step = (high - low) * last / gaps
        start = b.select(gaps > 0, low * last, (low + high) * 0.5 * last)
        steps = b.iota(Shape(dtypes.F32, (self.grid[0], count)), 1)
        at = b.add(b.mul(steps, b.select(gaps > 0, step, 0), [0]), start, [0])
        parts = at, b.floor(at), b.ceil(at), at - b.floor(at), (at >= 0) & (at <= last)
        *side, inside = (b.broadcast_in_dim(x, self.grid, [0, axis]) for x in parts)
        return _Side(*side), inside

    def nearest(self) -> tuple[XlaOp, XlaOp]:
        return self.ctx.builder.round(self.y.at), self.ctx.builder.round(self.x.at)

    def corners(self) -> list[tuple[XlaOp, XlaOp]]:
        """Top left, top right, bottom left, bottom right."""
        rows, columns = ((side.before, side.after) for side in (self.y, self.x))
        return [(y, x) for y in rows for x in columns]

    def read(self, images: XlaOp, point: tuple[XlaOp, XlaOp]) -> XlaOp:
        return _pixels(images, self.owners, *point).astype(dtypes.F32)

    def fractions(self) -> list[XlaOp]:
        return [_over_channels(side.fraction, self.image_sizes[3]) for side in (self.y, self.x)]


def _mix(first: XlaOp, second: XlaOp, fraction: XlaOp) -> XlaOp:
    return first + (second - first) * fraction


@register_kernel("CropAndResize")
def crop_and_resize(ctx: XlaOpKernelContext) -> None:
    images = ctx.input("image")
    expect_rank(ctx, "the images", images.dims, 4)
    crops = _Crops(ctx, images.dims, counted_sizes(ctx, "crop_size", 2))
    if ctx.attr("method") == "nearest":
        values = crops.read(images, crops.nearest())
    else:
        corners, (down, across) = (
            [crops.read(images, p) for p in crops.corners()],
            crops.fractions(),
        )
        top, bottom = (_mix(corners[i], corners[i + 1], across) for i in (0, 2))
        values = _mix(top, bottom, down)
    ctx.set_output(0, ctx.builder.select(crops.inside, values, ctx.attr("extrapolation_value")))


def _crop_gradients(ctx: XlaOpKernelContext, image_sizes: Sequence[Dim]) -> tuple[_Crops, XlaOp]:
    dy = ctx.input("grads")
    expect_rank(ctx, "grads", dy.dims, 4)
    expect_rank(ctx, "the images", image_sizes, 4)
    crops = _Crops(ctx, image_sizes, dy.dims[1:3])
    return crops, ctx.builder.refine(dy, crops.inside.dims)


@register_kernel("CropAndResizeGradImage")
def crop_image_gradient(ctx: XlaOpKernelContext) -> None:
    b, sizes = ctx.builder, counted_sizes(ctx, "image_size", 4)
    b.require(sizes[0], "the number of images, ", sizes[0], ", is negative")
    crops, dy = _crop_gradients(ctx, sizes)
    ctx.require_allocatable(sizes, dtypes.F32)
    dy = b.select(crops.inside, dy, 0)
    if ctx.attr("method") == "nearest":
        shares = [(crops.nearest(), dy)]
    else:
        down, across = (b.select(crops.inside, x, 0) for x in crops.fractions())
        parts = [x * (y * dy) for y in (1 - down, down) for x in (1 - across, across)]
        shares = list(zip(crops.corners(), parts, strict=True))
    dx = b.full((dims.product(sizes[:3]), sizes[3]), 0, dtypes.F32)
    for point, share in shares:
        dx = indexing.put(dx, _pixel_numbers(sizes, crops.owners, *point), share, "add")
    ctx.set_output(0, b.reshape(dx, sizes).astype(ctx.output_dtype(0)))


@register_kernel("CropAndResizeGradBoxes")
def crop_boxes_gradient(ctx: XlaOpKernelContext) -> None:
    b, images = ctx.builder, ctx.input("image")
    crops, dy = _crop_gradients(ctx, images.dims)
    top_left, top_right, bottom_left, bottom_right = (
        crops.read(images, p) for p in crops.corners()
    )
    down, across = crops.fractions()
    slopes = {
        1: _mix(bottom_left - top_left, bottom_right - top_right, across),
        2: _mix(top_right - top_left, bottom_right - bottom_left, down),
    }
    lows, highs = [], []
    for axis, slope in slopes.items():
        at_pixels = b.select(crops.has_pixel, b.reduce_with("add", slope * dy, [3]), 0)
        moves = b.reduce_with("add", at_pixels, [3 - axis])
        last, gaps = (b.scalar(n - 1, dtypes.F32) for n in (images.dims[axis], dy.dims[axis]))
        offsets = b.select(gaps > 0, b.iota(moves.shape, 1) * (last / gaps), last * 0.5)
        lows.append(b.reduce_with("add", moves * (last - offsets), [1]))
        highs.append(b.reduce_with("add", moves * offsets, [1]))
    ctx.set_output(0, indexing.stack(lows + highs, 1))


def _reflect(at: XlaOp, size: XlaOp) -> XlaOp:
    b, period = at.builder, size * 2
    left = at + period * b.floor(-at / period)
    right = at - period * b.floor(at / period)
    left = b.select(left < -size, left + period, -left - 1)
    return b.select(at < 0, left, b.select(right >= size, period - right - 1, right))


def _wrap(at: XlaOp, size: XlaOp) -> XlaOp:
    b, last = at.builder, size - 1
    left, right = at + size * (b.floor(-at / last) + 1), at - size * b.floor(at / last)
    return b.select(size > 1, b.select(at < 0, left, b.select(at > last, right, at)), 0)


_FILL_MODES = {"REFLECT": _reflect, "WRAP": _wrap, "NEAREST": lambda at, _: at}


@register_kernel("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def projective_transform(ctx: XlaOpKernelContext) -> None:
    b, images = ctx.builder, ctx.input("images")
    method, mode = ctx.attr("interpolation"), ctx.attr("fill_mode")
    ctx.expect(method in ("NEAREST", "BILINEAR"), f"there is no interpolation {method!r}")
    ctx.expect(mode in ("CONSTANT", *_FILL_MODES), f"there is no fill_mode {mode!r}")
    expect_rank(ctx, "the images", images.dims, 4)
    fill = ctx.input("fill_value") if ctx.op_type.endswith("V3") else b.scalar(0, dtypes.F32)
    ctx.expect(fill.rank == 0, "fill_value must be a scalar")
    fill, (batch, height, width, channels) = fill.astype(images.dtype), images.dims
    grid = Shape(dtypes.F32, (batch, *counted_sizes(ctx, "output_shape", 2)))
    _require_positive(ctx, grid.dims[1:])
    ctx.require_allocatable((*grid.dims, channels), images.dtype)
    y, x, is_defined = _project(ctx, grid)
    if mode != "CONSTANT":
        y, x = (
            b.clamp(0, _FILL_MODES[mode](at, b.scalar(size, dtypes.F32)), size - 1)
            for at, size in ((y, height), (x, width))
        )
    # An image with no pixels is all fill, but a gather needs something to read.
    spare = [(0, 1 - dims.minimum(size, 1)) for size in (height, width)]
    images = b.pad(images, 0, [(0, 0), *spare, (0, 0)])

    def read(y: XlaOp, x: XlaOp) -> XlaOp:
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        values = _pixels(images, indexing.positions(y, 0, dtypes.S32), y, x)
        return b.select(_over_channels(inside, channels), values, fill)

    def mix(first: XlaOp, second: XlaOp, at: XlaOp) -> XlaOp:
        near, far = (_over_channels(w, channels) for w in (b.floor(at) + 1 - at, at - b.floor(at)))
        return near * first.astype(dtypes.F32) + far * second.astype(dtypes.F32)

    if method == "NEAREST":
        values = read(b.round(y), b.round(x))
    else:
        top, left = b.floor(y), b.floor(x)
        upper, lower = (mix(read(row, left), read(row, left + 1), x) for row in (top, top + 1))
        values = mix(upper, lower, y).astype(images.dtype)
    ctx.set_output(0, b.select(_over_channels(is_defined, channels), values, fill))


def _project(ctx: XlaOpKernelContext, grid: Shape) -> tuple[XlaOp, XlaOp, XlaOp]:
    """Grids of the row and the column that each pixel comes from, and of whether there is one."""
    b, transforms = ctx.builder, ctx.input("transforms")
    expect_rank(ctx, "transforms", transforms.dims, 2)
    transforms = b.refine(transforms, (transforms.dims[0], 8))
    t = [
        b.broadcast_in_dim(indexing.index_in_dim(transforms, i, 1), grid.dims, [0])
        for i in range(8)
    ]
    y, x = b.iota(grid, 1), b.iota(grid, 2)
    depth = t[6] * x + t[7] * y + 1
    column, row = ((t[i] * x + t[i + 1] * y + t[i + 2]) / depth for i in (0, 3))
    return row, column, depth.ne(0)
