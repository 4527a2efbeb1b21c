"""Pooling, its gradients, and image patches."""

from collections.abc import Sequence

import ml_dtypes
import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.windows import (
    expect_rank,
    expect_unmoved,
    in_any_format,
    layout_of,
    output_sizes,
    sliding_window,
)
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.instructions import WindowDim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing, windows
from tf2hlo.xla.lib.arithmetic import at_least, widen
from tf2hlo.xla.lib.segments import reduce_segments

_TIE_TOLERANCE = 1e-5  # MaxPool3DGrad takes whatever is this close for the maximum.
_CHECK_EXTENTS_FIRST = {  # The order of TF's checks decides the class of error.
    *("AvgPool3D", "AvgPool3DGrad", "MaxPool", "MaxPool3D", "MaxPoolV2"),
    *("MaxPoolGradWithArgmax", "MaxPoolWithArgmax"),
}
_IGNORE_CHANNEL_STRIDE = {
    *("AvgPool", "AvgPoolGrad", "MaxPool", "MaxPoolV2"),
    *("MaxPoolGradWithArgmax", "MaxPoolWithArgmax"),
}


@register_kernel("MaxPool", "MaxPoolV2", "MaxPool3D")
def max_pool(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, in_any_format(ctx, lambda x: _maxima(ctx, x)))


def _maxima(ctx: XlaOpKernelContext, x: XlaOp) -> XlaOp:
    window, lowest = _pool_window(ctx, x.dims), dtypes.lowest(x.dtype)
    if dtypes.is_float(x.dtype) and ctx.op_type != "MaxPool3D":
        # In two dimensions TF starts from the lowest finite number, and passes over NaN.
        lowest = np.asarray(ml_dtypes.finfo(x.dtype).min)
        x = at_least(x, lowest)
    return ctx.builder.reduce_window(x, lowest, "maximum", window)


@register_kernel("MaxPoolGrad", "MaxPoolGradV2")
def max_pool_gradient(ctx: XlaOpKernelContext) -> None:
    """The first of equal maxima gets the gradient."""
    b, x = ctx.builder, ctx.input(0)
    window = _pool_window(ctx, x.dims)
    _, dy = (_pooled_input(ctx, index, window, x.dims) for index in (1, 2))
    keeps = b.computation("keeps", [Shape(x.dtype)] * 2, lambda held, new: ~(held < new))
    ctx.set_output(0, b.select_and_scatter(x, dy, 0, window, keeps, "add"))


@register_kernel("MaxPoolWithArgmax")
def max_pool_with_argmax(ctx: XlaOpKernelContext) -> None:
    """A window's first element stands, even if it is NaN, until a greater one comes."""
    b, x = ctx.builder, ctx.input(0)
    window = _pool_window(ctx, x.dims)
    b.require(x.shape.size - 1, "the input must not be empty")
    counted = x.dims if ctx.attr("include_batch_in_index") else x.dims[1:]
    narrow = indexing.index_type(dims.product(counted))
    numbers = b.broadcast_to(indexing.numbered(b, counted, narrow), x.dims)

    def keep_best(best: XlaOp, place: XlaOp, value: XlaOp, number: XlaOp) -> list[XlaOp]:
        select, wins = best.builder.select, (best < value) | (place < 0)
        return [select(wins, value, best), select(wins, number, place)]

    combiner = b.computation("keep_best", [Shape(x.dtype), Shape(narrow)] * 2, keep_best)
    y, places = b.untuple(b.reduce_window([x, numbers], [0, -1], combiner, window))
    ctx.set_outputs([y, places.astype(ctx.output_dtype("argmax"))])


