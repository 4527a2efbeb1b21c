"""`read_model`: from a file and a choice of tensors to a `Model`."""

from __future__ import annotations

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.tf2xla_pb2 import Config

from tf2hlo.graph import parse_endpoint
from tf2hlo.graph.attributes import decode_dtype, decode_shape
from tf2hlo.model.custom_objects import CustomObjects, find_custom_objects
from tf2hlo.model.files import ModelError, PathLike, read_proto, require_data, unknown_name
from tf2hlo.model.foreign import foreign_kind
from tf2hlo.model.importing import inferred_shapes
from tf2hlo.model.keras_file import read_keras
from tf2hlo.model.keras_layout import is_keras, is_named_as_keras
from tf2hlo.model.locating import locate
from tf2hlo.model.model import Model, Port, as_model_errors
from tf2hlo.model.nodes import (
    VARIABLE_OPS,
    ancestors,
    attribute,
    by_name,
    free_name,
    new_node,
    producer,
    variable_key,
)
from tf2hlo.model.pruning import prune
from tf2hlo.model.selection import Inputs, Selection, sizes_of, tf_spec
from tf2hlo.model.stored import Stored, read_stored
from tf2hlo.model.tables import open_tables, table_names
from tf2hlo.model.variables import Variables
from tf2hlo.xla.analysis.evaluator import InterpretedExecutable
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.errors import ExecutionError
from tf2hlo.xla.ir.shape import Shape


def read_model(
    path: PathLike,
    inputs: Inputs | None = None,
    outputs: Sequence[str] | None = None,
    signature: str | None = None,
    config: PathLike | None = None,
    custom_objects: CustomObjects | None = None,
) -> Model:
    """Names are those of tensors, or a signature's keys. `config` is a file for tfcompile."""
    found = locate(Path(path))
    inputs = [inputs] if isinstance(inputs, str) else inputs
    outputs = [outputs] if isinstance(outputs, str) else outputs
    with as_model_errors():
        stored = _read(found, inputs, signature, find_custom_objects(custom_objects))
        stored.value_of = _after_init_ops(stored)
        selection, variables = Selection(stored, signature), []
        if Path(path) not in (found, found.parent if stored.kind == "SavedModel" else None):
            selection.notes.insert(0, f"model: {found}")
        if config is not None:
            if inputs or outputs:
                raise ModelError("a config names the inputs and outputs, so give one or the other")
            variables = _follow_config(selection, Path(config))
        else:
            selection.feed(inputs or ())
            selection.fetch(outputs or None)
        follows_signature = not outputs and config is None
        selection.add_missing_inputs(keeps_unused=follows_signature)
        model = _extract(selection, variables)
    if tables := table_names(model.pruned.graph_def):
        model.open_tables = functools.partial(open_tables, stored, tables)
    model.composites = selection.composites
    if follows_signature and model.signature is not None:
        model.structure = dict(selection.results) if stored.structure is None else stored.structure
    elif any(spec is not None for _, spec in selection.results):
        model.structure = [spec for _, spec in selection.results]
    return model


def _read(
    path: Path, inputs: Inputs | None, signature: str | None, custom_objects: dict[str, Any]
) -> Stored:
    if is_keras(path):
        return read_keras(path, custom_objects, inputs if isinstance(inputs, Mapping) else {})
    try:
        return read_stored(path, signature)
    except ModelError:
        if kind := foreign_kind(path):
            raise ModelError(f"{path} is {kind}") from None
        if not is_named_as_keras(path):
            raise
    require_data(path)
    raise ModelError(f"{path} is truncated or damaged, or is neither a zip archive nor HDF5")


def _after_init_ops(stored: Stored) -> Callable[[Any], np.ndarray | None]:
    """The variables' values, once we have evaluated what the init ops assign, and no more."""
    if not stored.init_ops:
        return stored.value_of
    restored, nodes = dataclasses.replace(stored, init_ops=()), by_name(stored.graph_def)
    needed = ancestors(nodes, [f"^{producer(name)}" for name in stored.init_ops])
    assignments = defaultdict(list)
    for name, node in nodes.items():
        if name in needed and node.op.startswith("Assign") and node.input:
            assignments[variable_key(nodes[producer(node.input[0])])].append(name)

    def value_of(node: Any) -> np.ndarray | None:
        if variable_key(node) not in assignments:
            return restored.value_of(node)
        return _assigned_value(restored, node, assignments[variable_key(node)])

    return value_of


