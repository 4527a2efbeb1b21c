"""An LSTM cell with peepholes, forwards and backwards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.xla.ir.builder import XlaOp

Peepholes = Sequence[XlaOp]  # The weights from the state to the gates i, f and o, or nothing.


class Activations(NamedTuple):
    i: XlaOp
    cs: XlaOp
    f: XlaOp
    o: XlaOp
    ci: XlaOp
    co: XlaOp


class Cell(NamedTuple):
    """`order` spells the layout of the four gates, such as "icfo"."""

    order: str
    forget_bias: float = 0
    clip: float = 0

    def split(self, gates: XlaOp) -> dict[str, XlaOp]:
        b, axis, size = gates.builder, gates.rank - 1, gates.dims[-1] // 4
        starts = {name: place * size for place, name in enumerate(self.order)}
        return {name: b.slice_in_dim(gates, at, at + size, axis) for name, at in starts.items()}

    def forward(self, gates: XlaOp, cs_prev: XlaOp, peepholes: Peepholes) -> list[XlaOp]:
        """The activations, then the output."""
        b, raw = gates.builder, self.split(gates)
        i = b.logistic(_peek(raw["i"], cs_prev, peepholes, "i"))
        f = b.logistic(_peek(raw["f"] + self.forget_bias, cs_prev, peepholes, "f"))
        ci = b.tanh(raw["c"])
        cs = i * ci + f * cs_prev
        if self.clip > 0:
            cs = b.clamp(-self.clip, cs, self.clip)
        o, co = b.logistic(_peek(raw["o"], cs, peepholes, "o")), b.tanh(cs)
        return [*Activations(i, cs, f, o, ci, co), o * co]

    def backward(
        self, saved: Activations, cs_prev: XlaOp, peepholes: Peepholes, dcs: XlaOp, dh: XlaOp
    ) -> tuple[XlaOp, XlaOp]:
        """The gradients of the earlier state and of the gates. TF's ignores the clip."""
        i, _, f, o, ci, co = saved
        d = {"o": o * (1 - o) * dh * co}
        dcs = _peek((1 - co * co) * dh * o + dcs, d["o"], peepholes, "o")
        d["c"] = (1 - ci * ci) * dcs * i
        d["f"] = f * (1 - f) * dcs * cs_prev
        d["i"] = i * (1 - i) * dcs * ci
        dcs_prev = _peek(_peek(dcs * f, d["i"], peepholes, "i"), d["f"], peepholes, "f")
        return dcs_prev, dh.builder.concatenate([d[name] for name in self.order], 1)

    def peephole_gradients(self, dgates: XlaOp, cs_prev: XlaOp, cs: XlaOp) -> list[XlaOp]:
        d = self.split(dgates)
        terms = d["i"] * cs_prev, d["f"] * cs_prev, d["o"] * cs
        return [x.builder.reduce_with("add", x, range(x.rank - 1)) for x in terms]


def _peek(total: XlaOp, x: XlaOp, peepholes: Peepholes, gate: str) -> XlaOp:
    return total + x.builder.mul(x, peepholes["ifo".index(gate)], [1]) if peepholes else total
