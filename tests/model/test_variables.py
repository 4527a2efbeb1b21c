"""SavedModels, checkpoints, both kinds of variable, and tfcompile's configs."""

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.model.graphs import assert_close, old_graph, random, run_module, session, v1, written
from tf2hlo import ModelError
from tf2hlo.model import read_model

X, W = random(2, 4), random(4, 3)
both_kinds = pytest.mark.parametrize("use_resource", [False, True])


def save_tf1(graph, folder, inputs, outputs, **options):
    with graph.as_default(), session(graph) as running:
        running.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        signatures = {"serving_default": v1.saved_model.predict_signature_def(inputs, outputs)}
        builder.add_meta_graph_and_variables(running, ["serve"], signatures, **options)
        builder.save()
    return folder


@both_kinds
def test_a_saved_model_of_tf1(use_resource, tmp_path):
    with old_graph() as graph:
        x, parts = v1.placeholder(tf.float32, [None, 4]), v1.fixed_size_partitioner(2)
        weight = v1.get_variable(
            "w", initializer=tf.constant(W), partitioner=parts, use_resource=use_resource
        )
        bias = v1.Variable(1.0, use_resource=use_resource)
        y = tf.matmul(x, weight) + bias
        saver = v1.train.Saver({"renamed": bias, "w": weight}, sharded=True)
    folder = save_tf1(graph, tmp_path / "a [model]", {"x": x}, {"y": y}, saver=saver)
    assert_close(tf2hlo.load(folder)(x=X), {"y": X @ W + 1})
    model = read_model(folder / "saved_model.pb")
    assert_close([run_module(model, X), model.run_in_tensorflow([X])], [[X @ W + 1]] * 2)
    assert len(model.compile().module.entry.parameters) == 1


@both_kinds
def test_the_init_op_gives_values_but_does_not_run(use_resource, tmp_path):
    with old_graph() as graph:
        stored = v1.Variable(W, use_resource=use_resource)
        local = v1.Variable(stored * 2, collections=["local_variables"], use_resource=use_resource)
        x = v1.placeholder(tf.float32, [None, 4])
        y, init = (
            x @ local,
            tf.group(local.initializer, tf.io.write_file(str(tmp_path / "ran"), "")),
        )
    folder = save_tf1(graph, tmp_path / "model", {"x": x}, {"y": y}, main_op=init)
    assert_close(tf2hlo.load(folder)(x=X), {"y": X @ W * 2})
    assert not (tmp_path / "ran").exists()


def counter(use_resource):
    count = v1.Variable(1.0, use_resource=use_resource)
    table = v1.Variable(W, use_resource=use_resource)
    x = v1.placeholder(tf.float32, [], "x")
    with tf.control_dependencies([v1.assign_add(count, x)]):
        after = count * 1
    with tf.control_dependencies([after]):
        doubled = v1.cond(x > 1, lambda: v1.assign(count, count * 2) + 0, lambda: count + 0)

    def step(i):
        with tf.control_dependencies([v1.scatter_add(table, [i], tf.fill([1, 3], doubled))]):
            return i + 1

    with tf.control_dependencies(
        [v1.while_loop(lambda i: i < 2, step, [0], parallel_iterations=1)]
    ):
        return {"x": x}, {"after": after, "table": table * 1}


@both_kinds
def test_assignments_last_between_calls(use_resource, tmp_path):
    with old_graph() as graph:
        inputs, outputs = counter(use_resource)
        start = v1.global_variables_initializer()
    model = tf2hlo.load(save_tf1(graph, tmp_path / "model", inputs, outputs))
    with session(graph) as reference:
        reference.run(start)
        expected = [
            tf.nest.map_structure(np.copy, reference.run(outputs, {"x:0": x})) for x in (2, 1, 3)
        ]
    assert_close([model(x) for x in (2, 1, 3)], expected)
    read = read_model(tmp_path / "model")
    assert len(read.compile().states) == 2
    assert_close(run_module(read, np.float32(2)), tf.nest.flatten(expected[0]))


@both_kinds
def test_a_training_step_and_a_checkpoint_beside_its_graph(use_resource, tmp_path):
    with old_graph() as graph:
        x, weight = (
            v1.placeholder(tf.float32, [2, 4], "x"),
            v1.Variable(W, use_resource=use_resource),
        )
        loss = tf.reduce_sum(tf.tanh(x @ weight), name="loss")
        v1.train.MomentumOptimizer(0.1, 0.9).minimize(loss, name="train")
        with session(graph) as reference:
            reference.run(v1.global_variables_initializer())
            prefix = v1.train.Saver().save(reference, str(tmp_path / "model.ckpt"))
            expected = [reference.run([loss, "train"], {x: X})[:1] for _ in range(3)]
    model = tf2hlo.load(f"{prefix}.meta", ["x"], ["loss", "train"])
    assert_close([model(X) for _ in range(3)], expected)


@both_kinds
def test_a_graph_has_no_values_for_its_variables(use_resource, tmp_path):
    with old_graph() as graph:
        x, weight = (
            v1.placeholder(tf.float32, [2, 4], "x"),
            v1.Variable(W, name="w", use_resource=use_resource),
        )
        tf.matmul(x, weight, name="y")
        with tf.control_dependencies([weight.initializer]):
            tf.matmul(x, weight.read_value(), name="z")
    path = written(graph, tmp_path)
    assert_close(tf2hlo.load(path, ["x"], ["z"])(X), [X @ W])
    with pytest.raises(tf.errors.FailedPreconditionError, match="variable 'w'"):
        tf2hlo.load(path, ["x"], ["y"])(X)


