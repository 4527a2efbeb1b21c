"""Orders a computation's kernels.

The program's own order is kept, with three exceptions. A size check runs as early as it can. A
kernel that could overwrite an array waits for the array's other readers, and, where the array is
the caller's, for every check. Kernels that free memory go first, if that lowers the peak.
"""

import dataclasses
import heapq
from collections import defaultdict
from collections.abc import Mapping

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.codegen.nests import results_of
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.aliasing import is_alias, is_plumbing, overwritten_arguments, storage_of
from tf2hlo.xla.passes.pipeline import computation_pass, module_pass
from tf2hlo.xla.passes.rewrite import CONTROL_FLOW

Edges = dict[Instruction, set[Instruction]]
_MOST_WAITING_UPDATES = 8  # Of one array. Only the one that runs last can be in place.
_URGENT = (hlo.CheckSize, hlo.Parameter)
_GIVEN = (hlo.Parameter, hlo.Constant)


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
    scheduler = _Scheduler(computation, aliases)
    order, peak = scheduler.run(frees_early=False)
    if peak > options.rescheduled_peak_bytes:
        other, other_peak = scheduler.run(frees_early=True)
        order = other if other_peak < peak else order
    is_same = order == computation.instructions
    return computation if is_same else dataclasses.replace(computation, instructions=order)


class _Scheduler:
    """A list scheduler, which knows each instruction by its position."""

    def __init__(self, computation: Computation, aliases: Mapping[int, int]) -> None:
        self.all = computation.instructions
        position = {x: number for number, x in enumerate(self.all)}
        required, last_effect = _dependencies(computation)
        readers = _readers(computation)
        preferred = _preferences(computation, aliases, readers, required, last_effect)
        self.required, self.enabled = _counts_and_followers(required, position)
        self.preferred, self.favoured = _counts_and_followers(preferred, position)
        results = results_of(computation)
        donated = {storage_of(results[n]) for n in aliases if n < len(results)}
        # For each instruction: the bytes that it takes, and the arrays that it reads.
        self.growths = [_growth(x, readers, donated) for x in self.all]
        self.read: list[list[int]] = [[] for _ in self.all]
        # For each array: its bytes and its readers.
        self.sizes = [_owned_bytes(array, donated) for array in readers]
        self.readers = [[position[x] for x in own] for own in readers.values()]
        for array, own in enumerate(self.readers):
            for x in own:
                self.read[x].append(array)

    def run(self, frees_early: bool) -> tuple[tuple[Instruction, ...], int]:
        """An order, and about the most memory that it needs."""
        required, preferred, growths = self.required.copy(), self.preferred.copy(), self.growths
        unread, done = list(map(len, self.readers)), [False] * len(self.all)
        freed = [0] * len(self.all)  # By the last reader of arrays.
        queue: list[tuple[int, int]] = []

        def growth(x: int) -> int:
            return 0 if (own := growths[x]) is None else own - freed[x]

        def offer(x: int) -> None:
            if isinstance(self.all[x], _URGENT):
                rank = 0
            elif preferred[x]:
                rank = 3
            else:
                # A loop or a branch waits for the checks before it, which may be what ends it.
                frees = frees_early and growth(x) <= 0
                rank = 1 if frees and not isinstance(self.all[x], CONTROL_FLOW) else 2
            heapq.heappush(queue, (rank, x))

        for size, own in zip(self.sizes, self.readers, strict=True):
            if len(own) == 1:
                freed[own[0]] += size
        for x, missing in enumerate(required):
            if not missing:
                offer(x)
        order, used, peak = [], 0, 0
        while queue:
            if done[x := heapq.heappop(queue)[1]]:
                continue
            done[x] = True
            order.append(self.all[x])
            if (used := used + growth(x)) > peak:
                peak = used
            changed = [*self.enabled[x], *self.favoured[x]]
            for follower in self.enabled[x]:
                required[follower] -= 1
            for follower in self.favoured[x]:
                preferred[follower] -= 1
            for array in self.read[x]:
                unread[array] -= 1
                if unread[array] == 1:
                    changed.append(last := min(self.readers[array], key=done.__getitem__))
                    freed[last] += self.sizes[array]
            for follower in changed:
                if not required[follower]:
                    offer(follower)
        return tuple(order), peak


