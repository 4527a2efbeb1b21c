import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import f32, i32, i64, wave, with_gradients
from tests.kernels.harness import case
from tests.kernels.samples import fails, raw, sweep

SPLITS, OUTER = i64([0, 2, 2, 5, 6]), i64([0, 3, 3, 4])
VARIANT_OPS = "RaggedTensorToVariant", "RaggedTensorFromVariant"


def ragged(values, *splits):
    return tf.RaggedTensor.from_nested_row_splits(values, splits)


def parts(x):
    return tf.nest.flatten(x, expand_composites=True)


def on_rows(f):
    return with_gradients(lambda values, *splits: parts(f(ragged(values, *splits))))


def gathered(values, indices, *splits):
    return parts(tf.gather(ragged(values, *splits), indices))


def padded(x):
    shape = [2, None, *x.shape[2:]], [6, 2, *x.shape[2:]]
    return [x.to_tensor(), *(x.to_tensor(0.5, shape=own) for own in shape)]


def padded_by_row_ids(values, rows, count):
    x = tf.RaggedTensor.from_value_rowids(values, rows, count)
    return x.to_tensor(), x.to_tensor(values[0], shape=tf.stack([count - 1, 2, -1]))


def to_tensor(shape, values, splits):
    zero = tf.zeros([], values.dtype)
    return raw("RaggedTensorToTensor", shape, values, zero, [splits], ["ROW_SPLITS"])


def arithmetic(x):
    means = tf.reduce_mean(x, 1, keepdims=True)
    return x * x + 1, x - means, tf.concat([x, x], 1), x[:, :2], tf.reduce_max(x * 2, 0)


def mapped(f, rank=0, inner=()):
    spec = tf.RaggedTensorSpec([None] * (rank + 1) + list(inner), ragged_rank=rank)
    return on_rows(lambda x: tf.map_fn(f, x, fn_output_signature=spec))


def row_sums(x):
    return tf.map_fn(tf.reduce_sum, x, fn_output_signature=tf.float32)


def grown_rows(lengths):
    spec = tf.RaggedTensorSpec([None], tf.int32)
    return tf.map_fn(tf.range, lengths, fn_output_signature=spec)


def fill_rows(rows, values, count, default):
    return raw("RaggedFillEmptyRows", rows, values, count, default)


CASES = [
    sweep(
        "RaggedRange",
        [i32([2, 5, 8, 3]), i32([3, 5, 1, 12]), i32([1, 1, -3, 4])],
        [f32(0.5), f32([3, -1, 0.6]), f32(0.75)],
        [i64(2), i64(7), i64(2)],
        [i32([]), i32([]), i32(1)],
        attributes=[{}, {"Tsplits": tf.int32}],
    ),
    fails("RaggedRange", "no-step", i32([1]), i32([3]), i32([0])),
    fails("RaggedRange", "lengths", i32([1, 2]), i32([3, 4, 5]), i32(1)),
    case("RaggedGather", with_gradients(gathered), wave(6, 2), i32([3, 0, 1, 0]), SPLITS),
    case("RaggedGather", gathered, wave(6), i64([[2, 0], [1, 2]]), OUTER, SPLITS, id="nested"),
    case("RaggedGather", gathered, wave(6), i32([]), i32(SPLITS), id="none"),
    case("RaggedGather", gathered, wave(6), i32([4]), SPLITS, id="beyond", raises=True),
    case("RaggedGather", on_rows(arithmetic), wave(6), SPLITS, id="arithmetic"),
    case("RaggedTensorToSparse", on_rows(lambda x: x.to_sparse()), wave(6), SPLITS),
    case(
        "RaggedTensorToSparse",
        lambda *x: ragged(*x).to_sparse(),
        wave(6, 2),
        OUTER,
        SPLITS,
        id="nested",
    ),
    case("RaggedTensorToTensor", on_rows(padded), wave(6), SPLITS),
    case("RaggedTensorToTensor", on_rows(padded), wave(6, 2), OUTER, SPLITS, id="nested"),
    case("RaggedTensorToTensor", to_tensor, i64([2, 3]), i32([]), i64([0, 0]), id="no-values"),
    case(
        "RaggedTensorToTensor",
        padded_by_row_ids,
        wave(4, 2),
        i64([0, 0, 0, 2]),
        i64(4),
        id="row-ids",
    ),
    case(
        "RaggedTensorToTensor",
        to_tensor,
        i64([-1, -1]),
        wave(5),
        i64([0, 3, 2, 5]),
        id="decreasing",
        raises=True,
    ),
    case((*VARIANT_OPS, "RaggedTensorToVariantGradient"), on_rows(row_sums), wave(6), SPLITS),
    case(VARIANT_OPS, mapped(lambda x: tf.cumsum(x)[1:]), wave(6), SPLITS, id="shorter"),
    case(VARIANT_OPS, mapped(lambda x: x * x, 1), wave(6), OUTER, SPLITS, id="nested"),
    case(VARIANT_OPS, mapped(tf.sin, 0, [2]), wave(6, 2), SPLITS, id="inner", dynamic=False),
    case(VARIANT_OPS, grown_rows, i32([2, 0, 3]), id="from-dense"),
    case(
        ("RaggedFillEmptyRows", "RaggedFillEmptyRowsGrad"),
        with_gradients(fill_rows),
        *(i64([0, 0, 3]), wave(3), i64(5), f32(7)),
    ),
    fails("RaggedFillEmptyRows", "beyond", i64([0, 5]), wave(2), i64(5), f32(7)),
    sweep(
        "RaggedBincount",
        *([SPLITS, i32([1, 1, 0, 7, 3, 2]), i32(4), x] for x in (wave(6), np.int64([]))),
        attributes=[{}, {"binary_output": True}],
    ),
    sweep("RaggedBincount", [SPLITS, i32([[1, 1, 0], [7, 3, 2]]), i32(4), wave(3, 2)], id="matrix"),
    fails("RaggedBincount", "negative", i64([0, 1]), i32([-1]), i32(4), f32([])),
]
