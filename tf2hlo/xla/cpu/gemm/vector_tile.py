"""A tile of sums that stays in vector registers."""

import itertools
from typing import Any

from tf2hlo.xla.codegen.elementwise import part_dtype
from tf2hlo.xla.codegen.llvm import POINTER, Function, Value, literal, vector_literal
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel, Tile
from tf2hlo.xla.cpu.gemm.packing import CACHE_LINE, TABLE_ROWS, regrouped, word_of
from tf2hlo.xla.cpu.gemm.vector_multiplier import UNROLL, TileArguments, VectorMultiplier
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

_TYPES = {"accumulates": dtypes.PRED, **dict.fromkeys(["a", "b", "c", "ahead"], POINTER)}


class VectorTile(Tile):
    """It has `form.rows` rows, each of `form.vectors` vectors of `lanes` sums.

    A subclass sets `group`, and replaces some of the public methods, which write to `f`. Narrow
    floats come as their bits, in unsigned integers.
    """

    multiplier = VectorMultiplier
    parameters = tuple(_TYPES.get(name, dtypes.S64) for name in TileArguments._fields)

    def __init__(self, f: Function, entry: MicroKernel, target: Target, form: Any = None) -> None:
        """Without a `TileForm`, it only lends its arithmetic to other loops."""
        self.f, self.form, self.lanes = f, form, target.lanes(entry.sums_in)
        self._a, self._b, self._c = part_dtype(entry.a), part_dtype(entry.b), entry.sums_in

    def prepare_b(self, b: Value) -> Value:
        """Runs once on each vector of `b`: a group from each of `lanes` columns."""
        return b

    def multiply_add(self, a: Value, b: Value, sums: Value) -> Value:
        """Adds the products of each group to its lane."""
        if sums.dtype.kind == "f":
            return self.f.intrinsic("fmuladd", a, b, sums)
        return self.f.add(self.f.binary("mul", a, b), sums)

    def repeated_group(self, pointer: Value) -> Value:
        """A vector of `a` that has one group for all lanes."""
        f = self.f
        word = f.load(pointer, word_of(self._a, self.group))
        return regrouped(f, f.splat(word, self.lanes), self._a)

    def emit(self) -> None:
        f = self.f
        x = self._given = TileArguments(*f.parameters)
        self._next_b, self._ahead = f.slot(x.b), f.slot(x.ahead)
        self._masks = [self._mask(vector) for vector in range(self.form.vectors)]
        if self.form.has_runs:
            self._runs()
        else:
            self._run(literal(0), x.segments, literal(0), x.steps, x.accumulates)

    def _runs(self) -> None:
        """A run takes several whole segments, or a piece of one."""
        f, x = self.f, self._given
        first, step, accumulates = f.slot(literal(0)), f.slot(literal(0)), f.slot(x.accumulates)
        with f.forever() as end:
            last = f.intrinsic("smin", f.add(first.get(), x.run_segments), x.segments)
            stop = f.intrinsic("smin", f.add(step.get(), x.run_steps), x.steps)
            self._run(first.get(), last, step.get(), stop, accumulates.get())
            has_steps = f.compare("slt", stop, x.steps)
            step.set(f.select(has_steps, stop, 0))
            first.set(f.select(has_steps, first.get(), last))
            accumulates.set(literal(True, dtypes.PRED))
            f.branch_unless(f.compare("slt", first.get(), x.segments), end)

    def _run(
        self, first: Value, last: Value, start: Value, stop: Value, accumulates: Value
    ) -> None:
        f, rows = self.f, range(self.form.rows)
        places = itertools.product(rows, range(self.form.vectors))
        self._sums = {place: f.slot(literal(0, self._c, self.lanes)) for place in places}
        with f.loop(first, last) as segment:
            entries = f.offset(self._given.a, POINTER, f.binary("mul", segment, TABLE_ROWS))
            self._steps([f.load(f.offset(entries, POINTER, i), POINTER) for i in rows], start, stop)
        self._store(accumulates)

    def _steps(self, rows: list[Value], start: Value, stop: Value) -> None:
        f, x, counter = self.f, self._given, self.f.slot(start)
        if self.form.unrolled:
            with f.advance(counter, f.add(stop, 1 - UNROLL), UNROLL) as k:
                ahead, width = self._ahead.get(), self.form.vectors * self.lanes * self.group
                for line in range(0, width, CACHE_LINE // self._b.itemsize):
                    f.prefetch(f.offset(ahead, self._b, line), 2)
                self._ahead.set(f.offset(ahead, self._b, x.ahead_step))
                self._trip(rows, [f.add(k, later) for later in range(UNROLL)])
        with f.advance(counter, stop) as k:
            self._trip(rows, [k])

    def _trip(self, rows: list[Value], steps: list[Value]) -> None:
        f, form, width = self.f, self.form, self.lanes * self.group
        a_step = self._given.a_step if form.a_step is None else form.a_step
        b_step = self._given.b_step if form.b_step is None else form.b_step
        sums, b = {place: total.get() for place, total in self._sums.items()}, self._next_b.get()
        for k in steps:
            along, right = f.binary("mul", k, a_step), []
            for vector, mask in enumerate(self._masks):
                loaded = f.masked_load(f.offset(b, self._b, vector * width), self._b, mask, width)
                right.append(self.prepare_b(loaded))
            b = f.offset(b, self._b, b_step)
            for row, pointer in enumerate(rows):
                left = self.repeated_group(f.offset(pointer, self._a, along))
                for vector, factor in enumerate(right):
                    sums[row, vector] = self.multiply_add(left, factor, sums[row, vector])
        self._next_b.set(b)
        for place, total in self._sums.items():
            total.set(sums[place])

    def _store(self, accumulates: Value) -> None:
        f, dtype, c_step = self.f, self._c, self._given.c_row_step
        rows = [self._given.c]
        while len(rows) < self.form.rows:
            rows.append(f.offset(rows[-1], dtype, c_step))
        places = [f.offset(rows[row], dtype, vector * self.lanes) for row, vector in self._sums]
        with f.when(accumulates):
            for total, place in zip(self._sums.values(), places, strict=True):
                before = f.load(place, dtype, self.lanes)
                total.set(f.binary("fadd" if dtype.kind == "f" else "add", total.get(), before))
        for total, place in zip(self._sums.values(), places, strict=True):
            f.store(total.get(), place)

    def _mask(self, vector: int) -> Value | None:
        if not self.form.masked:
            return None
        own = vector_literal(range(vector * self.lanes, (vector + 1) * self.lanes), dtypes.S32)
        return self.f.compare("slt", own, self.f.int_cast(self._given.columns, dtypes.S32))


def plain(dtype: DType) -> MicroKernel:
    """The one that every processor runs."""
    return MicroKernel(VectorTile, frozenset(), dtype, dtype, dtype)
