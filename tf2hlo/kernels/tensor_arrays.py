"""TF 1's `TensorArray`s and stacks: tensor lists that live behind a handle."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from tf2hlo.expression import (
    RESOURCE,
    Cell,
    Region,
    Resource,
    Tensor,
    TensorList,
    Undefined,
    XlaExpression,
)
from tf2hlo.expression.columns import read_row, resize_rows, take_rows, write_row
from tf2hlo.expression.control import choose, for_each
from tf2hlo.expression.layouts import TensorLayout
from tf2hlo.expression.lists import PartialShape
from tf2hlo.expression.sums import add
from tf2hlo.kernels import lists
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.indexing import put

_FLOW = np.zeros((), np.float32)
# What each access adds to an element's mark. TF allows one write, and perhaps only one read.
_WRITTEN, _CLEARED = 1, 2


@dataclass(eq=False)
class _Array(Cell):
    """Holds the list. A node in a loop makes an array on every trip, all in this one cell.

    `instance` counts those trips, so that a gradient can tell when it must start again.
    """

    grows: bool = False
    clears: bool = False
    has_one_shape: bool = False
    is_in_loop: bool = False
    forward: _Array | None = None  # Of which this is the gradient.
    gradients: dict[str, _Array] = field(default_factory=dict)
    marks: Cell = field(default_factory=Cell)
    instance: Cell = field(default_factory=Cell)
    made: Cell = field(default_factory=Cell)
    is_stacked: bool = False  # Its handle was pushed, so `instance` may be an earlier one.


@dataclass(eq=False)
class _Stack(Cell):
    array: _Array | None = None  # If it holds handles, they are instances of this.


def _count(region: Region, cell: Cell) -> XlaOp:
    value = region.read(cell)
    return region.scalar(0, dtypes.S64) if isinstance(value, Undefined) else value.as_op(region)


def _items(ctx: XlaOpKernelContext, cell: Cell) -> TensorList:
    items = ctx.builder.read(cell)
    if not isinstance(items, TensorList):
        ctx.fail(f"{cell.name!r} has been closed")
    return items


def _open(ctx: XlaOpKernelContext, dtype: np.dtype | None = None) -> tuple[_Array, TensorList]:
    array, b = ctx.variable("handle"), ctx.builder
    if not isinstance(array, _Array):
        ctx.fail(f"{array.name!r} is not a TensorArray")
    items = _items(ctx, array)
    if dtype is not None and dtype != items.dtype:
        ctx.fail(f"the TensorArray holds {items.dtype}, not {dtype}")
    if array.is_stacked and ctx.op_type != "TensorArrayGradV3":
        is_last = _count(b, array.instance).eq(_count(b, array.made))
        b.check(is_last, "the TensorArray is from an earlier trip", code=ErrorCode.UNIMPLEMENTED)
    return array, items


@register_kernel("TensorArrayV3")
def create(ctx: XlaOpKernelContext) -> None:
    b, length = ctx.builder, lists.length_input(ctx, "size")
    array: _Array = ctx.remembered(_Array(ctx.name))
    array.grows, array.clears = ctx.attr("dynamic_size"), ctx.attr("clear_after_read")
    array.has_one_shape = ctx.attr("identical_element_shapes")
    b.write(
        array, TensorList(ctx.attr("dtype"), length, lists.partial_shape(ctx.attr("element_shape")))
    )
    b.write(array.marks, Tensor(b.full([length], 0, dtypes.S32)))
    if b.outer:
        array.is_in_loop, number = True, Tensor(_count(b, array.made) + 1)
        b.written.update({array.made: number, array.instance: number})
    ctx.set_outputs([Resource(array), _FLOW])


@register_kernel("TensorArrayGradV3")
def gradient(ctx: XlaOpKernelContext) -> None:
    """Finds the gradient, or starts it. Its holes read as zeros like the forward elements."""
    b, (forward, items) = ctx.builder, _open(ctx)
    first = _Array(f"{forward.name}@{ctx.attr('source')}", grows=True, forward=forward)
    array = forward.gradients.setdefault(ctx.attr("source"), first)
    blank = TensorList(items.dtype, items.length, items.declared_shape)
    current = b.read(array)
    if isinstance(current, Undefined):
        current = blank
    elif forward.is_in_loop:
        goes_on, kept = _count(b, array.instance).eq(_count(b, forward.instance)), current
        current = choose(b, goes_on, lambda _: kept, lambda _: blank)
    assert isinstance(current, TensorList)
    b.write(array, current.resized(b, dims.maximum(current.length, items.length)))
    if forward.is_in_loop:
        b.write(array.instance, b.read(forward.instance))
    ctx.set_outputs([Resource(array), ctx.expression("flow_in")])


@register_kernel("TensorArraySizeV3")
def size(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, ctx.builder.scalar(_open(ctx)[1].length, dtypes.S32))


@register_kernel("TensorArrayCloseV3", "StackCloseV2")
def close(ctx: XlaOpKernelContext) -> None:
    ctx.builder.write(ctx.variable("handle"), Undefined())


def _marked(b: Region, array: _Array, length: Dim, indices: XlaOp, access: int) -> XlaOp:
    """Notes an access to these elements, and gives their new marks."""
    marks = b.read(array.marks).as_op(b)
    marks = b.refine(resize_rows(b, marks, 0, length - marks.dims[0]), [length])
    if indices.rank:
        marks = put(marks, indices, b.full(indices.dims, access, dtypes.S32), "add")
        new = take_rows(b, marks, indices)
    else:
        new = read_row(b, marks, indices) + access
        marks = write_row(b, marks, indices, new)
    b.write(array.marks, Tensor(marks))
    return new


def _all(holds: XlaOp) -> XlaOp:
    return holds.builder.reduce_with("and", holds, [0]) if holds.rank else holds


def _reaching(b: Region, items: TensorList, indices: XlaOp) -> TensorList:
    last = b.reduce(indices, -1, "maximum", [0]) if indices.rank else indices
    return items.resized(b, dims.maximum(items.length, b.sizes(last.astype(dtypes.S64))[0] + 1))


def _for_writing(
    b: Region, array: _Array, items: TensorList, indices: XlaOp
) -> tuple[TensorList, XlaOp]:
    if array.grows and not (array.forward and _has_final_length(array.forward)):
        items = _reaching(b, items, indices)
    indices = lists.checked_indices(b, indices, items.length)
    if not array.forward:
        is_first = _marked(b, array, items.length, indices, _WRITTEN).eq(_WRITTEN)
        b.check(_all(is_first), "cannot write an element that has been written or read")
    return items, indices


def _has_final_length(array: _Array) -> bool:
    return not (array.grows or array.is_stacked)


def _for_reading(
    b: Region, array: _Array, items: TensorList, indices: XlaOp
) -> tuple[TensorList, XlaOp]:
    if array.forward and not _has_final_length(array.forward):
        items = _reaching(b, items, indices)
    indices = lists.checked_indices(b, indices, items.length)
    if not array.forward:
        declared = items.declared_shape
        reads_holes = array.has_one_shape or (declared is not None and -1 not in declared)
        if array.clears or not reads_holes:
            marks = _marked(b, array, items.length, indices, _CLEARED * array.clears)
            b.check(_all(marks < 2 * _CLEARED), "an element was cleared by an earlier read")
            is_readable = _all((marks & _WRITTEN).ne(0) | reads_holes)
            b.check(is_readable, "an element was never written, and has no known shape")
    return items, indices


def _hole_shape(b: Region, array: _Array, items: TensorList, index: XlaOp | None) -> PartialShape:
    """That of a gradient's zeros, which the forward array knows."""
    forward = b.read(array.forward) if array.forward else None
    if isinstance(forward, TensorList) and array.forward and not array.forward.is_stacked:
        forward = forward.settled(b)
        leaf = forward.element
        if isinstance(leaf, TensorLayout):
            if index is not None:
                return forward.item(b, index).as_op(b).dims
            return lists.partial_shape(leaf.dims)
    return items.declared_shape


