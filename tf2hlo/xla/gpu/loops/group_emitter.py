"""Loops whose trips are dealt out to a group of threads, and the reductions made of them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.indices import Variable, compounds_in, unravel
from tf2hlo.xla.codegen.llvm import Module, Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop, reduction_loops
from tf2hlo.xla.codegen.script_values import Pointer, given, value_of, writing_with
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import MOST_SHARED_BYTES, WARP, KernelEmitter
from tf2hlo.xla.gpu.loops.schedule import trips_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import identity
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType

_SHARED_POOL_BYTES = MOST_SHARED_BYTES // 2


class Group(NamedTuple):
    """Its threads are `stride` apart. `item` counts the groups of a block."""

    size: int
    stride: int
    member: Value
    item: Value


class Share(NamedTuple):
    """A thread takes every `step`th vector of some loops, from `first` on."""

    loops: tuple[Loop, ...]
    lanes: int
    first: Value
    step: Dim
    most_unrolled: int

    @property
    def vectors(self) -> Dim:
        return trips_of(self.loops) // self.lanes

    @property
    def is_unrolled(self) -> bool:
        count, step = self.vectors, self.step
        if not (isinstance(count, int) and isinstance(step, int)):
            return False
        return count <= step * self.most_unrolled


def index_dtype_for(indices: Iterable[Dim]) -> DType:
    """Sums and products may wrap on the way, but what is divided or compared may not."""
    parts = (part for i in indices for part in (i, *(a for c in compounds_in(i) for a in c.args)))
    return dtypes.S32 if all(map(access.fits_32_bits, parts)) else dtypes.S64


class GroupEmitter(KernelEmitter):
    def __init__(self, module: Module, threads: int, index_dtype: DType) -> None:
        super().__init__(module, threads, index_dtype)
        self._pool_used = 0

    def register(self, name: str) -> Value:
        """The number of the `thread` or the `block`."""
        number = self.block if name == "block" else self.f.call("gpu.thread", dtypes.S32, 1)
        return self.f.int_cast(number, self.index_dtype)

    def multiply_add(self, a: Value | int, b: Value | int, c: Value | int) -> Value:
        return self.f.add(self.f.binary("mul", a, b), c)

    def digits(self, number: Value, *bases: int) -> list[Value]:
        """The lowest first, and then what is left."""
        found = []
        for base in bases:
            found.append(self.f.binary("urem", number, base))
            number = self.f.binary("udiv", number, base)
        return [*found, number]

    def place(self, loops: Sequence[Loop], position: Value, lanes: int = 1) -> None:
        """Enters loops at a position that counts through all their vectors."""
        counts = [loop.extent for loop in loops]
        counts[-1:] = [count // lanes for count in counts[-1:]]
        flat = Variable(None, trips_of(loops) // lanes)
        self.bind({flat: position})
        for loop, index in zip(loops, unravel(flat.dim, counts), strict=True):
            if loop is loops[-1] and lanes > 1:
                self.enter(loop, self.first_index(index * lanes), Lanes(loop.variable, lanes))
            else:
                self.enter(loop, self.first_index(index))

    def within(self, position: Value, count: Dim, exceeds: bool) -> tuple[Value, Value | None]:
        """The nearest position that exists, and whether this one does, if it `exceeds` at times."""
        if not exceeds:
            return position, None
        last = self.first_index(count - 1)
        return self.f.intrinsic("smin", position, last), self.f.compare("sle", position, last)

    def only_if(self, *conditions: Value | None) -> contextlib.AbstractContextManager[Any]:
        condition = self.f.all_of(conditions)
        return self.f.when(condition) if condition else contextlib.nullcontext()

    def store_all(self, stores: Sequence[access.Store], *conditions: Value | None) -> None:
        values = [self.value(store.value) for store in stores]
        with self.only_if(*conditions):
            for store, value in zip(stores, values, strict=True):
                self.store(store.address, value)

    def trips(self, share: Share) -> Iterator[Value | None]:
        """Enters each of a thread's trips, and gives the condition on which it exists.

        A trip that is written out remembers its values, so a row is loaded only once.
        """
        f, count, step = self.f, share.vectors, share.step
        if not share.is_unrolled:
            with f.loop(share.first, self.first_index(count), self.first_index(step)) as position:
                self.place(share.loops, position, share.lanes)
                yield None
            return
        assert isinstance(count, int) and isinstance(step, int)
        for start in range(0, count, step):
            known: dict[Hashable, Any] = f.blocks[-1].known.setdefault((share[:4], start), {})
            with f.block() as block:
                block.known = known
                if "exists" not in known:
                    position = f.add(share.first, start)
                    position, known["exists"] = self.within(position, count, start + step > count)
                    self.place(share.loops, position, share.lanes)
                yield known["exists"]

    # Reductions

    def reduce_together(
        self, reductions: list[Expr], group: Group, lanes: int, unrolled: int
    ) -> None:
        """Leaves the totals with every thread of the group. The whole block must get here."""
        f, loops = self.f, tuple(reduction_loops(*reductions))
        lanes = lanes if loops[-1].extent % lanes == 0 else 1
        inits = [self.value(x.args[0]) for x in reductions]
        neutral = [
            literal(identity(x.data.op, init.dtype)[()], init.dtype, lanes)
            for x, init in zip(reductions, inits, strict=True)
        ]
        neutral = self.in_lanes_of(reductions[0], neutral) if lanes == 1 else neutral
        share = Share(loops, lanes, group.member, group.size, unrolled)
        running = self.accumulators(reductions, neutral, dims.ceildiv(share.vectors, group.size))
        for exists in self.trips(share):
            self.accumulate(reductions, running, exists)
        ops, totals = [x.data.op for x in reductions], running.results()
        if lanes > 1:
            totals = list(map(self.combine_lanes, ops, totals))
        with writing_with(self):
            totals = self._combine_group(ops, totals, group)
        for x, init, total in zip(reductions, inits, totals, strict=True):
            f.blocks[-1].known[x] = [self.combine(x.data.op, init, total)]

    def _combine_group(self, ops: list[str], totals: list[Value], group: Group) -> list[Value]:
        in_warp = max(min(group.size, WARP // group.stride), 1)
        totals = [self._butterfly(*pair, in_warp, group) for pair in zip(ops, totals, strict=True)]
        if (parts := group.size // in_warp) == 1:
            return totals
        member, item, items = given(group.member), given(group.item), self.threads // group.size
        arrays = self.borrow([(total.dtype, parts * items * total.lanes) for total in totals])
        with self.f.when(value_of((member % in_warp).eq(0))):
            for array, total in zip(arrays, totals, strict=True):
                array[(member / in_warp * items + item) * total.lanes] = given(total)
        threads.barrier()
        readers, results = min(in_warp, parts), []
        for op, array, total in zip(ops, arrays, totals, strict=True):
            places = ((member % readers + p) * items + item for p in range(0, parts, readers))
            loaded = (value_of(array.load(place * total.lanes, total.lanes)) for place in places)
            total = functools.reduce(functools.partial(self.combine, op), loaded)
            results.append(self._butterfly(op, total, readers, group))
        return results

    def _butterfly(self, op: str, total: Value, count: int, group: Group) -> Value:
        while (count := count // 2) >= 1:
            other = threads.shuffle(given(total), threads.thread() ^ count * group.stride)
            total = self.combine(op, total, value_of(other))
        return total

    def borrow(self, wanted: Sequence[tuple[DType, int]]) -> list[Pointer]:
        """Shared arrays. They take the place of earlier ones only when those fill the pool."""
        sizes = [count * dtype.itemsize for dtype, count in wanted]
        if self._pool_used and self._pool_used + sum(sizes) > _SHARED_POOL_BYTES:
            threads.barrier()
            self._pool_used = 0
        most, self.shared_bytes = self.shared_bytes, self._pool_used
        arrays = [Pointer(self.shared(size), w[0]) for w, size in zip(wanted, sizes, strict=True)]
        self._pool_used, self.shared_bytes = self.shared_bytes, max(most, self.shared_bytes)
        return arrays
