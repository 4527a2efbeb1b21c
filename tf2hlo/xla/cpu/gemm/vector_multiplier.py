"""Runs a micro-kernel of vector instructions on the tiles of a strip."""

from typing import NamedTuple

from tf2hlo.xla.codegen.llvm import POINTER, Function, Value, literal, vector_literal
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Scratch, Span
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel
from tf2hlo.xla.cpu.gemm.multiplier import Multiplier
from tf2hlo.xla.cpu.gemm.packing import TABLE_ROWS, GemmPacking
from tf2hlo.xla.cpu.gemm.plan import GemmPlan
from tf2hlo.xla.host.kernel import NEXT_WEIGHT_BYTES
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim

UNROLL = 4
_UNUSED = Value("poison", dtypes.S64)


class TileForm(NamedTuple):
    """What a tile's function is specialised to."""

    rows: int
    vectors: int
    a_step: int | None  # None takes the argument.
    b_step: int | None
    masked: bool
    unrolled: bool
    has_runs: bool  # More than one.


class TileArguments(NamedTuple):
    """For `c[row, column] (+)= sum over s, k of a[s][row][k * a_step] * b[s, k, column]`.

    Each k is a step: one group of the depth. Distances count elements.
    """

    a: Value  # A table with TABLE_ROWS pointers for each segment s.
    segments: Value
    steps: Value  # In each segment.
    b: Value
    c: Value
    c_row_step: Value
    accumulates: Value  # Whether `c` holds sums already.
    ahead: Value  # A tile-wide row to prefetch. Each unrolled trip takes the next.
    ahead_step: Value
    # Only some forms read the rest.
    a_step: Value = _UNUSED
    b_step: Value = _UNUSED
    columns: Value = _UNUSED  # That exist in `b`.
    # A run is summed from zero before it joins `c`. These are the most that it takes.
    run_segments: Value = _UNUSED
    run_steps: Value = _UNUSED


def sum_of_bytes(f: Function, start: Value, count: Value, lanes: int) -> Value:
    """Of signed ones, as an s32."""
    total, done = f.slot(literal(0, dtypes.S32, lanes)), f.slot(literal(0))

    def add(at: Value, mask: Value | None) -> None:
        loaded = f.masked_load(f.offset(start, dtypes.S8, at), dtypes.S8, mask, lanes)
        total.set(f.add(total.get(), f.int_cast(loaded, dtypes.S32)))

    with f.advance(done, f.add(count, 1 - lanes), lanes) as at:
        add(at, None)
    with f.advance(done, count, lanes) as at:
        left = f.int_cast(f.binary("sub", count, at), dtypes.S32)
        add(at, f.compare("slt", vector_literal(range(lanes), dtypes.S32), left))
    return f.call(f"llvm.vector.reduce.add.v{lanes}i32", dtypes.S32, 1, total.get())


