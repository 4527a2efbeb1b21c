"""One compilation of a sliding window and its gradients serves every image size."""

import numpy as np
import pytest
import tensorflow as tf

from tests.kernels.harness import BACKENDS, Program, assert_same, grappler_off
from tests.kernels.samples import raw, sample
from tf2hlo.xla.backends import compile as compile_module


def convolution(x, size, strides, padding):
    weights = tf.constant(sample((*size, 2, 3), np.int8).astype(np.float32))
    y = raw("Conv2D", x, weights, strides, padding)
    dx = raw("Conv2DBackpropInput", tf.shape(x), weights, y, strides, padding)
    return y, dx, raw("Conv2DBackpropFilter", x, weights.shape, y, strides, padding)


def pooling(x, size, strides, padding):
    window = [1, *size, 1], strides, padding
    largest, mean = raw("MaxPool", x, *window), raw("AvgPool", x, *window)
    gradients = (
        raw("MaxPoolGrad", x, largest, largest, *window),
        raw("AvgPoolGrad", tf.shape(x), largest, *window),
    )
    return largest, mean, *gradients


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("size", "strides"), [((3, 2), (2, 3)), ((2, 4), (1, 4))])
@pytest.mark.parametrize("ops", [convolution, pooling])
def test_every_size(ops, size, strides, padding, backend):
    spec = tf.TensorSpec([None, None, None, 2])
    traced = tf.function(lambda x: ops(x, size, [1, *strides, 1], padding), autograph=False)
    function = traced.get_concrete_function(spec)
    result = Program(function, [sample((1, 1, 1, 2))], dynamic=True).result
    executable = compile_module(result.module, backend)
    for height in range(1, 9):
        x = sample((2, height, 3 * height % 8 + 1, 2), np.int8).astype(np.float32)
        root = executable(x)
        actual = [root[place] for place in result.outputs]
        if padding == "VALID" and (height < size[0] or x.shape[2] < size[1]):
            # With no position for the window, TF's gradients are unset memory or a crash.
            assert actual[0].size == 0 and not any(got.any() for got in actual)
            continue
        with grappler_off():
            for got, want in zip(actual, function(x), strict=True):
                assert_same(got, want, label=f"size {x.shape}")
