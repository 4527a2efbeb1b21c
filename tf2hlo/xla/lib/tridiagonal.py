"""Tridiagonal systems in simpler instructions, for where no routine solves them.

Elimination takes a row at a time, with the batch in the lanes of the vectors. A few long systems
leave the lanes empty, so those that need no pivoting are solved by parallel cyclic reduction.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.arithmetic import all_true
from tf2hlo.xla.lib.indexing import (
    index_in_dim,
    largest,
    pad_in_dim,
    positions,
    row_at,
    take,
    with_row,
)
from tf2hlo.xla.lib.searching import loop

# "perturbing" weighs the pivots by their rows, and moves those that would overflow the solution.
Pivoting = Literal["none", "partial", "perturbing"]

_LEAST_REDUCED_ROWS, _MOST_REDUCED_LANES = 256, 7


def expand_solve(b: XlaBuilder, x: hlo.TridiagonalSolve, diagonals: XlaOp, rhs: XlaOp) -> XlaOp:
    return solve(diagonals, rhs, "partial" if x.swaps_rows else "none")


def solve(diagonals: XlaOp, rhs: XlaOp, pivoting: Pivoting) -> XlaOp:
    """The operands are those of `tridiagonal-solve`."""
    b, (*batch, rows, columns) = rhs.builder, rhs.dims
    count, spare = dims.product(batch), 1 - dims.minimum(rows, 1)
    diagonals = b.transpose(b.reshape(diagonals, (count, 3, rows)), [2, 1, 0])
    x = b.transpose(b.reshape(rhs, (count, rows, columns)), [1, 2, 0])
    diagonals, x = (pad_in_dim(y, 0, 0, spare, 0) if spare != 0 else y for y in (diagonals, x))
    above, main, below = (index_in_dim(diagonals, i, 1) for i in range(3))
    x = b.slice_in_dim(_solve_lanes(above, main, below, x, pivoting), 0, rows, 0)
    return b.reshape(b.transpose(x, [2, 0, 1]), rhs.dims)


def _solve_lanes(above: XlaOp, main: XlaOp, below: XlaOp, rhs: XlaOp, pivoting: Pivoting) -> XlaOp:
    """The diagonals are [rows, batch] and `rhs` is [rows, columns, batch]. There must be a row."""
    b, rows = main.builder, main.dims[0]
    above = b.select(positions(above, 0) < rows - 1, above, 0)
    below = b.select(positions(below, 0) > 0, below, 0)
    lanes = dims.product(rhs.dims[1:])
    constraint = dims.minimum(rows - _LEAST_REDUCED_ROWS, _MOST_REDUCED_LANES - lanes)
    if pivoting == "perturbing" or dims.at_least(-1, constraint):
        return _by_elimination(above, main, below, rhs, pivoting)
    is_dominant = all_true(abs(main) > abs(above) + abs(below))
    system = b.tuple([above, main, below, rhs])
    methods = {"reduce": _by_reduction, "eliminate": partial(_by_elimination, pivoting=pivoting)}
    branches = [
        b.computation(name, [system.shape], lambda x, f=method: f(*x.builder.untuple(x)))
        for name, method in methods.items()
    ]
    return b.conditional(
        is_dominant & (b.scalar(constraint, dtypes.S64) >= 0), branches, [system] * 2
    )


def _by_reduction(above: XlaOp, main: XlaOp, below: XlaOp, rhs: XlaOp) -> XlaOp:
    """Each trip doubles the distance between the unknowns that an equation couples."""
    b, tiny = main.builder, np.finfo(main.dtype).tiny

    def is_coupled(distance: XlaOp, above: XlaOp, below: XlaOp, rhs: XlaOp) -> XlaOp:
        return (distance < above.dims[0]) & largest(abs(above) + abs(below) >= tiny)

    def double(distance: XlaOp, above: XlaOp, below: XlaOp, rhs: XlaOp) -> list[XlaOp]:
        b = distance.builder
        row = b.iota(Shape(dtypes.S64, above.dims[:1]))
        before, after = row - distance, row + distance
        main = 1 - below * take(above, before) - above * take(below, after)
        rhs -= b.mul(below, take(rhs, before), [0, 2]) + b.mul(above, take(rhs, after), [0, 2])
        above, below = -above * take(above, after) / main, -below * take(below, before) / main
        return [distance * 2, above, below, b.div(rhs, main, [0, 2])]

    state = [b.scalar(1, dtypes.S64), above / main, below / main, b.div(rhs, main, [0, 2])]
    return loop("reduce", state, is_coupled, double)[-1]


def _by_elimination(
    above: XlaOp, main: XlaOp, below: XlaOp, rhs: XlaOp, pivoting: Pivoting
) -> XlaOp:
    b, rows = main.builder, main.dims[0]
    first = [index_in_dim(x, 0, 0) for x in (main, above, rhs)]
    first.append(abs(first[0]) + abs(first[1]))
    # Each row's successor. That of the last is a row of the identity.
    ahead = [
        pad_in_dim(x, fill, -1, 1, 0) for x, fill in ((below, 0), (main, 1), (above, 0), (rhs, 0))
    ]
    state = [b.scalar(0, dtypes.S64), *first, *ahead]
    step = partial(_eliminate, pivoting)
    pivots, *upper = loop("eliminate", state, lambda i, *_: i < rows, step)[-4:]

    last = b.scalar(rows - 1, dtypes.S64)
    state = [last, *[b.full_like(first[2], 0)] * 2, pivots, *upper]
    if pivoting == "perturbing":
        entries = b.max(abs(pivots), b.max(abs(upper[0]), abs(upper[1])))
        norm = b.reduce_with("maximum", entries, [0])
        state.append(norm * np.finfo(norm.dtype).eps)
    solution = loop("substitute", state, lambda i, *_: i >= 0, _substitute)[6]
    if pivoting == "perturbing":
        return solution
    # TF fills with its type's NaN, and C++ has none for complex numbers.
    failure = 0 if dtypes.is_complex(main.dtype) else math.nan
    is_singular = b.reduce_with("or", pivots.eq(0), [0])
    return b.select(b.broadcast_to(is_singular, solution.dims), failure, solution)


def _eliminate(
    pivoting: Pivoting, i: XlaOp, main: XlaOp, above: XlaOp, rhs: XlaOp, scale: XlaOp, *rows: XlaOp
) -> Sequence[XlaOp]:
    """Puts the upper factor's row in the place of the next row, and gives what is left of both."""
    b, pivot = i.builder, [main, above, i.builder.full_like(main, 0), rhs]
    other = [row_at(x, i) for x in rows]
    if pivoting != "none":
        swaps = abs(main) < abs(other[0])
        if pivoting == "perturbing":
            next_scale = abs(other[0]) + abs(other[1]) + abs(other[2])
            swaps = b.select(main.eq(0), 0, abs(main) / scale) < abs(other[0]) / next_scale
            scale = b.select(swaps, scale, next_scale)
        pairs = [(b.broadcast_to(swaps, x.dims), x, y) for x, y in zip(pivot, other, strict=True)]
        pivot = [b.select(swap, y, x) for swap, x, y in pairs]
        other = [b.select(swap, x, y) for swap, x, y in pairs]
    factor = b.select(other[0].eq(0), 0, other[0] / pivot[0])
    left = [y - b.broadcast_to(factor, x.dims) * x for x, y in zip(pivot, other, strict=True)][1:]
    return [i + 1, *left, scale, *(with_row(x, i, y) for x, y in zip(rows, pivot, strict=True))]


