"""A loop that works on one stage of shared memory while copies into the others are in flight."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tf2hlo.xla.codegen.llvm import Value
from tf2hlo.xla.gpu.codegen import threads
from tf2hlo.xla.gpu.gemm.operands import Operand
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Dim


class Stages(NamedTuple):
    memory: Value
    number: int
    byte_size: int  # Of each.


def pipelined(
    e: GroupEmitter,
    stages: Stages,
    trips: Dim,
    operands: Iterable[Operand],
    fetch: Callable[[Value, Value, bool], Iterable[Callable[[], None]]],
    work: Callable[[Value, Value], None],
) -> None:
    """Both callbacks take the trip and its stage. `fetch` is told whether the trip may be past the
    last, and gives what `Operand.fetch` does. A barrier has to follow before the stages are reused.
    """
    f, ahead, count = e.f, stages.number - 1, e.first_index(trips)
    is_deferred = any(x.is_deferred for x in operands)

    def stage_of(trip: Value) -> Value:
        start = f.binary("mul", f.binary("urem", trip, stages.number), stages.byte_size)
        return f.offset(stages.memory, dtypes.U8, start)

    def work_behind(trip: Value) -> None:
        threads.commit_copies()
        with f.when(f.compare("sge", trip, ahead)):
            work(earlier := f.add(trip, -ahead), stage_of(earlier))

    with f.when(f.compare("sgt", count, 0)):
        f.blocks[-1].is_hoist_barrier = True  # An empty operand has no element to read.
        with f.loop(e.first_index(0), f.add(count, ahead)) as trip:
            with f.when(f.compare("sge", trip, ahead)):
                threads.await_copies(ahead - 1)
                threads.barrier()
            if is_deferred:  # A branch around the loads would end the life of their registers.
                remaining = list(fetch(trip, stage_of(trip), True))
                work_behind(trip)
                for store in remaining:
                    store()
            else:
                with f.when(f.compare("slt", trip, count)):
                    list(fetch(trip, stage_of(trip), False))
                work_behind(trip)
        threads.await_copies(0)
