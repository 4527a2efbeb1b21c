"""The engine that runs every local rewrite, and merges equal instructions as it goes."""

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions, with_callees
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import NO_SOURCE, Source
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Fork
from tf2hlo.xla.stages import ticking

Rule = Callable[[Any], Instruction | Computation | None]
AnyRule = TypeVar("AnyRule", bound=Rule)
CONTROL_FLOW = (hlo.While, hlo.Conditional, Fork)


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
        rules_for, finished = functools.cache(self.for_record), dict[Computation, Computation]()

        def rewrite(old: Computation) -> Computation:
            if old not in finished:
                new = _Rewriter(rules_for, rewrite).run(old)
                finished[old] = finished[new] = new
            return finished[old]

        return rewrite(computation)


class _Rewriter:
    """For one computation."""

    def __init__(
        self,
        rules_for: Callable[[type], list[Rule]],
        rewrite_callee: Callable[[Computation], Computation],
    ) -> None:
        self.rules_for, self.rewrite_callee = rules_for, rewrite_callee
        self.placed: dict[Instruction, None] = {}
        self.replaced: dict[Instruction, Instruction] = {}
        self.by_value: dict[object, Instruction] = {}  # For CSE.

    def run(self, old: Computation) -> Computation:
        self.placed = dict.fromkeys(old.parameters)
        root = self._inline(old, old.parameters)
        new = Computation.of(old.name, old.parameters, [*self.placed], root)
        return old if (new.root, new.instructions) == (old.root, old.instructions) else new

    def _inline(self, computation: Computation, arguments: Sequence[Instruction]) -> Instruction:
        new = dict(zip(computation.parameters, arguments, strict=True))
        renamed = new.__getitem__
        for x in ticking(computation.instructions[len(arguments) :]):
            new[x] = self._rewritten(x.with_operands(tuple(map(renamed, x.operands))))
        return new[computation.root]

    def _rewritten(self, x: Instruction) -> Instruction:
        """Its operands are placed."""
        key = x if x.defined_symbols else (type(x), x.operands, x.attributes, x.computations)
        if (known := self.by_value.setdefault(key, x)) is not x:
            return known
        has_callees = x.computations and not isinstance(x, hlo.Call)
        if has_callees and (new := with_callees(x, self.rewrite_callee)) is not x:
            new = self.by_value[key] = self._rewritten(new)
            return new
        for rule in self.rules_for(type(x)):
            if (result := rule(x)) is not None:
                new = self.by_value[key] = self._replace(x, result)
                return new
        self.placed[x] = None
        return x

    def _replace(self, old: Instruction, result: Instruction | Computation) -> Instruction:
        new = self._inline(result, old.operands) if isinstance(result, Computation) else result
        if new.shape != old.shape:
            new = hlo.Refine(new, old.shape.dims)
        return self._place(new, old.source)

    def _place(self, x: Instruction, source: Source) -> Instruction:
        """For what a rule has given. What it has built without a source gets this one."""
        if x in self.placed:
            return x
        if x not in self.replaced:
            if x.source is NO_SOURCE:
                x.source = source
            operands = [self._place(operand, x.source) for operand in x.operands]
            self.replaced[x] = self._rewritten(x.with_operands(operands))
        return self.replaced[x]


def map_computations(
    computation: Computation, change: Callable[[Computation], Computation]
) -> Computation:
    """Changes the branches and loops inside a computation, then the computation itself."""
    inside = functools.partial(map_computations, change=change)
    control: list[Instruction] = [
        x for x in computation.instructions if isinstance(x, CONTROL_FLOW)
    ]
    changed = {x: new for x in control if (new := with_callees(x, inside)) is not x}
    return change(replace_instructions(computation, changed))


def structure(computation: Computation) -> Hashable:
    """Equal for computations that do the same."""
    numbers: dict[Instruction, int] = defaultdict(lambda: len(numbers))

    def describe(instructions: Iterable[Instruction]) -> Iterable[object]:
        for x in instructions:
            operands = tuple(numbers[operand] for operand in x.operands)
            yield numbers[x], x.opcode, operands, x.attributes, *map(structure, x.computations)

    return (*describe(computation.instructions), numbers[computation.root])
