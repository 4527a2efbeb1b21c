"""`XlaCompiler`: a graph and a description of its arguments in, an `HloModule` out."""

from __future__ import annotations

import contextlib
import linecache
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from tf2hlo.expression import (
    RESOURCE,
    Cell,
    CompileError,
    Constant,
    Region,
    Resource,
    Tensor,
    Undefined,
    XlaExpression,
)
from tf2hlo.expression.branching import PerBranch, joined, settled, with_shape
from tf2hlo.expression.errors import ElementsNeeded
from tf2hlo.expression.region import SHAPE_LIKE_SIZE, OpenRanks, is_shape_like
from tf2hlo.graph import Graph, Node, from_graph_def, parse_endpoint
from tf2hlo.graph.limits import require_within_limits
from tf2hlo.graph.lowering import Lowering, NeedsConstant
from tf2hlo.graph.node import Site
from tf2hlo.graph.states import NodeState
from tf2hlo.graph.support import unsupported_nodes
from tf2hlo.kernels.registry import find_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import ErrorCode, Source
from tf2hlo.xla.ir.limits import LimitError
from tf2hlo.xla.ir.shape import Shape

__all__ = [
    "FALLBACK_HINT",
    "UNSUPPORTED",
    "Argument",
    "CompilationResult",
    "Interface",
    "NeedsConstant",
    "NodeState",
    "ResourceOutput",
    "XlaCompiler",
    "as_tf_errors",
    "describe_error",
    "describe_need",
    "evaluate_constant",
    "reject_nodes",
    "reject_unsupported",
    "tf_error",
]

FALLBACK_HINT = "With fallback=True, tf2hlo leaves such nodes to TensorFlow."
UNSUPPORTED = "unsupported operations in"  # As XLA words it, for the programs that look.


@dataclass(frozen=True, eq=False)
class Argument:
    """One input of the graph. A resource's `dtype` and `shape` are those of its value.

    A "constant" has a `value`; where the input is a resource, that freezes the variable.
    `same_as` is the index of an earlier argument that is the same variable.
    """

    kind: Literal["tensor", "resource", "constant"]
    dtype: np.dtype
    shape: tuple[int | None, ...]
    value: Any = None
    name: str = ""
    same_as: int | None = None


class ResourceOutput(NamedTuple):
    """An output that is the handle of a variable which came in as this argument."""

    argument: int


@dataclass
class Interface:
    """The module takes `parameters`, then `states`, and returns a flat tuple of arrays."""

    parameters: list[int]  # The argument that each parameter takes. Unused ones are left out.
    states: list[NodeState]
    outputs: list[int | ResourceOutput]  # The place of each graph output in the result.
    updates: dict[int, int]  # From a resource argument to the place of its new value.
    state_updates: list[int]
    shapes: dict[int, int]  # From the place of an output whose rank varies to that of its shape.
    sites: list[Site]  # The node that keeps each state.


@dataclass
class CompilationResult(Interface):
    module: HloModule
    constants: dict[int, np.ndarray]  # The values of the outputs that are known shapes or axes.


@dataclass(frozen=True)
class XlaCompiler:
    """Says what to do with a tensor whose rank only the run can tell.

    `returns_any_rank` lets one be an output. Where one cannot be compiled for each rank,
    `may_assume_ranks` gives `Squeeze` and `Equal` their usual rank, which the run then checks.
    """

    returns_any_rank: bool = False
    may_assume_ranks: bool = True

    def compile(
        self, graph: Graph, arguments: Sequence[Argument], keeps_unused: bool = False
    ) -> CompilationResult:
        """Raises TF's class of error, or `NeedsConstant`."""
        reject_unsupported(graph)
        with as_tf_errors():
            require_within_limits(graph)
            ranks, elides_elements = OpenRanks(), True
            while True:
                entry = _Entry(graph, arguments, keeps_unused, elides_elements)
                entry.region.ranks = ranks
                try:
                    return entry.compile(self.returns_any_rank)
                except ElementsNeeded:
                    elides_elements = False
                except (NeedsConstant, tf.errors.UnimplementedError):
                    if not (ranks.were_met and self.may_assume_ranks):
                        raise
                    ranks = OpenRanks(are_assumed=True)


