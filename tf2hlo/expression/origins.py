"""What a value and its sizes are computed from."""

from typing import cast

import numpy as np

from tf2hlo.expression.errors import CompileError
from tf2hlo.expression.region import Region
from tf2hlo.xla.analysis.evaluator import InterpretedExecutable
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.errors import ExecutionError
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


def evaluate_if_closed(op: XlaOp) -> np.ndarray | None:
    """The value of an op that depends on constants alone, even through loops."""
    closed: dict[Instruction, None] = {}
    symbols: set[Symbol] = set()
    for x in op.builder.instructions:
        has_inputs = all(operand in closed for operand in x.operands) and x.used_symbols <= symbols
        if has_inputs and not isinstance(x, hlo.Parameter):
            closed[x] = None
            symbols.update(x.defined_symbols)
    if op.instruction not in closed:
        return None
    computation = Computation.of("constant", [], list(closed), op.instruction)
    try:
        return np.asarray(InterpretedExecutable(HloModule(computation.name, computation))())
    except ExecutionError as error:
        raise CompileError(str(error), error.code) from None
