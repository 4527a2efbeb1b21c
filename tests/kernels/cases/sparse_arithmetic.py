"""Sparse tensors: arithmetic, reductions and movement."""

import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import f32, i32, i64, wave, with_gradients
from tests.kernels.harness import case
from tests.kernels.samples import raw, sample

SHAPE = i64([4, 5])
A = i64([[0, 1], [0, 3], [2, 0], [2, 2], [3, 4]]), wave(5), SHAPE
B = i64([[0, 3], [1, 1], [2, 2]]), f32([0.5, -2, 0.01 - wave(5)[3]]), SHAPE
SHUFFLED = A[0][[3, 0, 4, 2, 1]], wave(5), SHAPE
EMPTY = np.zeros((0, 2), i64), f32([]), SHAPE
CUBE = i64([[0, 0, 1], [0, 2, 1], [1, 0, 0], [1, 0, 1], [1, 2, 1]]), wave(5), i64([2, 3, 2])


def row(op, f, *operands, gradient=True, **options):
    """A tuple is a sparse tensor. Its rank is known, as in any real program."""

    def fn(*flat):
        given = iter(flat)

        def sparse(like):
            points, values, shape = next(given), next(given), next(given)
            rank = len(like[2])
            points, shape = tf.ensure_shape(points, [None, rank]), tf.ensure_shape(shape, [rank])
            return tf.SparseTensor(points, values, shape)

        result = f(*(sparse(x) if type(x) is tuple else next(given) for x in operands))
        return tf.nest.flatten(result, expand_composites=True)

    has_gradient = gradient and not options.get("raises")
    return case(
        op, with_gradients(fn) if has_gradient else fn, *tf.nest.flatten(operands), **options
    )


def each_reduction(name):
    choices = [(0, False), ([-1], True), ([0, 2], False), ([0, 1, 2], True)]
    return lambda x: [raw(name, x.indices, x.values, x.dense_shape, *own) for own in choices]


def extrema(a, b):
    return tf.sparse.maximum(a, b), tf.sparse.minimum(a, b)


def with_dense(x, dense, column):
    added = raw("SparseDenseCwiseAdd", x.indices, x.values, x.dense_shape, dense)
    return x * dense, x / column, x * dense[0], tf.stop_gradient(added)


def counted(x, weights):
    inputs = x.indices, x.values, x.dense_shape, 4
    return raw("SparseBincount", *inputs, weights), raw("SparseBincount", *inputs, f32([]), True)


