"""Eigenvalues and eigenvectors of general matrices, as in chapter 7 of Golub and Van Loan.

Francis's double-shift sweeps leave blocks of at most two rows on the diagonal. They keep a real
matrix real, so its eigenvalues are exactly real or exact conjugate pairs. All work is in double
precision, on arrays that are [rows, columns, batch].
"""

from __future__ import annotations

import functools
import sys
from typing import NamedTuple

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.arithmetic import all_true, by_parts, conjugate, parts, square
from tf2hlo.xla.lib.indexing import (
    largest,
    pad_in_dim,
    positions,
    row_at,
    stack,
    take,
    take_points,
    with_row,
)
from tf2hlo.xla.lib.loops import repeat
from tf2hlo.xla.lib.ordering import sorted_by
from tf2hlo.xla.lib.reflections import Reflection, squared_size
from tf2hlo.xla.lib.searching import loop

_EPSILON = sys.float_info.epsilon
_SWEEPS_PER_VALUE = 60  # About two are usual.
_ODD_SHIFT_EVERY, _PATIENCE = 10, 30  # In sweeps that split nothing off.
_EXPONENT_BITS = 0x7FF << 52


class Eigen(NamedTuple):
    values: XlaOp
    vectors: XlaOp | None
    has_converged: XlaOp


def eigen(a: XlaOp, with_vectors: bool) -> Eigen:
    """Of finite matrices that are [batch, n, n]. The vectors are columns of length 1."""
    b, n, is_real = a.builder, a.dims[1], not dtypes.is_complex(a.dtype)
    scale, has_converged, h, *basis = _in_blocks(a, with_vectors)
    blocks, trimmed = _Blocks(h), functools.partial(_trimmed, n=n)
    values = trimmed(by_parts(lambda x: b.mul(x, scale, [1]), blocks.values))
    vectors = None
    if with_vectors:
        triangle = blocks.turned(blocks.turned(h, 1), 0)
        solved = trimmed(_triangular_vectors(triangle, blocks.values, n))
        product = b.dot_general(trimmed(blocks.turned(basis[0], 1)), solved, ([2], [1]), ([0], [0]))
        vectors = _normalised(_real_or_paired(product, values) if is_real else product)
    if not is_real:  # TF's order.
        order = sorted_by(abs(values), [positions(values, 1)])[1]
        values = take(values, order, axis=1, batch_dims=1)
        vectors = None if vectors is None else take(vectors, order, axis=2, batch_dims=1)
    return Eigen(values, vectors, has_converged)


def schur(a: XlaOp) -> list[XlaOp]:
    """Of finite matrices that are [batch, n, n]: T, its basis, its values, and if all converged.

    A real T keeps a block with an even diagonal for each pair of complex values.
    """
    b, n, is_real = a.builder, a.dims[1], not dtypes.is_complex(a.dtype)
    scale, has_converged, h, basis = _in_blocks(a, with_vectors=True)
    blocks = _Blocks(h, stays_real=is_real)
    t, basis = blocks.turned(blocks.turned(h, 1), 0), blocks.turned(basis, 1)
    is_pair = b.broadcast_in_dim(b.imag(blocks.values) > 0, t.dims, [1, 2]) & is_real
    t = b.select(positions(t, 0) > positions(t, 1) + is_pair.astype(dtypes.S64), 0, t)
    t, values = (by_parts(lambda x: b.mul(x, scale, [x.rank - 1]), y) for y in (t, blocks.values))
    matrices = (b.real(x) if is_real else x for x in (t, basis))
    return [*(_trimmed(x, n) for x in (*matrices, values)), has_converged]


def _in_blocks(a: XlaOp, with_vectors: bool) -> list[XlaOp]:
    """The scale, whether all converged, the scaled matrices with their blocks, and any basis."""
    b, n = a.builder, a.dims[1]
    h = b.transpose(a.astype(np.promote_types(a.dtype, dtypes.F64)), [1, 2, 0])
    scale = _power_of_two(b.reduce(abs(h), 0, "maximum", [0, 1]))
    # A border of zeros lets the last step of a sweep take three rows like the others.
    size = dims.maximum(n + 1, 3)
    h = b.pad(by_parts(lambda x: b.div(x, scale, [2]), h), 0, [(0, size - n)] * 2 + [(0, 0)])
    basis = [positions(h, 0).eq(positions(h, 1)).astype(h.dtype)] * with_vectors
    h, *basis = repeat(n - 2, _clear_column, [h, *basis])
    return [scale, *_schur(h, basis, n)]


def _trimmed(x: XlaOp, n: Dim) -> XlaOp:
    """Without the border, and with the batch first."""
    kept = x.builder.slice(x, [0] * x.rank, [*[n] * (x.rank - 1), x.dims[-1]])
    return x.builder.transpose(kept, [x.rank - 1, *range(x.rank - 1)])


