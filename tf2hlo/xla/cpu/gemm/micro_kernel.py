"""The innermost loop of every tiled GEMM: a tile of sums that stays in registers."""

from typing import NamedTuple

from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, Value, literal, vector_literal
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

UNROLL = 4
TABLE_ROWS = 8
_CACHE_LINE = 64


class MicroKernel(NamedTuple):
    """Computes `c[row, column] (+)= sum over s, k of a[s][row][k * a_step] * b[s, k, column]`.

    Its arguments are, in order: `a`, a table with TABLE_ROWS pointers for each segment; the
    counts of segments and of steps in each; `a_step`; `b` and its step from one k to the next;
    `c` and its step from row to row; whether to add to `c`; how many columns of `b` exist; and
    a tile-wide row to prefetch on each unrolled trip, with the step to the next.
    """

    dtype: DType
    lanes: int
    rows: int
    vectors: int
    a_step: int | None  # None takes the argument.
    b_step: int | None
    masked: bool
    unrolled: bool
    run_terms: int | None  # The most that are summed from zero before they join `c`.

    def define(self, module: Module) -> str:
        s64 = dtypes.S64
        of_a, of_b, of_c = (
            (POINTER, s64, s64, s64),
            (POINTER, s64),
            (POINTER, s64, dtypes.PRED, s64),
        )
        f = Function(module, (*of_a, *of_b, *of_c, POINTER, s64))
        table, segments, length, a_step, b_start, b_step, c, c_step, adds, columns = f.parameters[
            :-2
        ]
        ahead, ahead_step = f.slot(f.parameters[-2]), f.parameters[-1]
        a_step = a_step if self.a_step is None else literal(self.a_step)
        b_step = b_step if self.b_step is None else literal(self.b_step)
        dtype, lanes = self.dtype, self.lanes
        tile = [(row, vector) for row in range(self.rows) for vector in range(self.vectors)]
        sums = {place: f.slot(literal(0, dtype, lanes)) for place in tile}
        masks = [self._mask(f, columns, vector) for vector in range(self.vectors)]

        def in_c(row: int, vector: int) -> Value:
            return f.offset(f.offset(c, dtype, f.binary("mul", c_step, row)), dtype, vector * lanes)

        b = f.slot(b_start)

        def step(rows: list[Value], k: Value) -> None:
            here, along = b.get(), f.binary("mul", k, a_step)
            b.set(f.offset(here, dtype, b_step))
            right = [
                f.masked_load(f.offset(here, dtype, vector * lanes), dtype, mask, lanes)
                for vector, mask in enumerate(masks)
            ]
            for row, pointer in enumerate(rows):
                left = f.splat(f.load(f.offset(pointer, dtype, along), dtype), lanes)
                for vector, factor in enumerate(right):
                    total = sums[row, vector]
                    total.set(_multiply_add(f, left, factor, total.get()))

        def steps(rows: list[Value], start: Value, stop: Value) -> None:
            counter = f.slot(start)
            if self.unrolled:
                with f.advance(counter, f.add(stop, 1 - UNROLL), UNROLL) as k:
                    for line in range(0, self.vectors * lanes, _CACHE_LINE // dtype.itemsize):
                        f.prefetch(f.offset(ahead.get(), dtype, line), 2)
                    ahead.set(f.offset(ahead.get(), dtype, ahead_step))
                    for later in range(UNROLL):
                        step(rows, f.add(k, later))
            with f.advance(counter, stop) as k:
                step(rows, k)

        has_sums, terms = f.slot(adds), f.slot(literal(0))

        def end_run() -> None:
            with f.when(has_sums.get()):
                for place, total in sums.items():
                    total.set(_add(f, total.get(), f.load(in_c(*place), dtype, lanes)))
            for place, total in sums.items():
                f.store(total.get(), in_c(*place))
                total.set(literal(0, dtype, lanes))
            has_sums.set(literal(True, dtypes.PRED))
            terms.set(literal(0))

        with f.loop(0, segments) as segment:
            entries = f.offset(table, POINTER, f.binary("mul", segment, TABLE_ROWS))
            rows = [f.load(f.offset(entries, POINTER, row), POINTER) for row in range(self.rows)]
            if self.run_terms is None:
                steps(rows, literal(0), length)
            else:
                with f.loop(0, length, self.run_terms) as start:
                    count = f.intrinsic("smin", f.binary("sub", length, start), self.run_terms)
                    with f.when(f.compare("sgt", f.add(terms.get(), count), self.run_terms)):
                        end_run()
                    terms.set(f.add(terms.get(), count))
                    steps(rows, start, f.add(start, count))
        end_run()
        return module.define(f, "tile", "internal")

    def _mask(self, f: Function, columns: Value, vector: int) -> Value | None:
        if not self.masked:
            return None
        own = vector_literal(range(vector * self.lanes, (vector + 1) * self.lanes), dtypes.S32)
        return f.compare("slt", own, f.resize(columns, dtypes.S32))


def _add(f: Function, a: Value, b: Value) -> Value:
    return f.binary("fadd" if a.dtype.kind == "f" else "add", a, b)


def _multiply_add(f: Function, a: Value, b: Value, c: Value) -> Value:
    if a.dtype.kind == "f":
        return f.intrinsic("fmuladd", a, b, c)
    return f.add(f.binary("mul", a, b), c)
