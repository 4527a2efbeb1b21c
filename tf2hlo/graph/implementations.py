"""Chooses among the functions that are marked `api_implements`, as TF does for a CPU.

Every backend gives the CPU's answers, so each makes the CPU's choice.
"""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tf2hlo.graph.attributes import FunctionName, decode_dtype
from tf2hlo.graph.node import CALLS, Endpoint, Node

INTERFACE = "api_implements"
FORWARD_NAME, BACKWARD_NAME = "forward_function_name", "backward_function_name"


class Implementation(NamedTuple):
    name: str
    interface: str
    device: str
    forward: str  # If it is a gradient: the function whose extra results it takes.
    backward: str  # If it has such results: its gradient.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    input_shapes: bytes
    own_results: int  # Those that were traced, which come before the extra ones.

    @property
    def kind(self) -> tuple[bool, bool]:
        return bool(self.forward), bool(self.backward)

    @property
    def signature(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """What all implementations of one kind must share."""
        return () if self.forward else self.inputs, () if self.backward else self.outputs


def implementation_of(function: Any) -> Implementation | None:
    """What a `FunctionDef` says of itself, if it is marked."""
    if INTERFACE not in function.attr:
        return None
    attrs, signature = dict(function.attr), function.signature
    keys = INTERFACE, "api_preferred_device", FORWARD_NAME, BACKWARD_NAME
    interface, device, forward, backward = (
        attrs[key].s.decode(errors="replace") if key in attrs else "" for key in keys
    )
    identities = {node.name for node in function.node_def if node.op == "Identity"}
    producers = (function.ret[x.name].partition(":")[0] for x in signature.output_arg)
    found = Implementation(
        *(signature.name, interface, device, forward, backward),
        inputs=tuple(x.type for x in signature.input_arg),
        outputs=tuple(x.type for x in signature.output_arg),
        input_shapes=attrs["_input_shapes"].SerializeToString()
        if "_input_shapes" in attrs
        else b"",
        own_results=len(list(itertools.takewhile(identities.__contains__, producers))),
    )
    return found if interface else None


class Selector:
    """`marked` lists the library's implementations. It is asked once a marked one is called."""

    def __init__(
        self,
        describe: Callable[[str], Implementation | None],
        marked: Callable[[], Iterable[Implementation]],
    ) -> None:
        self._describe, self._marked = functools.cache(describe), marked

    def select(self, nodes: Mapping[str, Node], results: Sequence[Endpoint]) -> None:
        """Rewrites the calls and the choices by device among a graph's nodes."""
        calls: dict[Implementation, list[Node]] = defaultdict(list)
        for node in nodes.values():
            if node.op in CALLS and (called := next(map(self._describe, node.functions), None)):
                calls[called].append(node)
            elif node.op in ("Case", "StatelessCase") and node.inputs:
                _choose_by_device(node, nodes)
        for called, callers in calls.items():
            chosen = None if called.forward else self._for_cpu(called)
            if chosen and self._describe(chosen.name):  # No caller keeps it alive.
                if not called.backward:
                    for node in callers:
                        _redirect(node, chosen)
                elif gradient := self._describe(chosen.backward):
                    backward = [n for x in calls if x.name == called.backward for n in calls[x]]
                    _Pair(called, callers, backward).redirect(chosen, gradient, nodes, results)

    @functools.cached_property
    def _interfaces(self) -> dict[str, list[Implementation]]:
        found = defaultdict(list)
        for implementation in self._marked():
            found[implementation.interface].append(implementation)
        return found

    def _for_cpu(self, called: Implementation) -> Implementation | None:
        if called.device == "CPU":
            return None
        peers = [x for x in self._interfaces[called.interface] if x.kind == called.kind]
        if any(x.signature != called.signature for x in peers):
            return None
        # TF takes any of them. One that was traced for other shapes might not work.
        candidates = (x for x in peers if x.device == "CPU")
        return min(
            candidates, key=lambda x: (x.input_shapes != called.input_shapes, x.name), default=None
        )


class _Pair(NamedTuple):
    """The calls of a forward function and of its gradient, which change together or not at all."""

    function: Implementation
    forward: list[Node]
    backward: list[Node]

    def redirect(
        self,
        chosen: Implementation,
        gradient: Implementation,
        nodes: Mapping[str, Node],
        results: Sequence[Endpoint],
    ) -> None:
        own = min(self.function.own_results, chosen.own_results)
        passed = {x.name: _outputs(x, own, self.function) for x in self.forward}
        count, taken = len(self.function.outputs) - own, chosen.outputs[own:]
        new_inputs = {}
        for node in self.backward:
            seeds = node.inputs[: len(node.inputs) - count]
            sources = [x for x in self.forward if seeds + passed[x.name] == node.inputs]
            if not sources or (taken and len(sources) > 1):
                return
            if gradient.inputs[len(seeds) :] != taken or len(gradient.inputs) < len(seeds):
                return
            new_inputs[node] = seeds + _outputs(sources[0], own, chosen)
        read = {*results, *(x for n in nodes.values() if n not in new_inputs for x in n.inputs)}
        if not new_inputs or not read.isdisjoint(itertools.chain(*passed.values())):
            return
        for node in self.forward:
            _redirect(node, chosen)
        for node, inputs in new_inputs.items():
            node.inputs, node.input_ranges = inputs, {"args": range(len(inputs))}
            _redirect(node, gradient)


def _outputs(call: Node, start: int, function: Implementation) -> list[Endpoint]:
    return [Endpoint(call.name, i) for i in range(start, len(function.outputs))]


def _redirect(call: Node, function: Implementation) -> None:
    call.output_dtypes = list(map(decode_dtype, function.outputs))
    call.output_ranges = {"output": range(len(function.outputs))}
    call.attrs["f"] = FunctionName(function.name)


def _choose_by_device(case: Node, nodes: Mapping[str, Node]) -> None:
    """Leaves the CPU's branch alone, so that the others need no kernels. Any index takes it."""
    index = nodes.get(case.inputs[0].node)
    if index and index.op == "DeviceIndex":
        branches, place = case.attrs["branches"], [*index.attrs["device_names"], "CPU"].index("CPU")
        case.attrs["branches"] = branches[place : place + 1] or branches[-1:]