def _power_of_two(x: XlaOp) -> XlaOp:
    """A divisor that brings `x` near 1, and rounds nothing."""
    b = x.builder
    power = b.bitcast_convert(b.bitcast_convert(x, dtypes.S64) & _EXPONENT_BITS, x.dtype)
    return b.select(power > 0, b.min(power, 2.0**1000), 1)


def _clear_column(k: XlaOp, h: XlaOp, *basis: XlaOp) -> list[XlaOp]:
    b, (size, _, batch) = k.builder, h.dims
    column = b.reshape(b.dynamic_slice(h, [0, k, 0], [size, 1, batch]), [size, batch])
    reflection = Reflection.onto(column, k + 1)
    is_cleared = positions(h, 1).eq(k) & (positions(h, 0) > k + 1)
    h = b.select(is_cleared, 0, reflection.from_left(h))
    return [reflection.from_right(x) for x in (h, *basis)]


def _diagonal(h: XlaOp, down: int, right: int) -> XlaOp:
    """The entries at an offset from the diagonal. Offsets that leave the matrix clamp."""
    places = h.builder.iota(Shape(dtypes.S64, h.dims[:1]))
    return take_points(h, stack([places + down, places + right], 1), [0, 1])


def _shifted(x: XlaOp, by: int, axis: int = 0) -> XlaOp:
    """Each place gets the element `by` places before it, or zero."""
    return x.builder.refine(pad_in_dim(x, 0, by, -by, axis), x.dims)


def _schur(h: XlaOp, basis: list[XlaOp], n: Dim) -> list[XlaOp]:
    b = h.builder

    def sweep(
        count: XlaOp, stalls: XlaOp, first: XlaOp, last: XlaOp, h: XlaOp, *basis: XlaOp
    ) -> list[XlaOp]:
        b, start = h.builder, _first_column(h, first, last, stalls)
        begin = b.reduce_with("minimum", b.select(last > 0, first, n), [0])
        state = [begin, largest(last), first, last, start, h, *basis]
        h, *others = loop("chase", state, lambda k, end, *_: k < end, _chase)[5:]
        first, new_last, h = _deflated(h, stalls)
        stalls = b.select(new_last.eq(last), stalls + 1, 0)
        return [count + 1, stalls, first, new_last, h, *others]

    def unfinished(count: XlaOp, stalls: XlaOp, first: XlaOp, last: XlaOp, *_: XlaOp) -> XlaOp:
        return largest(last > 0) & (count < _SWEEPS_PER_VALUE * n)

    stalls = b.full(h.dims[2:], 0, dtypes.S64)
    state = [b.scalar(0, dtypes.S64), stalls, *_deflated(h, stalls), *basis]
    last, *results = loop("schur", state, unfinished, sweep)[3:]
    return [all_true(last.eq(0)), *results]


def _deflated(h: XlaOp, stalls: XlaOp) -> list[XlaOp]:
    """The ends of the last block of over two rows, or zeros, and `h` without negligible links."""
    b, size = h.builder, abs(_diagonal(h, 0, 0))
    row = positions(size, 0)
    floor = b.select(stalls < _PATIENCE, b.scalar(_EPSILON**2, size.dtype), _EPSILON)
    negligible = b.max(_EPSILON * (size + _shifted(size, 1)), floor, [1])
    is_linked = (abs(_diagonal(h, 0, -1)) > negligible) & (row > 0)
    last = b.reduce(b.select(is_linked & _shifted(is_linked, 1), row, 0), 0, "maximum", [0])
    first = b.reduce(b.select(~is_linked & b.le(row, last, [1]), row, 0), 0, "maximum", [0])
    is_cut = b.broadcast_in_dim(~is_linked, h.dims, [0, 2]) & (positions(h, 0) > positions(h, 1))
    return [first, last, b.select(is_cut, 0, h)]


def _first_column(h: XlaOp, first: XlaOp, last: XlaOp, stalls: XlaOp) -> XlaOp:
    """The top of `(h - s)(h - t)`, where s and t are the eigenvalues of the block's last corner."""
    b = h.builder

    def near(place: XlaOp, down: int, right: int) -> XlaOp:
        points = stack([place + down, place + right, positions(place, 0)], 1)
        return take_points(h, points, [0, 1, 2])

    top, end = functools.partial(near, first), functools.partial(near, last)
    # Other shifts now and then break the symmetry of matrices such as permutations.
    is_odd = (stalls % _ODD_SHIFT_EVERY).eq(_ODD_SHIFT_EVERY - 1)
    reach = (abs(end(0, -1)) + abs(end(-1, -2))).astype(h.dtype)
    upper, lower = (
        top(0, 0) - b.select(is_odd, end(0, 0) + 0.75 * reach, end(i, i)) for i in (-1, 0)
    )
    cross = b.select(is_odd, -0.4375 * square(reach), end(-1, 0) * end(0, -1))
    head = upper * lower - cross + top(0, 1) * top(1, 0)
    second = top(1, 0) * (upper + lower + (top(1, 1) - top(0, 0)))
    return stack([head, second, top(1, 0) * top(2, 1)], 0)


