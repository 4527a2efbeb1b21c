"""`tf2hlo_run`: the CPU's steps. It calls the C functions in internal.h."""

import ctypes
from typing import Any

from tf2hlo.xla.codegen.elementwise.expr import select
from tf2hlo.xla.codegen.llvm import POINTER, Module, Value
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_functions import export
from tf2hlo.xla.codegen.script_values import Number, Pointer, Record, call, function
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.runtime.structures import Block, Call, Program, Run, SavedRows
from tf2hlo.xla.host.executor import Executor, Rest
from tf2hlo.xla.host.steps import Step
from tf2hlo.xla.ir.dtypes import S32, S64, U8

_ALIGNMENT = 64  # As in internal.h.
WORTH_THREADS = 12000  # In cycles, as in pool.c.
_COPIES = -1  # Their timing and their name come before the first kernel's.
_PERFORM, _RUN_PART = "perform_step", "run_part"
# What a segment may ask for.
_PERFORMED = Step.LAUNCH, Step.ALLOCATE, Step.RELEASE, Step.REUSE, Step.OWN, Step.REQUIRE, Step.POLL


class CpuExecutor(Executor):
    block_layout, lack_of_memory = Block, "cannot allocate %ld bytes"

    def __init__(self, state: Any) -> None:
        """`state` is a `Run`. Its tables are filled in only while a segment runs."""
        self.state = state
        self.program, self.call = Record(Program, state.program), Record(Call, state.call)
        self.data, self.owners = Pointer.at(state.data), Pointer.at(state.owners)
        self.r, self.spare = Pointer.at(state.registers), Pointer.at(state.spare)

    def new_block(self, size: Number, is_last_try: bool) -> Number:
        return call("spare_take", self.state.spare_blocks, size, result=S64)

    def growing_block(self, size: Number) -> Number:
        return call("spare_take_largest", self.state.spare_blocks, size, result=S64)

    def memory_of(self, block: Number) -> Number:
        return block + _ALIGNMENT

    def free_block(self, block: Number) -> None:
        call("spare_keep", self.state.spare_blocks, block)

    @script
    def copy_bytes(self, target: Number, source: Number, size: Number) -> None:
        start = self._start_timing()
        call("memmove", target, source, size)
        if self.state.is_timed != 0:
            self._record(_COPIES, start, 0, 0, 2 * size)

    @script
    def is_interrupted(self) -> Number:
        """A helper's part of a fork is cancelled by the caller's."""
        if self.state.is_on_helper != 0:
            return 0
        return call("interrupts_stop", self.state.interrupts, result=U8)

    @script
    def input_memory(self, address: Number) -> Number:
        """An empty argument may have no memory at all."""
        nothing = Pointer(function().module.table(bytes(_ALIGNMENT)), U8)
        return address if address != 0 else nothing.address

    @script
    def read(self, register: Number, slot: Number, offset: Number, width: Number) -> None:
        place = Pointer.at(self.data[slot] + offset)
        if width == 8:
            self.r[register] = place[0]
        elif width == 4:
            self.r[register] = place.view(S32)[0]
        else:
            self.r[register] = place.view(U8)[0] != 0

    @script
    def launch(
        self,
        kernel: Number,
        tasks: Number,
        work: Number,
        scratch_bytes: Number,
        flops: Number,
        moved_bytes: Number,
        source: Number,
        count: Number,
        rest: Rest,
    ) -> Number:
        r = self.r
        if r[tasks] <= 0:
            return 0
        buffers, sizes = self.spare, self.spare + count
        self.write_arguments(count, rest, buffers, sizes)
        code = Pointer.at(self.program.kernels)[kernel]
        amounts = r[tasks], r[work], r[scratch_bytes], self.call.threads
        launched: Number = 0
        if self.state.wave_left > 0:
            self.state.wave_left -= 1
            words, costs = (
                rest.length - count,
                (self.state.wave_left, kernel, r[flops], r[moved_bytes]),
            )
            launched = call("wave_add", code, buffers, count, words, *amounts, *costs, result=U8)
        else:
            start = self._start_timing()
            launched = call("pool_launch", code, buffers, sizes, *amounts, result=U8)
            if self.state.is_timed != 0:
                self._record(kernel, start, 0, r[flops], r[moved_bytes])
        if launched == 0:
            return self.out_of_memory(r[scratch_bytes], source)
        return 0

    @script
    def wave(self, count: Number) -> None:
        """So many launches follow that may run side by side."""
        self.state.wave_left = count
        call("wave_begin", self.state.stopwatch.address * self.state.is_timed)

    @script
    def fork(self, end: Number, count: Number, register: Number, in_turn: Number) -> Number:
        """Runs the steps up to `end` so many times side by side, numbered in the register."""
        state = self._filled_state()
        state.fork_start, state.fork_register = self._next[0], register
        self._next[0] = self.program.steps + 8 * end
        threads = select(in_turn == 0, self.call.threads, 1)
        return call("pool_fork", _address_of(_RUN_PART), state, self.r[count], threads, self.call)

    @script
    def save_rows(
        self,
        log: Number,
        array: Number,
        row_count: Number,
        row_bytes: Number,
        rows: Number,
        offset: Number,
        count: Number,
    ) -> None:
        """Makes the slot `log` the undo log's newest entry. It never holds more than every row."""
        saved, start = Record(SavedRows, self.data[log]), self._start_timing()
        saved.earlier, self.state.saved_rows = self.state.saved_rows, saved.address
        saved.count, saved.row_bytes = min(self.r[count], self.r[row_count]), self.r[row_bytes]
        (addresses, copies), size = _parts_of(saved), self.r[row_bytes]
        for i in loop(saved.count):
            row = i if saved.count == self.r[row_count] else Pointer.at(self.data[rows] + offset)[i]
            addresses[i] = 0
            if (row >= 0) & (row < self.r[row_count]):
                addresses[i] = self.data[array] + row * size
                call("memcpy", copies + i * size, addresses[i], size)
        if self.state.is_timed != 0:
            self._record(_COPIES, start, 0, 0, 2 * saved.count * size)

    @script
    def roll_back(self) -> None:
        while self.state.saved_rows != 0:
            saved = Record(SavedRows, self.state.saved_rows)
            addresses, copies = _parts_of(saved)
            for i in loop(saved.count):
                if addresses[i] != 0:
                    call("memcpy", addresses[i], copies + i * saved.row_bytes, saved.row_bytes)
            self.state.saved_rows = saved.earlier

    def _filled_state(self) -> Any:
        state = self.state
        state.data, state.owners = self.data.address, self.owners.address
        state.registers, state.spare = self.r.address, self.spare.address
        return state

    @script
    def segment(self, kernel: Number, rest: Rest) -> Number:
        """Runs steps that are machine code. The rest are those that it may ask to be performed."""
        state, start = self._filled_state(), self._start_timing()
        state.timed_nanoseconds = 0
        status = call(Pointer.at(self.program.kernels)[kernel], state, rest.operands)
        if state.is_timed != 0:
            self._record(kernel, start, state.timed_nanoseconds, 0, 0)
        return status

    @script
    def _start_timing(self) -> Number:
        return _now() if self.state.is_timed != 0 else 0

    def _record(
        self, kernel: Number, start: Number, nested: Number, flops: Number, moved_bytes: Number
    ) -> None:
        end = _now()
        self.state.timed_nanoseconds += end - start
        call(
            "stopwatch_record", self.state.stopwatch, kernel, start, end, nested, flops, moved_bytes
        )


