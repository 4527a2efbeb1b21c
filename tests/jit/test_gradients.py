"""Tapes outside a compiled function: eagerly, in a graph, and around a graph."""

import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, assert_scenario_agrees, wave


def dense_layer():
    w, unused = tf.Variable(wave(3, 3)), tf.Variable(1.0)
    return (lambda x: {"y": tf.tanh(x @ w), "rows": tf.shape(x)[0], "other": x * x}), [w, unused]


def updates_what_it_reads():
    w = tf.Variable(wave(3))

    def f(x):
        y = x * x * w * w
        w.assign(w * 2)
        return {"y": y}

    return f, [w]


def dropout():
    w = tf.Variable(wave(3))
    return (lambda x: {"y": tf.nn.dropout(x * x * w, 0.5, seed=1)}), [w]


def loop_and_branch():
    w = tf.Variable(0.7)

    def f(x):
        def body(i, h):
            return i + 1, tf.cond(i < 1, lambda: tf.sin(h * w), lambda: h * h)

        return {"y": tf.while_loop(lambda i, _: i < 3, body, (0, x))[1]}

    return f, [w]


def custom_gradient():
    @tf.custom_gradient
    def straight_through(x, rounded):
        return tf.identity(rounded), lambda dy: (3 * dy, None)

    return (lambda x: {"y": straight_through(x, tf.ones_like(x))}), []


def embedding():
    table = tf.Variable(wave(9, 3))
    return (lambda x: {"y": tf.gather(table, [4, 1]) * x}), [table]


def run_of_hits():
    return (lambda x: {"y": tf.boolean_mask(x, x > 0) ** 3}), []


def first_derivative(f, variables, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(f(x)["y"] ** 2)
    return tape.gradient(loss, [x, *variables])


def second_derivative(f, variables, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        penalty = tf.reduce_sum(first_derivative(f, variables, x)[0] ** 2)
    return tape.gradient(penalty, [x, *variables])


PLACES = {
    "eager": lambda derive, f: lambda *args: derive(f, *args),
    "in_a_graph": lambda derive, f: tf.function(lambda *args: derive(f, *args)),
    "around_a_graph": lambda derive, f: (lambda g: lambda *args: derive(g, *args))(tf.function(f)),
}
FIRST = (
    dense_layer,
    updates_what_it_reads,
    dropout,
    loop_and_branch,
    custom_gradient,
    embedding,
    run_of_hits,
)
SECOND = dense_layer, updates_what_it_reads, dropout, loop_and_branch


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("derive", "build"),
    [(first_derivative, build) for build in FIRST]
    + [(second_derivative, build) for build in SECOND],
)
def test_agrees_with_tf_function(place, derive, build):
    def scenario(compile):
        f, variables = build()
        derivative = PLACES[place](lambda g, x: derive(g, variables, x), compile(f))
        return [derivative(wave(2, 3) + step) for step in (0.0, 0.1)]

    assert_scenario_agrees(scenario)


def test_a_variable_assigned_before_the_gradient():
    w = tf.Variable(3.0)
    f = tf2hlo.jit_compile(lambda: w * w)
    with tf.GradientTape() as tape:
        y = f()
    w.assign(100.0)
    assert tape.gradient(y, w) == 6


def test_the_backward_pass_is_one_op_compiled_once():
    f, variables = dense_layer()
    f = tf2hlo.jit_compile(f, input_signature=[tf.TensorSpec([None, 3])])
    for rows in (1, 2, 5):
        assert_same(
            first_derivative(f, variables, wave(rows, 3)),
            first_derivative(*dense_layer(), wave(rows, 3)),
        )
    assert f.cache_info().compilations == 2
    graph = (
        tf.function(lambda x: tf.gradients(f(x)["y"], x)).get_concrete_function(wave(2, 3)).graph
    )
    types = [op.type for op in graph.get_operations()]
    assert types.count("Tf2hloCall") == 2 and not {"MatMul", "TanhGrad"}.intersection(types)


def test_a_custom_gradient_may_update_a_variable():
    calls = tf.Variable(0)

    @tf.custom_gradient
    def counted(x):
        return x * 2, lambda dy: dy * tf.cast(calls.assign_add(1), tf.float32)

    f = tf2hlo.jit_compile(lambda x: {"y": counted(x)})
    assert [first_derivative(f, [], tf.constant(1.0))[0] for _ in range(2)] == [4, 8]
    assert calls == 2


@pytest.mark.parametrize(
    ("place", "is_nested", "updates"),
    [
        *((place, False, True) for place in PLACES),
        ("eager", True, True),
        ("eager", False, False),
        ("in_a_graph", True, False),
    ],
)
@pytest.mark.parametrize("is_argument", [False, True])
def test_a_custom_gradient_has_the_live_variable(place, is_nested, updates, is_argument):
    def scenario(compile):
        count = tf.Variable(1.0)

        def inner(x, count):
            scale = count.assign_add(1.0) * 1

            @tf.custom_gradient
            def counted(x):
                return tf.identity(
                    x
                ), lambda dy: dy * (count.assign(count * 2) if updates else count)

            return counted(x) * scale

        def f(x, count):
            return {"y": (tf.function(inner) if is_nested else inner)(x, count)}

        compiled = compile(f if is_argument else lambda x: f(x, count))
        call = (lambda x: compiled(x, count)) if is_argument else compiled

        def derive(g, x):
            return first_derivative(lambda x: (g(x), count.assign_add(3.0))[0], [], x)

        derivative = PLACES[place](derive, call)
        return [derivative(wave(2)), derivative(wave(2)), count.read_value()]

    assert_scenario_agrees(scenario)


def test_frozen_variables_get_no_gradient():
    w = tf.Variable(3.0)
    f = tf2hlo.jit_compile(lambda x: {"y": x * w}, freeze=True)
    f(tf.constant(1.0))
    w.assign(0.0)
    for g in (f, tf.function(f)):
        assert first_derivative(g, [], tf.constant(1.0)) == [18]
    assert first_derivative(f, [w], tf.constant(1.0))[1] is None


def test_forward_mode_and_jacobians():
    def scenario(compile):
        f, x = compile(lambda x: tf.sin(x) * tf.reduce_sum(x)), wave(3)
        with tf.autodiff.ForwardAccumulator(x, tf.ones(3)) as accumulator:
            y = f(x)
        with tf.GradientTape() as tape:
            tape.watch(x)
            z = f(x)
        return accumulator.jvp(y), tape.jacobian(z, x)

    assert_scenario_agrees(scenario)
