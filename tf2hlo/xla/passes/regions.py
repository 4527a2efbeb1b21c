"""The least part of a computation, around one loop, that one instruction could replace."""

from collections.abc import Sequence

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction


class Region:
    """Whatever uses a size that it defines is inside, and so is all that lies between members."""

    def __init__(self, computation: Computation, loop: hlo.While) -> None:
        self.computation, self.loop, everything = computation, loop, computation.instructions
        definers = {s: x for x in everything for s in x.defined_symbols}
        self._needs = {
            x: {*x.operands, *(definers[s] for s in x.used_symbols if s in definers)}
            for x in everything
        }
        inside: set[Instruction] = {loop}
        while (grown := self._grown(inside)) != inside:
            inside = grown
        self.members = [x for x in everything if x in inside]
        self.symbols = {s for x in inside for s in x.defined_symbols}
        self.inputs = list({y: None for x in self.members for y in x.operands if y not in inside})
        read = {y for x in everything if x not in inside for y in x.operands}
        self.outputs = [x for x in self.members if x in read]
        # Whether only arrays pass in and out.
        self.is_closed = computation.root not in inside and not any(
            x.shape.is_tuple for x in (*self.inputs, *self.outputs)
        )

    def _followers(self, inside: set[Instruction]) -> set[Instruction]:
        found = set(inside)
        for x, needs in self._needs.items():
            if not found.isdisjoint(needs):
                found.add(x)
        return found

    def _grown(self, inside: set[Instruction]) -> set[Instruction]:
        grown, symbols = set(inside), {s for x in inside for s in x.defined_symbols}
        for x in self.computation.instructions:
            given = [y for y in x.operands if y in grown]
            has_sizes = not all(symbols.isdisjoint(y.shape.symbols) for y in given)
            if has_sizes or symbols & x.used_symbols or any(y.shape.is_tuple for y in given):
                grown.add(x)
            if x in grown:
                symbols.update(x.defined_symbols)
                grown.update(y for y in x.operands if isinstance(y, hlo.Tuple))
        followers = self._followers(grown)
        for x in reversed(self.computation.instructions):
            if x in grown:
                grown |= self._needs[x] & followers
        return grown

    def replaced(self, whole: Instruction, outputs: Sequence[Instruction]) -> Computation:
        """`whole` stands where the last member did. What needs the region waits for it."""
        old, inside = self.computation, set(self.members)
        followers, last = self._followers(inside), old.instructions.index(self.members[-1])
        cloner = Cloner()
        cloner.clone_all(x for x in old.instructions[: last + 1] if x not in followers)
        cloner.clone(whole)
        for output, new in zip(self.outputs, outputs, strict=True):
            cloner.bind(output, cloner.clone(new))
        cloner.clone_all(x for x in old.instructions if x not in inside)
        return cloner.build(old.name, old.parameters, old.root)
