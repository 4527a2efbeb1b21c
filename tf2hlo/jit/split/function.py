"""A concrete function that runs split, and whose gradients do.

TF's nodes may have effects, so the backward pass cannot repeat the forward one as it does for a
single op. TF derives both passes from the original graph instead, and each of them is split.
"""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.compiler import Argument
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.options import Options
from tf2hlo.jit.runtime.program import Program
from tf2hlo.jit.split import report
from tf2hlo.jit.split.assembly import Splitter
from tf2hlo.jit.split.steps import Input, is_numeric, local_device, tensor_argument
from tf2hlo.tf_internals import eager, graphs, vectorization
from tf2hlo.tf_internals.eager import EagerTensor
from tf2hlo.tf_internals.gradients import RewrittenFunction
from tf2hlo.tf_internals.tracing import call_flat
from tf2hlo.xla.stages import CompileTimes, compilation, stage


class SplitFunction:
    """Its inputs are the function's flat arguments, then its captures."""

    def __init__(
        self, concrete: Any, options: Options, counts: CacheInfo, earlier: CompileTimes
    ) -> None:
        self._times = earlier
        self._concrete, self._options, self._counts = concrete, options, counts
        graph = concrete.graph
        self._placeholders = list(graph.inputs)
        self._by_rank = [i for i, x in enumerate(graph.inputs) if x.shape.rank is None]
        self._resources = [i for i, x in enumerate(graph.inputs) if x.dtype == tf.resource]
        self._frozen: dict[int, tuple[Any, np.ndarray]] | None = None
        self._variants: dict[Hashable, _Variant] = {}
        self._lock = threading.RLock()

    def __call__(self, arguments: Sequence[Any], captures: Sequence[Any]) -> Any:
        inputs = [*arguments, *captures]
        variant = self._variant(inputs, len(arguments))
        for i, (stand_in, _) in (self._frozen or {}).items():
            inputs[i] = stand_in
        if tf.executing_eagerly():
            self._counts.hits += variant.has_run
            variant.has_run = True
        result = call_flat(variant, inputs[: len(arguments)], inputs[len(arguments) :])
        for x in tf.nest.flatten(result, expand_composites=True):
            if tf.is_symbolic_tensor(x):
                vectorization.set_rule(x.op, self._vectorize)
        return result

    def _vectorize(self, node: Any) -> list[Any] | None:
        """TF would loop over each cluster, so the original graph is vectorised, and split."""
        inputs, output_count = list(node.inputs), len(self._concrete.function_type.flat_outputs)
        if (len(inputs), len(node.outputs)) != (len(self._placeholders), output_count):
            return None  # It keeps values for a gradient.
        size, count = vectorization.iterations(node)
        shapes, stacked = (
            [x.t.shape for x in inputs],
            [i for i, x in enumerate(inputs) if x.is_stacked],
        )
        found = vectorization.vectorize(self._concrete.graph, output_count, shapes, stacked, count)
        options = dataclasses.replace(self._options, freeze=False)
        function = SplitFunction(found.concrete, options, self._counts, CompileTimes())
        return list(
            map(vectorization.wrap, function([*(x.t for x in inputs), size], []), found.is_stacked)
        )

    def function(self, inputs: Sequence[Any], argument_count: int) -> Any:
        """The `AtomicFunction` that runs when there is no gradient."""
        return self._variant(inputs, argument_count).inference.function

    def explain(self, arguments: Sequence[Any], captures: Sequence[Any]) -> str:
        variant = self._variant([*arguments, *captures], len(arguments))
        if reason := variant.inference.reason:
            return f"{self._concrete.graph.name}: all of it stays in TF: {reason}"
        return report.explain(self._concrete.graph.name, variant.inference.plans, self._times)

    def programs(self, arguments: Sequence[Any], captures: Sequence[Any]) -> list[Program]:
        variant = self._variant([*arguments, *captures], len(arguments))
        return [x.program for x in report.clusters_of(variant.inference.plans)]

    def _variant(self, inputs: Sequence[Any], argument_count: int) -> _Variant:
        """One for each choice of ranks, of the variables' devices, and of which are the same."""
        has_variable_arguments = self._resources and self._resources[0] < argument_count
        key = (
            tuple(inputs[i].shape.rank for i in self._by_rank),
            tuple(self._variables(inputs).values()) if has_variable_arguments else (),
        )
        with self._lock:
            if key not in self._variants:
                if self._frozen is None:
                    self._frozen = self._freeze(inputs, argument_count)
                name, earlier = self._concrete.graph.name, sum(self._times.values())
                with compilation(name, earlier) as times, stage("lowering"):
                    self._variants[key] = _Variant(
                        self._concrete, self._describe(inputs), self._options, self._counts
                    )
                self._times = CompileTimes(self._times, times)
            return self._variants[key]

    def _variables(self, inputs: Sequence[Any]) -> dict[int, tuple[str, int]]:
        """Each handle's device, and the first place at which it comes."""
        first: dict[int, int] = {}
        return {
            i: (device_of_variable(inputs[i]), first.setdefault(id(inputs[i]), i))
            for i in self._resources
        }

    def _describe(self, inputs: Sequence[Any]) -> list[Input]:
        described = [Input()] * len(inputs)
        for i in self._by_rank:
            if (rank := inputs[i].shape.rank) is not None:
                described[i] = Input(tf.TensorShape([None] * rank))
        for i, (device, first) in self._variables(inputs).items():
            variable = _as_variable(self._placeholders[i])
            described[i] = Input(
                argument=variable, device=device, same_as=None if first == i else first
            )
        for i, (_, value) in (self._frozen or {}).items():
            described[i] = Input(argument=Argument("constant", value.dtype, value.shape, value))
        return described

    def _freeze(self, inputs: Sequence[Any], start: int) -> dict[int, tuple[Any, np.ndarray]]:
        """For each capture that is only read: what TF's nodes get in its place, and its value."""
        if not self._options.freeze:
            return {}
        read_only = graphs.read_only_inputs(self._concrete.graph)
        end = len(inputs) - len(self._concrete.graph.deferred_internal_captures)
        frozen = {}
        with tf.init_scope(), eager.stop_recording():
            for i in (i for i in range(start, end) if isinstance(inputs[i], EagerTensor)):
                if is_numeric(inputs[i].dtype):
                    frozen[i] = tf.identity(inputs[i]), np.asarray(inputs[i])
                elif i in read_only and (variable := _as_variable(self._placeholders[i])):
                    value = tf.raw_ops.ReadVariableOp(resource=inputs[i], dtype=variable.dtype)
                    handle = eager.new_handle(value, variable.shape, "frozen")
                    tf.raw_ops.AssignVariableOp(resource=handle, value=value)
                    frozen[i] = handle, np.asarray(value)
        return frozen


