"""Signatures that take and give ragged and sparse tensors."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import tf2hlo
from tests.model.graphs import assert_close, old_graph, random, v1
from tests.model.test_variables import save_tf1
from tf2hlo import ModelError

TABLE = random(7, 3)
IDS = tf.ragged.constant([[1, 6], [], [0, 2, 2]], tf.int64)
NESTED = tf.ragged.constant([[[[1.0, 2.0]], []], [[[3.0, 4.0], [5.0, 6.0]]]], ragged_rank=2)
SPARSE = tf.sparse.from_dense(np.maximum(random(4, 7), 0))
IDS_SPEC, SPARSE_SPEC = tf.RaggedTensorSpec([None, None], tf.int64), tf.SparseTensorSpec([None, 7])
# A function, its specs, and its arguments.
CASES = {
    "bags": (lambda x: tf.reduce_sum(tf.gather(TABLE, x), 1), [IDS_SPEC], [IDS]),
    "nested": (
        lambda x: {"y": x * 2, "dense": x.to_tensor()},
        [tf.RaggedTensorSpec([None, None, None, 2], ragged_rank=2)],
        [NESTED],
    ),
    "product": (lambda x: tf.sparse.sparse_dense_matmul(x, TABLE), [SPARSE_SPEC], [SPARSE]),
    "softmax": (lambda x: tf.sparse.softmax(x), [SPARSE_SPEC], [SPARSE]),
    "weighted": (
        lambda a, b: tf.gather(TABLE[:, 0], a) * b,
        [IDS_SPEC, tf.RaggedTensorSpec([None, None])],
        [IDS, tf.cast(IDS, tf.float32)],
    ),
    "made": (
        lambda x: (tf.ragged.boolean_mask(x, x > 0), tf.sparse.from_dense(tf.nn.relu(x))),
        [tf.TensorSpec([None, 3])],
        [tf.constant(TABLE)],
    ),
}


def save_case(name, path):
    fn, specs, _ = CASES[name]
    module = tf.Module()
    module.f = tf.function(fn, specs, autograph=False)
    tf.saved_model.save(module, str(path), module.f)
    return path


def save_case_in_tf1(name, path):
    fn, specs, _ = CASES[name]

    def placeholder(spec):
        if isinstance(spec, tf.SparseTensorSpec):
            return v1.sparse_placeholder(spec.dtype, spec.shape)
        return tf.nest.map_structure(
            lambda x: v1.placeholder(x.dtype, x.shape), spec, expand_composites=True
        )

    with old_graph() as graph:
        inputs = dict(zip("ab", map(placeholder, specs), strict=False))
        outputs = dict(zip("yz", tf.nest.flatten(fn(*inputs.values())), strict=False))
    return save_tf1(graph, path, inputs, outputs)


def parts(value):
    return tf.nest.flatten(value, expand_composites=True)


def assert_same(actual, expected):
    assert tf.nest.map_structure(type, actual) == tf.nest.map_structure(type, expected)
    assert_close(parts(actual), parts(expected))


@pytest.mark.parametrize("save", [save_case, save_case_in_tf1])
@pytest.mark.parametrize("name", CASES)
def test_as_the_signature_that_tensorflow_loads(name, save, tmp_path):
    path, arguments = save(name, tmp_path / "model"), CASES[name][2]
    loaded, f = tf.saved_model.load(str(path)), tf2hlo.load(path, backend="interpreter")
    by_parts = dict(zip((port.name for port in f.inputs), parts(arguments), strict=True))
    expected = loaded.signatures["serving_default"](**by_parts)
    assert_same(f(**by_parts), expected)
    whole = f(*arguments) if len(arguments) == 1 else f(**dict(zip("ab", arguments, strict=True)))
    assert_same(whole, expected)


def test_choosing_and_misuse(tmp_path):
    path = save_case("nested", tmp_path / "model")
    f = tf2hlo.load(path, outputs=["y", "y.values.row_splits"])
    assert_same(f(NESTED), [NESTED * 2, NESTED.values.row_splits])
    assert_same(tf.function(f)(NESTED[1:]), f(NESTED[1:]))
    for arguments, keywords, cause in [
        ([IDS], {}, "'x' is a RaggedTensorSpec"),
        ([NESTED], {"x_1": [0]}, "'x_1' is given twice"),
        ([NESTED, NESTED], {}, r"takes \['x'\]"),
        ([], {"x": [[1.0, 2.0]], "x_1": IDS, "x_2": [0]}, "'x_1' is dense"),
    ]:
        with pytest.raises(TypeError, match=cause):
            f(*arguments, **keywords)
    with pytest.raises(ModelError, match="has the parts a_indices, a_values"):
        tf2hlo.load(save_case_in_tf1("product", tmp_path / "old"), {"a": "f32[?,7]"})


def test_a_keras_model_with_a_sparse_output(tmp_path):
    x = tf_keras.Input((), dtype=tf.int32)
    layer = tf_keras.layers.CategoryEncoding(7, "one_hot", sparse=True)
    model = tf_keras.Model(x, {"codes": layer(x), "twice": x * 2})
    model.save(path := tmp_path / "model.keras")
    given = np.int32([3, 0, 6])
    assert_same(tf2hlo.load(path, fallback=True)(given), model(given))
