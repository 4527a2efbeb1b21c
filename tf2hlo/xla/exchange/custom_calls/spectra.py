"""The eigenvalues of matrices that are not Hermitian. Their order is not LAPACK's."""

from tf2hlo.xla.exchange.custom_calls.table import CustomCall, custom_call
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import UnsupportedError
from tf2hlo.xla.lib import eigen
from tf2hlo.xla.lib.arithmetic import parts
from tf2hlo.xla.lib.indexing import take
from tf2hlo.xla.lib.matrices import lu_solve
from tf2hlo.xla.lib.matrix_lines import (
    COLUMNS,
    ROWS,
    adjoint,
    identity,
    index_along,
    line,
    reduced,
    squares,
)


class _Batch:
    """The matrices along one axis, with zeros for any that is not finite."""

    def __init__(self, call: CustomCall, a: XlaOp) -> None:
        call.require_matrices(a, square=True)
        b, n = call.builder, a.dims[-1]
        self.sizes, self.dtype = a.dims[:-2], a.dtype
        a = b.reshape(a, (dims.product(self.sizes), n, n))
        self.is_finite = reduced("and", (a - a).eq(0), ROWS, COLUMNS)
        self.matrices = b.select(self.is_finite, a, 0)

    def restored(self, x: XlaOp, dtype: dtypes.DType) -> XlaOp:
        return x.builder.reshape(x.astype(dtype), (*self.sizes, *x.dims[1:]))

    def values(self, x: XlaOp) -> list[XlaOp]:
        """A real routine gives their two parts."""
        pieces = [x] if dtypes.is_complex(self.dtype) else parts(x)
        return [self.restored(piece, self.dtype) for piece in pieces]

    def info(self, has_converged: XlaOp) -> XlaOp:
        failed = ~(self.is_finite & has_converged)
        return failed.builder.reshape(failed, self.sizes).astype(dtypes.S32)


def _normalised(vectors: XlaOp) -> XlaOp:
    """As LAPACK's columns: of length 1, with their largest element real."""
    b, size, row = vectors.builder, abs(vectors), index_along(vectors, ROWS)
    place = reduced("maximum", b.select(size.eq(reduced("maximum", size, ROWS)), row, 0), ROWS)
    vectors = b.select(row.eq(place), 1, vectors / line(vectors, ROWS, place))
    return vectors / b.sqrt(squares(vectors)).astype(vectors.dtype)


def _left_vectors(right: XlaOp) -> XlaOp:
    factors, _, origins = right.builder.untuple(right.builder.emit(hlo.Lu, right))
    return adjoint(lu_solve(factors, take(identity(right, *right.dims[1:]), origins, 1, 1)))


@custom_call("lapack_geev_ffi")
def _eig(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    batch, wanted = _Batch(call, a), dtypes.complex_of(a.dtype)
    sides = [call.letter(f"compute_{side}", "NV") == "V" for side in ("left", "right")]
    values, right, has_converged = eigen.eigen(batch.matrices, any(sides))
    if right is None:
        vectors = [call.builder.full(a.dims, 0, wanted)] * 2
    else:  # The one that was not asked for is unused, and so is never computed.
        vectors = [batch.restored(_normalised(x), wanted) for x in (_left_vectors(right), right)]
    return [*batch.values(values), *vectors, batch.info(has_converged)]


@custom_call("lapack_gees_ffi")
def _schur(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    if call.letter("sort", "NS") == "S":
        raise UnsupportedError(f"{call.target} cannot sort its values")
    batch = _Batch(call, a)
    *factors, values, has_converged = eigen.schur(batch.matrices)
    matrices = (batch.restored(x, a.dtype) for x in factors)
    return [*matrices, *batch.values(values), call.success(a), batch.info(has_converged)]
