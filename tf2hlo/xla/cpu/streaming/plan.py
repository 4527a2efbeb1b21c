"""How a GEMM of few rows is cut up. Its one strip has all the rows."""

from __future__ import annotations

import math

from tf2hlo.xla.codegen.accumulation import can_drift
from tf2hlo.xla.codegen.contraction import Contraction
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.indices import Variable, estimate, unravel
from tf2hlo.xla.codegen.loop_analysis import cycles
from tf2hlo.xla.codegen.reader import At
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.plan import FEW_ROWS, GemmPlan, Setting, fixed_blocks
from tf2hlo.xla.cpu.gemm.storage import density, loads_in, stored_weights
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options

_MOST_SUM_BYTES = 16384  # They stay in the first-level cache.
_MOST_INTEGER_DEPTH = 16384
_BYTES_PER_CYCLE = 4


class StreamPlan(GemmPlan):
    """The lanes go `along_depth` or along the columns, whichever way the weights are consecutive.

    Where one stored element holds several weights, a lane takes them all, one in each phase.
    """

    def _split_depth(self, c: Contraction, at: At, micro_kernel: MicroKernel) -> None:
        self._at, self._micro_kernel = at, micro_kernel
        self._members = self._sharing_members(c)
        self._name_axes(c, self._members)
        self.segment = Variable(self.row, 1)
        self.step = Variable(self.segment, dims.product(c.depth))
        self.a, self.b = self.a_at(self.step.dim), self.b_at(self.step.dim, self.column.dim)

    def _sharing_members(self, c: Contraction) -> int:
        """How many neighbours in the batch have the same `b`, as grouped queries do."""
        last = [1, *(n for n in c.batch if n != 1)][-1]
        depth = unravel(Variable(None, dims.product(c.depth)).dim, c.depth)
        counts = range(min(last, FEW_ROWS), 1, -1) if isinstance(last, int) else ()
        for count in (n for n in counts if last % n == 0):
            member = Variable(None, count)
            first = Variable(None, dims.product(c.batch) // count).dim * count
            batch = unravel(first + member.dim, c.batch)
            if member not in c.b(self._at, batch, self.index[2], depth)[0].variables:
                return count
        return 1

    def a_at(self, step: Dim) -> Expr:
        c, (batch, row, _) = self.contraction, self.index
        return c.a(self._at, batch, row, unravel(step, c.depth), self._micro_kernel.a)[0]

    def b_at(self, step: Dim, column: Dim) -> Expr:
        c = self.contraction
        batch = tuple(dims.substitute(i, {self.row: 0}) for i in self.index[0])
        where = unravel(column, c.columns), unravel(step, c.depth)
        return c.b(self._at, batch, *where, self._micro_kernel.b)[0]

    def _inspect_operands(self, setting: Setting) -> None:
        self.prepacked, stored = False, stored_weights(self.b, self.step, self.column)
        across, along = (density(stored, v) for v in (self.column, self.step))
        self.is_dense, self.along_depth = bool(across or along), not across
        extent = (self.step if self.along_depth else self.column).extent
        packed = across or along or 1
        self.phases = packed if extent % packed == 0 else 1
        self.lane = Variable(self.row, extent // self.phases)
        self._stored_bits = 8 * (self.b if stored is None else stored).dtype.itemsize // packed
        promised = FEW_ROWS * self._members if setting.few_rows else math.inf
        self.most_rows = int(min(dims.bounds(self.row.extent)[1], promised))

    def _choose_tile(self, target: Target) -> None:
        """A tile has a few rows, and so many `vectors` of sums for each."""
        room, is_plain = target.registers // 2, self.b.op == "load"
        least = 2 if self.along_depth else max(2, self.phases * self.group)
        tallest = max(room // (4 if self.along_depth and room > 8 else least), 1)
        self.tile_rows = fixed_blocks(self.most_rows, tallest)
        self.strip_rows = self.most_rows + -self.most_rows % self.tile_rows
        if self.along_depth:
            fitting = room // self.tile_rows // (1 if is_plain else 2 * self.phases)
            self.vectors = min(2 ** int(math.log2(max(fitting, 2))), 8, self.lanes)
            self.tile_columns, self.run_steps = self.lanes, self.lanes * self.group * self.phases
        else:
            self.vectors, self.tile_columns = least, least * self.lanes
            # Memory is fastest with few rows of `b` at a time, and arithmetic with many.
            is_light = len(loads_in(self.b)) == self.phases == self.tile_rows == 1
            self.run_steps = max(2 if is_plain else 4, 2 * self.group) if is_light else 16
            if self.phases > 1 and self.tile_rows == 1 and self.step.extent % 32 == 0:
                self.run_steps = 32

    def _choose_blocks(self, target: Target, setting: Setting) -> None:
        depth, columns, drifts = self.step.extent, self.column.extent, self._drifts
        runs = options().run_terms if drifts else _MOST_INTEGER_DEPTH // self.run_steps
        # Along the depth, a lane takes several terms from each run.
        runs = max(runs // (self.group * self.phases), 1) if drifts and self.along_depth else runs
        whole_vectors = max(self.run_steps, self.lanes * self.group)
        self.step_block = fixed_blocks(depth, runs * self.run_steps, whole_vectors)
        self.whole_depth = dims.at_least(self.step_block, depth)
        self.segment_block, self.depth_block = 1, self.step_block
        widest = _MOST_SUM_BYTES // self.accumulator.itemsize // min(self.strip_rows, 4)
        if self.along_depth:
            bits = estimate(depth) * self._stored_bits
            widest = min(widest, 8 * options().streamed_task_bytes // max(bits, 1))
        widest = math.ceil(widest * options().gemm_cache_share)
        batch = estimate(self.batch.extent)
        shares = (
            1
            if batch >= 4 * setting.threads
            else setting.threads // math.gcd(setting.threads, batch)
        )
        self.column_block = fixed_blocks(columns, widest, self.tile_columns, shares)
        self.task_columns = self.column_block
        self.column_blocks = dims.ceildiv(columns, self.column_block)
        self.row_block, self.row_blocks = self.strip_rows, dims.minimum(self.row.extent, 1)

    @property
    def _drifts(self) -> bool:
        return can_drift("dot", self.accumulator)

    @property
    def blocks_per_carry(self) -> int | None:
        return 1 if self._drifts and not self.whole_depth else None

    @property
    def is_shared(self) -> bool:
        """Strides that were arguments would each take a register."""
        return False

    @property
    def work(self) -> Dim:
        weights = self.batch.extent * self.column.extent * self.step.extent
        operations = self.row.extent // self.group + min(cycles([self.b]), 8)
        reading = self._stored_bits * self.lanes // (4 * _BYTES_PER_CYCLE)
        return weights * (operations + reading) // (2 * self.lanes)
