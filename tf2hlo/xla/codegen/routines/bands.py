"""Implicitly shifted QR iterations, as in chapter 8 of Golub and Van Loan's Matrix Computations.

The signs of the vectors follow from the steps taken, so they are the same on every backend.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from tf2hlo.xla.codegen.elementwise.expr import const, copysign, select, unary
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.ir.dtypes import F64

_SWEEPS_PER_VALUE = 60  # About two are usual.
_EPSILON = sys.float_info.epsilon
_SCALE = 2.0**600  # For numbers whose squares underflow.

Array: TypeAlias = Any  # Of doubles: a `Pointer`, or the like.


class Band(NamedTuple):
    """A finite matrix with entries not far above 1. `beside[i]` joins places i and i + 1."""

    n: Number
    diagonal: Array
    beside: Array
    epsilon: Number  # Of the matrix that it came from.


class Rotation(NamedTuple):
    c: Number
    s: Number
    length: Number

    def turn(self, x: Number, y: Number) -> tuple[Number, Number]:
        return self.c * x + self.s * y, self.c * y - self.s * x


class Basis(Protocol):
    def turn(self, rotation: Rotation, i: Number, j: Number) -> None:
        """Applies one of the band's rotations to two of its vectors."""


class Team:
    """The threads that work on one band. This team has only one."""

    def share(self, start: Number, stop: Number) -> loop:
        return loop(start, stop)

    def largest(self, x: Number) -> Number:
        """Of each thread's number."""
        return x

    @script
    def after_last(self, stop: Number, holds: Callable[[Number], Number]) -> Number:
        """One past the last place below `stop` that `holds`, or 0. It sees all threads' stores."""
        while stop > 0:
            if holds(stop - 1):
                break
            stop -= 1
        return stop

    def alone(self, sweep: Callable[[], None], bases: Sequence[Any]) -> None:
        """Has one thread change the band and turn the bases."""
        sweep()


@script
def _aligning(x: Number, y: Number) -> Rotation:
    """The rotation that takes (x, y) to (length, 0)."""
    square = x * x + y * y
    length = unary("sqrt", square)
    c, s = x / length, y / length
    if square <= 1e-290:
        length = unary("sqrt", (x * _SCALE) * (x * _SCALE) + (y * _SCALE) * (y * _SCALE)) / _SCALE
        exists = length > sys.float_info.min
        c, s = select(exists, x / length, 1), select(exists, y / length, 0)
        length = select(exists, length, 0)
    return Rotation(c, s, length)


def _turn(basis: Basis | None, rotation: Rotation, i: Number, j: Number) -> None:
    if basis:
        basis.turn(rotation, i, j)


@script
def _iterate(
    team: Team,
    band: Band,
    bases: Sequence[Basis | None],
    is_negligible: Callable[[Number], Number],
    sweep: Callable[[Number, Number], None],
) -> Number:
    """Sweeps the last block in which all places are joined, until none is. Says if that ended."""
    first: Number = 0
    last, e = max(band.n - 1, 0), band.beside
    for _ in loop(_SWEEPS_PER_VALUE * band.n + 1):
        for i in team.share(first, last):
            if is_negligible(i):
                e[i] = 0
        last = team.after_last(last, lambda i: e[i] != 0)
        if last == 0:
            break
        first = team.after_last(last, lambda i: e[i] == 0)
        team.alone(functools.partial(sweep, first, last), list(filter(None, bases)))
    return last == 0


def _wilkinson_shift(a: Number, b: Number, c: Number) -> Number:
    """The eigenvalue of [[a, b], [b, c]] that is nearer to c. `b` is not zero."""
    gap = (a - c) / 2
    return c - b * (b / (gap + copysign(unary("sqrt", gap * gap + b * b), gap)))