CONFIG = """
feed { id { node_name: "x" } shape { dim { size: 3 } } name: "step" }
fetch { id { node_name: "y" } }
variable { node_name: "total" shape { dim { size: 3 } } type: DT_FLOAT }
variable { node_name: "scale" type: DT_FLOAT readonly: true }
"""


@both_kinds
def test_a_config_for_tfcompile(use_resource, tmp_path):
    with old_graph() as graph:
        total = v1.Variable(W[0], name="total", use_resource=use_resource)
        scale = v1.Variable(1.0, name="scale", use_resource=use_resource)
        tf.negative(v1.assign_add(total, v1.placeholder(tf.float32, None, "x") * scale), "y")
    path, config = written(graph, tmp_path), tmp_path / "config.pbtxt"
    config.write_text(CONFIG)
    model, arrays, result = (
        read_model(path, config=config),
        (W[1], W[2], np.float32(3)),
        W[2] + W[1] * 3,
    )
    assert [port.name for port in (*model.inputs, *model.outputs)] == [
        "step",
        "total",
        "scale",
        "y:0",
        "total",
    ]
    assert_close(run_module(model, *arrays), [-result, result])
    assert_close(model.run_in_tensorflow(arrays), [-result, result])
    assert_close(tf2hlo.load(path, config=config)(*arrays), [-result, result])
    config.write_text(CONFIG.replace('"total"', '"totl"'))
    with pytest.raises(ModelError, match="did you mean 'total'"):
        read_model(path, config=config)


class Module(tf.Module):
    def __init__(self, scale):
        self.weight, self.calls, self.scale = tf.Variable(W), tf.Variable(0), tf.constant(scale)

    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def predict(self, x):
        for _ in tf.range(2):
            x = x + tf.reduce_sum(self.weight)
        return {"y": x @ self.weight * self.scale}

    @tf.function(input_signature=[])
    def count(self):
        self.calls.assign_add(1)
        return {"calls": self.calls.read_value()}


@pytest.fixture
def saved(tmp_path):
    module = Module(2.0)
    tf.saved_model.save(
        module, tmp_path, {"serving_default": module.predict, "count": module.count}
    )
    return module


def test_a_saved_model_of_tf2(saved, tmp_path):
    assert_close(tf2hlo.load(tmp_path)(x=X), saved.predict(X))
    count = tf2hlo.load(tmp_path, signature="count")
    assert [int(count()["calls"]) for _ in range(3)] == [1, 2, 3]
    model = read_model(tmp_path, {"x": tf2hlo.xla.Shape.parse("f32[2,4]")})
    assert (model.signatures, model.compile().states) == (["count", "serving_default"], [])
    assert_close(run_module(model, X), model.run_in_tensorflow([X]))
    with pytest.raises(ModelError, match="did you mean 'serving_default'"):
        tf2hlo.load(tmp_path, signature="serving")


def test_two_files_may_use_one_name_for_different_functions(saved, tmp_path):
    first, proto = tf2hlo.load(tmp_path), tmp_path / "saved_model.pb"
    proto.write_bytes(proto.read_bytes().replace(b"\x12\x03Sum", b"\x12\x03Max"))
    expected = (X + 2 * W.max()) @ W * 2
    assert_close([tf2hlo.load(tmp_path)(x=X), first(x=X)], [{"y": expected}, saved.predict(X)])


@pytest.mark.parametrize("name", ["variables.index", "variables.data-00000-of-00001"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"abc", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1", "LFS"),
        (None, "No such"),
    ],
)
def test_a_bad_checkpoint(name, data, cause, saved, tmp_path):
    file = tmp_path / "variables" / name
    file.write_bytes(data) if data else file.unlink()
    with pytest.raises(ModelError, match=cause):
        tf2hlo.load(tmp_path)


@pytest.mark.parametrize(
    ("shape", "given"),
    [
        ("shape { dim { size: 1 } dim { size: 4 } }", X[:1]),
        ("shape { dim { size: 4 } }", X[0]),
        ("shape { dim { size: -1 } }", X[0]),
        ("shape {}", X[0, 0]),
        ("", X),
    ],
)
def test_a_feeds_shape_replaces_the_placeholders(shape, given, tmp_path):
    with old_graph() as graph:
        x = v1.placeholder(tf.float32, [2, 4], "x")
        tf.negative(tf.function(lambda x: tf.tanh(x), autograph=False)(x), "y")
    path, config = tmp_path / "graph.pb", tmp_path / "config.pbtxt"
    path.write_bytes(graph.as_graph_def(add_shapes=True).SerializeToString())
    config.write_text(
        f'feed {{ id {{ node_name: "x" }} {shape} }} fetch {{ id {{ node_name: "y" }} }}'
    )
    model, expected = read_model(path, config=config), [-np.tanh(given)]
    assert_close([run_module(model, given), model.run_in_tensorflow([given])], [expected] * 2)
    assert_close(tf2hlo.load(path, config=config, backend="interpreter")(given), expected)
