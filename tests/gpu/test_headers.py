"""Calls of the CUDA driver and cuBLAS, read as NVIDIA's own headers declare them."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

from tests.cpu.oracle import build
from tests.gpu import headers
from tests.gpu.devices import ON_HARDWARE
from tf2hlo import xla
from tf2hlo.xla.gpu import compiler, emulator
from tf2hlo.xla.gpu.executable import GpuExecutable
from tf2hlo.xla.gpu.runtime import blas, commands, cuda, structures, timing
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.options import CompilerOptions

pytestmark = pytest.mark.skipif(ON_HARDWARE, reason="the real libraries judge")
DRIVER = Path(emulator.__file__).with_name("driver")
IN_QUEUE = {name: name for name in structures.DRIVER_FUNCTIONS + structures.BLAS_FUNCTIONS}
IN_QUEUE |= {"allocate": "cuMemAlloc_v2", "free": "cuMemFree_v2"}


def test_constants():
    ours = {
        "CUDA_ERROR_NOT_READY": commands.NOT_READY,
        "CUDA_ERROR_OUT_OF_MEMORY": commands._OUT_OF_MEMORY,
        "CU_LAUNCH_PARAM_BUFFER_POINTER": commands._PARAMETER_BUFFER,
        "CU_LAUNCH_PARAM_BUFFER_SIZE": commands._PARAMETER_SIZE,
        "CU_LAUNCH_PARAM_END": commands._PARAMETERS_END,
        "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION": (
            commands._PROGRAMMATIC_STREAM_SERIALIZATION
        ),
        "CU_STREAM_CAPTURE_MODE_THREAD_LOCAL": commands._CAPTURE_THREAD_LOCAL,
        "CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION": (
            blas._DISALLOW_REDUCED_PRECISION_REDUCTION
        ),
        "CUDA_R_32F": blas._FLOAT,
        "CUBLAS_STATUS_NOT_SUPPORTED": blas._NOT_SUPPORTED,
        "CUBLASLT_MATMUL_DESC_TRANSA": blas._TRANSPOSE_A,
        "CUBLASLT_MATMUL_DESC_TRANSB": blas._TRANSPOSE_B,
        "CUBLASLT_MATMUL_DESC_EPILOGUE": blas._EPILOGUE,
        "CUBLASLT_MATMUL_DESC_BIAS_POINTER": blas._BIAS_POINTER,
        "CUBLASLT_EPILOGUE_BIAS": blas._WITH_BIAS,
        "CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES": blas._MOST_WORKSPACE,
        "CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK": blas._REDUCTION_SCHEMES,
        "CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE": blas._IN_COMPUTE_TYPE,
        **{
            f"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_{matrix}_BYTES": attribute
            for matrix, attribute in zip("ABCD", blas._ALIGNMENTS, strict=True)
        },
        "sizeof(cublasLtMatmulHeuristicResult_t)": 8 * blas._HEURISTIC_WORDS,
        "offsetof(cublasLtMatmulHeuristicResult_t, algo)": 0,
        "CU_EVENT_DEFAULT": timing._TIMED_EVENT,
        "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES": cuda._MAX_DYNAMIC_SHARED_SIZE_BYTES,
        "CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP": cuda._PORTABLE_AND_MAPPED,
    }
    assert ours == headers.values(ours)


def test_the_emulators_error_codes():
    listed = re.search(r"From cuda\.h\.\nenum \{(.*?)\}", (DRIVER / "emulator.h").read_text(), re.S)
    ours = {f"CUDA_ERROR_{name}": int(n) for name, n in re.findall(r"(\w+) = (\d+)", listed[1])}
    assert ours and ours == headers.values(ours)


@pytest.mark.parametrize("structure", [structures.LaunchConfig, structures.LaunchAttribute])
def test_layouts(structure):
    name = f"CUl{structure.__name__[1:]}"
    ours = {f"sizeof({name})": ctypes.sizeof(structure)}
    for field, _ in structure._fields_:
        ours[f"offsetof({name}, {field})"] = getattr(structure, field).offset
        ours[f"sizeof((({name} *)0)->{field})"] = getattr(structure, field).size
    assert ours == headers.values(ours)


def test_the_calls_made_from_python():
    """ctypes passes a plain integer as an int, so wider parameters must be wrapped."""
    assumed = {
        "cuInit": ["unsigned int"],
        "cuDeviceGetCount": ["int *"],
        "cuDriverGetVersion": ["int *"],
        "cuCtxGetCurrent": ["CUcontext *"],
        "cuMemHostAlloc": ["void **", "size_t", "unsigned int"],
        "cuFuncSetAttribute": ["CUfunction", "CUfunction_attribute", "int"],
        "cublasCreate_v2": ["cublasHandle_t*"],
    }
    named = set(re.findall(r'[."](cu(?:blas)?[A-Z][a-z]\w+)', Path(cuda.__file__).read_text()))
    assert named - set(IN_QUEUE.values()) == assumed.keys()
    assert assumed == {name: list(headers.parameters(name).values()) for name in assumed}


@pytest.fixture(scope="module")
def signatures():
    """For each field of the queue, the header's parameters as integers of their sizes."""
    declared = {field: headers.parameters(name) for field, name in IN_QUEUE.items()}
    sizes = headers.values({f"sizeof({x})" for kinds in declared.values() for x in kinds.values()})
    integers = {4: ctypes.c_int32, 8: ctypes.c_int64}
    return {
        field: {name: integers[sizes[f"sizeof({kind})"]] for name, kind in kinds.items()}
        for field, kinds in declared.items()
    }


