"""Finds the loops whose kernels are too short to hide the cost of interpreting their steps."""

from collections.abc import Callable, Iterator

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Fork
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.rewrite import CONTROL_FLOW


def light_loops(entry: Computation, work_of: Callable[[Instruction], Dim]) -> list[hlo.While]:
    """The outermost ones."""
    most, known = options().light_kernel_cycles, dict[Instruction, int]()

    def excess(x: Instruction) -> int:
        """The cycles beyond those of so many light kernels. A heavy branch may be a rare one."""
        if isinstance(x, hlo.Fusion | hlo.Routine):
            return estimate(work_of(x)) - most
        if not isinstance(x, CONTROL_FLOW):
            return 0
        if x not in known:
            parts = [sum(map(excess, callee.instructions)) for callee in x.computations]
            known[x] = sum(parts) if isinstance(x, hlo.While) else min(parts)
        return known[x]

    def find(computation: Computation) -> Iterator[hlo.While]:
        for x in computation.instructions:
            if isinstance(x, hlo.While) and excess(x) < 0 and not _has_fork(x):
                yield x
            elif isinstance(x, CONTROL_FLOW):
                for callee in x.computations:
                    yield from find(callee)

    return list(find(entry))


def _has_fork(x: hlo.While) -> bool:
    nested = (c for callee in x.computations for c in callee.nested())
    return any(isinstance(y, Fork) for c in nested for y in c.instructions)