def device_of_variable(handle: Any) -> str:
    return local_device(handle.device) if isinstance(handle, EagerTensor) else ""


def _as_variable(placeholder: Any) -> Argument | None:
    held = graphs.held_specs(placeholder)
    value = len(held) == 1 and tensor_argument(held[0])
    return dataclasses.replace(value, kind="resource") if value else None


class _Variant(RewrittenFunction):
    """Each graph that TF would run is split first."""

    def __init__(
        self, concrete: Any, inputs: list[Input], options: Options, counts: CacheInfo
    ) -> None:
        super().__init__(concrete)
        self._inputs, self._options, self._counts, self.has_run = inputs, options, counts, False
        self._inference: Splitter | None = None

    @property
    def inference(self) -> Splitter:
        with self.lock:
            self._inference = self._inference or self._split(self.original)
            return self._inference

    def rewrite_inference(self) -> Any:
        return self.inference.function

    def rewrite_forward(self, forward: Any) -> Any:
        return self._split(forward).function

    def rewrite_backward(self, backward: Any) -> SplitFunction:
        options = dataclasses.replace(self._options, freeze=False)
        return SplitFunction(backward, options, self._counts, CompileTimes())

    def _split(self, function: Any) -> Splitter:
        tangents = len(function.cached_definition.signature.input_arg) - len(self._inputs)
        inputs = self._inputs + [Input()] * tangents
        return Splitter(function, inputs, self._options, self._counts)
