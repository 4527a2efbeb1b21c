"""Grey-scale dilation: the largest sum of a pixel and a tap of the filter, and its gradients."""

import ml_dtypes
import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.windows import expect_rank, expect_unmoved, output_sizes, sliding_window
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import indexing, windows
from tf2hlo.xla.lib.arithmetic import at_least
from tf2hlo.xla.lib.segments import reduce_segments

_TAP_AXES = (2, 4)  # Of the sums: batch, row, tap's row, column, tap's column, channel.


class _Dilation:
    def __init__(self, ctx: XlaOpKernelContext) -> None:
        b, x, weights = ctx.builder, ctx.input("input"), ctx.input("filter")
        expect_rank(ctx, "the input", x.dims, 4)
        expect_rank(ctx, "the filter", weights.dims, 3)
        self.x, self.weights = x, b.refine(weights, (*weights.dims[:2], x.dims[3]))
        extents = [1, *weights.dims[:2], 1]
        steps = ctx.attr("strides"), ctx.attr("rates")
        expect_unmoved(ctx, [0, 3], *steps)
        self.window = sliding_window(ctx, x.dims, extents, *steps)
        self.output_sizes = output_sizes(self.window, x.dims)
        limits = (ml_dtypes.finfo if dtypes.is_float(x.dtype) else np.iinfo)(x.dtype)
        self.lowest = np.asarray(limits.min, x.dtype)

    def sums(self) -> XlaOp:
        """The padding gives a sum that never wins."""
        b, is_float = self.x.builder, dtypes.is_float(self.x.dtype)
        pixels = self._patches(self.x, -np.inf if is_float else 0)
        sums = b.add(pixels, self.weights, [*_TAP_AXES, 5])
        if is_float:
            return at_least(sums, self.lowest)
        is_inside = self._patches(b.full(self.x.dims, True, dtypes.PRED), False)
        return b.select(is_inside, sums, self.lowest)

    def _patches(self, x: XlaOp, fill: object) -> XlaOp:
        pairs = windows.patches(x, self.window, fill)
        return x.builder.reshape(pairs, (pairs.dims[0], *pairs.dims[2:7]))

    def winners(self) -> XlaOp:
        """The number of the first tap that gives each result, or 0 if none beats the lowest."""
        b, sums = self.x.builder, self.sums()
        taps = indexing.numbered(b, self.weights.dims[:2], dtypes.S32)
        taps = b.broadcast_in_dim(taps, sums.dims, _TAP_AXES)

        def keep_best(best: XlaOp, winner: XlaOp, value: XlaOp, tap: XlaOp) -> list[XlaOp]:
            select, wins = best.builder.select, best < value
            return [select(wins, value, best), select(wins, tap, winner)]

        combiner = b.computation("keep_best", [Shape(sums.dtype), Shape(taps.dtype)] * 2, keep_best)
        return b.untuple(b.reduce([sums, taps], [self.lowest, 0], combiner, _TAP_AXES))[1]


@register_kernel("Dilation2D")
def dilation(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, ctx.builder.reduce_with("maximum", _Dilation(ctx).sums(), _TAP_AXES))


@register_kernel("Dilation2DBackpropFilter")
def filter_gradient(ctx: XlaOpKernelContext) -> None:
    b, op = ctx.builder, _Dilation(ctx)
    dy, sizes = b.refine(ctx.input("out_backprop"), op.output_sizes), op.weights.dims
    taps = op.winners().astype(indexing.index_type(op.weights.shape.size))
    places = taps * sizes[2] + indexing.positions(taps, 3, taps.dtype)
    ctx.set_output(0, b.reshape(reduce_segments("add", dy, places, op.weights.shape.size), sizes))


@register_kernel("Dilation2DBackpropInput")
def input_gradient(ctx: XlaOpKernelContext) -> None:
    """With no winner, the gradient goes to the window's corner, moved inside the image."""
    b, op = ctx.builder, _Dilation(ctx)
    dy, sizes = b.refine(ctx.input("out_backprop"), op.output_sizes), op.x.dims
    dtype, taps, width = indexing.index_type(op.x.shape.size), op.winners(), op.window[2]
    places = indexing.positions(taps, 0, dtype)
    for axis, tap in ((1, taps / width.size), (2, taps % width.size)):
        w = op.window[axis]
        corner = indexing.positions(taps, axis, dtype) * w.stride - w.padding_low
        places = places * sizes[axis] + b.max(corner + tap.astype(dtype) * w.window_dilation, 0)
    places = places * sizes[3] + indexing.positions(taps, 3, dtype)
    ctx.set_output(0, b.reshape(reduce_segments("add", dy, places, op.x.shape.size), sizes))
