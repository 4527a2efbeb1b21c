"""Groups steps into the largest clusters that have no cycle between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from tf2hlo.graph import Endpoint
from tf2hlo.jit.split.components import components_in_order
from tf2hlo.jit.split.phases import Lane, Phases
from tf2hlo.jit.split.steps import Step, Steps, is_collective, is_numeric, local_device
from tf2hlo.jit.split.trial import reason_to_refuse, shown

# TF does these without touching the elements, so a cluster of nothing else would be a loss.
_MOVES = ("AssignVariableOp", "Identity", "IdentityN", "NoOp", "ReadVariableOp")
_READS = {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"}


class Group(NamedTuple):
    lane: Lane
    steps: list[Step]


class Clustering:
    """`reasons` says why each step that must stay in TF does."""

    def __init__(self, flat: Steps, devices: Mapping[str, str]) -> None:
        self._flat, self._devices = flat, devices
        self.reasons: dict[str, str] = {}
        self.readers: dict[Endpoint, list[str]] = defaultdict(list)
        self.used: dict[str, list[int]] = defaultdict(list)
        # A list, a string or a handle cannot cross a cluster's edge, so it binds its two ends.
        self._bonds: dict[str, list[tuple[str, Endpoint]]] = defaultdict(list)
        for name, step in flat.steps.items():
            for x in step.node.inputs:
                self.readers[x].append(name)
                if x.node in flat.steps and not is_numeric(flat.specs[x].dtype):
                    self._bonds[name].append((x.node, x))
                    self._bonds[x.node].append((name, x))
        self._returned = {value.endpoint for value in flat.outputs}
        for x in dict.fromkeys([*self.readers, *(value.endpoint for value in flat.outputs)]):
            self.used[x.node].append(x.output)

    def leave_to_tf(self, reasons: Mapping[str, str]) -> None:
        """These steps stay, and so do those that cannot compile without them."""
        flat = self._flat
        pending = [name for name in reasons if name not in self.reasons]
        self.reasons.update((name, reasons[name]) for name in pending)
        while pending:
            name = pending.pop()
            found = {
                other: f"it shares a {flat.specs[x].dtype.name} with '{shown(name)}'"
                for other, x in self._bonds.get(name, ())
            }
            for x in (Endpoint(name, i) for i in self.used.get(name, ())):
                if flat.specs[x].shape.rank is None or not is_numeric(flat.specs[x].dtype):
                    found |= dict.fromkeys(self.readers.get(x, ()), reason_to_refuse(x, flat))
            for other in found.keys() - self.reasons.keys():
                self.reasons[other] = found[other]
                pending.append(other)

    def groups(self) -> list[Group]:
        """In an order in which they can run."""
        steps, specs = self._flat.steps, self._flat.specs
        self.leave_to_tf(
            {
                x.node: f"its {specs[x].dtype.name} is a result, or is kept for the gradient"
                for x in self._returned
                if x.node in steps and not is_numeric(specs[x].dtype)
            }
        )
        places = Phases(self._flat, self._units(), self._lane).places()
        self._read_in_tf(places)
        members: dict[tuple[int, Lane], list[Step]] = defaultdict(list)
        for name, step in steps.items():
            members[places[name]].append(step)
        return [
            Group(None if all(x.node.op in _MOVES for x in group) else lane, group)
            for (_, lane), group in sorted(members.items(), key=lambda item: item[0][0])
        ]

    def _lane(self, name: str) -> Lane:
        return None if name in self.reasons else self._devices.get(name, "")

    def _units(self) -> list[list[str]]:
        """Sets of steps that must share a phase, each after those that it needs."""
        steps = self._flat.steps
        while True:
            edges = {name: self._flat.before(step) for name, step in steps.items()}
            bound = {name for name in self._bonds if name not in self.reasons}
            for name in bound:
                edges[name] += [other for other, _ in self._bonds[name]]
            for partners in _running_together(steps.values()):
                for name, other in zip(partners, [*partners[1:], partners[0]], strict=True):
                    edges[name].append(other)
            units, torn = components_in_order(edges), list[str]()
            for unit in units:
                working = [name for name in unit if steps[name].node.op != "NoOp"]
                if len(set(map(self._lane, working))) > 1:
                    torn += [name for name in working if name in bound] or working
            if not torn:
                return units
            reason = "a list or a handle of its own would have to outlive a cluster"
            self.leave_to_tf(dict.fromkeys(torn, reason))

    def _read_in_tf(self, places: dict[str, tuple[int, Lane]]) -> None:
        """TF's read shares the variable's buffer, where a cluster's result would be a copy."""
        for name, step in self._flat.steps.items():
            place, value = places[name], Endpoint(name)
            if step.node.op == "ReadVariableOp" and place[1] is not None:
                leaves = any(places[x] != place for x in self.readers.get(value, ()))
                is_first = all(places[x] != place for x in self._flat.before(step))
                if is_first and (leaves or value in self._returned):
                    # A cluster that may update the variable must read it under the same lock.
                    users = self.readers[step.node.inputs[0]]
                    ops = {self._flat.steps[x].node.op for x in users if places[x] == place}
                    if ops <= _READS:
                        places[name] = place[0] - 1, None


def _running_together(steps: Iterable[Step]) -> Iterable[list[str]]:
    """Steps that wait for each other with no edge to show it.

    These are a collective's parts on the local devices, and the entries of a TF 1 loop.
    """
    partners: dict[Hashable, list[str]] = defaultdict(list)
    collectives: Counter[str] = Counter()
    for step in steps:
        name = step.node.name
        if is_collective(step.node):
            collectives[device := local_device(step.device)] += 1
            partners[collectives[device]].append(name)
        elif step.node.op == "Enter":
            partners[name.rpartition("|")[0], step.op.get_attr("frame_name")].append(name)
    return partners.values()
