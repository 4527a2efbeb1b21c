"""The emitter for what the driver calls: packing, multiplying and the epilogue."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tf2hlo.xla.codegen.indices import Variable
from tf2hlo.xla.codegen.llvm import Function, Value, literal
from tf2hlo.xla.cpu.gemm.driver import Block, Blocking, Callbacks, Driver, Strip
from tf2hlo.xla.cpu.gemm.plan import GemmPlan
from tf2hlo.xla.cpu.loops.vector_emitter import SCRATCH, VectorEmitter
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim

_HEADER_BYTES = 128  # The driver's tag, and its `Block`.


class Span(NamedTuple):
    """The stretch of a loop variable that one block of a GEMM covers."""

    start: Value
    stop: Value
    length: Value


ONCE = Span(literal(0), literal(1), literal(1))


class Scratch:
    """Lays out a thread's scratch memory."""

    def __init__(self) -> None:
        self.size: Dim = _HEADER_BYTES

    def take(self, size: Dim) -> Dim:
        """The place of so many bytes."""
        start = self.size
        self.size += dims.ceildiv(size, 64) * 64
        return start


class Callback(VectorEmitter):
    """Sizes go through `passed`, `times` and `in_scratch`, which may keep them out of the text."""

    def __init__(self, f: Function, plan: GemmPlan) -> None:
        super().__init__(f, plan.target)
        self.plan = plan

    def enter_block(self, block: Block) -> None:
        p, self.block = self.plan, block
        self.bind({p.batch: literal(0) if p.batch.extent == 1 else block.batch})
        self.columns = self.span(block.column_start, block.column_stop)
        self.steps = self.span(block.step_start, block.step_stop)
        is_one = p.segment.extent == 1
        self.segments = ONCE if is_one else self.span(block.segment_start, block.segment_stop)

    def enter_strip(self, strip: Strip) -> None:
        self.strip, self.sums = self.span(strip.start, strip.stop), strip.sums

    def span(self, start: Value, stop: Value) -> Span:
        return Span(start, stop, self.f.binary("sub", stop, start))

    def accumulates(self) -> Value:
        """Whether earlier blocks of the depth have left sums."""
        return self.f.compare("ne", self.block.number, 0)

    @contextlib.contextmanager
    def each(self, variable: Variable, span: Span) -> Iterator[Value]:
        """Binds a variable to each place in a span, and gives the count from its start."""
        if span is ONCE:
            with self.f.block():
                self.bind({variable: span.start})
                yield span.start
            return
        with self.f.loop(0, span.length) as place:
            self.bind({variable: self.f.add(span.start, place)})
            yield place

    def passed(self, size: Dim) -> Value:
        return self.first_index(size)

    def times(self, count: Value, size: Dim) -> Value:
        return count if count == literal(0) else self.f.binary("mul", count, self.passed(size))

    def in_scratch(self, place: Dim) -> Value:
        with self.f.outside(0):
            return self.f.offset(self.f.parameters[SCRATCH], dtypes.U8, self.passed(place))


Emit = Callable[[Callback], None]


class InlineDriver(Driver):
    """Makes one function of the loops and the callbacks, with the sizes as literals."""

    def __init__(self, e: Callback, sizes: Blocking[Dim], callbacks: Callbacks[Emit]) -> None:
        super().__init__(e.f, Blocking(*map(e.passed, sizes)), callbacks)
        self.e = e

    def enter(self, block: Block) -> None:
        self.e.enter_block(block)

    def call(self, callback: Emit, strip: Strip) -> None:
        with self.f.block():
            self.e.enter_strip(strip)
            callback(self.e)
