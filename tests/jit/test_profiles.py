"""What `profile` counts and names, and what TF's own profiler shows."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

import tf2hlo
from tests.jit.agreement import wave
from tf2hlo.xla.profile import KernelProfile, Profile, Roofline

N, TABLE = 60, tf.zeros([10_000, 8])
SQUARE = tf.eye(N) * 3


def test_a_function_with_effects_is_called_once():
    calls = tf.Variable(0)
    f = tf2hlo.jit_compile(lambda x: (tf.matmul(x, x, name="square"), calls.assign_add(1)))
    (product,) = (k for k in f.profile(wave(32, 32)).kernels if "square" in str(k.nodes))
    assert (product.launches, product.flops, calls.numpy()) == (1, 2 * 32**3, 1)


def test_a_copy_has_a_row():
    f = tf2hlo.jit_compile(lambda x: tf.tensor_scatter_nd_update(x, [[0, 0]], [1.0]))
    (copy,) = (k for k in f.profile(TABLE).kernels if "copies" in k.work)
    assert copy.bytes == 2 * TABLE.numpy().nbytes


@pytest.mark.parametrize(
    ("work", "f", "flops"),
    [
        ("cholesky", tf.linalg.cholesky, N**3 / 3),
        ("lu", tf.linalg.lu, 2 * N**3 / 3),
        ("triangular-solve", lambda a: tf.linalg.triangular_solve(a, a[:, :20]), N * N * 20),
        ("qr", tf.linalg.qr, 8 * N**3 / 3),
        ("eigh", tf.linalg.eigh, 9 * N**3),
        ("svd", lambda a: tf.linalg.svd(a, compute_uv=False), 8 * N**3 / 3),
        ("fft", lambda a: tf.signal.fft(tf.complex(a, a)), 5 * N * N * np.log2(N)),
    ],
)
def test_the_work_of_algebra(work, f, flops):
    kernels = tf2hlo.jit_compile(f).profile(SQUARE).kernels
    assert sum(k.flops for k in kernels if k.work.endswith(work)) == pytest.approx(flops, rel=0.05)


@pytest.mark.parametrize(
    ("work", "f", "arrays"),
    [
        ("scatter", lambda v, i: v.scatter_add(tf.IndexedSlices(wave(4, 8), i)).shape[0], 3),
        ("gather", lambda v, i: tf.gather(v, i), 2),
        ("exponential", lambda v, i: tf.exp(tf.slice(v, [i[1], 0], [4, 8])), 2),
    ],
)
def test_only_the_rows_that_are_touched_count(work, f, arrays):
    kernels = tf2hlo.jit_compile(f).profile(tf.Variable(TABLE), tf.range(4)).kernels
    (size,) = (k.bytes for k in kernels if work in k.work)
    assert 0 <= size - arrays * 4 * 8 * 4 <= 64


def test_equal_layers_keep_their_own_names_and_gradients():
    layers = [keras.layers.Dense(48, "relu", name=f"d{i}") for i in range(3)]
    model = keras.Sequential([keras.Input((48,)), *layers], name="net")
    model.compile("sgd", "mse")
    tf2hlo.jit_compile_model(model).train_on_batch(x := wave(16, 48), x)
    profile = model.train_step.profile((x, x))
    products = {x.name: x.flops // (2 * 16 * 48 * 48) for x in profile.layers() if "net/" in x.name}
    assert products == {"net/d0": 2, "net/d1": 3, "net/d2": 3}
    forward = [k for k in profile.kernels if k.nodes and k.nodes[0].endswith("net/d1/MatMul")]
    assert [{node.split("/")[1] for node in k.nodes} for k in forward] == [{"d1"}]
    assert "net" in [x.name for x in profile.layers(depth=1)]
    assert sum(x.seconds for x in profile.layers()) == pytest.approx(
        sum(k.seconds for k in profile.kernels)
    )
    assert min(profile.roofline) > 0 and "of limit" in str(profile)


def test_each_call_of_a_function_has_its_own_name():
    @tf.function
    def block(x):
        return tf.sort(x @ x)

    def f(x):
        with tf.name_scope("first"):
            x = block(x)
        return block(block(x))

    names = {x.name for x in tf2hlo.jit_compile(f).profile(wave(32, 32)).layers(depth=1)}
    assert names == {"first", "block", "block_1"}


def test_the_share_of_the_limit_is_that_of_the_scarcer_resource():
    def kernel(work, nodes, flops, size):
        return KernelProfile(work, nodes, 1, 0.0, seconds=1.0, flops=flops, bytes=size)

    kernels = [
        kernel("f32[2]: dot", ["a/MatMul"], 50, 1),
        kernel("f64[2]: dot", ["b/while/MatMul"], 10, 1),
        kernel("f32[2]: add", ["c/moments/add"], 1, 4),
        kernel("f32[2]: add", ["gradient_tape/c/add/Sum"], 1, 99),
        kernel("f32[2]: 2 dot", ["d/MatMul", "e/MatMul", "f/Exp"], 30, 1),
        kernel("a loop's machine code", ["g/add"], 0, 0),
    ]
    shares = {
        x.name: x.share_of_limit for x in Profile(kernels, lambda _: Roofline(100, 10)).layers()
    }
    assert shares == pytest.approx({"a": 0.5, "b": 0.2, "c": 0.7, "d + e": 0.3, "g": None})


@pytest.mark.parametrize("side_by_side", ["rows", "products"])
def test_kernels_that_run_side_by_side_are_all_counted(side_by_side):
    if side_by_side == "rows":
        f, x, flops = keras.layers.SimpleRNN(64), wave(32, 10, 64), 2 * 32 * 10 * 128 * 64
    else:
        f, x, flops = lambda x: [x @ (x + i) for i in (1.0, 2.0, 3.0)], wave(96, 96), 6 * 96**3
    f(x)
    products = [k for k in tf2hlo.jit_compile(f).profile(x).kernels if "dot" in k.work]
    assert sum(k.flops for k in products) == pytest.approx(flops, rel=0.05)
    assert all(k.seconds > 0 for k in products)


def spans_in(folder):
    """Each one's name, start and end."""
    (path,) = folder.glob("**/*.xplane.pb")
    return [
        (plane.event_metadata[x.metadata_id].name, start, start + x.duration_ps)
        for plane in XSpace.FromString(path.read_bytes()).planes
        for line in plane.lines
        for x in line.events
        for start in [line.timestamp_ns * 1000 + x.offset_ps]
    ]


