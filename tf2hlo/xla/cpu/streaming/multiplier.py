"""What both directions of streaming share: the copy of `a`, and the sums' way to the epilogue."""

import abc
import contextlib
from collections.abc import Iterator, Sequence
from typing import cast

from tf2hlo.xla.codegen.bit_fields import SMALL_BOUND
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.llvm import Function, Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Scratch
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.multiplier import Multiplier
from tf2hlo.xla.cpu.gemm.vector_multiplier import sum_of_bytes
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.cpu.loops.interleaving import records_in
from tf2hlo.xla.cpu.streaming.plan import StreamPlan
from tf2hlo.xla.cpu.streaming.read_ahead import ReadAhead
from tf2hlo.xla.cpu.streaming.runs import Runs, Weights
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import PRED


class StreamMultiplier(Multiplier):
    """A row's copy of `a` has the steps of each phase together, and zeros after each."""

    plan: StreamPlan
    runs: Runs
    read_ahead: ReadAhead
    order: Sequence[int]  # The column of each of a tile's sums.

    def __init__(self, micro_kernel: MicroKernel, plan: StreamPlan, scratch: Scratch) -> None:
        super().__init__(micro_kernel, plan, scratch)
        p = plan
        self.depth, self.a_phases = (p.lane, p.phases) if p.along_depth else (p.step, 1)
        self._width = p.lanes * p.group
        self._phase_step = p.step_block // self.a_phases + 2 * max(self._width, p.run_steps)
        self._a = scratch.take(p.strip_rows * self.a_phases * self._phase_step * p.a.dtype.itemsize)
        self._sums_step = p.lanes + p.column_block  # A pass may start before the block does.
        self._sums = scratch.take(p.strip_rows * self._sums_step * p.accumulator.itemsize)

    @abc.abstractmethod
    def stream(self, e: Callback, tile: VectorTile, height: int, b: Weights, in_runs: bool) -> None:
        """Fills `sums_at` for this block of the depth, with tiles of so many rows."""

    def part(self, e: Callback) -> tuple[Value, Value]:
        """Of the `depth` variable."""
        start, stop = (e.f.binary("udiv", end, self.a_phases) for end in e.steps[:2])
        return start, stop

    def a_at(self, e: Callback, row: Value, place: Value, phase: int = 0) -> Value:
        """`place` is a value of the `depth` variable."""
        f, within = e.f, e.f.binary("sub", place, self.part(e)[0])
        start = f.add(
            f.binary("mul", row, self.a_phases * self._phase_step), phase * self._phase_step
        )
        return f.offset(
            f.offset(e.in_scratch(self._a), self.plan.a.dtype, within), self.plan.a.dtype, start
        )

    def sums_at(self, e: Callback, row: Value, across: Value) -> Value:
        place = e.f.add(e.times(row, self._sums_step), e.f.add(across, self.plan.lanes))
        return e.f.offset(e.in_scratch(self._sums), self.plan.accumulator, place)

    @contextlib.contextmanager
    def tiles_of_rows(self, e: Callback, height: int) -> Iterator[list[Value]]:
        if dims.at_least(height, self.plan.row.extent) or height < self.plan.tile_rows:
            yield list(map(literal, range(height)))
        else:
            with e.f.loop(0, e.strip.length, height) as first:
                yield [e.f.add(first, row) for row in range(height)]

    def pack_b(self, e: Callback) -> None:
        self.read_ahead.start(e)
        if self.runs.are_checked:
            self.runs.find(e, self.part(e))

    def pack_a(self, e: Callback) -> None:
        """The rows that fill the last tile repeat the last one."""
        f, p, (start, stop) = e.f, self.plan, self.part(e)
        steps: list[Dim] = [self.depth.dim * self.a_phases + i for i in range(self.a_phases)]
        phases: list[Expr] = list(map(p.a_at, steps))
        e.records = records_in(phases, self.depth, shortest=2)
        with f.loop(0, self._padded_rows(e)) as row:
            e.bind({p.row: f.intrinsic("smin", row, f.add(e.strip.length, -1))})

            def copy() -> None:
                for phase, x in enumerate(phases):
                    f.store(e.spread(x, self._width), self.a_at(e, row, e.find(self.depth), phase))

            loop = Loop(self.depth, self.depth.extent)
            e.vector_loop(loop, self._width, phases, copy, (start, stop))
            for phase in range(self.a_phases):
                zeros = literal(0, p.a.dtype, max(self._width, 2 * p.group))
                f.store(zeros, self.a_at(e, row, stop, phase))

    def _padded_rows(self, e: Callback) -> Value:
        f, height = e.f, self.plan.tile_rows
        return f.binary("mul", f.binary("udiv", f.add(e.strip.length, height - 1), height), height)

    def multiply(self, e: Callback) -> None:
        f, p = e.f, self.plan
        self.micro_kernel.enable(f, p.target)
        tile = cast(VectorTile, self.micro_kernel.tile(f, self.micro_kernel, p.target, None))
        may_be_one = not isinstance(p.row.extent, int) and p.tile_rows > 1
        is_one = f.compare("eq", e.strip.length, 1) if may_be_one else None
        is_due = f.slot(literal(True, PRED))

        def stream(in_runs: bool) -> None:
            b = self.runs.weights(in_runs)
            for has_one_row in _cases(f, is_one):
                self.stream(e, tile, 1 if has_one_row else p.tile_rows, b, in_runs)
            is_due.set(self._scale_down(e) if b.scales else literal(False, PRED))

        if self.runs.are_checked:
            with f.when(f.compare("ne", self.runs.count(e), 0)):
                stream(in_runs=True)
        with f.when(is_due.get()):
            stream(in_runs=False)
        self._hand_over(e)

    def _scale_down(self, e: Callback) -> Value:
        """Gives whether a sum is not finite. Only its own terms can tell what it should be."""
        f, p, width = e.f, self.plan, len(self.order)
        found = f.slot(literal(False, PRED, width))
        with f.loop(0, e.strip.length) as row, f.loop(0, e.columns.length, width) as across:
            sums = f.load(place := self.sums_at(e, row, across), p.accumulator, width)
            f.store(f.binary("fmul", sums, literal(1 / SMALL_BOUND, sums.dtype)), place)
            found.set(f.binary("or", found.get(), f.is_not_finite(sums)))
        return f.any_lane(found.get())

    def _hand_over(self, e: Callback) -> None:
        f, p, dtype, order = e.f, self.plan, self.plan.accumulator, self.order
        with f.loop(0, e.strip.length) as row:
            excess = self._excess(e, row)
            with f.loop(0, e.columns.length, len(order)) as across:
                found = f.load(self.sums_at(e, row, across), dtype, len(order))
                found = f.shuffle(found, None, map(order.index, range(len(order))))
                found = f.binary("sub", found, excess) if excess else found
                place = f.offset(e.sums, dtype, f.add(e.times(row, p.sums_step), across))
                if not p.whole_depth:
                    before = f.select(e.accumulates(), f.load(place, dtype, len(order)), 0)
                    found = added(f, before, found)
                f.store(found, place)

    def _excess(self, e: Callback, row: Value) -> Value | None:
        """What the micro-kernel's bias has added to each sum of a row."""
        if not (bias := self.micro_kernel.tile.bias):
            return None
        f, (start, stop) = e.f, self.part(e)
        total, count = literal(0, self.plan.accumulator), f.binary("sub", stop, start)
        for phase in range(self.a_phases):
            first = self.a_at(e, row, start, phase)
            total = f.add(total, sum_of_bytes(f, first, count, self.plan.lanes))
        return f.binary("mul", total, bias)


def added(f: Function, a: Value, b: Value) -> Value:
    return f.binary("fadd" if a.dtype.kind == "f" else "add", a, b)


def _cases(f: Function, condition: Value | None) -> Iterator[bool]:
    """Enters a branch for each of its values. Without a condition, only False is possible."""
    if condition is None:
        with f.block():
            yield False
        return
    for value, holds in ((True, condition), (False, f.binary("xor", condition, True))):
        with f.when(holds):
            yield value
