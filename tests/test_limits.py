"""Programs at the limits compile, those beyond are refused, and no huge constant is built."""

import tracemalloc

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tf2hlo
from tf2hlo import xla
from tf2hlo.graph import from_graph_def
from tf2hlo.graph.attributes import decode_tensor
from tf2hlo.xla.ir.limits import MAX_NESTING, MAX_NODES, MAX_RANK
from tf2hlo.xla.ir.text import parser

FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'


@pytest.fixture
def in_little_memory():
    tf2hlo.jit_compile(tf.sin)(1.0)  # The imports are not counted.
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 << 20


def parse_graph(text):
    given = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
    return text_format.Parse(given + text, tf.compat.v1.GraphDef())


def run_graph(folder, text, x):
    (folder / "graph.pb").write_bytes(parse_graph(text).SerializeToString())
    return tf2hlo.load(folder / "graph.pb", inputs=["x:0"], outputs=["y:0"])(np.float32(x))[0]


def function(name, nodes, result):
    signature = 'input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT }'
    return f"""function {{ signature {{ name: "{name}" {signature} }}
        {nodes} ret {{ key: "y" value: "{result}" }} }}"""


def doubling_calls(depth):
    functions = [function("f0", "", "x")]
    for i in range(depth):
        first = f'node_def {{ name: "a" op: "f{i}" input: "x" }}'
        second = f'node_def {{ name: "b" op: "f{i}" input: "a:y:0" }}'
        functions.append(function(f"f{i + 1}", first + second, "b:y:0"))
    return f'node {{ name: "y" op: "f{depth}" input: "x" }} library {{ {"".join(functions)} }}'


def nested_loops(depth):
    """The innermost body makes zero, which ends them all."""

    def loop(i):
        return f"""op: "While" input: "x" attr {{ key: "T" value {{ list {{ type: DT_FLOAT }} }} }}
            attr {{ key: "cond" value {{ func {{ name: "is_set" }} }} }}
            attr {{ key: "body" value {{ func {{ name: "f{i}" }} }} }}"""

    zero = f'node_def {{ name: "a" op: "Sub" input: "x" input: "x" {FLOAT} }}'
    functions = [function("is_set", "", "x"), function("f1", zero, "a:z:0")] + [
        function(f"f{i + 1}", f'node_def {{ name: "a" {loop(i)} }}', "a:output:0")
        for i in range(1, depth)
    ]
    return f'node {{ name: "y" {loop(depth)} }} library {{ {"".join(functions)} }}'


def constant(sizes, values):
    shape = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    return f"""node {{ name: "c" op: "Const" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
        attr {{ key: "value" value {{ tensor {{
            dtype: DT_FLOAT tensor_shape {{ {shape} }} float_val: {values} }} }} }} }}
      node {{ name: "y" op: "Rank" input: "c" {FLOAT} }}"""


def unpacking(count):
    num = f'attr {{ key: "num" value {{ i: {count} }} }}'
    return f'node {{ name: "y" op: "Unpack" input: "x" {FLOAT} {num} }}'


@tf.function(autograph=False)  # Else TF's own shape inference would compute it.
def costly_axis():
    return tf.reduce_min(tf.range(10**9) * 3)


def test_loops_nest_to_the_limit(tmp_path):
    assert run_graph(tmp_path, nested_loops(MAX_NESTING - 1), 3) == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (nested_loops(MAX_NESTING), "While 'a': functions are nested 65 deep"),
        (nested_loops(1200), "While 'a': functions are nested 65 deep"),
        (doubling_calls(50), r"'b': with calls inlined, the graph reaches [\d,]+ nodes"),
        (constant([1] * 65, [1]), "Const 'c': a constant has 65 axes"),
        (constant([10**11], [1, 2]), "'c'.*: a constant has 400,000,000,000 bytes"),
        (unpacking(10**11), "Unpack 'y': the node has 100,000,000,000 inputs or outputs"),
    ],
    ids=["deep", "deeper", "nodes", "rank", "constant", "outputs"],
)
def test_a_graph_beyond_a_limit_is_refused(tmp_path, text, cause):
    with pytest.raises((tf.errors.UnimplementedError, ValueError), match=f"{cause}, and the limit"):
        run_graph(tmp_path, text, 3)


@pytest.mark.parametrize("form", ["graph.pb", "graph.pbtxt", "function.pb", "saved_model.pb"])
def test_a_flat_graph_is_refused_by_its_length(tmp_path, form):
    """No node is valid, so this error comes before any is read."""
    graph = tf.compat.v1.GraphDef(node=[{"name": "node", "op": "Sin"}])
    data = graph.SerializeToString() * (MAX_NODES + 1)
    if form == "graph.pbtxt":
        data = b'node { name: "function" op: "Sin" } # graph_def\n' * (MAX_NODES + 1)
    elif form == "function.pb":
        body = type(graph.library.function.add())(node_def=graph.node).SerializeToString()
        graph.library.function[0].ParseFromString(body * (MAX_NODES + 1))
        data = graph.SerializeToString()
    elif form == "saved_model.pb":
        saved = SavedModel(saved_model_schema_version=1)
        saved.meta_graphs.add().graph_def.ParseFromString(data)
        data = saved.SerializeToString()
    (tmp_path / form).write_bytes(data)
    with pytest.raises(tf2hlo.ModelError, match="has 1,000,001 nodes, and the limit is 1,000,000"):
        tf2hlo.load(tmp_path / form)


