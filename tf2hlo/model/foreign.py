"""What a file is, if it is healthy but not one that we read."""

import contextlib
import gzip
import json
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

_EXPORT = "give the SavedModel or the Keras file that it was made from"
_SAVED_MODEL_PARTS = ("keras_metadata.pb", "fingerprint.pb")
_MOST_JSON_BYTES = 1 << 26
# Formats whose libraries we do not have, by their marks and the offsets of those.
_MARKS = {
    (4, b"TFL3"): f"a TensorFlow Lite model; {_EXPORT}",
    (0, b"\x93NUMPY"): "a NumPy array, not a model",
    **{
        (0, bytes([0x80, protocol])): "a Python pickle, which holds code; save it with model.save"
        for protocol in range(2, 6)
    },
}


def foreign_kind(path: Path) -> str | None:
    """The end of a sentence that starts with "the file is"."""
    if not path.is_file():
        return None
    if path.name.lower() in _SAVED_MODEL_PARTS:
        return f"only a part of a SavedModel; name its folder, {path.parent}"
    if path.suffix.lower() == ".onnx":
        return f"an ONNX model; {_EXPORT}"
    for describe in (_zip, _tar, _gzip, _json, _marked):
        # Each library raises these for a file that is not of its kind.
        with contextlib.suppress(
            OSError,
            EOFError,
            ValueError,
            RecursionError,
            zipfile.BadZipFile,
            tarfile.TarError,
            zlib.error,
        ):
            if kind := describe(path):
                return kind
    return None


def _zip(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        names = {PurePosixPath(name.lower()).name for name in archive.namelist()}
    if "data.pkl" in names:
        return "a PyTorch file, not one of TensorFlow or Keras"
    if names and all(name.endswith(".npy") for name in names):
        return "a zip archive of NumPy arrays, not a model"
    is_saved_model = names & {"saved_model.pb", "saved_model.pbtxt"}
    return f"a zip archive{' of a SavedModel' if is_saved_model else ''}; unpack it first"


def _tar(path: Path) -> str | None:
    with tarfile.open(path) as archive:  # Zeros pass for an empty one.
        return "a tar archive; unpack it first" if archive.next() else None


def _gzip(path: Path) -> str | None:
    with gzip.open(path) as file:
        return "compressed with gzip; unpack it first" if file.read(1) else None


def _json(path: Path) -> str | None:
    value = json.loads(path.read_bytes()) if path.stat().st_size <= _MOST_JSON_BYTES else None
    if not isinstance(value, dict):
        return None
    if "modelTopology" in value:
        return f"a TensorFlow.js model; {_EXPORT}"
    if "class_name" in value:
        return "the JSON of a Keras model, without its weights; name the whole model, or save it"
    return "JSON, not a model"


def _marked(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(8)
    return next((kind for (at, mark), kind in _MARKS.items() if head.startswith(mark, at)), None)
