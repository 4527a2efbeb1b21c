"""The runtime's table of functions. An `AtomicFunction` is an entry: flat, with no captures."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals.version import patch, require, version_checked

with version_checked():
    from tensorflow.python.eager.context import context
    from tensorflow.python.eager.polymorphic_function.atomic_function import (
        AtomicFunction,
        CallOptions,
        from_func_graph,
    )
    from tensorflow.python.eager.polymorphic_function.attributes import XLA_COMPILE as MUST_COMPILE
    from tensorflow.python.framework.function_def_to_graph import function_def_to_graph
    from tensorflow.python.framework.ops import uid

    require(AtomicFunction, "name", "children", "cached_definition", "graph_debug_info")

__all__ = ["MUST_COMPILE", "AtomicFunction"]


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
def is_stateful(function: Any) -> bool:
    """Of an `AtomicFunction`."""
    return bool(function.call_options.is_stateful)


@version_checked()
def from_graph(prefix: str, graph: Any, like: Any = None) -> Any:
    """Under a new name. It can stand in for the `AtomicFunction` `like`."""
    if like:
        graph.collective_manager_ids_used = like.call_options.collective_manager_ids_used
        graph.function_captures.control.update(like.call_options.control_captures)
    return from_func_graph(f"{prefix}_{uid()}", graph, {}, like and like.function_type)


class _Redefined(AtomicFunction):
    original: str

    @property
    def graph_debug_info(self) -> Any:
        """So that errors still show the user's lines."""
        return debug_info(self.original)


@version_checked()
def redefined(function_def: Any, children: Iterable[Any], like: Any = None) -> Any:
    """An edited copy of a function, under a new name. It can stand in for `like`."""
    original = function_def.signature.name
    name = function_def.signature.name = f"{original}_{uid()}"
    context().add_function_def(function_def)
    options = dataclasses.replace(
        like.call_options if like else CallOptions(), is_stateful=function_def.signature.is_stateful
    )
    kind, graph = (like.function_type, like.graph) if like else (None, None)
    function = _Redefined(name, context(), kind, list(children), options, graph)
    function.original = original
    return function


@version_checked()
def with_graph(name: str, function: Any, others: Mapping[str, Any]) -> Any:
    """`function`, or its like if it was imported, and so is no `AtomicFunction`."""
    if isinstance(function, AtomicFunction):
        return function
    with graph_that_knows(dict(others)).as_default():
        return from_graph(name, to_graph(definition(name)))


def descendants(root: Any) -> dict[str, Any]:
    """An `AtomicFunction` and those that it keeps alive, by name."""
    found, pending = dict[str, Any](), [root]
    while pending:
        function = pending.pop()
        if (name := tf.compat.as_str(function.name)) not in found:
            found[name] = function
            pending += getattr(function, "children", ())
    return found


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
