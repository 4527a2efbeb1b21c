"""Random arrays that a model is likely to accept."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tf2hlo.cli.console import UsageError
from tf2hlo.cli.source import Port, Ragged, Source, Sparse
from tf2hlo.xla.ir import dims, dtypes

_ELEMENTS_PER_ROW = 3  # Of a ragged or a sparse tensor, on average.


def random_arrays(
    source: Source, given: Mapping[int, np.ndarray], seed: int, size: int
) -> dict[int, np.ndarray]:
    """For the inputs that are not given, by their places."""
    sizes, made = _Sizes(source.inputs, given, size), dict[int, np.ndarray]()
    for layout in source.layouts:
        if given.keys().isdisjoint(layout.places):
            # Each starts afresh, since ids and their weights must have the same layout.
            rng = np.random.default_rng(seed)
            if isinstance(layout, Ragged):
                made |= _row_splits(layout, sizes, rng)
            else:
                made |= _positions(layout, sizes, rng)
    rng, indices = np.random.default_rng(seed), source.index_inputs()
    return {
        place: np.asarray(made[place], port.dtype)
        if place in made
        else _values(rng, port.dtype, sizes.shape(place), place in indices)
        for place, port in enumerate(source.inputs)
        if place not in given
    }


class _Sizes:
    """Chooses each run-time size once."""

    def __init__(self, ports: Sequence[Port], given: Mapping[int, np.ndarray], size: int) -> None:
        self._ports, self._chosen = ports, dict[dims.Symbol, int]()
        # A graph does not say which sizes are equal, but those on the same axis usually are.
        self.usual: dict[int, int] = defaultdict(lambda: size)
        for place, array in given.items():
            for axis, (declared, actual) in enumerate(
                zip(ports[place].dims or (), array.shape, strict=False)
            ):
                if symbol := dims.as_symbol(declared):
                    self._chosen[symbol] = actual
                if dims.symbols_of(declared):
                    self.usual[axis] = actual

    def shape(self, place: int, wanted: Sequence[int] = ()) -> list[int]:
        """The first axes are as near to `wanted` as the input allows."""
        port = self._ports[place]
        if port.dims is None:
            example = f"--input '{port.name}={dtypes.name(port.dtype)}[2,3]'"
            raise UsageError(f"the rank of {port.name!r} is unknown: pass --data, or {example}")
        for axis, size in enumerate(port.dims):
            count = wanted[axis] if axis < len(wanted) else self.usual[axis]
            for symbol in dims.symbols_of(size):
                self._chosen.setdefault(symbol, int(min(max(count, symbol.lower), symbol.upper)))
        return [int(dims.bounds(dims.substitute(size, self._chosen))[0]) for size in port.dims]

    def length(self, place: int | None, wanted: int) -> int:
        """Of the first axis of a part, which may not be fed."""
        return wanted if place is None else next(iter(self.shape(place, [wanted])), wanted)


def _row_splits(layout: Ragged, sizes: _Sizes, rng: np.random.Generator) -> dict[int, np.ndarray]:
    values, *splits = layout.places
    batch, *widths = layout.dims or [None] * len(layout.places)
    made, rows = {}, sizes.usual[0] if batch is None else batch
    rows = max(sizes.length(splits[0], rows + 1) - 1, 0)
    for depth, (place, width) in enumerate(zip(splits, widths, strict=False), 1):
        extra = depth < len(splits)  # Row splits are one more than their rows.
        wanted = rows * (_ELEMENTS_PER_ROW if width is None else width)
        count = max(sizes.length(splits[depth] if extra else values, wanted + extra) - extra, 0)
        if place is not None:
            made[place] = np.arange(rows + 1) * count // max(rows, 1)
            if width is None:
                made[place][1:-1] = np.sort(rng.integers(0, count + 1, max(rows - 1, 0)))
        rows = count
    return made


def _positions(layout: Sparse, sizes: _Sizes, rng: np.random.Generator) -> dict[int, np.ndarray]:
    """The indices, unique and in order, and the dense shape."""
    indices, values, dense_shape = layout.places
    known = layout.dims or [None] * sizes.length(dense_shape, 2)
    shape = [sizes.usual[axis] if size is None else size for axis, size in enumerate(known)]
    total = min(math.prod(shape), np.iinfo(np.int64).max)
    count = sizes.length(values, min(_ELEMENTS_PER_ROW * math.prod(shape[:1]), total))
    if indices is not None:
        count, *_ = sizes.shape(indices, [count, len(shape)])
    flat = np.sort(rng.choice(total, count, replace=count > total))
    columns = []
    for size in reversed(shape):
        flat, column = np.divmod(flat, max(size, 1))
        columns.append(column)
    made = {indices: np.stack(columns[::-1], 1), dense_shape: np.array(shape)}
    return {place: array for place, array in made.items() if place is not None}


def _values(
    rng: np.random.Generator, dtype: np.dtype, shape: list[int], are_indices: bool
) -> np.ndarray:
    """Integers are 0 or 1, since they are often indices."""
    if dtypes.is_complex(dtype):
        return np.asarray(rng.standard_normal(shape) + 1j * rng.standard_normal(shape), dtype)
    is_normal = dtypes.is_float(dtype) and not are_indices
    values = rng.standard_normal(shape) if is_normal else rng.integers(0, 2, shape)
    return np.asarray(values).astype(dtype)
