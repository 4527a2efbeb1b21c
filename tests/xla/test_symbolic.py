"""Integer values as size expressions."""

import types

import numpy as np
import pytest

from tests.xla.random_expressions import floor_divide, floor_remainder
from tf2hlo import xla
from tf2hlo.xla.analysis.symbolic import resolve_sizes
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.lib.indexing import index_in_dim, stack, take

N, M = dims.new_size("n"), dims.new_size("m")


@pytest.fixture
def v():
    """`shape` is [N, 6, M] as int32, with the elements `n` and `m`. `data` is an int32[2]."""
    b = xla.XlaBuilder("test")
    b.parameter(0, xla.Shape.array(bool, [0, N, M]))
    b.full([N, 6, M], False, bool)  # It shows that their product fits, but is never stored.
    data = b.parameter(1, xla.Shape.parse("s32[2]"))
    shape = b.size_vector([N, 6, M], "i4")
    n, m = index_in_dim(shape, 0, 0), index_in_dim(shape, 2, 0)
    inference = xla.ValueInference(b)
    return types.SimpleNamespace(**locals(), sizes=lambda op: resolve_sizes(inference, op))


def run(v, sizes, n, m, data=(0, 0)):
    executable = xla.compile(v.b.build(v.b.size_vector(sizes, "i8")), backend="interpreter")
    return executable(np.zeros([0, n, m], bool), np.int32(data)).tolist()


def doubled_in_call(v):
    return v.b.call(v.b.computation("double", [v.shape.shape], lambda x: x + x), [v.shape])


EXPRESSIONS = {
    "shape": (lambda v: v.shape, [N, 6, M]),
    "arithmetic": (lambda v: v.shape * 2 - v.m, [2 * N - M, 12 - M, M]),
    "convert": (lambda v: (v.n.astype("i8") * 3).astype("i4"), [3 * N]),
    "product": (lambda v: v.b.reduce_with("multiply", v.shape, [0]), [6 * N * M]),
    "sum": (lambda v: v.b.reduce_with("add", v.shape, [0]), [N + M + 6]),
    "largest": (lambda v: v.b.reduce_with("maximum", v.shape, [0]), [dims.maximum(N, M, 6)]),
    "gather": (lambda v: take(v.shape, v.b.constant([2, 0])), [M, N]),
    "exact quotient": (lambda v: v.n * v.m * 4 / v.m, [4 * N]),
    "quotient": (lambda v: v.n / 4, [N // 4]),
    "remainder": (lambda v: v.n % 4, [N % 4]),
    "floor quotient": (lambda v: floor_divide(v.n - 3, v.b.scalar(2, "i4")), [(N - 3) // 2]),
    "floor remainder": (lambda v: floor_remainder(-v.n, v.b.scalar(4, "i4")), [-N % 4]),
    "floor quotient of sizes": (lambda v: floor_divide(v.n, v.m), [N // M]),
    "minimum": (lambda v: v.b.min(v.n, v.n + v.m), [N]),
    "decided select": (lambda v: v.b.select(v.shape.eq(-1), 1, v.shape), [N, 6, M]),
    "select on equal sizes": (lambda v: v.b.select((v.n + v.n).eq(v.n * 2), v.m, 0), [M]),
    "call": (doubled_in_call, [2 * N, 12, 2 * M]),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_stays_an_expression(v, name):
    build, expected = EXPRESSIONS[name]
    assert v.sizes(build(v)) == expected
    assert not any(isinstance(x, hlo.DefineSize) for x in v.b.instructions)


def test_one_value_gets_one_symbol(v):
    first, second = v.sizes(v.data)
    repacked = stack([v.n, index_in_dim(v.b.reverse(v.data, [0]), 0, 0)], 0).astype("i8")
    assert v.sizes(repacked) == [N, second]
    assert v.sizes(v.data + 1) == v.sizes(v.data + 1)
    assert first != second
    assert sum(isinstance(x, hlo.DefineSize) for x in v.b.instructions) == 4
    assert run(v, [first, second], 1, 1, data=(-5, 7)) == [-5, 7]


def test_a_symbol_has_the_inferred_bounds(v):
    assert [dims.bounds(size) for size in v.sizes(v.data & 7)] == [(0, 7)] * 2
    assert dims.bounds(v.sizes(v.data)[0]) == (-np.inf, np.inf)


def test_values_wrap_as_in_int32(v):
    sizes = v.sizes(v.data + 1) + v.sizes(v.n * 2**30) + v.sizes(v.n * v.n)
    found = run(v, sizes, 2**16 + 1, 1, data=(2**31 - 1, 0))
    assert found == [-(2**31), 1, 2**30, 2**17 + 1]


@pytest.mark.parametrize(
    ("build", "n", "m", "message"),
    [
        (lambda v: v.n * v.m, 2**16, 2**15, "the size 2147483648 overflows int32"),
        (lambda v: v.n * v.m / v.m, 3, 0, "division by zero"),
    ],
)
def test_what_an_expression_assumes_is_checked(v, build, n, m, message):
    sizes = v.sizes(build(v))
    with pytest.raises(xla.ExecutionError, match=message):
        run(v, sizes, n, m)


def test_a_branch_that_may_not_run_adds_no_check(v):
    def overflow(_):
        return _.builder.scalar(N, "i4") * _.builder.scalar(M, "i4")

    branches = [v.b.computation("branch", [v.data.shape], f) for f in (overflow, overflow)]
    v.sizes(v.b.conditional(index_in_dim(v.data, 0, 0) > 0, branches, [v.data] * 2))
    assert not any(isinstance(x, hlo.CheckSize) for x in v.b.instructions)


def test_a_long_array_of_data_gets_a_symbol_for_each_element(v):
    op = v.b.iota(xla.Shape.array("i4", [300])) + index_in_dim(v.data, 0, 0)
    sizes = v.sizes(op)
    assert sizes == v.sizes(op)
    assert run(v, sizes[::100], 1, 1, data=(4, 0)) == [4, 104, 204]


def test_floats_are_refused(v):
    with pytest.raises(xla.HloError, match="fixed number of integers"):
        v.sizes(v.shape.astype("f4"))
