"""The routines that make or apply Householder's reflections."""

from tf2hlo.xla.exchange.custom_calls.table import CustomCall, custom_call
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import HloError, UnsupportedError
from tf2hlo.xla.lib import householder
from tf2hlo.xla.lib.arithmetic import widen
from tf2hlo.xla.lib.matrix_lines import (
    COLUMNS,
    ROWS,
    adjoint,
    as_row,
    as_vector,
    diagonal_of,
    identity,
    index_along,
    line,
)


def _row_for(call: CustomCall, a: XlaOp, vector: XlaOp) -> XlaOp:
    call.require_matrices(a)
    if vector.rank != a.rank - 1:
        raise HloError(f"{call.target} needs a vector for each of {a.shape}, not {vector.shape}")
    return as_row(vector)


@custom_call("Qr", "lapack_geqrf_ffi", "gpusolver_geqrf_ffi")
def _qr(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    call.require_matrices(a)
    packed, factors = (x.astype(a.dtype) for x in householder.factorise(widen(a)))
    return [packed, as_vector(factors, COLUMNS)]


@custom_call("lapack_geqp3_ffi", "gpuhybrid_geqp3")
def _pivoted_qr(call: CustomCall, a: XlaOp, leads: XlaOp) -> list[XlaOp]:
    packed, factors, order = householder.factorise_with_pivots(a, _row_for(call, a, leads))
    return [packed, as_vector(order + 1, COLUMNS).astype(dtypes.S32), as_vector(factors, COLUMNS)]


@custom_call("ProductOfElementaryHouseholderReflectors", "gpusolver_orgqr_ffi")
@custom_call("lapack_orgqr_ffi", "lapack_ungqr_ffi")
def _product(call: CustomCall, packed: XlaOp, factors: XlaOp) -> list[XlaOp]:
    row, wide = widen(_row_for(call, packed, factors)), widen(packed)
    return [householder.multiply(wide, row, identity(wide, *wide.dims[-2:])).astype(packed.dtype)]


@custom_call("lapack_ormqr_ffi", "lapack_unmqr_ffi", "gpusolver_ormqr_ffi")
def _multiply(call: CustomCall, packed: XlaOp, factors: XlaOp, c: XlaOp) -> list[XlaOp]:
    call.require_matrices(c)
    row, inverse = _row_for(call, packed, factors), bool(call.setting("transpose"))
    if call.setting("left"):
        return [householder.multiply(packed, row, c, inverse)]
    return [adjoint(householder.multiply(packed, row, adjoint(c), not inverse))]


@custom_call("lapack_gehrd_ffi")
def _hessenberg(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    call.require_matrices(a, square=True)
    if (call.setting("low"), call.setting("high")) != (1, a.dims[-1]):
        raise UnsupportedError(f"{call.target} is supported only on whole matrices")
    packed, factors = householder.hessenberg(a)
    return [packed, as_vector(factors, COLUMNS), call.success(a)]


@custom_call("lapack_sytrd_ffi", "lapack_hetrd_ffi", "gpusolver_sytrd_ffi")
def _tridiagonal(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    """The upper triangle's reflections are the lower one's, with both axes reversed."""
    call.require_matrices(a, square=True)
    b, is_lower = call.builder, call.reads_lower()

    def mirrored(x: XlaOp) -> XlaOp:
        return x if is_lower else b.reverse(x, range(a.rank - 2, x.rank))

    a, row, column = mirrored(a), index_along(a, ROWS), index_along(a, COLUMNS)
    whole = b.select(row.eq(column), b.real(a).astype(a.dtype), a)
    packed, factors = householder.hessenberg(b.select(row < column, adjoint(a), whole))
    below = b.slice_in_dim(line(packed, ROWS, column + 1), 0, factors.dims[-1], a.rank - 1)
    rows = b.real(diagonal_of(packed)), b.real(below), factors
    results = b.select(row < column, a, packed), *(as_vector(x, COLUMNS) for x in rows)
    return [*map(mirrored, results), call.success(a)]
