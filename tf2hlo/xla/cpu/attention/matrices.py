"""Matrices in a thread's scratch memory, and the tiles that multiply them.

Each has room for whole tiles. What is computed from the spare rows and columns is never stored.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tf2hlo.xla.codegen.accumulation import can_drift, carry
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.codegen.llvm import POINTER, Value, literal, vector_literal
from tf2hlo.xla.cpu.gemm.packing import TABLE_ROWS
from tf2hlo.xla.cpu.gemm.vector_multiplier import TileArguments, TileForm
from tf2hlo.xla.cpu.gemm.vector_tile import plain
from tf2hlo.xla.cpu.loops.vector_emitter import VectorEmitter
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import PRED, S32, DType
from tf2hlo.xla.options import options


class Matrix(NamedTuple):
    """Its steps count elements."""

    start: Value
    dtype: DType
    row_step: Dim
    column_step: Dim = 1

    def at(self, e: VectorEmitter, row: Value | int, column: Value | int = 0) -> "Matrix":
        """With that corner."""
        f = e.f
        down = f.binary("mul", row, e.first_index(self.row_step))
        across = f.binary("mul", column, e.first_index(self.column_step))
        return self._replace(start=f.offset(self.start, self.dtype, f.add(down, across)))

    @property
    def turned(self) -> "Matrix":
        return self._replace(row_step=self.column_step, column_step=self.row_step)


def new_matrix(e: VectorEmitter, dtype: DType, rows: Dim, pitch: Dim) -> Matrix:
    return Matrix(e.scratch(rows * pitch * dtype.itemsize), dtype, pitch)


class Tiles:
    """For products with so many columns, which they round up to `width`."""

    def __init__(self, e: VectorEmitter, dtype: DType, columns: Dim) -> None:
        self._e, self._dtype, lanes = e, dtype, e.target.lanes(dtype)
        needed, most = -(-estimate(columns) // lanes), e.target.registers // 8
        self._vectors = -(-needed // -(-needed // most)) if isinstance(columns, int) else most
        self._height = 8 if self._vectors < most else 6
        self.columns = self._vectors * lanes
        self.width = dims.ceildiv(columns, self.columns) * self.columns

    def multiply(
        self, a: Matrix, b: Matrix, c: Matrix, sizes: tuple[Value, Value, Value], adds: Value
    ) -> None:
        """`c (+)= a * b`, given the rows, the depth and the columns."""
        e, f, (rows, depth, columns) = self._e, self._e.f, sizes
        a_step, b_step = (x if isinstance(x, int) else None for x in (a.column_step, b.row_step))
        form = TileForm(self._height, self._vectors, a_step, b_step, False, True, False)
        tile = plain(self._dtype).define(f.module, e.target, form)
        table, down = f.local_array(POINTER, TABLE_ROWS), vector_literal(range(TABLE_ROWS), S32)
        down = f.binary("mul", f.int_cast(down, rows.dtype), e.first_index(a.row_step))
        given = {"a_step": e.first_index(a.column_step), "b_step": e.first_index(b.row_step)}
        with f.loop(0, columns, self.columns) as column, f.loop(0, rows, self._height) as row:
            f.store(f.offset(a.at(e, row).start, self._dtype, down), table)
            panel = b.at(e, 0, column).start
            of_c = c.at(e, row, column).start, e.first_index(c.row_step), adds
            arguments = TileArguments(table, literal(1), depth, panel, *of_c, panel, literal(0))
            f.call(tile, None, 1, *arguments._replace(**given))


class Sums:
    """A matrix to which up to so many `runs` are added. Many are carried into totals."""

    def __init__(self, e: VectorEmitter, matrix: Matrix, rows: Dim, runs: Dim) -> None:
        self._e, self.matrix, self._size = e, matrix, rows * matrix.row_step
        self._period = 2 * options().runs_per_carry  # These runs are half the usual length.
        is_long = can_drift("dot", matrix.dtype) and not dims.at_least(self._period, runs)
        self._totals = e.scratch(self._size * matrix.dtype.itemsize) if is_long else None
        self._lanes = e.target.lanes(matrix.dtype)

    def _each_vector(self, change: Callable[[Value, Value], None]) -> None:
        e, dtype = self._e, self.matrix.dtype
        with e.f.loop(0, e.first_index(self._size), self._lanes) as place:
            starts = self.matrix.start, self._totals or self.matrix.start
            change(*(e.f.offset(start, dtype, place) for start in starts))

    @contextlib.contextmanager
    def summing(self) -> Iterator[Callable[[], None]]:
        """Starts from zeros. Gives what has to follow each run."""
        f, dtype = self._e.f, self.matrix.dtype
        zeros, count = literal(0, dtype, self._lanes), f.slot(literal(0))

        def carry_over(run: Value, total: Value, is_last: bool = False) -> None:
            has_totals = f.compare("sgt", count.get(), self._period)
            before = f.select(has_totals, f.load(total, dtype, self._lanes), zeros)
            new, rest = carry(f, before, f.load(run, dtype, self._lanes))
            f.store(new, total)
            f.store(new if is_last else rest, run)

        def end_run() -> None:
            if self._totals:
                count.set(f.add(count.get(), 1))
                with f.when(f.compare("eq", f.binary("urem", count.get(), self._period), 0)):
                    self._each_vector(carry_over)

        self._each_vector(lambda run, _: f.store(zeros, run))
        yield end_run
        if self._totals:
            with f.when(f.compare("sge", count.get(), self._period)):
                count.set(f.add(count.get(), 1))
                self._each_vector(lambda run, total: carry_over(run, total, is_last=True))


def in_any_row(e: VectorEmitter, rows: Value, test: Callable[[Value], Value]) -> Value:
    """It stops at the first."""
    f = e.f
    row, found = f.slot(rows), f.slot(literal(False, PRED))
    with f.forever() as end:
        f.branch_unless(f.select(found.get(), 0, f.compare("sgt", row.get(), 0)), end)
        row.set(f.add(row.get(), -1))
        found.set(f.any_lane(test(row.get())))
    return found.get()