class VectorMultiplier(Multiplier):
    def __init__(self, micro_kernel: MicroKernel, plan: GemmPlan, scratch: Scratch) -> None:
        super().__init__(micro_kernel, plan, scratch)
        self.packing = GemmPacking(plan, scratch)

    def pack_b(self, e: Callback) -> None:
        self.packing.pack_panels(e)

    def pack_a(self, e: Callback) -> None:
        self.packing.point_at_rows(e, e.strip)

    def multiply(self, e: Callback) -> None:
        self.multiply_rows(e, e.strip, e.sums)

    def multiply_rows(self, e: Callback, rows: Span, sums: Value) -> None:
        f, p, a_step = e.f, self.plan, self.packing.a_step
        known_a = a_step if isinstance(a_step, int) and a_step in (p.group, TABLE_ROWS) else None
        known_b = p.tile_columns * p.group if p.b_step is None else None
        sizes = {} if known_a else {"a_step": e.passed(a_step)}
        if p.b_step is not None:
            sizes["b_step"] = e.passed(p.b_step)
        if terms := p.run_terms:
            sizes["run_segments"] = e.passed(max(terms // p.step_block, 1))
            sizes["run_steps"] = e.passed(max(terms // p.group, 1))
        steps = f.binary("udiv", self.packing.padded(e, e.steps.length), p.group)
        of_a = e.in_scratch(self.packing.table), e.segments.length, steps
        heights, accumulates = self._heights(e, rows), e.accumulates()
        if self.micro_kernel.tile.bias:
            self._cancel_bias(e, rows, sums)
            accumulates = literal(True, dtypes.PRED)
        e.bind({p.segment: e.segments.start, p.step: e.steps.start})
        with f.loop(0, e.columns.length, p.tile_columns) as across:
            e.bind({p.column: f.add(e.columns.start, across)})
            b, left = self.packing.panel(e, across), f.binary("sub", e.columns.length, across)
            of_c = f.offset(sums, p.accumulator, across), e.passed(p.sums_step), accumulates
            ahead = self._read_ahead(e, rows, b)
            arguments = TileArguments(*of_a, b, *of_c, *ahead)._replace(**sizes)
            for vectors, masked, wide in self._widths(e, left):
                own = arguments._replace(columns=left) if masked else arguments
                for height, tall in heights:
                    unrolled = height == p.tile_rows and not masked
                    form = TileForm(
                        height, vectors, known_a, known_b, masked, unrolled, bool(terms)
                    )
                    chosen = f.all_of([tall, wide])
                    with f.when(chosen) if chosen else f.block():
                        f.call(self.micro_kernel.define(f.module, p.target, form), None, 1, *own)

    def _cancel_bias(self, e: Callback, rows: Span, sums: Value) -> None:
        """Starts each row's sums that far below their true start."""
        f, p = e.f, self.plan
        with f.loop(0, rows.length) as row:
            total = f.slot(literal(0, p.accumulator))
            with f.loop(0, e.segments.length) as segment:
                start = f.load(self.packing.table_entry(e, segment, row), POINTER)
                total.set(f.add(total.get(), sum_of_bytes(f, start, e.steps.length, p.lanes)))
            excess = f.binary("mul", total.get(), self.micro_kernel.tile.bias)
            with f.loop(0, e.columns.length, p.lanes) as column:
                place = f.offset(sums, p.accumulator, f.add(e.times(row, p.sums_step), column))
                before = f.select(e.accumulates(), f.load(place, p.accumulator, p.lanes), 0)
                f.store(f.binary("sub", before, excess), place)

    def _read_ahead(self, e: Callback, rows: Span, panel: Value) -> tuple[Value, Value]:
        """Where the micro-kernel prefetches, and its step.

        The first rows of tiles each fetch a part of the next block of `b`, so that memory is busy
        while the sums are. Weights are mostly too large for any cache.
        """
        f, p = e.f, self.plan
        row_step: Dim
        if p.prepacked or p.is_in_panels:
            start, row_step, column_step = panel, p.tile_columns, p.padded_depth
        elif self.packing.packs_b and p.b_row_step is not None:
            start, row_step, column_step = e.pointer(p.b.data, p.b.dtype), p.b_row_step, 1
        elif self.packing.packs_b and p.is_turned_whole:
            start, row_step = e.pointer(p.b.data, p.b.dtype), p.tile_columns
            column_step = p.step.extent
        else:
            return panel, literal(0)
        next_block = p.task_columns * column_step if p.whole_depth else p.depth_block * row_step
        number = f.binary("udiv", f.binary("sub", rows.start, e.block.first_row), p.tile_rows)
        part = e.times(number, p.depth_block // UNROLL * row_step)
        ahead = f.offset(start, p.b.dtype, f.add(part, e.passed(next_block)))
        wanted, step = f.compare("slt", number, UNROLL), e.passed(row_step * p.group)
        later, later_step = self._next_weights(e, rows) if p.is_shared else (panel, literal(0))
        return f.select(wanted, ahead, later), f.select(wanted, step, later_step)

    def _next_weights(self, e: Callback, rows: Span) -> tuple[Value, Value]:
        """The other tiles fetch the next kernel's weights, slowly, so that it starts on a cache."""
        f, p = e.f, self.plan
        strips = dims.maximum(dims.ceildiv(p.row.extent, p.tile_rows) - UNROLL, 1)
        tiles, depth = dims.ceildiv(p.column.extent, p.tile_columns), p.padded_depth
        trips = p.batch.extent * strips * tiles * depth // (UNROLL * p.group)
        elements = NEXT_WEIGHT_BYTES.dim // p.b.dtype.itemsize
        pace = dims.minimum(elements // dims.maximum(trips, 1), p.tile_columns * p.group // 2)
        strip = f.add(f.binary("udiv", rows.start, p.tile_rows), -UNROLL)
        strip = f.add(e.times(e.find(p.batch), strips), strip)
        tile = f.add(e.times(strip, tiles), f.binary("udiv", e.find(p.column), p.tile_columns))
        done = f.add(e.times(e.segments.start, p.padded_steps), e.steps.start)
        trip = f.binary("udiv", f.add(e.times(tile, depth), done), UNROLL * p.group)
        step = e.passed(pace)
        return f.offset(e.buffer(p.next_weights), p.b.dtype, f.binary("mul", trip, step)), step

    def _heights(self, e: Callback, rows: Span) -> list[tuple[int, Value | None]]:
        full, count = self.plan.tile_rows, self.plan.row.extent
        heights = {full, count % full or full} if isinstance(count, int) else range(1, full + 1)
        return [
            (h, e.f.compare("eq", rows.length, h) if len(heights) > 1 else None)
            for h in sorted(heights, reverse=True)
        ]

    def _widths(self, e: Callback, left: Value) -> list[tuple[int, bool, Value | None]]:
        f, p = e.f, self.plan
        over = p.column.extent % p.tile_columns
        vectors = -(-over // p.lanes) if isinstance(over, int) else p.vectors
        # Packed panels are padded, but a `b` that is read in place ends with its last column.
        masked = p.b_step is not None and over != vectors * p.lanes
        if over == 0 or (vectors, masked) == (p.vectors, False):
            return [(p.vectors, False, None)]
        if dims.at_least(p.tile_columns, p.column.extent):
            return [(vectors, masked, None)]
        whole, part = (f.compare(test, left, p.tile_columns) for test in ("sge", "slt"))
        return [(p.vectors, False, whole), (vectors, masked, part)]
