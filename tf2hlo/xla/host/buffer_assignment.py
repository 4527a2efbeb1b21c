"""Buffer assignment: where each array of a computation lives, and until when."""

from __future__ import annotations

import enum
import itertools
import math
from dataclasses import dataclass
from typing import TypeAlias

from tf2hlo.xla.host.steps import Place
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.aliasing import is_plumbing, overwritten_arguments
from tf2hlo.xla.passes.rewrite import CONTROL_FLOW


class Kind(enum.Enum):
    BORROWED = enum.auto()  # An argument or a constant.
    ARENA = enum.auto()  # At an offset that is planned ahead.
    COUNTED = enum.auto()  # Allocated by the run, and freed with its last reference.
    DONATED = enum.auto()  # An argument, or a loop's state, that a result overwrites.
    FRAME = enum.auto()  # In a cell of its own, and copied where others would be counted.


@dataclass(eq=False)
class Storage:
    shape: Shape
    kind: Kind
    place: Place = Place(-1)  # noqa: RUF009
    last_use: float = -1  # The position of an instruction; infinite if the computation returns it.


Arrays: TypeAlias = list[Storage]  # Depth first through tuples.


def assign_buffers(computation: Computation, given: list[Arrays]) -> dict[Instruction, Arrays]:
    """Arrays of a fixed size go in the arena, unless they leave the computation or are updated."""
    arrays = dict(zip(computation.parameters, given, strict=True))
    leaving: Arrays = []
    starts: dict[Instruction, list[int]] = {}  # Of a tuple's elements, among its arrays.
    for position, x in enumerate(computation.instructions):
        if isinstance(x, hlo.GetTupleElement):
            if x.operand not in starts:
                counts = (len(list(e.leaves())) for e in x.operand.shape.elements or ())
                starts[x.operand] = [0, *itertools.accumulate(counts)]
            arrays[x] = arrays[x.operand][slice(*starts[x.operand][x.index : x.index + 2])]
            continue
        read = [storage for operand in x.operands for storage in arrays[operand]]
        if is_plumbing(x):
            arrays[x] = read
        elif x not in arrays:
            is_control = isinstance(x, CONTROL_FLOW)
            updated = [arrays[argument][0] for argument in overwritten_arguments(x)]
            arrays[x] = [Storage(leaf, Kind.ARENA, last_use=position) for leaf in x.shape.leaves()]
            for storage in arrays[x]:
                if isinstance(x, hlo.Constant):
                    storage.kind = Kind.BORROWED
                elif is_control or updated or not storage.shape.is_static:
                    storage.kind = Kind.COUNTED
            leaving += read if is_control else updated
            for storage in read:
                storage.last_use = max(storage.last_use, position)
    for storage in arrays[computation.root]:
        storage.last_use = math.inf
    for storage in leaving + arrays[computation.root]:
        if storage.kind is Kind.ARENA:
            storage.kind = Kind.COUNTED
    return arrays