def test_the_emulators_functions_take_what_the_real_ones_do(signatures):
    source = "".join(path.read_text() for path in DRIVER.glob("*.c"))
    defined = dict(re.findall(r"EXPORT int EMULATED\((\w+)\)\(([^()]*)\)", source))
    for field, signature in signatures.items():
        ours = [x for x in defined[field].split(",") if x != "void"]
        sizes = [4 if re.fullmatch(r"\s*int \w+", x) else 8 for x in ours]
        assert sizes == list(map(ctypes.sizeof, signature.values())), field


@pytest.fixture
def calls(signatures, monkeypatch):
    """The arguments of each function's last call, under the header's names."""
    device, made, spies = emulator.emulated_device(), {}, []
    device.start_blas()
    monkeypatch.setattr(device, "start_blas", lambda: None)

    def spy_on(field, signature):
        kind = ctypes.CFUNCTYPE(ctypes.c_int, *signature.values())
        real = kind(getattr(device.queue, field))

        @kind
        def spy(*arguments):
            made[field] = dict(zip(signature, arguments, strict=True))
            return real(*arguments)

        return spy

    with monkeypatch.context() as patch:
        for field, signature in signatures.items():
            spies.append(spy_on(field, signature))
            patch.setattr(device.queue, field, ctypes.cast(spies[-1], ctypes.c_void_p).value)
        yield made


def on_cublas(body, arrays, precision="highest"):
    device = emulator.emulated_device()
    module = xla.HloModule("test", build(body, arrays), precision=precision)
    code = compiler.compile_program(
        module, CompilerOptions(target=device.target), lambda *_: None, device.compile
    )
    return GpuExecutable(module, device, code)


@pytest.mark.parametrize(
    ("dtype", "precision", "stored", "computed"),
    [
        (dtypes.F32, "highest", "CUDA_R_32F", "CUBLAS_COMPUTE_32F"),
        (dtypes.F32, "high", "CUDA_R_32F", "CUBLAS_COMPUTE_32F_FAST_TF32"),
        (dtypes.F64, "high", "CUDA_R_64F", "CUBLAS_COMPUTE_64F"),
        (dtypes.F16, "highest", "CUDA_R_16F", "CUBLAS_COMPUTE_32F"),
        (dtypes.BF16, "highest", "CUDA_R_16BF", "CUBLAS_COMPUTE_32F"),
    ],
)
def test_a_product_in_column_major_terms(calls, dtype, precision, stored, computed):
    x, y = np.ones((3, 80, 112), dtype), np.ones((3, 96, 112), dtype)
    dot = on_cublas(lambda b, x, y: b.dot_general(x, y, ([2], [2]), ([0], [0])), [x, y], precision)
    inputs = list(map(dot.device.upload, (x, y)))
    (z,) = dot.enqueue(inputs)
    expected = {
        **{"transa": "CUBLAS_OP_T", "transb": "CUBLAS_OP_N", "m": 96, "n": 80, "k": 112},
        **{"A": inputs[1].address, "Atype": stored, "lda": 112, "strideA": 96 * 112},
        **{"B": inputs[0].address, "Btype": stored, "ldb": 112, "strideB": 80 * 112},
        **{"C": z.address, "Ctype": stored, "ldc": 96, "strideC": 80 * 96},
        **{"batchCount": 3, "computeType": computed, "algo": "CUBLAS_GEMM_DEFAULT"},
    }
    numbers, got = headers.values(expected.values()), calls["cublasGemmStridedBatchedEx"]
    assert {x: got[x] for x in expected} == {x: numbers[value] for x, value in expected.items()}
    assert got.keys() - expected.keys() == {"handle", "alpha", "beta"}
    assert (dot.device.download(z) == 112).all()


