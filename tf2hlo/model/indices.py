"""The float inputs that hold indices, as Keras declares those of an embedding by default."""

from tf2hlo.graph import Endpoint, Graph
from tf2hlo.xla.ir import dtypes

# Their first result, or every one, holds only elements of their inputs.
_MOVES = frozenset(
    [
        "Cast",
        "ConcatV2",
        "EnsureShape",
        "ExpandDims",
        "GatherV2",
        "Identity",
        "IdentityN",
        "Pack",
        "Pad",
        "Reshape",
        "ReverseV2",
        "Slice",
        "Split",
        "SplitV",
        "Squeeze",
        "StopGradient",
        "StridedSlice",
        "Tile",
        "Transpose",
        "Unpack",
    ]
)


def index_inputs(graph: Graph) -> set[int]:
    """The places of the inputs whose elements are cast to integers as they are."""
    return _index_inputs(graph, frozenset(), {})


def _index_inputs(
    graph: Graph, results: frozenset[int], known: dict[tuple[Graph, frozenset[int]], set[int]]
) -> set[int]:
    """`results` are the places of the outputs that the caller takes for indices."""
    if (graph, results) in known:
        return known[graph, results]
    known[graph, results] = set()  # For a function that calls itself.
    indices = {x for place, x in enumerate(graph.outputs) if place in results}
    for node in reversed(graph.schedule().nodes):
        outputs = range(len(node.output_dtypes))
        wanted = frozenset(i for i in outputs if Endpoint(node.name, i) in indices)
        is_rounded = node.op == "Cast" and node.output_dtypes[0] in (dtypes.S32, dtypes.S64)
        if is_rounded or (wanted and node.op in _MOVES):
            indices.update(node.inputs)
        for callee in filter(None, map(graph.library, node.functions)):
            passed = node.inputs[len(node.inputs) - len(callee.inputs) :]
            places = _index_inputs(callee, wanted, known)
            indices.update(x for place, x in enumerate(passed) if place in places)
    known[graph, results] = {place for place, x in enumerate(graph.inputs) if x in indices}
    return known[graph, results]
