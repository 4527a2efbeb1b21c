"""Values on a device, made without TensorFlow's kernels for it."""

import numpy as np
import tensorflow as tf


def on(device, value):
    with tf.device("CPU"):
        tensor = tf.constant(value)
    with tf.device(device):
        return tf.identity(tensor)


def variable_on(device, value):
    with tf.device(device):
        return tf.Variable(on(device, value))


def close(got, want):
    np.testing.assert_allclose(got, want, 1e-5, 1e-5)
