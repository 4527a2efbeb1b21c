"""The op's GPU kernel."""

import ctypes

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.gpu.tf_device.tensors import close, on, variable_on

X = np.sin(np.arange(60, dtype=np.float32)).reshape(6, 10)
W = np.cos(np.arange(40, dtype=np.float32)).reshape(10, 4)


def layer(x, w):
    return tf.tanh(x @ w)


def test_auto_follows_the_device():
    f = tf2hlo.jit_compile(layer)
    for device in ("GPU", "CPU", "GPU", "CPU"):
        with tf.device(device):
            x, w = on(device, X), on(device, W)
            y = f(x, w)
            assert device in y.backing_device
            assert f"{device} code" in f.explain(x, w)
        close(y, np.tanh(X @ W))
    assert f.cache_info().compilations == 2


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize(
    ("backend", "device"),
    [("auto", "GPU"), ("gpu", "GPU"), ("cpu", "CPU"), ("interpreter", "CPU")],
)
def test_the_backend_decides_where_the_node_goes(backend, device, in_graph):
    f = tf2hlo.jit_compile(layer, backend=backend)
    y = (tf.function(f) if in_graph else f)(on("GPU", X), on("CPU", W))
    close(y, np.tanh(X @ W))
    assert in_graph or device in y.backing_device
    assert f.cache_info().compilations == 1


def test_a_program_for_the_cpu_leaves_the_host_only_for_a_variable():
    with tf.device("GPU"):
        y = tf2hlo.jit_compile(layer, backend="cpu")(on("CPU", X), on("CPU", W))
    assert "CPU" in y.backing_device


def test_each_gpu_has_its_own_executable(selected_gpus):
    f = tf2hlo.jit_compile(layer)
    for device in ("GPU:1", "GPU:0", "GPU:1"):
        with tf.device(device):
            y = f(on(device, X), on(device, W))
        assert device in y.backing_device
        close(y, np.tanh(X @ W))
    assert list(dict.fromkeys(selected_gpus)) == [1, 0]
    assert f.cache_info().compilations == 2


def test_results_stay_whole_while_later_calls_reuse_memory():
    f = tf2hlo.jit_compile(lambda x: x + 1)
    chain = [on("GPU", X)]
    for _ in range(10):
        chain.append(f(f(chain[-1])))
    for count, y in enumerate(chain):
        close(y, X + 2 * count)


def test_integers_empty_arrays_and_run_time_sizes():
    f = tf2hlo.jit_compile(lambda x, n: (n + 1, x[:n], tf.boolean_mask(x, x > 0)))
    for n in (0, 4):
        more, rows, positive = f(on("GPU", X), on("GPU", np.int32(n)))
        assert more.numpy() == n + 1
        close(rows, X[:n])
        close(positive, X[X > 0])


@pytest.mark.parametrize("device", ["GPU", "CPU"])
def test_a_variable_is_updated_where_it_is_and_earlier_reads_are_kept(device):
    v = variable_on(device, X)
    step = tf2hlo.jit_compile(lambda: tf.reduce_sum(v.assign(v * 2)))
    before = v.read_value()
    totals = [step() for _ in range(3)]
    assert device in totals[0].backing_device
    close(totals[-1], 8 * X.sum())
    close(before, X)
    close(v.numpy(), 8 * X)


def test_a_variable_grows_where_it_is():
    with tf.device("GPU"):
        v = tf.Variable(on("GPU", X[:0]), shape=[None, 10])
    append = tf2hlo.jit_compile(lambda x: v.assign(tf.concat([v, x], 0)))
    seen = [append(on("GPU", x)) for x in (X[:2], X[:0], X[2:])]
    for got, rows in zip([*seen, v.read_value()], (2, 2, 6, 6), strict=True):
        assert "GPU" in got.backing_device
        close(got, X[:rows])


