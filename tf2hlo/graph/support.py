"""Which of the nodes that a graph needs have no kernel."""

from collections.abc import Iterator
from typing import NamedTuple

from tf2hlo.graph.graph import Graph, Schedule
from tf2hlo.graph.node import CALLS, Node
from tf2hlo.kernels.registry import find_kernel

# Each result of these ops is that of their function, which is pruned to the results in use.
_PASS_RESULTS = {*CALLS, "If", "StatelessIf", "Case", "StatelessCase", "SymbolicGradient"}


class Use(NamedTuple):
    function: Graph
    wanted: frozenset[int] | None  # None stands for all of its results.


def callees(function: Graph, schedule: Schedule, node: Node) -> Iterator[Use]:
    wanted = schedule.used_outputs(node.name) if node.op in _PASS_RESULTS else None
    return (Use(callee, wanted) for callee in map(function.library, node.functions) if callee)


def unsupported_nodes(graph: Graph) -> list[Node]:
    """In the graph and in all the functions that it calls."""
    found: dict[Node, None] = {}
    pending = [Use(graph, None)]
    seen = set(pending)
    for function, wanted in pending:
        schedule = function.pruned(wanted)
        for node in schedule.nodes:
            if find_kernel(node.op) is None:
                found[node] = None
                continue
            for callee in callees(function, schedule, node):
                if callee not in seen:
                    seen.add(callee)
                    pending.append(callee)
    return list(found)
