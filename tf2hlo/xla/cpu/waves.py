"""Finds neighbouring kernels that should share one launch, and so run side by side.

They need nothing of each other. Either none has work for all the threads, or they are short
products of one operand, such as attention's three projections.
"""

from collections.abc import Iterator, Mapping, Sequence

from tf2hlo.xla.host.kernel import Kernel
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.aliasing import is_plumbing, overwritten_arguments, storage_of

_SHORT_SHARES = 64  # A longer product hides its barrier, and its last task.
_LEAST_GAIN = 1.5


def waves_in(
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
