"""TensorFlow's threads flush denormals, and compiled code must see that everywhere."""

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.kernels.harness import assert_same


@pytest.mark.parametrize("count", [1, 37])
def test_a_cast_that_underflows_is_zero_to_every_user(count):
    def fn(wide):
        x = tf.cast(wide, tf.float32)
        gradient = tf.raw_ops.RandomGammaGrad(alpha=tf.fill([count], 0.01), sample=x)
        return x > 0, -x < 0, tf.math.log(x), gradient

    wide = tf.constant(np.resize([1e-40, 1e-44, 1e-60, 0.5], count))
    tf.nest.map_structure(assert_same, tf2hlo.jit_compile(fn)(wide), tf.function(fn)(wide))
