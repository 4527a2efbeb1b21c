import numpy as np
import tensorflow as tf

from tests.kernels.harness import case
from tests.kernels.samples import fails, raw, sample, samples, sweep, sweep_values

f32 = np.float32
BANDED = "BandedTriangularSolve"
SOLVERS = [{}, {"partial_pivoting": False}, {"perturb_singular": True}]
# The second needs pivoting, and the last two are singular.
HARD = np.float64(
    [
        [[1, 1, np.nan], [4, 4, 4], [np.nan, 1, 1]],
        [[2, 1, 0], [0, 1, 3], [0, 1, 1]],
        [[1, 0, 0], [1, 1, 2], [0, 1, 0]],
        [[0, 0, 0], [2, 0, 1], [0, 0, 0]],
    ]
)
TRIANGLES = [{"lower": x, "adjoint": y} for x in (True, False) for y in (True, False)]
ROOTS = f32([[[1, 1], [1, 1]], [[4, 1], [0, 0]], [[0, -1], [1, 0]]])


def system(batch, rows, columns, dtype=f32, dominance=0):
    diagonals = sample((*batch, 3, rows), dtype)
    diagonals[..., 1, :] += dominance
    return [diagonals, sample((*batch, rows, columns), dtype)]


def product(batch, rows, columns, dtype=f32):
    return samples([dtype], *[(*batch, 1, rows)] * 3, (*batch, rows, columns))[0]


def banded(batch, count, n, rhs_batch=(), dtype=f32):
    """The corners that hold no entry hold NaN for a lower triangle of three bands."""
    bands = sample((*batch, count, n), dtype, -0.3, 0.3)
    bands[..., [0, -1], :] += 1
    if count == 3 and n > 2:
        bands[..., 1, 0] = np.nan
    return [bands, sample((*rhs_batch, n, 2), dtype)]


def squares(shape, dtype):
    return [sample(shape, dtype, -1, 1) + 3 * np.eye(shape[-1], dtype=dtype)]


def with_gradient(op, *inputs):
    def fn(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = tf.sin(raw(op, *inputs))
        return tape.gradient(y, inputs)

    return case(op, fn, *inputs, id="gradient", dynamic=False, rtol=1e-10)


def two_bands_gradient(bands, rhs):
    with tf.GradientTape() as tape:
        tape.watch([bands, rhs])
        y = tf.linalg.banded_triangular_solve(tf.ensure_shape(bands, [2, None]), rhs, lower=False)
    return tape.gradient(y, [bands, rhs])


CASES = [
    sweep("Cross", *samples([f32, np.int8], (2, 5, 3), (2, 5, 3)), *samples([np.float16], 3, 3)),
    fails("Cross", "length", sample((2, 4)), sample((2, 4))),
    fails("Cross", "shapes", sample((2, 3)), sample((1, 3))),
    with_gradient("Cross", *samples([f32], 3, 3)[0]),
    sweep(BANDED, banded((2, 1), 4, 6, (3,), np.complex128), attributes=TRIANGLES),
    sweep(BANDED, banded((), 3, 5), attributes=TRIANGLES[:2], id="corner", atol=1e-5),
    sweep_values(BANDED, banded((), 1, 4), banded((2,), 2, 2), attributes=TRIANGLES[::2], id="few"),
    case(BANDED, two_bands_gradient, *banded((), 2, 4, (3,), np.float64), id="any-length"),
    fails(BANDED, "singular", f32([[1, 0], [1, 1]]), sample((2, 1))),
    fails(BANDED, "empty", sample((2, 3)), sample((3, 0))),
    fails(BANDED, "rows", sample((2, 3)), sample((4, 1))),
    fails(BANDED, "batch", *banded((2,), 2, 3, (3,))),
    with_gradient(BANDED, *banded((2,), 2, 4, dtype=np.float64)),
    sweep("TridiagonalMatMul", product((2,), 5, 3), product((), 1, 2, np.complex128)),
    fails("TridiagonalMatMul", "rows", *product((), 4, 2)[:3], sample((5, 2))),
    with_gradient("TridiagonalMatMul", *product((2,), 4, 2, np.float64)),
    sweep("TridiagonalSolve", system((2, 5), 9, 2, np.float64), rtol=1e-10),
    sweep_values("TridiagonalSolve", system((2,), 300, 2, np.float64, 6.1), id="long"),
    sweep_values("TridiagonalSolve", system((), 256, 1, np.float64), id="long-swaps", rtol=1e-10),
    sweep("TridiagonalSolve", system((2,), 0, 2), id="empty"),
    sweep_values(
        "TridiagonalSolve", system((), 1, 2), system((), 4, 1, np.complex64, 7), id="small"
    ),
    sweep_values(
        "TridiagonalSolve", [HARD, sample((4, 3, 2), np.float64)], attributes=SOLVERS, id="hard"
    ),
    fails("TridiagonalSolve", "rows", sample((3, 4)), sample((5, 1))),
    fails("TridiagonalSolve", "perturb", *system((), 3, 1), **SOLVERS[1], **SOLVERS[2]),
    with_gradient("TridiagonalSolve", *system((2,), 4, 2, np.float64, 7)),
    sweep("MatrixSquareRoot", squares((2, 3, 5, 5), np.float64), [sample((2, 0, 0))]),
    sweep_values("MatrixSquareRoot", [ROOTS], [f32([[[-4]], [[0]], [[np.nan]]])], id="singular"),
    sweep_values(
        "MatrixSquareRoot",
        [np.complex64([[-1, 0], [0, 4]])],
        [sample((4, 4), np.complex128)],
        id="complex",
    ),
    fails("MatrixSquareRoot", "square", sample((2, 3))),
    with_gradient("MatrixSquareRoot", *squares((3, 3), np.float64)),
]
