"""How far rounding may move each element of one operation, and runs in which it does so."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from tf2hlo.xla.ir import dtypes

# Each error is half of what the judge allows. Those of sums are shares of their terms' magnitudes.
_SUM_ERRORS = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 5e-6, "float64": 2e-10}
_HIGH_PRECISION_ERROR = 3e-5
_TF32_ERROR = 2**-11  # Each of two factors is rounded by as much.
_TILE_REACH = 5  # Winograd's widest tile reads six pixels.
_OFF_THE_GRID = 1e30


def is_inexact(dtype):
    return dtypes.kind(np.dtype(dtype)) in "fc"


def widened(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def smallest_kept(dtype):
    """Smaller numbers may be flushed to zero. Those of float16 are computed as normal ones."""
    limits = ml_dtypes.finfo(dtype)
    return float(limits.smallest_subnormal if dtype == np.float16 else limits.tiny)


def magnitudes(array):
    sizes = np.abs(widened(array))
    return np.where(np.isfinite(sizes), sizes, 0)


class Bounds(NamedTuple):
    """`own` is the reference's result, and `exact` is that in float64."""

    own: np.ndarray
    exact: np.ndarray
    error: np.ndarray
    has_free_zeros: bool = False  # Their signs are open.
    may_overflow: np.ndarray | bool = False  # In some order, though the terms cancel.


def function_bounds(own, exact, terms=None):
    """A few last places of a function's result, or of the `terms` that cancel in it."""
    if own.dtype.kind == "c":  # Each part is a sum.
        return sum_bounds(own, exact, magnitudes(exact) if terms is None else terms)
    sizes, epsilon = magnitudes(exact), float(ml_dtypes.finfo(own.dtype).eps)
    error = (sizes if terms is None else terms) * epsilon * (4 if own.itemsize > 2 else 1)
    is_flushed = sizes < smallest_kept(own.dtype)
    return Bounds(own, exact, np.where(is_flushed, np.maximum(sizes, error), error))


def sum_bounds(own, exact, terms, is_exact=False, accumulator=None):
    """`terms` is the sum of the magnitudes of each element's terms."""
    share = _SUM_ERRORS[dtypes.real_of(accumulator or own.dtype).name]
    overflows = terms > float(ml_dtypes.finfo(accumulator or own.dtype).max)
    cancels = ~(np.isfinite(exact) & (np.abs(exact) >= 0.999 * terms))
    error = np.where(is_exact | ~np.isfinite(terms), 0, share * terms)
    return Bounds(own, exact, error, True, overflows & cancels)


def linear_bounds(own, add_up, operands, accumulator=None, has_fractions=False):
    """For sums of elements, or of products of two. `add_up` computes them in float64.

    Whole numbers and quarters add exactly in any order while the accumulator has digits to spare,
    unless the operation `has_fractions` of its own, as a mean does.
    """
    operands = list(map(widened, operands))
    sizes = list(map(magnitudes, operands))
    exact, terms = add_up(*operands), np.abs(add_up(*sizes))
    if has_fractions:
        return sum_bounds(own, exact, terms, False, accumulator)
    finite = [np.where(np.isfinite(x), x, 0) for x in operands]
    unit = 1 if all(np.array_equal(x, np.rint(x)) for x in finite) else 1 / 16
    on_grid, grid_terms = [4 * x == np.rint(4 * x) for x in finite], terms
    if not all(x.all() for x in on_grid):
        marked = (np.where(x, y, _OFF_THE_GRID) for x, y in zip(on_grid, sizes, strict=True))
        grid_terms = np.abs(add_up(*marked))
    is_exact = grid_terms * float(ml_dtypes.finfo(accumulator or own.dtype).eps) <= unit
    return sum_bounds(own, exact, terms, is_exact, accumulator)


def inexact_product_error(precision, backend="cpu"):
    """What a precision may cost a float32 product, or None."""
    if backend.startswith("gpu"):
        return None if precision == "highest" else _TF32_ERROR
    return _HIGH_PRECISION_ERROR if precision == "high" else None


