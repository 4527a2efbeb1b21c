"""Triangular solves and factorisations. A task is one matrix."""

import dataclasses

import ml_dtypes

from tf2hlo.xla.cpu.routines.call import RoutineCall, routine_call
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType

STRIP_ROWS, PANEL_REALS, _MOST_SWEEP_PARTS = 6, 32, 16  # As in routine_matrix.c.
_GAP_BYTES = 8 * 64  # Each part of a scratch is aligned.
_BAND_ELEMENTS = 4  # For each row: two doubles, counted in the narrowest elements.
_BLOCKED = (hlo.Cholesky, hlo.Lu, hlo.Qr, hlo.TriangularSolve)


def _call(
    x: hlo.Routine, sizes: tuple[Dim | bool, ...], products: Dim, scratch: Dim, extent: Dim
) -> RoutineCall:
    """For one matrix: about `products` multiplications, and `scratch` elements.

    Nothing is written where `extent` is zero.
    """
    shape = x.operands[0].shape
    batch = dims.product(shape.dims[:-2])
    return RoutineCall(
        f"tf2hlo_{x.opcode.replace('-', '_')}_{dtypes.name(shape.dtype)}",
        tuple(int(size) if isinstance(size, bool) else size for size in sizes),
        tasks=batch * dims.minimum(extent, 1),
        work=batch * (products * shape.dtype.itemsize // 16 + 100 * extent),
        scratch_bytes=scratch * _computed_in(x).itemsize + _GAP_BYTES,
        strip_dtype=dtypes.real_of(_computed_in(x)) if isinstance(x, _BLOCKED) else None,
    )


def _computed_in(x: hlo.Routine) -> DType:
    dtype = x.operands[0].shape.dtype
    return dtypes.F32 if dtypes.is_narrow_float(dtype) else dtype


def _width(x: hlo.Routine) -> int:
    return PANEL_REALS // 2 if dtypes.is_complex(_computed_in(x)) else PANEL_REALS


def _panel(x: hlo.Routine, rows: Dim) -> Dim:
    """The elements of its values, and of their packed copy."""
    return rows * (_width(x) + PANEL_REALS)


@routine_call.register
def _triangular_solve(x: hlo.TriangularSolve) -> RoutineCall:
    n, columns = x.shape.dims[-2:] if x.left_side else x.shape.dims[:-3:-1]
    dtype = x.shape.dtype
    conjugated = x.transpose_a == "ADJOINT" and dtypes.is_complex(dtype)
    flags = x.left_side, x.lower, x.unit_diagonal, x.transpose_a != "NO_TRANSPOSE", conjugated
    is_turned, is_narrow = (x.transpose_a != "NO_TRANSPOSE") == x.left_side, dtype.itemsize < 4
    scratch = dims.clamp(0, columns - 1, 1) * (_panel(x, n) + is_turned * n * n)
    scratch += is_narrow * n * (n + 2 * columns)
    call = _call(x, (n, columns, *flags), n * n * columns, scratch, dims.minimum(n, columns))
    if not is_narrow:
        return call
    sizes = *call.sizes, ml_dtypes.finfo(dtype).nmant
    return dataclasses.replace(call, symbol="tf2hlo_triangular_solve_narrow", sizes=sizes)


@routine_call.register
def _tridiagonal_solve(x: hlo.TridiagonalSolve) -> RoutineCall:
    n, columns = x.shape.dims[-2:]
    products = n * (160 + 8 * columns)
    return _call(x, (n, columns, x.swaps_rows), products, 3 * n, dims.minimum(n, columns))


@routine_call.register
def _cholesky(x: hlo.Cholesky) -> RoutineCall:
    n = x.shape.dims[-1]
    return _call(x, (n, x.lower), n * n * n // 3, _panel(x, n) + (0 if x.lower else n * n), n)


@routine_call.register
def _lu(x: hlo.Lu) -> RoutineCall:
    n = x.operand.shape.dims[-1]
    return _call(x, (n,), n * n * n, n * (n + 2 * _width(x) + 1) + _panel(x, n), n)


@routine_call.register
def _qr(x: hlo.Qr) -> RoutineCall:
    m, n = x.operand.shape.dims[-2:]
    inner = m if x.full_matrices else dims.minimum(m, n)
    width, steps = _width(x), dims.minimum(m, n)
    scratch = (dims.minimum(n, steps + width) + dims.minimum(inner, width)) * m + steps
    has_panels = dims.clamp(0, dims.maximum(n, inner) - width, 1)
    scratch += has_panels * ((steps + width) * (m + 2 * width) + _panel(x, m))
    return _call(x, (m, n, inner), 4 * m * n * inner, scratch, inner)


@routine_call.register
def _eigh(x: hlo.Eigh) -> RoutineCall:
    n = x.operand.shape.dims[-1]
    products = n * n * (400 + n * (12 if x.compute_vectors else 3))
    return _call(
        x, (n, x.compute_vectors), products, n * (2 * n + 2 + _MOST_SWEEP_PARTS + _BAND_ELEMENTS), n
    )


@routine_call.register
def _svd(x: hlo.Svd) -> RoutineCall:
    given = x.operand.shape.dims[-2:]
    m, n = dims.maximum(*given), dims.minimum(*given)
    u_columns = (m if x.full_matrices else n) if x.compute_uv else 0
    scratch = (n + u_columns + 1) * m + n * (2 * n + 2 + _BAND_ELEMENTS)
    products = n * (800 * n + m * (4 * n + 16 * u_columns))
    extent = m if x.compute_uv and x.full_matrices else n
    return _call(x, (*given, x.compute_uv, u_columns), products, scratch, extent)
