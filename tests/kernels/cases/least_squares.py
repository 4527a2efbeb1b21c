import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import fails, raw, sample, sweep, sweep_values

OP, f32 = "MatrixSolveLs", np.float32
FAST, SLOW = [{"fast": True}], [{"fast": False}]
NONE, SOME = np.float64(0), np.float64(0.5)
DEFICIENT = f32([[[1, 2, 3], [2, 4, 6], [1, 0, 1], [0, 1, 1]], [[0, 1, 1]] * 4, [[0, 0, 0]] * 4])
POWERS = np.linspace(1, 90, 9)[:, None] ** np.arange(4)


def system(batch, rows, columns, dtype=f32, regularizer=NONE):
    matrix = sample((*batch, rows, columns), dtype, -1, 1) + 2 * np.eye(rows, columns, dtype=dtype)
    return [matrix, sample((*batch, rows, 2), dtype, -1, 1), regularizer]


def gradient(matrix, rhs, regularizer):
    with tf.GradientTape() as tape:
        tape.watch([matrix, rhs])
        y = tf.sin(raw(OP, matrix, rhs, regularizer))
    return tape.gradient(y, [matrix, rhs])


CASES = [
    sweep(OP, system((2,), 5, 3, f32, SOME), system((), 2, 4, np.complex128), id="fast"),
    sweep(OP, system((2, 1), 5, 3, f32, SOME), attributes=SLOW, id="tall"),
    sweep(OP, system((2,), 3, 5, np.complex128), attributes=SLOW, id="wide"),
    sweep_values(OP, [DEFICIENT, sample((3, 4, 2)), NONE], attributes=SLOW, id="deficient"),
    sweep_values(
        OP, [POWERS, np.sin(POWERS[:, 1:2]), NONE], attributes=SLOW, id="powers", rtol=1e-10, atol=0
    ),
    sweep_values(OP, [f32([[1, 2], [np.nan, 1]]), sample((2, 1)), NONE], attributes=SLOW, id="nan"),
    sweep(OP, system((0,), 3, 2), system((), 3, 0), attributes=FAST + SLOW, id="empty"),
    case(OP, gradient, *system((), 4, 2, np.float64, SOME), id="gradient"),
    fails(OP, "singular", DEFICIENT, sample((3, 4, 1)), NONE),
    fails(OP, "negative", *system((), 3, 2, f32, -SOME), fast=False),
    fails(OP, "rows", sample((3, 2)), sample((4, 1)), NONE),
]
