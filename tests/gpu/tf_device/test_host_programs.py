"""Programs that run elsewhere than on the GPU which holds their node's variables."""

import contextlib
import functools
import gc
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.gpu.test_missing import MACHINES, machine
from tests.gpu.tf_device.tensors import close, on, variable_on
from tf2hlo.jit.runtime import gpu
from tf2hlo.jit.runtime.library import OP_NAME
from tf2hlo.tf_internals.graphs import add_op
from tf2hlo.xla import backends
from tf2hlo.xla.gpu.emulator import emulated_device
from tf2hlo.xla.gpu.runtime import cuda

X = np.sin(np.arange(60, dtype=np.float32)).reshape(6, 10)
W = np.cos(np.arange(40, dtype=np.float32)).reshape(10, 4)
REAL_BACKEND = backends._BACKENDS["gpu"]


@pytest.fixture
def real_backend(monkeypatch):
    monkeypatch.setitem(backends._BACKENDS, "gpu", REAL_BACKEND)
    monkeypatch.setattr(gpu, "cuda_device", cuda.cuda_device.__wrapped__)


@pytest.fixture
def no_cupy(real_backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.warns(RuntimeWarning, match="runs on the CPU.*needs CuPy") as said:
        yield
    assert sum("runs on the CPU" in str(x.message) for x in said) == 1


@pytest.fixture(params=["cpu", "interpreter", "gpu-emulator", "no_cupy", "unknown_layout"])
def compile(request):
    if request.param in backends.BACKENDS:
        return functools.partial(tf2hlo.jit_compile, backend=request.param)
    request.getfixturevalue(request.param)
    return functools.partial(
        tf2hlo.jit_compile, backend="auto" if "cupy" in request.param else "cpu"
    )


@pytest.mark.parametrize("in_graph", [False, True])
def test_reads_and_updates(compile, in_graph):
    v, total = variable_on("GPU", W), variable_on("GPU", np.zeros(4, np.float32))
    step = compile(lambda x: (total.assign_add(tf.reduce_sum(x @ v, 0)), x[:0]))
    f = tf.function(lambda x: step(x)) if in_graph else step
    for count, device in enumerate(["GPU", "CPU", "GPU", "GPU"]):
        before, (after, empty) = total.read_value(), f(on(device, X))
        close(before, count * (X @ W).sum(0))
        close(after, (count + 1) * (X @ W).sum(0))
        assert empty.shape == (0, 10)
    assert "GPU" in total.read_value().backing_device
    assert step.cache_info().compilations == 1


def test_threads_lose_no_update(compile):
    v = variable_on("GPU", np.zeros(3, np.float32))
    step = compile(lambda: v.assign(v + 1)[0])
    with ThreadPoolExecutor(4) as pool:
        seen = sorted(pool.map(lambda _: int(step()), range(40)))
    assert seen == list(range(1, 41))
    close(v.numpy(), [40] * 3)


def test_a_variable_is_resized(compile):
    with tf.device("GPU"):
        v = tf.Variable(on("GPU", X[:0]), shape=[None, 10])
    append = compile(lambda x: v.assign(tf.concat([v, x], 0)), reduce_retracing=True)
    seen = [append(x) for x in (X[:2], X[:0], X[2:])]
    for got, rows in zip([*seen, v.read_value()], (2, 2, 6, 6), strict=True):
        close(got, X[:rows])


def test_a_failed_call_changes_nothing(compile):
    v = variable_on("GPU", X)
    f = compile(lambda i: v.assign(v + tf.gather(v, i)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="7"):
        f(on("GPU", 7))
    close(f(on("GPU", 2)), X + X[2])


def test_a_gradient_has_the_calls_variable_and_mask(compile):
    v = variable_on("GPU", X)

    @compile
    def f(x):
        y = tf.nn.dropout(x * v, 0.5)
        v.assign(v * 0)
        return y

    ones = on("GPU", np.ones_like(X))
    with tf.GradientTape() as tape:
        tape.watch(ones)
        y = f(ones)
    assert 0 < np.count_nonzero(y) < 59
    close(tape.gradient(y, ones, ones), y)
    close(v.numpy(), 0 * X)


@pytest.mark.parametrize("in_graph", [False, True])
def test_variables_on_several_devices(compile, in_graph):
    u, v, w = (variable_on(device, X) for device in ("CPU", "GPU:0", "GPU:1"))
    step = compile(lambda: w.assign_add(v.assign_add(u.assign(u * 2))))
    close((tf.function(lambda: step()) if in_graph else step)(), 4 * X)
    close([x.numpy() for x in (u, v, w)], [2 * X, 3 * X, 4 * X])


def test_a_late_node(compile):
    v = variable_on("GPU", X)
    step = compile(lambda axis: v.assign(tf.cumsum(v, axis)))
    f = tf.function(lambda axis: step(axis), [tf.TensorSpec([], tf.int32)])
    close(f(0), X.cumsum(0))
    close(f(1), X.cumsum(0).cumsum(1))
    close(v.numpy(), X.cumsum(0).cumsum(1))


def test_a_stored_model(compile, tmp_path):
    def save():
        module = tf.Module()
        module.v = variable_on("CPU", X)
        module.f = compile(lambda: module.v.assign_add(module.v), input_signature=[])
        tf.saved_model.save(module, tmp_path)

    with tf.device("CPU"):
        save()
    gc.collect()
    loaded = tf.saved_model.load(tmp_path)
    assert "GPU" in loaded.v.device
    close([loaded.f(), loaded.f(), loaded.v.numpy()], [2 * X, 4 * X, 4 * X])


def test_a_node_without_a_placement_follows_its_variable():
    """As earlier releases stored one for the CPU."""
    v = variable_on("GPU", X)
    f = tf.function(tf2hlo.jit_compile(lambda: v.assign(v * 2), backend="cpu"))
    graph = f.get_concrete_function().graph
    (node,) = (op for op in graph.get_operations() if op.type == OP_NAME)
    stored = {name: node.get_attr(name) for name in ("Tout", "key", "program")}
    close(tf.function(lambda: add_op(OP_NAME, inputs=[v.handle], **stored).outputs)()[0], 2 * X)
    close(v.numpy(), 2 * X)


@pytest.mark.parametrize(("backend", "device"), [("auto", "GPU"), ("cpu", "CPU")])
def test_a_session_puts_variables_where_their_program_runs(backend, device):
    v1 = tf.compat.v1
    options, seen = v1.RunOptions(output_partition_graphs=True), v1.RunMetadata()
    with tf.Graph().as_default(), v1.Session() as session:
        v = tf.Variable(X)
        y = tf2hlo.jit_compile(lambda: v.assign(v * 2), backend=backend)()
        session.run(v.initializer)
        close(session.run(y, options=options, run_metadata=seen), 2 * X)
    (node,) = (x for graph in seen.partition_graphs for x in graph.node if x.op == OP_NAME)
    assert device in node.device


def test_replace_xla_without_cupy(no_cupy):
    v = variable_on("GPU", W)
    f = tf.function(lambda x: v.assign(v * 2) + x, jit_compile=True)
    with tf2hlo.replace_xla():
        close(f(on("GPU", W)), 3 * W)
        close(tf.function(lambda x: f(x))(on("GPU", W)), 5 * W)


def test_keras_fit_without_cupy(no_cupy):
    def trained(device):
        def create(make, initial_value, **others):
            value = initial_value() if callable(initial_value) else initial_value
            with tf.device(device):
                return make(initial_value=on(device, value), **others)

        # TF's own kernels would need CUDA, so only the variables take their node to the GPU.
        with tf.device("CPU"), tf.variable_creator_scope(create):
            dense = keras.layers.Dense(4, kernel_initializer="ones")
            model = keras.Sequential([keras.Input([10]), dense])
            model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=False)
            fitted = tf2hlo.jit_compile_model(model) if device == "GPU" else model
            fitted.fit(X, X @ W, epochs=3, shuffle=False, verbose=0)
        assert device in dense.kernel.value.device
        return dense.kernel.numpy()

    close(trained("GPU"), trained("CPU"))


# Each thing that a machine may lack


def old_card(monkeypatch):
    properties = {"name": b"Tesla V100", "major": 7, "minor": 0}
    runtime = types.SimpleNamespace(getDeviceProperties=lambda number: properties)
    cupy = types.SimpleNamespace(Device=lambda number: contextlib.nullcontext(), runtime=runtime)
    monkeypatch.setattr(cuda, "_libraries", lambda: (types.SimpleNamespace(cuda=cupy), None))


def no_cublas(monkeypatch):
    def load(name):
        raise LookupError(name)

    finder = types.SimpleNamespace(
        load_nvidia_dynamic_lib=load, DynamicLibNotFoundError=LookupError
    )
    monkeypatch.setitem(sys.modules, "cuda", types.SimpleNamespace(pathfinder=finder))
    monkeypatch.setattr(gpu, "cuda_device", lambda ordinal: emulated_device())
    monkeypatch.setattr(emulated_device(), "start_blas", cuda._cublas)


LACKS = {
    **{name: (functools.partial(machine, name), x[-1]) for name, x in MACHINES.items()},
    "old card": (old_card, "Tesla V100 is too old: tf2hlo needs sm_75"),
    "no cuBLAS": (no_cublas, r'needs cuBLAS: pip install "tf2hlo\[gpu\]"'),
}


@pytest.mark.parametrize("lack", LACKS)
def test_auto_runs_on_the_cpu_and_says_so_once(lack, real_backend, monkeypatch):
    set_up, remedy = LACKS[lack]
    set_up(monkeypatch)
    f, g = (tf2hlo.jit_compile(lambda x: x @ W) for _ in range(2))
    with pytest.warns(RuntimeWarning, match=f"runs on the CPU.*{remedy}"):
        close(f(X), X @ W)
    with warnings.catch_warnings(action="error"), tf.device("GPU:1"):
        close(tf.function(lambda x: g(x))(on("GPU:1", X)), X @ W)
        assert "CPU code" in f.explain(X) and f.profile(X).kernels
    assert f.cache_info().compilations == 1


@pytest.mark.parametrize("lack", [x for x in LACKS if x != "no cuBLAS"])
def test_the_gpu_backend_raises(lack, real_backend, monkeypatch):
    set_up, remedy = LACKS[lack]
    set_up(monkeypatch)
    f = tf2hlo.jit_compile(lambda x: x @ W, backend="gpu")
    with pytest.raises(tf.errors.OpError, match=remedy):
        f(X)
    assert f.cache_info().compilations == 0
