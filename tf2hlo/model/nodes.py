"""Looking at and making `NodeDef`s."""

from collections.abc import Iterable, Mapping, MutableMapping
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.node_def_pb2 import NodeDef

from tf2hlo.graph import Endpoint, parse_endpoint
from tf2hlo.kernels.variables import ANONYMOUS
from tf2hlo.model.files import ModelError

RESOURCE_TYPE = tf.resource.as_datatype_enum
REF_VARIABLE_OPS = ("Variable", "VariableV2")
VARIABLE_OPS = (*REF_VARIABLE_OPS, "VarHandleOp")


def by_name(graph_def: Any) -> dict[str, Any]:
    nodes: dict[str, Any] = {}
    for node in graph_def.node:
        if nodes.setdefault(node.name, node) is not node:
            raise ModelError(f"the graph has two nodes named {node.name!r}")
    return nodes


def data_inputs(node: Any) -> list[Endpoint]:
    return [parse_endpoint(name) for name in node.input if not name.startswith("^")]


def control_inputs(node: Any) -> list[str]:
    """With their carets."""
    return [name for name in node.input if name.startswith("^")]


def producer(name: str) -> str:
    """The node that an input of either kind names."""
    return parse_endpoint(name.removeprefix("^")).node


def ancestors(
    nodes: Mapping[str, Any], roots: Iterable[str], fed: Iterable[Endpoint] = ()
) -> set[str]:
    """The nodes that these inputs, of either kind, need."""
    cut = set(fed)
    fed_nodes = {endpoint.node for endpoint in cut}
    found: set[str] = set()
    pending = [("", name) for name in roots]
    while pending:
        user, name = pending.pop()
        node = producer(name)
        is_cut = node in fed_nodes if name.startswith("^") else parse_endpoint(name) in cut
        if not is_cut and node not in found:
            if node not in nodes:
                raise ModelError(f"the node {user!r} reads {name!r}, which is not in the graph")
            found.add(node)
            pending += [(node, x) for x in nodes[node].input]
    return found


def attribute(node: Any, name: str) -> Any:
    """Unlike indexing, this adds no empty attribute."""
    return node.attr[name] if name in node.attr else tf.compat.v1.AttrValue()


def forget_shapes(graph_def: Any) -> None:
    """Those that TF noted when it wrote the graph, and would hold it to."""
    functions = graph_def.library.function
    holders = [*graph_def.node, *functions]
    for function in functions:
        holders += [*function.node_def, *function.arg_attr.values()]
    for holder in holders:
        for name in ("_output_shapes", "_input_shapes"):
            if name in holder.attr:
                del holder.attr[name]


def variable_key(node: Any) -> tuple[bytes, bytes]:
    """Nodes with the same key are the same variable."""
    shared = attribute(node, "shared_name").s
    is_own = shared in (b"", ANONYMOUS.encode())
    return attribute(node, "container").s, node.name.encode() if is_own else shared


def free_name(taken: Mapping[str, Any], wanted: str) -> str:
    name, count = wanted, 0
    while name in taken:
        count += 1
        name = f"{wanted}_{count}"
    return name


def new_node(name: str, op: str, inputs: Iterable[str] = (), **types: int) -> Any:
    node = NodeDef(name=name, op=op, input=inputs)
    for key, number in types.items():
        node.attr[key].type = number
    return node


def add_node(
    nodes: MutableMapping[str, Any], wanted: str, op: str, inputs: Iterable[str] = (), **types: int
) -> str:
    """Gives the name that the node got."""
    name = free_name(nodes, wanted)
    nodes[name] = new_node(name, op, inputs, **types)
    return name


def placeholder(name: str, dtype: Any, shape: Any) -> Any:
    node = new_node(name, "Placeholder", dtype=tf.as_dtype(dtype).as_datatype_enum)
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    return node


def variable_handle(name: str, dtype: int, shape: Any) -> Any:
    node = new_node(name, "VarHandleOp", dtype=dtype)
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    node.attr["shared_name"].s = ANONYMOUS.encode()
    return node
