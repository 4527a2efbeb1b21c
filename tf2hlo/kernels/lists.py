"""Tensor lists, which are also what `tf.TensorArray` traces to."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from tf2hlo.expression import (
    VARIANT,
    CompileError,
    Region,
    Tensor,
    TensorList,
    Undefined,
    XlaExpression,
    as_expression,
)
from tf2hlo.expression.branching import AnyRank, AnyRankLayout, branch_results, mapped, place_among
from tf2hlo.expression.columns import Column, append_rows, read_row, take_rows
from tf2hlo.expression.control import for_each
from tf2hlo.expression.layouts import TensorLayout
from tf2hlo.expression.lists import PartialShape, VariantVector
from tf2hlo.expression.residuals import residual_of
from tf2hlo.kernels.context import Key, XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.arithmetic import all_true


def _list(ctx: XlaOpKernelContext) -> TensorList:
    return _list_maybe_elided(ctx).with_elements()


def _list_maybe_elided(ctx: XlaOpKernelContext) -> TensorList:
    value = ctx.expression(0)
    if not isinstance(value, TensorList):
        ctx.fail(f"expected a tensor list, but got {value.KIND}")
    if ctx.has_attr("element_dtype") and ctx.attr("element_dtype") != value.dtype:
        ctx.fail(f"the list holds {value.dtype}, not {ctx.attr('element_dtype')}")
    return value


def _element_shape(ctx: XlaOpKernelContext) -> PartialShape:
    rank = ctx.input("element_shape").rank
    ctx.expect(rank <= 1, "element_shape must be a scalar or a vector")
    if not rank:
        ctx.builder.require_equal(ctx.size("element_shape"), -1, "a scalar shape must be -1")
        return None
    sizes = ctx.sizes("element_shape")
    for size in sizes:
        ctx.builder.require(size + 1, "the size ", size, " is below -1")
    return tuple(sizes)


def partial_shape(shape: tuple[Dim | None, ...] | None) -> PartialShape:
    return None if shape is None else tuple(-1 if size is None else size for size in shape)


def merged(region: Region, a: PartialShape, b: PartialShape) -> PartialShape:
    """What two compatible shapes say together."""
    if a is None or b is None:
        return b if a is None else a
    _require_compatible(region, a, b)
    return tuple(
        x if y == -1 else y if x == -1 or dims.at_least(y, 0) else dims.maximum(x, y)
        for x, y in zip(a, b, strict=True)
    )


def _require_compatible(region: Region, a: PartialShape, b: PartialShape, unless: Dim = -1) -> None:
    """`unless` is a constraint that excuses a difference."""
    if a is None or b is None:
        return
    message = ["the element shapes ", *_shown(a), " and ", *_shown(b), " are incompatible"]
    if len(a) != len(b):
        region.require(unless, *message)
    for x, y in zip(a, b, strict=False):
        if x != y and -1 not in (x, y):
            region.require(dims.maximum(dims.equality(x, y), -1 - x, -1 - y, unless), *message)


def _shown(shape: tuple[Dim, ...]) -> list[str | Dim]:
    return ["[", *[piece for size in shape for piece in (",", size)][1:], "]"]


def _wanted_shape(ctx: XlaOpKernelContext, items: TensorList) -> PartialShape:
    return merged(ctx.builder, items.declared_shape, _element_shape(ctx))


def fitted(region: Region, x: XlaOp, declared: PartialShape, leading: int = 0) -> XlaOp:
    """A tensor whose axes after the `leading` ones must fit a declared shape."""
    _require_compatible(region, declared, x.dims[leading:])
    pairs = zip(x.dims[leading:], declared or x.dims[leading:], strict=True)
    sizes = [new if isinstance(new, int) and new >= 0 else old for old, new in pairs]
    return region.refine(x, [*x.dims[:leading], *sizes])


def _new_item(ctx: XlaOpKernelContext, items: TensorList, key: Key) -> XlaExpression:
    if items.dtype == VARIANT or isinstance(ctx.expression(key), Undefined):
        value = ctx.expression(key)
        return (value.stand_in or value) if isinstance(value, Undefined) else value
    if ctx.attr("element_dtype") not in dtypes.BY_NAME.values():
        return ctx.expression(key)
    if isinstance(value := ctx.expression(key), AnyRank):
        shape = items.declared_shape
        return mapped(ctx.builder, lambda x, b: Tensor(fitted(b, x.as_op(b), shape)), value)
    item = fitted(ctx.builder, ctx.input(key), items.declared_shape)
    return ctx.expression(key) if item is ctx.input(key) else Tensor(item)


def _rows(ctx: XlaOpKernelContext, declared: PartialShape) -> XlaOp:
    tensor = ctx.input("tensor")
    ctx.expect(tensor.rank > 0, "the tensor must be at least a vector")
    return fitted(ctx.builder, tensor, declared, leading=1)


def checked_indices(region: Region, indices: XlaOp, length: Dim) -> XlaOp:
    indices, axes = indices.astype(dtypes.S64), range(indices.rank)
    outside = (indices < 0) | (indices >= length)
    worst = indices
    if indices.rank:
        worst = region.reduce_with("maximum", region.select(outside, indices, -(1 << 62)), axes)
        outside = region.reduce_with("or", outside, axes)
    region.check(~outside, "the index ", worst, " is outside a list of ", length, " elements")
    return indices


def _index(ctx: XlaOpKernelContext, length: Dim) -> XlaOp:
    return checked_indices(ctx.builder, ctx.builder.reshape(ctx.input("index"), ()), length)


def _index_vector(ctx: XlaOpKernelContext) -> XlaOp:
    indices = ctx.input("indices")
    return ctx.builder.reshape(indices, [indices.shape.size])


def length_input(ctx: XlaOpKernelContext, key: Key) -> Dim:
    ctx.expect(not ctx.input(key).rank, f"{key} must be a scalar")
    length = ctx.size(key)
    ctx.builder.require(length, "a list cannot have ", length, " elements")
    return length


@register_kernel("EmptyTensorList")
def empty(ctx: XlaOpKernelContext) -> None:
    ctx.expect_rank(0, "max_num_elements")
    most = ctx.size("max_num_elements")
    ctx.set_output(0, TensorList(ctx.attr("element_dtype"), 0, _element_shape(ctx), most=most))


@register_kernel("TensorListReserve")
def reserve(ctx: XlaOpKernelContext) -> None:
    length = length_input(ctx, "num_elements")
    ctx.set_output(0, TensorList(ctx.attr("element_dtype"), length, _element_shape(ctx)))


@register_kernel("TensorListFromTensor")
def from_tensor(ctx: XlaOpKernelContext) -> None:
    declared = _element_shape(ctx)
    if isinstance(variants := ctx.expression("tensor"), TensorList):
        ctx.set_output(0, TensorList(**vars(variants)))
        return
    ctx.set_output(0, TensorList.of_rows(_rows(ctx, declared), declared))


@register_kernel("TensorListLength")
def length(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, ctx.builder.scalar(_list_maybe_elided(ctx).length, dtypes.S32))


@register_kernel("TensorListElementShape")
def element_shape(ctx: XlaOpKernelContext) -> None:
    b, shape, dtype = ctx.builder, _list_maybe_elided(ctx).declared_shape, ctx.output_dtype(0)
    ctx.set_output(0, b.scalar(-1, dtype) if shape is None else b.size_vector(shape, dtype))


@register_kernel("TensorListResize")
def resize(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, _list(ctx).resized(ctx.builder, length_input(ctx, "size")))


@register_kernel("TensorListPushBack")
def push_back(ctx: XlaOpKernelContext) -> None:
    items = _list(ctx)
    ctx.set_output(0, pushed(ctx.builder, items, _new_item(ctx, items, "tensor")))


def pushed(region: Region, items: TensorList, value: XlaExpression) -> TensorList:
    room = dims.maximum(-1 - items.most, items.most - items.length - 1)
    region.require(room, "cannot push onto a full list of ", items.most, " elements")
    return items.pushed(region, residual_of(value, region))


@register_kernel("TensorListPopBack")
def pop_back(ctx: XlaOpKernelContext) -> None:
    b = ctx.builder
    items = _list(ctx).settled(b)
    last = items.length - 1
    b.require(last, "cannot pop from an empty list")
    wanted = _wanted_shape(ctx, items) if items.has_holes else None
    ctx.set_outputs([items.resized(b, last), items.item(b, b.scalar(last, dtypes.S64), wanted)])


@register_kernel("TensorListGetItem")
def get_item(ctx: XlaOpKernelContext) -> None:
    items = _list(ctx)
    wanted = _wanted_shape(ctx, items) if items.has_holes else None
    ctx.set_output(0, items.item(ctx.builder, _index(ctx, items.length), wanted))


@register_kernel("TensorListSetItem")
def set_item(ctx: XlaOpKernelContext) -> None:
    items = _list(ctx)
    ctx.expect_rank(0, "index")
    if ctx.attr("resize_if_index_out_of_bounds"):
        items = items.resized(ctx.builder, dims.maximum(items.length, ctx.size("index") + 1))
    value = _new_item(ctx, items, "item")
    ctx.set_output(0, items.with_item(ctx.builder, _index(ctx, items.length), value))


def _tensor_layout(ctx: XlaOpKernelContext, items: TensorList) -> TensorLayout | None:
    if items.dtype not in dtypes.BY_NAME.values():
        ctx.fail("only a list of numeric tensors can become a tensor", ErrorCode.UNIMPLEMENTED)
    if isinstance(items.element, AnyRankLayout):
        ctx.fail("the elements of a list differ in rank", ErrorCode.UNIMPLEMENTED)
    return cast(TensorLayout | None, items.element)


def stacked(
    ctx: XlaOpKernelContext, items: TensorList, indices: XlaOp | None, wanted: PartialShape
) -> XlaOp:
    """The elements at `indices`, or all of them."""
    items = items.settled(ctx.builder).without_known_values(ctx.builder)
    return _stacked(ctx.builder, items, _tensor_layout(ctx, items), indices, wanted)


def _stacked_at_any_rank(
    ctx: XlaOpKernelContext, items: TensorList, indices: XlaOp | None
) -> XlaExpression:
    b, wanted = ctx.builder, _wanted_shape(ctx, items)
    items = items.settled(b).without_known_values(b)
    if not isinstance(items.element, AnyRankLayout):
        return Tensor(stacked(ctx, items, indices, wanted))

    def of_one_rank(inner: Region, alike: TensorList, is_unused: XlaOp) -> list[XlaOp]:
        leaf = cast(TensorLayout, alike.element)
        chosen = None if indices is None else inner.capture(indices)
        if wanted is not None and len(wanted) != len(leaf.dims):
            inner.check(is_unused, "the elements have the wrong rank")
            return [_stacked(inner, alike, None, chosen, wanted)]
        return [_stacked(inner, alike, leaf, chosen, wanted)]

    return _for_each_rank(b, items, indices, of_one_rank, 1)[0]


def _for_each_rank(
    b: Region,
    items: TensorList,
    indices: XlaOp | None,
    compute: Callable[[Region, TensorList, XlaOp], Sequence[XlaOp | XlaExpression]],
    count: int,
) -> list[XlaExpression]:
    """The chosen elements must agree in rank. `compute` also learns whether all are holes."""
    forms = sorted(cast(AnyRankLayout, items.element).forms.alternatives)
    tag_column, *columns = items.columns
    tags = b.capture(tag_column.rows)
    present = b.full(tags.dims, True, bool) if items.present is None else b.capture(items.present)
    if indices is not None:
        tags, present = (take_rows(b, x, indices) for x in (tags, present))
    tag = b.reduce(b.select(present, tags, forms[0]), forms[0], "maximum", [0])
    b.check(all_true(tags.eq(tag) | ~present), "the elements differ in shape")
    all_holes = all_true(~present)

    def branch(column: Column, inner: Region) -> list[XlaExpression]:
        alike = replace(items, element=column.leaf, columns=(column,))
        return list(map(as_expression, compute(inner, alike, inner.capture(all_holes))))

    branches = [functools.partial(branch, column) for column in columns]
    return list(branch_results(b, place_among(tag, forms), branches, range(count)).values())


def _stacked(
    b: Region,
    items: TensorList,
    leaf: TensorLayout | None,
    indices: XlaOp | None,
    wanted: PartialShape,
) -> XlaOp:
    count = items.length if indices is None else indices.dims[0]
    if leaf is None or (count == 0 and wanted is not None and -1 not in wanted):
        return b.full([count, *items.sizes_of_holes(b, wanted)], 0, items.dtype)
    is_defined = -1 if wanted is None else dims.minimum(0, *wanted)
    b.require(dims.maximum(count - 1, is_defined), "cannot stack no elements of an unknown shape")
    stored = tuple(-1 if size is None else size for size in leaf.dims)
    _require_compatible(b, wanted, stored, unless=-count)
    column = items.columns[0]
    if leaf.is_fixed:
        rows = b.refine(b.capture(column.rows), [items.length, *stored])
        return rows if indices is None else take_rows(b, rows, indices)
    if indices is None:
        indices = b.iota(Shape(dtypes.S64, (count,)))
    present = b.full([count], True, dtypes.PRED)
    if items.present is not None:
        present = take_rows(b, items.present, indices)
    asked = wanted if wanted is not None and len(wanted) == len(stored) else stored
    return column.stack_uneven(b, indices, present, asked)


@register_kernel("TensorListStack")
def stack(ctx: XlaOpKernelContext) -> None:
    b, items, count = ctx.builder, _list(ctx), ctx.attr("num_elements")
    if count != -1:
        b.require_equal(items.length, count, "the list has the wrong number of elements")
    is_nested = items.dtype == VARIANT
    result = VariantVector.of(items) if is_nested else _stacked_at_any_rank(ctx, items, None)
    if count != -1 and isinstance(result, Tensor):
        result = Tensor(b.refine(result.op, [count, *result.op.dims[1:]]))
    ctx.set_output(0, result)


@register_kernel("TensorListGather")
def gather(ctx: XlaOpKernelContext) -> None:
    items = _list(ctx)
    indices = checked_indices(ctx.builder, _index_vector(ctx), items.length)
    ctx.set_output(0, _stacked_at_any_rank(ctx, items, indices))


@register_kernel("TensorListScatter", "TensorListScatterV2", "TensorListScatterIntoExistingList")
def scatter(ctx: XlaOpKernelContext) -> None:
    b = ctx.builder
    if ctx.op_type == "TensorListScatterIntoExistingList":
        ctx.expect_rank(1, "indices")
        items = _list(ctx).settled(b)
    else:
        items = TensorList(ctx.attr("element_dtype"), 0, _element_shape(ctx))
    rows, indices = _rows(ctx, items.declared_shape), _index_vector(ctx)
    b.require_equal(rows.dims[0], indices.dims[0], "the tensor needs a row for each index")
    needed = b.define_size(b.reduce(indices.astype(dtypes.S64), -1, "maximum", [0]) + 1)
    length = dims.maximum(items.length, needed)
    if ctx.op_type == "TensorListScatterV2":
        ctx.expect_rank(0, "num_elements")
        given = ctx.size("num_elements")
        b.require(given + 1, "num_elements is ", given, ", below -1")
        b.require(dims.maximum(-1 - given, given - needed), "an index is beyond num_elements")
        length = dims.maximum(length, given)
    indices = checked_indices(b, indices, length)

    def write(region: Region, place: XlaOp, target: XlaExpression) -> XlaExpression:
        row = Tensor(read_row(region, rows, place))
        return cast(TensorList, target).with_item(region, read_row(region, indices, place), row)

    ctx.set_output(0, for_each(b, indices.dims[0], items.resized(b, length), write))


@register_kernel("TensorListSplit")
def split(ctx: XlaOpKernelContext) -> None:
    declared, lengths = _element_shape(ctx), ctx.input("lengths")
    ctx.expect(lengths.rank == 1, f"lengths must be a vector, not {lengths.shape}")
    ctx.expect(declared != (), "element_shape must have at least one axis")
    tensor = _rows(ctx, declared and declared[1:])
    ctx.set_output(0, split_rows(ctx.builder, tensor, lengths, declared))


def split_rows(b: Region, tensor: XlaOp, lengths: XlaOp, declared: PartialShape) -> TensorList:
    b.check(b.reduce_with("and", lengths >= 0, [0]), "a length is negative")
    total = b.reduce_with("add", lengths, [0])
    b.check(total.eq(tensor.dims[0]), "the lengths add up to ", total, ", not ", tensor.dims[0])
    offsets = (b.scan(lengths, "add", 0) - lengths) * dims.product(tensor.dims[1:])
    table = b.concatenate([b.reshape(x, [*x.dims, 1]) for x in (offsets, lengths)], 1)
    leaf = TensorLayout(tensor.dtype, (None, *tensor.dims[1:]))
    column = Column(leaf, table, b.reshape(tensor, [tensor.shape.size]))
    return TensorList(tensor.dtype, lengths.dims[0], declared, leaf, (column,))


@register_kernel("TensorListConcat", "TensorListConcatV2")
def concat(ctx: XlaOpKernelContext) -> None:
    if ctx.op_type == "TensorListConcatV2":
        asked, leading = _element_shape(ctx), ctx.input("leading_dims")
    else:
        asked = partial_shape(ctx.attr("element_shape"))
        asked = asked and (-1, *asked[1:])
        leading = ctx.builder.full([0], 0, dtypes.S64)
    ctx.set_outputs(concatenated(ctx, _list(ctx), asked, leading))


def concatenated(
    ctx: XlaOpKernelContext, items: TensorList, asked: PartialShape, leading: XlaOp
) -> list[XlaOp | XlaExpression]:
    """The result, and each element's length. `leading` gives the lengths of holes."""
    b = ctx.builder
    items = items.settled(b).without_known_values(b)
    if not isinstance(items.element, AnyRankLayout) or items.element.splits_a_rank:
        return _concatenated(b, items, _tensor_layout(ctx, items), asked, leading)

    def of_one_rank(inner: Region, alike: TensorList, _: XlaOp) -> list[XlaOp | XlaExpression]:
        leaf = cast(TensorLayout, alike.element)
        return _concatenated(inner, alike, leaf, asked, inner.capture(leading))

    return [*_for_each_rank(b, items, None, of_one_rank, 2)]


