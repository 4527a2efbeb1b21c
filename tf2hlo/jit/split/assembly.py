"""Writes a plan as a TF function: our op for each cluster, and TF's nodes between them."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any, cast

import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue

from tf2hlo.compiler import as_tf_errors
from tf2hlo.graph import Endpoint
from tf2hlo.graph.attributes import named_functions
from tf2hlo.graph.callers import with_exchanged_calls
from tf2hlo.graph.limits import require_within_limits
from tf2hlo.graph.node import BRANCHES
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.node import add_shapeless_node
from tf2hlo.jit.runtime.options import Options
from tf2hlo.jit.split.functions import Functions
from tf2hlo.jit.split.plan import Cluster, Plan
from tf2hlo.jit.split.steps import LOOPS, Input, Step, Value
from tf2hlo.tf_internals import functions as tf_functions
from tf2hlo.tf_internals import graphs

_DATASET_LOOPS = ("ReduceDataset", "ScanDataset")  # What AutoGraph makes of `for x in dataset`.
_STALE_ATTRIBUTES = ("_class", "_gradient_op_type", "_output_shapes")


class Splitter:
    """Splits one function. `plans` has its plan, then those of the bodies that stay in TF."""

    def __init__(
        self, original: Any, inputs: Sequence[Input], options: Options, counts: CacheInfo
    ) -> None:
        """`original` and `function` are `AtomicFunction`s of one type."""
        self._options, self._counts, name = options, counts, original.name.decode()
        self.plans: list[Plan] = []
        self.reason = ""  # Why all of it stays in TF, if it does.
        try:
            with as_tf_errors():
                self.functions = Functions(original)
                require_within_limits(self.functions.nodes(name))
                with self.functions.building():
                    self.function = self.split(name, inputs, original)
        except tf.errors.OpError as error:  # If the graph is at fault, TF says so too.
            if not options.fallback:
                raise
            self.plans, self.reason = [], error.message
            self.function = with_exchanged_calls(original, None)

    def split(self, name: str, inputs: Sequence[Input], original: Any = None) -> Any:
        self.plans.append(Plan(self.functions, name, inputs, self._options, self._counts))
        graph = _Assembly(self, self.plans[-1]).graph
        return tf_functions.from_graph(f"{name}_split", graph, like=original)


class _Assembly:
    def __init__(self, splitter: Splitter, plan: Plan) -> None:
        self._splitter, self._plan, self._flat = splitter, plan, plan.flat
        self.graph = graph = graphs.FuncGraph("split")
        self._tensors: dict[Endpoint, Any] = {}
        self._done: dict[str, list[Any]] = {}  # The ops after which a step has run.
        self._back_edges: list[tuple[Any, int, Endpoint]] = []
        steps = (part for part in plan.parts if isinstance(part, Step))
        self._read_by_tf = {x for step in steps for x in step.node.inputs}
        with graph.as_default():
            graph.inputs = list(
                map(self._argument, self._flat.inputs, self._flat.operations.inputs)
            )
            for part in plan.parts:
                self._add_cluster(part) if isinstance(part, Cluster) else self._add_step(part)
            for op, index, endpoint in self._back_edges:
                graphs.replace_input(op, index, self._tensors[endpoint])
            graph.outputs = list(map(self._result, self._flat.outputs))
            graph.control_outputs = self._awaited(self._flat.effects)

    def _define(self, endpoints: Iterable[Endpoint], tensors: Iterable[Any]) -> None:
        """Some of TF's ops refuse an input whose rank is unknown."""
        for endpoint, tensor in zip(endpoints, tensors, strict=False):
            self._tensors[endpoint] = tensor
            known = endpoint in self._flat.specs and self._plan.describe(endpoint)
            if known and tensor.shape.rank is None:
                tensor.set_shape(() if tensor.dtype == tf.resource else known.shape)

    def _argument(self, endpoint: Endpoint, original: Any) -> Any:
        tensor = tf.compat.v1.placeholder(original.dtype, name=endpoint.node)
        graphs.copy_handle_data(original, tensor)
        self._define([endpoint], [tensor])
        return tensor

    def _tensor(self, endpoint: Endpoint) -> Any:
        if endpoint not in self._tensors:
            step = self._flat.constants[endpoint.node]
            value = step.node.attrs["value"]
            tensor = self._copy(step, []).outputs[0] if step.op else tf.constant(value)
            self._tensors[endpoint] = tensor
        return self._tensors[endpoint]

    def _awaited(self, names: Iterable[str]) -> list[Any]:
        return list(dict.fromkeys(op for name in names for op in self._done[name]))

    def _result(self, value: Value) -> Any:
        tensor = self._tensor(value.endpoint)
        if not value.waits:
            return tensor
        with (
            self.graph.device(tensor.device or None),
            tf.control_dependencies(self._awaited(value.waits)),
        ):
            return tf.identity(tensor)

    def _add_cluster(self, cluster: Cluster) -> None:
        compiled = cluster.specialisation
        inputs = {
            i: self._tensor(cluster.inputs[i]) for i in compiled.input_slots if isinstance(i, int)
        }
        # A constant that the cluster has taken in may still come from a step that can fail.
        self._done.update((step.node.name, []) for step in cluster.steps)
        before = self._awaited(x for step in cluster.steps for x in self._flat.before(step))
        with self.graph.device(cluster.device or None):
            op = add_shapeless_node(compiled, list(inputs.values()), snapshot=False)
            graphs.add_control_inputs(op, before)
        op._tf2hlo_origin = compiled  # The graph keeps the program alive.
        self._done.update((step.node.name, [op]) for step in cluster.steps)
        outputs = [op.outputs[index] for index in compiled.outputs]
        for i, endpoint in enumerate(cluster.outputs):
            if endpoint in self._read_by_tf:  # A caller infers shapes anew, and our op gives none.
                with self.graph.device(cluster.device or None):
                    shape = compiled.result_specs[cast(int, compiled.outputs[i])].shape
                    outputs[i] = tf.ensure_shape(outputs[i], shape)
        self._define(cluster.outputs, outputs)

    def _add_step(self, step: Step) -> None:
        node = step.node
        # A TF 1 loop's `Merge` reads a later node, so its other input stands in until then.
        late = [x for x in node.inputs if x.node in self._flat.steps and x.node not in self._done]
        ready = [x for x in node.inputs if x not in late]
        inputs = [self._tensor(ready[0] if x in late else x) for x in node.inputs]
        op = self._copy(step, inputs) if step.op else tf.no_op()
        graphs.add_control_inputs(op, self._awaited(node.control_inputs))
        self._back_edges += [(op, i, x) for i, x in enumerate(node.inputs) if x in late]
        self._done[node.name] = [op]
        self._define((Endpoint(node.name, i) for i in range(len(op.outputs))), op.outputs)

    def _copy(self, step: Step, inputs: list[Any]) -> Any:
        node_def = step.op.node_def
        kind = node_def.op
        if kind in (*LOOPS, *BRANCHES, *_DATASET_LOOPS) and not step.is_dataflow:
            for named in named_functions(node_def):
                function = self._splitter.split(named.name, self._body_inputs(step))
                tf_functions.add_to_graph(self.graph, function)
                named.name = function.name.decode()
            kind = kind.removeprefix("Stateless")  # Our op is stateful.
        for function in self._splitter.functions.called_by(node_def):
            tf_functions.add_to_graph(self.graph, function)
        attributes: dict[str, AttrValue] = {
            key: value for key, value in node_def.attr.items() if key not in _STALE_ATTRIBUTES
        }
        types = [x.dtype for x in step.op.outputs]
        with self.graph.device(step.device or None):
            create = functools.partial(self.graph.create_op, name=node_def.name, attrs=attributes)
            try:
                return create(kind, inputs, types)
            except ValueError:  # We know more of the shapes than TF did. The fault is the run's.
                return create(kind, list(map(_shapeless, inputs)), types)

    def _body_inputs(self, step: Step) -> list[Input]:
        """What is known of the last inputs of a node's functions."""
        node = step.node
        if node.op in BRANCHES:
            return list(map(self._passed_on, node.inputs[1:]))
        if node.op in _DATASET_LOOPS:
            return [self._passed_on(node.inputs[i]) for i in node.input_ranges["other_arguments"]]
        unchanged = self._splitter.functions.nodes(node.attrs["body"]).unchanged_inputs()
        shapes = node.attrs["output_shapes"] or [None] * len(node.inputs)
        return [
            self._passed_on(x) if i in unchanged else Input(tf.TensorShape(shapes[i]))
            for i, x in enumerate(node.inputs)
        ]

    def _passed_on(self, endpoint: Endpoint) -> Input:
        argument, given = self._plan.describe(endpoint), self._flat.inputs.get(endpoint, Input())
        if argument is None:
            return Input(self._flat.specs[endpoint].shape)
        known = None if argument.kind == "tensor" else dataclasses.replace(argument, name="")
        return Input(tf.TensorShape(argument.shape), known, given.device)


def _shapeless(tensor: Any) -> Any:
    if tensor.dtype in (tf.resource, tf.variant):
        return tensor
    return tf.compat.v1.placeholder_with_default(tensor, None)
