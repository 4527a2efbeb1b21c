"""A function is lowered once for each signature, and each call still means what it does in TF."""

import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, wave
from tests.jit.test_gradients import first_derivative
from tf2hlo.kernels import registry

ROWS = [tf.TensorSpec([None, 3])]


def layers(compile):
    weights = [tf.Variable(wave(3, 3) * i) for i in range(4)]
    layer = tf.function(lambda x, w: tf.tanh(x @ w))

    def model(x):
        for w in weights:
            x = layer(x, w)
        return x

    return compile(model)(wave(2, 3))


def frozen_layers(compile):
    return layers(compile if compile is tf.function else compile(freeze=True))


def nested(compile):
    inner = tf.function(tf.tanh)
    outer = tf.function(lambda x: inner(inner(x) + 1))
    return compile(lambda x: outer(outer(outer(x))))(wave(3))


def two_shapes(compile):
    f = tf.function(tf.tanh, input_signature=[tf.TensorSpec(None)])
    return compile(lambda x, y: [f(f(x)), f(f(y))])(wave(3), wave(2, 2))


def axes(compile):
    f = tf.function(lambda x, axis: tf.tanh(tf.cumsum(x, axis)))

    def g(x):
        last = tf.size(tf.shape(x)) - 1
        return f(f(f(f(x, last), last - 1), tf.constant(1)), tf.constant(0))

    return compile(g)(wave(2, 3))


def exponents(compile):
    f = tf.function(lambda x, n: tf.tanh(x) ** n)
    return compile(lambda x: f(f(f(x, tf.constant(2.0)), tf.constant(2.0)), tf.constant(3.0)))(
        wave(3)
    )


def updates(compile):
    a, b = tf.Variable(1.0), tf.Variable(2.0)

    @tf.function
    def step(v, w, x):
        v.assign_add(tf.tanh(x))
        return w * x

    f = compile(lambda x: step(b, a, step(a, b, step(a, b, x))))
    return [f(tf.constant(0.5)), f(tf.constant(-1.0)), a + 0, b + 0]


def one_variable_twice(compile):
    a, b = tf.Variable(1.0), tf.Variable(2.0)

    @tf.function(input_signature=[tf.TensorSpec([], tf.resource)] * 2)
    def step(v, w):
        old = tf.raw_ops.ReadVariableOp(resource=v, dtype=tf.float32)
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=v, value=tf.tanh(old))]):
            return tf.raw_ops.ReadVariableOp(resource=w, dtype=tf.float32)

    def steps():
        results = []
        for v, w in [(a, b), (a, a), (b, a), (b, b)]:
            # TF takes a variable that comes twice for one that is only read, so the calls race.
            with tf.control_dependencies(results):
                results.append(step(v.handle, w.handle))
        return results

    return compile(steps)()


def run_time_sizes(compile):
    f = tf.function(lambda x: tf.reshape(tf.tanh(x[::-1]), tf.shape(x)))
    g = compile(lambda x: f(f(f(x))), input_signature=ROWS)
    return [g(wave(rows, 3)) for rows in (2, 0, 5)]


def sizes_of_its_own(compile):
    f = tf.function(lambda x: tf.boolean_mask(tf.tanh(x), x > 0))
    return compile(lambda x: [f(x), f(-x), f(x + 0.5)])(wave(7))


def with_a_loop_in_a_loop(compile):
    @tf.function
    def f(x):
        for _ in tf.range(2):
            x = tf.tanh(x) + 1
        return x

    def g(x):
        for _ in tf.range(3):
            x = f(-f(x))
        return f(x)

    return compile(g)(wave(3))


def random_numbers(compile):
    f = tf.function(lambda x: tf.tanh(x) + tf.random.uniform([3], seed=1))
    g = compile(lambda x: [f(x), f(f(x))])
    return [g(wave(3)), g(wave(3))]


def a_tape_inside(compile):
    f, w = tf.function(lambda x, w: tf.tanh(x * w)), tf.Variable(wave(3))
    return compile(lambda x: first_derivative(lambda y: {"y": f(f(y, w), w)}, [w], x))(wave(2, 3))


@pytest.mark.parametrize(
    ("scenario", "lowerings"),
    [
        *((scenario, 1) for scenario in (layers, nested, updates, run_time_sizes, random_numbers)),
        *((scenario, 1) for scenario in (sizes_of_its_own, with_a_loop_in_a_loop, a_tape_inside)),
        *((scenario, 2) for scenario in (frozen_layers, two_shapes, one_variable_twice, axes)),
        (exponents, 3),  # The first finds that the exponent matters.
    ],
)
def test_a_function_is_lowered_once_for_each_signature(scenario, lowerings, monkeypatch):
    calls, kernel = [], registry.find_kernel("Tanh")
    monkeypatch.setitem(registry._added, "Tanh", lambda ctx: calls.append(kernel(ctx)))
    assert_same(scenario(tf2hlo.jit_compile), scenario(tf.function))
    assert len(calls) == lowerings


def test_an_outer_gradient_repeats_the_mask_of_each_call():
    drop = tf.function(lambda x: tf.nn.dropout(x, 0.5))
    f, x = tf2hlo.jit_compile(lambda x: tf.stack([drop(x), drop(x)])), tf.ones([64])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    assert_same(tape.gradient(y, x), y[0] + y[1])
    assert tf.reduce_any(y[0] != y[1])


def test_an_error_in_a_later_call_names_the_node():
    pick = tf.function(lambda x, i: tf.gather(x, i, name="pick"))
    f = tf2hlo.jit_compile(lambda x, i: pick(x, i) + pick(x, i * 3))
    assert_same(f(wave(4), tf.ones([20], tf.int32)), tf.fill([20], wave(4)[1] + wave(4)[3]))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)'pick'.*test_repeated_calls"):
        f(wave(4), tf.fill([20], 2))
