"""The runtime's data, which Python fills in and the scripts read."""

import ctypes
from ctypes import c_int32, c_int64, c_void_p

from tf2hlo.xla.host.structures import CALL_FIELDS, PROGRAM_COUNTS, PROGRAM_TABLES, words

MAILBOXES = 256  # Each is a flag and a value, in the host's memory, that the device can write.
COMMAND_WORDS = 1 << 16
SIZE_CLASSES = 512
SENT_TOGETHER = 6  # The values that one kernel puts in mailboxes.
RECORDINGS = 32
BLAS_WORKSPACE_BYTES = 32 << 20  # What NVIDIA advises for Hopper.


# These have the signatures that cuda.h, cublas_api.h and cublasLt.h give them.
DRIVER_FUNCTIONS = (
    *("cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2", "cuCtxSynchronize", "cuGetErrorString"),
    *("cuLaunchKernelEx", "cuStreamQuery", "cuStreamBeginCapture_v2", "cuStreamEndCapture"),
    *("cuGraphInstantiateWithFlags", "cuGraphLaunch", "cuGraphDestroy", "cuGraphExecDestroy"),
    *("cuMemcpyAsync", "cuStreamSynchronize", "cuStreamGetCtx", "cuEventCreate", "cuEventRecord"),
    *("cuEventSynchronize", "cuEventElapsedTime", "cuEventDestroy_v2"),
)
BLAS_FUNCTIONS = (
    *("cublasSetStream_v2", "cublasSetWorkspace_v2", "cublasSetMathMode"),
    "cublasGemmStridedBatchedEx",
    *("cublasLtMatmulDescCreate", "cublasLtMatmulDescSetAttribute", "cublasLtMatmulDescDestroy"),
    *("cublasLtMatrixLayoutCreate", "cublasLtMatrixLayoutDestroy"),
    *("cublasLtMatmulPreferenceCreate", "cublasLtMatmulPreferenceSetAttribute"),
    *("cublasLtMatmulPreferenceDestroy", "cublasLtMatmulAlgoGetHeuristic", "cublasLtMatmul"),
)


class Pool(ctypes.Structure):
    """A list of blocks for each size class."""

    _fields_ = (*words("held_bytes trim_at_bytes"), ("blocks", c_int64 * SIZE_CLASSES))


class Allocator(ctypes.Structure):
    """A caller's. `allocate` is like the queue's, but sets a block's `owner` and `free` as well.

    With `follows_stream`, it takes memory back while work on the call's stream still uses it.
    """

    _fields_ = words("allocate follows_stream")


class Queue(ctypes.Structure):
    """One device as the runtime uses it. Runs take turns."""

    _fields_ = (
        ("mutex", c_int64 * 8),
        *words(" ".join(DRIVER_FUNCTIONS + BLAS_FUNCTIONS)),
        # `int allocate(Block *, size_t bytes, void *call_allocator)` and
        # `int free(int64_t memory, int64_t owner)`. cuMemAlloc_v2 and cuMemFree_v2 fit.
        *words("allocate free"),
        *words("context capture_stream blas mailboxes copy_kernel send_kernel"),
        *words("overlaps_launches uses_graphs"),
        *words("stream allocator blas_workspace"),  # These are the present run's.
        *words("stream_of_own"),
        ("own", Pool),  # The driver's memory, which all runs without an allocator share.
        ("borrowed", Pool),  # An allocator's, until the run ends.
        *words("length count"),  # Of `commands`.
        ("commands", c_int64 * COMMAND_WORDS),
    )


class Block(ctypes.Structure):
    """Device memory, in a list of its size class. It is free while nothing refers to it."""

    _fields_ = words("memory owner free references capacity next")


class KernelEntry(ctypes.Structure):
    """Without a function, it is a call of cuBLAS, and `threads` counts the terms that it adds.

    `name` is text for errors. The rest are a profile's totals, and the time of the first launch.
    """

    _fields_ = words("function threads shared_bytes name launches start nanoseconds flops bytes")


class Command(ctypes.Structure):
    """A recorded launch. Its arguments follow."""

    _fields_ = words("kernel blocks argument_count")


class Gemm(ctypes.Structure):
    """The arguments of a command for cuBLAS, in its column-major terms."""

    _fields_ = words(
        "a b c transpose_a transpose_b m n k lda ldb ldc stride_a stride_b stride_c batch"
        " operand_type result_type compute_type"
    )


class Recording(ctypes.Structure):
    """It has a graph, and a copy of its commands, once it has been seen twice."""

    _fields_ = words("hash length blas_workspace commands graph last_use")


class Program(ctypes.Structure):
    _fields_ = (
        *(*words("queue"), *PROGRAM_TABLES, *PROGRAM_COUNTS),
        *words("constants_on_host"),  # An address and a length for each. They fill `constants`.
        *words("uses_blas is_timed"),
        *words("constant_blocks clock nanoseconds"),
        *words("has_run has_borrowed stream"),  # Of its last run.
        ("recordings", Recording * RECORDINGS),
    )


class Call(ctypes.Structure):
    """It starts as `tf2hlo_call` in cpu/runtime/runtime.h does, with addresses on the device.

    Inputs are aligned to 16 bytes. Each output's `Block` is in `blocks`, and must be passed to
    `release`. The run returns once its work is enqueued on `stream`.

    With an `allocator`, all memory comes from there, and all but the constants and the outputs has
    gone back when the run returns. Whoever drops an output's last reference then frees its block.
    A program gets an allocator in all its runs, and then always the same stream, or in none.
    """

    _fields_ = (*CALL_FIELDS, *((name, c_void_p) for name in ("blocks", "stream", "allocator")))


class LaunchConfig(ctypes.Structure):
    """CUlaunchConfig."""

    _fields_ = (
        *((name, c_int32) for name in ("gridDimX", "gridDimY", "gridDimZ")),
        *((name, c_int32) for name in ("blockDimX", "blockDimY", "blockDimZ", "sharedMemBytes")),
        *words("hStream attrs"),
        ("numAttrs", c_int32),
    )


class LaunchAttribute(ctypes.Structure):
    """CUlaunchAttribute."""

    _fields_ = (("id", c_int32), ("value", c_int64 * 8))
