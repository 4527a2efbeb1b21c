"""Every element-wise instruction on every type: the CPU backend against the evaluator."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.xla.elementwise_support import (
    all_pairs,
    complex_numbers,
    describe,
    every_value,
    opcode_of,
    random_bits,
    run,
    special_values,
    ulp_errors,
)
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.elementwise import BINARY_KINDS, DIRECTIONS, UNARY_KINDS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TYPES = list(dtypes.BY_NAME.values())
FLOATS = [dtype for dtype in TYPES if dtypes.is_float(dtype)]
NARROW_FLOATS = [dtype for dtype in TYPES if dtypes.is_narrow_float(dtype)]
INTEGERS = [dtype for dtype in TYPES if dtypes.is_integer(dtype)]
WIDE_FLOATS = [dtypes.F32, dtypes.F64]
COMPLEX = [dtypes.C64, dtypes.C128]
APPROXIMATE = {
    *("atan2", "cbrt", "cosine", "erf", "exponential", "exponential-minus-one", "log"),
    *("log-plus-one", "logistic", "power", "rsqrt", "sine", "tan", "tanh"),
}
# Of two equal zeros, these may give either.
ANY_ZERO = {"maximum", "minimum"}


def each(types):
    return pytest.mark.parametrize("dtype", types, ids=dtypes.name)


def differences(opcode, got, want, is_modulus):
    if dtypes.is_complex(want.dtype):
        near = np.abs(got - want) <= 16 * np.finfo(want.dtype).eps * np.abs(want)
        # NumPy and XLA spell a result that is not finite in different ways.
        return ~np.where(np.isfinite(want), near, ~np.isfinite(got))
    if not dtypes.is_float(want.dtype):
        return got.view(f"u{got.itemsize}") != want.view(f"u{want.itemsize}")
    a, b = got.astype(np.float64), want.astype(np.float64)
    wrong = (a != b) & ~(np.isnan(a) & np.isnan(b))
    if opcode in APPROXIMATE or is_modulus:
        wrong &= ulp_errors(got, b) > (4 if want.itemsize >= 4 else 1)
    # A type without NaN stores it as a zero, whose sign means nothing.
    has_nan = np.isnan(np.array(np.nan, want.dtype))
    if opcode not in ANY_ZERO and (has_nan or opcode not in {*APPROXIMATE, "remainder"}):
        wrong |= (a == 0) & (b == 0) & (np.signbit(a) != np.signbit(b))
    return wrong


def check(functions, *arrays):
    """`functions` are keyed by an opcode, which may be followed by a space and details."""
    results = [run(functions.values(), *arrays, backend=name) for name in ("cpu", "interpreter")]
    operands = dict(zip("xy", arrays, strict=False))
    problems = []
    for label, got, want in zip(functions, *results, strict=True):
        assert got.dtype == want.dtype
        is_modulus = label == "abs" and dtypes.is_complex(arrays[0].dtype)
        if (wrong := differences(label.split()[0], got, want, is_modulus)).any():
            problems.append(f"{label}: {describe(wrong, **operands, got=got, want=want)}")
    assert not problems, "\n".join(problems)


def opcodes_for(dtype, table):
    names = [name for name, kinds in table.items() if dtypes.kind(dtype) in kinds]
    return {name: opcode_of(name) for name in names if name != "complex" or dtype in WIDE_FLOATS}


def with_constant(opcode, value, first=False):
    return lambda b, x: b.binary(opcode, value, x) if first else b.binary(opcode, x, value)


def converters(types):
    return {f"convert {dtypes.name(t)}": lambda b, x, t=t: b.convert(x, t) for t in types}


@each(TYPES)
def test_unary(dtype):
    check(opcodes_for(dtype, UNARY_KINDS), special_values(dtype))


@each(TYPES)
def test_binary(dtype):
    functions = opcodes_for(dtype, BINARY_KINDS)
    if dtypes.is_complex(dtype):
        del functions["atan2"]  # The special values lie on its branch cuts.
    for name, total in itertools.product(DIRECTIONS, {False, dtypes.is_float(dtype)}):
        functions[f"compare {name} {total}"] = lambda b, x, y, name=name, total=total: b.compare(
            name, x, y, total_order=total
        )
    functions["select"] = lambda b, x, y: b.select(b.lt(x, y), y, x)
    check(functions, *all_pairs(special_values(dtype)))


@each(TYPES)
def test_convert(dtype):
    check(converters(TYPES), special_values(dtype))


@each(NARROW_FLOATS)
def test_every_narrow_float_widens(dtype):
    check(converters([dtypes.F32]), every_value(dtype))


@each(NARROW_FLOATS)
def test_rounding_at_every_tie(dtype):
    values = np.unique(every_value(dtype).astype(np.float64))
    values = values[np.isfinite(values)]
    beyond = values[-1] + 2.0 ** (np.frexp(values[-1])[1] - 1 - ml_dtypes.finfo(dtype).nmant) / 2
    ties = np.append((values[1:] + values[:-1]) / 2, [beyond, -beyond]).astype(np.float32)
    around = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    inputs = np.concatenate([ties, *around, random_bits(dtypes.F32, 4096)])
    check(converters([dtype]), inputs)


@each(NARROW_FLOATS)
def test_f64_is_rounded_once(dtype):
    values = np.unique(every_value(dtype).astype(np.float64))
    values = values[(values > 1e-37) & np.isfinite(values)]
    ties = (values[1:] + values[:-1]) / 2
    inputs = np.concatenate([np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    (got,) = run(converters([dtype]).values(), inputs)
    np.testing.assert_array_equal(got.astype(np.float64), np.append(values[:-1], values[1:]))


@each([dtype for dtype in FLOATS + INTEGERS if dtype.itemsize > 1])
def test_bitcast(dtype):
    others = [other for other in FLOATS + INTEGERS if other.itemsize == dtype.itemsize]
    values = random_bits(dtype, 64)
    for got in run([lambda b, x, t=t: b.bitcast_convert(x, t) for t in others], values):
        assert got.tobytes() == values.tobytes()


@each([dtypes.F16, dtypes.BF16, *WIDE_FLOATS, dtypes.BY_NAME["f8e4m3fn"]])
def test_reduce_precision(dtype):
    functions = {
        f"reduce-precision {bits}": lambda b, x, bits=bits: b.reduce_precision(x, *bits)
        for bits in [(1, 0), (2, 1), (4, 3), (5, 10), (8, 7), (8, 23), (5, 60), (11, 52), (20, 2)]
    }
    check(functions, np.concatenate([special_values(dtype), random_bits(dtype, 4096)]))


@each([dtypes.BY_NAME["s4"], dtypes.U8, dtypes.S32, dtypes.U64])
def test_set_bound(dtype):
    check({"set-bound": lambda b, x: b.emit(hlo.SetBound, x, 3)}, special_values(dtype))


@each([dtypes.BF16, *WIDE_FLOATS])
def test_constant_float_operands(dtype):
    exponents = (-2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 5, 0.75, np.inf, np.nan)
    functions = {f"power {y}": with_constant("power", y) for y in exponents}
    for opcode, value, first in itertools.product(ANY_ZERO, (0, 6, np.nan), (False, True)):
        functions[f"{opcode} {value} {first}"] = with_constant(opcode, value, first)
    check(functions, special_values(dtype))


@each([dtypes.S8, dtypes.S32, dtypes.S64, dtypes.U32])
def test_constant_integer_operands(dtype):
    constants = (0, 1, 2, 7, 64, *((-1, -3) if dtypes.is_signed(dtype) else ()))
    opcodes = ("divide", "remainder", "power", "shift-left", "shift-right-arithmetic")
    functions = {f"{op} {y}": with_constant(op, y) for op in opcodes for y in constants}
    check(functions, special_values(dtype))


@each([*WIDE_FLOATS, dtypes.S16, dtypes.U16, dtypes.S32, dtypes.U32, dtypes.S64, dtypes.U64])
def test_division_of_random_bits(dtype):
    x, y = random_bits(dtype, 20_000, 1), random_bits(dtype, 20_000, 2)
    if dtypes.is_integer(dtype):
        y >>= (np.arange(len(y)) % (8 * dtype.itemsize)).astype(dtype)
    else:  # Near whole multiples, the rounded quotient is one too large.
        x[::2] = y[::2] * np.arange(len(y) // 2, dtype=dtype)
    check({opcode: opcode_of(opcode) for opcode in ("divide", "remainder")}, x, y)


@each(COMPLEX)
def test_complex_atan2(dtype):
    y, x = np.random.default_rng(0).normal(size=(2, 400)).view(np.complex128).astype(dtype)
    got, want = (run([opcode_of("atan2")], y, x, backend=name) for name in ("cpu", "interpreter"))
    np.testing.assert_allclose(got, want, rtol=0, atol=32 * np.finfo(dtype).eps)


@each(COMPLEX)
def test_complex_numbers_at_the_ends_of_the_range(dtype):
    info = np.finfo(dtype)
    sizes = np.array([info.tiny * 64, info.tiny**0.6, 1, info.max**0.6, info.max * 0.7], info.dtype)
    z = complex_numbers(*all_pairs(np.concatenate([sizes, -sizes * 0.9])))
    exact = z.astype(np.clongdouble)
    references = {
        "abs": np.abs(exact),
        "sign": exact / np.abs(exact),
        "sqrt": np.sqrt(exact),
        "rsqrt": 1 / np.sqrt(exact),
        "log": np.log(exact),
        "tanh": np.tanh(exact),
        "tan": np.tan(exact),
    }
    results = run(map(opcode_of, references), z)
    for (opcode, want), got in zip(references.items(), results, strict=True):
        np.testing.assert_allclose(got, want, rtol=8 * info.eps, err_msg=opcode)

    x, y = all_pairs(z)
    want = x.astype(np.clongdouble) / y
    inside = (np.abs(want) < info.max) & (np.abs(want) > info.tiny)
    (got,) = run([opcode_of("divide")], x, y)
    np.testing.assert_allclose(got[inside], want[inside], rtol=8 * info.eps)


@each(COMPLEX)
def test_complex_exponentials_overflow_no_earlier_than_their_parts(dtype):
    info = np.finfo(dtype)
    large = np.log(info.max) + 0.25
    for opcode, z, reference in [
        ("exponential", large + 0.8j, np.exp),
        ("sine", 0.8 + 1j * (large + 0.7), np.sin),
        ("cosine", 0.8 - 1j * (large + 0.7), np.cos),
    ]:
        z = np.array([z], dtype)
        (got,) = run([opcode_of(opcode)], z)
        want = reference(z.astype(np.clongdouble))
        np.testing.assert_allclose([got.real, got.imag], [want.real, want.imag], rtol=8 * info.eps)


@each(COMPLEX)
def test_complex_infinities_follow_c(dtype):
    parts = np.array([0, 1, -2, np.inf, -np.inf, np.nan], dtypes.real_of(dtype))
    z = complex_numbers(*all_pairs(parts))
    references = {"abs": np.abs, "sqrt": np.sqrt, "log": np.log, "exponential": np.exp}
    references |= {"tanh": np.tanh, "tan": np.tan}
    results = run(map(opcode_of, references), z)
    for (opcode, reference), got in zip(references.items(), results, strict=True):
        for part in np.real, np.imag:
            np.testing.assert_allclose(part(got), part(reference(z)), rtol=1e-6, err_msg=opcode)
