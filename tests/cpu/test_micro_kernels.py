"""Each entry of the table is tested here: run if this machine can, and compiled if it cannot."""

import dataclasses

import llvmlite.binding as llvm
import numpy as np
import pytest

from tests.cpu.oracle import build
from tests.cpu.oracle import check as check_against_evaluator
from tests.cpu.test_gemm import LAST, PADDED
from tf2hlo import xla
from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.executable import CpuExecutable
from tf2hlo.xla.cpu.gemm.micro_kernel import micro_kernel
from tf2hlo.xla.cpu.gemm.micro_kernels import MICRO_KERNELS, choose
from tf2hlo.xla.cpu.gemm.vector_tile import VectorTile
from tf2hlo.xla.cpu.machine.target import TARGETS, current_target, is_extension, supported_targets
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import BF16, F32, S8, S16, S32, U8
from tf2hlo.xla.options import CompilerOptions

LEVELS = {target.name: target for target in TARGETS}
# Small arrays then reach every micro-kernel, and take several blocks.
SMALL_BLOCKS = CompilerOptions(
    precision="high",
    guard_pages=True,
    amx_sizes=(1, 1, 1),
    amx_f32_sizes=(1, 1, 1),
    gemm_cache_share=1 / 128,
)


def dot(*contracting):
    return lambda b, x, y, dtype: b.dot_general(x, y, contracting, dtype=dtype)


def convolution(b, x, y, dtype):
    return b.convolution(x, y, [hlo.WindowDim(3, **PADDED)] * 2, LAST, dtype=dtype)


# The product, the operands' shapes, and how the operands are given.
CASES = {
    "plain": (dot([1], [0]), (31, 72), (72, 37), "static"),
    "few-rows": (dot([1], [0]), (3, 45), (45, 21), "static"),
    "transposed": (dot([0], [1]), (203, 14), (19, 203), "static"),
    "run-time-sizes": (dot([1], [0]), (29, 333), (333, 35), "symbolic"),
    "constant": (dot([1], [1]), (13, 131), (50, 131), "constant"),
    "streamed": (dot([1], [0]), (2, 203), (203, 150), "static"),
    "streamed-turned": (dot([1], [1]), (5, 203), (150, 203), "symbolic"),
    "whole-tiles": (dot([1], [0]), (33, 256), (256, 70), "static"),
    "constant-whole-tiles": (convolution, (1, 5, 6, 64), (3, 3, 64, 40), "constant"),
    "convolution": (convolution, (1, 5, 6, 17), (3, 3, 17, 20), "static"),
    "constant-filter": (convolution, (1, 5, 6, 19), (3, 3, 19, 20), "constant"),
}


def name_of(k):
    return "-".join([k.tile.__name__, *map(dtypes.name, (k.a, k.b, k.sums_in))])


def exact_values(rng, shape, dtype):
    """Every order of summing gives the same bits. Integers often take their extremes."""
    if dtypes.is_float(dtype):
        return rng.integers(-9, 10, shape).astype(dtype)
    low, high = dtypes.integer_range(dtype)
    ends = rng.choice(np.array([low, high], dtype), shape)
    return np.where(rng.random(shape) < 0.5, ends, rng.integers(low, high, shape).astype(dtype))


def program_of(case, a, b, sums_in):
    product, *shapes, given = CASES[case]
    rng = np.random.default_rng(0)
    x, y = map(exact_values, (rng, rng), shapes, (a, b))
    arrays = [x] if given == "constant" else [x, y]

    def body(builder, x, *others):
        return product(builder, x, others[0] if others else builder.constant(y), sums_in)

    return xla.HloModule("test", build(body, arrays, given == "symbolic")), arrays


def chosen_for(module, target):
    with SMALL_BLOCKS.in_force():
        return choose(module.entry.root.operands[0], target)


def targets_that_choose(k, candidates):
    """Without the extensions that other micro-kernels need, since those may be faster."""
    module, _ = program_of("plain", k.a, k.b, k.sums_in)
    extensions = tuple(filter(is_extension, k.needs))
    targets = (dataclasses.replace(t, extensions=extensions) for t in candidates)
    return [t for t in targets if chosen_for(module, t) == k]


