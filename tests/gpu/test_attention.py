"""The CPU's table of attentions, on tensor cores and off them, and the running softmax."""

import numpy as np
import pytest

from tests.cpu import test_attention as cpu
from tests.cpu.oracle import assert_same, build
from tests.cpu.test_passes import arrays_of, of_rows, softmax, spread, with_sizes
from tests.gpu.devices import BACKEND, ON_HARDWARE, chosen_device
from tests.gpu.oracle import check, compiled, module_of
from tf2hlo import xla
from tf2hlo.xla.gpu.attention import form
from tf2hlo.xla.gpu.passes.pipeline import GPU_PASSES
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.ir.dtypes import BF16, F16, F32, U32, U64
from tf2hlo.xla.ir.instructions.internal import Attention
from tf2hlo.xla.lib import random
from tf2hlo.xla.options import options_for

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sweeps_of(program, precision="highest"):
    """For each attention, the count in each of its launches."""
    module = xla.HloModule("test", program, precision=precision)
    with (options := options_for(module, target=Target())).in_force():
        kernels = GPU_PASSES.run(module, options).entry.instructions
        forms = (form.SweptForm.of(x.calls) for x in kernels if isinstance(x, Attention))
        return [[len(part.sweeps) for part in x.parts] for x in forms]


def check_roughly(program, arrays):
    got = xla.compile(xla.HloModule("test", program, precision="high"), BACKEND)(*arrays)
    want = xla.compile(program, "interpreter")(*arrays)
    assert_same(*([x.astype(F16) for x in results] for results in (got, want)))


EXPECTED_SWEEPS = {"unknown width": [], "wide heads": [], "softmax over the queries": [[1, 1]]}
BY_PROGRAM = {
    cpu.with_gradient: [[1], [2, 1]],
    cpu.stretched_gradient: [[1, 1]],
    cpu.groups_in_both_orders: [[2, 1]],
}


@pytest.mark.parametrize("name", cpu.FUSED)
def test_it_is_fused_and_agrees_with_the_evaluator(name, set_options):
    if list(cpu.FUSED).index(name) % 2:
        set_options(run_terms=8)
    body, shapes, unknown = cpu.FUSED[name]
    program = with_sizes(body, shapes, unknown)
    assert sweeps_of(program) == EXPECTED_SWEEPS.get(name, BY_PROGRAM.get(body, [[1]]))
    check(program, arrays_of(shapes), runs=1)


def with_dropout(b, q, k, v):
    weights = softmax(b, cpu.scores_of(b, q, k))
    stream = random.Stream(*(b.scalar(n, U64) for n in (1, 2, 3)))
    keep = (random.bits(stream, weights.dims, U32) & 7) > 1
    dropped = b.select(keep, weights * 1.25, b.full_like(weights, 0))
    return cpu.weighted(b, dropped, v), b.dot_general(dropped, q, ([2], [1]), ([0, 1], [0, 2]))


def upcast(b, q, k, v):
    weights = softmax(b, cpu.scores_of(b, q, k).astype(F32) / 4)
    return cpu.weighted(b, weights.astype(v.dtype), v)


def many_steps(b, q, k, v):
    scores = cpu.scores_of(b, q, k)
    for step in range(1, 7):
        scores = scores * 0.75 + step
    return cpu.weighted(b, softmax(b, scores) * 1.25, v)


def squared_weights(b, q, k, v):
    weights = softmax(b, cpu.scores_of(b, q, k))
    return cpu.weighted(b, weights * weights, v)


def clipped_weights(b, q, k, v):
    return cpu.weighted(b, b.max(softmax(b, cpu.scores_of(b, q, k)) - 0.01, 0), v)


def through_logarithms(b, q, k, v):
    scores = cpu.scores_of(b, q, k)
    shifted = scores - of_rows(b, "maximum", scores)
    return cpu.weighted(b, b.exp(shifted - b.log(of_rows(b, "add", b.exp(shifted)))), v)


def standardised(b, q, k, v):
    scores = cpu.scores_of(b, q, k)
    return cpu.weighted(b, (scores - of_rows(b, "minimum", scores)) / 64, v)


def narrow_keys(b, q, k, v):
    return cpu.attention(b, q, k.astype(F32), v.astype(F32))


def turned_operands(b, q, k, v):
    return cpu.with_gradient(b, *(b.transpose(x, (0, 3, 2, 1)) for x in (q, k, v)))


# The program, its shapes, and its sweeps.
ROUGH = {
    "tf32": (cpu.with_gradient, cpu.qkv(1, 70, 52, 2, 20), [[1], [2, 1]]),
    "f16": (cpu.with_gradient, cpu.qkv(1, 70, 52, 2, 6, "f2"), [[1], [2, 1]]),
    "an odd width": (cpu.attention, cpu.qkv(1, 33, 67, 2, 7, "f2"), [[1]]),
    "softmax in f32": (upcast, cpu.qkv(1, 70, 100, 2, 24, "bfloat16"), [[1]]),
    "wide heads": (upcast, cpu.qkv(1, 30, 40, 2, 200, "f2"), [[1]]),
    "many steps in f16": (many_steps, cpu.qkv(1, 40, 72, 2, 8, "f2"), [[1]]),
    "wide gradient": (cpu.with_gradient, cpu.qkv(1, 30, 40, 2, 136), [[1], [2, 2]]),
    "dropout": (with_dropout, cpu.qkv(1, 40, 72, 2, 8), [[1, 1]]),
    "dropout of odd rows": (with_dropout, cpu.qkv(1, 41, 39, 2, 8), [[1, 1]]),
    "squared weights": (squared_weights, cpu.qkv(1, 40, 72, 2, 8), [[2]]),
    "clipped weights": (clipped_weights, cpu.qkv(1, 40, 72, 2, 8), [[2]]),
    "through logarithms": (through_logarithms, cpu.qkv(1, 40, 72, 2, 8), [[2]]),
    "no maximum": (standardised, cpu.qkv(1, 40, 72, 2, 8), [[2]]),
    "narrow keys": (narrow_keys, [(1, 40, 2, 16), *[(1, 72, 2, 16, "bfloat16")] * 2], [[1]]),
    "turned operands": (turned_operands, [(1, 8, 2, 40)] * 3, [[1], [2, 1]]),
}


