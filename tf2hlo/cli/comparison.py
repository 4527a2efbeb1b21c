"""How far an array is from the one expected."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tf2hlo.cli.data import array_text
from tf2hlo.cli.tolerance import absolute_tolerance, is_inexact, relative_tolerance, widened

_WORST = 5


@dataclass
class Comparison:
    name: str
    shape: str
    expected_shape: str
    elements: int = 0
    mismatches: int = 0
    largest_difference: float = 0  # Among the finite ones.
    worst: list[dict[str, Any]] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return self.shape == self.expected_shape and not self.mismatches


def compare(
    name: str,
    got: np.ndarray,
    want: np.ndarray,
    rtol: float | None,
    atol: float | None,
    spread: np.ndarray | float = 0,
) -> Comparison:
    """Integers must be equal, and so must the places of NaNs and infinities."""
    want = np.asarray(want)
    result = Comparison(name, array_text(got), array_text(want), want.size)
    if not result.agrees:
        return result
    with np.errstate(all="ignore"):
        a, b = widened(got).ravel(), widened(want).ravel()
        difference = np.abs(a - b)
        if is_inexact(want.dtype):
            rtol = relative_tolerance(want.dtype, rtol)
            room = absolute_tolerance(want, rtol, spread).ravel() if atol is None else atol
            wrong = np.flatnonzero(~np.isclose(a, b, rtol, room, equal_nan=True))
        else:
            wrong = np.flatnonzero(got != want)
    result.mismatches = len(wrong)
    result.largest_difference = float(difference[np.isfinite(difference)].max(initial=0))
    order = np.argsort(-np.nan_to_num(difference[wrong], nan=np.inf), kind="stable")
    for place in wrong[order[:_WORST]]:
        index = [int(i) for i in np.unravel_index(place, want.shape)]
        values = {"value": str(got.flat[place]), "expected": str(want.flat[place])}
        result.worst.append({"index": index, **values})
    return result
