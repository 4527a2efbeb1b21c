"""A nest that reads across the rows of an array goes tile by tile, through shared memory."""

from __future__ import annotations

from collections.abc import Iterator

from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.indices import Variable, estimate, stride_of
from tf2hlo.xla.codegen.llvm import Value
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.codegen.script_values import given, value_of, writing_with
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.codegen.kernel import WARP
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter
from tf2hlo.xla.gpu.loops.schedule import NestShape, generous, trips_of
from tf2hlo.xla.gpu.runtime.device import Target
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options

_THREADS = 128
_SIDE = WARP
_PITCH = _SIDE + 1  # A column then lies in every bank.
_SHORTEST_SIDE = 12
_MOST_TILES = 3
_LARGEST_BODY = 200


class TiledNest:
    reads_before_storing = True

    def __init__(self, shape: NestShape, read_loop: Loop, loads: list[Expr], count: int) -> None:
        self.threads = count
        self.shape, self._loads, self._sides = shape, loads, (read_loop, shape.outer[-1])
        counts = (dims.ceildiv(loop.extent, _SIDE) for loop in self._sides)
        self._tiles = [Loop(Variable(None, count), count) for count in counts]
        self._others = [loop for loop in shape.outer if loop not in self._sides]

    @staticmethod
    def of(shape: NestShape, target: Target) -> TiledNest | None:
        is_plain = not (shape.reductions or shape.nest.serial) and len(shape.body) <= _LARGEST_BODY
        if (
            not (is_plain and shape.outer)
            or generous(trips_of(shape.outer)) < options().gpu_tiled_transpose_elements
        ):
            return None
        *others, last = shape.outer
        loads = [x for x in shape.body if x.op == "load" and not x.args]
        crosswise = [x for x in loads if stride_of(x.data.offset, last.variable) not in (0, 1, -1)]
        for loop in reversed(others):
            found = [x for x in crosswise if stride_of(x.data.offset, loop.variable) in (1, -1)]
            if found and min(estimate(loop.extent), estimate(last.extent)) >= _SHORTEST_SIDE:
                return TiledNest(shape, loop, found[:_MOST_TILES], target.threads or _THREADS)
        return None

    def blocks(self, threads: int) -> Dim:
        return trips_of(self._others + self._tiles)

    def emit(self, e: GroupEmitter, block: Value) -> None:
        e.place(self._others + self._tiles, block)
        with writing_with(e):
            tiles = e.borrow([(x.dtype, _SIDE * _PITCH) for x in self._loads])
            loaded = [(at, list(map(e.value, self._loads))) for at, _ in self._cells(e, True)]
            for place, values in loaded:
                for tile, value in zip(tiles, values, strict=True):
                    tile[given(place)] = given(value)
            threads.barrier()
            for place, exists in self._cells(e, False):
                pairs = zip(self._loads, tiles, strict=True)
                e.bind({x: value_of(tile[given(place)]) for x, tile in pairs})
                e.store_all(self.shape.nest.stores, exists)

    def _cells(self, e: GroupEmitter, is_reading: bool) -> Iterator[tuple[Value, Value | None]]:
        """Enters each element of a thread. Gives its place in a tile, and whether it exists."""
        f, thread = e.f, e.register("thread")
        lane, warp = f.binary("urem", thread, WARP), f.binary("udiv", thread, WARP)
        for line in range(0, _SIDE, e.threads // WARP):
            cell, conditions = (lane, f.add(warp, line))[:: 1 if is_reading else -1], []
            with f.block():
                for loop, tile, inside in zip(self._sides, self._tiles, cell, strict=True):
                    position = e.multiply_add(e.find(tile.variable), _SIDE, inside)
                    position, exists = e.within(position, loop.extent, loop.extent % _SIDE != 0)
                    e.enter(loop, position)
                    conditions.append(exists)
                yield e.multiply_add(cell[0], _PITCH, cell[1]), f.all_of(conditions)
