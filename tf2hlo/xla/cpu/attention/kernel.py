"""The kernel of an attention. A task takes one strip of rows, or several if a sink sums over them.

For each strip, the sources fill matrices, one loop nest turns those into the sinks' matrices, and
the sinks multiply. A block is skipped only where that cannot change a result.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen import access, loop_analysis
from tf2hlo.xla.codegen.access import Address, Nest, Store
from tf2hlo.xla.codegen.attention import Sink, Source
from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.indices import Variable
from tf2hlo.xla.codegen.llvm import Function, Module, Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.attention.form import BLOCK_COLUMNS, TILE_HEIGHTS, StripForm
from tf2hlo.xla.cpu.attention.matrices import Matrix, Sums, Tiles, in_any_row, new_matrix
from tf2hlo.xla.cpu.loops.kernel import emit_nest
from tf2hlo.xla.cpu.loops.vector_emitter import SCRATCH, VectorEmitter
from tf2hlo.xla.cpu.machine.target import KERNEL_PARAMETERS, Target
from tf2hlo.xla.host.kernel import Kernel
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import PRED, S64
from tf2hlo.xla.ir.instructions.internal import Addends
from tf2hlo.xla.options import options

_YES, _NO = literal(True, PRED), literal(False, PRED)


def attention_kernel(kernel: Computation, module: Module, target: Target) -> Kernel:
    form = StripForm.of(kernel)
    e = _Emitter(Function(module, KERNEL_PARAMETERS), target, form)
    addends = [x.count for x in kernel.root.operands if isinstance(x, Addends)]
    shares = addends[0] if addends else dims.ceildiv(form.rows, form.strip_rows)
    share = Variable(form.batch, shares)
    sources = [_SourceProduct(e, source) for source in form.sources]
    stores = e.matrix_stores()
    sinks = [
        (_SumOverRows if sink.sums_rows else _SumOverColumns)(
            e, sink, e.matrices[stores[sink.matrix].address.buffer], number, share
        )
        for number, sink in enumerate(form.sinks, len(kernel.parameters))
    ]
    _emit_tasks(e, share, sources, Nest([form.row, form.column], list(stores.values())), sinks)
    depth = sum(x.depth.extent for x in form.sources) + sum(x.feature.extent for x in form.sinks)
    cycles = depth + loop_analysis.cycles(stores, form.column)
    # Tiles compute whole blocks, which matters for short sequences.
    columns = dims.ceildiv(form.column.extent, BLOCK_COLUMNS) * BLOCK_COLUMNS
    elements = form.batch.extent * form.rows * columns
    return Kernel(
        module.define(e.f, "attention"),
        tuple(symbol.dim for symbol in e.symbols),
        form.batch.extent * shares,
        elements * cycles // (2 * target.lanes(form.dtype)),
        e.scratch_bytes,
    )


def _emit_tasks(
    e: _Emitter, share: Variable, sources: Sequence[_Product], rows: Nest, sinks: Sequence[_Product]
) -> None:
    """The scratch memory starts with the tag of the member of the batch whose copies it holds."""
    f, form, products = e.f, e.form, [*sources, *sinks]
    shares, held = e.first_index(share.extent), f.parameters[SCRATCH]
    with f.loop(*f.parameters[2:4]) as task, contextlib.ExitStack() as ending:
        batch, own = f.binary("udiv", task, shares), f.binary("urem", task, shares)
        e.bind({form.batch: batch, share: own})
        with f.when(f.compare("ne", f.load(held, S64), tag := f.add(batch, 1))):
            f.store(tag, held)
            for product in products:
                product.start_member()
        for product in products:
            product.start_task(ending)
        # Shares take turns, since a causal mask leaves later rows more work.
        start, step = (f.binary("mul", x, form.strip_rows) for x in (own, shares))
        with f.loop(start, e.first_index(form.rows), step) as first:
            e.bind({form.first: first})
            for product in sources:
                product.multiply_strip()
            emit_nest(e, rows)
            for product in sinks:
                product.multiply_strip()


class _Emitter(VectorEmitter):
    def __init__(self, f: Function, target: Target, form: StripForm) -> None:
        super().__init__(f, target)
        self.form, self.matrices = form, dict[int, Matrix]()
        self.strip_room = form.strip_rows + -form.strip_rows % TILE_HEIGHTS
        self._numbers = itertools.count(-(1 << 20), -1)  # Below those of the sources.

    def local(self, rows: Dim, pitch: Dim, buffer: int | None = None) -> int:
        """A new matrix's number as a buffer."""
        buffer = buffer or next(self._numbers)
        matrix = self.matrices[buffer] = new_matrix(self, self.form.dtype, rows, pitch)
        self.local_buffers[buffer] = matrix.start
        return buffer

    def address(self, buffer: int, row: Variable, column: Variable) -> Address:
        down, across = (0 if x.extent == 1 else x.dim for x in (row, column))
        return Address(buffer, down * self.matrices[buffer].row_step + across)

    def copy(self, x: Expr, buffer: int, row: Variable, column: Variable) -> None:
        emit_nest(self, Nest([row, column], [Store(self.address(buffer, row, column), x)]))

    def matrix_stores(self) -> dict[Expr, Store]:
        """The sinks' matrices take the places of the sources'."""
        form, free = self.form, [source.value.data.buffer for source in self.form.sources]
        return {
            x: Store(
                form.in_matrix(free.pop() if free else self.local(self.strip_room, form.pitch)), x
            )
            for x in dict.fromkeys(sink.matrix for sink in form.sinks)
        }

    @property
    def strip_length(self) -> Value:
        return self.first_index(self.form.row.extent)

    def left_of(self, start: Value, extent: Dim, most: int) -> Value:
        return self.f.intrinsic("smin", self.f.binary("sub", self.first_index(extent), start), most)


