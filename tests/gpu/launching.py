"""Launches kernels by hand, with no HLO."""

import ctypes

import numpy as np

from tests.gpu.devices import chosen_device
from tf2hlo.xla.gpu.codegen.kernel import Buffer, launch, new_module
from tf2hlo.xla.gpu.runtime.device import KernelTable
from tf2hlo.xla.gpu.runtime.library import library
from tf2hlo.xla.gpu.runtime.structures import Call, Program
from tf2hlo.xla.host.steps import Step
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError


def run_launches(module, launches, arrays):
    """Gives the buffers as the launches, whose sizes are all static, leave them."""
    device = chosen_device()
    shared = {x.symbol: x.shared_bytes for x in launches}
    code = device.load(device.compile(module.text()), shared)
    kernels = KernelTable(launches, [x.symbol for x in launches], code)
    steps = []
    for number, x in enumerate(launches):
        operands = [number, number, 0, 0, len(x.buffers), *(n for b in x.buffers for n in (b, 0))]
        steps += [Step.LAUNCH, len(operands), *operands]
    buffers = [device.upload(array) for array in arrays]
    rows = [*steps, Step.STOP, 0], [x.blocks for x in launches], map(device.address_of, buffers)
    steps, registers, inputs = tables = [np.fromiter(row, np.int64) for row in rows]
    program = Program(
        ctypes.addressof(device.queue),
        *(table.ctypes.data for table in tables),
        ctypes.addressof(kernels.entries),
        register_count=len(registers),
        slot_count=len(inputs),
        constant_count=len(inputs),
    )
    call = Call(stream=device.stream())
    if status := library().run(ctypes.byref(program), ctypes.byref(call)):
        raise ExecutionError(ErrorCode(status), call.message.decode())
    return [device.download(buffer) for buffer in buffers]


def run_script(body, blocks, threads, *arrays):
    """The script gets a `Pointer` to each array."""
    module = new_module()
    buffers = [Buffer(number, array.dtype) for number, array in enumerate(arrays)]
    return run_launches(module, [launch(module, body, blocks, threads, *buffers)], arrays)
