"""Compiled code does no bounds checks of its own, so text is never trusted to have them all."""

import collections

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Compound, Dim, Symbol
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instruction import Instruction

_MOST_TRIED = 16  # Of the earlier checks, for one proof.


class CheckingBuilder(XlaBuilder):
    """Adds a check only where those that the text spells out do not imply it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._checked: dict[frozenset[Symbol], list[Dim]] = collections.defaultdict(list)

    def add_instruction(self, built: Instruction) -> XlaOp:
        if isinstance(built, hlo.CheckSize):
            self._proved.add(built.margin)
            for part in _conjuncts(built.margin):
                self._proved.add(part)
                self._checked[dims.symbols_of(part)].append(part)
        return super().add_instruction(built)

    def _is_proved(self, constraint: Dim) -> bool:
        return super()._is_proved(constraint) or all(map(self._is_implied, _conjuncts(constraint)))

    def _is_implied(self, constraint: Dim) -> bool:
        earlier = self._checked[dims.symbols_of(constraint)][-_MOST_TRIED:]
        return super()._is_proved(constraint) or any(dims.at_least(constraint, x) for x in earlier)


def _conjuncts(constraint: Dim) -> tuple[Dim, ...]:
    atom = dims.as_atom(constraint)
    return atom.args if isinstance(atom, Compound) and atom.function == "min" else (constraint,)


def is_internal(record: type[Instruction]) -> bool:
    """Only passes build these, so their shape rules check nothing."""
    is_public = getattr(hlo, record.__name__, None) is record
    return record.__module__.startswith("tf2hlo.") and not is_public


def fitting_aliases(entry: Computation, aliases: dict[int, int]) -> dict[int, int]:
    """XLA lets a result of another shape take an argument's memory, which changes no value."""
    results = list(entry.root.shape.leaves())
    arguments = [leaf for x in entry.parameters for leaf in x.shape.leaves()]
    return {r: a for r, a in aliases.items() if results[r] == arguments[a]}


def require_one_definition(entry: Computation) -> None:
    """The sizes that a callee defines are its caller's too, so a second use would redefine them."""
    everything = [x for computation in entry.nested() for x in computation.instructions]
    uses = collections.Counter(callee for x in everything for callee in x.computations)
    for x in everything:
        if isinstance(x, hlo.Call) and x.defined_symbols and uses[x.to_apply] > 1:
            raise HloError(f"{x.to_apply.name} defines a size, so it can be called only once")
