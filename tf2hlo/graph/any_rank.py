"""How a node takes an input whose rank only the run can tell."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from tf2hlo.expression import Constant, Region, Tensor, XlaExpression
from tf2hlo.expression.branching import (
    MOST_COPIES,
    AnyRank,
    Compute,
    Deferred,
    for_each_branch,
    in_known_case,
    selectors_of,
)
from tf2hlo.expression.region import SHAPE_LIKE_SIZE, is_shape_like
from tf2hlo.graph.node import Node

# Their kernels only hand their inputs on.
_PASSING = {
    *("Identity", "IdentityN", "OptionalFromValue", "PartitionedCall", "PreventGradient"),
    *("StatefulPartitionedCall", "StopGradient", "TensorListPushBack"),
    "TensorListSetItem",
}
_MEASURING = {"Rank", "Shape", "ShapeN", "Size"}
_CHEAP = {"Cast", "LogicalNot"}
_SHAPE_ARITHMETIC = {
    *("Add", "AddV2", "BroadcastArgs", "BroadcastGradientArgs", "Cast", "ConcatV2"),
    *("DynamicStitch", "Fill", "FloorDiv", "FloorMod", "GatherV2", "Maximum", "Mul", "Pack"),
    *("Prod", "Range", "Reshape", "StridedSlice", "Sub"),
}
_LONGEST_DEFERRED_CHAIN = 24


def run_in_each_case(
    region: Region,
    node: Node,
    inputs: Sequence[XlaExpression],
    compute: Compute,
    used: Collection[int],
) -> Sequence[XlaExpression]:
    """The node's outputs. A cheap node waits for its users, so that they share one conditional."""
    inputs = [in_known_case(x, region) for x in inputs]
    selectors = selectors_of(inputs)
    hands_on = node.op in _PASSING and not (
        node.op == "TensorListSetItem" and isinstance(inputs[1], AnyRank)  # That is the index.
    )
    if not selectors or hands_on:
        return compute(region, inputs)
    is_shape = node.op in _MEASURING or (
        node.op in _SHAPE_ARITHMETIC and all(map(_may_be_shape, inputs))
    )
    if used and (is_shape or node.op in _CHEAP) and math.prod(selectors.values()) <= MOST_COPIES:
        outputs = [
            Deferred(inputs, compute, index, node.source, is_shape and dtype.kind == "i")
            for index, dtype in enumerate(node.output_dtypes)
        ]
        if outputs[0].depth <= _LONGEST_DEFERRED_CHAIN:
            return outputs
    return for_each_branch(region, inputs, compute, used)


def _may_be_shape(value: XlaExpression) -> bool:
    if isinstance(value, AnyRank):
        return isinstance(value, Deferred) and value.is_shape
    if isinstance(value, Constant):
        return value.value.size <= SHAPE_LIKE_SIZE
    return isinstance(value, Tensor) and (is_shape_like(value.op.shape) or value.op.dims == (0,))
