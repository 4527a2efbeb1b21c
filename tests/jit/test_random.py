"""TensorFlow's random functions give its own streams, call after call."""

import keras
import pytest
import tensorflow as tf
from tensorflow.python.framework import config

import tf2hlo
from tests.jit.agreement import assert_scenario_agrees, scenarios, wave


def generator(compile):
    source = tf.random.Generator.from_seed(19)

    @compile
    def draw(size):
        child = source.make_seeds(1)[:, 0]
        return [
            source.normal([size, 2]),
            source.uniform([size], -5, 5, tf.int32),
            source.truncated_normal([3]),
            tf.random.stateless_uniform([2], child),
        ]

    return [draw(tf.constant(3)), source.uniform([2]), draw(tf.constant(6)), source.state + 0]


def seeded_ops_over_changing_sizes(compile):
    @compile(input_signature=[tf.TensorSpec([None, 4])])
    def draw(x):
        return [
            tf.nn.dropout(x, 0.25, seed=1),
            tf.random.shuffle(x, seed=2),
            tf.random.categorical(x, 2, seed=3),
            tf.random.truncated_normal(tf.shape(x), seed=4),
        ]

    return [draw(wave(rows, 4)) for rows in (3, 0, 1, 9, 3)]


def an_untaken_branch_draws_nothing(compile):
    @compile
    def draw(wanted):
        return tf.cond(wanted, lambda: tf.random.normal([2], seed=5), lambda: tf.zeros([2]))

    return [draw(tf.constant(wanted)) for wanted in (True, False, True)]


def keras_dropout(compile):
    layer = keras.layers.Dropout(0.5, seed=7)
    drop = compile(lambda x: layer(x, training=True))
    return [drop(wave(5, 8)) for _ in range(3)]


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function(scenario):
    assert_scenario_agrees(scenario)


@pytest.fixture
def enable_determinism():
    yield tf.config.experimental.enable_op_determinism
    config.disable_op_determinism()


def unseeded():
    return tf.raw_ops.RandomUniform(shape=[3], dtype=tf.float32, name="draw")


DRAWS = {
    "unseeded": lambda _: unseeded(),
    "seeded": lambda _: tf.raw_ops.RandomUniform(shape=[3], dtype=tf.float32, seed=1),
    "unused": lambda x: (unseeded(), x)[1],
    "untaken": lambda x: tf.cond(x[0] > 9, unseeded, lambda: x),
    "shuffle": lambda x: tf.raw_ops.RandomShuffle(value=x, name="draw"),
}


@pytest.mark.parametrize("name", DRAWS)
def test_determinism_refuses_what_tf_refuses(name, enable_determinism):
    def is_refused(f):
        try:
            f(wave(3))
        except tf.errors.InvalidArgumentError as error:
            assert "must have a seed" in error.message and "draw" in error.message
            return True
        return False

    called, new = ([c(DRAWS[name]) for c in (tf2hlo.jit_compile, tf.function)] for _ in range(2))
    assert not any(map(is_refused, called))
    enable_determinism()
    assert list(map(is_refused, new)) == [name not in ("seeded", "unused")] * 2
    assert not any(map(is_refused, called))
    tf.random.set_seed(None)  # TF makes its kernels again.
    assert list(map(is_refused, called)) == list(map(is_refused, new))
