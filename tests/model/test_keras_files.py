"""Files of Keras 3 and of Keras 2."""

import h5py
import keras
import pytest
import tensorflow as tf
import tf_keras
from keras.src.saving.serialization_lib import SafeModeScope, in_safe_mode
from tf_keras.src.saving.serialization_lib import SafeModeScope as OldSafeModeScope

import tf2hlo
from tests.model.graphs import assert_close, random
from tf2hlo import ModelError

X = random(2, 20)
EITHER = pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_keras_files(name, tmp_path):
    layers = keras.layers
    a, b = keras.Input((20,), name="second"), keras.Input((4,), name="first")
    y = layers.Dropout(0.5)(layers.BatchNormalization()(layers.Dense(4)(a)))
    both = keras.Model([a, b], [layers.Add()([y, b]), y])
    both.save(path := tmp_path / name)
    assert_close(tf2hlo.load(path)(X, first=X[:, :4]), both([X, X[:, :4]]))

    single = keras.Sequential([keras.Input((None, 20)), layers.GRU(3)])
    single.save(path)
    assert_close(tf2hlo.load(path)(X[None]), single(X[None]))

    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ModelError, match="truncated"):
        tf2hlo.load(path)


@pytest.mark.parametrize("name", ["model.keras", "model.h5", "hdf5_by_the_new_suffix"])
def test_a_file_of_keras_2_keeps_its_meaning(name, tmp_path):
    layers, x = tf_keras.layers, tf_keras.Input((4, 5), name="x")
    y = layers.DepthwiseConv1D(2)(layers.RandomFlip()(x)[:, 1:] / 2 - 1)
    y = layers.SimpleRNN(3, "hard_sigmoid")(y)  # Keras 3 gives that name another slope.
    inner = tf_keras.Sequential([layers.Dense(3, input_shape=[3])])
    model = tf_keras.Model({"x": x}, {"y": tf.concat([inner(y), y], 1)})
    if "." in name:
        model.save(path := tmp_path / name)
    else:
        model.save(tmp_path / "model.h5")
        path = (tmp_path / "model.h5").rename(tmp_path / "model.keras")
    given = {"x": X.reshape(2, 4, 5)}
    assert_close(tf2hlo.load(path, backend="interpreter")(**given), model(given, training=False))


@EITHER
@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_code_in_a_file_does_not_run(library, name, tmp_path, capsys):
    layer = library.layers.Lambda(lambda x: print("ran") or x)
    library.Sequential([library.Input((2,)), layer]).save(tmp_path / name)
    capsys.readouterr()
    for is_safe in (None, False):  # `enable_unsafe_deserialization` sets the second for good.
        with SafeModeScope(is_safe), OldSafeModeScope(is_safe):
            with pytest.raises(ModelError, match="holds code"):
                tf2hlo.load(tmp_path / name)
            assert in_safe_mode() is is_safe
    assert "ran" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"math.abs"', '"print"', r"holds code \(tf.print"),
        ('"class_name": "TFOpLambda"', '"class_name": "ClassMethod"', r"holds code \(ClassMethod"),
        (
            '"class_name": "TFOpLambda"',
            '"module": "this", "class_name": "Zen"',
            "needs the code of 'Zen'",
        ),
        ('"function": "math.abs"', '"node_def": {"op": "PrintV2"}', r"holds code \(PrintV2"),
    ],
)
def test_keras_2_may_call_only_pure_ops(old, new, cause, tmp_path):
    x = tf_keras.Input((2,))
    tf_keras.Model(x, tf.abs(x)).save(path := tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"].replace(old, new)
    with pytest.raises(ModelError, match=cause):
        tf2hlo.load(path)


def test_weights_alone_are_no_model(tmp_path):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.save_weights(tmp_path / "model.weights.h5")
    with pytest.raises(ModelError, match="weights, but no model"):
        tf2hlo.load(tmp_path / "model.weights.h5")
