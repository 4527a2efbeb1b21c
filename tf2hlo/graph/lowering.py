"""Runs each node's kernel, in order, and keeps what the kernels of one compilation share."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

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
from tf2hlo.expression.branching import AnyRank
from tf2hlo.expression.origins import parameters_behind
from tf2hlo.graph.any_rank import run_in_each_case
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.node import BRANCHES, CALLS, Endpoint, Node, Site, short_name
from tf2hlo.graph.states import States
from tf2hlo.graph.support import repeated_functions
from tf2hlo.graph.templates import Templates
from tf2hlo.kernels.context import Path, XlaOpKernelContext
from tf2hlo.kernels.registry import find_kernel
from tf2hlo.xla.ir.builder import BuildError, XlaOp
from tf2hlo.xla.ir.errors import NO_SOURCE, ErrorCode, HloError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.limits import LimitError
from tf2hlo.xla.stages import ticking

_OVERWRITE_THEIR_INPUT = "InplaceAdd", "InplaceSub", "InplaceUpdate"
_NONE: frozenset[int] = frozenset()


class NeedsConstant(Exception):
    """An input that must be constant depends on these tensor arguments."""

    def __init__(self, arguments: list[int], node: str, input: str) -> None:
        super().__init__(
            f"{input} of the node '{node}' must be known while compiling,"
            f" but depends on the arguments {arguments}"
        )
        self.arguments, self.node, self.input = arguments, node, input


class Lowering:
    def __init__(self, graph: Graph, entry: Region) -> None:
        self.graph, self.states = graph, States(entry)
        self.tensor_arguments: dict[Instruction, int] = {}
        self.memory: dict[Path, Any] = {}
        self._running: list[tuple[Node, Site]] = []  # A node, after those that call it.
        self._templates = Templates()
        self._callers = ""  # As in `Source`.

    @functools.cached_property
    def _repeated(self) -> set[Graph]:
        return repeated_functions(self.graph)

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

        def lower(inner: Region, given: Sequence[XlaExpression]) -> Any:
            outer, self.states = self.states, States(inner)
            try:
                with self._called_from(""):
                    results = self.run(callee, given, inner, path, wanted, site)
                return results, self.states.slots_below(path, site)
            finally:
                self.states = outer

        is_repeated = node.op in CALLS and callee in self._repeated
        template = is_repeated and self._templates.find((callee, wanted), arguments, region, lower)
        callers = self._callers + (_scope_of_call(node, function) if node.op in CALLS else "")
        if not template:
            with self._called_from(callers):
                return self.run(callee, arguments, region, path, wanted, site)
        states = [
            self.states.cell(path + x.path, site + x.site, x.state.initial, x.state.entropy)
            for x in template.states
        ]
        first = len(region.instructions)
        results = template.copy_to(region, arguments, states)
        for copy in region.instructions[first:]:
            copy.source = copy.source.called_from(callers)
        return results

    @contextlib.contextmanager
    def _called_from(self, callers: str) -> Iterator[None]:
        before, self._callers = self._callers, callers
        try:
            yield
        finally:
            self._callers = before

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
        schedule, outer_source = graph.pruned(wanted), region.source
        used = schedule.used
        try:
            for node in ticking(schedule.nodes):
                region.source = node.source.called_from(self._callers)
                inputs = [
                    values.get(x) or _missing(x, node)
                    if x[1] in used.get(x[0], ())
                    else Undefined()
                    for x in node.inputs
                ]
                outputs = self._outputs(
                    node, path, site, used.get(node.name, _NONE), region, inputs
                )
                for index, output in enumerate(outputs):
                    values.setdefault((node.name, index), output)
                if node.op in _OVERWRITE_THEIR_INPUT:
                    values[node.inputs[0]] = outputs[0]
        finally:
            region.source = outer_source
        return [
            values.get(x) or _missing(x) if wanted is None or index in wanted else Undefined()
            for index, x in enumerate(graph.outputs)
        ]

    def _outputs(
        self,
        node: Node,
        path: Path,
        site: Site,
        used: frozenset[int],
        region: Region,
        inputs: Sequence[XlaExpression],
    ) -> Sequence[XlaExpression]:
        if not any(map(isinstance, inputs, itertools.repeat(AnyRank))):
            return self._run_node(node, path, site, used, region, inputs)
        compute = functools.partial(self._run_node, node, path, site, used)
        try:
            return run_in_each_case(region, node, inputs, compute, used)
        except (HloError, CompileError) as error:
            _blame(node, error)

    def _run_node(
        self,
        node: Node,
        path: Path,
        site: Site,
        used: frozenset[int],
        region: Region,
        inputs: Sequence[XlaExpression],
    ) -> list[XlaExpression]:
        """Equal nodes share their attributes, so CSE here spares their kernels and the passes."""
        identities = _identities(inputs)
        key = identities is not None and (node.op, id(node.attrs), used, *identities)
        if key in region.lowered:
            return region.lowered[key][1]
        ctx = XlaOpKernelContext(self, region, node, path, inputs, used)
        self._running.append((node, site if node.place is None else (*site, node.place)))
        try:
            _run_kernel(node, ctx)
            outputs = [region.with_short_sizes(output or Undefined()) for output in ctx.outputs]
        except (HloError, CompileError) as error:
            _blame(node, error)
        finally:
            self._running.pop()
        if key and ctx.is_pure:
            region.lowered[key] = (node, inputs), outputs  # It keeps the key's `id`s in use.
        return outputs

    def state_cell(self, path: Path, initial: np.ndarray, entropy: bool) -> Cell:
        return self.states.cell(path, self._running[-1][1], initial, entropy)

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


def _identities(values: Sequence[XlaExpression]) -> list[object] | None:
    """None unless all are arrays."""
    found: list[object] = []
    for x in values:
        if isinstance(x, Tensor):
            found.append(x.op.instruction)
        elif isinstance(x, Constant):
            found.append(id(x.value))
        else:
            return None
    return found


def _scope_of_call(node: Node, function: str) -> str:
    """Its name scope or, with none, the function's name and the call's number."""
    scope, _, name = node.name.rpartition("/")
    return f"{scope or short_name(function) + ''.join(name.partition('_')[1:])}/"


def _blame(node: Node, error: HloError | CompileError) -> NoReturn:
    if isinstance(error, LimitError):
        raise CompileError(str(error), ErrorCode.UNIMPLEMENTED, node.source) from None
    if isinstance(error, HloError):
        cause = error.cause if isinstance(error, BuildError) else str(error)
        raise CompileError(cause, source=node.source) from error
    if error.source is NO_SOURCE:
        error.source = node.source
    raise error


def _missing(endpoint: Endpoint, user: Node | None = None) -> NoReturn:
    raise CompileError(
        f"there is no tensor '{endpoint}'", source=user.source if user else NO_SOURCE
    )


def _run_kernel(node: Node, ctx: XlaOpKernelContext) -> None:
    kernel = find_kernel(node.op)
    if kernel is None:
        ctx.fail("the op has no kernel", ErrorCode.UNIMPLEMENTED)
    declared = sum(map(len, node.input_ranges.values()))
    if declared != ctx.num_inputs:
        ctx.fail(f"the op takes {declared} inputs, but the node has {ctx.num_inputs}")
    kernel(ctx)
    for index, output in enumerate(ctx.outputs):
        if index not in ctx.used_outputs:
            continue
        dtype = node.output_dtypes[index]
        if output is None:
            ctx.fail(f"the kernel did not set output {index}", ErrorCode.INTERNAL)
        if isinstance(output, (Tensor, Constant)):
            found = output.op.dtype if isinstance(output, Tensor) else output.value.dtype
            if found != dtype:
                ctx.fail(
                    f"the kernel gave {found} for output {index}, not {dtype}", ErrorCode.INTERNAL
                )
