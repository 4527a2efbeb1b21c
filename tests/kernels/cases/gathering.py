import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import ALL_TYPES, i32, i64, of_types, wave, with_gradients
from tests.kernels.harness import Variable, case

ops = tf.raw_ops
ROWS = i32([[2, 0], [1, 1], [0, 2]])


def gathers(x, indices):
    return [
        tf.gather(x, indices),
        tf.gather(x, indices[0, 0], axis=1),
        tf.gather(x, indices, axis=-1),
        tf.gather(x, indices, axis=1, batch_dims=1),
        tf.gather(x, indices, axis=2, batch_dims=1),
        tf.gather(x, [3, 0], axis=1),
    ]


def gather_points(x, points, depth=2, policy=""):
    points = tf.ensure_shape(points, [None] * (len(points.shape) - 1) + [depth])
    return ops.GatherNd(params=x, indices=points, bad_indices_policy=policy)


def from_variable(v, indices):
    return [
        ops.ResourceGather(resource=v.handle, indices=indices, dtype=v.dtype, batch_dims=count)
        for count in (0, 1)
    ] + [v.gather_nd(tf.ensure_shape(indices, [None, 2]))]


def masked(x, keep, counts):
    return tf.boolean_mask(x, keep), tf.repeat(x, counts, axis=0), tf.repeat(x, 2, axis=1)


CASES = [
    case("GatherV2", with_gradients(gathers), wave(3, 4, 5), ROWS),
    case(
        "GatherV2",
        lambda i, *xs: [tf.gather(x, i) for x in xs],
        np.int16([2, 0]),
        *of_types(ALL_TYPES, 3, 2),
        id="types",
    ),
    case("GatherV2", tf.gather, wave(0, 2), i64([]), id="empty"),
    case("GatherV2", tf.gather, wave(2, 0), i32([5]), id="empty-rows"),
    case("GatherV2", tf.gather, wave(3), i64([0, 3]), id="beyond", raises=True),
    case("GatherV2", tf.gather, wave(3), i32([-1, 0]), id="negative", raises=True),
    case("GatherV2", tf.gather, wave(0), i32([0]), id="from-nothing", raises=True),
    case("GatherV2", lambda x: tf.gather(x, [3]), wave(3), id="constant", raises=True),
    case("Gather", lambda x, i: ops.Gather(params=x, indices=i), wave(3, 2), ROWS),
    case(
        "GatherV2",
        with_gradients(masked),
        wave(3, 2),
        [True, False, True],
        i32([2, 0, 3]),
        id="mask",
    ),
    case(("ResourceGather", "ResourceGatherNd"), from_variable, Variable(wave(3, 4, 2)), ROWS),
    case("ResourceGather", tf.gather, Variable(wave(2)), i32([2]), id="beyond", raises=True),
    case("GatherNd", with_gradients(gather_points), wave(3, 4, 2), ROWS),
    case(
        "GatherNd",
        lambda x, p: [
            gather_points(x, p[:, :0], 0),
            gather_points(x, p[0]),
            gather_points(x, p[:0]),
        ],
        wave(3, 4),
        i64(ROWS),
        id="edges",
    ),
    case(
        "GatherNd",
        lambda x, p: gather_points(x, p, policy="IGNORE"),
        wave(2, 3, 2),
        i32([[1, 2], [2, 0], [0, -1]]),
        id="ignored",
    ),
    case("GatherNd", gather_points, wave(3, 2), ROWS, id="beyond", raises=True),
]
