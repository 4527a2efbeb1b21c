"""TF 1's reference variables, and the ops on them, as resource variables.

Each reference gets a twin that carries the variable's handle. The original name keeps the value.
"""

from collections import defaultdict
from typing import Any

import tensorflow as tf

from tf2hlo.graph import Endpoint, parse_endpoint
from tf2hlo.model.nodes import (
    REF_VARIABLE_OPS,
    RESOURCE_TYPE,
    add_node,
    attribute,
    control_inputs,
    data_inputs,
    free_name,
    new_node,
    variable_handle,
)
from tf2hlo.tf_internals.graphs import op_definition

_PLAIN_OPS = {
    "DestroyTemporaryVariable": "Identity",
    **{f"Ref{op}": op for op in ("Enter", "Exit", "Identity", "Merge", "NextIteration", "Switch")},
}
_RESOURCE_OPS = {
    "Assign": "AssignVariableOp",
    "AssignAdd": "AssignAddVariableOp",
    "AssignSub": "AssignSubVariableOp",
    "IsVariableInitialized": "VarIsInitializedOp",
}


def replace_references(nodes: dict[str, Any]) -> dict[str, str]:
    """Changes the nodes, and gives the name of each reference variable's handle."""
    handles: dict[Endpoint, tuple[str, int]] = {}  # With the type of the value.
    for name, node in list(nodes.items()):
        if node.op in (*REF_VARIABLE_OPS, "TemporaryVariable"):
            handles[Endpoint(name)] = _replace_variable(nodes, node)
        elif node.op in _PLAIN_OPS:
            _change_op(node, _PLAIN_OPS[node.op])
    variables = {endpoint.node: handle for endpoint, (handle, _) in handles.items()}
    if any(_resource_op(node) for node in nodes.values()):
        _follow_references(nodes, handles)
    twins = {f"^{x.node}": f"^{parse_endpoint(handle).node}" for x, (handle, _) in handles.items()}
    for node in nodes.values():
        node.input[:] = [twins.get(name, name) for name in node.input]
    return variables


def _replace_variable(nodes: dict[str, Any], node: Any) -> tuple[str, int]:
    dtype = tf.as_dtype(attribute(node, "dtype").type).base_dtype.as_datatype_enum
    shape = tf.TensorShape(attribute(node, "shape").shape)
    name = free_name(nodes, f"{node.name}/handle")
    nodes[name] = variable_handle(
        name, dtype, None if node.op == "Variable" and not shape.rank else shape
    )
    nodes[name].input.extend(node.input)
    nodes[node.name] = new_node(node.name, "ReadVariableOp", [name], dtype=dtype)
    return name, dtype


def _resource_op(node: Any) -> str | None:
    """The op that does to a resource what this one does to a reference."""
    op_def, other = op_definition(node.op), _RESOURCE_OPS.get(node.op, f"Resource{node.op}")
    takes_reference = op_def and any(argument.is_ref for argument in op_def.input_arg)
    return other if takes_reference and op_definition(other) else None


def _change_op(node: Any, op: str) -> None:
    known = {attr.name for attr in op_definition(op).attr}
    if "dtype" in known and "T" in node.attr:
        node.attr["dtype"].type = node.attr["T"].type
    for name in set(node.attr) - known:
        del node.attr[name]
    node.op = op


def _passes_buffer(node: Any) -> bool:
    """TF does not copy here, so what comes after still sees later assignments."""
    is_invariant = node.op == "Enter" and attribute(node, "is_constant").b
    return is_invariant or node.op in ("Identity", "Switch")


def _follow_references(nodes: dict[str, Any], handles: dict[Endpoint, tuple[str, int]]) -> None:
    originals, users = list(nodes.values()), defaultdict(list)
    for node in originals:
        for endpoint in data_inputs(node)[:1]:
            users[endpoint].append(node)
    pending, updates = list(handles), []
    while pending:
        handle, dtype = handles[endpoint := pending.pop()]
        for node in users[endpoint]:
            if _passes_buffer(node):
                twin = nodes[add_node(nodes, f"{node.name}/handle", node.op, node.input)]
                twin.attr.MergeFrom(node.attr)
                _change_op(twin, node.op)
                twin.input[0], twin.attr["T"].type = handle, RESOURCE_TYPE
                outputs = range(2 if node.op == "Switch" else 1)
                new = {Endpoint(node.name, i): (f"{twin.name}:{i}", dtype) for i in outputs}
            elif _resource_op(node):
                updates.append(node)
                new = _split_update(nodes, node, handle, dtype)
            else:
                continue
            handles.update(new)
            pending += new
    for node in updates:
        arguments = op_definition(node.op).input_arg
        for place, endpoint in enumerate(data_inputs(node)):
            if arguments[place].is_ref and endpoint in handles:
                node.input[place] = handles[endpoint][0]
        _change_op(node, str(_resource_op(node)))
    for node in originals:
        _read_late(nodes, node, handles)


def _split_update(
    nodes: dict[str, Any], node: Any, handle: str, dtype: int
) -> dict[Endpoint, tuple[str, int]]:
    """A resource op gives nothing back, so its name passes to a read that comes after it."""
    if not any(argument.is_ref for argument in op_definition(node.op).output_arg):
        return {}
    name, node.name = node.name, free_name(nodes, f"{node.name}/update")
    nodes[node.name] = node
    after = add_node(
        nodes, f"{name}/handle", "Identity", [handle, f"^{node.name}"], T=RESOURCE_TYPE
    )
    nodes[name] = new_node(name, "ReadVariableOp", [after], dtype=dtype)
    return {Endpoint(name): (after, dtype)}


def _read_late(nodes: dict[str, Any], node: Any, handles: dict[Endpoint, tuple[str, int]]) -> None:
    """TF looks at a reference only when the node's other inputs are ready."""
    inputs = data_inputs(node)
    waits = control_inputs(node)
    if node.op != "Merge":
        waits += [
            f"^{parse_endpoint(handles[x][0]).node if x in handles else x.node}" for x in inputs
        ]
    for place, endpoint in enumerate(inputs):
        if endpoint in handles:
            handle, dtype = handles[endpoint]
            wanted, reads = f"{node.name}/read_{place}", [handle, *dict.fromkeys(waits)]
            node.input[place] = add_node(nodes, wanted, "ReadVariableOp", reads, dtype=dtype)