def _concatenated(
    b: Region, items: TensorList, leaf: TensorLayout | None, asked: PartialShape, leading: XlaOp
) -> list[XlaOp | XlaExpression]:
    declared = items.declared_shape
    if () in (asked, declared, leaf and leaf.dims):
        raise CompileError("cannot concatenate scalars")
    if leaf and leaf.is_fixed and not items.has_holes:
        rows = b.capture(items.columns[0].rows)
        _require_compatible(b, asked and asked[1:], rows.dims[2:])
        _require_compatible(b, asked and asked[:1], rows.dims[1:2], unless=-items.length)
        joined = b.reshape(rows, [rows.dims[0] * rows.dims[1], *rows.dims[2:]])
        return [joined, b.full([items.length], rows.dims[1], dtypes.S64)]
    inner = merged(b, declared and declared[1:], asked and asked[1:])
    if leaf is None:
        hint = items.hole_shape and items.hole_shape[1:]
        inner = replace(items, hole_shape=hint).sizes_of_holes(b, inner)
    else:
        inner = _inner_sizes(b, items, inner)
    usual = dims.maximum(*(shape[0] for shape in (declared, asked, (-1,)) if shape))
    lengths = _element_lengths(b, items, b.scalar(usual, dtypes.S64), leading)

    def append(region: Region, index: XlaOp, result: XlaExpression) -> XlaExpression:
        shape = (region.define_size(read_row(region, lengths, index)), *inner)
        piece = region.refine(items.item(region, index, shape).as_op(region), shape)
        return Tensor(append_rows(region, result.as_op(region), piece))

    nothing = Tensor(b.full([0, *inner], 0, items.dtype))
    return [for_each(b, items.length, nothing, append), lengths]


