"""Plans an attention as sweeps. A block keeps some rows and sweeps the columns, or the reverse.

Each sweep computes the scores again. The first launch keeps rows, for the reductions and for the
sinks that sum over columns. The second keeps columns, so no sum needs atomics.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen.access import Guard
from tf2hlo.xla.codegen.accumulation import can_drift
from tf2hlo.xla.codegen.attention import AttentionForm, Misfit, Side, Sink, Source
from tf2hlo.xla.codegen.elementwise.conversion import store, widen
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr, node, post_order
from tf2hlo.xla.codegen.indices import Index, Variable, estimate
from tf2hlo.xla.codegen.loop_analysis import reductions_in
from tf2hlo.xla.gpu.attention.softmax import Softmax, find_softmax
from tf2hlo.xla.gpu.codegen.kernel import WARP, most_shared_bytes
from tf2hlo.xla.gpu.gemm.operands import QUAD, pitch_of
from tf2hlo.xla.gpu.gemm.tensor_cores import (
    FRAGMENT_SIDE,
    factor_dtype_of,
    is_rough,
    uses_tensor_cores,
)
from tf2hlo.xla.gpu.gemm.tiling import MOST_SUM_REGISTERS, SHARED_BYTES_OF_TWO
from tf2hlo.xla.gpu.loops.schedule import generous
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options

STAGES = 2
_MOST_REGISTERS = 176  # For sums and scores. Addresses and the work on elements need the rest.
_DRAW_REGISTERS = 56  # For Philox's keys and state.
_BOUND_REGISTERS = 72  # Where a length is odd or unknown, each element has its own bound and place.


class Tile(NamedTuple):
    """An operand in shared memory, with a line for each row or column."""

    read: Side
    width: int
    dtype: DType

    @property
    def padded_width(self) -> int:
        return self.width + -self.width % FRAGMENT_SIDE

    @property
    def line_bytes(self) -> int:
        return pitch_of(self.padded_width, True, self.dtype.itemsize) * self.dtype.itemsize


class Sweep(NamedTuple):
    """With a `softmax`, its total is among the `reductions`, and its maximum is not."""

    softmax: Softmax | None
    reductions: list[Expr]
    sinks: list[Sink]

    @property
    def terms(self) -> list[Expr]:
        return [*(x.args[1] for x in self.reductions), *(x.matrix for x in self.sinks)]


class Blocking(NamedTuple):
    warps: int
    own: int  # The rows or columns that a warp keeps.
    step: int  # Those that it sweeps at a time.

    @property
    def kept(self) -> int:
        return self.warps * self.own


_BLOCKINGS = [
    Blocking(*sizes)
    for sizes in [
        *((4, 32, 64), (4, 32, 32), (4, 16, 64), (4, 16, 32)),
        *((2, 16, 32), (4, 16, 16), (2, 16, 16), (1, 16, 16)),
    ]
]


class Part(NamedTuple):
    """One launch."""

    kept: Variable
    swept: Variable
    sweeps: list[Sweep]
    blocking: Blocking


def rough_exp(x: Expr) -> Expr:
    """Of an f32, by the hardware's power of two. A few of its last bits are wrong."""
    return node("rough_exp", dtypes.F32, (x,))


def down_to_reductions(roots: Iterable[Expr]) -> list[Expr]:
    """The expressions under `roots`, without entering reductions."""
    return post_order(roots, skip=lambda x: x.op == "reduce")


def _awaited(term: Expr) -> set[Expr]:
    return {y for x in down_to_reductions([term]) for y in x.args if y.op == "reduce"}


