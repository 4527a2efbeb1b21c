"""Decides how a nest is shared out among threads.

An item is one trip of the outer loops, on all of which every reduction depends. A group of threads
works on each item: together they run its reductions, and then its inner loops.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen.access import Address, Nest
from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import estimate, stride_of
from tf2hlo.xla.codegen.loop_analysis import (
    Loop,
    cycles,
    length_varies_with,
    loops_of,
    reduction_loops,
    reductions_in,
    steps_of,
)
from tf2hlo.xla.gpu.codegen.kernel import VECTOR_BYTES, WARP, is_whole_vector
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options

MOST_THREADS = 512  # Each may then have 128 registers.
USUAL_THREADS = 256
_BUSY_THREADS = 1024  # On each processor, so many hide the latency of memory.
_SECTOR_BYTES = 32
_KEPT_TRIPS = 4  # So much of a row stays in a thread's registers.
_BARRIER_CYCLES = 96
_SHORTEST_SHARED_REDUCTION = 16
_LARGE_BODY = 400  # Expressions.
_COPIED_SPAN = 2048


class Schedule(NamedTuple):
    threads: int
    group: int = 1
    across: bool = True  # Neighbouring threads, and lanes, take neighbouring items.
    lanes: int = 1
    repeats: int = 1  # The items of each thread, whose loads are in flight together.
    copies: Dim = 1  # The groups that share an item's inner loops. Each repeats its reductions.


def floor_power(count: int) -> int:
    return 1 << max(count, 1).bit_length() - 1


def ceil_power(count: int) -> int:
    return 1 << (max(count, 1) - 1).bit_length()


def trips_of(loops: Iterable[Loop]) -> Dim:
    return dims.product(loop.extent for loop in loops)


def generous(size: Dim) -> int:
    """A guess for a size where too few threads would cost more than too many."""
    if isinstance(size, int):
        return size
    return int(min(dims.bounds(size)[1], options().gpu_generous_size))


class NestShape:
    """`shared` are the reductions that a group runs together, each after those that it needs."""

    def __init__(self, nest: Nest) -> None:
        self.nest, self.roots, loops = nest, nest.roots(), loops_of(nest)
        self.body = post_order(self.roots)
        self.reductions = reductions_in(self.body)
        self.outer = [loop for loop in loops if loop.variable not in nest.serial]
        for count, loop in enumerate([] if nest.serial else loops):
            if any(loop.variable not in reduction.variables for reduction in self.reductions):
                del self.outer[count:]
                break
        self.inner = [loop for loop in loops if loop not in self.outer]
        bound = {v for loop in self.outer for v in (loop.variable, *loop.merged)}
        self.of_items = [x for x in self.reductions if x.variables <= bound]
        self.shared = [x for x in self.of_items if x.data.op and not nest.serial]

    def accesses(self) -> list[tuple[Address, int]]:
        """With the bytes of an element."""
        loads = [(x.data, x.dtype.itemsize) for x in self.body if x.op == "load"]
        return loads + [(address, value.dtype.itemsize) for address, value in self.nest.stores]


def schedule_of(shape: NestShape, target: Target) -> Schedule:
    if shape.nest.serial:
        return Schedule(_threads(generous(trips_of(shape.outer)), WARP, target))
    if shape.inner or (shape.shared and _runs_along(shape)):
        return _along(shape, target)
    return _across(shape, target)


def _scattering(expressions: Sequence[Expr], loop: Loop) -> int:
    """About how many times a warp's loads cost more than whole sectors would."""
    strides = (stride_of(x.data.offset, loop.variable) for x in expressions if x.op == "load")
    return sum(min(abs(stride), 8) if isinstance(stride, int) else 8 for stride in strides)


def _runs_along(shape: NestShape) -> bool:
    if not shape.outer:
        return True
    reduction = max(shape.shared, key=lambda x: estimate(trips_of(reduction_loops(x))))
    own, steps = reduction_loops(reduction)[-1], post_order(steps_of(reduction))
    along, across = _scattering(steps, own), _scattering(steps, shape.outer[-1])
    is_long = estimate(own.extent) >= WARP
    return along < across or (along == across and is_long)


