"""TF 1's conditionals and loops, and their gradients, against a session."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_ops

import tf2hlo
from tests.model.graphs import assert_close, old_graph, random, session, v1, written

raw = tf.raw_ops


def conditional(x, n):
    return v1.cond(n > 1, lambda: (x * x, 1), lambda: (tf.sin(x[:1]), 2))


def nested_conditionals(x, n):
    early = n > 2

    def inner():
        return v1.cond(early, lambda: tf.exp(x), lambda: x * 3) * x

    first = v1.cond(n > 0, inner, lambda: v1.cond(early, lambda: x, lambda: -x))
    return v1.cond(early, lambda: first * x, lambda: tf.tanh(first))


def same_predicate_inside(x, n):
    p = n > 1
    return v1.cond(p, lambda: v1.cond(p, lambda: x * x, lambda: x + 1), lambda: x * 5)


def cases(x, n):
    pairs = [(tf.equal(n, i), lambda i=i: x**i) for i in (1, 3)]
    by_index = tf.switch_case(n, [lambda: x + 1, lambda: x * x, lambda: tf.cos(x)])
    return v1.case(pairs, lambda: -x, exclusive=True), tf.stop_gradient(by_index)


def bare_switch(x, n):
    no, yes = control_flow_ops.switch(x, n > 1)
    return list(control_flow_ops.merge([yes * 2, no - 1]))


def frame_that_runs_once(x, n):
    entered = [tf.raw_ops.Enter(data=y, frame_name="once") for y in (x, x + 1)]
    return tf.raw_ops.Exit(data=tf.multiply(*entered))


def loop(x, n):
    return v1.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, tf.sin(y) * x), [0, x])


def growing_loop(x, n):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    step = lambda i, y: (i + 1, tf.concat([y * y, x], 0))  # noqa: E731
    return v1.while_loop(lambda i, y: i < n, step, [0, x / 2], shapes)


def nested_loops(x, n):
    def outer(i, y):
        return i + 1, loop(y, i)[1] + x

    return v1.while_loop(lambda i, y: i < n, outer, [0, x])


def conditional_in_loop(x, n):
    def step(i, y):
        return i + 1, v1.cond(i % 2 > 0, lambda: tf.sin(y) * x, lambda: tf.cos(y * y))

    return v1.while_loop(lambda i, y: i < n, step, [0, x])


def loop_in_conditional(x, n):
    return v1.cond(n > 1, lambda: loop(x, n)[1], lambda: x * 2)


def scan(x, n):
    return v1.scan(lambda total, row: tf.tanh(total * row + x[0]), x)


def map_in_map(x, n):
    return v1.map_fn(lambda row: v1.map_fn(lambda y: tf.sin(y) * y, row) * row, x)


def array_in_loop(x, n):
    def step(i, y):
        array = (
            tf.TensorArray(tf.float32, 0, dynamic_size=True)
            .unstack(y)
            .write(0 + tf.shape(y)[0], x[0])
        )
        return i + 1, y * array.read(i % 2)

    return v1.while_loop(lambda i, y: i < n, step, [0, x])


def early_stop(x, n):
    def step(i, array):
        return i + 1, array.write(i, x * tf.cast(i, tf.float32) * x)

    start = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x)
    return v1.while_loop(lambda i, _: i < n, step, [1, start])[1].stack()


PROGRAMS = [
    conditional,
    nested_conditionals,
    same_predicate_inside,
    cases,
    bare_switch,
    loop,
    growing_loop,
    nested_loops,
    conditional_in_loop,
    loop_in_conditional,
    scan,
    map_in_map,
    array_in_loop,
    early_stop,
]


def build(program, folder, rows=None, gradient=False):
    with old_graph() as graph:
        x, n = v1.placeholder(tf.float32, [rows, 3], "x"), v1.placeholder(tf.int32, [], "n")
        results = tf.nest.flatten(program(x, n))
        if gradient:
            results += tf.gradients([y for y in results if y.dtype.is_floating], x)
        names = [tf.convert_to_tensor(result).name for result in results]
    return graph, written(graph, folder), names


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(("rows", "backend"), [(None, "cpu"), (2, "interpreter")])
def test_results_and_gradients(program, rows, backend, tmp_path):
    graph, path, names = build(program, tmp_path, rows, gradient=True)
    assert any(op.type == "Switch" for op in graph.get_operations())
    model = tf2hlo.load(path, ["x", "n"], names, backend=backend)
    with session(graph) as reference:
        for n in range(4):
            x = random(rows or n + 2, 3)
            assert_close(model(x, n), reference.run(names, {"x:0": x, "n:0": n}))


def test_a_frame_with_no_loop(tmp_path):
    _, path, names = build(frame_that_runs_once, tmp_path)
    assert_close(tf2hlo.load(path, ["x"], names)(x := random(2, 3)), [x * (x + 1)])


def test_a_function_imported_by_the_user_compiles(tmp_path):
    graph, _, names = build(conditional_in_loop, tmp_path)
    whole = v1.wrap_function(lambda: tf.import_graph_def(graph.as_graph_def(), name=""), [])
    function, inputs = (
        whole.prune(["x:0", "n:0"], names),
        (tf.constant(random(2, 3)), tf.constant(3)),
    )
    assert_close(tf2hlo.jit_compile(function)(*inputs), function(*inputs))


def test_fetching_from_a_branch(tmp_path):
    _, path, names = build(lambda x, n: control_flow_ops.switch(x, n > 1)[1] * 2, tmp_path)
    model, x = tf2hlo.load(path, ["x", "n"], names), random(2, 3)
    assert_close(model(x, 2), [x * 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="branch that is not taken"):
        model(x, 0)


def test_an_assertion_in_a_branch_runs_only_there(tmp_path):
    def program(x, n):
        def checked():
            with tf.control_dependencies([tf.Assert(n < 3, ["too many"])]):
                return x + 1

        return v1.cond(n < 9, checked, lambda: x)

    _, path, names = build(program, tmp_path)
    model, x = tf2hlo.load(path, ["x", "n"], names), np.zeros((1, 3), np.float32)
    assert_close([model(x, 2), model(x, 9)], [[x + 1], [x]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="too many"):
        model(x, 3)


@pytest.mark.parametrize(
    ("inputs", "outputs", "cause"),
    [([], ["while/Sin"], "inside a loop"), (["while/Sin"], ["while/Exit_1"], "inside a loop fed")],
)
def test_tensors_inside_a_loop_are_refused(inputs, outputs, cause, tmp_path):
    with pytest.raises(tf2hlo.ModelError, match=cause):
        tf2hlo.load(build(loop, tmp_path)[1], inputs, outputs)
