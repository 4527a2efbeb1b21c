"""Keeps TensorFlow from placing its own CUDA kernels on the emulated device, which cannot run them.

TF then does what it does for any device that lacks a kernel: it runs the op on the CPU, and copies.
Variables and our op stay where they would be on a real GPU.
"""

import contextlib
import ctypes
import re
from collections.abc import Iterator

import tensorflow as tf
from tensorflow.python.framework import kernels

# Ours, and those that only pass buffers around. TF has more of those for any kind of device.
_KEPT = re.compile(r".*(Tf2hlo|Identity|Iterator|Optional)|Const|VarHandle|(Read|Assign)VariableOp")


class _Entry(ctypes.Structure):
    """The start of a node of libstdc++'s `unordered_multimap<string, ...>`."""


_Entry._fields_ = (
    ("next", ctypes.POINTER(_Entry)),
    ("key", ctypes.c_void_p),
    ("length", ctypes.c_size_t),
)


class _Registry(ctypes.Structure):
    """`KernelRegistry` of TF's op_kernel.cc, whose keys are "op:device:label"."""

    _fields_ = (
        ("mutex", ctypes.c_void_p),
        ("buckets", ctypes.c_void_p),
        ("bucket_count", ctypes.c_size_t),
        ("first", ctypes.POINTER(_Entry)),
    )


def _device_names() -> Iterator[int]:
    """The address of the "GPU" in the key of each kernel that may need CUDA."""
    kernels.get_registered_kernels_for_op("NoOp")  # The first search gives some kernels new keys.
    library = ctypes.CDLL(f"{tf.sysconfig.get_lib()}/libtensorflow_framework.so.2")
    registry = library._ZN10tensorflow20GlobalKernelRegistryEv
    registry.restype = ctypes.POINTER(_Registry)
    pointer = registry().contents.first
    while pointer:
        entry = pointer.contents
        op, device, _ = ctypes.string_at(entry.key, entry.length).decode().split(":", 2)
        if device == "GPU" and not _KEPT.match(op):
            yield entry.key + len(op) + 1
        pointer = entry.next


@contextlib.contextmanager
def hidden():
    """TF has no way to unregister a kernel, but it finds none under a key that is misspelled."""
    names = list(_device_names())
    for address in names:
        ctypes.memmove(address, b"gpu", 3)
    yield
    for address in names:
        ctypes.memmove(address, b"GPU", 3)


@contextlib.contextmanager
def all_on_the_cpu():
    """Also the variables, which Keras makes where no `tf.device` reaches."""

    def create(usual, **options):
        with tf.device("CPU"):
            return usual(**options)

    with tf.device("CPU"), tf.variable_creator_scope(create):
        yield
