import ml_dtypes
import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import ALL_TYPES, f32, i32, i64, of_types, on_each
from tests.kernels.harness import case

ops = tf.raw_ops


def range_(start, limit, delta):
    return ops.Range(start=start, limit=limit, delta=delta)


def ranges(*values):
    return [range_(*values[i : i + 3]) for i in range(0, len(values), 3)]


def one_hots(indices, depth):
    return [
        tf.one_hot(indices, depth),
        tf.one_hot(tf.cast(indices, tf.uint8), 300, on_value=5, off_value=-1, axis=0),
        tf.one_hot(tf.cast(indices, tf.int64), depth, on_value=True, off_value=False, axis=1),
        tf.one_hot(indices, 0),
    ]


def lin_spaces(start, stop, count):
    return [ops.LinSpace(start=start, stop=stop, num=n) for n in (count, 1, 2, count - 6)]


CASES = [
    case("Fill", lambda n, *xs: [tf.fill([n, 2], x) for x in xs], i32(3), *of_types(ALL_TYPES)),
    case("Fill", lambda n: tf.fill([n], 1.0), i32(-1), id="negative", raises=True),
    case("Fill", lambda n: tf.fill([n], 1.0), i64(2**50), id="huge", raises=True),
    case("Empty", lambda n: ops.Empty(shape=[n, 2], dtype=tf.int64, init=True), i32(3)),
    case("OnesLike", on_each(lambda x: ops.OnesLike(x=x)), *of_types(ALL_TYPES, 2, 3)),
    case("Range", ranges, *i32([2, 11, 3, 7, -4, -2, 5, 5, -1]), *i64([2**40, 2**40 + 9, 4])),
    case("Range", ranges, *i32([-(2**31), 2**31 - 1, 2**30]), id="wide"),
    case("Range", ranges, *f32([0.5, 9, 0.1, 3, -1, -0.7]), *np.float64([0, 1, 0.1]), id="floats"),
    case(
        "Range",
        ranges,
        *np.float16([0.3, 70, 0.7]),
        *np.array([0, 300, 1.5], ml_dtypes.bfloat16),
        id="narrow",
    ),
    case("Range", lambda: ranges(0, 5, 1, 9, 0, -4, 0.0, 1.0, 0.25), id="constant"),
    case("Range", range_, *i32([0, 5, 0]), id="no-step", raises=True),
    case("Range", range_, *i32([0, 5, -1]), id="wrong-way", raises=True),
    case("Range", range_, *f32([5, 0, 1]), id="wrong-way-float", raises=True),
    case("Range", range_, *f32([0, np.inf, 1]), id="endless", raises=True),
    case("Range", range_, *i64([0, 2**50, 1]), id="huge", raises=True),
    case("LinSpace", lin_spaces, f32(-1), f32(2.5), i32(7)),
    case("LinSpace", lin_spaces, f32(-1), f32(2.5), i32(6), id="none", raises=True),
    case("OneHot", one_hots, i32([[0, 3], [-1, 4], [2, 2]]), i32(4)),
    case("OneHot", tf.one_hot, i32([0]), i32(-1), id="negative", raises=True),
]
