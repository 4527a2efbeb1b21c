"""Element-wise arithmetic and reductions on sparse tensors."""

from __future__ import annotations

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.sparse import Sparse, coordinates_input, sparse_input
from tf2hlo.xla.codegen.accumulation import wide_dtype
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib import indexing, points, segments
from tf2hlo.xla.lib.arithmetic import all_true, widen


def _union(ctx: XlaOpKernelContext, a: Sparse, c: Sparse) -> tuple[XlaOp, XlaOp, XlaOp, XlaOp]:
    """All points in order, the two values at each, and whether both tensors have it."""
    b = ctx.builder
    ctx.expect(len(a.sizes) == len(c.sizes) > 0, "the tensors must have the same rank, above 0")
    for size, other in zip(a.sizes, c.sizes, strict=True):
        b.require_equal(size, other, "the shapes differ")
    order = points.lexical_order(both := b.concatenate([a.points, c.points], 0))
    both, values = (
        indexing.take(both, order),
        indexing.take(b.concatenate([a.values, c.values], 0), order),
    )
    is_first, places = order < a.values.dims[0], indexing.positions(order, 0)
    joins = points.repeats_previous(both) & ~is_first & indexing.take(is_first, places - 1)
    kept = b.nonzero(~joins)
    is_first, own = indexing.take(is_first, kept), indexing.take(values, kept)
    is_shared = indexing.take(indexing.pad_in_dim(joins, False, 0, 1, 0), kept + 1)
    second = b.select(is_shared, indexing.take(values, kept + 1), b.select(is_first, 0, own))
    return indexing.take(both, kept), b.select(is_first, own, 0), second, is_shared


@register_kernel("SparseAdd")
def sparse_add(ctx: XlaOpKernelContext) -> None:
    """A sum below the threshold is dropped, but no value that has no partner."""
    a, c = sparse_input(ctx, 0, 1, 2), sparse_input(ctx, 3, 4, 5)
    ctx.expect_rank(0, "thresh")
    where, first, second, is_shared = _union(ctx, a, c)
    total = first + second
    size = abs(total.astype(dtypes.S32) if total.dtype.itemsize < 4 else total)
    kept = ctx.builder.nonzero(~is_shared | (ctx.input("thresh").astype(size.dtype) <= size))
    ctx.set_outputs([indexing.take(where, kept), indexing.take(total, kept), ctx.input(2)])


@register_kernel("SparseAddGrad")
def sparse_add_gradient(ctx: XlaOpKernelContext) -> None:
    ctx.expect_rank(1, 0)
    dy, where = ctx.input(0), coordinates_input(ctx, "sum_indices")
    where = ctx.builder.refine(where, (*dy.dims, where.dims[1]))
    terms = (coordinates_input(ctx, key, where.dims[1]) for key in ("a_indices", "b_indices"))
    ctx.set_outputs([points.values_at(x, where, dy) for x in terms])


@register_kernel("SparseSparseMaximum", "SparseSparseMinimum")
def sparse_extremum(ctx: XlaOpKernelContext) -> None:
    b, operands = ctx.builder, (sparse_input(ctx, 0, 1, 2), sparse_input(ctx, 3, 4, 5))
    for x in operands:
        indexing.check_points(x.points, x.sizes)
    where, first, second, _ = _union(ctx, *operands)
    ctx.set_outputs([where, (b.max if ctx.op_type.endswith("Maximum") else b.min)(first, second)])


@register_kernel("SparseTensorDenseAdd")
def add_to_dense(ctx: XlaOpKernelContext) -> None:
    dense = ctx.input("b")
    x = sparse_input(ctx, 0, 1, 2, dense.rank)
    ctx.expect(dense.rank, "cannot add to a scalar")
    dense = ctx.builder.refine(dense, x.sizes)
    indexing.check_points(x.points, x.sizes)
    ctx.set_output(0, indexing.put_points(dense, x.points, x.values, "add", dense.rank))


