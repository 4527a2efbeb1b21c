"""Cuts a loop's steps into segments, each of which becomes one function.

A jump stays inside its segment. Where the steps that it spans are too many for one, it stays in the
table, between two segments.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.xla.cpu.loops.kernel import LoopKernel
from tf2hlo.xla.host.steps import Place, Step
from tf2hlo.xla.options import options

JUMPS = (Step.JUMP, Step.JUMP_UNLESS)
_STEP_OPERATIONS = 4


class Launch(NamedTuple):
    """What a launch's operands do not tell. An `inline` kernel's sizes are its `symbols`."""

    operands: list[Place]
    results: list[Place]
    inline: LoopKernel | None


class Decoded(NamedTuple):
    position: int
    step: Step
    operands: list[int]
    launch: Launch | None

    @property
    def words(self) -> list[int]:
        return [self.step, len(self.operands), *self.operands]

    @property
    def end(self) -> int:
        return self.position + 2 + len(self.operands)

    @property
    def inline(self) -> LoopKernel | None:
        return self.launch.inline if self.launch else None

    @property
    def operations(self) -> int:
        return self.inline.operations if self.inline else _STEP_OPERATIONS


def decode(table: list[int], start: int, launches: dict[int, Launch]) -> list[Decoded]:
    """The steps from a position on. `launches` are keyed by their positions."""
    steps: list[Decoded] = []
    while start < len(table):
        operands = table[start + 2 : start + 2 + table[start + 1]]
        steps.append(Decoded(start, Step(table[start]), operands, launches.get(start)))
        start = steps[-1].end
    return steps


def cut(steps: Sequence[Decoded]) -> list[Sequence[Decoded]]:
    """A jump that stays in the table is a part of its own."""
    most = options().segment_operations
    numbers = {x.position: number for number, x in enumerate(steps)} | {steps[-1].end: len(steps)}
    before = [0, *itertools.accumulate(x.operations for x in steps)]
    jumps = {n: numbers[x.operands[0]] for n, x in enumerate(steps) if x.step in JUMPS}
    spans = {n: range(min(n, target) + 1, max(n + 1, target)) for n, target in jumps.items()}

    cuts, long = {0, len(steps)}, set[int]()
    too_long = {n for n, span in spans.items() if before[span.stop] - before[span.start] > most}
    while too_long:
        long |= too_long
        cuts.update(*((n, n + 1, jumps[n]) for n in too_long))
        too_long = {n for n in jumps.keys() - long if not cuts.isdisjoint(spans[n])}

    joined = {place for n in jumps.keys() - long for place in spans[n]}
    start = 0
    for previous, place in itertools.pairwise(n for n in range(len(steps) + 1) if n not in joined):
        if before[place] - before[start] > most:
            cuts.add(start := previous)
        if place in cuts:
            start = place
    return [steps[start:stop] for start, stop in itertools.pairwise(sorted(cuts))]
