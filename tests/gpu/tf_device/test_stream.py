"""The op works in the order of TensorFlow's stream, and leaves the waiting to whoever reads."""

import contextlib
import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.gpu.tf_device.plugin import HAS_POOL, emulators, streams
from tests.gpu.tf_device.tensors import close, on, variable_on
from tf2hlo.xla.gpu.emulator import emulated_device
from tf2hlo.xla.gpu.runtime.structures import LaunchConfig

X = np.sin(np.arange(60, dtype=np.float32)).reshape(6, 10)


@contextlib.contextmanager
def counting_waits():
    gc.collect()  # Programs that die wait for their work.
    counters = {kind: emulators(f"{kind}_waits") for kind in ("device", "stream")}
    waits = {kind: -counter.value for kind, counter in counters.items()}
    yield waits
    for kind, counter in counters.items():
        waits[kind] += counter.value


def chain(x):
    """Several kernels, with temporaries and a constant."""
    for _ in range(3):
        x = tf.cumsum(x, 0) * X
    return x


def chained(x):
    for _ in range(3):
        x = x.cumsum(0) * X
    return x


def training_step(v):
    """Its variable is shared with earlier reads, so TensorFlow has the op copy it."""
    return tf2hlo.jit_compile(lambda x: v.assign_add(chain(x)) + 0 * tf.random.uniform(X.shape))


@pytest.mark.parametrize("in_graph", [False, True])
def test_no_call_waits(in_graph):
    v = variable_on("GPU", X)
    step = tf.function(training_step(v)) if in_graph else training_step(v)
    with counting_waits() as first:
        step(on("GPU", 0 * X))
    with counting_waits() as later:
        pairs = [(v.read_value(), step(on("GPU", X))) for _ in range(5)]
    assert (first["device"], later) == (0, {"device": 0, "stream": 0})
    for count, (before, after) in enumerate(pairs):
        close(before, X + count * chained(X))
        close(after, X + (count + 1) * chained(X))


def test_a_resize_and_a_snapshot_do_not_wait():
    with tf.device("GPU"):
        v = tf.Variable(on("GPU", X[:0]), shape=[None, 10])
    append = tf2hlo.jit_compile(lambda x: tf.reduce_sum(v.assign(tf.concat([v, x], 0))))
    x = on("GPU", X)
    with counting_waits() as waits, tf.GradientTape() as tape:
        tape.watch(x)
        totals = [append(x) for _ in range(3)]
    assert waits == {"device": 0, "stream": 0}
    close(totals[-1], 3 * X.sum())
    close(v.numpy(), np.tile(X, (3, 1)))


def test_checks_and_their_failures_wait_only_for_the_stream():
    v = variable_on("GPU", X)
    f = tf2hlo.jit_compile(lambda i: v.assign_add(tf.gather(v, i)[None] + 0 * v))
    with counting_waits() as waits:
        for _ in range(3):
            with pytest.raises(tf.errors.InvalidArgumentError, match="7"):
                f(on("GPU", 7))
        f(on("GPU", 1))
    assert waits["device"] == 0 < waits["stream"]
    close(v.numpy(), X + X[1])


def test_threads_alternate_between_the_streams_of_one_card():
    variables = [variable_on(f"GPU:{n}", 0 * X) for n in (0, 1)]
    steps = list(map(training_step, variables))
    with counting_waits() as waits, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: steps[n % 2](X), range(40)))
    assert waits["device"] == 0
    for v in variables:
        np.testing.assert_allclose(v.numpy(), 20 * chained(X), 1e-4, 1e-4)


def call_on(device, f):
    with tf.device(device):
        return f().numpy()


def test_a_random_stream_moves_between_devices():
    draws = []
    for devices in (["CPU"] * 6, ["GPU:0", "GPU:0", "CPU", "GPU:1", "GPU:0", "CPU"]):
        tf.random.set_seed(1)
        f = tf2hlo.jit_compile(lambda: tf.random.uniform([5], seed=2))
        draws.append([call_on(device, f) for device in devices])
    close(*draws)


@pytest.mark.skipif(not HAS_POOL, reason="only a pool gives equal calls equal addresses")
def test_equal_calls_replay_a_graph_on_tensorflows_stream(monkeypatch):
    queue, used = emulated_device().queue, []
    kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    real = kind(queue.cuGraphLaunch)
    spy = kind(lambda graph, stream: used.append(stream) or real(graph, stream))
    monkeypatch.setattr(queue, "cuGraphLaunch", ctypes.cast(spy, ctypes.c_void_p).value)
    f, x = tf2hlo.jit_compile(chain), on("GPU", X)
    for _ in range(5):
        close(f(x), chained(X))
    assert len(used) >= 3 and set(used) == {streams()[0]}


def test_work_on_another_stream_would_be_caught(monkeypatch):
    queue, kind = emulated_device().queue, ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)
    real = kind(queue.cuLaunchKernelEx)

    @kind
    def astray(config, *others):
        LaunchConfig.from_address(config).hStream = 0
        return real(config, *others)

    monkeypatch.setattr(queue, "cuLaunchKernelEx", ctypes.cast(astray, ctypes.c_void_p).value)
    assert not np.allclose(tf2hlo.jit_compile(lambda x: x + 7)(on("GPU", 3 * X)), 3 * X + 7)


@pytest.fixture
def foreign_stream(monkeypatch):
    """The driver says that it belongs to another context."""
    monkeypatch.setattr(ctypes.c_int64.from_address(streams()[0]), "value", 2)


@pytest.mark.parametrize("cause", ["unknown_layout", "foreign_stream"])
def test_without_the_stream_each_call_waits_for_the_device(cause, request):
    v = variable_on("GPU", X)
    step = training_step(v)
    step(on("GPU", 0 * X))
    request.getfixturevalue(cause)
    for count in range(3):
        before = v.read_value()
        with counting_waits() as waits:
            after = step(on("GPU", X))
        assert waits["device"] >= 2
        close(before, X + count * chained(X))
        close(after, X + (count + 1) * chained(X))
