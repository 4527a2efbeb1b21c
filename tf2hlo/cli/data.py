"""The arrays to run a model on: from files, from a snapshot, or random."""

from __future__ import annotations

import argparse
import contextlib
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf2hlo.cli.console import UsageError, describe, note
from tf2hlo.cli.random_data import random_arrays
from tf2hlo.cli.source import Port, Source
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.errors import ExecutionError

_USER_DEFINED = 2


class Data(NamedTuple):
    arrays: list[np.ndarray]
    random: list[str]  # The names of the inputs that got random ones.

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """For a call, whose failure may be the random data's fault."""
        try:
            yield
        except (ExecutionError, ValueError) as error:
            if not self.random:
                raise
            raise UsageError(
                f"{describe(error)}; if the random data for {', '.join(self.random)} does not suit"
                " the model, pass your own with --data"
            ) from error


def input_data(source: Source, options: argparse.Namespace) -> Data:
    ports, given = source.inputs, dict[int, np.ndarray]()
    for port in ports:
        if port.dtype not in dtypes.BY_NAME.values():
            raise UsageError(f"the input {port.name!r} is not numeric: feed a later tensor")
    entries = [entry for text in options.data for entry in _read(text)]
    named = [name for name, _ in entries if name is not None]
    if len(entries) > len(named) and len(ports) - len(named) > 1 and not source.has_order:
        names = ", ".join(port.name for port in ports)
        raise UsageError(
            f"the file's order of inputs is unknown or is not {names}, so name each array, as in"
            f" --data {ports[0].name}=FILE"
        )
    for name, array in sorted(entries, key=lambda x: x[0] is None and not source.has_order):
        number = _place(name, ports, given)
        given[number] = _fitted(array, ports[number])
    given = dict(enumerate(source.recorded_inputs)) | given
    made = random_arrays(source, given, options.seed, options.size)
    if made:
        described = (f"{ports[number].name}={array_text(x)}" for number, x in made.items())
        note(f"random data for {', '.join(described)}")
    arrays = [array for _, array in sorted((given | made).items())]
    return Data(arrays, [ports[number].name for number in made])


def array_text(array: np.ndarray) -> str:
    return Port("", array.dtype, array.shape).shape_text


def _read(text: str) -> Iterator[tuple[str | None, np.ndarray]]:
    """Arrays, each with the name of its input if it has one. Pickles are never loaded."""
    name, path = (None, text) if "=" not in text or Path(text).exists() else text.split("=", 1)
    with open(path, "rb") as file:
        if file.peek().startswith(b"version https://git-lfs"):
            raise UsageError(f"{path} is a Git LFS pointer, not the data; run `git lfs pull`")
        try:
            loaded = np.load(file)
            arrays = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, tokenize.TokenError):
            raise UsageError(f"{path} is not a whole .npy or .npz file of numbers") from None
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise UsageError(f"{path} is an archive, but not an .npz file")
    if name and len(arrays) != 1:
        raise UsageError(f"{path} holds {len(arrays)} arrays, and the input {name!r} takes one")
    for key, array in arrays.items():
        yield name or (None if re.fullmatch(r"arr_\d+", key) else key), array


def _place(name: str | None, ports: Sequence[Port], taken: dict[int, np.ndarray]) -> int:
    named = [
        number
        for number, port in enumerate(ports)
        if name is None or port.name.removesuffix(":0") == name.removesuffix(":0")
    ]
    if free := [number for number in named if number not in taken]:
        return free[0]
    inputs = ", ".join(port.name for port in ports) or "none"
    if name is None:
        raise UsageError(f"the data has more arrays than the model has inputs ({inputs})")
    if named:
        raise UsageError(f"the data gives the input {name!r} twice")
    raise UsageError(f"the data names {name!r}, but the inputs are: {inputs}")


def _fitted(array: np.ndarray, port: Port) -> np.ndarray:
    if array.dtype.kind == "V":
        array = _typed(array, port)
    fits = port.dims is None or (
        array.ndim == len(port.dims)
        and all(
            dims.bounds(declared)[0] <= size <= dims.bounds(declared)[1]
            for declared, size in zip(port.dims, array.shape, strict=True)
        )
    )
    if not fits:
        shape = list(array.shape)
        raise UsageError(f"the input {port.name!r} is {port.shape_text}, but its data is {shape}")
    if array.dtype == port.dtype:
        return np.asarray(array, order="C")
    kinds = "biufc" if dtypes.is_complex(port.dtype) else "biuf"
    with np.errstate(all="ignore"):
        converted = array.astype(port.dtype, order="C") if array.dtype.kind in kinds else None
    is_exact = dtypes.kind(port.dtype) in "psu"
    if converted is None or (is_exact and not np.array_equal(converted, array)):
        cause = f"cannot hold the values of its {array.dtype} data"
        raise UsageError(f"the input {port.name!r} is {port.shape_text}, and {cause}")
    note(f"the data for {port.name} is converted from {array.dtype} to {port.dtype}")
    return converted


def _typed(array: np.ndarray, port: Port) -> np.ndarray:
    """NumPy saves the types that it lacks as bare bytes. Only bfloat16 has two of them."""
    if array.dtype == "V2" and port.dtype == dtypes.BF16:
        return array.view(port.dtype)
    raise UsageError(
        f"the input {port.name!r} is {port.shape_text}, but its data is {array.dtype}, which is how"
        " NumPy saves bfloat16 and other types that it lacks; save it as float32"
    )


def as_saved(array: np.ndarray) -> np.ndarray:
    """The same values, in a type that an .npy file can name."""
    if array.dtype.isbuiltin != _USER_DEFINED:
        return array
    return array.astype({"f": np.float32, "s": np.int8, "u": np.uint8}[dtypes.kind(array.dtype)])


def first_states(states: Sequence[tuple[str, np.ndarray, bool]]) -> list[np.ndarray]:
    rng = np.random.default_rng()
    return [
        np.frombuffer(rng.bytes(x.nbytes), x.dtype).reshape(x.shape) if entropy else x
        for _, x, entropy in states
    ]