EXTREMA = "SparseSparseMaximum", "SparseSparseMinimum"
WITH_DENSE = tuple(f"SparseDenseCwise{name}" for name in ("Add", "Div", "Mul"))
REDUCTIONS = [f"SparseReduce{op}{form}" for op in ("Max", "Sum") for form in ("", "Sparse")]
INTEGERS = A[0], i32([3, -1, 0, 3, 7]), SHAPE
HUGE = *A[:2], i64([2**32, 2**31])
LARGEST = *A[:2], i64([7, (2**63 - 1) // 7])
HUGE_AND_EMPTY = np.zeros((0, 3), i64), f32([]), i64([0, 2**40, 2**40])
# The ops that refuse a shape of more than 2**63 - 1 elements.
COUNTING = {
    "SparseSoftmax": tf.sparse.softmax,
    "SparseReduceSum": tf.sparse.reduce_sum,
    "SparseReduceMax": lambda x: tf.sparse.reduce_max(x, 0),
    "SparseReduceSumSparse": lambda x: tf.sparse.reduce_sum(x, 0, output_is_sparse=True),
    "SparseDenseCwiseMul": lambda x: x * f32([2]),
    "SparseConcat": lambda x: tf.sparse.concat(0, [x, x]),
    "SparseSlice": lambda x: tf.sparse.slice(x, [0, 0], [3, 3]),
    "SparseSplit": lambda x: tf.sparse.split(x, 2, 0),
}

CASES = [
    row(("SparseAdd", "SparseAddGrad"), tf.sparse.add, A, B),
    row("SparseAdd", lambda a, b: tf.sparse.add(a, b, 0.7), A, B, id="threshold"),
    row("SparseAdd", tf.sparse.add, EMPTY, B, id="empty"),
    row(
        "SparseAdd",
        tf.sparse.add,
        *[(A[0], sample(5, np.complex64), SHAPE)] * 2,
        gradient=False,
        id="complex",
    ),
    row("SparseAdd", tf.sparse.add, A, (*B[:2], i64([4, 6])), id="shapes", raises=True),
    row("SparseTensorDenseAdd", tf.sparse.add, SHUFFLED, wave(4, 5)),
    row("SparseTensorDenseAdd", tf.sparse.add, A, wave(4, 4), id="shapes", raises=True),
    row(EXTREMA, extrema, A, B, gradient=False),
    row(EXTREMA, extrema, EMPTY, B, gradient=False, id="empty"),
    row(WITH_DENSE, with_dense, SHUFFLED, wave(4, 5), wave(4, 1)),
    row("SparseDenseCwiseMul", lambda x, y: x * y, A, wave(3), id="shapes", raises=True),
    *(row(name, each_reduction(name), CUBE, gradient=False) for name in REDUCTIONS),
    row("SparseReduceSum", lambda x: tf.sparse.reduce_sum(x, 1), SHUFFLED, id="gradient"),
    row(
        "SparseReduceMax", lambda x: tf.sparse.reduce_max(x, 0), INTEGERS, gradient=False, id="ints"
    ),
    row("SparseReduceSum", tf.sparse.reduce_sum, EMPTY, id="empty"),
    row("SparseSoftmax", tf.sparse.softmax, A),
    row("SparseSoftmax", tf.sparse.softmax, CUBE, id="cube"),
    *(row(op, f, HUGE, id="huge", raises=True) for op, f in COUNTING.items()),
    row("SparseReorder", tf.sparse.reorder, HUGE, gradient=False, id="huge"),
    row("SparseSlice", COUNTING["SparseSlice"], LARGEST, gradient=False, id="largest"),
    row(
        "SparseSlice",
        lambda x: tf.sparse.slice(x, [0] * 3, [2] * 3),
        HUGE_AND_EMPTY,
        gradient=False,
        id="void",
    ),
    row("SparseReorder", tf.sparse.reorder, SHUFFLED),
    row("SparseReorder", tf.sparse.transpose, CUBE, id="transpose"),
    row(
        "SparseConcat",
        lambda *x: [tf.sparse.concat(i, list(x)) for i in (0, -1)],
        A,
        EMPTY,
        B,
        gradient=False,
    ),
    row(
        "SparseConcat",
        lambda *x: tf.sparse.concat(0, list(x)),
        A,
        (*B[:2], i64([4, 6])),
        id="shapes",
        raises=True,
    ),
    row(("SparseSlice", "SparseSliceGrad"), tf.sparse.slice, A, i64([0, 1]), i64([3, 9])),
    row("SparseSlice", tf.sparse.slice, A, i64([9, 1]), i64([3, 2]), id="outside"),
    row("SparseSplit", lambda x: [tf.sparse.split(x, 3, i) for i in (0, -1)], A, gradient=False),
    row(
        "SparseSplit",
        lambda x: tf.sparse.split(x, 2, 1),
        (*A[:2], i64([4, 2])),
        id="beyond",
        raises=True,
    ),
    row("SparseSplit", lambda x: tf.sparse.split(x, 5, 0), A, id="too-many", raises=True),
    row("SparseBincount", counted, (A[0], i32([3, 3, 0, 9, 1]), SHAPE), wave(5), gradient=False),
    row(
        "SparseBincount",
        counted,
        (i64([[0], [4]]), i32([2, 2]), i64([5])),
        wave(2),
        gradient=False,
        id="vector",
    ),
]
