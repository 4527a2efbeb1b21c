"""The host's side: loops, branches, run-time sizes, checks, memory and graphs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.cpu.oracle import assert_same, build
from tests.gpu.devices import BACKEND
from tests.gpu.oracle import arrays_of, check
from tf2hlo import xla
from tf2hlo.xla.ir import dims
from tf2hlo.xla.lib.indexing import take


def repeat(b, more, step, *state):
    """`more` and `step` take a builder and the elements of the state."""

    def part(body):
        unpacked = lambda s: body(s.builder, *s.builder.untuple(s))  # noqa: E731
        return b.computation("part", [init.shape], unpacked)

    init = b.tuple(state)
    return b.untuple(b.while_(part(more), part(step), init))


def either(b, selector, *bodies, x):
    branches = [b.computation("branch", [x.shape], body) for body in bodies]
    return b.conditional(selector, branches, [x] * len(bodies))


def counted(b, x, n):
    step = lambda b, i, x: (i + 1, b.sin(x) + i.astype("f4"))  # noqa: E731
    return repeat(b, lambda b, i, x: i < 7, step, b.constant(np.int32(0)), x)


def counted_by_an_argument(b, x, n):
    step = lambda b, i, n, x: (i + 2, n, x * 0.5 + 1)  # noqa: E731
    return repeat(b, lambda b, i, n, x: i < n, step, b.constant(np.int32(0)), n, x)


def counted_down(b, x, n):
    step = lambda b, i, x, y: (i - 1, y, x + y)  # noqa: E731
    return repeat(b, lambda b, i, x, y: i > 0, step, n, x, -x)


def ended_by_the_data(b, x, n):
    more = lambda b, i, x: b.reduce_with("maximum", x, [0, 1]) > 0.01  # noqa: E731
    return repeat(b, more, lambda b, i, x: (i + 1, x * 0.5), n, x)


def fills_rows(b, x, n):
    def step(b, i, x):
        row = b.dynamic_slice(x, [i - 1, 0 * i], [1, x.dims[1]])
        return i + 1, b.dynamic_update_slice(x, b.cos(row), [i, 0 * i])

    return repeat(b, lambda b, i, x: i < 9, step, n, x)


def nested(b, x, n):
    def outer(b, i, x):
        inner = lambda b, j, i, x: (j + 1, i, x + j.astype("f4"))  # noqa: E731
        return i - 1, repeat(b, lambda b, j, i, x: j < i, inner, 0 * i, i, x)[2]

    return repeat(b, lambda b, i, x: i > 0, outer, n, x)


def grows(b, x, n):
    rows = xla.Shape.array(x.dtype, [dims.new_size(), x.dims[1]])
    state = xla.Shape.tuple_of([n.shape, rows])

    def step(s):
        i, x = s.builder.untuple(s)
        return i - 1, s.builder.concatenate([x, s.builder.slice_in_dim(x, 0, 2, 0) + 1], 0)

    more = b.computation("more", [state], lambda s: s.builder.untuple(s)[0] > 0)
    return b.untuple(b.while_(more, b.computation("step", [state], step), b.tuple([n, x])))


def branches(b, x, n):
    return either(b, n > 2, lambda y: y * 2, lambda y: y, x=x)


def switches(b, x, n):
    return either(b, n, lambda y: y * 2, lambda y: y, lambda y: -y, x=x)


def branches_of_two_sizes(b, x, n):
    return either(b, n > 2, lambda y: y.builder.slice_in_dim(y, 1, 4, 0), lambda y: y + 1, x=x)


def branches_in_a_loop(b, x, n):
    step = lambda b, i, x: (i - 1, either(b, (i & 1) > 0, lambda y: y + 1, abs, x=x))  # noqa: E731
    return repeat(b, lambda b, i, x: i > 0, step, n, x)


def sized_by_an_argument(b, x, n):
    y = b.set_dimension_size(x, n, 0)
    return [y + 1, b.reduce_with("add", y, [0]), b.get_dimension_size(y, 0)]


def sized_by_the_data(b, x, n):
    rows = take(x, b.nonzero(b.reduce_with("add", x, [1]) > n.astype("f4") - 3))
    return [rows, b.dot_general(rows, rows, ([0], [0]))]


def hands_back_its_arguments(b, x, n):
    return [x, x, n, b.constant(np.arange(3.0)), b.reshape(x, [dims.product(x.dims)])]


@pytest.mark.parametrize("symbolic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    "body",
    [
        *(counted, counted_by_an_argument, counted_down, ended_by_the_data, fills_rows, nested),
        *(grows, branches, switches, branches_of_two_sizes, branches_in_a_loop),
        *(sized_by_an_argument, sized_by_the_data, hands_back_its_arguments),
    ],
)
def test_one_executable_follows_each_call(body, symbolic):
    """Repeated calls replay graphs, which must not keep an earlier call's values or path."""
    program = build(body, arrays_of((9, 12), np.int32(0)), symbolic)
    executable, oracle = (xla.compile(program, name) for name in (BACKEND, "interpreter"))
    for call, n in enumerate((5, 5, 5, 0, 1, 5, 9, 1)):
        (x,) = arrays_of((9, 12 + symbolic * (n == 1)))
        assert_same(executable(x + call / 8, np.int32(n)), oracle(x + call / 8, np.int32(n)))