def _vector(ctx: XlaOpKernelContext, name: str, rank: int = 1) -> XlaOp:
    value = ctx.input(name)
    ctx.expect(value.rank == rank, f"{name} must have rank {rank}, but is {value.shape}")
    return value


def _finish(ctx: XlaOpKernelContext, array: _Array, items: XlaExpression) -> None:
    ctx.builder.write(array, items)
    ctx.set_output(0, ctx.expression("flow_in"))


@register_kernel("TensorArrayWriteV3")
def write(ctx: XlaOpKernelContext) -> None:
    b, (array, items) = ctx.builder, _open(ctx, ctx.attr("T"))
    value = Tensor(lists.fitted(b, ctx.input("value"), items.declared_shape))
    items, index = _for_writing(b, array, items, _vector(ctx, "index", 0))
    store = items.settled(b).plus_item if array.forward else items.with_item
    _finish(ctx, array, store(b, index, value).settled(b))


@register_kernel("TensorArrayReadV3")
def read(ctx: XlaOpKernelContext) -> None:
    b, (array, items) = ctx.builder, _open(ctx, ctx.attr("dtype"))
    items, index = _for_reading(b, array, items, _vector(ctx, "index", 0))
    ctx.set_output(0, items.item(b, index, _hole_shape(b, array, items, index)))


@register_kernel("TensorArrayScatterV3")
def scatter(ctx: XlaOpKernelContext) -> None:
    b, (array, items) = ctx.builder, _open(ctx, ctx.attr("T"))
    rows, indices = ctx.input("value"), _vector(ctx, "indices")
    ctx.expect(rows.rank > 0, "the value must be at least a vector")
    b.require_equal(rows.dims[0], indices.dims[0], "the value needs a row for each index")
    rows = lists.fitted(b, b.refine(rows, [*indices.dims, *rows.dims[1:]]), items.declared_shape, 1)
    items, indices = _for_writing(b, array, items, indices)
    _finish(ctx, array, _plus_rows(b, items.settled(b), indices, rows))


