"""Each kind of file, the choice of inputs and outputs, and bad files."""

import codecs

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.model.graphs import assert_close, old_graph, random, run_module, v1, written
from tf2hlo import ModelError, xla
from tf2hlo.model import read_model

X, W = random(2, 20), random(20, 30)
Y = np.tanh(X @ W)


@pytest.fixture(scope="module")
def graph():
    with old_graph() as graph, tf.device("/job:worker/gpu:3"):
        hidden = tf.matmul(v1.placeholder(tf.float32, [None, 20], "x"), W, name="hidden")
        tf.tanh(hidden, "y")
    return graph


@pytest.fixture
def path(graph, tmp_path):
    return written(graph, tmp_path, "a 'gräph'.pb")


def test_every_form_of_a_graph(graph, path):
    text, meta = str(graph.as_graph_def()), v1.MetaGraphDef(graph_def=graph.as_graph_def())
    forms = {
        "windows.pbtxt": codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        "text.pb": text.encode(),
        "model.meta": meta.SerializeToString(),
        "meta.pbtxt": str(meta).encode(),
    }
    for name, data in forms.items():
        (path.parent / name).write_bytes(data)
        assert_close(run_module(read_model(path.parent / name), X), [Y])


def test_one_compilation_serves_every_size(path):
    model = tf2hlo.load(path)
    assert_close([model(X), model(X[:1].astype(float)), model(**{"x:0": X})], [[Y], [Y[:1]], [Y]])
    assert model.cache_info().compilations == 1
    assert_close(tf.function(model)(X), [Y])
    assert "hidden" in str(model.profile(X))
    with pytest.raises(TypeError, match="x:0"):
        model(X, X)
    with pytest.raises(ModelError, match=r"\[\?,20\], which contradicts \[2,3\]"):
        model(X[:, :3])


def test_the_defaults_are_reported(path):
    model = read_model(path)
    assert sorted(model.notes) == ["inputs: x:0", "outputs: y:0"]
    assert [port.shape for port in (*model.inputs, *model.outputs)] == [(None, 20), (None, 30)]
    assert model.inner_tensors() == ["hidden:0", "y:0"]
    assert_close(model.run_in_tensorflow([X], ["hidden:0"]), [X @ W])
    assert_close(run_module(model, X, tensors=["hidden:0"]), [X @ W])


def test_an_inner_tensor_can_be_fed(path):
    assert read_model(path, ["hidden"]).inputs[0].shape == (None, 30)
    assert_close(tf2hlo.load(path, ["hidden:0"], ["y", "hidden"])(Y), [np.tanh(Y), Y])


def test_a_bound_reaches_the_module(path):
    module = read_model(path, {"x": xla.Shape.parse("f32[<=8,?]")}).compile().module
    rows, columns = module.entry.parameters[0].shape.dims
    assert (xla.ir.dims.bounds(rows)[1], columns) == (8, 20)


def test_an_unknown_rank_is_taken_from_the_call(tmp_path):
    with old_graph() as graph:
        first, second = tf.split(v1.placeholder(tf.float32, None, "x"), 2, -1, name="split")
        tf.add(first, second, "y")
    path = written(graph, tmp_path)
    model = tf2hlo.load(path)
    assert_close([model(X), model(X[0])], [[X[:, :10] + X[:, 10:]], [X[0, :10] + X[0, 10:]]])
    assert_close(tf2hlo.load(path, ["x", "split:1"])(X[0], 1), [X[0, :10] + 1])
    with pytest.raises(ModelError, match="rank of the input 'x:0'"):
        read_model(path).compile()


def test_training_and_saving_are_not_evident_outputs(tmp_path):
    with old_graph() as graph:
        x, weight = v1.placeholder(tf.float32, [2, 20], "x"), v1.Variable(W)
        loss = tf.reduce_sum(v1.cond(x[0, 0] > 0, lambda: x, lambda: -x) @ weight, name="loss")
        v1.train.AdamOptimizer().minimize(loss)
        v1.summary.scalar("summary", loss), v1.train.Saver()
    assert [port.name for port in read_model(written(graph, tmp_path)).outputs] == ["loss:0"]


