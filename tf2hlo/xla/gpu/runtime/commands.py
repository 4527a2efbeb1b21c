"""Records launches, and hands them to the driver: one by one, or as a graph.

A script here gives 0, or a TensorFlow status code with the call's message filled in.
"""

import ctypes
from typing import Any

from tf2hlo.xla.codegen.elementwise.expr import const
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_functions import subroutine
from tf2hlo.xla.codegen.script_values import Number, Pointer, Record, c_string, call, local_array
from tf2hlo.xla.gpu.runtime import structures
from tf2hlo.xla.gpu.runtime.blas import multiply
from tf2hlo.xla.gpu.runtime.structures import (
    Call,
    Command,
    KernelEntry,
    LaunchAttribute,
    LaunchConfig,
    Program,
    Queue,
    Recording,
)
from tf2hlo.xla.host.executor import fail
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import ErrorCode

MOST_BLOCKS = 2**31 - 1
_HEADER_WORDS = ctypes.sizeof(Command) // 8
_FEWEST_IN_GRAPH = 3
_HASH_FACTOR = 0x2545F4914F6CDD1D
# From cuda.h.
NOT_READY, _OUT_OF_MEMORY = 600, 2
_PARAMETER_BUFFER, _PARAMETER_SIZE, _PARAMETERS_END = 1, 2, 0
_PROGRAMMATIC_STREAM_SERIALIZATION, _CAPTURE_THREAD_LOCAL = 6, 1


class Run:
    """The records that one run works with."""

    def __init__(self, program: Number, request: Number) -> None:
        self.program: Any = Record(Program, program)
        self.queue: Any = Record(Queue, self.program.queue)
        self.call: Any = Record(Call, request)


@script
def cuda_status(run: Run, error: Number, name: Number) -> Number:
    if error == 0:
        return 0
    text = local_array(dtypes.S64, 1)
    text[0] = 0
    call(run.queue.cuGetErrorString, error, text)
    cause = text[0] if text[0] != 0 else c_string("unknown")
    code = fail(run.call, ErrorCode.INTERNAL, "CUDA error %ld in %s: %s", error, name, cause)
    return int(ErrorCode.RESOURCE_EXHAUSTED) if error == _OUT_OF_MEMORY else code


@script
def record(run: Run, kernel: Number, blocks: Number, argument_count: Number) -> Pointer:
    """Gives the place for the arguments. The executor has left room."""
    place = run.queue.commands + run.queue.length
    command: Any = Record(Command, place.address)
    command.kernel, command.blocks, command.argument_count = kernel, blocks, argument_count
    run.queue.length += _HEADER_WORDS + argument_count
    run.queue.count += 1
    arguments: Pointer = place + _HEADER_WORDS
    return arguments


@script
def _launch_kernel(run: Run, command: Any, kernel: Any, stream: Number) -> Number:
    if command.blocks > MOST_BLOCKS:
        text = "%s needs %ld blocks, more than a GPU takes"
        return fail(run.call, ErrorCode.RESOURCE_EXHAUSTED, text, kernel.name, command.blocks)
    config, overlap = Record.local(LaunchConfig), Record.local(LaunchAttribute)
    config.gridDimX, config.gridDimY, config.gridDimZ = command.blocks, 1, 1
    config.blockDimX, config.blockDimY, config.blockDimZ = kernel.threads, 1, 1
    config.sharedMemBytes, config.hStream = kernel.shared_bytes, stream
    overlap.id, overlap.value[0] = _PROGRAMMATIC_STREAM_SERIALIZATION, 1
    config.attrs, config.numAttrs = overlap.address, run.queue.overlaps_launches
    size, extra = local_array(dtypes.S64, 1), local_array(dtypes.S64, 5)
    size[0] = 8 * command.argument_count
    extra[0], extra[1] = _PARAMETER_BUFFER, command.address + 8 * _HEADER_WORDS
    extra[2], extra[3], extra[4] = _PARAMETER_SIZE, size.address, _PARAMETERS_END
    error = call(run.queue.cuLaunchKernelEx, config, kernel.function, 0, extra)
    return cuda_status(run, error, kernel.name)


