"""What surrounds a module from JAX: gradients, calls back into TF, the command, and errors."""

import functools
import os
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from jax.experimental import jax2tf

import tf2hlo
from tests.from_jax.routes import assert_agree, compiled, exported, lowered
from tf2hlo import cli, xla
from tf2hlo.model import ModelError

X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(4, 3)
ROWS = tf.TensorSpec([None, 3])


def energy(x):
    return jnp.sum(jnp.tanh(x @ x.T) ** 2)


@pytest.mark.parametrize("is_inside", [True, False])
def test_gradient(is_inside):
    converted = jax2tf.convert(energy, polymorphic_shapes=["b, _"])
    forward = converted if is_inside else tf2hlo.jit_compile(converted, autograph=False)

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = forward(x)
        return tape.gradient(y, x)

    run = (
        tf2hlo.jit_compile(gradient, autograph=False, input_signature=[ROWS])
        if is_inside
        else gradient
    )
    assert_agree(run(tf.constant(X)), jax.grad(energy)(X), 1e-5)


@pytest.mark.parametrize("ordered", [False, True])
def test_call_into_the_graph_from_a_saved_loop(ordered, tmp_path):
    def fn(x):
        result = jax.ShapeDtypeStruct(x.shape, x.dtype)
        options = {"call_tf_graph": True, "output_shape_dtype": result, "ordered": ordered}
        step = jax2tf.call_tf(lambda y: tf.math.cumsum(y) / 2, **options)
        return jax.lax.fori_loop(0, 2, lambda _, y: step(y), x)

    module = tf.Module()
    converted = jax2tf.convert(fn, polymorphic_shapes=["b, _"], with_gradient=False)
    tf.saved_model.save(module, tmp_path, tf.function(converted, [ROWS], autograph=False))
    assert_agree(tf2hlo.load(tmp_path)(X), X.cumsum(0).cumsum(0) / 4)


@pytest.mark.parametrize("platforms", [("tpu", "cuda", "cpu"), ("tpu", "cuda")])
def test_several_platforms(platforms):
    def fn(x):
        sign = jax.lax.platform_dependent(cpu=lambda: 1.0, cuda=lambda: -1.0, tpu=lambda: 0.0)
        return sign * jnp.linalg.cholesky(x.T @ x + jnp.eye(3))

    expected = fn(X) * (1 if "cpu" in platforms else -1)
    converted = jax2tf.convert(fn, native_serialization_platforms=platforms)
    assert_agree(tf2hlo.jit_compile(converted, autograph=False)(X), expected)
    data = bytes(exported(fn, [X], platforms=platforms).serialize())
    assert_agree(compiled(data, "interpreter")(X), expected)


def test_shape_assertion_names_the_node_and_the_sizes():
    converted = jax2tf.convert(lambda x: x.reshape(2, -1), polymorphic_shapes=["2*b, _"])
    run = tf2hlo.jit_compile(converted, autograph=False, input_signature=[ROWS])
    assert_agree(run(X), X.reshape(2, -1))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"XlaCallModule.* remainder 1 "):
        run(X[:3])


def test_running_total_is_a_scan():
    executable = compiled(exported(jnp.cumsum, [X], "b, _").mlir_module_serialized)
    ones = np.ones((1_000_000, 3), np.float32)  # As windows, this would take hours.
    assert_agree(executable(ones), ones.cumsum())


def test_command(tmp_path, capsys):
    (tmp_path / "f.bin").write_bytes(exported(energy, [X], "b, _").serialize())
    assert not cli.main(["check", str(tmp_path / "f.bin"), "--input", "arg0=f32[4,3]"])


def with_callback(x):
    return jax.pure_callback(np.sin, x, x)


def main(body):
    return f"func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{\n{body}\n}}".encode()


RETURN = "return %y : tensor<2xf32>"
BAD_FILES = {
    "line 2: custom op 'stablehlo.sin' is unknown": lambda: main("%y = stablehlo.sin %x"),
    "line 2: use of undeclared SSA value": lambda: main(RETURN),
    "line 1: ": lambda: b"not MLIR",
    "no function named main": lambda: b"module {}",
    "arith.negf at line 2: this op is not supported": lambda: main(
        f"%y = arith.negf %x : tensor<2xf32>\n{RETURN}"
    ),
    "calls are nested": lambda: main(
        f"%y = call @main(%x) : (tensor<2xf32>) -> tensor<2xf32>\n{RETURN}"
    ),
    "since it calls Python": lambda: lowered(with_callback, [X]).as_text().encode(),
    "damaged": lambda: exported(energy, [X]).mlir_module_serialized[:-40],
    "JAX cannot read this export": lambda: exported(energy, [X]).serialize()[:200],
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file(cause, tmp_path):
    (tmp_path / "f.mlir").write_bytes(BAD_FILES[cause]())
    with pytest.raises(ModelError, match=f"f.mlir: .*{re.escape(cause)}"):
        tf2hlo.load(tmp_path / "f.mlir")


def test_without_jax_only_fixed_shapes_compile(monkeypatch):
    def fn(x, unused):
        return x, jnp.ones(2), jnp.linalg.cholesky(x.T @ x + jnp.eye(3))

    platforms = {"native_serialization_platforms": ["tpu", "cuda"]}
    converted = jax2tf.convert(fn, polymorphic_shapes=["b, _", None], **platforms)
    traced = tf.function(converted, [ROWS, tf.TensorSpec([])], autograph=False)
    traced, expected = traced.get_concrete_function(), fn(X, 0)
    data = exported(energy, [X]).mlir_module_serialized
    remedy = re.escape("pip install jax")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "jax", None)
        call = functools.partial(tf2hlo.jit_compile, lambda x: traced(x, tf.constant(0.0)))
        results = call(autograph=False)(X)
        with pytest.raises(tf.errors.UnimplementedError, match=remedy):
            call(autograph=False, input_signature=[ROWS])(X)
        with pytest.raises(xla.HloError, match=remedy):
            compiled(data)
    assert_agree(results, expected)


KERAS_ON_JAX = """
import sys, keras, numpy as np
from keras import layers
model = keras.Sequential([
    keras.Input([9], dtype="int32"), layers.Embedding(20, 8), layers.Conv1D(8, 3),
    layers.BatchNormalization(), layers.GRU(6), layers.Dropout(0.5), layers.Dense(3, "softmax"),
])
x = np.arange(45, dtype="int32").reshape(5, 9) % 20
np.savez(sys.argv[1] + "/data", x=x, y=model(x))
model.export(sys.argv[1] + "/model", verbose=False)
"""


@pytest.mark.slow
def test_keras_on_jax(tmp_path):
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    subprocess.run([sys.executable, "-c", KERAS_ON_JAX, tmp_path], env=environment, check=True)
    data = np.load(tmp_path / "data.npz")
    assert_agree(tf2hlo.load(tmp_path / "model")(data["x"]), data["y"])
