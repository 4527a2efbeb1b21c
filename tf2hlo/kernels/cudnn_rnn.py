"""cuDNN's stacks of recurrent layers, which Keras traces wherever TF sees a GPU.

Our `reserve_space` joins the layers' histories and the masks of dropout along their last axis.
Within one program its slices simplify to those arrays, so it is never built.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.cudnn_params import Layout, direction_count, projected_width
from tf2hlo.kernels.random import BLOCKS_PER_RESULT, from_node
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import random
from tf2hlo.xla.lib.arithmetic import widen
from tf2hlo.xla.lib.indexing import check_indices, index_in_dim, split, stack
from tf2hlo.xla.lib.recurrent import Layer, Mask, masked
from tf2hlo.xla.lib.recurrent_cells import State, equal_parts, joined

History = Sequence[XlaOp]
FORWARD_OPS, RESERVE_SPACE = ("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"), 3


class _Stack:
    """The inputs that an op shares with its gradient, checked, and with time as the first axis."""

    def __init__(self, ctx: XlaOpKernelContext, is_training: bool) -> None:
        self.ctx, self.directions = ctx, direction_count(ctx)
        self.state_names = "hc" if ctx.attr("rnn_mode") == "lstm" else "h"
        ctx.expect_rank(3, "input", *(f"input_{name}" for name in self.state_names))
        ctx.expect_rank(1, "params")
        self._is_time_major = not ctx.has_attr("time_major") or ctx.attr("time_major")
        self.x = self.swapped(ctx.input("input"))
        self.steps, self.batch, input_size = self.x.dims
        ctx.builder.require(self.steps - 1, "the input needs at least one step")
        states = self.swapped_sizes(*ctx.input("input_h").dims)[0]
        self._count = ctx.constant_size(states, "the count of layers")
        ctx.expect(self._count % self.directions == 0, "input_h needs a state for each direction")
        units = ctx.input("input_c" if projected_width(ctx) else "input_h").dims[2]
        self.depth = self._count // self.directions
        self.layout = Layout(ctx, self.depth, units, input_size)
        self._state_widths = self.layout.width, units
        self.output_width, self.mask = self.directions * self.layout.width, self._mask()
        pairs = zip(self.layout.weights(ctx.input("params")), self.states("input_{}"), strict=True)
        self.layers = [
            Layer(self.layout.cell, weights, first, self.mask, bool(number % self.directions))
            for number, (weights, first) in enumerate(pairs)
        ]
        self.rate = ctx.attr("dropout")
        ctx.expect(0 <= self.rate <= 1, f"dropout must be in [0, 1], not {self.rate}")
        self.dropout_count = self.depth - 1 if is_training and self.rate else 0

    def swapped(self, sequence: XlaOp) -> XlaOp:
        """Between the op's order of axes and ours."""
        return sequence if self._is_time_major else sequence.builder.transpose(sequence, [1, 0, 2])

    def swapped_sizes(self, *sizes: Dim) -> tuple[Dim, ...]:
        return sizes if self._is_time_major else (sizes[1], sizes[0], sizes[2])

    def shaped(self, name: str, sizes: Sequence[Dim]) -> XlaOp:
        self.ctx.expect_rank(3, name)
        x = self.ctx.input(name)
        for given, wanted in zip(x.dims, sizes, strict=True):
            x.builder.require_equal(given, wanted, f"{name} does not fit the other inputs")
        return x.builder.refine(x, sizes)

    def states(self, pattern: str) -> list[State]:
        """cuDNN reads the memory as `[layer, batch, width]`, even where the batch comes first."""
        b, wholes = self.ctx.builder, []
        for name, width in zip(self.state_names, self._state_widths, strict=False):
            sizes = self._count, self.batch, width
            whole = self.shaped(pattern.format(name), self.swapped_sizes(*sizes))
            wholes.append(b.reshape(whole, sizes))
        return [[index_in_dim(x, number, 0) for x in wholes] for number in range(self._count)]

    def whole_states(self, states: Sequence[State]) -> list[XlaOp]:
        """The inverse of `states`."""
        wholes = (stack(parts, 0) for parts in zip(*states, strict=True))
        return [x.builder.reshape(x, self.swapped_sizes(*x.dims)) for x in wholes]

    def _mask(self) -> Mask:
        if not self.ctx.op_type.endswith("V3"):
            return []
        self.ctx.expect_rank(1, "sequence_lengths")
        b, lengths = self.ctx.builder, self.ctx.input("sequence_lengths")
        b.require_equal(lengths.dims[0], self.batch, "sequence_lengths does not fit the batch")
        if _all_equal(self.ctx, lengths, self.steps):
            return []
        check_indices(lengths, self.steps + 1, "the sequence length")
        step = b.iota(Shape(lengths.dtype, (self.steps, self.batch, 1)), 0)
        return [b.lt(step, b.refine(lengths, [self.batch]), [1])]

    def numbers_at(self, level: int) -> range:
        return range(level * self.directions, (level + 1) * self.directions)

    def input_at(self, level: int, histories: Sequence[History], kept: Sequence[XlaOp]) -> XlaOp:
        """Past the last level, it is the op's output."""
        if level == 0:
            return self.x
        x = masked(self.mask, joined([histories[n][0] for n in self.numbers_at(level - 1)]))
        return self.dropped(x, kept[level - 1]) if level <= len(kept) else x

    def dropped(self, x: XlaOp, kept: XlaOp) -> XlaOp:
        scale = 1 / (1 - self.rate) if self.rate < 1 else 0
        return x.builder.select(kept.ne(0), widen(x) * scale, 0).astype(x.dtype)

    def draw_kept(self) -> list[XlaOp]:
        """For each layer but the last, 1 where dropout keeps its output and 0 elsewhere."""
        if not self.dropout_count:
            return []
        sizes = self.dropout_count, self.steps, self.batch, self.output_width
        stream = from_node(self.ctx, dims.product(sizes) * BLOCKS_PER_RESULT)
        kept = (random.uniform(stream, sizes, dtypes.F32) >= self.rate).astype(self.x.dtype)
        return [index_in_dim(kept, level, 0) for level in range(self.dropout_count)]

    def forward(self, kept: Sequence[XlaOp]) -> tuple[list[State], list[History]]:
        lasts, histories = list[State](), list[History]()
        for level in range(self.depth):
            x = self.input_at(level, histories, kept)
            for number in self.numbers_at(level):
                last, history = self.layers[number].forward(x)
                lasts.append(last)
                histories.append(history)
        return lasts, histories

    def reserved(self) -> tuple[list[History], list[XlaOp]]:
        """The histories and the masks of dropout. Where cuDNN ran forwards, we have to as well."""
        if self.ctx.input("reserve_space").rank != 3:
            cause = "with dropout, the forward op must be compiled too, with is_training=True"
            self.ctx.expect(not self.dropout_count, cause)
            return self.forward([])[1], []
        widths = [width for layer in self.layers for width in layer.history_widths]
        widths += [self.output_width] * self.dropout_count
        sizes = self.steps, self.batch, dims.total(widths)
        pieces = iter(split(self.shaped("reserve_space", sizes), widths, 2))
        return [[next(pieces) for _ in x.history_widths] for x in self.layers], list(pieces)


