import numpy as np
import pytest

from tests.cpu.oracle import build, check, random_array
from tf2hlo import xla
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.machine.target import supported_targets
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo

# lhs, rhs, contracting, batch, dtype
DOTS = [
    ((50, 70), (70, 37), ([1], [0]), ([], []), "f4"),
    ((70, 50), (70, 37), ([0], [0]), ([], []), "f4"),
    ((50, 70), (37, 70), ([1], [1]), ([], []), "f4"),
    ((70, 50), (37, 70), ([0], [1]), ([], []), "f8"),
    ((7, 1500), (1500, 130), ([1], [0]), ([], []), "f4"),
    ((801, 1100), (70, 1100), ([1], [1]), ([], []), "f4"),
    ((1100, 45), (1100, 600), ([0], [0]), ([], []), "f4"),
    ((3, 40), (40, 21), ([1], [0]), ([], []), "f4"),
    ((1, 300), (300, 100), ([1], [0]), ([], []), "f4"),
    ((1, 300), (300, 1001), ([1], [0]), ([], []), "f4"),
    ((3, 600), (600, 500), ([1], [0]), ([], []), "f4"),
    ((500, 203), (500, 70), ([0], [0]), ([], []), "f4"),
    ((90, 300), (300,), ([1], [0]), ([], []), "f4"),
    ((40, 30), (30, 5), ([1], [0]), ([], []), "i4"),
    ((40, 30), (30, 9), ([1], [0]), ([], []), "i8"),
    ((40, 30), (30, 19), ([1], [0]), ([], []), "f2"),
    ((40, 30), (19, 30), ([1], [1]), ([], []), "bfloat16"),
    ((20, 30), (30, 19), ([1], [0]), ([], []), "c8"),
    ((2, 33, 3, 16), (2, 29, 3, 16), ([3], [3]), ([0, 2], [0, 2]), "f4"),
    ((2, 33, 5, 12), (12, 5, 7, 6), ([2, 3], [1, 0]), ([], []), "f4"),
    ((30, 0), (0, 20), ([1], [0]), ([], []), "f4"),
    ((0, 30), (30, 20), ([1], [0]), ([], []), "f4"),
]


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(("lhs", "rhs", "contracting", "batch", "dtype"), DOTS)
def test_dot(lhs, rhs, contracting, batch, dtype, symbolic):
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, shape, dtype) for shape in (lhs, rhs)]
    check(build(lambda b, x, y: b.dot_general(x, y, contracting, batch), arrays, symbolic), arrays)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(3, 3), (8, 8), (40, 20)])
def test_a_deep_product_does_not_drift(rows, columns, symbolic):
    """One running sum of these terms is off by 1e-3."""
    depth = 200_000
    arrays = [np.full((depth, count), 0.1, "f4") for count in (rows, columns)]
    program = build(lambda b, x, y: b.dot_general(x, y, ([0], [0])), arrays, symbolic)
    (got,) = xla.compile(program, "cpu")(*arrays)
    np.testing.assert_allclose(got, depth * 0.01, rtol=1e-5)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 700, 70), (7, 41, 9), (31, 1301, 70)])
def test_runs_and_carries_of_a_few_terms(rows, depth, columns, symbolic, set_options):
    set_options(run_terms=5, runs_per_carry=3)
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, shape) for shape in ((rows, depth), (depth, columns))]
    check(build(lambda b, x, y: b.dot(x, y) + 1, arrays, symbolic), arrays)


LAST = hlo.ConvolutionNumbers.channels_last(2)
FIRST = hlo.ConvolutionNumbers(0, 1, (2, 3), 2, 3, (0, 1), 0, 1, (2, 3))
INPUT_GRADIENT = LAST._replace(kernel_input_feature=3, kernel_output_feature=2)
FILTER_GRADIENT = hlo.ConvolutionNumbers(3, 0, (1, 2), 0, 3, (1, 2), 2, 3, (0, 1))
PADDED = {"padding_low": 1, "padding_high": 1}
# lhs, rhs, numbers, window, feature and batch groups
CONVOLUTIONS = [
    ((2, 9, 11, 16), (3, 3, 16, 24), LAST, PADDED, 1, 1),
    ((1, 7, 7, 160), (3, 3, 160, 70), LAST, PADDED, 1, 1),
    ((1, 4, 4, 32), (3, 3, 32, 35), LAST, PADDED, 1, 1),
    ((1, 20, 21, 3), (5, 5, 3, 17), LAST, {**PADDED, "stride": 2}, 1, 1),
    ((2, 12, 9, 20), (2, 3, 20, 8), LAST, {"window_dilation": 2, "padding_low": -1}, 1, 1),
    ((2, 10, 10, 40), (1, 1, 40, 33), LAST, {"stride": 2}, 1, 1),
    ((2, 9, 9, 32), (3, 3, 8, 48), LAST, PADDED, 4, 1),
    ((2, 9, 9, 37), (3, 3, 1, 37), LAST, {**PADDED, "stride": 2}, 37, 1),
    ((1, 9, 9, 6), (7, 7, 1, 12), LAST, PADDED, 6, 1),
    ((2, 6, 9, 40), (5, 5, 1, 40), LAST, {"padding_low": 6, "padding_high": 2, "stride": 2}, 40, 1),
    ((1, 8, 7, 16), (4, 3, 1, 16), LAST, {**PADDED, "window_dilation": 2, "reversal": True}, 16, 1),
    ((2, 16, 9, 11), (3, 3, 16, 10), FIRST, PADDED, 1, 1),
    ((2, 6, 5, 24), (3, 3, 18, 24), INPUT_GRADIENT, {**PADDED, "reversal": True}, 1, 1),
    ((2, 6, 5, 24), (3, 3, 18, 24), INPUT_GRADIENT, {**PADDED, "base_dilation": 2}, 1, 1),
    ((2, 6, 5, 8), (4, 1, 8, 20), LAST, {"padding_low": 3, "base_dilation": 3}, 1, 1),
    ((5, 10, 9, 12), (5, 10, 9, 20), FILTER_GRADIENT, PADDED, 1, 1),
    ((3, 11, 11, 10), (3, 5, 5, 10), FILTER_GRADIENT, {"window_dilation": 2}, 1, 10),
]


