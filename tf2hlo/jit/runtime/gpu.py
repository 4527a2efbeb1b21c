"""What the op needs to run a GPU program, and whether TF may place its node on a GPU."""

import contextlib
import ctypes
import functools
import warnings
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tf2hlo.jit.runtime.library import address_of
from tf2hlo.tf_internals.eager import device_scope
from tf2hlo.xla.gpu.runtime.cuda import WITHOUT_GPU, cuda_device
from tf2hlo.xla.gpu.runtime.device import Device
from tf2hlo.xla.gpu.runtime.library import library

ON_GPU = b"@gpu"  # As in op/table.h.
_PLACED_BACKENDS = ("auto", "gpu")
_ZEROED_WORDS = 12
_FROM_QUEUE = (
    *("context", "cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2", "cuCtxSynchronize"),
    *("cuStreamSynchronize", "cuStreamGetCtx", "cuMemcpyAsync", "cuGetErrorString"),
    *("allocate", "free"),
)


def placement(backend: str, inputs: Iterable[Any]) -> int:
    """The node's attribute of that name, which op/kernel.c describes."""
    if backend in _PLACED_BACKENDS:
        return int(tf.bool.as_datatype_enum)
    has_variables = any(x.dtype == tf.resource for x in inputs)
    return int((tf.string if has_variables else tf.int8).as_datatype_enum)


@functools.cache
def _has_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def is_left_to_placement(backend: str) -> bool:
    """Whether only the kernel that TF picks knows what to compile for."""
    return backend in _PLACED_BACKENDS and _has_gpu()


def likely_number(backend: str, device: str) -> int | None:
    """The GPU that a node is likely to be placed on. `device` is its own, if it has one."""
    spec = tf.DeviceSpec.from_string(device) if device else device_scope()
    may = is_left_to_placement(backend) and spec.device_type != "CPU"
    return spec.device_index or 0 if may else None


def computes_on(number: int, backend: str) -> bool:
    """Whether a node on this GPU of TF's runs a program for it. Else it copies its tensors."""
    return backend == "gpu" or (backend == "auto" and _is_usable(number))


@functools.cache
def _is_usable(number: int) -> bool:
    try:
        with selected(number):
            cuda_device(_ordinal(number)).start_blas()
    except Exception as error:  # CuPy has classes of its own.
        _warn_once(str(error).removesuffix(WITHOUT_GPU).rstrip(". "))
        return False
    return True


@functools.cache
def _warn_once(cause: str) -> None:
    warnings.warn(
        f"tf2hlo runs on the CPU, and copies the GPU's tensors in each call: {cause}. To keep"
        " TensorFlow's tensors on the CPU too, set CUDA_VISIBLE_DEVICES=-1.",
        RuntimeWarning,
        stacklevel=1,  # The thread may be TF's.
    )


def selected(number: int | None) -> contextlib.AbstractContextManager[Any]:
    """Inside, the GPU backend loads programs on the device that TF gives this number."""
    return contextlib.nullcontext() if number is None else cuda_device(_ordinal(number)).selected()


def _ordinal(number: int) -> int:
    ordinals = [
        int(physical.name.rpartition(":")[2])
        for physical in tf.config.get_visible_devices("GPU")
        for _ in tf.config.get_logical_device_configuration(physical) or [None]
    ]
    return ordinals[number]


def entry_points(executable: Any) -> tuple[Any, Any, int, int]:
    """As `table.py` takes them."""
    return library().run, library().release, executable.program_address, 1


def unload_address() -> int | None:
    return address_of(library().unload)


@functools.cache
def _driver(device: Device) -> Any:
    """A `struct gpu` of op/driver.h."""
    fields = [
        ctypes.addressof(device.queue.mutex),
        *(getattr(device.queue, n) for n in _FROM_QUEUE),
    ]
    return (ctypes.c_int64 * (len(fields) + _ZEROED_WORDS))(*fields)


def driver_address(executable: Any) -> int | None:
    device = getattr(executable, "device", None)
    return device and ctypes.addressof(_driver(device))
