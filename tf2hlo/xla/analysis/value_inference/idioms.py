"""Recognises division that rounds down, which HLO has to spell out in several instructions."""

from __future__ import annotations

from tf2hlo.xla.ir.instruction import Instruction


def floor_division(x: Instruction) -> tuple[str, Instruction, Instruction] | None:
    """The operation, the dividend and the divisor."""
    return None
