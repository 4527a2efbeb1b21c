"""A module that calls compiled functions is saved, and runs in another process."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tf2hlo
from tests.jit.agreement import wave
from tf2hlo.jit import calling
from tf2hlo.jit.runtime.stored import FORMAT_VERSION
from tf2hlo.xla.cpu.machine.target import supported_targets

USE = """
def use(module):
    x = lambda rows: tf.reshape(tf.sin(tf.range(rows * 4.0)), [rows, 4])
    seen = [module.predict(x(rows)) for rows in (0, 1, 33)]
    seen += [module.learn(x(5)), module.learn(x(2)), module.weights, module.steps]
    seen += [module.remember(x(2)), module.remember(x(1)), module.memory]
    seen = [value.numpy().tolist() for value in seen]
    module.weights.assign(tf.ones([4, 3]))
    return [*seen, *(f(x(3)).numpy().tolist() for f in (module.predict, module.positive))]
"""
LOAD = f"""
import json, sys
import tensorflow as tf
import tf2hlo
{USE}
tf.load_op_library(tf2hlo.op_library_path())
module = tf.saved_model.load(sys.argv[1])
seen = use(module)
served = module.signatures["serving_default"](x=tf.ones([2, 4]))["output_0"]
print(json.dumps([*seen, served.numpy().tolist()]))
"""
ROWS = [tf.TensorSpec([None, 4])]


class Module(tf.Module):
    def __init__(self, compile):
        self.weights, self.steps = tf.Variable(wave(4, 3)), tf.Variable(0)
        forward, step = compile(self._forward), compile(self._step)
        self.memory = tf.Variable(wave(0, 4), shape=[None, 4])
        append = compile(lambda x: self.memory.assign(tf.concat([self.memory, x], 0))[0])
        self.remember = tf.function(lambda x: append(x), input_signature=ROWS)
        select = compile(lambda x: tf.boolean_mask(x, x > 0))
        self.predict = tf.function(lambda x: forward(x) + 1, input_signature=ROWS)
        self.learn = tf.function(lambda x: step(x), input_signature=ROWS)
        self.positive = tf.function(lambda x: select(x), input_signature=ROWS)

    def _forward(self, x):
        return tf.tanh(x @ self.weights)

    def _step(self, x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(self._forward(x) ** 2)
        self.weights.assign_sub(0.1 * tape.gradient(loss, self.weights))
        self.steps.assign_add(1)
        return loss


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    module, path = Module(tf2hlo.jit_compile), tmp_path_factory.mktemp("saved")
    module.predict(wave(2, 4))  # So that this process has compiled it for its own CPU.
    tf.saved_model.save(module, str(path), signatures=module.predict)
    return path


def test_it_runs_on_another_cpu_level_with_any_batch_and_live_variables(folder):
    environment = {**os.environ, "TF2HLO_CPU_TARGET": list(supported_targets())[-1]}
    command = sys.executable, "-c", LOAD, folder
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    exec(USE, names := {"tf": tf})
    plain = Module(lambda f: f)
    expected = [*names["use"](plain), plain.predict(tf.ones([2, 4])).numpy().tolist()]
    for got, want in zip(json.loads(done.stdout), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, strict=True)


def test_what_is_stored_is_versioned_hlo(folder):
    (meta,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    nodes = [node for function in meta.graph_def.library.function for node in function.node_def]
    programs = [node.attr["program"].s for node in nodes if node.op.endswith("Tf2hloCall")]
    assert len(programs) >= 3
    for header, _, text in (program.partition(b"\n") for program in programs):
        assert json.loads(header)["version"] == FORMAT_VERSION
        assert text.startswith(b"HloModule")


def test_a_loaded_module_can_be_saved_again_and_compiled(folder, tmp_path):
    loaded = tf.saved_model.load(str(folder))
    tf.saved_model.save(loaded, str(tmp_path), loaded.signatures)
    again, want = tf.saved_model.load(str(tmp_path)), Module(lambda f: f).predict(wave(3, 4))
    np.testing.assert_allclose(again.predict(wave(3, 4)), want, rtol=1e-5)
    np.testing.assert_allclose(tf2hlo.load(tmp_path)(x=wave(3, 4))["output_0"], want, rtol=1e-5)


@pytest.mark.parametrize("reader", ["tensorflow", "tf2hlo"])
def test_asking_for_its_gradient_is_an_error(folder, reader, monkeypatch):
    monkeypatch.setattr(calling, "_origins", {})  # As in another process.
    module = tf.saved_model.load(str(folder))
    f = module.signatures["serving_default"] if reader == "tensorflow" else tf2hlo.load(folder)
    with pytest.raises(LookupError, match="has no gradient"), tf.GradientTape() as tape:
        tape.watch(x := wave(2, 4))
        tape.gradient(f(x=x)["output_0"], x)
