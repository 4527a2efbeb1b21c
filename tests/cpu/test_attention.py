"""Attention and its gradient as kernels that never hold all the scores."""

import numpy as np
import pytest

from tests.cpu.oracle import assert_same, build, check
from tests.cpu.test_passes import MB, arrays_of, of_rows, softmax, spread, with_sizes
from tf2hlo import xla
from tf2hlo.xla.cpu.machine.target import supported_targets
from tf2hlo.xla.cpu.passes import CPU_PASSES
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.instructions import WindowDim
from tf2hlo.xla.ir.instructions.internal import Attention


def scores_of(b, q, k):
    return b.dot_general(q, k, ([3], [3]), ([0, 2], [0, 2]))


def weighted(b, weights, v):
    return b.dot_general(weights, v, ([3], [1]), ([0, 1], [0, 2]))


def attend(b, scores, v):
    return weighted(b, softmax(b, scores), v)


def attention(b, q, k, v):
    return b.transpose(attend(b, scores_of(b, q, k) / 3, v), (0, 2, 1, 3))


def causal(b, scores, window=10_000):
    row, column = (b.iota(xla.Shape.array(dtypes.S32, scores.shape.dims), a) for a in (2, 3))
    return (row >= column) & (row - column < window)


def hidden(b, mask, scores):
    return b.select(mask, scores, b.full_like(scores, -1e9))


def causal_attention(b, q, k, v):
    scores = scores_of(b, q, k)
    return attend(b, hidden(b, causal(b, scores), scores), v)


def sliding_window(b, q, k, v):
    scores = scores_of(b, q, k)
    return attend(b, b.select(~causal(b, scores, 9), b.full_like(scores, -1e9), scores), v)


def masked_attention(b, q, k, v, keep):
    scores = scores_of(b, q, k)
    return attend(b, hidden(b, causal(b, scores) & spread(b, keep, scores, [0, 3]), scores), v)


def added_mask(b, q, k, v):
    scores = scores_of(b, q, k)
    return attend(b, scores + hidden(b, causal(b, scores), b.full_like(scores, 0)), v)


def masked_afterwards(b, q, k, v):
    """The hidden scores still count in each row's sum."""
    weights = softmax(b, scores_of(b, q, k))
    return weighted(b, b.select(causal(b, weights), weights, b.full_like(weights, 0)), v)


def biased_attention(b, q, k, v, bias):
    scores = scores_of(b, q, k)
    return attend(b, scores + spread(b, bias, scores, range(4)), v)


def repeated(b, x, times):
    n, length, heads, width = x.dims
    wide = b.broadcast_in_dim(x, (n, length, heads, times, width), (0, 1, 2, 4))
    return b.reshape(wide, (n, length, heads * times, width))


def grouped_queries(b, q, k, v):
    return causal_attention(b, q, repeated(b, k, 3), repeated(b, v, 3))


def keys_first(b, q, k, v):
    return attend(b, b.transpose(scores_of(b, k, q), (0, 1, 3, 2)), v)


def values_first(b, q, k, v):
    return b.dot_general(v, softmax(b, scores_of(b, q, k)), ([1], [3]), ([0, 2], [0, 1]))


def one_head(b, q, k, v):
    return b.dot(softmax(b, b.dot(q, b.transpose(k, (1, 0)))), v)


def column_softmax(b, q, k, v):
    return weighted(b, b.transpose(softmax(b, scores_of(b, k, q)), (0, 1, 3, 2)), v)


def no_softmax(b, q, k, v):
    return weighted(b, b.tanh(scores_of(b, q, k)), v)


def with_gradient(b, q, k, v):
    """Of the sum of the result's squares, which has to wait for the result."""
    scores = scores_of(b, q, k)
    mask = causal(b, scores)
    weights = softmax(b, hidden(b, mask, scores))
    result = weighted(b, weights, v)
    back = b.dot_general(result * 2, v, ([3], [3]), ([0, 1], [0, 2]))
    back = (back - of_rows(b, "add", back * weights)) * weights
    back = b.select(mask, back, b.full_like(back, 0))
    of_k = b.dot_general(back, q, ([2], [1]), ([0, 1], [0, 2]))
    of_v = b.dot_general(result * 2, weights, ([2], [2]), ([0, 1], [0, 1]))
    return result, weighted(b, back, k), b.transpose(of_k, (0, 2, 1, 3)), of_v


