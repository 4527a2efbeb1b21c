"""Orders a computation's kernels.

The program's own order is kept, with three exceptions. A size check runs as early as it can. A
kernel that could overwrite an array waits for the array's other readers, and, where the array is
the caller's, for every check. Kernels that free memory go first, if that lowers the peak.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.aliasing import is_alias, overwritten_arguments, storage_of
from tf2hlo.xla.passes.pipeline import computation_pass, module_pass

Edges = dict[Instruction, set[Instruction]]


class _Memory:
    """Follows how many bytes are in use as instructions run."""

    def __init__(self, readers: Edges, donated: set[Instruction]) -> None:
        self.waiting = {array: set(own) for array, own in readers.items()}
        self.donated = donated
        self.freed: dict[Instruction, int] = defaultdict(int)  # By the last reader of arrays.
        self.used = self.peak = 0
        for array in readers:
            self._credit(array)

    def _size(self, x: Instruction) -> int:
        is_given = isinstance(x, hlo.Parameter | hlo.Constant) or x in self.donated
        return 0 if is_given or x.shape.is_tuple else estimate(x.shape.byte_size)

    def _credit(self, array: Instruction) -> list[Instruction]:
        last = list(self.waiting[array]) if len(self.waiting[array]) == 1 else []
        for reader in last:
            self.freed[reader] += self._size(array)
        return last

    def growth(self, x: Instruction) -> int:
        if is_alias(x) or isinstance(x, hlo.Tuple | hlo.GetTupleElement):
            return 0
        if not x.shape.is_tuple:
            return self._size(x) - self.freed[x]
        donated = sum(
            estimate(y.shape.byte_size) for y in self.waiting.get(x, ()) if y in self.donated
        )
        return estimate(x.shape.byte_size) - donated - self.freed[x]

    def run(self, x: Instruction) -> list[Instruction]:
        """Gives the instructions that have become the last to read an array."""
        self.used += self.growth(x)
        self.peak = max(self.peak, self.used)
        last = []
        for array in dict.fromkeys(map(storage_of, x.operands)):
            if x in self.waiting.get(array, ()):
                self.waiting[array].remove(x)
                last += self._credit(array)
        return last


@computation_pass("schedule", required=True)
def schedule(computation: Computation, options: CompilerOptions) -> Computation:
    return _scheduled(computation, {}, options)


@module_pass("order-updates")
def order_updates(module: HloModule, options: CompilerOptions) -> Computation:
    """It starts from the order of `schedule`, which settles the ties among the updates."""
    return _scheduled(module.entry, module.aliases, options) if module.aliases else module.entry


def _scheduled(
    computation: Computation, aliases: Mapping[int, int], options: CompilerOptions
) -> Computation:
    order, peak = _order(computation, aliases, frees_early=False)
    if peak > options.rescheduled_peak_bytes:
        other, other_peak = _order(computation, aliases, frees_early=True)
        order = other if other_peak < peak else order
    return Computation(computation.name, computation.parameters, order, computation.root)


def _order(
    computation: Computation, aliases: Mapping[int, int], frees_early: bool
) -> tuple[tuple[Instruction, ...], int]:
    """An order, and about the most memory that it needs."""
    required, last_effect = _dependencies(computation)
    readers = _readers(computation)
    preferred = _preferences(computation, aliases, readers, last_effect)
    results = _results(computation)
    memory = _Memory(readers, {storage_of(results[n]) for n in aliases if n < len(results)})
    position = {x: number for number, x in enumerate(computation.instructions)}
    followers: dict[Instruction, list[Instruction]] = defaultdict(list)
    for x in computation.instructions:
        for earlier in required[x] | preferred[x]:
            followers[earlier].append(x)
    queue: list[tuple[int, int]] = []

    def rank(x: Instruction) -> int:
        if isinstance(x, hlo.CheckSize | hlo.Parameter):
            return 0
        if preferred[x]:
            return 3
        # A loop or a branch waits for the checks before it, which may be what makes it end.
        is_control = isinstance(x, hlo.While | hlo.Conditional)
        return 1 if frees_early and not is_control and memory.growth(x) <= 0 else 2

    def offer(x: Instruction) -> None:
        if not required[x]:
            heapq.heappush(queue, (rank(x), position[x]))

    for x in computation.instructions:
        offer(x)
    order: dict[Instruction, None] = {}
    while queue:
        x = computation.instructions[heapq.heappop(queue)[1]]
        if x not in order:
            order[x] = None
            for follower in followers[x]:
                required[follower].discard(x)
                preferred[follower].discard(x)
            for candidate in followers[x] + memory.run(x):
                offer(candidate)
    return tuple(order), memory.peak


def orderings(computation: Computation, aliases: Mapping[int, int]) -> Edges:
    """What each instruction must or should follow."""
    required, last_effect = _dependencies(computation)
    preferred = _preferences(computation, aliases, _readers(computation), last_effect)
    for x in computation.instructions:
        required[x] |= preferred[x]
    return required


def writers_of(computation: Computation, aliases: Mapping[int, int]) -> set[Instruction]:
    """The kernels whose results replace arguments."""
    results = _results(computation)
    stored = (storage_of(results[number]) for number in aliases if number < len(results))
    return {x.operand if isinstance(x, hlo.GetTupleElement) else x for x in stored}


def _results(computation: Computation) -> tuple[Instruction, ...]:
    return (
        computation.root.elements
        if isinstance(computation.root, hlo.Tuple)
        else (computation.root,)
    )


def _readers(computation: Computation) -> Edges:
    readers: Edges = defaultdict(set)
    for x in computation.instructions:
        if not is_alias(x):
            for operand in x.operands:
                readers[storage_of(operand)].add(x)
    return readers


def _dependencies(computation: Computation) -> tuple[Edges, Instruction | None]:
    required: Edges = {}
    definers = {s: x for x in computation.instructions for s in x.defined_symbols}
    last_effect = None
    for x in computation.instructions:
        required[x] = {*x.operands, *(definers[s] for s in x.used_symbols if s in definers)}
        if may_fail(x) and not isinstance(x, hlo.CheckSize):
            required[x].update([last_effect] if last_effect else [])
            last_effect = x
    return required, last_effect


def may_fail(x: Instruction) -> bool:
    return x.has_effect or bool(x.defined_symbols)


def _preferences(
    computation: Computation,
    aliases: Mapping[int, int],
    readers: Edges,
    last_effect: Instruction | None,
) -> Edges:
    root, parameters, results = computation.root, computation.parameters, _results(computation)
    preferred: Edges = defaultdict(set)
    for x in computation.instructions:
        for argument in overwritten_arguments(x):
            preferred[x] |= readers[storage_of(argument)] - {x, root}
    if not any(x.shape.is_tuple for x in (*results, *parameters)):
        for result, parameter in aliases.items():
            writer = storage_of(results[result])
            writer = writer.operand if isinstance(writer, hlo.GetTupleElement) else writer
            while isinstance(writer, hlo.Fusion):
                preferred[writer] |= {last_effect} if last_effect else set()
                earlier = [storage_of(x) for x in overwritten_arguments(writer)]
                if not earlier:
                    preferred[writer] |= readers[parameters[parameter]] - {writer, root}
                    break
                writer = earlier[0]
    return preferred
