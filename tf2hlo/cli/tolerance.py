"""How far rounding may move each element of a result."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import ExecutionError

Change = Callable[[np.ndarray], np.ndarray]

_RELATIVE = {1: 0.25, 2: 2e-2, 4: 1e-3, 8: 1e-8}  # By the bytes in a real number.
_TRIALS, _SAFETY_FACTOR = 4, 4


def is_inexact(dtype: np.dtype) -> bool:
    return dtype in dtypes.BY_NAME.values() and dtypes.kind(dtype) in "fc"


def relative_tolerance(dtype: np.dtype, given: float | None) -> float:
    return _RELATIVE[dtypes.real_of(dtype).itemsize] if given is None else given


def widened(array: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return array.astype(np.complex128 if dtypes.is_complex(array.dtype) else np.float64)


def absolute_tolerance(want: np.ndarray, rtol: float, spread: np.ndarray | float) -> np.ndarray:
    """For each element. A sum that cancels has a `spread` in proportion to its terms."""
    wide = widened(want)
    largest = np.abs(wide[np.isfinite(wide)]).max(initial=0)
    # No jitter moves a saturated function, as in `1 + tanh(x)`, but its last bits may differ.
    least = rtol / 500 * min(largest, 1)
    # A jump, as of `floor`, says nothing about rounding.
    most = rtol / 10 * largest
    # TensorFlow flushes denormal numbers, so they all pass for zero.
    tiny = float(ml_dtypes.finfo(dtypes.real_of(want.dtype)).tiny)
    return np.asarray(np.maximum(np.clip(_SAFETY_FACTOR * spread, least, most), tiny))


def spreads(
    reference: Callable[[Change], Sequence[np.ndarray]],
    expected: Sequence[np.ndarray],
    rtol: float | None,
) -> list[np.ndarray]:
    """How far each element moves when `reference` jitters its inputs and weights."""
    rng = np.random.default_rng(0)
    amount = max(relative_tolerance(x.dtype, rtol) for x in expected if is_inexact(x.dtype)) / 10

    def jittered(x: np.ndarray) -> np.ndarray:
        if not is_inexact(x.dtype):
            return x
        step = max(amount, float(ml_dtypes.finfo(dtypes.real_of(x.dtype)).eps))
        factors = np.where(rng.integers(0, 2, x.shape, bool), 1 + step, 1 - step)
        return np.asarray(widened(x) * factors).astype(x.dtype)

    found = [np.zeros(x.shape) for x in expected]
    for _ in range(_TRIALS):
        # The model may refuse the changed data, which then excuses nothing.
        with contextlib.suppress(ValueError, ExecutionError), np.errstate(all="ignore"):
            for spread, want, moved in zip(found, expected, reference(jittered), strict=True):
                if is_inexact(want.dtype) and moved.shape == want.shape:
                    gap = np.abs(widened(moved) - widened(want))
                    np.maximum(spread, np.where(np.isfinite(gap), gap, 0), out=spread)
    return found
