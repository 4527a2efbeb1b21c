"""The runtime's table of functions. An `AtomicFunction` is an entry: flat, with no captures."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals.version import patch, require, version_checked

with version_checked():
    from tensorflow.python.eager.context import context
    from tensorflow.python.eager.polymorphic_function.atomic_function import (
        AtomicFunction,
        from_func_graph,
    )
    from tensorflow.python.framework.function_def_to_graph import function_def_to_graph
    from tensorflow.python.framework.ops import uid

    require(AtomicFunction, "name", "children", "cached_definition")


@version_checked()
def names() -> set[str]:
    return set(context().list_function_names())


@version_checked()
def definition(name: str) -> Any:
    """Its `FunctionDef`, or None. The runtime drops a function with its last caller."""
    try:
        return context().get_function_def(name) if context().has_function(name) else None
    except tf.errors.NotFoundError:  # It has died since.
        return None


@version_checked()
def debug_info(name: str) -> Any:
    return context().get_graph_debug_info(name)


@version_checked()
def by_name(name: str) -> Any:
    return AtomicFunction(name, context(), None)


@version_checked()
def from_graph(prefix: str, graph: Any, like: Any = None) -> Any:
    """Under a new name. It can stand in for the `AtomicFunction` `like`."""
    if like:
        graph.collective_manager_ids_used = like.call_options.collective_manager_ids_used
        graph.function_captures.control.update(like.call_options.control_captures)
    return from_func_graph(f"{prefix}_{uid()}", graph, {}, like and like.function_type)


@version_checked()
def to_graph(function_def: Any, keeps_devices: bool = False) -> Any:
    return function_def_to_graph(function_def, propagate_device_spec=keeps_devices)


def traced_graph(function: Any) -> Any:
    """The `FuncGraph` that it was made from, or None."""
    return getattr(function, "_cached_graph", None)


@version_checked()
def add_to_graph(graph: Any, function: Any) -> None:
    """With those that it calls."""
    graph._add_function_recursive(function)


@version_checked()
def graph_that_knows(functions: Mapping[str, Any]) -> Any:
    """An empty graph, which also sees later additions to `functions`."""
    graph = tf.Graph()
    patch(graph, _functions=functions)
    return graph
