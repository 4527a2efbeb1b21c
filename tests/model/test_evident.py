"""The default outputs of graphs that hold their training too."""

import pytest
import tensorflow as tf
from tf_keras.src.legacy_tf_layers.normalization import batch_normalization

from tests.model.graphs import old_graph, v1, written
from tf2hlo.model import read_model


def by_hand(x, training):
    moments, average = tf.nn.moments(x, [0, 1, 2]), tf.train.ExponentialMovingAverage(0.5)

    def updated():
        with tf.control_dependencies([average.apply(moments)]):
            return list(map(tf.identity, moments))

    mean, variance = tf.cond(training, updated, lambda: list(map(average.average, moments)))
    return tf.nn.batch_normalization(x, mean, variance, None, None, 1e-3)


def fused_with_no_averages(x, training):
    def branch(is_training):
        ones = tf.ones([2])
        return lambda: v1.nn.fused_batch_norm(x, ones, ones, ones, ones, is_training=is_training)

    return tf.cond(training, branch(True), branch(False))[0]


LAYERS = {
    "fused": lambda x, training: batch_normalization(x, training=training),
    "unfused": lambda x, training: batch_normalization(x, training=training, fused=False),
    "renorm": lambda x, training: batch_normalization(x, training=training, renorm=True),
    "always training": lambda x, training: batch_normalization(x, training=True),
    "by hand": by_hand,
    "no averages": fused_with_no_averages,
}
STYLES = {
    "references": (old_graph, False),
    "resources": (old_graph, True),
    "functions": (lambda: tf.Graph().as_default(), True),
}


@pytest.mark.filterwarnings("ignore:`tf.layers")
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("layer", LAYERS)
def test_state_is_no_output(layer, style, tmp_path):
    new_graph, use_resource = STYLES[style]
    with new_graph() as graph, v1.variable_scope("", use_resource=use_resource):
        x = v1.placeholder(tf.float32, [None, 4, 4, 2]) * v1.get_variable("w", [2])
        y = LAYERS[layer](x, v1.placeholder(tf.bool, []))
        tf.nn.softmax(y, name="scores"), v1.metrics.mean(y)
        inference = written(graph, tmp_path, "inference.pb")
        loss = tf.reduce_mean(y * y, name="loss")
        with tf.control_dependencies(v1.get_collection(v1.GraphKeys.UPDATE_OPS)):
            step = v1.train.GradientDescentOptimizer(0.1).minimize(loss)
        with tf.control_dependencies([step]):
            tf.identity(loss, "train_op")
    for path, names in (
        (inference, ["scores:0"]),
        (written(graph, tmp_path), ["scores:0", "loss:0"]),
    ):
        assert [port.name for port in read_model(path).outputs] == names


def test_a_stored_tensor_serves_if_there_is_no_other(tmp_path):
    with old_graph() as graph:
        v1.assign(v1.Variable(0.0), tf.tanh(v1.placeholder(tf.float32, []), "y"))
    assert [port.name for port in read_model(written(graph, tmp_path)).outputs] == ["y:0"]
