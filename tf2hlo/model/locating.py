"""From the path that a user gives to the file, or the Keras folder, that holds the model."""

import re
from pathlib import Path

from tf2hlo.model.files import ModelError, any_case

_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta", ".keras", ".h5", ".hdf5")
_KERAS_PARTS = ("config.json", "model.weights.h5")
_CHECKPOINT_PART = re.compile(r"(.+)\.(index|data-\d+-of-\d+)", re.IGNORECASE)
_MOST_NAMED = 4


def locate(path: Path) -> Path:
    if path.is_dir():
        return _model_of(path) or _only_model_in(path)
    if not path.exists():  # A Saver names a checkpoint by the prefix of its files.
        return _graph_of_checkpoint(path) or path
    if part := _CHECKPOINT_PART.fullmatch(path.name):
        return _graph_of_checkpoint(path.with_name(part[1])) or path
    if path.name.lower() in _KERAS_PARTS and _model_of(path.parent) == path.parent:
        return path.parent
    return path


def _model_of(folder: Path) -> Path | None:
    """Where the folder itself is a SavedModel or a Keras model."""
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if (file := any_case(folder / name)).is_file():
            return file
    is_keras = all(any_case(folder / x).is_file() for x in _KERAS_PARTS)
    return folder if is_keras else None


def _only_model_in(folder: Path) -> Path:
    """As unpacking an archive, training and TensorFlow Serving leave them."""
    try:
        children = sorted(x for x in folder.iterdir() if not x.name.startswith("."))
        found = [
            x
            for x in children
            if (_model_of(x) if x.is_dir() else x.suffix.lower() in _MODEL_SUFFIXES)
        ]
    except OSError as error:
        raise ModelError(f"cannot read {error.filename}: {error.strerror}") from None
    if len(found) == 1:
        return locate(found[0])
    if found:
        names = ", ".join(["..."] * (len(found) > _MOST_NAMED) + [*map(str, found[-_MOST_NAMED:])])
        raise ModelError(f"{folder} is a folder with {len(found)} models; name one: {names}")
    if any(x.suffix.lower() == ".index" for x in children):
        raise _no_graph(folder)
    raise ModelError(f"{folder} is a folder with no saved_model.pb, and no other model")


def _graph_of_checkpoint(prefix: Path) -> Path | None:
    if (meta := any_case(Path(f"{prefix}.meta"))).is_file():
        return meta
    if any_case(Path(f"{prefix}.index")).is_file():
        raise _no_graph(prefix)
    return None


def _no_graph(path: Path) -> ModelError:
    return ModelError(
        f"{path} is a checkpoint with no .meta file, so it has weights but no graph;"
        " name the SavedModel that it belongs to, or export one"
    )
