"""Makes changed copies of computations, since instructions themselves never change."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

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
        known, stack = self._new, [old]
        while stack:
            if (x := stack.pop()) not in known:
                try:
                    operands = [known[operand] for operand in x.operands]
                except KeyError:
                    stack += x, *reversed(x.operands)
                else:
                    known[x] = self.add(x.with_operands(operands))
        return known[old]

    def clone_all(self, instructions: Iterable[Instruction]) -> list[Instruction]:
        return list(map(self.clone, instructions))

    def missing(self, instructions: Iterable[Instruction]) -> Iterator[Instruction]:
        """Those that cloning these would append, users first."""
        seen, stack = set(), list(instructions)
        while stack:
            if (x := stack.pop()) not in self._new and x not in seen:
                seen.add(x)
                yield x
                stack += x.operands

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
    steps = {x: [y] if isinstance(y, Instruction) else y for x, y in replacements.items()}
    unplaced = set(steps)
    for x in computation.instructions:
        stack = [x] if x in unplaced else []
        while stack:  # A replacement may need one that comes later.
            unplaced.discard(old := stack[-1])
            if early := next((y for y in cloner.missing(steps[old]) if y in unplaced), None):
                stack.append(early)
            else:
                cloner.bind(old, cloner.clone_all(steps[stack.pop()])[-1])
        cloner.clone(x)
    return cloner.build(computation.name, computation.parameters, computation.root)


def with_callees(x: Instruction, change: Callable[[Computation], Computation]) -> Instruction:
    """The same instruction, if `change` leaves each computation that it calls as it is."""
    callees = tuple(map(change, x.computations))
    return x if callees == x.computations else x.rebuilt(x.operands, callees)


def map_instructions(
    computation: Computation, change: Callable[[Instruction], Instruction]
) -> Computation:
    """A copy in which each instruction, of callees too, gives way to one on the same operands."""
    done: dict[Computation, Computation] = {}
    for old in computation.nested():
        cloner = Cloner()
        for x in old.instructions:
            cloner.bind(x, cloner.clone(change(with_callees(x, done.__getitem__))))
        done[old] = cloner.build(old.name, cloner.clone_all(old.parameters), old.root)
    return done[computation]
