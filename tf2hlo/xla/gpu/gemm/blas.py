"""Finds the GEMMs that are one call of cuBLAS."""

from __future__ import annotations

from collections.abc import Mapping

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.elementwise.expr import Element
from tf2hlo.xla.codegen.indices import Loops, Variable, ravel, stride_of, unravel, variables_of
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.gpu.codegen.kernel import GEMM, VECTOR_BYTES, Launch
from tf2hlo.xla.gpu.codegen.precision import allows_tf32
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction

# cudaDataType, cublasComputeType_t and cublasOperation_t.
_TYPES = {dtypes.F32: 0, dtypes.F64: 1, dtypes.F16: 2, dtypes.BF16: 14}
_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_32F_FAST_TF32 = 68, 70, 77
_AS_IT_IS, _TRANSPOSED = 0, 1
MOST_LINES_WITH_BIAS = 1 << 20  # cuBLASLt may find no kernel whose grid has room for more.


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


def _stored(element: Element) -> tuple[int, Dim] | None:
    """The buffer and the offset, if it is a plain load."""
    x = element[0]
    return x.data[:2] if x.op == "load" and not x.data.guard else None


def gemm_of(kernel: Computation, hero: DotOrConvolution, result: int) -> Launch | None:
    """It fills the buffer `result` with the GEMM, unless the depth is 0."""
    c, at = contraction_of(hero), Reader(Loops(), kernel.parameters).at()
    groups = c.batch, c.rows, c.columns, c.depth
    batch, row, column, depth = variables = [Variable(None, dims.product(g)) for g in groups]
    b, i, j, k = (unravel(v.dim, group) for v, group in zip(variables, groups, strict=True))

    left, right = _stored(c.a(at, b, i, k, hero.dtype)), _stored(c.b(at, b, j, k, hero.dtype))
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


def with_bias(kernel: Computation, hero: DotOrConvolution) -> Launch | None:
    """One call of cuBLASLt, for a kernel that only adds a bias to the GEMM, and perhaps an array.

    It takes no activation, since cuBLASLt does not say what those make of NaN.
    """
    c, plain = contraction_of(hero), gemm_of(kernel, hero, len(kernel.parameters))
    columns, depth = dims.product(c.columns), dims.product(c.depth)
    if not plain or hero.dtype == dtypes.F64 or dims.product(c.batch) != 1:
        return None
    if not all(isinstance(n, int) and 0 < n <= MOST_LINES_WITH_BIAS for n in (columns, depth)):
        return None
    if any(n * hero.dtype.itemsize % VECTOR_BYTES != 0 for n in (columns, *plain.sizes[5:8])):
        return None
    row, column = Variable(None, dims.product(c.rows)), Variable(None, columns)
    offset, reader = row.dim * columns + column.dim, Reader(Loops(), kernel.parameters)
    if not (terms := _terms_beside(hero, kernel.root)):
        return None
    loads = [_stored(reader.read(x, unravel(offset, x.shape.dims), ())) for x in terms]
    buffers = {load[1]: load[0] for load in loads if load}
    wanted = (column.dim, offset)[: len(terms)]
    if len(terms) > len(wanted) or buffers.keys() != set(wanted):
        return None
    return plain._replace(
        threads=len(terms), buffers=(*map(buffers.__getitem__, wanted), *plain.buffers)
    )


def _terms_beside(hero: DotOrConvolution, x: Instruction) -> list[Instruction] | None:
    """None unless `x` is a sum of the GEMM and other arrays, up to reshapes."""
    if isinstance(x, hlo.Reshape | hlo.Refine):
        return _terms_beside(hero, x.operand)
    for own, other in (x.operands, x.operands[::-1]) if x.opcode == "add" else ():
        if (terms := _terms_beside(hero, own)) is not None:
            return [*terms, other]
    return [] if x is hero else None
