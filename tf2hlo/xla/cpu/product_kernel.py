"""Kernels for a tiled dot or convolution, with the element-wise work that follows it.

A task is a block of rows and columns. For each block of the depth it packs `b` into panels, then
runs the micro-kernel along each strip of rows. The epilogue finishes a strip while it is in the
first-level cache.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.contraction import Product
from tf2hlo.xla.codegen.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import Loops, Variable, reshape_index, stride_of, unravel
from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, Value, literal
from tf2hlo.xla.codegen.nests import dims_of, result_stores, results_of
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.cpu import loop_plan
from tf2hlo.xla.cpu.kernel import KERNEL_PARAMETERS, Kernel, sharable_buffers
from tf2hlo.xla.cpu.loop_kernel import emit_stores
from tf2hlo.xla.cpu.loop_plan import Loop
from tf2hlo.xla.cpu.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.product_plan import ProductPlan
from tf2hlo.xla.cpu.target import Target
from tf2hlo.xla.cpu.vector_loops import SCRATCH, VectorEmitter
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim

_SUMS = -1  # The buffer number of the strip that the epilogue reads.
_PREFETCHED_ROWS = 8


class Span(NamedTuple):
    start: Value
    stop: Value
    count: Value


def emit_product_kernel(
    kernel: Computation, product: Product, module: Module, target: Target, threads: int
) -> Kernel:
    return _ProductKernel(kernel, product, module, target, threads).emit()


class _ProductKernel:
    def __init__(
        self, kernel: Computation, x: Product, module: Module, target: Target, threads: int
    ) -> None:
        self.f = Function(module, KERNEL_PARAMETERS)
        self.e = e = VectorEmitter(self.f, target)
        reader = Reader(Loops(), kernel.parameters)
        self.plan = p = ProductPlan(x, reader.at(), target, threads)
        total = access.load_from(Address(_SUMS, p.column.dim), p.dtype)
        reader.given[x] = p.contraction.rounded((total,))
        root = dims_of(results_of(kernel)[0])
        index = reshape_index(p.contraction.join(*p.index), x.shape.dims, root)
        self.stores = result_stores(kernel, reader, index)
        self.shares = sharable_buffers(self.stores, len(kernel.parameters), [p.a, p.b])
        item = p.dtype.itemsize
        self.panel_depth = p.depth_block + p.lanes  # Room for the end of a transposed block.
        self.sums_step = p.column_block + p.lanes
        self.panels = e.scratch(
            0 if p.b_step is not None else self.panel_depth * p.column_block * item
        )
        self.sums = e.scratch(
            (p.tile_rows if p.whole_depth else p.row_block) * self.sums_step * item
        )
        self.table = e.scratch(p.segment_block * p.tile_rows * 8)
        self.copied_a = e.scratch(
            (p.depth_block * p.tile_rows + p.lanes) * item if p.a_step is None else 0
        )

    def emit(self) -> Kernel:
        f, e, p = self.f, self.e, self.plan
        counts = [p.batch.extent, p.column_blocks, p.row_blocks]
        task = Variable(None, dims.product(counts))
        with f.loop(*f.parameters[2:4]) as position:
            e.bind({task: position})
            batch, column_block, row_block = map(e.first_index, unravel(task.dim, counts))
            e.bind({p.batch: batch})
            columns = self._span(
                f.binary("mul", column_block, p.column_block), p.column_block, p.column
            )
            rows = self._span(f.binary("mul", row_block, p.row_block), p.row_block, p.row)
            if p.whole_depth:
                segments, steps = (self._span(literal(0), 2**62, v) for v in (p.segment, p.step))
                self._pack_unless_packed(
                    e.first_index(task.dim // p.row_blocks + 1), columns, segments, steps
                )
                self._strips(rows, columns, segments, steps, None, None)
            else:
                self._depth_blocks(rows, columns)
        sizes = tuple(symbol.dim for symbol in e.symbols)
        symbol = f.module.define(f, "product")
        return Kernel(symbol, sizes, task.extent, p.work, e.scratch_bytes, self.shares)

    def _span(self, start: Value, block: int, variable: Variable) -> Span:
        f = self.f
        stop = f.intrinsic("smin", f.add(start, block), self.e.first_index(variable.extent))
        return Span(start, stop, f.binary("sub", stop, start))

    @contextlib.contextmanager
    def _each(self, variable: Variable, span: Span) -> Iterator[Value]:
        """Binds a variable to each place in a span, and gives the count from its start."""
        with self.f.loop(0, span.count) as place:
            self.e.bind({variable: self.f.add(span.start, place)})
            yield place

    def _depth_blocks(self, rows: Span, columns: Span) -> None:
        f, e, p = self.f, self.e, self.plan
        # An empty depth still takes one block, which stores zeros.
        segment_count, length = (
            e.first_index(dims.maximum(v.extent, 1)) for v in (p.segment, p.step)
        )
        with (
            f.loop(0, segment_count, p.segment_block) as segment,
            f.loop(0, length, p.step_block) as step,
        ):
            segments = self._span(segment, p.segment_block, p.segment)
            steps = self._span(step, p.step_block, p.step)
            last = f.all_of(
                [
                    f.compare("sge", f.add(segment, p.segment_block), segment_count),
                    f.compare("sge", f.add(step, p.step_block), length),
                ]
            )
            self._pack(columns, segments, steps)
            self._strips(
                rows,
                columns,
                segments,
                steps,
                f.compare("ne", f.binary("or", segment, step), 0),
                last,
            )

    # Packing

    def _pack_unless_packed(self, tag: Value, columns: Span, segments: Span, steps: Span) -> None:
        f, held = self.f, self.f.parameters[SCRATCH]
        with f.when(f.compare("ne", f.load(held, dtypes.S64), tag)):
            f.store(tag, held)
            self._pack(columns, segments, steps)

    def _pack(self, columns: Span, segments: Span, steps: Span) -> None:
        """Each panel holds one tile's columns, a whole row after another."""
        f, e, p = self.f, self.e, self.plan
        if p.b_step is not None:
            return
        source = _source_load(p.b)
        by_column = stride_of(source.data.offset, p.column) if source is not None else None
        with self._each(p.segment, segments) as segment:
            first_row = f.binary("mul", segment, steps.count)
            if source is not None and by_column != 1 and stride_of(source.data.offset, p.step) == 1:
                self._pack_transposed(columns, steps, first_row)
                return
            with self._each(p.step, steps) as step:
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
        with f.loop(0, columns.count, width) as across:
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

    # Strips

    def _strips(
        self,
        rows: Span,
        columns: Span,
        segments: Span,
        steps: Span,
        adds: Value | None,
        last: Value | None,
    ) -> None:
        f, p = self.f, self.plan
        with f.loop(rows.start, rows.stop, p.tile_rows) as first:
            strip = self._span(first, p.tile_rows, p.row)
            waiting = (
                0
                if p.whole_depth
                else f.binary("mul", f.binary("sub", first, rows.start), self.sums_step)
            )
            sums = f.offset(self.sums, p.dtype, waiting)
            self._point_at_rows(strip, segments, steps)
            self._tiles(strip, columns, segments, steps, sums, adds or literal(False, dtypes.PRED))
            with f.when(last) if last else f.block():
                self._epilogue(strip, columns, sums)

    def _point_at_rows(self, strip: Span, segments: Span, steps: Span) -> None:
        f, e, p = self.f, self.e, self.plan
        with self._each(p.row, strip) as row, self._each(p.segment, segments) as segment:
            entry = f.add(f.binary("mul", segment, p.tile_rows), row)
            if p.a_step is None:
                pointer = f.offset(
                    self.copied_a,
                    p.dtype,
                    f.binary(
                        "mul", f.add(f.binary("mul", row, p.segment_block), segment), p.step_block
                    ),
                )

                def body() -> None:
                    along = f.binary("sub", e.find(p.step), steps.start)
                    f.store(e.spread(p.a, width), f.offset(pointer, p.dtype, along))

                width = min(p.lanes, 8)
                e.vector_loop(Loop(p.step, p.step.extent), width, [p.a], body, steps[:2])
            else:
                e.bind({p.step: steps.start})
                pointer = e.pointer(p.a.data, p.dtype)
                if inside := e.holds(p.a.data.guard):
                    zeros = f.module.table(bytes(p.step_block * p.dtype.itemsize))
                    pointer = f.select(inside, pointer, zeros)
            f.store(pointer, f.offset(self.table, POINTER, entry))

    def _tiles(
        self, strip: Span, columns: Span, segments: Span, steps: Span, sums: Value, adds: Value
    ) -> None:
        f, e, p = self.f, self.e, self.plan
        a_step: Dim = 1 if p.a_step is None else p.a_step
        with f.loop(0, columns.count, p.tile_columns) as across:
            if p.b_step is None:
                b, b_step = (
                    f.offset(self.panels, p.dtype, f.binary("mul", across, self.panel_depth)),
                    p.tile_columns,
                )
            else:
                e.bind(
                    {
                        p.segment: segments.start,
                        p.step: steps.start,
                        p.column: f.add(columns.start, across),
                    }
                )
                b, b_step = e.pointer(p.b.data, p.dtype), p.b_step
            left = f.binary("sub", columns.count, across)
            arguments = (
                *(self.table, segments.count, steps.count, e.first_index(a_step)),
                *(
                    b,
                    e.first_index(b_step),
                    f.offset(sums, p.dtype, across),
                    literal(self.sums_step),
                ),
                *(adds, left),
            )
            for height, tall in self._heights(strip):
                for vectors, masked, wide in self._widths(left):
                    known_a = 1 if a_step == 1 else None
                    known_b = p.tile_columns if p.b_step is None else None
                    tile = MicroKernel(
                        p.dtype, p.lanes, height, vectors, p.tile_rows, known_a, known_b, masked
                    )
                    chosen = f.all_of([tall, wide])
                    with f.when(chosen) if chosen else f.block():
                        f.call(f.module.shared(tile, tile.define), None, 1, *arguments)

    def _heights(self, strip: Span) -> list[tuple[int, Value | None]]:
        full, rows = self.plan.tile_rows, self.plan.row.extent
        heights = {full, rows % full or full} if isinstance(rows, int) else range(1, full + 1)
        return [
            (h, self.f.compare("eq", strip.count, h) if len(heights) > 1 else None) for h in heights
        ]

    def _widths(self, left: Value) -> list[tuple[int, bool, Value | None]]:
        f, p = self.f, self.plan
        over = p.column.extent % p.tile_columns
        vectors = -(-over // p.lanes) if isinstance(over, int) else p.vectors
        masked = p.b_step is not None and over % p.lanes != 0
        if over == 0 or (vectors, masked) == (p.vectors, False):
            return [(p.vectors, False, None)]
        if dims.at_least(p.tile_columns, p.column.extent):
            return [(vectors, masked, None)]
        whole, part = (f.compare(test, left, p.tile_columns) for test in ("sge", "slt"))
        return [(p.vectors, False, whole), (vectors, masked, part)]

    def _epilogue(self, strip: Span, columns: Span, sums: Value) -> None:
        f, e, p = self.f, self.e, self.plan
        loop, roots = Loop(p.column, p.column.extent), [store.value for store in self.stores]
        lanes = loop_plan.lane_count(roots, loop, e.target)
        while p.column_block % lanes:
            lanes //= 2
        with self._each(p.row, strip) as row:
            start = f.binary("sub", f.binary("mul", row, self.sums_step), columns.start)
            e.local_buffers[_SUMS] = f.offset(sums, p.dtype, start)
            e.vector_loop(loop, lanes, roots, lambda: emit_stores(e, self.stores), columns[:2])


def _source_load(factor: Expr) -> Expr | None:
    """The one unguarded load that a factor converts, if it is that simple."""
    loads = [x for x in post_order([factor]) if x.op == "load"]
    return loads[0] if len(loads) == 1 and not loads[0].data.guard else None


def transposed(f: Function, vectors: list[Value]) -> list[Value]:
    """Swaps the off-diagonal blocks of a square, at each block size in turn."""
    size, rows, distance = len(vectors), list(vectors), 1
    while distance < size:
        lower = [size + j - distance if j & distance else j for j in range(size)]
        upper = [size + j if j & distance else j + distance for j in range(size)]
        for i in range(size):
            if not i & distance:
                pair = rows[i], rows[i + distance]
                rows[i], rows[i + distance] = f.shuffle(*pair, lower), f.shuffle(*pair, upper)
        distance *= 2
    return rows
