"""Ragged and sparse inputs and outputs, which a graph holds as several dense parts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.core.protobuf.struct_pb2 import StructuredValue

from tf2hlo.graph import parse_endpoint
from tf2hlo.graph.attributes import decode_shape
from tf2hlo.model.files import ModelError
from tf2hlo.model.nodes import attribute, data_inputs
from tf2hlo.tf_internals.graphs import decode_structure

_SPARSE_PARTS = ("indices", "values", "dense_shape")


class Composite(NamedTuple):
    """`parts` name its tensors in `tf.nest`'s order, with None for one that is not fed."""

    spec: Any
    parts: tuple[str | None, ...]


def decoded(structure: Any) -> Any:
    """The specs in a `StructuredValue`."""
    try:
        return decode_structure(structure)
    except (ValueError, TypeError, KeyError) as error:
        raise ModelError(f"a signature has a type that TensorFlow cannot read: {error}") from None


def part_count(spec: Any) -> int:
    return len(tf.nest.flatten(spec, expand_composites=True))


def composite_of(info: Any) -> Composite | None:
    """Of a signature's `TensorInfo`."""
    if info.HasField("coo_sparse"):
        parts = tuple(getattr(info.coo_sparse, f"{part}_tensor_name") for part in _SPARSE_PARTS)
        return Composite(tf.SparseTensorSpec(decode_shape(info.tensor_shape), info.dtype), parts)
    if not info.HasField("composite_tensor"):
        return None
    spec = decoded(StructuredValue(type_spec_value=info.composite_tensor.type_spec))
    parts = tuple(part.name for part in info.composite_tensor.components)
    if len(parts) != part_count(spec):
        raise ModelError(f"a signature has {len(parts)} tensors for a {spec}")
    return Composite(spec, parts)


def input_names(key: str, spec: Any) -> list[str]:
    """The keywords that TF gives the parts when it loads a signature of TF 1."""
    if isinstance(spec, tf.SparseTensorSpec):
        return [f"{key}_{part}" for part in _SPARSE_PARTS]
    return [f"{key}_component_{place}" for place in range(part_count(spec))]


def output_names(key: str, spec: Any) -> list[str]:
    """As Python reaches the parts."""
    if isinstance(spec, tf.SparseTensorSpec):
        return [f"{key}.{part}" for part in _SPARSE_PARTS]
    if isinstance(spec, tf.RaggedTensorSpec) and part_count(spec) == spec.ragged_rank + 1:
        levels = [key + ".values" * depth for depth in range(spec.ragged_rank + 1)]
        return [levels[-1], *(f"{level}.row_splits" for level in levels[:-1])]
    return [f"{key}.{place}" for place in range(part_count(spec))]


def sparse_placeholders(nodes: Mapping[str, Any]) -> Iterator[tuple[str, Composite]]:
    """What `sparse_placeholder` made: three nodes in one scope or, with no name, in a row."""
    row = [node for node in nodes.values() if node.op.startswith("Placeholder")]
    for place, indices in enumerate(row):
        key, _, last = indices.name.rpartition("/")
        if last == "indices":
            shape, values = nodes.get(f"{key}/shape"), nodes.get(f"{key}/values")
        elif place >= 2 and all("Placeholder" in x.name for x in row[place - 2 : place + 1]):
            key, (shape, values) = indices.name, row[place - 2 : place]
        else:
            continue
        if shape is None or values is None or not _has_rank(values, 1):
            continue
        is_whole = all(attribute(x, "dtype").type == tf.int64 for x in (indices, shape))
        if is_whole and _has_rank(indices, 2) and (shape.op == "Const" or _has_rank(shape, 1)):
            spec = tf.SparseTensorSpec(_dense_shape(shape, nodes), attribute(values, "dtype").type)
            yield key, Composite(spec, tuple(f"{x.name}:0" for x in (indices, values, shape)))


def _has_rank(node: Any, rank: int) -> bool:
    return node.op.startswith("Placeholder") and len(attribute(node, "shape").shape.dim) == rank


def _dense_shape(node: Any, nodes: Mapping[str, Any]) -> list[int | None] | None:
    if node.op == "PlaceholderWithDefault":
        node = next((nodes.get(x.node, node) for x in data_inputs(node)), node)
    if node.op != "Const":
        return None
    sizes = tf.make_ndarray(attribute(node, "value").tensor).flat
    return [None if size < 0 else int(size) for size in sizes]


def among(composites: Mapping[str, Composite], ports: Sequence[Any]) -> dict[str, Composite]:
    """Those that have a part among these ports, with the ports' names in place of tensors."""
    names = {port.tensor: port.name for port in ports}
    found = {
        key: Composite(spec, tuple(names.get(str(parse_endpoint(x or ""))) for x in parts))
        for key, (spec, parts) in composites.items()
    }
    return {key: composite for key, composite in found.items() if any(composite.parts)}
