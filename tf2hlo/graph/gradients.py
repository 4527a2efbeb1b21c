"""What a `SymbolicGradient` node calls. TF's gradient rules build it as a graph; nothing runs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef

from tf2hlo.expression import CompileError
from tf2hlo.graph.attributes import named_functions
from tf2hlo.tf_internals.functions import to_graph
from tf2hlo.tf_internals.gradients import is_trainable, zero_gradient
from tf2hlo.tf_internals.graphs import FuncGraph


def reachable_functions(node_defs: Iterable[Any], find: Callable[[str], Any]) -> Iterator[Any]:
    """The `FunctionDef`s that these nodes call, and those that they call."""
    seen, pending = set[str](), list(node_defs)
    while pending:
        node = pending.pop()
        for name in sorted({node.op, *(f.name for f in named_functions(node))} - seen):
            seen.add(name)
            if function := find(name):
                yield function
                pending += function.node_def


def gradient_graph(node_def: Any, find: Callable[[str], Any]) -> tuple[Any, list[str], list[str]]:
    """A `GraphDef`, its inputs and its outputs."""
    target, types = node_def.attr["f"].func, list(node_def.attr["Tin"].list.type)
    count = len(node_def.attr["Tout"].list.type)
    library = GraphDef()
    library.library.function.extend(reachable_functions([node_def], find))
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(library)
            function = find(target.name)
            graph = to_graph(function) if function else _one_op(target, types[:count])
            with graph.as_default():
                seeds = [tf.compat.v1.placeholder(dtype) for dtype in types[count:]]
                results = _gradients(graph.outputs, graph.inputs, seeds)
    except (LookupError, ValueError, TypeError, tf.errors.OpError) as error:
        raise CompileError(f"cannot differentiate {target.name!r}: {error}") from None
    inputs, outputs = ([x.name for x in side] for side in ([*graph.inputs, *seeds], results))
    return graph.as_graph_def(), inputs, outputs


def _one_op(target: Any, types: list[int]) -> Any:
    with FuncGraph(target.name).as_default() as graph:
        graph.inputs = [tf.compat.v1.placeholder(dtype) for dtype in types]
        graph.outputs = graph.create_op(target.name, graph.inputs, attrs=dict(target.attr)).outputs
    return graph


def _gradients(outputs: list[Any], inputs: list[Any], seeds: list[Any]) -> list[Any]:
    pairs = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if is_trainable(y)]
    found = [None] * len(inputs)
    if pairs:
        found = tf.gradients([y for y, _ in pairs], inputs, [seed for _, seed in pairs])
    return [
        zero_gradient(x) if gradient is None else tf.convert_to_tensor(gradient)
        for x, gradient in zip(inputs, found, strict=True)
    ]
