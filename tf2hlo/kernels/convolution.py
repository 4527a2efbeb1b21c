"""Convolutions and their gradients. Each is one `convolution` instruction."""

from collections.abc import Callable, Sequence

from tf2hlo.expression.base import Tensor, XlaExpression
from tf2hlo.expression.control import for_each
from tf2hlo.expression.region import Region
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.windows import (
    Layout,
    expect_rank,
    expect_unmoved,
    layout_of,
    output_sizes,
    sliding_window,
)
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instructions import ConvolutionNumbers, WindowDim
from tf2hlo.xla.lib import windows
from tf2hlo.xla.lib.indexing import positions, replaced


class _Convolution:
    """The checked geometry of a forward convolution, whichever of its three arrays is wanted.

    An instruction needs a constant number of groups. Where only the run can tell, a loop takes
    one group at a time.
    """

    def __init__(
        self,
        ctx: XlaOpKernelContext,
        input_sizes: Sequence[Dim],
        filter_sizes: Sequence[Dim],
        layout: Layout | None = None,
    ) -> None:
        self.builder, self.layout = ctx.builder, layout or layout_of(ctx)
        expect_rank(ctx, "the input", input_sizes, self.layout.rank)
        expect_rank(ctx, "the filter", filter_sizes, self.layout.rank)
        self.input_sizes, self.filter_sizes = list(input_sizes), list(filter_sizes)
        *self.taps, depth, outputs = filter_sizes
        self.allows_tf32 = "Depthwise" not in ctx.op_type  # TF's kernels for those do not use it.
        if "Depthwise" in ctx.op_type:
            self._group_depthwise(depth, outputs)
        else:
            self._group(depth, outputs)
        self.knows_groups = isinstance(self.groups, int) and self.groups > 0
        self.group_count = self.groups if isinstance(self.groups, int) and self.groups else 1

        extents = list(self.taps)
        extents.insert(self.layout.feature - 1, 1)
        steps = ctx.attr("strides"), ctx.attr("dilations")
        if ctx.op_type in ("Conv2D", "_FusedConv2D", "Conv2DBackpropInput"):  # Others: invalid.
            expect_unmoved(ctx, [0, self.layout.feature], *steps)
        window = sliding_window(ctx, self.input_sizes, [1, *extents], *steps)
        if window[0] != WindowDim() or window[self.layout.feature] != WindowDim():
            ctx.fail("the batch and the channels cannot be strided, dilated or padded")
        self.window = [window[axis] for axis in self.layout.spatial]
        self.output_sizes = output_sizes(window, self.input_sizes)
        self.output_sizes[self.layout.feature] = self.groups * self.group_outputs

    def _group_depthwise(self, depth: Dim, multiplier: Dim) -> None:
        channels = self.input_sizes[self.layout.feature]
        self.builder.require_equal(channels, depth, "the input and the filter differ in depth")
        self.groups = depth if isinstance(depth, int) else channels
        self.group_inputs: Dim = 1
        self.group_outputs = multiplier

    def _group(self, depth: Dim, outputs: Dim) -> None:
        b, channels = self.builder, self.input_sizes[self.layout.feature]
        b.require(dims.minimum(depth, channels) - 1, "the input and the filter need a channel")
        b.require(-(channels % depth), "a depth of ", depth, " does not divide ", channels)
        self.groups, self.group_inputs = channels // depth, depth
        self.group_outputs = outputs // self.groups
        b.require(-(outputs % self.groups), self.groups, " groups do not divide ", outputs)

    def forward(self, x: XlaOp, weights: XlaOp) -> XlaOp:
        n, layout = len(self.taps), self.layout
        image = (0, layout.feature, layout.spatial)
        numbers = ConvolutionNumbers(*image, n, n + 1, tuple(range(n)), *image)

        def convolve(x: XlaOp, kernel: XlaOp) -> XlaOp:
            return self._convolve(x, kernel, self.window, numbers, (self.group_count, 1))

        if self.knows_groups:
            return convolve(x, self._kernel(weights))
        return self._group_by_group(convolve, x, self.group_inputs, weights, self.output_sizes)

    def input_gradient(self, weights: XlaOp, dy: XlaOp) -> XlaOp:
        b, n, layout = self.builder, len(self.taps), self.layout
        kernel = self._kernel(weights)
        if self.group_count > 1:
            blocks = b.transpose(self._as_blocks(kernel), [*range(n), n + 1, n, n + 2])
            channels = self.groups * self.group_inputs
            kernel = b.reshape(blocks, [*self.taps, channels, self.group_outputs])
        image = (0, layout.feature, layout.spatial)
        numbers = ConvolutionNumbers(*image, n + 1, n, tuple(range(n)), *image)
        window = list(map(windows.transposed, self.window, self._spatial_sizes()))

        def convolve(dy: XlaOp, kernel: XlaOp) -> XlaOp:
            kernel = dy.builder.reverse(kernel, range(n))
            return self._convolve(dy, kernel, window, numbers, (self.group_count, 1))

        dy = self._checked(dy)
        if self.knows_groups:
            return b.refine(convolve(dy, kernel), self.input_sizes)
        return self._group_by_group(convolve, dy, self.group_outputs, weights, self.input_sizes)

    def filter_gradient(self, x: XlaOp, dy: XlaOp) -> XlaOp:
        b, n, (feature, spatial) = self.builder, len(self.taps), self.layout
        numbers = ConvolutionNumbers(
            feature, 0, spatial, 0, feature, spatial, n, n + 1, tuple(range(n))
        )
        window = list(map(windows.over_positions, self.window, self._spatial_sizes()))
        gradient = self._convolve(x, self._checked(dy), window, numbers, (1, self.group_count))
        gradient = b.refine(gradient, [*self.taps, *gradient.dims[n:]])
        if not self.knows_groups:  # Each group's input has met every group's output.
            sizes = [*self.taps, self.groups, self.group_inputs, self.groups, self.group_outputs]
            blocks = _diagonal_blocks(b.reshape(gradient, sizes))
            gradient = b.reduce_with("add", blocks, [n])
        return b.reshape(gradient, self.filter_sizes)

    def _convolve(
        self,
        x: XlaOp,
        y: XlaOp,
        window: list[WindowDim],
        numbers: ConvolutionNumbers,
        groups: tuple[int, int],
    ) -> XlaOp:
        return x.builder.convolution(x, y, window, numbers, *groups, None, self.allows_tf32)

    def _spatial_sizes(self) -> list[Dim]:
        return [self.input_sizes[axis] for axis in self.layout.spatial]

    def _checked(self, dy: XlaOp) -> XlaOp:
        for given, wanted in zip(dy.dims, self.output_sizes, strict=False):
            self.builder.require_equal(given, wanted, "out_backprop does not match the output")
        return self.builder.refine(dy, self.output_sizes)

    def _as_blocks(self, weights: XlaOp) -> XlaOp:
        sizes = [*self.taps, self.group_inputs, self.groups, self.group_outputs]
        return self.builder.reshape(weights, sizes)

    def _kernel(self, weights: XlaOp) -> XlaOp:
        """The filter as the forward instruction takes it."""
        outputs = self.groups * self.group_outputs
        return self.builder.reshape(weights, [*self.taps, self.group_inputs, outputs])

    def _group_by_group(
        self,
        convolve: Callable[[XlaOp, XlaOp], XlaOp],
        x: XlaOp,
        width: Dim,
        weights: XlaOp,
        sizes: Sequence[Dim],
    ) -> XlaOp:
        """Each group takes `width` channels of `x`, and gives its share of a result of `sizes`."""
        kernel, feature = self._kernel(weights), self.layout.feature

        def step(b: Region, group: XlaOp, so_far: XlaExpression) -> XlaExpression:
            def starts(axis: int, count: Dim) -> list[XlaOp]:
                return [group * (count if i == axis else 0) for i in range(x.rank)]

            def share(y: XlaOp, axis: int, count: Dim) -> XlaOp:
                shape = replaced(y.dims, axis, count)
                return b.dynamic_slice(b.capture(y), starts(axis, count), shape)

            y = convolve(share(x, feature, width), share(kernel, x.rank - 1, self.group_outputs))
            y = b.refine(y, replaced(sizes, feature, y.dims[feature]))
            place = starts(feature, y.dims[feature])
            return Tensor(b.dynamic_update_slice(so_far.as_op(b), y, place))

        zeros = Tensor(self.builder.full(sizes, 0, x.dtype))
        return for_each(self.builder, self.groups, zeros, step).as_op(self.builder)


