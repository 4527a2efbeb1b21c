"""Makes a `While` of each frame: the nodes between a loop's `Enter`s and its `Exit`s."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from typing import NoReturn

import numpy as np

from tf2hlo.expression import CompileError
from tf2hlo.graph.dataflow_branches import replace_branches
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.node import Endpoint, Node
from tf2hlo.graph.node_factory import NodeFactory

Frame = tuple[str, ...]  # The names of the loops around a node, from the outside.


def replace_loops(graph: Graph, factory: NodeFactory) -> Graph:
    members: dict[Frame, dict[str, Node]] = defaultdict(dict)
    frames = _frames(graph)
    for name, node in graph.nodes.items():
        members[frames[name]][name] = node
    for frame in sorted(filter(None, members), key=len, reverse=True):
        own = members[frame].values()
        if any(node.op in ("LoopCond", "NextIteration") for node in own):
            found = _Loop(graph, factory, frame[-1], members[frame]).replacements()
        else:  # The frame runs once.
            found = [
                factory.identity(x, x.inputs[0]) if x.op in ("Enter", "Exit") else x for x in own
            ]
        members[frame[:-1]].update((node.name, node) for node in found)
    for name in [*(x.node for x in graph.outputs if x not in graph.inputs), *graph.control_outputs]:
        if name not in members[()]:
            _refuse(graph.nodes[name], "the node is inside a loop, so it cannot be fetched")
    place = {name: index for index, name in enumerate(graph.nodes)}
    nodes = sorted(members[()].items(), key=lambda item: place.get(item[0], len(place)))
    return dataclasses.replace(graph, nodes=dict(nodes))


def _refuse(node: Node, cause: str) -> NoReturn:
    raise CompileError(cause, source=node.source)


def _frames(graph: Graph) -> dict[str, Frame]:
    """An `Enter` and an `Exit` both count as inside their loop."""
    fed, users = set(graph.inputs), defaultdict(list)
    pending: list[tuple[Node, Frame]] = []
    for node in graph.nodes.values():
        before = [x.node for x in node.inputs if x not in fed] + node.control_inputs
        for name in before:
            users[name].append(node)
        if not before or fed.intersection(node.inputs):
            pending.append((node, ()))
    frames: dict[str, Frame] = {}
    while pending:
        node, frame = pending.pop()
        if node.op == "Enter":
            frame = (*frame, node.attrs["frame_name"])
        if node.name not in frames:
            if not frame and node.op in ("Exit", "LoopCond", "NextIteration"):
                _refuse(node, "the node is outside any loop; is a tensor inside the loop fed?")
            frames[node.name] = frame
            pending += [(x, frame[:-1] if node.op == "Exit" else frame) for x in users[node.name]]
        elif frames[node.name] != frame:
            _refuse(node, "its inputs are in different loops; is a tensor inside a loop fed?")
    for node in graph.nodes.values():
        if node.name not in frames:
            _refuse(node, "the node is part of a cycle")
    return frames


class _Loop:
    """A frame whose inner loops have been replaced."""

    def __init__(
        self, graph: Graph, factory: NodeFactory, name: str, nodes: dict[str, Node]
    ) -> None:
        self.graph, self.factory, self.nodes = graph, factory, nodes
        self.name = factory.name(name)
        self.enters = self._all("Enter")
        self.invariants = [node for node in self.enters if node.attrs["is_constant"]]
        self.merges = [x for x in self._all("Merge") if self._input(x, "NextIteration")]
        self.variables = [*self.merges, *self.invariants]
        tests = self._all("LoopCond")
        if len(tests) != 1:
            _refuse(self.enters[0], f"the loop {name!r} has {len(tests)} LoopCond nodes, not one")
        (self.test,) = tests
        self.switches = {
            node.name: node
            for node in self._all("Switch")
            if self._origin(node.inputs[1]).node == self.test.name
        }

    def _all(self, op: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.op == op]

    def _input(self, node: Node, op: str) -> Node | None:
        producers = (self.nodes[self._origin(endpoint).node] for endpoint in node.inputs)
        return next((producer for producer in producers if producer.op == op), None)

    def _origin(self, endpoint: Endpoint) -> Endpoint:
        while (node := self.nodes[endpoint.node]).op == "Identity":
            endpoint = node.inputs[0]
        return endpoint

    def replacements(self) -> list[Node]:
        """The `While`, and an `Identity` for each `Exit`."""
        starts = [self._input(merge, "Enter") for merge in self.merges]
        for merge, start in zip(self.merges, starts, strict=True):
            if start is None or len(merge.inputs) != 2:
                _refuse(merge, "a loop variable must merge one Enter and one NextIteration")
        steps = [self._input(merge, "NextIteration") for merge in self.merges]
        results = [Endpoint(node.name) for node in (*filter(None, steps), *self.invariants)]
        condition = self._function("condition", [Endpoint(self.test.name)], set())
        body = self._function("body", results, set(condition.nodes))
        loop = self.factory.node(
            self.name,
            "While",
            [node.inputs[0] for node in (*filter(None, starts), *self.invariants)],
            [name for node in self.enters for name in node.control_inputs],
            T=body.input_dtypes,
            cond=self.factory.function(replace_branches(condition, self.factory)),
            body=self.factory.function(replace_branches(body, self.factory)),
        )
        loop.members = [x for node in self.nodes.values() for x in node.members or [node.name]]
        places = {Endpoint(node.name): place for place, node in enumerate(self.variables)}
        return [loop, *(self._result(node, places) for node in self._all("Exit"))]

    def _result(self, node: Node, places: dict[Endpoint, int]) -> Node:
        last = self._origin(node.inputs[0])
        switch = None if last.output else self.switches.get(last.node)
        place = places.get(self._origin(switch.inputs[0])) if switch else None
        if place is None:
            _refuse(node, "what leaves a loop must be one of its variables")
        unbound = dataclasses.replace(node, control_inputs=[])
        return self.factory.identity(unbound, Endpoint(self.name, place))

    def _function(self, part: str, results: list[Endpoint], done: set[str]) -> Graph:
        """Of the loop's variables. The nodes that are `done` have had their effects."""
        given = {node.name for node in (*self.merges, *self.enters)}
        nodes: dict[str, Node] = {}
        pending = [endpoint.node for endpoint in results]
        while pending:
            if (name := pending.pop()) not in nodes and name not in given:
                nodes[name] = node = self._plain(self.nodes[name], given, done)
                pending += [x.node for x in node.inputs] + node.control_inputs
        inputs = [Endpoint(node.name) for node in self.variables]
        types: list[np.dtype] = [node.attrs["T"] for node in self.variables]
        ordered = {name: nodes[name] for name in self.nodes if name in nodes}
        return Graph(f"{self.name}/{part}", ordered, inputs, types, results, [], self.graph.library)

    def _plain(self, node: Node, given: set[str], done: set[str]) -> Node:
        """A copy, in which the ops that only steer the loop pass their values on."""
        waits = [name for name in node.control_inputs if name not in given and name not in done]
        inputs = [Endpoint(x.node) if x.node in self.switches else x for x in node.inputs]
        copy = dataclasses.replace(node, inputs=inputs, control_inputs=waits)
        steers = node.name in self.switches or node.op in ("LoopCond", "NextIteration")
        if not steers:
            return copy
        copy.attrs = {"T": node.attrs.get("T", np.dtype(bool))}
        return self.factory.identity(copy, inputs[0])
