"""All of a node's memory on the GPU is TensorFlow's, and goes back as soon as it is not needed."""

import ctypes
import gc

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.gpu.tf_device.plugin import HAS_POOL, PLUGIN, bytes_in_use, emulators
from tests.gpu.tf_device.tensors import close, on
from tf2hlo.xla.gpu import compiler
from tf2hlo.xla.gpu.emulator import emulated_device
from tf2hlo.xla.gpu.gemm.launches import gemm_plan

# Sizes are powers of two, which no allocator rounds.
X = np.sin(np.arange(1 << 12, dtype=np.float32)).reshape(64, 64)
W = np.cos(np.arange(1 << 14, dtype=np.float32)).reshape(64, 256) / 8
EXPECTED = np.cumsum(X.astype("f8") @ W, 1)[:, ::4]


def model(x):
    return tf.cumsum(x @ W, 1)[:, ::4]


@pytest.fixture(autouse=True)
def _full_driver(monkeypatch):
    """TensorFlow has left it nothing. Products go to cuBLAS, which wants a workspace."""
    emulated_device()
    monkeypatch.setattr(emulators("capacity", ctypes.c_size_t), "value", 0)
    monkeypatch.setattr(compiler, "gemm_plan", lambda *x: gemm_plan(*x[:4], lambda *_: None))


@pytest.fixture
def x():
    return on("GPU", X)


@pytest.fixture
def taken(x):
    gc.collect()
    before = bytes_in_use()
    return lambda: bytes_in_use() - before


def is_about(count, least):
    """A pool leaves a block whole if little would remain of it."""
    return least <= count <= (2 * least if HAS_POOL else least)


@pytest.mark.parametrize("in_graph", [False, True])
def test_only_constants_and_living_outputs_stay(x, taken, in_graph):
    f = tf2hlo.jit_compile(model, precision="highest")
    assert "cuBLAS" in f.explain(x) and taken() == 0
    f = tf.function(lambda x, f=f: f(x)) if in_graph else f
    outputs = [f(x) for _ in range(3)]
    assert is_about(taken(), W.nbytes + 3 * X.nbytes)
    np.testing.assert_allclose(outputs[-1], EXPECTED, 1e-4, 1e-4)
    outputs.clear()
    assert is_about(taken(), W.nbytes)
    del f
    gc.collect()
    assert taken() == 0


def test_a_stored_model_gives_its_constants_back(x, taken, tmp_path):
    module = tf.Module()
    module.f = tf2hlo.jit_compile(
        model, input_signature=[tf.TensorSpec(X.shape)], precision="highest"
    )
    with tf.device("CPU"):
        tf.saved_model.save(module, tmp_path)
    del module
    gc.collect()
    loaded = tf.saved_model.load(tmp_path)
    for _ in range(2):
        np.testing.assert_allclose(loaded.f(x), EXPECTED, 1e-4, 1e-4)
        assert is_about(taken(), W.nbytes)
    del loaded
    gc.collect()
    assert taken() == 0


def test_outputs_that_share_a_block_die_one_by_one(x, taken):
    first, second = tf2hlo.jit_compile(lambda x: (x + 1, tf.reshape(x + 1, [-1])))(x)
    del first
    assert is_about(taken(), X.nbytes)
    close(second, X.ravel() + 1)
    del second
    assert taken() == 0


def test_a_failed_call_keeps_nothing(x, taken):
    f = tf2hlo.jit_compile(lambda x, i: (tf.cumsum(x), tf.gather(tf.cumsum(x, 1), i)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="99"):
        f(x, on("CPU", 99))
    assert taken() == 0


@pytest.mark.skipif(HAS_POOL, reason="the pool would wait for memory for ten seconds")
@pytest.mark.parametrize(("limit", "purpose"), [(X.nbytes, "a constant"), (W.nbytes, "cuBLAS")])
def test_a_full_allocator_raises_and_the_next_call_works(x, taken, limit, purpose, monkeypatch):
    f = tf2hlo.jit_compile(model, precision="highest")
    with monkeypatch.context() as patch:
        patch.setattr(ctypes.c_int64.in_dll(PLUGIN, "largest_block"), "value", limit)
        with pytest.raises(tf.errors.ResourceExhaustedError, match=f"bytes free for {purpose}"):
            f(x)
    assert taken() <= W.nbytes
    np.testing.assert_allclose(f(x), EXPECTED, 1e-4, 1e-4)