def _chase(
    k: XlaOp, end: XlaOp, first: XlaOp, last: XlaOp, start: XlaOp, h: XlaOp, *basis: XlaOp
) -> list[XlaOp]:
    """Moves the bulge down one row, in the matrices whose block has the row `k`."""
    b, (size, _, batch) = k.builder, h.dims
    bulge = b.reshape(b.dynamic_slice(h, [k, k - 1, 0], [3, 1, batch]), start.dims)
    bulge = b.select(b.broadcast(first.eq(k), [3]), start, bulge)
    reflection = Reflection.onto(b.select(b.broadcast((first <= k) & (last > k), [3]), bulge, 0), 0)
    rows = reflection.from_left(b.dynamic_slice(h, [k, 0, 0], [3, size, batch]))
    is_cleared = (positions(rows, 0) > 0) & positions(rows, 1).eq(k - 1)
    h = b.dynamic_update_slice(h, b.select(is_cleared, 0, rows), [k, 0, 0])

    def turned(x: XlaOp) -> XlaOp:
        columns = reflection.from_right(b.dynamic_slice(x, [0, k, 0], [size, 3, batch]))
        return b.dynamic_update_slice(x, columns, [0, k, 0])

    return [k + 1, end, first, last, start, *map(turned, (h, *basis))]


class _Blocks:
    """The eigenvalues of the blocks, and the complex rotations that make each triangular.

    With `stays_real`, a block of complex values is instead turned until its diagonal is even.
    """

    def __init__(self, h: XlaOp, stays_real: bool = False) -> None:
        b, wide = h.builder, dtypes.C128
        own, right, below, following = (_diagonal(h, i, j) for i in (0, 1) for j in (0, 1))
        opens = below.ne(0)
        closes, half, cross = _shifted(opens, 1), (own - following) * 0.5, right * below
        root = b.sqrt((square(half) + cross).astype(wide))
        own, below, following, half, cross = (
            x.astype(wide) for x in (own, below, following, half, cross)
        )
        gap = half + b.select(b.real(conjugate(half) * root) < 0, -root, root)
        upper, lower = following + gap, following - b.select(gap.eq(0), 0, cross / gap)
        if not dtypes.is_complex(h.dtype):
            lower = b.select(b.imag(upper).eq(0), lower, conjugate(upper))
        self.values = b.select(opens, upper, b.select(closes, _shifted(lower, 1), own))
        length = b.sqrt(squared_size(gap) + squared_size(below)).astype(wide)
        cosine, sine = b.select(opens, gap / length, 1), b.select(opens, below / length, 0)
        if stays_real:
            angle = 0.5 * b.atan2(-2 * b.real(half), right + b.real(below))
            is_pair = opens & b.imag(upper).ne(0)
            cosine = b.select(is_pair, b.cos(angle).astype(wide), cosine)
            sine = b.select(is_pair, b.sin(angle).astype(wide), sine)
        kept = b.select(closes, _shifted(conjugate(cosine), 1), cosine)
        self._weights = {-1: sine, 0: kept, 1: _shifted(-conjugate(sine), 1)}

    def turned(self, x: XlaOp, axis: int) -> XlaOp:
        """Rotates the columns, or rotates the rows back."""
        x = x.astype(dtypes.C128)
        before, own, after = (
            x.builder.mul(_shifted(x, by, axis), w if axis else conjugate(w), [axis, 2])
            for by, w in self._weights.items()
        )
        return before + own + after


def _triangular_vectors(t: XlaOp, values: XlaOp, n: Dim) -> XlaOp:
    """By back substitution, a row at a time. Each column is shrunk before it can overflow."""

    def step(count: XlaOp, x: XlaOp, t: XlaOp, values: XlaOp) -> list[XlaOp]:
        b, i, place = count.builder, n - 1 - count, positions(values, 0)
        sums = b.reduce_with("add", b.mul(x, row_at(t, i), [0, 2]), [0])
        gaps = b.sub(values, row_at(values, i), [1])
        row = b.select(place.eq(i), 1, sums / b.select(abs(gaps) < _EPSILON, _EPSILON, gaps))
        shrink = 1 / b.max(abs(row), 1)
        return [by_parts(lambda part: b.mul(part, shrink, [1, 2]), with_row(x, i, row)), t, values]

    return repeat(n, step, [t.builder.full_like(t, 0), t, values])[0]


def _real_or_paired(vectors: XlaOp, values: XlaOp) -> XlaOp:
    """A real matrix's vectors are like its values, once the noise of rounding is dropped."""
    b = vectors.builder
    side = b.broadcast_in_dim(b.imag(values), vectors.dims, [0, 2])
    real, imaginary = parts(b.select(side < 0, conjugate(_shifted(vectors, 1, 2)), vectors))
    return b.complex(real, b.select(side.eq(0), 0, imaginary))


def _normalised(vectors: XlaOp) -> XlaOp:
    b = vectors.builder
    lengths = b.sqrt(b.reduce_with("add", squared_size(vectors), [1]))
    return by_parts(lambda part: b.div(part, lengths, [0, 2]), vectors)