class SweptForm(AttentionForm):
    outlines = False

    def __init__(self, kernel: Computation, first_sums_rows: bool) -> None:
        self._target, self._exponents = options().target, dict[Expr, Expr]()
        self._tiles: dict[tuple[Expr, int, DType], Tile] = {}
        self._probe = functools.cache(lambda _, extent: Variable(None, extent).dim)
        self.is_rough = all(is_rough(x) for x in kernel.instructions if isinstance(x, hlo.Dot))
        super().__init__(kernel, first_sums_rows)
        self.is_rough &= self.dtype == dtypes.F32
        if any(isinstance(x, hlo.BitcastConvert) for x in self.derived):
            self._exponents = {}  # What looks like a conversion may then be none.
        reductions = reductions_in(post_order(x.matrix for x in self.sinks))
        if not all(x.data.op and x.data.variables == (self.column,) for x in reductions):
            raise Misfit
        over_rows = [x for x in self.sinks if x.sums_rows]
        over_columns = [x for x in self.sinks if not x.sums_rows]
        self.row_values = self._row_values([x.matrix for x in over_rows])
        sweeps = self._sweeps(reductions, over_columns), self._sweeps([], over_rows)
        orders = (self.row, self.column), (self.column, self.row)
        self.parts = [
            Part(*order, own, self._blocking(order[0], own))
            for order, own in zip(orders, sweeps, strict=True)
            if own
        ]

    def _count_rows(self) -> Dim:
        self.row = Variable(self.batch, self.rows)
        return self.row.dim

    def _source_value(self, number: int) -> Expr:
        return node("state", self.dtype, (), (self.row, number), frozenset([self.row, self.column]))

    def on_tensor_cores(self, dot: hlo.Dot) -> bool:
        return uses_tensor_cores(dot, self._target.architecture)

    def factor_dtype(self, dot: hlo.Dot) -> DType:
        return factor_dtype_of(dot, self._target.architecture)

    def read(self, x: Instruction, index: Index, guard: Guard) -> Element:
        if x.opcode != "exponential" or not dtypes.is_float(x.shape.dtype) or x not in self.derived:
            return super().read(x, index, guard)
        exponent = widen(self.read(x.operands[0], index, guard)[0], x.shape.dtype)
        if self.is_rough and exponent.dtype == dtypes.F32:
            power = store(rough_exp(exponent), x.shape.dtype)
        else:
            (power,) = super().read(x, index, guard)
        if x.shape.dtype.itemsize > 1:
            self._exponents[power] = exponent
        return (power,)

    def _row_values(self, matrices: list[Expr]) -> list[Expr]:
        """What these need of the reductions. The first launch leaves it for the second."""
        body = down_to_reductions(matrices)
        wanted = [*matrices, *(y for x in body if self.column in x.variables for y in x.args)]
        return [x for x in dict.fromkeys(wanted) if self.column not in x.variables and _awaited(x)]

    # Sweeps

    def _sweeps(self, reductions: list[Expr], sinks: list[Sink]) -> list[Sweep]:
        """Each takes all that can be added up once the earlier ones have ended."""
        sweeps = []
        while reductions or sinks:
            pending = set(reductions)
            ready = [x for x in reductions if pending.isdisjoint(_awaited(x.args[1]))]
            softmax = find_softmax(ready, reductions, self._exponents)
            taken = [x for x in reductions if _can_add(x.args[1], x.data.op, pending, softmax)]
            sweep, room = Sweep(softmax, taken, []), MOST_SUM_REGISTERS
            for x in sinks:
                if _can_add(x.matrix, "add", pending, softmax) and self._sum_registers(x) <= room:
                    sweep.sinks.append(x)
                    room -= self._sum_registers(x)
            if not sweep.terms:
                raise Misfit
            reductions = [x for x in reductions if x not in taken]
            sinks = [x for x in sinks if x not in sweep.sinks]
            if softmax:
                taken.remove(softmax.maximum)
            sweeps.append(sweep)
        return sweeps

    def run_terms(self, sink: Sink) -> int | None:
        """After how many a run is carried, if ever. A rough sum loses more than it drifts."""
        terms = self.rows if sink.sums_rows else self.column.extent
        is_long = can_drift("dot", self.dtype) and not dims.at_least(options().run_terms, terms)
        return options().run_terms if is_long and not is_rough(sink.dot) else None

    def _sum_registers(self, sink: Sink) -> int:
        """Of a thread whose warp keeps one fragment's rows."""
        words = FRAGMENT_SIDE * self.tile_of(sink).padded_width * self.dtype.itemsize // 4
        return words // WARP * (2 if self.run_terms(sink) else 1)

    # Tiles

    def _tile(self, read: Side, over: Variable, width: Dim, dot: hlo.Dot) -> Tile:
        """Equal operands are one tile."""
        if not (isinstance(width, int) and width):
            raise Misfit
        dtype = self.factor_dtype(dot)
        element = read(self._probe(over, over.extent), self._probe(None, width))
        return self._tiles.setdefault((element, width, dtype), Tile(read, width, dtype))

    def tile_of(self, sink: Sink) -> Tile:
        over = self.row if sink.sums_rows else self.column
        return self._tile(sink.other, over, sink.feature.extent, sink.dot)

    def tiles_of(self, source: Source, kept: Variable) -> tuple[Tile, Tile]:
        """The one that is kept, and the one that is swept."""
        left = self._tile(source.left, self.row, source.depth.extent, source.dot)
        right = self._tile(source.right, self.column, source.depth.extent, source.dot)
        return (left, right) if kept is self.row else (right, left)

    def sources_of(self, sweep: Sweep) -> list[Source]:
        used = set(down_to_reductions(sweep.terms))
        return [x for x in self.sources if x.value in used]

    def kept_tiles(self, sweeps: Sequence[Sweep], kept: Variable) -> list[Tile]:
        sources = (x for sweep in sweeps for x in self.sources_of(sweep))
        return list(dict.fromkeys(self.tiles_of(x, kept)[0] for x in sources))

    def swept_tiles(self, sweep: Sweep, kept: Variable) -> list[Tile]:
        of_sources = (self.tiles_of(x, kept)[1] for x in self.sources_of(sweep))
        return list(dict.fromkeys([*of_sources, *map(self.tile_of, sweep.sinks)]))

    def _blocking(self, kept: Variable, sweeps: list[Sweep]) -> Blocking:
        """The largest that fits, leaves room for another block, and gives each processor work."""
        kept_bytes = sum(x.line_bytes for x in self.kept_tiles(sweeps, kept))
        swept_bytes = max(sum(x.line_bytes for x in self.swept_tiles(s, kept)) for s in sweeps)

        def shared_bytes(b: Blocking) -> int:
            return b.kept * kept_bytes + STAGES * b.step * swept_bytes

        def registers(b: Blocking, sweep: Sweep) -> int:
            matrices = len(self.sources_of(sweep)) + len({x.matrix for x in sweep.sinks})
            scores = matrices * b.step // 2 * self.dtype.itemsize // 4
            held = (scores + sum(map(self._sum_registers, sweep.sinks))) * b.own // FRAGMENT_SIDE
            draws = any(x.op == "interleave" for x in down_to_reductions(sweep.terms))
            is_ragged = any(x.extent % QUAD != 0 for x in (self.row, self.column))
            blocks = b.step // 2 * (kept is self.column)  # Down a column, no draws share a block.
            return held + draws * (_DRAW_REGISTERS + blocks) + is_ragged * _BOUND_REGISTERS

        def is_busy(b: Blocking) -> bool:
            blocks = estimate(self.batch.extent) * -(-generous(kept.extent) // b.kept)
            return b.kept < 2 * generous(kept.extent) and blocks >= self._target.processors

        room = most_shared_bytes(self._target.architecture)
        found = [b for b in _BLOCKINGS if shared_bytes(b) <= room]
        if not found:
            raise Misfit
        needs = {b: max(registers(b, sweep) for sweep in sweeps) for b in found}
        wishes: list[Callable[[Blocking], bool]] = [
            lambda b: needs[b] <= max(_MOST_REGISTERS, min(needs.values())),
            lambda b: shared_bytes(b) <= SHARED_BYTES_OF_TWO,
            lambda b: b.kept <= 2 * FRAGMENT_SIDE or is_busy(b),
        ]
        for wish in wishes:
            found = list(filter(wish, found)) or found[-1:]
        return found[0]


def _can_add(term: Expr, op: str, pending: set[Expr], softmax: Softmax | None) -> bool:
    if not (awaited := _awaited(term) & pending):
        return True
    if op != "add" or not softmax or not awaited <= {softmax.maximum, softmax.total}:
        return False
    return softmax.power_of_total(term) is not None
