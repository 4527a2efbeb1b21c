"""Philox 4x32-10 and what is drawn from it. A thread makes 16 bytes of results."""

import math
from collections.abc import Sequence

from tf2hlo.xla.codegen.elementwise.logarithms import log
from tf2hlo.xla.codegen.elementwise.toolkit import at_least
from tf2hlo.xla.codegen.elementwise.trigonometry import cosine, sine
from tf2hlo.xla.codegen.expr import unary
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import Plan
from tf2hlo.xla.gpu.routines.arrays import Array, joined, parts_of
from tf2hlo.xla.gpu.routines.dispatch import routine_plan
from tf2hlo.xla.gpu.routines.plans import PlanWriter
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import F32, F64, S64, U32, U64, DType

_BLOCK_BYTES = 16
_ROUNDS = 10
_FACTORS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_BLOCKS_PER_RESULT = 64  # What a truncated normal sets aside.
_NONE = -1

State = Sequence[Array]  # The key, then the low and the high half of the counter.


@routine_plan.register
def _philox(x: hlo.Philox, module: Module) -> Plan:
    plan = PlanWriter(x, module)
    state, (results,) = tuple(plan.operands), plan.results
    if x.distribution == "permutation":
        latest, earlier = plan.scratch(S64, x.count), plan.scratch(S64, x.count)
        plan.fill(latest, x.count, _NONE)
        plan.for_each(_list_swap, x.count, state, x.count, results, latest, earlier)
        plan.for_each(_trace_swaps, x.count, results, latest, earlier)
    else:
        body = _truncated_normal if x.distribution == "truncated_normal" else _draw
        plan.for_each(body, dims.ceildiv(x.shape.byte_size, _BLOCK_BYTES), state, x.count, results)
    return plan.finish()


def _halves(x: Number) -> tuple[Number, Number]:
    return x.astype(U32), (x >> 32).astype(U32)


def _whole(low: Number, high: Number) -> Number:
    return low.astype(U64) | high.astype(U64) << 32


def _block(state: State, steps: Number) -> Sequence[Number]:
    """The four words, so many steps past the counter."""
    key, start, high = (part[0] for part in state)
    low = start + steps.astype(U64)
    keys, (a, b), (c, d) = _halves(key), _halves(low), _halves(high + (low < start).astype(U64))
    for number in range(_ROUNDS):
        low_a, high_a = _halves(a.astype(U64) * _FACTORS[0])
        low_c, high_c = _halves(c.astype(U64) * _FACTORS[1])
        a = high_c ^ b ^ keys[0] + number * _KEY_STEPS[0] % 2**32
        c = high_a ^ d ^ keys[1] + number * _KEY_STEPS[1] % 2**32
        b, d = low_c, low_a
    return parts_of(joined([a, b, c, d]))


def _results_of(words: Sequence[Number], dtype: DType) -> Sequence[Number]:
    """Bits for an integer type, and normal numbers for a float."""
    pairs = words[:2], words[2:]
    if dtype in (U32, U64):
        return words if dtype == U32 else [_whole(*pair) for pair in pairs]
    if dtype == F32:
        uniform = [(word & 0x7FFFFF).astype(F32) * 2.0**-23 for word in words]
    else:
        uniform = [_whole(low, high & 0xFFFFF).astype(F64) * 2.0**-52 for high, low in pairs]
    results = []
    for height, turn in zip(uniform[::2], uniform[1::2], strict=True):
        radius = unary("sqrt", -2 * log(at_least(height, 1e-7)))
        angle = (turn.astype(F64) * math.tau).astype(dtype)
        results += [radius * sine(angle), radius * cosine(angle)]
    return parts_of(joined(results))


@script
def _draw(group: Number, state: State, count: Number, results: Array) -> None:
    drawn = _results_of(_block(state, group), results.dtype)
    first = group * len(drawn)
    if first + len(drawn) <= count:
        results[first] = joined(drawn)
    else:
        for i, x in enumerate(drawn):
            if first + i < count:
                results[first + i] = x


@script
def _truncated_normal(group: Number, state: State, count: Number, results: Array) -> None:
    width = _BLOCK_BYTES // results.dtype.itemsize
    place = group * width
    stop, steps = min(place + width, count), place * _BLOCKS_PER_RESULT
    while place < stop:
        for x in _results_of(_block(state, steps), results.dtype):
            if (place < stop) & (abs(x) < 2):
                results[place] = x
                place += 1
        steps += 1


@script
def _list_swap(
    step: Number, state: State, count: Number, targets: Array, latest: Array, earlier: Array
) -> None:
    """Each place gets a linked list of the steps of the shuffle that swap with it."""
    a, b, c, d = _block(state, step >> 2)
    word = (b if step & 1 else a) if step & 2 == 0 else (d if step & 1 else c)
    target = step + word % (count - step)
    targets[step] = target
    earlier[step] = latest.pointer.atomic("xchg", target, step)


@script
def _trace_swaps(step: Number, targets: Array, latest: Array, earlier: Array) -> None:
    """A step finds what the last swap with its target left there, which that step had found in
    its own place. Following this back takes about log(count) hops, and needs no order."""
    place, before = targets[step], step
    while True:
        last, listed = _NONE, latest[place]
        while listed != _NONE:
            if (listed < before) & (listed > last):
                last = listed
            listed = earlier[listed]
        if last == _NONE:
            break
        place, before = last, last
    targets[step] = place
