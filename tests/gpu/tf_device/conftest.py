import contextlib

import pytest

from tests.gpu.tf_device.plugin import PLUGIN
from tf2hlo.jit.runtime import gpu
from tf2hlo.jit.runtime.library import address_of
from tf2hlo.xla import backends
from tf2hlo.xla.gpu.emulator import emulated_device

emulated_device().queue.cuLaunchKernelEx = address_of(PLUGIN.counted_launch)
emulated_device().queue.cuCtxSynchronize = address_of(PLUGIN.await_device)


@pytest.fixture(autouse=True)
def selected_gpus(monkeypatch):
    """The emulator stands in for the backend "gpu". Gives the GPUs that programs are loaded on."""
    numbers = []
    monkeypatch.setitem(backends._BACKENDS, "gpu", backends._BACKENDS["gpu-emulator"])
    monkeypatch.setattr(gpu, "_made_current", lambda n: contextlib.nullcontext(numbers.append(n)))
    return numbers
