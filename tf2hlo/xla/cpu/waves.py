"""Finds neighbouring kernels that should share one launch, and so run side by side.

They need nothing of each other. Either none has work for all the threads, or they are short
products of one operand, such as attention's three projections.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tf2hlo.xla.host.buffer_assignment import Arrays, Storage
from tf2hlo.xla.host.kernel import Kernel
from tf2hlo.xla.host.memory import Memory
from tf2hlo.xla.host.steps import Step
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.aliasing import is_plumbing, overwritten_arguments, storage_of

_SHORT_SHARES = 64  # A longer product hides its barrier, and its last task.
_LEAST_GAIN = 1.5


class WaveWriter:
    """Writes the step that starts a wave, and keeps its kernels' memory apart."""

    def __init__(
        self,
        computations: Iterable[Computation],
        kernels: Mapping[Instruction, Kernel],
        memory: Memory,
    ) -> None:
        self._kernels, self._memory = kernels, memory
        self._continued = {
            x for c in computations for run in _waves_in(c, kernels) for x in run[:-1]
        }
        self._count_at: int | None = None  # Among the steps' words, while a wave is open.
        self._read: set[Storage] = set()
        self._dead: list[Storage] = []

    @contextlib.contextmanager
    def kernel(
        self, x: Instruction, operands: Arrays, results: Arrays, position: int
    ) -> Iterator[None]:
        """Surrounds its steps. One that would overwrite what another reads starts a new wave."""
        memory, w, own = self._memory, self._memory.writer, self._kernels[x]
        if self._read and self._read & memory.overwritable(own, operands, results, position):
            self._end()
        if self._count_at is None and x in self._continued:
            self._count_at = w.add(Step.WAVE, 0)
        if self._count_at is not None:
            w.steps[self._count_at] += 1
            self._read.update(operands)
        yield
        if x not in self._continued:
            self._end()

    def release(self, storages: Iterable[Storage]) -> None:
        """In a wave, their memory stays taken until all its kernels have run."""
        self._dead += storages
        if self._count_at is None:
            self._end()

    def _end(self) -> None:
        self._memory.release(self._dead)
        self._count_at, self._read, self._dead = None, set(), []


def _waves_in(
    computation: Computation, kernels: Mapping[Instruction, Kernel]
) -> Iterator[list[Instruction]]:
    for run in _independent_runs(computation, kernels):
        widths = [_width(kernels[x]) for x in run]
        if sum(widths) >= max(_LEAST_GAIN * max(widths), 2):
            yield run


def _width(kernel: Kernel) -> float:
    """How many threads it has work for."""
    assert isinstance(kernel.tasks, int) and isinstance(kernel.work, int)
    return min(kernel.tasks, kernel.work / options().wave_thread_cycles)


def _may_join(x: Instruction, kernel: Kernel | None) -> bool:
    if kernel is None or not isinstance(x, hlo.Fusion) or overwritten_arguments(x):
        return False
    if x.used_symbols or not (isinstance(kernel.work, int) and kernel.tasks != 0):
        return False
    short = _SHORT_SHARES * options().wave_thread_cycles * options().threads
    return _width(kernel) < options().threads or (kernel.is_gemm and kernel.work < short)


def _independent_runs(
    computation: Computation, kernels: Mapping[Instruction, Kernel]
) -> Iterator[list[Instruction]]:
    run: list[Instruction] = []
    results: set[Instruction] = set()  # Of the run, under all their names.
    for x in computation.instructions:
        needs_run = not results.isdisjoint(x.operands)
        if is_plumbing(x) or isinstance(x, hlo.Constant):
            results.update([x] * needs_run)
            continue
        joins = _may_join(x, kernels.get(x))
        if run and (needs_run or not (joins and _fits(x, run, kernels))):
            yield run
            run, results = [], set()
        if joins:
            run.append(x)
            results.add(x)
    if run:
        yield run


def _fits(
    x: Instruction, run: Sequence[Instruction], kernels: Mapping[Instruction, Kernel]
) -> bool:
    if len(run) >= options().wave_kernels:
        return False
    if all(_width(kernels[y]) < options().threads for y in (run[-1], x)):
        return True
    shared = set(map(storage_of, x.operands)).intersection(map(storage_of, run[-1].operands))
    return bool(shared) and kernels[x].is_gemm and kernels[run[-1]].is_gemm