class _Entry:
    """The entry computation: how arguments come in, and how results go out."""

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[Argument],
        keeps_unused: bool = False,
        elides_elements: bool = True,
    ) -> None:
        if len(arguments) != len(graph.inputs):
            raise CompileError(f"the graph has {len(graph.inputs)} inputs, not {len(arguments)}")
        self.region = Region(graph.name)
        self.region.elides_elements = elides_elements
        self.lowering = Lowering(graph, self.region)
        self.parameters: dict[int, XlaOp] = {}
        self.variables: dict[Cell, tuple[int, XlaExpression]] = {}
        self.inputs: list[XlaExpression] = []
        used = set(range(len(arguments)) if keeps_unused else graph.needed_inputs())
        used |= {first for i in used if (first := arguments[i].same_as) is not None}
        for index, argument in enumerate(arguments):
            name = argument.name or graph.inputs[index].node
            if argument.same_as is not None:
                value = self.inputs[argument.same_as]
            elif index not in used:
                value = Undefined()
            else:
                value = self._receive(index, name, argument)
                if argument.kind == "resource" or graph.input_dtypes[index] == RESOURCE:
                    cell = Cell(name, frozen=argument.kind == "constant")
                    self.variables[cell] = index, value
                    self.region.write(cell, value)
                    value = Resource(cell)
            self.inputs.append(value)

    def _receive(self, index: int, name: str, argument: Argument) -> XlaExpression:
        if argument.kind == "constant":
            return Constant(np.asarray(argument.value, argument.dtype))
        if np.dtype(argument.dtype) not in dtypes.BY_NAME.values():
            cause = f"the argument {name!r} is not a numeric tensor or variable"
            raise CompileError(cause, ErrorCode.UNIMPLEMENTED)
        sizes = [dims.new_size() if size is None else size for size in argument.shape]
        parameter = self.region.add_parameter(Shape.array(argument.dtype, sizes))
        self.parameters[index] = parameter
        if argument.kind == "tensor":
            self.lowering.tensor_arguments[parameter.instruction] = index
        return Tensor(parameter)

    def lower(self) -> list[XlaExpression]:
        return self.lowering.run(self.lowering.graph, self.inputs, self.region)

    def compile(self, returns_any_rank: bool) -> CompilationResult:
        try:
            prepare = settled if returns_any_rank else joined
            return self._finish([prepare(x, self.region) for x in self.lower()])
        except CompileError as error:
            # A branch or a body that cannot run leaves little for the nodes after it.
            earlier = [x for x in self.region.postponed[:1] if x is not error]
            notes = [f"\nBefore that, in a branch or a loop: {describe_error(x)}" for x in earlier]
            raise tf_error(error.code, describe_error(error) + "".join(notes)) from None

    def _finish(self, results: Sequence[XlaExpression]) -> CompilationResult:
        region, slots = self.region, self.lowering.states.slots()
        numbers = {
            op: n
            for n, op in enumerate([*self.parameters.values(), *(s.parameter.op for s in slots)])
        }
        root: list[XlaOp] = []
        aliases: dict[int, int] = {}
        shapes: dict[int, int] = {}

        def place(value: XlaExpression, replaces: XlaOp | None = None) -> int:
            if not isinstance(value, Tensor | Constant | Undefined):
                cause = f"a compiled function cannot return {value.KIND}"
                raise CompileError(cause, ErrorCode.UNIMPLEMENTED)
            root.append(value.as_op(region))
            if replaces is not None and root[-1].shape == replaces.shape:
                aliases[len(root) - 1] = numbers[replaces]
            return len(root) - 1

        def output(value: XlaExpression) -> int | ResourceOutput:
            if isinstance(value, Resource) and value.variable in self.variables:
                return ResourceOutput(self.variables[value.variable][0])
            if not isinstance(value, PerBranch):
                return place(value)
            padded, shape = (place(Tensor(x)) for x in with_shape(value, region))
            shapes[padded] = shape
            return padded

        outputs = list(map(output, results))
        updates = {
            index: place(region.read(cell), self.parameters[index])
            for cell, (index, first) in self.variables.items()
            if region.read(cell) is not first
        }
        state_updates = [place(region.read(slot.cell), slot.parameter.op) for slot in slots]
        constants = {i: value for i, x in enumerate(results) if (value := _axes(x)) is not None}
        module = HloModule(region.name, region.build(region.tuple(root)), aliases)
        states, sites = [slot.state for slot in slots], [slot.site for slot in slots]
        return CompilationResult(
            list(self.parameters),
            states,
            outputs,
            updates,
            state_updates,
            shapes,
            sites,
            module,
            constants,
        )


