"""A program's constants reach the device in its first run, which says whose memory they take."""

from typing import Any

from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number, Pointer, c_string, call
from tf2hlo.xla.gpu.runtime import memory
from tf2hlo.xla.gpu.runtime.commands import Run, cuda_status
from tf2hlo.xla.host.executor import fail
from tf2hlo.xla.ir.errors import ErrorCode


@script
def _upload(run: Run, number: Number) -> Number:
    q, p = run.queue, run.program
    source = Pointer.at(p.constants_on_host) + 2 * number
    address: Number = 0
    for _ in loop(2):
        address = memory.allocate(q, max(source[1], 1))
        if address != 0 or q.allocator != 0:
            break
        memory.trim(q.address)
    if address == 0:
        text = "the GPU has no %ld bytes free for a constant"
        return fail(run.call, ErrorCode.RESOURCE_EXHAUSTED, text, source[1])
    block = memory.block_at(address)
    block.next, p.constant_blocks = p.constant_blocks, address
    Pointer.at(p.constants)[number] = block.memory
    error = call(q.cuMemcpyAsync, block.memory, source[0], source[1], q.stream) if source[1] else 0
    return cuda_status(run, error, c_string("copying a constant"))


@script
def load(run: Run) -> Number:
    """All of them, or none."""
    if run.program.constants_on_host != 0 and run.program.constant_blocks == 0:
        for number in loop(run.program.constant_count):
            status = _upload(run, number)
            if status != 0:
                call(run.queue.cuStreamSynchronize, run.queue.stream)
                drop(run.queue, run.program)
                return status
    return 0


@script
def drop(queue: Any, program: Any) -> None:
    """No work that reads them may be unfinished."""
    while program.constant_blocks != 0:
        block = memory.block_at(program.constant_blocks)
        program.constant_blocks = block.next
        memory.give_back(queue, block)
