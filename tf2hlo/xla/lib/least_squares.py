"""Least-squares solutions of systems that are [batch, rows, columns]."""

from __future__ import annotations

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import all_true, conjugate, is_nan
from tf2hlo.xla.lib.indexing import positions, stack, take, take_points
from tf2hlo.xla.lib.loops import repeat
from tf2hlo.xla.lib.ordering import sorted_by
from tf2hlo.xla.lib.reflections import Reflection, squared_size


def _product(x: XlaOp, y: XlaOp) -> XlaOp:
    return x.builder.dot_general(x, y, ([2], [1]), ([0], [0]))


def _adjoint(x: XlaOp) -> XlaOp:
    return conjugate(x.builder.transpose(x, [0, 2, 1]))


def by_normal_equations(a: XlaOp, rhs: XlaOp, regularizer: XlaOp) -> list[XlaOp]:
    """The solution, and whether no factorisation failed."""

    def tall(a: XlaOp, rhs: XlaOp, regularizer: XlaOp) -> list[XlaOp]:
        return _solve_gram(_product(_adjoint(a), a), _product(_adjoint(a), rhs), regularizer)

    def wide(a: XlaOp, rhs: XlaOp, regularizer: XlaOp) -> list[XlaOp]:
        solution, is_solved = _solve_gram(_product(a, _adjoint(a)), rhs, regularizer)
        return [_product(_adjoint(a), solution), is_solved]

    b, (_, rows, columns) = a.builder, a.dims
    if dims.at_least(rows, columns) or dims.at_least(columns, rows + 1):
        return (tall if dims.at_least(rows, columns) else wide)(a, rhs, regularizer)
    system = b.tuple([a, rhs, regularizer])
    branches = [
        b.computation(f.__name__, [system.shape], lambda x, f=f: f(*x.builder.untuple(x)))
        for f in (tall, wide)
    ]
    return b.untuple(b.conditional(b.scalar(rows, dtypes.S64) >= columns, branches, [system] * 2))


def _solve_gram(gram: XlaOp, rhs: XlaOp, regularizer: XlaOp) -> list[XlaOp]:
    b = gram.builder
    gram = b.select(positions(gram, 1).eq(positions(gram, 2)), gram + regularizer, gram)
    factor = b.emit(hlo.Cholesky, gram, True)
    for transpose in "NO_TRANSPOSE", "ADJOINT":
        rhs = b.emit(hlo.TriangularSolve, factor, rhs, True, True, False, transpose)
    is_finite = b.reduce_with("and", b.is_finite(abs(gram)), [1, 2])
    return [rhs, all_true(~(b.reduce_with("or", is_nan(factor), [1, 2]) & is_finite))]


def by_orthogonal_decomposition(a: XlaOp, rhs: XlaOp) -> XlaOp:
    """The shortest solution. A QR factorisation with column pivoting decides the rank.

    The routine, which cannot pivot, first shrinks the system to at most as many rows as columns.
    """
    b, dtype, wide = a.builder, a.dtype, np.promote_types(a.dtype, dtypes.F64)
    q, r = b.untuple(b.emit(hlo.Qr, a.astype(wide), False))
    r, rhs, ranks, pivots = _pivoted(r, _product(_adjoint(q), rhs.astype(wide)))
    least = b.reduce(pivots, 0, "maximum", [1]) * (4 * np.finfo(dtype).eps) * r.dims[1]
    is_kept = b.gt(pivots, least, [0])

    def kept(x: XlaOp) -> XlaOp:
        return b.select(b.broadcast_in_dim(is_kept, x.dims, [0, 1]), x, 0)

    # In the pivots' order the columns fall in size, so that small ones keep their accuracy.
    order = sorted_by(ranks, [positions(ranks, 1)])[1]
    r = take(r, order, axis=2, batch_dims=1)
    r = kept(b.select(positions(r, 1) <= positions(r, 2), r, 0))
    z, t = b.untuple(b.emit(hlo.Qr, _adjoint(r), False))
    identity = positions(t, 1).eq(positions(t, 2)).astype(wide)
    t = b.select(b.broadcast_in_dim(is_kept, t.dims, [0, 2]), t, identity)
    x = _product(z, b.emit(hlo.TriangularSolve, t, kept(rhs), True, False, False, "ADJOINT"))
    places = sorted_by(order, [positions(order, 1)])[1]
    return take(x, places, axis=1, batch_dims=1).astype(dtype)


def _pivoted(a: XlaOp, rhs: XlaOp) -> list[XlaOp]:
    """Both sides after the reflections, the step that chose each column, and the pivots' sizes."""
    b, (batch, rows, columns) = a.builder, a.dims

    def step(i: XlaOp, a: XlaOp, rhs: XlaOp, ranks: XlaOp, pivots: XlaOp) -> list[XlaOp]:
        b, column = i.builder, positions(ranks, 0)
        norms = b.reduce_with("add", b.select(positions(a, 0) >= i, squared_size(a), 0), [0])
        norms = b.select(ranks < i, -1, norms)
        most = b.reduce_with("maximum", norms, [0])
        first = b.reduce_with("minimum", b.select(b.lt(norms, most, [1]), columns, column), [0])
        is_chosen = b.eq(column, first, [1])
        chosen = take_points(a, stack([first, positions(first, 0)], 1), [1, 2])
        reflection = Reflection.onto(chosen, i)
        pivots = b.select(positions(pivots, 0).eq(i), b.broadcast(b.sqrt(most), [rows]), pivots)
        return [*map(reflection.from_left, (a, rhs)), b.select(is_chosen, i, ranks), pivots]

    state = [b.transpose(x, [1, 2, 0]) for x in (a, rhs)]
    state.append(b.full((columns, batch), columns, dtypes.S64))
    state.append(b.full((rows, batch), 0, dtypes.real_of(a.dtype)))
    results = repeat(rows, step, state)
    return [b.transpose(x, [x.rank - 1, *range(x.rank - 1)]) for x in results]
