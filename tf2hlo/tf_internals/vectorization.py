"""`tf.vectorized_map` and `jacobian` rewrite a graph node by node, with TF's `PFor`."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf2hlo.tf_internals.eager import stop_recording
from tf2hlo.tf_internals.graphs import copy_handle_data
from tf2hlo.tf_internals.version import version_checked

with version_checked():
    from tensorflow.python.ops.parallel_for.pfor import (
        ConversionNotImplementedError,
        PFor,
        RegisterPFor,
        _pfor_converter_registry,
        wrap,
    )

__all__ = ["ConversionNotImplementedError", "RegisterPFor", "wrap"]


class Vectorized(NamedTuple):
    concrete: Any  # It takes the graph's inputs, then the count of iterations.
    is_stacked: list[bool]  # For each output.
    ran_once: Any  # The copy of `once`.


@version_checked()
def vectorize(
    graph: Any,
    output_count: int,
    shapes: Sequence[Any],
    stacked: Collection[int],
    count: int | None,
    once: Any = None,
) -> Vectorized:
    """Traces a function that does all iterations of a function's graph together.

    `shapes` are its inputs'. The `stacked` ones have a first axis for the iterations. `once` is a
    node that takes none of them, and is not to be repeated, though it may have effects.
    """
    found = Vectorized(None, [], None)

    def body(*inputs: Any) -> list[Any]:
        nonlocal found
        iteration, own = (
            tf.compat.v1.placeholder_with_default(0, ()),
            tf.compat.v1.get_default_graph(),
        )
        size = inputs[-1] if count is None else tf.constant(count)
        pfor = PFor(iteration, size, graph.get_operations(), fallback_to_while_loop=True)
        for function in graph._functions.values():
            own._add_function_recursive(function)
        for i, (old, new) in enumerate(zip(graph.inputs, inputs[:-1], strict=True)):
            copy_handle_data(old, new)
            pfor._add_conversion(old, wrap(new, i in stacked))
        copy = once and _copy_unchanged(once, pfor)
        for op in graph.control_outputs:
            pfor._convert_helper(op.outputs[0] if op.outputs else op)
        outputs = list(map(pfor._convert_helper, graph.outputs[:output_count]))
        found = Vectorized(None, [x.is_stacked for x in outputs], copy)
        return [x.t for x in outputs]

    body.__name__ = f"{graph.name}_vectorized"
    specs = [tf.TensorSpec(shape, x.dtype) for shape, x in zip(shapes, graph.inputs, strict=True)]
    with tf.init_scope(), stop_recording():
        function = tf.function(body, autograph=False)
        concrete = function.get_concrete_function(*specs, tf.TensorSpec((), tf.int32))
    return found._replace(concrete=concrete)


def _copy_unchanged(op: Any, pfor: Any) -> Any:
    inputs, types = [pfor._convert_helper(x).t for x in op.inputs], [x.dtype for x in op.outputs]
    graph = tf.compat.v1.get_default_graph()
    copy = graph.create_op(op.type, inputs, types, attrs=dict(op.node_def.attr))
    copy._gradient_function = op._gradient_function
    for old, new in zip(op.outputs, copy.outputs, strict=True):
        copy_handle_data(old, new)
        new.set_shape(old.shape)
        pfor._add_conversion(old, wrap(new, False))
    return copy


def iterations(node: Any) -> tuple[Any, int | None]:
    """Their count as a tensor, and its value if that is known. `node` is what a rule gets."""
    known = tf.get_static_value(vector := node.pfor.loop_len_vector)
    return vector[0], None if known is None else int(known[0])


@version_checked()
def set_rule(op: Any, rule: Callable[[Any], Any]) -> None:
    """For one node. Where it gives None, the rule of the node's op applies."""
    op.pfor_converter = lambda node: rule(node) or _pfor_converter_registry[node.op_type](node)
