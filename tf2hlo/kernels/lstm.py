"""Fused LSTM cells and layers, and their gradients."""

from __future__ import annotations

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.windows import expect_rank
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.arithmetic import widen
from tf2hlo.xla.lib.indexing import pad_in_dim
from tf2hlo.xla.lib.loops import delayed, over_time
from tf2hlo.xla.lib.lstm import Activations, Cell


class _Inputs:
    """What all these ops take, checked and widened. `x` has this rank."""

    def __init__(self, ctx: XlaOpKernelContext, rank: int) -> None:
        self.ctx, self.x = ctx, widen(ctx.input("x"))
        expect_rank(ctx, "x", self.x.dims, rank)
        expect_rank(ctx, "cs_prev", ctx.input("cs_prev").dims, 2)
        batch, self.depth, self.size = *self.x.dims[-2:], ctx.input("cs_prev").dims[1]
        self.state = [self.shaped(name, batch, self.size) for name in ("cs_prev", "h_prev")]
        self.w = self.shaped("w", self.depth + self.size, 4 * self.size)
        self.bias = self.shaped("b", 4 * self.size)
        names, uses_peepholes = ("wci", "wcf", "wco"), ctx.attr("use_peephole")
        ctx.expect_rank(1, *names)
        is_checked = uses_peepholes or ctx.op_type in ("BlockLSTM", "BlockLSTMV2")
        peepholes = [self.shaped(name, self.size) for name in names if is_checked]
        self.peepholes = peepholes if uses_peepholes else []
        options = (ctx.attr(x) if ctx.has_attr(x) else 0 for x in ("forget_bias", "cell_clip"))
        self.cell = Cell("ifco" if ctx.op_type.endswith("V2") else "icfo", *options)

    def shaped(self, name: str, *sizes: Dim) -> XlaOp:
        b, x = self.ctx.builder, self.ctx.input(name)
        expect_rank(self.ctx, name, x.dims, len(sizes))
        for given, wanted in zip(x.dims, sizes, strict=True):
            b.require_equal(given, wanted, f"{name} does not fit x and cs_prev")
        return widen(b.refine(x, sizes))

    def per_cell(self, *names: str) -> list[XlaOp]:
        return [self.shaped(name, *self.x.dims[:-1], self.size) for name in names]

    def split_weights(self) -> list[XlaOp]:
        """Those of the input, and those of the earlier output."""
        ranges = (0, self.depth), (self.depth, self.depth + self.size)
        return [self.ctx.builder.slice_in_dim(self.w, *ends, 0) for ends in ranges]

    def used(self, *sequences: XlaOp) -> list[XlaOp]:
        """The first `seq_len_max` steps of each."""
        b, steps, length = self.ctx.builder, self.ctx.size("seq_len_max"), self.x.dims[0]
        self.ctx.expect(self.ctx.input("seq_len_max").rank == 0, "seq_len_max must be a scalar")
        fits = dims.minimum(steps, length - steps)
        b.require(fits, "seq_len_max is ", steps, ", but there are ", length, " steps")
        return [b.slice_in_dim(x, 0, dims.maximum(steps, 0), 0) for x in sequences]

    def peephole_gradients(self, dgates: XlaOp, cs_prev: XlaOp, cs: XlaOp) -> list[XlaOp]:
        if self.peepholes:
            return self.cell.peephole_gradients(dgates, cs_prev, cs)
        b = self.ctx.builder
        return [b.full_like(self.ctx.input(name), 0) for name in ("wci", "wcf", "wco")]


def _dot(x: XlaOp, weights: XlaOp) -> XlaOp:
    return x.builder.dot(x, weights, allows_tf32=True)


def _set_outputs(ctx: XlaOpKernelContext, results: list[XlaOp]) -> None:
    ctx.set_outputs(x.astype(ctx.output_dtype(0)) for x in results)