def _axes(value: XlaExpression) -> np.ndarray | None:
    if isinstance(value, Constant):
        return value.value if value.value.size <= SHAPE_LIKE_SIZE else None
    is_small = isinstance(value, Tensor) and is_shape_like(value.op.shape)
    return value.resolve_constant() if is_small else None


def evaluate_constant(graph_def: Any, tensor: str) -> np.ndarray | None:
    """A tensor's value, where constants and the shapes that the graph declares decide it."""
    with as_tf_errors():
        whole = from_graph_def(graph_def, [], [tensor])
    feeds: dict[str, Argument] = {}
    seen, pending = set(), [parse_endpoint(tensor)]
    while pending:
        endpoint = pending.pop()
        if endpoint in seen or (node := whole.nodes.get(endpoint.node)) is None:
            continue
        seen.add(endpoint)
        if find_kernel(node.op) and node.op not in ("PlaceholderWithDefault", "ReadVariableOp"):
            pending += node.inputs
            continue
        shapes = [node.attrs["shape"]] if "shape" in node.attrs else []
        shapes = shapes or node.attrs.get("_output_shapes", [])
        if endpoint.output >= len(shapes) or shapes[endpoint.output] is None:
            return None
        dtype = node.output_dtypes[endpoint.output]
        feeds[str(endpoint)] = Argument("tensor", dtype, shapes[endpoint.output])
    for node in whole.nodes.values():
        node.control_inputs.clear()
    inputs = [parse_endpoint(name) for name in feeds]
    types = [argument.dtype for argument in feeds.values()]
    graph = Graph(whole.name, whole.nodes, inputs, types, whole.outputs, [], whole.library)
    try:
        entry = _Entry(graph, list(feeds.values()), elides_elements=False)
        return settled(entry.lower()[0], entry.region).resolve_constant()
    except (CompileError, NeedsConstant):
        return None


def tf_error(code: int, message: str) -> Exception:
    """The exception that TF raises for a status code."""
    kind = tf.compat.v1.errors.exception_type_from_error_code(int(code))
    error: Exception = kind(None, None, message)
    return error


@contextlib.contextmanager
def as_tf_errors() -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        raise tf_error(error.code, describe_error(error)) from None
    except LimitError as error:
        raise tf_error(ErrorCode.UNIMPLEMENTED, str(error)) from None


def describe_error(error: CompileError) -> str:
    return error.source.prefix + error.cause + _users_line(error.source)


def describe_need(need: NeedsConstant) -> str:
    return f"{need.input} of the node {need.node!r} must be known while compiling"


def _users_line(source: Source) -> str:
    text = linecache.getline(source.file, source.line).strip() if source.file else ""
    return source.suffix + (f"\n    {text}" if text else "")


@as_tf_errors()
def reject_unsupported(graph: Graph) -> None:
    reject_nodes(unsupported_nodes(graph))


def reject_nodes(nodes: Sequence[Node]) -> None:
    if nodes:
        ops = ", ".join(sorted({node.op for node in nodes}))
        places = [f"\n{node.op} '{node.name}'{_users_line(node.source)}" for node in nodes]
        cause = f"the graph has ops that tf2hlo cannot compile: {ops}{''.join(places)}"
        raise tf_error(ErrorCode.UNIMPLEMENTED, f"{cause}\n{FALLBACK_HINT}")