class _PartExecutor(CpuExecutor):
    """It starts from the registers of the run that has forked, and borrows all its memory."""

    def __init__(self, state: Any, whole: Any, part: Number) -> None:
        super().__init__(state)
        self._whole, self._part = whole, part

    def start(self) -> None:
        call("memcpy", self.r, self._whole.registers, 8 * self.program.register_count)
        call("memcpy", self.data, self._whole.data, 8 * self.program.slot_count)
        self.r[self._whole.fork_register], self._next[0] = self._part, self._whole.fork_start

    def hand_over(self, output: Number, memory: Number, block: Number) -> None:
        pass


def _parts_of(saved: Any) -> tuple[Pointer, Number]:
    addresses = Pointer.at(saved.address + ctypes.sizeof(SavedRows))
    return addresses, (addresses + saved.count).address


def _address_of(name: str) -> Number:
    return Pointer(Value(f"@{name}", POINTER), U8).address


def _now() -> Number:
    return call("nanoseconds_now", result=S64)


@script
def _perform(state: Number, address: Number) -> Number:
    """A long kernel may follow another for hours, with few trips to count."""
    executor, step = CpuExecutor(Record(Run, state)), Pointer.at(address)
    status = executor.dispatch(_PERFORMED, step[0], step + 2, step[1])
    return executor.poll() if status == 0 and step[0] == Step.LAUNCH else status


def _new_state(program: Number, request: Number) -> Any:
    state = Record.local(Run)
    state.program, state.call, state.perform = program, request, _address_of(_PERFORM)
    tables = Record(Program, program).timings, Record(Program, program).span_names
    state.is_timed = call("stopwatch_start", state.stopwatch, *tables, result=U8)
    return state


def _finish(executor: CpuExecutor) -> Number:
    status = executor.run(2 * executor.program.widest_launch)
    call("spare_free_all", executor.state.spare_blocks)
    return status


def _run(program: Number, request: Number) -> Number:
    call("pool_enter")
    status = _finish(CpuExecutor(_new_state(program, request)))
    call("pool_leave")
    return status


@script
def _run_part(address: Number, part: Number, request: Number, is_on_helper: Number) -> Number:
    whole = Record(Run, address)
    state = _new_state(whole.program, request)
    state.is_on_helper = is_on_helper
    if is_on_helper == 0:
        call("memcpy", state.interrupts, whole.interrupts, Run.interrupts.size)
    status = _finish(_PartExecutor(state, whole, part))
    if is_on_helper == 0:
        call("memcpy", whole.interrupts, state.interrupts, Run.interrupts.size)
    return status


def define(module: Module, target: Target) -> None:
    export(module, _PERFORM, _perform)
    export(module, _RUN_PART, _run_part)
    export(module, "tf2hlo_run", _run)
