"""The compiler's contract with its callers: arguments, results, errors and what it builds."""

import numpy as np
import pytest
import tensorflow as tf

from tests.kernels.cases import control_flow as programs
from tests.kernels.harness import Program
from tf2hlo import xla
from tf2hlo.compiler import (
    Argument,
    NeedsConstant,
    ResourceOutput,
    XlaCompiler,
    evaluate_constant,
)
from tf2hlo.graph import from_concrete_function, from_graph_def
from tf2hlo.kernels import registry
from tf2hlo.xla.analysis.value_inference import ValueInferenceMode
from tf2hlo.xla.ir import instructions as hlo

F32, S32 = np.dtype(np.float32), np.dtype(np.int32)
MATRIX, INDEX = Argument("tensor", F32, (2, 3)), Argument("tensor", S32, ())
VARIABLE = Argument("resource", F32, (2, 3))
x = np.arange(6, dtype=np.float32).reshape(2, 3)


def compiled(fn, *arguments):
    """Traced with no sizes, so that TF's own shape inference sees nothing wrong."""
    specs = [
        tf.TensorSpec([], tf.resource)
        if a.kind == "resource"
        else tf.TensorSpec([None] * len(a.shape), a.dtype)
        for a in arguments
    ]
    function = tf.function(fn, autograph=False).get_concrete_function(*specs)
    return XlaCompiler().compile(from_concrete_function(function), arguments)


def run(result, *arrays):
    return xla.compile(result.module, "interpreter")(*arrays)


def instructions(result, kind):
    nested = result.module.entry.nested()
    return [x for c in nested for x in c.instructions if isinstance(x, kind)]


def read(handle):
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)


def assign(handle, value):
    tf.raw_ops.AssignVariableOp(resource=handle, value=value)


@pytest.fixture
def replace_kernel(monkeypatch):
    monkeypatch.setattr(registry, "_added", {})
    return registry.register_kernel


def test_results_name_their_places():
    def fn(unused, first, second, y):
        assign(first, read(first) + y)
        assign(second, y[:1])
        return y, first

    result = compiled(fn, MATRIX, VARIABLE, VARIABLE, MATRIX)
    assert result.parameters == [1, 2, 3]
    assert result.outputs == [0, ResourceOutput(1)]
    assert result.updates == {1: 1, 2: 2}
    assert result.module.aliases == {1: 0}


def test_a_variable_passed_twice_is_one_variable():
    def fn(a, b, y):
        assign(a, y)
        assign(b, y + 1)

    result = compiled(fn, VARIABLE, Argument("resource", F32, (2, 3), same_as=0), MATRIX)
    assert (result.parameters, result.updates) == ([0, 2], {0: 0})


def test_a_frozen_variable_is_a_constant_and_cannot_be_assigned():
    variable, frozen = tf.Variable(x), [Argument("constant", F32, x.shape, x)]
    reads, assigns = (
        from_concrete_function(tf.function(fn).get_concrete_function())
        for fn in (lambda: variable * 2, lambda: variable.assign_add(x))
    )
    np.testing.assert_array_equal(run(XlaCompiler().compile(reads, frozen))[0], x * 2)
    with pytest.raises(tf.errors.UnimplementedError, match="frozen"):
        XlaCompiler().compile(assigns, frozen)


def test_one_error_lists_every_unsupported_op_with_its_line():
    def fn(y):
        text = tf.cond(y[0, 0] > 0, lambda: tf.as_string(y), lambda: tf.fill([2, 3], "0"))
        return tf.strings.to_number(text)

    with pytest.raises(tf.errors.UnimplementedError) as raised:
        compiled(fn, MATRIX)
    message = raised.value.message
    assert "AsString 'cond/AsString'" in message and "StringToNumber 'StringToNumber'" in message
    assert f'File "{__file__}"' in message and "return tf.strings.to_number(text)" in message


def test_a_kernels_failure_names_the_node_the_shapes_and_the_line():
    def fn(y):
        return tf.function(lambda z: tf.matmul(z, z, name="head"))(y)

    with pytest.raises(tf.errors.InvalidArgumentError) as raised:
        compiled(fn, MATRIX)
    first, place, line = raised.value.message.splitlines()
    assert first.startswith("MatMul 'head': ") and "f32[2,3]" in first
    assert __file__ in place and "tf.matmul(z, z" in line


