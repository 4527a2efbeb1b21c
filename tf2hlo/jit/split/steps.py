"""A function as one list of steps: calls are inlined, and identities are looked through."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf2hlo.compiler import Argument
from tf2hlo.graph import Endpoint, Graph, Node
from tf2hlo.graph.node import CALLS
from tf2hlo.jit.split.functions import Functions, merged
from tf2hlo.kernels.registry import DATAFLOW_OPS
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import Source

LOOPS = ("While", "StatelessWhile")
_IDENTITIES = ("Identity", "IdentityN", "PreventGradient", "StopGradient")


def is_collective(node: Node) -> bool:
    return node.op.startswith(("Collective", "Nccl"))


def is_numeric(dtype: Any) -> bool:
    """Whether our op can take and give tensors of this TF type between nodes of TF."""
    is_plain = dtype.is_numpy_compatible and not dtype.is_quantized
    return is_plain and np.dtype(dtype.as_numpy_dtype) in dtypes.BY_NAME.values()


def tensor_argument(spec: Any, name: str = "") -> Argument | None:
    if spec.shape.rank is None or not is_numeric(spec.dtype):
        return None
    return Argument("tensor", np.dtype(spec.dtype.as_numpy_dtype), tuple(spec.shape), name=name)


class Input(NamedTuple):
    """What the caller knows of one input of a function."""

    shape: Any = tf.TensorShape(None)
    argument: Argument | None = None  # If it is a variable or a constant.
    device: str = ""  # A variable's.
    same_as: int | None = None  # An earlier input that is the same variable.


class Value(NamedTuple):
    """A tensor, and the steps that its readers must wait for besides the one that makes it."""

    endpoint: Endpoint
    waits: tuple[str, ...] = ()


@dataclass(eq=False)
class Step:
    node: Node  # Its inputs and its control inputs name steps.
    op: Any = None  # TF's operation, unless we made the node up.
    device: str = ""
    is_dataflow: bool = False  # It is part of a TF 1 loop or conditional, and stays as it is.


class Steps:
    """With `keeps_dataflow`, TF 1's control flow is not turned into `If` and `While`."""

    def __init__(
        self, functions: Functions, name: str, inputs: Sequence[Input], keeps_dataflow: bool
    ) -> None:
        self._functions, self._keeps_dataflow = functions, keeps_dataflow
        self.operations = functions.operations(name, [x.shape for x in inputs])
        self.graph = functions.nodes(name)
        padding = [Input()] * (len(self.graph.inputs) - len(inputs))
        self.inputs = dict(zip(self.graph.inputs, [*padding, *inputs], strict=True))
        self.steps: dict[str, Step] = {}
        self.constants: dict[str, Step] = {}  # Whoever reads one has a copy of it.
        self.specs: dict[Endpoint, Any] = {}
        arguments = [
            Value(endpoint if x.same_as is None else self.graph.inputs[x.same_as])
            for endpoint, x in self.inputs.items()
        ]
        self.outputs, self.effects = self._inline((name,), "", self.operations, arguments, (), "")
        self._prune()

    def before(self, step: Step) -> list[str]:
        producers = [x.node for x in step.node.inputs if x.node in self.steps]
        return producers + step.node.control_inputs

    def describe(self, endpoint: Endpoint) -> Argument | None:
        """How a cluster takes a tensor that TF has. None if it cannot."""
        if endpoint.node in self.constants:
            value = self.constants[endpoint.node].node.attrs["value"]
            return Argument("constant", value.dtype, value.shape, value, endpoint.node)
        known = self.inputs[endpoint].argument if endpoint in self.inputs else None
        return known or tensor_argument(self.specs[endpoint], endpoint.node)

    def _inline(
        self,
        callers: tuple[str, ...],
        prefix: str,
        operations: Any,
        arguments: Sequence[Value],
        waits: tuple[str, ...],
        device: str,
    ) -> tuple[list[Value], list[str]]:
        """The results of the last of `callers`, and the steps that have its effects."""
        graph = self._functions.nodes(callers[-1])
        ops = {op.name: op for op in operations.get_operations()}
        nodes, dataflow = graph.schedule().nodes, set[str]()
        if self._keeps_dataflow and any(op.type in DATAFLOW_OPS for op in ops.values()):
            graph, dataflow = _with_dataflow(graph, operations)
            nodes = list(graph.nodes.values())
        values = dict(zip(graph.inputs, arguments, strict=True))
        done = {x.node: self._finished([value]) for x, value in values.items()}
        self._note_specs(arguments, operations.inputs)
        for node in nodes:
            # Only a TF 1 loop's back edge comes from a later node.
            given = [values.get(x) or Value(x._replace(node=prefix + x.node)) for x in node.inputs]
            awaited = (*waits, *(x for name in node.control_inputs for x in done[name]))
            op = ops.get(node.name)
            place = _device_of(op, device)
            step = Step(dataclasses.replace(node, name=prefix + node.name), op, place)
            if op and op.type != node.op and node.op not in CALLS:
                step.op = op = None
            step.is_dataflow = node.name in dataflow
            results, done[node.name] = self._add(step, given, awaited, callers)
            values.update((Endpoint(node.name, i), x) for i, x in enumerate(results))
            if op and op.type in CALLS and op.get_attr("f").name != node.attrs["f"]:
                op = None  # Another implementation was chosen, whose extra results differ.
            self._note_specs(results, op.outputs if op else map(_unknown, node.output_dtypes))
        effects = [x for name in graph.control_outputs for x in done[name]]
        return [values[x] for x in graph.outputs], effects

    def _add(
        self, step: Step, given: list[Value], waits: tuple[str, ...], callers: tuple[str, ...]
    ) -> tuple[list[Value], tuple[str, ...]]:
        """The node's results, and what a control edge from it waits for."""
        node = step.node
        kind = "" if step.is_dataflow else node.op
        if kind in CALLS and node.attrs["f"] not in callers:
            shapes = [self.specs[x.endpoint].shape for x in given]
            operations = self._functions.operations(node.attrs["f"], shapes)
            waits = self._joined(f"{node.name}#start", waits)
            inner = (*callers, node.attrs["f"])
            # TF allows no `|` in a name.
            results, effects = self._inline(
                inner, f"{node.name}|", operations, given, waits, step.device
            )
            results = [Value(x.endpoint, tuple(dict.fromkeys(x.waits + waits))) for x in results]
            return results, self._joined(node.name, (*waits, *effects, *self._finished(results)))
        waits = (*waits, *(name for x in given for name in x.waits))
        if kind == "NoOp" or (kind in _IDENTITIES and not self._moves(step, given)):
            waits = self._joined(node.name, waits)
            results = [Value(x.endpoint, waits) for x in given]
            return results, (*waits, *self._finished(results))
        if kind == "ReadVariableOp" and (frozen := self._frozen(given[0].endpoint)) is not None:
            node.op, node.attrs, step.op = "Const", {"value": frozen}, None
            kind, node.input_ranges = "Const", {}
        if kind == "Const" and node.attrs["value"] is not None:
            node.inputs, node.control_inputs = [], []
            self.constants[node.name] = step
            waits = self._joined(f"{node.name}#start", waits)
            return [Value(Endpoint(node.name), waits)], waits
        node.inputs, node.control_inputs = [x.endpoint for x in given], list(dict.fromkeys(waits))
        self.steps[node.name] = step
        count = len(step.op.outputs if step.op else node.output_dtypes)
        results = [Value(Endpoint(node.name, i)) for i in range(count)]
        if kind in LOOPS:
            for i in self._functions.nodes(node.attrs["body"]).unchanged_inputs():
                results[i] = Value(given[i].endpoint, (node.name,))
        return results, (node.name,)

    def _frozen(self, handle: Endpoint) -> np.ndarray | None:
        argument = self.inputs[handle].argument if handle in self.inputs else None
        return argument.value if argument else None

    def _moves(self, identity: Step, given: Sequence[Value]) -> bool:
        """Whether it takes a number to another device."""
        return any(
            (producer := self.steps.get(x.endpoint.node))
            and len({local_device(producer.device), local_device(identity.device)} - {""}) == 2
            and is_numeric(self.specs[x.endpoint].dtype)
            for x in given
        )

    def _finished(self, values: Iterable[Value]) -> tuple[str, ...]:
        names = (name for x in values for name in (x.endpoint.node, *x.waits))
        return tuple(name for name in names if name in self.steps)

    def _joined(self, name: str, waits: Iterable[str]) -> tuple[str, ...]:
        """At most one step that stands for all of these, so that edges do not multiply."""
        distinct = list(dict.fromkeys(waits))
        if len(distinct) <= 1:
            return tuple(distinct)
        self.steps[name] = Step(Node(name, "NoOp", {}, Source("NoOp", name), [], distinct))
        return (name,)

    def _note_specs(self, values: Iterable[Value], tensors: Iterable[Any]) -> None:
        for value, tensor in zip(values, tensors, strict=False):
            known = self.specs.get(value.endpoint, tensor)
            shape = merged(known.shape, tensor.shape)
            self.specs[value.endpoint] = tf.TensorSpec(shape, known.dtype)

    def _prune(self) -> None:
        needed = {*self.effects, *self._finished(self.outputs)}
        pending = list(needed)
        while pending:
            found = set(self.before(self.steps[pending.pop()])) - needed
            needed |= found
            pending += found
        self.steps = {name: step for name, step in self.steps.items() if name in needed}


