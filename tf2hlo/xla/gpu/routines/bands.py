"""How a block runs the QR iterations.

One thread sweeps along the band and notes its rotations. All then apply them, each to its own
elements.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tf2hlo.xla.codegen.elementwise.expr import select
from tf2hlo.xla.codegen.routines.bands import Rotation, Team
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.threads import barrier, thread
from tf2hlo.xla.gpu.routines.arrays import Array
from tf2hlo.xla.gpu.routines.matrices import Matrix
from tf2hlo.xla.gpu.routines.teams import across_block, by_thread, larger
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import S64

NOTES = 4  # Doubles for each rotation: its cosine and sine, and the two vectors.


class Basis(NamedTuple):
    vectors: Matrix
    length: Number
    notes: Array  # The count of rotations, then each of them.

    @script
    def turn(self, rotation: Rotation, i: Number, j: Number) -> None:
        note = self.notes + (1 + NOTES * self.notes[0].astype(S64))
        note[0], note[1], note[2], note[3] = rotation.c, rotation.s, i, j
        self.notes[0] += 1


@script
def _apply_notes(basis: Basis) -> None:
    vectors, part = basis.vectors, dtypes.real_of(basis.vectors.array.dtype)
    for place in by_thread(0, basis.length):
        for step in loop(basis.notes[0].astype(S64)):
            note = basis.notes + (1 + NOTES * step)
            rotation = Rotation(note[0].astype(part), note[1].astype(part), None)
            i, j = note[2].astype(S64), note[3].astype(S64)
            vectors[i, place], vectors[j, place] = rotation.turn(
                vectors[i, place], vectors[j, place]
            )


class BlockTeam(Team):
    def share(self, start: Number, stop: Number) -> loop:
        return by_thread(start, stop)

    def largest(self, x: Number) -> Number:
        return across_block(x, larger)

    @script
    def after_last(self, stop: Number, holds: Callable[[Number], Number]) -> Number:
        barrier()
        found: Number = 0
        for i in by_thread(0, stop):
            found = select(holds(i), i + 1, found)
        return self.largest(found)

    @script
    def alone(self, sweep: Callable[[], None], bases: Sequence[Any]) -> None:
        if thread() == 0:
            for basis in bases:
                basis.notes[0] = 0
            sweep()
        barrier()
        for basis in bases:
            _apply_notes(basis)
