"""LU, QR, eigenvectors and singular values, as loops of XLA's instructions."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tf2hlo.xla.exchange.rules import BEFORE_PADDING, spelled_out
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import householder, tridiagonal
from tf2hlo.xla.lib.arithmetic import conjugate
from tf2hlo.xla.lib.indexing import largest, take
from tf2hlo.xla.lib.loops import repeat, repeat_while
from tf2hlo.xla.lib.matrix_lines import (
    COLUMNS,
    ROWS,
    adjoint,
    as_vector,
    diagonal_of,
    identity,
    index_along,
    line,
    magnitude,
    reduced,
    squares,
)

_MOST_SWEEPS = 40

spelled_out(BEFORE_PADDING, hlo.TridiagonalSolve)(tridiagonal.expand_solve)


def _results(x: hlo.Routine, arrays: Sequence[XlaOp]) -> XlaOp:
    b, pairs = arrays[0].builder, zip(arrays, x.shape.leaves(), strict=False)
    fitted = [b.slice(y, [0] * y.rank, shape.dims).astype(shape.dtype) for y, shape in pairs]
    return b.tuple(fitted) if x.shape.is_tuple else fitted[0]


@spelled_out(BEFORE_PADDING, hlo.Lu)
def _lu(b: XlaBuilder, x: hlo.Lu, operand: XlaOp) -> XlaOp:
    def eliminate(k: XlaOp, a: XlaOp, swaps: XlaOp, origins: XlaOp) -> list[XlaOp]:
        b, size, row = k.builder, abs(line(a, COLUMNS, k)), index_along(swaps, ROWS)
        size = b.select(size.ne(size), b.select(row.eq(k), b.full_like(size, math.inf), -1), size)
        size = b.select(row < k, -1, size)
        best = reduced(
            "minimum", b.select(size.eq(reduced("maximum", size, ROWS)), row, 2**31), ROWS
        )
        a, origins = (
            b.select(row.eq(k), line(y, ROWS, best), b.select(row.eq(best), line(y, ROWS, k), y))
            for y in (a, origins)
        )
        column, place = line(a, COLUMNS, k), index_along(a, COLUMNS)
        pivot = line(column, ROWS, k)
        factors = b.select(pivot.eq(0), column, column / pivot)
        below = b.select(place > k, a - factors * line(a, ROWS, k), factors)
        return [
            b.select((row > k) & (place >= k), below, a),
            b.select(row.eq(k), best, swaps),
            origins,
        ]

    a = b.refine(operand, next(x.shape.leaves()).dims)
    rows = b.iota(Shape(dtypes.S64, (*a.dims[:-1], 1)), a.rank - 2)
    factors, *orders = repeat(a.dims[-1], eliminate, [a, rows, rows])
    return _results(x, [factors, *(as_vector(order, ROWS) for order in orders)])


@spelled_out(BEFORE_PADDING, hlo.Qr)
def _qr(b: XlaBuilder, x: hlo.Qr, operand: XlaOp) -> XlaOp:
    m, count = operand.dims[-2], dims.minimum(*operand.dims[-2:])
    packed, factors = householder.factorise(operand)
    first = identity(operand, m, m if x.full_matrices else count)
    q = householder.multiply(packed, factors, first)
    return _results(
        x, [q, b.select(index_along(packed, ROWS) > index_along(packed, COLUMNS), 0, packed)]
    )


class _Pairing:
    """One round of Jacobi's method. Column i meets column (round - i) mod n."""

    def __init__(self, trip: XlaOp, n: Dim) -> None:
        b = trip.builder
        self.own = b.iota(Shape(dtypes.S64, (n,)))
        self.other = (trip + n - self.own) % dims.maximum(n, 1)

    def exchanged(self, x: XlaOp) -> XlaOp:
        return take(x, self.other, x.rank - 1)

    def along(self, x: XlaOp, vector: XlaOp) -> XlaOp:
        return x.builder.broadcast_to(vector, x.dims)

    def aim(self, diagonal: XlaOp, coupling: XlaOp) -> XlaOp:
        """Chooses the rotations that cancel each pair's coupling, and tells which pairs turn."""
        b, eps = diagonal.builder, float(np.finfo(diagonal.dtype).eps)
        is_first = self.along(diagonal, self.own < self.other)
        coupling = b.select(is_first, coupling, conjugate(self.exchanged(coupling)))
        size, others = abs(coupling), self.exchanged(diagonal)
        turns = size > eps * (b.sqrt(abs(diagonal * others)) + eps)
        turns &= self.along(diagonal, self.own.ne(self.other))
        gap = (others - diagonal) / 2
        tangent = size / (abs(gap) + b.sqrt(gap * gap + size * size))
        tangent = b.select(b.select(gap.eq(0), is_first, gap > 0), -tangent, tangent)
        cosine = b.select(turns, 1 / b.sqrt(1 + tangent * tangent), 1)
        self.cosine = cosine.astype(coupling.dtype)
        sine = (tangent * cosine / size).astype(coupling.dtype) * conjugate(coupling)
        self.sine = b.select(turns, sine, 0)
        return turns

    def rotated(self, x: XlaOp) -> XlaOp:
        return self.cosine * x + self.sine * self.exchanged(x)


