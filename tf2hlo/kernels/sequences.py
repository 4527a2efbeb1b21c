"""Ops that make a tensor from scalars and sizes."""

from __future__ import annotations

import math

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape

_WRONG_WAY = "delta must lead from start to limit: "


@register_kernel("Fill")
def fill(ctx: XlaOpKernelContext) -> None:
    b = ctx.builder
    sizes = ctx.shape_input("dims") if ctx.input("dims").rank else ctx.sizes("dims")
    value = b.reshape(ctx.input("value"), [])
    ctx.require_allocatable(sizes, value.dtype)
    ctx.set_output(0, b.broadcast(value, sizes))


@register_kernel("Empty")
def empty(ctx: XlaOpKernelContext) -> None:
    sizes, dtype = ctx.shape_input("shape"), ctx.attr("dtype")
    ctx.require_allocatable(sizes, dtype)
    ctx.set_output(0, ctx.builder.full(sizes, 0, dtype))


@register_kernel("OnesLike")
def ones_like(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, ctx.builder.full_like(ctx.input(0), 1))


@register_kernel("Range")
def range_(ctx: XlaOpKernelContext) -> None:
    b = ctx.builder
    start, limit, delta = (b.reshape(x, []) for x in ctx.inputs())
    if dtypes.is_integer(start.dtype):
        count = _integer_steps(ctx, *map(ctx.size, (start, limit, delta)))
    else:
        count = _float_steps(ctx, start, limit, delta)
    ctx.require_allocatable([count], start.dtype)
    values = b.iota(Shape(start.dtype, (count,)))
    if ctx.try_constant(delta) != 1:
        values *= delta
    if dtypes.is_float(start.dtype) or ctx.try_constant(start) != 0:
        values += start
    ctx.set_output(0, values)


def _integer_steps(ctx: XlaOpKernelContext, start: Dim, limit: Dim, delta: Dim) -> Dim:
    span = limit - start
    upwards, downwards = dims.minimum(delta - 1, span), dims.minimum(-delta - 1, -span)
    if dims.at_least(delta, 0):
        constraint, distance = upwards, span
    elif dims.at_least(0, delta):
        constraint, distance = downwards, -span
    else:
        constraint, distance = dims.maximum(upwards, downwards), dims.maximum(span, -span)
    ctx.builder.require(constraint, _WRONG_WAY, "range(", start, ", ", limit, ", ", delta, ")")
    return dims.ceildiv(dims.maximum(distance, 0), dims.maximum(delta, -delta, 1))


def _float_steps(ctx: XlaOpKernelContext, start: XlaOp, limit: XlaOp, delta: XlaOp) -> Dim:
    b = ctx.builder
    steps = b.ceil(abs((limit - start) / delta)).astype(dtypes.F64)
    leads = ((delta > 0) & (start <= limit)) | ((delta < 0) & (start >= limit))
    valid = leads & (steps < math.ldexp(1, 63))
    if not ctx.try_constant(valid):
        b.check(valid, _WRONG_WAY, "range(", start, ", ", limit, ", ", delta, ")")
    return dims.maximum(ctx.size(b.select(valid, steps, 0).astype(dtypes.S64)), 0)


@register_kernel("LinSpace")
def lin_space(ctx: XlaOpKernelContext) -> None:
    b, start, stop, count = ctx.builder, ctx.input("start"), ctx.input("stop"), ctx.size("num")
    ctx.expect_rank(0, "start", "stop", "num")
    b.require(count - 1, "num must be positive, not ", count)
    ctx.require_allocatable([count], start.dtype)
    index = b.iota(Shape(dtypes.S64, (count,)))
    values = start + (stop - start) / (count - 1) * index.astype(start.dtype)
    ctx.set_output(0, b.select(index.eq(0), start, b.select(index.eq(count - 1), stop, values)))


@register_kernel("OneHot")
def one_hot(ctx: XlaOpKernelContext) -> None:
    b, indices, depth = ctx.builder, ctx.input("indices"), ctx.size("depth")
    on, off = ctx.input("on_value"), ctx.input("off_value")
    ctx.expect_rank(0, "depth", "on_value", "off_value")
    b.require(depth, "the depth ", depth, " is negative")
    axis = ctx.axis(ctx.attr("axis"), indices.rank + 1)
    sizes = (*indices.dims[:axis], dims.maximum(depth, 0), *indices.dims[axis:])
    ctx.require_allocatable(sizes, on.dtype)
    wide = np.promote_types(indices.dtype, dtypes.S32)
    others = [other for other in range(len(sizes)) if other != axis]
    hot = b.broadcast_in_dim(indices.astype(wide), sizes, others).eq(
        b.iota(Shape(wide, sizes), axis)
    )
    ctx.set_output(0, b.select(hot, on, off))
