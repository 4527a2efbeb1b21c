"""Makes `If`s and `Case`s of the `Switch`es and `Merge`s in a graph that has no loops.

A node's guard says what each predicate must be for the node to run. Nodes whose guards start with
the same predicate move into a conditional. A value that only one branch computes may leave it, as
gradients need: it is then read only under the same guard.
"""

from __future__ import annotations

import dataclasses
import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tf2hlo.expression import STRING, CompileError
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.node import Endpoint, Node
from tf2hlo.graph.node_factory import NodeFactory, type_of
from tf2hlo.xla.ir.errors import ErrorCode

# From predicates, outermost first, to the output that their switches take. None is never.
Guard = dict[Endpoint, int] | None
_SWITCHES = ("Switch", "_SwitchN")


def replace_branches(graph: Graph, factory: NodeFactory) -> Graph:
    if not any(node.op in (*_SWITCHES, "Merge") for node in graph.nodes.values()):
        return graph
    guards = _Guards(graph, factory)
    graph = dataclasses.replace(
        graph, nodes=guards.nodes, outputs=guards.outputs, control_outputs=guards.control_outputs
    )
    return _Scope(graph, guards, {}).structured()


def _both(guards: Iterable[Guard]) -> Guard:
    longest_first = sorted(guards, key=lambda guard: -len(guard or ()))
    result: dict[Endpoint, int] = {}
    for guard in longest_first:
        if guard is None or any(result.setdefault(p, side) != side for p, side in guard.items()):
            return None
    return result


class _Guards:
    """Finds the guards. Each output of a switch becomes an `Identity`, and dead nodes go."""

    def __init__(self, graph: Graph, factory: NodeFactory) -> None:
        self.factory = factory
        self.nodes: dict[str, Node] = {}
        self.of: dict[str, Guard] = {}
        self.widths: dict[Endpoint, int] = {}  # The number of branches, or 0 for true and false.
        self.joins: dict[str, tuple[Endpoint, list[int]]] = {}  # The branch of each Merge input.
        self._fed, self._renamed = set(graph.inputs), dict[Endpoint, Endpoint]()
        self._origins: dict[Endpoint, Endpoint] = {}
        self.control_outputs = list(graph.control_outputs)
        for node in graph.schedule().nodes:
            inputs = [self._renamed.get(endpoint, endpoint) for endpoint in node.inputs]
            self._visit(dataclasses.replace(node, inputs=inputs))
        self.outputs = [self._renamed.get(endpoint, endpoint) for endpoint in graph.outputs]
        for original, endpoint in zip(graph.outputs, self.outputs, strict=True):
            self._require_live(original, self._guard(endpoint), {})
        self.control_outputs = [name for name in self.control_outputs if name in self.nodes]

    def _guard(self, endpoint: Endpoint) -> Guard:
        return {} if endpoint in self._fed else self.of[endpoint.node]

    def _add(self, node: Node, guard: Guard) -> Endpoint:
        self.of[node.name] = guard
        if guard is not None:
            node.control_inputs = [name for name in node.control_inputs if name in self.nodes]
            self.nodes[node.name] = node
            if node.op == "Identity" and node.inputs:
                origin = self._origins.get(node.inputs[0], node.inputs[0])
                self._origins[Endpoint(node.name)] = origin
        return Endpoint(node.name)

    def _visit(self, node: Node) -> None:
        guard = _both([*map(self._guard, node.inputs), *map(self.of.get, node.control_inputs)])
        if node.op == "Merge":
            self._visit_merge(node)
        elif node.op in _SWITCHES:
            self._visit_switch(node, guard)
        else:
            self._add(node, {} if node.op == "ControlTrigger" else guard)

    def _visit_switch(self, node: Node, guard: Guard) -> None:
        (data, given), make = node.inputs, self.factory
        predicate = self._origins.get(given, given)
        self.widths[predicate] = 0 if node.op == "Switch" else len(node.output_dtypes)
        waits = node.control_inputs + ([] if given in self._fed else [given.node])
        self._add(make.node(node.name, "NoOp", waits=waits), guard)
        for side, dtype in enumerate(node.output_dtypes):
            output = make.node(make.name(node.name), "Identity", [data], [node.name], T=dtype)
            both = guard is not None and guard.get(predicate, side) == side
            taken = {**guard, predicate: side} if guard is not None and both else None
            self._renamed[Endpoint(node.name, side)] = self._add(output, taken)

    def _visit_merge(self, node: Node) -> None:
        live = {
            i: guard for i, x in enumerate(node.inputs) if (guard := self._guard(x)) is not None
        }
        if not live:
            self._add(node, None)
            return
        if len(live) == 1:
            ((place, guard),) = live.items()
            index = self._add(self.factory.constant(node.name, np.array(place, np.int32)), guard)
            inputs, types = [node.inputs[place], index], list(node.output_dtypes)
            plain = self.factory.node(node.name, "IdentityN", inputs, node.control_inputs, T=types)
            self._add(plain, guard)
            return
        first = next(iter(live.values()))
        common = {p: x for p, x in first.items() if all(g.get(p) == x for g in live.values())}
        for predicate in first:
            places = {guard.get(predicate): place for place, guard in live.items()}
            sides = range(self.widths[predicate] or 2)
            if len(live) == len(sides) and places.keys() == set(sides):
                self.joins[node.name] = predicate, [places[side] for side in sides]
                self._add(node, common)
                for side in sides:
                    self._require_live(
                        Endpoint(node.name), live[places[side]], common | {predicate: side}
                    )
                return
        cause = "its inputs are not the branches of one conditional"
        raise CompileError(cause, ErrorCode.UNIMPLEMENTED, node.source)

    def _require_live(self, output: Endpoint, guard: Guard, known: dict[Endpoint, int]) -> None:
        """Fails the run if the `known` guard holds and the output's does not."""
        message = f"'{output}' is in a branch that is not taken"
        if guard is None:
            raise CompileError(message)
        make, values = self.factory, (np.array(False), np.array(message.encode(), STRING))
        for predicate, side in guard.items():
            others = set(range(self.widths[predicate] or 2)) - {side}
            for other in () if predicate in known else others:
                wrong = known | {predicate: other}
                inputs = [self._add(make.constant(output.node, x), wrong) for x in values]
                failure = make.node(make.name(output.node), "Assert", inputs, T=[STRING])
                self.control_outputs.append(self._add(failure, wrong).node)
            known = known | {predicate: side}


