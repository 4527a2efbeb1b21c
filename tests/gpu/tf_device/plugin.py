"""Builds pluggable_gpu.c, and gives it to TensorFlow."""

import ctypes
import importlib.util
import os
import subprocess
import tempfile
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework.load_library import load_pluggable_device_library


def _load() -> ctypes.CDLL:
    driver = importlib.util.find_spec("tf2hlo.xla.gpu.emulator._driver").origin
    source = Path(__file__).with_name("pluggable_gpu.c")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/gpu.so"
        flags = "-shared", "-fPIC", f"-I{tf.sysconfig.get_include()}", "-o", path
        subprocess.run(["cc", *flags, source, driver, *tf.sysconfig.get_link_flags()], check=True)
        load_pluggable_device_library(path)
        return ctypes.CDLL(path)


PLUGIN = _load()
HAS_POOL = "TF2HLO_TEST_POOL" in os.environ


def emulators(name, kind=ctypes.c_int):
    """A variable of the emulator's driver."""
    return kind.in_dll(PLUGIN, f"tf2hlo_emulated_{name}")


def streams():
    return list((ctypes.c_void_p * 2).in_dll(PLUGIN, "streams"))


def bytes_in_use():
    """On GPU 0, as TensorFlow's allocator counts them."""
    if HAS_POOL:
        return tf.config.experimental.get_memory_info("GPU:0")["current"]
    return ctypes.c_int64.in_dll(PLUGIN, "bytes_in_use").value
