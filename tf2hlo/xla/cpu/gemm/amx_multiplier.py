"""Tiled GEMMs on AMX: those of bf16, and those of f32 that may be split into two bf16 parts.

The f32 panels of `b` and each strip of `a` are packed into bf16 for the matrix instructions.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager

from tf2hlo.xla.codegen.access import open_constraints
from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.codegen.llvm import Slot, Value, literal, vector_literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.gemm.amx_tiles import BLOCK, AmxMicroKernel, configured_tiles
from tf2hlo.xla.cpu.gemm.multiplier import Multiplier, VectorMultiplier
from tf2hlo.xla.cpu.gemm.packing import GemmPacking
from tf2hlo.xla.cpu.gemm.plan import GemmPlan, Setting
from tf2hlo.xla.cpu.gemm.spans import Span, each, span_of
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options

# The bits of 2**-103 and 2**50. Below, a low part may be denormal, which AMX takes for zero. Above,
# a part or a sum may overflow, and an infinity would meet a part that is zero.
_SMALLEST_SPLIT, _LARGEST_SPLIT = (127 - 103) << 23, (127 + 50) << 23
_UPPER_HALF, _ROUNDING = 0xFFFF0000, 0x8000


def _has_bf16_factors(x: DotOrConvolution) -> bool:
    return x.dtype == dtypes.BF16 or x.lhs.shape.dtype == x.rhs.shape.dtype == dtypes.BF16


def _sizes_and_limits(x: DotOrConvolution) -> Iterator[tuple[Dim, int]]:
    c = contraction_of(x)
    limits = options().amx_bf16_sizes if _has_bf16_factors(x) else options().amx_f32_sizes
    return zip(map(dims.product, (c.rows, c.columns, c.depth)), limits, strict=True)


def suits_amx(x: DotOrConvolution, target: Target, precision: str) -> bool:
    if not target.has_amx or x.dtype not in (dtypes.BF16, dtypes.F32):
        return False
    may_be_large = all(dims.bounds(size)[1] >= least for size, least in _sizes_and_limits(x))
    return may_be_large and (_has_bf16_factors(x) or precision == "high")


class _AmxPlan(GemmPlan):
    # Multiplying is so fast that the blocks must be deep and wide, to hide the other work.
    step_multiple, most_depth, least_columns = BLOCK, 1024, 256

    def _choose_tile(self, target: Target) -> None:
        """The tile is that of the f32 instructions, for the blocks that cannot be split."""
        self.strip_rows, self.tile_rows = BLOCK, 4
        self.tile_columns, self.vectors = BLOCK, BLOCK // self.lanes
        self.b_step, self.prepacked, self.turns_a = None, False, False

    def _choose_blocks(self, target: Target, setting: Setting) -> None:
        # The f32 panels only pass through the cache.
        roomier = dataclasses.replace(target, cache_bytes=2 * target.cache_bytes)
        super()._choose_blocks(roomier, setting)


class AmxMultiplier(Multiplier):
    """An f32 GEMM leaves two cases to the f32 instructions: a block with a value that cannot be
    split, and sizes that turn out small at run time."""

    plan_type = _AmxPlan

    def __init__(self, packing: GemmPacking) -> None:
        super().__init__(packing)
        e, p, x = self.e, self.plan, self.plan.hero
        self.in_f32 = VectorMultiplier(packing)
        self.parts = 1 if _has_bf16_factors(x) else 2
        blocks = math.ceil(p.depth_block / BLOCK)
        # A row of `a` has room for a last whole vector. An odd count of lines spreads the rows over
        # the cache's sets.
        self.a_step = ((blocks + 1) | 1) * BLOCK
        self.column_size = blocks * BLOCK * self.parts
        self.narrow_a = e.scratch(BLOCK * self.parts * self.a_step * 2)
        self.narrow_b = e.scratch(p.column_block * self.column_size * 2)
        self.b_is_narrow = e.scratch(1)  # A flag that lasts as long as the panels do.
        self.is_large = open_constraints(size - least for size, least in _sizes_and_limits(x))

    def prepared(self) -> AbstractContextManager[None]:
        return configured_tiles(self.f)

    def _split(self, x: Value) -> list[Value]:
        """The parts of an f32, each a bf16 in the upper half of a u32."""
        f = self.f
        bits = f.cast("bitcast", x, dtypes.U32)
        if self.parts == 1:
            return [bits]
        high = f.binary("and", f.add(bits, _ROUNDING), _UPPER_HALF)
        rest = f.binary("fsub", x, f.cast("bitcast", high, dtypes.F32))
        return [high, f.add(f.cast("bitcast", rest, dtypes.U32), _ROUNDING)]

    def _note_unsplittable(self, x: Value, exists: Value | None, found: Slot) -> None:
        if self.parts == 1:
            return
        f = self.f
        size = f.binary("and", f.cast("bitcast", x, dtypes.U32), 0x7FFFFFFF)
        outside = f.compare("ugt", f.add(size, -_SMALLEST_SPLIT), _LARGEST_SPLIT - _SMALLEST_SPLIT)
        here = f.binary("and", outside, f.compare("ne", size, 0))
        found.set(f.binary("or", found.get(), f.select(exists, here, 0) if exists else here))

    def pack(self, columns: Span, segments: Span, steps: Span) -> None:
        self.in_f32.pack(columns, segments, steps)
        f, is_large = self.f, self.e.holds(self.is_large) if self.parts > 1 else None
        f.store(literal(False, dtypes.PRED), self.b_is_narrow)
        with f.when(is_large) if is_large else f.block():
            packed = self._pack_pairs(columns, f.binary("mul", segments.length, steps.length))
            f.store(packed, self.b_is_narrow)

    def _pack_pairs(self, columns: Span, depth: Value) -> Value:
        """Interleaves each two rows of each panel. Gives whether every value could be split."""
        f, p = self.f, self.plan
        padded = f.binary("and", f.add(depth, BLOCK - 1), -BLOCK)
        found = f.slot(literal(False, dtypes.PRED, BLOCK))
        with f.loop(0, columns.length, BLOCK) as across:
            left = f.resize(f.binary("sub", columns.length, across), dtypes.S32)
            exists = f.compare("slt", vector_literal(range(BLOCK), dtypes.S32), left)
            panel = self.packing.panel(across)
            narrow = self._narrow_panel(across)

            def parts_of_row(k: Value) -> list[Value]:
                mask = f.binary("and", exists, f.compare("slt", k, depth))
                start = f.offset(panel, p.dtype, f.binary("mul", k, BLOCK))
                row = f.masked_load(start, p.dtype, mask, BLOCK)
                self._note_unsplittable(row, None, found)
                return self._split(row)

            with f.loop(0, padded, 2) as k:
                start = f.offset(narrow, dtypes.U16, f.binary("mul", k, self.parts * BLOCK))
                pairs = zip(parts_of_row(k), parts_of_row(f.add(k, 1)), strict=True)
                for part, (even, odd) in enumerate(pairs):
                    halves = f.binary("lshr", even, 16), f.binary("and", odd, _UPPER_HALF)
                    f.store(f.binary("or", *halves), f.offset(start, dtypes.U32, part * BLOCK))
        return f.binary("xor", f.any_lane(found.get()), True)

    def _narrow_panel(self, across: Value) -> Value:
        f = self.f
        return f.offset(self.narrow_b, dtypes.U16, f.binary("mul", across, self.column_size))

    def _pack_strip(self, strip: Span, segments: Span, steps: Span, depth: Value) -> Value:
        """Gives whether every value could be split.

        What a last vector stores beyond its segment is overwritten by the next, or by the padding.
        """
        f, e, p = self.f, self.e, self.plan
        width = BLOCK if estimate(p.step.extent) > BLOCK // 2 else BLOCK // 2
        found = f.slot(literal(False, dtypes.PRED, width))
        with each(e, p.row, strip) as row:
            first = f.binary("mul", row, self.parts * self.a_step)

            def store(parts: list[Value], k: Value) -> None:
                start = f.offset(self.narrow_a, dtypes.U16, f.add(first, k))
                for number, part in enumerate(parts):
                    narrow = f.resize(f.binary("lshr", part, 16), dtypes.U16)
                    f.store(narrow, f.offset(start, dtypes.U16, number * self.a_step))

            with each(e, p.segment, segments) as segment:
                origin = f.binary("sub", f.binary("mul", segment, steps.length), steps.start)

                def body() -> None:
                    values = e.spread(p.a, width)
                    self._note_unsplittable(values, e.lanes.mask if e.lanes else None, found)
                    store(self._split(values), f.add(origin, e.find(p.step)))

                e.vector_loop(Loop(p.step, p.step.extent), width, [p.a], body, steps[:2])
            store([literal(0, dtypes.U32, BLOCK)] * self.parts, depth)
        return f.binary("xor", f.any_lane(found.get()), True)

    def multiply(
        self, strip: Span, columns: Span, segments: Span, steps: Span, sums: Value, adds: Value
    ) -> None:
        f, p = self.f, self.plan
        depth = f.binary("mul", segments.length, steps.length)
        done = f.slot(literal(False, dtypes.PRED))
        with f.when(f.load(self.b_is_narrow, dtypes.PRED)):
            done.set(self._pack_strip(strip, segments, steps, depth))
            with f.when(done.get()):
                self._blocks(columns, depth, sums, adds)
        if self.parts > 1:
            with (
                f.when(f.binary("xor", done.get(), True)),
                f.loop(0, strip.length, p.tile_rows) as row,
            ):
                rows = span_of(self.e, p.row, f.add(strip.start, row), p.tile_rows)
                own = f.offset(sums, p.dtype, f.binary("mul", row, p.sums_step))
                self.in_f32.multiply(rows, columns, segments, steps, own, adds)

    def _blocks(self, columns: Span, depth: Value, sums: Value, adds: Value) -> None:
        """A block is always whole. Its rows and columns beyond the result's are never read."""
        f, block = self.f, AmxMicroKernel(self.parts, self.a_step, self.plan.sums_step)
        name = f.module.shared(block, block.define)
        with f.loop(0, columns.length, BLOCK) as across:
            b, c = self._narrow_panel(across), f.offset(sums, dtypes.F32, across)
            f.call(name, None, 1, self.narrow_a, b, depth, c, adds)
