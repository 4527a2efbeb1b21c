"""A node on a GPU follows TensorFlow's settings for TF32 and determinism, from call to call."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.config import disable_op_determinism

import tf2hlo
from tests.gpu.tf_device.tensors import on
from tf2hlo.xla.gpu.emulator import emulated_device


@pytest.fixture(autouse=True)
def default_settings():
    yield
    tf.config.experimental.enable_tensor_float_32_execution(True)
    disable_op_determinism()


def called(how, function, arguments, folder):
    """A restored node has only its stored text, since the function that made it is gone."""
    f = tf2hlo.jit_compile(function)
    if how == "restored":
        module = tf.Module()
        module.f = tf.function(f, input_signature=list(map(tf.TensorSpec.from_tensor, arguments)))
        with tf.device("CPU"):
            tf.saved_model.save(module, folder)
            restored = tf.saved_model.load(folder)
        return lambda: restored.f(*arguments).numpy()
    f = tf.function(f) if how == "graph" else f
    return lambda: f(*arguments).numpy()


@pytest.mark.parametrize("how", ["eager", "graph", "restored"])
def test_tf32(how, tmp_path):
    arguments = [on("GPU", np.full((128, 128), x, "f4")) for x in (1 + 2**-12, 1)]
    call = called(how, lambda x, y: x @ y, arguments, str(tmp_path))
    for enabled in (True, False, True):
        tf.config.experimental.enable_tensor_float_32_execution(enabled)
        assert (call() == 128 * (1 if enabled else 1 + 2**-12)).all()


@pytest.mark.parametrize("how", ["eager", "graph", "restored"])
def test_determinism(how, tmp_path):
    terms = np.random.default_rng(0).standard_normal(2000)
    arguments = [on("GPU", terms), on("GPU", np.zeros(2000, "i8"))]
    call = called(how, lambda x, i: tf.math.unsorted_segment_sum(x, i, 1), arguments, str(tmp_path))
    for change in (tf.config.experimental.enable_op_determinism, disable_op_determinism) * 2:
        change()
        first = call()
        with emulated_device().with_blocks_in_order():
            second = call()
        np.testing.assert_allclose(first, terms.sum(), 1e-12)
        assert (first == second) == (change is not disable_op_determinism)
