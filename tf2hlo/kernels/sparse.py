"""Ops on sparse tensors, which are a matrix of coordinates, their values and a shape."""

from __future__ import annotations

from typing import NamedTuple

from tf2hlo.kernels.context import Key, XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.shapes import counted_sizes
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib import indexing, segments
from tf2hlo.xla.lib.arithmetic import all_true, conjugate, widen
from tf2hlo.xla.lib.points import lexical_order, row_major


def _dense_sizes(ctx: XlaOpKernelContext, key: Key, rank: Dim) -> list[Dim]:
    sizes = counted_sizes(ctx, key, rank) if isinstance(rank, int) else ctx.shape_input(key)
    for size in sizes:
        ctx.builder.require(size, "the size ", size, " is negative")
    return [dims.maximum(size, 0) for size in sizes]


class Sparse(NamedTuple):
    points: XlaOp
    values: XlaOp
    sizes: tuple[Dim, ...]

    def in_order(self) -> Sparse:
        order = lexical_order(self.points)
        return Sparse(
            indexing.take(self.points, order), indexing.take(self.values, order), self.sizes
        )

    def countable(self) -> Sparse:
        """Refuses a shape whose number of elements overflows, as some of TF's kernels do."""
        room: Dim = (1 << 63) - 1
        smallest: Dim = 1
        for size in self.sizes:  # Quotients, since the product is what may overflow.
            room, smallest = room // dims.maximum(size, 1), dims.minimum(smallest, size)
        self.points.builder.require(room - smallest, "the shape has too many elements")
        return self


def coordinates_input(ctx: XlaOpKernelContext, key: Key, rank: Dim | None = None) -> XlaOp:
    """A matrix of points, whose rank must be known while compiling."""
    ctx.expect_rank(2, key)
    count, own = ctx.input(key).dims
    rank = rank if isinstance(rank, int) else ctx.constant_size(own, "the sparse tensor's rank")
    return ctx.builder.refine(ctx.input(key), (count, rank))


def sparse_input(
    ctx: XlaOpKernelContext, points: Key, values: Key, shape: Key, rank: int | None = None
) -> Sparse:
    ctx.expect_rank(1, values, shape)
    where = coordinates_input(ctx, points, ctx.input(shape).dims[0] if rank is None else rank)
    sizes = tuple(_dense_sizes(ctx, shape, where.dims[1]))
    return Sparse(where, ctx.builder.refine(ctx.input(values), where.dims[:1]), sizes)


@register_kernel("SparseToDense")
def sparse_to_dense(ctx: XlaOpKernelContext) -> None:
    b, (points, _, values, default) = ctx.builder, ctx.inputs()
    ctx.expect(points.rank <= 2, f"the indices {points.shape} have more than two axes")
    ctx.expect(default.rank == 0, "the default value must be a scalar")
    count, rank = (*points.dims, 1, 1)[:2]
    sizes = _dense_sizes(ctx, "output_shape", rank)
    ctx.require_allocatable(sizes, values.dtype)
    points = b.refine(b.reshape(points, (count, rank)), (count, len(sizes)))
    values = b.refine(values, [count]) if values.rank else b.broadcast(values, [count])
    indexing.check_points(points, sizes)
    places = row_major(points, sizes)
    if ctx.attr("validate_indices"):
        before, after = segments.neighbours(places)
        b.check(all_true(before < after), "the indices are out of order, or one is repeated")
    dense = indexing.put(b.broadcast(default, [dims.product(sizes)]), places, values, "replace")
    ctx.set_output(0, b.reshape(dense, sizes))


@register_kernel("SparseTensorDenseMatMul")
def sparse_dense_matmul(ctx: XlaOpKernelContext) -> None:
    b, (points, values, _, dense) = ctx.builder, ctx.inputs()
    ctx.expect(values.rank == 1 and dense.rank == 2, "needs a vector of values and a matrix")
    points, sizes = b.refine(points, (*values.dims, 2)), _dense_sizes(ctx, "a_shape", 2)
    outer, inner = (1, 0) if ctx.attr("adjoint_a") else (0, 1)
    values = conjugate(values) if ctx.attr("adjoint_a") else values
    dense = b.transpose(conjugate(dense), [1, 0]) if ctx.attr("adjoint_b") else dense
    b.require_equal(sizes[inner], dense.dims[0], "the inner sizes of the matrices differ")
    ctx.require_allocatable((sizes[outer], dense.dims[1]), dense.dtype)
    rows, columns = (indexing.index_in_dim(points, axis, 1) for axis in (outer, inner))
    indexing.check_points(points, sizes)
    terms = b.mul(indexing.take(widen(dense), columns), widen(values), [0])
    ctx.set_output(
        0, segments.reduce_segments("add", terms, rows, sizes[outer]).astype(dense.dtype)
    )


