"""Eigenvalues and eigenvectors of general matrices."""

import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import fails, sample

f32 = np.float32


def in_order(results):
    """Sorts the values, and turns each vector so that the sum of its entries is positive."""
    values = results[0]
    order = np.argsort(values.real + 0.7 * values.imag)
    vectors = [np.take_along_axis(x, order[..., None, :], -1) for x in results[1:]]
    turned = [x * np.sign(x.sum(-2, keepdims=True)).conj() for x in vectors]
    return [np.take_along_axis(values, order, -1), *turned]


def row(id, x, fn=tf.linalg.eig, **options):
    atol = 2e-5 if np.finfo(x.dtype).bits == 32 else 1e-12
    return case("Eig", fn, x, id=id, **{"canonical": in_order, "atol": atol} | options)


def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        values, vectors = tf.linalg.eig(x)
        loss = tf.reduce_sum(abs(values)) + tf.reduce_sum(abs(vectors) ** 4)
    return tape.gradient(loss, x)


CASES = [
    row("real", sample((2, 2, 5, 5), f32, -1, 1)),
    row("complex", sample((3, 4, 4), np.complex128), dynamic=False),
    row("values", sample((4, 4), np.complex64, -1, 1), tf.linalg.eigvals, canonical=None),
    row("cycle", np.roll(np.eye(4), 1, 0), tf.linalg.eigvals, dynamic=False),
    row("pairs", np.float64([[[1, 2], [3, 4]], [[1, -2], [1, 1]], [[2, 1], [0, 3]]])),
    row("single", f32([[-2]])),
    row("empty", sample((2, 0, 0))),
    row("no-batch", sample((0, 3, 3))),
    row("gradient", sample((3, 3), np.float64), gradient, canonical=None, dynamic=False),
    fails("Eig", "square", sample((2, 3)), Tout=tf.complex64),
    fails("Eig", "nan", f32([[1, np.nan], [3, 2]]), Tout=tf.complex64),
]
