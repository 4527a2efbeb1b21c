"""A graph or a function, and the order in which to compile what its results need."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from tf2hlo.expression import CompileError
from tf2hlo.graph.node import CALLS, Endpoint, Node
from tf2hlo.xla.ir.limits import MAX_NESTING

_FIRST = frozenset([0])


@dataclass
class Schedule:
    nodes: list[Node]
    used: dict[str, frozenset[int]]  # Those outputs of each node or argument that something needs.

    def used_outputs(self, name: str) -> frozenset[int]:
        return self.used.get(name, frozenset())

    @functools.cached_property
    def ops(self) -> set[str]:
        return {node.op for node in self.nodes}

    @functools.cached_property
    def callers(self) -> list[Node]:
        """The nodes that name a function."""
        by_attributes = {id(node.attrs): node for node in self.nodes}
        calling = {key for key, node in by_attributes.items() if node.functions}
        return [node for node in self.nodes if id(node.attrs) in calling] if calling else []


@dataclass(eq=False)
class Graph:
    """`library` gives the function of a name, or None. An input may be any node's output."""

    name: str
    nodes: dict[str, Node]
    inputs: list[Endpoint]
    input_dtypes: list[np.dtype]
    outputs: list[Endpoint]
    control_outputs: list[str]
    library: Callable[[str], Graph | None]
    _schedules: dict[frozenset[int] | None, Schedule] = field(default_factory=dict, init=False)
    _pruned: dict[frozenset[int] | None, Schedule] = field(default_factory=dict, init=False)

    def schedule(self, wanted: frozenset[int] | None = None) -> Schedule:
        """The nodes that the `wanted` outputs and the control outputs need, in program order."""
        if wanted not in self._schedules:
            results, fed = self._results(wanted), set(self.inputs)
            roots = [x.node for x in results if x not in fed] + self.control_outputs
            nodes = list(self._dependencies_first(self._needed(roots, fed)).values())
            used = _by_node([*results, *[x for node in nodes for x in node.inputs]])
            self._schedules[wanted] = Schedule(nodes, used)
        return self._schedules[wanted]

    def pruned(self, wanted: frozenset[int] | None = None, depth: int = 0) -> Schedule:
        """The schedule, less what only feeds arguments that a call never reads.

        TF inlines calls before it prunes, so such a node raises no error there.
        """
        if self.schedule(wanted).ops.isdisjoint(CALLS):
            return self.schedule(wanted)
        if wanted not in self._pruned:
            used: dict[str, set[int]] = defaultdict(set)
            kept, awaited = [], set(self.control_outputs)

            def use(endpoints: list[Endpoint]) -> None:
                for name, output in endpoints:
                    used[name].add(output)

            use(self._results(wanted))
            for node in reversed(self.schedule(wanted).nodes):
                if node.name in used or node.name in awaited:
                    kept.append(node)
                    awaited.update(node.control_inputs)
                    use(self._read_inputs(node, frozenset(used[node.name]), depth))
            self._pruned[wanted] = Schedule(kept[::-1], {k: frozenset(v) for k, v in used.items()})
        return self._pruned[wanted]

    def needed_inputs(self, wanted: frozenset[int] | None = None, depth: int = 0) -> frozenset[int]:
        used = self.pruned(wanted, depth).used_outputs
        return frozenset(i for i, x in enumerate(self.inputs) if x.output in used(x.node))

    def unchanged_inputs(self) -> frozenset[int]:
        """The places at which the output is the input, as for a loop's invariants."""
        origins: dict[Endpoint, Endpoint] = {}
        for node in self.schedule().nodes:
            if node.op == "Identity" and node.inputs:
                origins[Endpoint(node.name)] = origins.get(node.inputs[0], node.inputs[0])
        pairs = enumerate(zip(self.inputs, self.outputs, strict=False))
        return frozenset(i for i, (given, result) in pairs if origins.get(result, result) == given)

    def _results(self, wanted: frozenset[int] | None) -> list[Endpoint]:
        return [x for i, x in enumerate(self.outputs) if wanted is None or i in wanted]

    def _read_inputs(self, node: Node, wanted: frozenset[int], depth: int) -> list[Endpoint]:
        is_followed = node.op in CALLS and depth < MAX_NESTING  # Deeper calls are refused later.
        callee = next(map(self.library, node.functions), None) if is_followed else None
        if callee is None:
            return node.inputs
        needed = callee.needed_inputs(wanted, depth + 1)
        return [x for place, x in enumerate(node.inputs) if place in needed]

    def _needed(self, roots: list[str], fed: set[Endpoint]) -> dict[str, list[str]]:
        """Each node that the roots need, and those that come directly before it."""
        fed_nodes, found, pending = {endpoint.node for endpoint in fed}, {}, list(roots)
        while pending:
            if (name := pending.pop()) not in found:
                if (node := self.nodes.get(name)) is None:
                    raise CompileError(f"the graph {self.name!r} has no node {name!r}")
                before = found[name] = [x[0] for x in node.inputs if x not in fed]
                if node.control_inputs:
                    before += [other for other in node.control_inputs if other not in fed_nodes]
                pending += before
        return found

    def _dependencies_first(self, needed: dict[str, list[str]]) -> dict[str, Node]:
        order: dict[str, Node] = {}
        for root in filter(needed.__contains__, self.nodes):
            if all(map(order.__contains__, needed[root])):  # As for most nodes of a trace.
                order[root] = self.nodes[root]
                continue
            stack = {root: iter(needed[root])}
            while stack:
                name = next(reversed(stack))
                before = next((x for x in stack[name] if x not in order), None)
                if before is None:
                    stack.popitem()
                    order[name] = self.nodes[name]
                elif before in stack:
                    source = self.nodes[before].source
                    raise CompileError("the node is part of a cycle", source=source)
                else:
                    stack[before] = iter(needed[before])
        return order


def _by_node(endpoints: Iterable[Endpoint]) -> dict[str, frozenset[int]]:
    found: dict[str, frozenset[int]] = {}
    later = defaultdict(set)
    for name, output in endpoints:
        if output:
            later[name].add(output)
        else:
            found[name] = _FIRST
    found.update({name: frozenset(x).union(found.get(name, ())) for name, x in later.items()})
    return found
