"""Loops and reductions that take one trip at a time, in each lane."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence

from tf2hlo.xla.codegen import elementwise
from tf2hlo.xla.codegen.accumulation import Accumulators
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.emitter import Emitter, Lanes
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop, reduction_loops, steps_of
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType

_EXTREMES = {"maximum": "olt", "minimum": "ogt"}  # When the second operand wins.


class SerialEmitter(Emitter):
    def enter(self, loop: Loop, position: Value, lanes: Lanes | None = None) -> None:
        start = literal(0, self.index_dtype)
        self.bind({loop.variable: position, **dict.fromkeys(loop.merged, start)}, lanes)

    @contextlib.contextmanager
    def scalar_loops(self, loops: Sequence[Loop]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for loop in loops:
                trips = self.f.loop(self.first_index(0), self.first_index(loop.extent))
                self.enter(loop, stack.enter_context(trips))
            yield

    def reduce(self, x: Expr) -> list[Value]:
        if x.data.op:
            return self.reduce_in_each_lane([x], reduction_loops(x), [self.value(x.args[0])])
        steps = steps_of(x)
        inits = self.in_lanes_of(x, [self.value(init) for init in x.args[: len(steps)]])
        totals = list(map(self.f.slot, inits))
        with self.scalar_loops(reduction_loops(x)):
            self.bind({s: total.get() for s, total in zip(x.data.state, totals, strict=True)})
            for total, value in zip(totals, [self.value(step) for step in steps], strict=True):
                total.set(value)
        return [total.get() for total in totals]

    def in_lanes_of(self, x: Expr, inits: Sequence[Value]) -> list[Value]:
        lanes = self.lanes
        count = lanes.count if lanes and lanes.variable in x.variables else 1
        return [self.f.splat(init, count) for init in inits]

    def reduce_in_each_lane(
        self, reductions: list[Expr], loops: list[Loop], inits: list[Value]
    ) -> list[Value]:
        trips = dims.product(loop.extent for loop in loops)
        totals = self.accumulators(reductions, self.in_lanes_of(reductions[0], inits), trips)
        with self.scalar_loops(loops):
            self.accumulate(reductions, totals)
        return totals.results()

    def accumulators(self, reductions: list[Expr], inits: list[Value], trips: Dim) -> Accumulators:
        return Accumulators(self.f, [x.data.op for x in reductions], inits, trips)

    def accumulate(
        self, reductions: list[Expr], totals: Accumulators, exists: Value | None = None
    ) -> None:
        """One trip of associative reductions, in the lanes in which it `exists`."""
        for x, slot in zip(reductions, totals.slots, strict=True):
            after = self._with_step(x.data.op, before := slot.get(), x.args[1])
            slot.set(self.f.select(exists, after, before) if exists else after)
        totals.end_trip()

    def combine(self, op: str, a: Value, b: Value) -> Value:
        return self.apply(_combiner("add" if op == "dot" else op, a.dtype), a, b)

    def _with_step(self, op: str, total: Value, step: Expr) -> Value:
        if op == "dot":
            factors = (self.spread(x, total.lanes) for x in step.args)
            return self.f.intrinsic("fmuladd", *factors, total)
        return self.combine(op, total, self.spread(step, total.lanes))

    def combine_lanes(self, op: str, total: Value) -> Value:
        f, has_nan = self.f, None
        if op in _EXTREMES and total.dtype.kind == "f":  # One test for NaN serves every step.
            has_nan = f.any_lane(f.compare("uno", total, total))
        while (half := total.lanes // 2) >= 1:
            a, b = (f.shuffle(total, None, range(at, at + half)) for at in (0, half))
            total = (
                f.select(f.compare(_EXTREMES[op], a, b), b, a)
                if has_nan
                else self.combine(op, a, b)
            )
        return f.select(has_nan, literal(math.nan, total.dtype), total) if has_nan else total


@functools.cache
def _combiner(op: str, dtype: DType) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: elementwise.binary(op, dtype, (a,), (b,))[0]
