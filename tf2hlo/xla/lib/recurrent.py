"""One direction of a recurrent layer, and its gradient. Sequences are `[time, batch, width]`.

The loops hold only what depends on the step before. Every other product takes all steps at once.
Narrow floats stay narrow in products and in sequences, while sums and the state are float32.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.arithmetic import widen
from tf2hlo.xla.lib.loops import delayed, over_time
from tf2hlo.xla.lib.recurrent_cells import RecurrentCell, State, equal_parts, joined

Mask = Sequence[XlaOp]  # Whether each row takes each step, with a width of 1. Nothing, if all do.


class Weights(NamedTuple):
    """A matrix has a row for each element that it takes in."""

    input: XlaOp  # Without rows, it stands for an identity for each gate.
    recurrent: XlaOp
    input_bias: XlaOp
    recurrent_bias: XlaOp
    projection: Sequence[XlaOp]  # One matrix, or none.


def masked(mask: Mask, x: XlaOp, otherwise: XlaOp | float = 0) -> XlaOp:
    b = x.builder
    return b.select(b.broadcast_to(mask[0], x.dims), x, otherwise) if mask else x


def _dot(lhs: XlaOp, rhs: XlaOp, contracting: tuple[list[int], list[int]]) -> XlaOp:
    wide = dtypes.F32 if dtypes.is_narrow_float(rhs.dtype) else rhs.dtype
    return lhs.builder.dot_general(
        lhs.astype(rhs.dtype), rhs, contracting, dtype=wide, allows_tf32=True
    )


def _times(x: XlaOp, matrix: XlaOp) -> XlaOp:
    return _dot(x, matrix, ([x.rank - 1], [0]))


def _times_transposed(x: XlaOp, matrix: XlaOp) -> XlaOp:
    return _dot(x, matrix, ([x.rank - 1], [1]))


def _summed_outer_products(x: XlaOp, y: XlaOp) -> XlaOp:
    return _dot(x, y, ([0, 1], [0, 1]))


class Layer(NamedTuple):
    """A row that skips a step keeps its state."""

    cell: RecurrentCell
    weights: Weights
    first: State
    mask: Mask
    reverse: bool

    @property
    def history_widths(self) -> list[Dim]:
        """A *history* has, for each step, the output, the gates and any memory before the step."""
        output, *memory = (x.dims[1] for x in self.first)
        units = memory[0] if memory else output
        return [output, self.cell.gate_count * units, *memory]

    def forward(self, x: XlaOp) -> tuple[State, list[XlaOp]]:
        """The last state and the history."""
        b, w, dtype = x.builder, self.weights, x.dtype

        def step(state: list[XlaOp], rows: list[XlaOp], weights: list[XlaOp]) -> list[XlaOp]:
            (from_input, *mask), (recurrent, bias, *projection) = rows, weights
            from_state = bias.builder.add(_times(state[0], recurrent), bias, [1])
            gates = self.cell.gates(from_input, from_state)
            h, *memory = self.cell.forward(gates, state)
            h = _times(h, *projection) if projection else h
            new = [masked(mask, *pair) for pair in zip([h, *memory], state, strict=True)]
            return [*new, *(y.astype(dtype) for y in (new[0], gates, *state[1:]))]

        skips = w.input.dims[0] == 0
        product = joined([widen(x)] * len(self.cell.order)) if skips else _times(x, w.input)
        inputs = [b.add(product, widen(w.input_bias), [2]), *self.mask]
        weights = [w.recurrent, widen(w.recurrent_bias), *w.projection]
        room = [b.full((*x.dims[:2], width), 0, dtype) for width in self.history_widths]
        last, history = over_time(
            step, [*map(widen, self.first)], inputs, weights, room, self.reverse
        )
        return [y.astype(dtype) for y in last], history

    def backward(
        self, x: XlaOp, history: Sequence[XlaOp], doutput: XlaOp, dlast: State
    ) -> tuple[XlaOp, State, Weights]:
        """The gradients of `x`, of the first state and of the weights, none of them rounded."""
        b, w, (output, gates, *memory) = x.builder, self.weights, history
        before = [delayed(self.first[0], output, self.reverse), *memory]

        def step(dnext: list[XlaOp], rows: list[XlaOp], weights: list[XlaOp]) -> list[XlaOp]:
            (doutput, gates, *rest), (recurrent, *projection) = map(widen, rows), weights
            state, mask = rest[: len(dnext)], rest[len(dnext) :]
            dh = dnext[0] + doutput
            dcell = _times_transposed(dh, *projection) if projection else dh
            dgates, direct = self.cell.backward(gates, state, [dcell, *dnext[1:]])
            dgates = masked(mask, dgates)
            through = _times_transposed(self.cell.product_gradients(dgates)[1], recurrent)
            reads_output = len(direct) == len(dnext)
            dstate = [through + direct[0], *direct[1:]] if reads_output else [through, *direct]
            dstate = [masked(mask, *pair) for pair in zip(dstate, dnext, strict=True)]
            stored = [dgates, *(masked(mask, dh) for _ in projection)]
            return [*dstate, *(y.astype(x.dtype) for y in stored)]

        inputs, weights = [doutput, gates, *before, *self.mask], [w.recurrent, *w.projection]
        room = [b.full_like(y, 0) for y in (gates, *(output for _ in w.projection))]
        dfirst, (dgates, *dprojected) = over_time(
            step, [*map(widen, dlast)], inputs, weights, room, not self.reverse
        )
        dproducts = self.cell.product_gradients(dgates)
        dx, dinput = self._input_gradients(x, dproducts[0])
        dinput_bias, drecurrent_bias = (b.reduce_with("add", widen(y), [0, 1]) for y in dproducts)
        drecurrent = _summed_outer_products(before[0], dproducts[1])
        dprojection = [
            _summed_outer_products(self._unprojected(gates, before), dh) for dh in dprojected
        ]
        return dx, dfirst, Weights(dinput, drecurrent, dinput_bias, drecurrent_bias, dprojection)

    def _input_gradients(self, x: XlaOp, dproduct: XlaOp) -> tuple[XlaOp, XlaOp]:
        """Of `x` and of its weights. A skipped step may hold anything, even a NaN."""
        matrix = self.weights.input
        if matrix.dims[0] == 0:
            shares = equal_parts(widen(dproduct), len(self.cell.order))
            return functools.reduce(operator.add, shares), widen(matrix)
        dmatrix = _summed_outer_products(masked(self.mask, x), dproduct)
        return _times_transposed(dproduct, matrix), dmatrix

    def _unprojected(self, gates: XlaOp, before: State) -> XlaOp:
        return masked(self.mask, self.cell.forward(widen(gates), [*map(widen, before)])[0])
