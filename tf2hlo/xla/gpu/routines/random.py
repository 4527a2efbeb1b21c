"""Shuffles and truncated normals. Other draws are element rules."""

import itertools
from collections.abc import Sequence

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.random_rules import OWN_MATHS
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number, together
from tf2hlo.xla.gpu.codegen.kernel import Plan
from tf2hlo.xla.gpu.routines.arrays import Array
from tf2hlo.xla.gpu.routines.dispatch import routine_plan
from tf2hlo.xla.gpu.routines.plans import PlanWriter
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import S64, U32
from tf2hlo.xla.lib import philox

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
        groups = dims.ceildiv(x.shape.byte_size, philox.BLOCK_BYTES)
        plan.for_each(_truncated_normal, groups, state, x.count, results)
    return plan.finish()


def _block(state: State, steps: Number) -> Sequence[Number]:
    return together(philox.block([part[0] for part in state], steps, U32))


@script
def _truncated_normal(group: Number, state: State, count: Number, results: Array) -> None:
    width = philox.results_per_block(results.dtype)
    place = group * width
    stop, steps = min(place + width, count), place * philox.BLOCKS_PER_TRUNCATED_NORMAL
    while place < stop:
        pairs = philox.normal_pairs(_block(state, steps), results.dtype, OWN_MATHS)
        for x in together(itertools.chain(*pairs)):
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
