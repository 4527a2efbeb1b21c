"""The tiled kernel for dot and convolution, with the element-wise work that follows them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Address, Nest, Store
from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.indices import Loops, Variable, ravel, reshape_index, unravel
from tf2hlo.xla.codegen.llvm import Module, Value
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.codegen.nests import dims_of, result_stores, results_of
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.codegen.script_values import writing_with
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import Launch
from tf2hlo.xla.gpu.gemm.accumulators import ThreadSums, WarpSums
from tf2hlo.xla.gpu.gemm.operands import QUAD, Factors, Operand
from tf2hlo.xla.gpu.gemm.stages import Stages, pipelined
from tf2hlo.xla.gpu.gemm.tiling import Tiling
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter, index_dtype_for
from tf2hlo.xla.gpu.loops.schedule import trips_of
from tf2hlo.xla.host.kernel import sharable_buffers
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dtypes import DType

_MOST_EARLY_VALUES = 32  # Of the epilogue's, which are loaded while the GEMM runs.
_MOST_WRITTEN_OUT = 1200


def factors_of(
    kernel: Computation, hero: DotOrConvolution, dtype: DType, batch: Variable
) -> list[Factors]:
    c, at = contraction_of(hero), Reader(Loops(), kernel.parameters).at()
    index = unravel(batch.dim, c.batch)
    return [
        Factors(functools.partial(read, at, index, dtype=dtype), own, c.depth, dtype)
        for read, own in ((c.a, c.rows), (c.b, c.columns))
    ]


class GemmKernel:
    """With `splits`, it leaves their sums one after another in the buffer that follows the rest."""

    def __init__(self, kernel: Computation, hero: DotOrConvolution, tiling: Tiling) -> None:
        self.t, c = tiling, contraction_of(hero)
        self._dtype, self._depth = c.accumulator, dims.product(c.depth)
        self._trips = dims.ceildiv(self._depth, tiling.depth * tiling.splits)
        groups = c.batch, c.rows, c.columns
        self._batch, self._row, self._column = (Variable(None, dims.product(g)) for g in groups)
        self._split = Variable(None, tiling.splits)
        batch = unravel(self._batch.dim, c.batch)
        a, b = factors_of(kernel, hero, tiling.dtype, self._batch)
        self._operands = (
            Operand(a, tiling.rows, tiling.depth, a.runs_along_depth),
            Operand(b, tiling.columns, tiling.depth, b.runs_along_depth),
        )
        index = c.join(batch, unravel(self._row.dim, c.rows), unravel(self._column.dim, c.columns))
        self._sum = expr.node(
            "state", c.accumulator, (), object(), frozenset([self._row, self._column])
        )
        if tiling.splits > 1:
            offset = self._split.dim * hero.shape.size + ravel(index, hero.shape.dims)
            buffer = len(kernel.parameters) + len(results_of(kernel))
            self._stores = [Store(Address(buffer, offset), self._sum)]
        else:
            reader = Reader(Loops(), kernel.parameters)
            reader.given[hero] = c.rounded((self._sum,))
            index = reshape_index(index, hero.shape.dims, dims_of(results_of(kernel)[0]))
            self._stores = result_stores(kernel, reader, index)
        self._elements = [x for operand in self._operands for x in operand.elements]
        self.may_share = sharable_buffers(self._stores, len(kernel.parameters), self._elements)
        self._lanes = min(max(tiling.rows * tiling.columns // tiling.threads, 1), QUAD)
        while self._column.extent % self._lanes != 0:
            self._lanes //= 2

    def emit(self, module: Module) -> Launch:
        t, epilogue = self.t, Nest([], self._stores)
        counts = (
            dims.ceildiv(self._row.extent, t.rows),
            dims.ceildiv(self._column.extent, t.columns),
        )
        tiles = [Variable(None, count) for count in counts]
        loops = [Loop(v, v.extent) for v in (self._batch, self._split, *tiles)]
        indices = [*epilogue.indices(), trips_of(loops), self._depth]
        indices += access.indices_in(expr.post_order(self._elements))
        e = GroupEmitter(module, t.threads, index_dtype_for(indices))
        with writing_with(e):
            e.place(loops, e.register("block"))
            corner = [
                e.first_index(v.dim * x.side) for v, x in zip(tiles, self._operands, strict=True)
            ]
            memory = e.shared(max(t.stage_bytes * t.stages, t.room_for_sums * self._dtype.itemsize))
            sums = (WarpSums if t.on_tensor_cores else ThreadSums)(
                e, t, *self._operands, self._trips
            )
            cells = t.rows * t.columns // self._lanes
            body = expr.post_order(epilogue.roots())
            loads, trips = [x for x in body if x.op == "load"], -(-cells // t.threads)
            together = min(trips, 4) if 4 * self._lanes * len(body) < _MOST_WRITTEN_OUT else 1
            is_early = trips == together and trips * self._lanes * len(loads) <= _MOST_EARLY_VALUES
            early = self._cells(e, corner, e.register("thread"), trips, loads) if is_early else []
            self._multiply(e, sums, memory, corner)
            threads.barrier()
            sums.store(memory, t.columns + 4)
            threads.barrier()
            if early:
                self._finish(e, memory, early)
            else:
                with e.f.loop(e.register("thread"), cells, t.threads * together) as first:
                    self._finish(e, memory, self._cells(e, corner, first, together, []))
        return e.finish("gemm", trips_of(loops))

    def _multiply(
        self, e: GroupEmitter, sums: ThreadSums | WarpSums, memory: Value, corner: list[Value]
    ) -> None:
        f, t, trips = e.f, self.t, self._trips
        overhangs = self._row.extent % t.rows != 0, self._column.extent % t.columns != 0

        def tiles(stage: Value) -> list[Value]:
            return [stage, f.offset(stage, dtypes.U8, t.bytes_for(t.rows))]

        def fetch(trip: Value, stage: Value, may_overrun: bool) -> Iterator[Callable[[], None]]:
            depth = f.binary("mul", f.add(e.first_index(self._split.dim * trips), trip), t.depth)
            ends = may_overrun or trips * t.depth * t.splits != self._depth
            for x, tile, first, over in zip(
                self._operands, tiles(stage), corner, overhangs, strict=True
            ):
                yield from x.fetch(e, tile, first, depth, (over, ends))

        stages = Stages(memory, t.stages, t.stage_bytes)
        pipelined(
            e, stages, trips, self._operands, fetch, lambda _, stage: sums.multiply(tiles(stage))
        )

    def _cells(
        self, e: GroupEmitter, corner: list[Value], first: Value, count: int, loads: list[expr.Expr]
    ) -> list[dict[Hashable, Any]]:
        """What is known in each of a thread's next few vectors of the tile."""
        f, t, lanes, found = e.f, self.t, self._lanes, []
        for number in range(count):
            cells, cell = t.rows * t.columns // lanes, f.add(first, number * t.threads)
            cell, in_tile = e.within(cell, cells, cells < t.threads)
            row = f.binary("udiv", cell, t.columns // lanes)
            column = f.binary("mul", f.binary("urem", cell, t.columns // lanes), lanes)
            rows, columns = self._row.extent, self._column.extent
            i, has_row = e.within(f.add(corner[0], row), rows, rows % t.rows != 0)
            j, has_column = e.within(
                f.add(corner[1], column), columns - lanes + 1, columns % t.columns != 0
            )
            with f.block() as block:
                e.bind(
                    {self._row: i, self._column: j},
                    Lanes(self._column, lanes) if lanes > 1 else None,
                )
                block.known["place"] = e.multiply_add(row, t.columns + 4, column)
                block.known["exists"] = f.all_of([in_tile, has_row, has_column])
                for x in loads:
                    e.value(x)
            found.append(block.known)
        return found

    def _finish(self, e: GroupEmitter, memory: Value, cells: list[dict[Hashable, Any]]) -> None:
        f, t, dtype = e.f, self.t, self._dtype
        for known in cells:
            with f.block() as block:
                block.known, first = known, f.offset(memory, dtype, known["place"])
                starts = range(0, t.room_for_sums, t.room_for_sums // t.slices)
                parts = (f.load(f.offset(first, dtype, s), dtype, self._lanes) for s in starts)
                e.bind({self._sum: functools.reduce(functools.partial(e.combine, "add"), parts)})
                for store in self._stores:
                    e.value(store.value)
        for known in cells:
            with f.block() as block:
                block.known = known
                e.store_all(self._stores, known["exists"])
