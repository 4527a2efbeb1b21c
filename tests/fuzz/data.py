"""Random arrays, of the kinds that hide or show different faults."""

import math

import ml_dtypes
import numpy as np

from tf2hlo.xla.ir import dtypes

_SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0]
_PARTS = [0, 1, -2.5, np.inf, -np.inf, np.nan]
_COMPLEX = np.complex64([complex(real, imag) for real in _PARTS for imag in _PARTS])
COMPLEX_PAIRS = np.repeat(_COMPLEX, _COMPLEX.size), np.tile(_COMPLEX, _COMPLEX.size)
_PERIOD = 100_003  # A larger array repeats itself, which is quicker. No likely stride divides this.
_REALS = {
    "normal": lambda rng, count: rng.standard_normal(count),
    "quarters": lambda rng, count: rng.integers(-8, 9, count) / 4,  # They tie, and add exactly.
    "whole": lambda rng, count: rng.integers(rng.choice([-3, 0]), 4, count),
    "non-negative": lambda rng, count: rng.random(count),
    # Its roundings all lean one way, so a long sum drifts.
    "constant": lambda rng, count: np.full(count, rng.choice([0.1, 0.1, 0.7, 1 / 3, 1, -1.1])),
}
_MIXES = ["normal", "quarters"], ["whole"], ["non-negative"], ["constant"], ["constant", "whole"]
_SMALL_WEIGHTS, _LARGE_WEIGHTS = (8, 1, 1, 1, 1), (2, 1, 1, 4, 1)


class Data:
    """The arrays of one program, which are often all of one kind."""

    def __init__(self, stream, is_large):
        self.kinds = stream.choices(_MIXES, _LARGE_WEIGHTS if is_large else _SMALL_WEIGHTS)[0]
        self.zero_borders = stream.random() < 0.15
        self.extremes = stream.choice([None] * 7 + ["outlier", "outlier" if is_large else "many"])

    def favour_exact_sums(self, stream):
        """For a step whose sums are short, where drift is not the likely fault."""
        self.kinds = stream.choice([self.kinds, ["whole"], ["quarters"]])

    def array(self, stream, shape, dtype, tame=False):
        """A `tame` one has no extreme values."""
        rng, dtype, shape = np.random.default_rng(stream.getrandbits(64)), np.dtype(dtype), [*shape]
        kind, reals = dtypes.kind(dtype), _REALS[stream.choice(self.kinds)]
        count = min(math.prod(shape), _PERIOD)
        if kind == "p":
            values = rng.random(count) < stream.choice([0.1, 0.5, 0.5, 0.9])
        elif kind == "c":
            values = reals(rng, count) + 1j * reals(rng, count)
        elif kind == "f":
            values = reals(rng, count)
        else:
            values = rng.integers(max(dtypes.integer_range(dtype)[0], -3), 9, count)
        array = np.resize(values.astype(dtype), shape)
        if self.zero_borders and kind in "fc" and rng.random() < 0.7:
            _clear_borders(array, rng)
        if self.extremes and array.size and kind not in "pc" and not tame:
            self._add_extremes(array.reshape(-1), rng)
        return array

    def _add_extremes(self, flat, rng):
        if not dtypes.is_float(flat.dtype):
            lowest, highest = dtypes.integer_range(flat.dtype)
            extremes = [lowest, lowest + 1, highest - 1, highest]
        elif self.extremes == "outlier":
            huge = min(1e30, float(ml_dtypes.finfo(flat.dtype).max) / 64)
            extremes = [huge, -huge, min(huge, 1e6), np.nan]
        else:
            extremes = _SPECIAL
        count = rng.binomial(flat.size, 0.05) if self.extremes == "many" else int(flat.size > 1)
        flat[rng.integers(0, flat.size, count)] = rng.choice(np.array(extremes, flat.dtype), count)


def _clear_borders(array, rng):
    for axis, size in enumerate(array.shape):
        if size > 3 and rng.random() < 0.7:
            lines = np.moveaxis(array, axis, 0)
            lines[: rng.integers(size // 3 + 1)] = lines[size - rng.integers(size // 3 + 1) :] = 0
