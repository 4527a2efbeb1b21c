"""Runs a micro-kernel of Intel's matrix instructions on each block of a strip.

Where the depth is whole tiles, narrow operands are packed straight into the tiles' layout, and a
constant only once. Otherwise `b` is first packed for vector instructions, and then narrowed.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple, cast

from tf2hlo.xla.codegen.access import open_constraints
from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.codegen.llvm import Function, Slot, Value, literal, vector_literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.codegen.reader import At
from tf2hlo.xla.cpu.gemm.amx_instructions import BLOCK, ROW_BYTES, TILE_ROWS, configured_tiles
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Scratch
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.multiplier import Multiplier
from tf2hlo.xla.cpu.gemm.plan import GemmPlan, Setting
from tf2hlo.xla.cpu.gemm.vector_multiplier import VectorMultiplier
from tf2hlo.xla.cpu.gemm.vector_tile import plain
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dtypes

if TYPE_CHECKING:
    from tf2hlo.xla.cpu.gemm.amx_tile import AmxTile


class BlockForm(NamedTuple):
    """What a block's function is specialised to."""

    a_step: int
    c_step: int


class _AmxPlan(GemmPlan):
    # Multiplying is so fast that the blocks must be deep and wide, to hide the other work.
    step_multiple, most_depth, least_columns = BLOCK, 1024, 256

    def _choose_tile(self, target: Target) -> None:
        """The tile is that of the vector instructions, for the blocks that cannot be split."""
        self.strip_rows, self.tile_rows = BLOCK, 4
        self.tile_columns, self.vectors = BLOCK, BLOCK // self.lanes
        self.b_step, self.turns_a = None, False
        self.prepacked &= self.group > 1

    def _choose_blocks(self, target: Target, setting: Setting) -> None:
        # The wide panels only pass through the cache.
        roomier = dataclasses.replace(target, cache_bytes=2 * target.cache_bytes)
        super()._choose_blocks(roomier, setting)


