"""Computes the sums of one strip of a tiled GEMM."""

import abc
import contextlib
from contextlib import AbstractContextManager

from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.cpu.gemm.micro_kernel import TABLE_ROWS, UNROLL, MicroKernel
from tf2hlo.xla.cpu.gemm.packing import GemmPacking
from tf2hlo.xla.cpu.gemm.plan import GemmPlan
from tf2hlo.xla.cpu.gemm.spans import Span
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim


class Multiplier(abc.ABC):
    """The part of a GEMM's kernel that depends on which instructions multiply."""

    plan_type = GemmPlan

    def __init__(self, packing: GemmPacking) -> None:
        self.packing = packing
        self.f, self.e, self.plan = packing.f, packing.e, packing.plan

    def prepared(self) -> AbstractContextManager[None]:
        """Surrounds all of a thread's tasks."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def pack(self, columns: Span, segments: Span, steps: Span) -> None:
        """Readies a block of `b` for the strips that follow."""

    @abc.abstractmethod
    def multiply(
        self, strip: Span, columns: Span, segments: Span, steps: Span, sums: Value, adds: Value
    ) -> None:
        """Stores a strip's sums at `sums`, or, if `adds` holds, adds them to those there."""


class VectorMultiplier(Multiplier):
    """Runs the micro-kernel that fits each tile."""

    def pack(self, columns: Span, segments: Span, steps: Span) -> None:
        self.packing.pack_panels(columns, segments, steps)

    def multiply(
        self, strip: Span, columns: Span, segments: Span, steps: Span, sums: Value, adds: Value
    ) -> None:
        f, e, p = self.f, self.e, self.plan
        a_step = self.packing.point_at_rows(strip, segments, steps)
        known_a = a_step if isinstance(a_step, int) and a_step in (1, TABLE_ROWS) else None
        known_b = p.tile_columns if p.b_step is None else None
        with f.loop(0, columns.length, p.tile_columns) as across:
            column = f.add(columns.start, across)
            e.bind({p.segment: segments.start, p.step: steps.start, p.column: column})
            b, left = self._panel(across), f.binary("sub", columns.length, across)
            arguments = (
                *(self.packing.table, segments.length, steps.length, e.first_index(a_step)),
                *(b, e.first_index(p.tile_columns if p.b_step is None else p.b_step)),
                *(f.offset(sums, p.dtype, across), literal(p.sums_step), adds, left),
                *self._read_ahead(strip, b),
            )
            for height, tall in self._heights(strip):
                for vectors, masked, wide in self._widths(left):
                    unrolled = height == p.tile_rows and not masked
                    shape = p.dtype, p.lanes, height, vectors
                    tile = MicroKernel(*shape, known_a, known_b, masked, unrolled, p.run_terms)
                    chosen = f.all_of([tall, wide])
                    with f.when(chosen) if chosen else f.block():
                        f.call(f.module.shared(tile, tile.define), None, 1, *arguments)

    def _panel(self, across: Value) -> Value:
        e, p = self.e, self.plan
        if self.packing.packs_b:
            return self.packing.panel(across)
        if not p.prepacked:
            return e.pointer(p.b.data, p.dtype)
        depth, width = p.segment.extent * p.step.extent, p.tile_columns
        first_column = p.batch.dim * dims.ceildiv(p.column.extent, width) * width + p.column.dim
        offset = first_column * depth + (p.segment.dim * p.step.extent + p.step.dim) * width
        return e.pointer(p.b.data._replace(offset=offset), p.dtype)

    def _read_ahead(self, strip: Span, panel: Value) -> tuple[Value, Value]:
        """Where the micro-kernel prefetches, and its step.

        The first strips each fetch a part of the next block of `b`, so that memory is busy while
        the sums are. Weights are mostly too large for any cache.
        """
        f, e, p = self.f, self.e, self.plan
        row_step: Dim
        if p.prepacked:
            start, row_step, column_step = panel, p.tile_columns, p.segment.extent * p.step.extent
        elif self.packing.packs_b and p.b_row_step is not None:
            start, row_step, column_step = e.pointer(p.b.data, p.dtype), p.b_row_step, 1
        else:
            return panel, literal(0)
        next_block = p.column_block * column_step if p.whole_depth else p.depth_block * row_step
        number = f.binary(
            "udiv",
            f.binary("urem", strip.start, e.first_index(self._prefetching_rows)),
            p.tile_rows,
        )
        part = f.binary("mul", number, e.first_index(p.depth_block // UNROLL * row_step))
        ahead = f.offset(start, p.dtype, f.add(part, e.first_index(next_block)))
        wanted = f.compare("slt", number, UNROLL)
        return f.select(wanted, ahead, panel), f.select(wanted, e.first_index(row_step), 0)

    @property
    def _prefetching_rows(self) -> Dim:
        """How many rows pass before the next block of `b` is wanted."""
        p = self.plan
        return dims.maximum(p.row.extent, 1) if p.whole_depth else p.row_block

    def _heights(self, strip: Span) -> list[tuple[int, Value | None]]:
        full, rows = self.plan.tile_rows, self.plan.row.extent
        heights = {full, rows % full or full} if isinstance(rows, int) else range(1, full + 1)
        return [
            (h, self.f.compare("eq", strip.length, h) if len(heights) > 1 else None)
            for h in heights
        ]

    def _widths(self, left: Value) -> list[tuple[int, bool, Value | None]]:
        f, p = self.f, self.plan
        over = p.column.extent % p.tile_columns
        vectors = -(-over // p.lanes) if isinstance(over, int) else p.vectors
        # Packed panels are padded, but a `b` that is read in place ends with its last column.
        masked = p.b_step is not None and over != vectors * p.lanes
        if over == 0 or (vectors, masked) == (p.vectors, False):
            return [(p.vectors, False, None)]
        if dims.at_least(p.tile_columns, p.column.extent):
            return [(vectors, masked, None)]
        whole, part = (f.compare(test, left, p.tile_columns) for test in ("sge", "slt"))
        return [(p.vectors, False, whole), (vectors, masked, part)]
