"""Recurrent layers, whose rows stay on their threads for all the steps."""

import re

import keras
import pytest
import tensorflow as tf
from keras import layers

import tf2hlo
from tests.jit.agreement import assert_same, wave

LAYERS = {
    "lstm": lambda: [layers.LSTM(64)],
    "gru": lambda: [layers.GRU(64, return_sequences=True), layers.GlobalAveragePooling1D()],
    "stacked": lambda: [layers.SimpleRNN(64, return_sequences=True), layers.LSTM(48)],
    "bidirectional": lambda: [layers.Bidirectional(layers.LSTM(32))],
}


def model_of(name):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((None, 8)), *LAYERS[name](), layers.Dense(3)])


def with_gradients(model):
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_mean(tf.square(model(x) - 1))
        return loss, tape.gradient(loss, [x, *model.trainable_variables])

    return step


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("trains", [False, True])
def test_a_layer_is_forked_and_agrees(name, trains):
    fn = with_gradients(model_of(name)) if trains else model_of(name).call
    compiled, x = tf2hlo.jit_compile(fn), wave(12, 25, 8)
    assert_same(compiled(x), tf.function(fn)(x))
    assert "f32[6," in compiled.explain(x)


@pytest.mark.parametrize("trains", [False, True])
def test_one_compilation_serves_any_batch_and_length(trains):
    fn = with_gradients(model_of("lstm")) if trains else model_of("lstm").call
    signature = [tf.TensorSpec([None, None, 8])]
    compiled, plain = (d(fn, input_signature=signature) for d in (tf2hlo.jit_compile, tf.function))
    for batch, length in ((1, 5), (3, 1), (4, 9), (17, 40), (300, 3)):
        assert_same(compiled(x := wave(batch, length, 8)), plain(x))
    assert "f32[rows," in compiled.explain(x)
    assert compiled.cache_info().compilations == 1


@pytest.mark.parametrize(
    "mix",
    [
        lambda h: h - tf.reduce_mean(h, 0),
        lambda h: tf.roll(h, 1, 0),
        lambda h: h * tf.range(16.0)[:, None],
        lambda h: h @ tf.transpose(h) @ h / 64,
        lambda h: h + tf.random.stateless_uniform([16, 64], [1, 2]) * h,
        lambda h: h / tf.reduce_max(h),
    ],
)
def test_steps_that_mix_rows_or_tell_them_apart_agree(mix):
    def fn(h, w):
        step = lambda i, h: (i + 1, tf.tanh(mix(h @ w / 8)))  # noqa: E731
        return tf.while_loop(lambda i, _: i < 3, step, (0, h))[1]

    h, w = wave(16, 64), wave(64, 64) ** 3
    assert_same(tf2hlo.jit_compile(fn)(h, w), tf.function(fn)(h, w))


def test_an_error_in_a_forked_loop_is_raised_and_the_next_call_works():
    @tf2hlo.jit_compile
    def fn(inputs, w, trips):
        step = lambda i, h: (i + 1, tf.tanh(h @ w + inputs[i]))  # noqa: E731
        return tf.while_loop(lambda i, _: i < trips, step, (0, tf.zeros([32, 64])))[1]

    inputs, w = wave(4, 32, 64), wave(64, 64) / 8
    with pytest.raises(tf.errors.InvalidArgumentError, match="strided_slice"):
        fn(inputs, w, tf.constant(5))
    assert "f32[8,64]" in fn.explain(inputs, w, tf.constant(4))
    assert_same(fn(inputs, w, tf.constant(1)), tf.tanh(inputs[0]))


@pytest.mark.parametrize(("batch", "is_hoisted"), [(1, True), (16, False)])
def test_the_inputs_of_few_rows_are_multiplied_before_the_loop(batch, is_hoisted):
    model = keras.Sequential([keras.Input((9, 32)), layers.LSTM(64)])
    compiled, x = tf2hlo.jit_compile(model.call), wave(batch, 9, 32)
    assert_same(compiled(x), model(x))
    assert bool(re.search(r"f32\[9,\d+,256\]: dot", compiled.explain(x))) == is_hoisted


@pytest.mark.parametrize("trips", [0, 3])
def test_a_state_that_starts_with_other_rows(trips):
    def fn(h, w, trips):
        shapes = tf.TensorShape([]), h.shape, tf.TensorShape([None, 64])
        step = lambda i, h, _: (i + 1, tf.tanh(h @ w / 8), h)  # noqa: E731
        return tf.while_loop(lambda i, *_: i < trips, step, (0, h, h[:2] + 1), shapes)[1:]

    arguments = wave(16, 64), wave(64, 64) ** 3, tf.constant(trips)
    assert_same(tf2hlo.jit_compile(fn)(*arguments), tf.function(fn)(*arguments))
