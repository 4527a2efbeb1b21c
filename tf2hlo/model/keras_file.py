"""A `.keras` or `.h5` file, traced for inference."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from tf2hlo.model.files import ModelError, require_data
from tf2hlo.model.keras2_file import HoldsCode, config_if_keras2, load_keras2
from tf2hlo.model.nodes import by_name, new_node, variable_handle
from tf2hlo.model.stored import Stored

SUFFIXES = (".keras", ".h5", ".hdf5")


def read_keras(path: Path) -> Stored:
    require_data(path)
    try:
        config = config_if_keras2(path)
        model, inputs = _load_keras3(path) if config is None else load_keras2(path, config)
        function = _trace(model, inputs)
    except Exception as error:  # Keras, zipfile and h5py raise many classes for a bad file.
        raise ModelError(f"cannot read the Keras model {path}: {_cause(error)}") from error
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


def _load_keras3(path: Path) -> tuple[Any, Any]:
    """The model, and its inputs as it nests them."""
    import keras
    from keras.src.saving.serialization_lib import SafeModeScope

    if keras.backend.backend() != "tensorflow":
        raise ValueError("reading it needs KERAS_BACKEND=tensorflow")
    with SafeModeScope(True):  # `enable_unsafe_deserialization` would override the argument.
        model = keras.saving.load_model(str(path.absolute()), compile=False, safe_mode=True)
    return model, getattr(getattr(model, "_functional", None) or model, "_inputs_struct", None)


def _has_keys(structure: Any) -> bool:
    """Keras sorts the entries of a dict, so their order is lost."""
    if isinstance(structure, Mapping):
        return len(structure) > 1 or any(map(_has_keys, structure.values()))
    return isinstance(structure, list | tuple) and any(map(_has_keys, structure))


def _cause(error: Exception) -> str:
    text, advice = str(error), "load it with Keras and use jit_compile"
    if isinstance(error, HoldsCode):
        return f"it holds code ({text}); {advice}"
    if "safe_mode" in text:
        return f"it holds code, as a Lambda layer does; {advice}"
    if custom := re.search(r"(?:Could not locate|Unknown) [a-z ]+:? ('[^']+')", text):
        return f"it needs the code of {custom[1]}, which is not part of Keras; {advice}"
    return text.rpartition("Exception encountered: ")[2].partition("Full object config")[0]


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
    tables = [x.lookup_table for x in model._flatten_layers() if hasattr(x, "lookup_table")]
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
                values[name] = np.asarray(variable.read_value_no_copy()._numpy())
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
