"""Graphs that Grappler has really optimised give what they gave before."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.grappler import tf_optimizer

import tf2hlo
from tests.kernels.samples import sample

v1, nn = tf.compat.v1, tf.nn
X, ONES = sample((2, 5, 5, 4), low=-1, high=1), [1, 1, 1, 1]
ACTIVATIONS = [
    *(tf.identity, nn.relu, nn.relu6, nn.elu, tf.tanh, tf.sigmoid),
    nn.leaky_relu,  # After an addition, the remapper forgets any other slope than the default.
    lambda y: nn.gelu(y, approximate=False),
    lambda y: nn.gelu(y, approximate=True),
    lambda y: y * tf.sigmoid(y),
    lambda y: y * tf.tanh(nn.softplus(y)),
    lambda y: nn.relu6(y + 3) * (1 / 6) * y,
]


def network(x):
    """Each branch has weights of its own, so that no node is shared."""
    seeds = iter(range(1000))

    def weights(*shape, low=-1):
        return tf.constant(sample(shape, low=low, high=1, seed=next(seeds)))

    def batch_norm(y):
        statistics = [weights(4, low=0.5) for _ in range(4)]
        return v1.nn.fused_batch_norm(y, *statistics, is_training=False)[0]

    def instance_norm(y):
        mean = tf.reduce_mean(y, [1, 2], keepdims=True)
        variance = tf.reduce_mean(tf.math.squared_difference(y, mean), [1, 2], keepdims=True)
        factor = tf.math.rsqrt(variance + 1e-3) * weights(1, 1, 1, 4)
        return y * factor + (weights(1, 1, 1, 4) - mean * factor)

    def layer_norm(y):
        mean = tf.reduce_mean(y, -1, keepdims=True)
        variance = tf.reduce_mean(tf.math.squared_difference(y, mean), -1, keepdims=True)
        factor = tf.math.rsqrt(variance + 1e-3) * weights(4)
        return y * factor + (weights(4) - mean * factor)

    rows, volume, margins = (
        tf.reshape(x, [-1, 4]),
        x[None],
        [[0, 0], [1, 0], [0, 1], [1, 1], [0, 0]],
    )
    products = [
        lambda: tf.matmul(rows, weights(4, 4), transpose_b=True),
        lambda: nn.conv2d(x, weights(2, 2, 4, 4), 1, "SAME"),
        lambda: nn.depthwise_conv2d(x, weights(2, 2, 4, 1), ONES, "SAME"),
        lambda: nn.conv3d(volume, weights(1, 2, 2, 4, 4), [1] * 5, "SAME"),
    ]
    layers = [lambda f=f: nn.bias_add(f(), weights(4)) for f in products]
    layers += [
        lambda: batch_norm(products[1]()),
        lambda: batch_norm(x),
        lambda: layers[1]() + x,
        lambda: layers[3]() + volume,
        lambda: instance_norm(x * weights(4)),
    ]
    results = [activation(layer()) for layer in layers for activation in ACTIVATIONS]
    # With some activations after these, oneDNN's remapper gives up on the whole graph.
    results += [layers[0]() + rows, nn.relu(products[1]() + weights(1, 1, 1, 4))]
    padded = nn.conv3d(tf.pad(volume, margins), weights(2, 2, 2, 4, 4), [1] * 5, "VALID")
    results.append(nn.bias_add(padded, weights(4)))
    attention = tf.matmul(x, x, adjoint_b=True) * 0.5 + weights(2, 1, 5, 5)
    return [*results, attention, layer_norm(x[0]), tf.sqrt(tf.exp(tf.sin(x)))]


def optimised():
    with tf.Graph().as_default() as graph, tf.device("/device:CPU:0"):
        results = network(v1.placeholder(tf.float32, X.shape, "x"))
        names = [tf.identity(y, f"y{i}").name for i, y in enumerate(results)]
        graph.get_collection_ref("train_op").extend(map(graph.get_tensor_by_name, names))
        return tf_optimizer.OptimizeGraph(v1.ConfigProto(), v1.train.export_meta_graph()), names


def check():
    """Prints the fused ops that it met."""
    graph, names = optimised()
    compiled = tf2hlo.jit_compile(
        lambda x: tf.import_graph_def(graph, {"x:0": x}, names), backend="interpreter"
    )
    for name, got, want in zip(names, compiled(X), network(tf.constant(X)), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, err_msg=name)
    fused = (node for node in graph.node if node.op.startswith("_"))
    print(*{b"+".join([x.op.encode(), *x.attr["fused_ops"].list.s]).decode() for x in fused})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("one_dnn", "expected"),
    [
        ("0", "_FusedMatMul+BiasAdd+Relu _FusedConv2D+FusedBatchNorm+Elu _UnaryOpsComposition"),
        (
            "1",
            "_FusedDepthwiseConv2dNative+BiasAdd _FusedConv2D+BiasAdd+Add+Relu _FusedBatchNormEx",
        ),
    ],
)
def test_optimised_graphs(one_dnn, expected):
    """TF reads the switch once, as it starts."""
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": one_dnn}
    command, root = [sys.executable, "-m", __name__], Path(__file__).parents[2]
    done = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(expected.split()) <= set(done.stdout.split())


if __name__ == "__main__":
    check()
