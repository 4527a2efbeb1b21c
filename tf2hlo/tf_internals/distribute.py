"""Strategies' scopes, and the threads of their replicas."""

import threading

import tensorflow as tf

from tf2hlo.tf_internals.version import require, version_checked

with version_checked():
    from tensorflow.python.distribute.mirrored_run import _MirroredReplicaThread
    from tensorflow.python.distribute.values import PerReplica
    from tensorflow.python.framework.ops import _default_graph_stack

    require(tf.Graph, "_distribution_strategy_stack")
    _default_graph = _default_graph_stack.get_default

__all__ = ["PerReplica"]


def in_strategy_scope() -> bool:
    """Every call asks, and `tf.distribute.has_strategy` takes much longer."""
    return bool(getattr(_default_graph()._thread_local, "_distribution_strategy_stack", ()))


@version_checked()
def is_replica_thread() -> bool:
    """Whether `strategy.run` started this thread, and no trace has begun on it since."""
    thread = threading.current_thread()
    return (
        isinstance(thread, _MirroredReplicaThread)
        and thread.graph is tf.compat.v1.get_default_graph()
    )


@version_checked()
def has_several_workers(strategy: tf.distribute.Strategy) -> bool:
    is_collective = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
    return is_collective and strategy.extended._in_multi_worker_mode()
