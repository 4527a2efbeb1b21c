"""The vector maths against a wider type, over the whole range of f32 and f64.

`pytest -s` prints the worst error of each function.
"""

import contextlib
import ctypes
import ctypes.util
import platform

import numpy as np
import pytest

from tests.xla.elementwise_support import (
    all_pairs,
    build,
    describe,
    opcode_of,
    random_bits,
    run,
    special_values,
    ulp_errors,
)
from tf2hlo import xla
from tf2hlo.xla.ir import dtypes

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("dtype", [dtypes.F32, dtypes.F64], ids=dtypes.name),
]

SAMPLES = 30_000


def erf(x):
    """A series of positive terms, since SciPy has no erf for long doubles."""
    x = np.clip(x, -6.5, 6.5)
    total = np.ones_like(x)
    for n in range(130, 0, -1):
        total = 1 + total * (2 * x * x) / (2 * n + 1)
    return 2 * x * total * np.exp(-x * x) / np.sqrt(4 * np.arctan(np.ones(1, x.dtype)))


def power(x, y):
    """glibc's powl is wrong for -inf to the power -2^63, where the answer needs no precision."""
    return np.where(np.isinf(x), np.power(x.astype(np.float64), y.astype(np.float64)), x**y)


# The reference, and the bound in ULP for f32 and for f64.
UNARY = {
    "cbrt": (np.cbrt, 1, 1),
    "cosine": (np.cos, 2, 2),
    "erf": (erf, 6, 2),
    "exponential": (np.exp, 2.5, 1.5),
    "exponential-minus-one": (np.expm1, 2, 2),
    "log": (np.log, 1.5, 1.5),
    "log-plus-one": (np.log1p, 2, 2),
    "logistic": (lambda x: 1 / (1 + np.exp(-x)), 3.5, 3),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1.5, 1.5),
    "sine": (np.sin, 2, 2),
    "tan": (np.tan, 3.5, 3.5),
    "tanh": (np.tanh, 3.5, 3.5),
}
BINARY = {"atan2": (np.arctan2, 2.5, 2.5), "power": (power, 0.501, 1)}


def widen(x):
    if x.dtype == dtypes.F64 and np.finfo(np.longdouble).nmant < 60:
        pytest.skip("this machine has no float wider than f64")
    return x.astype(np.float64 if x.dtype == dtypes.F32 else np.longdouble)


def unary_inputs(dtype, count=SAMPLES):
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    signs = rng.choice([-1, 1], count)
    pieces = [
        special_values(dtype),
        random_bits(dtype, count),
        rng.uniform(-5, 5, count),
        rng.uniform(-1.2, 1.2, count) * np.log(info.max),
        signs * 2 ** rng.uniform(-30, 35, count),
        signs + rng.normal(size=count) * 2 ** rng.uniform(-info.nmant, 0, count),
        np.round(2 ** rng.uniform(0, 40, count)) * (np.pi / 2),
        # The f32 and the f64 that are nearest to a multiple of pi / 2.
        [16367173 * 2.0**72, 6381956970095103 * 2.0**797],
    ]
    return np.concatenate([np.asarray(piece).astype(dtype) for piece in pieces])


def binary_inputs(dtype, count=SAMPLES):
    rng = np.random.default_rng(2)
    bases = unary_inputs(dtype, count // 2)
    # Exponents that spread the powers over the whole range.
    spread = rng.uniform(-1.2, 1.2, len(bases)) * np.log(np.finfo(dtype).max)
    pairs = [
        all_pairs(special_values(dtype)),
        (random_bits(dtype, count, 3), random_bits(dtype, count, 4)),
        rng.uniform(-5, 5, (2, count)),
        (np.abs(bases), spread / np.log(np.abs(bases))),
        (rng.uniform(-3, 3, count), rng.integers(-200, 200, count)),
    ]
    return [np.concatenate(side).astype(dtype) for side in zip(*pairs, strict=True)]


def check_bounds(table, inputs, results, flushed=False):
    dtype, problems = inputs[0].dtype, []
    tiny = np.finfo(dtype).smallest_normal
    wide = [widen(np.where(np.abs(x) < tiny, x * 0, x) if flushed else x) for x in inputs]
    for (opcode, (reference, *bounds)), got in zip(table.items(), results, strict=True):
        exact = reference(*wide)
        errors = ulp_errors(got, exact)
        if flushed:
            errors[(np.abs(exact) < tiny * 1.00001) & (np.abs(got) < tiny)] = 0
        print(f"{opcode} {dtype}: {errors.max():.2f} ULP")
        if (wrong := errors > bounds[dtype == dtypes.F64]).any():
            operands = dict(zip("xy", inputs, strict=False))
            problems.append(f"{opcode}: {describe(wrong, **operands, got=got, errors=errors)}")
    assert not problems, "\n".join(problems)


@contextlib.contextmanager
def flushing_denormals():
    """Sets FTZ and DAZ on this thread, as TensorFlow does on its own."""
    if (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"):
        pytest.skip("needs to know where the floating-point environment keeps MXCSR")
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    before = (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    libm.fesetenv((ctypes.c_uint32 * 8)(*before[:7], before[7] | 0x8040))
    try:
        yield
    finally:
        libm.fesetenv(before)


@pytest.mark.parametrize(
    ("table", "make_inputs"),
    [(UNARY, lambda dtype: [unary_inputs(dtype)]), (BINARY, binary_inputs)],
    ids=["unary", "binary"],
)
def test_error_bounds(dtype, table, make_inputs):
    inputs = make_inputs(dtype)
    executable = xla.compile(build(map(opcode_of, table), *inputs), "cpu")
    check_bounds(table, inputs, executable(*inputs))
    with flushing_denormals():
        results = executable(*inputs)
    check_bounds(table, inputs, results, flushed=True)


def test_bounded_functions_reach_their_limits_and_stay_inside(dtype):
    x = np.concatenate([np.linspace(-45, 45, 200_001), [-np.inf, -1e3, 1e3, np.inf]]).astype(dtype)
    lower_limits = {"tanh": -1, "erf": -1, "logistic": 0}
    results = run(map(opcode_of, lower_limits), x)
    for lower, got in zip(lower_limits.values(), results, strict=True):
        assert (got.min(), got.max()) == (lower, 1)
        assert got[-4:].tolist() == [lower, lower, 1, 1]


def test_exact_powers_and_roots_are_exact(dtype):
    pairs = [(x, y) for x in range(-40, 41) for y in range(54) if abs(x) ** y < 2**24]
    x, y = np.array(pairs, dtype).T.copy()
    (got,) = run([opcode_of("power")], x, y)
    assert got.tolist() == [x**y for x, y in pairs]
    roots = np.arange(-255, 256, dtype=dtype)
    np.testing.assert_array_equal(run([opcode_of("cbrt")], roots**3)[0], roots)
