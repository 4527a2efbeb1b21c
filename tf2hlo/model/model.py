"""A model that has been read: its inputs and outputs, and the way to HLO."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf2hlo.compiler import Argument, NeedsConstant, NodeState, XlaCompiler
from tf2hlo.expression import CompileError
from tf2hlo.graph import Graph, Node, from_graph_def
from tf2hlo.graph.limits import require_within_limits
from tf2hlo.graph.support import unsupported_nodes
from tf2hlo.model.composites import Composite
from tf2hlo.model.files import ModelError
from tf2hlo.model.importing import run_session
from tf2hlo.model.pruning import Pruned
from tf2hlo.model.variables import assigned_inputs
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.precision import with_precision


@dataclass(frozen=True)
class Port:
    """An input or an output. `declared` is the shape that the user gave, with its bounds."""

    name: str
    tensor: str
    dtype: np.dtype
    shape: tuple[int | None, ...] | None
    declared: Shape | None = None

    def check_shape(self, sizes: Sequence[int | None]) -> None:
        if not tf.TensorShape(self.shape).is_compatible_with(sizes):
            raise ModelError(
                f"the input {self.name!r} has the shape {describe(self.shape)},"
                f" which contradicts {describe(sizes)}"
            )
        for size, given in zip(self.declared.dims if self.declared else (), sizes, strict=False):
            if given is not None and given > dims.bounds(size)[1]:
                raise ModelError(
                    f"the input {self.name!r} is {self.declared}, so {given} is too large"
                )


def describe(sizes: Sequence[int | None] | None) -> str:
    return f"[{','.join('?' if size is None else str(size) for size in sizes or ())}]"


class CompiledModel(NamedTuple):
    """The module takes every input, then the states. It gives the outputs, then the states."""

    module: HloModule
    states: list[NodeState]


@contextlib.contextmanager
def as_model_errors() -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        raise ModelError(error.source.prefix + error.cause) from None


@dataclass
class Model:
    """`targets` are nodes that run for their effects. `notes` say what was chosen by default."""

    kind: str
    pruned: Pruned
    inputs: list[Port]
    outputs: list[Port]
    targets: list[str] = field(default_factory=list)
    signatures: list[str] = field(default_factory=list)
    signature: str | None = None
    notes: list[str] = field(default_factory=list)
    has_order: bool = True  # Whether its users can know the order of the inputs.
    structure: Any = None  # Of the outputs, with specs for those with parts. None for a list.
    composites: dict[str, Composite] = field(default_factory=dict)  # Its inputs, by their parts.
    open_tables: Callable[[], dict[str, Any]] = dict  # Gives a new handle for each table's node.

    def __post_init__(self) -> None:
        self.graph = self._graph_for(None)

    def _fetches(self, tensors: Sequence[str] | None) -> list[str]:
        names = [port.tensor for port in self.outputs] if tensors is None else tensors
        return list(map(self.pruned.renamed, names))

    def _graph_for(self, tensors: Sequence[str] | None) -> Graph:
        """Its inputs are the model's, then the weights, then the variables."""
        pruned = self.pruned
        feeds = [pruned.renamed(port.tensor) for port in self.inputs]
        feeds += [*pruned.weights, *pruned.variables]
        with as_model_errors():
            graph = from_graph_def(pruned.graph_def, feeds, self._fetches(tensors), self.targets)
            require_within_limits(graph)
        return graph

    def unsupported(self) -> list[Node]:
        with as_model_errors():
            return unsupported_nodes(self.graph)

    def inner_tensors(self) -> list[str]:
        """The numeric tensors outside loops and branches, in program order."""
        schedule, stored = self.graph.schedule(), {x.name for x in self.pruned.graph_def.node}
        tensors = []
        for node in schedule.nodes:
            if node.op != "Const" and node.name in stored:
                tensors += [
                    f"{node.name}:{index}"
                    for index, dtype in enumerate(node.output_dtypes)
                    if index in schedule.used_outputs(node.name)
                    and dtype in dtypes.BY_NAME.values()
                ]
        return tensors

    def compile(
        self,
        shapes: Sequence[Sequence[int]] | None = None,
        tensors: Sequence[str] | None = None,
        precision: str = "default",
    ) -> CompiledModel:
        """`shapes` replace those of the inputs, and `tensors` replace the outputs."""
        graph = self.graph if tensors is None else self._graph_for(tensors)
        given: Sequence[Any] = [None] * len(self.inputs) if shapes is None else shapes
        fixed = [_argument(port, sizes) for port, sizes in zip(self.inputs, given, strict=True)]
        stored = [*self.pruned.weights.items(), *self.pruned.variables.items()]
        assigned = assigned_inputs(graph)
        while True:
            arguments = fixed + [
                Argument("resource" if i in assigned else "constant", x.dtype, x.shape, x, name)
                for i, (name, x) in enumerate(stored, len(fixed))
            ]
            try:
                result = XlaCompiler().compile(graph, arguments, keeps_unused=True)
            except NeedsConstant as need:
                names = ", ".join(repr(arguments[i].name) for i in need.arguments)
                raise ModelError(
                    f"{need.input} of the node {need.node!r} must be known while compiling,"
                    f" but depends on the input {names}"
                ) from None
            if assigned == result.updates.keys():
                break
            assigned = set(result.updates)
        result.module = with_precision(result.module, precision)
        variables = [NodeState(arguments[i].name, arguments[i].value) for i in result.updates]
        if not result.module.aliases.keys() >= set(result.updates.values()):
            raise ModelError("the model changes a variable's shape, so only `load` can run it")
        return CompiledModel(result.module, variables + result.states)

    def run_in_tensorflow(
        self,
        arrays: Sequence[np.ndarray],
        tensors: Sequence[str] | None = None,
        variables: Sequence[str] = (),
    ) -> list[np.ndarray]:
        """The outputs or these `tensors`, then what these `variables` hold afterwards."""
        feeds = {}
        for port, array in zip(self.inputs, arrays, strict=True):
            port.check_shape(np.shape(array))
            feeds[self.pruned.renamed(port.tensor)] = array
        return run_session(self.pruned, feeds, self._fetches(tensors), self.targets, variables)

    def with_weights(self, change: Callable[[np.ndarray], np.ndarray]) -> Model:
        """A copy in which each large constant and each variable has been changed."""
        model = copy.copy(self)
        model.pruned = replace(
            self.pruned,
            weights={name: change(x) for name, x in self.pruned.weights.items()},
            variables={name: change(x) for name, x in self.pruned.variables.items()},
        )
        return model


def _argument(port: Port, sizes: Sequence[int] | None) -> Argument:
    shape: Any = port.shape
    if sizes is not None:
        port.check_shape(shape := tuple(sizes))
    elif shape is None:
        dtype = dtypes.name(port.dtype) if port.dtype in dtypes.BY_NAME.values() else "f32"
        raise ModelError(
            f"the rank of the input {port.name!r} is not known; give its shape, as in"
            f" --input '{port.name}={dtype}[?,10]'"
        )
    elif port.declared:
        pairs = zip(shape, port.declared.dims, strict=True)
        shape = tuple(declared if size is None else size for size, declared in pairs)
    return Argument("tensor", port.dtype, shape, name=port.name)
