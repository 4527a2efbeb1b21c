"""Kernels for a tiled dot or convolution, with the element-wise work that follows it.

A task is a block of rows and columns. For each block of the depth, a multiplier packs `b` and then
sums each strip of rows. The epilogue finishes a strip while it is in the first-level cache.
"""

from __future__ import annotations

import functools

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.accumulation import carry
from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.codegen.indices import Loops, Variable, reshape_index, unravel
from tf2hlo.xla.codegen.llvm import Function, Module, Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.codegen.nests import dims_of, result_stores, results_of
from tf2hlo.xla.codegen.outlining import instructions_to_outline
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.cpu.gemm.multiplier import Multiplier
from tf2hlo.xla.cpu.gemm.packing import GemmPacking, packed_ahead
from tf2hlo.xla.cpu.gemm.plan import Setting
from tf2hlo.xla.cpu.gemm.spans import Span, each, span_of
from tf2hlo.xla.cpu.loops import loop_plan
from tf2hlo.xla.cpu.loops.vector_emitter import SCRATCH, VectorEmitter, emit_stores
from tf2hlo.xla.cpu.machine.target import KERNEL_PARAMETERS, Target
from tf2hlo.xla.host.kernel import Kernel, sharable_buffers
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation

_SUMS = -1  # The buffer number of the strip that the epilogue reads.


