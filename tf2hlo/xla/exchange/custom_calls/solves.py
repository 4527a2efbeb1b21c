"""Triangular and tridiagonal systems."""

from tf2hlo.xla.exchange.custom_calls.table import CustomCall, custom_call
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.lib import tridiagonal
from tf2hlo.xla.lib.indexing import stack
from tf2hlo.xla.lib.matrix_lines import COLUMNS, ROWS, reduced

_TRANSPOSES = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}


@custom_call("lapack_trsm_ffi")
def _triangular(call: CustomCall, a: XlaOp, rhs: XlaOp, alpha: XlaOp | None = None) -> list[XlaOp]:
    is_left, is_unit = call.letter("side", "LR") == "L", call.letter("diag", "UN") == "U"
    options = is_left, call.reads_lower(), is_unit, _TRANSPOSES[call.letter("trans_x", "NTC")]
    rhs = rhs if alpha is None else rhs * alpha
    return [call.builder.emit(hlo.TriangularSolve, a, rhs, *options)]


def _diagonals(call: CustomCall, below: XlaOp, main: XlaOp, above: XlaOp, rhs: XlaOp) -> XlaOp:
    call.require_matrices(rhs)
    if any(x.rank != rhs.rank - 1 for x in (below, main, above)):
        raise HloError(f"{call.target} needs three diagonals for each of {rhs.shape}")
    return stack([above, main, below], rhs.rank - 2)


@custom_call("gpusparse_gtsv2_ffi")
def _pivoting(call: CustomCall, below: XlaOp, main: XlaOp, above: XlaOp, rhs: XlaOp) -> list[XlaOp]:
    return [call.builder.emit(hlo.TridiagonalSolve, _diagonals(call, below, main, above, rhs), rhs)]


@custom_call("lapack_gtsv_ffi")
def _gtsv(call: CustomCall, below: XlaOp, main: XlaOp, above: XlaOp, rhs: XlaOp) -> list[XlaOp]:
    """The first three results are only LAPACK's scratch space."""
    (x,) = _pivoting(call, below, main, above, rhs)
    # A singular real system gives NaN by itself, but a complex one gives zeros.
    failed = reduced("and", x.eq(0), ROWS, COLUMNS) & reduced("or", rhs.ne(0), ROWS, COLUMNS)
    return [below, main, above, x, call.builder.reshape(failed, x.dims[:-2]).astype(dtypes.S32)]


@custom_call("tridiagonal_solve_perturbed_ffi", "gpu_tridiagonal_solve_perturbed")
def _perturbed(
    call: CustomCall, below: XlaOp, main: XlaOp, above: XlaOp, rhs: XlaOp
) -> list[XlaOp]:
    return [tridiagonal.solve(_diagonals(call, below, main, above, rhs), rhs, "perturbing")]
