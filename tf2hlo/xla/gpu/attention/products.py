"""A warp's two kinds of product, on tensor cores or with each thread's own multiply-adds.

Both have the tensor cores' layout of sums: a *quad* for each 16 rows and 8 columns. A thread's part
of a *matrix* is a vector for each of its rows and each 16 columns, of four neighbouring columns.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

from tf2hlo.xla.codegen.llvm import Slot, Value, literal
from tf2hlo.xla.codegen.script_values import given, value_of
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.gemm.operands import QUAD, Layout, Operand
from tf2hlo.xla.gpu.gemm.tensor_cores import (
    FRAGMENT_SIDE,
    Fragments,
    as_tf32,
    multiply_step,
    step_of,
)
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

Matrix = list[list[Value]]


class SweptOperand(Operand):
    """Its lines are shuffled, so that a thread's columns of two quads are four neighbours. Masks
    are then read in vectors, and one block of random bits serves four elements."""

    def position_in(self, e: GroupEmitter, line: Value) -> Value:
        low, place, quad, rest = e.digits(line, 2, 4, 2)
        return e.multiply_add(e.multiply_add(e.multiply_add(rest, 4, place), 2, quad), 2, low)


class Lines(NamedTuple):
    """A tile, and how much of its width counts."""

    start: Value
    layout: Layout
    width: int


class Warp:
    """It keeps `own` rows, and takes `step` columns at a time."""

    def __init__(self, e: GroupEmitter, own: int, step: int, dtype: DType) -> None:
        self.e, self._dtype = e, dtype
        self.place, self.line, number = e.digits(e.register("thread"), 4, 8)
        self.first = e.f.binary("mul", number, own)
        self._rows, self._columns = range(0, own, FRAGMENT_SIDE), range(0, step, FRAGMENT_SIDE)

    def scores(self, kept: Lines, swept: Lines, on_tensor_cores: bool) -> Matrix:
        zeros = [[literal(0, self._dtype, 4)] * 2 * len(self._columns) for _ in self._rows]
        multiply = self._scores_of_warp if on_tensor_cores else self._scores_of_threads
        return [
            [
                self.e.f.shuffle(low, high, [half, half + 1, half + 4, half + 5])
                for low, high in zip(quads[::2], quads[1::2], strict=True)
            ]
            for quads in multiply(kept, swept, zeros)
            for half in (0, 2)
        ]

    def _scores_of_warp(self, kept: Lines, swept: Lines, sums: Matrix) -> Matrix:
        a = Fragments(self.e, kept.layout, kept.start, self.first, 0, is_left=True)
        b = Fragments(self.e, swept.layout, swept.start, 0, 0, is_left=False)
        for k in range(0, kept.width, step_of(kept.layout.dtype)):
            left, right = (
                [a.words(i, k) for i in self._rows],
                [b.words(j, k) for j in self._columns],
            )
            multiply_step(kept.layout.dtype, left, right, sums)
        return sums

    def _scores_of_threads(self, kept: Lines, swept: Lines, zeros: Matrix) -> Matrix:
        e, f = self.e, self.e.f
        slots = [list(map(f.slot, quads)) for quads in zeros]

        def pair(x: Lines, start: Value, line: int, apart: int) -> list[Value]:
            places = (x.layout.at(e, start, line + n, 0) for n in (0, apart))
            return [f.load(place, self._dtype, QUAD) for place in places]

        with f.loop(e.first_index(0), kept.width, QUAD) as k:
            a = kept.layout.at(e, kept.start, f.add(self.first, self.line), k)
            b = swept.layout.at(e, swept.start, f.binary("mul", self.place, 2), k)
            left = [pair(kept, a, i, 8) for i in self._rows]
            for j, column in enumerate(zip(*slots, strict=True)):
                first, second = pair(swept, b, 8 * j, 1)
                for (upper, lower), slot, n in (
                    (*own, n) for own in zip(left, column, strict=True) for n in range(QUAD)
                ):
                    down = f.shuffle(upper, lower, [n, n, n + 4, n + 4])
                    across = f.shuffle(first, second, [n, n + 4] * 2)
                    slot.set(f.intrinsic("fma", down, across, slot.get()))
        return [[slot.get() for slot in row] for row in slots]

    def add_product(
        self, matrix: Matrix, other: Lines, sums: list[list[Slot]], on_tensor_cores: bool
    ) -> None:
        """Of a matrix and a swept tile, whose width gives the sums their columns."""
        (self._add_in_warp if on_tensor_cores else self._add_in_threads)(matrix, other, sums)

    def _add_in_warp(self, matrix: Matrix, other: Lines, slots: list[list[Slot]]) -> None:
        """The matrix is in the right registers already."""
        e, f, dtype = self.e, self.e.f, other.layout.dtype
        is_tf32, sums = dtype == dtypes.F32, [[slot.get() for slot in row] for row in slots]
        b = Fragments(e, other.layout.turned, other.start, 0, 0, is_left=False, in_pairs=is_tf32)

        def word(vector: Value, place: int) -> Value:
            if is_tf32:
                return as_tf32(e, f.shuffle(vector, None, [place]))
            pair = f.shuffle(vector, None, [2 * place, 2 * place + 1])
            return f.value(f"bitcast {pair} to i32", dtypes.U32)

        for k in range(0, self._columns.stop, step_of(dtype)):
            vector, first = k // FRAGMENT_SIDE, k % FRAGMENT_SIDE // 4
            left = [
                [word(row[vector], first + n) for n in (0, 1) for row in matrix[i : i + 2]]
                for i in range(0, len(matrix), 2)
            ]
            right = [b.words(j, k) for j in range(0, other.width, FRAGMENT_SIDE)]
            multiply_step(dtype, left, right, sums)
        for slot, quad in zip(itertools.chain(*slots), itertools.chain(*sums), strict=True):
            slot.set(quad)

    def _add_in_threads(self, matrix: Matrix, other: Lines, slots: list[list[Slot]]) -> None:
        """The four threads of a row take turns to hand their elements round."""
        e, f = self.e, self.e.f
        with f.loop(e.first_index(0), 4) as place:
            lane = given(f.int_cast(e.multiply_add(self.line, 4, place), dtypes.S32))
            start = other.layout.at(
                e, other.start, *(f.binary("mul", x, 2) for x in (place, self.place))
            )
            for vector, first in enumerate(self._columns):
                rows = [value_of(threads.shuffle(given(row[vector]), lane)) for row in matrix]
                for n, (j, column) in itertools.product(
                    range(4), enumerate(zip(*slots, strict=True))
                ):
                    at = other.layout.at(e, start, first + n // 2 * 8 + n % 2, 8 * j)
                    across = f.shuffle(f.load(at, self._dtype, 2), None, [0, 1] * 2)
                    for upper, lower, slot in zip(rows[::2], rows[1::2], column, strict=True):
                        down = f.shuffle(upper, lower, [n, n, n + 4, n + 4])
                        slot.set(f.intrinsic("fma", down, across, slot.get()))

    def across_row(self, x: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """Every thread of a row gets what they all make together."""
        for distance in (1, 2):
            x = combine(x, value_of(threads.shuffle(given(x), threads.thread() ^ distance)))
        return x
