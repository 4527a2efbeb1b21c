"""Ops that write at positions given by data."""

from __future__ import annotations

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.gathering import ignores_bad_indices
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.sparse import sparse_input
from tf2hlo.xla.codegen.accumulation import wide_dtype
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import Combiner, XlaOp, identity
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing, partitions, segments
from tf2hlo.xla.lib.arithmetic import all_true

_OPCODES = {
    "Update": "replace",
    "Add": "add",
    "Sub": "subtract",
    "Min": "minimum",
    "Max": "maximum",
    "Mul": "multiply",
    "Div": "divide",
}
SEGMENT_OPCODES = {"Sum": "add", "Prod": "multiply", "Min": "minimum", "Max": "maximum"}
_POINT_UPDATES = ("Update", "Add", "Sub", "Min", "Max")


def _combiner(ctx: XlaOpKernelContext, dtype: dtypes.DType) -> Combiner:
    opcode = next(opcode for name, opcode in _OPCODES.items() if ctx.op_type.endswith(name))
    if opcode == "subtract" and dtype == dtypes.PRED:
        return "xor"
    if opcode == "add" and dtype == dtypes.PRED:
        return "or"
    if opcode not in ("minimum", "maximum") or not dtypes.is_float(dtype):
        return opcode

    def keep_unless_beaten(old: XlaOp, new: XlaOp) -> XlaOp:
        """An update of NaN changes nothing."""
        return old.builder.select(new < old if opcode == "minimum" else old < new, new, old)

    return ctx.builder.computation(opcode, [Shape(dtype)] * 2, keep_unless_beaten)


def _scatter_points(ctx: XlaOpKernelContext, x: XlaOp, combiner: Combiner) -> XlaOp:
    b, points, updates = ctx.builder, ctx.input("indices"), ctx.input("updates")
    if ctx.op_type.startswith("TensorScatter") and not updates.rank and points.rank > 1:  # As XLA.
        length = ctx.constant_size(points.dims[-1], "the last size of indices")
        updates = b.broadcast(updates, (*points.dims[:-1], *x.dims[length:]))
    ctx.expect(min(x.rank, points.rank, updates.rank) > 0, "each input must be at least a vector")
    if points.rank == 1:  # TF checks a vector both as one point and as a column, so none fits.
        b.require_equal(points.dims[0], 0, "the indices must be at least a matrix")
        points = b.reshape(points, (*points.dims, 1))
    batch = points.dims[:-1]
    depth = x.rank + len(batch) - updates.rank
    ctx.expect(0 <= depth <= x.rank, f"the updates {updates.shape} do not fit {x.shape}")
    points = b.refine(points, (*batch, depth))
    updates = b.refine(updates, (*batch, *x.dims[depth:]))
    filled = dims.minimum(x.shape.size, points.shape.size) - 1
    unused = -(points.shape.size + updates.shape.size)
    b.require(dims.maximum(filled, unused), "there are updates, but no place for them")
    if not ignores_bad_indices(ctx):
        indexing.check_points(points, x.dims[:depth])
    return indexing.put_points(x, points, updates, combiner, depth) if depth else x


@register_kernel("ScatterNd")
def scatter_nd(ctx: XlaOpKernelContext) -> None:
    sizes, dtype = ctx.shape_input("shape"), ctx.output_dtype(0)
    ctx.require_allocatable(sizes, dtype)
    zeros = ctx.builder.full(sizes, 0, dtype)
    ctx.set_output(0, _scatter_points(ctx, zeros, "or" if dtype == dtypes.PRED else "add"))


@register_kernel(*(f"TensorScatter{name}" for name in _POINT_UPDATES), "ScatterNdNonAliasingAdd")
def tensor_scatter(ctx: XlaOpKernelContext) -> None:
    x = ctx.input(0)
    ctx.set_output(0, _scatter_points(ctx, x, _combiner(ctx, x.dtype)))


@register_kernel("InplaceUpdate", "InplaceAdd", "InplaceSub")
def update_rows(ctx: XlaOpKernelContext) -> None:
    """An index wraps around."""
    b, (x, indices, rows) = ctx.builder, ctx.inputs()
    ctx.expect(indices.rank == 1 and x.rank == rows.rank > 0, "needs a vector of indices, and rows")
    rows, count = b.refine(rows, (*indices.dims, *x.dims[1:])), dims.maximum(x.dims[0], 1)
    indices = (indices.astype(dtypes.S64) % count + count) % count
    ctx.set_output(0, indexing.put(x, indices, rows, _combiner(ctx, x.dtype)))


