"""Edits the functions that reach one which is marked for XLA, so that they call others."""

import graphlib
from collections.abc import Callable
from typing import Any

from tensorflow.core.framework.node_def_pb2 import NodeDef

from tf2hlo.graph.attributes import named_functions
from tf2hlo.graph.gradients import reachable_functions
from tf2hlo.tf_internals import functions
from tf2hlo.tf_internals.xla_calls import is_for_xla

_STATEFUL_OPS = {
    "PartitionedCall": "StatefulPartitionedCall",
    "StatelessCase": "Case",
    "StatelessIf": "If",
    "StatelessWhile": "While",
}


def with_exchanged_calls(root: Any, exchange: Callable[[Any], Any] | None) -> Any:
    """`exchange` gives the stand-in of a marked function. With none, the marks are just removed.

    All are `AtomicFunction`s. `root` comes back as it is if it reaches no mark.
    """
    name = root.name.decode()
    reached = reachable_functions([NodeDef(op=name)], functions.definition)
    definitions = {x.signature.name: x for x in reached}
    marked = {name for name, x in definitions.items() if is_for_xla(x.attr)}
    for node in (node for x in definitions.values() for node in x.node_def):
        marked.update(_callees(node, definitions) if is_for_xla(node.attr) else ())
    if not marked:
        return root
    callees, pending = dict[str, set[str]](), [name]
    for caller in pending:
        nodes = () if exchange and caller in marked else definitions[caller].node_def
        callees[caller] = {x for node in nodes for x in _callees(node, definitions)}
        pending += callees[caller].difference(pending)
    alive, changed = functions.descendants(root), dict[str, Any]()
    for caller in graphlib.TopologicalSorter(callees).static_order():
        if exchange and caller in marked:
            traced = alive.get(caller)
            changed[caller] = exchange(functions.with_graph(caller, traced, alive))
        elif caller in marked or not callees[caller].isdisjoint(changed):
            _redirect(definitions[caller], changed)
            children = [changed.get(x) or alive.get(x) for x in callees[caller]]
            like = root if caller == name else None
            changed[caller] = functions.redefined(definitions[caller], filter(None, children), like)
    return changed[name]


def _callees(node: Any, definitions: dict[str, Any]) -> list[str]:
    return [x for x in (node.op, *(f.name for f in named_functions(node))) if x in definitions]


def _redirect(definition: Any, changed: dict[str, Any]) -> None:
    definition.attr.pop(functions.MUST_COMPILE, None)
    for node in definition.node_def:
        node.attr.pop(functions.MUST_COMPILE, None)
        if any(functions.is_stateful(changed[x]) for x in _callees(node, changed)):
            definition.signature.is_stateful, node.op = True, _STATEFUL_OPS.get(node.op, node.op)
        if node.op in changed:
            node.op = changed[node.op].name
        for named in (x for x in named_functions(node) if x.name in changed):
            named.name = changed[named.name].name
