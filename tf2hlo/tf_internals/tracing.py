"""`tf.function` and its concrete functions: their arguments, captures and new variables."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals.version import patch, require, version_checked

with version_checked():
    from tensorflow.python.eager.lift_to_graph import UnliftableError
    from tensorflow.python.eager.polymorphic_function.autograph_util import py_func_from_autograph
    from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction
    from tensorflow.python.eager.polymorphic_function.function_type_utils import (
        canonicalize_function_inputs,
    )
    from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
    from tensorflow.python.eager.wrap_function import VariableHolder, WrappedFunction

    require(Function, "_initialize_uninitialized_variables")

__all__ = ["ConcreteFunction", "Function"]

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]


class TracedFunction(Function):
    """Also takes variables whose initial values depend on the first call's arguments."""

    unlifted: Sequence[tuple[Any, Any]] = ()

    def _initialize_uninitialized_variables(self, initializers: Sequence[tuple[Any, Any]]) -> None:
        try:
            super()._initialize_uninitialized_variables(initializers)
        except UnliftableError:
            self.unlifted = initializers

    @version_checked()
    def initialize_from(self, inputs: list[Any]) -> None:
        if not (tf.executing_eagerly() and all(map(tf.is_tensor, inputs))):
            raise ValueError(
                "the function creates a variable from its arguments, so call it eagerly first"
            )
        variables, values = zip(*self.unlifted, strict=True)
        graph = self._concrete_variable_creation_fn.graph
        whole = WrappedFunction(graph, VariableHolder(None))
        initial_values = whole.prune(graph.inputs[: len(inputs)], list(values))(*inputs)
        for variable, value in zip(variables, initial_values, strict=True):
            variable.assign(value)
        self.unlifted = ()


@version_checked()
def converted_body(function: Any) -> Any:
    """The Python function as it is traced: through AutoGraph, if that is on."""
    if not function._autograph:
        return function.python_function
    options = function._experimental_autograph_options
    return py_func_from_autograph(function.python_function, options)


@version_checked()
def function_like(function: Any, body: Callable[..., Any], input_signature: Any) -> Any:
    """With its name and its `reduce_retracing`, and no AutoGraph."""
    reduces = function._reduce_retracing
    return TracedFunction(
        body, function._name, input_signature, autograph=False, reduce_retracing=reduces
    )


@version_checked()
def bound_arguments(function: Any, args: Arguments, kwargs: Keywords) -> tuple[Arguments, Keywords]:
    """With defaults filled in, and converted as the input signature says."""
    if not isinstance(function, Function):
        return args, kwargs
    bound = canonicalize_function_inputs(
        args, kwargs, function._function_type, function._default_values
    )
    return bound.args, bound.kwargs


@version_checked()
def flat_arguments(function: Any, concrete: Any, args: Arguments, kwargs: Keywords) -> list[Any]:
    """The tensors that this call gives the graph, without its captures."""
    args, kwargs = bound_arguments(function, args, kwargs)
    # A concrete function has several calling conventions, and all of them end in `_call_flat`.
    probe = with_flat_call(concrete, lambda inputs, captured_inputs: inputs)
    patch(probe, _captured_inputs=[])  # Evaluating one may draw the key of a collective.
    return as_operands(probe(*args, **kwargs))


def as_operands(arguments: Sequence[Any]) -> list[Any]:
    return [x.handle if isinstance(x, tf.Variable) else x for x in arguments]


@version_checked()
def as_concrete(function: Any) -> Any:
    """Of an `AtomicFunction`."""
    return ConcreteFunction(function)


@version_checked()
def call_flat(concrete: Any, arguments: Sequence[Any], captures: Sequence[Any]) -> Any:
    """Gives the structured result."""
    return concrete._call_flat(list(arguments), list(captures))


@version_checked()
def with_flat_call(concrete: Any, call: Callable[..., Any]) -> Any:
    """A copy whose calls end in `call(arguments, captures)`."""
    changed = copy.copy(concrete)
    patch(changed, _call_flat=call)
    return changed


@version_checked()
def has_late_captures(concrete: Any) -> bool:
    """Whether some are evaluated anew for each call."""
    return any(map(callable, concrete._captured_inputs))
