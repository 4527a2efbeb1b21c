"""Finds a node of a function again once TF has rewritten the function for its gradient.

Names are no use there, since TF renames the nodes whose names the new results take. But it only
appends nodes, and inputs of nodes, so each keeps its place. That is checked, not assumed.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from tf2hlo.expression import CompileError
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.node import Node, Site
from tf2hlo.graph.reading import Library
from tf2hlo.xla.ir.errors import ErrorCode


def require_kept(sites: Iterable[Site], original: Graph, caller: Graph, call: int) -> None:
    """Raises unless each site is the same node under `caller`'s node at the place `call`."""
    old, new = original.library, caller.library
    assert isinstance(old, Library) and isinstance(new, Library)

    @functools.cache
    def paired(name: str, rewritten: str) -> list[tuple[Node, Node]]:
        return _paired_nodes(old.as_stored(name), new.as_stored(rewritten))

    (callee,) = list(new.as_stored(caller.name).nodes.values())[call].functions
    for site in sites:
        names = original.name, callee
        for place, function in zip(site[::2], site[1::2], strict=False):
            if names[0] == names[1]:
                break
            node, twin = paired(*names)[place]
            if not node.functions or node.op == "SymbolicGradient":  # TF rewrites nothing in it.
                break
            names = node.functions[function], twin.functions[function]
        else:
            if names[0] != names[1]:
                paired(*names)


def _paired_nodes(original: Graph, rewritten: Graph) -> list[tuple[Node, Node]]:
    nodes, twins = list(original.nodes.values()), list(rewritten.nodes.values())
    names = {a.node: b.node for a, b in zip(original.inputs, rewritten.inputs, strict=False)}
    names.update(zip(original.nodes, rewritten.nodes, strict=False))
    for node, twin in zip(nodes, twins + [None] * len(nodes), strict=False):
        inputs = [(names.get(name), output) for name, output in node.inputs]
        if (
            twin is None
            or (node.op, len(node.functions)) != (twin.op, len(twin.functions))
            or inputs != twin.inputs[: len(inputs)]
        ):
            cause = (
                f"the gradient cannot repeat the random numbers of {original.name!r}, since"
                f" {rewritten.name!r} lacks this node; put the tape inside the compiled function"
            )
            raise CompileError(cause, ErrorCode.UNIMPLEMENTED, node.source)
    return list(zip(nodes, twins, strict=False))
