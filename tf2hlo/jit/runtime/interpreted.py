"""Lets the op run `backend="interpreter"`, through the signature of the native run function."""

import ctypes
import itertools
import math
from typing import Any

import numpy as np

from tf2hlo.xla.cpu.runtime.structures import Call
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError

_ALIGNMENT = 64
_RunFunction = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(Call))
_libc = ctypes.CDLL(None)
_libc.aligned_alloc.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
_libc.aligned_alloc.restype = ctypes.c_void_p
release = _libc.free


def run_function(executable: Executable) -> Any:
    def run(_: int, pointer: Any) -> int:
        call: Call = pointer.contents
        try:
            _run(executable, call)
        except BaseException as error:  # Nothing may unwind into C.
            call.message = str(error).encode()[: Call.message.size - 1]
            return error.code if isinstance(error, ExecutionError) else ErrorCode.INTERNAL
        return 0

    return _RunFunction(run)


def _run(executable: Executable, call: Call) -> None:
    inputs, outputs = (_list_at(x, ctypes.c_void_p) for x in (call.inputs, call.outputs))
    input_sizes = _list_at(call.input_sizes, ctypes.c_int64)
    sizes = (input_sizes[i] for i in itertools.count())
    arguments = [
        _view(inputs[i], shape.dtype, tuple(itertools.islice(sizes, shape.rank)))
        for i, shape in enumerate(executable.parameter_shapes)
    ]
    # A result may be a view of an argument that another result overwrites.
    results = [np.array(result) for result in executable(*arguments)]
    for i, size in enumerate(size for result in results for size in result.shape):
        _list_at(call.output_sizes, ctypes.c_int64)[i] = size
    for i, result in enumerate(results):
        if i in executable.aliases:
            arguments[executable.aliases[i]][...] = result
        else:
            blocks = result.nbytes // _ALIGNMENT + 1
            outputs[i] = _libc.aligned_alloc(_ALIGNMENT, blocks * _ALIGNMENT)
            if not outputs[i]:
                raise ExecutionError(ErrorCode.RESOURCE_EXHAUSTED, "out of memory")
            _view(outputs[i], result.dtype, result.shape)[...] = result


def _list_at(address: int, element: Any) -> Any:
    return ctypes.cast(address, ctypes.POINTER(element))


def _view(address: int, dtype: np.dtype, sizes: tuple[int, ...]) -> np.ndarray:
    byte_count = math.prod(sizes) * dtype.itemsize
    if not byte_count:
        return np.empty(sizes, dtype)
    return np.ndarray(sizes, dtype, memoryview((ctypes.c_char * byte_count).from_address(address)))