@pytest.mark.parametrize("size", [0, 2, 3, 5])
def test_assert_gives_tfs_message(size):
    def fn(y):
        tf.Assert(tf.size(y) > 9, ["100% of {y}:", y, 7])

    y = np.arange(size, dtype=np.int32)
    function = tf.function(fn, autograph=False).get_concrete_function(
        tf.TensorSpec([None], y.dtype)
    )
    with pytest.raises(tf.errors.InvalidArgumentError) as expected:
        function(y)
    with pytest.raises(tf.errors.InvalidArgumentError) as raised:
        Program(function, [y], dynamic=True).run("interpreter")
    text = raised.value.message.splitlines()[0].partition(": ")[2]
    assert text.startswith("assertion failed") and text in expected.value.message


def test_needs_constant_sees_through_calls_and_control_flow():
    def fn(y, count, axis):
        inner = tf.function(lambda z: tf.cumsum(z, axis - 1, name="sums"))
        return programs.repeat(count, lambda i, z: [inner(z)], y)

    with pytest.raises(NeedsConstant) as raised:
        compiled(fn, MATRIX, INDEX, INDEX)
    assert (raised.value.arguments, raised.value.node, raised.value.input) == ([2], "sums", "axis")
    result = compiled(fn, MATRIX, INDEX, Argument("constant", S32, (), 2))
    np.testing.assert_array_equal(run(result, x, np.int32(2))[0], x.cumsum(1).cumsum(1))


def test_a_constant_predicate_leaves_no_conditional():
    result = compiled(lambda y: tf.cond(tf.shape(y)[0] > 1, lambda: y, lambda: y[9]), MATRIX)
    assert not instructions(result, hlo.Conditional)


def test_a_module_cannot_return_branches_of_different_rank():
    with pytest.raises(tf.errors.UnimplementedError, match=r"f32\[3\] or f32\[2,3\]"):
        compiled(lambda y, i: tf.cond(i > 0, lambda: y, lambda: y[0]), MATRIX, INDEX)


def test_node_state_advances_inside_loops_and_is_kept_apart_for_each_call(replace_kernel):
    @replace_kernel("Timestamp")
    def count(ctx):
        calls = ctx.node_state(np.float64(0)) + 1
        ctx.set_node_state(calls)
        ctx.set_output(0, calls)

    def fn(count):
        tick = tf.function(tf.timestamp)
        return tick(), programs.repeat(count, lambda i, _: [tick()], tf.zeros([], tf.float64))

    result = compiled(fn, INDEX)
    assert len(result.states) == len(result.module.aliases) == 2
    root = run(result, np.int32(3), np.float64(10), np.float64(20))
    assert sorted(root[place] for place in result.state_updates) in ([11, 23], [13, 21])


def test_the_context_gives_constants_bounds_and_dynamism(replace_kernel):
    seen = {}

    @replace_kernel("Snapshot")
    def look(ctx):
        seen["upper"] = ctx.constant_shape(0, ValueInferenceMode.UPPER_BOUND)
        seen["lower"] = ctx.constant_ints("input", ValueInferenceMode.LOWER_BOUND)
        seen["dynamic"] = ctx.resolve_input_dynamism(0).tolist()
        seen["value"] = ctx.expression(0).resolve_constant()
        ctx.set_output(0, ctx.input(0))

    compiled(lambda y: tf.raw_ops.Snapshot(input=tf.shape(tf.where(y > 0))), MATRIX)
    assert seen == {"upper": (6, 2), "lower": [0, 2], "dynamic": [True, False], "value": None}


def test_nested_loops_compile_their_bodies_a_few_times(replace_kernel):
    visits, depth = [], 8

    @replace_kernel("Snapshot")
    def visit(ctx):
        visits.append(ctx.name)
        ctx.set_output(0, ctx.input(0))

    def nest(level, count, y, out):
        if not level:
            longer = tf.raw_ops.Snapshot(input=tf.concat([y, y[:1]], 0))
            return longer, out.write(out.size(), y[0])
        return programs.repeat(
            count, lambda i, *state: nest(level - 1, count, *state), y, out, resize=True
        )

    def fn(count, y):
        y, out = nest(depth, count, y, tf.TensorArray(y.dtype, 0, dynamic_size=True))
        return y, out.stack()

    assert run(compiled(fn, INDEX, MATRIX), np.int32(1), x)[1].shape == (1, 3)
    assert len(visits) <= 2 * depth


