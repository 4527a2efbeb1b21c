"""From a call's Python arguments to the trace that it runs."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
import time
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf

from tf2hlo.jit import nested, recompilation, replicas, tracer, vectorization  # noqa: F401  Rules.
from tf2hlo.jit.calling import call
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.options import Options
from tf2hlo.jit.shortcut import Shortcut
from tf2hlo.jit.signature import (
    UncommonArgument,
    has_all_sizes,
    signature_of_call,
    with_distinct_tensors,
)
from tf2hlo.jit.trace import Trace
from tf2hlo.tf_internals import eager
from tf2hlo.tf_internals.distribute import in_strategy_scope
from tf2hlo.tf_internals.tracing import Arguments, Keywords, bound_arguments, flat_arguments
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.profile import Profile
from tf2hlo.xla.stages import CompileTimes

# With `None` sizes there is no end of signatures, and forgetting them costs no compilation.
_MAX_ROUTES = 1024
_WARMING_SECONDS = 1.0
_functions_run_eagerly = tf.config.functions_run_eagerly  # Every call asks.


@dataclasses.dataclass
class _Route:
    """Where the calls of one signature go."""

    trace: Trace
    order: list[int] | None  # Each flat argument's leaf, unless TF has to convert or add some.
    shortcut: Shortcut | None = None


class Dispatcher:
    """Calls a `tf.function` or a concrete function, compiled. SavedModels do not track it."""

    autograph_info__ = None  # Tells AutoGraph not to convert this.

    def __init__(self, tf_function: Any, options: Options, wrapped: Callable[..., Any]) -> None:
        functools.update_wrapper(self, wrapped, updated=())
        self.tf_function, self._options, self._counts = tf_function, options, CacheInfo()
        self._traces: dict[Any, Trace] = {}
        self._routes: dict[Hashable, _Route] = {}
        self._replicated: weakref.WeakKeyDictionary[Any, Dispatcher] = weakref.WeakKeyDictionary()
        self._lock = threading.RLock()
        self.times_before_tracing = CompileTimes()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _functions_run_eagerly():
            return self.tf_function(*args, **kwargs)
        is_distributed = in_strategy_scope()
        if is_distributed and replicas.can_meet(self.tf_function):
            bound = bound_arguments(self.tf_function, args, kwargs)
            replicas.meet(request := replicas.Request(self._on_all_replicas, *bound))
            if request.is_served:
                return request.result
        if not eager.is_executing_eagerly():
            if tracer.is_tracing() and not self._stays_exact_as_node(args, kwargs):
                return self.tf_function(*args, **kwargs)
            return self._call_trace(self._trace(args, kwargs), args, kwargs)
        leaves: list[Any] = []
        try:
            key = signature_of_call(args, kwargs, leaves)
        except UncommonArgument:
            return self._call_trace(self._trace(args, kwargs), args, kwargs)
        if is_distributed:  # Each replica has variables of its own, and so a trace of its own.
            key = key, eager.device_scope(), tf.distribute.in_cross_replica_context()
        route = self._routes.get(key) or self._add_route(key, args, kwargs)
        if route.shortcut and not eager.could_possibly_record():
            return route.shortcut(leaves)
        if route.order is None:
            return self._call_trace(route.trace, args, kwargs)
        leaves = eager.as_tensors(leaves)
        result = call(route.trace, [leaves[leaf] for leaf in route.order], {})
        if not route.shortcut and route.trace.follows_signature(has_all_sizes((args, kwargs))):
            route.shortcut = Shortcut(route.trace, route.order, leaves)
        return result

    def lower(self, /, *args: Any, **kwargs: Any) -> HloModule:
        """The module for these arguments, before any pass. They may be `tf.TensorSpec`s."""
        trace, arguments, captures = self._inputs(args, kwargs)
        if trace.must_split([*arguments, *captures]):
            raise ValueError("the function is split, so it has no one module; see explain()")
        return trace.specialise([*arguments, *captures]).program.module

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """What a call with these arguments runs, and what would compile it again."""
        trace, arguments, captures = self._inputs(args, kwargs)
        if trace.must_split([*arguments, *captures]):
            return trace.split().explain(arguments, captures)
        specialisation = trace.specialise([*arguments, *captures])
        kinds = [specialisation.arguments[i].kind for i in specialisation.slots if type(i) is int]
        summary = (
            f"{trace.concrete.graph.name}: tensors {kinds.count('tensor')},"
            f" variables {kinds.count('resource')} (updated {len(specialisation.updated)}),"
            f" random streams {len(specialisation.slots) - len(kinds)}; nothing stays in TF"
        )
        program = specialisation.program.placed(trace.home([*arguments, *captures]))
        times = str(program.compile_times())
        return "\n".join([summary, *trace.explain(), times, program.compile().explain()])

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """Gives the time of each kernel in a real call. Only one with no effects is repeated."""
        trace, arguments, captures = self._inputs(args, kwargs)
        if trace.must_split([*arguments, *captures]):
            programs, is_pure = trace.split().programs(arguments, captures), False
        else:
            program = trace.specialise(inputs := [*arguments, *captures]).program
            programs, is_pure = [program.placed(trace.home(inputs))], not program.updates
        executables, profiles = [x.compile() for x in programs], list[Profile]()
        # A first call also waits for threads to wake and for fresh memory.
        end = time.perf_counter() + _WARMING_SECONDS
        while not profiles or (is_pure and len(profiles) < 5 and time.perf_counter() < end):
            with contextlib.ExitStack() as stack:
                parts = [stack.enter_context(x.profiling()) for x in executables]
                self._call_trace(trace, args, kwargs)
            profiles.append(Profile.of_parts(parts))
        return min(profiles, key=lambda profile: sum(k.seconds for k in profile.kernels))

    def cache_info(self) -> CacheInfo:
        """`hits` counts the eager calls that found their code ready."""
        return dataclasses.replace(self._counts)

    def _stays_exact_as_node(self, args: Arguments, kwargs: Keywords) -> bool:
        """In another compiled function, plain ops would take that one's precision."""
        if self._options.precision != "highest":
            return False
        try:
            trace = self._trace(args, kwargs)
            inputs = [*self._flat_arguments(trace, args, kwargs), *trace.peek_at_captures()]
            return not trace.must_split(inputs) and trace.compiles(inputs)
        except tf.errors.OpError:
            return False

    def _on_all_replicas(self, strategy: Any) -> Dispatcher:
        with self._lock:
            if strategy not in self._replicated:
                traced = replicas.on_all_replicas(self.tf_function, strategy)
                self._replicated[strategy] = Dispatcher(traced, self._options, traced)
                self._replicated[strategy]._counts = self._counts
            return self._replicated[strategy]

    def _trace(self, args: Arguments, kwargs: Keywords) -> Trace:
        with self._lock:
            start = time.perf_counter()
            concrete = tracer.trace(self.tf_function, args, kwargs)
            return self._trace_of(concrete, time.perf_counter() - start)

    def _trace_of(self, concrete: Any, seconds_of_tracing: float) -> Trace:
        if concrete not in self._traces:
            times = CompileTimes(self.times_before_tracing)
            times["tracing"] += seconds_of_tracing
            self._traces[concrete] = Trace(concrete, self._options, self._counts, times)
            if len(self._traces) == recompilation.TOO_MANY:
                causes = recompilation.changing_arguments(list(self._traces))
                recompilation.warn(concrete.graph.name, causes)
        return self._traces[concrete]

    def _flat_arguments(self, trace: Trace, args: Arguments, kwargs: Keywords) -> list[Any]:
        return flat_arguments(self.tf_function, trace.concrete, args, kwargs)

    def _call_trace(self, trace: Trace, args: Arguments, kwargs: Keywords) -> Any:
        return call(trace, self._flat_arguments(trace, args, kwargs), {})

    def _add_route(self, key: Hashable, args: Arguments, kwargs: Keywords) -> _Route:
        trace = self._trace(args, kwargs)
        if len(self._routes) >= _MAX_ROUTES:
            self._routes.clear()
        route = self._routes[key] = _Route(trace, self._leaf_order(trace, args, kwargs))
        return route

    def _leaf_order(self, trace: Trace, args: Arguments, kwargs: Keywords) -> list[int] | None:
        leaves: list[Any] = []
        args, kwargs = with_distinct_tensors((args, kwargs))
        signature_of_call(args, kwargs, leaves)
        places = {id(leaf): place for place, leaf in enumerate(leaves)}
        try:
            return [places[id(x)] for x in self._flat_arguments(trace, args, kwargs)]
        except (KeyError, TypeError):  # An input signature converts arrays, but no tensors.
            return None

    def _inputs(self, args: Arguments, kwargs: Keywords) -> tuple[Trace, list[Any], list[Any]]:
        """The trace, its arguments and its captures, for a look at a call that is not made."""
        trace, given = self._trace(args, kwargs), tf.nest.flatten((args, kwargs))
        if not given or any(isinstance(x, tf.TypeSpec) for x in given):
            arguments = trace.placeholders[: trace.argument_count]
        else:
            arguments = self._flat_arguments(trace, args, kwargs)
        return trace, arguments, trace.peek_at_captures()
