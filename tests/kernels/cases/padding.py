import tensorflow as tf

from tests.kernels.array_inputs import ALL_TYPES, i32, of_types, on_each, wave, with_gradients
from tests.kernels.harness import case


def pads(x, n):
    return tf.pad(x, [[0, 0], [1, 2]]), tf.pad(x, [[n, 1], [0, n]], constant_values=2.5)


def mirrors(x, n):
    return tf.pad(x, [[2, 0], [1, n]], "REFLECT"), tf.pad(x, [[3, n], [0, 0]], "SYMMETRIC")


def to_batch(x, n):
    return tf.space_to_batch(x, [2, 3], [[1, 0], [n, 0]]), tf.space_to_batch(x, [n], [[0, 1]])


def depth_moves(x, layout="NHWC"):
    return tf.nn.space_to_depth(x, 2, layout), tf.nn.depth_to_space(x, 2, layout)


CASES = [
    case(
        ("SpaceToDepth", "DepthToSpace"),
        lambda x: [
            f(x, 2, data_format="NCHW_VECT_C") for f in (tf.nn.space_to_depth, tf.nn.depth_to_space)
        ],
        wave(2, 4, 2, 6, 4),
        id="grouped-channels",
        oracle="xla",
    ),
    case(("Pad", "PadV2"), with_gradients(pads), wave(2, 3), i32(2)),
    case("Pad", pads, wave(0, 3), i32(0), id="empty"),
    case("Pad", on_each(lambda x: tf.pad(x, [[1, 2]])), *of_types(ALL_TYPES, 3), id="types"),
    case("Pad", pads, wave(2, 3), i32(-1), id="negative", raises=True),
    case(("MirrorPad", "MirrorPadGrad"), with_gradients(mirrors), wave(3, 4), i32(3)),
    case("MirrorPad", mirrors, wave(3, 3), i32(3), id="wide", raises=True),
    case(
        "MirrorPadGrad",
        lambda x: tf.raw_ops.MirrorPadGrad(input=x, paddings=[[0, 0]], mode="SYMMETRIC"),
        wave(0),
        id="empty",
        raises=True,
    ),
    case(("SpaceToBatchND", "BatchToSpaceND"), with_gradients(to_batch), wave(2, 3, 4, 2), i32(2)),
    case("SpaceToBatchND", to_batch, wave(2, 3, 4, 2), i32(1), id="uneven", raises=True),
    case(
        "BatchToSpaceND",
        lambda x: tf.batch_to_space(x, [2], [[0, 0]]),
        wave(3, 2),
        id="uneven",
        raises=True,
    ),
    case(
        "SpaceToBatchND",
        lambda x: tf.nn.atrous_conv2d(x, wave(2, 2, 1, 2), 2, "SAME"),
        wave(1, 5, 4, 1),
        id="dilated",
    ),
    case(("SpaceToDepth", "DepthToSpace"), depth_moves, wave(2, 4, 2, 8)),
    case(
        "SpaceToDepth", lambda x: depth_moves(x, "NCHW"), wave(2, 8, 2, 4), id="NCHW", oracle="xla"
    ),
    case("SpaceToDepth", depth_moves, wave(1, 3, 2, 4), id="uneven", raises=True),
]
