import ctypes
import functools

import pytest

from tests.gpu.tf_device import cuda_kernels, plugin  # noqa: F401
from tf2hlo.jit.runtime import gpu
from tf2hlo.jit.runtime.library import load_library
from tf2hlo.xla import backends
from tf2hlo.xla.gpu.emulator import emulated_device


@pytest.fixture(autouse=True)
def selected_gpus(monkeypatch):
    """The emulator stands in for the backend "gpu". Gives the GPUs that were asked for."""
    numbers = []
    monkeypatch.setitem(backends._BACKENDS, "gpu", backends._BACKENDS["gpu-emulator"])
    monkeypatch.setattr(gpu, "cuda_device", lambda n: numbers.append(n) or emulated_device())
    for name in ("_is_usable", "_warn_once"):
        monkeypatch.setattr(gpu, name, functools.cache(getattr(gpu, name).__wrapped__))
    return numbers


@pytest.fixture
def unknown_layout(monkeypatch):
    """As with a release of TensorFlow that has not been tested. The emulator is its driver."""
    monkeypatch.setattr(ctypes.c_bool.in_dll(load_library(), "tf2hlo_op_knows_devices"), "value", 0)
    driver = gpu._driver(emulated_device())
    bare = type(driver).in_dll(load_library(), "tf2hlo_op_bare_driver")
    bare[:] = driver
    yield
    bare[:] = [0] * len(bare)


@pytest.fixture
def used_backends(monkeypatch):
    """Those that have compiled something since the test began."""
    names, usual = set(), backends.compile

    def compile(program, backend, options):
        names.add(backend)
        return usual(program, backend, options)

    monkeypatch.setattr(backends, "compile", compile)
    return names


@pytest.fixture(scope="module")
def without_cuda_kernels():
    with cuda_kernels.hidden():
        yield
