"""The stretch of a loop variable that one block of a GEMM covers."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from tf2hlo.xla.codegen.indices import Variable
from tf2hlo.xla.codegen.llvm import Value
from tf2hlo.xla.cpu.loops.vector_emitter import VectorEmitter
from tf2hlo.xla.ir.dims import Dim


class Span(NamedTuple):
    start: Value
    stop: Value
    length: Value


def span_of(e: VectorEmitter, variable: Variable, start: Value, block: Dim) -> Span:
    """A block from `start`, cut short at the variable's end."""
    f = e.f
    stop = f.intrinsic("smin", f.add(start, e.first_index(block)), e.first_index(variable.extent))
    return Span(start, stop, f.binary("sub", stop, start))


@contextlib.contextmanager
def each(e: VectorEmitter, variable: Variable, span: Span) -> Iterator[Value]:
    """Binds a variable to each place in a span, and gives the count from its start."""
    with e.f.loop(0, span.length) as place:
        e.bind({variable: e.f.add(span.start, place)})
        yield place
