"""Sort and top-k. Both find the positions of a row's elements in order, then fetch the elements."""

from __future__ import annotations

from tf2hlo.xla.codegen.elementwise.expr import const
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import WARP, Plan
from tf2hlo.xla.gpu.codegen.threads import barrier, thread
from tf2hlo.xla.gpu.routines.arrays import Array, number
from tf2hlo.xla.gpu.routines.bitonic import GROUP, Tile, add_bitonic_sort, largest_tile, sort_tile
from tf2hlo.xla.gpu.routines.dispatch import routine_plan
from tf2hlo.xla.gpu.routines.orders import (
    LONGEST,
    Deliver,
    Entries,
    KeyOrder,
    Order,
    Rows,
    choose,
    is_padding,
    order_of,
    position_of,
)
from tf2hlo.xla.gpu.routines.plans import Late, PlanWriter, at_most, exceeds, fixed_power_of_two
from tf2hlo.xla.gpu.routines.radix import add_radix_sort
from tf2hlo.xla.gpu.routines.teams import block_number, block_threads
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.options import options

_MOST_SELECTED = 256  # For a larger k, whole rows are sorted.
_CANDIDATES = 16  # For each thread.


def _add_sort(plan: PlanWriter, order: Order, deliver: Deliver) -> None:
    length, tile = order.rows.length, largest_tile(order)
    if not isinstance(order, KeyOrder) or dims.at_least(options().gpu_merged_tiles * tile, length):
        add_bitonic_sort(plan, order, deliver, LONGEST)
    else:
        add_bitonic_sort(plan, order, deliver, tile)
        add_radix_sort(plan, order, deliver, exceeds(length, tile))


def _refuse_longer_rows(plan: PlanWriter, rows: Rows) -> None:
    """Their positions would wrap, so they ask for more memory than there is."""
    if (too_long := dims.minimum(rows.total, exceeds(rows.length, LONGEST))) != 0:
        plan.scratch(dtypes.U8, too_long * 2**50)


@routine_plan.register
def _sort(x: hlo.Sort, module: Module) -> Plan:
    plan = PlanWriter(x, module)
    order = order_of(x, plan.operands)

    def deliver(row: Number, rank: Number, position: Number) -> None:
        for operand, result in zip(plan.operands, plan.results, strict=True):
            result[order.rows.offset(row, rank)] = operand[order.rows.offset(row, position)]

    _refuse_longer_rows(plan, order.rows)
    _add_sort(plan, order, deliver)
    return plan.finish()


@routine_plan.register
def _top_k(x: hlo.TopK, module: Module) -> Plan:
    plan, (*batch, length) = PlanWriter(x, module), x.operand.shape.dims
    (operand,), (values, positions) = plan.operands, plan.results
    rows = Rows(dims.product(batch) * dims.minimum(x.k, 1), length)
    order = KeyOrder(rows, operand, x.largest, is_total=True)

    def deliver(row: Number, rank: Number, position: Number) -> None:
        _keep(number(x.k), values, positions, row, rank, operand + row * number(length), position)

    _refuse_longer_rows(plan, rows)
    is_few = dims.at_least(_MOST_SELECTED, x.k) and not dims.at_least(4 * x.k, length)
    if is_few and not dims.at_least(options().gpu_selection_length, length):
        _add_selection(plan, order, x.k, deliver)
    else:
        _add_sort(plan, order, deliver)
    return plan.finish()


@script
def _keep(
    k: Number, values: Array, positions: Array, row: Number, rank: Number, of: Array, at: Number
) -> None:
    if rank < k:
        values[row * k + rank], positions[row * k + rank] = of[at], at


def _add_selection(plan: PlanWriter, order: KeyOrder, k: dims.Dim, deliver: Deliver) -> None:
    """In each round, the first `k` of each tile go on to the next."""
    rows, length = order.rows.total, order.rows.length
    longest, most, source = at_most(length, LONGEST), at_most(k, _MOST_SELECTED), None
    while rows != 0:
        threads = fixed_power_of_two(max(-(-longest // _CANDIDATES), most), WARP, _MOST_SELECTED)
        tiles, most_tiles = (dims.ceildiv(n, threads * _CANDIDATES) for n in (length, longest))
        target = order.entries(plan.scratch, rows * tiles * k) if most_tiles != 1 else None
        capacity = max(threads, fixed_power_of_two(k, 1, _MOST_SELECTED) * _CANDIDATES)
        arguments = order, source, target, deliver, Late(length) if source else length, k, capacity
        plan.launch(_select_in_tiles, rows * tiles, threads, *arguments)
        rows, length, source = rows * exceeds(tiles, 1) if target else 0, tiles * k, target
        longest = at_most(most_tiles * most, LONGEST)


@script
def _select_in_tiles(
    order: KeyOrder,
    source: Entries | None,
    target: Entries | None,
    deliver: Deliver,
    length: Number,
    k: Number,
    capacity: int,
) -> None:
    """The kth of the threads' own firsts is a bar that about k entries pass, and only those of
    k threads can. Just these are sorted."""
    threads, tile, found = block_threads(), Tile.new(order, capacity), Array.shared(dtypes.S32, 1)
    tiles = (length - 1) // (threads * _CANDIDATES) + 1
    row, start = block_number() // tiles, block_number() % tiles * (threads * _CANDIDATES)
    candidates, first = [], order.padding()
    for item in range(_CANDIDATES):
        place = start + (thread() + item * threads)
        inside = min(place, length - 1)
        entry = source[row * length + inside] if source else order.entry(row, inside)
        candidates.append(choose(place < length, entry, order.padding()))
    for entry in candidates:
        first = choose(order.precedes(entry, first), entry, first)
    tile[thread()] = first
    if thread() == 0:
        found[0] = 0
    sort_tile(order, tile, threads, threads)
    bar = tile[k - 1]
    barrier()
    for entry in candidates:
        if ~is_padding(entry) & ~order.precedes(bar, entry):
            tile[found.pointer.atomic("add", 0, 1)] = entry
    barrier()
    count, span = found[0], const(GROUP, dtypes.S32)
    while span < max(count, k):
        span *= 2
    for slot in loop(count + thread(), span, threads):
        tile[slot] = order.padding()
    sort_tile(order, tile, span, span)
    if thread() < k:
        if target is None or tiles == 1:
            deliver(row, thread().astype(dtypes.S64), position_of(tile[thread()]))
        else:
            target[block_number() * k + thread()] = tile[thread()]
