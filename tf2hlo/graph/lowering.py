"""Runs each node's kernel, in order, and keeps what the kernels of one compilation share."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf2hlo.expression import (
    Cell,
    CompileError,
    Constant,
    Region,
    Tensor,
    Undefined,
    XlaExpression,
)
from tf2hlo.expression.origins import parameters_behind
from tf2hlo.graph.any_rank import run_in_each_case
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.node import BRANCHES, Endpoint, Node, Site
from tf2hlo.kernels.context import Path, XlaOpKernelContext
from tf2hlo.kernels.registry import find_kernel
from tf2hlo.xla.ir.builder_core import BuildError
from tf2hlo.xla.ir.errors import NO_SOURCE, ErrorCode, HloError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.limits import LimitError
from tf2hlo.xla.ir.op import XlaOp
from tf2hlo.xla.ir.shape import Shape


class NeedsConstant(Exception):
    """An input that must be constant depends on these tensor arguments."""

    def __init__(self, arguments: list[int], node: str, input: str) -> None:
        super().__init__(
            f"{input} of the node '{node}' must be known while compiling,"
            f" but depends on the arguments {arguments}"
        )
        self.arguments, self.node, self.input = arguments, node, input


class NodeState(NamedTuple):
    """A value that a node keeps between runs. With `entropy` it starts as fresh random bits."""

    name: str
    initial: np.ndarray
    entropy: bool = False


class StateSlot(NamedTuple):
    state: NodeState
    cell: Cell
    parameter: XlaOp
    site: Site


class Lowering:
    def __init__(self, graph: Graph, entry: Region) -> None:
        self.graph, self.entry = graph, entry
        self.tensor_arguments: dict[Instruction, int] = {}
        self.states: dict[tuple[Path, Site], StateSlot] = {}
        self.memory: dict[Path, Any] = {}
        self._running: list[tuple[Node, Site]] = []  # A node, after those that call it.

    def function(self, name: str) -> Graph:
        found = self.graph.library(name)
        if found is None:
            raise CompileError(f"there is no function {name!r}")
        return found

    def call(
        self,
        function: str,
        arguments: Sequence[XlaExpression],
        region: Region,
        path: Path,
        wanted: frozenset[int] | None,
    ) -> list[XlaExpression]:
        callee = self.function(function)
        if function in path[1:-1:2]:
            raise CompileError(f"the function {function!r} calls itself", ErrorCode.UNIMPLEMENTED)
        if len(arguments) != len(callee.inputs):
            raise CompileError(
                f"{function!r} takes {len(callee.inputs)} arguments, not {len(arguments)}"
            )
        node, site = self._running[-1]
        if node.place is not None:
            which = region.branch if node.op in BRANCHES else node.functions.index(function)
            site = (*site, which)
        return self.run(callee, arguments, region, path, wanted, site)

    def run(
        self,
        graph: Graph,
        arguments: Sequence[XlaExpression],
        region: Region,
        path: Path = (),
        wanted: frozenset[int] | None = None,
        site: Site = (),
    ) -> list[XlaExpression]:
        """The graph's outputs. Those that are not wanted are undefined."""
        values: dict[tuple[str, int], XlaExpression] = dict(
            zip(graph.inputs, arguments, strict=True)
        )
        schedule = graph.pruned(wanted)
        for node in schedule.nodes:
            with _blaming(node), region.sourced(node.source):
                inputs = [
                    _value_of(values, x)
                    if x.output in schedule.used_outputs(x.node)
                    else Undefined()
                    for x in node.inputs
                ]
                used = schedule.used_outputs(node.name)
                compute = functools.partial(self._run_node, node, path, site, used)
                outputs = run_in_each_case(region, node, inputs, compute, used)
            for index, output in enumerate(outputs):
                values.setdefault((node.name, index), output)
        return [
            _value_of(values, endpoint) if wanted is None or index in wanted else Undefined()
            for index, endpoint in enumerate(graph.outputs)
        ]

    def _run_node(
        self,
        node: Node,
        path: Path,
        site: Site,
        used: frozenset[int],
        region: Region,
        inputs: Sequence[XlaExpression],
    ) -> list[XlaExpression]:
        ctx = XlaOpKernelContext(self, region, node, path, inputs, used)
        self._running.append((node, site if node.place is None else (*site, node.place)))
        try:
            with _blaming(node):
                _run_kernel(node, ctx)
        finally:
            self._running.pop()
        return [region.with_short_sizes(output or Undefined()) for output in ctx.outputs]

    def state_cell(self, path: Path, initial: np.ndarray, entropy: bool) -> Cell:
        _, site = self._running[-1]
        if (path, site) not in self.states:
            name = "/".join(path[::2])
            parameter = self.entry.add_parameter(Shape.array(initial.dtype, initial.shape))
            slot = StateSlot(NodeState(name, initial, entropy), Cell(name), parameter, site)
            self.states[path, site] = slot
            self.entry.write(slot.cell, Tensor(parameter))
        return self.states[path, site].cell

    def not_constant(self, op: XlaOp, node: str, input: str) -> Exception:
        behind = parameters_behind(op)
        arguments = sorted(index for x, index in self.tensor_arguments.items() if x in behind)
        if arguments:
            return NeedsConstant(arguments, node, input)
        return CompileError(
            f"{input} must be known while compiling, but depends on a variable, on a loop's state"
            " or on random numbers",
            ErrorCode.UNIMPLEMENTED,
        )


@contextlib.contextmanager
def _blaming(node: Node) -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        raise CompileError(str(error), ErrorCode.UNIMPLEMENTED, node.source) from None
    except HloError as error:
        cause = error.cause if isinstance(error, BuildError) else str(error)
        raise CompileError(cause, source=node.source) from error
    except CompileError as error:
        if error.source is NO_SOURCE:
            error.source = node.source
        raise


def _value_of(values: dict[tuple[str, int], XlaExpression], endpoint: Endpoint) -> XlaExpression:
    if endpoint not in values:
        raise CompileError(f"there is no tensor '{endpoint}'")
    return values[endpoint]


def _run_kernel(node: Node, ctx: XlaOpKernelContext) -> None:
    kernel = find_kernel(node.op)
    if kernel is None:
        ctx.fail("the op has no kernel", ErrorCode.UNIMPLEMENTED)
    declared = sum(map(len, node.input_ranges.values()))
    if declared != ctx.num_inputs:
        ctx.fail(f"the op takes {declared} inputs, but the node has {ctx.num_inputs}")
    kernel(ctx)
    for index in ctx.used_outputs.intersection(range(ctx.num_outputs)):
        output, dtype = ctx.outputs[index], node.output_dtypes[index]
        if output is None:
            ctx.fail(f"the kernel did not set output {index}", ErrorCode.INTERNAL)
        if isinstance(output, Tensor | Constant):
            found = output.op.dtype if isinstance(output, Tensor) else output.value.dtype
            if found != dtype:
                ctx.fail(
                    f"the kernel gave {found} for output {index}, not {dtype}", ErrorCode.INTERNAL
                )
