"""Orders a computation's kernels.

The program's own order is kept, with two exceptions. A size check runs as early as it can. A
kernel that could overwrite an array waits for the array's other readers, and, where the array is
the caller's, for every check.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.aliasing import is_alias, overwritten_arguments, storage_of

Edges = dict[Instruction, set[Instruction]]


def schedule(computation: Computation, aliases: Mapping[int, int] | None = None) -> Computation:
    required, last_effect = _dependencies(computation)
    preferred = _preferences(computation, aliases or {}, last_effect)
    position = {x: number for number, x in enumerate(computation.instructions)}
    followers: dict[Instruction, list[Instruction]] = defaultdict(list)
    for x in computation.instructions:
        for earlier in required[x] | preferred[x]:
            followers[earlier].append(x)
    queue: list[tuple[int, int]] = []

    def offer(x: Instruction) -> None:
        if not required[x]:
            urgent = isinstance(x, hlo.CheckSize | hlo.Parameter)
            heapq.heappush(queue, (0 if urgent else 2 if preferred[x] else 1, position[x]))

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
                offer(follower)
    return Computation(computation.name, computation.parameters, tuple(order), computation.root)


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
    computation: Computation, aliases: Mapping[int, int], last_effect: Instruction | None
) -> Edges:
    readers: Edges = defaultdict(set)
    for x in computation.instructions:
        if not is_alias(x) and x is not computation.root:
            for operand in x.operands:
                readers[storage_of(operand)].add(x)
    preferred: Edges = defaultdict(set)
    for x in computation.instructions:
        for argument in overwritten_arguments(x):
            preferred[x] |= readers[storage_of(argument)] - {x}
    root, parameters = computation.root, computation.parameters
    results = root.elements if isinstance(root, hlo.Tuple) else (root,)
    if not any(x.shape.is_tuple for x in (*results, *parameters)):
        for result, parameter in aliases.items():
            writer = storage_of(results[result])
            writer = writer.operand if isinstance(writer, hlo.GetTupleElement) else writer
            while isinstance(writer, hlo.Fusion):
                preferred[writer] |= {last_effect} if last_effect else set()
                earlier = [storage_of(x) for x in overwritten_arguments(writer)]
                if not earlier:
                    preferred[writer] |= readers[parameters[parameter]] - {writer}
                    break
                writer = earlier[0]
    return preferred
