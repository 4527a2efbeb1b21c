"""Sorts long rows by one byte of their keys at a time, from the lowest.

For each byte, one launch counts its values in each tile, a scan adds up the counts of earlier
tiles, and one moves the entries. A block has a thread for each value of a byte.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen.elementwise.expr import const, select, unary
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import WARP
from tf2hlo.xla.gpu.codegen.threads import ballot, barrier, shuffle, thread
from tf2hlo.xla.gpu.routines.arrays import Array, number
from tf2hlo.xla.gpu.routines.orders import Deliver, Entries, Entry, KeyOrder, choose, position_of
from tf2hlo.xla.gpu.routines.plans import Late, PlanWriter
from tf2hlo.xla.gpu.routines.prefixes import Running, add_running
from tf2hlo.xla.gpu.routines.teams import block_number, lane_number, running_in_warp, warp_number
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import S32, S64, U32

_DIGITS = 256
_WARPS = _DIGITS // WARP
_ITEMS = 8
_TILE = _DIGITS * _ITEMS


class _Counts(NamedTuple):
    """By row, digit and tile."""

    tiles: Dim
    own: Array
    so_far: Array  # In the tile and in those before it.

    def place(self, line: Number, tile: Number) -> Number:
        return line * number(self.tiles) + tile

    def read(self, line: Number, tile: Number, _: Number) -> Number:
        return self.own[self.place(line, tile)]

    def write(self, line: Number, tile: Number, _: Number, __: Number, so_far: Number) -> None:
        self.so_far[self.place(line, tile)] = so_far


def add_radix_sort(plan: PlanWriter, order: KeyOrder, deliver: Deliver, is_needed: Dim) -> None:
    rows, length = order.rows.total * is_needed, order.rows.length
    tiles = dims.ceildiv(length, _TILE)
    counts = _Counts(tiles, *(plan.scratch(S32, rows * _DIGITS * tiles) for _ in range(2)))
    running = Running(rows * _DIGITS, tiles, 1, S32, counts.read, counts.write)
    buffers = [order.entries(plan.scratch, rows * length) for _ in range(order.key_bytes - 1)[:2]]
    source = None
    for place in range(order.key_bytes):
        target = buffers[place % 2] if place < order.key_bytes - 1 else deliver
        plan.launch(_count_digits, rows * tiles, _DIGITS, order, source, counts, Late(place))
        add_running(plan, running)
        plan.launch(
            _move_by_digit, rows * tiles, _DIGITS, order, source, counts, Late(place), target
        )
        source = target


@script
def _own_tile(counts: _Counts) -> tuple[Number, Number]:
    return block_number() // number(counts.tiles), block_number() % number(counts.tiles)


@script
def _read_tile(order: KeyOrder, source: Entries | None, row: Number, tile: Number) -> list[Entry]:
    """In order by warp, then item, then lane."""
    length, entries = number(order.rows.length), []
    for item in range(_ITEMS):
        place = tile * _TILE + ((warp_number() * _ITEMS + item) * WARP + lane_number())
        inside = min(place, length - 1)
        entry = source[row * length + inside] if source else order.entry(row, inside)
        entries.append(choose(place < length, entry, order.padding()))
    return entries


@script
def _count_digits(order: KeyOrder, source: Entries | None, counts: _Counts, place: Number) -> None:
    """Padding counts too. It has the highest digit, so it stays behind all else."""
    (row, tile), histogram = _own_tile(counts), Array.shared(S32, _DIGITS)
    entries = _read_tile(order, source, row, tile)
    histogram[thread()] = 0
    barrier()
    for entry in entries:
        histogram.pointer.atomic("add", order.key_byte(entry, place), 1)
    barrier()
    counts.own[counts.place(row * _DIGITS + thread(), tile)] = histogram[thread()]


@script
def _rank_in_warp(digit: Number, counters: Array) -> Number:
    """How many entries with this digit the warp has met before."""
    peers = const(2**32 - 1, U32)
    for bit in range(8):
        is_set = digit >> bit & 1 != 0
        votes = ballot(is_set)
        peers &= select(is_set, votes, ~votes)
    rank = unary("ctpop", peers & (const(1, U32) << lane_number()) - 1).astype(S32)
    leader, earlier = 31 - unary("ctlz", peers).astype(S32), const(0, S32)
    if lane_number() == leader:
        earlier = counters.pointer.atomic("add", digit, rank + 1)
    return shuffle(earlier, leader) + rank


@script
def _sums_before(values: Sequence[Number]) -> list[Number]:
    """Each value's total in the earlier threads. It is a barrier too."""
    totals, sums = Array.shared(S32, _WARPS * len(values)), [running_in_warp(x) for x in values]
    if lane_number() == WARP - 1:
        for i, total in enumerate(sums):
            totals[i * _WARPS + warp_number()] = total
    barrier()
    return [
        sum((select(w < warp_number(), totals[i * _WARPS + w], 0) for w in range(_WARPS)), a - b)
        for i, (a, b) in enumerate(zip(sums, values, strict=True))
    ]


@script
def _move_by_digit(
    order: KeyOrder,
    source: Entries | None,
    counts: _Counts,
    place: Number,
    target: Entries | Deliver,
) -> None:
    """The tile is put in order in shared memory first, so that it leaves in runs."""
    (row, tile), length = _own_tile(counts), number(order.rows.length)
    counters, shifts = Array.shared(S32, _WARPS * _DIGITS), Array.shared(S32, _DIGITS)
    entries, line = _read_tile(order, source, row, tile), row * _DIGITS + thread()
    so_far = counts.so_far[counts.place(line, tile)]
    in_row = counts.so_far[counts.place(line, number(counts.tiles - 1))]
    for warp in range(_WARPS):
        counters[warp * _DIGITS + thread()] = 0
    barrier()
    own, digits = counters + warp_number() * _DIGITS, [order.key_byte(x, place) for x in entries]
    ranks = [_rank_in_warp(digit, own) for digit in digits]
    barrier()
    in_warps = [counters[warp * _DIGITS + thread()] for warp in range(_WARPS)]
    in_tile = sum(in_warps)
    start, start_in_row = _sums_before([in_tile, in_row])
    shifts[thread()] = start_in_row + so_far - in_tile - start
    for warp, count in enumerate(in_warps):
        counters[warp * _DIGITS + thread()] = start
        start += count
    barrier()
    ordered = order.entries(Array.shared, _TILE)
    for entry, digit, rank in zip(entries, digits, ranks, strict=True):
        ordered[own[digit] + rank] = entry
    barrier()
    for item in range(_ITEMS):
        slot = thread() + item * _DIGITS
        if tile * _TILE + slot < length:
            moved = ordered[slot]
            position = (shifts[order.key_byte(moved, place)] + slot).astype(S64)
            if isinstance(target, Entries):
                target[row * length + position] = moved
            else:
                target(row, position, position_of(moved))
