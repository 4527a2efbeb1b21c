"""Cholesky, LU, eigenvalues and singular values."""

from tf2hlo.xla.exchange.custom_calls.table import CustomCall, custom_call
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.arithmetic import is_nan, widen
from tf2hlo.xla.lib.loops import repeat
from tf2hlo.xla.lib.matrix_lines import (
    COLUMNS,
    ROWS,
    adjoint,
    as_row,
    as_vector,
    index_along,
    line,
    reduced,
)


def _first_on_diagonal(is_bad: XlaOp) -> XlaOp:
    """LAPACK's `info`: the place, counted from 1, or else 0."""
    b, row = is_bad.builder, index_along(is_bad, ROWS)
    is_bad &= row.eq(index_along(is_bad, COLUMNS))
    none = dtypes.integer_range(dtypes.S64)[1]
    first = reduced("minimum", b.select(is_bad, row + 1, none), ROWS, COLUMNS)
    return b.reshape(b.select(first.eq(none), 0, first), is_bad.dims[:-2]).astype(dtypes.S32)


@custom_call("lapack_potrf_ffi", "gpusolver_potrf_ffi")
def _cholesky(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    b, is_lower = call.builder, call.reads_lower()
    factor = b.emit(hlo.Cholesky, a, is_lower)
    row, column = index_along(factor, ROWS), index_along(factor, COLUMNS)
    is_kept = row < column if is_lower else row > column
    return [b.select(is_kept, a, factor), _first_on_diagonal(is_nan(factor))]


@custom_call("LuDecomposition")
def _lu(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    """Zeros make the matrix square. They are never chosen as pivots."""
    call.require_matrices(a)
    b, (*batch, m, n) = call.builder, a.dims
    side = dims.maximum(m, n)
    padded = b.pad(widen(a), 0, [*((0, 0) for _ in batch), (0, side - m), (0, side - n)])
    results = b.untuple(b.emit(hlo.Lu, b.refine(padded, (*batch, side, side))))
    sizes = (m, n), (dims.minimum(m, n),), (m,)
    factors, *orders = (
        b.slice(x, [0] * x.rank, (*batch, *own)) for x, own in zip(results, sizes, strict=True)
    )
    return [factors.astype(a.dtype), *orders]


@custom_call("lapack_getrf_ffi", "gpusolver_getrf_ffi")
def _getrf(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    factors, swaps, _ = _lu(call, a)
    return [factors, swaps + 1, _first_on_diagonal(factors.eq(0))]


@custom_call("gpu_lu_pivots_to_permutation")
def _permutation(call: CustomCall, swaps: XlaOp) -> list[XlaOp]:
    def swap(k: XlaOp, order: XlaOp, swaps: XlaOp) -> list[XlaOp]:
        b, place, other = k.builder, index_along(order, COLUMNS), line(swaps, COLUMNS, k)
        moved = b.select(place.eq(other), line(order, COLUMNS, k), order)
        return [b.select(place.eq(k), line(order, COLUMNS, other), moved), swaps]

    result = call.result(0, least_rank=1)
    if swaps.rank != result.rank:
        raise HloError(f"{call.target} cannot make {result} of {swaps.shape}")
    order = as_row(call.builder.iota(Shape(result.dtype, result.dims), result.rank - 1))
    order, _ = repeat(swaps.dims[-1], swap, [order, as_row(swaps.astype(dtypes.S64))])
    return [as_vector(order, COLUMNS)]


def _eigenpairs(call: CustomCall, a: XlaOp, is_lower: bool) -> list[XlaOp]:
    call.require_matrices(a)
    wide = widen(a if is_lower else adjoint(a))
    values, vectors = call.builder.untuple(call.builder.emit(hlo.Eigh, wide))
    return [vectors.astype(a.dtype), values.astype(dtypes.real_of(a.dtype))]


@custom_call("Eigh")
def _eigh(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    return _eigenpairs(call, a, bool(call.setting("0")))


@custom_call("lapack_syevd_ffi", "lapack_heevd_ffi", "gpusolver_syevd_ffi")
def _syevd(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    return [*_eigenpairs(call, a, call.reads_lower()), call.success(a)]


def _singular(call: CustomCall, a: XlaOp, has_vectors: bool, is_full: bool) -> list[XlaOp]:
    """The scratch space, `s`, `u`, `v` and `info`."""
    found = call.builder.untuple(call.builder.emit(hlo.Svd, a, has_vectors, is_full))
    return [a, *found, *([] if has_vectors else map(call.unused, (2, 3))), call.success(a)]


@custom_call("lapack_gesdd_ffi", "lapack_gesvd_ffi")
def _lapack_svd(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    mode = call.letter("mode", "ASN")
    a, s, u, v, info = _singular(call, a, mode != "N", mode == "A")
    return [a, s, u, v if mode == "N" else adjoint(v), info]


@custom_call("gpusolver_gesvdj_ffi", "gpusolver_gesvdp_ffi")
def _jacobi_svd(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    return _singular(call, a, bool(call.setting("compute_uv")), bool(call.setting("full_matrices")))


@custom_call("gpusolver_gesvd_ffi", "gpusolver_gesdd_ffi")
def _gpu_svd(call: CustomCall, a: XlaOp) -> list[XlaOp]:
    a, s, u, v, info = _jacobi_svd(call, a)
    if call.setting("compute_uv"):
        u, v = (adjoint(v), u) if call.setting("transposed") else (u, adjoint(v))
    return [a, s, u, v, info]