def test_a_gradient_starts_from_the_variable_as_it_was():
    v = variable_on("GPU", W)

    @tf2hlo.jit_compile
    def f(x):
        y = x @ v
        v.assign(v * 0)
        return y

    x, seed = on("GPU", X), np.ones((6, 4), np.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    close(tape.gradient(y, x, on("GPU", seed)), seed @ W.T)
    close(v.numpy(), 0 * W)


def test_a_random_stream_goes_on_as_on_the_cpu():
    draws = {}
    for device in ("CPU", "GPU"):
        tf.random.set_seed(1)
        with tf.device(device):
            f = tf2hlo.jit_compile(lambda: tf.random.uniform([5], seed=2))
            draws[device] = [f().numpy() for _ in range(3)]
    close(draws["GPU"], draws["CPU"])
    assert len(np.unique(draws["GPU"])) == 15


def test_a_failed_check_raises_and_the_next_call_works():
    f = tf2hlo.jit_compile(lambda x, i: tf.gather(x, i))
    with pytest.raises(tf.errors.InvalidArgumentError, match="7"):
        f(on("GPU", X), on("GPU", [7]))
    close(f(on("GPU", X), on("GPU", [2])), X[2:3])


def test_a_stored_graph_runs_on_the_gpu(tmp_path):
    module = tf.Module()
    module.f = tf.function(tf2hlo.jit_compile(layer), [tf.TensorSpec(x.shape) for x in (X, W)])
    with tf.device("CPU"):
        tf.saved_model.save(module, tmp_path)
        del module
        loaded = tf.saved_model.load(tmp_path)
    y = loaded.f(on("GPU", X), on("GPU", W))
    close(y, np.tanh(X @ W))
    assert "GPU" in y.backing_device


def test_a_late_node_reads_its_question_on_the_gpu():
    total = tf2hlo.jit_compile(lambda x, axis: tf.cumsum(x, axis), backend="gpu")
    specs = [tf.TensorSpec(X.shape), tf.TensorSpec([], tf.int32)]
    f = tf.function(lambda x, axis: total(x, axis), specs)
    nodes = f.get_concrete_function().graph.as_graph_def().library.function
    assert any(x.attr["key"].s.endswith(b"?") for g in nodes for x in g.node_def)
    for axis in (0, 1, 0):
        y = f(on("GPU", X), on("GPU", axis))
        assert "GPU" in y.backing_device
        close(y, X.cumsum(axis))


def test_explain_and_profile_follow_the_variables():
    for device in ("CPU", "GPU:0", "GPU:1"):
        v, x = variable_on(device, W), on(device, X)
        f = tf2hlo.jit_compile(lambda x, v=v: layer(x, v))
        assert f"{device[:3]} code" in f.explain(x)
        (kernel,) = f.profile(x).kernels
        assert kernel.launches == 1 and kernel.seconds > 0 and kernel.flops >= 2 * 6 * 10 * 4
        assert f.cache_info().compilations == 1


def test_explain_and_profile_show_each_cluster_on_its_device():
    u, v = variable_on("CPU", X), variable_on("GPU", X)
    f = tf2hlo.jit_compile(lambda: v.assign(v * u.assign(u + 1)))
    clusters = f.explain().split("\ncluster ")[1:]
    places = {(x.split(":")[1], "GPU" if "GPU code" in x else "CPU") for x in clusters}
    assert places == {("CPU", "CPU"), ("GPU", "GPU")}
    assert f.profile().kernels and f.cache_info().compilations == len(clusters)
    close(v.numpy(), X * (X + 1))


def test_an_argument_that_is_not_aligned():
    capsule = tf.experimental.dlpack.to_dlpack(on("GPU", X[0]))
    open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    fields = (ctypes.c_int64 * 4).from_address(address)  # The data come first, and the sizes last.
    fields[0] += 4
    ctypes.c_int64.from_address(fields[3]).value -= 1
    shifted = tf.experimental.dlpack.from_dlpack(capsule)
    close(tf2hlo.jit_compile(lambda x: x * 2)(shifted), 2 * X[0, 1:])
    v = variable_on("GPU", X[1, 1:])
    close(tf2hlo.jit_compile(lambda x: v + x, backend="cpu")(shifted), X[0, 1:] + X[1, 1:])
