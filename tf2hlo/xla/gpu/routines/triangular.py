"""Triangular solves, and the Cholesky and LU factorisations."""

import math

from tf2hlo.xla.codegen.elementwise.conversion import store, widen
from tf2hlo.xla.codegen.elementwise.expr import const, select, unary
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import WARP, Plan
from tf2hlo.xla.gpu.codegen.threads import barrier, thread
from tf2hlo.xla.gpu.routines.arrays import Array, constant, number
from tf2hlo.xla.gpu.routines.dispatch import routine_plan
from tf2hlo.xla.gpu.routines.matrices import (
    Matrix,
    batch_of,
    fill,
    own_matrix,
    own_vector,
    threads_for,
)
from tf2hlo.xla.gpu.routines.plans import PlanWriter, fixed_power_of_two
from tf2hlo.xla.gpu.routines.scalars import conjugate, divided, magnitude, real, times
from tf2hlo.xla.gpu.routines.teams import (
    across_block,
    block_number,
    block_threads,
    by_lane,
    by_thread,
    by_warp,
    larger,
    smaller,
)
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo

_MOST_SOLVING_THREADS = 512


@routine_plan.register
def _triangular_solve(x: hlo.TriangularSolve, module: Module) -> Plan:
    """A block solves for a few right-hand sides of one matrix."""
    plan, dtype = PlanWriter(x, module), x.shape.dtype
    n, columns = x.shape.dims[-2:] if x.left_side else x.shape.dims[:-3:-1]
    width = fixed_power_of_two(columns, 1, WARP // 2)
    groups = dims.ceildiv(columns, width)
    work = plan.scratch(dtypes.F32 if dtypes.is_narrow_float(dtype) else dtype, x.shape.size)
    blocks = batch_of(x) * groups * dims.minimum(n, 1)
    threads = fixed_power_of_two(n * width, WARP, _MOST_SOLVING_THREADS)
    arrays = *plan.operands, work, *plan.results
    plan.launch(_solve, blocks, threads, x, arrays, n, columns, groups, width)
    return plan.finish()


@script
def _solve(
    x: hlo.TriangularSolve,
    arrays: tuple[Array, ...],
    n: Number,
    columns: Number,
    groups: Number,
    width: int,
) -> None:
    """`x a = b` is solved transposed, and an upper triangle from its end."""
    which, dtype = block_number() // groups, x.shape.dtype
    is_transposed = (x.transpose_a == "NO_TRANSPOSE") != x.left_side
    a = Matrix(arrays[0] + which * n * n, n).transposed(is_transposed)
    b, work, result = [Matrix(array + which * n * columns, columns) for array in arrays[1:]]
    if not x.left_side:
        b, result = Matrix(b.array, 1, n), Matrix(result.array, 1, n)
    if x.lower == is_transposed:
        a = Matrix(a.at(n - 1, n - 1), -a.row_stride, -a.column_stride)
        b, result = [Matrix(m.at(n - 1, 0), -m.row_stride, m.column_stride) for m in (b, result)]
    j, rows = block_number() % groups * width + thread() % width, block_threads() // width
    first = (thread() // width).astype(dtypes.S64)
    if j < columns:
        for i in loop(first, n, rows):
            work[i, j] = widen(b[i, j], dtype)
    for k in loop(number(0), n):
        barrier()
        if j < columns:
            solved = work[k, j] if x.unit_diagonal else divided(work[k, j], _factor(x, a[k, k]))
            if first == 0:
                result[k, j] = store(solved, dtype)
            for i in loop(k + 1 + first, n, rows):
                work[i, j] -= times(_factor(x, a[i, k]), solved)


def _factor(x: hlo.TriangularSolve, stored: Number) -> Number:
    value = widen(stored, x.shape.dtype)
    return conjugate(value) if x.transpose_a == "ADJOINT" else value


@routine_plan.register
def _cholesky(x: hlo.Cholesky, module: Module) -> Plan:
    plan, n = PlanWriter(x, module), x.shape.dims[-1]
    arrays = *plan.operands, plan.scratch(x.shape.dtype, x.shape.size), *plan.results
    blocks = batch_of(x) * dims.minimum(n, 1)
    plan.launch(_factor_cholesky, blocks, threads_for(n), arrays, n, x.lower)
    return plan.finish()


@script
def _factor_cholesky(arrays: tuple[Array, ...], n: Number, lower: bool) -> None:
    """The lower factor is the transposed upper factor of the transposed matrix."""
    a, u, result = [own_matrix(array, n, n) for array in arrays]
    fill(u, n, n, lambda i, j: a.transposed(lower)[i, j])
    fails = False
    for k in loop(number(0), n):
        pivot = real(u[k, k])
        fails |= pivot <= 0
        for j in by_thread(k + 1, n):
            u[k, j] /= unary("sqrt", pivot)
        barrier()
        for i in by_warp(k + 1, n):
            factor = conjugate(u[k, i])
            for j in by_lane(i, n):
                u[i, j] -= times(factor, u[k, j])
        barrier()
    for i in by_thread(0, n):
        u[i, i] = unary("sqrt", real(u[i, i]))
    barrier()
    zero, nan = [constant(value, u.array.dtype) for value in (0, math.nan)]
    fill(result.transposed(lower), n, n, lambda i, j: zero if j < i else nan if fails else u[i, j])


@routine_plan.register
def _lu(x: hlo.Lu, module: Module) -> Plan:
    plan, n = PlanWriter(x, module), x.operand.shape.dims[-1]
    blocks = batch_of(x) * dims.minimum(n, 1)
    plan.launch(_factor_lu, blocks, threads_for(n), *plan.operands, *plan.results, n)
    return plan.finish()


@script
def _pivot_row(a: Matrix, k: Number, n: Number) -> Number:
    """The first of the largest. A NaN counts only on the diagonal."""
    best, largest = k, const(-1, dtypes.real_of(a.array.dtype))
    for i in by_thread(k, n):
        size = magnitude(a[i, k])
        size = select((i == k) & (size != size), math.inf, size)
        if size > largest:
            best, largest = i, size
    return across_block(select(largest == across_block(largest, larger), best, n), smaller)


@script
def _factor_lu(operand: Array, factors: Array, pivots: Array, origins: Array, n: Number) -> None:
    """Products are rounded, which is what makes them cancel in a singular matrix."""
    given, a = own_matrix(operand, n, n), own_matrix(factors, n, n)
    pivots, origins = own_vector(pivots, n), own_vector(origins, n)
    for i in by_thread(0, n):
        origins[i] = i
    fill(a, n, n, lambda i, j: given[i, j])
    for k in loop(number(0), n):
        best = _pivot_row(a, k, n)
        if thread() == 0:
            pivots[k], origins[k], origins[best] = best, origins[best], origins[k]
        for j in by_thread(0, n):
            a[k, j], a[best, j] = a[best, j], a[k, j]
        barrier()
        pivot = a[k, k]
        if magnitude(pivot) != 0:
            for i in by_thread(k + 1, n):
                a[i, k] = divided(a[i, k], pivot)
        barrier()
        for i in by_warp(k + 1, n):
            factor = a[i, k]
            for j in by_lane(k + 1, n):
                a[i, j] -= times(factor, a[k, j])
        barrier()