@subroutine
@script
def launch_command(program: Number, request: Number, address: Number, stream: Number) -> Number:
    run = Run(program, request)
    command: Any = Record(Command, address)
    kernel: Any = Record(KernelEntry, command.kernel)
    if kernel.function != 0:
        return _launch_kernel(run, command, kernel, stream)
    return multiply(run, Pointer.at(address + 8 * _HEADER_WORDS), kernel, stream)


def following(command: Number) -> Number:
    return command + 8 * (_HEADER_WORDS + Record(Command, command).argument_count)


@script
def _launch_all(run: Run, stream: Number) -> Number:
    command = run.queue.commands.address
    for _ in loop(run.queue.count):
        status = launch_command(run.program.address, run.call.address, command, stream)
        if status != 0:
            return status
        command = following(command)
    return 0


def recording_at(program: Any, number: Number) -> Any:
    first = program.address + Program.recordings.offset
    return Record(Recording, first + number.astype(dtypes.S64) * ctypes.sizeof(Recording))


@script
def forget(queue: Any, recording: Any) -> None:
    if recording.graph != 0:
        call(queue.cuGraphExecDestroy, recording.graph)  # Launches in flight go on.
    call("free", recording.commands)
    recording.graph, recording.commands = 0, 0


@script
def _recall(run: Run) -> Number:
    """The address of an earlier recording like this one. Else 0, and this one is noted."""
    q, program = run.queue, run.program
    digest = q.length
    for i in loop(q.length):
        digest = (digest ^ q.commands[i]) * _HASH_FACTOR + (digest >> 32)
    program.clock += 1
    oldest = const(0, dtypes.S32)
    for number in loop(structures.RECORDINGS):
        known = recording_at(program, number)
        is_like = known.hash == digest and known.length == q.length
        is_like &= known.blas_workspace == q.blas_workspace
        if is_like and (
            not known.graph or not call("memcmp", known.commands, q.commands, 8 * q.length)
        ):
            known.last_use = program.clock
            return known.address
        if known.last_use < recording_at(program, oldest).last_use:
            oldest = number
    new = recording_at(program, oldest)
    forget(q, new)
    new.hash, new.length, new.last_use = digest, q.length, program.clock
    new.blas_workspace = q.blas_workspace
    return 0


@script
def _capture(run: Run, recording: Any) -> None:
    """On a stream of our own, since other threads enqueue on the caller's.

    It may leave the recording without a graph: any thread's wait for the device spoils a capture.
    """
    q, graph, instance = run.queue, local_array(dtypes.S64, 1), local_array(dtypes.S64, 1)
    if call(q.cuStreamBeginCapture_v2, q.capture_stream, _CAPTURE_THREAD_LOCAL) != 0:
        return
    graph[0] = 0
    status = _launch_all(run, q.capture_stream)
    error = call(q.cuStreamEndCapture, q.capture_stream, graph)
    if (
        status == 0
        and error == 0
        and not call(q.cuGraphInstantiateWithFlags, instance, graph[0], 0)
    ):
        recording.graph = instance[0]
        recording.commands = call("malloc", 8 * q.length, result=dtypes.S64)
        if recording.commands == 0:
            forget(q, recording)
        else:
            call("memcpy", recording.commands, q.commands, 8 * q.length)
    if graph[0] != 0:
        call(q.cuGraphDestroy, graph[0])


@script
def launch_recorded(run: Run) -> Number:
    q = run.queue
    known = _recall(run) if q.uses_graphs and q.count >= _FEWEST_IN_GRAPH else 0
    recording: Any = Record(Recording, known)
    if known != 0 and recording.graph == 0:
        _capture(run, recording)
    if known == 0 or recording.graph == 0:
        return _launch_all(run, q.stream)
    error = call(q.cuGraphLaunch, recording.graph, q.stream)
    return cuda_status(run, error, c_string("launching a graph"))


@script
def await_mail(run: Run, mailbox: Pointer) -> Number:
    """The kernels behind the one that sends it go on running."""
    while mailbox.load_acquire(0) == 0:
        error = call(run.queue.cuStreamQuery, run.queue.stream)
        if error != 0 and error != NOT_READY:
            name = "an earlier kernel (CUDA_LAUNCH_BLOCKING=1 tells which)"
            return cuda_status(run, error, c_string(name))
    return 0
