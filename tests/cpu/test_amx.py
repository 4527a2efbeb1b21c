"""Each test with `tiles` runs under the software model, and on hardware where there is AMX."""

import re

import numpy as np
import pytest
import tensorflow as tf

import tf2hlo
from tests.cpu import test_micro_kernels
from tests.cpu.amx_model import AMX, AmxModel
from tests.cpu.oracle import assert_same, build, random_array
from tests.cpu.test_gemm import FILTER_GRADIENT, FIRST, INPUT_GRADIENT, LAST, PADDED, convolve
from tf2hlo import xla
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.machine import target
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.text.parser import parse_hlo
from tf2hlo.xla.options import CompilerOptions

SPLIT_ERROR = 2.0**-15  # Of each term: two rounded low parts, and their product, which is left out.


@pytest.fixture(scope="session")
def built_model(tmp_path_factory):
    return AmxModel(tmp_path_factory.mktemp("amx"))


@pytest.fixture
def model(built_model, monkeypatch, set_options):
    built_model.install(monkeypatch, set_options)
    built_model.counter("products").value = built_model.counter("faults").value = 0
    yield built_model
    assert built_model.counter("faults").value == 0
    assert built_model.counter("configured_threads").value == 0


@pytest.fixture(params=["model", "hardware"])
def tiles(request, monkeypatch):
    if request.param == "model":
        products = request.getfixturevalue("model").counter("products")
        yield
        assert products.value > 0
    else:
        if "amx" not in target.supported_targets():
            pytest.skip("this machine has no AMX")
        monkeypatch.setenv("TF2HLO_CPU_TARGET", "amx")
        yield


def module_of(body, arrays, symbolic=False, precision="high"):
    return HloModule("test", build(body, arrays, symbolic), precision=precision)


def matmul(b, x, y):
    return b.dot_general(x, y, ([1], [0]))


def operands(*shapes, dtype="f4"):
    rng = np.random.default_rng(0)
    return [random_array(rng, shape, dtype) for shape in shapes]


def exact_operands(*shapes, dtype):
    """Small integers, so that every order of summing gives the same bits. In f32, one operand
    at a time needs its low part."""
    rng = np.random.default_rng(0)
    small = [rng.integers(-3, 4, shape).astype(dtype) for shape in shapes]
    if dtype != "f4":
        return [small]
    long = [rng.integers(-700, 700, shape).astype(dtype) for shape in shapes]
    return [[long[0], *small[1:]], [small[0], *long[1:]]]


def check_exactly(body, shapes, dtype, symbolic):
    cases = exact_operands(*shapes, dtype=dtype)
    module = module_of(body, cases[0], symbolic)
    executable, reference = (xla.compile(module, backend) for backend in ("cpu", "interpreter"))
    for arrays in cases:
        for got, want in zip(executable(*arrays), reference(*arrays), strict=True):
            np.testing.assert_array_equal(got.astype("f4"), want.astype("f4"), strict=True)


FORMS = pytest.mark.parametrize(
    ("dtype", "symbolic"), [(d, s) for d in ("bfloat16", "f4") for s in (False, True)]
)
# lhs, rhs, contracting, batch
DOTS = [
    ((64, 64), (64, 64), ([1], [0]), ([], [])),
    ((65, 97), (97, 79), ([1], [0]), ([], [])),
    ((71, 95), (71, 81), ([0], [0]), ([], [])),
    ((70, 66), (113, 66), ([1], [1]), ([], [])),
    ((127, 67), (65, 127), ([0], [1]), ([], [])),
    ((66, 2101), (2101, 270), ([1], [0]), ([], [])),
    ((801, 65), (601, 65), ([1], [1]), ([], [])),
    ((2, 65, 3, 72), (2, 69, 3, 72), ([3], [3]), ([0, 2], [0, 2])),
    ((2, 33, 7, 11), (11, 7, 9, 8), ([2, 3], [1, 0]), ([], [])),
]


