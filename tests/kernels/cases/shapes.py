import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla_ops

from tests.kernels.array_inputs import ALL_TYPES, i32, of_types, on_each, wave
from tests.kernels.harness import case

ops = tf.raw_ops


def sizes(x):
    return (
        ops.Shape(input=x),
        ops.Shape(input=x, out_type=tf.int64),
        ops.ShapeN(input=[x, x[0]]),
        ops.Size(input=x),
        ops.Rank(input=x),
    )


def reshapes(x):
    n = tf.shape(x)
    shapes = [-1], [n[0], -1], [n[1], n[0], n[2]], [-1, 2, n[0]], [n[0] * n[1], 1, n[2]]
    return [tf.reshape(x, shape) for shape in shapes]


def reshapes_to_values(x, a, b, missing):
    shapes = [a, b], [missing, b], [a, missing], [missing, 4], [b, 4], [b, -1]
    return [tf.reshape(x, shape) for shape in shapes]


def first_rows(x, count):
    kept = xla_ops.xla_set_dynamic_dimension_size(x, 0, count)
    return tf.reduce_sum(kept, 0), tf.shape(kept)


def padded_size(x, count):
    kept = xla_ops.xla_set_dynamic_dimension_size(x, 0, count)
    return tf.shape(xla_ops.xla_remove_dynamic_dimension_size(kept, 0))


CASES = [
    case(("Shape", "ShapeN", "Size", "Rank"), sizes, wave(2, 0, 3)),
    case("Reshape", reshapes, wave(2, 3, 4)),
    case("Reshape", reshapes_to_values, wave(2, 3, 4), i32(4), i32(6), i32(-1), id="values"),
    case("Reshape", on_each(lambda x: tf.reshape(x, [3, -1])), *of_types(ALL_TYPES, 6), id="types"),
    case(
        "Reshape",
        lambda x, zero: [tf.reshape(x, s) for s in ([0, -1], [-1, 2], [zero, -1, 4], [zero, 5])],
        wave(0, 8),
        i32(0),
        id="empty",
    ),
    case("Reshape", lambda x: tf.reshape(x, [-1, 4]), wave(6), id="uneven", raises=True),
    case("Reshape", lambda x, n: tf.reshape(x, [n, 2]), wave(6), i32(2), id="wrong", raises=True),
    case("Reshape", lambda x, n: tf.reshape(x, [n, n]), wave(1), i32(-1), id="two", raises=True),
    case("Reshape", lambda x, n: tf.reshape(x, [n]), wave(2), i32(-2), id="negative", raises=True),
    case("ExpandDims", lambda x: [tf.expand_dims(x, a) for a in (0, 1, -1, [-3])], wave(2, 3)),
    case("Squeeze", lambda x: [tf.squeeze(x, a) for a in ([0], [-2, 0])], wave(1, 3, 1, 2)),
    case("Squeeze", lambda x: tf.squeeze(x[None, :, None]), wave(3, 0), id="all"),
    case("Squeeze", lambda x: tf.squeeze(x, [0]), wave(2, 1), id="not-one", raises=True),
    case("EnsureShape", lambda x: tf.ensure_shape(x, [None, 3]), wave(2, 3)),
    case("EnsureShape", lambda x: tf.ensure_shape(x, [3]), wave(2), id="wrong", raises=True),
    case("XlaSetBound", lambda n: tf.range(xla_ops.xla_set_bound(n, 8)), i32(5), oracle="xla"),
    case("XlaSetDynamicDimensionSize", first_rows, wave(4, 3), np.int32(2), oracle="xla"),
    case(
        "XlaRemoveDynamicDimensionSize",
        padded_size,
        wave(4, 3),
        i32(2),
        oracle="xla",
        dynamic=False,
    ),
]
