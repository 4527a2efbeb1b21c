"""`jit_compile`, and the functions that it returns."""

from __future__ import annotations

import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any, overload

import tensorflow as tf

from tf2hlo.jit import tracer
from tf2hlo.jit.calling import call
from tf2hlo.jit.dispatch import Dispatcher
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.options import Options
from tf2hlo.jit.stand_in import stand_in
from tf2hlo.jit.trace import Trace
from tf2hlo.tf_internals.proxies import ConcreteProxy, FunctionProxy
from tf2hlo.tf_internals.tracing import ConcreteFunction, as_operands, call_flat
from tf2hlo.xla.ir.computation import HloModule


@overload
def jit_compile(function: Callable[..., Any], /, **options: Any) -> CompiledFunction: ...
@overload
def jit_compile(**options: Any) -> Callable[[Callable[..., Any]], CompiledFunction]: ...
def jit_compile(
    function: Callable[..., Any] | None = None,
    /,
    *,
    backend: str = "auto",
    input_signature: Sequence[Any] | None = None,
    reduce_retracing: bool = False,
    freeze: bool = False,
    fallback: bool = False,
    precision: str = "default",
    **for_tracing: Any,
) -> Any:
    """Compiles a callable, a `tf.function` or a concrete function. Also a decorator.

    backend: "cpu", "gpu", "gpu-emulator" or "interpreter". "auto" follows the op's device.
    input_signature, reduce_retracing: as in `tf.function`. A `None` size is compiled once.
    freeze: the captured variables that are only read become constants.
    fallback: the nodes that cannot compile stay in TF, between compiled clusters.
    precision: of float32 products. By default a GPU follows TF's setting for TF32, and a CPU is
        exact. "highest" is exact everywhere, and "high" is faster and less exact everywhere.
    `autograph` and the `experimental_` options of `tf.function` are taken too.
    """
    options = Options(backend, freeze, fallback, precision)
    settings = tracer.settings(input_signature, reduce_retracing, for_tracing)

    def decorate(function: Callable[..., Any]) -> Dispatcher:
        if isinstance(function, Dispatcher):
            function = function.tf_function
        traced = tracer.as_tf_function(function, settings)
        if isinstance(traced, ConcreteFunction):
            return CompiledConcreteFunction(traced, options, CacheInfo())
        return CompiledFunction(traced, options, function)

    return decorate if function is None else decorate(function)


class CompiledFunction(Dispatcher, FunctionProxy):
    """A `tf.function` to the code that holds it."""

    def __init__(self, tf_function: Any, options: Options, wrapped: Callable[..., Any]) -> None:
        super().__init__(tf_function, options, wrapped)
        self._concrete_functions: dict[Any, CompiledConcreteFunction] = {}
        self._methods: weakref.WeakKeyDictionary[Any, CompiledFunction] = (
            weakref.WeakKeyDictionary()
        )

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> CompiledConcreteFunction:
        return self.proxy_of_concrete(self._trace(args, kwargs).concrete)

    def experimental_get_compiler_ir(self, /, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        """The stages are those of the module that `lower` gives."""
        module = self.lower(*args, **kwargs)
        return lambda stage="hlo", **_: _compiler_ir(module, stage)

    def proxy_of_concrete(self, concrete: Any) -> CompiledConcreteFunction:
        with self._lock:
            if concrete not in self._concrete_functions:
                proxy = CompiledConcreteFunction(concrete, self._options, self._counts)
                proxy._traces = self._traces
                self._concrete_functions[concrete] = proxy
            return self._concrete_functions[concrete]

    def proxy_of_function(self, function: Any) -> CompiledFunction:
        proxy = CompiledFunction(function, self._options, function)
        proxy._counts = self._counts
        return proxy

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        bound = self.tf_function.__get__(instance, owner)
        if isinstance(bound, types.MethodType):  # The instance is a composite tensor.
            return types.MethodType(self, instance)
        if (method := self._methods.get(instance)) is None:
            method = CompiledFunction(bound, self._options, bound)
            method = self._methods.setdefault(instance, method)
        return _BoundMethod(method, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFunction, (self.tf_function, self._options, self.__dict__["__wrapped__"])


class _BoundMethod(CompiledFunction):
    """A view of the function that belongs to one instance. Only this keeps the instance alive."""

    __slots__ = ("_instance", "_method")

    def __init__(self, method: CompiledFunction, instance: Any) -> None:
        self.__dict__, self._method, self._instance = method.__dict__, method, instance

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BoundMethod) and other._method is self._method

    def __hash__(self) -> int:
        return hash(self._method)

    def __tf_tracing_type__(self, context: Any) -> Any:
        return self._method.__tf_tracing_type__(context)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._instance, self.__dict__["__name__"])


class CompiledConcreteFunction(Dispatcher, ConcreteProxy):
    """A concrete function to the code that holds it. A SavedModel stores it as our op."""

    def __init__(self, concrete: Any, options: Options, counts: CacheInfo) -> None:
        ConcreteProxy.__init__(self, concrete)
        super().__init__(concrete, options, concrete)
        self._counts = counts

    def call_flat(self, arguments: list[Any], captures: list[Any]) -> Any:
        if tracer.is_tracing():
            return call_flat(self.tf_function, arguments, captures)
        return call(self._own_trace(), as_operands(arguments), {}, captures)

    def rewrite_inference(self) -> Any:
        return stand_in(self._own_trace())

    def _own_trace(self) -> Trace:
        return self._trace((), {})


def _compiler_ir(module: HloModule, stage: str) -> str | bytes:
    if stage == "hlo":
        return module.to_text()
    if stage == "hlo_serialized":
        return tf.compat.as_bytes(module.to_proto().SerializeToString())
    raise ValueError(
        f"stage is {stage!r}; choose 'hlo' or 'hlo_serialized', or set TF2HLO_DUMP_DIR to see the"
        " module after each pass"
    )
