"""The gradient of an inner loop costs what it reads, and keeps TF's order of summation."""

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo

SIGNATURE = [tf.TensorSpec([None, 8]), tf.TensorSpec([], tf.int32)]


def from_list(x):
    return tf.TensorArray(x.dtype, tf.shape(x)[0], element_shape=[8]).unstack(x).read


def from_tensor(x):
    return lambda i: x[i]


def by_gather(x):
    return lambda i: tf.gather(x, i)


def in_a_branch(x):
    read = from_list(x)
    return lambda i: tf.cond(i % 2 == 0, lambda: read(i), lambda: tf.ones(8))


def gradient_through(reader, depth):
    def gradient(x, trips):
        def level(depth, start, state):
            def step(i, state):
                if depth:
                    return i + 1, 0.5 * level(depth - 1, start + i, state)
                return i + 1, 0.5 * state + tf.sin(read((start + i // 2) % tf.shape(x)[0]))

            return tf.while_loop(lambda i, _: i < trips, step, (0, state))[1]

        with tf.GradientTape() as tape:
            tape.watch(x)
            read = reader(x)
            y = level(depth, 0, tf.ones(8))
        return tf.convert_to_tensor(tape.gradient(y, x))

    return gradient


def assert_no_trip_passes_over(rows, f, *arguments):
    """Fills, sums and copies of all rows are kernels outside the segments, once for each call."""
    repeated = [k for k in f.profile(*arguments).kernels if k.launches > 1]
    assert all(k.flops / k.launches < rows for k in repeated)
    assert not [k for k in repeated if "broadcast" in k.work and k.bytes / k.launches >= rows]


@pytest.mark.parametrize(
    ("reader", "depth"),
    [
        (from_list, 1),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in ((from_list, 2), (from_tensor, 1), (by_gather, 1), (in_a_branch, 1))
        ),
    ],
)
def test_only_the_rows_that_were_read_are_added(reader, depth):
    gradient = gradient_through(reader, depth)
    compiled = tf2hlo.jit_compile(gradient, input_signature=SIGNATURE)
    oracle = tf.function(gradient, input_signature=SIGNATURE)
    for rows, trips in ((3, 4), (5000, 4), (5, 0)):
        x = np.random.default_rng(0).standard_normal((rows, 8), np.float32)
        np.testing.assert_allclose(compiled(x, trips), oracle(x, trips), rtol=1e-5, atol=1e-12)
    assert_no_trip_passes_over(5000, compiled, np.ones((5000, 8), np.float32), 4)


def test_a_row_that_every_trip_reads_is_summed_in_two_levels():
    def gradient(x, trips):
        def total(count, term):
            step = lambda i, s: (i + 1, s + term())  # noqa: E731
            return tf.while_loop(lambda i, _: i < count, step, (0, tf.zeros(8)))[1]

        with tf.GradientTape() as tape:
            tape.watch(x)
            read = from_list(x)
            y = total(trips, lambda: total(trips, lambda: 0.1 * read(1)))
        return tape.gradient(y, x)

    got = tf2hlo.jit_compile(gradient, input_signature=SIGNATURE)(tf.ones([3, 8]), 1000)
    inner = np.full(1000, 0.1, np.float32).cumsum()[-1]
    np.testing.assert_array_equal(got[1], np.full(1000, inner).cumsum()[-1])