class GemmKernel:
    def __init__(
        self,
        kernel: Computation,
        x: DotOrConvolution,
        module: Module,
        target: Target,
        setting: Setting,
        multiplier: type[Multiplier],
    ) -> None:
        reader = Reader(Loops(), kernel.parameters, instructions_to_outline(kernel))
        p = self.plan = multiplier.plan_type(x, reader.at(), target, setting)
        self.f = Function(module, KERNEL_PARAMETERS)
        self.e = VectorEmitter(self.f, target)
        packing = GemmPacking(self.e, p)
        total = access.load_from(Address(_SUMS, p.column.dim), p.dtype)
        reader.given[x] = p.contraction.rounded((total,))
        root = dims_of(results_of(kernel)[0])
        index = reshape_index(p.contraction.join(*p.index), x.shape.dims, root)
        self.stores = result_stores(kernel, reader, index)
        self.shares = sharable_buffers(self.stores, len(kernel.parameters), [p.a, p.b])
        waiting_rows = p.strip_rows if p.whole_depth else p.row_block
        self._sum_count = waiting_rows * p.sums_step
        arrays = 2 if p.blocks_per_carry else 1  # The totals follow the sums.
        self.sums = self.e.scratch(arrays * self._sum_count * p.dtype.itemsize)
        self.multiplier = multiplier(packing)

    def emit(self) -> Kernel:
        f, e, p = self.f, self.e, self.plan
        task = Variable(None, dims.product(p.task_counts))
        with self.multiplier.prepared():
            self._tasks(task)
        sizes = tuple(symbol.dim for symbol in e.symbols)
        symbol = f.module.define(f, "gemm")
        repacked = (p.b.data.buffer, functools.partial(packed_ahead, p)) if p.prepacked else None
        return Kernel(
            symbol,
            sizes,
            task.extent,
            p.work,
            e.scratch_bytes,
            may_share=self.shares,
            repacked=repacked,
        )

    def _tasks(self, task: Variable) -> None:
        f, e, p = self.f, self.e, self.plan
        with f.loop(f.parameters[2], f.parameters[3]) as position:
            e.bind({task: position})
            batch, column_block, row_block = map(e.first_index, unravel(task.dim, p.task_counts))
            e.bind({p.batch: batch})
            first_column = f.binary("mul", column_block, p.column_block)
            columns = span_of(e, p.column, first_column, p.column_block)
            first_row = f.binary("mul", row_block, e.first_index(p.row_block))
            rows = span_of(e, p.row, first_row, p.row_block)
            if p.whole_depth:
                segments, steps = (span_of(e, v, literal(0), 2**62) for v in (p.segment, p.step))
                tag = e.first_index(task.dim // p.row_blocks + 1)
                self._pack_unless_packed(tag, columns, segments, steps)
                self._strips(rows, columns, segments, steps, literal(0), None)
            else:
                self._depth_blocks(rows, columns)

    def _depth_blocks(self, rows: Span, columns: Span) -> None:
        f, e, p = self.f, self.e, self.plan
        # An empty depth still takes one block, which stores zeros.
        segment_count, length = (
            e.first_index(dims.maximum(v.extent, 1)) for v in (p.segment, p.step)
        )
        block = f.slot(literal(0))
        with (
            f.loop(0, segment_count, p.segment_block) as segment,
            f.loop(0, length, p.step_block) as step,
        ):
            segments = span_of(e, p.segment, segment, p.segment_block)
            steps = span_of(e, p.step, step, p.step_block)
            last = f.all_of(
                [
                    f.compare("sge", f.add(segment, p.segment_block), segment_count),
                    f.compare("sge", f.add(step, p.step_block), length),
                ]
            )
            self.multiplier.pack(columns, segments, steps)
            self._strips(rows, columns, segments, steps, block.get(), last)
            block.set(f.add(block.get(), 1))

    def _pack_unless_packed(self, tag: Value, columns: Span, segments: Span, steps: Span) -> None:
        """A thread's scratch memory starts with the tag of the panels that it holds."""
        f, held = self.f, self.f.parameters[SCRATCH]
        with f.when(f.compare("ne", f.load(held, dtypes.S64), tag)):
            f.store(tag, held)
            self.multiplier.pack(columns, segments, steps)

    def _strips(
        self,
        rows: Span,
        columns: Span,
        segments: Span,
        steps: Span,
        block: Value,
        last: Value | None,
    ) -> None:
        f, p = self.f, self.plan
        with f.loop(rows.start, rows.stop, p.strip_rows) as first:
            strip = span_of(self.e, p.row, first, p.strip_rows)
            waiting = (
                0
                if p.whole_depth
                else f.binary("mul", f.binary("sub", first, rows.start), p.sums_step)
            )
            sums = f.offset(self.sums, p.dtype, waiting)
            adds = f.compare("ne", block, 0)
            self.multiplier.multiply(strip, columns, segments, steps, sums, adds)
            if last and (period := p.blocks_per_carry):
                self._carry(strip, columns, sums, block, last, period)
            with f.when(last) if last else f.block():
                self._epilogue(strip, columns, sums)

    def _carry(
        self, strip: Span, columns: Span, sums: Value, block: Value, last: Value, period: int
    ) -> None:
        """Moves a strip's sums into its totals now and then. The `last` block brings them back."""
        f, p = self.f, self.plan
        has_totals = f.compare("sge", block, period)
        ends_period = f.compare("eq", f.binary("urem", block, period), period - 1)
        with (
            f.when(f.select(last, has_totals, ends_period), is_rare=True),
            f.loop(0, strip.length) as row,
            f.loop(0, columns.length, p.lanes) as column,
        ):
            run = f.offset(sums, p.dtype, f.add(f.binary("mul", row, p.sums_step), column))
            total = f.offset(run, p.dtype, self.e.first_index(self._sum_count))
            before = f.select(has_totals, f.load(total, p.dtype, p.lanes), 0)
            new, rest = carry(f, before, f.load(run, p.dtype, p.lanes))
            f.store(new, total)
            f.store(f.select(last, new, rest), run)

    def _epilogue(self, strip: Span, columns: Span, sums: Value) -> None:
        f, e, p = self.f, self.e, self.plan
        loop, roots = Loop(p.column, p.column.extent), [store.value for store in self.stores]
        lanes = loop_plan.lane_count(roots, loop, e.target)
        while p.column_block % lanes:
            lanes //= 2
        with each(e, p.row, strip) as row:
            start = f.binary("sub", f.binary("mul", row, p.sums_step), columns.start)
            e.local_buffers[_SUMS] = f.offset(sums, p.dtype, start)
            e.vector_loop(loop, lanes, roots, lambda: emit_stores(e, self.stores), columns[:2])
