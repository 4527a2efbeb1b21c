"""Which parameters of the entry computation a value or its sizes are computed from."""

from typing import cast

from tf2hlo.expression.region import Region
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.op import XlaOp


def parameters_behind(op: XlaOp) -> set[Instruction]:
    regions = list(cast(Region, op.builder).enclosing())
    outside = {x: outer.instruction for r in regions for x, outer in r.captures.items()}
    definers: dict[Symbol, Instruction] = {}
    for region in regions:
        for x in region.instructions:
            is_entry = isinstance(x, hlo.Parameter) and region.outer is None
            definers.update(dict.fromkeys(x.shape.symbols if is_entry else x.defined_symbols, x))
    found, pending = {op.instruction}, [op.instruction]
    while pending:
        x = pending.pop()
        before = {*x.operands, *(definers[s] for s in x.used_symbols if s in definers)}
        if x in outside:
            before.add(outside[x])
        pending += before - found
        found |= before
    return {x for x in found if isinstance(x, hlo.Parameter)}
