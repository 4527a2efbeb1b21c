"""Ops that read at positions given by data."""

from __future__ import annotations

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import indexing


def ignores_bad_indices(ctx: XlaOpKernelContext) -> bool:
    policy: str = ctx.attr("bad_indices_policy")
    is_known = policy in ("", "DEFAULT", "ERROR", "IGNORE")
    ctx.expect(is_known, f"there is no bad_indices_policy {policy!r}")
    return policy == "IGNORE"


def _batch_dims(ctx: XlaOpKernelContext) -> int:
    count, rank = ctx.attr("batch_dims"), ctx.input("indices").rank
    ctx.expect(-rank <= count <= rank, f"batch_dims is {count}, but the indices have rank {rank}")
    return count + rank if count < 0 else count


def _gather(ctx: XlaOpKernelContext, x: XlaOp, axis: int, batch_dims: int) -> None:
    indices = ctx.input("indices")
    ctx.expect(batch_dims <= axis < x.rank, f"cannot gather along axis {axis} of {x.shape}")
    work = dims.product(indexing.replaced(x.dims, axis, *indices.dims[batch_dims:]))
    known = ctx.try_constant(indices)
    lowest_limit = dims.bounds(x.dims[axis])[0]
    if known is None or (known < 0).any() or (known >= lowest_limit).any():
        indexing.check_indices(indices, x.dims[axis], work=work)
    ctx.set_output(0, indexing.take(x, indices, axis, batch_dims))


@register_kernel("Gather")
def gather(ctx: XlaOpKernelContext) -> None:
    _gather(ctx, ctx.input("params"), 0, 0)


@register_kernel("GatherV2")
def gather_v2(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("params")
    ctx.expect_rank(0, "axis")
    _gather(ctx, x, ctx.axis(ctx.constant_int("axis"), x.rank), _batch_dims(ctx))


@register_kernel("ResourceGather")
def resource_gather(ctx: XlaOpKernelContext) -> None:
    ctx.expect(ctx.attr("batch_dims") >= 0, "batch_dims must not be negative")
    batch_dims = _batch_dims(ctx)
    _gather(ctx, ctx.read_variable("resource"), batch_dims, batch_dims)


@register_kernel("GatherNd", "ResourceGatherNd")
def gather_nd(ctx: XlaOpKernelContext) -> None:
    b, points, is_tensor = ctx.builder, ctx.input("indices"), ctx.op_type == "GatherNd"
    x = ctx.input("params") if is_tensor else ctx.read_variable("resource")
    ctx.expect(x.rank > 0 and points.rank > 0, "params and indices must be at least vectors")
    depth = ctx.constant_size(points.dims[-1], "the last size of indices")
    points, count = b.refine(points, (*points.dims[:-1], depth)), dims.product(points.dims[:-1])
    ctx.expect(depth <= x.rank, f"{x.shape} has fewer than {depth} axes")
    b.require(dims.maximum(x.shape.size - 1, -count), "cannot gather from an empty tensor")
    if not depth:
        ctx.set_output(0, b.broadcast(x, points.dims[:-1]))
        return
    found = indexing.take_points(x, points, range(depth))
    if is_tensor and ignores_bad_indices(ctx):
        limits = b.broadcast(b.size_vector(x.dims[:depth], dtypes.S64), points.dims[:-1])
        inside = (points >= 0) & (points.astype(dtypes.S64) < limits)
        inside = b.reduce_with("and", inside, [points.rank - 1])
        found = b.select(b.broadcast_in_dim(inside, found.dims, range(inside.rank)), found, 0)
    else:
        indexing.check_points(points, x.dims[:depth])
    ctx.set_output(0, found)
