"""Streams weights that are consecutive along the depth: a few of their columns at a time."""

import contextlib
from collections.abc import Iterator

from tf2hlo.xla.codegen.indices import Variable
from tf2hlo.xla.codegen.llvm import Function, Slot, Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Scratch
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.cpu.streaming.multiplier import StreamMultiplier, added
from tf2hlo.xla.cpu.streaming.plan import StreamPlan
from tf2hlo.xla.cpu.streaming.read_ahead import ReadAhead
from tf2hlo.xla.cpu.streaming.runs import Runs, Weights
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dtypes import S64

Sums = list[list[Slot]]  # For each row, and each column or each of its phases.


class AlongDepth(StreamMultiplier):
    def __init__(self, micro_kernel: MicroKernel, plan: StreamPlan, scratch: Scratch) -> None:
        super().__init__(micro_kernel, plan, scratch)
        p = plan
        self.order, self._count = range(p.tile_columns), p.lanes * p.group
        self._first = Variable(p.row, count := p.column.extent)
        # The last pass moves back to fit. If it may not, it repeats the last column.
        self._fits = dims.at_least(count, p.vectors)
        columns = [self._first.dim + number for number in range(p.vectors)]
        columns = columns if self._fits else [dims.minimum(i, count - 1) for i in columns]
        steps = [p.lane.dim * p.phases + phase for phase in range(p.phases)]
        b = [p.b_at(step, column) for column in columns for step in steps]
        self.runs = Runs(b, p.lane, p.batch, self._count, p.step_block // p.phases, scratch)
        self.read_ahead = ReadAhead(p, b[0], self._first, p.vectors)

    def stream(self, e: Callback, tile: VectorTile, height: int, b: Weights, in_runs: bool) -> None:
        f, p = e.f, self.plan
        with f.loop(e.columns.start, e.columns.stop, p.vectors) as first:
            if self._fits:
                first = f.intrinsic("smin", first, e.passed(p.column.extent - p.vectors))
            e.bind({self._first: first})
            across = f.binary("sub", first, e.columns.start)
            with self.tiles_of_rows(e, height) as rows:
                sums = self._zeros(f, len(rows), p.vectors)
                with self._each_run(e, in_runs) as run, f.block():
                    self._run(e, tile, b, rows, sums, run)
                for row, totals in zip(rows, sums, strict=True):
                    f.store(_lane_sums(f, [x.get() for x in totals]), self.sums_at(e, row, across))

    def _zeros(self, f: Function, height: int, width: int) -> Sums:
        zero = literal(0, self.plan.accumulator, self.plan.lanes)
        return [[f.slot(zero) for _ in range(width)] for _ in range(height)]

    def _run(
        self,
        e: Callback,
        tile: VectorTile,
        b: Weights,
        rows: list[Value],
        sums: Sums,
        run: tuple[Value, Value],
    ) -> None:
        f, p = e.f, self.plan
        e.bind(self.runs.values(e, b.steady, run[0], self._count))
        own = self._zeros(f, len(rows), len(b.scales)) if b.scales else sums
        loop = Loop(p.lane, p.lane.extent)
        e.vector_loop(loop, self._count, [], lambda: self._trip(e, tile, b, rows, own), run)
        for number, scale in enumerate(b.scales):
            for totals, runs in zip(sums, own, strict=True):
                factors = runs[number].get(), e.spread(scale, self._count)
                total = totals[number // p.phases]
                total.set(f.intrinsic("fmuladd", *factors, total.get()))

    @contextlib.contextmanager
    def _each_run(self, e: Callback, in_runs: bool) -> Iterator[tuple[Value, Value]]:
        f = e.f
        if not in_runs:
            yield self.part(e)
            return
        with f.loop(0, self.runs.count(e)) as number:
            start, stop = (f.load(self.runs.bound(e, f.add(number, i)), S64) for i in range(2))
            yield start, stop

    def _trip(
        self, e: Callback, tile: VectorTile, b: Weights, rows: list[Value], sums: Sums
    ) -> None:
        f, p, mask = e.f, self.plan, e.lanes and e.lanes.mask
        self.read_ahead.trip(e, e.find(self._first), literal(0), p.vectors, self._count)
        for phase in range(p.phases):
            places = (self.a_at(e, row, e.find(p.lane), phase) for row in rows)
            left = [f.load(place, p.a.dtype, self._count) for place in places]
            for number in range(phase, len(b.factors), p.phases):
                right = e.spread(b.factors[number], self._count)
                right = tile.prepare_b(f.select(mask, right, 0) if mask else right)
                for factor, totals in zip(left, sums, strict=True):
                    total = totals[number if b.scales else number // p.phases]
                    total.set(tile.multiply_add(factor, right, total.get()))


def _lane_sums(f: Function, vectors: list[Value]) -> Value:
    """One lane for each vector. Two at a time give up half their lanes, and become one."""
    each = vectors[0].lanes
    while each > 1:
        pairs = (
            zip(vectors[::2], vectors[1::2], strict=True) if vectors[1:] else [(vectors[0], None)]
        )
        lanes, each = vectors[0].lanes * min(len(vectors), 2), each // 2
        halves = [[i for i in range(lanes) if i // each % 2 == side] for side in range(2)]
        vectors = [added(f, *(f.shuffle(a, b, half) for half in halves)) for a, b in pairs]
    return vectors[0]
