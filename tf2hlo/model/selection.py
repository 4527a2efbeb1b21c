"""Which tensors of a stored graph are fed and fetched."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.expression import RESOURCE, STRING, VARIANT
from tf2hlo.graph import parse_endpoint
from tf2hlo.graph.attributes import decode_shape
from tf2hlo.graph.reading import library_of
from tf2hlo.model.composites import (
    Composite,
    among,
    composite_of,
    input_names,
    output_names,
    sparse_placeholders,
)
from tf2hlo.model.evident import evident_inputs, evident_outputs
from tf2hlo.model.files import ModelError, unknown_name
from tf2hlo.model.importing import inferred_shapes
from tf2hlo.model.model import Port, describe
from tf2hlo.model.nodes import by_name, forget_shapes
from tf2hlo.model.pruning import LAST_VERSION_WITHOUT_SCALARS, prune
from tf2hlo.model.stored import Stored
from tf2hlo.xla.ir.shape import Shape

Inputs = Sequence[str] | Mapping[str, Shape | None]


def tf_spec(port: Port) -> Any:
    special = {STRING: tf.string, RESOURCE: tf.resource, VARIANT: tf.variant}
    return tf.TensorSpec(port.shape, special.get(port.dtype, port.dtype))


def sizes_of(shape: Any) -> tuple[int | None, ...] | None:
    return None if shape.rank is None else tuple(shape.as_list())


def _dense(
    entries: Mapping[str, str | Composite], names: Callable[[str, Any], list[str]]
) -> dict[str, str]:
    """The tensor of each entry, or of each of its parts."""
    pairs: list[tuple[str, Any]] = []
    for key, x in entries.items():
        pairs += [(key, x)] if isinstance(x, str) else zip(names(key, x.spec), x.parts, strict=True)
    if len(tensors := dict(pairs)) < len(pairs):
        raise ModelError("the signature has a key that also names a ragged or sparse tensor's part")
    return tensors


class Selection:
    def __init__(self, stored: Stored, signature: str | None) -> None:
        self.stored, self.nodes = stored, by_name(stored.graph_def)
        self.inputs: list[Port] = []
        self.outputs: list[Port] = []
        self.targets: list[str] = []
        self.results: list[
            tuple[str, Any]
        ] = []  # Each output's name, and its spec if it has parts.
        self.notes: list[str] = []
        self.has_order = True  # Whether the inputs are in the user's order, or in the file's own.
        self._library = library_of(stored.graph_def)
        self.signature = self._choose_signature(signature)

    def _choose_signature(self, wanted: str | None) -> str | None:
        known = list(self.stored.signatures)
        if wanted is not None and wanted not in known:
            raise unknown_name("signature", wanted, known)
        if wanted is None and known:
            wanted = "serving_default" if "serving_default" in known else known[0]
            if self.stored.kind != "Keras":
                self.notes.append(f"signature: {wanted}")
        return wanted

    def _signature_entries(self, side: str) -> dict[str, str | Composite]:
        if self.signature is None:
            return {}
        infos = getattr(self.stored.signatures[self.signature], side)
        keys = self.stored.order.get(side) or sorted(infos)
        return {key: composite_of(infos[key]) or infos[key].name for key in keys}

    @functools.cached_property
    def _input_entries(self) -> dict[str, str | Composite]:
        return self._signature_entries("inputs")

    @functools.cached_property
    def _output_entries(self) -> dict[str, str | Composite]:
        return self._signature_entries("outputs")

    @functools.cached_property
    def _named_inputs(self) -> dict[str, str]:
        return _dense(self._input_entries, input_names)

    @functools.cached_property
    def _named_outputs(self) -> dict[str, str]:
        return _dense(self._output_entries, output_names)

    @functools.cached_property
    def _sparse_placeholders(self) -> dict[str, Composite]:
        return dict(sparse_placeholders(self.nodes)) if self.signature is None else {}

    @property
    def composites(self) -> dict[str, Composite]:
        """The ragged and sparse inputs, with the names of their parts' ports."""
        found = {k: x for k, x in self._input_entries.items() if isinstance(x, Composite)}
        if self.signature is not None:
            found |= self.stored.composites(self.signature)
        return among(found | self._sparse_placeholders, self.inputs)

    @property
    def roots(self) -> list[str]:
        return [port.tensor for port in self.outputs] + [f"^{name}" for name in self.targets]

    def output_types(self, name: str) -> Sequence[np.dtype]:
        return self._library.read_nodes([self.nodes[name]], {})[name].output_dtypes

    def port(self, name: str, keys: Mapping[str, str], dtype: np.dtype | None = None) -> Port:
        """`dtype` serves where the node's op is not registered."""
        endpoint = parse_endpoint(keys.get(name, name))
        if endpoint.node not in self.nodes:
            raise unknown_name("tensor", endpoint.node, [*keys, *self.nodes])
        types, op = self.output_types(endpoint.node), self.nodes[endpoint.node].op
        if not self._library.knows(op):
            return Port(name, str(endpoint), np.dtype(dtype or np.float32), None)
        if endpoint.output >= len(types):
            cause = f"the node has {len(types)} output{'s' * (len(types) != 1)}"
            raise ModelError(f"the model has no tensor '{endpoint}': {cause}")
        if types[endpoint.output] in (RESOURCE, VARIANT):
            raise ModelError(f"'{endpoint}' is a handle or a list, and cannot be fed or fetched")
        return Port(name, str(endpoint), types[endpoint.output], None)

    def feed(self, inputs: Inputs) -> None:
        pairs = inputs.items() if isinstance(inputs, Mapping) else ((x, None) for x in inputs)
        for name, shape in pairs:
            dtype = shape.dtype if shape else None
            entry, parts = self._input_entries.get(name), [name]
            if isinstance(entry, Composite):
                parts = input_names(name, entry.spec)
                if shape:
                    raise ModelError(
                        f"{name!r} has the parts {', '.join(parts)}; give their shapes"
                    )
            for part in parts:
                self.add_input(self.port(part, self._named_inputs, dtype), shape)

    def add_input(self, port: Port, declared: Shape | None = None, overrides: bool = False) -> None:
        """With `overrides`, a declared shape that contradicts the graph's takes its place."""
        if any(port.tensor == other.tensor for other in self.inputs):
            raise ModelError(f"the tensor {port.tensor!r} is fed twice")
        port = dataclasses.replace(port, shape=self.stored_shape(port.tensor))
        if declared:
            if declared.is_tuple or declared.dtype != port.dtype:
                raise ModelError(f"the input {port.name!r} is {port.dtype}, so not {declared}")
            sizes = [size if isinstance(size, int) else None for size in declared.dims]
            if overrides and not tf.TensorShape(port.shape).is_compatible_with(sizes):
                self.notes.append(f"{port.name} is {describe(sizes)}, not {describe(port.shape)}")
                port = dataclasses.replace(port, shape=None)
                forget_shapes(self.stored.graph_def)
            port.check_shape(sizes)
            shape = sizes_of(tf.TensorShape(port.shape).merge_with(sizes))
            port = dataclasses.replace(port, shape=shape, declared=declared)
        self.inputs.append(port)

    def stored_shape(self, tensor: str) -> tuple[int | None, ...] | None:
        graph_def, node = self.stored.graph_def, self.nodes[parse_endpoint(tensor).node]
        if node.op.startswith("Placeholder"):
            shape = decode_shape(node.attr["shape"].shape) if "shape" in node.attr else None
            is_old = graph_def.versions.producer <= LAST_VERSION_WITHOUT_SCALARS
            return None if is_old and not shape else shape
        try:
            return sizes_of(inferred_shapes(prune(graph_def, [tensor]).graph_def, [tensor])[0])
        except ModelError:  # What comes before a fed tensor need not be valid.
            return None

    def fetch(self, outputs: Iterable[str] | None) -> None:
        if outputs is None and self.signature is not None and not self._named_outputs:
            self.targets += self.stored.effects(self.signature)
            self.notes.append("outputs: none")
            return
        if outputs is None:
            fed = [parse_endpoint(port.tensor) for port in self.inputs]
            functions = {x.signature.name: x for x in self.stored.graph_def.library.function}
            outputs = list(self._output_entries) or [
                str(x) for x in evident_outputs(self.nodes, functions, fed, self.output_types)
            ]
            if not outputs and self.stored.kind == "SavedModel":
                raise ModelError("the SavedModel has no signature; save it with signatures=")
            if not outputs:
                raise ModelError("the graph has no evident output; name the ones to compute")
            self.notes.append(f"outputs: {', '.join(outputs)}")
        for name in outputs:
            node = self._named_outputs.get(name, name)
            is_node = node in self.nodes and self._library.knows(self.nodes[node].op)
            if is_node and not self.output_types(node):
                self.targets.append(node)
                continue
            entry = self._output_entries.get(name)
            spec = entry.spec if isinstance(entry, Composite) else None
            self.results.append((name, spec))
            for part in [name] if spec is None else output_names(name, spec):
                self.outputs.append(self.port(part, self._named_outputs))

    def add_missing_inputs(self, keeps_unused: bool) -> None:
        """`keeps_unused` is about the signature's inputs, and yields to any other that is fed."""
        given = len(self.inputs)
        named = [self.port(key, self._named_inputs) for key in self._named_inputs]
        keeps_unused &= {port.tensor for port in self.inputs} <= {port.tensor for port in named}
        fed = [parse_endpoint(port.tensor) for port in self.inputs]
        offered = [parse_endpoint(port.tensor) for port in named]
        # The default of a sparse placeholder's shape has -1 for a `?`, and then cannot serve.
        open_shapes = [
            parse_endpoint(parts[-1] or "")
            for spec, parts in self._sparse_placeholders.values()
            if not spec.shape.is_fully_defined()
        ]
        needed = evident_inputs(
            self.nodes, self.roots, fed, offered + open_shapes, self.output_types
        )
        for port, endpoint in zip(named, offered, strict=True):
            if endpoint not in fed and (keeps_unused or endpoint in needed):
                self.add_input(port)
        for endpoint in needed:
            if endpoint not in offered:
                self.add_input(self.port(str(endpoint), {}))
        if added := self.inputs[given:]:
            self.notes.append(f"inputs: {', '.join(port.name for port in added)}")
            self.has_order = len(self.inputs) == 1 or self._follows_own_order()

    def _follows_own_order(self) -> bool:
        """That of a graph's nodes does not count, since freezing and optimising change it."""
        own = self.stored.own_order(self.signature) if self.signature is not None else ()
        tensors = [port.tensor for port in self.inputs]
        ordered = (str(parse_endpoint(self._named_inputs[key])) for key in own)
        return tensors == [tensor for tensor in ordered if tensor in tensors]
