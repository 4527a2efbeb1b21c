"""What Keras and tf_keras trace only where they see a GPU. The oracle is the same on the CPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.src.utils import tf_utils

import tf2hlo
from tests.gpu.tf_device.cuda_kernels import all_on_the_cpu
from tests.gpu.tf_device.tensors import close
from tests.jit.test_generation import PROMPT, language_model
from tests.kernels.array_inputs import wave
from tests.kernels.harness import traced_ops
from tf2hlo.graph import from_concrete_function

pytestmark = pytest.mark.usefixtures("without_cuda_kernels")
DEVICES = {"auto": "GPU", "cpu": "CPU"}
X = wave(6, 4, 5) * (np.arange(4)[:, None] < np.int32([4, 1, 3, 4, 2, 4])[:, None, None])
IMAGES, Y = wave(6, 5, 6, 2), wave(6, 3)


@pytest.fixture(autouse=True)
def exact_products():
    tf.config.experimental.enable_tensor_float_32_execution(False)
    yield
    tf.config.experimental.enable_tensor_float_32_execution(True)


@pytest.fixture(autouse=True)
def xla_in_tf_keras(monkeypatch):
    """It would ask for XLA on a real GPU, but never does on a pluggable one."""
    monkeypatch.setattr(tf_utils, "can_jit_compile", lambda warn=False: True)


def model_of(library, *layers, shape=X.shape[1:]):
    model = library.Sequential([library.Input(shape), *layers])
    model.set_weights([wave(*x.shape) / 2 + ("variance" in x.name) for x in model.weights])
    return model


def recurrent(kind, **options):
    return model_of(keras, keras.layers.Masking(), getattr(keras.layers, kind)(3, **options))


def gradients(function, variables):
    with tf.GradientTape() as tape:
        y = function(X)
    return [y, *tape.gradient(y, variables)]


def all_close(got, want):
    for x, y in zip(got, want, strict=True):
        close(x, y)


@pytest.mark.parametrize("backend", DEVICES)
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_a_recurrent_layer_and_its_gradient(kind, backend):
    with all_on_the_cpu():
        plain = recurrent(kind, use_cudnn=False)
        want = gradients(plain, plain.trainable_variables)
    model = recurrent(kind)
    assert "GPU" in model.weights[0].value.device
    compiled = tf2hlo.jit_compile(lambda x: model(x), backend=backend)
    all_close(got := gradients(compiled, model.trainable_variables), want)
    assert DEVICES[backend] in got[0].backing_device
    graph = from_concrete_function(compiled.tf_function.get_concrete_function(X))
    assert "CudnnRNNV3" in traced_ops(graph)


@pytest.mark.parametrize("backend", DEVICES)
@pytest.mark.parametrize(("kind", "name"), [("LSTM", "model.keras"), ("GRU", "exported")])
def test_a_recurrent_model_loads(kind, name, backend, tmp_path):
    model, path = recurrent(kind), tmp_path / name
    model.save(path) if path.suffix else model.export(path, verbose=False)
    loaded = tf2hlo.load(path, backend=backend)
    with all_on_the_cpu():
        want = recurrent(kind, use_cudnn=False)(X)
    (got,) = tf.nest.flatten(loaded(X))
    close(got, want)
    assert DEVICES[backend] in got.backing_device
    assert "CudnnRNNV3" in loaded.explain(X)


def fitted(model, optimizer, x=X, **options):
    """The losses, the predictions and the weights. The last batch is short."""
    model.compile(optimizer, "mse", **options)
    history = model.fit(x, Y, batch_size=4, epochs=2, shuffle=False, verbose=0).history
    return [history["loss"], model.predict(x, verbose=0), *model.get_weights()]


@pytest.mark.parametrize("how", ["jit_compile_model", "replace_xla"])
def test_fit_of_an_lstm(how, used_backends):
    with all_on_the_cpu():
        want = fitted(recurrent("LSTM", use_cudnn=False), "sgd", jit_compile=False)
    if how == "replace_xla":
        with tf2hlo.replace_xla():
            got = fitted(recurrent("LSTM"), "sgd")
    else:
        got = fitted(tf2hlo.jit_compile_model(recurrent("LSTM")), "sgd")
    all_close(got, want)
    assert used_backends == {"gpu"}


def test_fit_in_tf_keras(used_backends):
    """Its LSTM comes with a twin for cuDNN, and its optimizer asks for XLA."""

    def build():
        return model_of(tf_keras, tf_keras.layers.Masking(), tf_keras.layers.LSTM(3))

    with all_on_the_cpu():
        want = fitted(build(), tf_keras.optimizers.SGD(jit_compile=False))
    optimizer = tf_keras.optimizers.SGD()
    all_close(fitted(tf2hlo.jit_compile_model(build()), optimizer), want)
    assert optimizer.jit_compile
    assert used_backends == {"gpu"}


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
def test_channels_first(library, used_backends):
    """Without a GPU, both transpose around most of these ops. With one, Keras asks for XLA."""

    def build(order):
        layers, own = library.layers, {"data_format": order}
        return model_of(
            library,
            layers.Permute((1, 2, 3) if order == "channels_last" else (3, 1, 2)),
            layers.Conv2D(4, 2, use_bias=False, **own),
            layers.BatchNormalization(3 if order == "channels_last" else 1),
            layers.DepthwiseConv2D(2, padding="same", activation="tanh", **own),
            layers.MaxPooling2D(2, 1, **own),
            layers.SeparableConv2D(2, 2, **own),
            layers.Conv2DTranspose(3, 2, **own),
            layers.AveragePooling2D(2, **own),
            layers.GlobalAveragePooling2D(**own),
            shape=IMAGES.shape[1:],
        )

    with all_on_the_cpu():
        sgd = library.optimizers.SGD(**{"jit_compile": False} if library is tf_keras else {})
        want = fitted(build("channels_last"), sgd, IMAGES, jit_compile=False)
    with tf2hlo.replace_xla():
        asking = {"jit_compile": True} if library is tf_keras else {}
        model = build("channels_first")
        all_close(fitted(model, library.optimizers.SGD(), IMAGES, **asking), want)
        assert model.jit_compile
    assert used_backends == {"gpu"}


def test_generation(used_backends):
    def build():
        model = language_model()
        model.compile(sampler="greedy")
        return model

    with all_on_the_cpu():
        want = tf.function(build().generate_step)(PROMPT)["token_ids"]
    model = tf2hlo.jit_compile_model(build())
    np.testing.assert_array_equal(model.generate(PROMPT, stop_token_ids=None)["token_ids"], want)
    assert used_backends == {"gpu"}
