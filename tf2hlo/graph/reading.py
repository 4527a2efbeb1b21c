"""From concrete functions, `FunctionDef`s and `GraphDef`s to graphs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from tf2hlo.expression import CompileError
from tf2hlo.graph.attributes import FunctionName, decode_attribute, decode_dtype
from tf2hlo.graph.dataflow import structured
from tf2hlo.graph.gradients import gradient_graph
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.implementations import Implementation, Selector, implementation_of
from tf2hlo.graph.node import Endpoint, Node, Signature, require_few_nodes
from tf2hlo.graph.node_factory import NodeFactory
from tf2hlo.graph.sources import Lines, lines_of_function
from tf2hlo.tf_internals import functions as tf_functions
from tf2hlo.tf_internals.graphs import op_definition
from tf2hlo.xla.ir.errors import ErrorCode, Source
from tf2hlo.xla.ir.limits import LimitError
from tf2hlo.xla.stages import stage, ticking

_MOST_SHARED_BYTES = 4096  # Larger attributes are weights, which seldom repeat.

# For each function of the process, since fetching one copies its constants.
_implementations: dict[str, Implementation | None] = {}


def from_concrete_function(
    function: Any, lines_of: Callable[[str], Lines] = lines_of_function
) -> Graph:
    """The inputs are `function.graph.inputs`, captures included."""

    def find(name: str) -> tuple[Any, Lines] | None:
        definition = tf_functions.definition(name)
        return definition and (definition, lines_of(name))

    library = Library(find, marked=_marked_in_process)
    library.owner = function  # The runtime drops functions with their last caller.
    graph = library(function.name.decode())
    assert graph
    return graph


def _marked_in_process() -> Iterator[Implementation]:
    """TF chooses among all the functions that are alive, whichever graphs hold them."""
    names = tf_functions.names()
    for name in _implementations.keys() - names:
        _implementations.pop(name, None)
    for name in names:
        if name not in _implementations and (definition := tf_functions.definition(name)):
            _implementations[name] = implementation_of(definition)
        if found := _implementations.get(name):
            yield found


def from_graph_def(
    graph_def: Any,
    inputs: Sequence[str],
    outputs: Sequence[str],
    control_outputs: Sequence[str] = (),
) -> Graph:
    """Inputs and outputs are names of tensors, such as `x` or `split:1`."""
    return _read_graph(graph_def, inputs, outputs, control_outputs, library_of(graph_def))


def _read_graph(
    graph_def: Any,
    inputs: Sequence[str],
    outputs: Sequence[str],
    control_outputs: Sequence[str],
    library: Library,
) -> Graph:
    nodes = library.read_nodes(graph_def.node, {})
    _connect(graph_def.node, nodes, parse_endpoint)
    feeds, fetches = list(map(parse_endpoint, inputs)), list(map(parse_endpoint, outputs))
    for endpoint in (*feeds, *fetches):
        node = nodes.get(endpoint.node)
        if node is None or (node.output_ranges and endpoint.output >= len(node.output_dtypes)):
            raise CompileError(f"the graph has no tensor '{endpoint}'")
    library.selector.select(nodes, fetches)
    dtypes = [nodes[feed.node].output_dtypes[feed.output] for feed in feeds]
    graph = Graph("graph", nodes, feeds, dtypes, fetches, list(control_outputs), library)
    return structured(graph, library.factory)


def library_of(graph_def: Any) -> Library:
    functions: dict[str, tuple[Any, Lines]] = {
        f.signature.name: (f, {}) for f in graph_def.library.function
    }
    gradients = {x.function_name: x.gradient_func for x in graph_def.library.gradient}
    marked = list(filter(None, map(implementation_of, graph_def.library.function)))
    return Library(functions.get, gradients, lambda: marked)


def parse_endpoint(name: str) -> Endpoint:
    node, _, output = name.rpartition(":")
    return Endpoint(node, int(output)) if node and output.isdigit() else Endpoint(name)


class Library:
    """Reads each function when it is first asked for."""

    owner: Any = None  # What keeps its functions alive.

    def __init__(
        self,
        find: Callable[[str], tuple[Any, Lines] | None],
        gradients: Mapping[str, str] | None = None,
        marked: Callable[[], Iterable[Implementation]] = tuple,
    ) -> None:
        self._find_stored, self._gradients = find, gradients or {}
        self.selector = Selector(self._describe, marked)
        self._gradient_nodes: dict[str, Any] = {}  # By the name of the function that each calls.
        self._derived: dict[str, tuple[Any, Lines]] = {}  # The functions that gradients brought.
        self._fetched: dict[str, tuple[Any, Lines]] = {}  # Until they are read.
        self._graphs: dict[str, Graph | None] = {}
        self._forms: dict[Hashable, Node] = {}  # The first node with each op and attributes.
        self._signatures: dict[str, Signature | None] = {}
        self.factory = NodeFactory(self._signature)

    def knows(self, op: str) -> bool:
        """Whether it is registered with TF, or is a function."""
        return self._signature(op) is not None

    def __call__(self, name: str) -> Graph | None:
        if name in self.factory.functions:
            return self.factory.functions[name]
        if name in self._gradient_nodes:
            self._graphs[name] = self._read_gradient(self._gradient_nodes.pop(name))
        if name not in self._graphs:
            with stage("reading"):
                found = self._fetched.pop(name, None) or self._find(name)
                self._graphs[name] = found and structured(self._read_function(*found), self.factory)
        return self._graphs[name]

    def as_stored(self, name: str) -> Graph:
        """With all its nodes, in TF's order, and TF 1's control flow as it is."""
        found = self._find(name)
        if found is None:
            raise CompileError(f"there is no function {name!r}")
        return self._read_function(*found)

    def _find(self, name: str) -> tuple[Any, Lines] | None:
        return self._find_stored(name) or self._derived.get(name)

    def _describe(self, name: str) -> Implementation | None:
        found = self._find(name)
        if found and name not in self._graphs:
            self._fetched[name] = found
        return found and implementation_of(found[0])

    def _read_gradient(self, node_def: Any) -> Graph | None:
        if declared := self._gradients.get(node_def.attr["f"].func.name):
            return self(declared)
        graph_def, inputs, outputs = gradient_graph(
            node_def, lambda x: (self._find(x) or [None])[0]
        )
        self._derived.update((f.signature.name, (f, {})) for f in graph_def.library.function)
        return _read_graph(graph_def, inputs, outputs, (), self)

    def _read_function(self, function: Any, lines: Lines) -> Graph:
        nodes = self.read_nodes(function.node_def, lines)

        def endpoint(name: str) -> Endpoint:
            parts = name.split(":")
            ranges = len(parts) == 3 and parts[0] in nodes and nodes[parts[0]].output_ranges
            return Endpoint(parts[0], ranges[parts[1]].start + int(parts[2]) if ranges else 0)

        _connect(function.node_def, nodes, endpoint)
        signature = function.signature
        results = [endpoint(function.ret[result.name]) for result in signature.output_arg]
        self.selector.select(nodes, results)
        return Graph(
            signature.name,
            nodes,
            [Endpoint(argument.name) for argument in signature.input_arg],
            [decode_dtype(argument.type) for argument in signature.input_arg],
            results,
            [function.control_ret[name] for name in signature.control_output],
            self,
        )

    def read_nodes(self, node_defs: Sequence[Any], lines: Lines) -> dict[str, Node]:
        """The nodes without their inputs. One whose op is a function's name becomes a call."""
        require_few_nodes(node_defs)
        nodes = {}
        for place, node_def in enumerate(ticking(node_defs)):
            name, op = node_def.name, node_def.op
            source, attr = Source(op, name, *lines.get(name, ())), node_def.attr
            keys = sorted(attr)  # Equal maps may iterate in different orders.
            values = [attr[x].SerializeToString() for x in keys]
            key = (op, *keys, *values) if sum(map(len, values)) <= _MOST_SHARED_BYTES else None
            if like := self._forms.get(key):
                ports = like.input_ranges, like.output_ranges, like.output_dtypes
                nodes[name] = Node(name, op, like.attrs, source, [], [], *ports, (), place)
            else:
                node = nodes[name] = self._read_node(node_def, source, place)
                if key and not node.functions:  # The choice among implementations changes those.
                    self._forms[key] = copy.copy(node)
        return nodes

    def _read_node(self, node_def: Any, source: Source, place: int) -> Node:
        name, op = node_def.name, node_def.op
        try:
            attrs = {key: decode_attribute(value) for key, value in node_def.attr.items()}
        except LimitError as error:
            raise CompileError(str(error), ErrorCode.UNIMPLEMENTED, source) from None
        except (ValueError, TypeError) as error:
            raise CompileError(f"an attribute is damaged: {error}", source=source) from None
        node = Node(name, op, attrs, source, place=place)
        if signature := self._signature(op):
            try:
                signature.complete(node)
            except LimitError as error:
                raise CompileError(str(error), ErrorCode.UNIMPLEMENTED, source) from None
            except KeyError as error:
                raise CompileError(f"the attribute {error} is missing", source=source) from None
            if op_definition(op) is None:
                node.op, node.attrs["f"] = "StatefulPartitionedCall", FunctionName(op)
            elif op == "SymbolicGradient":
                node.attrs["f"] = FunctionName(self.factory.name(f"{node.attrs['f']}/gradient"))
                self._gradient_nodes[node.attrs["f"]] = node_def
        return node

    def _signature(self, op: str) -> Signature | None:
        if op not in self._signatures:
            op_def = op_definition(op)
            if op_def is None and (found := self._find(op)):
                op_def = found[0].signature
            self._signatures[op] = None if op_def is None else Signature(op_def)
        return self._signatures[op]


def _connect(
    node_defs: Iterable[Any], nodes: Mapping[str, Node], endpoint: Callable[[str], Endpoint]
) -> None:
    for node_def in node_defs:
        node = nodes[node_def.name]
        for name in node_def.input:
            if name.startswith("^"):
                node.control_inputs.append(name[1:])
            else:
                node.inputs.append(endpoint(name))
