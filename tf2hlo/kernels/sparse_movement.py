"""Ops that reorder, join and cut sparse tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.sparse import Sparse, coordinates_input, sparse_input
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib import indexing, points, segments
from tf2hlo.xla.lib.arithmetic import all_true


def _parts(x: Sparse) -> list[XlaOp]:
    return [x.points, x.values, x.points.builder.size_vector(x.sizes, dtypes.S64)]


def _shifted(where: XlaOp, offsets: Sequence[Dim]) -> XlaOp:
    return where.builder.add(where, where.builder.size_vector(offsets, dtypes.S64), [1])


@register_kernel("SparseReorder")
def reorder(ctx: XlaOpKernelContext) -> None:
    ctx.set_outputs(sparse_input(ctx, 0, 1, 2).in_order()[:2])


@register_kernel("SparseConcat")
def concat(ctx: XlaOpKernelContext) -> None:
    b, count = ctx.builder, ctx.attr("N")
    pieces = [sparse_input(ctx, i, count + i, 2 * count + i).countable() for i in range(count)]
    sizes = pieces[0].sizes
    axis, length, moved = ctx.axis(ctx.attr("concat_dim"), len(sizes)), dims.total([]), []
    for x in pieces:
        ctx.expect(len(x.sizes) == len(sizes), "the ranks differ")
        for other in set(range(len(sizes))) - {axis}:
            b.require_equal(x.sizes[other], sizes[other], f"the sizes on axis {other} differ")
        moved.append(_shifted(x.points, indexing.replaced([0] * len(sizes), axis, length)))
        length += x.sizes[axis]
    values = b.concatenate([x.values for x in pieces], 0)
    whole = Sparse(b.concatenate(moved, 0), values, indexing.replaced(sizes, axis, length))
    ctx.set_outputs(_parts(whole.in_order()))


def _window(x: Sparse, starts: Sequence[Dim], sizes: Sequence[Dim]) -> Sparse:
    b, where = x.points.builder, _shifted(x.points, [-start for start in starts])
    is_inside = (where >= 0) & b.lt(where, b.size_vector(sizes, dtypes.S64), [1])
    kept = b.nonzero(b.reduce_with("and", is_inside, [1]))
    left = (dims.maximum(own - start, 0) for own, start in zip(x.sizes, starts, strict=True))
    return Sparse(
        indexing.take(where, kept),
        indexing.take(x.values, kept),
        tuple(map(dims.minimum, sizes, left)),
    )


@register_kernel("SparseSlice")
def sparse_slice(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, sparse_input(ctx, 0, 1, 2).countable()
    ctx.expect_rank(1, "start", "size")
    starts, sizes = (
        ctx.sizes(b.refine(ctx.input(key), [len(x.sizes)])) for key in ("start", "size")
    )
    for size in sizes:
        b.require(size, "the size ", size, " is negative")
    ctx.set_outputs(_parts(_window(x, starts, sizes)))


@register_kernel("SparseSliceGrad")
def slice_gradient(ctx: XlaOpKernelContext) -> None:
    """The slice has all the points within some box, in their order, even repeated ones."""
    b, (dy, _, start, _) = ctx.builder, ctx.inputs()
    ctx.expect_rank(1, "backprop_val_grad", "input_start")
    whole = coordinates_input(ctx, "input_indices")
    part = b.refine(coordinates_input(ctx, "output_indices"), (*dy.dims, whole.dims[1]))
    b.require(whole.dims[0] - part.dims[0], "the slice has more points than its input")
    is_kept = (
        points.find(whole, _shifted(part, ctx.sizes(b.refine(start, whole.dims[1:])))) < dy.dims[0]
    )
    ranks = b.scan(is_kept.astype(dtypes.S64), "add", 0) - 1
    is_used = all_true(segments.is_named(ranks, dy.dims[0]))
    b.check(is_used, "a point of the slice is not in its input", code=ErrorCode.INTERNAL)
    ctx.set_output(
        0, indexing.take(indexing.pad_in_dim(dy, 0, 0, 1, 0), b.select(is_kept, ranks, dy.dims[0]))
    )


@register_kernel("SparseSplit")
def split(ctx: XlaOpKernelContext) -> None:
    """The first pieces are longer by one, if the size does not divide."""
    x, count = sparse_input(ctx, 1, 2, 3).countable(), ctx.attr("num_split")
    ctx.expect_rank(0, "split_dim")
    axis = ctx.axis(ctx.constant_int("split_dim"), len(x.sizes))
    length = x.sizes[axis]
    indexing.check_indices(indexing.index_in_dim(x.points, axis, 1), length)
    ctx.builder.require(length - count, "cannot split ", length, f" into {count} pieces")
    ends = [i * (length // count) + dims.minimum(i, length % count) for i in range(count + 1)]
    pieces = [
        _window(
            x,
            indexing.replaced([0] * len(x.sizes), axis, start),
            indexing.replaced(x.sizes, axis, end - start),
        )
        for start, end in itertools.pairwise(ends)
    ]
    ctx.set_outputs([part for kind in zip(*map(_parts, pieces), strict=True) for part in kind])