def _diagonal_blocks(x: XlaOp) -> XlaOp:
    """Zero where the input's group is not the output's."""
    return x.builder.select(positions(x, x.rank - 4).eq(positions(x, x.rank - 2)), x, 0)


def convolved(ctx: XlaOpKernelContext, x: XlaOp, weights: XlaOp) -> XlaOp:
    """With the node's strides, padding and format."""
    return _Convolution(ctx, x.dims, weights.dims).forward(x, weights)


@register_kernel("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(ctx: XlaOpKernelContext) -> None:
    x, weights = ctx.inputs()
    if ctx.op_type == "Conv3D":
        ctx.builder.require(weights.shape.size - 1, "the filter must not be empty")
    ctx.set_output(0, convolved(ctx, x, weights))


@register_kernel("Conv")
def general_convolution(ctx: XlaOpKernelContext) -> None:
    """Any number of batch axes, and two or three spatial ones."""
    b, (x, weights), leading = ctx.builder, ctx.inputs(), ctx.attr("batch_dims")
    count = x.rank - leading - 1
    ctx.expect(leading >= 0 and count in (2, 3), f"needs 2 or 3 spatial axes, not {count}")
    expect_rank(ctx, "the filter", weights.dims, count + 2)
    b.require(weights.shape.size - 1, "the filter must not be empty")
    feature = count + 1 if ctx.attr("data_format") == "CHANNELS_LAST" else 1
    layout = Layout(feature, tuple(axis for axis in range(1, count + 2) if axis != feature))
    for name in ("strides", "dilations"):
        moved = {axis for axis, step in enumerate(ctx.attr(name)) if step != 1}
        ctx.expect(moved <= set(layout.spatial), f"{name} must be 1 on the batch and the channels")
    batch = x.dims[:leading]
    x = b.reshape(x, [dims.product(batch), *x.dims[leading:]])
    channels = weights.dims[count] * ctx.attr("groups")
    b.require_equal(x.dims[feature], channels, "the input and the filter differ in depth")
    x = b.refine(x, replaced(x.dims, feature, channels))
    y = _Convolution(ctx, x.dims, weights.dims, layout).forward(x, weights)
    ctx.set_output(0, b.reshape(y, [*batch, *y.dims[1:]]))


@register_kernel(
    "Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"
)
def input_gradient(ctx: XlaOpKernelContext) -> None:
    sizes, weights, dy = list(ctx.shape_input(0)), ctx.input(1), ctx.input(2)
    if ctx.op_type == "Conv2DBackpropInput" and len(sizes) == 2 and weights.rank == dy.rank == 4:
        sizes.insert(0, dy.dims[0])
        sizes.insert(layout_of(ctx).feature, weights.dims[2])
    ctx.set_output(0, _Convolution(ctx, sizes, weights.dims).input_gradient(weights, dy))


@register_kernel(
    "Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter"
)
def filter_gradient(ctx: XlaOpKernelContext) -> None:
    x, sizes, dy = ctx.input(0), ctx.shape_input(1), ctx.input(2)
    ctx.set_output(0, _Convolution(ctx, x.dims, sizes).filter_gradient(x, dy))