def high_precision_bounds(own, add_up, operands, error, spatial_axes=()):
    """A float32 product is never exact then, and a convolution's error spreads over a tile."""
    exact, terms = add_up(*map(widened, operands)), add_up(*map(magnitudes, operands))
    for axis in spatial_axes:
        lines = np.moveaxis(terms, axis, 0)
        for _ in range(_TILE_REACH):
            lines[1:] = np.maximum(lines[1:], lines[:-1])
            lines[:-1] = np.maximum(lines[:-1], lines[1:])
    bounds = sum_bounds(own, exact, terms)
    return bounds._replace(error=terms * error)


class Disturbance:
    """One run of the reference. The first has exact sums, and the third the reference's own."""

    _FIRST_WAYS = ("exact", "up", "own", "down", "snap")

    def __init__(self, trial):
        self.rng = np.random.default_rng(trial)
        self.is_random = trial >= len(self._FIRST_WAYS)
        if not self.is_random:
            self._ways = [self._FIRST_WAYS[trial]]
        else:
            self._ways = [["noise"], ["noise", "snap"], ["noise", *self._FIRST_WAYS]][trial % 3]

    def __call__(self, bounds):
        way, dtype = self._ways[self.rng.integers(len(self._ways))], bounds.own.dtype
        if way == "own":
            return bounds.own
        exact, error = bounds.exact, bounds.error
        if self.is_random:
            error = error * self.rng.choice([1, 1, 1, 1 / 4, 1 / 8, 1 / 32])
            # Large terms that cancel leave either their own rounding, or some of the small terms.
            some = np.minimum(error, magnitudes(exact) * self.rng.random(exact.shape))
            error = np.where(self._coins(exact.shape), some, error)
        if dtype.kind == "c":
            moved = np.empty(exact.shape, exact.dtype)
            moved.real, moved.imag = (self._move(way, x, error) for x in (exact.real, exact.imag))
        else:
            moved = self._move(way, exact, error)
        if self.is_random and np.any(bounds.may_overflow):
            ends = self.rng.choice([np.inf, -np.inf, np.nan], moved.shape)
            moved = np.where(bounds.may_overflow & self._coins(moved.shape), ends, moved)
        return self.with_free_signs(np.asarray(moved).astype(dtype), of_zeros=bounds.has_free_zeros)

    def _coins(self, shape):
        return self.rng.integers(0, 2, shape, bool)

    def _move(self, way, values, error):
        if way == "snap":
            # The reference may just miss a round number, or keep two equal values apart.
            step = np.ldexp(1.0, np.frexp(error)[1])
            moved = np.rint(values / step) * step
        elif way == "noise":
            moved = values + np.where(self._coins(values.shape), error, -error)
        else:
            moved = values + error * {"exact": 0, "up": 1, "down": -1}[way]
        return np.where((error > 0) & np.isfinite(moved), moved, values)

    def with_free_signs(self, array, of_zeros):
        """Varies the signs of NaNs, and which part of a complex infinity is NaN."""
        if not self.is_random:
            return array
        if is_complex := array.dtype.kind == "c":
            other = array.dtype.type(complex(*self.rng.choice([np.inf, np.nan], 2)))
            array = np.where(np.isfinite(array), array, other)
        is_free = np.isnan(array) | ((array == 0) & (of_zeros or is_complex))
        if not is_free.any():
            return array
        is_negative = self.rng.random(array.shape) < self.rng.uniform(-0.5, 1.5)
        return np.where(is_free & (np.signbit(array.real) != is_negative), -array, array)


class Memo:
    """Keeps each node's last result, since a run starts as the one before it did."""

    def __init__(self):
        self._last = {}

    def __call__(self, node, operands, compute):
        before, result = self._last.get(node, (None, None))
        if before is None or any(a is not b for a, b in zip(before, operands, strict=True)):
            self._last[node] = operands, (result := compute())
        return result
