"""A node, with its attributes decoded and its inputs and outputs numbered."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tf2hlo.expression import CompileError
from tf2hlo.graph.attributes import FunctionName, decode_attribute, decode_dtype
from tf2hlo.xla.ir.errors import ErrorCode, Source
from tf2hlo.xla.ir.limits import MAX_NODES, LimitError, require_within

# Leads to a node with no names: a node's place and which of its functions, in turn, then its place.
Site = tuple[int, ...]
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
_MAY_NAME_FUNCTIONS = frozenset([FunctionName, list])


class Endpoint(NamedTuple):
    """One output of a node, or an argument of a function."""

    node: str
    output: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.output}"


@dataclass(eq=False, slots=True)
class Node:
    name: str
    op: str
    attrs: dict[str, Any]  # Equal nodes share them, unless they name a function.
    source: Source
    inputs: list[Endpoint] = field(default_factory=list)
    control_inputs: list[str] = field(default_factory=list)
    input_ranges: Mapping[str, range] = field(default_factory=dict)
    output_ranges: Mapping[str, range] = field(default_factory=dict)
    output_dtypes: Sequence[np.dtype] = ()
    members: Sequence[str] = ()  # The dataflow nodes that a conditional or a loop was made of.
    place: int | None = None  # Among the nodes that TF stores, unless we made it up.

    @property
    def functions(self) -> list[str]:
        """The functions that its attributes name. A conditional's are in order of branch."""
        if _MAY_NAME_FUNCTIONS.isdisjoint(map(type, self.attrs.values())):
            return []
        names = [name for name, value in self.attrs.items() if _names_functions(value)]
        names.sort(key=lambda name: (name != "then_branch", name))
        values = [self.attrs[name] for name in names if not name.startswith("_")]
        items = (x for value in values for x in (value if isinstance(value, list) else [value]))
        return [x for x in items if isinstance(x, FunctionName)]


def _names_functions(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, FunctionName)


class Signature:
    """What an `OpDef` says about its nodes."""

    def __init__(self, op_def: Any) -> None:
        self.defaults = {
            attr.name: decode_attribute(attr.default_value)
            for attr in op_def.attr
            if attr.HasField("default_value")
        }
        self.inputs, self.outputs = (
            [(a.name, a.type, a.type_attr, a.number_attr, a.type_list_attr) for a in arguments]
            for arguments in (op_def.input_arg, op_def.output_arg)
        )

    def complete(self, node: Node) -> None:
        """Fills in default attributes, and finds the places of the named inputs and outputs."""
        node.attrs = self.defaults | node.attrs
        node.input_ranges, _ = _expand(self.inputs, node.attrs)
        node.output_ranges, node.output_dtypes = _expand(self.outputs, node.attrs)


def _expand(
    arguments: Sequence[tuple[str, int, str, str, str]], attrs: Mapping[str, Any]
) -> tuple[dict[str, range], list[np.dtype]]:
    ranges = {}
    dtypes: list[np.dtype] = []
    for name, fixed_type, type_attr, number_attr, type_list_attr in arguments:
        start = len(dtypes)
        if type_list_attr:
            dtypes += attrs[type_list_attr]
        else:
            dtype = attrs[type_attr] if type_attr else decode_dtype(fixed_type)
            count = attrs[number_attr] if number_attr else 1
            require_within(MAX_NODES, count, "the node has {} inputs or outputs")
            dtypes += [dtype] * count
        ranges[name] = range(start, len(dtypes))
    return ranges, dtypes


def require_few_nodes(node_defs: Sequence[Any]) -> None:
    """Refuses a flat graph or function by its length, since reading each node takes long."""
    try:
        require_within(MAX_NODES, len(node_defs), "the graph has {} nodes")
    except LimitError as error:
        source = Source(node_defs[MAX_NODES].op, node_defs[MAX_NODES].name)
        raise CompileError(str(error), ErrorCode.UNIMPLEMENTED, source) from None


def short_name(function: str) -> str:
    """Without what TF adds to a traced function's name."""
    return re.sub(r"^(__(inference|forward)_)+|(_\d+)+$", "", function)
