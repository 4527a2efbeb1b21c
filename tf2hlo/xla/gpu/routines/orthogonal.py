"""QR, Hermitian eigenvalues and singular values. Work matrices are held transposed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tf2hlo.xla.codegen.elementwise.expr import select
from tf2hlo.xla.codegen.elementwise.toolkit import is_finite
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.routines.bands import Band, diagonalise_bidiagonal, diagonalise_symmetric
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import Plan
from tf2hlo.xla.gpu.codegen.threads import barrier
from tf2hlo.xla.gpu.routines.arrays import Array, constant, number
from tf2hlo.xla.gpu.routines.bands import NOTES, Basis, BlockTeam
from tf2hlo.xla.gpu.routines.dispatch import routine_plan
from tf2hlo.xla.gpu.routines.matrices import (
    Matrix,
    batch_of,
    fill,
    own_matrix,
    own_vector,
    threads_for,
)
from tf2hlo.xla.gpu.routines.plans import PlanWriter
from tf2hlo.xla.gpu.routines.reflections import (
    largest_part,
    make_reflection,
    multiply_out,
    reflect,
    reflect_rows,
    scale_of,
)
from tf2hlo.xla.gpu.routines.scalars import conjugate, real
from tf2hlo.xla.gpu.routines.teams import by_thread
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import F64, S64, DType


class _Scratch(NamedTuple):
    """A matrix for each block."""

    array: Array
    rows: Dim
    columns: Dim

    def matrix(self) -> Matrix:
        return own_matrix(self.array, number(self.rows), number(self.columns))

    def row(self, index: int = 0) -> Array:
        return self.matrix().at(index, 0)


def _scratch_maker(plan: PlanWriter, x: hlo.Routine) -> Callable[..., _Scratch]:
    def make(rows: Dim, columns: Dim, dtype: DType = x.operands[0].shape.dtype) -> _Scratch:
        return _Scratch(plan.scratch(dtype, batch_of(x) * rows * columns), rows, columns)

    return make


@routine_plan.register
def _qr(x: hlo.Qr, module: Module) -> Plan:
    plan, (m, n) = PlanWriter(x, module), x.operand.shape.dims[-2:]
    make, inner = _scratch_maker(plan, x), m if x.full_matrices else dims.minimum(m, n)
    scratch, arrays = (make(n, m), make(inner, m), make(2, n)), (*plan.operands, *plan.results)
    blocks = batch_of(x) * dims.minimum(inner, 1)
    plan.launch(_factor_qr, blocks, threads_for(m, n), arrays, scratch, m, n, inner)
    return plan.finish()


@script
def _factor_qr(
    arrays: tuple[Array, ...], scratch: tuple[_Scratch, ...], m: Number, n: Number, inner: Number
) -> None:
    a, work, basis = own_matrix(arrays[0], m, n), scratch[0].matrix(), scratch[1].matrix()
    taus, betas, zero = scratch[2].row(0), scratch[2].row(1), constant(0, a.array.dtype)
    fill(work, n, m, lambda j, i: a[i, j])
    for k in loop(number(0), min(m, n)):
        make_reflection(work.at(k, k), m - k, taus + k, betas + k)
        reflect(work.at(k, k), m - k, conjugate(taus[k]), work.corner(k + 1, k), n - k - 1)
    q, r = own_matrix(arrays[1], m, inner), own_matrix(arrays[2], inner, n)
    fill(r, inner, n, lambda i, j: work[j, i] if j > i else betas[i] if j == i else zero)
    multiply_out(basis, m, inner, work, taus, min(m, n), 0)
    fill(q, m, inner, lambda i, j: basis[j, i])


class _Spectrum(NamedTuple):
    """The scratch of a band, with the notes of two bases and the order of the values."""

    band: _Scratch
    notes: _Scratch
    order: _Scratch

    @staticmethod
    def new(make: Callable[..., _Scratch], n: Dim) -> _Spectrum:
        return _Spectrum(make(2, n, F64), make(2, NOTES * n + 1, F64), make(1, n, S64))

    def own_band(self, dtype: DType) -> Band:
        epsilon = float(np.finfo(dtype).eps)
        return Band(number(self.band.columns), self.band.row(0), self.band.row(1), epsilon)

    def basis(self, vectors: _Scratch | None, side: int) -> Basis | None:
        return vectors and Basis(vectors.matrix(), number(vectors.columns), self.notes.row(side))


@script
def _write_values(
    band: Band, key: Callable[..., Number], factor: Number, order: Array, values: Array
) -> None:
    """`factor` times the keys, which rise. `order` takes where each was."""
    for i in by_thread(0, band.n):
        own = key(band.diagonal[i])
        rank: Number = 0
        for j in loop(band.n):
            other = key(band.diagonal[j])
            rank += ((other < own) | (other == own) & (j < i)).astype(S64)
        rank = select(factor == factor, rank, i)
        order[rank], values[rank] = i, own * factor
    barrier()


@routine_plan.register
def _eigh(x: hlo.Eigh, module: Module) -> Plan:
    plan, n = PlanWriter(x, module), x.operand.shape.dims[-1]
    make, arrays = _scratch_maker(plan, x), (*plan.operands, *plan.results)
    scratch = make(n, n), make(1, n), make(n, n) if x.compute_vectors else None
    blocks = batch_of(x) * dims.minimum(n, 1)
    plan.launch(_decompose, blocks, threads_for(n), arrays, *scratch, _Spectrum.new(make, n), n)
    return plan.finish()


@script
def _hermitian(a: Matrix, i: Number, j: Number) -> Number:
    x = a[max(i, j), min(i, j)]
    return x if i > j else conjugate(x) if i < j else real(x) * constant(1, a.array.dtype)


@script
def _decompose(
    arrays: tuple[Array, ...],
    columns: _Scratch,
    factors: _Scratch,
    vectors: _Scratch | None,
    spectrum: _Spectrum,
    n: Number,
) -> None:
    a, dtype, work, taus = (
        own_matrix(arrays[0], n, n),
        arrays[0].dtype,
        columns.matrix(),
        factors.row(),
    )
    band, basis, order = spectrum.own_band(dtype), spectrum.basis(vectors, 0), spectrum.order.row()
    largest = largest_part(dtype, n * n, lambda i: a[max(i // n, i % n), min(i // n, i % n)])
    scale, is_solved = scale_of(largest), is_finite(largest)
    if is_solved:
        fill(work, n, n, lambda j, i: _hermitian(a, i, j) * (1 / scale))
        for k in loop(number(0), n - 1):
            v, rest, corner = work.at(k, k + 1), n - k - 1, work.corner(k + 1, k + 1)
            make_reflection(v, rest, taus + k, band.beside + k)
            reflect(v, rest, conjugate(taus[k]), corner, rest)
            reflect_rows(v, rest, taus[k], corner, rest)
        for i in by_thread(0, n):
            band.diagonal[i] = real(work[i, i])
        barrier()
        if basis:
            multiply_out(basis.vectors, n, n, work, taus, n - 1, 1)
        is_solved = diagonalise_symmetric(BlockTeam(), band, (largest / scale).astype(F64), basis)
    factor = select(is_solved, scale.astype(F64), math.nan)
    _write_values(band, lambda x: x, factor, order, own_vector(arrays[1], n))
    if basis:
        result, nan = own_matrix(arrays[2], n, n), constant(math.nan, dtype)
        fill(result, n, n, lambda i, j: basis.vectors[order[j], i] if is_solved else nan)


@routine_plan.register
def _svd(x: hlo.Svd, module: Module) -> Plan:
    plan, given = PlanWriter(x, module), x.operand.shape.dims[-2:]
    m, n, make = dims.maximum(*given), dims.minimum(*given), _scratch_maker(plan, x)
    count = m if x.compute_uv and x.full_matrices else n
    bases = (make(count, m), make(n, n)) if x.compute_uv else (None, None)
    scratch, spectrum = (make(n, m), make(n, n), make(2, n)), _Spectrum.new(make, n)
    arrays, blocks = (*plan.operands, *plan.results), batch_of(x) * dims.minimum(count, 1)
    plan.launch(
        _decompose_singular, blocks, threads_for(m), arrays, scratch, bases, spectrum, *given
    )
    return plan.finish()


@script
def _bidiagonalise(work: Matrix, m: Number, right: Matrix, taus: _Scratch, band: Band) -> None:
    """The reflections from the left take the place of a tall matrix."""
    for k in loop(band.n):
        u, v, rest = work.at(k, k), right.at(k, k + 1), band.n - k - 1
        make_reflection(u, m - k, taus.row(0) + k, band.diagonal + k)
        if rest > 0:
            reflect(u, m - k, conjugate(taus.row(0)[k]), work.corner(k + 1, k), rest)
            for j in by_thread(0, rest):
                v[j] = conjugate(work[k + 1 + j, k])
            barrier()
            make_reflection(v, rest, taus.row(1) + k, band.beside + k)
            reflect_rows(v, rest, taus.row(1)[k], work.corner(k + 1, k + 1), m - k - 1)


@script
def _decompose_singular(
    arrays: tuple[Array, ...],
    scratch: tuple[_Scratch, ...],
    bases: tuple[_Scratch, ...],
    spectrum: _Spectrum,
    rows: Number,
    columns: Number,
) -> None:
    """A wide matrix is decomposed as its adjoint, which is tall, and whose u is its v."""
    a, dtype, is_wide = own_matrix(arrays[0], rows, columns), arrays[0].dtype, rows < columns
    work, reflections, taus = scratch[0].matrix(), scratch[1].matrix(), scratch[2]
    band, order = spectrum.own_band(dtype), spectrum.order.row()
    left, right = [spectrum.basis(vectors, side) for side, vectors in enumerate(bases)]
    m, n = max(rows, columns), band.n
    largest = largest_part(dtype, m * n, lambda i: a.array[i])
    scale, is_solved = scale_of(largest), is_finite(largest)
    if is_solved:
        fill(work, n, m, lambda j, i: (conjugate(a[j, i]) if is_wide else a[i, j]) * (1 / scale))
        _bidiagonalise(work, m, reflections, taus, band)
        if left and right:
            multiply_out(left.vectors, m, number(bases[0].rows), work, taus.row(0), n, 0)
            multiply_out(right.vectors, n, n, reflections, taus.row(1), n - 1, 1)
        is_solved = diagonalise_bidiagonal(BlockTeam(), band, left, right)
    factor = select(is_solved, -scale.astype(F64), math.nan)
    _write_values(band, lambda x: -abs(x), factor, order, own_vector(arrays[1], n))
    if left and right:
        count, nan = number(bases[0].rows), constant(math.nan, dtype)
        u, v = arrays[2].pointer, arrays[3].pointer
        tall = own_matrix(Array(v if is_wide else u, dtype), m, count)
        square = own_matrix(Array(u if is_wide else v, dtype), n, n)
        fill(
            tall, m, count, lambda i, j: _left_vector(left, band, order, i, j) if is_solved else nan
        )
        fill(square, n, n, lambda i, j: right.vectors[order[j], i] if is_solved else nan)


@script
def _left_vector(left: Basis, band: Band, order: Array, i: Number, j: Number) -> Number:
    """It takes the sign of its value."""
    source = order[j] if j < band.n else j
    x = left.vectors[source, i]
    return -x if j < band.n and band.diagonal[source] < 0 else x
