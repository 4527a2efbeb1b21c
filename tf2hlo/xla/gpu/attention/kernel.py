"""The kernels of an attention. Scores stay in registers, from their product to the next."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.attention import Sink
from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.elementwise.expr import node, post_order
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.indices import Variable
from tf2hlo.xla.codegen.llvm import Module, Value
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.codegen.script_values import writing_with
from tf2hlo.xla.gpu.attention.cells import AttentionEmitter, Cells, Known
from tf2hlo.xla.gpu.attention.form import STAGES, Part, Sweep, SweptForm, Tile
from tf2hlo.xla.gpu.attention.products import Lines, SweptOperand, Warp
from tf2hlo.xla.gpu.attention.sums import RowSums, RunningSoftmax, SinkSums
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import WARP, Launch, Plan
from tf2hlo.xla.gpu.gemm.operands import Factors, Operand
from tf2hlo.xla.gpu.gemm.stages import Stages, pipelined
from tf2hlo.xla.gpu.loops.group_emitter import index_dtype_for
from tf2hlo.xla.gpu.loops.schedule import trips_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation


def attention_plan(kernel: Computation, module: Module) -> Plan:
    form = SweptForm.of(kernel)
    launches = (_Kernel(form, part, len(kernel.parameters), module).emit() for part in form.parts)
    rows = form.batch.extent * form.rows
    return Plan(tuple(launches), tuple(rows * x.dtype.itemsize for x in form.row_values))


def _operand(kind: type[Operand], tile: Tile, over: Variable, lines: int) -> Operand:
    factors = Factors(
        lambda own, step: (tile.read(*own, *step),), [over.extent], [tile.width], tile.dtype
    )
    return kind(factors, lines, tile.padded_width, by_depth=True)


class _Kernel:
    """Its *rows* are what it keeps, even if those are the attention's columns."""

    def __init__(self, form: SweptForm, part: Part, first_result: int, module: Module) -> None:
        self.form, self.part, b = form, part, part.blocking
        self._buffers = {x.dot: first_result + number for number, x in enumerate(form.sinks)}
        self._trips = dims.ceildiv(part.swept.extent, b.step)
        self._strip = Variable(None, dims.ceildiv(part.kept.extent, b.kept))
        self._loops = [Loop(v, v.extent) for v in (form.batch, self._strip)]
        own_row = form.batch.dim * form.rows + form.row.dim
        self._saved = {
            x: Address(number, own_row)
            for number, x in enumerate(form.row_values, first_result + len(form.sinks))
        }
        self._kept = {
            x: _operand(Operand, x, part.kept, b.kept)
            for x in form.kept_tiles(part.sweeps, part.kept)
        }
        swept = (x for sweep in part.sweeps for x in form.swept_tiles(sweep, part.kept))
        self._swept = {
            x: _operand(SweptOperand, x, part.swept, b.step) for x in dict.fromkeys(swept)
        }
        roots = [x.matrix for x in form.sinks]
        roots += (y for x in (*self._kept.values(), *self._swept.values()) for y in x.elements)
        indices = [*access.indices_in(post_order(roots)), *(x.offset for x in form.sinks)]
        indices += own_row, form.row.extent, form.column.extent
        self.e = AttentionEmitter(module, b.warps * WARP, index_dtype_for(indices))
        self.e.is_rough = form.is_rough

    def emit(self) -> Launch:
        e, f, form, (kept, _, sweeps, b) = self.e, self.e.f, self.form, self.part
        with writing_with(e):
            e.place(self._loops, e.register("block"))
            self._warp = warp = Warp(e, b.own, b.step, form.dtype)
            first, self._rows = e.first_index(self._strip.dim * b.kept), list[Known]()
            overhangs, own = kept.extent % b.kept != 0, f.add(f.add(first, warp.first), warp.line)
            for down in range(0, b.own, 8):
                position, exists = e.within(f.add(own, down), kept.extent, overhangs)
                self._rows.append({kept: position, "has row": exists})
            self._lines = {}
            for tile, x in self._kept.items():
                self._lines[tile] = Lines(e.shared(x.byte_size), x.layout, tile.width)
                ends = overhangs, tile.width != tile.padded_width
                for store in x.fetch(e, self._lines[tile].start, first, e.first_index(0), ends):
                    store()
            threads.commit_copies()
            size = max(
                sum(self._swept[x].byte_size for x in form.swept_tiles(s, kept)) for s in sweeps
            )
            self._stages = Stages(e.shared(STAGES * size), STAGES, size)
            for sweep in sweeps:
                self._sweep(sweep)
            for row in self._rows if kept is form.row else ():
                with e.knowing(row):
                    stores = [access.Store(address, x) for x, address in self._saved.items()]
                    e.store_all(stores, row["has row"], f.compare("eq", warp.place, 0))
            threads.await_copies(0)  # With no columns, nothing has waited for the kept tiles.
        return e.finish("attention", trips_of(self._loops))

    def _sweep(self, sweep: Sweep) -> None:
        e, f, softmax = self.e, self.e.f, sweep.softmax
        if softmax is None:
            results = [x.results() for x in self._add_up(sweep, None)]
            threads.barrier()
        else:
            running = RunningSoftmax(self._warp, softmax, len(self._rows), self.form.is_rough)
            with f.forever() as end:
                results = [x.results() for x in self._add_up(sweep, running)]
                totals = [x for (x,) in results[sweep.reductions.index(softmax.total)]]
                unchecked: list[Value] = []
                for number, term in enumerate(sweep.terms):
                    power = softmax.power_of_total(term)
                    for _ in range(-(power or 0)):
                        results[number] = running.divided(results[number], totals)
                    unchecked += itertools.chain(*results[number]) if power is not None else ()
                running.leave_if_right(unchecked, totals, end)
            for row, maximum in zip(self._rows, running.maxima, strict=True):
                row[softmax.maximum] = [maximum.get()]
        for x, rows in zip(sweep.reductions, results, strict=False):
            for row, (total,) in zip(self._rows, rows, strict=True):
                with e.knowing(row):
                    row[x] = [e.combine(x.data.op, e.value(x.args[0]), total)]
        for sink, rows in zip(sweep.sinks, results[len(sweep.reductions) :], strict=True):
            self._store(sink, rows)

    def _add_up(self, sweep: Sweep, running: RunningSoftmax | None) -> list[RowSums | SinkSums]:
        e, f, form, warp = self.e, self.e.f, self.form, self._warp
        (kept, swept, _, b), trips = self.part, self._trips
        reductions = [RowSums(warp, x, b, trips) for x in sweep.reductions]
        sinks = [SinkSums(warp, form, x, b, trips) for x in sweep.sinks]
        operands = {x: self._swept[x] for x in form.swept_tiles(sweep, kept)}
        loaded = {
            x: access.load_from(at, x.dtype) for x, at in self._saved.items() if swept is form.row
        }

        def lines_in(stage: Value) -> dict[Tile, Lines]:
            starts = itertools.accumulate((x.byte_size for x in operands.values()), initial=0)
            return {
                tile: Lines(f.offset(stage, dtypes.U8, start), x.layout, tile.width)
                for (tile, x), start in zip(operands.items(), starts, strict=False)
            }

        def fetch(trip: Value, stage: Value, may_overrun: bool) -> Iterator[Callable[[], None]]:
            first, zero = f.binary("mul", trip, b.step), e.first_index(0)
            for tile, lines in lines_in(stage).items():
                ends = may_overrun or swept.extent % b.step != 0, tile.width != tile.padded_width
                yield from operands[tile].fetch(e, lines.start, first, zero, ends)

        def work(trip: Value, stage: Value) -> None:
            lines, scores = lines_in(stage), {}
            for x in form.sources_of(sweep):
                left, right = form.tiles_of(x, kept)
                on_tensor_cores = form.on_tensor_cores(x.dot)
                scores[x.value] = warp.scores(self._lines[left], lines[right], on_tensor_cores)
            first = e.multiply_add(trip, b.step, f.binary("mul", warp.place, 4))
            cells = Cells(e, self._rows, swept, first, b.step, scores, loaded)
            if running and sweep.softmax:
                factors = running.advance(cells)
                for sums in everything:
                    if sweep.softmax.power_of_total(sums.term) is not None:
                        sums.scale(factors)
            for reduction in reductions:
                reduction.add(cells)
            for sink in sinks:
                sink.add(cells, lines[form.tile_of(sink.sink)])

        everything: list[RowSums | SinkSums] = [*reductions, *sinks]
        pipelined(e, self._stages, trips, operands.values(), fetch, work)
        return everything

    def _store(self, sink: Sink, rows: Sequence[Sequence[Value]]) -> None:
        e, f, feature = self.e, self.e.f, sink.feature
        total = node("state", self.form.dtype, (), feature, frozenset([feature]))
        (value,) = contraction_of(sink.dot).rounded((total,))
        stores = [access.Store(Address(self._buffers[sink.dot], sink.offset), value)]
        width, lanes = self.form.tile_of(sink).width, 2 if feature.extent % 2 == 0 else 1
        for row, pairs in zip(self._rows, rows, strict=True):
            for start, lane in itertools.product(range(0, width, 8), range(0, 2, lanes)):
                position = e.multiply_add(self._warp.place, 2, start + lane)
                position, exists = e.within(position, width - lanes + 1, start + 8 > width)
                own = f.shuffle(pairs[start // 8], None, range(lane, lane + lanes))
                with e.knowing(row), f.block():
                    e.bind(
                        {feature: position, total: own}, Lanes(feature, 2) if lanes > 1 else None
                    )
                    e.store_all(stores, row["has row"], exists)
