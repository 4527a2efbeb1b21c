"""Tridiagonal and banded matrices, square roots of matrices, and cross products."""

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.elementwise import same_shape
from tf2hlo.kernels.linalg import matrices, one_batch_axis
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib import tridiagonal
from tf2hlo.xla.lib.arithmetic import all_true, is_nan
from tf2hlo.xla.lib.banded import banded_solve
from tf2hlo.xla.lib.indexing import index_in_dim, pad_in_dim, positions, stack
from tf2hlo.xla.lib.matrices import square_root


@register_kernel("Cross")
def cross(ctx: XlaOpKernelContext) -> None:
    x, y = same_shape(*ctx.inputs())
    ctx.expect(x.rank > 0, "the inputs must be at least vectors")
    cause, code = "the last axis must have 3 elements", ErrorCode.FAILED_PRECONDITION
    if isinstance(x.dims[-1], int) and x.dims[-1] != 3:
        ctx.fail(cause, code)
    ctx.builder.require(dims.equality(x.dims[-1], 3), cause, code=code)
    u, v = ([index_in_dim(z, i, z.rank - 1) for i in range(3)] for z in (x, y))
    ctx.set_output(
        0, stack([u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2] for i in range(3)], x.rank - 1)
    )


@register_kernel("TridiagonalMatMul")
def tridiagonal_product(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, matrices(ctx, "rhs")
    axis, rows = x.rank - 2, x.dims[-2]
    above, main, below = (
        b.broadcast_in_dim(
            b.reshape(b.refine(ctx.input(name), (*x.dims[:-2], 1, rows)), x.dims[:-1]),
            x.dims,
            range(x.rank - 1),
        )
        for name in ("superdiag", "maindiag", "subdiag")
    )
    before, after = (b.refine(pad_in_dim(x, 0, i, -i, axis), x.dims) for i in (1, -1))
    row = positions(x, axis)
    result = main * x + b.select(row > 0, below * before, 0)
    ctx.set_output(0, result + b.select(row < rows - 1, above * after, 0))


@register_kernel("TridiagonalSolve")
def tridiagonal_solve(ctx: XlaOpKernelContext) -> None:
    b, rhs = ctx.builder, matrices(ctx, "rhs")
    *batch, rows, _ = rhs.dims
    diagonals = b.refine(ctx.input("diagonals"), (*batch, 3, rows))
    pivots, perturbs = ctx.attr("partial_pivoting"), ctx.attr("perturb_singular")
    ctx.expect(pivots or not perturbs, "perturb_singular needs partial_pivoting")
    if perturbs:
        ctx.set_output(0, tridiagonal.solve(diagonals, rhs, "perturbing"))
    else:
        ctx.set_output(0, b.emit(hlo.TridiagonalSolve, diagonals, rhs, pivots))


@register_kernel("BandedTriangularSolve")
def banded_triangular_solve(ctx: XlaOpKernelContext) -> None:
    b, bands, rhs = ctx.builder, matrices(ctx, "matrix"), matrices(ctx, "rhs")
    b.require(dims.minimum(*bands.dims, *rhs.dims) - 1, "matrix and rhs must not be empty")
    b.require_equal(bands.dims[-1], rhs.dims[-2], "rhs must have a row for each column of matrix")
    batch, lower = b.broadcast_dims(bands.dims[:-2], rhs.dims[:-2]), ctx.attr("lower")
    sizes = (*batch, bands.dims[-1], rhs.dims[-1])
    rhs = b.broadcast_to(b.refine(rhs, rhs.dims[:-2] + sizes[-2:]), sizes)
    bands = one_batch_axis(b.broadcast_to(bands, batch + bands.dims[-2:]))
    # TF checks only the first matrix, and its search for the least pivot sees only a first NaN.
    pivots = index_in_dim(index_in_dim(bands, 0, 0), 0 if lower else bands.dims[1] - 1, 0)
    is_singular = pivots.eq(0) | (is_nan(pivots) & positions(pivots, 0).eq(0))
    b.check(all_true(~is_singular), "Input matrix is not invertible.")
    x = banded_solve(bands, one_batch_axis(rhs), lower, ctx.attr("adjoint"))
    ctx.set_output(0, b.reshape(x, sizes).astype(ctx.output_dtype(0)))


@register_kernel("MatrixSquareRoot")
def matrix_square_root(ctx: XlaOpKernelContext) -> None:
    b, x = ctx.builder, matrices(ctx, "input")
    *batch, rows, columns = x.dims
    b.require_equal(rows, columns, "the matrices must be square")
    root = square_root(b.reshape(x, (dims.product(batch), rows, rows)))
    ctx.set_output(0, b.reshape(root, x.dims).astype(ctx.output_dtype(0)))
