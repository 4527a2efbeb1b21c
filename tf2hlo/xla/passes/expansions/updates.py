"""Updates in the form that can run in place."""

from tf2hlo.xla.codegen.nests import updated_in_place
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Append, Snapshot
from tf2hlo.xla.passes.aliasing import storage_of
from tf2hlo.xla.passes.expand import EXPANSIONS


@EXPANSIONS(hlo.DynamicUpdateSlice)
def append_without_padding(x: hlo.DynamicUpdateSlice) -> Instruction | None:
    """A push onto a list adds rows of zeros, and then overwrites them."""
    match x.operand, x.starts:
        case hlo.Pad(operand=rows) as pad, (hlo.SizeValue(size=start, dtype=dtypes.S64), *_):
            length, *row = rows.shape.dims
            fills_padding = start == length and x.update.shape.dims == (pad.padding[0].high, *row)
            if updated_in_place(pad) and fills_padding:
                return Append(rows, x.update)
    return None


@EXPANSIONS(hlo.Scatter, hlo.DynamicUpdateSlice, hlo.Pad, Append)
def separate_from_target(x: Instruction) -> Instruction | None:
    """No other operand may be the memory that is being overwritten."""
    targets = [storage_of(target) for target in updated_in_place(x)]
    operands = [
        Snapshot(operand, number) if storage_of(operand) in targets[:number] else operand
        for number, operand in enumerate(x.operands)
    ]
    return None if operands == list(x.operands) else x.with_operands(operands)
