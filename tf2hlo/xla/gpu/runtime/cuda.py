"""A real GPU as a `Device`. CuPy brings its context, arrays and streams, and loads the PTX."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from tf2hlo.xla.gpu.codegen.ptx import ARCHITECTURES, compile_ptx
from tf2hlo.xla.gpu.runtime import structures
from tf2hlo.xla.gpu.runtime.device import Device, Functions, Target
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError

# From cuda.h.
_OLDEST_DRIVER = 12010
_OVERLAPS_IN_GRAPHS = 12030  # The first driver whose graphs know overlapping launches.
_MAX_DYNAMIC_SHARED_SIZE_BYTES, _PORTABLE_AND_MAPPED = 8, 3
WITHOUT_GPU = 'To run GPU code on the CPU, use backend="gpu-emulator".'


class CudaArray(NamedTuple):
    """Unlike CuPy's, it may have any dtype."""

    data: Any  # A `cupy.cuda.MemoryPointer`.
    shape: tuple[int, ...]
    dtype: DType


class CudaDevice(Device):
    def __init__(self, cupy: Any, driver: ctypes.CDLL, number: int) -> None:
        self.cupy, self._driver, self.number = cupy, driver, number
        properties = cupy.cuda.runtime.getDeviceProperties(number)
        self.name, own = properties["name"].decode(), (properties["major"], properties["minor"])
        known = [x for x in ARCHITECTURES if divmod(int(x.removeprefix("sm_")), 10) <= own]
        if not known:
            raise RuntimeError(f"{self.name} is too old: tf2hlo needs {ARCHITECTURES[0]} or later")
        self.target = Target(known[-1], properties["multiProcessorCount"])
        cupy.cuda.runtime.free(0)  # Makes the device's primary context current.
        context, mailboxes = ctypes.c_void_p(), ctypes.c_void_p()
        self._call("cuCtxGetCurrent", ctypes.byref(context))
        size = ctypes.c_size_t(16 * structures.MAILBOXES)
        self._call("cuMemHostAlloc", ctypes.byref(mailboxes), size, _PORTABLE_AND_MAPPED)
        self._capture_stream = cupy.cuda.Stream(non_blocking=True)
        names = {name: name for name in structures.DRIVER_FUNCTIONS}
        names |= {"allocate": "cuMemAlloc_v2", "free": "cuMemFree_v2"}
        self.queue = self.new_queue(
            {field: _address(driver[name]) for field, name in names.items()},
            context=context.value or 0,
            capture_stream=self._capture_stream.ptr,
            mailboxes=mailboxes.value or 0,
        )
        self.queue.overlaps_launches &= _version(driver) >= _OVERLAPS_IN_GRAPHS

    def _call(self, name: str, *arguments: Any) -> None:
        if error := self._driver[name](*arguments):
            raise ExecutionError(ErrorCode.INTERNAL, f"CUDA error {error} in {name}")

    def compile(self, kernels: str) -> bytes:
        return compile_ptx(kernels, self.target.architecture).encode()

    def load(self, code: bytes, shared_bytes: Mapping[str, int]) -> Functions:
        if not shared_bytes:
            return Functions({}, None)
        module = self.cupy.cuda.function.Module()
        with self.cupy.cuda.Device(self.number):
            module.load(code)
            handles = {symbol: module.get_function(symbol).ptr for symbol in shared_bytes}
            for symbol, size in shared_bytes.items():
                function = ctypes.c_void_p(handles[symbol])
                self._call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, size)
        return Functions(handles, module)

    def start_blas(self) -> None:
        if self.queue.blas:
            return
        blas, handle = _cublas(), ctypes.c_void_p()
        if status := blas.cublasCreate_v2(ctypes.byref(handle)):
            raise ExecutionError(ErrorCode.INTERNAL, f"cuBLAS status {status} in cublasCreate")
        for name in structures.BLAS_FUNCTIONS:  # A lookup also searches cuBLASLt, which it links.
            setattr(self.queue, name, _address(blas[name]))
        self.queue.blas = handle.value

    def upload(self, array: np.ndarray) -> Any:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        with self.cupy.cuda.Device(self.number):
            memory = self.cupy.asarray(data, blocking=True)
        return CudaArray(memory.data, array.shape, array.dtype)

    def download(self, array: Any) -> np.ndarray:
        result = np.empty(array.shape, array.dtype)
        self.synchronize()
        array.data.copy_to_host(result.ctypes.data, result.nbytes)
        return result

    def address_of(self, array: Any) -> int:
        address: int = array.data.ptr
        return address

    def view(self, address: int, shape: tuple[int, ...], dtype: DType, owner: object) -> Any:
        cuda, size = self.cupy.cuda, math.prod(shape) * dtype.itemsize
        memory = cuda.MemoryPointer(cuda.UnownedMemory(address, size, owner, self.number), 0)
        return CudaArray(memory, shape, dtype)

    def selected(self) -> AbstractContextManager[Any]:
        scope: AbstractContextManager[Any] = self.cupy.cuda.Device(self.number)
        return scope

    def stream(self) -> int:
        address: int = self.cupy.cuda.get_current_stream(self.number).ptr
        return address

    def synchronize(self) -> None:
        try:
            self.cupy.cuda.get_current_stream(self.number).synchronize()
        except self.cupy.cuda.runtime.CUDARuntimeError as error:
            message = f"{error} in a kernel (CUDA_LAUNCH_BLOCKING=1 tells which)"
            raise ExecutionError(ErrorCode.INTERNAL, message) from None


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _version(driver: ctypes.CDLL) -> int:
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value


def _cublas() -> ctypes.CDLL:
    from cuda import pathfinder  # It is how CuPy finds its libraries.

    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
    except pathfinder.DynamicLibNotFoundError as error:
        raise ImportError('the GPU backend needs cuBLAS: pip install "tf2hlo[gpu]"') from error


@functools.cache
def _libraries() -> tuple[Any, ctypes.CDLL]:
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            f'the GPU backend needs CuPy: pip install "tf2hlo[gpu]" ({error})'
        ) from None
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        message = f"the GPU backend needs NVIDIA's driver, from nvidia.com/drivers. {WITHOUT_GPU}"
        raise RuntimeError(message) from None
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        message = f"CUDA finds no GPU: see nvidia-smi and CUDA_VISIBLE_DEVICES. {WITHOUT_GPU}"
        raise RuntimeError(message)
    if _version(driver) < _OLDEST_DRIVER:
        raise RuntimeError("the GPU backend needs a driver for CUDA 12.1 or later")
    return cupy, driver


@functools.cache
def cuda_device(number: int) -> CudaDevice:
    cupy, driver = _libraries()
    with cupy.cuda.Device(number):
        return CudaDevice(cupy, driver, number)


def current_device() -> CudaDevice:
    return cuda_device(_libraries()[0].cuda.runtime.getDevice())
