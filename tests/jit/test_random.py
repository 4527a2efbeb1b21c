"""TensorFlow's random functions give its own streams, call after call."""

import keras
import pytest
import tensorflow as tf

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
