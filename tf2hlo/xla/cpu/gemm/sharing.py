"""Builds a GEMM's kernel from functions that other GEMMs use too, and that so compile once.

Deep loop nests are slow to compile, so the driver is one function for all GEMMs, and each callback
is a function of its own. Strides, block sizes and the numbers of buffers are not written into
their text, but passed among the kernel's sizes.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tf2hlo.xla.codegen import loop_analysis
from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import variables_of
from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, Value
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Emit, Scratch
from tf2hlo.xla.cpu.gemm.driver import Block, Blocking, Callbacks, Driver, Strip
from tf2hlo.xla.cpu.gemm.plan import GemmPlan
from tf2hlo.xla.cpu.loops.vector_emitter import SCRATCH
from tf2hlo.xla.cpu.machine.target import KERNEL_PARAMETERS
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Dim, Symbol, SymbolicDim

# As a kernel's, with a strip's rows for the tasks. The strip's sums follow.
_CALLBACK_PARAMETERS = (*KERNEL_PARAMETERS, POINTER)
_COSTLY_CYCLES = 8


class FunctionTable(NamedTuple):
    """The functions whose addresses follow a kernel's buffers."""

    buffer_count: int
    names: list[str]

    def add(self, name: str | None) -> int:
        """Gives its number among the buffers, and 0 for no function."""
        if name is None:
            return 0
        self.names.append(name)
        return self.buffer_count + len(self.names) - 1


def call_shared_driver(
    e: Callback,
    sizes: Blocking[Dim],
    callbacks: Callbacks[Emit],
    scratch: Scratch,
    functions: FunctionTable,
    roots: Sequence[Expr],
) -> list[Dim]:
    """Gives the sizes that follow those of `e`. `roots` are all that the callbacks compute."""
    f, invariants = e.f, {x: scratch.take(x.dtype.itemsize) for x in _costly_invariants(roots)}
    for x, place in invariants.items():
        f.store(e.value(x), e.in_scratch(place))
    emitters = [_SharedCallback(f.module, e.plan, invariants) for _ in callbacks]
    names = map(_SharedCallback.define, emitters, callbacks, Callbacks._fields)
    numbers = list(map(functions.add, names))
    driver = f.module.shared(_SharedDriver, _SharedDriver.define)
    buffers, own, *others = f.parameters
    f.call(driver, None, 1, buffers, f.offset(own, dtypes.S64, len(e.symbols)), *others)
    counts = [len(sizes) + 2 * len(callbacks), *(len(x.sizes) for x in emitters[:-1])]
    own_sizes = (size for x in emitters for size in x.sizes)
    return [*sizes, *numbers, *itertools.accumulate(counts), *own_sizes]


def _costly_invariants(roots: Sequence[Expr]) -> list[Expr]:
    """Such as an optimiser's step size, which a callback would compute again for each strip."""
    varying = post_order(roots, lambda x: not x.variables)
    invariants = dict.fromkeys(y for x in varying for y in x.args if not y.variables)
    return [x for x in invariants if loop_analysis.cycles([x]) >= _COSTLY_CYCLES]


def _words(f: Function, pointer: Value, numbers: range) -> list[Value]:
    return [f.load(f.offset(pointer, dtypes.S64, number), dtypes.S64) for number in numbers]


class _SharedDriver(Driver):
    """Its sizes are a `Blocking`, each callback's number, and the place of each one's own sizes."""

    @classmethod
    def define(cls, module: Module) -> str:
        f, count, calls = (
            Function(module, KERNEL_PARAMETERS),
            len(Blocking._fields),
            len(Callbacks._fields),
        )
        words = _words(f, f.parameters[1], range(count + 2 * calls))
        callbacks = Callbacks(*zip(words[count:-calls], words[-calls:], strict=True))
        cls(f, Blocking(*words[:count]), callbacks).emit()
        return module.define(f, "gemm_driver", "internal")

    def enter(self, block: Block) -> None:
        for word, value in enumerate(block, 1):
            self.f.store(value, self.f.offset(self.scratch, dtypes.S64, word))

    def call(self, callback: tuple[Value, Value], strip: Strip) -> None:
        f, (number, place), (buffers, sizes) = self.f, callback, self.f.parameters[:2]
        with f.when(f.compare("ne", number, 0)):
            function = f.load(f.offset(buffers, POINTER, number), POINTER)
            own = f.offset(sizes, dtypes.S64, place)
            arguments = buffers, own, strip.start, strip.stop, self.scratch, strip.sums
            f.line(f"call void {function.text}({', '.join(map(str, arguments))})")


class _SharedCallback(Callback):
    """`invariants` are the expressions that the kernel has left at places in the scratch memory."""

    def __init__(self, module: Module, plan: GemmPlan, invariants: Mapping[Expr, Dim]) -> None:
        super().__init__(Function(module, _CALLBACK_PARAMETERS), plan)
        self.sizes: list[Dim] = []
        self._invariants = invariants

    def define(self, emit: Emit, name: str) -> str | None:
        """None if it does nothing."""
        f, (*_, start, stop, _, sums) = self.f, self.f.parameters
        self.enter_block(Block(*_words(f, f.parameters[SCRATCH], range(1, len(Block._fields) + 1))))
        self.enter_strip(Strip(start, stop, sums))
        lines = len(f.blocks[0].lines)
        emit(self)
        return f.module.define(f, name, "internal") if len(f.blocks[0].lines) > lines else None

    def passed(self, size: Dim) -> Value:
        self.sizes.append(size)
        return self._entry(1, len(self.sizes) - 1, dtypes.S64)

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
