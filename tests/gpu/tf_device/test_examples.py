"""The examples where TF sees a GPU. The emulator is slow, so the long ones are cut short."""

import contextlib
import runpy
import sys
from unittest import mock

import keras
import pytest
import tensorflow as tf

import tf2hlo
from tests.test_examples import PROMISES, ROOT, RUN_ELSEWHERE
from tf2hlo.kernels import registry

pytestmark = pytest.mark.usefixtures("without_cuda_kernels")
SHORTER = {
    "custom_kernel.py": {},
    "demo.py": {"IMAGE": (8, 8, 3), "ROUNDS": 1, "SECONDS_PER_ROUND": 1e-3},
    "dynamic_sizes.py": {},
    "keras_fit.py": {},
    "load_op.py": {},
    "probability.py": {"DRAWS": 20},
    "training_loop.py": {"STEPS": 20},
}

LEFT_OUT = {
    "call_from_c.c": "it needs no TensorFlow",
    "generate_text.py": "its model is too large, and test_keras.py generates with a small one",
    "two_workers.py": "its workers hide the GPUs",
}


def test_every_example_is_accounted_for():
    assert {*SHORTER, *LEFT_OUT} == {*PROMISES, *RUN_ELSEWHERE}


def tiny_network(input_shape, **options):
    layers = keras.layers
    stack = layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(), layers.Flatten()
    return keras.Sequential([keras.Input(input_shape), *stack, layers.Dense(5)])


@pytest.mark.parametrize("name", SHORTER)
def test_example(name, capsys, monkeypatch, used_backends):
    monkeypatch.setattr(sys, "argv", [name])
    monkeypatch.setattr(keras.applications, "MobileNetV2", tiny_network)
    # The demo also runs XLA, which has no compiler for this device.
    for_xla = tf2hlo.replace_xla() if name == "demo.py" else contextlib.nullcontext()
    with for_xla, mock.patch.dict(registry._added):
        if main := runpy.run_path(str(ROOT / "examples" / name)).get("main"):
            main.__globals__.update(SHORTER[name])
            main()
    tf.random.set_seed(None)
    assert PROMISES.get(name, "agrees with TensorFlow") in capsys.readouterr().out
    assert used_backends == (set() if name == "load_op.py" else {"gpu"})  # Its op is for a CPU.
