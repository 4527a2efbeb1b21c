"""The GPU's steps, and the runtime's entry points."""

import ctypes
from typing import Any

from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_functions import subroutine
from tf2hlo.xla.codegen.script_values import Number, Pointer, Record, call, local_array
from tf2hlo.xla.gpu.runtime import commands, constants, memory, timing, transfers
from tf2hlo.xla.gpu.runtime.commands import Run
from tf2hlo.xla.gpu.runtime.structures import (
    BLAS_WORKSPACE_BYTES,
    COMMAND_WORDS,
    RECORDINGS,
    Block,
    KernelEntry,
    Queue,
)
from tf2hlo.xla.host.executor import STOPPED, Executor, Rest, fail
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import ErrorCode

_SPARE_WORDS = 16  # A step records no more than its operands and these.


@subroutine
@script
def _flush(program: Number, request: Number) -> Number:
    """Enqueues what has been recorded."""
    run = Run(program, request)
    status = timing.launch_timed(run) if run.program.is_timed else commands.launch_recorded(run)
    run.queue.length, run.queue.count = 0, 0
    return status


class GpuExecutor(Run, Executor):
    block_layout, lack_of_memory = Block, "the GPU has no %ld bytes free"

    def _flush(self) -> Number:
        return _flush(self.program.address, self.call.address)

    def new_block(self, size: Number, is_last_try: bool) -> Number:
        return memory.take(self.queue.address, size, int(is_last_try))

    def memory_of(self, block: Number) -> Number:
        return memory.block_at(block).memory

    def free_block(self, block: Number) -> None:
        """It stays in its list."""

    def copy_bytes(self, target: Number, source: Number, size: Number) -> None:
        transfers.record_copy(self, target, source, size)

    @script
    def reclaim(self) -> Number:
        status = self._flush()
        if status == 0:
            memory.trim(self.queue.address)
        return status

    @script
    def run_with_workspace(self) -> Number:
        """cuBLAS has one block for the whole run."""
        self.queue.blas_workspace = 0
        block: Number = 0
        if self.program.uses_blas:
            block = self.new_block(BLAS_WORKSPACE_BYTES, False)
            if block == 0:
                memory.trim(self.queue.address)
                block = self.new_block(BLAS_WORKSPACE_BYTES, True)
            if block == 0:
                text = f"{self.lack_of_memory} for cuBLAS"
                return fail(self.call, ErrorCode.RESOURCE_EXHAUSTED, text, BLAS_WORKSPACE_BYTES)
            self.queue.blas_workspace = self.memory_of(block)
        status = self.run()
        if block != 0:
            memory.block_at(block).references = 0
        return status

    @script
    def prepare(self, operand_count: Number) -> Number:
        is_full = self.queue.length + operand_count + _SPARE_WORDS > COMMAND_WORDS
        return self._flush() if is_full else 0

    def hand_over(self, output: Number, memory: Number, block: Number) -> None:
        super().hand_over(output, memory, block)
        Pointer.at(self.call.blocks)[output] = block

    @script
    def stop(self) -> Number:
        status = self._flush()
        return STOPPED if status == 0 else status

    @script
    def launch(
        self, kernel: Number, blocks: Number, flops: Number, size: Number, count: Number, rest: Rest
    ) -> None:
        entry: Any = Record(KernelEntry, self.program.kernels + kernel * ctypes.sizeof(KernelEntry))
        if self.program.is_timed:
            entry.flops += self.r[flops]
            entry.bytes += self.r[size]
        if self.r[blocks] > 0:
            arguments = commands.record(self, entry.address, self.r[blocks], rest.length - count)
            self.write_arguments(count, rest, arguments, arguments + count)

    def send(self, first_mailbox: Number, rest: Rest) -> None:
        """The rest are a place and a width in bytes for each value."""
        transfers.record_send(self, self.data, first_mailbox, rest)

    @script
    def receive(self, register: Number, mailbox: Number) -> Number:
        status, mail = self._flush(), transfers.mailbox_at(self, mailbox)
        if status == 0:
            status = commands.await_mail(self, mail)
            self.r[register] = mail[1]
        return status


def _enter(queue: Any) -> None:
    call("pthread_mutex_lock", queue.mutex)
    call(queue.cuCtxPushCurrent_v2, queue.context)


def _leave(queue: Any) -> None:
    call(queue.cuCtxPopCurrent_v2, local_array(dtypes.S64, 1))
    call("pthread_mutex_unlock", queue.mutex)


# The entry points. Each takes addresses, and gives a TensorFlow status code.


@script
def run(program: Number, request: Number) -> Number:
    executor = GpuExecutor(program, request)
    queue, p, given = executor.queue, executor.program, executor.call
    _enter(queue)
    memory.begin_run(queue, given.allocator, given.stream)
    p.has_run, p.has_borrowed, p.stream = 1, given.allocator != 0, given.stream
    status = constants.load(executor)
    if status == 0:
        status = executor.run_with_workspace()
    if status != 0:
        queue.length, queue.count = 0, 0
        # Mail that is on its way must not reach the next run.
        call(queue.cuStreamSynchronize, queue.stream)
    memory.end_run(queue)
    _leave(queue)
    return status


def release(block: Number) -> None:
    """Whoever holds an output may drop it from any thread."""
    Pointer.at(block + Block.references.offset).atomic("add", 0, -1)


@script
def unload(program: Number) -> Number:
    """Waits for a program's work, and frees its graphs, its constants and all memory that is not
    in use. A second call does nothing."""
    p = Run(program, 0).program
    queue: Any = Record(Queue, p.queue)
    _enter(queue)
    if p.has_run and p.has_borrowed:
        call(queue.cuStreamSynchronize, p.stream)
    elif p.has_run:
        memory.trim(queue.address)
    for number in loop(RECORDINGS):
        commands.forget(queue, commands.recording_at(p, number))
    constants.drop(queue, p)
    p.has_run = 0
    _leave(queue)
    return 0
