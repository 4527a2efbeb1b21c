"""Small kernels that need nothing of each other share a launch."""

import numpy as np
import pytest

from tests.cpu.oracle import assert_same, build
from tests.gpu.devices import BACKEND
from tests.gpu.oracle import arrays_of, check
from tests.gpu.test_control import repeat
from tf2hlo import xla
from tf2hlo.xla.gpu.compiler import compile_program
from tf2hlo.xla.options import CompilerOptions


def equal_products(b, x, *weights):
    return [b.tanh(b.dot(x, w)) for w in weights]


def unlike_kernels(b, x, y, z):
    return [
        b.dot(x, y),
        b.reduce_with("add", y, [0]),
        b.reduce_with("maximum", z, [1]),
        b.transpose(z, [1, 0]),
        b.concatenate([x, -x], 1),
    ]


def long_products(b, x, y, z):
    return [b.dot(x, y) + 1, b.dot(x, z) * 2]


def many_arrays(b, *arrays):
    return [b.sin(x) for x in arrays]


def in_a_loop(b, x, y):
    step = lambda b, i, x, y: (i + 1, b.sin(x) + i.astype("f4"), b.cos(y) * i.astype("f4"))  # noqa: E731
    return repeat(b, lambda b, i, x, y: i < 5, step, b.constant(np.int32(0)), x, y)[1:]


@pytest.mark.parametrize(
    ("body", "specs", "launches"),
    [
        (equal_products, [(96, 128), *[(128, 100)] * 3], 1),
        (unlike_kernels, [(100, 130), (130, 90), (200, 190)], 1),
        (long_products, [(16, 8192), (8192, 16), (8192, 24)], 2),
        (many_arrays, [(3 + n % 5, 70) for n in range(70)], 2),
        (in_a_loop, [(300,), (7, 9)], 1),
    ],
)
def test_independent_kernels_share_launches(body, specs, launches):
    arrays = arrays_of(*specs)
    assert len(check(build(body, arrays), arrays).compiled.launches) == launches


def test_results_are_not_made_long_before_their_use():
    def chain(b, x, y):
        for number in range(200):
            x = b.dot(x, b.sin(y + number))
        return x

    module = xla.HloModule("chain", build(chain, arrays_of((512, 512), (512, 512))))
    assert compile_program(module, CompilerOptions()).arena_bytes < 64 << 20


def random_updates(rng, b, *variables):
    """A new value for each variable, from any old and new ones."""
    values = list(variables)
    for _ in range(14):
        x, y = (values[i] for i in rng.integers(len(values), size=2))
        choices = (
            lambda x=x, y=y: b.tanh(b.dot(x, y)),
            lambda x=x, y=y: b.sin(x) * y,
            lambda x=x, y=y: b.transpose(x, [1, 0]) - y,
            lambda x=x, y=y: y - b.broadcast_in_dim(b.reduce_with("maximum", x, [0]), y.dims, [1]),
        )
        values.append(choices[rng.integers(len(choices))]())
        if rng.random() < 0.15:
            b.check(b.reduce_with("maximum", values[-1], [0, 1]) < 1e30, "too large")
    return values[-len(variables) :]


@pytest.mark.parametrize("seed", range(8))
def test_arguments_are_overwritten_only_after_their_readers(seed):
    rng, arrays = np.random.default_rng(seed), [x / 8 for x in arrays_of(*[(24, 24)] * 5)]
    entry = build(lambda *given: random_updates(rng, *given), arrays)
    module = xla.HloModule("updates", entry, aliases={n: n for n in range(len(arrays))})
    expected = xla.compile(entry, "interpreter")(*arrays)
    assert_same(xla.compile(module, BACKEND)(*arrays), expected)
