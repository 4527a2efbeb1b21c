"""The steps of a CPU program."""

import functools
import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, cast

from tf2hlo.xla.cpu.generator import KernelGenerator
from tf2hlo.xla.cpu.loops.kernel import LoopKernel
from tf2hlo.xla.cpu.segments.choice import light_loops
from tf2hlo.xla.cpu.segments.cutting import Decoded, Launch
from tf2hlo.xla.cpu.segments.emitter import Surroundings, define_segment
from tf2hlo.xla.cpu.segments.table import replace_steps
from tf2hlo.xla.cpu.waves import waves_in
from tf2hlo.xla.host.buffer_assignment import Arrays, Storage
from tf2hlo.xla.host.explain import bytes_of, describe_kernel, describe_segment, flops_of
from tf2hlo.xla.host.kernel import NEXT_WEIGHT_BYTES, Kernel
from tf2hlo.xla.host.program import HostProgram, control_flow
from tf2hlo.xla.host.steps import Place, Step
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Fork
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.aliasing import storage_of
from tf2hlo.xla.stages import stage


class Entry(NamedTuple):
    """A launch or a segment. An inline kernel has the symbol of its segment."""

    symbol: str
    description: tuple[str, list[str]]
    is_generated: bool = True


class _Wave(NamedTuple):
    count_at: int  # Among the steps' words.
    read: set[Storage]
    dead: list[Storage]  # Their memory stays taken until all its kernels have run.


def _shared_constants(module: HloModule) -> set[Hashable]:
    """The `bits` of the large ones that several instructions read."""
    readers = Counter(
        operand.bits
        for computation in control_flow(module.entry)
        for x in computation.instructions
        for operand in x.operands
        if isinstance(operand, hlo.Constant) and operand.value.nbytes >= options().single_copy_bytes
    )
    return {bits for bits, count in readers.items() if count > 1}


