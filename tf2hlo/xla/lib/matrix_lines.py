"""Rows and columns of a batch of matrices.

Every value keeps the matrix's rank, so a row, a column or a number stretches over it.
"""

from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.arithmetic import conjugate
from tf2hlo.xla.lib.indexing import positions

ROWS, COLUMNS = -2, -1


def index_along(x: XlaOp, axis: int) -> XlaOp:
    return positions(x, x.rank + axis)


def reduced(opcode: str, x: XlaOp, *axes: int) -> XlaOp:
    return x.builder.reduce_with(opcode, x, [x.rank + axis for axis in axes], keep_dims=True)


def line(x: XlaOp, axis: int, index: XlaOp) -> XlaOp:
    """One element along an axis. The index may differ from line to line."""
    return reduced("add", x.builder.select(index_along(x, axis).eq(index), x, 0), axis)


def diagonal_of(x: XlaOp) -> XlaOp:
    return line(x, ROWS, index_along(x, COLUMNS))


def transposed(x: XlaOp) -> XlaOp:
    return x.builder.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def adjoint(x: XlaOp) -> XlaOp:
    return conjugate(transposed(x))


def identity(like: XlaOp, rows: Dim, columns: Dim) -> XlaOp:
    zeros = like.builder.full((*like.dims[:-2], rows, columns), 0, like.dtype)
    return index_along(zeros, ROWS).eq(index_along(zeros, COLUMNS)).astype(like.dtype)


def as_vector(x: XlaOp, axis: int) -> XlaOp:
    return x.builder.reshape(x, (*x.dims[:-2], x.dims[axis]))


def as_row(vector: XlaOp) -> XlaOp:
    return vector.builder.reshape(vector, (*vector.dims[:-1], 1, vector.dims[-1]))


def magnitude(x: XlaOp, *axes: int) -> XlaOp:
    """The largest magnitude, or 1 among zeros. Dividing by it keeps squares in range."""
    size = reduced("maximum", abs(x), *axes)
    return x.builder.select(size > 0, size, 1)


def squares(x: XlaOp) -> XlaOp:
    return reduced("add", x.builder.real(conjugate(x) * x), ROWS)
