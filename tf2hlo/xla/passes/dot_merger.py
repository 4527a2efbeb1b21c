"""Turns `x @ w + h @ u` into one dot, where joining the weights costs nothing on each run.

That is so if they are constants, or if they are a loop's invariants, as in a recurrent layer.
"""

from collections.abc import Container

import numpy as np

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.loop_state import unchanged_state
from tf2hlo.xla.passes.pipeline import computation_pass


@computation_pass("merge-dots")
def merge_dots(computation: Computation, options: CompilerOptions) -> Computation:
    return _merged(computation, ())


def _merged(computation: Computation, fixed: Container[Instruction]) -> Computation:
    """`fixed` are the arrays that every run of the computation gets alike."""
    users = computation.users()

    def is_mergeable(x: Instruction) -> bool:
        if (
            not isinstance(x, hlo.Dot)
            or len(users[x]) != 1
            or x.dtype not in (dtypes.F32, dtypes.F64)
        ):
            return False
        axes = x.lhs_contracting, x.rhs_contracting, x.lhs_batch, x.lhs.shape.rank, x.rhs.shape.rank
        alike = x.lhs.shape.dtype == x.rhs.shape.dtype == x.dtype
        if not (alike and axes == ((1,), (0,), (), 2, 2) and x.rhs.shape.is_static):
            return False
        # Joining the left operands must move less than the second result would.
        is_wide = estimate(x.rhs.shape.dims[0]) <= estimate(x.shape.dims[1])
        return is_wide and (isinstance(x.rhs, hlo.Constant) or x.rhs in fixed)

    new: dict[Instruction, Instruction] = {}
    ordered: list[Instruction] = []
    for x in computation.instructions:
        operands = [new[operand] for operand in x.operands]
        new[x] = x.with_operands(operands)
        if isinstance(x, hlo.While):
            body = _merged(x.body, unchanged_state(x))
            new[x] = x.rebuilt(operands, [x.condition, body])
        elif x.opcode == "add" and all(map(is_mergeable, x.operands)):
            lefts, rights = zip(*(dot.operands for dot in operands), strict=True)
            lhs, rhs = hlo.Concatenate(lefts, 1, source=x.source), _stacked(rights)
            merged = hlo.Dot(lhs, rhs, (1,), (0,), (), (), x.shape.dtype, source=operands[0].source)
            if merged.shape == x.shape:
                ordered += lhs, rhs
                new[x] = merged
        ordered.append(new[x])
    return Computation.of(computation.name, computation.parameters, ordered, new[computation.root])


def _stacked(weights: tuple[Instruction, ...]) -> Instruction:
    values = [x.value for x in weights if isinstance(x, hlo.Constant)]
    if len(values) == len(weights):
        return hlo.Constant(np.concatenate(values))
    return hlo.Concatenate(weights, 0)