def check(k, case, target):
    module, arrays = program_of(case, k.a, k.b, k.sums_in)
    shared_from = 0 if list(CASES).index(case) % 3 else 2**30
    options = dataclasses.replace(SMALL_BLOCKS, target=target, gemm_shared_cycles=shared_from)
    compiled = compile_program(module, options)
    (got,), (want,) = (
        CpuExecutable(module, compiled)(*arrays),
        xla.compile(module, "interpreter")(*arrays),
    )
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("k", MICRO_KERNELS, ids=name_of)
def test_it_is_chosen_somewhere_and_compiles(k):
    targets = targets_that_choose(k, TARGETS)
    assert targets, "no level has its needs, or another entry always wins"
    if targets[0].triple == current_target().triple == LEVELS["sse4"].triple:
        assert k.needs <= llvm.get_host_cpu_features().keys(), "LLVM has no such feature"
    module, _ = program_of("plain", k.a, k.b, k.sums_in)
    for target in targets if k.needs else targets[:1]:
        code = compile_program(module, dataclasses.replace(SMALL_BLOCKS, target=target)).code
        assert k.tile.__name__.lower().encode() in code


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("k", MICRO_KERNELS, ids=name_of)
def test_it_agrees_with_the_evaluator(k, case):
    """The cases take turns on the levels."""
    targets = targets_that_choose(k, filter(k.runs_on, supported_targets().values()))
    if not targets:
        pytest.skip("this machine cannot run it")
    check(k, case, targets[list(CASES).index(case) % len(targets)])


@pytest.mark.parametrize(
    ("level", "types", "wanted"),
    [
        ("avx2", (S8, S8, S32), "PmaddwdTile-s16-s8-s32"),
        ("avx2", (U8, U8, S32), "PmaddwdTile-s16-s16-s32"),
        ("avx2", (S16, dtypes.U16, S32), "VectorTile-s32-s32-s32"),
        ("avx2", (S8, S8, dtypes.U32), "VectorTile-u32-u32-u32"),
        ("amx", (BF16, S8, F32), "AmxBf16Tile-bf16-bf16-f32"),
        ("amx", (F32, F32, BF16), "AmxBf16Tile-bf16-bf16-f32"),
        ("amx", (BF16, F32, F32), "AmxSplitTile-f32-f32-f32"),
        ("amx", (BF16, BF16, dtypes.F16), "VectorTile-f32-f32-f32"),
    ],
)
def test_the_choice(level, types, wanted, monkeypatch):
    known = ("VectorTile", "PmaddwdTile", "AmxBf16Tile", "AmxSplitTile")
    table = [k for k in MICRO_KERNELS if k.tile.__name__ in known]  # New ones may rightly win.
    monkeypatch.setattr("tf2hlo.xla.cpu.gemm.micro_kernel.MICRO_KERNELS", table)
    assert name_of(chosen_for(program_of("plain", *types)[0], LEVELS[level])) == wanted


@pytest.mark.parametrize(
    ("stored", "steps", "operand_type"),
    [(S8, [S16, S32], S8), (S32, [F32], S32), (S8, [U8, S32], U8), (S32, [S8, S32], S8)],
    ids=str,
)
def test_only_conversions_that_change_no_value_are_left_out(stored, steps, operand_type):
    def body(b, *operands):
        for dtype in steps:
            operands = [x.astype(dtype) for x in operands]
        return b.dot_general(*operands, ([1], [0]), dtype=S32)

    rng = np.random.default_rng(0)
    arrays = [exact_values(rng, shape, stored) for shape in ((31, 72), (72, 37))]
    program = build(body, arrays)
    c = contraction_of(program.root.operands[0])
    assert c.a_dtype == c.b_dtype == operand_type
    code = check_against_evaluator(program, arrays).compiled.code
    assert choose(program.root.operands[0], current_target()).tile.__name__.lower().encode() in code


@pytest.mark.parametrize("b", [S8, S16], ids=str)
def test_llvm_finds_pmaddwd(b, tmp_path):
    options = CompilerOptions(target=LEVELS["avx2"], dump_dir=str(tmp_path))
    compile_program(program_of("plain", S16, b, S32)[0], options)
    (assembly,) = (path.read_text() for path in tmp_path.glob("*.s"))
    assert "vpmaddwd" in assembly and "vpmulld" not in assembly


class WideningTile(VectorTile):
    def prepare_b(self, b):
        f = self.f
        return f.cast("bitcast", f.binary("shl", f.int_cast(b, dtypes.U32), 16), F32)


class QuadTile(VectorTile):
    group = 4

    def multiply_add(self, a, b, sums):
        f = self.f
        products = f.binary("mul", f.int_cast(a, S32), f.int_cast(b, S32))
        for step in range(4):
            sums = f.add(sums, f.shuffle(products, None, range(step, products.lanes, 4)))
        return sums


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("tile", "a", "b", "sums_in"), [(WideningTile, F32, BF16, F32), (QuadTile, U8, S8, S32)]
)
def test_layouts_that_no_entry_asks_for(tile, a, b, sums_in, case, monkeypatch):
    table = []
    monkeypatch.setattr("tf2hlo.xla.cpu.gemm.micro_kernel.MICRO_KERNELS", table)
    micro_kernel(a=a, b=b, sums_in=sums_in)(tile)
    check(*table, case, next(iter(supported_targets().values())))
