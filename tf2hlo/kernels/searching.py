"""Ops that find, rank and pick out elements. Most give a size that depends on data."""

from __future__ import annotations

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import indexing, searching
from tf2hlo.xla.lib.selection import nth_smallest

_LEAST_SKIPPED = 100  # Top-k is quick while it passes over so many elements for each that it keeps.


def _true_positions(ctx: XlaOpKernelContext, mask: XlaOp) -> XlaOp:
    """Row-major positions. A constant mask gives a static size."""
    known = ctx.try_constant(mask)
    if known is not None:
        return ctx.builder.constant(np.flatnonzero(known), dtypes.S64)
    return ctx.builder.nonzero(indexing.flatten(mask))


@register_kernel("Where")
def where(ctx: XlaOpKernelContext) -> None:
    x = ctx.input(0)
    ctx.expect(x.rank > 0, "the condition must be at least a vector")
    places = _true_positions(ctx, x if x.dtype == dtypes.PRED else x.ne(0))
    ctx.set_output(0, indexing.unravelled(places, x.dims))


@register_kernel("DynamicPartition")
def dynamic_partition(ctx: XlaOpKernelContext) -> None:
    b, data, partitions = ctx.builder, ctx.input("data"), ctx.input("partitions")
    partitions = b.refine(partitions, data.dims[: partitions.rank])
    indexing.check_indices(partitions, ctx.num_outputs, "the partition")
    rows = b.reshape(data, (partitions.shape.size, *data.dims[partitions.rank :]))
    for number in range(ctx.num_outputs):
        ctx.set_output(number, indexing.take(rows, _true_positions(ctx, partitions.eq(number))))


def _as_hashed(x: XlaOp) -> XlaOp:
    """TF hashes the bits of a 16-bit float, so -0 becomes a number that equals no other."""
    if x.dtype not in (dtypes.F16, dtypes.BF16):
        return x
    is_negative_zero = x.builder.bitcast_convert(x, dtypes.U16).eq(0x8000)
    return x.builder.select(is_negative_zero, 1 + 2**-20, x.astype(dtypes.F32))


@register_kernel("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(ctx: XlaOpKernelContext) -> None:
    x, b, index_type = ctx.input("x"), ctx.builder, ctx.attr("out_idx")
    axes = ctx.constant_ints("axis") if ctx.op_type.endswith("V2") else []
    ctx.expect_rank(1, *range(1, ctx.num_inputs))
    ctx.expect(len(axes) == 1 or (not axes and x.rank == 1), "needs a vector, or one axis")
    axis = ctx.axis(axes[0], x.rank) if axes else 0
    moved = b.transpose(x, [axis, *(other for other in range(x.rank) if other != axis)])
    rows = b.reshape(moved, (moved.dims[0], dims.product(moved.dims[1:])))
    first, numbers = searching.distinct_rows(_as_hashed(rows) if rows.dims[1] == 1 else rows)
    ctx.set_output(0, indexing.take(x, first, axis))
    ctx.set_output(1, numbers.astype(index_type))
    if ctx.num_outputs == 3:
        zeros, ones = b.full(first.dims, 0, index_type), b.full(numbers.dims, 1, index_type)
        ctx.set_output(2, indexing.put(zeros, numbers, ones, "add"))


@register_kernel("ListDiff")
def list_diff(ctx: XlaOpKernelContext) -> None:
    x, y, b = ctx.input("x"), ctx.input("y"), ctx.builder
    ctx.expect(x.rank == y.rank == 1, "x and y must be vectors")
    known_x, known_y = ctx.try_constant(x), ctx.try_constant(y)
    if known_x is not None and known_y is not None and not dtypes.is_narrow_float(x.dtype):
        absent = b.constant(~np.isin(known_x, known_y))
    else:
        both, skipped = _as_hashed(b.concatenate([y, x], 0)), y.dims[0]
        first, numbers = searching.distinct_rows(b.reshape(both, (*both.dims, 1)))
        absent = indexing.take(first, b.slice_in_dim(numbers, skipped, both.dims[0], 0)) >= skipped
    kept = _true_positions(ctx, absent)
    ctx.set_outputs([indexing.take(x, kept), kept.astype(ctx.attr("out_idx"))])


@register_kernel("LowerBound", "UpperBound")
def search_sorted(ctx: XlaOpKernelContext) -> None:
    rows, values = ctx.input("sorted_inputs"), ctx.input("values")
    ctx.expect(rows.rank == values.rank == 2, "both inputs must be matrices")
    values = ctx.builder.refine(values, (rows.dims[0], values.dims[1]))
    found = searching.search_sorted(rows, values, right=ctx.op_type == "UpperBound")
    ctx.set_output(0, found.astype(ctx.attr("out_type")))


@register_kernel("TopKV2")
def top_k(ctx: XlaOpKernelContext) -> None:
    x, b, k = ctx.input("input"), ctx.builder, ctx.size("k")
    ctx.expect(ctx.input("k").rank == 0, "k must be a scalar")
    b.require(k, "k must not be negative, but it is ", k)
    k = dims.maximum(k, 0)
    if dtypes.is_float(x.dtype):
        # The two zeros tie. TF gives NaN no fixed place; -NaN comes last in the total order.
        keys = b.select(x.eq(0), 0, b.select(x.ne(x), -np.nan, x))
        indices = b.get_tuple_element(b.top_k(keys, k), 1)
        values = indexing.take(x, indices, x.rank - 1, batch_dims=x.rank - 1)
    else:
        values, indices = b.untuple(b.top_k(x, k))
    ctx.set_outputs([values, indices.astype(ctx.attr("index_type"))])


@register_kernel("NthElement")
def nth_element(ctx: XlaOpKernelContext) -> None:
    x, b, n, largest = ctx.input("input"), ctx.builder, ctx.size("n"), ctx.attr("reverse")
    ctx.expect(x.rank > 0 and ctx.input("n").rank == 0, "needs at least a vector, and a scalar n")
    length = x.dims[-1]
    b.require(dims.minimum(n, length - 1 - n), "n is ", n, ", but a row has ", length, " elements")
    if dims.at_least(2 * n, length):
        n, largest = length - 1 - n, not largest
    n = dims.maximum(n, 0)
    if dims.at_least(length, _LEAST_SKIPPED * n):
        first = b.get_tuple_element(b.top_k(x, n + 1, largest), 0)
        ctx.set_output(0, indexing.index_in_dim(first, n, x.rank - 1))
    else:
        ctx.set_output(0, nth_smallest(x, length - 1 - n if largest else n))


@register_kernel("InTopKV2")
def in_top_k(ctx: XlaOpKernelContext) -> None:
    b, scores, k = ctx.builder, ctx.input("predictions"), ctx.input("k")
    ctx.expect(scores.rank == 2 and k.rank == 0, "needs a matrix of predictions and a scalar k")
    targets, classes = b.refine(ctx.input("targets"), scores.dims[:1]), scores.dims[1]
    spare = 1 - dims.minimum(classes, 1)  # A gather needs an element even if there is no class.
    own = indexing.take(indexing.pad_in_dim(scores, 0, 0, spare, 1), targets, 1, batch_dims=1)
    better = b.reduce_with("add", b.gt(scores, own, [0]).astype(k.dtype), [1])
    finite = b.reduce_with("and", b.is_finite(scores), [1])
    ctx.set_output(0, (better < k) & finite & (targets >= 0) & (targets < classes))
