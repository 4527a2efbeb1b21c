"""Inputs for element-wise instructions, and a way to run many of them in one module."""

import ml_dtypes
import numpy as np

from tf2hlo import xla
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo


def opcode_of(name):
    """The opcode as a function of a builder and its operands."""
    return lambda b, *xs: b.emit(hlo.Unary if len(xs) == 1 else hlo.Binary, name, *xs)


def build(functions, *arrays):
    """One computation with a result for each function of a builder and all the parameters."""
    b = xla.XlaBuilder("elementwise")
    parameters = [b.parameter(i, xla.Shape(x.dtype, x.shape)) for i, x in enumerate(arrays)]
    return b.build(b.tuple([function(b, *parameters) for function in functions]))


def run(functions, *arrays, backend="cpu"):
    return xla.compile(build(functions, *arrays), backend)(*arrays)


def all_pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


def random_bits(dtype, count, seed=0):
    """Floats drawn like this cover every exponent evenly."""
    return np.frombuffer(np.random.default_rng(seed).bytes(count * dtype.itemsize), dtype).copy()


def every_value(dtype):
    """For types of at most 16 bits."""
    info = ml_dtypes.finfo(dtype) if dtypes.is_float(dtype) else ml_dtypes.iinfo(dtype)
    return np.arange(2**info.bits).astype(f"u{dtype.itemsize}").view(dtype)


def special_values(dtype):
    """Both ends of the type, the places where opcodes change behaviour, and some in between."""
    if dtype == dtypes.PRED:
        return np.array([False, True])
    if dtypes.is_integer(dtype):
        lowest, highest = dtypes.integer_range(dtype)
        values = {lowest, lowest + 1, highest, highest - 1, highest // 2 + 1, highest // 3}
        values |= {-65, -7, -3, -2, -1, 0, 1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100}
        return np.array(sorted(x for x in values if lowest <= x <= highest), dtype)
    if dtypes.is_complex(dtype):
        parts = np.array([0.0, -0.0, 1, -1, 0.3, -0.75, 2.5, -4, 1e-3], dtypes.real_of(dtype))
        return complex_numbers(*all_pairs(parts))
    info = ml_dtypes.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, info.eps, 0.5 - float(info.eps) / 4]
    sizes += [0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 20, 88.5, 100, 129, 256, 709.5, 1e6, 2.0**31, 2.0**32]
    sizes += [2.0**info.nmant + 1, 2.0**63, 2.0**64, info.max, np.inf, np.nan]
    wide = np.array([float(x) for x in sizes])
    with np.errstate(all="ignore"):
        return np.concatenate([wide, -wide]).astype(dtype)


def complex_numbers(real, imag):
    return np.stack([real, imag], axis=-1).view(dtypes.complex_of(real.dtype))[:, 0]


def ulp_errors(got, exact):
    """Distances from wider values, in units of the last place. A wrong NaN is infinitely far."""
    info = ml_dtypes.finfo(got.dtype)
    with np.errstate(all="ignore"):
        wide = got.astype(np.float64).astype(exact.dtype)
        rounded = exact.astype(got.dtype).astype(np.float64)
        size = np.clip(np.abs(exact), float(info.smallest_normal), float(info.max))
        unit = np.ldexp(np.ones_like(exact), np.frexp(size)[1] - 1 - info.nmant)
        beyond = np.ldexp(np.ones_like(exact), info.maxexp)
        errors = np.abs(np.clip(wide, -beyond, beyond) - np.clip(exact, -beyond, beyond)) / unit
    errors[np.isnan(errors) | (np.isinf(exact) & (wide != rounded))] = np.inf
    errors[np.isnan(wide) & np.isnan(rounded)] = 0
    return errors.astype(np.float64)


def describe(wrong, **arrays):
    """The first few places where a mask is true."""
    rows = (f"{name}: {array[wrong][:6].tolist()}" for name, array in arrays.items())
    return f"{wrong.sum()} wrong\n" + "\n".join(rows)