@register_kernel(*(f"ResourceScatterNd{name}" for name in _POINT_UPDATES))
def resource_scatter_nd(ctx: XlaOpKernelContext) -> None:
    x = ctx.read_variable("ref")
    ctx.assign_variable("ref", _scatter_points(ctx, x, _combiner(ctx, x.dtype)))


@register_kernel(*(f"ResourceScatter{name}" for name in _OPCODES))
def resource_scatter(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.read_variable("resource")
    indices, updates = ctx.input("indices"), ctx.input("updates")
    ctx.expect(x.rank > 0, "the variable must be at least a vector")
    sizes = (*indices.dims, *x.dims[1:])
    updates = b.refine(updates, sizes) if updates.rank else b.broadcast(updates, sizes)
    indexing.check_indices(indices, x.dims[0])
    if ctx.op_type == "ResourceScatterDiv":
        b.check(all_true(ctx.input("updates").ne(0)), "division by zero")
    ctx.assign_variable("resource", indexing.put(x, indices, updates, _combiner(ctx, x.dtype)))


@register_kernel(*(f"UnsortedSegment{name}" for name in SEGMENT_OPCODES))
def unsorted_segment(ctx: XlaOpKernelContext) -> None:
    b, data, ids = ctx.builder, ctx.input("data"), ctx.input("segment_ids")
    ctx.expect_rank(0, "num_segments")
    count = ctx.size("num_segments")
    b.require(count, "the number of segments, ", count, ", is negative")
    ids = b.refine(ids, data.dims[: ids.rank])
    sizes = (dims.maximum(count, 0), *data.dims[ids.rank :])
    ctx.require_allocatable(sizes, data.dtype)
    highest = indexing.largest(ids).astype(dtypes.S64)
    holds = (highest < count) | b.scalar(data.shape.size, dtypes.S64).eq(0)
    b.check(holds, "the segment id ", highest, " is not in [0, ", count, ")")
    opcode = SEGMENT_OPCODES[ctx.op_type.removeprefix("UnsortedSegment")]
    start = finite_identity(opcode, data.dtype)
    ctx.set_output(0, segments.reduce_segments(opcode, data, ids, sizes[0], start))


def finite_identity(opcode: str, dtype: dtypes.DType) -> np.ndarray:
    start = identity(opcode, dtype)
    return np.nextafter(start, np.zeros_like(start)) if np.isinf(start) else start


@register_kernel("Bincount", "DenseBincount")
def bincount(ctx: XlaOpKernelContext) -> None:
    values, dense = ctx.input(0), ctx.op_type == "DenseBincount"
    ctx.expect(not dense or values.rank <= 2, f"{values.shape} has more than two axes")
    _refuse_negative(values)
    has_rows = dense and values.rank == 2
    _count(ctx, values, (indexing.positions(values, 0), values.dims[0]) if has_rows else None)


@register_kernel("SparseBincount")
def sparse_bincount(ctx: XlaOpKernelContext) -> None:
    """In a matrix, a negative value is passed over."""
    x = sparse_input(ctx, 0, 1, 2)
    ctx.expect(x.sizes, "cannot count in a scalar")
    indexing.check_points(x.points, x.sizes)
    if len(x.sizes) == 1:
        _refuse_negative(x.values)
    _count(
        ctx, x.values, (indexing.index_in_dim(x.points, 0, 1), x.sizes[0]) if x.sizes[1:] else None
    )


@register_kernel("RaggedBincount")
def ragged_bincount(ctx: XlaOpKernelContext) -> None:
    values = indexing.flatten(ctx.input("values"))
    splits = partitions.checked(indexing.flatten(ctx.input("splits")), values.dims[0])
    _refuse_negative(values)
    rows = partitions.rows_of_values(splits, values.dims[0])
    _count(ctx, values, (rows, partitions.row_count(splits)))


def _refuse_negative(values: XlaOp) -> None:
    lowest = values.builder.reduce_with("minimum", values, range(values.rank))
    values.builder.check(lowest >= 0, "cannot count the negative value ", lowest)


def _count(ctx: XlaOpKernelContext, values: XlaOp, rows: tuple[XlaOp, Dim] | None) -> None:
    """`rows` has each value's row of the result, and how many there are."""
    b, bins, weights = ctx.builder, ctx.size("size"), ctx.input("weights")
    ctx.expect(ctx.input("size").rank == 0, "the size must be a scalar")
    b.require(bins, "the number of bins, ", bins, ", is negative")
    sizes = (*(rows[1:] if rows else ()), dims.maximum(bins, 0))
    ctx.require_allocatable(sizes, weights.dtype)
    if ctx.op_type == "RaggedBincount":  # TF takes its weights in any shape.
        weights = indexing.flatten(weights)
    weights, opcode = _weights_or_ones(ctx, values, weights), "add"
    if ctx.has_attr("binary_output") and ctx.attr("binary_output"):
        weights, opcode = b.full_like(weights, 1), "replace"
    wide = weights.astype(wide_dtype(opcode, weights.dtype, values.shape.size))
    if rows:
        values = b.select(
            (values >= 0) & (values < bins), rows[0] * bins + values.astype(dtypes.S64), -1
        )
    totals = indexing.put(b.full([dims.product(sizes)], 0, wide.dtype), values, wide, opcode)
    ctx.set_output(0, b.reshape(totals, sizes).astype(weights.dtype))


def _weights_or_ones(ctx: XlaOpKernelContext, values: XlaOp, weights: XlaOp) -> XlaOp:
    """Empty weights, even if only at run time, stand for ones."""
    b, count = ctx.builder, weights.shape.size
    if count == 0:
        return b.full(values.dims, 1, weights.dtype)
    if weights.dims == values.dims:
        return weights
    alike: Dim = -1
    if weights.rank == values.rank:
        alike = dims.minimum(0, *map(dims.equality, weights.dims, values.dims))
    b.require(dims.maximum(alike, -count), "the weights must be empty, or shaped as the values")
    filled = indexing.pad_in_dim(indexing.flatten(weights), 1, 0, values.shape.size - count, 0)
    return b.reshape(filled, values.dims)


@register_kernel("HistogramFixedWidth")
def histogram(ctx: XlaOpKernelContext) -> None:
    """Values beyond the range count in the first or the last bin."""
    b, values, bins = ctx.builder, ctx.input("values"), ctx.size("nbins")
    ctx.expect(ctx.input("nbins").rank == 0, "nbins must be a scalar")
    b.require(bins - 1, "nbins must be positive, not ", bins)
    ctx.require_allocatable([bins], ctx.output_dtype(0))
    ends = b.refine(ctx.input("value_range"), [2])
    low, high = (indexing.index_in_dim(ends, i, 0) for i in range(2))
    b.check(low < high, "the range from ", low, " to ", high, " is empty")
    b.check(all_true(values.eq(values)) | b.scalar(bins, dtypes.S64).eq(1), "a value is NaN")
    values, low, high = (x.astype(dtypes.F64) for x in (values, low, high))
    steps = (b.clamp(low, values, high) - low) / (high / bins - low / bins)
    ids = b.clamp(0, steps, bins - 1).astype(dtypes.S32)
    ctx.set_output(0, segments.segment_sizes(ids, dims.maximum(bins, 0), ctx.output_dtype(0)))


@register_kernel("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(ctx: XlaOpKernelContext) -> None:
    b, places, pieces = ctx.builder, ctx.inputs("indices"), ctx.inputs("data")
    row = pieces[0].dims[places[0].rank :]
    pieces = [
        b.reshape(b.refine(piece, (*place.dims, *row)), (place.shape.size, *row))
        for place, piece in zip(places, pieces, strict=True)
    ]
    indices = b.concatenate([indexing.flatten(place) for place in places], 0)
    known = ctx.try_constant(indices)
    if known is not None and known.size and _covers_a_range(known):
        # Value inference sees through a gather, so stitched shapes stay symbolic.
        last_writers = known.size - 1 - np.unique(known[::-1], return_index=True)[1]
        ctx.set_output(0, indexing.take(b.concatenate(pieces, 0), b.constant(last_writers)))
        return
    lowest = b.reduce_with("minimum", indices, [0])
    b.check(lowest >= 0, "the index ", lowest, " is negative")
    ends = (ctx.size(indexing.largest(place)) + 1 for place in places)
    sizes = (dims.maximum(0, *ends), *row)
    ctx.require_allocatable(sizes, pieces[0].dtype)
    merged = b.full(sizes, 0, pieces[0].dtype)
    for place, piece in zip(places, pieces, strict=True):
        merged = indexing.put(merged, indexing.flatten(place), piece, "replace")
    ctx.set_output(0, merged)


def _covers_a_range(indices: np.ndarray) -> bool:
    return bool(indices.min() == 0 and np.unique(indices).size == int(indices.max()) + 1)