def stretched_gradient(b, q, k, bias):
    """What flows back to scores that the bias may stretch, as TF's gradient states it."""
    capped = b.tanh(scores_of(b, q, k))
    sizes = list(map(dims.broadcast, capped.dims, (bias.dims[0], 1, 1, bias.dims[1])))
    wide = b.broadcast_in_dim(capped, sizes, range(4))
    weights = softmax(b, wide + spread(b, bias, wide, [0, 3]))
    window = [WindowDim(old - new + 1) for old, new in zip(sizes, capped.dims, strict=True)]
    back = b.refine(b.reduce_window(weights * wide, 0, "add", window), capped.dims)
    back = b.select(causal(b, back), -back * (1 - capped * capped) / 3, b.full_like(back, 0))
    turned = b.transpose(back, (0, 1, 3, 2))
    return weighted(b, back, k), b.dot_general(q, turned, ([1], [3]), ([0, 2], [0, 1]))


def groups_in_both_orders(b, q, k, v):
    """JAX's softmax, and the two ways in which its gradient sums over grouped queries."""
    scores = b.transpose(b.dot_general(q, k, ([4], [3]), ([0, 2], [0, 2])), (3, 0, 1, 2, 4))
    largest = b.max(b.reduce_with("maximum", scores, [4]), -np.inf)
    e = b.exp(scores - spread(b, largest, scores, range(4)))
    total = of_rows(b, "add", e)
    back = (e / total - e * of_rows(b, "add", scores * e / (total * total))) * scores
    orders = ([0, 3], [3, 1]), ([3, 0], [1, 3])
    over_queries = (b.dot_general(back, q, order, ([1, 2], [0, 2])) for order in orders)
    return *over_queries, b.dot_general(back, v, ([4], [1]), ([1, 2], [0, 2]))


def qkv(batch, queries, keys, heads, width, dtype="f4"):
    return [(batch, length, heads, width, dtype) for length in (queries, keys, keys)]


QKV = qkv(2, 167, 141, 3, 20)
# The program, its shapes, and the sizes that are known only at run time.
FUSED = {
    "plain": (attention, QKV, {}),
    "wide heads": (attention, qkv(1, 30, 70, 2, 200), {}),
    "doubles": (causal_attention, qkv(2, 67, 70, 2, 9, "f8"), {}),
    "bfloat16": (causal_attention, qkv(2, 67, 70, 2, 4, "bfloat16"), {}),
    "masked": (masked_attention, [*QKV, (2, 141, "?")], {}),
    "sliding window": (sliding_window, QKV, {}),
    "added mask": (added_mask, QKV, {}),
    "masked afterwards": (masked_afterwards, QKV, {}),
    "grouped queries": (grouped_queries, [(2, 70, 6, 16), *[(2, 70, 2, 16)] * 2], {}),
    "keys first": (keys_first, QKV, {}),
    "values first": (values_first, QKV, {}),
    "softmax over the queries": (column_softmax, QKV, {}),
    "no softmax": (no_softmax, QKV, {}),
    "one head": (one_head, [(331, 4), (41, 4), (41, 4)], {}),
    "unknown lengths": (masked_attention, [*QKV, (2, 141, "?")], {2, 167, 141}),
    "unknown width": (attention, QKV, {20}),
    "bias stretched at run time": (biased_attention, [*QKV, (1, 3, 1, 141)], {1, 2, 167}),
    "no batch at run time": (attention, qkv(0, 67, 41, 3, 4), {0, 67}),
    "no keys at run time": (attention, qkv(2, 67, 0, 3, 4), {0}),
    "gradient": (with_gradient, QKV, {}),
    "gradient of a square": (with_gradient, qkv(4, 100, 100, 4, 33), {}),
    "gradient of unknown lengths": (with_gradient, QKV, {167, 141}),
    "groups in both orders": (groups_in_both_orders, [(2, 40, 2, 3, 8), *[(2, 52, 2, 8)] * 2], {}),
    "stretched batch": (stretched_gradient, [*qkv(1, 40, 52, 2, 8)[:2], (3, 52)], {1, 3, 40}),
    "stretched keys": (stretched_gradient, [*qkv(3, 40, 1, 2, 8)[:2], (3, 52)], {1, 3, 52}),
    "stretched bias": (stretched_gradient, [*qkv(3, 40, 52, 2, 8)[:2], (1, 1)], {1, 3, 52}),
    "stretched to nothing": (stretched_gradient, [*qkv(1, 40, 52, 2, 8)[:2], (0, 52)], {0, 1}),
    "gradient of no queries": (with_gradient, qkv(2, 0, 41, 3, 4), {0}),
}


