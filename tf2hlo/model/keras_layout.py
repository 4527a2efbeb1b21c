"""The three layouts of a saved Keras model: a zip archive, its folder, and HDF5."""

import contextlib
import json
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py

from tf2hlo.model.files import any_case, require_data

_SUFFIXES = (".keras", ".h5", ".hdf5")
_CONFIG, _METADATA, _WEIGHTS, _ASSETS = "config.json", "metadata.json", "model.weights.h5", "assets"


class Header(NamedTuple):
    is_keras2: bool
    config: Any


def is_keras(path: Path) -> bool:
    """By the content of what `locate` gave."""
    if not path.is_file():
        return path.is_dir()
    with contextlib.suppress(OSError, ValueError, zipfile.BadZipFile):
        if h5py.is_hdf5(path):
            return True
        with zipfile.ZipFile(path) as archive:
            return _CONFIG in archive.namelist()
    return False


def is_named_as_keras(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def read_header(path: Path) -> Header:
    """Raises a `ValueError` for what neither Keras can read."""
    if path.is_dir():
        require_data(any_case(path / _WEIGHTS))
        facts, config = (_json(x, any_case(path / x).read_bytes()) for x in (_METADATA, _CONFIG))
    elif h5py.is_hdf5(path):
        facts, config = _read_hdf5(path)
    else:
        with zipfile.ZipFile(path) as archive:
            facts, config = (_json(x, archive.read(x)) for x in (_METADATA, _CONFIG))
    version = os.fsdecode(facts.get("keras_version") or "").strip()
    if not re.match(r"[2-9]\.", version):
        writer = f"Keras {version} wrote it" if version else "it has no version, as before Keras 2"
        raise ValueError(
            f"{writer}, and only files of Keras 2 and 3 are read; load and save it with Keras 2.0"
        )
    return Header(version.startswith("2."), config)


def _read_hdf5(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    with h5py.File(path, "r") as file:
        facts = dict(file.attrs)
        if config := facts.get("model_config"):
            return facts, _json("model_config", config)
        if "layer_names" in facts or any(x in file for x in ("layers", "vars", "model_weights")):
            raise ValueError("it holds weights, but no model; save the whole model")
    raise ValueError("it is HDF5, but Keras did not write it")


def _json(name: str, text: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise ValueError(f"its {name} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(f"its {name} is not one that Keras wrote")
    return value


@contextlib.contextmanager
def as_keras_wants(path: Path, header: Header) -> Iterator[Path]:
    """The same model under another path, since Keras tells the layout from the name."""
    path = path.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        given = Path(scratch, "model")
        if not path.is_dir():
            given = given.with_suffix(".h5" if h5py.is_hdf5(path) else ".keras")
            given.symlink_to(path)
        elif header.is_keras2:  # It reads no folders.
            with zipfile.ZipFile(
                given := given.with_suffix(".keras"), "w", strict_timestamps=False
            ) as archive:
                archive.writestr(_CONFIG, json.dumps(header.config))
                for name, file in _members(path).items():
                    archive.write(file, name)
        else:
            for name, file in _members(path).items():
                (given / name).parent.mkdir(parents=True, exist_ok=True)
                (given / name).symlink_to(file)
            # In ASCII, since Keras reads it in the locale's encoding.
            (given / _CONFIG).write_text(json.dumps(header.config))
        yield given


def _members(folder: Path) -> dict[str, Path]:
    """All but the config, by their names in an archive. A stray file would pass for assets."""
    assets = any_case(folder / _ASSETS)
    members = {name: any_case(folder / name) for name in (_METADATA, _WEIGHTS)}
    files = filter(Path.is_file, assets.rglob("*"))
    return members | {f"{_ASSETS}/{file.relative_to(assets)}": file for file in files}