@pytest.mark.parametrize("name", ROUGH)
def test_on_tensor_cores(name):
    body, shapes, sweeps = ROUGH[name]
    arrays = [x / x.dtype.type(2) for x in arrays_of(shapes)]
    program = build(body, arrays)
    assert sweeps_of(program, "high") == sweeps
    check_roughly(program, arrays)


@pytest.mark.skipif(ON_HARDWARE, reason="a real device compiles for itself")
@pytest.mark.parametrize("name", ["tf32", "f16", "softmax in f32"])
def test_as_it_is_planned_for_turing(name, monkeypatch):
    monkeypatch.setattr(
        device := chosen_device(), "target", device.target._replace(architecture="sm_75")
    )
    body, shapes, _ = ROUGH[name]
    arrays = [x / x.dtype.type(2) for x in arrays_of(shapes)]
    check_roughly(build(body, arrays), arrays)


@pytest.mark.parametrize("blocking", form._BLOCKINGS, ids=str)
def test_each_blocking(blocking, monkeypatch):
    monkeypatch.setattr(form, "_BLOCKINGS", [blocking])
    number = sum(blocking) // 2 % 3
    arrays = arrays_of(cpu.qkv(1, 140, 76, 2, 4, ("f4", "f2", "f4")[number]))
    (check_roughly if number else check)(build(cpu.with_gradient, arrays), arrays)


@pytest.mark.parametrize(
    ("operand", "place", "value"),
    [
        (0, 0, np.inf),
        (1, -1, np.nan),
        (1, -1, np.inf),
        (1, 0, -np.inf),
        (2, 0, np.inf),
        (2, -1, np.nan),
    ],
)
@pytest.mark.parametrize("body", [cpu.added_mask, cpu.masked_afterwards, cpu.with_gradient])
def test_what_is_not_finite_spreads_as_the_program_says(body, operand, place, value):
    arrays = arrays_of(cpu.qkv(1, 70, 70, 2, 4))
    arrays[operand][0, place, 0, 0] = value
    check(build(body, arrays), arrays, runs=1)


@pytest.mark.parametrize("zeroes_hidden", [False, True])
def test_rows_that_start_or_stay_at_minus_infinity(zeroes_hidden):
    def body(b, q, k, v, keep):
        scores, keep = cpu.scores_of(b, q, k), b.broadcast_in_dim(keep, (1, 2, 40, 100), (2, 3))
        weights = softmax(b, b.select(keep, scores, b.full_like(scores, -np.inf)))
        weights = b.select(keep, weights, b.full_like(weights, 0)) if zeroes_hidden else weights
        return cpu.weighted(b, weights, v)

    arrays = [*arrays_of(cpu.qkv(1, 40, 100, 2, 4)), np.arange(100) >= 3 * np.arange(40)[:, None]]
    check(build(body, arrays), arrays, runs=1)


def test_values_whose_plain_sum_would_overflow():
    arrays = [np.zeros((1, 40, 2, 4), F32)] * 2 + [np.full((1, 40, 2, 4), 3e38, F32)]
    check(build(cpu.attention, arrays), arrays, runs=1)


def test_long_sums_do_not_drift():
    arrays = [np.full((4, length, 1, 1), 0.1, "f4") for length in (32, 8000, 8000)]
    program = build(cpu.attention, arrays)
    assert sweeps_of(program) == [[1]]
    np.testing.assert_allclose(xla.compile(program, BACKEND)(*arrays)[0], 0.1, rtol=2e-6)


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
@pytest.mark.parametrize("body", [cpu.with_gradient, with_dropout])
def test_memory_is_linear_in_the_length(body, dtype):
    for length in (1024, 4096):
        shape = (8, length, 16, 64)
        program = compiled(module_of(body, [(*shape, dtype)] * 3))
        assert program.arena_bytes < 1.1 * np.prod(shape) * dtype.itemsize


def test_a_mask_that_grouped_queries_share_is_not_stored():
    def body(b, q, k, v):
        scores = b.dot_general(q, k, ([4], [3]), ([0, 2], [0, 2]))
        row, column = (b.iota(xla.Shape.array(U32, (2048, 2048)), axis) for axis in (0, 1))
        weights = softmax(b, cpu.hidden(b, spread(b, row >= column, scores, [2, 4]), scores))
        return b.dot_general(weights, v, ([4], [1]), ([0, 1], [0, 2]))

    specs = [(1, 2048, 2, 4, 16, F32), *[(1, 2048, 2, 16, F32)] * 2]
    assert compiled(module_of(body, specs)).arena_bytes == 0
