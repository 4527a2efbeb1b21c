"""Ops that add borders, and those that move blocks between space and the batch or the depth."""

from __future__ import annotations

from collections.abc import Sequence

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.windows import in_any_format
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.indexing import pad_in_dim


def _borders(ctx: XlaOpKernelContext, key: str, count: int) -> list[tuple[Dim, Dim]]:
    """The amounts before and after each of `count` axes."""
    given = ctx.input(key)
    ctx.expect(given.rank == 2, f"{key} must be a matrix, not {given.shape}")
    amounts = ctx.sizes(ctx.builder.refine(given, [count, 2]))
    for amount in amounts:
        ctx.builder.require(amount, f"{key} must not be negative, but one is ", amount)
    amounts = [dims.maximum(amount, 0) for amount in amounts]
    return list(zip(amounts[::2], amounts[1::2], strict=True))


@register_kernel("Pad", "PadV2")
def pad(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("input")
    value = ctx.input("constant_values") if ctx.op_type == "PadV2" else 0
    padded = ctx.builder.pad(x, value, _borders(ctx, "paddings", x.rank))
    ctx.require_allocatable(padded.dims, x.dtype)
    ctx.set_output(0, padded)


def _mirror_offset(ctx: XlaOpKernelContext, size: Dim, low: Dim, high: Dim) -> int:
    """How far inside the edge the mirrored elements begin."""
    offset, widest = int(ctx.attr("mode") == "REFLECT"), dims.maximum(low, high)
    ctx.builder.require(size - offset - widest, "cannot mirror ", widest, " of ", size, " elements")
    return offset


@register_kernel("MirrorPad")
def mirror_pad(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input("input"), ctx.builder
    for axis, (low, high) in enumerate(_borders(ctx, "paddings", x.rank)):
        size = x.dims[axis]
        offset = _mirror_offset(ctx, size, low, high)
        if (low, high) != (0, 0):
            before = b.slice_in_dim(x, offset, offset + low, axis)
            after = b.slice_in_dim(x, size - offset - high, size - offset, axis)
            x = b.concatenate([b.reverse(before, [axis]), x, b.reverse(after, [axis])], axis)
    ctx.set_output(0, x)


@register_kernel("MirrorPadGrad")
def mirror_pad_grad(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input("input"), ctx.builder
    for axis, (low, high) in enumerate(_borders(ctx, "paddings", x.rank)):
        size = x.dims[axis] - low - high
        b.require(size - 1, "the paddings must total less than the size ", x.dims[axis])
        offset = _mirror_offset(ctx, size, low, high)
        if (low, high) != (0, 0):
            before = b.reverse(b.slice_in_dim(x, 0, low, axis), [axis])
            after = b.reverse(b.slice_in_dim(x, low + size, x.dims[axis], axis), [axis])
            x = (
                b.slice_in_dim(x, low, low + size, axis)
                + pad_in_dim(before, 0, offset, size - offset - low, axis)
                + pad_in_dim(after, 0, size - offset - high, offset, axis)
            )
    ctx.set_output(0, x)


def _divided(ctx: XlaOpKernelContext, size: Dim, block: Dim) -> Dim:
    ctx.builder.require(-(size % block), "the size ", size, " is not a multiple of ", block)
    return size // block


def _rearranged(
    x: XlaOp, split: Sequence[Dim], order: Sequence[int], merged: Sequence[Dim]
) -> XlaOp:
    b = x.builder
    return b.reshape(b.transpose(b.reshape(x, split), order), merged)


def _block_shape(ctx: XlaOpKernelContext, x: XlaOp) -> list[Dim]:
    if ctx.has_attr("block_size"):
        ctx.expect(x.rank == 4, f"{x.shape} is not a batch of images")
        return [ctx.attr("block_size")] * 2
    blocks = ctx.shape_input("block_shape")
    ctx.expect(len(blocks) < x.rank, f"{x.shape} has fewer than {len(blocks)} spatial axes")
    for block in blocks:
        ctx.builder.require(block - 1, "a block size must be positive, not ", block)
    return blocks


@register_kernel("SpaceToBatch", "SpaceToBatchND")
def space_to_batch(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("input")
    blocks = _block_shape(ctx, x)
    count, rest = len(blocks), x.dims[1 + len(blocks) :]
    x = ctx.builder.pad(x, 0, [(0, 0), *_borders(ctx, "paddings", count), *[(0, 0)] * len(rest)])
    ctx.require_allocatable(x.dims, x.dtype)
    grid = [_divided(ctx, x.dims[1 + axis], block) for axis, block in enumerate(blocks)]
    pairs = [size for pair in zip(grid, blocks, strict=True) for size in pair]
    end = 1 + 2 * count
    order = [*range(2, end, 2), 0, *range(1, end, 2), *range(end, end + len(rest))]
    batch = x.dims[0] * dims.product(blocks)
    ctx.set_output(0, _rearranged(x, [x.dims[0], *pairs, *rest], order, [batch, *grid, *rest]))


@register_kernel("BatchToSpace", "BatchToSpaceND")
def batch_to_space(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("input")
    blocks = _block_shape(ctx, x)
    count = len(blocks)
    grid, rest = x.dims[1 : 1 + count], x.dims[1 + count :]
    batch = _divided(ctx, x.dims[0], dims.product(blocks))
    pairs = [place for axis in range(count) for place in (count + 1 + axis, axis)]
    order = [count, *pairs, *range(1 + 2 * count, count + x.rank)]
    spatial = [size * block for size, block in zip(grid, blocks, strict=True)]
    x = _rearranged(x, [*blocks, batch, *grid, *rest], order, [batch, *spatial, *rest])
    for axis, (low, high) in enumerate(_borders(ctx, "crops", count), 1):
        x = ctx.builder.slice_in_dim(x, low, x.dims[axis] - high, axis)
    ctx.set_output(0, x)


@register_kernel("SpaceToDepth", "DepthToSpace")
def move_depth(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, in_any_format(ctx, lambda x: _with_moved_depth(ctx, x)))


def _with_moved_depth(ctx: XlaOpKernelContext, x: XlaOp) -> XlaOp:
    b, block, layout = ctx.builder, ctx.attr("block_size"), ctx.attr("data_format")[:4]
    ctx.expect(layout in ("NHWC", "NCHW"), f"the data format {layout} is not supported")
    ctx.expect(x.rank == 4, f"{x.shape} is not a batch of images")
    x = b.transpose(x, map(layout.index, "NHWC"))
    batch, height, width, depth = x.dims
    if ctx.op_type == "SpaceToDepth":
        height, width = _divided(ctx, height, block), _divided(ctx, width, block)
        split = [batch, height, block, width, block, depth]
        merged = [batch, height, width, depth * block**2]
    else:
        depth = _divided(ctx, depth, block**2)
        split = [batch, height, width, block, block, depth]
        merged = [batch, height * block, width * block, depth]
    x = _rearranged(x, split, [0, 1, 3, 2, 4, 5], merged)
    return b.transpose(x, map("NHWC".index, layout))
