"""An outer graph leaves open a rank, a shape or an axis that the compiled function needs."""

import concurrent.futures

import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, assert_scenario_agrees, scenarios, wave

ANY_RANK = [tf.TensorSpec(None)]


def a_permutation(compile):
    f = tf.function(compile(lambda x, order: tf.transpose(x, order) * 2))
    return [f(wave(2, 3, 4), tf.constant(order)) for order in ([2, 0, 1], [0, 2, 1], [2, 0, 1])]


def two_axes_and_an_unused_argument(compile):
    inner = compile(lambda unused, x, a, b: (tf.reduce_sum(tf.cumsum(x, a), b), a + b))
    f = tf.function(
        inner, [tf.TensorSpec(None), tf.TensorSpec([None, 3]), *[tf.TensorSpec((), tf.int32)] * 2]
    )
    return [f(wave(n), wave(n, 3), a, b) for n in (2, 5) for a in (0, 1) for b in (0, 1)]


def ranks(compile):
    f = tf.function(compile(lambda x: (tf.nn.softmax(x), tf.reduce_sum(x))), ANY_RANK)
    return [f(wave(*shape)) for shape in ([3], [2, 3], [4], [1, 2, 2])]


def a_result_whose_rank_varies(compile):
    f = tf.function(compile(lambda x: tf.squeeze(x)), ANY_RANK)
    return [f(wave(*shape)) for shape in ([1, 3], [2, 3], [1], [2, 1, 2])]


def updates(compile):
    total, last = tf.Variable(0.0), tf.Variable([0.0], shape=[None])

    @compile
    def step(x):
        last.assign(tf.reshape(x, [-1]))
        return total.assign_add(tf.reduce_sum(x)) * x

    f = tf.function(step, ANY_RANK)
    return [f(wave(2)), f(wave(2, 3)), f(wave(4)), total.value(), last.value()]


def one_seeded_stream_for_all_ranks(compile):
    f = compile(lambda x: x + tf.random.uniform(tf.shape(x), seed=2), input_signature=ANY_RANK)
    outer, results = tf.function(lambda x: f(x), ANY_RANK), []
    for call in (f, outer, f):
        tf.random.set_seed(1)
        results += [call(wave(*shape)) for shape in ([2], [1, 2], [2], [], [1, 2])]
    tf.random.set_seed(None)
    return results


def gradients(compile):
    w = tf.Variable(wave(3))
    inner = compile(lambda x, axis: tf.reduce_logsumexp(x * w, axis))

    def derive(f, x, axis):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x, axis) ** 2
        return tape.gradient(y, [x, w])

    return [
        run(wave(2, 3), tf.constant(axis))
        for axis in (0, 1)
        for run in (
            tf.function(lambda x, axis: derive(inner, x, axis)),
            lambda x, axis: derive(tf.function(inner), x, axis),
        )
    ]


def in_a_dataset(compile):
    rows = tf.data.Dataset.range(1, 4).map(lambda n: tf.numpy_function(wave, [n], tf.float32))
    return list(rows.map(compile(lambda x: tf.cumsum(x)), num_parallel_calls=2))


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function(scenario):
    assert_scenario_agrees(scenario)


def test_each_rank_compiles_once_for_all_sizes_and_threads():
    inner = tf2hlo.jit_compile(lambda x: tf.cumsum(x))
    f, inputs = (
        tf.function(inner, ANY_RANK),
        [wave(*[n] * r) for n in (2, 3, 4) for r in (1, 2)] * 8,
    )
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(f, inputs)), list(map(tf.cumsum, inputs)))
    assert inner.cache_info().compilations == 2


def test_a_bad_value_fails_its_own_call():
    f = tf.function(tf2hlo.jit_compile(lambda x, order: tf.transpose(x, order)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="transpose"):
        f(wave(2, 3), tf.constant([1, 2]))
    assert_same(f(wave(2, 3), tf.constant([1, 0])), tf.transpose(wave(2, 3)))


@pytest.mark.parametrize("wrap", [tf.function, lambda f, _: f])
def test_saving_names_the_argument(wrap, tmp_path):
    module = tf.Module()
    module.f = wrap(tf2hlo.jit_compile(lambda image: -image, input_signature=ANY_RANK), ANY_RANK)
    with pytest.raises(ValueError, match="rank of 'image'"):
        tf.saved_model.save(module, tmp_path)
