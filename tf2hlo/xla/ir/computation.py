"""Computations and modules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.caching import cached
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape

PRECISIONS = ("default", "highest", "high")


@dataclass(eq=False, repr=False)
class Computation:
    """Instructions in an order in which they can run. It starts with the parameters.

    A computation may use the sizes of the computations around it. In a module's entry, each free
    symbol is a whole size of some parameter, and the argument gives its value.
    """

    name: str
    parameters: tuple[Instruction, ...]
    instructions: tuple[Instruction, ...]
    root: Instruction

    @staticmethod
    def of(
        name: str,
        parameters: Sequence[Instruction],
        candidates: Sequence[Instruction],
        root: Instruction,
    ) -> Computation:
        """Keeps those of the ordered `candidates` that the root or an effect depends on."""
        live, symbols, kept = {root}, set[Symbol](), []
        for candidate in reversed(candidates):
            if (
                candidate in live
                or candidate.has_effect
                or (symbols and not symbols.isdisjoint(candidate.defined_symbols))
            ):
                kept.append(candidate)
                live.update(candidate.operands)
                symbols |= candidate.used_symbols
        ordered = dict.fromkeys([*parameters, *reversed(kept)])
        return Computation(name, tuple(parameters), tuple(ordered), root)

    @cached
    def has_effect(self) -> bool:
        return any(x.has_effect for x in self.instructions)

    @cached
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return tuple(symbol for x in self.instructions for symbol in x.defined_symbols)

    @cached
    def free_symbols(self) -> frozenset[Symbol]:
        used = frozenset().union(*{x.used_symbols for x in self.instructions})
        return used.difference(self.defined_symbols)

    @cached
    def callees(self) -> list[Computation]:
        """One for each call."""
        return [callee for x in self.instructions for callee in x.computations]

    @cached
    def depth(self) -> int:
        """It is 1 where nothing is called."""
        return 1 + max((callee.depth for callee in self.callees), default=0)

    @cached
    def inlined_count(self) -> int:
        """Its instructions, and those of a callee for each call."""
        return len(self.instructions) + sum(callee.inlined_count for callee in self.callees)

    def users(self) -> dict[Instruction, list[Instruction]]:
        found: dict[Instruction, list[Instruction]] = {x: [] for x in self.instructions}
        for user in self.instructions:
            for operand in user.operands:
                users = found[operand]
                if not users or users[-1] is not user:
                    users.append(user)
        return found

    def nested(self) -> list[Computation]:
        """This computation and all that it calls, callees first."""
        found: dict[Computation, None] = {}

        def visit(computation: Computation) -> None:
            if computation not in found:
                for callee in computation.callees:
                    visit(callee)
                found[computation] = None

        visit(self)
        return list(found)

    def with_sizes(self, sizes: Mapping[Symbol, Dim]) -> Computation:
        """A copy with these sizes replaced, and fresh symbols for those that it defines."""
        own = {s: s.fresh().dim for c in self.nested() for s in c.defined_symbols}
        return self._substituted({**own, **sizes})

    def _substituted(self, sizes: Mapping[Symbol, Dim]) -> Computation:
        if not any(s in sizes for s in (*self.free_symbols, *self.defined_symbols)):
            return self
        new: dict[Instruction, Instruction] = {}
        for x in self.instructions:
            callees = [callee._substituted(sizes) for callee in x.computations]
            new[x] = x.rebuilt([new[operand] for operand in x.operands], callees, sizes)
        parameters = tuple(new[parameter] for parameter in self.parameters)
        return Computation(self.name, parameters, tuple(new.values()), new[self.root])

    def __repr__(self) -> str:
        taken = ", ".join(repr(parameter.shape) for parameter in self.parameters)
        return f"{self.name}({taken}) -> {self.root.shape}"


@dataclass(eq=False)
class HloModule:
    """A program.

    `aliases` maps a result array to the argument array that it overwrites. Both count arrays depth
    first through tuples. A `precision` of "high" permits faster, less exact float32 products.
    "default" is "highest", except that a GPU may use TF32 for the products that allow it.
    """

    name: str
    entry: Computation
    aliases: dict[int, int] = field(default_factory=dict)
    precision: str = "highest"

    # By format. The formats depend on the IR, so `tf2hlo.xla` registers them.
    WRITERS: ClassVar[dict[str, Callable[[HloModule], Any]]] = {}

    @property
    def parameter_shapes(self) -> list[Shape]:
        return [parameter.shape for parameter in self.entry.parameters]

    @property
    def result_shape(self) -> Shape:
        return self.entry.root.shape

    def to_text(self) -> str:
        return self.WRITERS["text"](self)

    def to_dot(self) -> str:
        return self.WRITERS["dot"](self)

    def to_proto(self) -> Any:
        """XLA's `HloModuleProto`. It warns of the run-time checks that it has to leave out.

        This imports TensorFlow, which holds the message's definition.
        """
        return self.WRITERS["proto"](self)


def paired_dims(left: Iterable[Shape], right: Iterable[Shape]) -> Iterator[tuple[Dim, Dim]]:
    """The sizes that stand at the same places in shapes of the same structure."""
    for a, b in zip(left, right, strict=True):
        yield from zip(a.all_dims(), b.all_dims(), strict=True)


def bind_sizes(formal: Iterable[Shape], actual: Iterable[Shape]) -> dict[Symbol, Dim]:
    """The value of each symbol that is a whole size in `formal`, from its first place."""
    values: dict[Symbol, Dim] = {}
    for declared, given in paired_dims(formal, actual):
        if symbol := dims.as_symbol(declared):
            values.setdefault(symbol, given)
    return values