def fused_kernels(program):
    instructions = CPU_PASSES.run(xla.HloModule("test", program)).entry.instructions
    kernels = [x for x in instructions if x.computations]
    has_dots = [
        x for x in kernels if any(y.opcode == "dot" for y in x.computations[0].instructions)
    ]
    return [isinstance(x, Attention) for x in has_dots]


@pytest.mark.parametrize("name", FUSED)
def test_it_is_fused_and_agrees_with_the_evaluator(name, set_options):
    """The cases take turns on the levels, and on the lengths of their runs."""
    number, targets = list(FUSED).index(name), list(supported_targets().values())
    set_options(guard_pages=True, target=targets[number % len(targets)])
    if number % 2:
        set_options(runs_per_carry=1, run_terms=8, attention_rows=5)
    body, shapes, unknown = FUSED[name]
    program = with_sizes(body, shapes, unknown)
    assert fused_kernels(program) == [True] * (1 + (body is with_gradient))
    check(program, arrays_of(shapes))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("operand", range(3))
@pytest.mark.parametrize("body", [causal_attention, added_mask, with_gradient])
def test_a_skipped_block_still_spreads_what_is_not_finite(body, operand, value):
    arrays = arrays_of(qkv(1, 200, 200, 2, 8))
    arrays[operand][0, 0 if operand == 0 else -1, 0, 0] = value
    check(build(body, arrays), arrays)


def test_a_row_that_is_all_hidden_takes_every_value_alike():
    arrays = arrays_of([*QKV, (2, 141, "?")])
    arrays[3][0] = False
    (got,) = xla.compile(build(masked_attention, arrays))(*arrays)
    want = np.broadcast_to(arrays[2][0].mean(0)[:, None], got[0].shape)
    np.testing.assert_allclose(got[0], want, atol=1e-6)


def test_long_sums_do_not_drift():
    arrays = [np.full((1, length, 2, 1), 0.1, "f4") for length in (1100, 100_000, 100_000)]
    program = build(lambda b, q, k, v: weighted(b, scores_of(b, q, k), v), arrays)
    assert fused_kernels(program) == [True]
    np.testing.assert_allclose(xla.compile(program)(*arrays)[0], 100, rtol=1e-5)


def test_threads_do_not_change_the_gradient(set_options):
    arrays, results = arrays_of(QKV), []
    for threads in (1, 5):
        set_options(threads=threads)
        results.append(xla.compile(build(with_gradient, arrays))(*arrays))
    np.testing.assert_equal(*results)


def test_the_gradient_of_long_attention_never_holds_its_scores():
    arrays = arrays_of(qkv(1, 1024, 1024, 2, 8))
    assert check(build(with_gradient, arrays), arrays).compiled.arena_bytes < 2 * MB


def wanted_scores(b, q, k, v):
    scores = scores_of(b, q, k)
    return scores, attend(b, scores, v)


def rows_and_columns(b, q, k, v):
    weights = softmax(b, scores_of(b, q, k))
    return weighted(
        b, weights / spread(b, b.reduce_with("add", weights, [2]), weights, [0, 1, 3]), v
    )


@pytest.mark.parametrize("body", [wanted_scores, rows_and_columns])
def test_scores_that_are_needed_whole_stay_so(body):
    arrays = arrays_of(qkv(1, 64, 64, 2, 8))
    program = build(body, arrays)
    assert fused_kernels(program) == [False, False]
    assert_same(xla.compile(program)(*arrays), xla.compile(program, "interpreter")(*arrays))
