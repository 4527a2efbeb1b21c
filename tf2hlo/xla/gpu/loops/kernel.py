"""Kernels that are plain loop nests: element-wise work, reductions, windows and updates."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tf2hlo.xla.codegen import loop_analysis
from tf2hlo.xla.codegen.access import Nest
from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import variables_of
from tf2hlo.xla.codegen.llvm import Module, Value
from tf2hlo.xla.codegen.nests import dims_of, has_own_nests, nests_of, results_of
from tf2hlo.xla.codegen.short_axes import short_last_axis, unrolled_nest
from tf2hlo.xla.gpu.codegen.kernel import Launch, Plan
from tf2hlo.xla.gpu.loops.group_emitter import Group, GroupEmitter, Share, index_dtype_for
from tf2hlo.xla.gpu.loops.schedule import NestShape, schedule_of, trips_of
from tf2hlo.xla.gpu.loops.transposes import TiledNest
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.host.kernel import sharable_buffers
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options

_MOST_UNROLLED_OPS = 800
_MOST_UNROLLED_TRIPS = 8
_MOST_WRITTEN_OUT = 6000  # Expressions, in all the lanes of all the trips.
Siblings = dict[Expr, list[Expr]]


def loop_plan(kernel: Computation, module: Module, target: Target) -> Plan:
    nests = _nests(kernel)
    plans = [plan_nest(nest, target) for nest in nests]
    is_plain = not has_own_nests(results_of(kernel)[0]) and plans[0].reads_before_storing
    shares = sharable_buffers(nests[0].stores, len(kernel.parameters)) if is_plain else frozenset()
    return Plan(launches_of(plans, module), may_share=shares)


def _nests(kernel: Computation) -> list[Nest]:
    """A short last loop is written out around reductions, which then share their work."""
    nests, first = nests_of(kernel), results_of(kernel)[0]
    if has_own_nests(first) or not (axis := short_last_axis(dims_of(first))):
        return nests
    body = post_order(nests[0].roots())
    pays = loop_analysis.reductions_in(body) and not loop_analysis.loops_of(nests[0])[-1].merged
    fits = axis[1] * len(body) <= _MOST_UNROLLED_OPS
    return [unrolled_nest(kernel, *axis)] if pays and fits else nests


def plan_nest(nest: Nest, target: Target) -> GroupedNest | TiledNest:
    shape = NestShape(nest)
    return TiledNest.of(shape, target) or GroupedNest(shape, target)


def launches_of(plans: Sequence[GroupedNest | TiledNest], module: Module) -> tuple[Launch, ...]:
    """Nests that need nothing of each other take ranges of one kernel's blocks."""
    plans = [plan for plan in plans if plan.blocks(plan.threads) != 0]
    starts = range(0, len(plans), options().gpu_kernel_nests)
    return tuple(
        _launch(plans[start : start + options().gpu_kernel_nests], module) for start in starts
    )


def _launch(plans: Sequence[GroupedNest | TiledNest], module: Module) -> Launch:
    threads = max(plan.threads for plan in plans)
    ends = list(itertools.accumulate((p.blocks(threads) for p in plans), lambda a, b: a + b))
    indices = [i for plan in plans for i in plan.shape.nest.indices()]
    indices += [trips_of(plan.shape.outer + plan.shape.inner) for plan in plans]
    indices += [
        trips_of(loop_analysis.reduction_loops(x)) for plan in plans for x in plan.shape.reductions
    ]
    e = GroupEmitter(module, threads, index_dtype_for([*indices, ends[-1] * threads]))
    f, block = e.f, e.register("block")
    for plan, start, end in zip(plans, [0, *ends], ends, strict=False):
        own = f.binary("sub", block, e.first_index(start))
        is_own = f.compare("ult", own, e.first_index(end - start)) if len(plans) > 1 else None
        with e.only_if(is_own), f.block() as scope:
            scope.is_hoist_barrier = True
            plan.emit(e, own)
    return e.finish("loop", ends[-1])


