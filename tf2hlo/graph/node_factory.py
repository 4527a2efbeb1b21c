"""Makes the nodes and functions that a rewrite of a graph needs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tf2hlo.expression import CompileError
from tf2hlo.graph.attributes import FunctionName
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.node import Endpoint, Node, Signature
from tf2hlo.xla.ir.errors import Source


class NodeFactory:
    def __init__(self, signature: Callable[[str], Signature | None]) -> None:
        self.functions: dict[str, Graph] = {}
        self._signature, self._numbers = signature, itertools.count()

    def name(self, stem: str) -> str:
        """TF allows no `#` in a name."""
        return f"{stem}#{next(self._numbers)}"

    def node(
        self,
        name: str,
        op: str,
        inputs: Iterable[Endpoint] = (),
        waits: Iterable[str] = (),
        **attrs: Any,
    ) -> Node:
        node = Node(name, op, attrs, Source(op, name), list(inputs), list(dict.fromkeys(waits)))
        signature = self._signature(op)
        assert signature
        signature.complete(node)
        return node

    def constant(self, stem: str, value: np.ndarray) -> Node:
        return self.node(self.name(stem), "Const", value=value, dtype=value.dtype)

    def identity(self, old: Node, value: Endpoint, waits: Iterable[str] = ()) -> Node:
        """Takes the place of a node that has become a name for another's result."""
        waits = [*old.control_inputs, *waits]
        return self.node(old.name, "Identity", [value], waits, T=old.attrs["T"])

    def function(self, graph: Graph) -> FunctionName:
        self.functions[graph.name] = graph
        return FunctionName(graph.name)


def type_of(
    endpoint: Endpoint, nodes: Mapping[str, Node], inputs: Mapping[Endpoint, np.dtype]
) -> np.dtype:
    if endpoint in inputs:
        return inputs[endpoint]
    types: Sequence[np.dtype] = nodes[endpoint.node].output_dtypes
    if not nodes[endpoint.node].output_ranges:  # An unknown op, which is reported later.
        return np.dtype(np.float32)
    if endpoint.output >= len(types):
        raise CompileError(f"there is no tensor '{endpoint}'")
    return types[endpoint.output]
