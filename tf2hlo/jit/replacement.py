"""`replace_xla`: what would have gone to XLA goes to tf2hlo."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

from tf2hlo.compiler import UNSUPPORTED, tf_error
from tf2hlo.graph.callers import with_exchanged_calls
from tf2hlo.jit.calling import call
from tf2hlo.jit.dispatch import Dispatcher
from tf2hlo.jit.keras_model import compiled_step
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.options import Options
from tf2hlo.jit.stand_in import stand_in
from tf2hlo.jit.trace import Trace
from tf2hlo.tf_internals import keras_steps, xla_calls
from tf2hlo.tf_internals.tracing import as_concrete
from tf2hlo.xla.stages import CompileTimes

T = TypeVar("T")
_counts = CacheInfo()
_lock = threading.RLock()
_in_force: list[Replacement] = []  # The last one decides.
_patches = contextlib.ExitStack()


def replace_xla(**options: Any) -> Replacement:
    """From now on `jit_compile=True` means tf2hlo, in every thread. In a `with`, until it ends.

    It takes the `backend`, `freeze`, `fallback` and `precision` of `jit_compile`.
    """
    if unknown := sorted(options.keys() - {"backend", "freeze", "fallback", "precision"}):
        raise TypeError(
            f"replace_xla has no option {', '.join(map(repr, unknown))}; each function keeps its"
            " own options for tracing"
        )
    return Replacement(Options(**options)).__enter__()


class Replacement:
    def __init__(self, options: Options) -> None:
        self._options, self._thread = options, threading.current_thread()

    def cache_info(self) -> CacheInfo:
        """Of all the functions that this process has taken from XLA."""
        return dataclasses.replace(_counts)

    def __enter__(self) -> Replacement:
        with _lock:
            if self not in _in_force:
                self._thread = threading.current_thread()
                _in_force.append(self)
                _patch()
        return self

    def __exit__(self, *error: object) -> None:
        with _lock:
            if self in _in_force:  # With any that were made inside it.
                own = _in_force.index(self)
                _in_force[own:] = [x for x in _in_force[own:] if x._thread is not self._thread]
                _patch()


def _patch() -> None:
    if not _in_force:
        _patches.close()
        return
    if _compiler.options is None:
        _patches.callback(setattr, _compiler, "options", None)
        xla_calls.install(_compiler, _patches)
        keras_steps.adopt_models(_compiler.compiled_step, _patches)
    _compiler.options = _in_force[-1]._options


class _Refusal(tf.errors.InvalidArgumentError, tf.errors.UnimplementedError):
    """Programs that try XLA first catch its class of error, and tf2hlo has another."""

    def __init__(self, node_def: Any, op: Any, message: str, *args: Any) -> None:
        tf.errors.OpError.__init__(self, node_def, op, message, tf.errors.INVALID_ARGUMENT)


class _Compiler:
    options: Options | None = None

    def call_function(self, function: Any, args: Any, kwargs: Any) -> Any:
        dispatcher = self._kept(function, lambda options: _Dispatcher(function, options, function))
        try:
            return dispatcher(*args, **kwargs)
        except tf.errors.OpError as error:
            raise _as_from_xla(error, function.name) from None

    def call_concrete(self, concrete: Any, arguments: list[Any], captures: list[Any]) -> Any:
        try:
            return call(self.trace_of(concrete), arguments, {}, captures)
        except tf.errors.OpError as error:
            raise _as_from_xla(error, concrete.graph.name) from None

    def call_atomic(self, run: Callable[..., Any], function: Any, args: Any) -> Any:
        try:
            return run(self.without_xla(function), *args)
        except tf.errors.UnimplementedError as error:
            raise _as_from_xla(error) from None

    def without_xla(self, function: Any) -> Any:
        def exchange(marked: Any) -> Any:
            return self._kept(marked, lambda _: stand_in(self.trace_of(as_concrete(marked))), "own")

        def changed(options: Options) -> Any:
            found = with_exchanged_calls(function, exchange)
            return None if found is function else found  # No cycle may hold a plain function.

        return self._kept(function, changed) or function

    def trace_of(self, concrete: Any) -> Trace:
        return self._kept(
            concrete, lambda options: Trace(concrete, options, _counts, CompileTimes())
        )

    def compiled_step(self, step: Callable[..., Any]) -> Dispatcher:
        """Keras would have run it in plain TF, so no op in it may be refused."""
        given = self.options or Options()
        compiled = compiled_step(
            step,
            backend=given.backend,
            freeze=given.freeze,
            precision=given.precision,
            fallback=True,
        )
        compiled._counts = _counts
        return compiled

    def _kept(self, owner: Any, make: Callable[[Options], T], role: str = "") -> T:
        """It lives as long as its owner, to which it may refer."""
        options = self.options or Options()  # Another thread's block may just have ended.
        kept = vars(owner).get("_tf2hlo") or vars(owner).setdefault("_tf2hlo", _Kept())
        if (options, role) not in kept:
            kept.setdefault((options, role), make(options))
        found: T = kept[options, role]
        return found


class _Kept(dict[tuple[Options, str], Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the owner starts afresh."""
        return _Kept, ()


class _Dispatcher(Dispatcher):
    def _trace_of(self, concrete: Any, seconds_of_tracing: float) -> Trace:
        return _compiler.trace_of(concrete)


def _as_from_xla(error: Any, name: str = "") -> Any:
    if isinstance(error, tf.errors.UnimplementedError) and UNSUPPORTED in error.message:
        return _Refusal(error.node_def, error.op, error.message)
    if not name:
        return error
    return tf_error(error.error_code, f"{error.message}\n  in the function {name!r}")


_compiler = _Compiler()
