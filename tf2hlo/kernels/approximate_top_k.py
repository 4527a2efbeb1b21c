"""`ApproxTopK`. The result is exact, which meets any target of recall."""

import math

from tf2hlo.expression.origins import evaluate_if_closed
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim


@register_kernel("ApproxTopK")
def approx_top_k(ctx: XlaOpKernelContext) -> None:
    b, x, recall = ctx.builder, ctx.input("input"), ctx.attr("recall_target")
    ctx.expect(0 < recall <= 1, f"recall_target must be in (0, 1], not {recall}")
    axis = ctx.axis(ctx.attr("reduction_dimension"), x.rank)
    count = ctx.attr("k") if ctx.attr("aggregate_to_topk") else _candidates(ctx, x, x.dims[axis])
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], axis
    best = b.untuple(b.top_k(b.transpose(x, order), count, ctx.attr("is_max_k")))
    ctx.set_outputs(b.transpose(y, order) for y in best)


def _candidates(ctx: XlaOpKernelContext, x: XlaOp, length: Dim) -> Dim:
    """How many the op gives without aggregation: whole tiles, and enough for the recall."""
    b, k, recall = ctx.builder, ctx.attr("k"), ctx.attr("recall_target")
    tile, override = 1024 if x.rank == 1 else 128, ctx.attr("reduction_input_size_override")
    if override >= 0:
        cause = f"reduction_input_size_override is {override}, below the size "
        b.require(max(override, tile) - length, cause, length)
    if k == 1 or recall == 1:
        return dims.minimum(length, tile) if k == 1 else length
    size = b.scalar(length, dtypes.S64)
    windows = b.clamp(1, size, max(int((1 - k) / math.log(recall)), tile))
    # Each halves the number of tiles. The first is a logarithm rounded down, and the second up.
    allowed = 63 - b.clz(b.max((size if override < 0 else override) / windows, 1))
    halvings = b.min(allowed, 64 - b.clz(b.max(size / tile - 1, 0)))
    tiles = ((size + tile - 1) / tile - 1 >> halvings) + 1
    count = b.select((size <= tile) | allowed.eq(0), size, tiles * tile)
    known = evaluate_if_closed(count) if isinstance(length, int) else None
    return b.define_size(count, 0, dims.bounds(length)[1] + tile) if known is None else int(known)