def stored_sizes(b: Region, items: TensorList, axis: int) -> XlaOp:
    """Each element's size along an axis. A hole's means nothing."""
    column = items.columns[0]
    if (size := column.leaf.dims[axis]) is not None:
        return b.full([items.length], size, dtypes.S64)
    place = 1 + column.leaf.dims[:axis].count(None)
    return b.reshape(b.slice_in_dim(b.capture(column.rows), place, place + 1, 1), [items.length])


def _inner_sizes(b: Region, items: TensorList, asked: PartialShape) -> tuple[Dim, ...]:
    """The sizes of all axes but the first, on which the elements must agree."""
    stored = items.columns[0].leaf.dims[1:]
    shape = merged(b, asked, tuple(-1 if size is None else size for size in stored)) or ()
    return tuple(
        size
        if b.is_valid_size(size)
        else b.define_size(
            b.reduce(stored_sizes(b, items, axis), dims.maximum(size, 0), "maximum", [0])
        )
        for axis, size in enumerate(shape, 1)
    )


def _element_lengths(b: Region, items: TensorList, usual: XlaOp, leading: XlaOp) -> XlaOp:
    """A hole's is in `leading`, or is the `usual` one, or the one that all the others have."""
    count = items.length
    stored = stored_sizes(b, items, 0) if items.element else b.full([count], -1, dtypes.S64)
    present = b.full([count], items.element is not None, dtypes.PRED)
    present = present if items.present is None else b.capture(items.present)
    longest = b.reduce(b.select(present, stored, -1), -1, "maximum", [0])
    common = b.select(usual >= 0, usual, longest)
    agree = all_true(stored.eq(common) | ~present)
    b.check(agree | (usual < 0), "an element's length is not ", usual)
    is_given = b.iota(Shape(dtypes.S64, (count,))) < leading.dims[0]
    given = b.pad(leading, 0, [(0, count - leading.dims[0])])
    of_holes = b.select(is_given, given, b.select(agree, common, -1))
    if items.hole_shape:  # They stand for zeros of that shape.
        of_holes = b.select(
            b.scalar(items.hole_shape[0], dtypes.S64) >= 0, items.hole_shape[0], of_holes
        )
    lengths = b.select(present, stored, of_holes)
    b.check(all_true(lengths >= 0), "an element that was never set has no length")
    return lengths
