"""Composite functions in relative error over their whole range."""

import numpy as np
import pytest
import scipy.special
import tensorflow as tf

import tf2hlo
from tests.kernels.harness import BACKENDS
from tf2hlo import xla
from tf2hlo.xla.lib import incomplete, integrals, special, trigonometry
from tf2hlo.xla.lib.bessel import bessel_i, bessel_j, bessel_k, bessel_y


def everywhere(dtype):
    info = np.finfo(dtype)
    sizes = np.geomspace(float(info.tiny) * 16, float(info.max) / 2, 500)
    near_one = 1 + np.geomspace(float(info.eps), 1, 100) * [[-1], [1]]
    return np.concatenate([sizes, -sizes, near_one.ravel(), np.linspace(-720, 720, 999)])


def positive(dtype):
    return np.concatenate([np.abs(everywhere(dtype)), np.linspace(0.01, 12, 999)])


def between(low, high):
    return lambda dtype: np.linspace(low, high, 999)


def trigamma(x):
    return special.polygamma(x.builder.full_like(x, 1), x)


# Each function, its oracle, its inputs, and the error allowed in units of epsilon.
FUNCTIONS = {
    "asin": (trigonometry.asin, np.arcsin, everywhere, 6),
    "acos": (trigonometry.acos, np.arccos, everywhere, 6),
    "asinh": (trigonometry.asinh, np.arcsinh, everywhere, 6),
    "acosh": (trigonometry.acosh, np.arccosh, everywhere, 6),
    "atanh": (trigonometry.atanh, np.arctanh, everywhere, 6),
    "sinh": (trigonometry.sinh, np.sinh, everywhere, 8),
    "cosh": (trigonometry.cosh, np.cosh, everywhere, 8),
    "erfc": (special.erfc, scipy.special.erfc, between(-7, 2), 8),
    # The rounding of x * x is magnified by x * x.
    "erfc-tail": (special.erfc, scipy.special.erfc, between(2, 9), 81),
    # SciPy loses the relative accuracy of lgamma near its zeros.
    "lgamma": (special.lgamma, lambda x: tf.math.lgamma(x).numpy(), positive, 16),
    "digamma": (special.digamma, scipy.special.digamma, between(2, 500), 16),
    "trigamma": (trigamma, lambda x: scipy.special.polygamma(1, x), between(0.01, 500), 8),
    "erfinv": (special.erfinv, scipy.special.erfinv, everywhere, 8),
    "ndtri": (special.ndtri, scipy.special.ndtri, everywhere, 8),
    "i0e": (lambda x: bessel_i(x, 0, scaled=True), scipy.special.i0e, everywhere, 10),
    "i1e": (lambda x: bessel_i(x, 1, scaled=True), scipy.special.i1e, everywhere, 12),
    "i1": (lambda x: bessel_i(x, 1), scipy.special.i1, between(-88, 88), 12),
    "k0e": (lambda x: bessel_k(x, 0, scaled=True), scipy.special.k0e, positive, 8),
    "k1e": (lambda x: bessel_k(x, 1, scaled=True), scipy.special.k1e, positive, 8),
    "dawson": (integrals.dawson, scipy.special.dawsn, between(-30, 30), 8),
    # SciPy's is off by 100 epsilons near 40.
    "expint": (
        integrals.exponential_integral,
        lambda x: tf.math.special.expint(x).numpy(),
        between(0.01, 88),
        16,
    ),
    "fresnel-cos": (
        integrals.fresnel_cos,
        lambda x: scipy.special.fresnel(x)[1],
        between(-7, 7),
        8,
    ),
    "fresnel-sin": (
        integrals.fresnel_sin,
        lambda x: scipy.special.fresnel(x)[0],
        between(-7, 7),
        8,
    ),
    "spence": (integrals.spence, scipy.special.spence, positive, 12),
}


def run(function, *arrays, backend="cpu"):
    b = xla.XlaBuilder("function")
    inputs = [b.parameter(i, xla.Shape.array(x.dtype, x.shape)) for i, x in enumerate(arrays)]
    return xla.compile(b.build(function(*inputs)), backend)(*arrays)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy(name, dtype, backend):
    function, oracle, inputs, epsilons = FUNCTIONS[name]
    x = inputs(dtype).astype(dtype)
    got = run(function, x, backend=backend)
    with np.errstate(all="ignore"):
        want = oracle(x.astype(np.float64)).astype(dtype)
    np.testing.assert_allclose(got, want, rtol=epsilons * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", [0, 1])
def test_bessel_j_relative_to_its_envelope(order, dtype):
    x = np.concatenate([np.linspace(-30, 30, 1999), np.geomspace(30, 1e6, 200)]).astype(dtype)
    error = run(lambda x: bessel_j(x, order), x) - scipy.special.jv(order, x.astype(np.float64))
    assert np.max(abs(error) * np.sqrt(1 + abs(x))) < 10 * np.finfo(dtype).eps


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", [0, 1])
def test_bessel_y_relative_to_its_envelope(order, dtype):
    x = np.concatenate([np.linspace(0.5, 30, 1999), np.geomspace(30, 1e6, 200)]).astype(dtype)
    error = run(lambda x: bessel_y(x, order), x) - scipy.special.yv(order, x.astype(np.float64))
    assert np.max(abs(error) * np.sqrt(x)) < 10 * np.finfo(dtype).eps


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 5e-5), (np.float64, 2e-11)])
def test_incomplete_functions_take_enough_terms(dtype, rtol):
    """The count of terms is that of the slowest element, so each one gets a call of its own."""
    rng, b = np.random.default_rng(0), xla.XlaBuilder("tails")
    a, x, q, y = (b.parameter(i, xla.Shape(np.dtype(dtype))) for i in range(4))
    tails = [incomplete.igamma(a, x), incomplete.igammac(a, x), incomplete.betainc(a, q, y)]
    executable = xla.compile(b.build(b.tuple(tails)), "cpu")
    for a, q in (10 ** rng.uniform(-1, 3, (300, 2))).astype(dtype):
        x = dtype(abs(a + rng.normal() * np.sqrt(a + 1)))
        y = dtype(rng.beta(a + 1, q + 1))
        want = [f(float(a), float(x)) for f in (scipy.special.gammainc, scipy.special.gammaincc)]
        want.append(scipy.special.betainc(float(a), float(q), float(y)))
        got = executable(*map(np.asarray, (a, x, q, y)))
        np.testing.assert_allclose(got, want, rtol=rtol, err_msg=f"{a, x, q, y}")


def test_ends_of_the_range_where_denormals_are_flushed():
    x = tf.constant([2e-38, 3e38])
    compiled = tf2hlo.jit_compile(lambda x: [tf.sinh(x), tf.math.bessel_i0e(x)])
    np.testing.assert_allclose(compiled(x), [tf.sinh(x), tf.math.bessel_i0e(x)], rtol=1e-6)