class GroupedNest:
    def __init__(self, shape: NestShape, target: Target) -> None:
        self.shape, self.schedule = shape, (s := schedule_of(shape, target))
        self.threads = s.threads
        self._item_lanes, self._row_lanes = (s.lanes, 1) if s.across else (1, s.lanes)
        self._items = trips_of(shape.outer) // self._item_lanes * s.copies
        affordable = _MOST_WRITTEN_OUT // (len(shape.body) * s.lanes)
        self._unrolled = max(min(affordable, _MOST_UNROLLED_TRIPS), 1)
        # Only a shared reduction makes the group wait for each other's loads.
        self.reads_before_storing = s.copies == 1 and (
            s.group == 1 or shape.shared == shape.of_items
        )

    def blocks(self, threads: int) -> Dim:
        s, has_work = self.schedule, dims.clamp(0, trips_of(self.shape.inner), 1)
        return dims.ceildiv(self._items, threads // s.group * s.repeats) * has_work

    def emit(self, e: GroupEmitter, block: Value) -> None:
        f, s, thread = e.f, self.schedule, e.register("thread")
        items = e.threads // s.group
        divisor = items if s.across else s.group
        high, low = f.binary("udiv", thread, divisor), f.binary("urem", thread, divisor)
        group = Group(s.group, items, high, low) if s.across else Group(s.group, 1, low, high)
        if s.group == 1:
            group = Group(1, 1, e.first_index(0), thread)
        first = e.multiply_add(block, items * s.repeats, group.item)
        exceeds = self._items % (items * s.repeats) != 0
        if s.repeats > 1:
            places = [f.add(first, items * repeat) for repeat in range(s.repeats)]
            self._emit_repeats(e, [e.within(place, self._items, exceeds) for place in places])
            return
        position, exists = e.within(first, self._items, exceeds)
        rank = group.member
        if s.copies != 1:
            copies = e.first_index(s.copies)
            rank = e.multiply_add(f.binary("urem", position, copies), s.group, rank)
            position = f.binary("udiv", position, copies)
        e.place(self.shape.outer, position, self._item_lanes)
        if self.shape.nest.serial:
            with e.only_if(exists), e.scalar_loops(self.shape.inner):
                e.store_all(self.shape.nest.stores)
            return
        self._emit_reductions(e, group)
        self._emit_results(e, rank, exists)

    def _emit_repeats(self, e: GroupEmitter, places: list[tuple[Value, Value | None]]) -> None:
        scopes = []
        for position, _ in places:
            with e.f.block() as block:
                e.place(self.shape.outer, position, self._item_lanes)
                for root in self.shape.roots:
                    e.value(root)
            scopes.append(block.known)
        for known, (_, exists) in zip(scopes, places, strict=True):
            with e.f.block() as block:
                block.known = known
                e.store_all(self.shape.nest.stores, exists)

    def _emit_reductions(self, e: GroupEmitter, group: Group) -> None:
        siblings = loop_analysis.sibling_reductions(self.shape.roots)
        for reduction in self.shape.of_items:
            self._emit_reduction(e, reduction, siblings, group)

    def _emit_reduction(
        self, e: GroupEmitter, reduction: Expr, siblings: Siblings, group: Group
    ) -> None:
        if e.is_ready(reduction):
            return
        together = [x for x in siblings.get(reduction, [reduction]) if not e.is_ready(x)]
        arguments = [argument for x in together for argument in x.args]
        for needed in post_order(arguments, e.is_ready):
            if needed in self.shape.of_items:
                self._emit_reduction(e, needed, siblings, group)
        if reduction.data.op:
            e.reduce_together(together, group, self._row_lanes, self._unrolled)
        else:
            e.value(reduction)

    def _emit_results(self, e: GroupEmitter, rank: Value, exists: Value | None) -> None:
        s, loops, stores = self.schedule, tuple(self.shape.inner), self.shape.nest.stores
        own = {loop.variable for loop in loops}
        inner = [store for store in stores if own & variables_of(store.address.offset)]
        leads = e.f.compare("eq", rank, 0) if s.group * s.copies != 1 else None
        if loops:
            lanes = self._row_lanes if loops[-1].extent % self._row_lanes == 0 else 1
            share = Share(loops, lanes, rank, s.group * s.copies, self._unrolled)
            for _ in e.trips(share) if share.is_unrolled else ():  # No load waits for a store.
                for store in inner:
                    e.value(store.value)
            for trip_exists in e.trips(share):
                e.store_all(inner, exists, trip_exists)
        e.store_all([store for store in stores if store not in inner], exists, leads)
