"""`jit_compile_model` beside plain Keras, from equal seeds."""

import copy
import functools
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.jit import models
from tests.jit.agreement import assert_same


def loss_scaled(learning_rate):
    inner = keras.optimizers.Adam(learning_rate)
    return keras.optimizers.LossScaleOptimizer(inner, dynamic_growth_steps=3)


def one_for_each_variable(learning_rate):
    others, biases = keras.optimizers.Adam(learning_rate), keras.optimizers.SGD(learning_rate)
    return keras.optimizers.MultiOptimizer(lambda v: biases if v.name == "bias" else others)


WRAPPERS = {"LossScaleOptimizer": loss_scaled, "MultiOptimizer": one_for_each_variable}
OPTIMIZERS = [
    WRAPPERS.get(name, kind)
    for name, kind in sorted(vars(keras.optimizers).items())
    if isinstance(kind, type) and issubclass(kind, keras.Optimizer) and kind is not keras.Optimizer
]


@pytest.fixture(autouse=True)
def _restore_global_state():
    yield
    keras.config.set_dtype_policy("float32")
    tf.random.set_seed(None)


def prepared(build, compiled, optimizer=keras.optimizers.Adam, **options):
    keras.utils.set_random_seed(0)
    model = build()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer(), loss, metrics=["accuracy"], **options)
    return tf2hlo.jit_compile_model(model) if compiled else model


def assert_follows_keras(scenario, tolerance=1e-3):
    got, want = (tf.nest.map_structure(np.float64, scenario(x)) for x in (True, False))
    assert_same(got, want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "build",
    [
        models.cnn,
        functools.partial(models.masked_rnn, keras.layers.GRU),
        functools.partial(models.masked_rnn, keras.layers.LSTM),
        models.transformer,
    ],
    ids=["cnn", "gru", "lstm", "transformer"],
)
def test_three_epochs_follow_keras(build):
    def scenario(compiled):
        model = prepared(build, compiled, lambda: keras.optimizers.SGD(0.1, momentum=0.9))
        history = model.fit(*models.examples_for(model, 24), batch_size=8, epochs=3, verbose=0)
        assert not compiled or model.train_step.cache_info().compilations == 1
        return history.history, model.get_weights()

    assert_follows_keras(scenario)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_optimizers_agree_for_ten_steps(optimizer):
    def build():
        flat = [keras.layers.Embedding(models.WORDS, 2), keras.layers.Flatten()]
        return keras.Sequential([keras.Input((2,), dtype="int32"), *flat, keras.layers.Dense(3)])

    def scenario(compiled):
        model = prepared(build, compiled, lambda: optimizer(learning_rate=0.01))
        batch = models.examples_for(model, 4)
        return [model.train_on_batch(*batch) for _ in range(10)], model.get_weights()

    assert_follows_keras(scenario, tolerance=1e-5)


@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_weights_callbacks_validation_and_a_short_last_batch(steps_per_execution):
    def scenario(compiled):
        options = {"steps_per_execution": steps_per_execution, "weighted_metrics": ["accuracy"]}
        model = prepared(models.mlp, compiled, **options)
        x, y = models.examples_for(model, 21)
        schedule = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 / (epoch + 1))
        history = model.fit(
            x,
            y,
            sample_weight=np.linspace(0, 2, 21),
            batch_size=8,
            epochs=2,
            validation_data=(x, y),
            callbacks=[schedule],
            verbose=0,
        )
        return history.history, model.predict(x, batch_size=8, verbose=0)

    assert_follows_keras(scenario)


def test_batch_sizes_stop_compiling_once_keras_gives_none():
    model = prepared(models.mlp, compiled=True)
    for rows in (2, 3):
        model.train_on_batch(*models.examples_for(model, rows))
    before = model.train_step.cache_info().compilations
    for rows in (1, 4, 9):
        model.train_on_batch(*models.examples_for(model, rows))
    assert model.train_step.cache_info().compilations == before <= 2


@pytest.mark.parametrize(
    ("policy", "tolerance"), [("mixed_float16", 2**-8), ("mixed_bfloat16", 2**-5)]
)
def test_mixed_precision(policy, tolerance):
    """The tolerance is four units in the last place of the narrow type."""

    def scenario(compiled):
        keras.config.set_dtype_policy(policy)
        model = prepared(models.cnn, compiled, lambda: keras.optimizers.SGD(0.1))
        x, y = models.examples_for(model, 16)
        return model.fit(x, y, batch_size=8, epochs=2, verbose=0).history[
            "loss"
        ], model.get_weights()

    assert_follows_keras(scenario, tolerance)


def test_compiling_again_is_seen():
    def scenario(compiled):
        model = prepared(models.mlp, compiled, jit_compile=compiled)
        batch = models.examples_for(model, 4)
        model.train_on_batch(*batch)
        model.layers[0].trainable = False
        model.compile(keras.optimizers.SGD(0.5), "sparse_categorical_crossentropy")
        loss = model.train_on_batch(*batch)
        assert not compiled or model.train_step.cache_info().compilations == 1
        return loss, model.get_weights()

    assert_follows_keras(scenario)


def test_saves_and_loads_as_a_plain_model(tmp_path):
    model = tf2hlo.jit_compile_model(prepared(models.mlp, compiled=True))
    x, y = models.examples_for(model, 4)
    model.train_on_batch(x, y)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for other in (loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert not hasattr(other.predict_step, "cache_info")
        assert_same(other.predict_on_batch(x), model.predict_on_batch(x))
    model.export(tmp_path / "exported", verbose=False)
    exported = tf.saved_model.load(tmp_path / "exported")
    assert_same(exported.serve(x).numpy(), model.predict_on_batch(x))


def test_a_model_that_is_neither_built_nor_compiled():
    model = tf2hlo.jit_compile_model(keras.Sequential([keras.layers.Dense(2)]))
    x = np.ones((3, 4), np.float32)
    assert_same(model.predict(x, verbose=0), model(x).numpy())
    assert model.predict_step.cache_info().compilations == 1


def test_only_models_are_taken():
    with pytest.raises(TypeError, match="Keras model"):
        tf2hlo.jit_compile_model(keras.layers.Dense(2))
