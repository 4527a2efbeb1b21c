import numpy as np
import pytest

from tests.cpu.oracle import assert_same, build, check, random_array
from tests.cpu.test_gemm import FILTER_GRADIENT, FIRST, INPUT_GRADIENT, LAST
from tf2hlo import xla
from tf2hlo.xla.cpu.machine.target import current_target
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.passes.expand import EXPANSIONS
from tf2hlo.xla.passes.expansions import winograd


def convolve(numbers, windows, groups=(1, 1)):
    """`windows` has what follows the size in each `WindowDim`."""

    def body(b, x, w):
        axes = zip(numbers.kernel_spatial, windows, strict=True)
        window = [hlo.WindowDim(w.dims[axis], *rest) for axis, rest in axes]
        return b.convolution(x, w, window, numbers, *groups)

    return body


def with_run_time_sizes(body, arrays, axes):
    """`axes` has those of each array that are symbolic."""
    b, sizes = xla.XlaBuilder("test"), [dims.new_size() for _ in arrays[0].shape]
    shapes = [
        xla.Shape.array(x.dtype, [sizes[a] if a in own else n for a, n in enumerate(x.shape)])
        for x, own in zip(arrays, axes, strict=True)
    ]
    return b.build(b.tuple([body(b, *(b.parameter(i, s) for i, s in enumerate(shapes)))]))


def random_arrays(*shapes, dtype="f4"):
    rng = np.random.default_rng(0)
    return [random_array(rng, shape, dtype) for shape in shapes]


def spread(low, high, step, dilation=1, reversal=False):
    return 1, low, high, step, dilation, reversal


def has_holes(computation):
    convolutions = (x for x in computation.instructions if isinstance(x, hlo.Convolution))
    return any(w.base_dilation > 1 for x in convolutions for w in x.window)


LINE, VOLUME = map(hlo.ConvolutionNumbers.channels_last, (1, 3))
# lhs, rhs, numbers, windows, groups, dtype
TRANSPOSED = [
    ((2, 5, 6, 24), (3, 3, 18, 24), INPUT_GRADIENT, [spread(2, 1, 2)] * 2, (1, 1), "f4"),
    ((2, 5, 6, 24), (4, 4, 12, 24), INPUT_GRADIENT, [spread(2, 2, 2, 1, True)] * 2, (1, 1), "f4"),
    ((1, 5, 4, 16), (2, 2, 16, 3), LAST, [spread(1, 1, 2)] * 2, (1, 1), "f2"),
    ((1, 3, 4, 5), (16, 16, 5, 4), LAST, [spread(11, 11, 8)] * 2, (1, 1), "f4"),
    ((2, 4, 7, 16), (1, 1, 16, 9), LAST, [spread(0, 1, 2), spread(0, 0, 2)], (1, 1), "f8"),
    ((2, 7, 5, 3), (3, 2, 3, 4), LAST, [(2, 1, 0, 1, 2, True), spread(-1, 4, 3)], (1, 1), "i4"),
    ((2, 4, 5, 6), (3, 2, 4, 5), FIRST, [spread(1, 2, 2), spread(1, 0, 2)], (1, 1), "f4"),
    ((2, 5, 5, 19), (3, 5, 1, 19), LAST, [spread(1, 2, 2)] * 2, (19, 1), "f4"),
    ((2, 9, 12), (4, 4, 15), LINE, [spread(3, -2, 2)], (3, 1), "f4"),
    ((4, 9, 3), (5, 3, 6), LINE, [spread(7, 6, 4, 2, True)], (1, 2), "f4"),
    ((2, 9, 3), (3, 3, 2), LINE, [spread(4, 4, 2, 3)], (1, 1), "c8"),
    ((2, 0, 3), (3, 3, 2), LINE, [spread(2, 4, 2)], (1, 1), "f4"),
    ((2, 1, 3), (4, 3, 2), LINE, [spread(0, 1, 2)], (1, 1), "f4"),
    ((1, 3, 4, 3, 8), (2, 2, 2, 8, 8), VOLUME, [spread(1, 1, 2)] * 3, (1, 1), "f4"),
]


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(("lhs", "rhs", "numbers", "windows", "groups", "dtype"), TRANSPOSED)
def test_transposed_convolution(lhs, rhs, numbers, windows, groups, dtype, symbolic):
    arrays = random_arrays(lhs, rhs, dtype=dtype)
    if dtype == "f4" and arrays[0].size:
        arrays[0].flat[[1, -1]] = np.inf, np.nan
    axes = [numbers.input_batch, *numbers.input_spatial] * symbolic
    program = with_run_time_sizes(convolve(numbers, windows, groups), arrays, [axes, []])
    assert not has_holes(EXPANSIONS.apply(program))
    check(program, arrays)


