"""What a value and its sizes are computed from."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from tf2hlo.expression.errors import CompileError
from tf2hlo.expression.region import Region
from tf2hlo.xla.analysis.evaluator.frame import Frame, Value
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.errors import ExecutionError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.limits import MAX_EVALUATED_ELEMENTS, require_within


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


class _SmallArrays(Frame):
    def evaluate(self, x: Instruction, operands: Sequence[Value]) -> Value:
        count = math.prod(self.sizes(x.shape.dims))
        if not isinstance(x, hlo.Constant):
            cause = "a value that must be known while compiling comes from an array of {} elements"
            require_within(MAX_EVALUATED_ELEMENTS, count, cause)
        return super().evaluate(x, operands)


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
        with np.errstate(all="ignore"):
            return np.array(_SmallArrays({}).call(computation))
    except ExecutionError as error:
        raise CompileError(str(error), error.code) from None
