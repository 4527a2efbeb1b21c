"""What the analysis may take for granted about run-time sizes."""

from __future__ import annotations

from collections.abc import Container, Sequence

from tf2hlo.xla.analysis.value_inference.facts import Facts, whole_range
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction

Path = tuple[int, ...]  # Leads through nested tuples to an array.


class Premises:
    """Only what size checks enforce. A subclass may add checks, and so assume more."""

    def __init__(self, checked: Container[Dim]) -> None:
        self.checked = checked

    def is_at_most_highest(self, x: Instruction, size: Dim) -> bool:
        """Whether a size is not too large for the element type of `x`."""
        return whole_range(x.shape.dtype)[1] - size in self.checked

    def is_at_least_lowest(self, x: Instruction, size: Dim) -> bool:
        return size - whole_range(x.shape.dtype)[0] in self.checked

    def is_positive(self, x: Instruction, divisor: Dim) -> bool:
        return divisor - 1 in self.checked

    def complete(self, x: Instruction, path: Path, facts: Facts, given: Sequence[Facts]) -> Facts:
        """Sees each result in the outermost computation, and what it was computed from."""
        return facts
