"""Multiplies the tiles in shared memory. Each thread keeps its sums in registers."""

from __future__ import annotations

import itertools

from tf2hlo.xla.codegen.accumulation import Accumulators
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.gpu.codegen.kernel import WARP
from tf2hlo.xla.gpu.gemm.operands import QUAD, Operand
from tf2hlo.xla.gpu.gemm.tensor_cores import FRAGMENT_SIDE, Fragments, multiply_step, step_of
from tf2hlo.xla.gpu.gemm.tiling import Tiling
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Dim


def _accumulators(e: GroupEmitter, t: Tiling, zeros: list[Value], trips: Dim) -> Accumulators:
    return Accumulators(e.f, ["add"] * len(zeros), zeros, trips, t.run_trips)


class ThreadSums:
    """A thread's rows are spread over the tile, so that a warp reads from every bank."""

    def __init__(self, e: GroupEmitter, t: Tiling, a: Operand, b: Operand, trips: Dim) -> None:
        self.e, self.t, self._operands, self._dtype = e, t, (a, b), a.dtype
        counts = t.rows // t.own_rows, t.columns // t.own_columns
        column, row, self._slice = e.digits(e.register("thread"), counts[1], counts[0])
        self._firsts, self._steps = [], []
        for x, place, count in zip((a, b), (row, column), counts, strict=True):
            run = 1 if x.by_depth else QUAD
            self._firsts.append(e.f.binary("mul", place, run))
            self._steps.append([i // run * run * count + i % run for i in range(x.side // count)])
        pairs = list(itertools.product(*self._steps))
        zeros = [literal(0, self._dtype)] * len(pairs)
        self._running = _accumulators(e, t, zeros, trips)
        self._sums = dict(zip(pairs, self._running.slots, strict=True))

    def _factors(self, side: int, tile: Value, depth: int) -> dict[tuple[int, int], Value]:
        """By the thread's row or column, and the place in a quad of the depth."""
        f, x, found = self.e.f, self._operands[side], {}
        for own, k in itertools.product(self._steps[side], range(QUAD)):
            if (own, k) not in found:
                quad = f.load(x.layout.at(self.e, tile, own, depth + k), self._dtype, QUAD)
                for n in range(QUAD):
                    found[(own, n) if x.by_depth else (own + n, k)] = f.shuffle(quad, None, [n])
        return found

    def multiply(self, tiles: list[Value]) -> None:
        e, f, length = self.e, self.e.f, self.t.depth // self.t.slices
        start = f.binary("mul", self._slice, length)
        triples = zip(tiles, self._operands, self._firsts, strict=True)
        tiles = [x.layout.at(e, tile, own, start) for tile, x, own in triples]
        sums = {pair: slot.get() for pair, slot in self._sums.items()}
        for depth in range(0, length, QUAD):
            a, b = (self._factors(side, tile, depth) for side, tile in enumerate(tiles))
            for k, (i, j) in itertools.product(range(QUAD), self._sums):
                if self._dtype.kind == "f":
                    sums[i, j] = f.intrinsic("fma", a[i, k], b[j, k], sums[i, j])
                else:
                    sums[i, j] = f.add(f.binary("mul", a[i, k], b[j, k]), sums[i, j])
        for pair, slot in self._sums.items():
            slot.set(sums[pair])
        self._running.end_trip()

    def store(self, array: Value, pitch: int) -> None:
        e, f, (row, column) = self.e, self.e.f, self._firsts
        first = e.multiply_add(e.multiply_add(self._slice, self.t.rows, row), pitch, column)
        array, run = f.offset(array, self._dtype, first), 1 if self._operands[1].by_depth else QUAD
        sums = dict(zip(self._sums, self._running.results(), strict=True))
        for i, j in itertools.product(self._steps[0], self._steps[1][::run]):
            values = f.vector([sums[i, j + n] for n in range(run)])
            f.store(values, f.offset(array, self._dtype, i * pitch + j))


class WarpSums:
    """On tensor cores."""

    def __init__(self, e: GroupEmitter, t: Tiling, a: Operand, b: Operand, trips: Dim) -> None:
        self.e, self.t, self._operands = e, t, (a, b)
        counts = t.columns // t.own_columns, t.rows // t.own_rows
        digits = e.digits(e.register("thread"), 4, WARP // 4, *counts)
        self._place, self._line, column, row, self._slice = digits
        self._corner = e.f.binary("mul", row, t.own_rows), e.f.binary("mul", column, t.own_columns)
        self._rows, self._columns = range(0, t.own_rows, FRAGMENT_SIDE), range(0, t.own_columns, 8)
        pairs = list(itertools.product(self._rows, self._columns))
        self._running = _accumulators(e, t, [literal(0, dtypes.F32, 4)] * len(pairs), trips)
        self._sums = dict(zip(pairs, self._running.slots, strict=True))

    def multiply(self, tiles: list[Value]) -> None:
        e, length, dtype = self.e, self.t.depth // self.t.slices, self._operands[0].dtype
        start = e.f.binary("mul", self._slice, length)
        a, b = (
            Fragments(e, x.layout, tiles[side], self._corner[side], start, side == 0)
            for side, x in enumerate(self._operands)
        )
        sums = [[self._sums[i, j].get() for j in self._columns] for i in self._rows]
        for k in range(0, length, step_of(dtype)):
            left = [a.words(i, k) for i in self._rows]
            multiply_step(dtype, left, [b.words(j, k) for j in self._columns[::2]], sums)
        for slot, quad in zip(self._sums.values(), itertools.chain(*sums), strict=True):
            slot.set(quad)
        self._running.end_trip()

    def store(self, array: Value, pitch: int) -> None:
        e, f = self.e, self.e.f
        row = e.multiply_add(self._slice, self.t.rows, f.add(self._corner[0], self._line))
        first = e.multiply_add(row, pitch, e.multiply_add(self._place, 2, self._corner[1]))
        array = f.offset(array, dtypes.F32, first)
        sums = zip(self._sums, self._running.results(), strict=True)
        for ((i, j), quad), half in itertools.product(sums, (0, 1)):
            pair = f.shuffle(quad, None, [2 * half, 2 * half + 1])
            f.store(pair, f.offset(array, dtypes.F32, (i + 8 * half) * pitch + j))
