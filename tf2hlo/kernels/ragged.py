"""Ops on ragged tensors, which are values and the row splits of each ragged axis."""

from __future__ import annotations

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing, partitions, segments
from tf2hlo.xla.lib.arithmetic import all_true


def nested_splits(ctx: XlaOpKernelContext, name: str, values: XlaOp) -> list[XlaOp]:
    """Those of a list input, the outermost first. Each must divide all the rows of the next."""
    given = ctx.inputs(name)
    ctx.expect(all(x.rank == 1 for x in given), "row splits must be vectors")
    ctx.expect(values.rank or not given, "the values must be at least a vector")
    counts = [*map(partitions.row_count, given[1:]), *values.dims[:1]]
    return list(map(partitions.checked, given, counts))


def _value_count(ctx: XlaOpKernelContext, splits: XlaOp, like: XlaOp) -> Dim:
    count = ctx.builder.define_size(partitions.last(splits))
    ctx.require_allocatable((count, *like.dims[1:]), like.dtype)
    return count


@register_kernel("RaggedRange")
def ragged_range(ctx: XlaOpKernelContext) -> None:
    b, given = ctx.builder, ctx.inputs()
    ctx.expect(all(x.rank <= 1 for x in given), "each input must be a scalar or a vector")
    rows = next((x.dims for x in given if x.rank), (1,))
    starts, limits, deltas = (b.refine(x, rows) if x.rank else b.broadcast(x, rows) for x in given)
    b.check(all_true(deltas.ne(0)), "a delta is 0")
    if dtypes.is_float(starts.dtype):
        steps = b.ceil(abs((limits - starts) / deltas)).astype(dtypes.F64)
    else:
        high, low, step = (
            x.astype(dtypes.S64).astype(dtypes.U64)
            for x in (b.max(starts, limits), b.min(starts, limits), abs(deltas.astype(dtypes.S64)))
        )
        steps = ((high - low) / step + ((high - low) % step).ne(0).astype(dtypes.U64)).astype(
            dtypes.F64
        )
    steps = b.select(b.select(deltas > 0, limits < starts, limits > starts), 0, steps)
    most = min(dtypes.integer_range(ctx.output_dtype(0))[1], 2**62)
    b.check(b.reduce_with("add", steps, [0]) <= most, "the ranges have too many values")
    splits = partitions.from_lengths(steps.astype(dtypes.S64))
    row, place = partitions.coordinates(splits, _value_count(ctx, splits, starts))
    values = indexing.take(starts, row) + place.astype(starts.dtype) * indexing.take(deltas, row)
    ctx.set_outputs([splits.astype(ctx.output_dtype(0)), values])


@register_kernel("RaggedGather")
def ragged_gather(ctx: XlaOpKernelContext) -> None:
    b, levels = ctx.builder, ctx.inputs("params_nested_splits")
    values, indices = ctx.input("params_dense_values"), ctx.input("indices")
    ctx.expect(
        values.rank and all(x.rank == 1 for x in levels), "needs vectors of splits, and values"
    )
    ctx.expect(ctx.num_outputs == indices.rank + len(levels), "OUTPUT_RAGGED_RANK does not fit")
    levels = [partitions.checked(x, starts_at_zero=False) for x in levels]
    for splits, count in zip(
        levels, [*map(partitions.row_count, levels[1:]), values.dims[0]], strict=True
    ):
        b.check(partitions.last(splits) <= count, "row splits point past the values")
    indexing.check_indices(indices, partitions.row_count(levels[0]))
    results = [
        b.iota(Shape(dtypes.S64, (dims.product(indices.dims[:axis]) + 1,))) * indices.dims[axis]
        for axis in range(1, indices.rank)
    ]
    chosen = indexing.flatten(indices).astype(dtypes.S64)
    for splits in levels:
        starts = indexing.take(splits, chosen)
        results.append(partitions.from_lengths(indexing.take(splits, chosen + 1) - starts))
        row, place = partitions.coordinates(results[-1], _value_count(ctx, results[-1], values))
        chosen = indexing.take(starts, row) + place
    kept = (x.astype(ctx.attr("Tsplits")) for x in results[not indices.rank :])
    ctx.set_outputs([*kept, indexing.take(values, chosen)])