class CpuProgram(HostProgram[Kernel]):
    def __init__(self, module: HloModule, generator: KernelGenerator) -> None:
        self.generator, self.entries, self.widest_launch = generator, list[Entry](), 0
        generator.shared_constants = _shared_constants(module)
        self._light_loops = set(light_loops(module.entry, generator.work))
        self._inline: dict[Instruction, LoopKernel] = {
            x: plan
            for loop in self._light_loops
            for computation in (*control_flow(loop.condition), *control_flow(loop.body))
            for x in computation.instructions
            if (plan := generator.loop_kernel(x)) and plan.is_brief
        }
        self._launches: dict[int, Launch] = {}  # By their positions.
        self._entry = module.entry
        self._wave: _Wave | None = None  # The one whose kernels are being written.
        super().__init__(module, self._kernel_of)

    @functools.cached_property
    def _next_weights(self) -> dict[Instruction, tuple[Place, Dim]]:
        """For a GEMM, the place and the bytes of the next one's, if they are there all the time."""
        places, slot = dict[Instruction, Place](), len(self.constants)
        for parameter in self._entry.parameters:
            places[parameter] = Place(slot)
            slot += len(list(parameter.shape.leaves()))
        gemms = [
            (x, kernel, kernel.weights)
            for x in self._entry.instructions
            if (kernel := self.kernels.get(x)) and kernel.weights is not None
        ]
        found = {}
        for (earlier, _, _), (x, kernel, number) in itertools.pairwise(gemms):
            weights = storage_of(x.operands[number])
            if (held := self._constant_slots.get(x if kernel.repacked else weights)) is not None:
                found[earlier] = Place(held), weights.shape.byte_size
            elif weights in places:
                found[earlier] = places[weights], weights.shape.byte_size
        return found

    def _sizes(self, x: Instruction) -> list[Dim]:
        _, length = self._next_weights.get(x, (None, 0))
        return [dims.substitute(n, {NEXT_WEIGHT_BYTES: length}) for n in self.kernels[x].sizes]

    @functools.cached_property
    def _wave_neighbours(self) -> dict[Instruction, Instruction]:
        """From a kernel to the next, where the two should share a launch."""
        runs = (run for c in control_flow(self._entry) for run in waves_in(c, self.kernels))
        return dict(pair for run in runs for pair in itertools.pairwise(run))

    def _emit(self, x: Instruction, operands: list[Arrays], results: Arrays, position: int) -> None:
        if isinstance(x, Fork):
            self._emit_fork(x, [operand[0] for operand in operands], results)
            return
        if x in self.kernels and not self.memory.frame:
            self._join_wave(x, [operand[0] for operand in operands], results, position)
        super()._emit(x, operands, results, position)
        if x in self.kernels and x not in self._wave_neighbours:
            self._end_wave()

    def _emit_fork(self, x: Fork, operands: Arrays, results: Arrays) -> None:
        w, part = self.writer, self.writer.new_register()
        for result in results:
            result.place = Place(self.memory.new_slot())
            w.add(
                Step.ALLOCATE, result.place.slot, w.size(result.shape.byte_size), w.source(x.source)
            )
        end = w.add(Step.FORK, 0, w.size(x.count), part)
        with w.branch(), self.memory.forked(x.body, operands, results, x.source) as arrays:
            w.define(x.part, part)
            self._emit_instructions(x.body, arrays)
            w.add(Step.STOP)
        w.land(end)

    def _join_wave(self, x: Instruction, operands: Arrays, results: Arrays, position: int) -> None:
        """A kernel that would overwrite what another in the wave reads starts a new one."""
        if self._wave:
            overwritable = self.memory.overwritable(self.kernels[x], operands, results, position)
            if not self._wave.read.isdisjoint(overwritable):
                self._end_wave()
        if not self._wave and x in self._wave_neighbours:
            self._wave = _Wave(self.writer.add(Step.WAVE, 0), set(), [])
        if self._wave:
            self.writer.steps[self._wave.count_at] += 1
            self._wave.read.update(operands)

    def _end_wave(self) -> None:
        if wave := self._wave:
            self._wave = None
            self._release(wave.dead)

    def _release(self, storages: Iterable[Storage]) -> None:
        if self._wave:
            self._wave.dead.extend(storages)
        else:
            super()._release(storages)

    def _kernel_of(self, x: Instruction) -> Kernel:
        if plan := self._inline.get(x):
            return Kernel("", (), 1, plan.work, 0, may_share=plan.may_share)
        return self.generator(x)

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
        if kernel.is_gemm:
            places.append(self._next_weights.get(x, places[-1:])[0])
        return places + [Place(self._constant_slots[function]) for function in kernel.functions]

    def _launch(self, x: Instruction, operands: Arrays, results: Arrays) -> None:
        w, kernel, places = self.writer, self.kernels[x], self._places(x, operands, results)
        number, plan = len(self.entries), self._inline.get(x)
        if plan:  # Its step never reaches the executor.
            sizes = (w.size(symbol.dim) for symbol in plan.symbols)
            first = w.add(Step.LAUNCH, number, *itertools.chain(*places), *sizes)
        else:
            amounts = kernel.tasks, kernel.work, kernel.scratch_bytes, flops_of(x), bytes_of(x)
            header = [number, *map(w.size, amounts), w.source(x.source), len(places)]
            first = w.add(
                Step.LAUNCH, *header, *itertools.chain(*places), *map(w.size, self._sizes(x))
            )
            self.widest_launch = max(self.widest_launch, len(places), len(kernel.sizes))
        if self.memory.frame:
            read, written = ([storage.place for storage in own] for own in (operands, results))
            self._launches[first - 2] = Launch(read, written, plan)
        self.entries.append(Entry(kernel.symbol, describe_kernel(x), kernel.generated))

    def _emit_while(self, x: hlo.While, init: Arrays, results: Arrays, position: int) -> None:
        if x not in self._light_loops:
            super()._emit_while(x, init, results, position)
            return
        start = len(self.writer.steps)
        with self.memory.framed(results, position, x.source):
            super()._emit_while(x, init, results, position)
        replace_steps(self.writer, start, self._launches, self._compile)
        self._launches.clear()

    @stage("emit-ir")
    def _compile(self, steps: Sequence[Decoded], registers: set[int], cells: set[int]) -> list[int]:
        module, target, fixed = self.generator.module, self.generator.target, self.writer.fixed
        around = Surroundings(module, target, fixed, self.constants, registers, cells)
        symbol, table = define_segment(steps, around)
        inline = [x.operands[0] for x in steps if x.inline]
        for number in inline:
            work, nodes = self.entries[number].description
            self.entries[number] = Entry(symbol, (f"{work} (inline)", nodes))
        descriptions = [self.entries[number].description for number in inline]
        self.entries.append(Entry(symbol, describe_segment(descriptions)))
        return [len(self.entries) - 1, *table]