def test_phases_of_random_windows():
    rng = np.random.default_rng(0)
    for _ in range(200):
        length, taps, step, dilation = map(int, rng.integers(1, (7, 7, 5, 4)))
        low, high = map(int, rng.integers(-2, 9, 2))
        arrays = random_arrays((1, length, 2), (taps, 2, 3))
        window = spread(low, high, step, dilation, bool(rng.integers(2)))
        program = build(convolve(LINE, [window]), arrays)
        both = [xla.compile(c, "interpreter") for c in (EXPANSIONS.apply(program), program)]
        assert_same(*(executable(*arrays) for executable in both))


@pytest.mark.parametrize("taps", [3, 4])
def test_transposed_convolution_with_run_time_padding(taps):
    def body(b, x, w):
        return convolve(LINE, [spread(x.dims[0] - 2, 3, 2)])(b, x, w)

    program = with_run_time_sizes(body, random_arrays((1, 5, 4), (taps, 4, 6)), [[0, 1], []])
    assert not has_holes(EXPANSIONS.apply(program))
    cpu, evaluator = (xla.compile(program, backend) for backend in ("cpu", "interpreter"))
    for batch in range(6):
        arrays = random_arrays((batch, 5, 4), (taps, 4, 6))
        assert_same(cpu(*arrays), evaluator(*arrays))


@pytest.fixture
def high(monkeypatch):
    """Makes a module that may use Winograd's algorithm, as it would not on AMX."""
    if current_target().has_amx:
        monkeypatch.setenv("TF2HLO_CPU_TARGET", "avx512")
    return lambda program: xla.HloModule("test", program, precision="high")


SAME, VALID = [(1, 1, 1)] * 2, [(1, 0, 0)] * 2
UNEVEN = [(1, 2, 0, 1, 1, True), (1, -1, 3)]
# lhs, rhs, numbers, windows, tile, the symbolic axes of each operand
MINIMAL = [
    ((2, 9, 14, 19), (3, 3, 19, 21), LAST, SAME, (4, 4), [[], []]),
    ((2, 7, 6, 16), (3, 3, 10, 16), INPUT_GRADIENT, UNEVEN, (2, 4), [[0], []]),
    ((3, 8, 5, 8), (3, 3, 8, 16), LAST, VALID, (2, 2), [[0, 1, 2], []]),
    ((3, 9, 6, 16), (3, 9, 6, 11), FILTER_GRADIENT, SAME, (4, 4), [[0], [0]]),
    ((2, 9, 8, 5), (2, 7, 6, 8), FILTER_GRADIENT, VALID, (2, 2), [[], []]),
    ((2, 9, 8, 8), (2, 9, 8, 8), FILTER_GRADIENT, SAME, (2, 4), [[0, 1, 2]] * 2),
]


@pytest.mark.parametrize(("lhs", "rhs", "numbers", "windows", "tile", "axes"), MINIMAL)
def test_winograd_keeps_special_values(lhs, rhs, numbers, windows, tile, axes, set_options, high):
    set_options(winograd_tile=tile)
    arrays = random_arrays(lhs, rhs)

    def body(b, x, w):
        return b.max(convolve(numbers, windows)(b, x, w) + 1, -3)

    program = high(with_run_time_sizes(body, arrays, axes))
    cpu, evaluator = check(program, arrays), xla.compile(program, "interpreter")
    assert "tile-transform" in cpu.explain()
    for operand in range(2):
        for value in (np.nan, np.inf, -np.inf, 5e37):
            changed = [x.copy() for x in arrays]
            changed[operand][1, 2, 2, 3] = value
            with np.errstate(all="ignore"):
                assert_same(cpu(*changed), evaluator(*changed))
    for axis in axes[0]:
        empty = [
            x.take([], axis) if axis in own else x for x, own in zip(arrays, axes, strict=True)
        ]
        assert_same(cpu(*empty), evaluator(*empty))