def _all_equal(ctx: XlaOpKernelContext, lengths: XlaOp, steps: Dim) -> bool:
    """Whether that is known while compiling, as it is for a Keras layer without a mask."""
    if (known := ctx.try_constant(lengths)) is not None:
        return isinstance(steps, int) and bool((known == steps).all())
    filled = lengths.instruction
    if not isinstance(filled, hlo.Broadcast) or filled.operand.shape.rank:
        return False
    return ctx.size(XlaOp(lengths.builder, filled.operand)) == steps


@register_kernel(*FORWARD_OPS)
def rnn(ctx: XlaOpKernelContext) -> None:
    is_training = ctx.attr("is_training")
    given, unused = _Stack(ctx, is_training), np.zeros((), ctx.output_dtype(0))
    lasts, histories = given.forward(kept := given.draw_kept())
    output = given.swapped(given.input_at(given.depth, histories, kept))
    h, c, *_ = *given.whole_states(lasts), unused
    reserve = joined([*(x for own in histories for x in own), *kept]) if is_training else unused
    algorithm = np.zeros([2] if is_training and ctx.op_type == "CudnnRNNV2" else [], np.int8)
    ctx.set_outputs([output, h, c, reserve, algorithm][: ctx.num_outputs])


@register_kernel("CudnnRNNBackprop", "CudnnRNNBackpropV2", "CudnnRNNBackpropV3")
def rnn_gradient(ctx: XlaOpKernelContext) -> None:
    given = _Stack(ctx, is_training=True)
    histories, kept = given.reserved()
    sizes = given.swapped_sizes(given.steps, given.batch, given.output_width)
    dx = given.swapped(given.shaped("output_backprop", sizes))
    dlasts, found = given.states("output_{}_backprop"), {}
    for level in reversed(range(given.depth)):
        x, numbers = given.input_at(level, histories, kept), given.numbers_at(level)
        dx = given.dropped(dx, kept[level]) if level < len(kept) else dx
        for number, doutput in zip(numbers, equal_parts(dx, given.directions), strict=True):
            layer, dlast = given.layers[number], dlasts[number]
            found[number] = layer.backward(x, histories[number], doutput, dlast)
        dx = functools.reduce(operator.add, (found[number][0] for number in numbers))
    _, dfirsts, dweights = zip(*(found[number] for number in sorted(found)), strict=True)
    dh, dc, *_ = *given.whole_states(dfirsts), ctx.builder.full_like(ctx.input("input_c"), 0)
    dtype = ctx.output_dtype(0)
    dparams = given.layout.params(dweights, dtype)
    ctx.set_outputs([*(x.astype(dtype) for x in (given.swapped(dx), dh, dc)), dparams])
