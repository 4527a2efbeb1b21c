"""Makes changed copies of computations, since instructions themselves never change."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction

Replacements = Mapping[Instruction, Instruction | Sequence[Instruction]]


class Cloner:
    """Collects the instructions of a new computation, and knows what stands for each old one."""

    def __init__(self, bindings: Iterable[tuple[Instruction, Instruction]] = ()) -> None:
        self._new = dict(bindings)
        self.instructions = list(self._new.values())

    def add(self, new: Instruction) -> Instruction:
        """Appends an instruction whose operands are here already."""
        self.instructions.append(new)
        return new

    def bind(self, old: Instruction, new: Instruction) -> None:
        """From now on `new`, which is here already, stands for `old`."""
        self._new[old] = new

    def clone(self, old: Instruction) -> Instruction:
        """What stands for `old`. If nothing does yet, it is appended on its operands' clones."""
        if (new := self._new.get(old)) is None:
            operands = list(map(self.clone, old.operands))
            new = self._new[old] = old.with_operands(operands)
            self.instructions.append(new)
        return new

    def clone_all(self, instructions: Iterable[Instruction]) -> list[Instruction]:
        """In their order, which keeps `clone` from recursing far."""
        return list(map(self.clone, instructions))

    def build(self, name: str, parameters: Sequence[Instruction], root: Instruction) -> Computation:
        """With the clone of `root` as its root, and without the dead instructions."""
        root = self.clone(root)
        return Computation.of(name, parameters, list(dict.fromkeys(self.instructions)), root)


def replace_instructions(computation: Computation, replacements: Replacements) -> Computation:
    """Puts each replacement where its instruction was, and drops what is then dead.

    A replacement is built on the computation's own instructions, which may be replaced too, and on
    new ones. A sequence is placed in order, and its last gives the value.
    """
    if not replacements:
        return computation
    cloner = Cloner()
    for x in computation.instructions:
        if (new := replacements.get(x)) is None:
            cloner.clone(x)
        else:
            cloner.bind(x, cloner.clone_all([new] if isinstance(new, Instruction) else new)[-1])
    return cloner.build(computation.name, computation.parameters, computation.root)


def with_callees(x: Instruction, change: Callable[[Computation], Computation]) -> Instruction:
    """The same instruction, if `change` leaves each computation that it calls as it is."""
    callees = tuple(map(change, x.computations))
    return x if callees == x.computations else x.rebuilt(x.operands, callees)
