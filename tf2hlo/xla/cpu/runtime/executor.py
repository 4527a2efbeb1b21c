"""`tf2hlo_run`: the CPU's steps. It calls the C functions in internal.h."""

import ctypes
from typing import Any

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_functions import export
from tf2hlo.xla.codegen.script_values import Number, Pointer, Record, call, function, local_array
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.runtime.structures import Block, Call, Program, Timing
from tf2hlo.xla.host.executor import Executor, Rest, saturating_sum
from tf2hlo.xla.ir.dtypes import S32, S64, U8

_ALIGNMENT = 64  # As in internal.h.
_WORTH_THREADS = 12000  # In cycles. Less is done before a helper could start.


class CpuExecutor(Executor):
    block_layout, lack_of_memory = Block, "cannot allocate %ld bytes"

    def __init__(self, program: Number, request: Number) -> None:
        self.program, self.call = Record(Program, program), Record(Call, request)
        self._interrupts = local_array(S64, 2)
        self._interrupts[0] = self._interrupts[1] = 0

    def new_block(self, size: Number, is_last_try: bool) -> Number:
        return call("block_allocate", size, result=S64)

    def memory_of(self, block: Number) -> Number:
        return block + _ALIGNMENT

    def free_block(self, block: Number) -> None:
        call("block_free", block)

    def copy_bytes(self, target: Number, source: Number, size: Number) -> None:
        call("memmove", target, source, size)

    def is_interrupted(self) -> Number:
        return call("interrupts_stop", self._interrupts, result=U8)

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
        r, timings = self.r, self.program.timings
        if r[tasks] <= 0:
            return 0
        buffers, sizes = self.spare, self.spare + count
        self.write_arguments(count, rest, buffers, sizes)
        code = Pointer.at(self.program.kernels)[kernel]
        threads = 1 if r[work] < _WORTH_THREADS else self.call.threads
        start: Number = 0
        if timings != 0:
            start = _now()
        if not call(
            "pool_launch", code, buffers, sizes, r[tasks], r[scratch_bytes], threads, result=U8
        ):
            return self.out_of_memory(r[scratch_bytes], source)
        if timings != 0:
            timing = Record(Timing, timings + kernel * ctypes.sizeof(Timing))
            _record(timing, start, r[flops], r[moved_bytes])
        return 0


def _now() -> Number:
    return call("nanoseconds_now", result=S64)


@script
def _record(timing: Any, start: Number, flops: Number, moved_bytes: Number) -> None:
    timing.nanoseconds += _now() - start
    if timing.launches == 0:
        timing.first_start = start
    timing.launches += 1
    timing.flops = saturating_sum(timing.flops, flops)
    timing.bytes = saturating_sum(timing.bytes, moved_bytes)


def _run(program: Number, request: Number) -> Number:
    executor = CpuExecutor(program, request)
    return executor.run(2 * executor.program.widest_launch)


def define(module: Module, target: Target) -> None:
    export(module, "tf2hlo_run", _run)
