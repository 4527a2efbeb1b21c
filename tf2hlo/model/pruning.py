"""The part of a GraphDef that some tensors need, with its large constants taken out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef

from tf2hlo.graph import Endpoint, parse_endpoint
from tf2hlo.graph.attributes import decode_tensor
from tf2hlo.graph.gradients import reachable_functions
from tf2hlo.graph.implementations import INTERFACE
from tf2hlo.model.files import ModelError
from tf2hlo.model.nodes import (
    ancestors,
    attribute,
    by_name,
    free_name,
    new_node,
    placeholder,
    producer,
)

# Smaller constants may be shapes, which TF's shape inference wants to see.
_LARGE = 256
# Up to this version of the format, a placeholder's shape `[]` meant an unknown rank.
LAST_VERSION_WITHOUT_SCALARS = 21


@dataclass
class Pruned:
    """A proto can share no memory with an array, so the weights are kept beside it."""

    graph_def: Any
    feeds: dict[Endpoint, str]  # The placeholder that stands for each fed tensor.
    weights: dict[str, np.ndarray]  # By the name of the placeholder that stands for each.
    variables: dict[str, np.ndarray] = field(default_factory=dict)  # By `VarHandleOp`.

    def renamed(self, tensor: str) -> str:
        """What a tensor of the whole graph is called here."""
        endpoint = parse_endpoint(tensor)
        return str(Endpoint(self.feeds[endpoint]) if endpoint in self.feeds else endpoint)

    def replace_nodes(self, nodes: Iterable[Any]) -> None:
        old = self.graph_def
        self.graph_def = GraphDef(node=nodes, library=old.library, versions=old.versions)


def prune(source: Any, roots: Sequence[str], feeds: Mapping[Endpoint, Any] | None = None) -> Pruned:
    """`roots` are tensors, or nodes after a caret. `feeds` gives each fed tensor's spec."""
    nodes, feeds = by_name(source), feeds or {}
    needed = ancestors(nodes, roots, feeds)
    pruned = Pruned(GraphDef(versions=source.versions), {}, {})
    for endpoint, spec in feeds.items():
        name = endpoint.node
        if endpoint.output or name in needed:
            name = free_name(nodes, f"{name}/fed_{endpoint.output}")
        pruned.feeds[endpoint] = name
        pruned.graph_def.node.append(placeholder(name, spec.dtype, spec.shape))
    for name, node in nodes.items():
        if name in needed:
            pruned.graph_def.node.append(_lifted(node, pruned.weights) or node)
    for node in pruned.graph_def.node:
        kept = [x for x in node.input if not x.startswith("^") or producer(x) in needed]
        node.input[:] = [pruned.renamed(x) if parse_endpoint(x) in feeds else x for x in kept]
        _unplace(node)
    _copy_functions(source.library, pruned.graph_def)
    return pruned


def _lifted(node: Any, weights: dict[str, np.ndarray]) -> Any:
    """A placeholder for a large constant. One with control inputs belongs to a branch or loop."""
    if node.op != "Const" or node.input:
        return None
    tensor = attribute(node, "value").tensor
    if math.prod(d.size for d in tensor.tensor_shape.dim) < _LARGE:
        return None
    try:
        dtype = tf.as_dtype(tensor.dtype)
        if not dtype.is_numeric or dtype.is_quantized:
            return None
        weights[node.name] = value = np.asarray(decode_tensor(tensor))
    except (ValueError, TypeError) as error:
        raise ModelError(f"the constant {node.name!r} is damaged: {error}") from None
    return placeholder(node.name, dtype, value.shape)


def _unplace(node: Any) -> None:
    node.ClearField("device")
    if "_class" in node.attr:
        del node.attr["_class"]


def _in_reach(nodes: list[Any], functions: Mapping[str, Any]) -> list[Any]:
    """The functions that the nodes call, and those that may be chosen in their place."""
    peers: dict[bytes, list[str]] = {}
    for name, function in functions.items():
        if interface := attribute(function, INTERFACE).s:
            peers.setdefault(interface, []).append(name)
    while True:
        found = list(reachable_functions(nodes, functions.get))
        more = [name for x in found for name in peers.pop(attribute(x, INTERFACE).s, ())]
        if not more:
            return found
        nodes = [*nodes, *(new_node("", name) for name in more)]


def _copy_functions(library: Any, target: Any) -> None:
    functions = {function.signature.name: function for function in library.function}
    # A gradient may be called without being named by any node.
    gradients = [new_node("", pair.gradient_func) for pair in library.gradient]
    target.library.function.extend(_in_reach([*target.node, *gradients], functions))
    kept = {function.signature.name for function in target.library.function}
    target.library.gradient.extend(x for x in library.gradient if x.function_name in kept)
    for function in target.library.function:
        for node in function.node_def:
            _unplace(node)
