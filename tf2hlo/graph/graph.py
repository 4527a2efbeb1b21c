"""A graph or a function, and the order in which to compile what its results need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tf2hlo.expression import CompileError
from tf2hlo.graph.node import CALLS, Endpoint, Node
from tf2hlo.xla.ir.limits import MAX_NESTING


@dataclass
class Schedule:
    nodes: list[Node]
    used: dict[str, frozenset[int]]  # Those outputs of each node or argument that something needs.

    def used_outputs(self, name: str) -> frozenset[int]:
        return self.used.get(name, frozenset())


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
            needed = set(self._dependencies_first(roots, fed))
            order = self._dependencies_first([name for name in self.nodes if name in needed], fed)
            nodes = [self.nodes[name] for name in order]
            used = defaultdict(set)
            for endpoint in (*results, *(x for node in nodes for x in node.inputs)):
                used[endpoint.node].add(endpoint.output)
            self._schedules[wanted] = Schedule(nodes, {k: frozenset(v) for k, v in used.items()})
        return self._schedules[wanted]

    def pruned(self, wanted: frozenset[int] | None = None, depth: int = 0) -> Schedule:
        """The schedule, less what only feeds arguments that a call never reads.

        TF inlines calls before it prunes, so such a node raises no error there.
        """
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

    def _dependencies_first(self, roots: list[str], fed: set[Endpoint]) -> Iterator[str]:
        fed_nodes = {endpoint.node for endpoint in fed}
        finished: dict[str, bool] = {}
        stack = [(name, False) for name in reversed(roots)]
        while stack:
            name, is_ready = stack.pop()
            if is_ready:
                finished[name] = True
                yield name
            elif name not in finished:
                if name not in self.nodes:
                    raise CompileError(f"the graph {self.name!r} has no node {name!r}")
                finished[name], node = False, self.nodes[name]
                before = [x.node for x in node.inputs if x not in fed]
                before += [other for other in node.control_inputs if other not in fed_nodes]
                stack += [(name, True), *((other, False) for other in reversed(before))]
            elif not finished[name]:
                raise CompileError("the node is part of a cycle", source=self.nodes[name].source)
