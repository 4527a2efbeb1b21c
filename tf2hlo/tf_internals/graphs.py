"""Ops' definitions, edits to a graph's nodes, and what TF knows of its variables."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals.version import require, version_checked

with version_checked():
    from tensorflow.python.framework.auto_control_deps_utils import (
        READ_ONLY_RESOURCE_INPUTS_ATTR,
        get_read_only_resource_input_indices_graph,
        get_read_write_resource_inputs,
    )
    from tensorflow.python.framework.func_graph import FuncGraph
    from tensorflow.python.framework.op_def_library import _apply_op_helper
    from tensorflow.python.framework.op_def_registry import get as op_definition
    from tensorflow.python.framework.ops import set_int_list_attr
    from tensorflow.python.ops.control_flow_util_v2 import resource_input_index
    from tensorflow.python.ops.handle_data_util import copy_handle_data, get_resource_handle_data
    from tensorflow.python.saved_model.loader_impl import get_asset_tensors
    from tensorflow.python.saved_model.nested_structure_coder import (
        decode_proto as decode_structure,
    )
    from tensorflow.python.saved_model.utils_impl import build_tensor_info_internal as tensor_info

    require(FuncGraph, "external_captures", "deferred_internal_captures")

__all__ = ["FuncGraph", "copy_handle_data", "decode_structure", "op_definition", "tensor_info"]


@version_checked()
def add_op(op_type: str, **arguments: Any) -> Any:
    """To the default graph. The arguments are its inputs and attributes, by name."""
    return _apply_op_helper(op_type, **arguments)[2]


@version_checked()
def replace_input(op: Any, place: int, tensor: Any) -> None:
    op._update_input(place, tensor)


@version_checked()
def add_control_inputs(op: Any, before: Sequence[Any]) -> None:
    op._add_control_inputs(before)


@version_checked()
def add_outputs(op: Any, types_attribute: str, specs: Sequence[Any]) -> None:
    """After the fact, as TF does for its own calls and loops."""
    types = [x.dtype.as_datatype_enum for x in (*op.outputs, *specs)]
    op._set_type_list_attr(types_attribute, types)
    op._add_outputs(types[len(op.outputs) :], [spec.shape for spec in specs])


@version_checked()
def mark_read_only(op: Any, places: list[int]) -> None:
    """So that `tf.function` need not order this node with other readers of those variables."""
    set_int_list_attr(op, READ_ONLY_RESOURCE_INPUTS_ATTR, places)


@version_checked()
def forbid_saving(cause: str) -> None:
    """Of the default graph, and of all that call it."""
    if (graph := tf.compat.v1.get_default_graph()).building_function:
        graph.mark_as_unsaveable(f"tf2hlo can compile this only as it runs: {cause}")


@version_checked()
def read_only_inputs(graph: Any) -> set[int]:
    return set(get_read_only_resource_input_indices_graph(graph))


@version_checked()
def writes_to(op: Any, handle: Any) -> bool:
    return handle in get_read_write_resource_inputs(op)[1]


@version_checked()
def source_of_handle(graph: Any, handle: Any) -> int | None:
    """The input of a function's graph that a handle is. None if the function made the variable."""
    nodes = {x.name: x.node_def for x in graph.get_operations()}
    inputs = [x.name for x in graph.inputs]
    try:
        return int(resource_input_index(handle.name, inputs, nodes, graph._functions))
    except ValueError:
        return None


@version_checked()
def held_specs(handle: Any) -> list[Any]:
    """A `tf.TensorSpec` for each value that a symbolic handle is known to hold."""
    held = get_resource_handle_data(handle).shape_and_type
    return [tf.TensorSpec(x.shape, x.dtype) for x in held]


@version_checked()
def caller_of_default_graph() -> Any:
    """The graph in which the innermost trace began, or None. Loops and branches do not count."""
    graph = tf.compat.v1.get_default_graph()
    while getattr(graph, "is_control_flow_graph", False):
        graph = graph.outer_graph
    return graph.outer_graph if graph.building_function else None


@version_checked()
def asset_paths(folder: str, meta_graph: Any) -> dict[str, bytes]:
    """The file that each tensor of a SavedModel names."""
    return dict(get_asset_tensors(folder, meta_graph))


def session_error_cause(error: Any) -> str:
    """A session wraps the kernel's own error in stack traces."""
    cause = getattr(error.__context__, "message", error.message)
    hint = "; TF_ENABLE_ONEDNN_OPTS=1 gives it more layouts" if "NHWC" in cause else ""
    return f"{cause}{hint}"
