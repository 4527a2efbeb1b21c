"""Solves from an LU factorisation, and square roots."""

from __future__ import annotations

import cmath
import math

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.indexing import largest, positions, take
from tf2hlo.xla.lib.searching import loop

_MOST_STEPS = 100
# Turning a complex matrix by this angle takes negative eigenvalues off the branch cut.
_TURN = 2.0**-20


def lu_solve(factors: XlaOp, permuted: XlaOp) -> XlaOp:
    b = factors.builder
    halfway = b.emit(hlo.TriangularSolve, factors, permuted, True, True, True)
    return b.emit(hlo.TriangularSolve, factors, halfway, True, False, False)


def square_root(a: XlaOp) -> XlaOp:
    """The principal root of [batch, n, n], or NaN where there is none of this type.

    By cyclic reduction, from Meini's "The matrix square root from a new functional perspective".
    It needs only solves and products, is stable, and converges for singular matrices too.
    """
    b, dtype, eps = a.builder, a.dtype, float(np.finfo(a.dtype).eps)
    a = a.astype(np.promote_types(dtype, dtypes.F64))
    size = (
        _largest_entry(a) * math.pi / 3
    )  # So that no simple matrix makes the first step singular.
    scale = b.select(size.eq(0), 1, size).astype(a.dtype)
    scale = scale * cmath.exp(1j * _TURN) if dtypes.is_complex(dtype) else scale
    a = b.div(a, scale, [0])
    identity = positions(a, 1).eq(positions(a, 2)).astype(a.dtype)

    def step(count: XlaOp, gap: XlaOp, is_done: XlaOp, change: XlaOp, root: XlaOp) -> list[XlaOp]:
        b = count.builder
        factors, _, origins = b.untuple(b.emit(hlo.Lu, root))
        solved = lu_solve(factors, take(change, origins, axis=1, batch_dims=1))
        change = -b.dot_general(change, solved, ([2], [1]), ([0], [0]))
        # The residual is the square of the change. Where that is down to rounding, an eigenvalue
        # near zero may have become negative, and then the changes stop falling.
        new_gap = _largest_entry(change)
        is_done |= (gap < 8 * math.sqrt(eps)) & ~(new_gap < 0.6 * gap)
        root = b.select(b.broadcast_in_dim(is_done, root.dims, [0]), root, root + 2 * change)
        return [count + 1, new_gap, is_done | (new_gap < eps), change, root]

    def unfinished(count: XlaOp, gap: XlaOp, is_done: XlaOp, *_: XlaOp) -> XlaOp:
        return (count < _MOST_STEPS) & largest(~is_done & gap.builder.is_finite(gap))

    state = [b.scalar(0, dtypes.S32), b.full_like(size, 1), size.eq(0), identity - a]
    _, _, is_done, _, root = loop("root", [*state, 2 * (identity + a)], unfinished, step)
    nan = complex(math.nan, math.nan) if dtypes.is_complex(dtype) else math.nan
    factor = b.select(size.eq(0), 0, b.select(is_done, b.sqrt(scale) / 4, nan))
    return b.mul(root, factor, [0]).astype(dtype)


def _largest_entry(x: XlaOp) -> XlaOp:
    return x.builder.reduce(abs(x), 0, "maximum", [1, 2])
