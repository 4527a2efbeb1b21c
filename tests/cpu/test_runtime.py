import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.cpu.oracle import assert_same, build, check, random_array
from tests.cpu.random_programs import random_program
from tests.cpu.test_gemm import CONVOLUTIONS, DOTS, convolve
from tf2hlo import xla
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.executable import CpuExecutable
from tf2hlo.xla.cpu.machine.target import TARGETS, current_target
from tf2hlo.xla.options import CompilerOptions

RNG = np.random.default_rng(0)
ARRAYS = [random_array(RNG, (300, 200)), random_array(RNG, (200, 400))]


def layer(b, x, w):
    y = b.tanh(b.dot(x, w))
    return [y, b.reduce_with("add", y, [0]), b.reduce_with("add", y, [0, 1])]


def test_any_count_of_threads_gives_the_same_bits():
    program = build(layer, ARRAYS)
    want = check(program, ARRAYS)(*ARRAYS)
    for threads in (1, 2, 3, 7):
        executable = xla.compile(program, options=CompilerOptions(threads=threads))
        for got, expected in zip(executable(*ARRAYS), want, strict=True):
            np.testing.assert_array_equal(got, expected)


def test_many_threads_call_one_executable():
    executable = xla.compile(build(layer, ARRAYS))
    want = executable(*ARRAYS)
    with ThreadPoolExecutor(6) as pool:
        for got in pool.map(lambda _: executable(*ARRAYS), range(60)):
            assert_same(got, want)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_runs():
    executable = xla.compile(build(layer, ARRAYS))
    want = executable(*ARRAYS)[0]
    if (child := os.fork()) == 0:
        os._exit(int(not np.array_equal(executable(*ARRAYS)[0], want)))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("size", "code", "text"),
    [
        (-3, xla.ErrorCode.INVALID_ARGUMENT, "-3"),
        (2**20, xla.ErrorCode.RESOURCE_EXHAUSTED, "cannot allocate"),
        (2**40, xla.ErrorCode.RESOURCE_EXHAUSTED, "cannot allocate"),
    ],
)
def test_a_bad_size_raises_and_the_next_call_works(size, code, text):
    executable = xla.compile(
        build(lambda b, n: b.full([b.define_size(n)] * 2, 1, "f4"), [np.int64(0)])
    )
    with pytest.raises(xla.ExecutionError, match=text) as raised:
        executable(np.int64(size))
    assert raised.value.code == code
    np.testing.assert_array_equal(executable(np.int64(2))[0], np.ones((2, 2)))


def wide_programs():
    for lhs, rhs, contracting, batch, dtype in DOTS[:12]:
        arrays = [random_array(RNG, shape, dtype) for shape in (lhs, rhs)]
        body = lambda b, x, y, axes=(contracting, batch): b.dot_general(x, y, *axes)  # noqa: E731
        yield xla.HloModule("dot", build(body, arrays)), arrays
    for lhs, rhs, *rest in CONVOLUTIONS[::2]:
        arrays = [random_array(RNG, shape) for shape in (lhs, rhs)]
        yield xla.HloModule("convolution", build(convolve(*rest), arrays)), arrays
    yield from map(random_program, range(1000, 1015))


@pytest.mark.skipif("sse2" not in current_target().features, reason="needs x86-64")
def test_the_schedules_for_avx512_on_any_x86():
    """LLVM splits the wide vectors, so the tiles, tails and blocks run where AVX-512 is absent."""
    wide = next(target for target in TARGETS if target.name == "avx512")
    split = replace(wide, features=current_target().features)
    for number, (module, arrays) in enumerate(wide_programs()):
        got = CpuExecutable(module, compile_program(module, CompilerOptions(target=split)))(*arrays)
        assert_same(got, xla.compile(module, "interpreter")(*arrays))
        if number % 4 == 0:
            real = compile_program(module, CompilerOptions(target=wide))
            assert real.code.startswith(b"\x7fELF") or not real.generated


def test_the_profile_counts_work_and_writes_a_trace(tmp_path):
    executable = xla.compile(build(lambda b, x, w: b.dot(x, w), ARRAYS, symbolic=True))
    with executable.profiling() as profile:
        executable(*ARRAYS)
    (kernel,) = profile.kernels
    assert (kernel.launches, kernel.flops) == (1, 2 * 300 * 200 * 400)
    assert kernel.bytes == 4 * (300 * 200 + 200 * 400 + 300 * 400)
    assert "dot" in str(profile)
    profile.save_chrome_trace(tmp_path / "trace.json")
    (event,) = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert event["dur"] == pytest.approx(kernel.seconds * 1e6)


def test_each_stage_is_dumped(tmp_path, monkeypatch):
    monkeypatch.setenv("TF2HLO_DUMP_DIR", str(tmp_path))
    xla.compile(xla.HloModule("../a b", build(layer, ARRAYS)))
    (folder,) = tmp_path.iterdir()
    names = {path.name.split(".", 1)[1] for path in folder.iterdir()}
    assert {"input.hlo", "simplify.hlo", "fuse.hlo", "kernels.ll", "kernels.s"} <= names


@pytest.mark.parametrize("length", [3, 12_000])
def test_a_row_kept_in_scratch_may_be_a_short_last_block(length):
    module = xla.parse_hlo("""
        HloModule m, frontend_attributes={tf2hlo_format="1"}, sizes={n0=[0,inf], n1=[0,inf]}
        add {
          a = f32[] parameter(0)
          b = f32[] parameter(1)
          ROOT sum = f32[] add(a, b)
        }
        ENTRY main {
          ids = s64[n0,n1] parameter(0)
          table = f32[7,3] parameter(1)
          none = s64[] constant(0)
          nones = s64[n0,n1] broadcast(none), dimensions={}
          is_negative = pred[n0,n1] compare(ids, nones), direction=LT
          negated = s64[n0,n1] negate(ids)
          rows = s64[n0,n1] select(is_negative, negated, ids)
          vectors = f32[n0,n1,3] gather(table, rows), offset_dims={2}, collapsed_slice_dims={0},
            start_index_map={0}, index_vector_dim=2, slice_sizes={1,3}
          zero = f32[] constant(0)
          zeros = f32[n0,n1,3] broadcast(zero), dimensions={}
          is_word = pred[n0,n1] compare(ids, nones), direction=NE
          mask = pred[n0,n1,3] broadcast(is_word), dimensions={0,1}
          masked = f32[n0,n1,3] select(mask, vectors, zeros)
          sums = f32[n0,3] reduce(masked, zero), dimensions={1}, to_apply=add
          ROOT all = (f32[n0,3]) tuple(sums)
        }""")
    check(
        module, [random_array(RNG, (2, length), "i8"), random_array(RNG, (7, 3), "i8").astype("f4")]
    )
