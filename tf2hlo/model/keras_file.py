"""A `.keras` or `.h5` file, traced for inference."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from tf2hlo.model.files import ModelError, require_data
from tf2hlo.model.keras2_file import code_in, config_if_keras2
from tf2hlo.model.nodes import by_name, new_node, variable_handle
from tf2hlo.model.stored import Stored
from tf2hlo.tf_internals import keras_files
from tf2hlo.tf_internals.eager import view_of_variable

SUFFIXES = (".keras", ".h5", ".hdf5")


def read_keras(path: Path) -> Stored:
    require_data(path)
    try:
        config = config_if_keras2(path)
        # Keras 2's own safe mode covers little, so its config may name only layers and pure ops.
        if code := next(code_in(config), None):
            raise ValueError(f"it holds code ({code}); {keras_files.ADVICE}")
        load = keras_files.load_keras3 if config is None else keras_files.load_keras2
        model, inputs = load(path)
        function = _trace(model, inputs)
    except Exception as error:  # Keras, zipfile and h5py raise many classes for a bad file.
        cause = keras_files.loading_error_cause(error)
        raise ModelError(f"cannot read the Keras model {path}: {cause}") from error
    signature = SignatureDef()
    for given, tensor in zip(model.inputs, function.inputs, strict=False):
        signature.inputs[given.name].name = tensor.name
    for name, tensor in zip(_output_names(function), function.outputs, strict=True):
        signature.outputs[name].name = tensor.name
    tables = _captured_tables(model, function)
    graph_def, values = _with_captures(function, tables)
    names = [given.name for given in model.inputs]
    return Stored(
        "Keras",
        graph_def,
        {"serving_default": signature},
        lambda node: values.get(node.name),
        structure=tf.nest.map_structure(lambda _: 0, function.structured_outputs),
        order={"inputs": names, "outputs": _output_names(function)},
        own_order=lambda _: () if _has_keys(inputs) else names,
        tables=tables,
    )


def _has_keys(structure: Any) -> bool:
    """Keras sorts the entries of a dict, so their order is lost."""
    if isinstance(structure, Mapping):
        return len(structure) > 1 or any(map(_has_keys, structure.values()))
    return isinstance(structure, list | tuple) and any(map(_has_keys, structure))


def _trace(model: Any, structure: Any) -> Any:
    if structure is None:
        raise ValueError("it does not record its inputs; export it as a SavedModel")

    def serve(*inputs: Any) -> Any:
        return model(tf.nest.pack_sequence_as(structure, inputs), training=False)

    specs = [tf.TensorSpec(x.shape, x.dtype) for x in model.inputs]
    return tf.function(serve, autograph=False).get_concrete_function(*specs)


def _output_names(function: Any) -> list[str]:
    results = function.structured_outputs
    if isinstance(results, dict) and not any(map(tf.nest.is_nested, results.values())):
        return sorted(results)
    return [f"output_{place}" for place in range(len(function.outputs))]


def _captured_tables(model: Any, function: Any) -> dict[str, Any]:
    tables = keras_files.lookup_tables(model)
    by_handle = {id(x.resource_handle): x for x in tables if hasattr(x, "resource_handle")}
    captures = function.graph.captures
    return {inside.op.name: by_handle[id(x)] for x, inside in captures if id(x) in by_handle}


def _with_captures(function: Any, tables: dict[str, Any]) -> tuple[Any, dict[str, np.ndarray]]:
    """The graph, in which what it captured has become variables, tables and constants."""
    graph_def, values = function.graph.as_graph_def(), {}
    nodes = by_name(graph_def)
    variables = {id(variable.handle): variable for variable in function.graph.variables}
    for outside, inside in function.graph.captures:
        name = inside.op.name
        if outside.dtype == tf.resource:
            if (variable := variables.get(id(outside))) is not None:
                values[name] = view_of_variable(variable)
                dtype = variable.dtype.as_datatype_enum
                nodes[name].CopyFrom(variable_handle(name, dtype, variable.shape))
            elif (table := tables.get(name)) is not None:
                keys, items = table.key_dtype.as_datatype_enum, table.value_dtype.as_datatype_enum
                nodes[name].CopyFrom(
                    new_node(name, "HashTableV2", key_dtype=keys, value_dtype=items)
                )
            else:
                raise ModelError("the model uses a resource that is no variable and no table")
        elif inside.op.type == "Placeholder":
            nodes[name].CopyFrom(new_node(name, "Const", dtype=outside.dtype.as_datatype_enum))
            nodes[name].attr["value"].tensor.CopyFrom(tf.make_tensor_proto(outside))
    return graph_def, values
