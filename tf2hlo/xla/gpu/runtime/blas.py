"""Hands a recorded product to cuBLAS, or to cuBLASLt if it has a bias."""

from typing import Any

from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number, Pointer, Record, call, local_array
from tf2hlo.xla.gpu.codegen.kernel import VECTOR_BYTES
from tf2hlo.xla.gpu.runtime.structures import BLAS_WORKSPACE_BYTES, Gemm
from tf2hlo.xla.host.executor import fail
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.errors import ErrorCode

# From library_types.h, cublas_api.h and cublasLt.h.
_FLOAT, _DOUBLE, _NOT_SUPPORTED = 0, 1, 15
_DEFAULT_ALGORITHM, _DISALLOW_REDUCED_PRECISION_REDUCTION = -1, 16
_TRANSPOSE_A, _TRANSPOSE_B, _EPILOGUE, _BIAS_POINTER, _WITH_BIAS = 3, 4, 7, 8, 4
_MOST_WORKSPACE, _REDUCTION_SCHEMES, _IN_COMPUTE_TYPE, _ALIGNMENTS = 1, 3, 2, (5, 6, 7, 8)
_HEURISTIC_WORDS = 12  # The algorithm comes first.


@script
def multiply(run: Any, arguments: Pointer, kernel: Any, stream: Number) -> Number:
    """The `Gemm` follows the addresses of its terms: none, a bias, or a bias and an addend."""
    g: Any = Record(Gemm, (arguments + kernel.threads).address)
    if max(g.m, g.n, g.k, g.lda, g.ldb, g.ldc, g.batch) >= 2**31:
        return fail(run.call, ErrorCode.UNIMPLEMENTED, "%s is too large for cuBLAS", kernel.name)
    one_and_zero = local_array(dtypes.F64, 2)
    one_and_zero[0], one_and_zero[1] = 1.0, 0.0
    if g.result_type != _DOUBLE:
        one_and_zero.view(dtypes.F32)[0] = 1.0
    status: Number = 0
    if kernel.threads == 0:
        status = _plain(run.queue, g, one_and_zero, stream)
    else:
        addend = arguments[1] if kernel.threads == 2 else 0
        status = _with_bias(run.queue, g, arguments[0], addend, one_and_zero, stream)
    if status != 0:
        return fail(run.call, ErrorCode.INTERNAL, "cuBLAS status %ld in %s", status, kernel.name)
    return 0


@script
def _plain(q: Any, g: Any, one_and_zero: Pointer, stream: Number) -> Number:
    # Setting the stream drops the workspace, without which cuBLAS would allocate in the graph.
    status = call(q.cublasSetStream_v2, q.blas, stream)
    if status == 0:
        status = call(q.cublasSetWorkspace_v2, q.blas, q.blas_workspace, BLAS_WORKSPACE_BYTES)
    if status == 0:  # Or it may add the parts of a deep product in the result's 16 bits.
        status = call(q.cublasSetMathMode, q.blas, _DISALLOW_REDUCED_PRECISION_REDUCTION)
    if status == 0:
        status = call(
            q.cublasGemmStridedBatchedEx,
            *(q.blas, g.transpose_a, g.transpose_b, g.m, g.n, g.k, one_and_zero),
            *(g.a, g.operand_type, g.lda, g.stride_a, g.b, g.operand_type, g.ldb, g.stride_b),
            *(one_and_zero + 1, g.c, g.result_type, g.ldc, g.stride_c),
            *(g.batch, g.compute_type, _DEFAULT_ALGORITHM),
        )
    return status


@script
def _with_bias(
    q: Any, g: Any, bias: Number, addend: Number, one_and_zero: Pointer, stream: Number
) -> Number:
    """A handle of cuBLAS is also one of cuBLASLt."""
    made = local_array(dtypes.S64, 5)
    for number in range(5):
        made[number] = 0
    status = _describe(q, g, bias, made)
    product, a, b, c, preference = made[0], made[1], made[2], made[3], made[4]
    best, count = local_array(dtypes.S64, _HEURISTIC_WORDS), local_array(dtypes.S32, 1)
    if status == 0:
        search = q.cublasLtMatmulAlgoGetHeuristic
        status = call(search, q.blas, product, a, b, c, c, preference, 1, best, count)
    if status == 0 and count[0] == 0:
        status = _NOT_SUPPORTED
    if status == 0:
        beta = one_and_zero + (0 if addend != 0 else 1)
        status = call(
            q.cublasLtMatmul,
            *(q.blas, product, one_and_zero, g.a, a, g.b, b),
            *(beta, addend if addend != 0 else g.c, c, g.c, c),
            *(best, q.blas_workspace, BLAS_WORKSPACE_BYTES, stream),
        )
    layouts = [q.cublasLtMatrixLayoutDestroy] * 3
    for number, destroy in enumerate(
        [q.cublasLtMatmulDescDestroy, *layouts, q.cublasLtMatmulPreferenceDestroy]
    ):
        if made[number] != 0:
            call(destroy, made[number])
    return status


@script
def _describe(q: Any, g: Any, bias: Number, made: Pointer) -> Number:
    """Makes the product's description, the three layouts, and the preference among algorithms."""
    status = call(q.cublasLtMatmulDescCreate, made, g.compute_type, _FLOAT)
    matrices = [
        (g.operand_type, g.transpose_a, g.m, g.k, g.lda),
        (g.operand_type, g.transpose_b, g.k, g.n, g.ldb),
        (g.result_type, 0, g.m, g.n, g.ldc),
    ]
    for number, (kind, is_turned, rows, columns, leading) in enumerate(matrices, 1):
        sizes = columns if is_turned != 0 else rows, rows if is_turned != 0 else columns
        if status == 0:
            status = call(q.cublasLtMatrixLayoutCreate, made + number, kind, *sizes, leading)
    if status == 0:
        status = call(q.cublasLtMatmulPreferenceCreate, made + 4)
    of_product = q.cublasLtMatmulDescSetAttribute, made[0]
    preferred = q.cublasLtMatmulPreferenceSetAttribute, made[4]
    settings = [
        (of_product, _TRANSPOSE_A, g.transpose_a, 4),
        (of_product, _TRANSPOSE_B, g.transpose_b, 4),
        (of_product, _EPILOGUE, _WITH_BIAS, 4),
        (of_product, _BIAS_POINTER, bias, 8),
        (preferred, _MOST_WORKSPACE, BLAS_WORKSPACE_BYTES, 8),
        # The others add a deep product's parts in the result's type, or in no fixed order.
        (preferred, _REDUCTION_SCHEMES, _IN_COMPUTE_TYPE, 4),
        *[(preferred, attribute, VECTOR_BYTES, 4) for attribute in _ALIGNMENTS],
    ]
    word = local_array(dtypes.S64, 1)
    for (setter, owner), attribute, value, size in settings:
        word[0] = value
        if status == 0:
            status = call(setter, owner, attribute, word, size)
    return status
