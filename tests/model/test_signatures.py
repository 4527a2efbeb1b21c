"""Signatures with no outputs, and the order of inputs."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.model.graphs import old_graph, session, v1, written

SCALAR = tf.TensorSpec([])


def load(*arguments, **options):
    return tf2hlo.load(*arguments, backend="interpreter", **options)


def save_counter(path):
    """Only `add` has an output."""
    m = tf.Module()
    m.total = tf.Variable(5.0)

    def take(amount):
        with tf.control_dependencies([tf.debugging.assert_greater_equal(m.total, amount, "spent")]):
            m.total.assign_sub(amount)
        return {}

    functions = {
        "add": tf.function(lambda x: {"total": m.total.assign_add(x)}, [SCALAR]),
        "take": tf.function(take, [SCALAR]),
        "reset": tf.function(lambda: (m.total.assign(0.0), {})[1], []),
        "idle": tf.function(lambda: {}, [], autograph=False),
    }
    functions["take_too"] = functions["take"]
    tf.saved_model.save(m, str(path), functions)
    return path


def test_a_signature_without_outputs_runs_its_own_effects(tmp_path):
    save_counter(tmp_path)
    for key in ("reset", "idle"):
        f = load(tmp_path, signature=key)
        assert (f.inputs, f.outputs, f()) == ([], [], {})
    for key in ("take", "take_too"):
        take = load(tmp_path, signature=key)
        assert take(2.0) == take(amount=2.0) == {}
        with pytest.raises(tf.errors.InvalidArgumentError, match="spent"):
            take(2.0)


def test_a_signature_of_tf1_has_no_order_and_no_effects_of_its_own(tmp_path):
    with old_graph() as graph, session(graph) as s:
        a, b = v1.placeholder(tf.float32, []), v1.placeholder(tf.float32, [])
        builder, info = v1.saved_model.Builder(str(tmp_path)), v1.saved_model.build_tensor_info
        inputs = {"a": info(a), "b": info(b)}
        signatures = {
            "minus": v1.saved_model.build_signature_def(inputs, {"y": info(a - b)}),
            "none": v1.saved_model.build_signature_def(inputs, {}),
        }
        builder.add_meta_graph_and_variables(s, ["serve"], signatures)
        builder.save()
    assert load(tmp_path, signature="none")(a=5, b=1) == {}
    with pytest.raises(TypeError, match="a=, b="):
        load(tmp_path, signature="minus")(5, 1)


def named(*names):
    return [tf.TensorSpec([], name=name) for name in names]


@pytest.mark.parametrize(
    ("fn", "specs", "keys", "is_ordered"),
    [
        (lambda a, b: a - b, [SCALAR, SCALAR], "ab", True),
        (lambda b, a: b - a, [SCALAR, SCALAR], "ba", False),
        (lambda a, b: a - b, named("y", "x"), "yx", False),
        (lambda pair: pair[0] - pair[1], [named("x", "y")], "xy", True),
        (lambda d: d["y"] - d["x"], [dict(zip("yx", named("y", "x"), strict=True))], "yx", False),
    ],
)
def test_a_saved_model_takes_positions_only_in_its_own_order(tmp_path, fn, specs, keys, is_ordered):
    m = tf.Module()
    m.f = tf.function(fn, specs, autograph=False)
    tf.saved_model.save(m, str(tmp_path), m.f)
    f = load(tmp_path)
    assert f(**dict(zip(keys, (5, 1), strict=True)))["output_0"] == 4
    assert load(tmp_path, inputs=list(keys))(5, 1)["output_0"] == 4
    if is_ordered:
        assert f(5, 1)["output_0"] == 4
        f = load(tmp_path, inputs={keys[1]: "f32[]"})
    with pytest.raises(TypeError, match=f"by keyword.*{keys[0]}="):
        f(5, 1)


def test_a_graph_has_no_order(tmp_path):
    with old_graph() as graph:
        tf.subtract(*(v1.placeholder(tf.int32, [], name) for name in "ab"))
    f = load(written(graph, tmp_path))
    assert f(b=1, a=5) == f(**{"a:0": 5, "b:0": 1}) == f(5, b=1) == [4]
    with pytest.raises(TypeError, match="a=, b="):
        f(5, 1)
    with pytest.raises(ValueError, match="does not fit"):
        f(a=2**40, b=1)


def test_keras_keeps_the_order_of_a_list_but_not_of_a_dict(tmp_path):
    b, a = keras.Input((), name="b"), keras.Input((), name="a")
    x, y, path = np.float32([5]), np.float32([1]), tmp_path / "model.keras"
    keras.Model([b, a], {"a": b - a, "b": b + a}).save(path)
    assert load(path)(x, y) == {"a": 4, "b": 6}
    keras.Model({"b": b, "a": a}, b - a).save(path)
    assert load(path)(b=x, a=y) == 4
    with pytest.raises(TypeError, match="a=, b="):
        load(path)(x, y)