def _substitute(i: XlaOp, next_x: XlaOp, after_next: XlaOp, *rest: XlaOp) -> Sequence[XlaOp]:
    b, (*factors, solution), tolerance = i.builder, rest[:4], rest[4:]
    pivot, first, second = (row_at(x, i) for x in factors)
    x = row_at(solution, i) - b.mul(first, next_x, [1]) - b.mul(second, after_next, [1])
    if tolerance:
        pivot = _perturbed(pivot, b.reduce_with("maximum", abs(x), [0]), tolerance[0])
    x = b.div(x, pivot, [1])
    return [i - 1, x, next_x, *factors, with_row(solution, i, x), *tolerance]


def _perturbed(pivot: XlaOp, dividend: XlaOp, tolerance: XlaOp) -> XlaOp:
    """As LAPACK's xLAGTS: moved by doubling steps until dividing by it cannot overflow."""
    b, tiny = pivot.builder, np.finfo(tolerance.dtype).tiny
    least, step = dividend * tiny, b.max(tolerance, tiny)
    doublings = b.max(b.ceil(b.log1p(least / step) / math.log(2)), 1)
    move = step * (2**doublings - 1)
    move = b.select(b.real(pivot) < 0, -move, move).astype(pivot.dtype)
    return b.select(pivot.eq(0) | (abs(pivot) < b.min(least, 1)), pivot + move, pivot)
