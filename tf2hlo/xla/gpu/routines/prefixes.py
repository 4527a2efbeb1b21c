"""Running combinations in parallel, in an order that is the same on every run.

A team of warps walks along a few neighbouring lines. Long lines are cut into segments, and a
launch before finds the total of each.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tf2hlo.xla.codegen.elementwise.expr import select
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import WARP
from tf2hlo.xla.gpu.codegen.threads import barrier, shuffle
from tf2hlo.xla.gpu.routines.arrays import Array, constant, number
from tf2hlo.xla.gpu.routines.plans import PlanWriter, at_most, fixed_power_of_two
from tf2hlo.xla.gpu.routines.teams import (
    Combine,
    grid_thread,
    lane_number,
    running_in_warp,
    warp_number,
)
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.options import options

_MOST_ITEMS = 8
_MOST_ITEM_BYTES = 64  # More would spill registers.
_MOST_WARPS = 8


@dataclass(frozen=True, eq=False)
class Running:
    """Along the middle axis of `[outer, length, inner]`. The functions take indices into that."""

    outer: Dim
    length: Dim
    inner: Dim
    dtype: DType
    read: Callable[..., Number]
    write: Callable[..., None]  # It also takes the element, and the combination up to and with it.
    finish: Callable[..., None] | None = None  # Takes `outer`, `inner` and a line's total.
    combine: Combine = operator.add
    neutral: Any = 0


class _Team(NamedTuple):
    width: int  # The lines that lie side by side in a warp.
    items: int  # The elements that a thread takes on each trip.
    warps: int

    @property
    def depth(self) -> int:
        return WARP // self.width

    @property
    def tile(self) -> int:
        return self.warps * self.items * self.depth


def add_running(plan: PlanWriter, x: Running) -> None:
    width = fixed_power_of_two(x.inner, 1, WARP)
    rounds = dims.maximum(dims.ceildiv(x.length, WARP // width), 1)
    items = at_most(rounds, min(_MOST_ITEMS, _MOST_ITEM_BYTES // x.dtype.itemsize))
    team = _Team(width, items, fixed_power_of_two(dims.ceildiv(rounds, items), 1, _MOST_WARPS))
    groups, tiles = x.outer * dims.ceildiv(x.inner, width), dims.ceildiv(x.length, team.tile)
    trips = dims.maximum(dims.ceildiv(tiles * groups, options().gpu_scan_teams), 2)
    segments = 1 if at_most(tiles, 5) < 5 else dims.maximum(dims.ceildiv(tiles, trips), 1)
    span = x.length if segments == 1 else trips * team.tile
    totals = None if segments == 1 else plan.scratch(x.dtype, groups * (segments - 1) * width)
    warps = team.warps if team.warps > 1 else _MOST_WARPS  # Lone warps share a block.
    for body, count in (_total_segments, segments - 1), (_scan_segments, segments):
        blocks = dims.ceildiv(groups * count * team.warps, warps)
        plan.launch(body, blocks, warps * WARP, x, team, totals, groups, count, span)


@script
def _total_segments(
    x: Running, team: _Team, totals: Array, groups: Number, segments: Number, span: Number
) -> None:
    task = grid_thread() // (team.warps * WARP)
    if task < groups * segments:
        outer, inner = _line_of(x, team, task // segments)
        start, inside = task % segments * span, min(inner, number(x.inner) - 1)
        total = constant(x.neutral, x.dtype)
        total = _walk(x, team, start, start + span, total, lambda i: x.read(outer, i, inside))
        if _leads(team):
            totals[task * team.width + lane_number()] = total


@script
def _scan_segments(
    x: Running, team: _Team, totals: Array | None, groups: Number, segments: Number, span: Number
) -> None:
    task = grid_thread() // (team.warps * WARP)
    if task < groups * segments:
        group, segment = task // segments, task % segments
        outer, inner = _line_of(x, team, group)
        total, inside = constant(x.neutral, x.dtype), min(inner, number(x.inner) - 1)
        if totals:
            own = totals + (group * (segments - 1) * team.width + lane_number() % team.width)
            total = _walk(x, team, 0, segment, total, lambda i: own[i * team.width])
        total = _walk(
            x,
            team,
            segment * span,
            min((segment + 1) * span, number(x.length)),
            total,
            lambda i: x.read(outer, i, inside),
            lambda i, *found: _when(inner == inside, x.write, outer, i, inner, *found),
        )
        if x.finish and _leads(team) & (segment == segments - 1) & (inner == inside):
            x.finish(outer, inner, total)


@script
def _when(condition: Number, act: Callable[..., None], *arguments: Number) -> None:
    if condition:
        act(*arguments)


@script
def _line_of(x: Running, team: _Team, group: Number) -> tuple[Number, Number]:
    across = number(dims.ceildiv(x.inner, team.width))
    return group // across, group % across * team.width + lane_number() % team.width


@script
def _leads(team: _Team) -> Number:
    """One thread does for each line."""
    return (warp_number() % team.warps == 0) & (lane_number() < team.width)


@script
def _walk(
    x: Running,
    team: _Team,
    start: Number,
    stop: Number,
    carried: Number,
    read: Callable[[Number], Number],
    write: Callable[..., None] | None = None,
) -> Number:
    """Gives `carried`, combined with all that it read."""
    neutral, warp = constant(x.neutral, x.dtype), warp_number() % team.warps
    column, row = lane_number() % team.width, lane_number() // team.width
    totals = Array.shared(x.dtype, team.warps * team.width)
    for first in loop(start, stop, team.tile):
        own = first + (warp * team.items * team.depth + row)
        steps = [own + item * team.depth for item in range(team.items)]
        # With no branch around them, all the loads are under way together.
        elements = [select(i < stop, read(min(i, stop - 1)), neutral) for i in steps]
        running, total = [], neutral
        for element in elements:
            total = x.combine(total, running_in_warp(element, x.combine, team.width))
            running.append(total)
            if team.depth > 1:
                total = shuffle(total, WARP - team.width + column)
        before = carried
        if team.warps == 1:
            carried = x.combine(carried, total)
        else:
            if row == 0:
                totals[warp * team.width + column] = total
            barrier()
            for other in range(team.warps):
                before = select(warp == other, carried, before)
                carried = x.combine(carried, totals[other * team.width + column])
            barrier()
        for i, element, so_far in zip(steps, elements, running, strict=True):
            if write and i < stop:
                write(i, element, x.combine(before, so_far))
    return carried
