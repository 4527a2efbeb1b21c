"""The runtime's own two kernels. In a graph they cost less than the driver's copies."""

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number, Pointer
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import VECTOR_BYTES, Buffer, Launch, launch
from tf2hlo.xla.gpu.runtime.commands import Run, record
from tf2hlo.xla.gpu.runtime.structures import SENT_TOGETHER
from tf2hlo.xla.host.executor import Rest
from tf2hlo.xla.ir import dims, dtypes

_COPY_THREADS = 256


@script
def _copy(target: Pointer, source: Pointer, size: Number) -> None:
    start = (threads.block().astype(dtypes.S64) * _COPY_THREADS + threads.thread()) * VECTOR_BYTES
    if start + VECTOR_BYTES <= size:
        (target + start).view(dtypes.U32)[0] = (source + start).view(dtypes.U32).load(0, 4)
    else:
        for i in loop(start, size):
            target[i] = source[i]


@script
def _post(mailbox: Pointer, source: Pointer, width: Number) -> None:
    if width == 1:
        mailbox[1] = source[0] != 0
    elif width != 0:
        mailbox[1] = source.view(dtypes.S64)[0] if width == 8 else source.view(dtypes.S32)[0]


@script
def _flag(mailbox: Pointer, width: Number) -> None:
    if width != 0:
        mailbox[0] = 1


def _send(mailboxes: Pointer, sources: list[Pointer], widths: list[Number]) -> None:
    """Fills consecutive mailboxes. A width of 0 stands for no value."""
    for number, (source, width) in enumerate(zip(sources, widths, strict=True)):
        _post(mailboxes + 2 * number, source, width)
    threads.fence()
    for number, width in enumerate(widths):
        _flag(mailboxes + 2 * number, width)


def transfer_kernels(module: Module) -> tuple[Launch, Launch]:
    """For a queue's `copy_kernel` and `send_kernel`."""
    sources = [Buffer(1 + number, dtypes.U8) for number in range(SENT_TOGETHER)]
    sizes = [dims.new_size() for _ in sources]
    return (
        launch(module, _copy, 0, _COPY_THREADS, Buffer(0, dtypes.U8), sources[0], sizes[0]),
        launch(module, _send, 0, 1, Buffer(0, dtypes.S64), sources, sizes),
    )


@script
def record_copy(run: Run, target: Number, source: Number, size: Number) -> None:
    if size > 0 and target != source:
        blocks = (size - 1) // (_COPY_THREADS * VECTOR_BYTES) + 1
        arguments = record(run, run.queue.copy_kernel, blocks, 3)
        arguments[0], arguments[1], arguments[2] = target, source, size


def mailbox_at(run: Run, number: Number) -> Pointer:
    return Pointer.at(run.queue.mailboxes) + 2 * number


@script
def record_send(run: Run, data: Pointer, first_mailbox: Number, values: Rest) -> None:
    """From the operands of a SEND step. `data` has each slot's memory."""
    mailboxes = mailbox_at(run, first_mailbox)
    arguments = record(run, run.queue.send_kernel, 1, 1 + 2 * SENT_TOGETHER)
    arguments[0] = mailboxes.address
    for i in loop(SENT_TOGETHER):
        value = values.operands + 3 * i
        arguments[1 + i], arguments[1 + SENT_TOGETHER + i] = 0, 0
        if 3 * i < values.length:
            arguments[1 + i], arguments[1 + SENT_TOGETHER + i] = data[value[0]] + value[1], value[2]
            mailboxes[2 * i] = 0
