"""Brings a tiled GEMM's operands into the types and the layout that its micro-kernel reads.

A panel of `b` holds one tile's columns, as [segment][step / group][column][group]. Both operands
fill the last group of a segment with zeros.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.indices import estimate, variables_of
from tf2hlo.xla.codegen.llvm import POINTER, Function, Value, literal, type_name, vector_literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.gemm.callbacks import ONCE, Callback, Scratch, Span
from tf2hlo.xla.cpu.gemm.plan import GemmPlan, direct_stride
from tf2hlo.xla.cpu.gemm.storage import density, stored_weights
from tf2hlo.xla.cpu.loops.transposes import transposed
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Atom, Compound, Dim
from tf2hlo.xla.ir.dtypes import DType

TABLE_ROWS = 8
_PREFETCHED_ROWS = 8
CACHE_LINE = 64


class GemmPacking:
    """Owns the scratch memory for the panels of `b`, and for the `table` of the rows of `a`."""

    def __init__(self, plan: GemmPlan, scratch: Scratch) -> None:
        self.plan = p = plan
        spill = p.lanes * p.group  # A last vector, or a transposed block, is stored whole.
        self._panel_depth = p.depth_block + spill
        self.packs_b = p.b_step is None and not p.prepacked
        panel_bytes = self._panel_depth * p.column_block * p.b.dtype.itemsize
        self._panels = scratch.take(panel_bytes if self.packs_b else 0)
        self.table = scratch.take(p.segment_block * TABLE_ROWS * 8)
        strip_bytes = (p.depth_block * TABLE_ROWS + spill) * p.a.dtype.itemsize
        self._copied_a = scratch.take(strip_bytes if p.a_step is None or p.turns_a else 0)
        # From one group to the next, in a row that the table points at.
        self.a_step: Dim = (
            TABLE_ROWS if p.turns_a else p.group * (1 if p.a_step is None else p.a_step)
        )

    def padded(self, e: Callback, steps: Value) -> Value:
        group = self.plan.group
        return steps if group == 1 else e.f.binary("and", e.f.add(steps, group - 1), -group)

    def panel(self, e: Callback, across: Value) -> Value:
        """The one that starts so many columns into the block.

        Unless `b` is packed here, its variables have to be bound to the panel's corner.
        """
        p = self.plan
        if self.packs_b:
            start = e.in_scratch(self._panels)
            return e.f.offset(start, p.b.dtype, e.times(across, self._panel_depth))
        if not p.prepacked:
            return e.pointer(p.b.data, p.b.dtype)
        width, length = p.tile_columns, p.padded_steps
        first_column = p.batch.dim * dims.ceildiv(p.column.extent, width) * width + p.column.dim
        offset = first_column * p.padded_depth + (p.segment.dim * length + p.step.dim) * width
        return e.pointer(p.b.data._replace(offset=offset), p.b.dtype)

    def pack_panels(self, e: Callback) -> None:
        p = self.plan
        if not self.packs_b:
            return
        source = stored_weights(p.b, p.step, p.column)
        by_column, by_step = (density(source, v) for v in (p.column, p.step))
        with e.each(p.segment, e.segments) as segment:
            first_row = e.f.binary("mul", segment, self.padded(e, e.steps.length))
            if by_step and not by_column:
                self._pack_transposed(e, first_row)
            else:
                self._pack_rows(e, first_row, source if by_column else None)

    def _pack_rows(self, e: Callback, first_row: Value, source: Expr | None) -> None:
        """`source` is the load to prefetch for."""
        f, p = e.f, self.plan
        stride = None if source is None else direct_stride(source, p.step)
        with f.loop(0, e.steps.length, p.group) as step:
            e.bind({p.step: f.add(e.steps.start, step)})
            row = f.binary("mul", f.add(first_row, step), p.tile_columns)

            def body() -> None:
                panel = self.panel(e, f.binary("sub", e.find(p.column), e.columns.start))
                rows = [e.spread(p.b, p.tile_columns)]
                rows += [self._later_row(e, count) for count in range(1, p.group)]
                f.store(_interleaved(f, rows), f.offset(panel, p.b.dtype, row))
                if source is not None and stride is not None:
                    here, later = e.pointer(source.data, source.dtype), stride * _PREFETCHED_ROWS
                    f.prefetch(f.offset(here, source.dtype, e.passed(later)), 2)

            e.vector_loop(
                Loop(p.column, p.column.extent), p.tile_columns, [p.b], body, e.columns[:2]
            )

    def _later_row(self, e: Callback, count: int) -> Value:
        """The row of `b` that follows by so many steps, or zeros if there is none."""
        f, p = e.f, self.plan
        step = f.add(e.find(p.step), count)
        is_whole = p.step.extent % p.group == 0
        exists = literal(True, dtypes.PRED) if is_whole else f.compare("slt", step, e.steps.stop)
        with f.block() as block:
            block.shadowed = frozenset([p.step])
            e.bind({p.step: f.select(exists, step, e.steps.start)})
            return f.select(exists, e.spread(p.b, p.tile_columns), 0)

    def _pack_transposed(self, e: Callback, first_row: Value) -> None:
        """Loads square blocks of groups along the depth, and turns them in registers."""
        f, p, columns = e.f, self.plan, e.columns
        width, word = min(p.lanes, 8), word_of(p.b.dtype, p.group)
        with f.loop(0, columns.length, width) as across:
            within = f.binary("urem", across, p.tile_columns)
            panel = f.offset(self.panel(e, f.binary("sub", across, within)), word, within)
            first, last = f.add(columns.start, across), f.add(columns.stop, -1)
            places = [f.intrinsic("smin", f.add(first, i), last) for i in range(width)]

            def load(place: Value) -> Value:
                with f.block():
                    e.bind({p.column: place})
                    values = e.spread(p.b, width * p.group)
                if p.group > 1 and e.lanes and e.lanes.mask:
                    values = f.select(e.lanes.mask, values, 0)
                return regrouped(f, values, word)

            def body() -> None:
                # Hidden from strength reduction, which is slow on so many addresses.
                step = f.intrinsic("smin", e.find(p.step), e.steps.stop)
                with f.block():
                    e.bind({p.step: step})
                    loads = list(map(load, places))
                row = f.add(first_row, f.binary("sub", e.find(p.step), e.steps.start))
                start = f.offset(panel, p.b.dtype, f.binary("mul", row, p.tile_columns))
                for i, vector in enumerate(transposed(f, loads)):
                    f.store(vector, f.offset(start, word, i * p.tile_columns))

            e.vector_loop(Loop(p.step, p.step.extent), width * p.group, [], body, e.steps[:2])

    def point_at_rows(self, e: Callback, strip: Span) -> None:
        """Fills the table of pointers to `a`."""
        if self.plan.turns_a:
            self._turn_strip(e, strip)
        elif self.plan.a_step is None:
            self._copy_strip(e, strip)
        else:
            self._point_in_place(e, strip)

    def _point_in_place(self, e: Callback, strip: Span) -> None:
        f, p, address = e.f, self.plan, self.plan.a.data
        shift = address.offset - dims.substitute(address.offset, {p.segment: 0})
        moves_alike = shift != 0 and not address.guard and variables_of(shift) == {p.segment}
        with (
            e.each(p.row, strip) as row,
            e.each(p.segment, ONCE if moves_alike else e.segments) as segment,
        ):
            e.bind({p.step: e.steps.start})
            pointer = e.pointer(address, p.a.dtype)
            if inside := e.holds(address.guard):
                zeros = f.module.table(bytes(p.step_block * p.a.dtype.itemsize))
                pointer = f.select(inside, pointer, zeros)
            f.store(pointer, self.table_entry(e, segment, row))
        if moves_alike:
            pointers = f.load(e.in_scratch(self.table), POINTER, TABLE_ROWS)
            with e.each(p.segment, e.segments) as segment:
                moved = f.offset(pointers, p.a.dtype, e.first_index(shift))
                f.store(moved, self.table_entry(e, segment))

    def table_entry(self, e: Callback, segment: Value, row: Value | int = 0) -> Value:
        entry = e.f.add(e.f.binary("mul", segment, TABLE_ROWS), row)
        return e.f.offset(e.in_scratch(self.table), POINTER, entry)

    def _copy_strip(self, e: Callback, strip: Span) -> None:
        """For an `a` that has to be computed. Rows go in order, since a last vector spills."""
        f, p, dtype = e.f, self.plan, self.plan.a.dtype
        width = p.lanes * p.group
        if p.step_block % width:  # A block of the depth has whole vectors.
            width = min(p.lanes, 8) * p.group
        with e.each(p.row, strip) as row, e.each(p.segment, e.segments) as segment:
            start = f.add(e.times(row, p.depth_block), e.times(segment, p.step_block))
            pointer = f.offset(e.in_scratch(self._copied_a), dtype, start)

            def body() -> None:
                along = f.binary("sub", e.find(p.step), e.steps.start)
                f.store(e.spread(p.a, width), f.offset(pointer, dtype, along))

            e.vector_loop(Loop(p.step, p.step.extent), width, [p.a], body, e.steps[:2])
            if p.step.extent % p.group != 0:
                f.store(literal(0, dtype, p.group), f.offset(pointer, dtype, e.steps.length))
            f.store(pointer, self.table_entry(e, segment, row))

    def _turn_strip(self, e: Callback, strip: Span) -> None:
        """For a transposed `a`: each step's elements lie together, but the steps far apart."""
        f, p, dtype = e.f, self.plan, self.plan.a.dtype
        rows = vector_literal(range(TABLE_ROWS), dtypes.S32)
        exists = f.compare("slt", rows, f.int_cast(strip.length, dtypes.S32))
        with f.block():
            e.bind({p.row: strip.start}, Lanes(p.row, TABLE_ROWS, exists))
            with e.each(p.segment, e.segments) as segment:
                first = e.times(segment, p.step_block * TABLE_ROWS)
                start = f.offset(e.in_scratch(self._copied_a), dtype, first)
                f.store(f.offset(start, dtype, rows), self.table_entry(e, segment))
                with e.each(p.step, e.steps) as step:
                    place = f.offset(start, dtype, f.binary("mul", step, TABLE_ROWS))
                    f.store(e.spread(p.a, TABLE_ROWS), place)
                    f.prefetch(f.offset(e.pointer(p.a.data, dtype), dtypes.U8, CACHE_LINE), 2)


