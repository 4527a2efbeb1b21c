"""Decides which loop has the lanes, how many, and what one loop leaves for the next."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import Variable, estimate, stride_of
from tf2hlo.xla.codegen.loop_analysis import (
    Loop,
    cycles,
    length_varies_with,
    reduction_loops,
    reductions_in,
    steps_of,
    varying,
)
from tf2hlo.xla.cpu.loops.interleaving import SHUFFLED_STRIDE, records_in
from tf2hlo.xla.cpu.loops.memory_access import unit_stride_constraint
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim

_WORTH_KEEPING = 8  # Operations that cost more than a store and a load.


def access_cost(offsets: Iterable[Dim], loop: Loop, target: Target) -> float:
    """The cost for each element of making these accesses with the lanes on `loop`."""
    cost = 1.0
    for offset in offsets:
        stride = stride_of(offset, loop.variable)
        if stride in (0, 1) or unit_stride_constraint(stride) is not None:
            cost += 1
        else:
            cost += 4 if isinstance(stride, int) and abs(stride) <= SHUFFLED_STRIDE else 12
    return cost / min(max(estimate(loop.extent), 1), target.vector_bytes // 4)


def prefers_own_lanes(reduction: Expr, outer: Loop, target: Target) -> bool:
    """Whether a reduction is better with the lanes on its own last loop than on the outer one."""
    if reduction.data.op is None:
        return False
    if length_varies_with(reduction, outer):
        return True
    own = reduction_loops(reduction)[-1]
    offsets = [x.data.offset for x in varying(steps_of(reduction), own.variable) if x.op == "load"]
    finish = 4 / max(estimate(dims.product(v.extent for v in reduction.data.variables)), 1)
    return access_cost(offsets, own, target) + finish < access_cost(offsets, outer, target)


def lane_count(roots: Sequence[Expr], loop: Loop, target: Target, accumulates: bool = False) -> int:
    """Several registers' worth hides the latency of long chains, and of a running total."""
    body = varying(roots, loop.variable)
    widest = max(
        (x.dtype.itemsize for x in body if x.op in ("load", "interleave") or x in roots), default=4
    )
    native = target.vector_bytes // max(widest, 4)
    reductions = reductions_in(body)
    if any(length_varies_with(reduction, loop) for reduction in reductions):
        return 1
    size = cycles(roots, loop.variable) if not reductions else len(body)
    # What a long body spills to the stack, calls spill anyway.
    registers = 1 if size > 150 and not any(x.op == "call" for x in body) else 2
    if (accumulates or reductions) and size < 16:
        registers = 8 if any(reduction.data.op == "dot" for reduction in reductions) else 4
    elif reductions and all(
        len(varying(steps_of(reduction), loop.variable)) < 8 for reduction in reductions
    ):
        registers = 4 if size <= 150 else registers
    is_gathered = (x.op == "load" and stride_of(x.data.offset, loop.variable) is None for x in body)
    if any(is_gathered) or records_in(body, loop.variable):
        registers = 1
    if any(x.op == "interleave" for x in body):  # Its calls have a half or a quarter of the lanes.
        registers = 4
    elif not isinstance(loop.extent, int):
        registers = min(registers, 2)
    if not isinstance(loop.extent, int):
        return native * registers
    count = native * registers
    while count > native and loop.extent % count and loop.extent < 8 * count:
        count //= 2
    while count >= 2 * loop.extent and count > 1:
        count //= 2
    return count


def kept_between_loops(roots: Sequence[Expr], last: Variable | None) -> frozenset[Expr]:
    """The costly values that one loop over a row should leave for the next."""
    bodies = [
        (reduction.data.variables[0], steps_of(reduction))
        for reduction in reductions_in(post_order(roots))
        if len(reduction.data.variables) == 1
    ]
    bodies += [(last, tuple(roots))] if last else []
    computed: dict[Variable, set[Expr]] = collections.defaultdict(set)
    kept = set()
    for variable, body in bodies:
        earlier, new, stack = computed[variable], set(), list(body)
        while stack:
            x = stack.pop()
            if variable not in x.variables or x in new:
                continue
            storable = x.dtype.kind != "b" and x.op != "state"
            if x in earlier and storable and cycles([x], variable) >= _WORTH_KEEPING:
                kept.add(x)
            else:
                new.add(x)
                stack += x.args[::2] if x.op == "rarely" else () if x.op == "reduce" else x.args
        earlier |= new
    return frozenset(kept)