@register_kernel("SparseFillEmptyRows", "RaggedFillEmptyRows")
def fill_empty_rows(ctx: XlaOpKernelContext) -> None:
    """Entries come out sorted by row, and otherwise in their old order."""
    b, (points, values, shape, default) = ctx.builder, ctx.inputs()
    is_ragged, ranks = ctx.op_type.startswith("Ragged"), [x.rank for x in ctx.inputs()]
    wanted = [1, 1, 0, 0] if is_ragged else [2, 1, 1, 0]
    ctx.expect(ranks == wanted, f"the inputs must have ranks {wanted}, not {ranks}")
    if is_ragged:  # It has each value's row, and the number of rows.
        points, shape = b.reshape(points, (*points.dims, 1)), b.reshape(shape, [1])
    points = b.refine(points, (*values.dims, *shape.dims))
    count = ctx.size(indexing.index_in_dim(shape, 0, 0))
    b.require(count, "the number of rows, ", count, ", is negative")
    count = dims.maximum(count, 0)
    ctx.require_allocatable([count], dtypes.S64)
    rows = indexing.index_in_dim(points, 0, 1)
    indexing.check_indices(rows, count, "the row")
    lengths = segments.segment_sizes(rows, count)
    is_empty = lengths.eq(0)
    added, ends = b.nonzero(is_empty), b.scan(b.max(lengths, 1), "add", 0)
    skipped = b.scan(is_empty.astype(dtypes.S64), "add", 0)
    places = segments.sorted_places(rows) + indexing.take(skipped, rows)
    total, rank = values.dims[0] + added.dims[0], points.dims[1]
    new_points = indexing.pad_in_dim(b.reshape(added, (*added.dims, 1)), 0, 0, rank - 1, 1)
    merged = indexing.put(b.full((total, rank), 0, dtypes.S64), places, points, "replace")
    merged = indexing.put(merged, indexing.take(ends, added) - 1, new_points, "replace")
    filled = indexing.put(b.broadcast(default, [total]), places, values, "replace")
    ctx.set_outputs([indexing.flatten(merged) if is_ragged else merged, filled, is_empty, places])


@register_kernel("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_empty_rows_gradient(ctx: XlaOpKernelContext) -> None:
    b, (places, dy) = ctx.builder, ctx.inputs()
    ctx.expect(places.rank == dy.rank == 1, "both inputs must be vectors")
    indexing.check_indices(places, dy.dims[0])
    of_defaults = b.select(segments.is_named(places, dy.dims[0]), 0, widen(dy))
    total = b.reduce_with("add", of_defaults, [0]).astype(dy.dtype)
    ctx.set_outputs([indexing.take(dy, places), total])


@register_kernel("SparseReshape")
def sparse_reshape(ctx: XlaOpKernelContext) -> None:
    """One of the new sizes may be -1. The ranks need not be known while compiling."""
    b, (points, old, new) = ctx.builder, ctx.inputs()
    ctx.expect((points.rank, old.rank, new.rank) == (2, 1, 1), "needs a matrix and two vectors")
    points, is_missing = b.refine(points, (points.dims[0], *old.dims)), new.eq(-1)
    b.check(all_true(old >= 0) & all_true(new >= -1), "a size is negative")
    b.check(b.reduce_with("add", is_missing.astype(dtypes.S32), [0]) <= 1, "two sizes are -1")
    total, known = (b.reduce_with("multiply", abs(sizes), [0]) for sizes in (old, new))
    b.check((known > 0) | all_true(~is_missing), "cannot infer a size beside a size of 0")
    new = b.select(is_missing, total / known, new)
    new_total = b.reduce_with("multiply", new, [0])
    b.check(new_total.eq(total), "cannot reshape ", total, " elements to ", new_total)
    b.check((total > 0) | b.scalar(points.dims[0], dtypes.S64).eq(0), "an empty shape has entries")
    if all(isinstance(x.dims[0], int) and x.dims[0] for x in (old, new)):
        points = indexing.unravelled(row_major(points, ctx.sizes(old)), ctx.sizes(new))
    else:
        points = _between_any_ranks(points, old, new)
    ctx.set_outputs([points, new])


def _between_any_ranks(points: XlaOp, old: XlaOp, new: XlaOp) -> XlaOp:
    b = points.builder
    places = b.reduce_with("add", b.mul(points, _strides(old), [1]), [1])
    places = b.broadcast_in_dim(places, (*places.dims, *new.dims), [0])
    quotients = b.div(places, _strides(new), [1])
    return b.select(indexing.positions(quotients, 1).eq(0), quotients, b.rem(quotients, new, [1]))


def _strides(sizes: XlaOp) -> XlaOp:
    blocks = sizes.builder.scan(indexing.pad_in_dim(sizes, 1, 0, 1, 0), "multiply", 0, reverse=True)
    return sizes.builder.slice_in_dim(blocks, 1, blocks.dims[0], 0)
