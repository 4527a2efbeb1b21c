"""From a callable and its arguments to a concrete function, by TF's rules."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals.graphs import caller_of_default_graph
from tf2hlo.tf_internals.tracing import (
    Arguments,
    ConcreteFunction,
    Function,
    Keywords,
    TracedFunction,
    flat_arguments,
)


class _Thread(threading.local):
    callers_graph: Any = None  # The default graph when the trace to be compiled began.


_thread = _Thread()


def is_tracing() -> bool:
    """Whether the graph being built is ours to compile. TF may run a nested function's alone."""
    caller = caller_of_default_graph()
    return caller is not None and caller is _thread.callers_graph


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    before, _thread.callers_graph = _thread.callers_graph, tf.compat.v1.get_default_graph()
    try:
        yield
    finally:
        _thread.callers_graph = before


def as_tf_function(
    function: Callable[..., Any], input_signature: Sequence[Any] | None, reduce_retracing: bool
) -> Any:
    if not callable(function):
        raise TypeError(f"expected a function, got {type(function).__name__}")
    is_traceable = isinstance(function, Function | ConcreteFunction)
    if is_traceable and input_signature is None and not reduce_retracing:
        return function
    if isinstance(function, Function):
        if input_signature is None:
            input_signature = function.input_signature
        function = function.python_function
    name = getattr(function, "__name__", "function")
    return TracedFunction(function, name, input_signature, reduce_retracing=reduce_retracing)


def trace(function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if isinstance(function, ConcreteFunction):
        return function
    with tracing():
        concrete = function.get_concrete_function(*args, **kwargs)
    if getattr(function, "unlifted", ()):
        function.initialize_from(flat_arguments(function, concrete, args, kwargs))
    return concrete
