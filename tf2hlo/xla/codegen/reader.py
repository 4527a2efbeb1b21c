"""Turns "this instruction at this index" into an expression, by one rule for each instruction."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Sequence

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Guard
from tf2hlo.xla.codegen.elementwise.expr import Element
from tf2hlo.xla.codegen.indices import Index, Loops
from tf2hlo.xla.codegen.outlining import outlined_element
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape

Read = Callable[[Instruction, Index, Guard], Element]


class At:
    """What a rule works with. Under a `guard` that fails, `index` may be outside the array."""

    def __init__(self, loops: Loops, read: Read, index: Index = (), guard: Guard = ()) -> None:
        self.loops, self._read, self.index, self.guard = loops, read, index, guard

    def read(self, operand: Instruction, index: Sequence = (), guard: Guard = ()) -> Element:
        if not index:
            return self._read(operand, (), ())
        return self._read(operand, tuple(index), tuple(dict.fromkeys(self.guard + guard)))

    def call(self, computation: Computation, arguments: Sequence[Element]) -> Element:
        """A computation on scalars."""
        reader = Reader(self.loops)
        for parameter, argument in zip(computation.parameters, arguments, strict=True):
            reader.given[parameter] = argument
        for x in computation.instructions:  # In order, so that a long chain does not recurse.
            if not x.shape.rank:
                reader.read(x, (), ())
        return reader.read(computation.root, (), ())


@functools.singledispatch
def element(x: Instruction, at: At) -> Element:
    """The value of `x` at `at.index`. A tuple gives the parts of all its arrays."""
    raise HloError(f"{x.source.prefix}{x.opcode} cannot be computed one element at a time")


def has_element_rule(x: Instruction) -> bool:
    return element.dispatch(type(x)) is not element.dispatch(Instruction)


class Reader:
    """Reads the instructions of one kernel, down to those in `buffers` or `given`."""

    def __init__(
        self,
        loops: Loops,
        buffers: Sequence[Instruction] = (),
        outlined: Container[Instruction] = (),
    ) -> None:
        self.loops, self._outlined = loops, outlined
        self.buffers = {x: number for number, x in enumerate(buffers)}
        self.given: dict[Instruction, Element] = {}
        self._known: dict[tuple[Instruction, Index, Guard], Element] = {}

    def at(self, index: Index = ()) -> At:
        return At(self.loops, self.read, index)

    def read(self, x: Instruction, index: Index, guard: Guard) -> Element:
        if x in self.given:
            return self.given[x]
        key = x, index, guard
        if key not in self._known:
            if x in self.buffers:
                self._known[key] = access.load(self.buffers[x], x.shape, index, guard)
            elif x in self._outlined:
                operands = [self.read(operand, index, guard) for operand in x.operands]
                self._known[key] = outlined_element(x, operands)
            else:
                self._known[key] = element(x, At(self.loops, self.read, index, guard))
        return self._known[key]


def split_parts(shape: Shape, parts: Element) -> list[Element]:
    """The element of each array in a tuple."""
    remaining = iter(parts)
    counts = (access.part_count(leaf.dtype) for leaf in shape.leaves())
    return [tuple(next(remaining) for _ in range(count)) for count in counts]
