"""The arithmetic of one step of cuDNN's recurrent cells, forwards and backwards."""

from __future__ import annotations

import abc
from collections.abc import Sequence

from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import lstm
from tf2hlo.xla.lib.indexing import split

State = Sequence[XlaOp]  # The output, and then an LSTM's memory.


def equal_parts(x: XlaOp, count: int) -> list[XlaOp]:
    """Along the last axis."""
    return split(x, [x.dims[-1] // count] * count, x.rank - 1)


def joined(parts: Sequence[XlaOp]) -> XlaOp:
    """Along the last axis."""
    return parts[0].builder.concatenate(parts, parts[0].rank - 1) if parts[1:] else parts[0]


class RecurrentCell(abc.ABC):
    """Its *gates* are all that a step needs of the products of the input and of the state."""

    order: tuple[int, ...] = (0,)  # For each part of a product, cuDNN's number.
    gate_count = 1

    def gates(self, from_input: XlaOp, from_state: XlaOp) -> XlaOp:
        return from_input + from_state

    def product_gradients(self, dgates: XlaOp) -> tuple[XlaOp, XlaOp]:
        """Of the two arguments of `gates`."""
        return dgates, dgates

    @abc.abstractmethod
    def forward(self, gates: XlaOp, state: State) -> State:
        """The next state."""

    @abc.abstractmethod
    def backward(self, gates: XlaOp, state: State, dnext: State) -> tuple[XlaOp, State]:
        """The gradients of the gates, and of as many of the state's last parts as it reads."""


class Tanh(RecurrentCell):
    def forward(self, gates: XlaOp, state: State) -> State:
        return [gates.builder.tanh(gates)]

    def backward(self, gates: XlaOp, state: State, dnext: State) -> tuple[XlaOp, State]:
        (h,) = self.forward(gates, state)
        return dnext[0] * (1 - h * h), []


class Relu(RecurrentCell):
    def forward(self, gates: XlaOp, state: State) -> State:
        return [gates.builder.max(gates, 0)]

    def backward(self, gates: XlaOp, state: State, dnext: State) -> tuple[XlaOp, State]:
        return gates.builder.select(gates > 0, dnext[0], 0), []


class Lstm(RecurrentCell):
    order, gate_count = (0, 1, 2, 3), 4
    _cell = lstm.Cell("ifco")

    def forward(self, gates: XlaOp, state: State) -> State:
        *activations, h = self._cell.forward(gates, state[1], ())
        return [h, lstm.Activations(*activations).cs]

    def backward(self, gates: XlaOp, state: State, dnext: State) -> tuple[XlaOp, State]:
        activations = lstm.Activations(*self._cell.forward(gates, state[1], ())[:-1])
        dmemory, dgates = self._cell.backward(activations, state[1], (), dnext[1], dnext[0])
        return dgates, [dmemory]


class Gru(RecurrentCell):
    """The reset gate scales the state's share of the candidate, so that share stays apart."""

    # The update gate comes first, as in Keras, whose weights then need no copy.
    order, gate_count = (1, 0, 2), 4

    def gates(self, from_input: XlaOp, from_state: XlaOp) -> XlaOp:
        x, h = equal_parts(from_input, 3), equal_parts(from_state, 3)
        return joined([x[0] + h[0], x[1] + h[1], x[2], h[2]])

    def product_gradients(self, dgates: XlaOp) -> tuple[XlaOp, XlaOp]:
        *shared, from_input, from_state = equal_parts(dgates, 4)
        return joined([*shared, from_input]), joined([*shared, from_state])

    def forward(self, gates: XlaOp, state: State) -> State:
        update, _, candidate, _ = self._activations(gates)
        return [update * state[0] + (1 - update) * candidate]

    def backward(self, gates: XlaOp, state: State, dnext: State) -> tuple[XlaOp, State]:
        (update, reset, candidate, from_state), (dh,) = self._activations(gates), dnext
        dcandidate = dh * (1 - update) * (1 - candidate * candidate)
        dupdate = dh * (state[0] - candidate) * update * (1 - update)
        dreset = dcandidate * from_state * reset * (1 - reset)
        return joined([dupdate, dreset, dcandidate, dcandidate * reset]), [dh * update]

    @staticmethod
    def _activations(gates: XlaOp) -> tuple[XlaOp, XlaOp, XlaOp, XlaOp]:
        b, (update, reset, from_input, from_state) = gates.builder, equal_parts(gates, 4)
        reset = b.logistic(reset)
        return b.logistic(update), reset, b.tanh(from_input + reset * from_state), from_state