@register_kernel("SparseDenseCwiseAdd", "SparseDenseCwiseDiv", "SparseDenseCwiseMul")
def with_dense(ctx: XlaOpKernelContext) -> None:
    b, x, dense = ctx.builder, sparse_input(ctx, 0, 1, 2).countable(), ctx.input("dense")
    skipped = len(x.sizes) - dense.rank
    ctx.expect(x.sizes and skipped >= 0, f"cannot broadcast {dense.shape} to the sparse tensor")
    place = b.full(x.values.dims, 0, dtypes.S64)
    for column, size, own in zip(
        points.columns(x.points)[skipped:], x.sizes[skipped:], dense.dims, strict=True
    ):
        fits = dims.maximum(dims.equality(own, size), dims.minimum(dims.equality(own, 1), size - 1))
        b.require(fits, "cannot broadcast the size ", own, " to ", size)
        place = place * own + b.min(column, own - 1)
    indexing.check_points(x.points, x.sizes)
    other = indexing.take(indexing.flatten(dense), place)
    if ctx.op_type.endswith("Div"):
        b.check(all_true(other.ne(0)), "division by zero")
    opcode = {"Add": "add", "Div": "divide", "Mul": "multiply"}[ctx.op_type[-3:]]
    ctx.set_output(0, b.binary(opcode, x.values, other))


def _reduced(ctx: XlaOpKernelContext, values: XlaOp, groups: XlaOp, count: Dim) -> XlaOp:
    """A group with no value gives 0."""
    if "Sum" in ctx.op_type:
        wide = widen(values)
        wide = wide.astype(wide_dtype("add", wide.dtype, values.shape.size))
        return segments.reduce_segments("add", wide, groups, count).astype(values.dtype)
    highest = segments.reduce_segments("maximum", values, groups, count)
    return ctx.builder.select(segments.is_named(groups, count), highest, 0)


@register_kernel(*(f"SparseReduce{op}{form}" for op in ("Max", "Sum") for form in ("", "Sparse")))
def sparse_reduce(ctx: XlaOpKernelContext) -> None:
    b, x, keeps = ctx.builder, sparse_input(ctx, 0, 1, 2).countable(), ctx.attr("keep_dims")
    ctx.expect(ctx.input("reduction_axes").rank <= 1, "the axes must be a scalar or a vector")
    axes = {ctx.axis(axis, len(x.sizes)) for axis in ctx.constant_ints("reduction_axes")}
    kept = [axis for axis in range(len(x.sizes)) if axis not in axes]
    shown = list(range(len(x.sizes))) if keeps else kept
    sizes = [1 if axis in axes else x.sizes[axis] for axis in shown]
    if ctx.num_outputs == 1:
        ctx.require_allocatable(sizes, x.values.dtype)
        places, count = points.row_major(x.points, x.sizes, kept), dims.product(sizes)
        is_inside = all_true((places >= 0) & (places < count))
        b.check(is_inside, "an index is outside the shape", code=ErrorCode.INTERNAL)
        ctx.set_output(0, b.reshape(_reduced(ctx, x.values, places, count), sizes))
        return
    where = indexing.take(x.points, b.constant(shown, dtypes.S64), 1)
    where = b.mul(where, b.constant([axis in kept for axis in shown], dtypes.S64), [1])
    order = points.lexical_order(where)
    is_new = ~points.repeats_previous(where := indexing.take(where, order))
    first, groups = b.nonzero(is_new), b.scan(is_new.astype(dtypes.S64), "add", 0) - 1
    totals = _reduced(ctx, indexing.take(x.values, order), groups, first.dims[0])
    ctx.set_outputs([indexing.take(where, first), totals, b.size_vector(sizes, dtypes.S64)])


@register_kernel("SparseSoftmax")
def sparse_softmax(ctx: XlaOpKernelContext) -> None:
    """The result is in the order of the sorted points."""
    b, x = ctx.builder, sparse_input(ctx, 0, 1, 2).countable()
    ctx.expect(len(x.sizes) >= 2, "needs at least a matrix")
    x, count = x.in_order(), x.values.dims[0]
    is_new = ~points.repeats_previous(b.slice_in_dim(x.points, 0, len(x.sizes) - 1, 1))
    groups, logits = b.scan(is_new.astype(dtypes.S64), "add", 0) - 1, widen(x.values)
    highest = segments.reduce_segments("maximum", logits, groups, count)
    weights = b.exp(logits - indexing.take(highest, groups))
    wide = weights.astype(wide_dtype("add", weights.dtype, count))
    totals = segments.reduce_segments("add", wide, groups, count).astype(weights.dtype)
    ctx.set_output(0, (weights / indexing.take(totals, groups)).astype(x.values.dtype))
