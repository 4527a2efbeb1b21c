"""What the op needs to run a GPU program, and whether TF may place its node on a GPU."""

import contextlib
import ctypes
import functools
from typing import Any

import tensorflow as tf

from tf2hlo.tf_internals.eager import device_scope
from tf2hlo.xla.gpu.runtime.cuda import cuda_device
from tf2hlo.xla.gpu.runtime.device import Device
from tf2hlo.xla.gpu.runtime.library import library

ON_GPU = b"@gpu"  # As in op/table.h.
_PLACED_BACKENDS = ("auto", "gpu")
_ZEROED_WORDS = 12
_FROM_QUEUE = (
    *("context", "cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2", "cuCtxSynchronize", "cuMemcpy"),
    *("cuGetErrorString", "allocate", "free"),
)


def placement(backend: str) -> int:
    """The node's attribute of that name."""
    return int((tf.bool if backend in _PLACED_BACKENDS else tf.string).as_datatype_enum)


@functools.cache
def _has_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def is_left_to_placement(backend: str) -> bool:
    """Whether only the kernel that TF picks knows what to compile for."""
    return backend in _PLACED_BACKENDS and _has_gpu()


def default_number(backend: str) -> int | None:
    """The GPU that a node is likely to be placed on."""
    scope = device_scope()
    may = is_left_to_placement(backend) and scope.device_type != "CPU"
    return scope.device_index or 0 if may else None


def selected(number: int | None) -> contextlib.AbstractContextManager[Any]:
    """Inside, the GPU backend loads programs on the device that TF gives this number."""
    if number is None:
        return contextlib.nullcontext()
    ordinals = [
        int(physical.name.rpartition(":")[2])
        for physical in tf.config.get_visible_devices("GPU")
        for _ in tf.config.get_logical_device_configuration(physical) or [None]
    ]
    return _made_current(ordinals[number])


def _made_current(ordinal: int) -> contextlib.AbstractContextManager[Any]:
    scope: contextlib.AbstractContextManager[Any] = cuda_device(ordinal).cupy.cuda.Device(ordinal)
    return scope


def entry_points(executable: Any) -> tuple[Any, Any, int, int]:
    """As `table.py` takes them."""
    return library().run, library().release, executable.program_address, 1


@functools.cache
def _driver(device: Device) -> Any:
    """A `struct gpu` of op/gpu.h."""
    fields = [
        ctypes.addressof(device.queue.mutex),
        *(getattr(device.queue, n) for n in _FROM_QUEUE),
    ]
    return (ctypes.c_int64 * (len(fields) + _ZEROED_WORDS))(*fields)


def driver_address(executable: Any) -> int | None:
    device = getattr(executable, "device", None)
    return device and ctypes.addressof(_driver(device))
