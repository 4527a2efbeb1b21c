"""Brings a tiled GEMM's operands into the form that the micro-kernel reads."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import estimate, stride_of, variables_of
from tf2hlo.xla.codegen.llvm import POINTER, Value, literal, vector_literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.gemm.micro_kernel import TABLE_ROWS
from tf2hlo.xla.cpu.gemm.plan import GemmPlan
from tf2hlo.xla.cpu.gemm.spans import Span, each
from tf2hlo.xla.cpu.loops.transposes import transposed
from tf2hlo.xla.cpu.loops.vector_emitter import VectorEmitter
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Atom, Compound, Dim

_PREFETCHED_ROWS = 8


class GemmPacking:
    """Owns the scratch memory for the `panels` of `b` and the `table` of the rows of `a`."""

    def __init__(self, emitter: VectorEmitter, plan: GemmPlan) -> None:
        self.f, self.e, self.plan = emitter.f, emitter, plan
        e, p, item = emitter, plan, plan.dtype.itemsize
        self.panel_depth = p.depth_block + p.lanes  # Room for the end of a transposed block.
        self.packs_b = p.b_step is None and not p.prepacked
        self.panels = e.scratch(self.panel_depth * p.column_block * item if self.packs_b else 0)
        self.table = e.scratch(p.segment_block * TABLE_ROWS * 8)
        copies_a = p.a_step is None or p.turns_a
        self.copied_a = e.scratch((p.depth_block * TABLE_ROWS + p.lanes) * item if copies_a else 0)

    def panel(self, across: Value) -> Value:
        """The panel that starts so many columns into the block."""
        f = self.f
        return f.offset(self.panels, self.plan.dtype, f.binary("mul", across, self.panel_depth))

    def pack_panels(self, columns: Span, segments: Span, steps: Span) -> None:
        """Each panel holds one tile's columns, a whole row after another."""
        f, e, p = self.f, self.e, self.plan
        if not self.packs_b:
            return
        source = _source_load(p.b)
        by_column = stride_of(source.data.offset, p.column) if source is not None else None
        with each(e, p.segment, segments) as segment:
            first_row = f.binary("mul", segment, steps.length)
            if source is not None and by_column != 1 and stride_of(source.data.offset, p.step) == 1:
                self._pack_transposed(columns, steps, first_row)
                return
            with each(e, p.step, steps) as step:
                row = f.offset(
                    self.panels, p.dtype, f.binary("mul", f.add(first_row, step), p.tile_columns)
                )

                def body() -> None:
                    across = f.binary("sub", e.find(p.column), columns.start)
                    place = f.offset(row, p.dtype, f.binary("mul", across, self.panel_depth))
                    f.store(e.spread(p.b, p.tile_columns), place)
                    stride = stride_of(source.data.offset, p.step) if source is not None else None
                    if source is not None and by_column == 1 and stride is not None:
                        ahead = source.data._replace(
                            offset=source.data.offset + stride * _PREFETCHED_ROWS
                        )
                        f.prefetch(e.pointer(ahead, source.dtype), 2)

                e.vector_loop(
                    Loop(p.column, p.column.extent), p.tile_columns, [p.b], body, columns[:2]
                )

    def _pack_transposed(self, columns: Span, steps: Span, first_row: Value) -> None:
        """Loads square blocks along the depth, and turns them in registers."""
        f, e, p = self.f, self.e, self.plan
        width = min(p.lanes, 8)
        loads: list[Value] = []
        with f.loop(0, columns.length, width) as across:
            within = f.binary("urem", across, p.tile_columns)
            panel = f.add(
                f.binary("mul", f.binary("sub", across, within), self.panel_depth), within
            )
            first, last = f.add(columns.start, across), f.add(columns.stop, -1)
            places = [f.intrinsic("smin", f.add(first, i), last) for i in range(width)]

            def body() -> None:
                loads.clear()
                for place in places:
                    with f.block():
                        e.bind({p.column: place})
                        loads.append(e.spread(p.b, width))
                row = f.add(first_row, f.binary("sub", e.find(p.step), steps.start))
                start = f.offset(
                    self.panels, p.dtype, f.add(panel, f.binary("mul", row, p.tile_columns))
                )
                for i, vector in enumerate(transposed(f, loads)):
                    f.store(vector, f.offset(start, p.dtype, i * p.tile_columns))

            e.vector_loop(Loop(p.step, p.step.extent), width, [], body, steps[:2])

    def point_at_rows(self, strip: Span, segments: Span, steps: Span) -> Dim:
        """Fills the table of pointers to `a`. Gives the step along each row."""
        f, e, p = self.f, self.e, self.plan
        if p.turns_a:
            self._turn_strip(strip, segments, steps)
            return TABLE_ROWS
        if p.a_step is None:
            self._copy_strip(strip, segments, steps)
            return 1
        address = p.a.data
        shift = address.offset - dims.substitute(address.offset, {p.segment: 0})
        moves_alike = shift != 0 and not address.guard and variables_of(shift) == {p.segment}
        first_only = Span(literal(0), literal(1), literal(1))
        with (
            each(e, p.row, strip) as row,
            each(e, p.segment, first_only if moves_alike else segments) as segment,
        ):
            e.bind({p.step: steps.start})
            pointer = e.pointer(address, p.dtype)
            if inside := e.holds(address.guard):
                zeros = f.module.table(bytes(p.step_block * p.dtype.itemsize))
                pointer = f.select(inside, pointer, zeros)
            f.store(pointer, self._table_entry(segment, row))
        if moves_alike:
            pointers = f.load(self.table, POINTER, TABLE_ROWS)
            with each(e, p.segment, segments) as segment:
                f.store(
                    f.offset(pointers, p.dtype, e.first_index(shift)), self._table_entry(segment)
                )
        return p.a_step

    def _table_entry(self, segment: Value, row: Value | int = 0) -> Value:
        f = self.f
        return f.offset(self.table, POINTER, f.add(f.binary("mul", segment, TABLE_ROWS), row))

    def _copy_strip(self, strip: Span, segments: Span, steps: Span) -> None:
        """For an `a` that has to be computed. Rows go in order, since a last vector spills."""
        f, e, p = self.f, self.e, self.plan
        width = min(p.lanes, 8)
        with each(e, p.row, strip) as row, each(e, p.segment, segments) as segment:
            number = f.add(f.binary("mul", row, p.segment_block), segment)
            pointer = f.offset(self.copied_a, p.dtype, f.binary("mul", number, p.step_block))

            def body() -> None:
                along = f.binary("sub", e.find(p.step), steps.start)
                f.store(e.spread(p.a, width), f.offset(pointer, p.dtype, along))

            e.vector_loop(Loop(p.step, p.step.extent), width, [p.a], body, steps[:2])
            f.store(pointer, self._table_entry(segment, row))

    def _turn_strip(self, strip: Span, segments: Span, steps: Span) -> None:
        """For a transposed `a`: each step's elements lie together, but the steps far apart."""
        f, e, p = self.f, self.e, self.plan
        rows = vector_literal(range(TABLE_ROWS), dtypes.S32)
        exists = f.compare("slt", rows, f.resize(strip.length, dtypes.S32))
        with f.block():
            e.bind({p.row: strip.start}, Lanes(p.row, TABLE_ROWS, exists))
            with each(e, p.segment, segments) as segment:
                start = f.offset(
                    self.copied_a, p.dtype, f.binary("mul", segment, p.step_block * TABLE_ROWS)
                )
                f.store(f.offset(start, p.dtype, rows), self._table_entry(segment))
                with each(e, p.step, steps) as step:
                    place = f.offset(start, p.dtype, f.binary("mul", step, TABLE_ROWS))
                    f.store(e.spread(p.a, TABLE_ROWS), place)


