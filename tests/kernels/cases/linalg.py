"""Matrix factorisations, solves and determinants."""

import itertools

import numpy as np
import tensorflow as tf

from tests.kernels.harness import case

raw = tf.raw_ops
rng = np.random.default_rng(0)
DTYPES = (np.float32, np.float64, np.complex64, np.complex128)
BOTH = (False, True)
SINGULAR = np.float32([[[2, 0], [0, 1]], [[1, 3], [3, 9]]])
WITH_NAN = np.float32([[[2, 1], [np.nan, 3]], [[2, 1], [1, 3]]])
EXTREME = np.float32([[3, 1], [1, 2]]) * np.float32([1e30, 1e-30])[:, None, None]


def random(*shape, dtype=np.float32):
    parts = rng.uniform(-1, 1, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def dominant(*batch, n=4, dtype=np.float32):
    return (random(*batch, n, n, dtype=dtype) + n * np.eye(n)).astype(dtype)


def shuffled(*batch, n=4, dtype=np.float32):
    """Well conditioned, and in need of pivoting."""
    return rng.permutation(dominant(*batch, n=n, dtype=dtype), axis=-2)


def without_phases(results):
    """Turns each column of each matrix so that its largest entry is positive."""

    def turned(x):
        largest = np.take_along_axis(x, abs(x).argmax(-2, keepdims=True), -2)
        return x * np.sign(largest).conj()

    return [turned(x) if x.ndim == 3 and x.size else x for x in results]


def triangular_solves(a, b):
    options = itertools.product(BOTH, BOTH)
    return [tf.linalg.triangular_solve(a, b, lower, adjoint) for lower, adjoint in options]


def solves(a, b):
    return [raw.MatrixSolve(matrix=a, rhs=b, adjoint=adjoint) for adjoint in BOTH]


def inverses(a):
    return [tf.linalg.inv(a, adjoint) for adjoint in BOTH]


def determinants(a):
    return tf.linalg.det(a), tf.linalg.slogdet(a)


def lus(a):
    return [tf.linalg.lu(a, index) for index in (tf.int32, tf.int64)]


def qrs(a):
    return [tf.linalg.qr(x, full) for x in (a, tf.transpose(a, [0, 2, 1])) for full in BOTH]


def eigenpairs(a):
    return raw.SelfAdjointEigV2(input=a), tf.linalg.eigvalsh(a)


def svds(a):
    """Of a matrix with one row more than columns, so that even the full basis is unique."""
    shapes = (a, tf.transpose(a, [0, 2, 1]))
    pairs = [raw.Svd(input=x, full_matrices=full) for x in shapes for full in BOTH]
    return pairs, raw.Svd(input=a, compute_uv=False).s


def all_ops(dtype, name, batch=2, n=4):
    atol = 1e-5 if np.finfo(dtype).bits == 32 else None

    def row(op, fn, *args, **options):
        return case(op, fn, *args, id=name, atol=atol, dynamic=dtype is np.float32, **options)

    square, mixed = dominant(batch, n=n, dtype=dtype), shuffled(batch, n=n, dtype=dtype)
    sides, tall = random(batch, n, 3, dtype=dtype), random(batch, n + 1, n, dtype=dtype)
    return [
        row("Cholesky", tf.linalg.cholesky, square),
        row("MatrixTriangularSolve", triangular_solves, square, sides),
        row("MatrixSolve", solves, mixed, sides),
        row("MatrixInverse", inverses, mixed),
        row(("MatrixDeterminant", "LogMatrixDeterminant"), determinants, mixed),
        row("Lu", lus, mixed),
        row("Qr", qrs, tall),
        row("SelfAdjointEigV2", eigenpairs, mixed, canonical=without_phases),
        row("Svd", svds, tall, canonical=without_phases),
    ]


def gradient(op, function, *args):
    def gradients(*tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            results = tf.nest.flatten(function(*tensors))
            loss = tf.add_n([tf.reduce_sum(tf.cos(x)) for x in results])  # Even, so free of signs.
        return tape.gradient(loss, tensors)

    return case(op, gradients, *(x.astype(np.float64) for x in args), id="gradient", atol=1e-11)


def failing(op, function, *args, id):
    return case(op, function, *args, id=id, raises=True)


CASES = [
    *(row for dtype in DTYPES for row in all_ops(dtype, np.dtype(dtype).name)),
    *all_ops(np.float32, "no-rows", n=0),
    *all_ops(np.float32, "no-batch", batch=0),
    case("MatrixInverse", inverses, shuffled(dtype=np.float16), id="float16"),
    case("Qr", tf.linalg.qr, dominant(n=2, dtype=np.float16), id="float16"),
    case("MatrixSolve", solves, shuffled(n=20), random(20, 1), id="one-matrix"),
    case("MatrixTriangularSolve", triangular_solves, dominant(2, 1), random(3, 4, 1), id="batches"),
    case("MatrixTriangularSolve", triangular_solves, np.zeros((1, 1)), np.ones((1, 2)), id="zero"),
    case(
        "Cholesky",
        tf.linalg.cholesky,
        np.float32([[[1, 2], [2, 1]], [[4, 2], [2, 5]], [[2, 1], [np.nan, 3]]]),
        id="not-positive",
        canonical=lambda results: np.tril(results[0]),  # TF leaves the rest uninitialised.
    ),
    case("MatrixDeterminant", determinants, SINGULAR, id="singular"),
    case("MatrixDeterminant", determinants, WITH_NAN, id="nan"),
    case("MatrixDeterminant", determinants, EXTREME, id="extreme"),
    case("MatrixDeterminant", tf.linalg.det, np.diag([1e300, 1e300, 1e-300, 1e-300]), id="range"),
    case("MatrixInverse", tf.linalg.inv, EXTREME, id="extreme", atol=0),
    case("MatrixInverse", tf.linalg.inv, WITH_NAN, id="nan"),
    case("SelfAdjointEigV2", tf.linalg.eigvalsh, EXTREME, id="extreme", atol=0),
    case("Svd", lambda a: tf.linalg.svd(a, compute_uv=False), EXTREME, id="extreme", atol=0),
    case("Svd", tf.linalg.svd, WITH_NAN, id="nan", canonical=lambda xs: [abs(x) for x in xs]),
    case("MatrixSolve", solves, SINGULAR, random(2, 2, 0), id="singular-but-unused"),
    failing("MatrixSolve", solves, SINGULAR, random(2, 2, 1), id="singular"),
    failing("MatrixSolve", solves, dominant(2), random(1, 4, 1), id="batches-differ"),
    failing("MatrixSolve", solves, dominant(), random(5, 1), id="rows-differ"),
    failing("MatrixInverse", tf.linalg.inv, SINGULAR, id="singular"),
    failing("MatrixInverse", tf.linalg.inv, np.full((2, 2), np.nan), id="all-nan"),
    failing("Lu", tf.linalg.lu, SINGULAR, id="singular"),
    failing("SelfAdjointEigV2", tf.linalg.eigvalsh, WITH_NAN, id="nan"),
    failing("Cholesky", tf.linalg.cholesky, random(2, 3), id="not-square"),
    failing("MatrixTriangularSolve", triangular_solves, dominant(), random(3, 1), id="rows-differ"),
    gradient("Cholesky", tf.linalg.cholesky, dominant(2)),
    gradient("MatrixTriangularSolve", tf.linalg.triangular_solve, dominant(), random(2, 4, 2)),
    gradient("MatrixSolve", tf.linalg.solve, shuffled(), random(4, 2)),
    gradient("MatrixInverse", tf.linalg.inv, shuffled(2)),
    gradient("MatrixDeterminant", lambda a: tf.linalg.det(a) / 100, shuffled(2)),
    gradient("LogMatrixDeterminant", lambda a: tf.linalg.slogdet(a)[1], shuffled(2)),
    gradient("Qr", lambda a: tf.linalg.qr(tf.ensure_shape(a, [5, 3])), random(5, 3)),
    gradient("SelfAdjointEigV2", tf.linalg.eigh, shuffled(2)),
    gradient("Svd", lambda a: tf.linalg.svd(tf.ensure_shape(a, [5, 3])), random(5, 3)),
]
