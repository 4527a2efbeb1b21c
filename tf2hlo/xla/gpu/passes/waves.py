"""Gathers small kernels that need nothing of each other into waves, each of which is one launch.

A small kernel leaves most of a GPU idle, and starting it takes about as long as running it.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.host.amounts import bytes_of, flops_of
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner, with_callees
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Attention
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes.aliasing import is_plumbing, overwritten_arguments
from tf2hlo.xla.passes.pipeline import module_pass
from tf2hlo.xla.passes.rewrite import CONTROL_FLOW
from tf2hlo.xla.passes.schedule import orderings, writers_of

_NOT_KERNELS = (hlo.Parameter, hlo.Constant, hlo.Check, hlo.CheckSize)
_SMALL_BYTES, _SMALL_FLOPS = 16 << 20, 1 << 29
_MOST_MEMBERS = 64
_MOST_BUFFERS = 400  # A kernel's parameters may take 4 KB.
_MAIL_LAUNCHES = 8  # So many keep the device busy while the host waits for a check.


def members_of(x: Instruction) -> list[Instruction]:
    """The kernels of a wave. Any other instruction has none."""
    inside = x.calls.instructions if isinstance(x, hlo.Fusion) else ()
    return [y for y in inside if isinstance(y, hlo.Fusion)]


@module_pass("gather-waves")
def gather_waves(module: HloModule, options: CompilerOptions) -> Computation:
    return _gathered(module.entry, module.aliases)


def _gathered(computation: Computation, aliases: Mapping[int, int] | None = None) -> Computation:
    cloner = Cloner()
    for step in _Scheduler(computation, aliases or {}).run():
        if len(step) > 1:
            wave = cloner.clone(_wave(step))
            for number, x in enumerate(step):
                cloner.bind(x, cloner.add(hlo.GetTupleElement(wave, number)))
        else:
            (x,) = step
            inside = with_callees(x, _gathered) if isinstance(x, CONTROL_FLOW) else x
            cloner.bind(x, cloner.clone(inside))
    return cloner.build(computation.name, computation.parameters, computation.root)


def _wave(members: Sequence[Instruction]) -> hlo.Fusion:
    """A fusion of fusions, each with parameters of its own."""
    arguments = [operand for x in members for operand in x.operands]
    parameters = [hlo.Parameter(number, x.shape) for number, x in enumerate(arguments)]
    remaining = iter(parameters)
    inner = [x.with_operands([next(remaining) for _ in x.operands]) for x in members]
    root = hlo.Tuple(tuple(inner))
    body = Computation("wave", tuple(parameters), (*parameters, *inner, root), root)
    return hlo.Fusion(tuple(arguments), body, source=members[0].source)


def _may_join(x: Instruction) -> bool:
    if (
        not isinstance(x, hlo.Fusion)
        or isinstance(x, Attention)
        or isinstance(x.calls.root, hlo.Scan)
    ):
        return False
    sizes = [leaf.size for y in (x, *x.operands) for leaf in y.shape.leaves()]
    may_be_the_hosts = all(size == 1 for size in sizes) and all(
        leaf.dtype.kind in "biu" for leaf in x.shape.leaves()
    )
    if may_be_the_hosts or overwritten_arguments(x) or not all(isinstance(n, int) for n in sizes):
        return False
    return estimate(bytes_of(x)) <= _SMALL_BYTES and estimate(flops_of(x)) <= _SMALL_FLOPS


class _Scheduler:
    """The first instruction that is ready runs next, and takes other ready kernels along."""

    def __init__(self, computation: Computation, aliases: Mapping[int, int]) -> None:
        self._all = computation.instructions
        self._position = position = {x: number for number, x in enumerate(self._all)}
        self._followers: dict[Instruction, list[Instruction]] = defaultdict(list)
        self._missing: dict[Instruction, int] = {}
        for x, earlier in orderings(computation, aliases).items():
            kept = [y for y in earlier if position[y] < position[x]]
            self._missing[x] = len(kept)
            for y in kept:
                self._followers[y].append(x)
        # Before it overwrites an argument, a kernel waits for the answer to every check.
        self._writers = writers_of(computation, aliases)
        self._launches_since_check = _MAIL_LAUNCHES
        self._early: list[tuple[int, int]] = []  # The position and the bytes of results.
        self._early_bytes = 0
        # The positions of what is ready.
        self._free: list[int] = []
        self._small: list[int] = []
        self._others: list[int] = []
        self._waiting: list[int] = []
        for x in self._all:
            self._offer(x)

    def _offer(self, x: Instruction) -> None:
        if self._missing[x]:
            return
        if is_plumbing(x) or isinstance(x, _NOT_KERNELS):
            queue = self._free
        elif x in self._writers and self._launches_since_check < _MAIL_LAUNCHES:
            queue = self._waiting
        else:
            queue = self._small if _may_join(x) else self._others
        heapq.heappush(queue, self._position[x])

    def run(self) -> list[list[Instruction]]:
        steps = []
        while self._free or self._small or self._others or self._waiting:
            if self._waiting and self._has_waited():
                self._launches_since_check = _MAIL_LAUNCHES
                waiting, self._waiting = self._waiting, []
                for position in waiting:
                    self._offer(self._all[position])
            steps.append(self._next_step())
            for x in steps[-1]:
                if isinstance(x, hlo.Check):
                    self._launches_since_check = 0
                for follower in self._followers[x]:
                    self._missing[follower] -= 1
                    self._offer(follower)
        return steps

    def _has_waited(self) -> bool:
        """Nothing overtakes a writer but kernels, since a check may need it, and end a loop."""
        if self._others and not isinstance(self._all[self._others[0]], hlo.Fusion):
            return True
        is_idle = not (self._free or self._small or self._others)
        return is_idle or self._launches_since_check >= _MAIL_LAUNCHES

    def _next_step(self) -> list[Instruction]:
        if self._free:
            return [self._all[heapq.heappop(self._free)]]
        self._launches_since_check += 1
        if self._others and not (self._small and self._small[0] < self._others[0]):
            return [self._all[heapq.heappop(self._others)]]
        while self._early and self._early[0][0] < self._small[0]:
            self._early_bytes -= heapq.heappop(self._early)[1]
        wave, buffers = list[Instruction](), 0
        while self._small and len(wave) < _MOST_MEMBERS:
            x = self._all[self._small[0]]
            size = estimate(x.shape.byte_size) if wave and x not in self._writers else 0
            buffers += len(x.operands) + len(list(x.shape.leaves())) + 1
            if wave and (
                buffers > _MOST_BUFFERS or self._early_bytes + size > options().gpu_early_bytes
            ):
                break
            heapq.heappush(self._early, (heapq.heappop(self._small), size))
            self._early_bytes += size
            wave.append(x)
        return wave
