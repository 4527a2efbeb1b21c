"""Which of the nodes that a graph needs have no kernel."""

from collections import Counter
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
        missing = {op for op in schedule.ops if find_kernel(op) is None}
        if missing:
            found.update((node, None) for node in schedule.nodes if node.op in missing)
        for node in schedule.callers:
            for callee in () if node.op in missing else callees(function, schedule, node):
                if callee not in seen:
                    seen.add(callee)
                    pending.append(callee)
    return list(found)


def repeated_functions(graph: Graph) -> set[Graph]:
    """Those that several chains of calls reach."""
    pending, visits = [Use(graph, None)], Counter[Use]()
    for function, wanted in pending:
        schedule = function.pruned(wanted)
        for callee in (x for node in schedule.callers for x in callees(function, schedule, node)):
            visits[callee] += 1
            if visits[callee] <= 2:  # The second visit counts its own callees again.
                pending.append(callee)
    return {use.function for use, count in visits.items() if count > 1}