class _Product:
    def start_member(self) -> None:
        """Copies what all strips of one member of the batch read."""

    def start_task(self, ending: contextlib.ExitStack) -> None: ...

    def multiply_strip(self) -> None:
        raise NotImplementedError


class _SourceProduct(_Product):
    def __init__(self, e: _Emitter, source: Source) -> None:
        self.e, self.source, form, depth = e, source, e.form, source.depth.extent
        self.tiles = Tiles(e, form.dtype, BLOCK_COLUMNS)
        self.left, self.right = e.local(e.strip_room, depth), e.local(depth, form.pitch)
        self.result = e.matrices[e.local(e.strip_room, form.pitch, source.value.data.buffer)]

    def start_member(self) -> None:
        depth, column = self.source.depth, self.e.form.column
        self.e.copy(self.source.right(column.dim, depth.dim), self.right, depth, column)

    def multiply_strip(self) -> None:
        e, f, depth = self.e, self.e.f, self.source.depth
        e.copy(self.source.left(e.form.row.dim, depth.dim), self.left, e.form.row, depth)
        if dims.at_least(options().run_terms + options().runs_per_carry, depth.extent):
            self._multiply(literal(0), e.first_index(depth.extent), _NO)
            return
        sums = Sums(e, self.result, e.strip_room, dims.ceildiv(depth.extent, BLOCK_COLUMNS))
        with sums.summing() as end_run, f.loop(0, e.first_index(depth.extent), BLOCK_COLUMNS) as k:
            self._multiply(k, e.left_of(k, depth.extent, BLOCK_COLUMNS), _YES)
            end_run()

    def _multiply(self, step: Value, steps: Value, adds: Value) -> None:
        e, f, columns = self.e, self.e.f, self.e.form.column.extent
        a, mask = e.matrices[self.left].at(e, 0, step), e.form.where_needed(self.source)
        with f.loop(0, e.first_index(columns), BLOCK_COLUMNS) as start:
            count = e.left_of(start, columns, BLOCK_COLUMNS)
            with f.block() if mask is None else f.when(self._is_needed(mask, start, count)):
                b, c = e.matrices[self.right].at(e, step, start), self.result.at(e, 0, start)
                self.tiles.multiply(a, b, c, (e.strip_length, steps, count), adds)

    def _is_needed(self, mask: Expr, start: Value, count: Value) -> Value:
        e, f, form = self.e, self.e.f, self.e.form
        lanes, loop = e.target.lanes(form.dtype), Loop(form.column, form.column.extent)

        def test(row: Value) -> Value:
            e.bind({form.row: row})
            found = f.slot(literal(False, PRED, lanes))

            def look() -> None:
                here = f.all_of([e.spread(mask, lanes), e.lanes.mask if e.lanes else None])
                found.set(f.binary("or", found.get(), here or 0))

            e.vector_loop(loop, lanes, [mask], look, (start, f.add(start, count)))
            return found.get()

        return in_any_row(e, e.strip_length, test)


