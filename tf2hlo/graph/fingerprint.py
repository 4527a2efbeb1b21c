"""A digest of a concrete function, of the functions that it calls and of their source lines.

It leaves out what lowering ignores and TF numbers by a counter of the process: the names of
functions, arguments and results, and those of gradients.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from tf2hlo.graph.implementations import INTERFACE
from tf2hlo.graph.sources import Lines
from tf2hlo.tf_internals import functions as tf_functions
from tf2hlo.tf_internals.graphs import op_definition

# No message shows their lines, which are those of the first call where TF has added the nodes.
_SILENT = ("Identity", "NoOp")


class Fingerprint(NamedTuple):
    digest: str
    ops: frozenset[str]


def fingerprint_of(name: str, lines_of: Callable[[str], Lines]) -> Fingerprint | None:
    """None if the meaning also depends on other functions or on the registry of gradients."""
    digest, ops = hashlib.sha256(), set[str]()
    names, numbers = [name], {name: "0"}

    def number_of(callee: str) -> str:
        if callee not in numbers:
            numbers[callee] = str(len(names))
            names.append(callee)
        return numbers[callee]

    for name in names:
        function = tf_functions.definition(name)  # A copy.
        if function is None or INTERFACE in function.attr:
            return None
        ops |= (own := {node.op for node in function.node_def})
        if "SymbolicGradient" in own or not all(map(op_definition, own)):
            return None
        lines = lines_of(name)
        sources = [lines.get(node.name) for node in function.node_def if node.op not in _SILENT]
        signature = _anonymise(function, number_of)
        for part in ascii((signature, sources)).encode(), _serialised(function):
            digest.update(hashlib.sha256(part).digest())
    return Fingerprint(digest.hexdigest(), frozenset(ops))


def _anonymise(function: Any, number_of: Callable[[str], str]) -> object:
    """Puts numbers for names in the nodes, and gives the signature without its names."""
    signature = function.signature
    renamed = {x.name: f"#{place}" for place, x in enumerate(signature.input_arg)}
    renamed |= {f"^{name}": f"^{place}" for name, place in renamed.items()}
    for node in function.node_def:
        if not renamed.keys().isdisjoint(node.input):
            node.input[:] = [renamed.get(x, x) for x in node.input]
        if "_gradient_op_type" in (attr := node.attr):
            del attr["_gradient_op_type"]
        for key in filter(attr.__contains__, _function_attributes(node.op)):
            for callee in [attr[key].func] if attr[key].HasField("func") else attr[key].list.func:
                callee.name = number_of(callee.name)
    results = [function.ret[x.name] for x in signature.output_arg]
    return (
        [x.type for x in signature.input_arg],
        [renamed.get(x, x) for x in results],
        [function.control_ret[x] for x in signature.control_output],
    )


@functools.cache
def _function_attributes(op: str) -> list[str]:
    return [x.name for x in op_definition(op).attr if x.type in ("func", "list(func)")]


def _serialised(function: Any) -> bytes:
    """Its nodes alone."""
    for field, _ in function.ListFields():
        if field.name != "node_def":
            function.ClearField(field.name)
    serialised: bytes = function.SerializeToString(deterministic=True)
    return serialised
