"""Keeps a float32 sum of any length accurate, at the speed of a plain one.

Terms are added one by one in short runs. Between runs, the run is carried into a total, and what
that addition rounds away starts the next run. This is Kahan's summation, with a run for each term.
So the error is that of one run, however many there are.
"""

import math
from collections.abc import Sequence

from tf2hlo.xla.codegen.llvm import Function, Value, literal
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.options import options


def can_drift(op: str | None, dtype: DType) -> bool:
    """Narrower floats are summed in f32, and f64 is within the bound for 10^11 terms."""
    return op in ("add", "dot") and dtype == dtypes.F32


def wide_dtype(op: str, dtype: DType, terms: Dim) -> DType:
    """For a sum that has no runs, because many threads add to it or every step is a result."""
    is_long = op == "add" and not dims.at_least(options().run_terms, terms)
    return {dtypes.F32: dtypes.F64, dtypes.C64: dtypes.C128}.get(dtype, dtype) if is_long else dtype


def carry(f: Function, total: Value, run: Value) -> tuple[Value, Value]:
    """The new total, and the start of the next run."""
    new = f.binary("fadd", total, run)
    rest = f.binary("fsub", run, f.binary("fsub", new, total))
    is_finite = f.compare("olt", f.intrinsic("fabs", rest), literal(math.inf, rest.dtype))
    return new, f.select(is_finite, rest, 0)


class Accumulators:
    """The running values of a loop of `trips`. The loop updates `slots`, then calls `end_trip`."""

    def __init__(
        self,
        f: Function,
        ops: Sequence[str],
        inits: Sequence[Value],
        trips: Dim,
        run_trips: int | None = None,
    ) -> None:
        self._f, self._run_trips = f, run_trips or options().run_terms
        self.slots = list(map(f.slot, inits))
        self._totals = {
            number: f.slot(literal(-0.0, init.dtype, init.lanes))
            for number, (op, init) in enumerate(zip(ops, inits, strict=True))
            if can_drift(op, init.dtype) and not dims.at_least(self._run_trips, trips)
        }
        self._left = f.slot(literal(self._run_trips, dtypes.S32)) if self._totals else None

    def end_trip(self) -> None:
        if self._left is None:
            return
        f = self._f
        self._left.set(left := f.add(self._left.get(), -1))
        with f.when(f.compare("eq", left, 0), is_rare=True):
            self._left.set(literal(self._run_trips, dtypes.S32))
            for number, total in self._totals.items():
                new, rest = carry(f, total.get(), self.slots[number].get())
                total.set(new)
                self.slots[number].set(rest)

    def scale(self, number: int, factor: Value) -> None:
        for slot in filter(None, (self.slots[number], self._totals.get(number))):
            slot.set(self._f.binary("fmul", slot.get(), factor))

    def results(self) -> list[Value]:
        results = [slot.get() for slot in self.slots]
        for number, total in self._totals.items():
            results[number] = self._f.binary("fadd", total.get(), results[number])
        return results