@pytest.mark.parametrize("dtype", [dtypes.F16, dtypes.BF16])
def test_cublas_adds_the_parts_of_a_narrow_product_in_float32(calls, dtype, monkeypatch):
    """Beside 4096, neither type can hold the 1 that comes before it is taken away."""
    x, y = np.ones((80, 256), dtype), np.zeros((256, 96), dtype)
    y[0], y[1], y[-1] = 4096, 1, -4096
    dot = on_cublas(lambda b, x, y: b.dot(x, y), [x, y])
    assert (dot.run([x, y])[0] == 1).all()
    flag = "CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION"
    assert calls["cublasSetMathMode"]["mode"] == headers.values([flag])[flag]

    kind, queue = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int), dot.device.queue
    real = kind(queue.cublasSetMathMode)
    by_default = kind(lambda handle, mode: real(handle, 0))
    with monkeypatch.context() as patch:
        patch.setattr(queue, "cublasSetMathMode", ctypes.cast(by_default, ctypes.c_void_p).value)
        assert (dot.run([x, y])[0] == 0).all()


@pytest.mark.parametrize("has_addend", [False, True])
@pytest.mark.parametrize(("dtype", "axes"), [("f4", (1, 0)), ("f2", (0, 1)), ("bfloat16", (1, 1))])
def test_cublaslt_adds_the_bias(calls, dtype, axes, has_addend):
    """The first column would lose its 1 in a sum of 16 bits."""
    rng = np.random.default_rng(0)
    x, y, bias, addend = (rng.integers(-2, 3, s) for s in ((80, 256), (256, 96), 96, (80, 12, 8)))
    x[:, [0, 1, -1]], y[:, 0] = 1, 0
    y[[0, 1, -1], 0] = 4096, 1, -4096
    arrays = [x if axes[0] else x.T, y.T if axes[1] else y, bias.reshape(12, 8), addend]

    def body(b, x, y, bias, addend):
        product = b.reshape(b.dot_general(x, y, ([axes[0]], [axes[1]])), addend.dims)
        result = b.broadcast_in_dim(bias, addend.dims, (1, 2)) + product
        return result + addend if has_addend else result

    layer = on_cublas(body, arrays := [np.ascontiguousarray(a, dtype) for a in arrays])
    for _ in range(2):
        (got,) = layer.run(arrays)
        np.testing.assert_array_equal(got, (x @ y + bias).reshape(80, 12, 8) + has_addend * addend)
    assert len(layer.compiled.launches) == 1 and "cublasGemmStridedBatchedEx" not in calls
    assert (calls["cublasLtMatmul"]["C"] != calls["cublasLtMatmul"]["D"]) == has_addend
    assert calls["cublasLtMatmul"]["workspaceSizeInBytes"] == structures.BLAS_WORKSPACE_BYTES


def test_a_spoiled_capture_costs_only_the_graph(calls, monkeypatch):
    """Another of the process's threads may wait for the device at any time."""
    x = np.eye(128, dtype=np.float32)
    powers = on_cublas(lambda b, x: b.dot(b.dot(x, x) * 2, x) + 1, [x])
    queue, inputs = powers.device.queue, [powers.device.upload(x)]
    kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    end, wait = (
        kind(queue.cuStreamEndCapture),
        ctypes.CFUNCTYPE(ctypes.c_int)(queue.cuCtxSynchronize),
    )
    spoiling = kind(lambda stream, graph: wait() and end(stream, graph))
    for is_spoiled in (True, False):
        with monkeypatch.context() as patch:
            if is_spoiled:
                address = ctypes.cast(spoiling, ctypes.c_void_p).value
                patch.setattr(queue, "cuStreamEndCapture", address)
            for _ in range(3):
                got = powers.device.download(*powers.enqueue(inputs))
                np.testing.assert_array_equal(got, 2 * x + 1)
        assert "cuStreamEndCapture" in calls and ("cuGraphLaunch" in calls) != is_spoiled


def test_a_graph_is_captured_on_one_stream_and_launched_on_the_callers(calls):
    x = np.eye(128, dtype=np.float32)
    powers = on_cublas(lambda b, x: b.dot(b.dot(x, x) * 2, x) + 1, [x])
    queue, inputs = powers.device.queue, [powers.device.upload(x)]
    for _ in range(3):
        np.testing.assert_array_equal(powers.device.download(*powers.enqueue(inputs)), 2 * x + 1)
    assert calls["cuCtxPushCurrent_v2"] == {"ctx": queue.context}
    assert calls["cuStreamBeginCapture_v2"]["hStream"] == queue.capture_stream
    assert calls["cuStreamEndCapture"]["hStream"] == queue.capture_stream
    assert calls["cublasSetStream_v2"] == {"handle": queue.blas, "streamId": queue.capture_stream}
    assert calls["cublasSetWorkspace_v2"] == {
        "handle": queue.blas,
        "workspace": queue.blas_workspace,
        "workspaceSizeInBytes": structures.BLAS_WORKSPACE_BYTES,
    }
    assert calls["cuLaunchKernelEx"]["kernelParams"] == 0 != calls["cuLaunchKernelEx"]["extra"]
    graph = calls["cuGraphInstantiateWithFlags"]
    assert (graph["hGraph"], graph["flags"]) == (calls["cuGraphDestroy"]["hGraph"], 0)
    assert calls["cuGraphLaunch"] == {"hGraphExec": graph["hGraph"], "hStream": 0}
