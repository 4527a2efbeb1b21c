"""Objects that pass for a `tf.function` or a concrete function: with SavedModels, for example."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals.gradients import RewrittenFunction
from tf2hlo.tf_internals.tracing import Function
from tf2hlo.tf_internals.version import require, version_checked

with version_checked():
    require(Function, "_get_concrete_function_garbage_collected", "_clone", "_decorate")
    require(
        Function, "_list_all_concrete_functions", "_list_all_concrete_functions_for_serialization"
    )


def _of_original(name: str) -> Any:
    return property(lambda self: getattr(self.tf_function, name))


class FunctionProxy(Function):
    """`tf_function` does the tracing. A subclass says what its concrete functions become."""

    tf_function: Any
    _jit_compile = None  # Or a SavedModel would ask XLA to compile our op.
    _name = _of_original("_name")
    _python_function = _of_original("_python_function")
    _function_type = _of_original("_function_type")
    _default_values = _of_original("_default_values")
    _function_cache = _of_original("_function_cache")
    _attributes = _of_original("_attributes")
    _autograph = _of_original("_autograph")
    _reduce_retracing = _of_original("_reduce_retracing")
    get_initialization_function = _of_original("get_initialization_function")
    _decorate = _of_original("_decorate")

    def proxy_of_concrete(self, concrete: Any) -> Any:
        raise NotImplementedError

    def proxy_of_function(self, function: Any) -> FunctionProxy:
        raise NotImplementedError

    def _get_concrete_function_garbage_collected(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.get_concrete_function(*args, **kwargs)

    def _list_all_concrete_functions(self) -> list[Any]:
        if self.input_signature is not None:
            self.get_concrete_function()
        return list(map(self.proxy_of_concrete, self.tf_function._list_all_concrete_functions()))

    def _clone(self, python_function: Any) -> Any:
        """`strategy.run` calls the clone with all replicas' values, which no signature takes."""
        if self.input_signature is None:
            return self.proxy_of_function(self.tf_function._clone(python_function))

        def on_each_replica(*args: Any, **kwargs: Any) -> Any:
            extended = tf.distribute.get_strategy().extended
            return extended.call_for_each_replica(self.__call__, args, kwargs)

        return on_each_replica


class ConcreteProxy(RewrittenFunction):
    """Its `graph` is as it was traced. A subclass makes its calls, and so its gradients too."""

    def call_flat(self, arguments: list[Any], captures: list[Any]) -> Any:
        raise NotImplementedError

    def _call_flat(self, tensor_inputs: list[Any], captured_inputs: list[Any]) -> Any:
        return self.call_flat(tensor_inputs, captured_inputs)

    @version_checked()
    def _export_to_saved_model_graph(self, *args: Any, **kwargs: Any) -> Any:
        if causes := self.inference_fn.graph.saving_errors:
            raise ValueError(f"cannot save {self.graph.name!r}: {', '.join(causes)}")
        return super()._export_to_saved_model_graph(*args, **kwargs)
