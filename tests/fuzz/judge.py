"""Decides, element by element, whether results are the reference's up to rounding."""

import itertools
import time

import ml_dtypes
import numpy as np

from tests.fuzz.cases import Outcome
from tests.fuzz.disturbance import Disturbance, is_inexact, smallest_kept, widened

_TRIALS = 48
# Where elements jump, as in a sort, each does so in few of the trials. That result gets more.
_MOST_TRIALS, _JUMP = 1000, 1e-2
_MOST_SECONDS = 20  # Of CPU time, so that a mismatch is not reported as a hang.


def _are_same(a, b):
    if a.dtype.kind == "c":  # Which part of a complex infinity is NaN is not specified.
        return (a == b) | ~(np.isfinite(a) | np.isfinite(b))
    return (a == b) | ((a != a) & (b != b))


def _distance(a, b):
    apart = np.where(np.isfinite(a) & np.isfinite(b), np.abs(a - b), np.inf)
    return np.where(_are_same(a, b), 0, apart)


def _are_close(got, want, dtype):
    """Within the last places of the element itself. A whole number may be exact, so it has none."""
    if not is_inexact(dtype):
        return got == want
    epsilon, size = float(ml_dtypes.finfo(dtype).eps), np.abs(want)
    is_rounded = np.isfinite(want) & ((want != np.rint(want)) | (size * epsilon > 2))
    allowance = np.where(is_rounded, size * epsilon * (8 if dtype.itemsize > 2 else 1), 0)
    return _distance(got, want) <= allowance + smallest_kept(dtype)


class _Doubt:
    """The elements of one result that nothing has explained yet."""

    def __init__(self, got, want):
        self.shape, self.dtype = want.shape, want.dtype
        self.places = np.flatnonzero(got != want)
        self.got, self.want = self._at_places(got), self._at_places(want)
        self.truth, self.spread = None, np.zeros(self.places.size)
        self.was_finite = np.zeros(self.places.size, bool)
        self.has_jumped = False
        self._drop(_are_close(self.got, self.want, self.dtype))

    def _at_places(self, array):
        values = array.reshape(-1)[self.places]
        return widened(values) if is_inexact(self.dtype) else values.astype(np.longdouble)

    def _drop(self, explained):
        for name in ("places", "got", "want", "truth", "spread", "was_finite"):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, values[~explained])

    def consider(self, array):
        """The first array is the truth. An element may be twice as far from it as any other is."""
        values = self._at_places(array)
        self.truth = values if self.truth is None else self.truth
        self.spread = np.maximum(self.spread, _distance(values, self.truth))
        self.was_finite |= np.isfinite(values)
        self.has_jumped |= bool(np.any(self.spread > _JUMP * np.abs(self.truth)))
        is_inside = _distance(self.got, self.truth) <= 2 * self.spread
        is_inside &= np.isfinite(self.got) & self.was_finite
        self._drop(is_inside | _are_close(self.got, values, self.dtype))

    def __str__(self):
        first = tuple(map(int, np.unravel_index(self.places[0], self.shape)))
        text = f"{self.places.size} of {np.prod(self.shape, dtype=int)} differ; "
        text += f"at {first} it is {self.got[0]}, not {self.want[0]}"
        if self.truth is None:
            return text
        return f"{text} ({self.truth[0]} ± {2 * self.spread[0]:.2g} with exact sums)"


def _form(got, want):
    return f"it is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"


@np.errstate(all="ignore")
def difference(got, want):
    """In words, or None. It allows an element only its own last places."""
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return _form(got, want)
    doubt = _Doubt(got, want)
    return str(doubt) if doubt.places.size else None


def _ending(outcome):
    return outcome if isinstance(outcome, str) else f"{len(outcome)} results"


def _mismatch(texts):
    return Outcome("mismatch", "\n".join(f"result {i}: {text}" for i, text in texts.items()))


def _runs(rerun, wants_more):
    yield rerun(Disturbance(0))  # It finds the bounds, which is slow for a large case, once.
    end = time.process_time() + _MOST_SECONDS
    for trial in range(1, _MOST_TRIALS):
        if (trial >= _TRIALS and not wants_more()) or time.process_time() > end:
            return
        yield rerun(Disturbance(trial))


@np.errstate(all="ignore")
def judge(got, want, rerun):
    """`got`, `want` and `rerun(disturbance)` are lists of arrays, or the names of errors.

    A step may magnify an earlier one's rounding, as a comparison does. So the reference runs again
    with each rounding disturbed, until every element that differs has moved far enough itself.
    """
    if _ending(got) != _ending(want):
        if _ending(got) in map(_ending, _runs(rerun, lambda: False)):
            return Outcome("skipped", "an error hangs on rounding")
        return Outcome("mismatch", f"it gives {_ending(got)}, not {_ending(want)}")
    if isinstance(want, str):
        return Outcome("agrees")
    pairs = dict(enumerate(zip(got, want, strict=True)))
    if mistyped := {i: _form(a, b) for i, (a, b) in pairs.items() if a.dtype != b.dtype}:
        return _mismatch(mistyped)
    misshapen = {i: _form(a, b) for i, (a, b) in pairs.items() if a.shape != b.shape}
    doubts = {i: _Doubt(*pair) for i, pair in pairs.items() if i not in misshapen}
    verdict = Outcome("agrees")
    runs = _runs(rerun, lambda: not misshapen and all(x.has_jumped for x in doubts.values()))
    for run in itertools.chain([None], runs):
        for i in [*misshapen, *doubts] if isinstance(run, list) else []:
            if run[i].shape != want[i].shape:  # Then so do the places of its elements.
                verdict = Outcome("skipped", "a shape hangs on rounding")
                del (misshapen if i in misshapen else doubts)[i]
            elif i in doubts:
                doubts[i].consider(run[i])
        doubts = {i: doubt for i, doubt in doubts.items() if doubt.places.size}
        if not (doubts or misshapen):
            return verdict
    return _mismatch(misshapen | doubts)
