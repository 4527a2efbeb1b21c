"""The CPU's tables of dots and convolutions, and sizes that fill a GPU's tiles."""

import numpy as np
import pytest

from tests.cpu import test_gemm as cpu
from tests.cpu.oracle import build
from tests.cpu.test_passes import spread, with_sizes
from tests.gpu.devices import BACKEND
from tests.gpu.oracle import arrays_of, check, check_body, compiled, module_of
from tf2hlo import xla
from tf2hlo.xla.gpu.gemm import launches

both_sizes = pytest.mark.parametrize("symbolic", [False, True], ids=["static", "dynamic"])
PLAIN, UNBATCHED = ([1], [0]), ([], [])
DOTS = [
    *cpu.DOTS,
    ((256, 64), (64, 256), PLAIN, UNBATCHED, "f4"),
    ((130, 72), (72, 136), PLAIN, UNBATCHED, "f2"),
    ((64, 130), (136, 64), ([0], [1]), UNBATCHED, "bfloat16"),
    ((3, 40, 50), (3, 50, 60), ([2], [1]), ([0], [0]), "f4"),
    ((3, 50, 40), (3, 60, 50), ([1], [2]), ([0], [0]), "f8"),
    ((16, 5000), (5000, 16), PLAIN, UNBATCHED, "f4"),
    ((9000,), (9000,), ([0], [0]), UNBATCHED, "f4"),
    ((70, 1), (1, 90), PLAIN, UNBATCHED, "f4"),
]
CONVOLUTIONS = [
    *cpu.CONVOLUTIONS,
    ((1, 16, 16, 32), (3, 3, 32, 128), cpu.LAST, cpu.PADDED, 1, 1),
    ((8, 12, 12, 8), (8, 12, 12, 32), cpu.FILTER_GRADIENT, cpu.PADDED, 1, 1),
]


def numbered(table):
    return pytest.mark.parametrize("case", table, ids=lambda case: f"{case[0]}x{case[1]}")


@both_sizes
@numbered(DOTS)
def test_dot(case, symbolic):
    lhs, rhs, contracting, batch, dtype = case
    specs = [(*lhs, dtype), (*rhs, dtype)]
    check_body(lambda b, x, y: b.dot_general(x, y, contracting, batch), specs, symbolic)


@numbered([case for case in DOTS if case[-1] == "f4" and np.prod(case[0]) < 30_000])
def test_dot_between_other_work(case):
    lhs, rhs, contracting, batch, _ = case

    def body(b, x, y):
        product = b.dot_general(x * 0.5, y, contracting, batch)
        return [b.max(product + 1, 0), b.transpose(product, range(product.rank)[::-1])]

    check_body(body, [lhs, rhs])


@both_sizes
@numbered(CONVOLUTIONS)
def test_convolution(case, symbolic):
    check_body(cpu.convolve(*case[2:]), case[:2], symbolic)


@pytest.mark.parametrize("dtype", ["f2", "bfloat16", "f8", "i4"])
@numbered([CONVOLUTIONS[i] for i in (0, 3, 7, 15)])
def test_convolution_of_other_types(case, dtype):
    check_body(cpu.convolve(*case[2:]), [(*shape, dtype) for shape in case[:2]])


@numbered([DOTS[0], DOTS[2], DOTS[18], DOTS[-8], *(CONVOLUTIONS[i] for i in (0, 3, 13, 15, -2))])
def test_high_precision_loses_no_more_than_tf32(case):
    if len(case) == 5:
        body = lambda b, x, y: b.dot_general(x, y, *case[2:4])  # noqa: E731
    else:
        body = cpu.convolve(*case[2:])
    arrays = arrays_of(*case[:2])
    program = build(body, arrays)
    (got,) = xla.compile(xla.HloModule("high", program, precision="high"), BACKEND)(*arrays)
    (exact,) = xla.compile(program, "interpreter")(*arrays)
    assert np.abs(got - exact).max() < 2**-9 * np.abs(exact).max()


def dense_layer(b, x, w, bias):
    return b.max(b.dot(x, w) + b.broadcast_in_dim(bias, (x.dims[0], *bias.dims), (1,)), 0)


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("dtype", "precision"), [("f4", "highest"), ("f4", "high"), ("f2", "highest")]
)
def test_what_follows_a_large_product_takes_no_second_pass(dtype, precision, architecture):
    specs = [(4096, 2048, dtype), (2048, 4096, dtype), (4096, dtype)]
    program = compiled(module_of(dense_layer, specs, precision), architecture)
    assert (len(program.launches), program.arena_bytes) == (1, 0)


@pytest.mark.parametrize("rows", [0, 1, 30, 31])
def test_the_run_finds_whether_cublaslt_takes_the_rows(rows, monkeypatch):
    monkeypatch.setattr(launches, "MOST_LINES_WITH_BIAS", 30)
    shapes = [(rows, 40), (40, 24), (24,)]
    program = with_sizes(
        lambda b, x, w, c: b.dot(x, w) + spread(b, c, b.dot(x, w), [1]), shapes, {rows}
    )
    assert "cuBLAS" in check(program, arrays_of(*shapes)).explain()


def test_cublas_takes_no_operand_that_is_computed(set_options):
    set_options(gpu_tiled_multiply_adds=0, gpu_large_multiply_adds=0)

    def body(b, x, w):
        return b.dot_general(
            x, b.broadcast_in_dim(w, (4, 40, 24), (1, 2)) * 3, ([2], [1]), ([0], [0])
        )

    check_body(body, [(4, 16, 40), (40, 24)])


@pytest.mark.parametrize("rows", [15, 16])
def test_the_run_finds_whether_a_product_is_large(rows, set_options):
    set_options(gpu_large_multiply_adds=16 * 40 * 24 // 4)
    check_body(dense_layer, [(rows, 40), (40, 24), (24,)], symbolic=True)
