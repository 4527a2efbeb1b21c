"""Emits the functions that the driver calls.

Strides, block sizes and the numbers of buffers are not written into their text, but passed among
the kernel's sizes. So GEMMs that differ only in those share their callbacks, which compile once.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.indices import Variable, variables_of
from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, Value, literal
from tf2hlo.xla.cpu.gemm.driver import CALLBACK_PARAMETERS, STATE_BYTES, State
from tf2hlo.xla.cpu.gemm.plan import GemmPlan
from tf2hlo.xla.cpu.loops.vector_emitter import SCRATCH, VectorEmitter
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim, Symbol, SymbolicDim


class Span(NamedTuple):
    """The stretch of a loop variable that one block of a GEMM covers."""

    start: Value
    stop: Value
    length: Value


ONCE = Span(literal(0), literal(1), literal(1))


class Scratch:
    """Lays out a thread's scratch memory."""

    def __init__(self) -> None:
        self.size: Dim = STATE_BYTES

    def take(self, size: Dim) -> Dim:
        """The place of so many bytes."""
        start = self.size
        self.size += dims.ceildiv(size, 64) * 64
        return start


class Callback(VectorEmitter):
    """`invariants` are the expressions that the kernel has left at places in the scratch memory."""

    def __init__(self, module: Module, plan: GemmPlan, invariants: Mapping[Expr, Dim]) -> None:
        super().__init__(Function(module, CALLBACK_PARAMETERS), plan.target)
        self.plan, self._invariants = plan, invariants
        self.sizes: list[Dim] = []
        self.sums = self.f.parameters[-1]
        self.bind({plan.batch: literal(0) if plan.batch.extent == 1 else self.state(State.BATCH)})

    # Where the driver is

    def state(self, word: int) -> Value:
        return self._entry(SCRATCH, word, dtypes.S64)

    @functools.cached_property
    def strip(self) -> Span:
        return self._span(*self.f.parameters[2:4])

    @functools.cached_property
    def columns(self) -> Span:
        return self._span(self.state(State.COLUMNS), self.state(State.COLUMNS + 1))

    @functools.cached_property
    def segments(self) -> Span:
        if self.plan.segment.extent == 1:
            return ONCE
        return self._span(self.state(State.SEGMENTS), self.state(State.SEGMENTS + 1))

    @functools.cached_property
    def steps(self) -> Span:
        return self._span(self.state(State.STEPS), self.state(State.STEPS + 1))

    def _span(self, start: Value, stop: Value) -> Span:
        with self.f.outside(0):
            return Span(start, stop, self.f.binary("sub", stop, start))

    def adds(self) -> Value:
        """Whether earlier blocks of the depth have left sums."""
        return self.f.compare("ne", self.state(State.BLOCK), 0)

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

    # Numbers that stay out of the text

    def passed(self, size: Dim) -> Value:
        self.sizes.append(size)
        return self._entry(1, len(self.sizes) - 1, dtypes.S64)

    def times(self, count: Value, size: Dim) -> Value:
        return count if count == literal(0) else self.f.binary("mul", count, self.passed(size))

    def in_scratch(self, place: Dim) -> Value:
        with self.f.outside(0):
            return self.f.offset(self.f.parameters[SCRATCH], dtypes.U8, self.passed(place))

    def size(self, symbol: Symbol) -> Value:
        return self.once(("size", symbol), frozenset(), lambda: self.passed(symbol.dim))

    def buffer(self, number: int) -> Value:
        f = self.f

        def load() -> Value:
            return f.load(f.offset(f.parameters[0], POINTER, self.passed(number)), POINTER)

        return self.local_buffers.get(number) or self.once(("buffer", number), frozenset(), load)

    def first_index(self, dim: Dim) -> Value:
        """A divisor, or the stride of a vector loop, stays a literal, which makes better code."""
        if isinstance(dim, SymbolicDim) and len(dim.terms) == 1:
            ((monomial, stride),) = dim.terms.items()
            variables, lanes = variables_of(dim), self.lanes
            if abs(stride) > 1 and variables and not (lanes and lanes.variable in variables):
                count = SymbolicDim({monomial: 1})
                return self.once(
                    dim, variables, lambda: self.times(self.first_index(count), stride)
                )
        return super().first_index(dim)

    def is_ready(self, x: Expr) -> bool:
        return x in self._invariants or super().is_ready(x)

    def compute(self, x: Expr) -> Any:
        if x in self._invariants:
            return self.f.load(self.in_scratch(self._invariants[x]), x.dtype)
        return super().compute(x)
