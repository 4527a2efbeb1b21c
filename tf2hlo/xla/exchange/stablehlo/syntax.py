"""A module as plain records, so that only `reading.py` touches MLIR."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

from tf2hlo.xla.ir.errors import Source
from tf2hlo.xla.ir.shape import Shape

TOKEN = Shape.tuple_of([])  # It only orders effects, and holds nothing.


@dataclasses.dataclass(eq=False)
class Value:
    """Each `?` in the shape is a symbol, which says nothing of which sizes are equal."""

    shape: Shape
    is_ranked: bool = True


@dataclasses.dataclass(eq=False)
class Operation:
    name: str
    operands: list[Value]
    results: list[Value]
    attributes: dict[str, Any]
    regions: list[Block]
    source: Source


@dataclasses.dataclass(eq=False)
class Block:
    """A function's body, or an operation's region."""

    arguments: list[Value]
    operations: list[Operation]
    results: list[Value]

    @functools.cached_property
    def captured(self) -> list[Value]:
        """What it uses of the blocks around it."""
        used = [x for op in self.operations for x in op.operands]
        used += [x for op in self.operations for inner in op.regions for x in inner.captured]
        own = {*self.arguments, *(x for op in self.operations for x in op.results)}
        return [x for x in dict.fromkeys(used + self.results) if x not in own]


@dataclasses.dataclass
class Module:
    name: str
    attributes: dict[str, Any]
    functions: dict[str, Block]
