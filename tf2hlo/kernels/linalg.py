"""Matrix factorisations, and the solves and determinants that rest on them."""

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import least_squares
from tf2hlo.xla.lib.arithmetic import all_true, conjugate, is_nan, widen
from tf2hlo.xla.lib.eigen import eigen
from tf2hlo.xla.lib.indexing import positions, take, take_points
from tf2hlo.xla.lib.matrices import lu_solve


def matrices(ctx: XlaOpKernelContext, name: str) -> XlaOp:
    x = ctx.input(name)
    ctx.expect(x.rank >= 2, f"{name} must have at least rank 2, not be {x.shape}")
    return widen(x)


def one_batch_axis(x: XlaOp) -> XlaOp:
    return x.builder.reshape(x, (dims.product(x.dims[:-2]), *x.dims[-2:]))


def _set_outputs(ctx: XlaOpKernelContext, *results: XlaOp) -> None:
    """The outputs that an attribute switches off are scalars, as in TF."""
    for index in range(ctx.num_outputs):
        dtype = ctx.output_dtype(index)
        is_computed = index < len(results)
        ctx.set_output(index, results[index].astype(dtype) if is_computed else np.zeros((), dtype))


def _adjoint(x: XlaOp) -> XlaOp:
    return conjugate(x.builder.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2]))


def _diagonal(x: XlaOp) -> XlaOp:
    points = x.builder.iota(Shape(dtypes.S64, (x.dims[-1], 2)))
    return take_points(x, points, [x.rank - 2, x.rank - 1])


def _invertible_lu(x: XlaOp, uses: Dim = 1) -> tuple[XlaOp, XlaOp]:
    """The factors, and where their rows came from. A singular matrix stops the run, if used."""
    b = x.builder
    factors, _, origins = b.untuple(b.emit(hlo.Lu, x))
    pivots = abs(_diagonal(factors))
    # TF flushes denormals to zero, and its search for the least pivot sees only a first NaN.
    vanishes = pivots < np.finfo(pivots.dtype).tiny
    singular = vanishes | (is_nan(pivots) & positions(pivots, pivots.rank - 1).eq(0))
    is_unused = b.scalar(uses, dtypes.S64).eq(0)
    b.check(all_true(~singular) | is_unused, "Input matrix is not invertible.")
    return factors, origins


def _log_determinant(x: XlaOp) -> tuple[XlaOp, XlaOp]:
    """The sign and the logarithm of the magnitude, in double precision."""
    b, last = x.builder, x.rank - 2
    factors, swaps, _ = b.untuple(b.emit(hlo.Lu, x))
    pivots = _diagonal(factors).astype(np.promote_types(x.dtype, dtypes.F64))
    signs = b.select(swaps.eq(positions(swaps, last, dtypes.S32)), b.sign(pivots), -b.sign(pivots))
    logarithm = b.reduce_with("add", b.log(abs(pivots)), [last])
    return b.reduce_with("multiply", signs, [last]), logarithm


@register_kernel("Cholesky")
def cholesky(ctx: XlaOpKernelContext) -> None:
    _set_outputs(ctx, ctx.builder.emit(hlo.Cholesky, matrices(ctx, "input"), True))


@register_kernel("MatrixTriangularSolve")
def matrix_triangular_solve(ctx: XlaOpKernelContext) -> None:
    b, operands = ctx.builder, [matrices(ctx, "matrix"), matrices(ctx, "rhs")]
    batch = b.broadcast_dims(*(x.dims[:-2] for x in operands))
    matrix, rhs = (b.broadcast_to(x, batch + x.dims[-2:]) for x in operands)
    transpose = "ADJOINT" if ctx.attr("adjoint") else "NO_TRANSPOSE"
    solution = b.emit(hlo.TriangularSolve, matrix, rhs, True, ctx.attr("lower"), False, transpose)
    _set_outputs(ctx, solution)


def _system(ctx: XlaOpKernelContext) -> tuple[XlaOp, XlaOp]:
    matrix, rhs = matrices(ctx, "matrix"), matrices(ctx, "rhs")
    ctx.expect(matrix.rank == rhs.rank, f"the ranks of {matrix.shape} and {rhs.shape} differ")
    for own, other in zip(matrix.dims[:-1], rhs.dims[:-1], strict=True):
        ctx.builder.require_equal(own, other, "matrix and rhs must have the same batch and rows")
    return matrix, rhs


@register_kernel("MatrixSolve")
def matrix_solve(ctx: XlaOpKernelContext) -> None:
    matrix, rhs = _system(ctx)
    matrix = _adjoint(matrix) if ctx.attr("adjoint") else matrix
    factors, origins = _invertible_lu(matrix, uses=rhs.dims[-1])
    permuted = take(rhs, origins, axis=rhs.rank - 2, batch_dims=rhs.rank - 2)
    _set_outputs(ctx, lu_solve(factors, permuted))


