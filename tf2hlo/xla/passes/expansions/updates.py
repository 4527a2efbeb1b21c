"""Updates in the form that can run in place."""

from tf2hlo.xla.codegen.nests import updated_in_place
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Snapshot
from tf2hlo.xla.passes.aliasing import storage_of
from tf2hlo.xla.passes.expand import EXPANSIONS


@EXPANSIONS(hlo.Scatter, hlo.DynamicUpdateSlice, hlo.Pad)
def separate_from_target(x: Instruction) -> Instruction | None:
    """No other operand may be the memory that is being overwritten."""
    targets = [storage_of(target) for target in updated_in_place(x)]
    operands = [
        Snapshot(operand, number) if storage_of(operand) in targets[:number] else operand
        for number, operand in enumerate(x.operands)
    ]
    return None if operands == list(x.operands) else x.with_operands(operands)
