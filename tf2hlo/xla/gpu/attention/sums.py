"""What a thread adds up during one sweep."""

from __future__ import annotations

import functools
import itertools
import math

from tf2hlo.xla.codegen.accumulation import Accumulators
from tf2hlo.xla.codegen.attention import Sink
from tf2hlo.xla.codegen.elementwise.exponentials import exp_of_negative
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.codegen.script_values import given, value_of
from tf2hlo.xla.gpu.attention.cells import Cells
from tf2hlo.xla.gpu.attention.form import Blocking, SweptForm, rough_exp
from tf2hlo.xla.gpu.attention.products import Lines, Warp
from tf2hlo.xla.gpu.attention.softmax import Softmax
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.gemm.operands import QUAD
from tf2hlo.xla.gpu.gemm.tensor_cores import FRAGMENT_SIDE
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import identity
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options


class RowSums:
    """A reduction, for each of a thread's rows."""

    def __init__(self, warp: Warp, x: Expr, b: Blocking, trips: Dim) -> None:
        self._warp, self.reduction, self.term, op = warp, x, x.args[1], x.data.op
        self._neutral = identity(op, self.term.dtype)[()]
        self._combine = functools.partial(warp.e.combine, op)
        inits = [literal(self._neutral, self.term.dtype)] * (b.own // 8)
        run_trips = max(options().run_terms * QUAD // b.step, 1)
        self._running = Accumulators(warp.e.f, [op] * len(inits), inits, trips, run_trips)

    def scale(self, factors: list[Value]) -> None:
        for number, factor in enumerate(factors):
            self._running.scale(number, factor)

    def add(self, cells: Cells) -> None:
        matrix = cells.matrix_of(self.term, self._neutral)
        for slot, row in zip(self._running.slots, matrix, strict=True):
            vector = functools.reduce(self._combine, row)
            own = self._warp.e.combine_lanes(self.reduction.data.op, vector)
            slot.set(self._combine(slot.get(), own))
        self._running.end_trip()

    def results(self) -> list[list[Value]]:
        return [[self._warp.across_row(x, self._combine)] for x in self._running.results()]


class SinkSums:
    def __init__(self, warp: Warp, form: SweptForm, sink: Sink, b: Blocking, trips: Dim) -> None:
        self._warp, self.sink, self.term = warp, sink, sink.matrix
        self._on_tensor_cores, run_terms = form.on_tensor_cores(sink.dot), form.run_terms(sink)
        self._quads = form.tile_of(sink).padded_width // 8  # Side by side.
        zeros = [literal(0, form.dtype, 4)] * (self._quads * b.own // FRAGMENT_SIDE)
        run_trips, carried = max((run_terms or 0) // b.step, 1), trips if run_terms else 0
        self._running = Accumulators(warp.e.f, ["add"] * len(zeros), zeros, carried, run_trips)

    def scale(self, factors: list[Value]) -> None:
        for number in range(len(self._running.slots)):
            upper, lower = factors[number // self._quads * 2 :][:2]
            self._running.scale(number, self._warp.e.f.vector([upper, upper, lower, lower]))

    def add(self, cells: Cells, other: Lines) -> None:
        slots, count = self._running.slots, self._quads
        rows = [slots[first : first + count] for first in range(0, len(slots), count)]
        self._warp.add_product(cells.matrix_of(self.term, 0), other, rows, self._on_tensor_cores)
        self._running.end_trip()

    def results(self) -> list[list[Value]]:
        """For each row, a pair of each 8 features."""
        f, quads, count = self._warp.e.f, self._running.results(), self._quads
        return [
            [f.shuffle(quad, None, [half, half + 1]) for quad in quads[first : first + count]]
            for first in range(0, len(quads), count)
            for half in (0, 2)
        ]


class RunningSoftmax:
    """While its terms are added up, the maximum is the largest so far, and the total counts as 1.

    That is only right for finite numbers. If any other turns up, the block sweeps again with the
    final maximum and total, which is just what the program says.
    """

    def __init__(self, warp: Warp, softmax: Softmax, rows: int, is_rough: bool) -> None:
        self._warp, self._f, self._softmax = warp, warp.e.f, softmax
        self._dtype = dtype = softmax.maximum.args[1].dtype
        self._exp = rough_exp if is_rough and dtype == dtypes.F32 else exp_of_negative
        self._is_final = self._f.slot(literal(False, dtypes.PRED))
        self.maxima = [self._f.slot(literal(-math.inf, dtype)) for _ in range(rows)]
        self._totals = [self._f.slot(literal(1, softmax.total.args[1].dtype)) for _ in range(rows)]

    def advance(self, cells: Cells) -> list[Value]:
        """Takes in the cells. Gives the factor for each row's earlier terms."""
        f, (maximum, _, total), factors = self._f, self._softmax, []
        larger, is_final = functools.partial(f.intrinsic, "maximum"), self._is_final.get()
        matrix = cells.matrix_of(maximum.args[1], -math.inf)
        for known, row, slot, divisor in zip(
            cells.rows, matrix, self.maxima, self._totals, strict=True
        ):
            vector, old = functools.reduce(larger, row), slot.get()
            own = functools.reduce(larger, (f.shuffle(vector, None, [n]) for n in range(QUAD)), old)
            slot.set(new := self._warp.across_row(own, larger))
            is_empty = f.compare("oeq", new, literal(-math.inf, self._dtype))
            known[maximum] = [f.select(is_final, new, f.select(is_empty, 0, new))]
            known[total] = [divisor.get()]
            factor = self._warp.e.apply(self._exp, f.binary("fsub", old, new))
            is_same = f.binary("or", is_final, f.compare("oeq", old, new))
            factors.append(f.select(is_same, 1, factor))
        return factors

    def divided(self, rows: list[list[Value]], totals: list[Value]) -> list[list[Value]]:
        f, found = self._f, []
        for row, total in zip(rows, totals, strict=True):
            share = f.select(self._is_final.get(), 1, f.binary("fdiv", 1, total))
            widen = share.dtype.itemsize < row[0].dtype.itemsize
            share = f.cast("fpext" if widen else "fptrunc", share, row[0].dtype)
            found.append([f.binary("fmul", x, share) for x in row])
        return found

    def leave_if_right(self, results: list[Value], totals: list[Value], end: str) -> None:
        """Else prepares the second sweep. The whole block must get here."""
        f, maxima = self._f, [slot.get() for slot in self.maxima]
        doubts = (f.any_lane(f.is_not_finite(x)) for x in itertools.chain(maxima, results))
        in_doubt = functools.reduce(functools.partial(f.binary, "or"), doubts)
        wanted = f.binary("and", in_doubt, f.binary("xor", self._is_final.get(), True))
        f.branch_unless(value_of(threads.any_in_block(given(wanted))), end, is_rare=True)
        self._is_final.set(literal(True, dtypes.PRED))
        for slot, total, maximum in zip(self._totals, totals, maxima, strict=True):
            slot.set(f.select(f.is_not_finite(maximum), literal(math.nan, total.dtype), total))
