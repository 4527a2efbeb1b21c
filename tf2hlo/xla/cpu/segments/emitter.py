"""Writes a segment as one function, in which small kernels are inline.

The function takes a `Run`, and a table of the steps that it leaves to the executor: long
launches, allocation, the messages of failed checks, and the test for Ctrl-C.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf2hlo.xla.codegen.emitter import Emitter
from tf2hlo.xla.codegen.llvm import Function, Module, Value, literal
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import (
    Number,
    Pointer,
    Record,
    call,
    given,
    local_array,
    value_of,
    writing_with,
)
from tf2hlo.xla.cpu.loops.inline_emitter import InlineEmitter
from tf2hlo.xla.cpu.machine.llc import OPTIMISED
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.runtime.executor import WORTH_THREADS, CpuExecutor
from tf2hlo.xla.cpu.runtime.structures import Run
from tf2hlo.xla.cpu.segments.cutting import JUMPS, Decoded
from tf2hlo.xla.cpu.segments.words import Words
from tf2hlo.xla.host.frame import Cell
from tf2hlo.xla.host.steps import Place, Register, Step
from tf2hlo.xla.ir.dtypes import PRED, S32, S64, U8
from tf2hlo.xla.options import options

_STEPS_BETWEEN_POLLS = 1 << 16
_UNROLL, _MOST_UNROLLED_OPERATIONS = 4, 100  # So short a trip would feel being counted.
_MOST_FLOPS = 1 << 20  # A kernel's work only guesses the length of a row that it reduces.
_SCRATCH_BYTES = 16384  # On the stack.
_SPILLED_BYTES = 16  # Storing so much before a launch costs nothing beside it.
_NEW_MEMORY = (Step.ALLOCATE, Step.REUSE, Step.OWN)


class Surroundings(NamedTuple):
    module: Module
    target: Target
    fixed_registers: Mapping[int, int]
    constants: Sequence[np.ndarray | str]  # In the first slots.
    shared_registers: Container[int]  # These two are also used outside the segment.
    shared_cells: Container[int]


def define_segment(steps: Sequence[Decoded], around: Surroundings) -> tuple[str, list[int]]:
    """Its function, and the table to pass."""
    f = Function(around.module, (S64, S64), "i32")
    f.attributes = OPTIMISED
    with writing_with(Emitter(f, around.target.converts_halves)):
        segment = _Segment(f, steps, around)
        with f.block():
            segment.emit()
    return around.module.define(f, "segment"), segment.table


class _Segment(CpuExecutor):
    """The executor's own methods write the steps that need no help, for operands that are known."""

    def __init__(self, f: Function, steps: Sequence[Decoded], around: Surroundings) -> None:
        super().__init__(Record(Run, given(f.parameters[0])))
        self.f, self.steps, self.around, self.table = f, steps, around, list[int]()
        self.r = Words(self.r, around.fixed_registers, writes_through=False)
        self.data = Words(self.data, {}, writes_through=True)
        self._cells = {cell: f.local_array(U8, max(cell.size, 1)) for cell in self._own_cells()}
        self._labels = {x.operands[0]: f.label() for x in steps if x.step in JUMPS}
        self._scratch = local_array(U8, _SCRATCH_BYTES + 64)
        self._is_timed = self.state.is_timed.ne(0)
        self._terms: dict[int, list[Number]] = {}  # Of the registers that hold a minimum.
        self._numbers = {x.position: number for number, x in enumerate(steps)}

    def _own_cells(self) -> list[Cell]:
        """Those that need no place in the frame."""
        cells = {n: None for x in self.steps for n in x.operands if isinstance(n, Cell)}
        for launch in (x.launch for x in self.steps if x.launch and not x.inline):
            for _, cell in (*launch.operands, *launch.results):
                if isinstance(cell, Cell) and (
                    cell.size > _SPILLED_BYTES or any(cell is own for _, own in launch.results)
                ):
                    cells.pop(cell, None)
        most, shared = options().register_bytes, self.around.shared_cells
        return [cell for cell in cells if cell.size <= most and cell not in shared]

    def emit(self) -> None:
        for x in self.steps:
            self._land(x.position)
            self._emit(x)
        self._land(self.steps[-1].end)
        for register in self.r.written:
            if register in self.around.shared_registers:
                self.r.store(register)
        self.f.line("ret i32 0")

    def _land(self, position: int) -> None:
        if position in self._labels:
            self.f.land(self._labels[position])

    def _emit(self, x: Decoded) -> None:
        f, operands = self.f, x.operands
        match x.step:
            case Step.LAUNCH if x.inline:
                self._inline(x)
            case Step.LAUNCH if x.launch and self._has_small_scratch(x):
                self._launch(x)
            case Step.JUMP:
                self._jump(x)
            case Step.JUMP_UNLESS:
                target, register, number = operands
                f.branch_unless(value_of(self.r[register].eq(number)), self._labels[target])
            case Step.READ:
                self.r[operands[0]] = self._read(Place(*operands[1:3]), operands[3])
            case Step.COPY:
                to, source = (self._pointer(Place(*operands[i : i + 2])) for i in (0, 2))
                self._copy(to, source, value_of(self.r[operands[4]]))
            case Step.REQUIRE:
                self._require(x)
            case Step.MIN:
                self._terms[operands[0]] = [y for n in operands[1:] for y in self._terms_of(n)]
                self.min(*operands)
            case Step.OWN:
                with f.when(value_of(~self._has_room(operands[0], operands[2])), is_rare=True):
                    self._perform_or_return(x)
            case Step.REUSE:
                self._reuse(x)
            case Step.RELEASE:
                with f.when(value_of(self.owners[operands[0]].ne(0))):
                    self._perform_or_return(x)
            case Step.LAUNCH | Step.ALLOCATE:
                self._perform_or_return(x)
            case _:
                getattr(self, x.step.name.lower())(*operands)

    def _pointer(self, place: Place) -> Value:
        slot, offset = place
        if isinstance(offset, Cell) and offset in self._cells:
            return self._cells[offset]
        constant = self.around.constants[slot] if slot in range(len(self.around.constants)) else ""
        if not isinstance(constant, str) and 0 < constant.nbytes <= options().register_bytes:
            return self.f.module.table(constant.tobytes())
        return self._in_memory(place)

    def _in_memory(self, place: Place) -> Value:
        return (Pointer.at(self.data[place.slot], U8) + int(place.offset)).value

    def _read(self, place: Place, width: int) -> Number:
        value = Pointer(self._pointer(place), {8: S64, 4: S32, 1: PRED}[width])[0]
        return value.astype(S64)

    def _copy(self, target: Value, source: Value, size: Value) -> None:
        self.f.call("llvm.memcpy.p0.p0.i64", None, 1, target, source, size, literal(False, PRED))

    def _inline(self, x: Decoded) -> None:
        assert x.launch and x.inline
        buffers = [self._pointer(place) for place in (*x.launch.operands, *x.launch.results)]
        registers = x.operands[len(x.operands) - len(x.inline.symbols) :]
        sizes = {s: value_of(self.r[n]) for s, n in zip(x.inline.symbols, registers, strict=True)}
        x.inline.emit_inline(InlineEmitter(self.f, self.around.target, buffers, sizes))

    def _has_small_scratch(self, x: Decoded) -> bool:
        return self.around.fixed_registers.get(x.operands[3], math.inf) <= _SCRATCH_BYTES

    @script
    def _launch(self, x: Decoded) -> None:
        """Calls a kernel that is too short for threads, unless it is to be timed."""
        kernel, tasks, work, _, flops = x.operands[:5]
        if (self.r[work] >= WORTH_THREADS) | (self.r[flops] > _MOST_FLOPS) | self._is_timed:
            self._perform_or_return(x)
        elif self.r[tasks] > 0:
            sizes, scratch = self._write_arguments(x), (self._scratch.address + 63) & -64
            Pointer.at(scratch)[0] = 0
            code = Pointer.at(self.program.kernels)[kernel]
            call(code, self.spare, sizes, 0, self.r[tasks], scratch)

    def _write_arguments(self, x: Decoded) -> Pointer:
        """Gives the sizes, which follow the buffers."""
        count, *rest = x.operands[7:]
        self._spill_cells(x)
        places = (Place(*rest[i : i + 2]) for i in range(0, 2 * count, 2))
        words = [self.data[slot] + int(offset) for slot, offset in places]
        for number, word in enumerate([*words, *(self.r[n] for n in rest[2 * count :])]):
            self.spare[number] = word
        return self.spare + count

    def _terms_of(self, register: int) -> list[Number]:
        return self._terms.get(register) or [self.r[register]]

    def _require(self, x: Decoded) -> None:
        """LLVM learns bounds from a test of each term, and none from a test of their minimum."""
        f, failed, passed = self.f, self.f.label(), self.f.label()
        for term in self._terms_of(x.operands[0]):
            with f.when(value_of(term < self.r[x.operands[1]]), is_rare=True):
                f.jump(failed)
        f.line(f"br label %{passed}\n{failed}:")
        f.line(f"ret {value_of(self._ask(x), S32)}\n{passed}:")

    def _jump(self, x: Decoded) -> None:
        f, (target,) = self.f, x.operands
        if target <= x.position:
            trip = self.steps[self._numbers[target] : self._numbers[x.position]]
            is_straight = sum(y.step in JUMPS for y in trip) == 1  # The one that leaves.
            if is_straight and sum(y.operations for y in trip) <= _MOST_UNROLLED_OPERATIONS:
                for y in [*trip] * (_UNROLL - 1):
                    self._emit(y)
            with f.outside(0):
                trips_left = f.slot(literal(1))  # The first poll starts the watch for Ctrl-C.
            trips_left.set(left := f.add(trips_left.get(), -1))
            with f.when(f.compare("eq", left, 0), is_rare=True):
                trips_left.set(literal(1 + _STEPS_BETWEEN_POLLS // len(trip)))
                self._perform_or_return(Decoded(x.position, Step.POLL, [], None))
        f.jump(self._labels[target])

    @script
    def _has_room(self, slot: int, size: int) -> Number:
        return self.is_sole_owner(slot) and self.owner(slot).capacity >= self.r[size]

    @script
    def _reuse(self, x: Decoded) -> None:
        if self.is_sole_owner(x.operands[1]):
            self.move(*x.operands[:2])
        else:
            self._perform_or_return(x)

    def _spill_cells(self, x: Decoded) -> None:
        for slot, cell in itertools.pairwise(x.operands):
            if isinstance(cell, Cell) and cell in self._cells:
                place = self._in_memory(Place(slot, cell))
                self._copy(place, self._cells[cell], literal(cell.size))

    def _ask(self, x: Decoded) -> Any:
        """Has the executor perform a step, and gives its status."""
        self._spill_cells(x)
        for register in (operand for operand in x.operands if isinstance(operand, Register)):
            self.r.store(register)
        step = given(self.f.parameters[1]) + 8 * len(self.table)
        self.table += x.words
        return call(self.state.perform, self.state, step)

    def _perform_or_return(self, x: Decoded) -> None:
        f, status = self.f, value_of(self._ask(x), S32)
        with f.when(f.compare("ne", status, 0), is_rare=True):
            f.line(f"ret {status}\n{f.label()}:")
        if x.step in _NEW_MEMORY:
            self.data.reload(x.operands[0])