def convolve(numbers, window, *groups):
    def body(b, x, w):
        taps = [hlo.WindowDim(w.dims[axis], **window) for axis in numbers.kernel_spatial]
        return b.max(b.convolution(x, w, taps, numbers, *groups), -1)

    return body


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(("lhs", "rhs", "numbers", "window", "features", "batches"), CONVOLUTIONS)
def test_convolution(lhs, rhs, numbers, window, features, batches, symbolic):
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, shape) for shape in (lhs, rhs)]
    check(build(convolve(numbers, window, features, batches), arrays, symbolic), arrays)


@pytest.mark.parametrize("target", supported_targets())
def test_every_target_of_this_machine(target, monkeypatch):
    monkeypatch.setenv("TF2HLO_CPU_TARGET", target)
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, s) for s in ((2, 9, 11, 16), (3, 3, 16, 70), (45, 70))]

    def body(b, x, w, dense):
        y = b.tanh(b.dot_general(convolve(LAST, PADDED)(b, x, w), dense, ([3], [1])) * 0.01)
        return y / b.reduce_with("add", b.exp(y), [3], keep_dims=True)

    assert target in check(build(body, arrays), arrays).explain()


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(("lhs", "rhs", "contracting", "batch", "dtype"), DOTS[:17:2])
def test_dot_with_weights_packed_ahead(lhs, rhs, contracting, batch, dtype, symbolic):
    rng = np.random.default_rng(0)
    x, w = (random_array(rng, shape, dtype) for shape in (lhs, rhs))
    check(
        build(lambda b, x: b.dot_general(x, b.constant(w), contracting, batch), [x], symbolic), [x]
    )


@pytest.mark.parametrize(("lhs", "rhs", "numbers", "window", "features", "batches"), CONVOLUTIONS)
def test_convolution_with_weights_packed_ahead(lhs, rhs, numbers, window, features, batches):
    rng = np.random.default_rng(0)
    x, w = (random_array(rng, shape) for shape in (lhs, rhs))
    body = convolve(numbers, window, features, batches)
    check(build(lambda b, x: body(b, x, b.constant(w)), [x]), [x])


@pytest.mark.parametrize("target", supported_targets())
@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("group", [4, 8, 16])
def test_whole_vectors_that_do_not_fill_the_last_tile(group, rows, target, monkeypatch):
    monkeypatch.setenv("TF2HLO_CPU_TARGET", target)
    monkeypatch.setenv("TF2HLO_GUARD_PAGES", "1")
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, shape) for shape in ((rows, 100), (100, 17, group))]
    b = xla.XlaBuilder("test")
    x = b.parameter(0, xla.Shape.array("f4", (rows, 100)))
    w = b.parameter(1, xla.Shape.array("f4", (100, dims.new_size(), group)))
    check(b.build(b.tuple([b.dot_general(x, w, ([1], [0]))])), arrays)


def test_gemms_that_differ_only_in_sizes_share_their_code():
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, s) for s in ((60, 96), (96, 192), (120, 100), (100, 128))]
    program = build(lambda b, x, w, y, u: [b.dot(x, w) + 1, b.dot(y, u) + 1], arrays)
    first = compile_program(
        xla.HloModule("first", build(lambda b, x, w: b.dot(x, w) + 1, arrays[:2]))
    )
    assert check(program, arrays).compiled.code == first.code


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_costly_scalar_in_the_epilogue(symbolic):
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, s) for s in ((60, 96), (96, 64), ())]
    program = build(lambda b, x, w, t: b.dot(x, w) * b.exp(t), arrays, symbolic)
    assert any("dot" in w and "exp" in w for w, _ in check(program, arrays).compiled.descriptions)


def test_one_program_serves_few_and_many_rows():
    rng = np.random.default_rng(0)
    w = random_array(rng, (300, 130))
    program = build(lambda b, x, w: b.dot(x, b.refine(w, (300, 130))) + 1, [w, w], symbolic=True)
    for rows in (0, 1, 5, 24, 25, 100):
        check(program, [random_array(rng, (rows, 300)), w])


@pytest.mark.parametrize("frozen", [False, True])
def test_a_recurrent_step_is_one_product(frozen):
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, shape) * 0.2 for shape in ((9, 20), (9, 32), (20, 32), (32, 32))]

    def step(state):
        b = state.builder
        count, x, h, w, u = b.untuple(state)
        weights = map(b.constant, arrays[2:]) if frozen else (w, u)
        first, second = map(b.dot, (b.sin(x), h), weights)
        return count + 1, -x, b.tanh(first + second), w, u

    def recur(b, *state):
        init = b.tuple([b.constant(0), *state])
        more = b.computation("more", [init.shape], lambda s: s.builder.untuple(s)[0] < 5)
        return b.untuple(b.while_(more, b.computation("step", [init.shape], step), init))[2]

    kernels = check(build(recur, arrays), arrays).compiled.descriptions
    assert sum("dot" in work for work, _ in kernels) == 1
