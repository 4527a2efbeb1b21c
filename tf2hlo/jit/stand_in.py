"""An entry of TF's table of functions that has a trace's signature, and runs it compiled."""

from typing import Any

import tensorflow as tf

from tf2hlo.jit.late_node import LateNode
from tf2hlo.jit.runtime.node import add_node
from tf2hlo.jit.trace import Trace
from tf2hlo.tf_internals import eager, functions, graphs


def stand_in(trace: Trace) -> Any:
    """An `AtomicFunction`, which has no gradient. If compiling fails, its run raises the error."""
    with trace.lock:
        trace.stand_in = trace.stand_in or _build(trace)
        return trace.stand_in


def _build(trace: Trace) -> Any:
    known, original = trace.peek_at_inputs(), trace.concrete.inference_fn
    specialisation, cause = None, ""
    try:
        if not trace.must_split(known):
            specialisation = trace.specialise(known)
        if not specialisation or (trace.options.fallback and not trace.has_code(specialisation)):
            return trace.split().function(known, trace.argument_count)
    except tf.errors.OpError as error:
        specialisation, cause = None, error.message
    # Apart from the caller's devices, strategy and tapes.
    with tf.Graph().as_default(), eager.stop_recording():
        with graphs.FuncGraph(trace.concrete.graph.name).as_default() as graph:
            inputs = graph.inputs = list(map(_placeholder, trace.placeholders))
            if specialisation:
                op = add_node(specialisation, specialisation.operands(inputs, {}), snapshot=False)
                op._tf2hlo_origin = specialisation  # The graph keeps the program alive.
                outputs = specialisation.finish(inputs, op.outputs)
            else:
                graphs.forbid_saving(cause)
                op, outputs = LateNode(trace, original.function_type.flat_outputs).add(inputs)
            graph.outputs, graph.control_outputs = list(map(tf.identity, outputs)), [op]
        return functions.from_graph(f"{original.name.decode()}_compiled", graph, like=original)


def _placeholder(original: Any) -> Any:
    tensor = tf.compat.v1.placeholder(original.dtype, original.shape, name=original.op.name)
    graphs.copy_handle_data(original, tensor)
    return tensor
