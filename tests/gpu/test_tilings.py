"""Every way to run a product, whichever the cost model or the autotuner picks."""

import pytest

from tests.cpu import test_gemm as cpu
from tests.cpu.oracle import assert_same, build
from tests.gpu.devices import chosen_device
from tests.gpu.oracle import arrays_of, check
from tf2hlo import xla
from tf2hlo.xla.gpu import autotune
from tf2hlo.xla.gpu.compiler import compile_program
from tf2hlo.xla.gpu.executable import GpuExecutable
from tf2hlo.xla.gpu.gemm import tiling
from tf2hlo.xla.options import options_for


def dot(contracting, batch=((), ())):
    return lambda b, x, y: b.dot_general(x, y, contracting, batch)


PRODUCTS = {
    "plain": (dot(([1], [0])), (136, 200), (200, 72)),
    "transposed": (dot(([0], [1])), (200, 136), (72, 200)),
    "odd": (dot(([2], [1]), ([0], [0])), (2, 33, 131), (2, 131, 17)),
    "convolution": (cpu.convolve(cpu.LAST, cpu.PADDED, 1, 1), (2, 7, 6, 16), (3, 3, 16, 24)),
    "colours": (cpu.convolve(cpu.LAST, cpu.PADDED, 1, 1), (2, 7, 6, 3), (3, 3, 3, 18)),
    "groups": (cpu.convolve(cpu.LAST, cpu.PADDED, 2, 1), (2, 7, 6, 16), (3, 3, 8, 24)),
    "filter": (cpu.convolve(cpu.FILTER_GRADIENT, cpu.PADDED, 1, 1), (4, 6, 6, 8), (4, 6, 6, 12)),
}
IN_VECTORS = ["plain", "transposed", "convolution"]  # As the largest tilings need.
SHAPES = [*tiling._FOR_THREADS, *tiling._FOR_WARPS]


@pytest.fixture(autouse=True)
def small_products_are_tiled(set_options):
    set_options(gpu_tiled_multiply_adds=0)


def run_with(name, choose, precision="highest", dtype="i1", symbolic=False):
    """Small integers are exact in every precision and order."""
    product, *shapes = PRODUCTS[name]
    arrays = [
        x.astype("f4" if dtype == "i1" else dtype) for x in arrays_of(*((*s, "i1") for s in shapes))
    ]
    chosen = []

    def tune(kernel, methods):
        chosen.append(choose(methods))
        return chosen[0]

    def body(b, x, y):
        result = product(b, x, y)
        return [b.max(result - 9, 0), result * 2]

    module = xla.HloModule("tiled", build(body, arrays, symbolic), precision=precision)
    device = chosen_device()
    code = compile_program(module, options_for(module, target=device.target), tune, device.compile)
    got = GpuExecutable(module, device, code)(*arrays)
    assert_same(got, xla.compile(module, "interpreter")(*arrays))
    assert len(chosen) == 1


@pytest.mark.parametrize("number", range(len(SHAPES)))
@pytest.mark.parametrize("turn", range(2))
def test_each_tiling(number, turn):
    run_tiling(SHAPES[number], number + 3 * turn, 1 + 2 * turn)


@pytest.mark.parametrize("number", range(len(tiling._FOR_WARPS)))
def test_each_tiling_in_halves(number):
    shape = tiling._FOR_WARPS[number]
    dtype = ("f2", "bfloat16")[number // 2 % 2]
    run_tiling(shape._replace(depth=2 * shape.depth), number, 1 + number % 2, dtype)


def run_tiling(shape, turn, splits, dtype="i1"):
    names = IN_VECTORS if shape.own_sums >= 64 else list(PRODUCTS)
    name = names[turn % len(names)]

    def choose(methods):
        like = [m for m in methods if m and m[:7] == shape[:7]]
        return min(like, key=lambda m: abs(m.splits - splits))

    run_with(name, choose, "high" if shape.on_tensor_cores else "highest", dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "f2"])
@pytest.mark.parametrize("name", PRODUCTS)
def test_each_layout_and_type(name, dtype):
    symbolic = name != "groups" and dtype in ("f4", "f2")
    run_with(name, lambda m: next(filter(None, m)), dtype=dtype, symbolic=symbolic)


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "bfloat16"])
@pytest.mark.parametrize("name", ["plain", "transposed", "odd"])
def test_cublas(name, dtype):
    run_with(name, lambda m: m[m.index(None)], dtype=dtype, symbolic=dtype == "f4")


@pytest.mark.parametrize("depth", [40, 41])
def test_a_run_time_depth_that_may_be_too_long_for_cublas(depth, set_options):
    set_options(gpu_blas_depth=40, run_terms=16)
    arrays = arrays_of((20, depth), (depth, 24))
    check(build(lambda b, x, y: b.dot(x, y) + 1, arrays, symbolic=True), arrays)


@pytest.mark.parametrize("shapes", [[(5, 0), (0, 6)], [(0, 9), (9, 6)], [(5, 9), (9, 0)]])
@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_a_run_time_size_of_zero(shapes, dtype):
    arrays = arrays_of(*((*shape, dtype) for shape in shapes))
    check(build(lambda b, x, y: b.dot(x, y) + 1, arrays, symbolic=True), arrays)


def test_the_autotuner_stores_its_winner(disk_cache_folder, monkeypatch):
    arrays = arrays_of((16, 40), (40, 16))
    monkeypatch.setenv("TF2HLO_AUTOTUNE", "1")
    monkeypatch.setattr(autotune, "_CANDIDATES", 3)
    check(build(lambda b, x, y: b.dot(x, y), arrays), arrays)
    monkeypatch.delattr(autotune, "compile_program")
    assert not check(build(lambda b, x, y: [b.dot(x, y), -x], arrays), arrays).from_disk
