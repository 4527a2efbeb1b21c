"""How `map_fn` takes ragged tensors apart, and joins them.

One ragged tensor in a variant is an optional of its splits and its values, and a vector of such
variants holds a list of those.
"""

from __future__ import annotations

from collections.abc import Sequence

from tf2hlo.expression import (
    VARIANT,
    OptionalValue,
    Region,
    Tensor,
    TensorList,
    Undefined,
    XlaExpression,
)
from tf2hlo.expression.columns import append_rows, read_row
from tf2hlo.expression.control import fold, for_each
from tf2hlo.expression.layouts import OptionalLayout, TensorLayout
from tf2hlo.expression.lists import VariantVector
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.ragged import nested_splits
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib import indexing, partitions


def _encoded(parts: Sequence[XlaOp]) -> OptionalValue:
    return OptionalValue.of(tuple(map(Tensor, parts)))


def _parts(ctx: XlaOpKernelContext, region: Region, value: XlaExpression) -> list[XlaOp]:
    if not isinstance(value, OptionalValue) or len(value.alternatives) != 1:
        ctx.fail(f"expected a ragged tensor in a variant, but got {value.KIND}")
    (parts,) = value.alternatives.values()
    return [x.as_op(region) for x in parts]


def _row(b: Region, levels: Sequence[XlaOp], values: XlaOp, index: XlaOp) -> list[XlaOp]:
    if not levels:
        return [read_row(b, values, index)]

    def stretch(x: XlaOp, start: XlaOp, length: XlaOp) -> XlaOp:
        sizes = b.define_size(length), *x.dims[1:]
        return b.dynamic_slice(b.capture(x), [start, *[0] * (x.rank - 1)], sizes)

    start, end, parts = read_row(b, levels[0], index), read_row(b, levels[0], index + 1), []
    for splits in levels[1:]:
        own = stretch(splits, start, end - start + 1)
        start, end = read_row(b, splits, start), read_row(b, splits, end)
        parts.append(own - start)
    return [*parts, stretch(values, start, end - start)]


@register_kernel("RaggedTensorToVariant")
def to_variant(ctx: XlaOpKernelContext) -> None:
    values = ctx.input("rt_dense_values")
    levels = nested_splits(ctx, "rt_nested_splits", values)
    if not ctx.attr("batched_input"):
        ctx.set_output(0, _encoded([*levels, values]))
        return
    ctx.expect(values.rank, "cannot take a scalar apart")
    count = partitions.row_count(levels[0]) if levels else values.dims[0]

    def write(b: Region, index: XlaOp, rows: XlaExpression) -> XlaExpression:
        assert isinstance(rows, TensorList)
        return rows.with_item(b, index, _encoded(_row(b, levels, values, index)))

    rows = for_each(ctx.builder, count, TensorList(VARIANT, count, ()), write)
    assert isinstance(rows, TensorList)
    ctx.set_output(0, VariantVector.of(rows))


def _joined(ctx: XlaOpKernelContext, rows: TensorList, level_count: int) -> list[XlaOp]:
    """The splits and the values of a ragged tensor that has these rows."""
    b, dtype = ctx.builder, ctx.attr("Tvalues")
    rows = rows.with_elements().settled(b)
    no_splits = [b.full([1], 0, dtypes.S64)] * level_count
    if rows.element is None:
        b.require_equal(rows.length, 0, "a row was never set")
        return [*no_splits, b.full([0], 0, dtype)]
    leaf = next(iter(getattr(rows.element, "alternatives", {}).values()), [None])[-1]
    if not (isinstance(rows.element, OptionalLayout) and isinstance(leaf, TensorLayout)):
        ctx.fail(f"cannot join {rows.element}", ErrorCode.UNIMPLEMENTED)
    ctx.expect(leaf.dims or not level_count, "the rows must be at least vectors")
    declared = leaf.dims[bool(level_count) :]
    inner = tuple(size for size in declared if size is not None)
    if None in declared:  # They are the first row's, if there is one.
        first = rows.resized(b, dims.maximum(rows.length, 1)).item(b, b.scalar(0, dtypes.S64))
        inner = _parts(ctx, b, first)[-1].dims[bool(level_count) :]

    def append(b: Region, index: XlaOp, *so_far: XlaOp) -> list[XlaOp]:
        b.check(rows.is_set(b, index), "a row was never set")
        *levels, values = _parts(ctx, b, rows.item(b, index))
        ctx.expect(len(levels) == max(level_count - 1, 0), "the rows have another ragged rank")
        values = values if level_count else b.reshape(values, (1, *values.dims))
        count = partitions.row_count(levels[0]) if levels else values.dims[0]
        ends = [
            b.size_vector([count], dtypes.S64),
            *(b.slice_in_dim(x, 1, x.dims[0], 0) for x in levels),
        ]
        grown = [
            append_rows(b, x, y + partitions.last(x))
            for x, y in zip(so_far[:-1], ends, strict=False)
        ]
        return [*grown, append_rows(b, so_far[-1], b.refine(values, (values.dims[0], *inner)))]

    *levels, values = fold(b, rows.length, [*no_splits, b.full((0, *inner), 0, dtype)], append)
    return [*(b.refine(x, [rows.length + 1]) for x in levels[:1]), *levels[1:], values]


@register_kernel("RaggedTensorFromVariant")
def from_variant(ctx: XlaOpKernelContext) -> None:
    given, level_count = ctx.expression(0), ctx.attr("output_ragged_rank")
    if isinstance(given, TensorList):
        *levels, values = _joined(ctx, given, level_count)
    else:
        *levels, values = _parts(ctx, ctx.builder, given)
    ctx.expect(len(levels) == level_count, f"the ragged rank is {len(levels)}, not {level_count}")
    ctx.expect(values.dtype == ctx.attr("Tvalues"), f"the values are {values.dtype}")
    ctx.set_outputs([*(x.astype(ctx.attr("Tsplits")) for x in levels), values])


@register_kernel("RaggedTensorToVariantGradient")
def to_variant_gradient(ctx: XlaOpKernelContext) -> None:
    """A row that nothing has used has no gradient, which stands for zeros."""
    b, given, splits = ctx.builder, ctx.expression(0), ctx.input("row_splits")
    zeros = b.full(ctx.shape_input("dense_values_shape"), 0, ctx.attr("Tvalues"))
    if not isinstance(given, TensorList):
        has_value = not isinstance(given, Undefined)
        found = (
            indexing.flatten(_parts(ctx, b, given)[-1])
            if has_value
            else b.full([0], 0, zeros.dtype)
        )
        filled = indexing.pad_in_dim(found, 0, 0, zeros.shape.size - found.dims[0], 0)
        ctx.set_output(0, b.reshape(filled, zeros.dims))
        return
    rows, row_size = given.with_elements().settled(b), dims.product(zeros.dims[1:])

    def write(b: Region, index: XlaOp, total: XlaOp, start: XlaOp) -> list[XlaOp]:
        values = indexing.flatten(_parts(ctx, b, rows.item(b, index))[-1])
        count = b.scalar(1, dtypes.S64)
        if splits.rank:
            count = (read_row(b, splits, index + 1) - read_row(b, splits, index)).astype(dtypes.S64)
        size = b.select(rows.is_set(b, index), values.dims[0], count * row_size)
        return [b.dynamic_update_slice(total, values, [start]), start + size]

    first = indexing.flatten(zeros), b.scalar(0, dtypes.S64)
    total = fold(b, rows.length, first, write)[0] if rows.element else zeros
    ctx.set_output(0, b.reshape(total, zeros.dims))
