"""These tests run on the emulator, or on a real GPU when TF2HLO_TEST_GPU is 1."""

import os

from tf2hlo.xla.gpu.emulator import emulated_device
from tf2hlo.xla.gpu.runtime.cuda import current_device

ON_HARDWARE = os.environ.get("TF2HLO_TEST_GPU") == "1"
BACKEND = "gpu" if ON_HARDWARE else "gpu-emulator"
chosen_device = current_device if ON_HARDWARE else emulated_device
