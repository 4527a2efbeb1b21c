"""Inputs and wrappers for the tables of ops that move elements."""

import ml_dtypes
import numpy as np
import tensorflow as tf

# One type of each width and kind.
REAL_TYPES = (np.uint8, np.int16, np.int64, np.float16, ml_dtypes.bfloat16, np.float64)
ALL_TYPES = (*REAL_TYPES, np.bool_, np.complex64)
f32, i32, i64 = np.float32, np.int32, np.int64


def wave(*shape):
    """Distinct float32 values in [-1, 1]."""
    return f32(np.sin(1.0 + 1.7 * np.arange(np.prod(shape, dtype=int)))).reshape(shape)


def of_types(types, *shape):
    """Small whole numbers, zeros and repeats among them, once in each type."""
    return [np.floor(3 * wave(*shape) + 3).astype(dtype) for dtype in types]


def unranked(x):
    """Hides a mistake from TF's shape inference, so that the kernel meets it."""
    return tf.compat.v1.placeholder_with_default(x, None)


def on_each(fn):
    return lambda *arrays: [fn(x) for x in arrays]


def with_gradients(fn):
    """Also returns the gradient of the results' squared sum, for each float argument."""

    def run(*args):
        sources = [x for x in args if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            results = tf.nest.flatten(fn(*args))
            losses = [tf.reduce_sum(y * y) for y in results if y.dtype.is_floating]
        return results, [tf.convert_to_tensor(g) for g in tape.gradient(losses, sources)]

    return run
