"""`tf.vectorized_map` and Jacobians around a compiled function."""

import functools

import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, assert_scenario_agrees, in_tf, scenarios, wave

vectorized = functools.partial(tf.vectorized_map, fallback_to_while_loop=False)


def layer(decorate):
    w = tf.Variable(wave(3, 4))
    return w, decorate(lambda x: tf.tanh(tf.linalg.matvec(w, x, transpose_a=True)))


def jacobian(f, x, *others, method="jacobian"):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return getattr(tape, method)(y, [x, *others] if others else x)


def rows(compile):
    return vectorized(layer(compile)[1], wave(5, 3))


def some_arguments_and_results_are_shared(compile):
    f = compile(lambda x, y, axis: {"own": tf.cumsum(x * y, axis), "shared": y + 1})
    return vectorized(lambda x: f(x, wave(2, 3), tf.constant(1)), wave(5, 2, 3))


def no_argument_varies(compile):
    f = compile(tf.sin)
    return vectorized(lambda x: x + f(wave(3)), wave(5, 3))


def a_count_that_only_the_run_knows(compile):
    _, f = layer(compile)
    outer = tf.function(lambda x: vectorized(f, x), [tf.TensorSpec([None, 3])])
    return [outer(wave(n, 3)) for n in (1, 4)]


def nested(compile):
    _, f = layer(compile)
    return vectorized(lambda x: vectorized(f, x), wave(2, 5, 3))


def a_loop_and_a_branch(compile):
    @compile
    def f(x):
        while tf.reduce_sum(x * x) < 9.0:
            x = x * 1.5 if x[0] > 0 else x * 2.0
        return x

    return tf.vectorized_map(f, wave(4, 3))


def seeded_draws_differ_between_rows(compile):
    tf.random.set_seed(1)
    result = vectorized(compile(lambda x: x + tf.random.uniform([3], seed=2)), wave(4, 3))
    tf.random.set_seed(None)
    return result


def a_tape_outside(compile):
    (w, f), x = layer(compile), wave(5, 3)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = vectorized(f, x) ** 2
    return tape.gradient(y, [x, w])


def gradients_of_each_example(compile):
    w, f = layer(compile)

    def gradient(x):
        with tf.GradientTape() as tape:
            y = tf.reduce_sum(f(x) ** 2)
        return tape.gradient(y, w)

    return vectorized(gradient, wave(5, 3))


def jacobians(compile):
    w, f = layer(compile)
    in_graph = tf.function(lambda x: jacobian(f, x, w))
    by_batch = jacobian(
        compile(lambda x: tf.cumsum(tf.sin(x), 1)), wave(2, 3), method="batch_jacobian"
    )
    return jacobian(f, wave(3), w), in_graph(wave(3)), by_batch


def a_sparse_jacobian(compile):
    table = tf.Variable(wave(5, 2))
    return jacobian(compile(lambda x: tf.gather(table, [3, 1, 3]) * x), wave(2), table)


def a_hessian(compile):
    _, f = layer(compile)

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.reduce_sum(f(x) ** 3)
        return tape.gradient(y, x)

    return jacobian(gradient, wave(3)), jacobian(lambda x: jacobian(f, x), wave(3))


def a_jacobian_through_a_loop(compile):
    @compile
    def f(x):
        for _ in tf.range(3):
            x = tf.sin(x) * x[0]
        return x

    return jacobian(f, wave(3))


def a_jacobian_of_a_function_with_updates(compile):
    calls = tf.Variable(1.0)
    return jacobian(compile(lambda x: x * x * calls.assign_add(1.0)), wave(3)), calls.value()


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function_and_does_not_loop(scenario, monkeypatch):
    want = scenario(tf.function)
    from tensorflow.python.ops.parallel_for import pfor

    looped, loop = [], pfor._fallback_converter
    monkeypatch.setattr(
        pfor, "_fallback_converter", lambda x, **kw: looped.append(x.op_type) or loop(x, **kw)
    )
    assert_same(scenario(tf2hlo.jit_compile), want)
    assert not any("Tf2hloCall" in x for x in looped)


@pytest.mark.parametrize("options", [{"freeze": True}, {"fallback": True}])
def test_options(options):
    compile = functools.partial(tf2hlo.jit_compile, **options)
    assert_same(rows(compile), rows(tf.function))
    assert_same(jacobian(layer(compile)[1], wave(3)), jacobian(layer(tf.function)[1], wave(3)))


def test_a_split_function():
    def scenario(compile):
        return tf.vectorized_map(compile(lambda x: tf.sin(in_tf(x * 2))), wave(4, 3))

    assert_same(scenario(tf2hlo.jit_compile(fallback=True)), scenario(tf.function))


def test_a_jacobian_uses_the_mask_of_its_call():
    x = tf.ones([32])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf2hlo.jit_compile(lambda x: tf.nn.dropout(x, 0.5))(x)
    assert_same(tape.jacobian(y, x), tf.linalg.diag(y))


def test_the_gradient_of_each_example_uses_its_own_mask():
    f = tf2hlo.jit_compile(lambda x: tf.nn.dropout(x, 0.5))

    def both(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return y, tape.gradient(y, x)

    values, gradients = tf.vectorized_map(both, tf.ones([4, 32]))
    assert_same(gradients, values)
    assert tf.reduce_any(values[0] != values[1])


def test_an_axis_for_each_row_loops():
    def scenario(compile):
        f = compile(lambda x, axis: tf.cumsum(x, axis))
        return tf.map_fn(lambda a: f(*a), (wave(2, 3, 3), tf.range(2)), tf.float32)

    assert_scenario_agrees(scenario)
    f = tf2hlo.jit_compile(lambda x, axis: tf.cumsum(x, axis))
    assert_same(
        tf.vectorized_map(lambda a: f(*a), (wave(2, 3, 3), tf.range(2))), scenario(tf.function)
    )


def test_no_rows():
    assert tf.vectorized_map(tf2hlo.jit_compile(lambda x: x * 2), tf.zeros([0, 3])).shape == (0, 3)
