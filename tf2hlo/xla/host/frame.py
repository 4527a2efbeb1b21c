"""The places of a loop's small arrays, which pass through its branches and trips by value."""

from __future__ import annotations

from typing import Self

from tf2hlo.xla.host.buffer_assignment import Kind, Storage
from tf2hlo.xla.host.steps import Place
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import options

_ALIGNMENT = 64


class Cell(int):
    """An offset in a frame. No other array has it, so machine code may keep it in registers."""

    size: int

    @classmethod
    def at(cls, offset: int, size: int) -> Self:
        cell = cls(offset)
        cell.size = size
        return cell


class Frame:
    def __init__(self, slot: int) -> None:
        self.slot, self.size = slot, 0

    @staticmethod
    def takes(shape: Shape, kind: Kind = Kind.COUNTED) -> bool:
        """A temporary that is too large for registers gains more from the arena's reuse."""
        limits = {Kind.COUNTED: options().copied_state_bytes, Kind.ARENA: options().register_bytes}
        return isinstance(size := shape.byte_size, int) and size <= limits.get(kind, -1)

    def holds(self, storage: Storage) -> bool:
        return storage.place.slot == self.slot

    def new_place(self, shape: Shape) -> Place:
        size = shape.byte_size
        assert isinstance(size, int)
        start = self.size + -self.size % min(1 << max(size - 1, 0).bit_length(), _ALIGNMENT)
        self.size = start + max(size, 1)
        return Place(self.slot, Cell.at(start, size))
