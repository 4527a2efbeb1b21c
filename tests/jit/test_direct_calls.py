"""Eager calls that skip TF's dispatch, and those that must not."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

import tf2hlo
from tests.jit.agreement import assert_same, wave
from tf2hlo.jit.runtime.threads import with_threads
from tf2hlo.tf_internals import eager
from tf2hlo.tf_internals.version import is_tested
from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.options import CompilerOptions

pytestmark = pytest.mark.skipif(not is_tested(), reason="every call of this TF goes to the op")


@pytest.fixture
def op_calls(monkeypatch):
    calls, run_op = [], eager.run_op
    monkeypatch.setattr(eager, "run_op", lambda *args: (calls.append(args), run_op(*args))[1])
    return calls


@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (70_000, 2), (2,) * 7])
@pytest.mark.parametrize("dtype", [tf.float32, tf.int64, tf.bfloat16, tf.complex128])
def test_a_variable_of_any_shape_is_read_and_updated(shape, dtype, op_calls):
    x = tf.cast(tf.reshape(tf.range(np.prod(shape, dtype=int)) % 5, shape), dtype)
    total, weight = tf.Variable(x + x), tf.Variable(x)
    f = tf2hlo.jit_compile(lambda x: total.assign_add(x * weight))
    for _ in range(2):
        f(x)
    op_calls.clear()
    weight.assign(-x)
    for got in (f(x), total):
        np.testing.assert_array_equal(got.numpy(), (x * x + x + x).numpy(), strict=True)
    assert not op_calls


def test_an_update_leaves_a_tensor_that_shares_the_buffer_alone():
    total = tf.Variable(tf.zeros([100]))
    add, seen = tf2hlo.jit_compile(lambda: total.assign_add(tf.ones([100]))), []
    for _ in range(6):
        seen.append(total.read_value())
        add(), add()
    assert [float(x[0]) for x in seen] == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3),
        np.arange(6.0).reshape(3, 2).T,
        np.arange(12.0).reshape(2, 6)[:, ::2],
        np.frombuffer(b"\0" + np.arange(6.0).tobytes(), offset=1).reshape(2, 3),
        np.broadcast_to(np.float32(2), (2, 3)),
        np.zeros((0, 3), np.int8),
        np.array(3.0),
    ],
)
def test_a_numpy_array_in_any_layout(array):
    f = tf2hlo.jit_compile(lambda x: (x, x + x))
    for _ in range(3):
        assert_same(f(array), (array, array + array))


def test_a_result_does_not_follow_later_changes_to_an_array():
    f, array = tf2hlo.jit_compile(lambda x: x), np.zeros(100, "f4")
    results = [f(array) for _ in range(3)]
    array += 1
    assert not np.any(results)


def test_an_error_has_its_class_and_its_node(op_calls):
    f = tf2hlo.jit_compile(lambda i: tf.gather(wave(3), i, name="lookup"))
    with pytest.raises(tf.errors.InvalidArgumentError, match="lookup"):
        f(tf.constant(7))
    assert not op_calls


def test_denormals_are_flushed_as_in_the_op_and_only_during_the_call():
    tiny = np.full(20, 1e-30, "f4")
    f = tf2hlo.jit_compile(lambda x: x * 1e-10)
    assert_same(f(tiny), tf.function(f)(tiny), rtol=0, atol=0)
    assert np.all(tiny * np.float32(1e-10) > 0)


def test_a_call_waits_for_asynchronous_ops():
    weight, large = tf.Variable(0.0), tf.ones([1500, 1500])
    read = tf2hlo.jit_compile(lambda: weight + 0)
    read(), read()
    with context.execution_mode(context.ASYNC):
        weight.assign(tf.reduce_max(large @ large))
        seen = read()
    assert seen == 1500


def test_the_profiler_sees_the_op(op_calls, tmp_path):
    f, x = tf2hlo.jit_compile(tf.sin), wave(3)
    f(x), f(x)
    with tf.profiler.experimental.Profile(str(tmp_path)):
        f(x)
    assert len(op_calls) == 1


ON_ANOTHER_CPU = """
import tensorflow as tf, tf2hlo
cpu, = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
f = tf2hlo.jit_compile(lambda x: x + 1, backend="cpu")
f(tf.constant(1)), f(tf.constant(1))
with tf.device("CPU:1"):
    print(f(tf.constant(1)).device[-5:])
"""


@pytest.mark.slow
def test_a_device_scope_is_followed():
    assert subprocess.check_output([sys.executable, "-c", ON_ANOTHER_CPU], text=True) == "CPU:1\n"


@pytest.mark.parametrize(
    ("configured", "environment", "threads"),
    [(0, "", 0), (0, "3", 3), (0, " 3 ", 3), (2, "3", 2), (0, "99", 8), (99, "", 8), (0, "x", 0)],
)
def test_the_threads_follow_tensorflows_settings(configured, environment, threads, monkeypatch):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", environment)
    monkeypatch.setattr(tf.config.threading, "get_intra_op_parallelism_threads", lambda: configured)
    monkeypatch.setattr(native, "default_threads", lambda: 8)
    assert with_threads(CompilerOptions()).threads == threads
