"""Chooses how a GEMM is cut into tiles, cache blocks and tasks.

The depth is split into segments, along each of which a row of `a` has a fixed stride. For a
convolution they are the filter's taps, so the input is read where it lies, with no im2col.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from tf2hlo.xla.codegen.accumulation import can_drift
from tf2hlo.xla.codegen.contraction import Contraction, DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.indices import Index, Variable, estimate, stride_of, unravel, variables_of
from tf2hlo.xla.codegen.reader import At
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options

TILED_ACCUMULATORS = (dtypes.F32, dtypes.F64, dtypes.S32, dtypes.U32)
_TILE_ROWS = 6
_WIDE_STRIDE = 512  # Bytes. Elements this far apart crowd into few sets of the cache.
FEW_ROWS = 24  # Up to this many, tiles read a plain `b` in place.


class Setting(NamedTuple):
    """What a plan depends on, apart from the GEMM and the target."""

    threads: int
    constants: frozenset[int] = frozenset()  # The buffers whose contents are known.
    few_rows: bool = False  # A promise about a count that is known only at run time.
    next_weights: int = 0  # The buffer to prefetch.
    # The autotuner varies these. They leave the blocks of the depth alone, which decide rounding.
    cache_scale: float = 1
    always_packs: bool = False


def is_tiled(x: Instruction) -> bool:
    """Tiles pay where both operands are used more than once or twice, or a large one streams."""
    if not isinstance(x, DotOrConvolution):
        return False
    c = contraction_of(x)
    rows, columns, depth = (estimate(dims.product(g)) for g in (c.rows, c.columns, c.depth))
    grouped = isinstance(x, hlo.Convolution) and c.batch != [1]
    if c.accumulator not in TILED_ACCUMULATORS or columns < (4 if grouped else 2) or depth <= 2:
        return False
    if rows > 1:
        return rows * columns * depth >= 256
    return rows == 1 and columns * depth >= options().streamed_elements


def _even_blocks(total: Dim, largest: int, multiple: int = 1, count_multiple: int = 1) -> Dim:
    """A block size, about `largest` at most, that cuts `total` evenly."""
    units = dims.ceildiv(total, multiple)
    count = dims.ceildiv(units, max(largest // multiple, 1) * count_multiple) * count_multiple
    return dims.maximum(dims.ceildiv(units, dims.maximum(count, 1)), 1) * multiple


def fixed_blocks(total: Dim, largest: int, multiple: int = 1, count_multiple: int = 1) -> int:
    """The same, for a block size that the code has to know."""
    block = _even_blocks(total, largest, multiple, count_multiple)
    return block if isinstance(block, int) else max(largest // multiple, 1) * multiple


def panel_columns(target: Target, dtype: DType) -> int:
    """Of the usual tile."""
    return min((target.registers - 2) // (_TILE_ROWS + 1), 4) * target.lanes(dtype)


def direct_stride(factor: Expr, along: Variable) -> Dim | None:
    """The stride, if a factor is plain memory along a variable."""
    is_gathered = any(index.variables for index in factor.args)
    if factor.op != "load" or is_gathered or along in variables_of(*factor.data.guard):
        return None
    stride = stride_of(factor.data.offset, along)
    return None if stride is None or variables_of(stride) else stride


class GemmPlan:
    """`a` and `b` are the factors, in the types that the micro-kernel reads."""

    least_columns = 64  # The depth stays whole if it fits the cache with this many columns.
    most_depth, step_multiple = 320, 8  # For its blocks, where it does not.
    b_step: Dim | None  # From row to row of `b`, if it is read in place.
    is_in_panels = False
    task_columns: Dim  # At most `column_block`, for which there is scratch memory.

    def __init__(
        self,
        micro_kernel: MicroKernel,
        x: DotOrConvolution,
        at: At,
        target: Target,
        setting: Setting,
    ) -> None:
        self.hero, self.target, self.group = x, target, micro_kernel.tile.group
        self.next_weights, c = setting.next_weights, contraction_of(x)
        self.contraction = c
        self.accumulator, self.lanes = c.accumulator, target.lanes(c.accumulator)
        self._name_axes(c)
        self._split_depth(c, at, micro_kernel)
        self._inspect_operands(setting)
        self._choose_tile(target)
        self._choose_blocks(target, setting)
        if setting.always_packs:
            self.b_step = None

    def _name_axes(self, c: Contraction, joined: int = 1) -> None:
        """So many neighbours in the batch count as one, with the rows of all."""
        rows = dims.product(c.rows)
        self.batch = Variable(None, dims.product(c.batch) // joined)
        self.row = Variable(self.batch, rows * joined)
        self.column = Variable(self.row, dims.product(c.columns))
        member, row = unravel(self.row.dim, (joined, rows))
        self.index: tuple[Index, Index, Index] = (
            unravel(self.batch.dim * joined + member, c.batch),
            unravel(row, c.rows),
            unravel(self.column.dim, c.columns),
        )

    def _split_depth(self, c: Contraction, at: At, micro_kernel: MicroKernel) -> None:
        """Takes the longest segments that `a` allows."""
        batch, row, column = self.index
        depth = list(c.depth)
        last = max((axis for axis, size in enumerate(depth) if size != 1), default=0)
        for cut in range(last + 1):
            self.segment = Variable(self.row, dims.product(depth[:cut]))
            self.step = Variable(self.segment, dims.product(depth[cut:]))
            where = unravel(self.segment.dim, depth[:cut]) + unravel(self.step.dim, depth[cut:])
            (self.a,) = c.a(at, batch, row, where, micro_kernel.a)
            (self.b,) = c.b(at, batch, column, where, micro_kernel.b)
            self.a_step = direct_stride(self.a, self.step)
            if self.a_step not in (None, 1) and self.a.data.guard:
                self.a_step = None  # The zeros that stand for the border are consecutive.
            b_is_direct = direct_stride(self.b, self.step) is not None
            if self.a_step is not None and (cut == last or b_is_direct):
                break
        if self.group > 1 and (self.a_step != 1 or self.step.extent % self.group != 0):
            self.a_step = None  # Each group is read in one piece.

    def _inspect_operands(self, setting: Setting) -> None:
        # How far apart the rows of `b` are, if it is a plain matrix.
        self.b_row_step = step = direct_stride(self.b, self.step)
        across = direct_stride(self.b, self.segment)
        if direct_stride(self.b, self.column) != 1 or (
            step is not None and self.segment.extent != 1 and across != step * self.step.extent
        ):
            self.b_row_step = None
        few_rows = setting.few_rows or dims.at_least(FEW_ROWS, self.row.extent)
        self.b_step = self.b_row_step if few_rows and self.group == 1 else None
        self.prepacked = (
            self.b.op == "load"
            and self.b.data.buffer in setting.constants
            and not (self.b.args or self.b.data.guard)
            and all(isinstance(s, Variable) for s in dims.symbols_of(self.b.data.offset))
            and all(isinstance(v.extent, int) for v in self.b_variables)
        )
        wide_step = (
            self.a_step is not None
            and estimate(self.a_step) * self.a.dtype.itemsize >= _WIDE_STRIDE
        )
        by_rows = direct_stride(self.a, self.row) == 1
        self.turns_a = wide_step and by_rows and estimate(self.column.extent) > 2 * self.lanes

    @property
    def is_turned_whole(self) -> bool:
        """Whether each block of a transposed `b` is one piece of memory."""
        strides = direct_stride(self.b, self.step), direct_stride(self.b, self.column)
        return self.whole_depth and self.segment.extent == 1 and strides == (1, self.step.extent)

    @property
    def b_variables(self) -> tuple[Variable, ...]:
        return self.batch, self.segment, self.step, self.column

    def _choose_tile(self, target: Target) -> None:
        rows, columns = self.row.extent, self.column.extent
        most_rows = dims.bounds(rows)[1]
        # A last tile of one or two rows would wait for `b`.
        is_few = 0 < most_rows <= FEW_ROWS
        self.tile_rows = fixed_blocks(int(most_rows), _TILE_ROWS) if is_few else _TILE_ROWS
        # Beside the sums, the registers hold a row of `b` and an element of `a`.
        self.vectors = min((target.registers - 2) // (self.tile_rows + 1), 4)
        if self.tile_rows == 1:
            self.vectors = 8
        if isinstance(columns, int):
            self.vectors = fixed_blocks(math.ceil(columns / self.lanes), self.vectors)
            if self.vectors == 1 and dims.at_least(rows, 8):
                self.tile_rows = 8
        self.is_in_panels = self._lies_in_panels(width := panel_columns(target, self.accumulator))
        if self.is_in_panels:
            self.vectors, self.b_step = width // self.lanes, width
        self.strip_rows, self.tile_columns = self.tile_rows, self.vectors * self.lanes
        if self.prepacked:
            self.b_step = None

    def _lies_in_panels(self, width: int) -> bool:
        """Whether `b` is in memory as packing would leave it."""
        if (self.segment.extent, self.group, direct_stride(self.b, self.step)) != (1, 1, width):
            return False
        tile, lane = Variable(None, self.column.extent // width), Variable(None, width)
        offset = dims.substitute(self.b.data.offset, {self.column: tile.dim * width + lane.dim})
        is_whole = self.column.extent % width == 0 and not self.b.data.guard
        return is_whole and stride_of(offset, lane) == 1

    def _choose_blocks(self, target: Target, setting: Setting) -> None:
        threads, rows = setting.threads, self.row.extent
        room = int(target.cache_bytes * options().gemm_cache_share) // self.b.dtype.itemsize
        self._choose_depth(room, math.ceil(self.most_depth * options().gemm_cache_share))
        likely = min(estimate(rows), _TILE_ROWS) if setting.few_rows else estimate(rows)
        self.task_columns = self.column_block = self._widest_block(likely, room, setting)
        if not (isinstance(rows, int) or setting.few_rows):
            # The run takes the one or the other, by its own count of rows.
            some = min(room // self.depth_block, estimate(self.column.extent))
            narrow, wide = (self._widest_block(n, room, setting) for n in (some, 2**30))
            self.column_block = max(narrow, wide)
            self.task_columns = narrow + (wide - narrow) * dims.clamp(0, rows - some, 1)
        self.column_blocks = dims.ceildiv(self.column.extent, self.task_columns)
        self.row_block: Dim
        if self.whole_depth:
            row_cycles = self.depth_block * self.column_block // (2 * self.lanes) + 1
            self.row_block = fixed_blocks(
                rows, options().gemm_task_cycles // row_cycles, self.strip_rows
            )
        else:
            others = estimate(self.batch.extent * self.column_blocks)
            shares = 1 if others >= 4 * threads else threads // math.gcd(threads, max(others, 1))
            self.row_block = _even_blocks(rows, options().gemm_block_rows, self.strip_rows, shares)
        self.row_blocks = dims.ceildiv(rows, self.row_block)

    def _widest_block(self, rows: int, room: int, setting: Setting) -> int:
        """Of the columns, for a GEMM of so many rows."""
        threads, columns, width = setting.threads, self.column.extent, self.tile_columns
        fitting = int(room * setting.cache_scale) // self.depth_block
        widest = min(fitting, 512)
        if self.a_step is not None and not self.turns_a and rows * self.depth_block <= room:
            # A thread's first block of `b` comes from afar, and `a` stays in the cache.
            widest = min(widest, max(fitting // 4, width))
        # Threads that share the columns each pack only their own part of `b`.
        alone = estimate(self.batch.extent) < 2 * threads
        by_columns = alone and estimate(columns) >= max(rows, 2 * width * threads)
        shares = threads if by_columns or (alone and estimate(columns) > widest) else 1
        return fixed_blocks(columns, widest, width, shares)

    def _choose_depth(self, room: int, most: int) -> None:
        segments, length, width = self.segment.extent, self.step.extent, self.tile_columns
        # A strip of `a` that has to be copied should then serve many columns.
        wanted = max(self.least_columns, width, 192 if self.turns_a or self.a_step is None else 0)
        narrowest = min(math.ceil(estimate(self.column.extent) / width) * width, wanted)
        depth = segments * length
        self.whole_depth = (
            isinstance(depth, int)
            and depth * narrowest <= room
            and self._runs(estimate(segments), estimate(length)) <= options().runs_per_carry
        )
        if self.whole_depth:
            self.segment_block, self.step_block = (
                max(estimate(segments), 1),
                max(estimate(length), 1),
            )
        else:
            self.step_block = fixed_blocks(length, most, self.step_multiple * self.group)
            fitting = (
                most // max(length, 1)
                if isinstance(length, int) and length <= self.step_block
                else 1
            )
            self.segment_block = fixed_blocks(segments, max(fitting, 1))
            if self.segment_block > 1:
                self.step_block = estimate(length)
        self.step_block += -self.step_block % self.group
        self.depth_block = self.segment_block * self.step_block

    @property
    def padded_steps(self) -> Dim:
        """In a segment, up to a whole group."""
        return dims.ceildiv(self.step.extent, self.group) * self.group

    @property
    def padded_depth(self) -> Dim:
        return self.segment.extent * self.padded_steps

    def _runs(self, segments: int, length: int) -> int:
        """How many times the micro-kernel adds to the sums in memory, for a block of the depth."""
        if not (can_drift("dot", self.accumulator) and length):
            return 0
        terms = options().run_terms
        return math.ceil(segments / max(terms // length, 1)) * math.ceil(length / terms)

    @property
    def run_terms(self) -> int | None:
        """None if a block of the depth is one run. A lone run may have all the roundings."""
        terms = options().run_terms
        if self.whole_depth and self.depth_block <= terms + options().runs_per_carry:
            return None
        return terms if self._runs(self.segment_block, self.step_block) > 1 else None

    @property
    def blocks_per_carry(self) -> int | None:
        """None if the sums need no carry."""
        if self.whole_depth or not (runs := self._runs(self.segment_block, self.step_block)):
            return None
        segments = dims.ceildiv(self.segment.extent, self.segment_block)
        blocks = segments * dims.ceildiv(self.step.extent, self.step_block)
        period = max(options().runs_per_carry // runs, 1)
        return None if dims.at_least(period, blocks) else period

    @property
    def sums_step(self) -> int:
        """From one row of sums to the next. A last vector may spill beyond the columns."""
        return self.column_block + self.lanes

    @property
    def is_shared(self) -> bool:
        """Whether a strip takes long enough to hide the calls of shared code."""
        columns = min(self.column_block, estimate(self.column.extent))
        depth = min(self.depth_block, estimate(self.segment.extent * self.step.extent))
        cycles = self.strip_rows * columns * depth // (2 * self.lanes * self.group)
        return cycles >= options().gemm_shared_cycles

    @property
    def work(self) -> Dim:
        extents = (v.extent for v in (self.batch, self.row, self.column))
        return (
            dims.product(extents) * (self.segment.extent * self.step.extent + 8) // (2 * self.lanes)
        )