@FORMS
@pytest.mark.parametrize(("lhs", "rhs", "contracting", "batch"), DOTS)
def test_dot(tiles, lhs, rhs, contracting, batch, dtype, symbolic):
    def body(b, x, y):
        return b.dot_general(x, y, contracting, batch)

    check_exactly(body, (lhs, rhs), dtype, symbolic)


# lhs, rhs, numbers, window, feature and batch groups
CONVOLUTIONS = [
    ((2, 9, 11, 17), (3, 3, 17, 65), LAST, PADDED, 1, 1),
    ((1, 9, 8, 161), (3, 3, 161, 260), LAST, PADDED, 1, 1),
    ((1, 20, 21, 3), (5, 5, 3, 64), LAST, {**PADDED, "stride": 2}, 1, 1),
    ((2, 12, 11, 20), (2, 3, 20, 70), LAST, {"padding_low": -1, "padding_high": 2}, 1, 1),
    ((1, 9, 9, 16), (3, 3, 8, 132), LAST, PADDED, 2, 1),
    ((1, 16, 9, 11), (3, 3, 16, 66), FIRST, PADDED, 1, 1),
    ((4, 6, 7, 40), (3, 3, 67, 40), INPUT_GRADIENT, {"base_dilation": 2, "reversal": True}, 1, 1),
    ((3, 7, 5, 12), (3, 7, 5, 65), FILTER_GRADIENT, PADDED, 1, 1),
    ((3, 7, 5, 16), (3, 7, 5, 128), FILTER_GRADIENT, PADDED, 1, 2),
]


@FORMS
@pytest.mark.parametrize(("lhs", "rhs", "numbers", "window", "features", "batches"), CONVOLUTIONS)
def test_convolution(tiles, lhs, rhs, numbers, window, features, batches, dtype, symbolic):
    check_exactly(convolve(numbers, window, features, batches), (lhs, rhs), dtype, symbolic)


@pytest.mark.parametrize("dtype", ["bfloat16", "f4"])
def test_dilated_convolution(tiles, dtype):
    body = convolve(LAST, {**PADDED, "window_dilation": 2})
    check_exactly(body, [(2, 12, 11, 20), (2, 3, 20, 70)], dtype, False)


@pytest.mark.parametrize("dtype", ["bfloat16", "f4"])
def test_one_program_for_all_sizes_after_nan_was_left_in_its_scratch(tiles, dtype):
    arrays = operands((96, 1100), (1100, 96), dtype=dtype)
    module = module_of(matmul, arrays, symbolic=True)
    executable, reference = (xla.compile(module, backend) for backend in ("cpu", "interpreter"))
    sizes = [(1, 1, 1), (0, 70, 70), (70, 0, 70), (70, 70, 0), (3, 1025, 17), (65, 65, 65)]
    for rows, depth, columns in sizes:
        executable(*(np.full_like(x, np.nan) for x in arrays))
        x, y = operands((rows, depth), (depth, columns), dtype=dtype)
        assert_same(executable(x, y), reference(x, y))


@pytest.mark.parametrize("dtype", ["bfloat16", "f4"])
def test_constant_weights(tiles, dtype):
    weights = exact_operands((70, 75), dtype="i4")[0][0].astype(dtype)
    x = exact_operands((65, 70), dtype=dtype)[0][0]
    module = module_of(lambda b, x: matmul(b, x, b.constant(weights)), [x])
    got, want = (xla.compile(module, backend)(x)[0] for backend in ("cpu", "interpreter"))
    np.testing.assert_array_equal(got.astype("f4"), want.astype("f4"))


def test_bf16_factors_with_producers_an_epilogue_and_f32_sums(tiles):
    def body(b, x, y, bias):
        x, y = (b.convert(v + 1, "bfloat16") for v in (x, y))
        return b.tanh(b.dot_general(x, y, ([1], [0]), dtype="f4") * 0.01 + bias)

    arrays = operands((25, 45), (45, 19), (25, 19))
    module = module_of(body, arrays, precision="highest")
    assert_same(*(xla.compile(module, backend)(*arrays) for backend in ("cpu", "interpreter")))


