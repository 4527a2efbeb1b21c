"""Builds pluggable_gpu.c, and gives it to TensorFlow."""

import ctypes
import importlib.util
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