class _SinkProduct(_Product):
    """The sums have a row for each value of `kept`, and `other` has one for each of `summed`."""

    def __init__(
        self, e: _Emitter, sink: Sink, matrix: Matrix, result: int, share: Variable
    ) -> None:
        self.e, self.sink, self.matrix, form = e, sink, matrix, e.form
        self.tiles = Tiles(e, form.dtype, sink.feature.extent)
        order = -1 if sink.sums_rows else 1
        self.kept, self.summed = (form.row, form.column)[::order]
        room = (e.strip_room, form.pitch)[::order]
        self.total, self.other = (e.local(rows, self.tiles.width) for rows in room)
        runs = dims.ceildiv(form.column.extent, BLOCK_COLUMNS)
        if sink.sums_rows:
            runs = dims.ceildiv(form.rows, form.strip_rows * share.extent)
        self.sums = Sums(e, e.matrices[self.total], room[0], runs)
        self.is_finite = e.scratch(1)  # Of `other`. Zero times anything else would be NaN.
        addend = share.dim * sink.dot.shape.size if sink.sums_rows else 0
        self.address = Address(result, addend + sink.offset)

    def copy_other(self) -> None:
        e, f, feature, dtype = self.e, self.e.f, self.sink.feature, self.e.form.dtype
        e.copy(self.sink.other(self.summed.dim, feature.dim), self.other, self.summed, feature)
        copied = access.load_from(e.address(self.other, self.summed, feature), dtype)
        lanes, loop = e.target.lanes(dtype), Loop(feature, feature.extent)
        found = f.slot(literal(False, PRED, lanes))

        def look() -> None:
            found.set(f.binary("or", found.get(), f.is_not_finite(e.spread(copied, lanes))))

        with e.scalar_loops([Loop(self.summed, self.summed.extent)]):
            e.vector_loop(loop, lanes, [], look)
        f.store(f.binary("xor", f.any_lane(found.get()), True), self.is_finite)

    def adds_something(self, start: Value, count: int) -> Value:
        """For a block of the matrix's columns."""
        e, f = self.e, self.e.f

        def test(row: Value) -> Value:
            block = f.load(self.matrix.at(e, row, start).start, self.matrix.dtype, count)
            return f.compare("une", block, 0)

        return f.select(f.load(self.is_finite, PRED), in_any_row(e, e.strip_length, test), _YES)

    def store_sums(self) -> None:
        e, feature = self.e, self.sink.feature
        total = access.load_from(e.address(self.total, self.kept, feature), e.form.dtype)
        (value,) = contraction_of(self.sink.dot).rounded((total,))
        emit_nest(e, Nest([self.kept, feature], [Store(self.address, value)]))


class _SumOverColumns(_SinkProduct):
    def start_member(self) -> None:
        self.copy_other()

    def multiply_strip(self) -> None:
        e, f, columns = self.e, self.e.f, self.e.form.column.extent
        with (
            self.sums.summing() as end_run,
            f.loop(0, e.first_index(columns), BLOCK_COLUMNS) as start,
        ):
            with f.when(self.adds_something(start, BLOCK_COLUMNS)):
                a, b = self.matrix.at(e, 0, start), e.matrices[self.other].at(e, start)
                steps, width = e.left_of(start, columns, BLOCK_COLUMNS), self.tiles.width
                sizes = e.strip_length, steps, e.first_index(width)
                self.tiles.multiply(a, b, self.sums.matrix, sizes, _YES)
            end_run()
        self.store_sums()


class _SumOverRows(_SinkProduct):
    _end_run: Callable[[], None]

    def start_task(self, ending: contextlib.ExitStack) -> None:
        ending.callback(self.store_sums)
        self._end_run = ending.enter_context(self.sums.summing())

    def multiply_strip(self) -> None:
        e, f, columns, block = self.e, self.e.f, self.e.form.column.extent, 2 * TILE_HEIGHTS
        self.copy_other()
        with (
            f.loop(0, e.first_index(columns), block) as start,
            f.when(self.adds_something(start, block)),
        ):
            a, c = self.matrix.turned.at(e, start), self.sums.matrix.at(e, start)
            sizes = (
                e.left_of(start, columns, block),
                e.strip_length,
                e.first_index(self.tiles.width),
            )
            self.tiles.multiply(a, e.matrices[self.other], c, sizes, _YES)
        self._end_run()
