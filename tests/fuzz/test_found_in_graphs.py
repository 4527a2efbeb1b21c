"""The smallest graph for each fault that fuzzing has found."""

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.fuzz.data import COMPLEX_PAIRS
from tests.fuzz.judge import difference
from tests.kernels.harness import grappler_off

X = np.float32([[1, 2, 3], [4, 5, 6]])
CASES = {
    "a slice of pieces whose run-time sizes have a known sum": (
        lambda x, m, n: tf.roll(tf.roll(x, m, 0), n, 0)[:1],
        X,
        np.int32(7),
        np.int32(-4),
    ),
    "a rank that a run-time size sets": (tf.gather_nd, X, np.int32([[1, 2]])),
    "an empty array of run-time size in a branch": (
        lambda x, p: (lambda y: tf.cond(p, lambda: -y, lambda: y))(tf.zeros([tf.size(x), 0])),
        X,
        np.True_,
    ),
    "a NaN stays in its group, of a run-time number": (
        lambda x, w: [
            y := tf.nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME"),
            tf.gradients(y, x, y)[0],
        ],
        np.float32([[[[1, np.nan], [3, 4]]]]),
        X.reshape(1, 1, 2, 3),
    ),
    "zeros of either sign in 16 bits": (
        lambda x: [tf.unique(x)[1], tf.raw_ops.ListDiff(x=x, y=x[:1])[1]],
        np.float16([0, -0.0, np.nan, np.nan, 0]),
    ),
    "float64 rounds twice to 16 bits": (
        lambda x: [tf.bitcast(tf.cast(x, t), tf.uint16) for t in (tf.float16, tf.bfloat16)],
        1 + 2.0**-40 + 2.0 ** np.array([-11, -8]),
    ),
    "complex functions at zero and infinity": (
        lambda x, y: [x**y, tf.math.expm1(x), tf.math.rsqrt(x), tf.sigmoid(x)],
        *COMPLEX_PAIRS,
    ),
    "an error in an argument that a call never reads": (
        lambda x, i: tf.function(lambda a, b: (a + 1, b * 2))(x, tf.gather(x, i))[0],
        X,
        np.int32(7),
    ),
    "an op without a kernel in an argument that calls only pass on": (
        lambda x: tf.function(lambda a, b: tf.function(lambda a, b: -a)(a, b))(x, tf.as_string(x)),
        X,
    ),
    "a reduction that a product of no depth never reads": (
        lambda x, n, y: (x - tf.reduce_max(x, 1, keepdims=True))[:, -1:n] @ y,
        np.ones((40, 40), np.float32),
        np.int32(3),
        np.ones((0, 2), np.float32),
    ),
}


@pytest.mark.parametrize("sizes_known", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_tensorflow(name, sizes_known, monkeypatch):
    monkeypatch.setenv("TF2HLO_GUARD_PAGES", "1")
    function, *arrays = CASES[name]
    specs = [tf.TensorSpec(x.shape if sizes_known else [None] * x.ndim, x.dtype) for x in arrays]
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    tensors = list(map(tf.constant, arrays))
    with grappler_off():
        want = traced(*tensors)
    got = tf2hlo.jit_compile(traced)(*tensors)
    assert not any(tf.nest.flatten(tf.nest.map_structure(difference, got, want)))


def test_erf_reaches_its_limits_where_tensorflow_gives_nan():
    x = np.float64([np.inf, -np.inf, 1e200, -1e200])
    np.testing.assert_array_equal(tf2hlo.jit_compile(tf.math.erf)(x), np.sign(x))


@pytest.mark.parametrize("zero", [0j, complex(0, -0.0), complex(-0.0, 0), complex(-0.0, -0.0)])
def test_every_element_over_a_complex_zero_is_what_tensorflow_gives_for_one(zero):
    x, y = np.complex64(-1 + 2j), np.complex64(zero)
    got = tf2hlo.jit_compile(tf.divide)(np.full(37, x), np.full(37, y))
    np.testing.assert_array_equal(got, np.full(37, tf.divide(tf.constant(x), y)))


def test_an_outer_tape_may_need_a_size_that_the_forward_pass_does_not():
    specs = [tf.TensorSpec([None] * 2), tf.TensorSpec([None] * 2, tf.int32), tf.TensorSpec([None])]
    traced = tf.function(tf.tensor_scatter_nd_sub).get_concrete_function(*specs)
    compiled = tf2hlo.jit_compile(traced)
    for places in ([[0, 1], [1, 2]], [[1, 0]]):
        updates = tf.ones([len(places)])
        with tf.GradientTape() as tape:
            tape.watch(updates)
            y = compiled(tf.constant(X), tf.constant(places), updates) * X
        np.testing.assert_array_equal(tape.gradient(y, updates), [-X[i, j] for i, j in places])


@pytest.mark.parametrize("mode", ["CONSTANT", "SYMMETRIC"])
def test_code_grows_no_faster_than_a_chain_of_pads_by_run_time_amounts(mode):
    def code_bytes(count):
        def padded(x, amounts):
            for borders in tf.unstack(amounts):
                x = tf.pad(x, borders, mode)
            return x

        x = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2)
        amounts = np.random.default_rng(0).integers(0, 2, (count, 4, 2), np.int32)
        executable = tf2hlo.xla.compile(tf2hlo.jit_compile(padded).lower(x, amounts))
        np.testing.assert_array_equal(executable(x, amounts)[0], padded(x, amounts))
        return len(executable.compiled.code)

    assert code_bytes(4) < 4 * 3 * code_bytes(1)
