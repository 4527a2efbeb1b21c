"""How TF differentiates a function's call, and where its two passes can be replaced."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

from tf2hlo.tf_internals import functions, tracing
from tf2hlo.tf_internals.graphs import copy_handle_data
from tf2hlo.tf_internals.version import patch, require, version_checked

with version_checked():
    from tensorflow.python.eager.backprop_util import IsTrainable as is_trainable
    from tensorflow.python.eager.polymorphic_function.concrete_function import (
        _DelayedRewriteGradientFunctions,
    )
    from tensorflow.python.ops.control_flow_util_v2 import get_func_graph
    from tensorflow.python.ops.default_gradient import zeros_like as zero_gradient

    require(tracing.ConcreteFunction, "_select_forward_and_backward_functions")
    require(_DelayedRewriteGradientFunctions, "forward", "_construct_forward_backward")

__all__ = ["is_trainable", "zero_gradient"]


def is_filled_in(gradient: Any) -> bool:
    """Whether it is the zeros that TF makes for an output that nothing used."""
    return getattr(gradient, "_is_zeros_tensor", False)


@version_checked()
def gradient_of_call(op: Any, *output_gradients: Any) -> Any:
    """As for a `tf.function`: the node gets more outputs, and its function does not run again."""
    name = op.get_attr("f").name
    graph = get_func_graph(op, [x.shape for x in op.inputs], name)
    for outer, inner in zip(op.inputs, graph.inputs, strict=True):
        copy_handle_data(outer, inner)
    graph.structured_outputs = list(graph.outputs)
    passes = _DelayedRewriteGradientFunctions(functions.from_graph(name, graph), None)
    return passes._rewrite_forward_and_call_backward(op, *output_gradients)


class RewrittenFunction(tracing.ConcreteFunction):
    """A copy of a concrete function, in which a subclass replaces each graph that TF would run.

    TF still derives the forward and the backward pass from `original`, an `AtomicFunction`.
    """

    @version_checked()
    def __init__(self, concrete: Any) -> None:
        self.__dict__.update(concrete.__dict__)
        self.original, self.lock = concrete._inference_function, threading.RLock()
        del self._inference_function
        self._attrs = {k: x for k, x in concrete._attrs.items() if k != functions.MUST_COMPILE}
        patch(
            self,
            _first_order_tape_functions={},
            _higher_order_tape_functions={},
            _delayed_rewrite_functions=_GradientsInGraphs(self),
        )

    def rewrite_inference(self) -> Any:
        """The `AtomicFunction` that runs in place of `original`."""
        raise NotImplementedError

    def rewrite_forward(self, forward: Any) -> Any:
        """From one `AtomicFunction` to another."""
        raise NotImplementedError

    def rewrite_backward(self, backward: Any) -> Callable[..., Any]:
        """From a concrete function to a function of its flat arguments and its captures."""
        raise NotImplementedError

    @functools.cached_property
    def _inference_function(self) -> Any:
        return self.rewrite_inference()

    def _rewrite_passes(self, forward: Any, backward: Any) -> tuple[Any, Any]:
        backward = tracing.with_flat_call(backward, self.rewrite_backward(backward))
        return self.rewrite_forward(forward), backward

    @version_checked()
    def _select_forward_and_backward_functions(self, *args: Any) -> Any:
        with self.lock:
            call = super()._select_forward_and_backward_functions(*args)
            passes = call._functions
            if passes is not self._delayed_rewrite_functions and passes._forward is None:
                forward, _ = call.forward()
                passes._forward = None  # In case rewriting fails.
                passes._forward, passes._backward = self._rewrite_passes(forward, passes._backward)
            return call


class _GradientsInGraphs(_DelayedRewriteGradientFunctions):
    """In a graph, TF calls the plain function, and swaps it when a gradient is asked for."""

    def __init__(self, function: RewrittenFunction) -> None:
        super().__init__(function.original, function._garbage_collector)
        self._rewritten = function

    def forward(self, inference_args: Any = None, input_tangents: Any = None) -> Any:
        return self._rewritten._inference_function

    def _construct_forward_backward(self, num_doutputs: int) -> tuple[Any, Any]:
        return self._rewritten._rewrite_passes(*super()._construct_forward_backward(num_doutputs))
