"""The kernel of our own op: one compiled function may reach another through a `tf.function`."""

import numpy as np

from tf2hlo.expression import Resource, Tensor
from tf2hlo.jit.runtime.late import is_late
from tf2hlo.jit.runtime.library import OP_NAMES
from tf2hlo.jit.runtime.stored import find_program
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir.errors import ErrorCode


@register_kernel(*OP_NAMES)
def inline_program(ctx: XlaOpKernelContext) -> None:
    key, stored = (ctx.attr(name).encode(errors="surrogateescape") for name in ("key", "program"))
    if is_late(key):
        cause = "a tf.function between two compiled ones passes on an axis or a rank of its run"
        ctx.fail(f"{cause}; call the inner one directly", ErrorCode.UNIMPLEMENTED)
    program, builder = find_program(key, stored), ctx.builder
    module = program.module
    input_count = len(module.entry.parameters) - len(program.states.initial)
    states = {}
    for i, initial in enumerate(program.states.initial, input_count):
        shape = module.entry.parameters[i].shape
        value = np.zeros(shape.static_dims, shape.dtype) if initial is None else initial
        states[i] = ctx.state_cell(str(i), value, initial is None)
    arguments = [
        ctx.read_variable(i) if isinstance(ctx.expression(i), Resource) else ctx.input(i)
        for i in range(input_count)
    ]
    arguments += [builder.read(cell).as_op(builder) for cell in states.values()]
    outputs, updates = [], program.updates
    for place, result in enumerate(builder.untuple(builder.call(module.entry, arguments))):
        overwritten = updates.get(place)
        if overwritten is None:
            outputs.append(result)
        elif overwritten in states:
            builder.write(states[overwritten], Tensor(result))
        else:
            ctx.assign_variable(overwritten, result)
    ctx.set_outputs(outputs if ctx.num_outputs == len(outputs) else outputs + arguments)
