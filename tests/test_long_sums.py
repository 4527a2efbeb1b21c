"""Every kind of sum, at a length where one float32 total would drift.

All the terms are 0.1, so their roundings never cancel.
"""

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo

raw, N = tf.raw_ops, 40_000
IMAGE, SAME = (2, 160, 128, 8), {"strides": [1] * 4, "padding": "SAME"}


def zeros(x):
    return tf.zeros(tf.shape(x)[:1], tf.int32)


def filter_gradient(op, sizes):
    return lambda x, dy: op(input=x, filter_sizes=sizes, out_backprop=dy, **SAME)


def complex_gram(x):
    return tf.math.real(tf.matmul(tf.complex(x, 2 * x), tf.complex(x, 3 * x), adjoint_a=True))


SUMS = {
    "mean": (tf.reduce_mean, (2, 3, 40 * N, 1)),
    "rows": (lambda x: tf.reduce_sum(x, 1), (9, 8 * N)),
    "columns": (lambda x: tf.reduce_sum(x, 0), (N, 9)),
    "middle axes": (lambda x: tf.reduce_sum(x, [1, 2]), (9, 200, 200, 8)),
    "outer axes": (lambda x: tf.reduce_sum(x, [0, 2]), (200, 9, 1000)),
    "fused": (lambda x: (x / tf.reduce_sum(x * x, 1, True))[:, :9], (9, 30_000)),
    "matvec": (tf.linalg.matvec, (8, 8 * N), (8 * N,)),
    "transposed matvec": (lambda a, v: tf.linalg.matvec(a, v, transpose_a=True), (N, 8), (N,)),
    "one streamed row": (tf.matmul, (1, N), (N, 64)),
    "deep product": (tf.matmul, (30, N), (N, 20)),
    "product that fits the cache": (tf.matmul, (40, 3000), (3000, 16)),
    "complex product": (complex_gram, (N, 4)),
    "convolution": (lambda x, w: tf.nn.conv2d(x, w, 1, "VALID"), (1, 12, 12, 96), (7, 7, 96, 8)),
    "filter gradient": (filter_gradient(raw.Conv2DBackpropFilter, [3, 3, 8, 8]), IMAGE, IMAGE),
    "depthwise filter gradient": (
        filter_gradient(raw.DepthwiseConv2dNativeBackpropFilter, [3, 3, 8, 1]),
        *[IMAGE] * 2,
    ),
    "pooling": (lambda x: tf.nn.avg_pool2d(x, 128, 16, "VALID"), IMAGE),
    "sorted segments": (lambda x: tf.math.segment_mean(x, zeros(x)), (N, 8)),
    "chosen rows": (lambda x: tf.sparse.segment_sum(x, zeros(x), zeros(x)), (N, 8)),
    "bincount": (lambda x: raw.DenseBincount(input=zeros(x), size=2, weights=x), (N,)),
    "qr": (lambda x: tf.abs(tf.linalg.qr(x)[1][0]), (8 * N, 2)),
    "svd": (lambda x: tf.linalg.svd(x, compute_uv=False)[:1], (8 * N, 2)),
}
# TF has one total for each of these, and the CPU backend adds in the same order.
IN_ORDER = {
    "cumsum": (tf.cumsum, (N,)),
    "cumsum of columns": (lambda x: tf.cumsum(x, reverse=True), (N, 3)),
    "unsorted segments": (lambda x: tf.math.unsorted_segment_sum(x, zeros(x), 2), (N, 3)),
    "few rows of many": (lambda x: tf.scatter_nd(zeros(x)[:, None], x, [4 * N]), (N,)),
}


@pytest.mark.parametrize(
    ("backend", "is_static"),
    [
        ("cpu", True),
        ("cpu", False),
        pytest.param("gpu-emulator", True, marks=pytest.mark.slow),
        pytest.param("gpu-emulator", False, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("name", SUMS | IN_ORDER)
def test_a_long_sum_does_not_drift(name, backend, is_static):
    function, *shapes = (SUMS | IN_ORDER)[name]
    arguments = [tf.fill(shape, 0.1) for shape in shapes]
    specs = [tf.TensorSpec([n if is_static or n < 100 else None for n in s]) for s in shapes]
    options = {"input_signature": specs, "backend": backend, "precision": "highest"}
    got = tf2hlo.jit_compile(function, **options)(*arguments)
    if name in IN_ORDER and backend == "cpu":
        np.testing.assert_array_equal(got, function(*arguments))
    else:
        exact = function(*(tf.cast(x, tf.float64) for x in arguments))
        np.testing.assert_allclose(got, exact, rtol=1e-5)


@pytest.mark.parametrize("name", ["columns", "transposed matvec", "convolution", "pooling"])
def test_the_interpreter_does_not_drift(name):
    test_a_long_sum_does_not_drift(name, "interpreter", True)


@pytest.mark.parametrize("name", ["rows", "columns", "one streamed row", "deep product"])
@pytest.mark.parametrize("first", [2.0**24, np.inf, -np.inf, np.nan])
def test_ones_that_follow_a_large_term(name, first):
    """Each is lost when it is added alone. An infinity must not make the carry NaN."""
    function, *shapes = SUMS[name]
    arguments = [np.ones(shape, "f4") for shape in shapes]
    arguments[0][0, 0] = first
    exact = function(*(x.astype("f8") for x in arguments))
    np.testing.assert_allclose(tf2hlo.jit_compile(function)(*arguments), exact, rtol=1e-5)
