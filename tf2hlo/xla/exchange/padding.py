"""Turns a program with bounded sizes into one on arrays that are as large as the bounds.

XLA can pad by itself, but refuses many instructions and knows no symbolic attribute. So it sees
dynamic dimensions only in parameters, results and reductions, and sizes are scalars elsewhere.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from tf2hlo.xla.exchange.bounds import Sizes, Unbounded, at_bounds, fitted, fitted_to
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import BuildError, XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation, bind_sizes
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape

Rule = TypeVar("Rule", bound=Callable[..., XlaOp])
_RULES: list[tuple[tuple[type[Instruction], ...], Callable[..., XlaOp]]] = []
_INPUT_ADVICE = "; give the input fixed or bounded sizes, as in --input 'NAME=f32[<=8,3]'"
_VALUE_ADVICE = (
    "; it depends on values or grows in a loop, so make those values constant, or limit them"
    " with tf.minimum or XlaSetBound"
)


class ExportError(HloError):
    """A valid module that XLA cannot express."""


@contextlib.contextmanager
def exporting(x: Instruction) -> Iterator[None]:
    """Names the instruction in what goes wrong inside."""
    try:
        yield
    except ExportError:
        raise
    except HloError as error:
        cause = error.cause if isinstance(error, BuildError) else str(error)
        if isinstance(error, Unbounded):
            cause += _INPUT_ADVICE if isinstance(x, hlo.Parameter) else _VALUE_ADVICE
        raise ExportError(f"{x.source.prefix}XLA cannot express {x}: {cause}") from None


def padding_rule(*records: type[Instruction]) -> Callable[[Rule], Rule]:
    """Registers `rule(scope, instruction, *padded_operands)`. Its result is fitted afterwards."""

    def register(rule: Rule) -> Rule:
        _RULES.append((records, rule))
        return rule

    return register


@contextlib.contextmanager
def in_place_of(x: Instruction, b: XlaBuilder) -> Iterator[Callable[[XlaOp], XlaOp]]:
    """Builds under the instruction's name. Only the op that is marked takes its sharding."""
    first = len(b.instructions)

    def mark(result: XlaOp) -> XlaOp:
        if not x.source.sharding:
            return result
        if result.instruction not in b.instructions[first:]:
            return b.sharded(result, x.source.sharding)
        result.instruction.source = x.source
        return result

    with exporting(x), b.sourced(x.source.with_sharding("")):
        yield mark


def pad_entry(entry: Computation) -> Computation:
    scope = Scope(entry.name, {})
    arguments = []
    for number, x in enumerate(entry.parameters):
        with in_place_of(x, scope.b) as mark:
            at_bounds(x.shape)
            arguments.append(scope.received(mark(scope.b.parameter(number, x.shape))))
    result = scope.run(entry, arguments)
    if entry.root.shape.is_static:
        return scope.b.build(result)
    with in_place_of(entry.root, scope.b) as mark:
        return scope.b.build(mark(scope.returned(result, entry.root.shape)))


class Scope:
    """One computation of the padded program."""

    def __init__(self, name: str, combiners: dict[Computation, Computation]) -> None:
        self.b, self._combiners = XlaBuilder(name), combiners
        self.sizes = Sizes(self.b)

    def received(self, x: XlaOp) -> XlaOp:
        if x.shape.is_tuple and not x.shape.is_static:
            return self.b.tuple(map(self.received, self.b.untuple(x)))
        return self.sizes.as_static(x)

    def returned(self, x: XlaOp, shape: Shape) -> XlaOp:
        if shape.elements is not None and not shape.is_static:
            return self.b.tuple(map(self.returned, self.b.untuple(x), shape.elements))
        return self.sizes.as_dynamic(x, shape.dims, range(shape.rank))

    def run(self, computation: Computation, arguments: Sequence[XlaOp]) -> XlaOp:
        values = dict(zip(computation.parameters, arguments, strict=True))
        for x in computation.instructions[len(arguments) :]:
            with in_place_of(x, self.b) as mark:
                values[x] = mark(self._padded(x, [values[operand] for operand in x.operands]))
        return values[computation.root]

    def _padded(self, x: Instruction, operands: list[XlaOp]) -> XlaOp:
        is_static = all(y.shape.is_static for y in x.operands) and not x.used_symbols
        if is_static and not x.defined_symbols and not isinstance(x, _ALWAYS_REBUILT):
            return self.same(x, operands)
        at_bounds(x.shape)
        for records, rule in _RULES:
            if isinstance(x, records):
                return fitted_to(rule(self, x, *operands), x.shape)
        raise HloError("its sizes must be static")

    def same(self, x: Instruction, operands: Iterable[XlaOp], **changes: Any) -> XlaOp:
        """The instruction on other operands, and with these attributes."""
        callees = list(map(self.combiner, x.computations))
        built = x.rebuilt([y.instruction for y in operands], callees, **changes)
        built.source = self.b.source
        return self.b.add_instruction(built)

    def combiner(self, computation: Computation) -> Computation:
        if computation not in self._combiners:
            inner = Scope(computation.name, self._combiners)
            taken = [inner.b.parameter(i, x.shape) for i, x in enumerate(computation.parameters)]
            self._combiners[computation] = inner.b.build(inner.run(computation, taken))
        return self._combiners[computation]

    def packed(self, value: XlaOp, sizes: Iterable[dims.Dim]) -> XlaOp:
        """A value and the sizes that travel with it."""
        scalars = list(map(self.sizes, sizes))
        return self.b.tuple([value, *scalars]) if scalars else value

    def unpacked(self, packed: XlaOp, symbols: Sequence[Symbol]) -> XlaOp:
        if not symbols:
            return packed
        value, *scalars = self.b.untuple(packed)
        self.sizes.known.update(zip((symbol.dim for symbol in symbols), scalars, strict=True))
        return value

    def callee(
        self, computation: Computation, taken: Shape, symbols: Sequence[Symbol]
    ) -> tuple[Scope, XlaOp]:
        """The scope and result of a computation whose argument is packed with these sizes."""
        inner = Scope(computation.name, self._combiners)
        with in_place_of(computation.parameters[0], inner.b) as mark:
            parameter = inner.b.parameter(0, taken)
            argument = inner.unpacked(parameter if symbols else mark(parameter), symbols)
        return inner, inner.run(computation, [argument])