# The deepest that each tile is chosen for, and a long sum over tiles.
ACCURATE = [
    ((1, 28, 28, 160), (3, 3, 160, 96), LAST, "6,6"),
    ((1, 28, 28, 512), (3, 3, 512, 64), LAST, "4,6"),
    ((1, 24, 24, 1024), (3, 3, 1024, 256), LAST, "4,4"),
    ((31, 32, 32, 64), (31, 32, 32, 64), FILTER_GRADIENT, "6,6"),
    ((2, 100, 90, 64), (2, 100, 90, 64), FILTER_GRADIENT, "6,6"),
]


@pytest.mark.parametrize(("lhs", "rhs", "numbers", "points"), ACCURATE)
def test_winograd_accuracy(lhs, rhs, numbers, points, high):
    arrays, body = random_arrays(lhs, rhs), convolve(numbers, SAME)
    cpu = xla.compile(high(build(body, arrays)), "cpu")
    assert f"{points},{lhs[-1]}]: tile-transform" in cpu.explain()
    wide = [x.astype("f8") for x in arrays]
    (exact,), (found,) = xla.compile(build(body, wide), "interpreter")(*wide), cpu(*arrays)
    assert np.abs(found - exact).max() <= 3e-6 * np.abs(exact).max()


def test_winograd_folds_a_constant_filter_and_reads_through_a_pad(high):
    x, weights = random_arrays((1, 25, 30, 64), (3, 3, 64, 64))

    def body(b, x):
        padded = b.pad(x, 0, [(0, 0), (1, 2), (0, 1), (0, 0)])
        return convolve(LAST, UNEVEN)(b, padded, b.constant(weights))

    assert check(high(build(body, [x])), [x]).explain().count("tile-transform") == 2


@pytest.mark.parametrize(("lhs", "rhs", "numbers", "_"), ACCURATE[::3])
def test_by_default_each_output_has_only_its_own_terms(lhs, rhs, numbers, _):
    """So whole numbers stay whole, and an outlier stays in its windows."""
    rng = np.random.default_rng(0)
    arrays = [rng.integers(0, 4, shape).astype("f4") for shape in (lhs, rhs)]
    arrays[0][0, 5, 5, 0] = 2.0**80
    program = build(convolve(numbers, SAME), arrays)
    got, want = (xla.compile(program, name)(*arrays) for name in ("cpu", "interpreter"))
    np.testing.assert_array_equal(got, want)


def test_a_large_filter_on_a_small_image_stays_direct():
    arrays = [np.empty(shape, "f4") for shape in ((1, 7, 7, 512), (3, 3, 512, 512))]
    program = with_run_time_sizes(convolve(LAST, SAME), arrays, [[0], []])
    assert isinstance(winograd.WINOGRAD.apply(program).root.operands[0], hlo.Convolution)


# lhs, rhs, numbers, windows, groups, dtype, the symbolic axes of each operand
DEPTHWISE = [
    ((3, 23, 21, 19), (3, 23, 21, 19), FILTER_GRADIENT, SAME, (1, 19), "f4", [[], []]),
    ((3, 23, 21, 19), (3, 23, 21, 19), FILTER_GRADIENT, SAME, (1, 19), "f2", [[0, 1, 2]] * 2),
    (
        (2, 31, 20, 8),
        (2, 15, 9, 24),
        FILTER_GRADIENT,
        [(1, 1, 0, 1, 2)] * 2,
        (1, 8),
        "f8",
        [[0]] * 2,
    ),
    ((2, 9, 8, 11), (3, 3, 1, 22), LAST, SAME, (11, 1), "f4", [[0, 1, 2], []]),
    ((2, 9, 8, 5), (2, 3, 1, 15), LAST, [(2, 1, 0)] * 2, (5, 1), "i4", [[], []]),
]


@pytest.mark.parametrize(("lhs", "rhs", "numbers", "windows", "groups", "dtype", "axes"), DEPTHWISE)
def test_depthwise(lhs, rhs, numbers, windows, groups, dtype, axes):
    arrays = random_arrays(lhs, rhs, dtype=dtype)
    program = with_run_time_sizes(convolve(numbers, windows, groups), arrays, axes)
    cpu = check(program, arrays)
    assert ("partial-convolution" if numbers is FILTER_GRADIENT else "snapshot") in cpu.explain()
