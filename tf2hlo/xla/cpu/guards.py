"""The debug mode that `TF2HLO_GUARD_PAGES=1` turns on.

Each launch is first rehearsed by runtime/routine_rehearse.c, on copies of its buffers. The real
launch is left as it is, so the plan of memory and the threads are tested too.
"""

import enum
import itertools
from collections.abc import Iterable

from tf2hlo.xla.cpu.generator import KernelGenerator
from tf2hlo.xla.cpu.host import CpuProgram, Entry
from tf2hlo.xla.host.buffer_assignment import Arrays
from tf2hlo.xla.host.kernel import Kernel
from tf2hlo.xla.host.steps import Place, Step
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Insert
from tf2hlo.xla.passes.aliasing import overwritten_arguments

_VERDICT_BYTES = 8
_VERDICTS = (  # From 1, as in the runtime.
    (ErrorCode.INTERNAL, "touches memory outside its buffers, or writes to an operand"),
    (ErrorCode.INTERNAL, "depends on uninitialised memory or on the order of its tasks"),
    (ErrorCode.RESOURCE_EXHAUSTED, "has no memory for its guarded copies"),
)


class _Use(enum.IntFlag):
    NO_ARRAY = 0
    READ = 1
    WRITTEN = 2


class _Rehearsal(int):
    """Stands for the number of the last entry, which is not yet known."""


class GuardedProgram(CpuProgram):
    def __init__(self, module: HloModule, generator: KernelGenerator) -> None:
        super().__init__(module, generator)
        last, steps = len(self.entries), self.writer.steps
        steps[:] = [last if isinstance(word, _Rehearsal) else word for word in steps]
        self.entries.append(Entry("tf2hlo_rehearse", ("rehearsals between guard pages", []), False))

    def _kernel_of(self, x: Instruction) -> Kernel:
        """An inline kernel is rehearsed as a function."""
        return self.generator(x)

    def _hold_for(self, x: Instruction) -> Iterable[Instruction]:
        if (kernel := self.kernels.get(x)) and kernel.symbol not in self._constant_slots:
            self._hold(kernel.symbol, kernel.symbol)
        return super()._hold_for(x)

    def _launch(self, x: Instruction, operands: Arrays, results: Arrays) -> None:
        w, kernel, source = self.writer, self.kernels[x], self.writer.source(x.source)
        verdict, places = Place(self.memory.new_slot()), self._places(x, operands, results)
        described = itertools.chain(*self._describe(x, operands, results, places))
        sizes = [kernel.tasks, kernel.scratch_bytes, len(places), *described, *self._sizes(x)]
        places = [verdict, Place(self._constant_slots[kernel.symbol]), *places]
        header = [_Rehearsal(), *map(w.size, (1, 0, 0, 0, 0)), source, len(places)]
        w.add(Step.ALLOCATE, verdict.slot, w.size(_VERDICT_BYTES), source)
        w.add(Step.LAUNCH, *header, *itertools.chain(*places), *map(w.size, sizes))
        self.widest_launch = max(self.widest_launch, len(sizes))
        w.add(Step.READ, found := w.new_register(), *verdict, _VERDICT_BYTES)
        w.add(Step.RELEASE, verdict.slot)
        for number, (code, text) in reversed(list(enumerate(_VERDICTS))):
            message = f"kernel {len(self.entries)} {text}"
            w.require(w.size(number), found, x.source, [message], code)
        super()._launch(x, operands, results)

    def _describe(
        self, x: Instruction, operands: Arrays, results: Arrays, places: list[Place]
    ) -> list[tuple[Dim, int, int]]:
        """For each buffer: its bytes, its use, and the first buffer that is the same memory."""
        kernel, updated = self.kernels[x], overwritten_arguments(x)
        in_part = updated or (isinstance(x, hlo.Fusion) and isinstance(x.calls.root, Insert))
        # An update works in its result. The operand that this came from may have been freed.
        sizes = [0 if y in updated else y.shape.byte_size for y in x.operands]
        if kernel.repacked:
            repacked = self.constants[self._constant_slots[x]]
            assert not isinstance(repacked, str)
            sizes[kernel.repacked[0]] = repacked.nbytes
        described = [(size, _Use.READ, number) for number, size in enumerate(sizes)]
        for number, result in enumerate(results, len(operands)):
            size, first = result.shape.byte_size, places.index(result.place)
            if first < number:  # It overwrites an operand, which may come more than once.
                for other in range(len(operands)):
                    if places[other] == result.place:
                        described[other] = size, _Use.READ | _Use.WRITTEN, first
            described.append((size, _Use.READ | _Use.WRITTEN if in_part else _Use.WRITTEN, first))
        for _ in places[len(described) :]:
            described.append((0, _Use.NO_ARRAY, len(described)))
        return [(size, int(use), first) for size, use, first in described]
