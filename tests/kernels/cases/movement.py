import tensorflow as tf

from tests.kernels.array_inputs import (
    ALL_TYPES,
    i32,
    i64,
    of_types,
    on_each,
    unranked,
    wave,
    with_gradients,
)
from tests.kernels.harness import case
from tests.kernels.samples import fails

ops = tf.raw_ops


def transposes(x):
    z = tf.complex(x, 1 - x)
    return tf.transpose(x), tf.transpose(x, [-1, 0, 1]), tf.transpose(z, [0, 2, 1], conjugate=True)


def shuffled(x):
    joined = tf.concat([tf.transpose(x), tf.reverse(tf.transpose(x), [0])], 1)
    return tf.roll(tf.stack(tf.split(joined, 2, 1)), 1, 1)


def splits(x, size, missing):
    choices = [1, 0, 5], [2, -1], [size, -1], [size, missing, 1], [size, 6 - size]
    return [tf.split(x, sizes, axis=-1) for sizes in choices]


def rolls(x, shift):
    return [tf.roll(x, *how) for how in ((1, 0), (shift, 1), ([shift, 9, 1], [0, -1, 0]))]


def reverse_rows(x, lengths):
    return tf.reverse_sequence(x, lengths, seq_axis=0, batch_axis=2)


CASES = [
    case(("Transpose", "ConjugateTranspose"), transposes, wave(2, 3, 4)),
    case("Transpose", on_each(shuffled), *of_types(ALL_TYPES, 2, 3), id="types"),
    case(
        "InvertPermutation",
        lambda x: [tf.math.invert_permutation(p) for p in (x, [2, 0, 1])],
        i64([3, 0, 2, 1]),
    ),
    case("InvertPermutation", tf.math.invert_permutation, i32([1, 1]), id="twice", raises=True),
    case("InvertPermutation", tf.math.invert_permutation, i32([-1, 0]), id="outside", raises=True),
    case("Pack", lambda x: [tf.stack([x, -x, x], axis) for axis in (0, 1, -1)], wave(2, 3)),
    case("Pack", lambda x, y: tf.stack([x, y]), wave(2), wave(3), id="unequal", raises=True),
    case("Unpack", lambda x: [tf.unstack(x, 2, 0), tf.unstack(x, 3, -1)], wave(2, 3)),
    case("Unpack", lambda x: tf.unstack(x, 2), wave(3), id="count", raises=True),
    case(
        ("ConcatV2", "ConcatOffset"),
        with_gradients(lambda *xs: tf.concat(xs, -2)),
        wave(2, 1, 3),
        wave(2, 0, 3),
        wave(2, 4, 3),
    ),
    case("Concat", lambda *xs: ops.Concat(concat_dim=1, values=xs), wave(2, 1), wave(2, 3)),
    case(
        "ConcatV2", lambda *xs: tf.concat(xs, 0), wave(0, 3), wave(1, 2), id="unequal", raises=True
    ),
    case("Split", with_gradients(lambda x: [tf.split(x, 3, 1), tf.split(x, 1)]), wave(2, 6)),
    case("Split", lambda x: tf.split(x, 2), wave(3), id="uneven", raises=True),
    case("SplitV", splits, wave(2, 6), i32(2), i32(-1)),
    case("SplitV", lambda x, n: tf.split(x, [n, 1]), wave(3), i32(1), id="short", raises=True),
    case("SplitV", lambda x, n: tf.split(x, [n, -1]), wave(3), i32(4), id="long", raises=True),
    case("ReverseV2", lambda x: [tf.reverse(x, a) for a in ([], [0], [-1, 1])], wave(2, 3, 4)),
    case("ReverseSequence", reverse_rows, wave(4, 2, 3), i64([4, 0, 3])),
    case("ReverseSequence", reverse_rows, wave(4, 2, 1), i32([5]), id="long", raises=True),
    case("Roll", rolls, wave(3, 4), i32(-5)),
    case("Roll", rolls, wave(0, 4), i32(2), id="empty"),
    fails("Reverse", "empty", wave(0), [True]),
    case(
        "Roll",
        lambda x: tf.roll(x, unranked([[1]]), [0]),
        wave(3),
        id="matrix",
        raises=True,
    ),
    case(
        "ConcatOffset",
        lambda s: tf.raw_ops.ConcatOffset(concat_dim=0, shape=[unranked(s)] * 2),
        i32([[2, 3]]),
        id="matrix",
        raises=True,
    ),
    case(
        "SplitV", lambda x, sizes: tf.split(x, sizes, num=40), wave(60), i32([1, 2] * 20), id="many"
    ),
]
