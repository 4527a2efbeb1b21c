"""A tile of sums that stays in vector registers."""

import itertools

from tf2hlo.xla.codegen.elementwise import part_dtype
from tf2hlo.xla.codegen.llvm import POINTER, Function, Value, literal, vector_literal
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel, Tile
from tf2hlo.xla.cpu.gemm.packing import TABLE_ROWS, regrouped, word_of
from tf2hlo.xla.cpu.gemm.vector_multiplier import UNROLL, TileForm, VectorMultiplier
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

_CACHE_LINE = 64


class VectorTile(Tile):
    """Computes `c[row, column] (+)= sum over s, k of a[s][row][k * a_step] * b[s, k, column]`.

    The function's arguments are, in order: `a`, a table with TABLE_ROWS pointers for each segment;
    the counts of segments and of steps in each; `a_step`; `b` and its step from one k to the next;
    `c` and its step from row to row; whether to add to `c`; how many columns of `b` exist; and
    a tile-wide row to prefetch on each unrolled trip, with the step to the next.

    A subclass sets `group`, and replaces the first few methods. Narrow floats come as their bits.
    """

    multiplier = VectorMultiplier
    parameters = (
        *(POINTER, dtypes.S64, dtypes.S64, dtypes.S64),
        *(POINTER, dtypes.S64),
        *(POINTER, dtypes.S64, dtypes.PRED, dtypes.S64),
        *(POINTER, dtypes.S64),
    )

    def __init__(self, f: Function, entry: MicroKernel, target: Target, form: TileForm) -> None:
        self.f, self.form, self.lanes = f, form, target.lanes(entry.sums_in)
        self._a, self._b = part_dtype(entry.a), part_dtype(entry.b)
        self._zero = literal(0, entry.sums_in, self.lanes)
        places = itertools.product(range(form.rows), range(form.vectors))
        self._sums = {place: f.slot(self._zero) for place in places}
        self._next_b, self._ahead = f.slot(f.parameters[4]), f.slot(f.parameters[-2])
        self._masks = [self._mask(vector) for vector in range(form.vectors)]

    def prepare_a(self, a: Value, row: int) -> Value:
        """Runs once on each vector of `a`: a group from one row, repeated for each lane of sums."""
        return a

    def prepare_b(self, b: Value, vector: int) -> Value:
        """Runs once on each vector of `b`: a group from each of `lanes` columns."""
        return b

    def multiply_add(self, a: Value, b: Value, sums: Value) -> Value:
        """Adds the products of each group to its lane."""
        if sums.dtype.kind == "f":
            return self.f.intrinsic("fmuladd", a, b, sums)
        return self.f.add(self.f.binary("mul", a, b), sums)

    def finish(self, sums: Value, row: int, vector: int) -> Value:
        """Runs on each vector of sums before it joins `c`. Integers get here once in a call."""
        return sums

    def emit(self) -> None:
        f, (_, segments, length) = self.f, self.f.parameters[:3]
        if self.form.run_steps:
            self._runs(self.form.run_steps)
            return
        with f.loop(0, segments) as segment:
            self._steps(segment, literal(0), length)
        self._store(f.parameters[8])

    def _runs(self, most: int) -> None:
        """A run takes as many whole segments as fit, or a piece of a long one."""
        f, (_, segments, length) = self.f, self.f.parameters[:3]
        segment, step, adds = f.slot(literal(0)), f.slot(literal(0)), f.slot(f.parameters[8])
        with f.forever() as done:
            room = f.slot(literal(most))
            with f.forever() as full:
                count = f.intrinsic("smin", f.binary("sub", length, step.get()), most)
                f.branch_unless(f.compare("slt", segment.get(), segments), full)
                f.branch_unless(f.compare("sle", count, room.get()), full)
                self._steps(segment.get(), step.get(), stop := f.add(step.get(), count))
                room.set(f.binary("sub", room.get(), count))
                has_more = f.compare("slt", stop, length)
                step.set(f.select(has_more, stop, 0))
                segment.set(f.add(segment.get(), f.select(has_more, 0, 1)))
            self._store(adds.get())
            f.branch_unless(f.compare("slt", segment.get(), segments), done)
            adds.set(literal(True, dtypes.PRED))
            for total in self._sums.values():
                total.set(self._zero)

    def _steps(self, segment: Value, start: Value, stop: Value) -> None:
        f, counter = self.f, self.f.slot(start)
        entries = f.offset(f.parameters[0], POINTER, f.binary("mul", segment, TABLE_ROWS))
        rows = [f.load(f.offset(entries, POINTER, row), POINTER) for row in range(self.form.rows)]
        if self.form.unrolled:
            with f.advance(counter, f.add(stop, 1 - UNROLL), UNROLL) as k:
                ahead, width = self._ahead.get(), self.form.vectors * self.lanes * self.group
                for line in range(0, width, _CACHE_LINE // self._b.itemsize):
                    f.prefetch(f.offset(ahead, self._b, line), 2)
                self._ahead.set(f.offset(ahead, self._b, f.parameters[-1]))
                self._trip(rows, [f.add(k, later) for later in range(UNROLL)])
        with f.advance(counter, stop) as k:
            self._trip(rows, [k])

    def _trip(self, rows: list[Value], steps: list[Value]) -> None:
        f, form, width = self.f, self.form, self.lanes * self.group
        a_step = f.parameters[3] if form.a_step is None else form.a_step
        b_step = f.parameters[5] if form.b_step is None else form.b_step
        sums, b = {place: total.get() for place, total in self._sums.items()}, self._next_b.get()
        for k in steps:
            along, right = f.binary("mul", k, a_step), []
            for vector, mask in enumerate(self._masks):
                loaded = f.masked_load(f.offset(b, self._b, vector * width), self._b, mask, width)
                right.append(self.prepare_b(loaded, vector))
            b = f.offset(b, self._b, b_step)
            for row, pointer in enumerate(rows):
                word = f.load(f.offset(pointer, self._a, along), word_of(self._a, self.group))
                left = self.prepare_a(regrouped(f, f.splat(word, self.lanes), self._a), row)
                for vector, factor in enumerate(right):
                    sums[row, vector] = self.multiply_add(left, factor, sums[row, vector])
        self._next_b.set(b)
        for place, total in self._sums.items():
            total.set(sums[place])

    def _store(self, adds: Value) -> None:
        f, dtype, (c, c_step) = self.f, self._zero.dtype, self.f.parameters[6:8]
        rows = [f.offset(c, dtype, f.binary("mul", c_step, row)) for row in range(self.form.rows)]
        places = [f.offset(rows[row], dtype, vector * self.lanes) for row, vector in self._sums]
        for (row, vector), total in self._sums.items():
            total.set(self.finish(total.get(), row, vector))
        with f.when(adds):
            for total, place in zip(self._sums.values(), places, strict=True):
                before = f.load(place, dtype, self.lanes)
                total.set(f.binary("fadd" if dtype.kind == "f" else "add", total.get(), before))
        for total, place in zip(self._sums.values(), places, strict=True):
            f.store(total.get(), place)

    def _mask(self, vector: int) -> Value | None:
        if not self.form.masked:
            return None
        own = vector_literal(range(vector * self.lanes, (vector + 1) * self.lanes), dtypes.S32)
        return self.f.compare("slt", own, self.f.resize(self.f.parameters[9], dtypes.S32))


def plain(dtype: DType) -> MicroKernel:
    """The one that every processor runs."""
    return MicroKernel(VectorTile, frozenset(), dtype, dtype, dtype, 1)
