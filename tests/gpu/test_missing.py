"""What the backend "gpu" says on a machine that lacks something. It never turns to the CPU."""

import configparser
import ctypes
import functools
import importlib.metadata
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import tf2hlo
from tests.cpu.oracle import build
from tests.gpu.devices import ON_HARDWARE
from tf2hlo import xla
from tf2hlo.xla.gpu.runtime import cuda

X = np.ones(3, np.float32)
NO_DEVICE = 100  # What cuInit gives.


def driver(status=0, devices=1, version=12080):
    def giving(value):
        return lambda place: setattr(place._obj, "value", value)

    return types.SimpleNamespace(
        cuInit=lambda flags: status,
        cuDeviceGetCount=giving(devices),
        cuDriverGetVersion=giving(version),
    )


CUPY = types.ModuleType("cupy")
MACHINES = {
    "no CuPy": (None, None, ImportError, r'needs CuPy: pip install "tf2hlo\[gpu\]"'),
    "no driver": (CUPY, None, RuntimeError, "needs NVIDIA's driver, from nvidia.com"),
    "no device": (CUPY, driver(NO_DEVICE), RuntimeError, "finds no GPU: see nvidia-smi"),
    "all hidden": (CUPY, driver(devices=0), RuntimeError, "finds no GPU.*CUDA_VISIBLE_DEVICES"),
    "old driver": (CUPY, driver(version=11080), RuntimeError, "driver for CUDA 12.1 or later"),
}


def machine(name, monkeypatch):
    cupy, libcuda, *_ = MACHINES[name]
    load = ctypes.CDLL

    def find(name, *options):
        if name == "libcuda.so.1" and not libcuda:
            raise OSError(f"{name}: cannot open shared object file")
        return libcuda if name == "libcuda.so.1" else load(name, *options)

    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(ctypes, "CDLL", find)
    monkeypatch.setattr(cuda, "_libraries", cuda._libraries.__wrapped__)


@pytest.fixture(params=MACHINES)
def refusal(request, monkeypatch):
    machine(request.param, monkeypatch)
    *_, error, text = MACHINES[request.param]
    return functools.partial(pytest.raises, error, match=text)


def test_compiling_hlo(refusal):
    with refusal():
        xla.compile(build(lambda b, x: x + x, [X]), "gpu")


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


@pytest.mark.skipif(ON_HARDWARE, reason="the op would compile, and raise TF's errors")
@pytest.mark.parametrize("fallback", [False, True])
def test_calling_a_function(tf, refusal, fallback):
    f = tf2hlo.jit_compile(lambda x: tf.sin(x), backend="gpu", fallback=fallback)
    for _ in range(2):
        with refusal():
            f(X)
    assert f.cache_info().compilations == 0


def test_the_gpu_extra_brings_tensorflows_cuda_libraries():
    """pip only warns of an extra that a package does not have."""
    pytest.importorskip("tensorflow")
    (config := configparser.ConfigParser()).read(Path(__file__).parents[2] / "setup.cfg")
    assert "tensorflow[and-cuda]" in config["options.extras_require"]["gpu"].splitlines()
    assert "and-cuda" in importlib.metadata.metadata("tensorflow").get_all("Provides-Extra")