def writes_some_rows(y):
    count = tf.shape(y)[0]
    rows = tf.TensorArray(y.dtype, count).unstack(y)

    def step(i, out):
        row = rows.read(i)
        return [tf.cond(row[0] > 0, lambda: out.write(i, row).write(0, row * row), lambda: out)]

    return programs.repeat(count, step, tf.TensorArray(y.dtype, count))[0].stack()


@pytest.mark.parametrize(
    "fn",
    [
        programs.gradient(programs.scan),
        programs.gradient(programs.reads_in_branch),
        programs.gradient(writes_some_rows),
        programs.gradient(programs.indexes_rows),
        programs.gradient(programs.gradient(programs.scan)),
        programs.as_for_xla(programs.gradient(programs.scan)),
    ],
)
def test_no_trip_of_a_gradient_loop_computes_a_whole_list(fn):
    length = 1000
    result = compiled(fn, Argument("tensor", F32, (length, 3)))
    in_place = hlo.DynamicUpdateSlice | hlo.Pad | hlo.Slice | hlo.GetTupleElement | hlo.Refine
    bodies = [c for loop in instructions(result, hlo.While) for c in loop.body.nested()]
    assert bodies
    for instruction in (x for body in bodies for x in body.instructions):
        size = instruction.shape.size
        assert isinstance(instruction, in_place) or (isinstance(size, int) and size < length)


def test_a_loop_does_not_save_its_weights_on_every_trip():
    def fn(y, weights, count):
        def step(i, h):
            h = tf.cond(i > 0, lambda: tf.tanh(h @ tf.transpose(weights) @ weights), lambda: h)
            return [tf.tanh(h @ (2 * tf.transpose(weights)) @ weights)]

        return programs.repeat(count, step, y)[0]

    result = compiled(programs.gradient(fn), MATRIX, Argument("tensor", F32, (7, 3)), INDEX)
    saved = {
        leaf.dims[1:] for loop in instructions(result, hlo.While) for leaf in loop.shape.leaves()
    }
    assert (2, 7) in saved and not saved & {(7, 3), (3, 7)}


def test_a_long_chain_needs_no_recursion():
    graph_def = tf.compat.v1.GraphDef()
    for index in reversed(range(5001)):
        node = graph_def.node.add(name=f"n{index}", op="Neg" if index else "Placeholder")
        node.attr["T" if index else "dtype"].type = tf.float32.as_datatype_enum
        node.input.extend([f"n{index - 1}"] if index else [])
    result = XlaCompiler().compile(from_graph_def(graph_def, ["n0"], ["n5000:0"]), [MATRIX])
    assert len(instructions(result, hlo.Unary)) == 5000
    graph_def.node[-2].input.append("^n7")
    with pytest.raises(tf.errors.InvalidArgumentError, match="cycle"):
        XlaCompiler().compile(from_graph_def(graph_def, ["n0"], ["n9"]), [MATRIX])


def test_a_constant_of_one_value_is_not_written_out():
    result = compiled(lambda: tf.constant(2.0, shape=[1 << 14, 1 << 14]))
    assert [x.value.size for x in instructions(result, hlo.Constant)] == [1]


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [("sum:0", [4, 6]), ("width", 6), ("half:1", [2]), ("height", None), ("x", None)],
)
def test_evaluate_constant(tensor, expected):
    with tf.Graph().as_default() as graph:
        y = tf.compat.v1.placeholder(tf.float32, [None, 3], "x")
        shape = tf.raw_ops.Shape(input=tf.tile(y, [1, 2]))
        tf.identity(shape[0], "height"), tf.identity(shape[1], "width")
        tf.add([1, 2], [3, 4], "sum"), tf.split([1, 2], 2, name="half")
    value = evaluate_constant(graph.as_graph_def(), tensor)
    assert (value if value is None else value.tolist()) == expected
