"""The arrays to run a model on: from files, from a snapshot, or random."""

from __future__ import annotations

import argparse
import re
import tokenize
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tf2hlo.cli.console import UsageError, note
from tf2hlo.cli.source import Port, Source
from tf2hlo.xla.ir import dims, dtypes

_USER_DEFINED = 2


def input_arrays(source: Source, options: argparse.Namespace) -> list[np.ndarray]:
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
    sizes = {
        symbol: size
        for number, array in given.items()
        for declared, size in zip(ports[number].dims or (), array.shape, strict=False)
        if (symbol := dims.as_symbol(declared))
    }
    # A graph does not say which sizes are equal, but those on the same axis usually are.
    wanted: dict[int, int] = defaultdict(lambda: options.size)
    for number, array in given.items():
        pairs = enumerate(zip(ports[number].dims or (), array.shape, strict=False))
        wanted |= {axis: size for axis, (declared, size) in pairs if dims.symbols_of(declared)}
    rng = np.random.default_rng(options.seed)
    made = {
        number: _random(rng, port.dtype, _chosen_shape(port, sizes, wanted))
        for number, port in enumerate(ports)
        if number not in given
    }
    if made:
        described = (f"{ports[number].name}={array_text(x)}" for number, x in made.items())
        note(f"random data for {', '.join(described)}")
    return [array for _, array in sorted((given | made).items())]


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


def _chosen_shape(port: Port, sizes: dict[dims.Symbol, int], wanted: dict[int, int]) -> list[int]:
    """`wanted` has a size for each axis."""
    if port.dims is None:
        example = f"--input '{port.name}={dtypes.name(port.dtype)}[2,3]'"
        raise UsageError(f"the rank of {port.name!r} is unknown: pass --data, or {example}")
    for axis, size in enumerate(port.dims):
        for symbol in dims.symbols_of(size):
            sizes.setdefault(symbol, int(min(max(wanted[axis], symbol.lower), symbol.upper)))
    return [int(dims.bounds(dims.substitute(size, sizes))[0]) for size in port.dims]


def _random(rng: np.random.Generator, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    """Integers are 0 or 1, since they are often indices."""
    if dtypes.is_complex(dtype):
        return np.asarray(rng.standard_normal(shape) + 1j * rng.standard_normal(shape), dtype)
    values = rng.standard_normal(shape) if dtypes.is_float(dtype) else rng.integers(0, 2, shape)
    return np.asarray(values).astype(dtype)


def first_states(states: Sequence[tuple[str, np.ndarray, bool]]) -> list[np.ndarray]:
    rng = np.random.default_rng()
    return [
        np.frombuffer(rng.bytes(x.nbytes), x.dtype).reshape(x.shape) if entropy else x
        for _, x, entropy in states
    ]