def test_error_of_split_products(tiles):
    x, y = operands((70, 300), (300, 90))
    executable = xla.compile(module_of(matmul, [x, y]), "cpu")
    for left, right in [(1, 1), (2.0**40, 2.0**40), (2.0**-80, 2.0**40)]:
        a, b = (x * left).astype("f8"), (y * right).astype("f8")
        error = executable(a.astype("f4"), b.astype("f4"))[0] - a @ b
        assert (abs(error) <= SPLIT_ERROR * (abs(a) @ abs(b))).all()
        assert 1e-6 < np.linalg.norm(error) / np.linalg.norm(a @ b) < 6e-6


@pytest.mark.parametrize(("dtype", "depth"), [("f4", 70), ("f4", 1030), ("bfloat16", 70)], ids=str)
def test_values_at_the_limits(tiles, dtype, depth):
    """Each is alone in its row or column, so that the result shows what became of it."""
    largest = np.finfo("f4").max if dtype == "f4" else 3.38e38
    pairs = [(np.inf, 1), (-np.inf, 1.001), (np.inf, 0), (np.nan, 0), (np.inf, -np.inf)]
    pairs += [(largest, 1), (largest, 0.501), (-largest, 1.01), (largest, 0), (2e19, 2e19)]
    pairs += [(1.001e-37, 1e15), (1.84467e19, 1.84467e19)]
    arrays = exact_operands((69, depth), (depth, 67), dtype=dtype)[0]
    module = module_of(matmul, arrays, symbolic=depth > 1024)  # Then the depth takes two blocks.
    executable, reference = (xla.compile(module, backend) for backend in ("cpu", "interpreter"))
    for pair in pairs + [pair[::-1] for pair in pairs]:
        x, y = (array.copy() for array in arrays)
        x[66], y[:, 65] = 0, 0
        x[66, -2], y[-2, 65] = pair
        (got,), (want,) = executable(x, y), reference(x, y)
        np.testing.assert_allclose(got[66, 65].astype("f4"), want[66, 65].astype("f4"), rtol=1e-6)
        np.testing.assert_allclose(got.astype("f4"), want.astype("f4"), rtol=SPLIT_ERROR)


@pytest.mark.parametrize(
    ("shapes", "dtype", "precision", "symbolic"),
    [
        (((70, 70), (70, 70)), "f4", "highest", False),
        (((70, 70), (70, 70)), "f8", "high", False),
        (((70, 70), (70, 70)), "f2", "high", False),
        (((20, 70), (70, 70)), "f4", "high", False),
        (((20, 70), (70, 70)), "f4", "high", True),
        (((24, 70), (70, 70)), "bfloat16", "high", False),
        (((24, 70), (70, 70)), "bfloat16", "high", True),
    ],
)
def test_other_products_stay_off_the_tiles(model, shapes, dtype, precision, symbolic):
    arrays = operands(*shapes, dtype=dtype)
    module = module_of(matmul, arrays, symbolic, precision)
    assert_same(*(xla.compile(module, backend)(*arrays) for backend in ("cpu", "interpreter")))
    assert model.counter("products").value == 0


def test_the_model_counts_what_would_fault(model):
    faults = model.counter("faults")
    model.library.amx_tilezero(0)
    model.library.amx_ldtilecfg(bytes([1, 0, 1]).ljust(64, b"\0"))
    model.library.amx_ldtilecfg(bytes([1, *[0] * 15, *[64, 0] * 8, *[0] * 16, *[8] * 8, *[0] * 8]))
    model.library.amx_tdpbf16ps(0, 1, 2)  # Eight rows of `b` do not fit 64 bytes of `a`.
    model.library.amx_tilerelease()
    assert faults.value == 3
    faults.value = 0


def test_precision_changes_no_code_without_amx():
    arrays = operands((70, 70), (70, 70))
    avx512 = next(t for t in target.TARGETS if t.name == "avx512")
    high, highest = (module_of(matmul, arrays, precision=p) for p in ("high", "highest"))
    cases = (high, avx512), (highest, avx512), (highest, AMX)
    assert len({compile_program(m, CompilerOptions(target=t)).code for m, t in cases}) == 1


