"""Ops that read or write a regular part of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.shapes import by_sign, counted_sizes
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import S64
from tf2hlo.xla.ir.instructions import Padding
from tf2hlo.xla.lib.indexing import index_in_dim, one_if_negative

_BEYOND_ANY_SIZE = 2**60  # Ends such as sys.maxsize are cut to this, so that sums cannot overflow.


@register_kernel("Slice")
def slice_(ctx: XlaOpKernelContext) -> None:
    x = ctx.input("input")
    starts, sizes = (counted_sizes(ctx, key, x.rank) for key in ("begin", "size"))
    limits = []
    for available, start, size in zip(x.dims, starts, sizes, strict=True):
        ctx.builder.require(size + 1, "the size ", size, " is negative")
        limits.append(start + by_sign(ctx, size, available - start, size))
    ctx.set_output(0, ctx.builder.slice(x, starts, limits))


class _Span(NamedTuple):
    """The part of an axis that is selected. If `backwards` is 1, the axis is reversed first."""

    start: Dim
    length: Dim
    stride: Dim = 1
    backwards: Dim = 0

    @property
    def selected(self) -> Dim:
        return dims.ceildiv(self.length, self.stride)


def _single(ctx: XlaOpKernelContext, size: Dim, index: Dim, stride: Dim) -> _Span:
    ctx.builder.require(stride - 1, "a single index needs a positive stride")
    inside = dims.minimum(index + size, size - 1 - index)
    ctx.builder.require(inside, "the index ", index, " is outside a size of ", size)
    start = by_sign(ctx, index, index + size, index)
    ctx.builder.assume(dims.minimum(start, 1, size - 1 - start))  # As a slice would ask again.
    return _Span(start, 1)


def _range(
    ctx: XlaOpKernelContext, size: Dim, begin: Dim | None, end: Dim | None, stride: Dim
) -> _Span:
    step, backwards = by_sign(ctx, stride, -stride, stride), one_if_negative(stride)
    ctx.builder.require(step - 1, "a stride must not be 0")

    def place(index: Dim) -> Dim:
        if isinstance(index, int):
            index = dims.clamp(-_BEYOND_ANY_SIZE, index, _BEYOND_ANY_SIZE)
        index = by_sign(ctx, index, index + size, index)
        return by_sign(ctx, stride, size - 1 - index, index)

    first, last = 0 if begin is None else place(begin), size if end is None else place(end)
    # In this form x[1:] and x[:-1] get the same expression.
    length = dims.maximum(0, dims.minimum(size, size - first, last, last - first))
    return _Span(dims.clamp(0, first, size), length, dims.maximum(step, 1), backwards)


def _spans(ctx: XlaOpKernelContext, sizes: Sequence[Dim]) -> tuple[list[_Span], list[Dim]]:
    """Each axis's span, and the slice's sizes once axes are added and dropped."""
    keys = "begin", "end", "strides"
    count = len(ctx.sizes(next((key for key in keys if ctx.input(key).shape.is_static), "strides")))
    begins, limits, strides = (counted_sizes(ctx, key, count) for key in keys)
    open_begin, open_end, ellipsis, new, single = (
        {i for i in range(count) if ctx.attr(f"{name}_mask") >> i & 1}
        for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    )
    ctx.expect((ctx.attr("ellipsis_mask") % 2**32).bit_count() <= 1, "only one ellipsis is allowed")
    skipped = len(sizes) - (count - len(ellipsis | new))
    ctx.expect(skipped >= 0, f"too many indices for rank {len(sizes)}")
    spans: list[_Span] = []
    result: list[Dim] = []
    for i in range(count if ellipsis else count + 1):
        if i in ellipsis or i == count:
            whole = sizes[len(spans) : len(spans) + skipped]
            spans += [_Span(0, size) for size in whole]
            result += whole
        elif i in new:
            result.append(1)
        elif i in single:
            spans.append(_single(ctx, sizes[len(spans)], begins[i], strides[i]))
        else:
            begin, end = (
                None if i in open_begin else begins[i],
                None if i in open_end else limits[i],
            )
            spans.append(_range(ctx, sizes[len(spans)], begin, end, strides[i]))
            result.append(spans[-1].selected)
    return spans, result


def _turned(x: XlaOp, spans: Sequence[_Span]) -> XlaOp:
    """Reverses the axes that are read backwards."""
    b = x.builder
    for axis, span in enumerate(spans):
        if span.backwards == 1:
            x = b.reverse(x, [axis])
        elif span.backwards != 0:
            x = b.select(b.scalar(span.backwards, S64).eq(1), b.reverse(x, [axis]), x)
    return x


def _spread(part: XlaOp, spans: Sequence[_Span], sizes: Sequence[Dim]) -> XlaOp:
    """Zeros, with the part where a strided slice reads it."""
    padding = []
    for span, size, count in zip(spans, sizes, part.dims, strict=True):
        covered = count + dims.maximum(count - 1, 0) * (span.stride - 1)
        padding.append(Padding(span.start, size - span.start - covered, span.stride - 1))
    return _turned(part.builder.pad(part, 0, padding), spans)


@register_kernel("StridedSlice")
def strided_slice(ctx: XlaOpKernelContext) -> None:
    x, b = ctx.input("input"), ctx.builder
    spans, sizes = _spans(ctx, x.dims)
    x = _turned(x, spans)
    if any(span[:3] != (0, size, 1) for span, size in zip(spans, x.dims, strict=True)):
        limits = [span.start + span.length for span in spans]
        x = b.slice(x, [span.start for span in spans], limits, [span.stride for span in spans])
    ctx.set_output(0, b.reshape(x, sizes))


@register_kernel("StridedSliceGrad")
def strided_slice_grad(ctx: XlaOpKernelContext) -> None:
    b, gradient, whole = ctx.builder, ctx.input("dy"), ctx.shape_input("shape")
    ctx.require_allocatable(whole, gradient.dtype)
    spans, sizes = _spans(ctx, whole)
    part = b.reshape(b.refine(gradient, sizes), [span.selected for span in spans])
    ctx.set_output(0, _spread(part, spans, whole))


def _updated(ctx: XlaOpKernelContext, x: XlaOp) -> XlaOp:
    b, value = ctx.builder, ctx.input("value")
    spans, sizes = _spans(ctx, x.dims)
    if value.rank > len(sizes):
        value = b.reshape(value, value.dims[value.rank - len(sizes) :])
    part = b.reshape(b.broadcast_to(value, sizes), [span.selected for span in spans])
    if all(span.stride == 1 for span in spans):
        starts = [
            span.start + span.backwards * (size - 2 * span.start - span.length)
            for span, size in zip(spans, x.dims, strict=True)
        ]
        return b.dynamic_update_slice(x, _turned(part, spans), starts)
    written = _spread(b.full(part.dims, True, bool), spans, x.dims)
    return b.select(written, _spread(part, spans, x.dims), x)


@register_kernel("TensorStridedSliceUpdate")
def tensor_strided_slice_update(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, _updated(ctx, ctx.input("input")))


@register_kernel("ResourceStridedSliceAssign")
def resource_strided_slice_assign(ctx: XlaOpKernelContext) -> None:
    ctx.assign_variable("ref", _updated(ctx, ctx.read_variable("ref")))


def _starts(ctx: XlaOpKernelContext, key: str, rank: int) -> list[XlaOp]:
    ctx.expect_rank(1, key)
    ctx.builder.require_equal(ctx.input(key).dims[0], rank, f"{key} needs an index for each axis")
    starts = ctx.builder.refine(ctx.input(key), [rank])
    return [index_in_dim(starts, axis, 0) for axis in range(rank)]


@register_kernel("XlaDynamicSlice")
def dynamic_slice(ctx: XlaOpKernelContext) -> None:
    x, sizes = ctx.input("input"), ctx.shape_input("size_indices")
    ctx.set_output(0, ctx.builder.dynamic_slice(x, _starts(ctx, "start_indices", x.rank), sizes))


@register_kernel("XlaDynamicUpdateSlice")
def dynamic_update_slice(ctx: XlaOpKernelContext) -> None:
    x, update = ctx.input("input"), ctx.input("update")
    ctx.set_output(0, ctx.builder.dynamic_update_slice(x, update, _starts(ctx, "indices", x.rank)))
