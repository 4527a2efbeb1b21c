"""Bitonic sorting. It only exchanges, so even an inconsistent comparator gives a permutation.

A merge starts by mirroring its upper half. All exchanges then face one way, and the padding of a
row to a power of two never moves. A thread takes three steps at a time on eight entries.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tf2hlo.xla.codegen.elementwise.expr import const, select
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number, as_expr
from tf2hlo.xla.gpu.codegen.kernel import WARP
from tf2hlo.xla.gpu.codegen.threads import barrier, thread
from tf2hlo.xla.gpu.routines.arrays import Array, number
from tf2hlo.xla.gpu.routines.orders import (
    LONGEST,
    Deliver,
    Entries,
    Entry,
    Order,
    choose,
    position_of,
)
from tf2hlo.xla.gpu.routines.plans import (
    Late,
    PlanWriter,
    at_most,
    exceeds,
    fixed_power_of_two,
    power_of_two,
)
from tf2hlo.xla.gpu.routines.teams import block_number, block_threads
from tf2hlo.xla.ir import dims, dtypes

GROUP = 8
_TILE_BYTES = 32 * 1024
_LEAST_TILE = 2 * WARP * GROUP
# Each step pairs the entries of a group whose numbers differ in these bits.
_SORTING, _MIRRORING, _MERGING = (1, 3, 1, 7, 2, 1), (7, 2, 1), (4, 2, 1)


@dataclass(frozen=True)
class Tile:
    """Entries in shared memory, with gaps that spread the groups over the banks."""

    entries: Entries

    @staticmethod
    def new(order: Order, count: int) -> Tile:
        return Tile(order.entries(Array.shared, count + count // GROUP))

    def __getitem__(self, index: Number) -> Entry:
        return self.entries[index + (index >> 3)]

    def __setitem__(self, index: Number, entry: Entry) -> None:
        self.entries[index + (index >> 3)] = entry


def _exchanged(order: Order, group: Sequence[Entry], steps: Sequence[int]) -> list[Entry]:
    group = list(group)
    for bits in steps:
        for low, high in [(i, i ^ bits) for i in range(GROUP) if i < i ^ bits]:
            a, b = group[low], group[high]
            both = choose(order.precedes(b, a), [*b, *a], [*a, *b])
            group[low], group[high] = both[: len(a)], both[len(a) :]
    return group


@script
def _places(group: Number, gap: Number, steps: Sequence[int]) -> list[Number]:
    low = group & gap - 1
    first, upper = (group - low) * GROUP, gap - 1 - low if steps is _MIRRORING else low
    return [first + i * gap + (low if i < GROUP // 2 else upper) for i in range(GROUP)]


@script
def _step_in_tile(
    order: Order, tile: Tile, count: Number, gap: Number, steps: Sequence[int]
) -> None:
    for own in loop(thread(), as_expr(count, dtypes.S32) >> 3, block_threads()):
        places = _places(own, gap, steps)
        group = _exchanged(order, [tile[place] for place in places], steps)
        for place, entry in zip(places, group, strict=True):
            tile[place] = entry
    barrier()


@script
def _finish_merges(order: Order, tile: Tile, count: Number, size: Number) -> None:
    """Sorts bitonic runs of this size. A step that is taken twice changes nothing."""
    while size > 1:
        size = max(size >> 3, 1)
        _step_in_tile(order, tile, count, size, _MERGING)


@script
def sort_tile(order: Order, tile: Tile, count: Number, span: Number) -> None:
    """Sorts each run of `span` among the first `count` entries. It starts and ends in a barrier."""
    barrier()
    _step_in_tile(order, tile, count, 1, _SORTING)
    gap = const(2, dtypes.S32)
    while gap * GROUP <= span:
        _step_in_tile(order, tile, count, gap, _MIRRORING)
        _finish_merges(order, tile, count, gap)
        gap *= 2


def largest_tile(order: Order) -> int:
    return 1 << min(_TILE_BYTES // order.entry_bytes, 4096).bit_length() - 1


def add_bitonic_sort(plan: PlanWriter, order: Order, deliver: Deliver, longest: int) -> None:
    """It passes over rows that are longer than `longest`."""
    rows, length = order.rows.total, order.rows.length
    longest = at_most(length, longest)
    tile = fixed_power_of_two(longest, _LEAST_TILE, largest_tile(order))
    span, threads = power_of_two(length, GROUP, tile), tile // GROUP
    blocks = dims.ceildiv(rows * dims.ceildiv(length, span), tile // span)
    blocks *= 1 - exceeds(length, longest)
    spilled = None
    if longest > tile:
        spilled = order.entries(plan.scratch, rows * length * exceeds(length, tile))
    plan.launch(_sort_tiles, blocks, threads, order, spilled, deliver, span)
    size = tile
    while size < min(longest, LONGEST):
        is_needed, size = exceeds(length, size), 2 * size
        groups = dims.ceildiv(length, size) * (size // GROUP)
        gap, steps = size, _MIRRORING
        while gap > tile:
            gap //= GROUP
            arguments = order, spilled, Late(groups), Late(gap), steps
            plan.for_each(_step_in_memory, rows * groups * is_needed, *arguments)
            steps = _MERGING
        sizes = Late(size), Late(gap)
        plan.launch(_merge_tiles, blocks * is_needed, threads, order, spilled, deliver, *sizes)


@script
def _step_in_memory(
    task: Number, order: Order, spilled: Entries, groups: Number, gap: Number, steps: Sequence[int]
) -> None:
    length = number(order.rows.length)
    start, places = task // groups * length, _places(task % groups, gap, steps)
    if places[0] < length:
        group = [_read_padded(order, spilled, start, place, places[0]) for place in places]
        for place, entry in zip(places, _exchanged(order, group, steps), strict=True):
            if place < length:
                spilled[start + place] = entry


@script
def _read_padded(
    order: Order, spilled: Entries, start: Number, place: Number, spare: Number
) -> Entry:
    """Padding reads the `spare` place in vain, which keeps branches from between the loads."""
    exists = place < number(order.rows.length)
    return choose(exists, spilled[start + select(exists, place, spare)], order.padding())


@script
def _slots(order: Order, span: Number) -> list[tuple[Number, ...]]:
    """The thread's slots in the tile: each with its row, its place there, and whether it exists."""
    total, length = number(order.rows.total), number(order.rows.length)
    pieces, slots = (length + span - 1) // span, []
    first = block_number() * (block_threads() * GROUP // span)
    for item in range(GROUP):
        slot = thread() + item * block_threads()
        piece = first + slot // span
        row, place = piece // pieces, piece % pieces * span + (slot & span - 1)
        exists = (row < total) & (place < length)
        slots.append((slot, min(row, total - 1), min(place, length - 1), exists))
    return slots


@script
def _work_on_tile(
    order: Order,
    span: Number,
    read: Callable[[Number, Number], Entry],
    work: Callable[[Tile, int], None],
    is_last: Number,
    spilled: Entries | None,
    deliver: Deliver,
) -> None:
    count = block_threads() * GROUP
    tile, slots = Tile.new(order, count), _slots(order, span)
    entries = [choose(exists, read(row, place), order.padding()) for _, row, place, exists in slots]
    for (slot, _, _, _), entry in zip(slots, entries, strict=True):
        tile[slot] = entry
    work(tile, count)
    for slot, row, place, exists in slots:
        if exists:
            if spilled is None or is_last:
                deliver(row, place, position_of(tile[slot]))
            else:
                spilled[row * number(order.rows.length) + place] = tile[slot]


@script
def _sort_tiles(order: Order, spilled: Entries | None, deliver: Deliver, span: Number) -> None:
    is_last = number(order.rows.length) <= span
    _work_on_tile(
        order,
        span,
        order.entry,
        lambda tile, count: sort_tile(order, tile, count, span),
        is_last,
        spilled,
        deliver,
    )


@script
def _merge_tiles(
    order: Order, spilled: Entries, deliver: Deliver, size: Number, gap: Number
) -> None:
    """Ends the merges of runs of `size`, whose runs of `gap` are bitonic."""
    length = number(order.rows.length)
    _work_on_tile(
        order,
        block_threads() * GROUP,
        lambda row, place: spilled[row * length + place],
        lambda tile, count: _merge_tile(order, tile, count, gap.astype(dtypes.S32)),
        length <= size,
        spilled,
        deliver,
    )


def _merge_tile(order: Order, tile: Tile, count: int, size: Number) -> None:
    barrier()
    _finish_merges(order, tile, count, size)
