"""Non-max suppression."""

from __future__ import annotations

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing
from tf2hlo.xla.lib.suppression import suppress_overlaps


def _count(ctx: XlaOpKernelContext, key: str, least: int) -> Dim:
    ctx.expect(ctx.input(key).rank == 0, f"{key} must be a scalar")
    count = ctx.size(key)
    ctx.builder.require(count - least, f"{key} must be at least {least}, but it is ", count)
    return dims.maximum(count, least)


def _limits(ctx: XlaOpKernelContext, first_input: int) -> list[XlaOp]:
    """The thresholds of overlap and score, then sigma unless it is known to be 0."""
    b, limits = ctx.builder, [x.astype(dtypes.F32) for x in ctx.inputs()[first_input:]]
    ctx.expect(all(x.rank == 0 for x in limits), "the thresholds must be scalars")
    if not limits:
        limits.append(b.scalar(ctx.attr("iou_threshold"), dtypes.F32))
    if len(limits) == 1:
        limits.append(b.constant(np.finfo(np.float32).min))
    b.check((limits[0] >= 0) & (limits[0] <= 1), "iou_threshold must be in [0, 1], not ", limits[0])
    for sigma in limits[2:]:
        b.check(sigma >= 0, "soft_nms_sigma must not be negative, but it is ", sigma)
        if ctx.try_constant(sigma) == 0:
            limits.pop()
    return limits


@register_kernel("NonMaxSuppression", *(f"NonMaxSuppressionV{n}" for n in range(2, 6)))
def non_max_suppression(ctx: XlaOpKernelContext) -> None:
    b, most = ctx.builder, _count(ctx, "max_output_size", 0)
    boxes, scores = (ctx.input(key).astype(dtypes.F32) for key in ("boxes", "scores"))
    ctx.expect(scores.rank == 1, "the scores must be a vector")
    boxes, scores = (b.broadcast(x, [1]) for x in (b.refine(boxes, (*scores.dims, 4)), scores))
    *results, is_filled = map(
        indexing.flatten, suppress_overlaps(boxes, scores, most, _limits(ctx, 3))
    )
    count = b.reduce_with("add", is_filled.astype(dtypes.S32), [0])
    if ctx.has_attr("pad_to_max_output_size") and ctx.attr("pad_to_max_output_size"):
        results = [indexing.pad_in_dim(x, 0, 0, most - x.dims[0], 0) for x in results]
    else:
        kept = b.define_size(count, 0, dims.bounds(is_filled.dims[0])[1])
        results = [b.slice_in_dim(x, 0, kept, 0) for x in results]
    ctx.set_output(0, results[0])
    if ctx.op_type.endswith("V5"):
        ctx.set_output("selected_scores", results[1].astype(ctx.output_dtype("selected_scores")))
    if ctx.num_outputs > 1:
        ctx.set_output("valid_outputs", count)


@register_kernel("CombinedNonMaxSuppression")
def combined_suppression(ctx: XlaOpKernelContext) -> None:
    """Suppresses within each class, then keeps the best of each image."""
    b, boxes, scores = ctx.builder, ctx.input("boxes"), ctx.input("scores")
    ctx.expect((boxes.rank, scores.rank) == (4, 3), "boxes and scores must have ranks 4 and 3")
    batch, count, classes = scores.dims
    most, total = _count(ctx, "max_output_size_per_class", 1), _count(ctx, "max_total_size", 1)
    total = dims.minimum(total, most * classes) if ctx.attr("pad_per_class") else total
    ctx.require_allocatable((batch, total, 4), dtypes.F32)
    boxes = b.transpose(b.refine(boxes, (batch, count, boxes.dims[2], 4)), [0, 2, 1, 3])
    boxes = b.reshape(
        b.broadcast_to(boxes, (batch, classes, count, 4)), (batch * classes, count, 4)
    )
    scores = b.reshape(b.transpose(scores, [0, 2, 1]), (batch * classes, count))
    indices, scores, is_filled = suppress_overlaps(boxes, scores, most, _limits(ctx, 4))
    room = indices.dims[1]
    kept = dims.minimum(total, classes * room)
    boxes = indexing.take(boxes, indices, 1, batch_dims=1)
    if ctx.attr("clip_boxes"):
        boxes = b.clamp(0, boxes, 1)

    def by_image(x: XlaOp, unfilled: int) -> XlaOp:
        x = b.select(b.broadcast_in_dim(is_filled, x.dims, [0, 1]), x, unfilled)
        return b.reshape(x, (batch, classes * room, *x.dims[2:]))

    # TF ranks an unfilled place as a detection with a score and a class of -1.
    labels = b.reshape(
        b.broadcast(b.iota(Shape(dtypes.F32, (classes, room))), [batch]), scores.dims
    )
    results = by_image(boxes, 0), by_image(scores, -1), by_image(labels, -1)
    order = b.get_tuple_element(b.top_k(results[1], kept), 1)
    valid = b.min(b.reduce_with("add", by_image(is_filled.astype(dtypes.S32), 0), [1]), kept)
    is_valid = b.lt(indexing.positions(order, 1, dtypes.S32), valid, [0])
    for number, x in enumerate(results):
        best = indexing.take(x, order, 1, batch_dims=1)
        best = b.select(b.broadcast_in_dim(is_valid, best.dims, [0, 1]), best, 0)
        ctx.set_output(number, indexing.pad_in_dim(best, 0, 0, total - kept, 1))
    ctx.set_output("valid_detections", valid)