@register_kernel("MaxPoolGradWithArgmax")
def max_pool_gradient_by_argmax(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input(0)
    window, image_size = _pool_window(ctx, x.dims), dims.product(x.dims[1:])
    dy, places = (_pooled_input(ctx, index, window, x.dims) for index in (1, 2))
    places = places.astype(dtypes.S64)
    if not ctx.attr("include_batch_in_index"):
        places += indexing.positions(places, 0) * image_size
    indexing.check_indices(places, x.shape.size, "the argmax")
    ctx.set_output(0, b.reshape(reduce_segments("add", dy, places, x.shape.size), x.dims))


@register_kernel("MaxPool3DGrad")
def max_pool_3d_gradient(ctx: XlaOpKernelContext) -> None:
    """Each of equal maxima gets the whole gradient."""
    b, x = ctx.builder, ctx.input(0)
    window = _pool_window(ctx, x.dims)
    y, dy = (
        windows.covering(widen(_pooled_input(ctx, index, window, x.dims)), window, x.dims)
        for index in (1, 2)
    )
    is_maximum = abs(_beside(widen(x), y) - y) < _TIE_TOLERANCE
    dx = b.reduce_with("add", b.select(is_maximum, dy, 0), _odd_axes(dy))
    ctx.set_output(0, dx.astype(ctx.output_dtype(0)))


@register_kernel("MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad")
def max_pool_second_gradient(ctx: XlaOpKernelContext) -> None:
    """Each window reads the gradient at its first maximum."""
    b, x = ctx.builder, ctx.input(0)
    window = _pool_window(ctx, x.dims)
    y, size = _pooled_input(ctx, 1, window, x.dims), x.shape.size
    numbers = indexing.numbered(b, x.dims)
    values, places = windows.patches(x, window, 0), windows.patches(numbers, window, size)
    gradients = windows.patches(b.refine(ctx.input(2), x.dims), window, 0)
    matches = b.select(values.eq(_beside(y, values)), places, size)
    first = b.reduce_with("minimum", matches, _odd_axes(matches))
    chosen = b.select(places.eq(_beside(first, places)), gradients, 0)
    ctx.set_output(0, b.reduce_with("add", chosen, _odd_axes(chosen)))


@register_kernel("AvgPool", "AvgPool3D")
def average_pool(ctx: XlaOpKernelContext) -> None:
    x = ctx.input(0)
    window = _pool_window(ctx, x.dims)
    totals = ctx.builder.reduce_window(widen(x), 0, "add", window)
    ctx.set_output(0, _divide_by_counts(totals, window, x.dims).astype(x.dtype))


@register_kernel("AvgPoolGrad", "AvgPool3DGrad")
def average_pool_gradient(ctx: XlaOpKernelContext) -> None:
    b, sizes = ctx.builder, ctx.shape_input(0)
    window = _pool_window(ctx, sizes)
    shares = _divide_by_counts(widen(_pooled_input(ctx, 1, window, sizes)), window, sizes)
    if all(w.size == w.stride for w in window):
        dx = _repeat(shares, window, sizes)
    else:
        dx = b.reduce_window(shares, 0, "add", list(map(windows.transposed, window, sizes)))
    ctx.set_output(0, b.refine(dx, sizes).astype(ctx.output_dtype(0)))


@register_kernel("ExtractImagePatches")
def extract_image_patches(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, ctx.input(0)
    expect_rank(ctx, "the images", x.dims, 4)
    steps = {name: ctx.attr(name) for name in ("ksizes", "strides", "rates")}
    for name, values in steps.items():
        expect_unmoved(ctx, [0, 3], values)
        if min(values) < 1:
            ctx.fail(f"{name} must be positive: {values}", ErrorCode.OUT_OF_RANGE)
    window = sliding_window(ctx, x.dims, *steps.values())
    taps_last = b.transpose(windows.patches(x, window, 0), [0, 1, 2, 4, 3, 5, 6, 7])
    depth = dims.product(taps_last.dims[4:])
    ctx.set_output(0, b.reshape(taps_last, [*output_sizes(window, x.dims)[:3], depth]))


def _pool_window(ctx: XlaOpKernelContext, sizes: Sequence[Dim]) -> list[WindowDim]:
    layout = layout_of(ctx)
    expect_rank(ctx, "the input", sizes, layout.rank)
    read = ctx.constant_ints if ctx.op_type.endswith("V2") else ctx.attr
    extents, strides = read("ksize"), read("strides")
    expect_rank(ctx, "the window", extents, layout.rank)
    expect_rank(ctx, "strides", strides, layout.rank)
    is_plain_average = (ctx.op_type, extents[0]) == ("AvgPool", 1)
    if ctx.op_type in _CHECK_EXTENTS_FIRST or is_plain_average or layout.feature == 1:
        ctx.expect(min(extents) > 0, f"the window must be positive: {extents}")
    if ctx.op_type in _IGNORE_CHANNEL_STRIDE and extents[layout.feature] == 1:
        strides = [1 if axis == layout.feature else step for axis, step in enumerate(strides)]
    if ctx.op_type == "MaxPoolWithArgmax" and [*extents] == [*strides] == [1, 1, 1, extents[-1]]:
        # TF checks a window over the channels, and then leaves them as they are.
        cause, code = "the window must divide the channels", ErrorCode.UNIMPLEMENTED
        ctx.builder.require(-(sizes[-1] % extents[-1]), cause, code=code)
        extents = strides = [1] * layout.rank
    if ctx.op_type in ("MaxPool", "MaxPoolV2") and extents[layout.feature] != 1:
        expect_unmoved(ctx, [0], extents, strides)
    else:
        expect_unmoved(ctx, [0, layout.feature], extents, strides)
    window = sliding_window(ctx, sizes, extents, strides)
    if ctx.attr("padding") == "EXPLICIT":
        for w in window:
            constraint = w.size - 1 - dims.maximum(w.padding_low, w.padding_high)
            ctx.builder.require(constraint, "padding must be smaller than the window")
    return window


def _pooled_input(
    ctx: XlaOpKernelContext, index: int, window: Sequence[WindowDim], sizes: Sequence[Dim]
) -> XlaOp:
    """An input that must have one element for each position of the window."""
    return ctx.builder.refine(ctx.input(index), output_sizes(window, sizes))


def _divide_by_counts(totals: XlaOp, window: Sequence[WindowDim], sizes: Sequence[Dim]) -> XlaOp:
    """Padding does not count."""
    b = totals.builder
    padded = [axis for axis, w in enumerate(window) if (w.padding_low, w.padding_high) != (0, 0)]
    grid = Shape(dtypes.S64, tuple(totals.dims[axis] for axis in padded))
    unpadded_taps = dims.product(w.size for axis, w in enumerate(window) if axis not in padded)
    counts = b.full(grid.dims, unpadded_taps, grid.dtype)
    for place, axis in enumerate(padded):
        start = b.iota(grid, place) * window[axis].stride - window[axis].padding_low
        counts *= b.min(start + window[axis].size, sizes[axis]) - b.max(start, 0)
    return totals / b.broadcast_in_dim(counts.astype(totals.dtype), totals.dims, padded)


def _repeat(values: XlaOp, window: Sequence[WindowDim], sizes: Sequence[Dim]) -> XlaOp:
    """Fills windows that lie side by side with their values."""
    b, pairs = values.builder, list(zip(values.dims, window, strict=True))
    split = [size for count, w in pairs for size in (count, w.size)]
    repeated = b.broadcast_in_dim(values, split, range(0, len(split), 2))
    filled = b.reshape(repeated, [count * w.size for count, w in pairs])
    ends = zip(window, sizes, filled.dims, strict=True)
    return b.pad(filled, 0, [(-w.padding_low, n + w.padding_low - have) for w, n, have in ends])


def _beside(x: XlaOp, paired: XlaOp) -> XlaOp:
    """Stretches `x` over the odd axes of an array that has two axes for each of its own."""
    return x.builder.broadcast_in_dim(x, paired.dims, range(0, paired.rank, 2))


def _odd_axes(paired: XlaOp) -> range:
    return range(1, paired.rank, 2)
