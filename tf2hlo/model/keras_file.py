"""A saved Keras model, traced for inference."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from tf2hlo.model.files import ModelError
from tf2hlo.model.keras2_file import code_in
from tf2hlo.model.keras_layout import as_keras_wants, read_header
from tf2hlo.model.nodes import by_name, new_node, variable_handle
from tf2hlo.model.stored import Stored
from tf2hlo.tf_internals import keras_files
from tf2hlo.tf_internals.eager import view_of_variable
from tf2hlo.tf_internals.graphs import tensor_info
from tf2hlo.xla.ir.shape import Shape


def read_keras(path: Path, objects: dict[str, Any], shapes: Mapping[str, Shape | None]) -> Stored:
    """`objects` are the user's own code. `shapes` serve if the model does not record its inputs."""
    try:
        header = read_header(path)
        if header.is_keras2:
            _refuse_code(header.config, objects)
        load = keras_files.load_keras2 if header.is_keras2 else keras_files.load_keras3
        with as_keras_wants(path, header) as renamed:
            model, inputs = load(renamed, objects)
        if inputs is None:
            specs, inputs = _declared_inputs(model, shapes)
        else:
            specs = {x.name: tf.TensorSpec(x.shape, x.dtype) for x in model.inputs}
        function = _trace(model, inputs, list(specs.values()), header.is_keras2)
    except Exception as error:  # Keras, zipfile and h5py raise many classes for a bad file.
        cause = keras_files.loading_error_cause(error)
        raise ModelError(f"cannot read the Keras model {path}: {cause}") from error
    signature = SignatureDef()
    for name, tensor in zip(specs, function.inputs, strict=False):
        signature.inputs[name].name = tensor.name
    tensors = iter(function.outputs)
    results = tf.nest.flatten(function.structured_outputs)
    for name, result in zip(_output_names(function), results, strict=True):
        parts = [next(tensors) for _ in tf.nest.flatten(result, expand_composites=True)]
        value = tf.nest.pack_sequence_as(result, parts, expand_composites=True)
        signature.outputs[name].CopyFrom(tensor_info(value))
    tables = _captured_tables(model, function)
    graph_def, values = _with_captures(function, tables)
    names = list(specs)
    return Stored(
        "Keras",
        graph_def,
        {"serving_default": signature},
        lambda node: values.get(node.name),
        structure=tf.nest.map_structure(tf.type_spec_from_value, function.structured_outputs),
        order={"inputs": names, "outputs": _output_names(function)},
        own_order=lambda _: () if _has_keys(inputs) else names,
        tables=tables,
    )


def _refuse_code(config: Any, objects: dict[str, Any]) -> None:
    """Keras 2's own safe mode covers little, so its config may name only layers and pure ops."""
    for name, can_be_supplied in code_in(config, keras_files.registered_in_keras2() | objects):
        if can_be_supplied:
            raise ValueError(keras_files.missing_code(name))
        raise ValueError(f"it holds code ({name}); {keras_files.ADVICE}")


def _has_keys(structure: Any) -> bool:
    """Keras sorts the entries of a dict, so their order is lost."""
    if isinstance(structure, Mapping):
        return len(structure) > 1 or any(map(_has_keys, structure.values()))
    return isinstance(structure, list | tuple) and any(map(_has_keys, structure))


def _declared_inputs(model: Any, shapes: Mapping[str, Shape | None]) -> tuple[dict[str, Any], Any]:
    """Of a subclass of `Model`, by name and as it nests them."""
    specs = {
        name: tf.TensorSpec([n if isinstance(n, int) else None for n in x.dims], x.dtype)
        for name, x in shapes.items()
        if x is not None and not x.is_tuple
    }
    if not specs or len(specs) < len(shapes):
        raise ValueError(
            "it does not record its inputs; give each a name and a shape, as in"
            " --input 'x=f32[?,10]', or with inputs= in load"
        )
    built_for = (model.get_build_config() or {}).get("input_shape")
    if isinstance(built_for, Mapping):
        if built_for.keys() != specs.keys():
            raise ValueError(f"its inputs are {sorted(built_for)}, not {sorted(specs)}")
        return dict(sorted(specs.items())), specs
    return specs, list(specs.values()) if len(specs) > 1 else next(iter(specs.values()))


def _trace(model: Any, structure: Any, specs: list[Any], is_keras2: bool) -> Any:
    def serve(*inputs: Any) -> Any:
        return model(tf.nest.pack_sequence_as(structure, inputs), training=False)

    saved = len(model.weights)
    # Keras 2 has AutoGraph convert the `if` and `while` of the user's own layers.
    function = tf.function(serve, autograph=is_keras2).get_concrete_function(*specs)
    if len(model.weights) > saved:
        raise ValueError("it was saved before it was built, so it lacks weights")
    return function


def _output_names(function: Any) -> list[str]:
    results = function.structured_outputs
    if isinstance(results, dict) and not any(map(tf.nest.is_nested, results.values())):
        return sorted(results)
    return [f"output_{place}" for place in range(len(tf.nest.flatten(results)))]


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
