"""Ops that repeat a tensor, and the axes that a broadcast's gradient is summed over."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

import numpy as np

from tf2hlo.expression import Region
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.shapes import counted_sizes
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.lib.arithmetic import widen

# For each result of BroadcastGradientArgs whose length varies: the operand's size on every axis
# along which it may have been stretched.
_STRETCHED: weakref.WeakKeyDictionary[Instruction, dict[int, Dim]] = weakref.WeakKeyDictionary()
_MOST_UNNAMED_EXTENTS = 6  # The expression for their product grows exponentially.


@register_kernel("BroadcastTo")
def broadcast_to(ctx: XlaOpKernelContext) -> None:
    x, sizes = ctx.input("input"), ctx.shape_input("shape")
    ctx.expect(x.rank <= len(sizes), f"cannot broadcast {x.shape} to the lower rank {len(sizes)}")
    ctx.require_allocatable(sizes, x.dtype)
    ctx.set_output(0, ctx.builder.broadcast_to(x, sizes))


@register_kernel("Tile")
def tile(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("input")
    multiples = counted_sizes(ctx, "multiples", x.rank)
    for times in multiples:
        ctx.builder.require(times, "the multiple ", times, " is negative")
    sizes = [size * times for size, times in zip(x.dims, multiples, strict=True)]
    ctx.require_allocatable(sizes, x.dtype)
    spread: list[Dim] = []
    places = []
    for size, times in zip(x.dims, multiples, strict=True):
        spread += [size * times] if 1 in (size, times) else [times, size]
        places.append(len(spread) - 1)
    ctx.set_output(0, ctx.builder.reshape(ctx.builder.broadcast_in_dim(x, spread, places), sizes))


def broadcast_constraint(a: Dim, b: Dim) -> Dim:
    """At least zero exactly when the sizes broadcast together."""
    if a == b or 1 in (a, b):
        return 0
    return dims.maximum(dims.equality(a, b), dims.equality(a, 1), dims.equality(b, 1))


def _aligned_shapes(ctx: XlaOpKernelContext) -> list[list[Dim]]:
    """The two shapes at one rank, checked to broadcast together."""
    shapes = [ctx.shape_input(0), ctx.shape_input(1)]
    shapes = [[1] * (max(map(len, shapes)) - len(sizes)) + sizes for sizes in shapes]
    for a, b in zip(*shapes, strict=True):
        fits = broadcast_constraint(a, b)
        ctx.builder.require(fits, "incompatible shapes: cannot broadcast ", a, " with ", b)
    return shapes


@register_kernel("BroadcastArgs")
def broadcast_args(ctx: XlaOpKernelContext) -> None:
    sizes = ctx.builder.broadcast_dims(*_aligned_shapes(ctx))
    ctx.set_output(0, ctx.builder.size_vector(sizes, ctx.output_dtype(0)))


@register_kernel("BroadcastGradientArgs")
def broadcast_gradient_args(ctx: XlaOpKernelContext) -> None:
    """Each operand's axes of size 1, or none if the two shapes are equal."""
    b, shapes, dtype = ctx.builder, _aligned_shapes(ctx), ctx.output_dtype(0)
    gaps = [gap for x, y in zip(*shapes, strict=True) if x != y for gap in (x - y, y - x)]
    differ = dims.maximum(0, *gaps) if ctx.input(0).dims == ctx.input(1).dims else 1
    for number, (own, other) in enumerate([shapes, shapes[::-1]]):
        counts = [_one_if_listed(size, differ) for size in own]
        if all(isinstance(count, int) for count in counts):
            ctx.set_output(number, np.flatnonzero([count == 1 for count in counts]).astype(dtype))
            continue
        pieces = [b.full([count], axis, dtype) for axis, count in enumerate(counts) if count != 0]
        axes = b.concatenate(pieces, 0)
        _STRETCHED[axes.instruction] = {
            axis: size
            for axis, size in enumerate(own)
            if counts[axis] == 1 or (counts[axis] != 0 and other[axis] not in (1, size))
        }
        ctx.set_output(number, axes)


def _one_if_listed(size: Dim, differ: Dim) -> Dim:
    if differ == 0 or dims.compare(size, 1) is False:
        return 0
    return dims.maximum(0, dims.minimum(size, 2 - size, differ))


def stretched_axes(ctx: XlaOpKernelContext, axes: XlaOp) -> dict[int, Dim] | None:
    """What `sum_stretched` needs, if these are run-time axes from BroadcastGradientArgs."""
    found = axes.instruction
    if isinstance(found, hlo.Refine):  # Its length has been given a name.
        found = found.operand
    if not (isinstance(found, hlo.Binary) and found.op == "add"):
        return _STRETCHED.get(found)
    # The gradient of Einsum shifts the axes to where its ellipsis starts.
    for shift, shifted in (found.operands, found.operands[::-1]):
        if shifted in _STRETCHED and isinstance(shift, hlo.Broadcast):
            offset = ctx.try_constant(XlaOp(ctx.builder, shift.operand))
            if offset is not None and offset.size == 1:
                return {axis + offset.item(): size for axis, size in _STRETCHED[shifted].items()}
    return None


def sum_stretched(b: Region, x: XlaOp, stretched: dict[int, Dim], keep_dims: bool) -> XlaOp:
    """Sums each of these axes whose given size is 1, be it only at run time.

    A rank cannot vary, so an axis that only the run decides on stays in the result. Gradients
    reshape it next.
    """
    dtype = x.dtype
    summed = [axis for axis, size in stretched.items() if size == 1]
    x = widen(x) if stretched else x
    if summed:
        x = b.reduce_with("add", x, summed, keep_dims=True)
    sizes: Sequence[Dim] = [stretched.get(axis, size) for axis, size in enumerate(x.dims)]
    if tuple(sizes) != x.dims:
        # The window is a whole axis where the size is 1, and one element where it is not.
        extents = [old - new + 1 for old, new in zip(x.dims, sizes, strict=True)]
        if sum(not isinstance(extent, int) for extent in extents) > _MOST_UNNAMED_EXTENTS:
            extents = [b.shortened(extent, 2) for extent in extents]
        window = [hlo.WindowDim(extent) for extent in extents]
        x = b.refine(b.reduce_window(x, 0, "add", window), sizes)
    if not keep_dims:
        sizes = [size for axis, size in enumerate(sizes) if axis not in summed]
    return b.reshape(x, sizes).astype(dtype)
