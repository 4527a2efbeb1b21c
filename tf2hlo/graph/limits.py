"""Refuses a graph that is too large or too deep, before any of it is compiled."""

from typing import NamedTuple

from tf2hlo.expression import CompileError
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.support import Use, callees
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.limits import MAX_NESTING, MAX_NODES, LimitError, require_within


class _Extent(NamedTuple):
    nodes: int
    depth: int


def require_within_limits(graph: Graph) -> None:
    extents: dict[Use, _Extent] = {}

    def measure(use: Use, level: int) -> _Extent:
        extents[use] = _Extent(0, 0)  # For a function that calls itself, which is refused later.
        schedule, count, depth = use.function.schedule(use.wanted), 0, 0
        callers = set(schedule.callers)
        for node in schedule.nodes:
            count += 1
            if count <= MAX_NODES and node not in callers:
                continue
            try:
                for callee in callees(use.function, schedule, node):
                    below = extents.get(callee, _Extent(0, 0)).depth + 1
                    require_within(MAX_NESTING, level + below, "functions are nested {} deep")
                    extent = extents.get(callee) or measure(callee, level + 1)
                    count, depth = count + extent.nodes, max(depth, extent.depth + 1)
                require_within(MAX_NODES, count, "with calls inlined, the graph reaches {} nodes")
            except LimitError as error:
                raise CompileError(str(error), ErrorCode.UNIMPLEMENTED, node.source) from None
        extents[use] = _Extent(count, depth)
        return extents[use]

    measure(Use(graph, None), 1)
