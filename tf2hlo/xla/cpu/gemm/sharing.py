"""Builds a GEMM's kernel from functions that other GEMMs use too, and that so compile once.

Deep loop nests are slow to compile, so the driver is one function for all GEMMs, and each callback
is a function of its own. Strides, block sizes and the numbers of buffers are not written into
their text, but passed among the kernel's sizes.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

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
_NULL = Value("null", POINTER)  # For a callback that does nothing.
_COSTLY_CYCLES = 8


def call_shared_driver(
    e: Callback,
    sizes: Blocking[Dim],
    callbacks: Callbacks[Emit],
    scratch: Scratch,
    roots: Sequence[Expr],
) -> list[Dim]:
    """Gives the sizes that follow those of `e`. `roots` are all that the callbacks compute."""
    f, invariants = e.f, {x: scratch.take(x.dtype.itemsize) for x in _costly_invariants(roots)}
    for x, place in invariants.items():
        f.store(e.value(x), e.in_scratch(place))
    emitters = [_SharedCallback(f.module, e.plan, invariants) for _ in callbacks]
    functions = list(map(_SharedCallback.define, emitters, callbacks, Callbacks._fields))
    driver = f.module.shared(_SharedDriver, _SharedDriver.define)
    buffers, own, *others = f.parameters
    f.call(driver, None, 1, buffers, f.offset(own, dtypes.S64, len(e.symbols)), *others, *functions)
    counts = [len(sizes) + len(callbacks), *(len(x.sizes) for x in emitters[:-1])]
    return [*sizes, *itertools.accumulate(counts), *(size for x in emitters for size in x.sizes)]


def _costly_invariants(roots: Sequence[Expr]) -> list[Expr]:
    """Such as an optimiser's step size, which a callback would compute again for each strip."""
    varying = post_order(roots, lambda x: not x.variables)
    invariants = dict.fromkeys(y for x in varying for y in x.args if not y.variables)
    return [x for x in invariants if loop_analysis.cycles([x]) >= _COSTLY_CYCLES]


def _words(f: Function, pointer: Value, numbers: range) -> list[Value]:
    return [f.load(f.offset(pointer, dtypes.S64, number), dtypes.S64) for number in numbers]


class _SharedDriver(Driver):
    """It takes a kernel's arguments, and then the callbacks.

    Its sizes are a `Blocking`, and then the place of each callback's own among the sizes.
    """

    @classmethod
    def define(cls, module: Module) -> str:
        count, calls = len(Blocking._fields), len(Callbacks._fields)
        f = Function(module, (*KERNEL_PARAMETERS, *[POINTER] * calls))
        words = _words(f, f.parameters[1], range(count + calls))
        own_sizes = [f.offset(f.parameters[1], dtypes.S64, place) for place in words[count:]]
        callbacks = Callbacks(*zip(f.parameters[-calls:], own_sizes, strict=True))
        cls(f, Blocking(*words[:count]), callbacks).emit()
        return module.define(f, "gemm_driver", "internal")

    def enter(self, block: Block) -> None:
        for word, value in enumerate(block, 1):
            self.f.store(value, self.f.offset(self.scratch, dtypes.S64, word))

    def call(self, callback: tuple[Value, Value], strip: Strip) -> None:
        f, (function, sizes) = self.f, callback
        arguments = f.parameters[0], sizes, strip.start, strip.stop, self.scratch, strip.sums
        with f.when(f.compare("ne", function, _NULL)):
            f.line(f"call void {function.text}({', '.join(map(str, arguments))})")


class _SharedCallback(Callback):
    """`invariants` are the expressions that the kernel has left at places in the scratch memory."""

    def __init__(self, module: Module, plan: GemmPlan, invariants: Mapping[Expr, Dim]) -> None:
        super().__init__(Function(module, _CALLBACK_PARAMETERS), plan)
        self.sizes: list[Dim] = []
        self._invariants = invariants

    def define(self, emit: Emit, name: str) -> Value:
        f, (*_, start, stop, _, sums) = self.f, self.f.parameters
        self.enter_block(Block(*_words(f, f.parameters[SCRATCH], range(1, len(Block._fields) + 1))))
        self.enter_strip(Strip(start, stop, sums))
        lines = len(f.blocks[0].lines)
        emit(self)
        if len(f.blocks[0].lines) == lines:
            return _NULL
        return Value(f"@{f.module.define(f, name, 'internal')}", POINTER)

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
