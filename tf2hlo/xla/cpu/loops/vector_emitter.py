"""Loops that run on vectors, and the reductions made of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tf2hlo.xla.codegen import access, loop_analysis
from tf2hlo.xla.codegen.access import Address, Store
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.indices import Computed, Variable, stride_of, variables_of
from tf2hlo.xla.codegen.llvm import Function, Value, literal, vector_literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.loops import loop_plan
from tf2hlo.xla.cpu.loops.memory_access import MemoryEmitter, unit_stride_constraint
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import identity
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options

SCRATCH = 4  # The kernel's parameter.
_MOST_LANES = 128


class VectorEmitter(MemoryEmitter):
    def __init__(self, function: Function, target: Target) -> None:
        super().__init__(function, target)
        self.scratch_bytes: Dim = 64  # The first word is the kernel's own, and starts at 0.
        self.kept: frozenset[Expr] = frozenset()
        self.siblings: dict[Expr, list[Expr]] = {}

    def scratch(self, size: Dim) -> Value:
        start = self.scratch_bytes
        self.scratch_bytes += dims.ceildiv(size, 64) * 64
        with self.f.outside(0):
            return self.f.offset(self.f.parameters[SCRATCH], dtypes.U8, self.first_index(start))

    # Values that one loop over a row leaves for the next

    def keep_row(self, x: Expr, start: Value, variable: Variable) -> None:
        """From here to the end of the block, `x` is loaded from `start[variable]`."""
        self.f.blocks[-1].known["row", x] = start, variable

    def is_leaf(self, x: Expr) -> bool:
        return x in self.kept and self.find(("row", x)) is not None

    def compute(self, x: Expr) -> Any:
        if x in self.kept and (row := self.find(("row", x))):
            start, variable = row
            lanes = self.lanes
            count = lanes.count if lanes and lanes.variable is variable else 1
            if count > 1 or not (lanes and lanes.variable in x.variables):
                return self.f.load(
                    self.f.offset(start, x.dtype, self.find(variable)), x.dtype, count
                )
        return super().compute(x)

    def _rows_to_keep(self, roots: Sequence[Expr], loop: Loop) -> dict[Expr, Value]:
        body = loop_analysis.varying(roots, loop.variable) if self.kept and not loop.merged else []
        length: Any = dims.maximum(loop.extent, 0)
        # Scratch is laid out before any loop runs, so a row whose length varies gets the longest.
        if variables_of(length) and (length := dims.bounds(length)[1]) > options().kept_row_length:
            return {}
        return {
            x: self.scratch((length + _MOST_LANES) * x.dtype.itemsize)
            for x in body
            if x in self.kept and not self.find(("row", x)) and self._is_bound(x, loop.variable)
        }

    def _is_bound(self, x: Expr, but: Variable) -> bool:
        return all(variable is but or self.find(variable) for variable in x.variables)

    # Loops

    def vector_loop(
        self,
        loop: Loop,
        count: int,
        roots: Sequence[Expr],
        body: Callable[[], None],
        part: tuple[Value, Value] | None = None,
        stores: Sequence[Address] = (),
    ) -> None:
        """Runs `body` on `count` lanes at a time, over the extent or a `part` of it.

        The body is emitted twice: for whole vectors in which every guard holds, and with masks for
        the others. A part starts at a multiple of `count`, and ends at one or at the extent.
        """
        f = self.f
        start, stop = part or (literal(0), self.first_index(loop.extent))
        if count == 1:
            with f.loop(start, stop) as position:
                self.enter(loop, position)
                body()
            return
        constraints = self._decidable_constraints(roots, stores, loop)
        remainder = loop.extent % count
        counter = f.slot(start)

        def whole_vectors(end: Value) -> None:
            with f.advance(counter, f.add(end, 1 - count), count) as position:
                self.enter(
                    loop, position, Lanes(loop.variable, count, assumed=frozenset(constraints))
                )
                body()

        def one_masked_vector(known: int | None) -> None:
            position, steps = counter.get(), vector_literal(range(count), dtypes.S32)
            mask = None
            if known:
                mask = vector_literal((lane < known for lane in range(count)), dtypes.PRED)
            elif remainder != 0:
                left = f.intrinsic("smin", f.binary("sub", stop, position), count)
                mask = f.compare("slt", steps, f.int_cast(left, dtypes.S32))
            self.enter(loop, position, Lanes(loop.variable, count, mask, known))
            body()
            counter.set(f.add(position, count))

        if dims.at_least(count - 1, loop.extent):
            with f.when(f.compare("slt", start, stop)):
                one_masked_vector(loop.extent if isinstance(loop.extent, int) else None)
        elif not constraints:
            whole_vectors(stop)
            if remainder != 0:
                with f.when(f.compare("slt", counter.get(), stop)):
                    one_masked_vector(remainder if isinstance(remainder, int) else None)
        else:
            low, high = self._range_where(constraints, loop, stop)
            with f.forever() as end:
                with f.when(f.compare("sge", counter.get(), low)):
                    whole_vectors(high)
                f.branch_unless(f.compare("slt", counter.get(), stop), end)
                one_masked_vector(None)

    def _decidable_constraints(
        self, roots: Sequence[Expr], stores: Sequence[Address], loop: Loop
    ) -> list[Dim]:
        """The conditions in a loop for which it can be worked out ahead where they hold."""
        body = loop_analysis.varying(roots, loop.variable)
        constraints = [m for x in body for m in access.guard_of(x)]
        for x in body:
            constraints += [m for arg in x.args if arg.op == "holds" for m in arg.data]
            if x.op == "load":
                constraint = unit_stride_constraint(stride_of(x.data.offset, loop.variable))
                constraints += [] if constraint is None else [constraint]
        own = {loop.variable, *loop.merged}
        return [
            constraint
            for constraint in dict.fromkeys(
                constraints + [m for store in stores for m in store.guard]
            )
            if isinstance(stride_of(constraint, loop.variable), int)
            and all(v in own or self.find(v) for v in variables_of(constraint))
            and not any(
                isinstance(s, Computed) and own & s.value.variables
                for s in dims.symbols_of(constraint)
            )
        ]

    def _range_where(
        self, constraints: Sequence[Dim], loop: Loop, stop: Value
    ) -> tuple[Value, Value]:
        f, low, high = self.f, literal(0), stop
        at_zero: dict[dims.Symbol, Dim] = dict.fromkeys([loop.variable, *loop.merged], 0)
        for constraint in constraints:
            stride, first = (
                stride_of(constraint, loop.variable),
                dims.substitute(constraint, at_zero),
            )
            assert isinstance(stride, int)
            if stride > 0:
                low = f.intrinsic("smax", low, self.first_index(dims.ceildiv(-first, stride)))
            elif stride < 0:
                high = f.intrinsic("smin", high, self.first_index(first // -stride + 1))
            else:
                high = f.select(self.holds([first]) or literal(True, dtypes.PRED), high, 0)
        return low, high

    # Reductions

    def reduce(self, x: Expr) -> list[Value]:
        if x.data.op is None:
            return super().reduce(x)
        reductions = [y for y in self.siblings.get(x, [x]) if self.find(y) is None]
        loops, inits = (
            loop_analysis.reduction_loops(*reductions),
            [self.value(y.args[0]) for y in reductions],
        )
        body = loop_analysis.varying([y.args[1] for y in reductions], loops[-1].variable)
        nested = loop_analysis.reductions_in(body)
        is_taken = self.lanes or any(
            loop_plan.prefers_own_lanes(y, loops[-1], self.target) for y in nested
        )
        method = self.reduce_in_each_lane if is_taken else self._reduce_across_lanes
        totals = dict(zip(reductions, method(reductions, loops, inits), strict=True))
        self.f.blocks[-1].known.update({y: [total] for y, total in totals.items()})
        return [totals[x]]

    def _reduce_across_lanes(
        self, reductions: list[Expr], loops: list[Loop], inits: list[Value]
    ) -> list[Value]:
        f, steps, inner = self.f, [x.args[1] for x in reductions], loops[-1]
        count = loop_plan.lane_count(steps, inner, self.target, accumulates=True)
        neutral = [
            literal(identity(x.data.op, init.dtype)[()], init.dtype, count)
            for x, init in zip(reductions, inits, strict=True)
        ]
        trips = dims.product(loop.extent for loop in loops[:-1]) * dims.ceildiv(inner.extent, count)
        totals = self.accumulators(reductions, neutral, trips)
        rows = self._rows_to_keep(steps, inner) if len(loops) == 1 else {}

        def body() -> None:
            self.accumulate(reductions, totals, self.lanes.mask if self.lanes else None)
            for kept, row in rows.items():
                f.store(
                    self.spread(kept, count), f.offset(row, kept.dtype, self.find(inner.variable))
                )

        with self.scalar_loops(loops[:-1]):
            self.vector_loop(inner, count, steps, body)
        for kept, row in rows.items():
            self.keep_row(kept, row, inner.variable)
        return [
            self.combine(x.data.op, init, self.combine_lanes(x.data.op, total))
            for x, init, total in zip(reductions, inits, totals.results(), strict=True)
        ]


def emit_stores(emitter: VectorEmitter, stores: Sequence[Store]) -> None:
    by_buffer: dict[int, dict[Address, Value]] = {}
    for address, value in stores:
        by_buffer.setdefault(address.buffer, {})[address] = emitter.value(value)
    for values in by_buffer.values():
        if not emitter.store_interleaved(values):
            for address, vector in values.items():
                emitter.store(address, vector)