@register_kernel("RaggedTensorToSparse")
def to_sparse(ctx: XlaOpKernelContext) -> None:
    b, values = ctx.builder, ctx.input("rt_dense_values")
    levels = nested_splits(ctx, "rt_nested_splits", values)
    inner = indexing.unravelled(indexing.numbered(b, [values.shape.size]), values.dims)
    rows, columns = indexing.index_in_dim(inner, 0, 1), [b.slice_in_dim(inner, 1, values.rank, 1)]
    counts = [*map(partitions.row_count, levels[1:]), values.dims[0]]
    for splits, count in zip(reversed(levels), reversed(counts), strict=True):
        rows, places = (indexing.take(x, rows) for x in partitions.coordinates(splits, count))
        columns.insert(0, b.reshape(places, (*places.dims, 1)))
    points = b.concatenate([b.reshape(rows, (*rows.dims, 1)), *columns], 1)
    widths = [b.define_size(partitions.longest(partitions.lengths(x))) for x in levels]
    sizes = partitions.row_count(levels[0]), *widths, *values.dims[1:]
    ctx.set_outputs([points, indexing.flatten(values), b.size_vector(sizes, dtypes.S64)])


def _as_splits(ctx: XlaOpKernelContext, values: XlaOp) -> list[XlaOp]:
    """Row partitions of either kind."""
    b, kinds = ctx.builder, list(ctx.attr("row_partition_types"))
    given, levels = (
        [indexing.flatten(x) for x in ctx.inputs("row_partition_tensors")],
        list[XlaOp](),
    )
    ctx.expect(len(kinds) == len(given), "needs a tensor for each of row_partition_types")
    count: Dim | None = None
    if kinds[:1] == ["FIRST_DIM_SIZE"]:
        count = ctx.size(b.reshape(given.pop(0), ()))
        b.require(count, "the number of rows, ", count, ", is negative")
        kinds, count = kinds[1:], dims.maximum(count, 0)
    for kind, x in zip(kinds, given, strict=True):
        if kind == "ROW_SPLITS":
            levels.append(partitions.checked(x))
            if count is not None:
                b.require_equal(partitions.row_count(x), count, "row splits do not fit their rows")
            count = b.define_size(partitions.last(levels[-1]))
            continue
        ctx.expect(kind == "VALUE_ROWIDS" and count is not None, f"cannot take {kind} there")
        assert count is not None
        indexing.check_indices(x, count, "the row")
        before, after = segments.neighbours(x)
        b.check(all_true(before <= after), "the values' rows cannot decrease")
        levels.append(partitions.from_lengths(segments.segment_sizes(x, count)))
        count = x.dims[0]
    ctx.expect(levels and values.rank, "needs a row partition, and at least a vector of values")
    b.check(partitions.last(levels[-1]) <= values.dims[0], "the rows point past the values")
    return levels


@register_kernel("RaggedTensorToTensor")
def to_tensor(ctx: XlaOpKernelContext) -> None:
    """Each element of the result looks up its value, so the work can fuse with what reads it."""
    b, values, default = ctx.builder, ctx.input("values"), ctx.input("default_value")
    levels = _as_splits(ctx, values)
    widths = [b.define_size(partitions.longest(partitions.lengths(x))) for x in levels]
    own = partitions.row_count(levels[0]), *widths, *values.dims[1:]
    asked: list[Dim] = [-1] * len(own)
    if ctx.input("shape").rank:
        asked = ctx.sizes(b.refine(ctx.input("shape"), [len(own)]))
    else:
        b.require_equal(ctx.size("shape"), -1, "a scalar shape must be -1")
    for size in asked:
        b.require(size + 1, "the size ", size, " is below -1")
    sizes = [
        dims.maximum(x, 0) + indexing.one_if_negative(x) * y
        for x, y in zip(asked, own, strict=True)
    ]
    outer, inner = sizes[: len(levels) + 1], values.dims[1:]
    for size, stored in zip(sizes[len(outer) :], inner, strict=True):
        b.require_equal(size, stored, "the shape does not fit the values")
    ctx.expect(default.rank <= len(inner), f"the default {default.shape} has too many axes")
    ctx.require_allocatable(sizes, values.dtype)
    place = b.iota(Shape(dtypes.S64, tuple(outer)), 0)
    is_inside = place < own[0]
    for axis, splits in enumerate(levels, 1):
        following = indexing.take(splits, place + 1)
        place = indexing.take(splits, place) + indexing.positions(place, axis)
        is_inside &= place < following
    spare = 1 - dims.minimum(values.dims[0], 1)  # A gather needs an element even if none is used.
    found = indexing.take(indexing.pad_in_dim(values, 0, 0, spare, 0), place)
    is_inside = b.broadcast_in_dim(is_inside, found.dims, range(len(outer)))
    ctx.set_output(0, b.select(is_inside, found, b.broadcast_to(default, found.dims)))
