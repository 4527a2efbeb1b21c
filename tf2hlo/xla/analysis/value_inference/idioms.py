"""Recognises division that rounds down, which HLO has to spell out in several instructions."""

from __future__ import annotations

from typing import NamedTuple

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions import Binary, Broadcast, Compare, Constant, Convert, Select


class FloorDivision(NamedTuple):
    op: str
    dividend: Instruction
    divisor: Instruction
    allows_negative_divisor: bool


def floor_division(x: Instruction) -> FloorDivision | None:
    """Finds `q - rounded_up` and `select(rounded_up, r + b, r)`, from a truncating `q` or `r`."""
    match x:
        case Binary("subtract", Binary("divide", a, b) as quotient, Convert(rounded_up)):
            op = "floor-divide"
            remainder, is_general = _remainder_tested(rounded_up, b)
            is_match = _is(remainder, "subtract", a) and _is(
                remainder.operands[1], "multiply", quotient, b
            )
        case Select(rounded_up, raised, Binary("remainder", a, b) as truncated):
            op = "floor-remainder"
            remainder, is_general = _remainder_tested(rounded_up, b)
            is_match = remainder is truncated and _is(raised, "add", truncated, b)
        case _:
            return None
    is_match = is_match and remainder is not rounded_up and dtypes.is_signed(x.shape.dtype)
    return FloorDivision(op, a, b, is_general) if is_match else None


def _remainder_tested(test: Instruction, divisor: Instruction) -> tuple[Instruction, bool]:
    """The `r` of `r < 0`, or of the general `r != 0 and (r < 0) != (divisor < 0)`, else `test`."""
    match test:
        case Compare("LT", r, zero) if _is_zero(zero):
            return r, False
        case Binary(
            "and",
            Compare("NE", r, zero),
            Compare("NE", Compare("LT", again, second_zero), Compare("LT", b, third_zero)),
        ) if (again, b) == (r, divisor) and all(map(_is_zero, (zero, second_zero, third_zero))):
            return r, True
    return test, False


def _is(x: Instruction, opcode: str, *first_operands: Instruction) -> bool:
    return x.opcode == opcode and x.operands[: len(first_operands)] == first_operands


def _is_zero(x: Instruction) -> bool:
    x = x.operand if isinstance(x, Broadcast) else x
    return isinstance(x, Constant) and not x.value.any()
