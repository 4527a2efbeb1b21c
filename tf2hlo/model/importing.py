"""A pruned graph inside TensorFlow, for its shapes and for its answers."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef

from tf2hlo.graph.attributes import named_functions
from tf2hlo.graph.implementations import BACKWARD_NAME, FORWARD_NAME, INTERFACE
from tf2hlo.model.call_gradients import name_gradient
from tf2hlo.model.files import ModelError
from tf2hlo.model.nodes import producer
from tf2hlo.model.pruning import Pruned
from tf2hlo.tf_internals.graphs import op_definition, session_error_cause

_NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*")
_REFERENCE = re.compile(r"(\^?)(.*?)(:\d+)?\Z", re.DOTALL)


def _admissible(reference: str) -> str:
    """What a node, a tensor or a control input is called in TF, which allows few characters."""
    caret, name, index = _REFERENCE.findall(reference)[0]
    if _NODE_NAME.fullmatch(name):
        return reference
    plain = re.sub(r"[^\w./-]", "_", name, flags=re.ASCII).lstrip("_/-")
    return f"{caret}{plain}.{hashlib.sha256(name.encode()).hexdigest()[:12]}{index}"


def _all_nodes(graph_def: Any) -> list[Any]:
    return [*graph_def.node, *(x for f in graph_def.library.function for x in f.node_def)]


def knows_every_op(graph_def: Any) -> bool:
    ops = {node.op for node in _all_nodes(graph_def)}
    ops -= {function.signature.name for function in graph_def.library.function}
    return all(map(op_definition, ops))


def import_into_default_graph(
    graph_def: Any, names: Sequence[str], given: Mapping[str, Any] | None = None
) -> list[Any]:
    """The tensors or nodes of these names. This builds nodes, and runs none."""
    graph_def, replaced = _with_own_names(graph_def), {f"^{producer(x)}" for x in given or ()}
    for node in graph_def.node:
        node.name = _admissible(node.name)
        node.input[:] = [_admissible(name) for name in node.input if name not in replaced]
    given = {_admissible(name): value for name, value in (given or {}).items()}
    try:
        return list(tf.import_graph_def(graph_def, given, [*map(_admissible, names)], "") or ())
    except (ValueError, tf.errors.OpError) as error:
        raise ModelError(f"the graph is not valid: {getattr(error, 'message', error)}") from None


def _with_own_names(source: Any) -> Any:
    """A process has one table of functions, and two files may use a name for different ones."""
    graph_def = GraphDef()
    graph_def.CopyFrom(source)
    library = graph_def.library
    digest = hashlib.sha256(library.SerializeToString(deterministic=True)).hexdigest()[:12]
    new = {f.signature.name: f"{f.signature.name}_{digest}" for f in library.function}
    for function in library.function:
        function.signature.name = new[function.signature.name]
        for key in (INTERFACE, FORWARD_NAME, BACKWARD_NAME):
            if key in function.attr and function.attr[key].s:
                function.attr[key].s += f"_{digest}".encode()
    for pair in library.gradient:
        pair.function_name = new[pair.function_name]
        pair.gradient_func = new.get(pair.gradient_func, pair.gradient_func)
    declared = {pair.function_name for pair in library.gradient}
    for node in _all_nodes(graph_def):
        node.op = new.get(node.op, node.op)
        for function in named_functions(node):
            function.name = new.get(function.name, function.name)
        name_gradient(node, declared)
    return graph_def


def inferred_shapes(graph_def: Any, tensors: Sequence[str]) -> list[Any]:
    """What TF's shape inference says. A graph with an op that TF lacks gives unknown shapes."""
    if not knows_every_op(graph_def):
        return [tf.TensorShape(None)] * len(tensors)
    with tf.Graph().as_default():
        return [tensor.shape for tensor in import_into_default_graph(graph_def, tensors)]


def run_session(
    pruned: Pruned,
    feeds: Mapping[str, Any],
    tensors: Sequence[str],
    targets: Sequence[str],
    variables: Sequence[str],
) -> list[np.ndarray]:
    """TF's own answers, with Grappler off but for its choice among implementations.

    The last are the `variables` after the run.
    """
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    rewrites = config.graph_options.rewrite_options
    functions = pruned.graph_def.library.function
    ops = {node.op for node in _all_nodes(pruned.graph_def)}
    if "DeviceIndex" in ops or any(INTERFACE in function.attr for function in functions):
        _keep_only_the_selector(rewrites)
    else:
        rewrites.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    graph_def = GraphDef()
    graph_def.CopyFrom(pruned.graph_def)
    for node in graph_def.node:
        if node.name in pruned.variables:
            node.attr["shared_name"].s = f"variable {node.name}".encode()
    with tf.Graph().as_default() as graph, tf.compat.v1.Session(config=config) as session:
        import_into_default_graph(graph_def, [])
        values, assignments, reads = {}, [], {}
        for name, value in pruned.variables.items():
            handle = graph.get_tensor_by_name(_admissible(f"{name}:0"))
            given = tf.compat.v1.placeholder(value.dtype)
            values[given] = value
            assignments.append(tf.raw_ops.AssignVariableOp(resource=handle, value=given))
            if name in variables:
                reads[name] = tf.raw_ops.ReadVariableOp(resource=handle, dtype=value.dtype)
        session.run(assignments, values)
        weights = {f"{name}:0": value for name, value in pruned.weights.items()}
        fed = {_admissible(name): value for name, value in {**weights, **feeds}.items()}
        try:
            results, _ = session.run([[*map(_admissible, x)] for x in (tensors, targets)], fed)
            results += session.run([reads[name] for name in variables])
        except tf.errors.OpError as error:
            cause = session_error_cause(error)
            raise ModelError(f"TensorFlow cannot run the model: {cause}") from None
    return [np.asarray(result) for result in results]


def _keep_only_the_selector(rewrites: Any) -> None:
    """And the pruning of identities, without which it swaps a function but not its gradient."""
    toggle = rewrites.DESCRIPTOR.fields_by_name["implementation_selector"].enum_type
    for field in rewrites.DESCRIPTOR.fields:
        if field.enum_type is toggle:
            setattr(rewrites, field.name, rewrites.OFF)
    rewrites.implementation_selector, rewrites.min_graph_nodes = rewrites.ON, -1
    rewrites.memory_optimization = rewrites.NO_MEM_OPT
