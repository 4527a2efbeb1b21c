"""Finds the nodes that do not compile, in one pass that carries on after each failure."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping

from tf2hlo.compiler import Argument, NeedsConstant, describe_error, describe_need, tf_error
from tf2hlo.expression import (
    RESOURCE,
    Cell,
    CompileError,
    Constant,
    Region,
    Resource,
    Tensor,
    XlaExpression,
)
from tf2hlo.expression.branching import joined
from tf2hlo.graph import Endpoint, Graph, Node
from tf2hlo.graph.lowering import Lowering
from tf2hlo.graph.support import unsupported_nodes
from tf2hlo.jit.split.steps import Step, Steps, is_collective, is_numeric
from tf2hlo.kernels.registry import find_kernel
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.shape import Shape


class Trial:
    """`describe` tells of the tensors from outside. Without `fallback`, failures raise."""

    def __init__(
        self, flat: Steps, describe: Callable[[Endpoint], Argument | None], fallback: bool
    ) -> None:
        self._flat, self._describe, self._fallback = flat, describe, fallback
        self._region = Region("trial")
        self._region.elides_elements = False
        self._region.ranks.are_assumed = not fallback
        self._lowering = Lowering(flat.graph, self._region)
        self._values: dict[Endpoint, XlaExpression] = {}
        self._variables = {
            x
            for x, dtype in zip(flat.inputs, flat.graph.input_dtypes, strict=True)
            if dtype == RESOURCE
        }

    def failures(
        self, steps: Iterable[Step], used: Mapping[str, Iterable[int]], known: Mapping[str, str]
    ) -> dict[str, str]:
        """Why each step that stays in TF does, besides the `known` ones."""
        reasons = {}
        for step in steps:
            name = step.node.name
            if name not in known and (reason := self._try(step.node, used.get(name, ()))):
                reasons[name] = reason
        return reasons

    def _try(self, node: Node, used: Iterable[int]) -> str | None:
        if is_collective(node):
            return "it is a collective"
        if find_kernel(node.op) is None:
            return "the op has no kernel"
        inputs, outputs = list(dict.fromkeys(node.inputs)), [Endpoint(node.name, i) for i in used]
        nodes = {node.name: dataclasses.replace(node, control_inputs=[])}
        alone = Graph(node.name, nodes, inputs, [], outputs, [node.name], self._flat.graph.library)
        if node.functions and (inner := unsupported_nodes(alone)):
            return f"it holds {inner[0].op} '{inner[0].name}'"
        for endpoint in inputs:
            if endpoint not in self._values and not self._receive(endpoint):
                return reason_to_refuse(endpoint, self._flat)
        try:
            results = self._lowering.run(alone, [self._values[x] for x in inputs], self._region)
            results = [joined(x, self._region) for x in results]
        except NeedsConstant as need:
            if not self._fallback:
                raise tf_error(ErrorCode.UNIMPLEMENTED, describe_need(need)) from None
            return describe_need(need)
        except CompileError as error:
            if not self._fallback:
                raise tf_error(error.code, describe_error(error)) from None
            return ("" if error.source is node.source else error.source.prefix) + error.cause
        self._values.update(zip(outputs, results, strict=True))
        return None

    def _receive(self, endpoint: Endpoint) -> bool:
        if (argument := self._describe(endpoint)) is None:
            return False
        value: XlaExpression
        if argument.kind == "constant":
            value = Constant(argument.value)
        else:
            sizes = [dims.new_size() if size is None else size for size in argument.shape]
            value = Tensor(self._region.add_parameter(Shape.array(argument.dtype, sizes)))
            self._lowering.tensor_arguments[value.op.instruction] = len(self._values)
        if endpoint in self._variables:
            cell = Cell(endpoint.node, frozen=argument.kind == "constant")
            self._region.write(cell, value)
            value = Resource(cell)
        self._values[endpoint] = value
        return True


def reason_to_refuse(endpoint: Endpoint, flat: Steps) -> str:
    """Why a cluster cannot take this tensor from TF."""
    name, dtype = shown(endpoint.node), flat.specs[endpoint].dtype
    if is_numeric(dtype):
        return f"the rank of '{name}' is not known"
    return f"it takes a {dtype.name} from '{name}'"


def shown(name: str) -> str:
    return name.replace("|", "/")
