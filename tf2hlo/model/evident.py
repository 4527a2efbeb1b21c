"""The inputs and outputs of a graph that does not say what they are."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tf2hlo.graph import Endpoint
from tf2hlo.model.nodes import VARIABLE_OPS, ancestors, attribute, data_inputs, producer
from tf2hlo.xla.ir import dtypes

OutputTypes = Callable[[str], Sequence[np.dtype]]

_SOURCES = re.compile(r"Placeholder(V2)?|IteratorGetNext(Sync)?|QueueDequeue.*")
_UPDATES = re.compile(
    r"(Resource)?((Sparse)?Apply.*|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max))|Assign.*"
)
_HOUSEKEEPING = re.compile(rf"{_UPDATES.pattern}|Save.*|Restore.*|.*Summary.*|NoOp|Assert")
_GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")
_SINGLE_RESULT = re.compile(r"(Ref)?Merge|FusedBatchNorm.*")
_PASSES_ON = re.compile(r"(Ref)?(Identity|Switch|Merge)")
_IFS = ("If", "StatelessIf")


def _numeric_outputs(name: str, types: OutputTypes) -> list[Endpoint]:
    return [Endpoint(name, i) for i, x in enumerate(types(name)) if x in dtypes.BY_NAME.values()]


def evident_inputs(
    nodes: Mapping[str, Any],
    roots: Sequence[str],
    fed: Sequence[Endpoint],
    offered: Sequence[Endpoint],
    types: OutputTypes,
) -> list[Endpoint]:
    """Of the offered tensors, placeholders and input pipelines, those needed but not yet fed."""
    sources = list(offered) + [
        Endpoint(name, index)
        for name, node in nodes.items()
        if _SOURCES.fullmatch(node.op)
        for index in range(len(types(name)))
    ]
    needed = ancestors(nodes, roots, [*fed, *sources])
    used = {str(x) for name in needed for x in data_inputs(nodes[name])}.union(roots)
    return [x for x in dict.fromkeys(sources) if str(x) in used and x not in fed]


def evident_outputs(
    nodes: Mapping[str, Any],
    functions: Mapping[str, Any],
    fed: Sequence[Endpoint],
    types: OutputTypes,
) -> list[Endpoint]:
    """The last tensors that follow from the inputs, leaving aside training and saving."""
    ancestors(nodes, nodes)  # A node that is missing would hide all that follows it.
    aside = _training_steps(nodes)
    aside.update(x for x, node in nodes.items() if _HOUSEKEEPING.fullmatch(node.op))
    aside.update(filter(_GRADIENT_SCOPE.search, nodes))
    users = _users(node for name, node in nodes.items() if name not in aside)
    inputs = [x.node for x in fed] + [
        name
        for name, node in nodes.items()
        if _SOURCES.fullmatch(node.op) and _numeric_outputs(name, types)
    ]
    constants = [name for name, node in nodes.items() if not node.input]
    for starts in (inputs, constants):
        reached = _descendants(users, starts)
        last = [
            node
            for name, node in nodes.items()
            if name in reached and not users[name] and not _is_leftover(node, nodes)
        ]
        # A loop gives back its counter too, whether or not anyone wanted it.
        last = [node for node in last if node.op != "Exit"] or last
        found = [
            endpoint
            for node in last
            for endpoint in _numeric_outputs(node.name, types)
            if not (endpoint.output and _SINGLE_RESULT.fullmatch(node.op))
        ]
        if found:
            return _without_state(found, nodes, functions) or found
    return []


def _users(nodes: Iterable[Any]) -> dict[str, list[str]]:
    users = defaultdict(list)
    for node in nodes:
        for other in node.input:
            users[producer(other)].append(node.name)
    return users


def _descendants(users: Mapping[str, list[str]], starts: Iterable[str]) -> set[str]:
    reached, pending = set(), [user for name in starts for user in users[name]]
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += users[name]
    return reached


def _training_steps(nodes: Mapping[str, Any]) -> set[str]:
    """What waits for a gradient to be applied, as the loss that a step gives back does."""
    users = _users(nodes.values())
    learned = _descendants(users, filter(_GRADIENT_SCOPE.search, nodes))
    return _descendants(users, (name for name in learned if _UPDATES.fullmatch(nodes[name].op)))


def _is_leftover(node: Any, nodes: Mapping[str, Any]) -> bool:
    """What TF adds to every conditional, loop and variable."""
    if node.op == "Identity" and node.input and (before := nodes.get(producer(node.input[0]))):
        is_predicate = node.name.endswith("/pred_id")
        return bool(is_predicate or before.op == "Switch" or before.op in VARIABLE_OPS)
    is_unused_read = node.op == "ReadVariableOp" and node.name.endswith("/Read/ReadVariableOp")
    return is_unused_read or node.op.removeprefix("Ref") in (
        "Switch",
        "Enter",
        "VarIsInitializedOp",
    )


def _without_state(
    tensors: list[Endpoint], nodes: Mapping[str, Any], functions: Mapping[str, Any]
) -> list[Endpoint]:
    """Less what goes into a variable or comes out of one, as with moving averages and metrics."""
    updates = (node for node in nodes.values() if _UPDATES.fullmatch(node.op))
    stored = {x for node in updates for x in data_inputs(node)}
    return [x for x in tensors if x not in stored and not _is_state(str(x), nodes, functions)]


def _is_state(tensor: str, nodes: Mapping[str, Any], functions: Mapping[str, Any]) -> bool:
    """Whether every branch gives a variable's value, or the statistics of a batch."""
    seen, pending = set(), [("", tensor)]
    bodies = {"": nodes}
    while pending:
        if (item := pending.pop()) in seen:
            continue
        seen.add(item)
        # In a function, a tensor is written as "node:result:index".
        scope, (name, *place) = item[0], item[1].split(":")
        if (node := bodies[scope].get(name)) is None:
            return False
        if _PASSES_ON.fullmatch(node.op):
            passed = node.input if node.op.endswith("Merge") else node.input[:1]
            pending += [(scope, x) for x in passed if not x.startswith("^")]
        elif node.op in _IFS:
            for key in ("then_branch", "else_branch"):
                branch, index = attribute(node, key).func.name, int(place[-1]) if place else 0
                function = functions.get(branch)
                if function is None or index >= len(function.signature.output_arg):
                    return False
                bodies[branch] = {x.name: x for x in function.node_def}
                result = function.signature.output_arg[index].name
                pending.append((branch, function.ret.get(result, "")))
        elif node.op.startswith("FusedBatchNorm"):
            if place[:1] in ([], ["0"], ["y"]):
                return False
        elif node.op not in (*VARIABLE_OPS, "ReadVariableOp") and not _UPDATES.fullmatch(node.op):
            return False
    return True
