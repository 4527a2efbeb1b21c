"""Lowers a concrete function, unless the disk cache knows the outcome from an earlier process.

A graph's entry holds, for each description of its arguments, either the module's interface or the
constant that was missing. It holds no module and so no weights: the backend finds its code by the
same key, and whoever needs the module itself has the graph lowered again.
"""

from __future__ import annotations

import functools
import gzip
import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import tensorflow as tf

from tf2hlo.compiler import (
    Argument,
    CompilationResult,
    Interface,
    NeedsConstant,
    NodeState,
    ResourceOutput,
    XlaCompiler,
    as_tf_errors,
)
from tf2hlo.graph import Graph, Node, from_concrete_function
from tf2hlo.graph.fingerprint import fingerprint_of
from tf2hlo.graph.sources import lines_of_function
from tf2hlo.graph.support import unsupported_nodes
from tf2hlo.jit.runtime.library import OP_NAMES
from tf2hlo.jit.runtime.options import Options
from tf2hlo.kernels.registry import DATAFLOW_OPS, added_ops
from tf2hlo.xla.host import disk_cache
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.caching import cached
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.precision import with_precision
from tf2hlo.xla.stages import compilation, stage

_MOST_OUTCOMES = 64  # Of one graph.
_VERSIONS = tf.version.VERSION, tf.version.GIT_VERSION, np.__version__, ml_dtypes.__version__


class CachedCompiler:
    def __init__(self, concrete: Any, options: Options) -> None:
        self._concrete, self._precision = concrete, options.precision
        self._compiler = XlaCompiler(True, may_assume_ranks=not options.fallback)
        self._lines = functools.cache(lines_of_function)
        with stage("disk-cache"):
            self._fingerprint = fingerprint_of(concrete.name.decode(), self._lines)
            self._outcomes = self._load()

    @cached
    def graph(self) -> Graph:
        with as_tf_errors():
            return from_concrete_function(self._concrete, self._lines)

    def unsupported_nodes(self) -> list[Node]:
        """A graph that has an entry has none, and need not be read."""
        with as_tf_errors(), stage("reading"):
            return [] if self._outcomes else unsupported_nodes(self.graph)

    def compile(self, arguments: Sequence[Argument]) -> tuple[Interface, DeferredModule]:
        """Raises what `XlaCompiler.compile` does."""
        with stage("disk-cache"):
            key = self._key(self._compiler, self._precision, *map(_described, arguments))
        if outcome := self._outcomes.get(key):
            if "need" in outcome:
                raise NeedsConstant(*outcome["need"])
            make = functools.partial(self._lower_again, arguments)
            name = self._concrete.name.decode()
            return _read_interface(outcome), _read_module(outcome, name, self._precision, key, make)
        try:
            result = self._lower(arguments)
        except NeedsConstant as need:
            self._store(key, {"need": [need.arguments, need.node, need.input]})
            raise
        self._store(key, _outcome_of(result))
        return result, DeferredModule.of(result.module, key)

    @stage("lowering")
    def _lower(self, arguments: Sequence[Argument]) -> CompilationResult:
        result = self._compiler.compile(self.graph, arguments)
        result.module = with_precision(result.module, self._precision)
        return result

    def _lower_again(self, arguments: Sequence[Argument]) -> HloModule:
        with compilation(self._concrete.graph.name):
            return self._lower(arguments).module

    def _key(self, *settings: object) -> str:
        """Empty where no key can tell what the graph means."""
        if not self._fingerprint or _may_reach_added_kernel(self._fingerprint.ops):
            return ""
        return disk_cache.key_of_text(self._fingerprint.digest, "graph", _VERSIONS, *settings)

    def _load(self) -> dict[str, Any]:
        key = self._key()
        found = key and disk_cache.load(key, lambda file: json.loads(gzip.decompress(file.read())))
        return found or {}

    @stage("disk-cache")
    def _store(self, key: str, outcome: dict[str, Any]) -> None:
        if key:
            # Other processes may have added some.
            outcomes = [*self._load().items(), (key, outcome)]
            text = json.dumps(dict(outcomes[-_MOST_OUTCOMES:]))
            disk_cache.store(self._key(), lambda file: file.write(gzip.compress(text.encode(), 1)))


def _may_reach_added_kernel(ops: frozenset[str]) -> bool:
    """TF 1's control flow turns into other ops as it is read."""
    added = added_ops()
    return bool(ops & added or (ops & DATAFLOW_OPS and added - {*OP_NAMES}))


def _described(argument: Argument) -> object:
    """Without its name, which only a failure shows."""
    value = argument.value
    if value is not None and value.dtype.hasobject:
        value = value.tolist()
    elif value is not None:
        value = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data).digest()
    return argument.kind, argument.dtype.name, argument.shape, argument.same_as, value


def _outcome_of(result: CompilationResult) -> dict[str, Any]:
    module = result.module
    shapes = [*module.parameter_shapes, *module.result_shape.leaves()]
    return {
        "parameters": result.parameters,
        "states": [(x.name, x.initial.tobytes().hex(), x.entropy) for x in result.states],
        "outputs": result.outputs,
        "updates": list(result.updates.items()),
        "state_updates": result.state_updates,
        "shapes": list(result.shapes.items()),
        "sites": result.sites,
        "aliases": list(module.aliases.items()),
        "arrays": [
            (dtypes.name(x.dtype), [size if isinstance(size, int) else None for size in x.dims])
            for x in shapes
        ],
    }


def _read_interface(outcome: dict[str, Any]) -> Interface:
    arrays = outcome["arrays"][len(outcome["parameters"]) :]
    states = [
        NodeState(name, np.frombuffer(bytes.fromhex(bits), dtypes.BY_NAME[dtype]).reshape(sizes), x)
        for (name, bits, x), (dtype, sizes) in zip(outcome["states"], arrays, strict=False)
    ]
    return Interface(
        parameters=outcome["parameters"],
        states=states,
        outputs=[x if isinstance(x, int) else ResourceOutput(*x) for x in outcome["outputs"]],
        updates=dict(outcome["updates"]),
        state_updates=outcome["state_updates"],
        shapes=dict(outcome["shapes"]),
        sites=list(map(tuple, outcome["sites"])),
    )


def _read_module(
    outcome: dict[str, Any], name: str, precision: str, key: str, make: Callable[[], HloModule]
) -> DeferredModule:
    shapes = [
        Shape.array(dtypes.BY_NAME[dtype], [dims.new_size() if x is None else x for x in sizes])
        for dtype, sizes in outcome["arrays"]
    ]
    count = len(outcome["parameters"]) + len(outcome["states"])
    result, aliases = Shape.tuple_of(shapes[count:]), dict(outcome["aliases"])
    return DeferredModule(name, shapes[:count], result, aliases, precision, key, make)