@script
def diagonalise_symmetric(
    team: Team, band: Band, largest_entry: Number, basis: Basis | None
) -> Number:
    """The test for a negligible entry is TensorFlow's, so the number of sweeps is too."""
    d, e, tolerance = band.diagonal, band.beside, band.epsilon * band.epsilon * largest_entry
    return _iterate(
        team,
        band,
        [basis],
        lambda i: e[i] * e[i] <= tolerance * (abs(d[i]) + abs(d[i + 1]) + _EPSILON),
        lambda first, last: _sweep_symmetric(d, e, first, last, basis),
    )


@script
def _sweep_symmetric(d: Array, e: Array, first: Number, last: Number, basis: Basis | None) -> None:
    x, bulge = d[first] - _wilkinson_shift(d[last - 1], e[last - 1], d[last]), e[first]
    for k in loop(first, last):
        if bulge == 0:
            break
        rotation = _aligning(x, bulge)
        if k > first:
            e[k - 1] = rotation.length
        (own, below), (right, following) = rotation.turn(d[k], e[k]), rotation.turn(e[k], d[k + 1])
        d[k], x = rotation.turn(own, right)
        e[k], d[k + 1] = x, rotation.turn(below, following)[1]
        if k + 1 < last:
            bulge, e[k + 1] = rotation.turn(0, e[k + 1])
        _turn(basis, rotation, k, k + 1)


@script
def diagonalise_bidiagonal(
    team: Team, band: Band, left: Basis | None, right: Basis | None
) -> Number:
    d, e, norm = band.diagonal, band.beside, const(0, F64)
    for i in team.share(0, band.n):
        norm = max(norm, abs(d[i]) + (abs(e[i]) if i < band.n - 1 else 0))
    negligible = _EPSILON / 2 * team.largest(norm)
    return _iterate(
        team,
        band,
        [left, right],
        lambda i: abs(e[i]) <= band.epsilon / 4 * (abs(d[i]) + abs(d[i + 1])) + negligible,
        lambda first, last: _step_bidiagonal(d, e, first, last, negligible, left, right),
    )


@script
def _step_bidiagonal(
    d: Array,
    e: Array,
    first: Number,
    last: Number,
    negligible: Number,
    left: Basis | None,
    right: Basis | None,
) -> None:
    zero = first
    while zero <= last and abs(d[zero]) > negligible:
        zero += 1
    if zero < last:
        _isolate_zero(d, e, zero, last, 1, left)
    elif zero == last:
        _isolate_zero(d, e + -1, zero, first, -1, right)
    else:
        _sweep_bidiagonal(d, e, first, last, left, right)


@script
def _isolate_zero(
    d: Array, joining: Array, zero: Number, end: Number, step: int, basis: Basis | None
) -> None:
    """Rotates away the other entry of the row (step 1) or the column (step -1) of d[zero]."""
    entry, i = joining[zero], zero
    joining[zero] = d[zero] = 0
    while i != end:
        i += step
        rotation = _aligning(d[i], entry)
        d[i] = rotation.length
        if i != end:
            joining[i], entry = rotation.turn(joining[i], 0)
        _turn(basis, rotation, i, zero)


@script
def _sweep_bidiagonal(
    d: Array, e: Array, first: Number, last: Number, left: Basis | None, right: Basis | None
) -> None:
    above, p, q = e[last - 2] if last - 1 > first else 0, d[last - 1], e[last - 1]
    shift = _wilkinson_shift(p * p + above * above, p * q, d[last] * d[last] + q * q)
    x, bulge = d[first] * d[first] - shift, d[first] * e[first]
    for k in loop(first, last):
        of_columns = _aligning(x, bulge)
        if k > first:
            e[k - 1] = of_columns.length
        own, beside = of_columns.turn(d[k], e[k])
        below, following = of_columns.turn(0, d[k + 1])
        _turn(right, of_columns, k, k + 1)
        of_rows = _aligning(own, below)
        x, d[k + 1] = of_rows.turn(beside, following)
        d[k], e[k] = of_rows.length, x
        if k + 1 < last:
            bulge, e[k + 1] = of_rows.turn(0, e[k + 1])
        _turn(left, of_rows, k, k + 1)