class AmxMultiplier(Multiplier):
    """A GEMM of two parts leaves two cases to vector instructions: a block with a value that cannot
    be split, and sizes that turn out small at run time."""

    def __init__(self, micro_kernel: MicroKernel, plan: GemmPlan, scratch: Scratch) -> None:
        super().__init__(micro_kernel, plan, scratch)
        self.tile = cast("type[AmxTile]", micro_kernel.tile)
        self.vectors = VectorMultiplier(plain(plan.accumulator), plan, scratch)
        self.parts, self.item = self.tile.parts, 4 // self.tile.group
        self.tile_depth = ROW_BYTES // self.item
        lines = math.ceil(plan.depth_block / self.tile_depth)
        # A row of `a` has room for a last whole vector. An odd count of lines spreads the rows over
        # the cache's sets.
        self.a_step = ((lines + 1) | 1) * ROW_BYTES
        self.column_bytes = lines * ROW_BYTES * self.parts
        self.narrow_a = scratch.take(BLOCK * self.parts * self.a_step)
        self.is_direct = plan.group > 1
        self.narrow_b = scratch.take(0 if self.is_direct else plan.column_block * self.column_bytes)
        self.b_is_narrow = scratch.take(1)  # A flag that lasts as long as the panels do.

    @staticmethod
    def make_plan(
        micro_kernel: MicroKernel, x: DotOrConvolution, at: At, target: Target, setting: Setting
    ) -> GemmPlan:
        tile = cast("type[AmxTile]", micro_kernel.tile)
        if tile.parts == 1:
            direct = _AmxPlan(micro_kernel, x, at, target, setting)
            if direct.step.extent % (TILE_ROWS * tile.group) == 0:
                return direct
        return _AmxPlan(plain(micro_kernel.sums_in), x, at, target, setting)

    def prepared(self, f: Function) -> AbstractContextManager[None]:
        return configured_tiles(f)

    def _narrowed(self, f: Function, x: Value, exists: Value | None, found: Slot) -> list[Value]:
        if self.parts > 1:
            here = self.tile.misfits(f, x)
            found.set(f.binary("or", found.get(), f.select(exists, here, 0) if exists else here))
        return [x] if self.is_direct else self.tile.narrowed(f, x)

    def pack_b(self, e: Callback) -> None:
        self.vectors.pack_b(e)
        f, flag = e.f, e.in_scratch(self.b_is_narrow)
        is_large = e.holds(
            open_constraints(self.tile.surpluses(self.plan.hero) if self.parts > 1 else [])
        )
        f.store(literal(False, dtypes.PRED), flag)
        with f.when(is_large) if is_large else f.block():
            f.store(literal(True, dtypes.PRED) if self.is_direct else self._pack_groups(e), flag)

    def _pack_groups(self, e: Callback) -> Value:
        """Interleaves the rows of each panel. Gives whether every value could be split."""
        f, dtype, group = e.f, self.plan.accumulator, self.tile.group
        depth = f.binary("mul", e.segments.length, e.steps.length)
        padded = f.binary("and", f.add(depth, self.tile_depth - 1), -self.tile_depth)
        found = f.slot(literal(False, dtypes.PRED, BLOCK))
        with f.loop(0, e.columns.length, BLOCK) as across:
            left = f.int_cast(f.binary("sub", e.columns.length, across), dtypes.S32)
            exists = f.compare("slt", vector_literal(range(BLOCK), dtypes.S32), left)
            panel, narrow = self.vectors.packing.panel(e, across), self._narrow_panel(e, across)

            def parts_of_row(first: Value, number: int) -> list[Value]:
                k = f.add(first, number)
                mask = f.binary("and", exists, f.compare("slt", k, depth))
                row = f.masked_load(
                    f.offset(panel, dtype, f.binary("mul", k, BLOCK)), dtype, mask, BLOCK
                )
                words = (f.cast("zext", x, dtypes.U32) for x in self._narrowed(f, row, None, found))
                return [f.binary("shl", word, 8 * self.item * number) for word in words]

            with f.loop(0, padded, group) as k:
                start = f.offset(
                    narrow, dtypes.U8, f.binary("mul", k, self.parts * BLOCK * self.item)
                )
                rows = [parts_of_row(k, number) for number in range(group)]
                for part, words in enumerate(zip(*rows, strict=True)):
                    joined = functools.reduce(functools.partial(f.binary, "or"), words)
                    f.store(joined, f.offset(start, dtypes.U32, part * BLOCK))
        return f.binary("xor", f.any_lane(found.get()), True)

    def _narrow_panel(self, e: Callback, across: Value) -> Value:
        if self.is_direct:
            p, column = self.plan, e.f.add(e.columns.start, across)
            e.bind({p.segment: e.segments.start, p.step: e.steps.start, p.column: column})
            return self.vectors.packing.panel(e, across)
        return e.f.offset(
            e.in_scratch(self.narrow_b), dtypes.U8, e.times(across, self.column_bytes)
        )

    def pack_a(self, e: Callback) -> None:
        """Left to `multiply`, since the values decide which instructions run."""

    def _pack_strip(self, e: Callback, depth: Value) -> Value:
        """Gives whether every value could be split.

        What a last vector stores beyond its segment is overwritten by the next, or by the padding.
        """
        f, p, steps = e.f, self.plan, e.steps
        width = BLOCK if estimate(p.step.extent) > BLOCK // 2 else BLOCK // 2
        found = f.slot(literal(False, dtypes.PRED, width))
        with e.each(p.row, e.strip) as row:
            first = f.binary("mul", row, self.parts * self.a_step)

            def store(parts: list[Value], k: Value) -> None:
                place = f.add(first, f.binary("mul", k, self.item))
                start = f.offset(e.in_scratch(self.narrow_a), dtypes.U8, place)
                for number, part in enumerate(parts):
                    f.store(part, f.offset(start, dtypes.U8, number * self.a_step))

            with e.each(p.segment, e.segments) as segment:
                origin = f.binary("sub", f.binary("mul", segment, steps.length), steps.start)

                def body() -> None:
                    exists = e.lanes.mask if e.lanes else None
                    parts = self._narrowed(f, e.spread(p.a, width), exists, found)
                    store(parts, f.add(origin, e.find(p.step)))

                e.vector_loop(Loop(p.step, p.step.extent), width, [p.a], body, steps[:2])
            store([literal(0, dtypes.U8, ROW_BYTES)] * self.parts, depth)
        return f.binary("xor", f.any_lane(found.get()), True)

    def multiply(self, e: Callback) -> None:
        f = e.f
        depth = f.binary("mul", e.segments.length, e.steps.length)
        done = f.slot(literal(False, dtypes.PRED))
        with f.when(f.load(e.in_scratch(self.b_is_narrow), dtypes.PRED)):
            done.set(self._pack_strip(e, depth))
            with f.when(done.get()):
                self._blocks(e, depth)
        if self.parts > 1:
            with f.when(f.binary("xor", done.get(), True)):
                self._on_vectors(e)

    def _on_vectors(self, e: Callback) -> None:
        f, p = e.f, self.plan
        with f.loop(0, e.strip.length, p.tile_rows) as row:
            start = f.add(e.strip.start, row)
            rows = e.span(start, f.intrinsic("smin", f.add(start, p.tile_rows), e.strip.stop))
            self.vectors.packing.point_at_rows(e, rows)
            sums = f.offset(e.sums, p.accumulator, e.times(row, p.sums_step))
            self.vectors.multiply_rows(e, rows, sums)

    def _blocks(self, e: Callback, depth: Value) -> None:
        """A block is always whole. Its rows and columns beyond the result's are never read."""
        f, p = e.f, self.plan
        name = self.micro_kernel.define(f.module, p.target, BlockForm(self.a_step, p.sums_step))
        a, row_bytes = e.in_scratch(self.narrow_a), f.binary("mul", depth, self.item)
        with f.loop(0, e.columns.length, BLOCK) as across:
            b, c = self._narrow_panel(e, across), f.offset(e.sums, p.accumulator, across)
            f.call(name, None, 1, a, b, row_bytes, c, e.accumulates())
