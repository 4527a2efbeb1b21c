"""The steps of a CPU program."""

import ctypes
import functools
import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, cast

from tf2hlo.xla.cpu.generator import KernelGenerator
from tf2hlo.xla.cpu.loops.kernel import LoopKernel
from tf2hlo.xla.cpu.next_weights import next_weights
from tf2hlo.xla.cpu.runtime.structures import SavedRows
from tf2hlo.xla.cpu.segments.choice import light_loops
from tf2hlo.xla.cpu.segments.cutting import Decoded, Launch
from tf2hlo.xla.cpu.segments.emitter import Surroundings, define_segment
from tf2hlo.xla.cpu.segments.table import replace_steps
from tf2hlo.xla.cpu.waves import WaveWriter
from tf2hlo.xla.host.amounts import bytes_of, flops_of
from tf2hlo.xla.host.buffer_assignment import Arrays, Storage
from tf2hlo.xla.host.explain import describe_kernel, describe_segment
from tf2hlo.xla.host.kernel import NEXT_WEIGHT_BYTES, Kernel
from tf2hlo.xla.host.program import HostProgram, control_flow
from tf2hlo.xla.host.steps import Place, Step
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Fork, SaveRows
from tf2hlo.xla.options import options
from tf2hlo.xla.stages import stage


class Entry(NamedTuple):
    """A launch or a segment. An inline kernel has the symbol of its segment."""

    symbol: str
    description: tuple[str, list[str]]
    is_generated: bool = True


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
        super().__init__(module, self._kernel_of)

    @functools.cached_property
    def _next_weights(self) -> dict[Instruction, tuple[Place, Dim]]:
        return next_weights(self._entry, self.kernels, self._constant_slots, len(self.constants))

    def _sizes(self, x: Instruction) -> list[Dim]:
        _, length = self._next_weights.get(x, (None, 0))
        return [dims.substitute(n, {NEXT_WEIGHT_BYTES: length}) for n in self.kernels[x].sizes]

    @functools.cached_property
    def _waves(self) -> WaveWriter:
        """A light loop's kernels are too short, and a guarded one is rehearsed alone."""
        framed = {c for x in self._light_loops for own in x.computations for c in control_flow(own)}
        plain = [] if options().guard_pages else control_flow(self._entry)
        return WaveWriter([c for c in plain if c not in framed], self.kernels, self.memory)

    def _emit(self, x: Instruction, operands: list[Arrays], results: Arrays, position: int) -> None:
        if isinstance(x, Fork):
            self._emit_fork(x, [operand[0] for operand in operands], results)
        elif isinstance(x, SaveRows):
            self._save_rows(x, *(operand[0].place for operand in operands))
        elif x in self.kernels:
            with self._waves.kernel(x, [operand[0] for operand in operands], results, position):
                super()._emit(x, operands, results, position)
        else:
            super()._emit(x, operands, results, position)

    def _emit_fork(self, x: Fork, operands: Arrays, results: Arrays) -> None:
        w, part = self.writer, self.writer.new_register()
        for result in results:
            result.place, size = Place(self.memory.new_slot()), w.size(result.shape.byte_size)
            w.add(Step.ALLOCATE, result.place.slot, size, w.source(x.source))
        # A rehearsal copies all of a result, which another part must not be writing.
        end = w.add(Step.FORK, 0, w.size(x.count), part, int(options().guard_pages))
        with w.branch(), self.memory.forked(x.body, operands, results, x.source) as arrays:
            w.define(x.part, part)
            self._emit_instructions(x.body, arrays)
            w.add(Step.STOP)
        w.land(end)

    def _save_rows(self, x: SaveRows, array: Place, rows: Place) -> None:
        if array not in self.memory.overwritten:  # An earlier update has had to copy it.
            return
        w, log, count = self.writer, self.memory.new_slot(), x.rows.shape.size
        length, *others = x.operand.shape.dims
        row_bytes = x.operand.shape.with_dims(others).byte_size
        size = ctypes.sizeof(SavedRows) + dims.minimum(count, length) * (8 + row_bytes)
        w.add(Step.ALLOCATE, log, w.size(size), w.source(x.source))
        sizes = w.size(length), w.size(row_bytes)
        w.add(Step.SAVE_ROWS, log, array.slot, *sizes, *rows, w.size(count))

    def _release(self, storages: Iterable[Storage]) -> None:
        self._waves.release(storages)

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
