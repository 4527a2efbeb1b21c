"""Keras's own spellings of attention and convolution reach the fused kernels."""

import numpy as np
import pytest

tf = pytest.importorskip("tensorflow")

import keras  # noqa: E402

from tests.gpu.assembler import assemble  # noqa: E402
from tests.gpu.devices import BACKEND  # noqa: E402
from tests.gpu.oracle import compiled  # noqa: E402
from tests.gpu.test_attention import sweeps_of  # noqa: E402
from tf2hlo import jit_compile  # noqa: E402
from tf2hlo.compiler import Argument, XlaCompiler  # noqa: E402
from tf2hlo.graph import from_concrete_function  # noqa: E402
from tf2hlo.xla.passes.precision import with_precision  # noqa: E402


def module_for(function, *specs):
    concrete = tf.function(function).get_concrete_function(*specs)
    variables = {id(x.handle): x for x in concrete.variables}
    inputs = [("tensor", x) for x in specs]
    inputs += (("resource", variables[id(x)]) for x in concrete.captured_inputs)
    arguments = [Argument(k, np.dtype(x.dtype.as_numpy_dtype), tuple(x.shape)) for k, x in inputs]
    return XlaCompiler().compile(from_concrete_function(concrete), arguments).module


def masked_training(policy, width, dropout=0.0):
    """The mask is an argument of its own, so only the run knows that it stretches nothing."""
    layer = keras.layers.MultiHeadAttention(2, width, dropout=dropout, dtype=policy)
    layer.build(*[(None, None, 16)] * 2)

    def step(x, keep):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, x, attention_mask=keep[:, None], use_causal_mask=True, training=True)
            loss = y * y
        return tape.gradient(loss, x)

    return step, tf.TensorSpec((None, None, 16)), tf.TensorSpec((None, None), tf.bool)


@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16"])
def test_training_with_a_mask_of_unknown_sizes_is_fused(policy):
    module = module_for(*masked_training(policy, 64, dropout=0.1))
    assert sweeps_of(module.entry, "high") == [[1], [2, 1]]


def test_training_with_a_mask_of_unknown_sizes_agrees_with_tensorflow():
    step, *specs = masked_training("float32", 8)
    ours = jit_compile(step, backend=BACKEND, precision="highest", input_signature=specs)
    rng = np.random.default_rng(0)
    x = tf.constant(rng.standard_normal((2, 37, 16)), tf.float32)
    for shape in (2, 37), (1, 37):
        keep = tf.constant(rng.random(shape) > 0.2)
        np.testing.assert_allclose(ours(x, keep), step(x, keep), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("width", "architecture"), [(64, "sm_80"), (128, "sm_90")])
def test_training_with_unknown_sizes_spills_nothing(width, architecture):
    module = module_for(*masked_training("mixed_bfloat16", width))
    assert assemble(with_precision(module, "high"), architecture) == {}


def test_a_causal_convolution_is_one_launch():
    layer = keras.layers.Conv1D(32, 3, padding="causal", activation="relu")
    x = tf.random.stateless_normal((4, 200, 16), (1, 2))
    want = layer(x)
    program = compiled(module_for(lambda x: layer(x), tf.TensorSpec(x.shape)))
    assert (len(program.launches), program.arena_bytes) == (1, 0)
    got = jit_compile(lambda x: layer(x), backend=BACKEND, precision="highest")(x)
    np.testing.assert_allclose(got, want, atol=1e-5)
