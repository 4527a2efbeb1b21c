"""Streams weights that are consecutive along the columns: a few of their rows at a time."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.llvm import Function, Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Scratch
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.cpu.loops.interleaving import records_in
from tf2hlo.xla.cpu.streaming.multiplier import StreamMultiplier, added
from tf2hlo.xla.cpu.streaming.plan import StreamPlan
from tf2hlo.xla.cpu.streaming.read_ahead import ReadAhead
from tf2hlo.xla.cpu.streaming.runs import Runs, Weights

T = TypeVar("T")
_SHUFFLED_BYTES = 16  # x86's cheap shuffles stay within pieces of this size.


class AcrossColumns(StreamMultiplier):
    """The sums keep whatever order the cheapest shuffles give, until they are handed over."""

    def __init__(self, micro_kernel: MicroKernel, plan: StreamPlan, scratch: Scratch) -> None:
        super().__init__(micro_kernel, plan, scratch)
        p = plan
        self._count = p.tile_columns // p.phases
        self._b = [p.b_at(p.step.dim, p.lane.dim * p.phases + i) for i in range(p.phases)]
        self.read_ahead = ReadAhead(p, self._b[0], p.step, p.run_steps)
        self.runs = Runs(self._b, p.step, p.batch, p.run_steps, p.step_block, scratch)

        def pick(a: list[int], b: list[int], picks: Sequence[int]) -> list[int]:
            return [[*a, *b][i] for i in picks]

        rows = ([list(range(i, p.tile_columns, p.phases))] * p.group for i in range(p.phases))
        vectors = (vector for own in rows for vector in self._grouped(own, pick))
        self.order = [column for vector in vectors for column in vector[:: p.group]]

    def _grouped(self, rows: list[T], pick: Callable[[T, T, Sequence[int]], T]) -> list[T]:
        """From a group of rows of `b`, the vectors that have a group in each lane of sums."""
        p, count = self.plan, self._count
        piece = min(_SHUFFLED_BYTES // p.b.dtype.itemsize, count)

        def interleave(parts: list[T], run: int) -> list[T]:
            if len(parts) == 1:
                return parts
            pairs = list(zip(parts[::2], parts[1::2], strict=True))
            halves = (
                [pick(*pair, _unpack(count, piece, run, i)) for pair in pairs] for i in (0, 1)
            )
            return [vector for half in halves for vector in interleave(half, 2 * run)]

        width = p.lanes * p.group
        starts = range(0, count, width)
        return [pick(x, x, range(at, at + width)) for x in interleave(rows, 1) for at in starts]

    def stream(self, e: Callback, tile: VectorTile, height: int, b: Weights, in_runs: bool) -> None:
        f, p = e.f, self.plan
        e.records = records_in(post_order(self._b), p.lane, shortest=2)
        zeros = literal(0, p.accumulator, p.tile_columns)
        with self.tiles_of_rows(e, height) as rows, f.loop(0, e.columns.length, zeros.lanes) as at:
            for row in rows:
                f.store(zeros, self.sums_at(e, row, at))
        start, stop = (f.binary("udiv", end, p.phases) for end in e.columns[:2])
        with f.loop(e.steps.start, e.steps.stop, p.run_steps) as first:

            def body() -> None:
                with f.block():
                    e.bind(self.runs.values(e, b.steady, first, self._count))
                    with self.tiles_of_rows(e, height) as rows:
                        self._run(e, tile, b, rows, first)

            e.vector_loop(Loop(p.lane, p.lane.extent), self._count, [], body, (start, stop))

    def _run(
        self, e: Callback, tile: VectorTile, b: Weights, rows: list[Value], first: Value
    ) -> None:
        """Few sums would wait for one another, so those take turns with a second set."""
        f, p = e.f, self.plan
        turns = 2 if len(rows) * p.vectors < 8 else 1
        zero = literal(0, p.accumulator, p.lanes)
        sums = [[[f.slot(zero) for _ in range(p.vectors)] for _ in rows] for _ in range(turns)]
        last = f.intrinsic("smin", f.add(first, p.run_steps), e.steps.stop)
        with f.loop(first, last, turns * p.group) as step:
            self.read_ahead.trip(
                e, first, f.binary("sub", step, first), turns * p.group, self._count
            )
            for turn, own in enumerate(sums):
                k = f.add(step, turn * p.group)
                right = list(map(tile.prepare_b, self._groups_at(e, b, k, turns * p.group)))
                for row, totals in zip(rows, own, strict=True):
                    left = tile.repeated_group(self.a_at(e, row, k))
                    for total, factor in zip(totals, right, strict=True):
                        total.set(tile.multiply_add(left, factor, total.get()))
        across = f.binary("sub", f.binary("mul", e.find(p.lane), p.phases), e.columns.start)
        shuffle = functools.partial(_shuffle, f)
        scales = [x for y in b.scales for x in self._grouped([e.spread(y, self._count)], shuffle)]
        for number, row in enumerate(rows):
            for vector in range(p.vectors):
                place = f.offset(self.sums_at(e, row, across), p.accumulator, vector * p.lanes)
                run = functools.reduce(
                    functools.partial(added, f), (own[number][vector].get() for own in sums)
                )
                before = f.load(place, p.accumulator, p.lanes)
                if scales:
                    f.store(f.intrinsic("fmuladd", run, scales[vector], before), place)
                else:
                    f.store(added(f, before, run), place)

    def _groups_at(self, e: Callback, b: Weights, first: Value, trip: int) -> list[Value]:
        f, p = e.f, self.plan
        rows = [self._row(e, b.factors, f.add(first, i), trip) for i in range(p.group)]
        shuffle = functools.partial(_shuffle, f)
        return [x for phase in zip(*rows, strict=True) for x in self._grouped(list(phase), shuffle)]

    def _row(self, e: Callback, phases: list[Expr], step: Value, trip: int) -> list[Value]:
        """Zeros beyond the depth."""
        f, p = e.f, self.plan
        exists = None if p.step.extent % trip == 0 else f.compare("slt", step, e.steps.stop)
        with f.block():
            e.bind({p.step: f.select(exists, step, e.steps.start) if exists else step})
            found = [e.spread(x, self._count) for x in phases]
        return [f.select(exists, x, 0) for x in found] if exists else found


def _shuffle(f: Function, a: Value, b: Value, picks: Sequence[int]) -> Value:
    return a if picks == range(a.lanes) else f.shuffle(a, b, picks)


def _unpack(count: int, piece: int, run: int, half: int) -> list[int]:
    """In each piece of two vectors, interleaves one half's runs."""
    starts = (first + half * piece // 2 for first in range(0, count, piece))
    runs = (start + at for start in starts for at in range(0, piece // 2, run))
    return [side + at + i for at in runs for side in (0, count) for i in range(run)]
