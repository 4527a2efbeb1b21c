"""Loop nests that read across the rows of an array. They go tile by tile, turning each first."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen import loop_analysis
from tf2hlo.xla.codegen.access import Nest
from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import Loops, estimate, stride_of, unravel
from tf2hlo.xla.codegen.llvm import Function, Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.loops import loop_plan
from tf2hlo.xla.cpu.loops.interleaving import SHUFFLED_STRIDE
from tf2hlo.xla.cpu.loops.vector_emitter import VectorEmitter, emit_stores
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.options import options

_SQUARE = 8
_GAP = 16  # Rows a power of two apart would crowd a few sets of the cache.
_MOST_TILES = 3

Part = tuple[Value, Value]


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


def crosswise_loads(nest: Nest, loops: Sequence[Loop]) -> tuple[Loop, list[Expr]] | None:
    """An outer loop, and the loads that are consecutive along it but far apart along the last."""
    everything = post_order(nest.roots())
    if len(loops) < 2 or nest.serial or loop_analysis.reductions_in(everything):
        return None
    *outer, last = loops
    elements = estimate(dims.product(loop.extent for loop in loops))
    if elements < options().tiled_transpose_elements or estimate(last.extent) <= SHUFFLED_STRIDE:
        return None
    scattered = [
        x
        for x in everything
        if x.op == "load" and x.dtype != dtypes.PRED and not x.args and _is_far(x, last)
    ]
    for loop in reversed(outer):
        loads = [x for x in scattered if stride_of(x.data.offset, loop.variable) == 1]
        if loads and estimate(loop.extent) > SHUFFLED_STRIDE:
            return loop, loads[:_MOST_TILES]
    return None


def _is_far(load: Expr, loop: Loop) -> bool:
    stride = stride_of(load.data.offset, loop.variable)
    return stride is not None and abs(estimate(stride)) > SHUFFLED_STRIDE


class TiledNest:
    """A task is one tile. Its `rows` are the loop along which the `loads` are consecutive."""

    def __init__(
        self, nest: Nest, loops: Sequence[Loop], rows: Loop, loads: list[Expr], target: Target
    ) -> None:
        self.nest, self.rows, self.columns, self.loads = nest, rows, loops[-1], loads
        self.outer = [loop for loop in loops[:-1] if loop is not rows]
        width = self.columns.extent
        tile_elements, self.width = options().transpose_tile
        self.lanes = min(loop_plan.lane_count(nest.roots(), self.columns, target), self.width)
        if isinstance(width, int):
            self.width = min(self.width, -(-width // _SQUARE) * _SQUARE)
        self.height = tile_elements // self.width // _SQUARE * _SQUARE
        self.pitch = self.width + _GAP
        self.counts = [
            *(loop.extent for loop in self.outer),
            dims.ceildiv(rows.extent, self.height),
            dims.ceildiv(self.columns.extent, self.width),
        ]
        self.tasks = dims.product(self.counts)
        cycles = loop_analysis.cycles(nest.roots(), self.columns.variable) + 16 * len(loads)
        self.work = dims.product(loop.extent for loop in loops) * cycles // 16

    def emit_tasks(self, e: VectorEmitter, begin: Value, end: Value) -> None:
        f, columns = e.f, self.columns
        e.kept = frozenset(self.loads)
        area = self.height * self.pitch + self.lanes  # The last vector may reach further.
        tiles = {x: e.scratch(area * x.dtype.itemsize) for x in self.loads}
        (task,), _ = Loops().nest([dims.maximum(self.tasks, 2)])
        with f.loop(begin, end) as position:
            e.bind({task: position})
            *places, row_tile, column_tile = map(e.first_index, unravel(task.dim, self.counts))
            for loop, place in zip(self.outer, places, strict=True):
                e.enter(loop, place)
            down = _part(e, self.rows, row_tile, self.height)
            across = _part(e, columns, column_tile, self.width)

            def place_in(x: Expr, row: Value, column: Value) -> Value:
                rows_before = f.binary("mul", f.binary("sub", row, down[0]), self.pitch)
                offset = f.add(rows_before, f.binary("sub", column, across[0]))
                return f.offset(tiles[x], x.dtype, offset)

            self._fill_tiles(e, down, across, place_in)
            with f.loop(*down) as row:
                e.enter(self.rows, row)
                for x in self.loads:
                    e.keep_row(x, place_in(x, row, literal(0)), columns.variable)
                stores, roots = self.nest.stores, self.nest.roots()
                addresses = [store.address for store in stores]
                e.vector_loop(
                    columns, self.lanes, roots, lambda: emit_stores(e, stores), across, addresses
                )

    def _fill_tiles(
        self, e: VectorEmitter, down: Part, across: Part, place_in: Callable[..., Value]
    ) -> None:
        f = e.f
        with f.loop(*across, _SQUARE) as first:
            last = f.add(across[1], -1)
            columns = [f.intrinsic("smin", f.add(first, i), last) for i in range(_SQUARE)]

            def read(x: Expr, column: Value) -> Value:
                with f.block():
                    e.enter(self.columns, column)
                    return e.spread(x, _SQUARE)

            def turn_squares() -> None:
                for x in self.loads:
                    corner = place_in(x, e.find(self.rows.variable), first)
                    for i, row in enumerate(transposed(f, [read(x, c) for c in columns])):
                        f.store(row, f.offset(corner, x.dtype, i * self.pitch))

            e.vector_loop(self.rows, _SQUARE, [], turn_squares, down)


def _part(e: VectorEmitter, loop: Loop, number: Value, size: int) -> Part:
    start = e.f.binary("mul", number, size)
    return start, e.f.intrinsic("smin", e.f.add(start, size), e.first_index(loop.extent))
