"""Algebra of a few rows, for which a routine's loops would cost more than its arithmetic."""

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import SmallMatrices
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.rewrite import Rules

SMALL_MATRICES = Rules(name="small-matrices")
_LONGEST_ROW = 16


def _is_small(x: Instruction, products: Dim) -> bool:
    shapes = [operand.shape for operand in x.operands]
    is_real = {shape.dtype for shape in shapes} in ({dtypes.F32}, {dtypes.F64})
    is_short = all(n in range(1, _LONGEST_ROW + 1) for s in shapes for n in s.dims[-2:])
    return is_real and is_short and dims.at_least(options().small_matrix_products, products)


def _transposed(x: Instruction, condition: bool) -> Instruction:
    last = x.shape.rank - 1
    return hlo.Transpose(x, (*range(last - 1), last, last - 1)) if condition else x


@SMALL_MATRICES(hlo.Cholesky)
def _cholesky(x: hlo.Cholesky) -> Instruction | None:
    n = x.shape.dims[-1]
    if not _is_small(x, n * n * n // 3):
        return None
    factor = SmallMatrices((_transposed(x.operand, not x.lower),), "cholesky")
    return _transposed(factor, not x.lower)


@SMALL_MATRICES(hlo.Lu)
def _lu(x: hlo.Lu) -> Instruction | None:
    n = x.operand.shape.dims[-1]
    return SmallMatrices((x.operand,), "lu") if _is_small(x, n * n * n) else None


@SMALL_MATRICES(hlo.TriangularSolve)
def _triangular_solve(x: hlo.TriangularSolve) -> Instruction | None:
    """`x a = b` is solved transposed."""
    if not _is_small(x, x.a.shape.dims[-1] * dims.product(x.shape.dims[-2:]) // 2):
        return None
    turns = (x.transpose_a != "NO_TRANSPOSE") == x.left_side
    operands = _transposed(x.a, turns), _transposed(x.b, not x.left_side)
    solution = SmallMatrices(operands, "triangular_solve", x.lower != turns, x.unit_diagonal)
    return _transposed(solution, not x.left_side)


@SMALL_MATRICES(hlo.Dot)
def _product(x: hlo.Dot) -> Instruction | None:
    """Other products fill their lanes by their element rule, which fuses further."""
    batch, rank = tuple(range(x.shape.rank - 2)), x.shape.rank
    is_plain = x.lhs_batch == x.rhs_batch == batch and x.lhs.shape.rank == x.rhs.shape.rank == rank
    if not (batch and is_plain and x.dtype == x.lhs.shape.dtype):
        return None
    columns, products = x.shape.dims[-1], dims.product(x.lhs.shape.dims[-2:]) * x.shape.dims[-1]
    if columns not in (2, 3) or not _is_small(x, 4 * products):
        return None
    lhs = _transposed(x.lhs, x.lhs_contracting != (rank - 1,))
    return SmallMatrices((lhs, _transposed(x.rhs, x.rhs_contracting != (rank - 2,))), "product")