@pytest.mark.parametrize("way", ["eagerly", "in a graph", "in place of XLA"])
def test_tfs_profiler_shows_the_function_and_its_kernels(way, tmp_path):
    def my_step(x):
        with tf.name_scope("hidden"):
            return tf.sort(x @ x)

    f = tf.function(my_step, jit_compile=True) if "XLA" in way else tf2hlo.jit_compile(my_step)
    f = tf.function(lambda x, f=f: f(x)) if "graph" in way else f
    with tf2hlo.replace_xla():
        f(SQUARE), f(SQUARE)
        with tf.profiler.experimental.Profile(str(tmp_path)):
            f(SQUARE)
    spans = spans_in(tmp_path)
    ((_, start, end),) = (x for x in spans if x[0] == "my_step:Tf2hloFunction")
    kernels = [x for x in spans if x[0].endswith(":Tf2hloKernel")]
    assert "hidden/matmul:Tf2hloKernel" in [name for name, *_ in kernels] and len(kernels) > 1
    assert all(start <= first < last <= end for _, first, last in kernels)
    assert any(
        first <= start and end <= last for name, first, last in spans if "Tf2hloCall" in name
    )


def test_a_long_loop_leaves_a_bounded_trace(tmp_path):
    @tf2hlo.jit_compile
    def f(x):
        for _ in tf.range(50_000):
            x = tf.sort(-x)
        return x

    f(wave(40))
    with tf.profiler.experimental.Profile(str(tmp_path)):
        f(wave(40))
    assert 0 < sum("Tf2hloKernel" in name for name, *_ in spans_in(tmp_path)) <= 10_000
