"""Prefetches streamed weights, which are mostly read in an order that processors do not foresee."""

from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.indices import Variable, stride_of
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.cpu.gemm.callbacks import Callback
from tf2hlo.xla.cpu.gemm.storage import stored_weights
from tf2hlo.xla.cpu.streaming.plan import StreamPlan
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dtypes import U8

_CACHE_LINE = 64
_LEAD_BYTES = 2048
_FIRST_BYTES = 8192
_CROWDING_BYTES = 2048


class ReadAhead:
    """A pass takes `count` lines of the matrix, which `line` numbers, and goes along them together.

    It prefetches the next pass's: in the order of memory if a task has whole lines with no gaps.
    """

    def __init__(self, plan: StreamPlan, b: Expr, line: Variable, count: int) -> None:
        stored = stored_weights(b, line, plan.lane)
        assert stored is not None
        self._plan, self._line, self._count, self._stored = plan, line, count, stored
        is_whole = plan.whole_depth if plan.along_depth else plan.column_blocks == 1
        self._stride = stride_of(stored.data.offset, line)
        self._is_linear = is_whole and self._stride == plan.lane.extent
        self._item = stored.dtype.itemsize
        # Long loads along whole lines are few streams, which the processor follows by itself.
        self._is_foreseen = plan.along_depth and self._is_linear and self._item >= 4
        # Lines that far apart share few sets of the first-level cache.
        is_crowded = self._stride is not None and self._stride * self._item % _CROWDING_BYTES == 0
        self._locality = 2 if is_crowded and not self._is_linear else 3

    def _address(self, e: Callback, line: Value, lane: Value) -> Value:
        with e.f.block() as block:
            block.shadowed = frozenset([self._line, self._plan.lane])
            e.bind({self._line: line, self._plan.lane: lane})
            return e.pointer(self._stored.data, self._stored.dtype)

    def _fetch(self, e: Callback, start: Value, size: int, skipped: int = 0) -> None:
        for at in range(skipped, skipped + size, _CACHE_LINE):
            e.f.prefetch(e.f.offset(start, U8, at), self._locality)

    def start(self, e: Callback) -> None:
        """The first pass has had no other before it."""
        if self._is_linear and not self._is_foreseen:
            first = (e.columns if self._plan.along_depth else e.steps).start
            size = self._count * self._plan.lane.extent * self._item + _LEAD_BYTES
            start = self._address(e, first, literal(0))
            with e.f.loop(0, e.passed(dims.minimum(size, _FIRST_BYTES)), _CACHE_LINE) as at:
                self._fetch(e, e.f.offset(start, U8, at), 1)

    def trip(self, e: Callback, first: Value, done: Value, lines: int, lanes: int) -> None:
        """For one that reads `lanes` of so many `lines`, when `done` of its pass's precede them."""
        f, lane, dtype = e.f, e.find(self._plan.lane), self._stored.dtype
        if self._stride is None or self._is_foreseen:
            return
        following = f.add(first, self._count)
        if self._is_linear:
            read = f.add(f.binary("mul", lane, self._count), f.binary("mul", done, lanes))
            start = f.offset(self._address(e, following, literal(0)), dtype, read)
            self._fetch(e, start, lines * lanes * self._item, _LEAD_BYTES)
        else:
            start = self._address(e, f.add(following, done), lane)
            for line in range(lines):
                self._fetch(
                    e, f.offset(start, dtype, e.passed(self._stride * line)), lanes * self._item
                )
