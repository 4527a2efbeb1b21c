"""Gradients of the nodes that come from a file."""

from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import atomic_function, concrete_function
from tensorflow.python.framework import ops
from tensorflow.python.ops import control_flow_util_v2, handle_data_util

from tf2hlo.graph.node import CALLS
from tf2hlo.model.nodes import attribute

_GRADIENT, _STORED_CALL = "_gradient_op_type", "Tf2hloStoredCall"


def name_gradient(node: Any, has_declared_gradient: set[str]) -> None:
    """The names in a file were registered by another process, and may mean something else here."""
    if node.op in CALLS:
        node.attr.pop(_GRADIENT, None)
        if attribute(node, "f").func.name not in has_declared_gradient:
            node.attr[_GRADIENT].s = _STORED_CALL.encode()
    elif attribute(node, _GRADIENT).s.startswith(b"CustomGradient"):
        node.attr[_GRADIENT].s = b"a custom gradient from a file"


@tf.RegisterGradient(_STORED_CALL)
def _stored_call_gradient(op: Any, *output_gradients: Any) -> Any:
    """As for a `tf.function`. TF would call it again, with new random numbers and updates."""
    name = op.get_attr("f").name
    graph = control_flow_util_v2.get_func_graph(op, [x.shape for x in op.inputs], name)
    for outer, inner in zip(op.inputs, graph.inputs, strict=True):
        handle_data_util.copy_handle_data(outer, inner)
    graph.structured_outputs = list(graph.outputs)
    function = atomic_function.from_func_graph(f"{name}_{ops.uid()}", graph, {})
    passes = concrete_function._DelayedRewriteGradientFunctions(function, None)
    return passes._rewrite_forward_and_call_backward(op, *output_gradients)