def test_a_loop_of_more_launches_than_one_graph_holds():
    def body(b, x):
        step = lambda b, i, x: (i + 1, b.reverse(x, [0]) + 1)  # noqa: E731
        return repeat(b, lambda b, i, x: i < 30_001, step, b.constant(np.int32(0)), x)[1]

    x = np.array([1, 2], np.float32)
    executable = xla.compile(build(body, [x]), BACKEND)
    for _ in range(3):
        np.testing.assert_array_equal(executable(x)[0], x[::-1] + 30_001)


def test_results_that_overwrite_arguments():
    arrays = arrays_of((20, 20), (20, 20), (20,))
    program = build(lambda b, x, y, z: [b.transpose(x, (1, 0)) + y, x, b.reverse(z, [0])], arrays)
    check(xla.HloModule("swap", program, {0: 0, 1: 1, 2: 2}), arrays)


def checks_an_integer(b, x, n):
    b.check(n < 3, "n is ", n)
    return x + 1


def checks_a_float(b, x, n):
    largest = b.reduce_with("maximum", x, [0]) * n.astype("f4")
    b.check(largest < 10, "the largest is ", largest)
    return x + 1


def checks_twice(b, x, n):
    b.check(n < 3, "first")
    b.check(n < 2, "second")
    return b.full([b.define_size(3 - n)], 1, "f4")


def checks_many_times(b, x, n):
    for limit in range(300, 3, -1):
        b.check(n < limit, f"not below {limit}")
    return x


def checks_in_a_loop(b, x, n):
    def step(b, i, x):
        b.check(b.reduce_with("maximum", x, [0]) < 7, "trip ", i)
        return i - 1, x + 1

    return repeat(b, lambda b, i, x: i > 0, step, n, x)


def requires_a_size(b, x, n):
    size = b.define_size(n)
    b.require(5 - size, "there are no ", size, " elements")
    return b.slice(x, [0], [dims.minimum(size, 5)])


@pytest.mark.parametrize(
    "body",
    [
        *(checks_an_integer, checks_a_float, checks_twice, checks_many_times, checks_in_a_loop),
        requires_a_size,
    ],
)
def test_a_failed_check_raises_and_the_next_call_works(body):
    x, good, bad = np.arange(5, dtype=np.float32) + 0.5, np.int32(1), np.int32(6)
    program = build(body, [x, good])
    executable, oracle = (xla.compile(program, name) for name in (BACKEND, "interpreter"))
    with pytest.raises(xla.ExecutionError) as expected:
        oracle(x, bad)
    for _ in range(3):
        with pytest.raises(xla.ExecutionError) as raised:
            executable(x, bad)
        assert (raised.value.code, str(raised.value)) == (expected.value.code, str(expected.value))
        assert_same(executable(x, good), oracle(x, good))


@pytest.mark.parametrize("size", [2**20, 2**40])
def test_a_full_device_raises_and_the_next_call_works(size):
    program = build(lambda b, n: b.full([b.define_size(n)] * 2, 1, "f4"), [np.int64(0)])
    executable = xla.compile(program, BACKEND)
    with pytest.raises(xla.ExecutionError, match="bytes free") as raised:
        executable(np.int64(size))
    assert raised.value.code == xla.ErrorCode.RESOURCE_EXHAUSTED
    np.testing.assert_array_equal(executable(np.int64(2))[0], np.ones((2, 2)))


def test_many_threads_call_one_executable():
    def layer(b, x, w):
        y = abs(b.dot(x, w))
        return [y, b.reduce_with("add", y, [0]), b.reduce_with("add", y, [0, 1])]

    x, w = arrays_of((30, 20), (20, 40))
    executable, oracle = (xla.compile(build(layer, [x, w]), n) for n in (BACKEND, "interpreter"))
    with ThreadPoolExecutor(6) as pool:
        for scale, got in enumerate(pool.map(lambda n: executable(x * n, w), range(60))):
            assert_same(got, oracle(x * scale, w))


@pytest.mark.parametrize("symbolic", [False, True], ids=["static", "dynamic"])
def test_a_profile_counts_each_kernels_launches_work_and_time(symbolic):
    def body(b, x):
        step = lambda b, i, x: (i + 1, b.cos(x))  # noqa: E731
        return repeat(b, lambda b, i, x: i < 5, step, b.constant(np.int32(0)), x)[1]

    (x,) = arrays_of((30, 20))
    executable = check(build(body, [x], symbolic), [x])
    expected = executable(x)
    for _ in range(2):
        with executable.profiling() as profile:
            assert_same(executable(x), expected)
        (cos,) = (kernel for kernel in profile.kernels if "cos" in kernel.work)
        assert (cos.launches, cos.flops, cos.bytes) == (5, 5 * x.size, 5 * 2 * x.nbytes)
        assert cos.seconds > 0 and cos.work in str(profile)
