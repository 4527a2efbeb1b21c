import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import (
    ALL_TYPES,
    REAL_TYPES,
    f32,
    i32,
    i64,
    of_types,
    on_each,
    unranked,
    wave,
    with_gradients,
)
from tests.kernels.harness import case

ops = tf.raw_ops
ODD_FLOATS = f32([1, np.nan, -0.0, 3, np.nan, 0, 1, np.inf])
EDGES = f32([[-1, 0, 0, 0, 2], [1, 2, 3, 4, 5]])
_corners = np.random.default_rng(0).uniform(0, 1, (40, 4))
BOXES = f32(np.concatenate([_corners, [[0.5] * 4], _corners[:3]]))
SCORES = np.round(wave(44), 1)


def uniques_along(x):
    return [
        ops.UniqueV2(x=x, axis=[0]),
        ops.UniqueWithCountsV2(x=x, axis=[-1], out_idx=tf.int64),
        ops.UniqueV2(x=x[0], axis=i32([])),
    ]


def searches(rows, values):
    return tf.searchsorted(rows, values), tf.searchsorted(rows, values, "right", tf.int64)


def bounds(rows, values):
    return [op(sorted_inputs=rows, values=values) for op in (ops.LowerBound, ops.UpperBound)]


def top(x, k):
    return [tf.math.top_k(x, n) for n in (k, 0, 1)]


def in_top(scores, targets, k):
    return [ops.InTopKV2(predictions=scores, targets=targets, k=n) for n in (k, 1)]


def suppress(boxes, scores, most, overlap):
    shared = {"boxes": boxes, "scores": scores, "iou_threshold": overlap}
    return [
        ops.NonMaxSuppressionV3(**shared, max_output_size=most, score_threshold=-np.inf),
        ops.NonMaxSuppressionV4(
            **shared, max_output_size=30, score_threshold=0.2, pad_to_max_output_size=True
        ),
    ]


def partition(x, parts):
    return tf.dynamic_partition(x, parts, 3)


CASES = [
    case("Where", on_each(tf.where), *of_types((np.bool_, np.int8, np.complex64), 2, 3, 4)),
    case("Where", on_each(tf.where), ODD_FLOATS, wave(2, 0), id="edges"),
    case("Where", lambda: tf.where([[False, True], [True, True]]), id="constant"),
    case("DynamicPartition", with_gradients(partition), wave(2, 2, 3), i32([[2, 0], [2, 2]])),
    case("DynamicPartition", partition, wave(2), i32([0, 3]), id="beyond", raises=True),
    case("Unique", on_each(tf.unique), *of_types(ALL_TYPES[:-1], 9)),
    case("UniqueWithCounts", on_each(tf.unique_with_counts), ODD_FLOATS, i32([])),
    case(("UniqueV2", "UniqueWithCountsV2"), uniques_along, f32([[1, 2, 1], [0, 5, 0], [1, 2, 1]])),
    case("ListDiff", lambda x, y: ops.ListDiff(x=x, y=y), ODD_FLOATS, f32([0, np.nan, 7, 3])),
    case("ListDiff", lambda x, y: ops.ListDiff(x=x, y=y), i64([3, 3]), i64([]), id="empty"),
    case(("LowerBound", "UpperBound"), searches, EDGES, f32([[0, -2, np.nan, 1], [5, 9, 1, 2.5]])),
    case(("LowerBound", "UpperBound"), bounds, wave(2, 0), wave(2, 1), id="empty"),
    case("TopKV2", with_gradients(top), np.round(2 * wave(2, 3, 9)), i32(6)),
    case(
        "TopKV2",
        on_each(lambda x: tf.math.top_k(x, 4, index_type=tf.int64)),
        *of_types(REAL_TYPES, 9),
        id="types",
    ),
    case(
        "TopKV2",
        lambda x: tf.math.top_k(x, 1),
        f32([[np.nan, 1], [2, np.nan], [np.nan, -np.inf]]),
        id="nan",
    ),
    case(
        "TopKV2",
        on_each(lambda x: [tf.sort(x, 0), tf.argsort(x)]),
        wave(3, 4),
        i32([4, -1, 4]),
        id="sort",
    ),
    case("TopKV2", top, wave(2), i32(3), id="many", raises=True),
    case("TopKV2", top, wave(2), i32(-1), id="negative", raises=True),
    case(
        "InTopKV2",
        in_top,
        f32([[1, 2, 2], [3, 2, 1], [3, 2, 1], [1, np.inf, 0], [1, 1, 1], [1, 1, 1]]),
        i32([2, 1, 2, 1, 3, -1]),
        i32(2),
    ),
    case("InTopKV2", in_top, wave(2, 0), i32([0, 0]), i32(2), id="empty"),
    case(("NonMaxSuppressionV3", "NonMaxSuppressionV4"), suppress, BOXES, SCORES, i32(9), f32(0.3)),
    case("NonMaxSuppressionV3", suppress, wave(0, 4), wave(0), i32(3), f32(0.5), id="empty"),
    case("NonMaxSuppressionV3", suppress, BOXES, SCORES, i32(3), f32(2), id="overlap", raises=True),
    case(
        "UniqueV2",
        lambda x: tf.raw_ops.UniqueV2(x=x, axis=unranked(0)),
        wave(2),
        id="scalar-axis",
        raises=True,
    ),
]