class _Scope:
    """A graph that runs when the `known` guard holds."""

    def __init__(
        self,
        graph: Graph,
        guards: _Guards,
        known: dict[Endpoint, int],
    ) -> None:
        self.graph, self.guards, self.known, self.make = graph, guards, known, guards.factory
        self.input_types = dict(zip(graph.inputs, graph.input_dtypes, strict=True))
        self.nodes: dict[str, Node] = {}
        self.moved: dict[
            Endpoint, Endpoint
        ] = {}  # Where values that came out of a conditional are now.
        self.holders: dict[str, str] = {}  # The conditional that each node has moved into.
        self.users: dict[str, list[Node]] = defaultdict(list)
        for node in graph.nodes.values():
            for name in self._before(node):
                self.users[name].append(node)

    def _predicate(self, node: Node) -> Endpoint | None:
        """That of the conditional into which the node goes."""
        if guard := self.guards.of.get(node.name):
            for predicate in guard:
                if predicate not in self.known:
                    return predicate
        return self.guards.joins[node.name][0] if node.name in self.guards.joins else None

    def _is_join(self, node: Node) -> bool:
        guard = self.guards.of.get(node.name) or {}
        return node.name in self.guards.joins and guard.keys() <= self.known.keys()

    def _reads(self, node: Node) -> list[Endpoint]:
        """Its inputs, and the predicates that decide whether it runs."""
        guard = self.guards.of.get(node.name) or {}
        joined = self.guards.joins[node.name][:1] if node.name in self.guards.joins else ()
        return [*node.inputs, *(x for x in (*guard, *joined) if x not in self.known)]

    def _before(self, node: Node) -> set[str]:
        names = {x.node for x in self._reads(node) if x not in self.input_types}
        return names.union(node.control_inputs)

    def _groups(self) -> Iterator[tuple[Endpoint | None, list[Node]]]:
        """All that is ready goes before a conditional starts, so that it seldom has to be split."""
        place = {name: index for index, name in enumerate(self.graph.nodes)}
        nodes = list(self.graph.nodes.values())
        waiting = {node.name: len(self._before(node)) for node in nodes}
        ready: dict[Endpoint | None, list[int]] = defaultdict(list)
        turns: list[tuple[bool, int]] = []

        def offer(node: Node) -> None:
            predicate = self._predicate(node)
            heapq.heappush(ready[predicate], place[node.name])
            heapq.heappush(turns, (predicate is not None, place[node.name]))

        def release(node: Node) -> None:
            for user in self.users[node.name]:
                waiting[user.name] -= 1
                if not waiting[user.name]:
                    offer(user)

        for node in nodes:
            if not waiting[node.name]:
                offer(node)
        while turns:
            first = nodes[heapq.heappop(turns)[1]]
            predicate, group = self._predicate(first), list[Node]()
            while ready[predicate] and (group or first.name in waiting):
                group.append(node := nodes[heapq.heappop(ready[predicate])])
                del waiting[node.name]
                if not self._is_join(node):
                    release(node)
            if group:
                yield predicate, group
            for node in filter(self._is_join, group):
                release(node)

    def structured(self) -> Graph:
        for predicate, group in self._groups():
            if predicate is None:
                self.nodes.update((node.name, self._reconnected(node)) for node in group)
            else:
                self._add_conditional(predicate, group)
        return dataclasses.replace(
            self.graph,
            nodes=self.nodes,
            outputs=[self.moved.get(x, x) for x in self.graph.outputs],
            control_outputs=[self.holders.get(x, x) for x in self.graph.control_outputs],
        )

    def _reconnected(self, node: Node) -> Node:
        return dataclasses.replace(
            node,
            inputs=[self.moved.get(x, x) for x in node.inputs],
            control_inputs=list(dict.fromkeys(self.holders.get(x, x) for x in node.control_inputs)),
        )

    def _type(self, endpoint: Endpoint) -> np.dtype:
        return type_of(endpoint, self.graph.nodes, self.input_types)

    def _add_conditional(self, predicate: Endpoint, group: list[Node]) -> None:
        joins = list(filter(self._is_join, group))
        inner = {node.name: node for node in group if not self._is_join(node)}
        names = {node.name for node in group}
        outside = {x: None for n in group for x in self.users[n.name] if x.name not in names}
        read = [*self.graph.outputs, *(x for node in outside for x in self._reads(node))]
        exported = list(dict.fromkeys(x for x in read if x.node in inner))
        awaited = [
            *self.graph.control_outputs,
            *(x for n in (*outside, *joins) for x in n.control_inputs),
        ]
        arguments = list(
            dict.fromkeys(x for n in group for x in self._reads(n) if x.node not in inner)
        )
        name = self.make.name(joins[0].name if joins else predicate.node)
        shell = Graph(
            name,
            inner,
            arguments,
            list(map(self._type, arguments)),
            exported,
            awaited,
            self.graph.library,
        )
        width = self.guards.widths[predicate]
        branches = [self._branch(shell, predicate, side, joins) for side in range(width or 2)]
        functions = (
            {"branches": branches}
            if width
            else {"else_branch": branches[0], "then_branch": branches[1]}
        )
        conditional = self.make.node(
            name,
            "Case" if width else "If",
            [predicate, *arguments],
            [x for node in inner.values() for x in node.control_inputs if x not in inner],
            Tcond=np.dtype(bool),
            Tin=shell.input_dtypes,
            Tout=[*(x for join in joins for x in join.output_dtypes), *map(self._type, exported)],
            **functions,
        )
        conditional.members = [x for node in group for x in node.members or [node.name]]
        self.nodes[name] = self._reconnected(conditional)
        self.holders.update(dict.fromkeys(inner, name))
        self.moved.update((x, Endpoint(name, i)) for i, x in enumerate(exported, 2 * len(joins)))
        for index, join in enumerate(joins):
            results, types = (
                [Endpoint(name, 2 * index + i) for i in range(2)],
                list(join.output_dtypes),
            )
            merged = self.make.node(join.name, "IdentityN", results, join.control_inputs, T=types)
            self.nodes[join.name] = self._reconnected(merged)

    def _branch(self, shell: Graph, predicate: Endpoint, side: int, joins: list[Node]) -> str:
        """`shell` has the nodes of all branches, and all that is awaited outside."""
        guards = self.guards.of
        own = [x for x in shell.nodes.values() if (guards[x.name] or {})[predicate] == side]
        nodes = {node.name: dataclasses.replace(node) for node in own}
        awaited = list(shell.control_outputs)
        awaited += [
            x
            for node in shell.nodes.values()
            if node.name not in nodes
            for x in node.control_inputs
        ]
        for node in nodes.values():
            node.control_inputs = [name for name in node.control_inputs if name in nodes]

        def made(node: Node) -> Endpoint:
            nodes[node.name] = node
            return Endpoint(node.name)

        outputs = []
        for join in joins:
            place = self.guards.joins[join.name][1][side]
            index = made(self.make.constant(join.name, np.array(place, np.int32)))
            outputs += [join.inputs[place], index]
        for value in shell.outputs:
            absent = self.make.node(
                self.make.name(value.node), "FakeParam", dtype=self._type(value), shape=None
            )
            outputs.append(value if value.node in nodes else made(absent))
        branch = dataclasses.replace(
            shell,
            name=f"{shell.name}/{side}",
            nodes=nodes,
            outputs=outputs,
            control_outputs=list(dict.fromkeys(name for name in awaited if name in nodes)),
        )
        scope = _Scope(branch, self.guards, {**self.known, predicate: side})
        return self.make.function(scope.structured())
