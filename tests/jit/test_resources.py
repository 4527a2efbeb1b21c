"""Whole models: one compilation for every size, and memory that stays flat."""

import resource
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit import models
from tests.jit.agreement import assert_same


@pytest.mark.parametrize(
    ("build", "shapes"),
    [
        (models.cnn, [(1 + i % 7, 2 + i % 11, 2 + i % 13, 2) for i in range(100)]),
        (models.transformer, [(1 + length % 3, length) for length in range(1, 101)]),
    ],
)
def test_a_hundred_sizes_compile_once(build, shapes):
    model = build(None)
    signature = [tf.TensorSpec(model.input_shape, model.inputs[0].dtype)]
    plain = tf.function(lambda x: model(x, training=False), input_signature=signature)
    compiled = tf2hlo.jit_compile(plain)
    for shape in shapes:
        x = models.inputs_for(model, shape)
        assert_same(compiled(x), plain(x))
    assert compiled.cache_info().compilations == 1


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux's /proc")
def test_memory_is_flat_over_ten_thousand_steps():
    model, optimizer = models.mlp(), keras.optimizers.Adam()
    x, labels = map(tf.constant, models.examples_for(model, 16))

    @tf2hlo.jit_compile
    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(x)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    first = np.mean([step(x, labels) for _ in range(200)])
    before = resident_bytes()
    for _ in range(10_000):
        loss = step(x, labels)
    assert resident_bytes() - before < 1 << 20
    assert loss < first / 2 and optimizer.iterations.numpy() == 10_200