def _jacobi(a: XlaOp, turn: Callable[[_Pairing, XlaOp], tuple[XlaOp, XlaOp]]) -> list[XlaOp]:
    """The matrix after a sweep in which no pair turns, and the product of the rotations."""
    n = a.dims[-1]

    def step(trip: XlaOp, last_turn: XlaOp, a: XlaOp, basis: XlaOp) -> list[XlaOp]:
        pairing = _Pairing(trip, n)
        a, turns = turn(pairing, a)
        return [trip.builder.select(largest(turns), trip, last_turn), a, pairing.rotated(basis)]

    def goes_on(trip: XlaOp, last_turn: XlaOp, *_: XlaOp) -> XlaOp:
        return (trip <= last_turn + n) & (trip < _MOST_SWEEPS * n)

    return repeat_while(goes_on, step, [a.builder.scalar(-1, dtypes.S64), a, identity(a, n, n)])[1:]


def _normalised(a: XlaOp) -> tuple[XlaOp, XlaOp]:
    """A matrix of size 1, and its scale. One that is not finite gives zeros and NaN."""
    b = a.builder
    is_finite = reduced("and", b.is_finite(b.real(a)) & b.is_finite(b.imag(a)), ROWS, COLUMNS)
    scale = b.select(is_finite, magnitude(a, ROWS, COLUMNS), math.nan)
    return b.select(is_finite, a / scale.astype(a.dtype), 0), scale


def _or_nan(x: XlaOp, scale: XlaOp) -> XlaOp:
    return x.builder.select(scale.ne(scale), math.nan, x)


def _ranked(keys: XlaOp, falling: bool, matrices: Sequence[XlaOp]) -> list[XlaOp]:
    """The columns in the order of a row of keys."""
    b, batch = keys.builder, keys.rank - 2
    _, order = b.untuple(b.top_k(as_vector(keys, COLUMNS), keys.dims[-1], falling))
    return [take(x, order, batch + 1, batch) for x in (keys, *matrices)]


@spelled_out(BEFORE_PADDING, hlo.Eigh)
def _eigh(b: XlaBuilder, x: hlo.Eigh, operand: XlaOp) -> XlaOp:
    def turn(pairing: _Pairing, a: XlaOp) -> tuple[XlaOp, XlaOp]:
        b, partners = a.builder, pairing.along(a, pairing.other)
        turns = pairing.aim(b.real(diagonal_of(a)), conjugate(line(a, ROWS, partners)))
        a = pairing.rotated(adjoint(pairing.rotated(a)))
        return b.select(turns & index_along(a, ROWS).eq(partners), 0, a), turns

    sizes = next(x.shape.leaves()).dims
    a = b.refine(operand, (*sizes, sizes[-1]))
    a, scale = _normalised(b.select(index_along(a, ROWS) < index_along(a, COLUMNS), adjoint(a), a))
    a, basis = _jacobi(a, turn)
    values, basis = _ranked(b.real(diagonal_of(a)), False, [basis])
    return _results(x, [as_vector(values * scale, COLUMNS), _or_nan(basis, scale)])


@spelled_out(BEFORE_PADDING, hlo.Svd)
def _svd(b: XlaBuilder, x: hlo.Svd, operand: XlaOp) -> XlaOp:
    """Rotations make the columns orthogonal. QR then gives `u`, even where some are zero."""

    def turn(pairing: _Pairing, a: XlaOp) -> tuple[XlaOp, XlaOp]:
        turns = pairing.aim(squares(a), reduced("add", conjugate(a) * pairing.exchanged(a), ROWS))
        return pairing.rotated(a), turns

    is_wide = dims.at_least(operand.dims[-1], operand.dims[-2] + 1)
    a, scale = _normalised(adjoint(operand) if is_wide else operand)
    a, v = _jacobi(a, turn)
    values, a, v = _ranked(b.sqrt(squares(a)), True, [a, v])
    u, r = b.untuple(b.emit(hlo.Qr, a, x.full_matrices))
    v = b.select(b.real(diagonal_of(r)) < 0, -v, v)
    bases = [_or_nan(basis, scale) for basis in ((v, u) if is_wide else (u, v))]
    return _results(x, [as_vector(values * scale, COLUMNS), *bases])
