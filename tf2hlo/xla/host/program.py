"""Turns scheduled computations into steps: what to allocate, launch and check, and when."""

from __future__ import annotations

import abc
import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from tf2hlo.xla.host.arena import Arena
from tf2hlo.xla.host.buffer_assignment import Arrays, Kind, Storage, assign_buffers
from tf2hlo.xla.host.kernel import Launchable
from tf2hlo.xla.host.memory import Memory
from tf2hlo.xla.host.steps import Place, Register, Shown, Step, StepWriter
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule, paired_dims
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.errors import NO_SOURCE, ErrorCode, HloError, Source
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.aliasing import is_plumbing
from tf2hlo.xla.passes.rewrite import CONTROL_FLOW

AnyKernel = TypeVar("AnyKernel", bound=Launchable)
_MOST_ELEMENTS = 2**63 - 2  # Arithmetic on sizes stops at one more.


class HostProgram(abc.ABC, Generic[AnyKernel]):
    """`constants` fill the first slots. A string among them names a generated function."""

    def __init__(self, module: HloModule, kernel_of: Callable[[Instruction], AnyKernel]) -> None:
        entry = module.entry
        computations = control_flow(entry)
        everything = [x for computation in computations for x in computation.instructions]
        self.kernels: dict[Instruction, AnyKernel] = {
            x: kernel_of(x) for x in everything if isinstance(x, hlo.Fusion | hlo.Routine)
        }
        self.constants: list[np.ndarray | str] = []
        self._constant_slots: dict[Instruction | str, int] = {}
        self._hold_constants(computations)
        self.inputs = [leaf for x in entry.parameters for leaf in x.shape.leaves()]
        self.input_size_count = sum(leaf.rank for leaf in self.inputs)
        self.writer = StepWriter(self.input_size_count)
        self.memory = Memory(self.writer, len(self.constants) + len(self.inputs))
        self._emit_entry(module)

    @abc.abstractmethod
    def _launch(self, x: Instruction, operands: Arrays, results: Arrays) -> None:
        """Writes the steps that run a kernel, once its arrays have their places."""

    def _release(self, storages: Iterable[Storage]) -> None:
        self.memory.release(storages)

    def _hold(self, key: Instruction | str, value: np.ndarray | str) -> None:
        self._constant_slots[key] = len(self.constants)
        self.constants.append(value)

    def _hold_for(self, x: Instruction) -> Iterable[Instruction]:
        """Holds the constants of a kernel's own. Gives the operands that it reads as they are."""
        return x.operands

    def _hold_constants(self, computations: list[Computation]) -> None:
        everything = [x for computation in computations for x in computation.instructions]
        needed = {computation.root for computation in computations}
        needed.update(operand for x in everything for operand in self._hold_for(x))
        firsts: dict[Hashable, Instruction] = {}  # Equal constants share a slot.
        for x in everything:
            if isinstance(x, hlo.Constant) and x in needed:
                if (first := firsts.setdefault(x.bits, x)) not in self._constant_slots:
                    self._hold(x, x.value)
                self._constant_slots[x] = self._constant_slots[first]

    # For the GPU's scratch arrays.

    @property
    def arena(self) -> Arena:
        return self.memory.arena

    @property
    def slot_count(self) -> int:
        return self.memory.slot_count

    @property
    def _arena_slot(self) -> int:
        return self.memory.arena_slot

    def _new_slot(self) -> int:
        return self.memory.new_slot()

    # The entry

    def _emit_entry(self, module: HloModule) -> None:
        w, entry = self.writer, module.entry
        self._read_input_sizes()
        arena_bytes = w.new_register()
        w.add(Step.ALLOCATE, self.memory.arena_slot, arena_bytes, w.source(NO_SOURCE))
        inputs = [
            Storage(leaf, Kind.BORROWED, Place(slot))
            for slot, leaf in enumerate(self.inputs, len(self.constants))
        ]
        remaining = iter(inputs)
        given = [[next(remaining) for _ in x.shape.leaves()] for x in entry.parameters]
        arrays = assign_buffers(entry, given)
        results, shapes = arrays[entry.root], list(entry.root.shape.leaves())
        replaced = [(results[r], inputs[p]) for r, p in module.aliases.items()]
        self.memory.offer_arguments(entry, arrays, replaced)
        self._emit_instructions(entry, arrays)
        copies = []
        for number, (result, shape) in enumerate(zip(results, shapes, strict=True)):
            size = w.size(shape.byte_size)
            if number not in module.aliases:
                w.add(Step.OUTPUT, number, self.memory.shared(result), size, w.source(NO_SOURCE))
            elif result.place != (target := inputs[module.aliases[number]].place):
                slot = self.memory.shared(result)
                if result.place in self.memory.overwritten:
                    w.add(Step.OWN, slot, size, size, w.source(NO_SOURCE))
                copies.append((*target, slot, 0, size))
        for operands in copies:
            w.add(Step.COPY, *operands)
        for number, size_dim in enumerate(entry.root.shape.all_dims()):
            w.add(Step.OUTPUT_SIZE, number, w.size(size_dim))
        w.add(Step.STOP)
        w.registers[arena_bytes] = self.memory.arena.size

    def _read_input_sizes(self) -> None:
        w, defined = self.writer, set()
        sizes = [(i, size) for i, leaf in enumerate(self.inputs) for size in leaf.dims]
        places = {Register(register): place for register, place in enumerate(sizes)}
        for register, (_, size) in places.items():
            if (symbol := dims.as_symbol(size)) and symbol not in defined:
                defined.add(symbol)
                self._define(symbol, register, NO_SOURCE)
        for register, (number, size) in places.items():
            if (expected := w.size(size)) != register:
                message = f"argument {number} has a size of ", Shown("d", register), ", not ", size
                w.require(register, expected, NO_SOURCE, message)
                w.require(expected, register, NO_SOURCE, message)

    def _define(self, symbol: Symbol, register: int, source: Source) -> None:
        w, value = self.writer, Shown("d", register)
        w.define(symbol, register)
        if isinstance(symbol.lower, int):
            message = "the size ", value, f" is less than {symbol.lower}"
            w.require(register, w.size(symbol.lower), source, message)
        if isinstance(symbol.upper, int):
            message = "the size ", value, f" exceeds its bound of {symbol.upper}"
            w.require(w.size(symbol.upper), register, source, message)

    # Computations

    def _emit_instructions(
        self, computation: Computation, arrays: dict[Instruction, Arrays]
    ) -> None:
        dying: dict[float, dict[Storage, None]] = defaultdict(dict)
        for storages in arrays.values():
            for storage in storages:
                dying[storage.last_use][storage] = None
        self.memory.release(dying[-1])
        for position, x in enumerate(computation.instructions):
            if not is_plumbing(x) and not isinstance(x, hlo.Parameter):
                self._emit(x, [arrays[operand] for operand in x.operands], arrays[x], position)
                self._release(dying[position])

    def _read(self, storage: Storage) -> int:
        register = self.writer.new_register()
        self.writer.add(Step.READ, register, *storage.place, storage.shape.dtype.itemsize)
        return register

    def _emit(self, x: Instruction, operands: list[Arrays], results: Arrays, position: int) -> None:
        w = self.writer
        match x:
            case hlo.Constant():
                results[0].place = Place(self._constant_slots.get(x, -1))
            case hlo.DefineSize():
                self._define(x.symbol, self._read(operands[0][0]), x.source)
            case hlo.CheckSize():
                w.require(w.size(x.margin), w.size(0), x.source, x.message, x.code)
            case hlo.Check():
                self._check(x, [operand[0] for operand in operands])
            case hlo.While():
                self._emit_while(x, operands[0], results, position)
            case hlo.Conditional():
                self._emit_conditional(x, operands, results, position)
            case hlo.Fusion() | hlo.Routine():
                self._require_countable(x)
                arguments = [operand[0] for operand in operands]
                self.memory.place_results(x, self.kernels[x], arguments, results, position)
                self._launch(x, arguments, results)
            case _:
                raise HloError(f"{x.source.prefix}{x.opcode} has no element rule and no expansion")
        if isinstance(x, hlo.While | hlo.Conditional):
            self.memory.detach(x, operands, results, position)

    def _require_countable(self, x: Instruction) -> None:
        """A fused array is never allocated, but a reshape numbers its elements in 64 bits."""
        for count in dict.fromkeys(_reshaped_counts(x)):
            if dims.bounds(count)[1] > _MOST_ELEMENTS:
                w, message = self.writer, ["an array has too many elements to reshape"]
                most, code = w.size(_MOST_ELEMENTS), ErrorCode.RESOURCE_EXHAUSTED
                w.require(most, w.size(count), x.source, message, code)

    def _check(self, x: hlo.Check, operands: Arrays) -> None:
        self._require(x, [self._read(operand) for operand in operands])

    def _require(self, x: hlo.Check, registers: Sequence[int]) -> None:
        message: list[str | Shown] = [x.message[0]]
        for value, register, text in zip(x.values, registers[1:], x.message[1:], strict=True):
            message += Shown("g" if value.shape.dtype == dtypes.F64 else "d", register), text
        self.writer.require(registers[0], self.writer.size(1), x.source, message, x.code)

    # Control flow

    def _emit_callee(self, callee: Computation, given: Arrays, homes: Arrays) -> Arrays:
        arrays = self.memory.enter(callee, given, homes)
        self._emit_instructions(callee, arrays)
        return arrays[callee.root]

    def _assign_sizes(self, registers: dict[Symbol, int], declared: Shape, given: Shape) -> None:
        w, values = self.writer, dict[int, Dim]()
        for place, size in paired_dims([declared], [given]):
            if (symbol := dims.as_symbol(place)) and symbol in registers:
                values[registers[symbol]] = size
        temporaries = {register: w.new_register() for register in values}
        for register, size in values.items():
            w.assign(temporaries[register], w.size(size))
        for register, temporary in temporaries.items():
            w.assign(register, temporary)

    def _emit_while(self, x: hlo.While, init: Arrays, results: Arrays, position: int) -> None:
        w, state = self.writer, self.memory.hand_over(init, x.shape, position)
        registers = {symbol: w.new_register() for symbol in x.carried}
        self._assign_sizes(registers, x.shape, x.init.shape)
        start = len(w.steps)
        for symbol, register in registers.items():
            self._define(symbol, register, x.source)
        with w.branch():
            lent = [Storage(s.shape, Kind.BORROWED, s.place) for s in state]
            (test,) = self._emit_callee(x.condition, lent, [])
            goes_on = self._read(test)
            self.memory.release([test])
            leave = w.add(Step.JUMP_UNLESS, 0, goes_on, 1)
            given = list(map(copy.copy, state))
            returned = self._emit_callee(x.body, given, given)
            self.memory.move(returned, state, returned)
            self._assign_sizes(registers, x.shape, x.body.root.shape)
            w.add(Step.JUMP, start)
        w.land(leave)
        for result, home in zip(results, state, strict=True):
            result.place = home.place

    def _emit_conditional(
        self, x: hlo.Conditional, operands: list[Arrays], results: Arrays, position: int
    ) -> None:
        w, selector = self.writer, self._read(operands[0][0])
        homes = self.memory.new_homes(x.shape)
        registers = {symbol: w.new_register() for symbol in x.varying}
        everything = dict.fromkeys(itertools.chain(*operands))
        ends = []
        for number, (branch, arguments) in enumerate(zip(x.branches, operands[1:], strict=True)):
            is_last = number == len(x.branches) - 1
            wanted = 1 if x.selector.shape.dtype == dtypes.PRED else number
            skip = None if is_last else w.add(Step.JUMP_UNLESS, 0, selector, wanted)
            with w.branch():
                given = self.memory.hand_over(arguments, branch.parameters[0].shape, position)
                self.memory.drop_references(everything, position)
                returned = self._emit_callee(branch, given, [])
                self.memory.move(returned, homes, returned)
                self._assign_sizes(registers, x.shape, branch.root.shape)
            if skip is not None:
                ends.append(w.add(Step.JUMP, 0))
                w.land(skip)
        for end in ends:
            w.land(end)
        for symbol, register in registers.items():
            self._define(symbol, register, x.source)
        for result, home in zip(results, homes, strict=True):
            result.place = home.place


def _reshaped_counts(x: Instruction) -> Iterator[Dim]:
    for y in x.calls.instructions if isinstance(x, hlo.Fusion) else ():
        if isinstance(y, hlo.Reshape) and not isinstance(y.operand, hlo.Parameter):
            yield y.shape.size
        yield from _reshaped_counts(y)


def control_flow(computation: Computation) -> list[Computation]:
    """A computation, and its loops and branches at any depth."""
    control = [x for x in computation.instructions if isinstance(x, CONTROL_FLOW)]
    return [
        computation,
        *(c for x in control for callee in x.computations for c in control_flow(callee)),
    ]