@register_kernel("MatrixSolveLs")
def matrix_solve_ls(ctx: XlaOpKernelContext) -> None:
    b, (matrix, rhs), regularizer = ctx.builder, _system(ctx), ctx.input("l2_regularizer")
    ctx.expect_rank(0, "l2_regularizer")
    sizes = (*matrix.dims[:-2], matrix.dims[-1], rhs.dims[-1])
    ctx.require_allocatable(sizes, matrix.dtype)
    a, rhs = map(one_batch_axis, (matrix, b.refine(rhs, (*matrix.dims[:-1], rhs.dims[-1]))))
    has_no_batch = b.scalar(a.dims[0], dtypes.S64).eq(0)
    b.check((regularizer >= 0) | has_no_batch, "l2_regularizer must be >= 0.")
    if ctx.attr("fast"):
        x, is_solved = least_squares.by_normal_equations(a, rhs, regularizer.astype(a.dtype))
        b.check(
            is_solved | b.scalar(rhs.dims[-1], dtypes.S64).eq(0),
            "Input matrix was rank deficient or ill-conditioned."
            " Try setting fast=False or provide a larger l2_regularizer > 0.",
        )
    else:
        x = least_squares.by_orthogonal_decomposition(a, rhs)
    _set_outputs(ctx, b.reshape(x, sizes))


@register_kernel("MatrixInverse")
def matrix_inverse(ctx: XlaOpKernelContext) -> None:
    matrix = matrices(ctx, "input")
    factors, origins = _invertible_lu(_adjoint(matrix) if ctx.attr("adjoint") else matrix)
    ones_at = ctx.builder.broadcast_in_dim(origins, factors.dims, range(origins.rank))
    permuted_identity = ones_at.eq(positions(factors, origins.rank, dtypes.S32))
    _set_outputs(ctx, lu_solve(factors, permuted_identity.astype(factors.dtype)))


@register_kernel("MatrixDeterminant")
def matrix_determinant(ctx: XlaOpKernelContext) -> None:
    sign, logarithm = _log_determinant(matrices(ctx, "input"))
    _set_outputs(ctx, sign * ctx.builder.exp(logarithm).astype(sign.dtype))


@register_kernel("LogMatrixDeterminant")
def log_matrix_determinant(ctx: XlaOpKernelContext) -> None:
    _set_outputs(ctx, *_log_determinant(matrices(ctx, "input")))


@register_kernel("Lu")
def lu(ctx: XlaOpKernelContext) -> None:
    _set_outputs(ctx, *_invertible_lu(matrices(ctx, "input")))


@register_kernel("Qr")
def qr(ctx: XlaOpKernelContext) -> None:
    factors = ctx.builder.emit(hlo.Qr, matrices(ctx, "input"), ctx.attr("full_matrices"))
    _set_outputs(ctx, *ctx.builder.untuple(factors))


@register_kernel("SelfAdjointEigV2")
def self_adjoint_eig(ctx: XlaOpKernelContext) -> None:
    b = ctx.builder
    values, *vectors = b.untuple(b.emit(hlo.Eigh, matrices(ctx, "input"), ctx.attr("compute_v")))
    needs_no_iteration = b.scalar(values.dims[-1], dtypes.S64).eq(1)
    b.check(
        all_true(~is_nan(values)) | needs_no_iteration,
        "Self-adjoint eigen decomposition was not successful. The input is not finite.",
    )
    _set_outputs(ctx, values, *vectors)


@register_kernel("Eig")
def eig(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, matrices(ctx, "input")
    wanted = np.promote_types(x.dtype, dtypes.C64)
    ctx.expect(ctx.attr("Tout") == wanted, f"Invalid output dtype: Tout must be {wanted}")
    b.require_equal(*x.dims[-2:], "the matrices must be square")
    n = x.dims[-1] if isinstance(x.dims[-1], int) else x.dims[-2]
    x, cause = b.refine(x, (*x.dims[:-2], n, n)), "Eigen decomposition was not successful. "
    b.check(all_true((x - x).eq(0)), cause, "The input is not finite.")
    values, vectors, has_converged = eigen(one_batch_axis(x), ctx.attr("compute_v"))
    b.check(has_converged, cause, "The iteration did not converge.")
    others = [] if vectors is None else [b.reshape(vectors, x.dims)]
    _set_outputs(ctx, b.reshape(values, x.dims[:-1]), *others)


@register_kernel("Svd")
def svd(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, matrices(ctx, "input")
    results = b.emit(hlo.Svd, x, ctx.attr("compute_uv"), ctx.attr("full_matrices"))
    _set_outputs(ctx, *b.untuple(results))
