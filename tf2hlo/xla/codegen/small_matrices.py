"""Factorisations, solves and products of a few rows, written out as expressions.

They give what the routines give, for zero pivots and NaNs too.
"""

import itertools
import math
from collections.abc import Sequence

from tf2hlo.xla.codegen.elementwise.expr import Expr, const, multiply_add, select, unary
from tf2hlo.xla.ir.dtypes import PRED, S32
from tf2hlo.xla.ir.instructions.internal import SmallMatrices

Matrix = list[list[Expr]]


def entries(x: SmallMatrices, operands: Sequence[Matrix]) -> list[list[Expr]]:
    """Those of each result, row by row."""
    match x.algorithm:
        case "product":
            results = [_product(*operands)]
        case "cholesky":
            results = [_cholesky(*operands)]
        case "triangular_solve":
            results = [_triangular_solve(x, *operands)]
        case _:
            results = _lu(*operands)
    return [list(itertools.chain(*result)) for result in results]


def _transposed(a: Matrix) -> Matrix:
    return list(map(list, zip(*a, strict=True)))


def _plus_products(total: Expr, a: Sequence[Expr], b: Sequence[Expr]) -> Expr:
    """As many as the shorter has."""
    for x, y in zip(a, b, strict=False):
        total = multiply_add(x, y, total)
    return total


def _less_products(total: Expr, a: Sequence[Expr], b: Sequence[Expr]) -> Expr:
    return _plus_products(total, [-x for x in a], b)


def _product(a: Matrix, b: Matrix) -> Matrix:
    zero = const(0, a[0][0].dtype)
    return [[_plus_products(zero, row, column) for column in _transposed(b)] for row in a]


def _cholesky(a: Matrix) -> Matrix:
    factor, fails = Matrix(), const(False, PRED)
    for i, row in enumerate(a):
        own: list[Expr] = []
        for j, above in enumerate(factor):
            own.append(_less_products(row[j], own, above) / above[j])
        pivot = _less_products(row[i], own, own)
        factor.append([*own, unary("sqrt", pivot)])
        fails |= pivot <= 0
    zero = const(0, a[0][0].dtype)
    return [[select(fails, math.nan, y) for y in r] + [zero] * (len(a) - len(r)) for r in factor]


def _triangular_solve(x: SmallMatrices, a: Matrix, b: Matrix) -> Matrix:
    order = 1 if x.lower else -1
    rows, solutions = [row[::order] for row in a[::order]], []
    for side in _transposed(b):
        solved: list[Expr] = []
        for row, wanted in zip(rows, side[::order], strict=True):
            rest = _less_products(wanted, solved, row)
            solved.append(rest if x.unit_diagonal else rest / row[len(solved)])
        solutions.append(solved[::order])
    return _transposed(solutions)


def _lu(given: Matrix) -> list[Matrix]:
    """Rounded products are what cancel exactly in a singular matrix."""
    n, swaps = len(given), []
    a = [[*row, const(i, S32)] for i, row in enumerate(given)]  # Each row ends with its origin.
    for k in range(n):
        best, largest = const(k, S32), abs(a[k][k])
        for i in range(k + 1, n):
            is_larger = abs(a[i][k]) > largest
            best, largest = select(is_larger, i, best), select(is_larger, abs(a[i][k]), largest)
        swaps.append(best)
        displaced = a[k]
        for i in range(k + 1, n):
            a[k], a[i] = _choose(best.eq(i), a[i], a[k]), _choose(best.eq(i), displaced, a[i])
        for row in a[k + 1 :]:
            row[k] = select(largest.ne(0), row[k] / a[k][k], row[k])
            row[k + 1 : n] = [row[j] - row[k] * a[k][j] for j in range(k + 1, n)]
    return [[row[:n] for row in a], [swaps], [row[n:] for row in a]]


def _choose(condition: Expr, yes: list[Expr], no: list[Expr]) -> list[Expr]:
    return [select(condition, *pair) for pair in zip(yes, no, strict=True)]
