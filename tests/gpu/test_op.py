"""GPU programs inside TensorFlow: on host tensors, and on a device that TF takes for a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

tf = pytest.importorskip("tensorflow")

import tf2hlo  # noqa: E402
from tests.gpu.devices import BACKEND, ON_HARDWARE  # noqa: E402
from tests.jit import test_gradients, test_random, test_variables  # noqa: E402
from tests.jit.agreement import assert_same, scenarios  # noqa: E402

HERE = Path(__file__).parent
SCENARIOS = [s for m in (test_variables, test_gradients, test_random) for s in scenarios(vars(m))]


@pytest.mark.parametrize(
    "scenario",
    [s if i % 6 == 0 else pytest.param(s, marks=pytest.mark.slow) for i, s in enumerate(SCENARIOS)],
)
def test_scenario(scenario):
    def compile(function=None, **options):
        decorate = tf2hlo.jit_compile(backend=BACKEND, **options)
        return decorate(function) if function else decorate

    assert_same(scenario(compile), scenario(tf.function))


@pytest.mark.skipif(ON_HARDWARE, reason="it would compete with the real one")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "settings"),
    [([""], {}), (["test_memory.py", "test_stream.py"], {"TF2HLO_TEST_POOL": "1"})],
    ids=["all", "with TensorFlow's pool"],
)
def test_on_a_device_that_tensorflow_takes_for_a_gpu(files, settings):
    command = [sys.executable, "-m", "pytest", "-m", "", *(HERE / "tf_device" / x for x in files)]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_profile_names_the_nodes_of_each_kernel():
    f = tf2hlo.jit_compile(lambda x: tf.cumsum(tf.tanh(x, name="squash")), backend=BACKEND)
    kernels = f.profile(tf.ones([8, 8])).kernels
    assert "squash" in {node for kernel in kernels for node in kernel.nodes}
    assert all(kernel.launches and kernel.seconds > 0 for kernel in kernels)
