"""Householder's reflections as loops, stored as LAPACK stores them.

A reflection is `1 - factor * vector * adjoint(vector)`. Its vector starts with a 1, which is left
out, and the rest lies where the reflection made zeros. The factors are a row.
"""

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.arithmetic import conjugate
from tf2hlo.xla.lib.loops import repeat
from tf2hlo.xla.lib.matrix_lines import (
    COLUMNS,
    ROWS,
    adjoint,
    index_along,
    line,
    magnitude,
    reduced,
    squares,
)


def _reflection(column: XlaOp, first: XlaOp) -> tuple[XlaOp, XlaOp, XlaOp]:
    """The vector and the factor that make zeros below a row, and the column as it is stored."""
    b, row = column.builder, index_along(column, ROWS)
    tail = b.select(row < first, 0, column)
    scale = magnitude(tail, ROWS).astype(column.dtype)
    tail /= scale
    head, norm = line(tail, ROWS, first), b.sqrt(squares(tail))
    is_done = reduced("and", (row <= first) | tail.eq(0), ROWS) & b.imag(head).eq(0)
    image = b.select(b.real(head) < 0, norm, -norm).astype(column.dtype)
    vector = b.select(row.eq(first), 1, b.select(is_done, 0, tail / (head - image)))
    stored = b.select(row.eq(first), image * scale, vector)
    factor = b.select(is_done, 0, (image - head) / image)
    return vector, factor, b.select(is_done | (row < first), column, stored)


def _reflected(a: XlaOp, vector: XlaOp, factor: XlaOp) -> XlaOp:
    return a - factor * vector * reduced("add", conjugate(vector) * a, ROWS)


def _row_of_zeros(a: XlaOp, length: Dim) -> XlaOp:
    return a.builder.full((*a.dims[:-2], 1, length), 0, a.dtype)


def _with_column(a: XlaOp, k: XlaOp, column: XlaOp) -> XlaOp:
    return a.builder.select(index_along(a, COLUMNS).eq(k), column, a)


def _eliminate(k: XlaOp, a: XlaOp, factors: XlaOp) -> list[XlaOp]:
    vector, factor, stored = _reflection(line(a, COLUMNS, k), k)
    a = k.builder.select(index_along(a, COLUMNS) < k, a, _reflected(a, vector, conjugate(factor)))
    return [_with_column(a, k, stored), _with_column(factors, k, factor)]


def factorise(a: XlaOp) -> list[XlaOp]:
    """R above the reflections of Q, and their factors."""
    count = dims.minimum(*a.dims[-2:])
    return repeat(count, _eliminate, [a, _row_of_zeros(a, count)])


def factorise_with_pivots(a: XlaOp, leads: XlaOp) -> list[XlaOp]:
    """Like `factorise`, and the columns' order: those that `leads` marks, then the longest."""

    def step(k: XlaOp, a: XlaOp, factors: XlaOp, order: XlaOp, leads: XlaOp) -> list[XlaOp]:
        b, place = k.builder, index_along(order, COLUMNS)
        rest = b.select((index_along(a, ROWS) < k) | (place < k), 0, a)
        length = squares(rest / magnitude(rest, ROWS, COLUMNS).astype(a.dtype))
        length = b.select(leads.ne(0) | length.ne(length), float("inf"), length)
        length = b.select(place < k, -1, length)
        is_best = length.eq(reduced("maximum", length, COLUMNS))
        best = reduced("minimum", b.select(is_best, place, a.dims[-1]), COLUMNS)
        a, order, leads = (
            _with_column(_with_column(x, best, line(x, COLUMNS, k)), k, line(x, COLUMNS, best))
            for x in (a, order, leads)
        )
        return [*_eliminate(k, a, factors), order, leads]

    count = dims.minimum(*a.dims[-2:])
    return repeat(count, step, [a, _row_of_zeros(a, count), index_along(leads, COLUMNS), leads])[:3]


def multiply(packed: XlaOp, factors: XlaOp, c: XlaOp, inverse: bool = False) -> XlaOp:
    """`Q c`, or `adjoint(Q) c`."""
    count = factors.dims[-1]

    def step(trip: XlaOp, c: XlaOp, packed: XlaOp, factors: XlaOp) -> list[XlaOp]:
        b, k = trip.builder, trip if inverse else count - 1 - trip
        column, factor = line(packed, COLUMNS, k), line(factors, COLUMNS, k)
        row = index_along(column, ROWS)
        vector = b.select(row > k, column, row.eq(k).astype(c.dtype))
        return [_reflected(c, vector, conjugate(factor) if inverse else factor), packed, factors]

    return repeat(count, step, [c, packed, factors])[0]


def hessenberg(a: XlaOp) -> list[XlaOp]:
    """`adjoint(Q) a Q` above the reflections of Q, which start a row lower, and their factors."""

    def step(k: XlaOp, a: XlaOp, factors: XlaOp) -> list[XlaOp]:
        vector, factor, stored = _reflection(line(a, COLUMNS, k), k + 1)
        row = adjoint(vector)
        turned = a - factor * reduced("add", a * conjugate(row), COLUMNS) * row
        turned = _reflected(turned, vector, conjugate(factor))
        a = k.builder.select(index_along(a, COLUMNS) < k, a, turned)
        return [_with_column(a, k, stored), _with_column(factors, k, factor)]

    count = dims.maximum(a.dims[-1] - 1, 0)
    return repeat(count, step, [a, _row_of_zeros(a, count)])