def packed_ahead(plan: GemmPlan, constant: np.ndarray) -> np.ndarray:
    """A constant `b` as [batch, panel, depth, tile's columns]."""
    extents = [estimate(variable.extent) for variable in plan.b_variables]
    grids = dict(zip(plan.b_variables, np.ix_(*map(range, extents)), strict=True))

    def of_atom(atom: Atom) -> Any:
        if not isinstance(atom, Compound):
            return grids[atom]  # type: ignore[index]
        function = {"floordiv": np.floor_divide, "min": np.minimum, "max": np.maximum}
        return functools.reduce(function[atom.function], map(of_index, atom.args))

    def of_index(index: Dim) -> Any:
        return sum(c * math.prod(map(of_atom, m)) for m, c in dims.terms_of(index).items())

    values = constant.reshape(-1)[np.broadcast_to(of_index(plan.b.data.offset), extents)]
    padded = np.pad(values, [(0, 0)] * 3 + [(0, -extents[-1] % plan.tile_columns)])
    panels = padded.reshape(extents[0], extents[1] * extents[2], -1, plan.tile_columns)
    return panels.transpose(0, 2, 1, 3)


def _source_load(factor: Expr) -> Expr | None:
    """The one unguarded load that a factor converts, if it is that simple."""
    loads = [x for x in post_order([factor], lambda x: not x.variables) if x.op == "load"]
    return loads[0] if len(loads) == 1 and not loads[0].data.guard else None
