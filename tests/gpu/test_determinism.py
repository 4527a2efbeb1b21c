"""With `deterministic`, no result depends on the order in which blocks run."""

import numpy as np
import pytest

from tests.cpu.oracle import build
from tests.gpu.assembler import assemble
from tests.gpu.devices import BACKEND, ON_HARDWARE
from tests.gpu.oracle import arrays_of, check
from tf2hlo import xla
from tf2hlo.xla.gpu.emulator import emulated_device
from tf2hlo.xla.ir.instructions import SliceNumbers
from tf2hlo.xla.lib.indexing import put
from tf2hlo.xla.options import changed_options, options_for

RNG = np.random.default_rng(0)


def by_rows(op, arrays, symbolic=False):
    return build(
        lambda b, x, i, y: put(x, i, b.refine(y, [*i.dims, *x.dims[1:]]), op), arrays, symbolic
    )


def bits_in_both_orders(program, arrays, deterministic):
    with changed_options(deterministic=deterministic):
        executable = xla.compile(program, BACKEND)
    (first,) = executable(*arrays)
    with emulated_device().with_blocks_in_order():
        (second,) = executable(*arrays)
    return first.tobytes(), second.tobytes()


def cancelling(count):
    """Even in f64, which of the small terms survive depends on the order."""
    large = RNG.standard_normal(count // 4) * 1e15
    return RNG.permutation(np.concatenate([large, -large, RNG.standard_normal(count // 2)]))


@pytest.mark.parametrize(
    ("op", "dtype", "updates"),
    [
        ("add", "f4", cancelling(1000)),
        ("add", "f8", RNG.standard_normal(1000)),
        ("add", "bfloat16", RNG.standard_normal(1000)),
        ("add", "c8", cancelling(1000) * (1 + 2j)),
        ("multiply", "f4", RNG.uniform(0.9, 1.1, 1000)),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_scatter_gives_the_same_bits_where_atomics_do_not(op, dtype, updates):
    arrays = [np.ones(2, dtype), np.ones(1000, "i4"), updates.astype(dtype)]
    program = by_rows(op, arrays)
    assert len(set(bits_in_both_orders(program, arrays, deterministic=True))) == 1
    assert ON_HARDWARE or len(set(bits_in_both_orders(program, arrays, deterministic=False))) == 2


def whole(*shape, dtype="f4"):
    """Their sums are exact in any order."""
    return RNG.integers(-2, 3, shape).astype(dtype)


def indices(high, *shape):
    return RNG.integers(-2, high + 2, shape).astype("i4")


@pytest.fixture
def deterministic():
    with changed_options(deterministic=True):
        yield


def check_sorted(program, arrays):
    assert "sorted-scatter" in check(program, arrays, runs=1).explain()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "dtype", "rows", "count", "width", "symbolic"),
    [
        ("add", "f4", 30, 200, (5,), False),
        ("add", "f4", 3, 20_000, (), False),  # Segments cross the parts of the scan.
        ("add", "f2", 9, 40, (3, 2), True),
        ("add", "c16", 9, 40, (2,), False),
        ("add", "f4", 0, 40, (2,), True),
        ("multiply", "f8", 20, 60, (33,), False),
        ("maximum", "f4", 20, 60, (2,), False),
    ],
)
def test_rows(deterministic, op, dtype, rows, count, width, symbolic):
    arrays = [
        whole(rows, *width, dtype=dtype),
        indices(rows, count),
        whole(count, *width, dtype=dtype),
    ]
    check_sorted(by_rows(op, arrays, symbolic), arrays)


@pytest.mark.parametrize(
    ("operand", "starts", "updates", "numbers"),
    [
        ((9, 7), indices(5, 20, 2), (20, 3, 2), SliceNumbers((1, 2), (), (1, 0), 1)),
        ((4, 9), indices(9, 1, 4, 5), (3, 4, 5), SliceNumbers((0,), (1,), (1,), 0)),
        ((3, 6, 2), indices(6, 7, 3), (7, 3, 2), SliceNumbers((2,), (1,), (1,), 2, (0,), (1,))),
        ((4,), indices(1, 12, 0), (12, 4), SliceNumbers((1,), (), (), 1)),
    ],
    ids=["overlapping", "columns", "batched", "unmoved"],
)
def test_windows(deterministic, operand, starts, updates, numbers):
    arrays = [whole(*operand), starts, whole(*updates)]
    check_sorted(build(lambda b, *xs: b.scatter(*xs, numbers, "add"), arrays), arrays)


def test_what_is_not_finite_stays_in_its_own_segment(deterministic):
    updates = np.float32([np.inf, -0.0, 1, np.nan] * 3)
    arrays = [np.float32([1, -0.0, 1, 1]), np.int32([0, 1, 2, 3] * 3), updates]
    (got,) = xla.compile(by_rows("add", arrays), BACKEND)(*arrays)
    np.testing.assert_array_equal(got, [np.inf, 0, 4, np.nan])
    assert np.signbit(got[1])


def test_integers_keep_their_atomics(deterministic):
    arrays = arrays_of((30, "i4"), indices(30, 70), (70, "i4"))
    assert "sort" not in check(by_rows("add", arrays), arrays, runs=1).explain()


def test_nothing_is_tuned(deterministic, monkeypatch):
    monkeypatch.setenv("TF2HLO_AUTOTUNE", "1")
    module = xla.HloModule("test", build(lambda b, x: x, arrays_of((2,))))
    assert not options_for(module).autotune
    assert options_for(module, deterministic=False).autotune


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("width", [(), (64,)])
def test_its_kernels_spill_nothing(deterministic, architecture, width):
    arrays = [whole(1000, *width), indices(1000, 100_000), whole(100_000, *width)]
    assert assemble(xla.HloModule("test", by_rows("add", arrays)), architecture) == {}
