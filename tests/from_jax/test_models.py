"""Whole models from JAX agree with it: as SavedModels, as StableHLO and as XLA's dumps."""

import functools

import jax
import pytest
import tensorflow as tf
from jax.experimental import jax2tf

import tf2hlo
from tests.from_jax.models import MODELS
from tests.from_jax.routes import ROUTES, assert_agree, exported

TOLERANCE = 1e-5
BATCHES = (3, 1, 6)


@functools.cache
def built(name):
    fn, weights, inputs = MODELS[name]()
    batches = list(map(inputs, BATCHES))
    whole = functools.partial(fn, list(map(jax.numpy.asarray, weights)))
    return fn, weights, whole, [(x, jax.jit(whole)(x)) for x in batches]


def saved_model(name, path):
    fn, weights, _, ((x, _), *_) = built(name)
    module = tf.Module()
    module.weights = list(map(tf.Variable, weights))
    converted = jax2tf.convert(fn, polymorphic_shapes=[None, "b, ..."], with_gradient=False)

    @tf.function(input_signature=[tf.TensorSpec([None, *x.shape[1:]], x.dtype)], autograph=False)
    def serve(x):
        return {f"y{i}": y for i, y in enumerate(tf.nest.flatten(converted(module.weights, x)))}

    tf.saved_model.save(module, path, serve)


def bytecode(name, path):
    _, _, whole, ((x, _), *_) = built(name)
    path.write_bytes(exported(whole, [x], "b, ...").mlir_module_serialized)


def text(name, path):
    _, _, whole, ((x, _), *_) = built(name)
    path.write_text(exported(whole, [x], "b, ...").mlir_module())


def cases(forms, quick):
    slow = [pytest.mark.slow]
    pairs = ((name, form) for name in MODELS for form in forms)
    return [pytest.param(*pair, marks=[] if pair in quick else slow) for pair in pairs]


@pytest.mark.parametrize(
    ("name", "write"),
    cases([saved_model, bytecode, text], [("transformer", saved_model), ("lstm", bytecode)]),
)
def test_one_compilation_serves_each_batch(name, write, tmp_path):
    write(name, tmp_path / "model")
    loaded = tf2hlo.load(tmp_path / "model")
    for x, expected in built(name)[-1]:
        assert_agree(loaded(x), expected, TOLERANCE)
    assert loaded.cache_info().compilations == 1


@pytest.mark.parametrize(
    ("name", "dump"), cases(["hlo", "optimised", "proto"], [("residual_network", "optimised")])
)
def test_dump(name, dump, tmp_path):
    _, _, whole, ((x, expected), *_) = built(name)
    (tmp_path / "dump").write_bytes(ROUTES[dump](whole, [x], None))
    assert_agree(tf2hlo.load(tmp_path / "dump")(x), expected, TOLERANCE)
