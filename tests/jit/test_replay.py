"""A tape outside a compiled function differentiates the random numbers that the call drew."""

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import in_tf
from tf2hlo.expression import CompileError
from tf2hlo.graph import from_concrete_function
from tf2hlo.graph.sites import find_again


def branch(x, drop):
    return tf.cond(x[0] > 0, lambda: drop(x), lambda: x)


def branches_in_a_row(x, drop):
    """TF renames `cond` to what `cond_1` was called."""
    for _ in range(3):
        x = tf.cond(x[0] > -1, lambda x=x: drop(x), lambda x=x: drop(-x))
    return x


def switch(x, drop):
    index = tf.cast(x[0], tf.int32)
    return tf.switch_case(index, [lambda: drop(2 * x), lambda: drop(x), lambda: x])


def loop(x, drop):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, drop(y)), (0, x))[1]


def branch_in_a_loop(x, drop):
    return loop(x, lambda y: tf.cond(x[0] > 0, lambda: drop(y), lambda: y))


def one_function_called_twice(x, drop):
    f = tf.function(lambda y: tf.cond(y[0] > -1, lambda: drop(y), lambda: y))
    return f(f(x))


def compiled_function_inside(x, drop):
    f = tf2hlo.jit_compile(lambda y: branch(y, drop))
    return tf.function(lambda y: f(y) * f(y * 0 + 1))(x)


def node_named_as_a_result(x, drop):
    draw = tf.raw_ops.RandomUniform
    return x * draw(shape=[64], dtype=x.dtype, name="a") * draw(shape=[64], dtype=x.dtype, name="a")


def beside_a_node_of_tfs(x, drop):
    return branch(x, drop) * tf.stop_gradient(in_tf(tf.ones([64])))


def reverse_mode(f, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return y, tape.gradient(y, x)


def forward_mode(f, x):
    with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
        y = f(x)
    return y, accumulator.jvp(y)


def second_derivative(f, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y, slope = reverse_mode(lambda x: f(x * x), x)
    return y, tape.gradient(slope, x) / 2


def in_a_graph(f, x):
    return tf.function(lambda x: (y := f(x), tf.gradients(y, x)[0]))(x)


def around_a_graph(f, x):
    return reverse_mode(tf.function(f), x)


BODIES = (
    *(branch, branches_in_a_row, switch, loop, branch_in_a_loop),
    *(one_function_called_twice, compiled_function_inside, node_named_as_a_result),
)
CASES = [
    *((body, reverse_mode, {}) for body in BODIES),
    *((branch, derive, {}) for derive in (forward_mode, second_derivative, around_a_graph)),
    *((loop, derive, {}) for derive in (forward_mode, second_derivative, in_a_graph)),
    (branch, reverse_mode, {"seed": 3}),
    (loop, in_a_graph, {"seed": 3}),
    (branch, reverse_mode, {"fallback": True}),
    (loop, in_a_graph, {"fallback": True}),
    (beside_a_node_of_tfs, reverse_mode, {"fallback": True}),
    (branch, reverse_mode, {"backend": "gpu-emulator"}),
]


@pytest.mark.parametrize(("body", "derive", "options"), CASES)
def test_a_linear_function_at_one_equals_its_derivative(body, derive, options):
    tf.random.set_seed(None)
    options = dict(options)
    seed = options.pop("seed", None)
    f = tf2hlo.jit_compile(lambda x: body(x, lambda y: tf.nn.dropout(y, 0.2, seed=seed)), **options)
    results = [derive(f, tf.ones([64])) for _ in range(2)]
    for y, slope in results:
        assert len(np.unique(y)) > 1
        np.testing.assert_allclose(slope, y, rtol=1e-5)
    assert seed or not np.array_equal(results[0][0], results[1][0])


@pytest.mark.parametrize(
    ("body", "derive", "options"),
    [
        (branch_in_a_loop, reverse_mode, {}),
        (one_function_called_twice, second_derivative, {}),
        (one_function_called_twice, in_a_graph, {"fallback": True}),
    ],
)
@pytest.mark.parametrize("has_generator", [False, True])
def test_so_it_does_in_a_file(body, derive, options, has_generator, tmp_path):
    tf.random.set_seed(None)
    module = tf.Module()
    module.source, module.scale = tf.random.Generator.from_seed(1), tf.Variable(2.0)
    draw = module.source.uniform if has_generator else tf.random.uniform
    module.f = tf.function(
        lambda x: {"y": body(x, lambda y: y * draw([64]) * module.scale)}, [tf.TensorSpec([64])]
    )
    tf.saved_model.save(module, tmp_path, module.f)
    loaded = tf2hlo.load(tmp_path, **options)
    for _ in range(2):
        y, slope = derive(lambda x: loaded(x)["y"], tf.ones([64]))
        np.testing.assert_allclose(slope, y, rtol=1e-5)


def test_a_custom_gradient_in_a_file_is_not_taken_for_one_of_this_process(tmp_path):
    module = tf.Module()
    doubled = tf.custom_gradient(lambda x: (x + 0, lambda dy: 2 * dy))
    module.f = tf.function(lambda x: {"y": doubled(x)}, [tf.TensorSpec([64])])
    tf.saved_model.save(module, tmp_path, module.f)
    with pytest.raises(LookupError, match="No gradient defined"):
        reverse_mode(lambda x: tf2hlo.load(tmp_path)(x)["y"], tf.ones([64]))


def test_nodes_that_have_moved_are_an_error():
    def drawing(order):
        def f():
            shape = tf.constant([3])
            draws = [tf.raw_ops.RandomUniform(shape=shape, dtype=tf.float32) for _ in range(2)]
            return tf.subtract(*draws[::order])

        return tf.function(f)

    def caller(f):
        return from_concrete_function(tf.function(lambda: f()).get_concrete_function())

    original = from_concrete_function(drawing(1).get_concrete_function())
    assert find_again([(1,)], original, caller(drawing(1)), 0) == {(1,): (0, 0, 1)}
    with pytest.raises(CompileError, match="cannot repeat the random numbers"):
        find_again([(1,)], original, caller(drawing(-1)), 0)
