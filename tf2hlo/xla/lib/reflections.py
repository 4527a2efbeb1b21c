"""Householder reflections of matrices that are [rows, columns, batch].

With the batch last, its matrices go through each step together, in the lanes of the vectors.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import conjugate, parts, square
from tf2hlo.xla.lib.indexing import positions


def squared_size(x: XlaOp) -> XlaOp:
    if not dtypes.is_complex(x.dtype):
        return square(x)
    real, imaginary = parts(x)
    return square(real) + square(imaginary)


class Reflection(NamedTuple):
    """The Hermitian matrix `I - scaled adjoint(vector)`. Both are [length, batch]."""

    vector: XlaOp
    scaled: XlaOp

    @classmethod
    def onto(cls, x: XlaOp, place: XlaOp | int) -> Reflection:
        """It clears `x` after a place, and leaves alone what comes before."""
        b, row = x.builder, positions(x, 0)
        head = b.reduce_with("add", b.select(row.eq(place), x, 0), [0])
        tail = b.reduce_with("add", b.select(row > place, squared_size(x), 0), [0])
        size, length = abs(head), b.sqrt(squared_size(head) + tail)
        phase = b.select(size > 0, b.sign(head), 1)
        first = b.broadcast(phase * (size + length).astype(x.dtype), x.dims[:1])
        vector = b.select(row > place, x, b.select(row.eq(place), first, 0))
        weight = b.select(tail < np.finfo(tail.dtype).tiny, 0, 1 / (length * (size + length)))
        return cls(vector, b.mul(vector, weight.astype(x.dtype), [1]))

    def from_left(self, a: XlaOp) -> XlaOp:
        return _less_projection(a, conjugate(self.vector), self.scaled, 0)

    def from_right(self, a: XlaOp) -> XlaOp:
        return _less_projection(a, self.scaled, conjugate(self.vector), 1)


def _less_projection(a: XlaOp, onto: XlaOp, back: XlaOp, axis: int) -> XlaOp:
    b = a.builder
    sums = b.reduce_with("add", b.mul(a, onto, [axis, 2]), [axis])
    return a - b.mul(b.broadcast_in_dim(sums, a.dims, [1 - axis, 2]), back, [axis, 2])