def packed_ahead(plan: GemmPlan, constant: np.ndarray) -> np.ndarray:
    """A constant `b` as all its panels, for one member of the batch after another."""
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
    batch, _, steps, columns = extents
    group, width = plan.group, plan.tile_columns
    padded = np.pad(values, [(0, 0), (0, 0), (0, -steps % group), (0, -columns % width)])
    panels = padded.reshape(batch, estimate(plan.padded_depth) // group, group, -1, width)
    return panels.transpose(0, 3, 1, 4, 2)


def word_of(dtype: DType, group: int) -> DType:
    """A type as wide as a group."""
    return dtype if group == 1 else np.dtype(f"u{group * dtype.itemsize}")


def regrouped(f: Function, x: Value, dtype: DType) -> Value:
    """The same bits, as lanes of another type."""
    if x.dtype == dtype:
        return x
    lanes = x.lanes * x.dtype.itemsize // dtype.itemsize
    return f.value(f"bitcast {x} to {type_name(dtype, lanes)}", dtype, lanes)


def _interleaved(f: Function, rows: list[Value]) -> Value:
    while half := len(rows) // 2:
        lanes = rows[0].lanes
        picks = [side * lanes + lane for lane in range(lanes) for side in range(2)]
        rows = [f.shuffle(rows[i], rows[i + half], picks) for i in range(half)]
    return rows[0]