_ALWAYS_REBUILT = (
    hlo.While,
    hlo.Conditional,
    hlo.SizeValue,
    hlo.SetBound,
    hlo.Refine,
    hlo.Cholesky,
)


def _in_order(symbols: Iterable[Symbol]) -> list[Symbol]:
    return sorted(symbols, key=lambda symbol: symbol.key)


@padding_rule(hlo.While)
def _while(scope: Scope, x: hlo.While, init: XlaOp) -> XlaOp:
    symbols = _in_order(x.used_symbols.union(x.carried))

    def state(owner: Scope, value: XlaOp, shape: Shape) -> XlaOp:
        now = bind_sizes([x.shape], [shape])
        sizes = (now[symbol] if symbol in x.carried else symbol.dim for symbol in symbols)
        return owner.packed(fitted_to(value, x.shape), sizes)

    first = state(scope, init, x.init.shape)
    condition, continues = scope.callee(x.condition, first.shape, symbols)
    body, result = scope.callee(x.body, first.shape, symbols)
    callees = condition.b.build(continues), body.b.build(state(body, result, x.body.root.shape))
    return scope.unpacked(scope.b.emit(hlo.While, first, *callees), symbols)


@padding_rule(hlo.Conditional)
def _conditional(scope: Scope, x: hlo.Conditional, selector: XlaOp, *operands: XlaOp) -> XlaOp:
    branches, arguments = [], []
    for branch, operand in zip(x.branches, operands, strict=True):
        symbols = _in_order(branch.free_symbols)
        arguments.append(scope.packed(operand, (symbol.dim for symbol in symbols)))
        inner, result = scope.callee(branch, arguments[-1].shape, symbols)
        sizes = bind_sizes([x.shape], [branch.root.shape])
        varying = (sizes[symbol] for symbol in x.varying)
        branches.append(inner.b.build(inner.packed(fitted_to(result, x.shape), varying)))
    return scope.unpacked(scope.b.conditional(selector, branches, arguments), x.varying)


@padding_rule(hlo.DefineSize)
def _define_size(scope: Scope, x: hlo.DefineSize, value: XlaOp) -> XlaOp:
    scope.sizes.known[x.symbol.dim] = value
    return scope.b.tuple([])


@padding_rule(hlo.SizeValue)
def _size_value(scope: Scope, x: hlo.SizeValue) -> XlaOp:
    return scope.sizes(x.size).astype(x.dtype)


@padding_rule(hlo.SetBound)
def _set_bound(scope: Scope, x: hlo.SetBound, operand: XlaOp) -> XlaOp:
    return scope.b.min(operand, x.bound)


@padding_rule(hlo.Refine)
def _refine(scope: Scope, x: hlo.Refine, operand: XlaOp) -> XlaOp:
    return operand


@padding_rule(hlo.Elementwise)
def _elementwise(scope: Scope, x: hlo.Elementwise, *operands: XlaOp) -> XlaOp:
    return scope.same(x, [fitted(operand, x.shape.dims) for operand in operands])


@padding_rule(hlo.Tuple, hlo.GetTupleElement, hlo.Transpose)
def _unchanged(scope: Scope, x: Instruction, *operands: XlaOp) -> XlaOp:
    return scope.same(x, operands)
