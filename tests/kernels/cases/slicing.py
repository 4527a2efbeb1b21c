import sys

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla_ops

from tests.kernels.array_inputs import i32, i64, unranked, wave, with_gradients
from tests.kernels.harness import Variable, case

ops = tf.raw_ops
s = np.s_
KEYS = [
    s[1],
    s[-1, ..., None, ::2],
    s[None, 1:, :-1],
    s[::-1, -9:9, 3:0:-2],
    s[..., 2],
    s[2:1, -1::-3],
    s[:, None, 0, -2:],
]


def slices(x, start, size, rest):
    boxes = ([0, 1], [2, -1]), ([start, 0], [size, 0]), ([1, start], [rest, size])
    return [tf.slice(x, *box) for box in boxes]


def by_values(x, *values):
    triples = [values[i : i + 3] for i in range(0, len(values), 3)]
    return [x[begin:end:stride] for begin, end, stride in triples]


def by_index(x, i, j):
    return x[i], x[:, j], x[i:, :j], x[j::-1], x[i : i + 2], x[::j]


def update(x, value, begin, end, strides, **masks):
    return ops.TensorStridedSliceUpdate(
        input=x, value=value, begin=begin, end=end, strides=strides, **masks
    )


def updates(x, row, i):
    return [
        update(x, row, [i], [0], [1], shrink_axis_mask=1),
        update(x, row, [0], [4], [2]),
        update(x, row[None, None, None, :3], [0, 3], [2, 0], [1, -1]),
        update(x, row[:2], [0, 4], [0, 0], [i, -3], begin_mask=1, end_mask=3),
        update(x, 7.0, [3], [1], [1]),
    ]


def assign(v, row, i):
    v[i].assign(row)
    v[::2, 1:3].assign(v[:2, :2])


CASES = [
    case("Slice", with_gradients(slices), wave(3, 4), i32(1), i32(2), i32(-1)),
    case("Slice", tf.slice, wave(3, 4), i64([1, 2]), i64([-1, 1]), id="vectors"),
    case("Slice", lambda x, n: tf.slice(x, [1], [n]), wave(3), i32(3), id="long", raises=True),
    case("Slice", lambda x, n: tf.slice(x, [n], [1]), wave(3), i32(-1), id="before", raises=True),
    case("Slice", lambda x, n: tf.slice(x, [1], [n]), wave(3), i32(-2), id="negative", raises=True),
    case(
        ("StridedSlice", "StridedSliceGrad"),
        with_gradients(lambda x: [x[key] for key in KEYS]),
        wave(3, 4, 5),
    ),
    case("StridedSlice", lambda x: [x[1:], x[::-1], x[:-1], x[-2:]], wave(0, 2), id="empty"),
    case(
        "StridedSlice", lambda x: x[tf.constant(-2, tf.int64) : i64(sys.maxsize)], wave(3), id="far"
    ),
    case(
        "StridedSlice",
        with_gradients(by_values),
        wave(7),
        *i32([1, -1, 2, 9, -9, -3, 5, 2, 1]),
        id="values",
    ),
    case("StridedSlice", with_gradients(by_index), wave(4, 3), i32(1), i32(-2), id="index"),
    case("StridedSlice", lambda x, i: x[i], wave(3), i32(3), id="beyond", raises=True),
    case("StridedSlice", lambda x, i: x[i], wave(3), i32(-4), id="before", raises=True),
    case("StridedSlice", lambda x, i: x[::i], wave(3), i32(0), id="no-stride", raises=True),
    case("TensorStridedSliceUpdate", updates, wave(4, 5), 2 + wave(5), i32(-2)),
    case(
        "TensorStridedSliceUpdate",
        with_gradients(lambda x, value: update(x, value, [1], [3], [1])),
        wave(4, 2),
        wave(1, 2),
        id="gradient",
    ),
    case(
        "TensorStridedSliceUpdate",
        lambda x, value: update(x, value, [0], [3], [1]),
        wave(4),
        wave(2),
        id="misfit",
        raises=True,
    ),
    case("ResourceStridedSliceAssign", assign, Variable(wave(4, 3)), 2 + wave(3), i32(-1)),
    case(
        ("XlaDynamicSlice", "XlaDynamicUpdateSlice"),
        lambda x, at: xla_ops.xla_dynamic_update_slice(
            x, xla_ops.xla_dynamic_slice(x, at, [2, 2]), at[::-1]
        ),
        wave(4, 5),
        i32([1, 9]),
        oracle="xla",
    ),
    case(
        "StridedSlice",
        lambda x: tf.strided_slice(unranked(x), [0], [1], ellipsis_mask=5),
        wave(2),
        id="ellipses",
        raises=True,
    ),
]
