"""A traced function and those that it calls, as TF's operations and as our nodes."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.node_def_pb2 import NodeDef

from tf2hlo.graph import Graph, from_concrete_function
from tf2hlo.graph.gradients import reachable_functions
from tf2hlo.tf_internals import functions as tf_functions
from tf2hlo.tf_internals.eager import stop_recording
from tf2hlo.tf_internals.graphs import copy_handle_data


class Functions:
    def __init__(self, root: Any) -> None:
        """`root` is an `AtomicFunction`."""
        self.library = from_concrete_function(root).library
        self._by_name = tf_functions.descendants(root)
        self._imported: dict[tuple[str, str], Any] = {}

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """A scope that knows the functions, but not the caller's devices, strategy or tapes."""
        with tf_functions.graph_that_knows(self._by_name).as_default(), stop_recording():
            yield

    def nodes(self, name: str) -> Graph:
        graph = self.library(name)
        assert graph, f"there is no function {name!r}"
        return graph

    def operations(self, name: str, last_shapes: Sequence[Any]) -> Any:
        """A `FuncGraph` with all that is known of its shapes, given those of its last inputs."""
        key = name, repr(last_shapes)
        if key not in self._imported:
            function = self._function(name)
            try:
                graph = _imported(function.cached_definition, last_shapes)
            except ValueError:  # It fails for these shapes, which only a run that gets there shows.
                graph = _imported(function.cached_definition, ())
            if traced := tf_functions.traced_graph(function):
                _take_shapes(graph, function.cached_definition, traced)
            self._imported[key] = graph
        return self._imported[key]

    def _function(self, name: str) -> Any:
        """One that was chosen for its `api_implements` may belong to no graph of ours."""
        if name not in self._by_name:
            for definition in reachable_functions([NodeDef(op=name)], tf_functions.definition):
                if (found := definition.signature.name) not in self._by_name:
                    self._by_name[found] = tf_functions.by_name(found)
        return self._by_name[name]

    def called_by(self, node_def: Any) -> list[Any]:
        def find(name: str) -> Any:
            return self._by_name[name].cached_definition if name in self._by_name else None

        return [self._by_name[x.signature.name] for x in reachable_functions([node_def], find)]


def merged(shape: Any, other: Any) -> Any:
    return shape.merge_with(other) if shape.is_compatible_with(other) else shape


def _imported(definition: Any, last_shapes: Sequence[Any]) -> Any:
    definition, arguments = copy.deepcopy(definition), definition.signature.input_arg
    for index, shape in enumerate(last_shapes, len(arguments) - len(last_shapes)):
        if shape.rank is not None and arguments[index].type != tf.resource:
            declared = definition.arg_attr[index].attr["_output_shapes"].list.shape
            shape = merged(tf.TensorShape(declared[0]), shape) if declared else shape
            del declared[:]
            declared.append(shape.as_proto())
    return tf_functions.to_graph(definition, keeps_devices=True)


def _take_shapes(graph: Any, definition: Any, traced: Any) -> None:
    """A `FunctionDef` forgets what `set_shape` said, as of a `py_function`'s results."""
    for argument, original in zip(graph.inputs, traced.inputs, strict=False):
        copy_handle_data(original, argument)
    # It may rename nodes, but keeps their order. Gradients append to the traced graph.
    arguments = {x.op for x in traced.inputs}
    originals = (op for op in traced.get_operations() if op not in arguments)
    for node, twin in zip(definition.node_def, originals, strict=False):
        op = graph.get_operation_by_name(node.name)
        assert op.type == twin.type, f"{node.name!r} is not {twin.name!r}"
        for output, original in zip(op.outputs, twin.outputs, strict=False):
            if not output.shape.is_fully_defined():
                output.set_shape(merged(output.shape, original.shape))