def test_flat_hlo_is_refused_by_its_length(monkeypatch):
    monkeypatch.setattr(parser, "MAX_INSTRUCTIONS", 3)
    with pytest.raises(xla.ParseError, match="there are 4 instructions, and the limit is 3"):
        xla.parse_hlo(f"main {{ {'x = f32[] unknown() ' * 4} }}")


def test_pruning_follows_calls_no_deeper_than_the_limit():
    graph = from_graph_def(parse_graph(doubling_calls(1200)), ["x:0"], ["y:0"])
    assert graph.needed_inputs() == {0}


@pytest.mark.parametrize("backend", ["interpreter", "cpu"])
def test_the_highest_rank(backend):
    x = np.arange(6, dtype=np.float32).reshape(2, 3, *[1] * (MAX_RANK - 2))
    compiled = tf2hlo.jit_compile(lambda x: tf.reduce_sum(x * x[:1], 0), backend=backend)
    np.testing.assert_array_equal(compiled(x), (x * x[:1]).sum(0), strict=True)


@pytest.mark.parametrize(
    ("fn", "rank", "cause"),
    [
        (lambda x: x[..., None], MAX_RANK, "a shape has 65 axes"),
        (lambda x: tf.reduce_sum(x, costly_axis()), 2, "an array of 1,000,000,000 elements"),
    ],
    ids=["rank", "axis"],
)
def test_a_function_beyond_a_limit_is_refused(fn, rank, cause, in_little_memory):
    compiled = tf2hlo.jit_compile(fn, input_signature=[tf.TensorSpec([None] * rank)])
    with pytest.raises(tf.errors.UnimplementedError, match=f"{cause}, and the limit"):
        compiled(np.ones([1] * rank, np.float32))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "count"),
    [
        (lambda x: tf.concat([x[::2], x[1::3], x[:1]], 0), 20),
        (lambda x: tf.pad(x[2:], [[1, 2]]), 70),
    ],
    ids=["doubling", "nesting"],
)
def test_sizes_stay_short_along_a_chain(step, count):
    def chain(x):
        for _ in range(count):
            x = step(x)
        return x

    compiled = tf2hlo.jit_compile(chain, input_signature=[tf.TensorSpec([None])])
    for size in (0, 1, 300):
        x = tf.range(size, dtype=tf.float32)
        np.testing.assert_array_equal(compiled(x), chain(x), strict=True)
    xla.verify(xla.parse_hlo(compiled.lower(tf.TensorSpec([None])).to_text()))


@pytest.mark.parametrize(
    ("fn", "expected"),
    [
        (lambda i: (tf.range(10**6)[:, None] + tf.range(10**3))[i, i], 6),
        (lambda i: tf.tile(tf.constant([1, 2]), [10**9])[i], 2),
        (lambda i: tf.pad(tf.constant([1, 2]), [[2, 10**9]])[i], 2),
        (lambda i: tf.one_hot([1, 2, 0, 3], 10**8)[i, i] + tf.eye(30000)[i, i], 2),
        (lambda i: tf.exp(tf.zeros([10**5, 10**4]))[i, i], 1),
    ],
    ids=["broadcast", "tile", "pad", "one-hot", "fill"],
)
def test_folding_builds_no_huge_constant(fn, expected, in_little_memory):
    assert tf2hlo.jit_compile(fn)(np.int32(3)) == expected


@pytest.mark.parametrize("dtype", [tf.float32, tf.uint64, tf.complex64, tf.bool])
@pytest.mark.parametrize("is_listed", [False, True])
def test_a_constant_of_one_value_takes_no_memory(dtype, is_listed):
    proto = tf.make_tensor_proto(dtype.as_numpy_dtype(1))
    proto = proto if is_listed else type(proto)(dtype=proto.dtype)
    proto.tensor_shape.dim.add(size=10**11)
    array = decode_tensor(proto)
    assert (array.shape, array.dtype, array[-1]) == ((10**11,), dtype.as_numpy_dtype, is_listed)


def callers(call, depth):
    parameter = "x = f32[] parameter(0)"
    bodies = [parameter, *(f"{parameter} {call.format(f'f{i}')}" for i in range(depth))]
    return "\n".join(f"f{i} {{ {body} }}" for i, body in enumerate(bodies))


def squares(count):
    lines = (
        f"o{i} = f32[?,?] dot(x{i}, x{i})  x{i + 1} = f32[?] reshape(o{i})" for i in range(count)
    )
    return f"main {{ x0 = f32[?] parameter(0) {' '.join(lines)} }}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (callers("y = f32[] call(x), to_apply={}", 2000), "calls are nested 65 deep"),
        *(
            (callers(f"y = {call % 'x'} z = {call % 'y'}", 50), r"there are [\d,]+ instructions")
            for call in ("f32[] call(%s), to_apply={0}", "f32[] map(%s), to_apply={0}")
        ),
        (f"main {{ x = f32[{'1,' * 64}1] parameter(0) }}", "a shape has 65 axes"),
        (squares(50), r"a size has [\d,]+ parts"),
    ],
    ids=["deep", "calls", "maps", "rank", "size"],
)
def test_hlo_beyond_a_limit_is_refused(text, cause):
    with pytest.raises(xla.ParseError, match=f"{cause}, and the limit"):
        xla.parse_hlo(text)


def test_an_empty_constant_prints_briefly():
    text = xla.parse_hlo(f"main {{ x = f32[{10**11},0] constant({{}}) }}").to_text()
    assert xla.parse_hlo(text).entry.root.shape.dims == (10**11, 0)
