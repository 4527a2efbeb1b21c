"""Nonzero and unique."""

import functools
from collections.abc import Callable

from tf2hlo.xla.codegen.elementwise.conversion import widen
from tf2hlo.xla.codegen.elementwise.expr import const, select
from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import Plan
from tf2hlo.xla.gpu.routines.arrays import Array, number
from tf2hlo.xla.gpu.routines.dispatch import routine_plan
from tf2hlo.xla.gpu.routines.plans import PlanWriter, at_most
from tf2hlo.xla.gpu.routines.prefixes import Running, add_running
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim

_EMPTY = -1


def _list_positions(
    plan: PlanWriter,
    length: Dim,
    holds: Callable[[Number], Number],
    positions: Array,
    count: Array,
    ranks: Array | None = None,
) -> None:
    """`ranks` takes, where it holds, the place in the list."""
    dtype = dtypes.S32 if at_most(length, 2**31) < 2**31 else dtypes.S64

    def read(_: Number, i: Number, __: Number) -> Number:
        return holds(i).astype(dtype)

    def write(_: Number, i: Number, __: Number, is_listed: Number, so_far: Number) -> None:
        # The others fill the list with zeros from its end, which needs no total.
        rank = so_far.astype(dtypes.S64) - 1
        place = select(is_listed > 0, rank, number(length) - (i - rank))
        positions[place] = select(is_listed > 0, i, 0)
        if ranks:
            ranks[i] = rank

    def finish(_: Number, __: Number, total: Number) -> None:
        count[0] = total

    add_running(plan, Running(1, length, 1, dtype, read, write, finish))


@routine_plan.register
def _nonzero(x: hlo.Nonzero, module: Module) -> Plan:
    plan = PlanWriter(x, module)
    _list_positions(plan, x.operand.shape.size, plan.operands[0].__getitem__, *plan.results)
    return plan.finish()


@routine_plan.register
def _unique(x: hlo.Unique, module: Module) -> Plan:
    """A hash table keeps the first of equal rows. `numbers` holds each row's slot until the end."""
    plan, (count, columns) = PlanWriter(x, module), x.operand.shape.dims
    firsts, numbers, distinct = plan.results
    table, ranks = plan.scratch(dtypes.S64, 2 * count), plan.scratch(dtypes.S64, count)
    plan.fill(table, 2 * count, _EMPTY)
    plan.for_each(_enter_row, count, plan.operands[0], columns, table, 2 * count, numbers)
    is_first = functools.partial(_is_first, table, numbers)
    _list_positions(plan, count, is_first, firsts, distinct, ranks)
    plan.for_each(_number_row, count, table, ranks, numbers)
    return plan.finish()


@script
def _enter_row(
    row: Number, rows: Array, columns: Number, table: Array, capacity: Number, slots: Array
) -> None:
    code = const(0, dtypes.U64)
    for i in loop(row * columns, (row + 1) * columns):
        code = (code ^ widen(rows[i], rows.dtype).astype(dtypes.U64)) * 0x9E3779B97F4A7C15
        code = (code ^ code >> 32) * 0xD6E8FEB86659FD93
        code ^= code >> 32
    slot = (code % capacity).astype(dtypes.S64)
    while True:
        # A slot only ever passes to an equal row, so a stale value does no harm.
        other = table[slot]
        if other == _EMPTY:
            other = table.pointer.compare_and_swap(slot, _EMPTY, row)
        if other == _EMPTY:
            break
        if _are_equal(rows + row * columns, rows + other * columns, columns):
            if row < other:
                table.pointer.atomic("min", slot, row)
            break
        slot = select(slot + 1 < capacity, slot + 1, 0)
    slots[row] = slot


@script
def _are_equal(a: Array, b: Array, count: Number) -> Number:
    i = 0
    while i < count and widen(a[i], a.dtype) == widen(b[i], b.dtype):
        i += 1
    return i == count


def _is_first(table: Array, slots: Array, row: Number) -> Number:
    return table[slots[row]].eq(row)


def _number_row(row: Number, table: Array, ranks: Array, numbers: Array) -> None:
    numbers[row] = ranks[table[numbers[row]]]