def _plus_rows(b: Region, items: TensorList, indices: XlaOp, rows: XlaOp) -> XlaExpression:
    """Holes hold zeros, so this also serves for elements that are written once."""
    if items.element is None or items.element == TensorLayout(rows.dtype, rows.dims[1:]):
        whole = b.full([items.length, *rows.dims[1:]], 0, rows.dtype)
        present = b.full([items.length], items.element is not None, dtypes.PRED)
        if items.element:
            whole = b.refine(b.capture(items.columns[0].rows), whole.dims)
        if items.present is not None:
            present = b.capture(items.present)
        result = TensorList.of_rows(put(whole, indices, rows, "add"), items.declared_shape)
        return replace(
            result, present=put(present, indices, b.full(indices.dims, True, dtypes.PRED), "or")
        )

    def step(region: Region, place: XlaOp, target: XlaExpression) -> XlaExpression:
        index, row = read_row(region, indices, place), Tensor(read_row(region, rows, place))
        return cast(TensorList, target).plus_item(region, index, row)

    return for_each(b, indices.dims[0], items, step)


@register_kernel("TensorArrayGatherV3")
def gather(ctx: XlaOpKernelContext) -> None:
    b, (array, items) = ctx.builder, _open(ctx, ctx.attr("dtype"))
    items, indices = _for_reading(b, array, items, _vector(ctx, "indices"))
    wanted = lists.merged(
        b, _hole_shape(b, array, items, None), lists.partial_shape(ctx.attr("element_shape"))
    )
    ctx.set_output(0, lists.stacked(ctx, items, indices, wanted))


@register_kernel("TensorArraySplitV3")
def split(ctx: XlaOpKernelContext) -> None:
    b, (array, items) = ctx.builder, _open(ctx, ctx.attr("T"))
    value, lengths = ctx.input("value"), _vector(ctx, "lengths")
    ctx.expect(value.rank > 0, "the value must be at least a vector")
    (count,) = lengths.dims
    items, _ = _for_writing(b, array, items, b.iota(Shape(dtypes.S64, (count,))))
    b.require_equal(items.length, count, "the TensorArray needs an element for each length")
    pieces = lists.split_rows(b, value, lengths, items.declared_shape)
    _finish(ctx, array, add(pieces, items, b) if array.forward else pieces)


@register_kernel("TensorArrayConcatV3")
def concat(ctx: XlaOpKernelContext) -> None:
    b, (array, items) = ctx.builder, _open(ctx, ctx.attr("dtype"))
    items, _ = _for_reading(b, array, items, b.iota(Shape(dtypes.S64, (items.length,))))
    inner = lists.partial_shape(ctx.attr("element_shape_except0"))
    asked = lists.merged(
        b, _hole_shape(b, array, items, None), None if inner is None else (-1, *inner)
    )
    leading = b.full([0], 0, dtypes.S64)
    forward = b.read(array.forward) if array.forward else None
    if isinstance(forward, TensorList) and forward.element:
        leading = lists.stored_sizes(b, forward, 0)
    ctx.set_outputs(lists.concatenated(ctx, items, asked, leading))


@register_kernel("StackV2")
def new_stack(ctx: XlaOpKernelContext) -> None:
    dtype = ctx.attr("elem_type")
    stack = ctx.remembered(_Stack(ctx.name))
    stored = dtypes.S64 if dtype == RESOURCE else dtype
    ctx.builder.write(stack, TensorList(stored, 0, most=ctx.size("max_size")))
    ctx.set_output(0, Resource(stack))


def _open_stack(ctx: XlaOpKernelContext) -> tuple[_Stack, TensorList]:
    stack = ctx.variable("handle")
    if not isinstance(stack, _Stack):
        ctx.fail(f"{stack.name!r} is not a stack")
    return stack, _items(ctx, stack)


@register_kernel("StackPushV2")
def push(ctx: XlaOpKernelContext) -> None:
    b, (stack, items), value = ctx.builder, _open_stack(ctx), ctx.expression("elem")
    ctx.set_output(0, value)
    if isinstance(value, Resource):
        array = value.variable
        if not isinstance(array, _Array) or stack.array not in (None, array):
            ctx.fail("a stack can hold the handles of one node only", ErrorCode.UNIMPLEMENTED)
        stack.array, array.is_stacked, value = array, True, Tensor(_count(b, array.instance))
    elif ctx.attr("T") != items.dtype:
        ctx.fail(f"the stack holds {items.dtype}, not {ctx.attr('T')}")
    b.write(stack, lists.pushed(b, items, value))


@register_kernel("StackPopV2")
def pop(ctx: XlaOpKernelContext) -> None:
    b, (stack, items) = ctx.builder, _open_stack(ctx)
    last = items.length - 1
    b.require(last, "cannot pop from an empty stack")
    value = items.item(b, b.scalar(last, dtypes.S64))
    b.write(stack, items.resized(b, last))
    if stack.array:
        b.write(stack.array.instance, value)
        value = Resource(stack.array)
    ctx.set_output(0, value)