@register_kernel("LSTMBlockCell")
def lstm_cell(ctx: XlaOpKernelContext) -> None:
    b, given = ctx.builder, _Inputs(ctx, 2)
    cs_prev, h_prev = given.state
    gates = b.add(_dot(b.concatenate([given.x, h_prev], 1), given.w), given.bias, [1])
    _set_outputs(ctx, given.cell.forward(gates, cs_prev, given.peepholes))


@register_kernel("LSTMBlockCellGrad")
def lstm_cell_gradient(ctx: XlaOpKernelContext) -> None:
    given = _Inputs(ctx, 2)
    saved, cs_prev = Activations(*given.per_cell(*Activations._fields)), given.state[0]
    incoming = given.per_cell("cs_grad", "h_grad")
    dcs, dgates = given.cell.backward(saved, cs_prev, given.peepholes, *incoming)
    _set_outputs(ctx, [dcs, dgates, *given.peephole_gradients(dgates, cs_prev, saved.cs)])


@register_kernel("BlockLSTM", "BlockLSTMV2")
def lstm(ctx: XlaOpKernelContext) -> None:
    """One product takes in the inputs of all steps. Steps past `seq_len_max` give zeros."""
    b, given = ctx.builder, _Inputs(ctx, 3)
    (x,), (input_weights, recurrent) = given.used(given.x), given.split_weights()
    from_inputs = b.add(_dot(x, input_weights), given.bias, [2])

    def step(state: list[XlaOp], rows: list[XlaOp], weights: list[XlaOp]) -> list[XlaOp]:
        (cs, h), (recurrent, *peepholes) = state, weights
        results = given.cell.forward(rows[0] + _dot(h, recurrent), cs, peepholes)
        return [results[1], results[-1], *results]

    zeros = [b.full((*given.x.dims[:2], given.size), 0, x.dtype)] * ctx.num_outputs
    weights = [recurrent, *given.peepholes]
    _set_outputs(ctx, over_time(step, given.state, [from_inputs], weights, zeros)[1])


@register_kernel("BlockLSTMGrad", "BlockLSTMGradV2")
def lstm_gradient(ctx: XlaOpKernelContext) -> None:
    """The loop finds only the gates' gradients. The rest follows for all steps at once."""
    b, given = ctx.builder, _Inputs(ctx, 3)
    saved = Activations(*given.used(*given.per_cell(*Activations._fields)))
    x, h, *incoming = given.used(given.x, *given.per_cell("h", "cs_grad", "h_grad"))
    cs_prev, h_prev = map(delayed, given.state, (saved.cs, h))
    input_weights, recurrent = given.split_weights()

    def step(state: list[XlaOp], rows: list[XlaOp], weights: list[XlaOp]) -> list[XlaOp]:
        (dcs, dh, cs_prev, *saved), (back, *peepholes) = rows, weights
        totals = state[0] + dcs, state[1] + dh
        dcs, dgates = given.cell.backward(Activations(*saved), cs_prev, peepholes, *totals)
        return [dcs, _dot(dgates, back), dgates]

    zeros = [b.full_like(part, 0) for part in given.state]
    weights = [b.transpose(recurrent, [1, 0]), *given.peepholes]
    room = [b.full((*x.dims[:2], 4 * given.size), 0, x.dtype)]
    rows = [*incoming, cs_prev, *saved]
    dstate, (dgates,) = over_time(step, zeros, rows, weights, room, reverse=True)
    dx = b.dot_general(dgates, input_weights, ([2], [1]), allows_tf32=True)
    dx = pad_in_dim(dx, 0, 0, given.x.dims[0] - x.dims[0], 0)
    dw = b.dot_general(b.concatenate([x, h_prev], 2), dgates, ([0, 1], [0, 1]), allows_tf32=True)
    dpeepholes = given.peephole_gradients(dgates, cs_prev, saved.cs)
    _set_outputs(ctx, [dx, *dstate, dw, *dpeepholes, b.reduce_with("add", dgates, [0, 1])])