def test_unsupported_ops_are_listed_or_left_to_tensorflow(tmp_path):
    with old_graph() as graph:
        x = v1.placeholder(tf.float32, [None, 20], "x")
        y = tf.strings.to_number(tf.as_string(tf.tanh(x @ W), 6)) @ W.T
        v1.while_loop(lambda i, _: i < 2, lambda i, z: (i + 1, z * 2), [0, y])
    path, outputs = written(graph, tmp_path), ["while/Exit_1"]
    assert {x.op for x in read_model(path, None, outputs).unsupported()} == {
        "AsString",
        "StringToNumber",
    }
    with pytest.raises(tf.errors.UnimplementedError, match="AsString, StringToNumber"):
        tf2hlo.load(path, None, outputs)
    assert_close(tf2hlo.load(path, None, outputs, fallback=True)(X), [Y @ W.T * 4])


def test_an_op_that_tensorflow_lacks_is_listed_or_cut_off(graph, path):
    graph_def = graph.as_graph_def()
    next(node for node in graph_def.node if node.name == "hidden").op = "Homemade"
    path.write_bytes(graph_def.SerializeToString())
    assert [node.op for node in read_model(path).unsupported()] == ["Homemade"]
    assert_close(tf2hlo.load(path, {"hidden": "f32[?,30]"})(Y), [np.tanh(Y)])


def node(name, op, *inputs):
    reads = " ".join(f'input: "{x}"' for x in inputs)
    attr = "dtype" if op == "Placeholder" else "T"
    typed = f'attr {{ key: "{attr}" value {{ type: DT_FLOAT }} }}'
    return f'node {{ name: "{name}" op: "{op}" {reads} {typed} }}\n'


START, END = node("x", "Placeholder"), node("y", "Neg", "a")
BAD_FILES = {
    "is empty": lambda good: b"",
    "truncated": lambda good: good[: len(good) // 2],
    "not a GraphDef": lambda good: b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "Git LFS": lambda good: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "cycle": lambda good: START + node("a", "Add", "x", "b") + node("b", "Neg", "a") + END,
    "reads 'a', which is not": lambda good: START + END,
    "two nodes named 'x'": lambda good: START + START,
    "not valid": lambda good: START + node("a", "Add", "x") + END,
    "attribute 'T' is missing": lambda good: START + 'node { name: "y" op: "Neg" input: "x" }',
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file(cause, path):
    data = BAD_FILES[cause](path.read_bytes())
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    with pytest.raises(ModelError, match=cause) as raised:
        tf2hlo.load(path)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"outputs": ["hiden:0"]}, "no tensor 'hiden'; did you mean 'hidden'"),
        ({"outputs": ["y:1"]}, "no tensor 'y:1'"),
        ({"inputs": {"x": "f32[2,21]"}}, "contradicts"),
        ({"inputs": {"x": "s32[2,20]"}}, "is float32"),
        ({"inputs": ["x", "x:0"]}, "fed twice"),
        ({"signature": "serve"}, "no signature 'serve'"),
    ],
)
def test_a_bad_choice(choice, cause, path):
    with pytest.raises(ModelError, match=cause):
        tf2hlo.load(path, **choice)


def test_a_path_that_is_no_model(tmp_path):
    for path, cause in [(tmp_path / "absent.pb", "No such file"), (tmp_path, "no saved_model.pb")]:
        with pytest.raises(ModelError, match=cause):
            tf2hlo.load(path)


def test_node_names_that_tensorflow_refuses(graph, path):
    graph_def = graph.as_graph_def()
    new = {"x": 'my "in" ü', "hidden": "_a b", "hidden/b": "_a*b", "y": "出力\n#error"}
    for each in graph_def.node:
        each.name, each.input[:] = new[each.name], [new[x] for x in each.input]
    graph_def.node[-1].input.append("^_a b")
    path.write_bytes(graph_def.SerializeToString())
    assert_close(tf2hlo.load(path, [new["x"]], [new["y"]])(X), [Y])
    model = read_model(path)
    assert_close([run_module(model, X), model.run_in_tensorflow([X])], [[Y], [Y]])
