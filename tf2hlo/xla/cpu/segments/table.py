"""Puts a loop's segments in the place of its steps."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence

from tf2hlo.xla.cpu.segments.cutting import JUMPS, Decoded, Launch, cut, decode
from tf2hlo.xla.host.frame import Cell
from tf2hlo.xla.host.steps import Register, Step, StepWriter

# From its steps, and the registers and the cells that it shares, to a SEGMENT step's operands.
Compile = Callable[[Sequence[Decoded], set[int], set[int]], list[int]]


def replace_steps(w: StepWriter, start: int, launches: dict[int, Launch], compile: Compile) -> None:
    """For the last steps of a table. A part with no kernel and no loop stays as it is."""
    end, parts = len(w.steps), cut(decode(w.steps, start, launches))
    registers, cells = _shared(parts, Register) | w.remembered_registers(), _shared(parts, Cell)
    del w.steps[start:]
    moved, jumps = {}, []
    for part in parts:
        moved[part[0].position] = len(w.steps)
        if len(part) == 1 and part[0].step in JUMPS:
            jumps.append(w.add(part[0].step, *part[0].operands))
        elif any(x.step in (Step.LAUNCH, *JUMPS) for x in part):
            w.add(Step.SEGMENT, *compile(part, registers, cells))
        else:
            w.steps += itertools.chain(*(x.words for x in part))
    moved[end] = len(w.steps)
    for jump in jumps:
        w.steps[jump] = moved[w.steps[jump]]


def _shared(parts: Sequence[Sequence[Decoded]], kind: type[int]) -> set[int]:
    used = ({n for x in part for n in x.operands if isinstance(n, kind)} for part in parts)
    return {number for number, count in Counter(itertools.chain(*used)).items() if count > 1}
