"""Narrow weights are widened by the product that reads them."""

import itertools

import numpy as np
import pytest

from tests.cpu import test_weights as cpu
from tests.cpu.oracle import build
from tests.cpu.test_micro_kernels import exact_values
from tests.gpu.oracle import check, compiled
from tf2hlo import xla
from tf2hlo.xla.ir.dtypes import BF16, F16, F32, S8


@pytest.fixture(autouse=True)
def small_products_are_tiled(set_options):
    set_options(gpu_tiled_multiply_adds=0)


def temporary_bytes(program):
    return compiled(xla.HloModule("test", program)).arena_bytes


@pytest.mark.parametrize(
    ("fields", "layout", "sizes"),
    [
        *itertools.product([cpu.signed_nibbles], cpu.LAYOUTS, [(1, 200, 76), (5, 128, 96)]),
        (cpu.offset_nibbles, (0, 1), (2, 96, 70)),
        (cpu.pairs_of_bits, (1, 1), (40, 192, 72)),
    ],
)
def test_packed_weights_widen_in_the_product(fields, layout, sizes):
    product = cpu.Quantised(*sizes, *layout, fields)
    check(program := build(product, product.arrays), product.arrays, runs=1)
    assert temporary_bytes(program) < sizes[1] * sizes[2]


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(("wide", "stored"), [(F32, BF16), (F32, S8), (F16, S8), (BF16, S8)])
def test_scaled_weights(wide, stored, symbolic):
    rng = np.random.default_rng(0)
    specs = ((9, 144), wide), ((144, 80), stored), ((80,), wide)
    arrays = [exact_values(rng, *spec) for spec in specs]

    def body(b, x, w, scales):
        scales = b.broadcast_in_dim(b.refine(scales, w.dims[1:]), w.dims, (1,))
        return b.dot_general(x, w.astype(wide) * scales, ([1], [0]), dtype=F32)

    executable = check(build(body, arrays, symbolic), arrays, runs=1)
    assert all("dot" in work for work, _ in executable.compiled.descriptions)


@pytest.mark.parametrize("rows", [1, 40, 1000])
def test_constant_weights_stay_narrow(rows):
    product = cpu.Quantised(rows, 256, 512, 0, 1)
    x, *weights = product.arrays
    program = build(lambda b, x: product(b, x, *map(b.constant, weights)), [x])
    held = compiled(xla.HloModule("test", program)).constants
    assert sum(c.nbytes for c in held) <= sum(w.nbytes for w in weights)
