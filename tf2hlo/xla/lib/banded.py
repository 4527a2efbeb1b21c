"""Triangular systems of which only a few diagonals are stored."""

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import conjugate
from tf2hlo.xla.lib.indexing import index_in_dim, pad_in_dim, positions, row_at, take, with_row
from tf2hlo.xla.lib.loops import repeat


def banded_solve(bands: XlaOp, rhs: XlaOp, lower: bool, adjoint: bool) -> XlaOp:
    """`bands` is [batch, count, n], from the highest diagonal down, and aligned by row.

    It takes a row at a time, with the batch in the lanes of the vectors. No size may be 0.
    """
    b, (batch, count, n) = bands.builder, bands.dims
    count, flipped = dims.minimum(count, n), [0] * (lower == adjoint)
    # Each case becomes a lower triangle in which bands[d, i] multiplies the unknown i - d.
    bands = b.transpose(bands if lower else b.reverse(bands, [1]), [2, 1, 0])
    bands = b.transpose(b.reverse(b.slice_in_dim(bands, 0, count, 1), flipped), [1, 0, 2])
    if adjoint:
        plane = b.full((count, n), 0, bands.dtype)
        places = positions(plane, 1) - positions(plane, 0)
        bands = conjugate(take(bands, places, axis=1, batch_dims=1))
    bands = b.select(positions(bands, 1) >= positions(bands, 0), bands, 0)
    rows, reach = b.transpose(b.reverse(bands, [0]), [1, 0, 2]), dims.maximum(count - 1, 0)

    def step(i: XlaOp, x: XlaOp, rows: XlaOp) -> list[XlaOp]:
        b, row = i.builder, row_at(rows, i)
        known = b.dynamic_slice(x, [i, 0, 0], [reach, rhs.dims[2], batch])
        terms = b.mul(known, b.slice_in_dim(row, 0, reach, 0), [0, 2])
        rest = row_at(x, i + reach) - b.reduce_with("add", terms, [0])
        return [with_row(x, i + reach, b.div(rest, index_in_dim(row, reach, 0), [1])), rows]

    x = pad_in_dim(b.reverse(b.transpose(rhs, [1, 2, 0]), flipped), 0, reach, 0, 0)
    x = b.slice_in_dim(repeat(n, step, [x, rows])[0], reach, reach + n, 0)
    return b.transpose(b.reverse(x, flipped), [2, 0, 1])
