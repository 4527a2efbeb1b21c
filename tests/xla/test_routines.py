"""The CPU runtime's routines, against the evaluator or the identity that defines them.

A program is compiled once with run-time sizes, then run on many shapes.
"""

import itertools

import numpy as np
import pytest

from tf2hlo import xla
from tf2hlo.xla.cpu.routines import routine_call
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.linalg import MATRIX_DTYPES, TRANSPOSES
from tf2hlo.xla.ir.instructions.random import DISTRIBUTIONS
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import changed_options

BOTH = (False, True)
ORDERED = [
    dtypes.BY_NAME[name]
    for name in ("pred", "s4", "u16", "s32", "u64", "s64", "f8e5m2", "f16", "bf16", "f32", "f64")
]
LENGTHS = [0, 1, 2, 17, 100, 300, 5000]
ORDERS = [0, 1, 2, 3, 7, 13, 17, 33, 70]
RECTANGLES = [(0, 0), (0, 3), (3, 0), (1, 1), (1, 5), (5, 1), (6, 6), (37, 14), (14, 37), (45, 45)]
RECTANGLES_IN_PANELS = [(70, 33), (33, 70), (70, 3), (3, 70), (32, 64)]

each_matrix_dtype = pytest.mark.parametrize("dtype", MATRIX_DTYPES, ids=dtypes.name)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Program:
    """`build(builder, *parameters)`, for parameters given as (dtype, rank)."""

    def __init__(self, build, *parameters):
        b = xla.XlaBuilder("routine")
        shapes = [Shape(dtype, tuple(dims.new_size() for _ in range(n))) for dtype, n in parameters]
        built = build(b, *(b.parameter(number, shape) for number, shape in enumerate(shapes)))
        ops = built if isinstance(built, list) else [built]
        computation = b.build(b.tuple([leaf for op in ops for leaf in b.untuple(op)]))
        self.run, self.evaluate = (
            xla.compile(computation, name) for name in ("cpu", "interpreter")
        )

    def assert_identical(self, *arrays):
        for got, want in zip(self.run(*arrays), self.evaluate(*arrays), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            assert got.tobytes() == want.tobytes()

    def assert_close(self, *arrays):
        for got, want in zip(self.run(*arrays), self.evaluate(*arrays), strict=True):
            assert_close(got, want)


def assert_close(got, want):
    """To some dozens of roundings of the largest entry."""
    assert got.shape == want.shape
    if dtypes.is_integer(got.dtype):
        np.testing.assert_array_equal(got, want)
    else:
        largest = np.max(abs(want), initial=0, where=np.isfinite(want))
        np.testing.assert_allclose(got, want, rtol=0, atol=64 * np.finfo(got.dtype).eps * largest)


def normal(rng, dtype, *shape):
    real, imaginary = rng.normal(size=(2, *shape))
    return (real + 1j * imaginary if dtypes.is_complex(dtype) else real).astype(dtype)


def keys(rng, dtype, *shape):
    """With ties, and for floats with zeros, infinities and NaN of both signs."""
    if dtypes.is_float(dtype):
        pool = [*rng.normal(size=500), 0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]
        return rng.choice(pool, shape).astype(dtype)
    lowest, highest = dtypes.integer_range(dtype)
    pool = rng.integers(lowest, highest, 500, np.int64 if lowest else np.uint64, endpoint=True)
    return rng.choice(pool, shape).astype(dtype)


def sort_by(b, inputs, before, axis=0):
    scalars = [Shape(x.dtype) for x in inputs for _ in range(2)]
    return b.sort(inputs, b.computation("before", scalars, before), axis)


@pytest.mark.parametrize("dtype", ORDERED, ids=dtypes.name)
def test_sort_by_a_plain_key(rng, dtype):
    def build(b, x):
        def by(direction, flipped):
            return lambda i, j, p, q: p.builder.compare(
                direction, *((q, p) if flipped else (p, q)), total_order=True
            )

        places = b.iota(x.shape.with_dtype(dtypes.S32), 1)
        options = [("LT", False), ("GT", False), ("LT", True)]
        sorts = [sort_by(b, [places, x], by(*option), 1) for option in options]
        assert not any(routine_call(op.instruction).comparator for op in sorts)
        return sorts

    program = Program(build, (dtype, 3))
    for length in LENGTHS:
        program.assert_identical(keys(rng, dtype, 1 + (length < 200), length, 1 + length % 3))


def test_sort_keeps_the_order_of_zeros_that_compare_equal(rng):
    program = Program(lambda b, x: sort_by(b, [x], lambda p, q: p > q), (dtypes.F32, 1))
    program.assert_identical(rng.choice(np.float32([-0.0, 0.0, 1, -1]), 300))


def test_sort_through_the_comparator(rng):
    def build(b, x, z):
        return sort_by(b, [x, z], lambda i, j, p, q: (i < j) | (i.eq(j) & (abs(p) > abs(q))))

    program = Program(build, (dtypes.S8, 2), (dtypes.C128, 2))
    for length in LENGTHS:
        x, z = rng.integers(0, 5, (2, length, 2))
        program.assert_identical(x.astype(np.int8), z * 1j)


def test_sort_by_an_inconsistent_comparator_gives_a_permutation(rng):
    def build(b, x):
        return sort_by(b, [x], lambda p, q: ((p * 7 + q) % 3).ne(0))

    (result,) = Program(build, (dtypes.S32, 1)).run(rng.permutation(1000).astype(np.int32))
    np.testing.assert_array_equal(np.sort(result), np.arange(1000))


@pytest.mark.parametrize("dtype", ORDERED, ids=dtypes.name)
def test_top_k(rng, dtype):
    def build(b, x, k):
        return [b.top_k(x, k.dims[0], largest) for largest in BOTH]

    program = Program(build, (dtype, 2), (dtypes.PRED, 1))
    for length in LENGTHS:
        x = keys(rng, dtype, 2, length)
        x[1] = x[1, np.argsort(x[1].astype(np.float64))]  # Every element then displaces another.
        for k in {0, min(1, length), min(8, length), length // 20, length // 2, length}:
            program.assert_identical(x, np.zeros(k, bool))


@pytest.mark.parametrize(
    ("distribution", "dtype"),
    [(name, dtype) for name, taken in DISTRIBUTIONS.items() for dtype in taken],
    ids=str,
)
def test_philox(distribution, dtype):
    def build(b, key, low, high, like):
        return b.emit(hlo.Philox, key, low, high, distribution, like.dims[0], dtype)

    program = Program(build, *[(dtypes.U64, 0)] * 3, (dtypes.PRED, 1))
    check = program.assert_close if dtypes.is_float(dtype) else program.assert_identical
    for count, low in itertools.product([0, 1, 2, 7, 17, 64, 1025, 9001], [5, 2**64 - 3]):
        state = (np.array(word, np.uint64) for word in (0x123456789ABCDEF1, low, 2**32 - 1))
        check(*state, np.zeros(count, bool))


def test_nonzero(rng):
    program = Program(lambda b, x: b.emit(hlo.Nonzero, x), (dtypes.PRED, 1))
    for length, density in itertools.product(LENGTHS, [0, 0.05, 0.5, 1]):
        program.assert_identical(rng.random(length) < density)


@pytest.mark.parametrize("dtype", [dtypes.S8, dtypes.S32, dtypes.U64], ids=dtypes.name)
def test_unique(rng, dtype):
    program = Program(lambda b, x: b.emit(hlo.Unique, x), (dtype, 2))
    for length, columns, spread in itertools.product(LENGTHS, [1, 3], [3, 10**6]):
        program.assert_identical(rng.integers(0, spread, (length, columns)).astype(dtype))


FFT_LENGTHS = {
    1: [(n,) for n in (*range(20), 37, 41, 82, 97, 360, 441, 1024, 1001, 2 * 2053, 3 * 2**15)],
    2: [(0, 3), (3, 0), (1, 1), (4, 6), (41, 5), (7, 86), (64, 64)],
    3: [(1, 2, 1), (3, 4, 5), (8, 43, 6)],
}


@pytest.mark.parametrize("rank", FFT_LENGTHS)
@pytest.mark.parametrize("dtype", [dtypes.C64, dtypes.C128], ids=dtypes.name)
def test_fft(rng, dtype, rank):
    def build(b, z, x, half):
        operands = {"FFT": z, "IFFT": z, "RFFT": x, "IRFFT": half}
        return [b.emit(hlo.Fft, op, name, z.dims[1:]) for name, op in operands.items()]

    real = dtypes.real_of(dtype)
    program = Program(build, (dtype, rank + 1), (real, rank + 1), (dtype, rank + 1))
    for lengths in FFT_LENGTHS[rank]:
        for batch in (1, 19) if np.prod(lengths) < 5000 else (1,):
            z = normal(rng, dtype, batch, *lengths)
            program.assert_close(z, z.imag.copy(), z[..., : lengths[-1] // 2 + 1].copy())


def dominant(rng, dtype, n):
    return (normal(rng, dtype, 2, n, n) / (n + 1) + 3 * np.eye(n)).astype(dtype)


@each_matrix_dtype
def test_cholesky(rng, dtype):
    program = Program(lambda b, a: [b.emit(hlo.Cholesky, a, lower) for lower in BOTH], (dtype, 3))
    for n in ORDERS:
        a = dominant(rng, dtype, n)
        program.assert_close(a)
        a[0, -1:, -1:] = -1
        program.assert_close(a)


@each_matrix_dtype
@pytest.mark.parametrize("left_side", BOTH)
def test_triangular_solve(rng, dtype, left_side):
    def build(b, a, sides):
        options = itertools.product(BOTH, BOTH, TRANSPOSES)
        return [b.emit(hlo.TriangularSolve, a, sides, left_side, *option) for option in options]

    program = Program(build, (dtype, 3), (dtype, 3))
    for n, count in itertools.product([0, 1, 5, 13, 70], [0, 1, 2, 35]):
        shape = (n, count) if left_side else (count, n)
        program.assert_close(dominant(rng, dtype, n), normal(rng, dtype, 2, *shape))


@pytest.mark.parametrize("dtype", [dtypes.F16, dtypes.BF16], ids=dtypes.name)
def test_narrow_triangular_solve_rounds_every_quotient_correctly(dtype):
    program = Program(
        lambda b, a, sides: b.emit(hlo.TriangularSolve, a, sides, True), (dtype, 2), (dtype, 2)
    )
    every = np.arange(2**16, dtype=np.uint16).view(dtype)[None]
    if dtype == dtypes.BF16:  # Leave out what is denormal in float32 too.
        every = np.where(abs(every.astype(np.float32)) < 1e-36, 0, every).astype(dtype)
    for divisor in (1, 3, 0.3):
        arrays = np.full((1, 1), divisor, dtype), every
        (got,), (want,) = program.run(*arrays), program.evaluate(*arrays)
        np.testing.assert_array_equal(got.astype(np.float32), want.astype(np.float32))


@each_matrix_dtype
def test_lu(rng, dtype):
    program = Program(lambda b, a: b.emit(hlo.Lu, a), (dtype, 3))
    for n in ORDERS:
        a = rng.permutation(dominant(rng, dtype, n), axis=1)
        a[1, :, n - 1 :] = 0
        program.assert_close(a)


@each_matrix_dtype
def test_threads_share_one_large_task_and_give_the_same_bits(rng, dtype):
    """The order is beyond one block of the depth, and no multiple of a panel or a strip."""

    def build(b, a, tall):
        z = a.astype(dtypes.complex_of(dtypes.real_of(dtype)))
        ops = [b.emit(hlo.Cholesky, a, lower) for lower in BOTH]
        ops += [
            b.emit(hlo.TriangularSolve, a, tall, True, lower, False, turn) for lower, turn in ways
        ]
        ops += [b.emit(hlo.Qr, tall, False), b.emit(hlo.Qr, b.transpose(tall, [1, 0]), True)]
        ops += [b.emit(hlo.Lu, b.reverse(a, [0])), b.emit(hlo.Eigh, a, False)]
        return [*ops, b.emit(hlo.Fft, z, "FFT", z.dims)]

    ways = list(itertools.product(BOTH, ("NO_TRANSPOSE", "ADJOINT")))
    square, other = dominant(rng, dtype, 323)
    arrays = square, other[:, :75].copy()
    programs = []
    for threads in (1, 2, 5):
        with changed_options(threads=threads):
            programs.append(Program(build, (dtype, 2), (dtype, 2)))
    programs[0].assert_close(*arrays)
    for results in zip(*(program.run(*arrays) for program in programs), strict=True):
        assert len({result.tobytes() for result in results}) == 1


def hard_matrices(rng, dtype, m, n):
    """Random, zero, of low rank, with repeated or graded values, huge and tiny."""
    random, info = normal(rng, dtype, m, n), np.finfo(dtype)
    low_rank = normal(rng, dtype, m, 2) @ normal(rng, dtype, 2, n)
    graded = random * np.logspace(0, -30, n)
    patterns = [np.ones((m, n)) + 2 * np.eye(m, n), np.eye(m, n, 1), np.eye(m, n, -1)]
    scaled = [random * (info.max / 1e4), random * (info.tiny / info.eps * 1e3)]
    matrices = [random, 0 * random, np.ones((m, n)), low_rank, graded, *patterns, *scaled]
    return np.stack(matrices).astype(dtype)


def assert_each_close(got, want):
    for one, other in zip(got, want, strict=True):
        assert_close(one, other)


def assert_orthonormal(columns):
    identity = np.broadcast_to(np.eye(columns.shape[-1]), (len(columns), *columns.shape[-1:] * 2))
    assert_each_close(columns.mT.conj() @ columns, identity)


@each_matrix_dtype
@pytest.mark.parametrize("full", BOTH)
def test_qr(rng, dtype, full):
    program = Program(lambda b, a: b.emit(hlo.Qr, a, full), (dtype, 3))
    for m, n in RECTANGLES + RECTANGLES_IN_PANELS:
        a = hard_matrices(rng, dtype, m, n)
        q, r = program.run(a)
        assert_orthonormal(q)
        assert_each_close(q @ r, a)
        np.testing.assert_array_equal(r, np.triu(r))
        assert_close(r[0], program.evaluate(a[:1])[1][0])


@each_matrix_dtype
def test_eigh(rng, dtype):
    program = Program(lambda b, a: [b.emit(hlo.Eigh, a, vectors) for vectors in BOTH], (dtype, 3))
    for n in ORDERS[:-1]:
        a = hard_matrices(rng, dtype, n, n)
        hermitian = a + a.mT.conj()
        given = np.where(np.tri(n, dtype=bool), hermitian, np.nan)
        alone, values, vectors = program.run(given)
        np.testing.assert_array_equal(alone, values)
        assert_each_close(values, program.evaluate(given)[0])
        assert_orthonormal(vectors)
        assert_each_close(vectors * values[:, None] @ vectors.mT.conj(), hermitian)


@each_matrix_dtype
@pytest.mark.parametrize("full", BOTH)
def test_svd(rng, dtype, full):
    program = Program(lambda b, a: [b.emit(hlo.Svd, a, uv, full) for uv in BOTH], (dtype, 3))
    for m, n in RECTANGLES:
        a, least = hard_matrices(rng, dtype, m, n), min(m, n)
        alone, values, u, v = program.run(a)
        np.testing.assert_array_equal(alone, values)
        assert_each_close(values, program.evaluate(a)[0])
        assert_orthonormal(u)
        assert_orthonormal(v)
        assert_each_close(u[..., :least] * values[:, None] @ v[..., :least].mT.conj(), a)


@each_matrix_dtype
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_spoils_only_its_own_results(rng, dtype, bad):
    records = hlo.Eigh, hlo.Svd, hlo.Qr
    program = Program(lambda b, a: [b.emit(record, a) for record in records], (dtype, 3))
    a = normal(rng, dtype, 2, 9, 9)
    a[0, 4, 0] = bad
    for result, clean in zip(program.run(a), program.run(a[1:]), strict=True):
        assert not np.isfinite(result[0]).all()
        np.testing.assert_array_equal(result[1:], clean)