def _assigned_value(stored: Stored, variable: Any, assignments: list[str]) -> np.ndarray:
    graph_def, dtype = stored.graph_def, attribute(variable, "dtype").type
    op, types = (
        ("ReadVariableOp", {"dtype": dtype})
        if variable.op == "VarHandleOp"
        else ("Identity", {"T": dtype})
    )
    name = free_name(by_name(graph_def), f"{variable.name}/initialised")
    graph_def.node.append(
        new_node(name, op, [variable.name, *(f"^{x}" for x in assignments)], **types)
    )
    selection = Selection(stored, None)
    selection.fetch([name])
    try:
        module, states = _extract(selection, []).compile()
        return np.array(InterpretedExecutable(module)(*(x.initial for x in states))[0])
    except (tf.errors.OpError, ExecutionError) as error:
        cause = getattr(error, "message", error)
        raise ModelError(f"cannot initialise the variable {variable.name!r}: {cause}") from None


def _follow_config(selection: Selection, path: Path) -> list[Any]:
    """Gives the variables that it lists."""
    config = read_proto(path, {Config: lambda proto: proto.fetch or proto.feed or proto.variable})

    def port(item: Any) -> Port:
        tensor = f"{item.id.node_name}:{item.id.output_index}"
        found = selection.port(tensor, {}, decode_dtype(item.type) if item.type else None)
        return dataclasses.replace(found, name=item.name or tensor)

    for feed in config.feed:
        found, sizes = port(feed), decode_shape(feed.shape)
        declared = None
        # To tfcompile, no shape means a scalar. The graph may know better.
        if sizes is not None and (
            feed.HasField("shape") or not selection.stored_shape(found.tensor)
        ):
            dtype = decode_dtype(feed.type) if feed.type else found.dtype
            declared = Shape(dtype, tuple(dims.new_size() if n is None else n for n in sizes))
        selection.add_input(found, declared, overrides=True)
    selection.outputs += map(port, config.fetch)
    if not config.fetch:
        raise ModelError(f"{path} names nothing to fetch")
    return list(config.variable)


def _extract(selection: Selection, listed: Sequence[Any]) -> Model:
    stored, inputs, outputs = selection.stored, list(selection.inputs), list(selection.outputs)
    specs = {item.node_name: _variable_spec(selection, item) for item in listed}
    feeds = {parse_endpoint(port.tensor): tf_spec(port) for port in inputs}
    pruned = prune(stored.graph_def, [*selection.roots, *(f"^{name}" for name in specs)], feeds)
    roots = [pruned.renamed(port.tensor) for port in outputs] + selection.roots[len(outputs) :]
    variables = Variables(pruned, roots)
    for item in listed:
        spec, name = specs[item.node_name], item.name or item.node_name
        first, last = variables.expose(item.node_name, spec, item.readonly)
        dtype = decode_dtype(spec.dtype.as_datatype_enum)
        inputs.append(Port(name, f"{first}:0", dtype, sizes_of(spec.shape)))
        outputs += [Port(name, f"{last}:0", dtype, None)] if last else []
    variables.finish(stored.value_of)
    model = Model(stored.kind, pruned, inputs, outputs, selection.targets)
    model.signatures, model.signature = list(stored.signatures), selection.signature
    model.notes, model.has_order = selection.notes, selection.has_order
    shapes = inferred_shapes(pruned.graph_def, [pruned.renamed(port.tensor) for port in outputs])
    model.outputs = [
        dataclasses.replace(port, shape=sizes_of(shape))
        for port, shape in zip(outputs, shapes, strict=True)
    ]
    return model


def _variable_spec(selection: Selection, item: Any) -> Any:
    known = {name: node for name, node in selection.nodes.items() if node.op in VARIABLE_OPS}
    if (node := known.get(item.node_name)) is None:
        raise unknown_name("variable", item.node_name, known)
    own = tf.TensorSpec(attribute(node, "shape").shape, attribute(node, "dtype").type)
    shape = item.shape if item.HasField("shape") else own.shape
    spec = tf.TensorSpec(shape, item.type or own.dtype)
    if not own.is_compatible_with(spec):
        raise ModelError(f"the variable {item.node_name!r} is {own}, which contradicts {spec}")
    return spec
