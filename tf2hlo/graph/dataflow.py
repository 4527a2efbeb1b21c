"""TF 1 spells control flow with `Switch` and `Merge`. This makes `If`, `Case` and `While` of it."""

from __future__ import annotations

import dataclasses

from tf2hlo.expression import CompileError
from tf2hlo.graph.dataflow_branches import replace_branches
from tf2hlo.graph.dataflow_loops import replace_loops
from tf2hlo.graph.graph import Graph
from tf2hlo.graph.node_factory import NodeFactory
from tf2hlo.kernels.registry import DATAFLOW_OPS


def structured(graph: Graph, factory: NodeFactory) -> Graph:
    """The tensors outside branches and loops keep their names."""
    if not any(node.op in DATAFLOW_OPS for node in graph.nodes.values()):
        return graph
    return replace_branches(replace_loops(_pruned(graph), factory), factory)


def _pruned(graph: Graph) -> Graph:
    """Its nodes are copies, and their control inputs are all among them."""
    fed, fed_nodes = set(graph.inputs), {endpoint.node for endpoint in graph.inputs}
    pending = [x.node for x in graph.outputs if x not in fed] + graph.control_outputs
    copies = {}
    while pending:
        if (name := pending.pop()) not in copies:
            if name not in graph.nodes:
                raise CompileError(f"the graph {graph.name!r} has no node {name!r}")
            node = graph.nodes[name]
            if node.op in DATAFLOW_OPS and len(node.inputs) != sum(
                map(len, node.input_ranges.values())
            ):
                raise CompileError(
                    f"the op cannot take {len(node.inputs)} inputs", source=node.source
                )
            waits = [other for other in node.control_inputs if other not in fed_nodes]
            copies[name] = dataclasses.replace(node, inputs=list(node.inputs), control_inputs=waits)
            pending += [x.node for x in node.inputs if x not in fed] + waits
    return dataclasses.replace(graph, nodes={x: copies[x] for x in graph.nodes if x in copies})
