"""How the threads of a warp or a block share a loop and combine their numbers."""

import functools
import operator
from collections.abc import Callable

from tf2hlo.xla.codegen.elementwise.expr import select
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number, as_expr
from tf2hlo.xla.gpu.codegen.kernel import WARP, kernel_emitter
from tf2hlo.xla.gpu.codegen.threads import barrier, block, shuffle, thread
from tf2hlo.xla.gpu.routines.arrays import Array, parts_of
from tf2hlo.xla.ir import dtypes

Combine = Callable[[Number, Number], Number]


def block_threads() -> int:
    return kernel_emitter().threads


def block_number() -> Number:
    return block().astype(dtypes.S64)


def grid_thread() -> Number:
    return block_number() * block_threads() + thread().astype(dtypes.S64)


def lane_number() -> Number:
    return thread() & WARP - 1


def warp_number() -> Number:
    return thread() >> 5


def _strided(start: Number, stop: Number, own: Number, step: int) -> loop:
    return loop(as_expr(start, dtypes.S64) + own.astype(dtypes.S64), stop, step)


def by_thread(start: Number, stop: Number) -> loop:
    return _strided(start, stop, thread(), block_threads())


def by_warp(start: Number, stop: Number) -> loop:
    return _strided(start, stop, warp_number(), block_threads() // WARP)


def by_lane(start: Number, stop: Number) -> loop:
    return _strided(start, stop, lane_number(), WARP)


@script
def running_in_warp(x: Number, combine: Combine = operator.add, distance: int = 1) -> Number:
    """Combines each lane's number with those of the earlier lanes, `distance` apart."""
    for step in [2**power for power in range(5) if 2**power >= distance]:
        x = select(lane_number() >= step, combine(shuffle(x, lane_number() - step), x), x)
    return x


@script
def across_warp(x: Number, combine: Combine = operator.add) -> Number:
    for step in (16, 8, 4, 2, 1):
        x = combine(x, shuffle(x, lane_number() ^ step))
    return x


@script
def across_block(x: Number, combine: Combine = operator.add) -> Number:
    """Every thread gets the same real number. It is a barrier too."""
    assert len(parts_of(x)) == 1
    warps = block_threads() // WARP
    totals, x = Array.shared(x.dtype, warps), across_warp(x, combine)
    if lane_number() == 0:
        totals[warp_number()] = x
    barrier()
    x = functools.reduce(combine, [totals[warp] for warp in range(warps)])
    barrier()
    return x


def larger(a: Number, b: Number) -> Number:
    return select(a > b, a, b)


def smaller(a: Number, b: Number) -> Number:
    return select(a < b, a, b)
