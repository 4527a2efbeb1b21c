"""Gradients of the nodes that come from a file."""

from typing import Any

import tensorflow as tf

from tf2hlo.graph.node import CALLS
from tf2hlo.model.nodes import attribute
from tf2hlo.tf_internals.gradients import gradient_of_call

_GRADIENT, _STORED_CALL = "_gradient_op_type", "Tf2hloStoredCall"


def name_gradient(node: Any, has_declared_gradient: set[str]) -> None:
    """The names in a file were registered by another process, and may mean something else here."""
    if node.op in CALLS:
        node.attr.pop(_GRADIENT, None)
        if attribute(node, "f").func.name not in has_declared_gradient:
            node.attr[_GRADIENT].s = _STORED_CALL.encode()
    elif attribute(node, _GRADIENT).s.startswith(b"CustomGradient"):
        node.attr[_GRADIENT].s = b"a custom gradient from a file"


# TF would call the function again, with new random numbers and updates.
tf.RegisterGradient(_STORED_CALL)(gradient_of_call)
