"""Branches whose results differ in rank."""

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.kernels.harness import BACKENDS, assert_same, grappler_off


def or_zero(x):
    return tf.cond(x[0, 0] > 0, lambda: x * 2, lambda: 0.5)


def by_case(x):
    number = tf.cast(x[0, 0], tf.int32)
    picked = tf.switch_case(number, [lambda: x[1], lambda: x, lambda: x[1, 1]])
    return tf.reduce_mean(picked * picked), tf.rank(picked), tf.size(picked), tf.shape(picked)


def flattened(x):
    picked = tf.cond(x[0, 0] > 0, lambda: x[x > 0], lambda: x)
    return tf.reshape(tf.nn.softmax(picked), [-1])


def one_side_fails(x):
    picked = tf.cond(x[0, 0] > 0, lambda: x, lambda: x[0])
    return tf.cond(x[0, 0] > 0, lambda: picked @ tf.transpose(x), lambda: x)


def in_a_loop(x):
    def step(i, total):
        return i + 1, total + tf.reshape(tf.reduce_max(or_zero(x - tf.cast(i, tf.float32))), [])

    return tf.while_loop(lambda i, _: i < 3, step, [0, 0.0])[1]


def with_gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        picked = tf.cond(x[0, 0] > 0, lambda: x * x, lambda: tf.sin(x[0]))
        loss = tf.reduce_sum(picked * picked)
    return loss, tape.gradient(loss, x)


FUNCTIONS = [
    lambda x: x + or_zero(x),
    lambda x: tf.reduce_sum(or_zero(x)) + tf.reduce_sum(or_zero(-x)),
    lambda x: tf.add_n([x * or_zero(x - i) for i in range(8)]),
    *(by_case, flattened, one_side_fails, in_a_loop, with_gradient),
]


@pytest.mark.parametrize(
    ("backend", "shape"), list(zip(BACKENDS, [[2, 3], [None, None]], strict=True))
)
@pytest.mark.parametrize("fn", FUNCTIONS, ids=lambda fn: fn.__name__)
def test_what_uses_them_compiles(fn, backend, shape):
    specs = [tf.TensorSpec(shape)]
    plain = tf.function(fn, input_signature=specs, autograph=False)
    compiled = tf2hlo.jit_compile(plain, input_signature=specs, backend=backend)
    for first in (-1, 0, 1, 2):
        x = np.float32([[first, -2, 3], [0.5, 4, -1]])
        with grappler_off():
            expected = plain(x)
        tf.nest.map_structure(assert_same, compiled(x), expected)
    assert compiled.cache_info().compilations + compiled.cache_info().disk_hits == 1


def test_a_use_fails_only_after_the_branch_that_it_does_not_fit():
    compiled = tf2hlo.jit_compile(lambda x: or_zero(x) @ x)
    assert_same(compiled(np.ones((2, 2), np.float32)), np.full((2, 2), 4, np.float32))
    with pytest.raises(tf.errors.InvalidArgumentError, match="MatMul"):
        compiled(np.zeros((2, 2), np.float32))


def test_one_can_be_returned_and_differentiated():
    compiled = tf2hlo.jit_compile(or_zero)
    for call in (compiled, tf.function(lambda x: compiled(x))):
        for sign, result, slope in ((1, np.full((2, 2), 2), 2), (-1, 0.5, 0)):
            x = tf.fill([2, 2], float(sign))
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = call(x)
            assert_same(y, np.float32(result))
            assert_same(tape.gradient(y, x), np.full((2, 2), slope, np.float32))
