"""Implicitly shifted QR iterations, as in chapter 8 of Golub and Van Loan's Matrix Computations.

They take the same steps as the CPU's, from which the signs of the vectors follow. One thread
sweeps along the band and notes its rotations. All then apply them, each to its own elements.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen.expr import const, copysign, select, unary
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.threads import barrier, thread
from tf2hlo.xla.gpu.routines.arrays import Array, number
from tf2hlo.xla.gpu.routines.matrices import Matrix
from tf2hlo.xla.gpu.routines.teams import across_block, by_thread, larger
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import F64, S64

_SWEEPS_PER_VALUE = 60  # About two are usual.
_EPSILON = sys.float_info.epsilon
NOTES = 4  # Doubles for each rotation: its cosine and sine, and the two vectors.


class Band(NamedTuple):
    n: Number
    diagonal: Array
    beside: Array
    epsilon: float  # Of the matrix that it came from.


class Basis(NamedTuple):
    vectors: Matrix
    length: Number
    notes: Array  # The count of rotations, then each of them.


class Rotation(NamedTuple):
    c: Number
    s: Number
    length: Number

    def turn(self, x: Number, y: Number) -> tuple[Number, Number]:
        return self.c * x + self.s * y, self.c * y - self.s * x


@script
def _aligning(x: Number, y: Number) -> Rotation:
    """The rotation that takes (x, y) to (length, 0)."""
    scale = select(x * x + y * y > 1e-290, const(1, F64), 2.0**600)
    length = unary("sqrt", (x * scale) * (x * scale) + (y * scale) * (y * scale)) / scale
    c, s = x / length, y / length
    exists = length > sys.float_info.min
    return Rotation(select(exists, c, 1), select(exists, s, 0), select(exists, length, 0))


@script
def _note(basis: Basis | None, rotation: Rotation, i: Number, j: Number) -> None:
    if basis:
        note = basis.notes + (1 + NOTES * basis.notes[0].astype(S64))
        note[0], note[1], note[2], note[3] = rotation.c, rotation.s, i, j
        basis.notes[0] += 1


@script
def _apply_notes(basis: Basis) -> None:
    vectors, part = basis.vectors, dtypes.real_of(basis.vectors.array.dtype)
    for place in by_thread(0, basis.length):
        for step in loop(basis.notes[0].astype(S64)):
            note = basis.notes + (1 + NOTES * step)
            rotation = Rotation(note[0].astype(part), note[1].astype(part), None)
            i, j = note[2].astype(S64), note[3].astype(S64)
            vectors[i, place], vectors[j, place] = rotation.turn(
                vectors[i, place], vectors[j, place]
            )


@script
def _iterate(
    band: Band,
    bases: Sequence[Basis | None],
    is_negligible: Callable[[Number], Number],
    sweep: Callable[[Number, Number], None],
) -> Number:
    """Sweeps the last block in which all places are joined, until none is. Says if that ended."""
    last = number(0)
    for _ in loop(number(0), _SWEEPS_PER_VALUE * band.n + 1):
        first: Number = 0
        last = 0
        for i in by_thread(0, band.n - 1):
            if is_negligible(i):
                band.beside[i] = 0
            else:
                last = i + 1
        last = across_block(last, larger)
        if last == 0:
            break
        for i in by_thread(0, last):
            first = select(band.beside[i] == 0, i + 1, first)
        first = across_block(first, larger)
        if thread() == 0:
            for basis in filter(None, bases):
                basis.notes[0] = 0
            sweep(first, last)
        barrier()
        for basis in filter(None, bases):
            _apply_notes(basis)
    barrier()
    return last == 0


def _wilkinson_shift(a: Number, b: Number, c: Number) -> Number:
    """The eigenvalue of [[a, b], [b, c]] that is nearer to c. `b` is not zero."""
    gap = (a - c) / 2
    return c - b * (b / (gap + copysign(unary("sqrt", gap * gap + b * b), gap)))


@script
def diagonalise_symmetric(band: Band, largest_entry: Number, basis: Basis | None) -> Number:
    d, e, tolerance = band.diagonal, band.beside, band.epsilon * band.epsilon * largest_entry
    return _iterate(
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
        _note(basis, rotation, k, k + 1)


@script
def diagonalise_bidiagonal(band: Band, left: Basis | None, right: Basis | None) -> Number:
    d, e, norm = band.diagonal, band.beside, const(0, F64)
    for i in by_thread(0, band.n):
        norm = max(norm, abs(d[i]) + (abs(e[i]) if i < band.n - 1 else 0))
    negligible = _EPSILON / 2 * across_block(norm, larger)
    return _iterate(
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
        _note(basis, rotation, i, zero)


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
        _note(right, of_columns, k, k + 1)
        of_rows = _aligning(own, below)
        x, d[k + 1] = of_rows.turn(beside, following)
        d[k], e[k] = of_rows.length, x
        if k + 1 < last:
            bulge, e[k + 1] = of_rows.turn(0, e[k + 1])
        _note(left, of_rows, k, k + 1)
