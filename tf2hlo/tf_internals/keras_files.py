"""Loading a Keras file. Each Keras is imported only for a file of its own."""

import re
from pathlib import Path
from typing import Any

from tf2hlo.tf_internals.version import patched, version_checked

ADVICE = "load it with Keras and use jit_compile"


def load_keras3(path: Path, objects: dict[str, Any]) -> tuple[Any, Any]:
    """The model, and its inputs as it nests them. It runs no code from the file."""
    import keras

    if keras.backend.backend() != "tensorflow":
        raise ValueError("reading it needs KERAS_BACKEND=tensorflow")
    with version_checked("keras"):
        from keras.src.saving.serialization_lib import SafeModeScope

        with SafeModeScope(True):  # `enable_unsafe_deserialization` would override the argument.
            model = keras.saving.load_model(str(path), objects, compile=False, safe_mode=True)
        functional = model._functional if isinstance(model, keras.Sequential) else model
        return model, functional._inputs_struct if isinstance(functional, keras.Function) else None


def registered_in_keras2() -> dict[str, Any]:
    """By `register_keras_serializable`, or by a `custom_object_scope` that is open."""
    import tf_keras

    with version_checked("tf_keras"):
        from tf_keras.src.saving.object_registration import _THREAD_LOCAL_CUSTOM_OBJECTS

        return {**vars(_THREAD_LOCAL_CUSTOM_OBJECTS), **tf_keras.saving.get_custom_objects()}


def load_keras2(path: Path, objects: dict[str, Any]) -> tuple[Any, Any]:
    """The model, and its inputs as it nests them. The caller has checked the file for code."""
    import tf_keras

    with version_checked("tf_keras"):
        from tf_keras.src.saving.legacy import serialization

        usual = serialization.deserialize_keras_object

        def deserialize(identifier: Any, *arguments: Any, **options: Any) -> Any:
            """Since 2.13, it writes a function to HDF5 in a form that it cannot read back."""
            if isinstance(identifier, dict) and identifier.get("class_name") == "function":
                identifier = identifier["config"]
            return usual(identifier, *arguments, **options)

    with patched(serialization, deserialize_keras_object=deserialize):
        model = tf_keras.models.load_model(str(path), objects, compile=False)
    with version_checked("tf_keras"):
        return model, model._nested_inputs if model._is_graph_network else None


@version_checked("keras")
def lookup_tables(model: Any) -> list[Any]:
    """Those of its layers, however deep."""
    return [x.lookup_table for x in model._flatten_layers() if hasattr(x, "lookup_table")]


def missing_code(name: str) -> str:
    return (
        f"it needs the code of {name!r}, which is not part of Keras; name the Python module that"
        " defines it with --custom-objects, or with custom_objects= in load"
    )


def loading_error_cause(error: Exception) -> str:
    """Keras raises the same classes for every cause, with the whole config in the text."""
    converted = getattr(error, "ag_error_metadata", None)  # AutoGraph adds a traceback.
    text = converted.cause_message if converted else str(error)
    text = re.sub(r"\x1b\[\d+m", "", text)  # Keras 3 prints a cause in bold.
    if "safe_mode" in text:
        return f"it holds code, as a Lambda layer does; {ADVICE}"
    if custom := re.search(r"(?:Could not locate|Unknown) [a-z ]+:? '([^']+)'", text):
        return missing_code(custom[1])
    return text.rpartition("Exception encountered: ")[2].partition("Full object config")[0]
