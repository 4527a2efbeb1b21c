"""Compiled functions inside TF's graphs."""

import gc

import pytest
import tensorflow as tf

import tf2hlo
from tests.jit.agreement import assert_same, assert_scenario_agrees, scenarios, wave


def ordered_with_reads_and_writes(compile):
    v = tf.Variable(1.0)
    read, write = compile(lambda: v * 1), compile(lambda x: v.assign(v * x).dtype.size)

    @tf.function
    def outer():
        seen = [read(), v.assign_add(1.0), read(), v.read_value()]
        write(tf.constant(3.0))
        return [*seen, v.read_value(), read(), v.assign(5.0)]

    return [outer(), outer()]


def no_result_but_an_update(compile):
    v = tf.Variable(0)

    @compile
    def bump():
        v.assign_add(1)

    tf.function(lambda: [bump(), bump()])()
    return [bump(), bump(), v.read_value()]


def in_a_loop_and_a_branch(compile):
    f = compile(lambda x: tf.sin(x) + 1)

    @tf.function
    def outer(x):
        for i in tf.range(4):
            if i % 2 == 0:
                x = f(x)
        return x

    return outer(wave(3))


def in_a_dataset(compile):
    f = compile(lambda x: tf.range(x) * x)
    return list(tf.data.Dataset.range(4).map(f, num_parallel_calls=2))


def closing_over_an_outer_tensor(compile):
    return tf.function(lambda x, y: compile(lambda z: z * y)(x))(wave(3), wave(3) + 1)


def changing_a_variables_shape(compile):
    v = tf.Variable(wave(1), shape=[None])
    grow = compile(lambda: v.assign(tf.concat([v, v + 1], 0)))
    return tf.function(lambda: [grow(), grow(), v.read_value()])()


def compiled_around_a_graph_around_compiled(compile):
    v = tf.Variable(wave(3))
    inner = compile(lambda x: x * v.assign_add(x) + tf.random.uniform([3], seed=1))
    middle = tf.function(lambda x: inner(x) + inner(2 * x))

    @compile
    def outer(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = middle(x)
        return y, tape.gradient(y, [x, v])

    return [middle(wave(3)), outer(wave(3)), outer(wave(3))]


@pytest.mark.parametrize("scenario", scenarios(globals()))
def test_agrees_with_tf_function(scenario):
    assert_scenario_agrees(scenario)


def test_the_graph_has_only_our_op_with_shapes():
    weight = tf.Variable(wave(3, 2))
    f = tf2hlo.jit_compile(lambda x: tf.nn.relu(x @ weight + 1))
    concrete = tf.function(f).get_concrete_function(tf.TensorSpec([None, 3]))
    types = {op.type for op in concrete.graph.get_operations()}
    assert types - {"Placeholder", "Identity", "NoOp"} == {"Tf2hloCall"}
    assert concrete.outputs[0].shape.as_list() == [None, 2]
    for rows in (0, 1, 7):
        assert_same(concrete(wave(rows, 3)), tf.nn.relu(wave(rows, 3) @ weight + 1))
    assert f.cache_info().compilations == 1


def test_a_graph_first_traced_inside_a_compiled_function_keeps_our_op():
    middle = tf.function(tf2hlo.jit_compile(lambda x: tf.sin(x)))
    tf2hlo.jit_compile(lambda x: middle(x))(wave(2))
    graph = middle.get_concrete_function(wave(2)).graph
    assert "StatelessTf2hloCall" in {op.type for op in graph.get_operations()}


def test_errors_keep_their_class_and_node():
    f = tf.function(tf2hlo.jit_compile(lambda a, b: tf.math.floordiv(a, b, name="share")))
    with pytest.raises(tf.errors.InvalidArgumentError, match="share"):
        f(tf.constant(1), tf.constant(0))
    assert f(tf.constant(7), tf.constant(2)) == 3


def stored_graph():
    f = tf2hlo.jit_compile(lambda x: x * wave(40) + tf.random.uniform([], seed=1))
    outer = tf.function(lambda x: tf.identity(f(x), name="y"))
    concrete = outer.get_concrete_function(tf.TensorSpec([None, 40], name="x"))
    graph_def, expected = concrete.graph.as_graph_def(), [concrete(wave(2, 40)) for _ in range(2)]
    (node,) = (node for node in graph_def.node if node.op.endswith("Tf2hloCall"))
    node.attr["key"].s += b" in another process"
    return graph_def, node, expected


def imported(graph_def):
    whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph_def, name=""), [])
    return whole.prune("x:0", "y:0")


def test_a_stored_graph_is_compiled_from_its_text():
    graph_def, _, expected = stored_graph()
    tf.load_op_library(tf2hlo.op_library_path())
    f = imported(graph_def)
    first = f(wave(2, 40))
    gc.collect()
    tf2hlo.jit_compile(tf.negative)(wave(1))  # Compiling frees the code that has no user.
    assert_same([first, f(wave(2, 40))], expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"version": 1', b'"version": 99', "format version 99"), (b"multiply(", b"multi(", "multi")],
)
def test_a_damaged_program_is_an_error(old, new, message):
    graph_def, node, _ = stored_graph()
    node.attr["program"].s = node.attr["program"].s.replace(old, new)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        imported(graph_def)(wave(2, 40))


def test_a_node_that_does_not_fit_its_program_is_an_error():
    graph_def, node, _ = stored_graph()
    node.attr["Tout"].list.type[0] = tf.float64.as_datatype_enum
    for other in graph_def.node:
        if other.op == "Identity":
            other.attr["T"].type = tf.float64.as_datatype_enum
    with pytest.raises(tf.errors.InvalidArgumentError, match="not its program's"):
        imported(graph_def)(wave(2, 40))
