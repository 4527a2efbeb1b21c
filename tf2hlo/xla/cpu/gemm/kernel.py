"""Kernels for a tiled dot or convolution, with the element-wise work that follows it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.accumulation import carry
from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.codegen.indices import Loops, estimate, reshape_index, stride_of, variables_of
from tf2hlo.xla.codegen.llvm import Function, Module
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.codegen.nests import computed_part, dims_of, result_stores, results_of
from tf2hlo.xla.codegen.outlining import instructions_to_outline
from tf2hlo.xla.codegen.reader import At, Reader
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Emit, InlineDriver, Scratch
from tf2hlo.xla.cpu.gemm.driver import Blocking, Callbacks
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.multiplier import Multiplier
from tf2hlo.xla.cpu.gemm.packing import CACHE_LINE, packed_ahead
from tf2hlo.xla.cpu.gemm.plan import GemmPlan, Setting
from tf2hlo.xla.cpu.gemm.sharing import FunctionTable, call_shared_driver
from tf2hlo.xla.cpu.gemm.storage import loads_in, stored_weights
from tf2hlo.xla.cpu.loops import loop_plan
from tf2hlo.xla.cpu.loops.vector_emitter import emit_stores
from tf2hlo.xla.cpu.machine.target import KERNEL_PARAMETERS, Target
from tf2hlo.xla.host.kernel import Kernel, sharable_buffers
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.options import options

_SUMS = -1  # The buffer number of the strip that the epilogue reads.
# Gives another way to multiply, where that beats the tiles of this plan.
Alternative = Callable[[MicroKernel, GemmPlan, At, Setting, Scratch], Multiplier | None]


class GemmKernel:
    def __init__(
        self,
        kernel: Computation,
        x: DotOrConvolution,
        module: Module,
        target: Target,
        alternative: Alternative,
        setting: Setting,
        micro_kernel: MicroKernel,
    ) -> None:
        self.module, self.scratch = module, Scratch()
        reader = Reader(Loops(), kernel.parameters, instructions_to_outline(kernel))
        arrays = len(kernel.parameters) + len(list(kernel.root.shape.leaves()))
        kind, setting = micro_kernel.tile.multiplier, setting._replace(next_weights=arrays)
        tiled = kind.make_plan(micro_kernel, x, reader.at(), target, setting)
        better = alternative(micro_kernel, tiled, reader.at(), setting, self.scratch)
        self.multiplier = better or kind(micro_kernel, tiled, self.scratch)
        p = self.plan = self.multiplier.plan
        total = access.load_from(Address(_SUMS, p.column.dim), p.accumulator)
        reader.given[x] = p.contraction.rounded((total,))
        root = dims_of(computed_part(results_of(kernel)[0]))
        index = reshape_index(p.contraction.join(*p.index), x.shape.dims, root)
        self.stores = result_stores(kernel, reader, index)
        self.shares = sharable_buffers(self.stores, len(kernel.parameters), [p.a, p.b])
        self._sum_count = (p.strip_rows if p.whole_depth else p.row_block) * p.sums_step
        self._roots = [store.value for store in self.stores]

    def emit(self, earlier: Sequence[str] = ()) -> Kernel:
        """Its functions follow the `earlier` ones."""
        p, m = self.plan, self.multiplier
        e, blocking = Callback(Function(self.module, KERNEL_PARAMETERS), p), self._blocking()
        callbacks = Callbacks[Emit](m.pack_b, m.pack_a, m.multiply, self._carry, self._epilogue)
        sizes: list[Dim] = []
        functions = FunctionTable(p.next_weights + 1, list(earlier))
        with m.prepared(e.f):
            if not p.is_shared:
                InlineDriver(e, blocking, callbacks).emit()
            else:
                roots = [p.a, p.b, *self._roots]
                sizes = call_shared_driver(e, blocking, callbacks, self.scratch, functions, roots)
        repacked = (p.b.data.buffer, functools.partial(packed_ahead, p)) if p.prepacked else None
        stored = stored_weights(p.b, p.step, p.column)
        return Kernel(
            self.module.define(e.f, "gemm"),
            (*(symbol.dim for symbol in e.symbols), *sizes),
            p.batch.extent * p.column_blocks * p.row_blocks,
            p.work,
            self.scratch.size,
            functions=tuple(functions.names),
            may_share=self.shares,
            repacked=repacked,
            is_gemm=True,
            weights=None if stored is None else stored.data.buffer,
        )

    def _blocking(self) -> Blocking[Dim]:
        p, item = self.plan, self.plan.accumulator.itemsize
        arrays = 2 if p.blocks_per_carry else 1  # The totals follow the sums.
        return Blocking(
            *(p.row.extent, p.row_block, p.row_blocks, p.strip_rows),
            *(p.column.extent, p.task_columns, p.column_blocks),
            *(p.segment.extent, p.segment_block, p.step.extent, p.step_block),
            self.scratch.take(arrays * self._sum_count * item),
            0 if p.whole_depth else p.sums_step * item,
            p.blocks_per_carry or 0,
        )

    def _carry(self, e: Callback) -> None:
        """Moves a strip's sums into its totals. The last block brings them back."""
        f, p, dtype = e.f, self.plan, self.plan.accumulator
        if not p.blocks_per_carry:
            return
        last = f.compare("ne", e.block.is_last, 0)
        has_totals = f.compare("sge", e.block.number, e.passed(p.blocks_per_carry))
        with f.loop(0, e.strip.length) as row, f.loop(0, e.columns.length, p.lanes) as column:
            run = f.offset(e.sums, dtype, f.add(e.times(row, p.sums_step), column))
            total = f.offset(run, dtype, e.passed(self._sum_count))
            before = f.select(has_totals, f.load(total, dtype, p.lanes), 0)
            new, rest = carry(f, before, f.load(run, dtype, p.lanes))
            f.store(new, total)
            f.store(f.select(last, new, rest), run)

    def _epilogue(self, e: Callback) -> None:
        f, p = e.f, self.plan
        loop = Loop(p.column, p.column.extent)
        lanes = loop_plan.lane_count(self._roots, loop, e.target)
        while p.task_columns % lanes != 0:
            lanes //= 2
        is_large = estimate(p.hero.shape.byte_size) >= options().prefetched_result_bytes
        ahead = self._next_strip() if is_large and p.is_shared else []

        def body() -> None:
            emit_stores(e, self.stores)
            for address, dtype, distance in ahead:
                later = f.offset(e.pointer(address, dtype), dtype, e.passed(distance))
                for line in range(0, lanes, CACHE_LINE // dtype.itemsize):
                    f.prefetch(f.offset(later, dtype, line), 2)

        with e.each(p.row, e.strip) as row:
            start = f.binary("sub", e.times(row, p.sums_step), e.columns.start)
            e.local_buffers[_SUMS] = f.offset(e.sums, p.accumulator, start)
            e.vector_loop(loop, lanes, self._roots, body, e.columns[:2])

    def _next_strip(self) -> list[tuple[Address, DType, Dim]]:
        """What the epilogue reads and writes along its rows, and how far on the next strip is."""
        p, found = self.plan, []
        loads = [(x.data, x.dtype) for root in self._roots for x in loads_in(root) if not x.args]
        stores = [(store.address, store.value.dtype) for store in self.stores]
        for address, dtype in dict.fromkeys(stores + loads):
            down, across = (stride_of(address.offset, v) for v in (p.row, p.column))
            if across == 1 and down not in (None, 0) and not variables_of(down):
                found.append((address, dtype, down * p.strip_rows))
        return found
