"""Finds the GEMMs that are one call of cuBLAS."""

from __future__ import annotations

from collections.abc import Mapping

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.elementwise.expr import Element, post_order
from tf2hlo.xla.codegen.indices import Loops, Variable, ravel, stride_of, unravel, variables_of
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.gpu.codegen.kernel import GEMM, Launch
from tf2hlo.xla.gpu.codegen.precision import allows_tf32
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim

# cudaDataType, cublasComputeType_t and cublasOperation_t.
_TYPES = {dtypes.F32: 0, dtypes.F64: 1, dtypes.F16: 2, dtypes.BF16: 14}
_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_32F_FAST_TF32 = 68, 70, 77
_AS_IT_IS, _TRANSPOSED = 0, 1


def _strides(offset: Dim, variables: list[Variable]) -> list[Dim] | None:
    strides = [stride_of(offset, variable) for variable in variables]
    known = [s for s in strides if s is not None and not variables_of(s) and dims.at_least(s, 0)]
    is_linear = len(known) == len(variables)
    linear = dims.total(s * v.dim for s, v in zip(known, variables, strict=False))
    return known if is_linear and linear == offset else None


def _matrix(offset: Dim, variables: list[Variable], alike: Mapping[Dim, Dim]) -> list[Dim] | None:
    """The operation, the leading dimension and the batch's stride, in column-major terms.

    The variables count the batch, the rows and the columns. `alike` pairs sizes that are equal.
    """
    if strides := _strides(offset, variables):
        for operation, along, across in ((_AS_IT_IS, 1, 2), (_TRANSPOSED, 2, 1)):
            leading = strides[across]
            is_wide = dims.at_least(alike.get(leading, leading), variables[along].extent)
            if strides[along] == 1 and (is_wide or dims.at_least(leading, variables[along].extent)):
                return [operation, dims.maximum(leading, 1), strides[0]]
    return None


def _equal_sizes(x: DotOrConvolution) -> dict[Dim, Dim]:
    if not isinstance(x, hlo.Dot):
        return {}
    sides = (x.lhs, x.lhs_contracting), (x.rhs, x.rhs_contracting)
    depths = (dims.product(y.shape.dims[axis] for axis in axes) for y, axes in sides)
    return dict.fromkeys(depths, dims.product(contraction_of(x).depth))


def gemm_of(kernel: Computation, hero: DotOrConvolution, result: int) -> Launch | None:
    """It fills the buffer `result` with the GEMM, unless the depth is 0."""
    c, at = contraction_of(hero), Reader(Loops(), kernel.parameters).at()
    groups = c.batch, c.rows, c.columns, c.depth
    batch, row, column, depth = variables = [Variable(None, dims.product(g)) for g in groups]
    b, i, j, k = (unravel(v.dim, group) for v, group in zip(variables, groups, strict=True))

    def source(element: Element) -> tuple[int, Dim] | None:
        body = post_order(element)
        loads = [x.data for x in body if x.op == "load"]
        if len(loads) != 1 or loads[0].guard or any(x.op == "holds" for x in body):
            return None
        is_like = kernel.parameters[loads[0].buffer].shape.dtype == hero.dtype
        return loads[0][:2] if is_like else None

    left, right = source(c.a(at, b, i, k)), source(c.b(at, b, j, k))
    if not (left and right and hero.dtype in _TYPES):
        return None
    # In column-major terms the result is transposed, so the right operand goes first.
    x = _matrix(right[1], [batch, column, depth], _equal_sizes(hero))
    y = _matrix(left[1], [batch, depth, row], _equal_sizes(hero))
    z = _matrix(ravel(c.join(b, i, j), hero.shape.dims), [batch, column, row], {})
    if not (x and y and z and z[0] == _AS_IT_IS):
        return None
    compute = _COMPUTE_64F if hero.dtype == dtypes.F64 else _COMPUTE_32F
    if hero.dtype == dtypes.F32 and allows_tf32(hero):
        compute = _COMPUTE_32F_FAST_TF32
    sizes = (
        x[0],
        y[0],
        column.extent,
        row.extent,
        depth.extent,
        x[1],
        y[1],
        z[1],
        x[2],
        y[2],
        z[2],
    )
    types = _TYPES[hero.dtype], _TYPES[hero.dtype], compute
    has_work = dims.clamp(0, hero.shape.size * depth.extent, 1)
    return Launch(GEMM, has_work, 0, 0, (right[0], left[0], result), (*sizes, batch.extent, *types))
