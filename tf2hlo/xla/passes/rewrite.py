"""The engine that runs every local rewrite, and merges equal instructions as it goes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import NO_SOURCE
from tf2hlo.xla.ir.instruction import Instruction

Rule = Callable[[Any], Instruction | Computation | None]
AnyRule = TypeVar("AnyRule", bound=Rule)


class Rules:
    """A rule gets an instruction whose operands are rewritten already.

    It returns None, an instruction with the same value, or a computation to inline on the operands.
    """

    def __init__(self, *included: "Rules", name: str = "") -> None:
        self.name = name  # With one, they can be switched off like a pass.
        self._rules: list[tuple[tuple[type, ...], Rule]] = []
        self._included = included

    def __call__(self, *records: type[Instruction]) -> Callable[[AnyRule], AnyRule]:
        def register(rule: AnyRule) -> AnyRule:
            self._rules.append((records, rule))
            return rule

        return register

    def for_record(self, record: type[Instruction]) -> list[Rule]:
        inherited = [rule for rules in self._included for rule in rules.for_record(record)]
        return inherited + [rule for records, rule in self._rules if issubclass(record, records)]

    def apply(self, computation: Computation) -> Computation:
        """Rewrites a computation and all that it calls."""
        return _Rewriter(self, {}).run(computation)


class _Rewriter:
    def __init__(self, rules: Rules, finished: dict[Computation, Computation]) -> None:
        self.rules, self.finished = rules, finished
        self.by_record: dict[type, list[Rule]] = {}
        self.placed: dict[Instruction, None] = {}
        self.replaced: dict[Instruction, Instruction] = {}
        self.by_value: dict[object, Instruction] = {}

    def run(self, computation: Computation) -> Computation:
        if computation not in self.finished:
            self.placed = dict.fromkeys(computation.parameters)
            root = self.inline(computation, computation.parameters)
            result = Computation.of(computation.name, computation.parameters, [*self.placed], root)
            self.finished[computation] = self.finished[result] = result
        return self.finished[computation]

    def inline(self, computation: Computation, arguments: Sequence[Instruction]) -> Instruction:
        new = dict(zip(computation.parameters, arguments, strict=True))
        for x in computation.instructions:
            if x not in new:
                new[x] = self.place(x.with_operands([new[operand] for operand in x.operands]))
        return new[computation.root]

    def place(self, x: Instruction) -> Instruction:
        if x not in self.placed and x not in self.replaced:
            self.replaced[x] = self._rewritten(x)
        return self.replaced.get(x, x)

    def _rewritten(self, x: Instruction) -> Instruction:
        for operand in x.operands:
            if operand not in self.placed and operand.source is NO_SOURCE:
                operand.source = x.source
        x = x.with_operands([self.place(operand) for operand in x.operands])
        if x.computations and not isinstance(x, hlo.Call):
            callees = [_Rewriter(self.rules, self.finished).run(c) for c in x.computations]
            if callees != list(x.computations):
                x = x.rebuilt(x.operands, callees)
        if type(x) not in self.by_record:
            self.by_record[type(x)] = self.rules.for_record(type(x))
        for rule in self.by_record[type(x)]:
            if (result := rule(x)) is not None:
                return self._replace(x, result)
        if not x.defined_symbols:
            key = (type(x), x.operands, x.attributes, x.computations)
            x = self.by_value.setdefault(key, x)
        self.placed[x] = None
        return x

    def _replace(self, old: Instruction, result: Instruction | Computation) -> Instruction:
        new = self.inline(result, old.operands) if isinstance(result, Computation) else result
        if new.shape != old.shape:
            new = hlo.Refine(new, old.shape.dims)
        if new not in self.placed and new.source is NO_SOURCE:
            new.source = old.source
        return self.place(new)


def map_computations(
    computation: Computation, change: Callable[[Computation], Computation]
) -> Computation:
    """Changes the branches and loops inside a computation, then the computation itself."""
    new: dict[Instruction, Instruction] = {}
    for x in computation.instructions:
        operands = [new[operand] for operand in x.operands]
        if isinstance(x, hlo.While | hlo.Conditional):
            new[x] = x.rebuilt(operands, [map_computations(c, change) for c in x.computations])
        else:
            new[x] = x.with_operands(operands)
    instructions = tuple(new.values())
    return change(
        Computation(computation.name, computation.parameters, instructions, new[computation.root])
    )


def structure(computation: Computation) -> Hashable:
    """Equal for computations that do the same."""
    numbers: dict[Instruction, int] = defaultdict(lambda: len(numbers))

    def describe(instructions: Iterable[Instruction]) -> Iterable[object]:
        for x in instructions:
            operands = tuple(numbers[operand] for operand in x.operands)
            yield numbers[x], x.opcode, operands, x.attributes, *map(structure, x.computations)

    return (*describe(computation.instructions), numbers[computation.root])
