"""Finds a node of a function again once TF has rewritten the function for its gradient.

Names are no use there, since TF renames the nodes whose names the new results take. But it only
appends nodes, inputs and results, so the order pairs the nodes. Their edges then prove the pairing.
"""

from __future__ import annotations

import functools
import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tf2hlo.expression import CompileError
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.node import Endpoint, Node, Site
from tf2hlo.graph.reading import Library
from tf2hlo.xla.ir.errors import ErrorCode


def find_again(
    sites: Iterable[Site], original: Graph, caller: Graph, call: int
) -> dict[Site, Site]:
    """Each site of `original` as one of `caller`, whose node at the place `call` calls it."""
    old, new = original.library, caller.library
    assert isinstance(old, Library) and isinstance(new, Library)

    @functools.cache
    def paired(name: str, rewritten: str) -> list[tuple[Node, Node]]:
        return _paired_nodes(old.as_stored(name), new.as_stored(rewritten))

    def find(site: Site, name: str, rewritten: str) -> Site:
        if name == rewritten:
            return site
        node, twin = paired(name, rewritten)[site[0]]
        assert twin.place is not None
        if len(site) == 1 or node.op == "SymbolicGradient":  # TF rewrites nothing inside that.
            return twin.place, *site[1:]
        which = site[1]
        return twin.place, which, *find(site[2:], node.functions[which], twin.functions[which])

    (callee,) = list(new.as_stored(caller.name).nodes.values())[call].functions
    return {site: (call, 0, *find(site, original.name, callee)) for site in sites}


def _paired_nodes(original: Graph, rewritten: Graph) -> list[tuple[Node, Node]]:
    nodes = list(original.nodes.values())
    for order in (nodes, _as_imported(nodes)):
        twins = dict(zip(order, rewritten.nodes.values(), strict=False))
        if len(twins) == len(nodes) and _keeps_edges(twins, original, rewritten):
            return [(node, twins[node]) for node in nodes]
    raise CompileError(
        f"the gradient cannot repeat the random numbers of {original.name!r}, whose nodes are not"
        f" those of {rewritten.name!r}; put the tape inside the compiled function",
        ErrorCode.UNIMPLEMENTED,
    )


def _keeps_edges(twins: dict[Node, Node], original: Graph, rewritten: Graph) -> bool:
    names = {a.node: b.node for a, b in zip(original.inputs, rewritten.inputs, strict=False)}
    names.update((node.name, twin.name) for node, twin in twins.items())

    def begins(old: Sequence[Endpoint], new: list[Endpoint]) -> bool:
        return [(names.get(name), output) for name, output in old] == new[: len(old)]

    return begins(original.outputs, rewritten.outputs) and all(
        (node.op, len(node.functions)) == (twin.op, len(twin.functions))
        and begins(node.inputs, twin.inputs)
        for node, twin in twins.items()
    )


def _as_imported(nodes: Sequence[Node]) -> list[Node]:
    """TF reads a stored function back by taking, each time, the first node that is ready."""
    names, users, missing = {node.name for node in nodes}, defaultdict(list), []
    for place, node in enumerate(nodes):
        needed = {*(x.node for x in node.inputs), *node.control_inputs} & names
        missing.append(len(needed))
        for name in needed:
            users[name].append(place)
    ready, order = [place for place, count in enumerate(missing) if not count], []
    while ready:
        order.append(nodes[heapq.heappop(ready)])
        for place in users[order[-1].name]:
            missing[place] -= 1
            if not missing[place]:
                heapq.heappush(ready, place)
    return order