def _lanes(shape: NestShape, loop: Loop) -> int:
    if any(length_varies_with(reduction, loop) for reduction in shape.reductions):
        return 1
    moving = [(a, size) for a, size in shape.accesses() if stride_of(a.offset, loop.variable) == 1]
    widest = max((size for _, size in moving), default=VECTOR_BYTES)
    count = min(VECTOR_BYTES // widest, 8 if len(shape.body) < _LARGE_BODY // 8 else 4)
    count = min(count, 2 if len(shape.body) > 2 * _LARGE_BODY else count)
    while count > 1:
        whole = any(is_whole_vector(address, loop.variable, count) for address, _ in moving)
        if whole and loop.extent % count == 0:
            break
        count //= 2
    return count


def _threads(total: int, least: int, target: Target) -> int:
    """Little work goes in small blocks, to reach every processor."""
    usual = min(floor_power(total // target.processors), USUAL_THREADS)
    return target.threads or max(least, WARP, usual)


def _along(shape: NestShape, target: Target) -> Schedule:
    rows = [reduction_loops(x) for x in shape.shared]
    length = max((estimate(trips_of(reduction_loops(x))) for x in shape.of_items), default=1)
    inner = trips_of(shape.inner)
    copies: Dim = 1
    span = max(2 * length, _COPIED_SPAN)
    is_row = any(loops == shape.inner for loops in rows)
    if not is_row and generous(inner) > 2 * span:
        copies, length = dims.ceildiv(inner, span), span
    else:
        length = max(length, estimate(inner))
    longest = max([*rows, shape.inner], key=lambda loops: estimate(trips_of(loops)))
    lanes = _lanes(shape, longest[-1]) if longest else 1
    items, busy = estimate(trips_of(shape.outer) * copies), target.processors * _BUSY_THREADS
    if items * length < busy // 8 and length <= WARP * 2:
        lanes = 1
    units = max(length // lanes, 1)
    if not isinstance(trips_of(longest), int) and items < target.processors:
        units = max(units, generous(trips_of(longest)) // lanes)
    work = lanes * cycles(shape.roots) // max(length, 1) + lanes
    group = min(ceil_power(units), WARP)
    while group > 8 and items * group > 2 * busy and units <= group * _KEPT_TRIPS // 2:
        group //= 2
    while group < min(target.threads or MOST_THREADS, units):
        trips = -(-units // group)
        leaves_registers = trips > _KEPT_TRIPS and (bool(shape.inner) or items * group < 2 * busy)
        if not (leaves_registers or (items * group < busy and trips * work > 2 * _BARRIER_CYCLES)):
            break
        group *= 2
    return Schedule(_threads(items * group, group, target), group, False, lanes, 1, copies)


def _across(shape: NestShape, target: Target) -> Schedule:
    items, busy = generous(trips_of(shape.outer)), target.processors * _BUSY_THREADS
    length = max((estimate(trips_of(reduction_loops(x))) for x in shape.shared), default=1)
    if length < _SHORTEST_SHARED_REDUCTION:
        length = 1
    elif not isinstance(trips_of(shape.outer), int):
        items = estimate(trips_of(shape.outer))
    lanes = _lanes(shape, shape.outer[-1]) if shape.outer else 1
    while lanes > 1 and items * max(length // 2, 1) // lanes < busy // 8:
        lanes //= 2
    items //= lanes
    if length == 1:
        is_light = not shape.reductions and len(shape.body) < _LARGE_BODY // 4
        repeats = 4 // min(lanes, 4) if is_light and items > 4 * busy else 1
        return Schedule(_threads(items // repeats, WARP, target), 1, True, lanes, repeats)
    narrowest = min(size for _, size in shape.accesses())
    neighbours = min(max(_SECTOR_BYTES // (lanes * max(narrowest, 4)), 1), ceil_power(items))
    most = (target.threads or MOST_THREADS) // neighbours
    group = floor_power(min(busy // max(items, 1), length // 2, most))
    return Schedule(_threads(items * group, group * neighbours, target), group, True, lanes)
