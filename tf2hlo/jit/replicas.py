"""A compiled function that `strategy.run` calls on each replica.

Replicas meet in `merge_call`, which cannot leave a nested trace. So they meet first, and one trace
then holds the work of them all, as when `strategy.run` is given a `tf.function`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals import eager, tracing
from tf2hlo.tf_internals.distribute import PerReplica, is_replica_thread
from tf2hlo.tf_internals.tracing import Arguments, Keywords


@dataclass(eq=False)
class Request:
    """One replica's call. `merge_call` would take a tuple apart, and leaves this whole."""

    together: Callable[[Any], Callable[..., Any]]  # From a strategy to its `on_all_replicas`.
    args: Arguments
    kwargs: Keywords
    is_served: bool = False
    result: Any = None


def can_meet(function: Any) -> bool:
    """A tape records only what its own thread does, so a replica under one runs alone."""
    return (
        is_replica_thread()
        and isinstance(function, tracing.Function)
        and not tf.distribute.in_cross_replica_context()
        and not eager.could_possibly_record()
    )


def meet(request: Request) -> None:
    tf.distribute.get_replica_context().merge_call(_serve, args=(request,))


def _serve(strategy: Any, per_replica: Any) -> None:
    requests: Sequence[Request] = strategy.experimental_local_results(per_replica)
    if any(request.together != requests[0].together for request in requests):
        return  # The replicas call different functions, so each runs its own.
    run = requests[0].together(strategy)
    results = run([x.args for x in requests], [x.kwargs for x in requests])
    for request, result in zip(requests, results, strict=True):
        request.result, request.is_served = result, True


def on_all_replicas(function: Any, strategy: Any) -> Any:
    """A `tf.function` of each replica's arguments and keywords, which gives each one's result."""
    body, count = tracing.converted_body(function), len(strategy.extended.worker_devices)

    def run(args: Sequence[Arguments], kwargs: Sequence[Keywords]) -> list[Any]:
        results = [None] * count

        @tf.autograph.experimental.do_not_convert
        def replica(i: int) -> None:
            results[i] = body(*args[i], **kwargs[i])

        tf.distribute.get_strategy().run(replica, (PerReplica(range(count)),))
        return results

    specs = function.input_signature
    signature = None if specs is None else [[tuple(specs)] * count, [{}] * count]
    return tracing.function_like(function, run, signature)
