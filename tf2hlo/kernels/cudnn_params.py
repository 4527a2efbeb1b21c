"""The layout of the one vector that holds all weights of a cuDNN RNN, and the ops that convert it.

Each direction of each layer has a matrix `[units, inputs]` for each gate, then as many for the
state, and then any projection. After all matrices come the biases, in the same order.
"""

from __future__ import annotations

from collections.abc import Sequence

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.lib.indexing import flatten, split
from tf2hlo.xla.lib.recurrent import Weights
from tf2hlo.xla.lib.recurrent_cells import Gru, Lstm, Relu, Tanh, equal_parts, joined

_CELLS = {"lstm": Lstm(), "gru": Gru(), "rnn_tanh": Tanh(), "rnn_relu": Relu()}


def direction_count(ctx: XlaOpKernelContext) -> int:
    return 2 if ctx.attr("direction") == "bidirectional" else 1


def projected_width(ctx: XlaOpKernelContext) -> int:
    """0 if the op has no projection."""
    has_one = ctx.has_attr("num_proj") and ctx.attr("rnn_mode") == "lstm"
    return int(ctx.attr("num_proj")) if has_one else 0


class Layout:
    def __init__(self, ctx: XlaOpKernelContext, layers: int, units: Dim, input_size: Dim) -> None:
        self._builder, self.cell = ctx.builder, _CELLS[ctx.attr("rnn_mode")]
        ctx.expect(layers > 0, f"needs at least one layer, not {layers}")
        for name, size in (("num_units", units), ("input_size", input_size)):
            ctx.builder.require(size - 1, f"{name} must be positive, not ", size)
        if width := projected_width(ctx):
            units = ctx.constant_size(units, "num_units")
            ctx.expect(0 < width <= units, f"num_proj is {width}, but there are {units} units")
        self._projections = [(width, units)] if width not in (0, units) else []
        self.width, gates, directions = width or units, len(self.cell.order), direction_count(ctx)
        first = 0 if _skips_input(ctx, units, input_size) else input_size
        self.matrix_shapes: list[tuple[Dim, ...]] = []
        for inputs in [first] + [directions * self.width] * (layers - 1):
            own = [*[(units, inputs)] * gates, *[(units, self.width)] * gates, *self._projections]
            self.matrix_shapes += own * directions
        self._count = layers * directions
        self.bias_shapes: list[tuple[Dim, ...]] = [(units,)] * (2 * gates * self._count)
        self.shapes = self.matrix_shapes + self.bias_shapes
        self.size = dims.total(map(dims.product, self.shapes))

    def canonical(self, params: XlaOp) -> list[XlaOp]:
        """The matrices and the biases."""
        b = self._builder
        b.require_equal(params.dims[0], self.size, "params has the wrong size for this network")
        pieces = split(b.refine(params, [self.size]), [*map(dims.product, self.shapes)], 0)
        return [b.reshape(x, shape) for x, shape in zip(pieces, self.shapes, strict=True)]

    def weights(self, params: XlaOp) -> list[Weights]:
        """For each direction of each layer. Going gate by gate undoes what Keras did to its own."""
        pieces, found = self.canonical(params), []
        matrices = (self._builder.transpose(x, [1, 0]) for x in pieces if x.rank == 2)
        biases = (x for x in pieces if x.rank == 1)
        for _ in range(self._count):
            parts = []
            for source in (matrices, matrices, biases, biases):
                gates = [next(source) for _ in self.cell.order]
                parts.append(joined([gates[number] for number in self.cell.order]))
            input_matrix, recurrent, input_bias, recurrent_bias = parts
            projection = [next(matrices) for _ in self._projections]
            found.append(Weights(input_matrix, recurrent, input_bias, recurrent_bias, projection))
        return found

    def params(self, weights: Sequence[Weights], dtype: DType) -> XlaOp:
        """The inverse of `weights`."""
        order, matrices, biases = self.cell.order, [], []

        def gates(*arrays: XlaOp) -> list[XlaOp]:
            parts = (equal_parts(x.astype(dtype), len(order)) for x in arrays)
            return [own[order.index(number)] for own in parts for number in range(len(order))]

        for w in weights:
            matrices += [*gates(w.input, w.recurrent), *(x.astype(dtype) for x in w.projection)]
            biases += gates(w.input_bias, w.recurrent_bias)
        return joined([*(flatten(self._builder.transpose(x, [1, 0])) for x in matrices), *biases])


def _skips_input(ctx: XlaOpKernelContext, units: Dim, input_size: Dim) -> bool:
    """The first layer then has no matrices for its input, but it keeps their biases."""
    mode = ctx.attr("input_mode")
    if mode == "auto_select":
        return ctx.constant_size(input_size - units, "input_size less num_units") == 0
    if mode == "skip_input":
        ctx.builder.require_equal(input_size, units, "skip_input needs an input for each unit")
    return bool(mode == "skip_input")


def _stated_layout(ctx: XlaOpKernelContext) -> Layout:
    ctx.expect_rank(0, "num_layers", "num_units", "input_size")
    layers = ctx.constant_int("num_layers")
    return Layout(ctx, layers, ctx.size("num_units"), ctx.size("input_size"))


def _counted_layout(ctx: XlaOpKernelContext) -> Layout:
    """For an op that takes or gives the canonical arrays."""
    layout = _stated_layout(ctx)
    for kind, shapes in (("weights", layout.matrix_shapes), ("biases", layout.bias_shapes)):
        count = ctx.attr(f"num_params_{kind}" if ctx.op_type.endswith("V2") else "num_params")
        ctx.expect(count == len(shapes), f"this network has {len(shapes)} {kind}, not {count}")
    return layout


@register_kernel("CudnnRNNParamsSize")
def params_size(ctx: XlaOpKernelContext) -> None:
    ctx.set_output(0, ctx.builder.size_vector([_stated_layout(ctx).size], ctx.output_dtype(0)))


@register_kernel("CudnnRNNParamsToCanonical", "CudnnRNNParamsToCanonicalV2")
def to_canonical(ctx: XlaOpKernelContext) -> None:
    ctx.expect_rank(1, "params")
    ctx.set_outputs(_counted_layout(ctx).canonical(ctx.input("params")))


@register_kernel("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2")
def from_canonical(ctx: XlaOpKernelContext) -> None:
    """TF looks only at how many elements each array has."""
    b, given, pieces = ctx.builder, [*ctx.inputs("weights"), *ctx.inputs("biases")], []
    for number, (x, shape) in enumerate(zip(given, _counted_layout(ctx).shapes, strict=True)):
        size = dims.product(shape)
        b.require_equal(x.shape.size, size, f"array {number} has the wrong count of elements")
        pieces.append(b.reshape(x, [size]))
    ctx.set_output(0, joined(pieces))