def _counts_and_followers(
    edges: Edges, position: dict[Instruction, int]
) -> tuple[list[int], list[list[int]]]:
    counts = [0] * len(position)
    followers: list[list[int]] = [[] for _ in position]
    for x, earlier in edges.items():
        counts[own := position[x]] = len(earlier)
        for y in earlier:
            followers[position[y]].append(own)
    return counts, followers


def _owned_bytes(x: Instruction, donated: set[Instruction]) -> int:
    is_given = isinstance(x, _GIVEN) or x in donated
    return 0 if is_given or x.shape.is_tuple else estimate(x.shape.byte_size)


def _growth(x: Instruction, readers: Edges, donated: set[Instruction]) -> int | None:
    """None for what neither takes memory nor frees any."""
    if is_plumbing(x):
        return None
    if not x.shape.is_tuple:
        return _owned_bytes(x, donated)
    given = (estimate(y.shape.byte_size) for y in readers.get(x, ()) if y in donated)
    return estimate(x.shape.byte_size) - sum(given)


def orderings(computation: Computation, aliases: Mapping[int, int]) -> Edges:
    """What each instruction must or should follow."""
    required, last_effect = _dependencies(computation)
    preferred = _preferences(computation, aliases, _readers(computation), required, last_effect)
    for x in computation.instructions:
        required[x] |= preferred[x]
    return required


def writers_of(computation: Computation, aliases: Mapping[int, int]) -> set[Instruction]:
    """The kernels whose results replace arguments."""
    results = results_of(computation)
    stored = (storage_of(results[number]) for number in aliases if number < len(results))
    return {x.operand if isinstance(x, hlo.GetTupleElement) else x for x in stored}


def _readers(computation: Computation) -> Edges:
    readers: Edges = defaultdict(set)
    for x in computation.instructions:
        if x.operands and not is_alias(x):
            for operand in x.operands:
                readers[storage_of(operand)].add(x)
    return readers


def _dependencies(computation: Computation) -> tuple[Edges, Instruction | None]:
    required: Edges = {}
    definers = {s: x for x in computation.instructions for s in x.defined_symbols}
    last_effect = None
    for x in computation.instructions:
        required[x] = set(x.operands)
        if definers:
            required[x].update(definers[s] for s in x.used_symbols if s in definers)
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
    required: Edges,
    last_effect: Instruction | None,
) -> Edges:
    root, parameters, results = computation.root, computation.parameters, results_of(computation)
    preferred: Edges = defaultdict(set)
    updates: dict[Instruction, list[Instruction]] = defaultdict(list)
    for x in computation.instructions:
        for argument in overwritten_arguments(x):
            updates[storage_of(argument)].append(x)
    for array, own in updates.items():
        for x in own[-_MOST_WAITING_UPDATES:]:
            preferred[x] |= readers[array] - {x, root}
    if aliases and not any(x.shape.is_tuple for x in (*results, *parameters)):
        # An update that a check needs cannot wait for it, and must not make the others go early.
        checked = {last_effect}
        for x in reversed(computation.instructions):
            checked.update(required[x] if x in checked else ())
        for result, parameter in aliases.items():
            writer = storage_of(results[result])
            writer = writer.operand if isinstance(writer, hlo.GetTupleElement) else writer
            while isinstance(writer, hlo.Fusion):
                if last_effect and writer not in checked:
                    preferred[writer].add(last_effect)
                earlier = [storage_of(x) for x in overwritten_arguments(writer)]
                if not earlier:
                    preferred[writer] |= readers[parameters[parameter]] - {writer, root}
                    break
                writer = earlier[0]
    return preferred
