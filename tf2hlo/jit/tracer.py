"""From a callable and its arguments to a concrete function, by TF's rules."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals import xla_calls
from tf2hlo.tf_internals.graphs import caller_of_default_graph
from tf2hlo.tf_internals.tracing import (
    Arguments,
    ConcreteFunction,
    Function,
    Keywords,
    TracedFunction,
    flat_arguments,
)

_OTHER_SETTINGS = (
    *("autograph", "experimental_autograph_options"),
    *("experimental_implements", "experimental_attributes"),
)


class _Thread(threading.local):
    callers_graph: Any = None  # The default graph when the trace to be compiled began.


_thread = _Thread()


def is_tracing() -> bool:
    """Whether the graph being built is ours to compile. TF may run a nested function's alone."""
    if xla_calls.is_tracing_for_replacement():
        return True
    caller = caller_of_default_graph()
    return caller is not None and caller is _thread.callers_graph


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    before, _thread.callers_graph = _thread.callers_graph, tf.compat.v1.get_default_graph()
    try:
        yield
    finally:
        _thread.callers_graph = before


def settings(
    input_signature: Sequence[Any] | None, reduce_retracing: bool, others: Keywords
) -> Keywords:
    """The options of `tf.function` that were given."""
    if unknown := [name for name in others if name not in _OTHER_SETTINGS]:
        raise TypeError(f"jit_compile has no option {', '.join(map(repr, unknown))}")
    given = {"input_signature": input_signature, "reduce_retracing": reduce_retracing or None}
    return {name: x for name, x in (given | others).items() if x is not None}


def as_tf_function(function: Callable[..., Any], settings: Keywords) -> Any:
    if not callable(function):
        raise TypeError(f"expected a function, got {type(function).__name__}")
    if isinstance(function, Function | ConcreteFunction) and not settings:
        return function
    if isinstance(function, Function):
        settings = {"input_signature": function.input_signature} | settings
        function = function.python_function
    return TracedFunction(function, getattr(function, "__name__", "function"), **settings)


def trace(function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if isinstance(function, ConcreteFunction):
        return function
    with tracing():
        concrete = function.get_concrete_function(*args, **kwargs)
    if getattr(function, "unlifted", ()):
        function.initialize_from(flat_arguments(function, concrete, args, kwargs))
    return concrete
