"""For a profile, launches are made one by one, with an event between each two."""

from typing import Any

from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number, Pointer, Record, c_string, call, local_array
from tf2hlo.xla.gpu.runtime.commands import Run, cuda_status, following, launch_command
from tf2hlo.xla.gpu.runtime.structures import Command, KernelEntry
from tf2hlo.xla.host.executor import fail
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import ErrorCode

_TIMED_EVENT = 0  # From cuda.h.


def _status(run: Run, error: Number) -> Number:
    return cuda_status(run, error, c_string("timing the kernels"))


@script
def _launch_between(run: Run, events: Pointer) -> Number:
    q, command = run.queue, run.queue.commands.address
    for i in loop(q.count + 1):
        error = call(q.cuEventRecord, events[i], q.stream)
        if error != 0:
            return _status(run, error)
        if i < q.count:
            status = launch_command(run.program.address, run.call.address, command, q.stream)
            if status != 0:
                return status
            command = following(command)
    return _status(run, call(q.cuEventSynchronize, events[q.count]))


@script
def _add_times(run: Run, events: Pointer) -> Number:
    q, command, milliseconds = run.queue, run.queue.commands.address, local_array(dtypes.F32, 1)
    for i in loop(q.count):
        error = call(q.cuEventElapsedTime, milliseconds, events[i], events[i + 1])
        if error != 0:
            return _status(run, error)
        spent = (milliseconds[0] * 1e6).astype(dtypes.S64)
        kernel: Any = Record(KernelEntry, Record(Command, command).kernel)
        if kernel.launches == 0:
            kernel.start = run.program.nanoseconds
        kernel.launches += 1
        kernel.nanoseconds += spent
        run.program.nanoseconds += spent
        command = following(command)
    return 0


@script
def launch_timed(run: Run) -> Number:
    """Enqueues what has been recorded, and waits for it."""
    q = run.queue
    events = Pointer.at(call("calloc", q.count + 1, 8, result=dtypes.S64))
    if events.address == 0:
        return fail(run.call, ErrorCode.RESOURCE_EXHAUSTED, "cannot allocate memory for a profile")
    status: Number = 0
    for i in loop(q.count + 1):
        if status == 0:
            status = _status(run, call(q.cuEventCreate, events + i, _TIMED_EVENT))
    if status == 0:
        status = _launch_between(run, events)
    if status == 0:
        status = _add_times(run, events)
    for i in loop(q.count + 1):
        if events[i] != 0:
            call(q.cuEventDestroy_v2, events[i])
    call("free", events)
    return status
