"""Loading a Keras file. Each Keras is imported only for a file of its own."""

import re
from pathlib import Path
from typing import Any

from tf2hlo.tf_internals.version import version_checked

ADVICE = "load it with Keras and use jit_compile"


def load_keras3(path: Path) -> tuple[Any, Any]:
    """The model, and its inputs as it nests them. It runs no code from the file."""
    import keras

    if keras.backend.backend() != "tensorflow":
        raise ValueError("reading it needs KERAS_BACKEND=tensorflow")
    with version_checked("keras"):
        from keras.src.saving.serialization_lib import SafeModeScope

        with SafeModeScope(True):  # `enable_unsafe_deserialization` would override the argument.
            model = keras.saving.load_model(str(path.absolute()), compile=False, safe_mode=True)
        functional = model._functional if isinstance(model, keras.Sequential) else model
        return model, functional._inputs_struct if isinstance(functional, keras.Function) else None


def load_keras2(path: Path) -> tuple[Any, Any]:
    """The model, and its inputs as it nests them. The caller has checked the file for code."""
    import tf_keras

    model = tf_keras.models.load_model(str(path.absolute()), compile=False)
    with version_checked("tf_keras"):
        return model, model._nested_inputs if model._is_graph_network else None


@version_checked("keras")
def lookup_tables(model: Any) -> list[Any]:
    """Those of its layers, however deep."""
    return [x.lookup_table for x in model._flatten_layers() if hasattr(x, "lookup_table")]


def loading_error_cause(error: Exception) -> str:
    """Keras raises the same classes for every cause, with the whole config in the text."""
    text = str(error)
    if "safe_mode" in text:
        return f"it holds code, as a Lambda layer does; {ADVICE}"
    if custom := re.search(r"(?:Could not locate|Unknown) [a-z ]+:? ('[^']+')", text):
        return f"it needs the code of {custom[1]}, which is not part of Keras; {ADVICE}"
    return text.rpartition("Exception encountered: ")[2].partition("Full object config")[0]