def _unknown(dtype: np.dtype) -> Any:
    return tf.TensorSpec(None, tf.variant if dtype.names else dtype)


def _device_of(op: Any, callers: str) -> str:
    own: str = op.device if op else ""
    if not (own and callers) or own == callers:
        return own or callers
    spec = tf.DeviceSpec.from_string(callers).make_merged_spec(tf.DeviceSpec.from_string(own))
    return str(spec.to_string())


@functools.lru_cache
def local_device(device: str) -> str:
    """One spelling for each device of this process, or "" for no choice."""
    spec = tf.DeviceSpec.from_string(device)
    return f"/device:{spec.device_type}:{spec.device_index or 0}" if spec.device_type else ""


def _with_dataflow(structured: Graph, operations: Any) -> tuple[Graph, set[str]]:
    """The graph as TF has it, and the nodes that belong to its loops and conditionals."""
    arguments = {x.node for x in structured.inputs}
    nodes, dataflow = dict[str, Node](), set[str]()
    for op in operations.get_operations():
        if op.name not in arguments:
            node = structured.nodes.get(op.name)
            if not node or op.type in DATAFLOW_OPS:
                node = Node(op.name, op.type, {}, Source(op.type, op.name))
                dataflow.add(op.name)
            waits = [other.name for other in op.control_inputs]
            nodes[op.name] = dataclasses.replace(
                node, inputs=_endpoints(op.inputs), control_inputs=waits
            )
    outputs, effects = operations.outputs, [op.name for op in operations.control_outputs]
    graph = dataclasses.replace(
        structured, nodes=nodes, outputs=_endpoints(outputs), control_outputs=effects
    )
    return graph, dataflow


def _endpoints(tensors: Iterable[Any]) -> list[Endpoint]:
    return [Endpoint(x.op.name, x.value_index) for x in tensors]
