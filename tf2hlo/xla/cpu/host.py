"""The steps of a CPU program."""

import itertools
from collections.abc import Iterable
from typing import cast

from tf2hlo.xla.host.buffer_assignment import Arrays
from tf2hlo.xla.host.explain import bytes_of, describe_kernel, flops_of
from tf2hlo.xla.host.kernel import Kernel
from tf2hlo.xla.host.program import HostProgram
from tf2hlo.xla.host.steps import Place, Step
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instruction import Instruction


class CpuProgram(HostProgram[Kernel]):
    def symbols(self) -> list[str]:
        """The function that each launch calls."""
        return [self.kernels[x].symbol for x in self.launches]

    def descriptions(self) -> list[tuple[str, list[str]]]:
        return [describe_kernel(x) for x in self.launches]

    def _hold_for(self, x: Instruction) -> Iterable[Instruction]:
        """A kernel's slot holds the constant that it has repacked."""
        operands, kernel = list(x.operands), self.kernels.get(x)
        for function in kernel.functions if kernel else ():
            if function not in self._constant_slots:
                self._hold(function, function)
        if kernel and kernel.repacked:
            number, repack = kernel.repacked
            self._hold(x, repack(cast(hlo.Constant, operands.pop(number)).value))
        return operands

    def _places(self, x: Instruction, operands: Arrays, results: Arrays) -> list[Place]:
        kernel, places = self.kernels[x], [storage.place for storage in operands + results]
        if kernel.repacked:
            places[kernel.repacked[0]] = Place(self._constant_slots[x])
        return places + [Place(self._constant_slots[function]) for function in kernel.functions]

    def _launch(self, x: Instruction, operands: Arrays, results: Arrays) -> None:
        w, kernel, places = self.writer, self.kernels[x], self._places(x, operands, results)
        amounts = kernel.tasks, kernel.work, kernel.scratch_bytes, flops_of(x), bytes_of(x)
        header = [len(self.launches), *map(w.size, amounts), w.source(x.source), len(places)]
        w.add(Step.LAUNCH, *header, *itertools.chain(*places), *map(w.size, kernel.sizes))
        self.launches.append(x)
        self.widest_launch = max(self.widest_launch, len(places), len(kernel.sizes))
