"""The op's C library, and mirrors of the structures in `op/table.h`."""

import ctypes
import functools
import importlib.util
from ctypes import POINTER, c_bool, c_char_p, c_int32, c_int64, c_size_t, c_void_p

import tensorflow as tf

from tf2hlo.tf_internals.version import UnsupportedVersionError, is_tested
from tf2hlo.xla.cpu.runtime import native

OP_NAMES = OP_NAME, STATELESS_OP_NAME = "Tf2hloCall", "StatelessTf2hloCall"


class ArraySpec(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_int32),
        ("aliased", c_int32),
        ("assigned_to", c_int32),
    )


class StateSpec(ctypes.Structure):
    _fields_ = (
        ("initial", c_char_p),
        ("sizes", POINTER(c_int64)),
        ("bytes", c_int64),
        ("number", c_int64),
    )


class TableEntry(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("run", c_void_p),
        ("release", c_void_p),
        ("program", c_void_p),
        ("parameters", POINTER(ArraySpec)),
        ("states", POINTER(StateSpec)),
        ("results", POINTER(ArraySpec)),
        ("input_count", c_int32),
        ("state_count", c_int32),
        ("result_count", c_int32),
        ("threads", c_int32),
        ("users", c_int64),
        ("next", c_void_p),
        ("gpu", c_void_p),
        ("unseeded", c_char_p),
        ("span_name", c_char_p),
        ("family", c_int64),
        ("settings", c_int64),
        ("unload", c_void_p),
        ("is_placed", c_bool),
        ("is_retired", c_bool),
    )


CompileHook = ctypes.CFUNCTYPE(
    ctypes.c_int, c_char_p, c_void_p, c_size_t, POINTER(c_void_p), c_void_p, c_size_t
)


def address_of(function: object) -> int | None:
    return ctypes.cast(function, c_void_p).value  # type: ignore[arg-type]


def library_path() -> str:
    spec = importlib.util.find_spec("tf2hlo.jit._op")
    if spec is None or spec.origin is None:
        raise ImportError("tf2hlo's op library is not built; install the package with pip")
    return spec.origin


@functools.cache
def load_library() -> ctypes.CDLL:
    """Registers the op with TensorFlow."""
    tf.load_op_library(library_path())
    library = ctypes.PyDLL(library_path())  # These calls are brief, so they keep the GIL.
    if missing := c_char_p.in_dll(library, "tf2hlo_op_missing").value:
        raise UnsupportedVersionError(f"it has no {missing.decode()}")
    message = (ctypes.c_char * 512).in_dll(library, "tf2hlo_op_unknown_layout")
    message.value = str(UnsupportedVersionError("its variables' C++ layout has changed")).encode()
    library.tf2hlo_op_add.restype = None
    library.tf2hlo_op_remove.restype = ctypes.c_bool
    library.tf2hlo_op_acquire.restype = c_void_p
    library.tf2hlo_op_find_tracer.restype = c_void_p
    if is_tested():
        c_bool.in_dll(library, "tf2hlo_op_knows_devices").value = True
        tracer = c_void_p.in_dll(native.library, "tf2hlo_active_tracer")
        tracer.value = library.tf2hlo_op_find_tracer()
    return library
