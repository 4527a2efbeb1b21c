"""Composite functions in relative error over their whole range."""

import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from tests.kernels.harness import BACKENDS
from tf2hlo import xla
from tf2hlo.xla.lib import special, trigonometry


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
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy(name, dtype, backend):
    function, oracle, inputs, epsilons = FUNCTIONS[name]
    x = inputs(dtype).astype(dtype)
    b = xla.XlaBuilder(name)
    got = xla.compile(b.build(function(b.parameter(0, xla.Shape.array(dtype, x.shape)))), backend)(
        x
    )
    with np.errstate(all="ignore"):
        want = oracle(x.astype(np.float64)).astype(dtype)
    np.testing.assert_allclose(got, want, rtol=epsilons * np.finfo(dtype).eps)