@pytest.mark.parametrize(("dtype", "products", "loads"), [("bfloat16", 4, 4), ("f4", 12, 8)])
def test_assembly_has_the_instructions_of_the_ir_in_order(
    dtype, products, loads, tmp_path, monkeypatch
):
    monkeypatch.setenv("TF2HLO_DUMP_DIR", str(tmp_path))
    arrays = operands((70, 70), (70, 70), dtype=dtype)
    compile_program(module_of(matmul, arrays, symbolic=True), CompilerOptions(target=AMX))
    (ir,), (assembly,) = ([p.read_text() for p in tmp_path.rglob(f"*.{x}")] for x in ("ll", "s"))
    names = "ldtilecfg|tilerelease|tilezero|tileloadd|tilestored|tdpbf16ps"
    wanted = [
        (name, re.findall(r"i8 (\d)", rest))
        for name, rest in re.findall(rf"call void @llvm\.x86\.({names})(.*)", ir)
    ]
    found = [  # AT&T's syntax reverses the operands.
        (name, re.findall(r"%tmm(\d)", rest)[::-1])
        for name, rest in re.findall(rf"\t({names})\b(.*)", assembly)
    ]
    assert sorted(found) == sorted(wanted)
    assert [name for name, _ in found].count("tdpbf16ps") == products
    loop = wanted[8 : 8 + loads + products]  # After the sums are loaded or zeroed.
    start = found.index(loop[0])
    assert found[start : start + len(loop)] == loop


@pytest.mark.parametrize("granted", [False, True])
def test_amx_needs_the_kernels_grant(granted, monkeypatch):
    monkeypatch.setattr(
        target.llvm, "get_host_cpu_features", lambda: dict.fromkeys(AMX.features, 1)
    )
    monkeypatch.setattr(target, "_obtain_tiles", lambda: granted)
    assert next(iter(target.supported_targets.__wrapped__())) == ("amx" if granted else "avx512")


@pytest.mark.parametrize("precision", ["high", "highest"])
def test_the_decorators_option_reaches_a_call_and_its_gradient(model, precision):
    x, weights = operands((70, 80), (80, 90))
    w, products = tf.Variable(weights), model.counter("products")
    f = tf2hlo.jit_compile(lambda x: tf.matmul(x, w), precision=precision)
    with tf.GradientTape() as tape:
        y = f(tf.constant(x))
    in_call = products.value
    gradient = tape.gradient(y, w, output_gradients=y)
    assert_same([y.numpy(), gradient.numpy()], [x @ weights, x.T @ (x @ weights)])
    assert (in_call > 0, products.value > in_call) == (precision == "high",) * 2


def test_precision_travels_in_the_text():
    arrays = operands((2, 2), (2, 2))
    for precision in ("high", "highest"):
        text = module_of(matmul, arrays, precision=precision).to_text()
        assert parse_hlo(text).precision == precision
    with pytest.raises(HloError, match="precision"):
        parse_hlo(module_of(matmul, arrays, precision="low").to_text())
    with pytest.raises(HloError, match="precision"):
        xla.compile(module_of(matmul, arrays, precision="low"))


@pytest.mark.parametrize("case", [x for x in test_micro_kernels.CASES if "streamed" not in x])
@pytest.mark.parametrize("types", ["i1 i1 i4", "u1 i1 i4", "u1 u1 i4", "bfloat16 bfloat16 f4"])
def test_narrow_operands(tiles, types, case, set_options):
    set_options(amx_sizes=(1, 1, 1), guard_pages=True, gemm_cache_share=1 / 16)
    module, arrays = test_micro_kernels.program_of(case, *map(np.dtype, types.split()))
    got, want = (xla.compile(module, backend)(*arrays) for backend in ("cpu", "interpreter"))
    np.testing.assert_array_equal(got, want, strict=True)
