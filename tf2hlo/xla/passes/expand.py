"""Spells out the instructions that no backend runs directly."""

from collections.abc import Callable
from typing import TypeVar

from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.rewrite import Rules

EXPANSIONS = Rules()
CPU_EXPANSIONS = Rules()  # For caches and vector registers.
Expansion = TypeVar("Expansion", bound=Callable[..., XlaOp | None])


def expansion(
    *records: type[Instruction], rules: Rules = EXPANSIONS
) -> Callable[[Expansion], Expansion]:
    """Registers `expand(builder, instruction, *operands)`, which may decline with None."""

    def register(expand: Expansion) -> Expansion:
        @rules(*records)
        def rule(x: Instruction) -> Computation | None:
            b = XlaBuilder(x.opcode)
            b.source = x.source
            result = expand(b, x, *(b.parameter(i, y.shape) for i, y in enumerate(x.operands)))
            if result is None:
                return None
            # The checks for the original instruction cover its expansion.
            b.instructions = [y for y in b.instructions if y.opcode != "check-size"]
            return b.build(result)

        return expand

    return register
