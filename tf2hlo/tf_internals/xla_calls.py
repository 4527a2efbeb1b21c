"""The places at which TF hands a function to XLA, and patches that hand it elsewhere.

Tracing stays as it is, and so do the graphs. Only what runs is exchanged.
"""

from __future__ import annotations

import contextlib
import copy
import sys
from collections.abc import Callable
from typing import Any, Protocol

import tensorflow as tf

from tf2hlo.tf_internals import eager
from tf2hlo.tf_internals.distribute import in_strategy_scope
from tf2hlo.tf_internals.functions import MUST_COMPILE, AtomicFunction
from tf2hlo.tf_internals.tracing import ConcreteFunction, Function, as_operands
from tf2hlo.tf_internals.version import patch, patched, version_checked

with version_checked():
    from tensorflow.python.data.ops.structured_function import StructuredFunctionWrapper
    from tensorflow.python.ops.control_flow_ops import XLAControlFlowContext
    from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext
    from tensorflow.python.saved_model.save_context import in_save_context

_SAMPLERS = "tensorflow_probability.python.internal.implementation_selection"
_installed: list[Compiler] = []


class Compiler(Protocol):
    def call_function(self, function: Any, args: Any, kwargs: Any) -> Any:
        """An eager call of a `tf.function` that has been called before."""

    def call_concrete(self, concrete: Any, arguments: list[Any], captures: list[Any]) -> Any: ...

    def call_atomic(self, run: Callable[..., Any], function: Any, args: Any) -> Any:
        """Of any `AtomicFunction`. `run` takes one, and then its arguments."""

    def without_xla(self, function: Any) -> Any:
        """The `AtomicFunction` to run in place of any other."""


def is_for_xla(attributes: Any) -> bool:
    """Given those of a function or of a node."""
    return MUST_COMPILE in attributes and attributes[MUST_COMPILE].b


def is_tracing_for_replacement() -> bool:
    return (
        bool(_installed)
        and not tf.executing_eagerly()
        and GraphOrParentsInXlaContext(tf.compat.v1.get_default_graph())
    )


def _is_outermost() -> bool:
    """Whether a call runs now, or joins a session's graph. A trace's calls are exchanged later."""
    return eager.is_executing_eagerly() or not (tf.inside_function() or in_save_context())


@version_checked()
def install(compiler: Compiler, undo: contextlib.ExitStack) -> None:
    call_function, call_concrete = Function.__call__, ConcreteFunction._call_flat
    call_atomic, function_of_dataset = AtomicFunction.call_flat, StructuredFunctionWrapper.function
    enter_context = XLAControlFlowContext.Enter

    def call_function_sooner(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (
            self._jit_compile
            and self._no_variable_creation_config is not None
            and eager.is_executing_eagerly()
            and not (tf.config.functions_run_eagerly() or in_strategy_scope())
        ):
            return compiler.call_function(self, args, kwargs)
        return call_function(self, *args, **kwargs)

    def call_concrete_compiled(self: Any, tensor_inputs: Any, captured_inputs: Any) -> Any:
        if is_for_xla(self._attrs) and _is_outermost():
            return compiler.call_concrete(self, as_operands(tensor_inputs), captured_inputs)
        return call_concrete(self, tensor_inputs, captured_inputs)

    def call_atomic_without_xla(self: Any, *args: Any) -> Any:
        if _is_outermost():
            return compiler.call_atomic(call_atomic, self, args)
        return call_atomic(self, *args)

    def function_without_xla(self: Any) -> Any:
        function = function_of_dataset.fget(self)
        if isinstance(function, ConcreteFunction) and _is_outermost():
            return _running(function, compiler.without_xla(function.inference_fn))
        return function

    def enter_with_plain_samplers(self: Any) -> None:
        """For XLA, TensorFlow Probability would draw other numbers than it does in plain TF."""
        samplers = sys.modules.get(_SAMPLERS)
        if samplers and getattr(samplers, "is_xla", _never) is not _never:
            undo.enter_context(patched(samplers, is_xla=_never))
        enter_context(self)

    patches: list[tuple[Any, dict[str, Any]]] = [
        (Function, {"__call__": call_function_sooner}),
        (ConcreteFunction, {"_call_flat": call_concrete_compiled}),
        (AtomicFunction, {"call_flat": call_atomic_without_xla}),
        (StructuredFunctionWrapper, {"function": property(function_without_xla)}),
        (XLAControlFlowContext, {"Enter": enter_with_plain_samplers}),
    ]
    for owner, attributes in patches:
        undo.enter_context(patched(owner, **attributes))
    _installed.append(compiler)
    undo.callback(_installed.remove, compiler)


def _never() -> bool:
    return False


def _running(concrete: Any, function: Any) -> Any:
    """A copy of a concrete function, with the name of this `AtomicFunction`."""
    if function is concrete.inference_fn:
        return concrete
    changed, passes = copy.copy(concrete), copy.copy(concrete._delayed_rewrite_functions)
    patch(passes, _inference_function=function)
    patch(changed, _inference_function=function, _delayed_rewrite_functions=passes)
    return changed
