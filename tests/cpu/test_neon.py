"""Code for AArch64, emulated. It needs Debian's qemu-user and gcc-aarch64-linux-gnu."""

import shutil

import numpy as np
import pytest

from tests.cpu.aarch64 import COMPILER, EMULATOR, build_runtime, run_on_neon
from tests.cpu.oracle import assert_same, build, random_array
from tests.cpu.random_programs import random_program
from tests.cpu.test_gemm import CONVOLUTIONS, DOTS, convolve
from tests.cpu.test_micro_kernels import program_of
from tests.cpu.test_segments import branching, drawing, pushing, with_a_routine
from tests.xla import elementwise_support, test_elementwise
from tf2hlo import xla
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.random import DISTRIBUTIONS

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.skipif(
        not (shutil.which(COMPILER) and shutil.which(EMULATOR)),
        reason=f"needs {COMPILER} and {EMULATOR}",
    ),
]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return build_runtime(tmp_path_factory.mktemp("aarch64"))


def check(module, arrays, runtime):
    assert_same(run_on_neon(module, arrays, runtime), xla.compile(module, "interpreter")(*arrays))


def check_body(body, shapes, dtype, runtime, symbolic=False):
    rng = np.random.default_rng(0)
    arrays = [random_array(rng, shape, dtype) for shape in shapes]
    check(xla.HloModule("test", build(body, arrays, symbolic)), arrays, runtime)


@pytest.mark.parametrize("seed", range(12))
def test_random_program(seed, runtime):
    check(*random_program(seed), runtime)


@pytest.mark.parametrize("number", range(0, len(DOTS), 3))
def test_dot(number, runtime):
    lhs, rhs, contracting, batch, dtype = DOTS[number]

    def body(b, x, y):
        return b.dot_general(x, y, contracting, batch)

    check_body(body, [lhs, rhs], dtype, runtime, symbolic=number % 2)


@pytest.mark.parametrize("number", range(1, len(CONVOLUTIONS), 3))
def test_convolution(number, runtime):
    lhs, rhs, *rest = CONVOLUTIONS[number]
    check_body(convolve(*rest), [lhs, rhs], "f4", runtime, symbolic=number % 2)


@pytest.mark.parametrize("name", ["f32", "f64", "f16", "bf16", "s32"])
@pytest.mark.parametrize("test", ["test_unary", "test_binary", "test_convert"])
def test_elementwise_instructions(test, name, runtime, monkeypatch):
    """The host's own tests, with their special values and tolerances."""

    def run(functions, *arrays, backend="cpu"):
        if backend != "cpu":
            return elementwise_support.run(functions, *arrays, backend=backend)
        module = xla.HloModule("test", elementwise_support.build(functions, *arrays))
        return run_on_neon(module, arrays, runtime)

    monkeypatch.setattr(test_elementwise, "run", run)
    getattr(test_elementwise, test)(dtypes.BY_NAME[name])


def test_the_scripts_in_the_runtime(runtime):
    def body(b, x):
        stream = [b.scalar(word, dtypes.U64) for word in (7, 2**64 - 3, 1)]
        kinds = [(name, dtype) for name, taken in DISTRIBUTIONS.items() for dtype in taken]
        drawn = [b.emit(hlo.Philox, *stream, name, 1501, dtype) for name, dtype in kinds]
        values = b.emit(hlo.Eigh, x, False), b.emit(hlo.Svd, x, False, False)
        return [*drawn, *(b.untuple(op)[0] for op in values)]

    check_body(body, [(9, 9)], "f8", runtime)


@pytest.mark.parametrize("body", [branching, pushing, with_a_routine, drawing])
def test_a_loop_as_machine_code(body, runtime):
    check_body(body, [(7,), (7,)], "f4", runtime)


def test_the_factorisations_on_the_micro_kernel(runtime):
    def body(b, x):
        square = b.dot_general(x, x, ([1], [1]))
        ops = b.emit(hlo.Cholesky, square, True), b.emit(hlo.Lu, square), b.emit(hlo.Qr, x, False)
        return [leaf for op in ops for leaf in b.untuple(op)]

    check_body(body, [(45, 90)], "f8", runtime)


def test_sorts_in_the_runtime(runtime):
    def body(b, x):
        scalars = [xla.Shape(x.dtype)] * 2
        ascending = b.computation("ascending", scalars, lambda p, q: p < q)
        by_square = b.computation("by_square", scalars, lambda p, q: p * p < q * q)
        ops = b.sort([x], ascending, 1), b.sort([x], by_square, 0), b.top_k(x, 5)
        return [leaf for op in ops for leaf in b.untuple(op)]

    check_body(body, [(40, 300)], "f4", runtime)


@pytest.mark.parametrize("case", ["few-rows", "streamed", "streamed-turned", "convolution"])
@pytest.mark.parametrize("dtype", [dtypes.S8, dtypes.U8], ids=str)
def test_dot_product_instructions(case, dtype, runtime):
    module, arrays = program_of(case, dtype, dtype, dtypes.S32)
    want = xla.compile(module, "interpreter")(*arrays)
    assert_same(run_on_neon(module, arrays, runtime, ("dotprod",)), want)
