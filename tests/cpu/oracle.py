"""Runs a builder function on the CPU backend and on the evaluator."""

import numpy as np

from tf2hlo import xla
from tf2hlo.xla.ir import dims, dtypes


def random_array(rng, shape, dtype="f4"):
    dtype = np.dtype(dtype)
    if dtype.kind in "iub":
        return np.asarray(rng.integers(0, 2 if dtype.kind == "b" else 7, shape)).astype(dtype)
    values = rng.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def build(body, arrays, symbolic=False):
    """With `symbolic`, each size is a symbol of its own."""
    b = xla.XlaBuilder("test")
    parameters = [
        b.parameter(
            i, xla.Shape.array(x.dtype, [dims.new_size() if symbolic else n for n in x.shape])
        )
        for i, x in enumerate(arrays)
    ]
    results = body(b, *parameters)
    return b.build(b.tuple([results] if isinstance(results, xla.XlaOp) else results))


def assert_same(got, want):
    assert len(got) == len(want)
    for a, b in zip(got, want, strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        if a.dtype.kind in "iub":
            np.testing.assert_array_equal(a, b)
            continue
        tolerance = 2e-2 if dtypes.is_narrow_float(a.dtype) else 2e-5
        a, b = a.astype(np.complex128), b.astype(np.complex128)
        scale = np.abs(b[np.isfinite(b)]).max(initial=1)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * scale)


def check(program, arrays):
    executable = xla.compile(program, "cpu")
    before = [x.copy() for x in arrays]
    assert_same(executable(*arrays), xla.compile(program, "interpreter")(*arrays))
    assert_same(arrays, before)
    return executable
