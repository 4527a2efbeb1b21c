"""Chooses how a product is cut into tiles, cache blocks and tasks.

The depth is split into segments, along each of which a row of `a` has a fixed stride. For a
convolution they are the filter's taps, so the input is read where it lies, with no im2col.
"""

from __future__ import annotations

import math

from tf2hlo.xla.codegen.contraction import Contraction, Product, contraction_of
from tf2hlo.xla.codegen.expr import Expr
from tf2hlo.xla.codegen.indices import Index, Variable, estimate, stride_of, unravel, variables_of
from tf2hlo.xla.codegen.reader import At
from tf2hlo.xla.cpu.target import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction

_TILED_DTYPES = (dtypes.F32, dtypes.F64, dtypes.S32, dtypes.U32)
_TILE_ROWS = 6
_DEPTH_BLOCK = 320  # For when the whole depth does not fit the cache.
_MOST_ROWS = 768  # Bounds the sums that wait between blocks of the depth.
_UNPACKED_ROWS = 24  # Up to this many rows, packing `b` costs more than it saves.
_TASK_CYCLES = 8192


def is_tiled(x: Instruction) -> bool:
    """Tiles pay where both operands are used more than once or twice."""
    if not isinstance(x, Product):
        return False
    c = contraction_of(x)
    rows, columns, depth = (estimate(dims.product(g)) for g in (c.rows, c.columns, c.depth))
    grouped = isinstance(x, hlo.Convolution) and c.batch != [1]
    wide_enough = rows > 1 and columns >= (4 if grouped else 2) and depth > 2
    return c.dtype in _TILED_DTYPES and wide_enough and rows * columns * depth >= 256


def _even_blocks(total: Dim, largest: int, multiple: int = 1, count_multiple: int = 1) -> int:
    """A block size, about `largest` at most, that cuts `total` evenly."""
    if not isinstance(total, int):
        return max(largest // multiple, 1) * multiple
    units = math.ceil(total / multiple)
    count = math.ceil(units / max(largest // multiple, 1) / count_multiple) * count_multiple
    return max(math.ceil(units / max(count, 1)), 1) * multiple


def direct_stride(factor: Expr, along: Variable) -> Dim | None:
    """The stride, if a factor is plain memory along a variable."""
    if factor.op != "load" or factor.args or along in variables_of(*factor.data.guard):
        return None
    stride = stride_of(factor.data.offset, along)
    return None if stride is None or variables_of(stride) else stride


class ProductPlan:
    def __init__(self, x: Product, at: At, target: Target, threads: int) -> None:
        c = self.contraction = contraction_of(x)
        self.dtype, self.lanes = c.dtype, target.lanes(c.dtype)
        self.batch = Variable(None, dims.product(c.batch))
        self.row = Variable(self.batch, dims.product(c.rows))
        self.column = Variable(self.row, dims.product(c.columns))
        self.index: tuple[Index, Index, Index] = (
            unravel(self.batch.dim, c.batch),
            unravel(self.row.dim, c.rows),
            unravel(self.column.dim, c.columns),
        )
        self._split_depth(c, at)
        self._choose_tile(target)
        self._choose_blocks(target, threads)

    def _split_depth(self, c: Contraction, at: At) -> None:
        """Takes the longest segments that `a` allows."""
        batch, row, column = self.index
        depth = list(c.depth)
        last = max((axis for axis, size in enumerate(depth) if size != 1), default=0)
        for cut in range(last + 1):
            self.segment = Variable(self.row, dims.product(depth[:cut]))
            self.step = Variable(self.segment, dims.product(depth[cut:]))
            where = unravel(self.segment.dim, depth[:cut]) + unravel(self.step.dim, depth[cut:])
            (self.a,), (self.b,) = c.a(at, batch, row, where), c.b(at, batch, column, where)
            self.a_step = direct_stride(self.a, self.step)
            if self.a_step not in (None, 1) and self.a.data.guard:
                self.a_step = None  # The zeros that stand for the border are consecutive.
            if self.a_step is not None and (cut == last or direct_stride(self.b, self.step)):
                break

    def _choose_tile(self, target: Target) -> None:
        rows, columns = self.row.extent, self.column.extent
        self.tile_rows = min(rows, _TILE_ROWS) if isinstance(rows, int) else _TILE_ROWS
        # Beside the sums, the registers hold a row of `b` and an element of `a`.
        self.vectors = min((target.registers - 2) // (self.tile_rows + 1), 4)
        if isinstance(columns, int):
            self.vectors = _even_blocks(math.ceil(columns / self.lanes), self.vectors)
            if self.vectors == 1 and dims.at_least(rows, 8):
                self.tile_rows = 8
        self.tile_columns = self.vectors * self.lanes
        self.b_step = None
        if dims.at_least(_UNPACKED_ROWS, rows) and direct_stride(self.b, self.column) == 1:
            step, across = direct_stride(self.b, self.step), direct_stride(self.b, self.segment)
            if step is not None and (self.segment.extent == 1 or across == step * self.step.extent):
                self.b_step = step

    def _choose_blocks(self, target: Target, threads: int) -> None:
        segments, length = self.segment.extent, self.step.extent
        rows, columns, width = self.row.extent, self.column.extent, self.tile_columns
        room = target.cache_bytes // self.dtype.itemsize
        depth = segments * length
        narrowest = min(math.ceil(estimate(columns) / width) * width, max(64, width))
        self.whole_depth = isinstance(depth, int) and depth * narrowest <= room
        if self.whole_depth:
            self.segment_block, self.step_block = (
                max(estimate(segments), 1),
                max(estimate(length), 1),
            )
        else:
            self.step_block = _even_blocks(length, _DEPTH_BLOCK, 8)
            fitting = (
                _DEPTH_BLOCK // max(estimate(length), 1)
                if dims.at_least(self.step_block, length)
                else 1
            )
            self.segment_block = _even_blocks(segments, max(fitting, 1))
            if self.segment_block > 1:
                self.step_block = estimate(length) if isinstance(length, int) else self.step_block
        self.depth_block = self.segment_block * self.step_block
        widest = min(room // self.depth_block, 512)
        # Threads that share the columns each pack only their own part of `b`.
        alone = estimate(self.batch.extent) < 2 * threads
        by_columns = alone and estimate(columns) >= max(estimate(rows), 2 * width * threads)
        shares = threads if by_columns or (alone and estimate(columns) > widest) else 1
        self.column_block = _even_blocks(columns, widest, width, shares)
        self.column_blocks = dims.ceildiv(columns, self.column_block)
        if self.whole_depth:
            row_cycles = self.depth_block * self.column_block // (2 * self.lanes) + 1
            self.row_block = _even_blocks(rows, _TASK_CYCLES // row_cycles, self.tile_rows)
        else:
            others = estimate(self.batch.extent * self.column_blocks)
            shares = 1 if others >= 4 * threads else threads // math.gcd(threads, max(others, 1))
            self.row_block = _even_blocks(rows, _MOST_ROWS, self.tile_rows, shares)
        self.row_blocks = dims.ceildiv(rows, self.row_block)

    @property
    def work(self) -> Dim:
        extents = (v.extent for v in (self.batch, self.row, self.column))
        return (
            dims.product(extents) * (self.segment.extent * self.step.extent + 8) // (2 * self.lanes)
        )
