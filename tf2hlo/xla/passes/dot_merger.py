"""Turns `x @ w + h @ u` into one dot, where joining the weights costs nothing on each run.

That is so if they are constants, or if they are a loop's invariants, as in a recurrent layer.
"""

from collections.abc import Container

import numpy as np

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.loop_state import unchanged_state
from tf2hlo.xla.passes.pipeline import computation_pass


@computation_pass("merge-dots")
def merge_dots(computation: Computation, options: CompilerOptions) -> Computation:
    replacements = _merged_sums(computation, ())
    for x in computation.instructions:
        if isinstance(x, hlo.While) and (inside := _merged_sums(x.body, unchanged_state(x))):
            body = replace_instructions(x.body, inside)
            replacements[x] = x.rebuilt(x.operands, [x.condition, body])
    return replace_instructions(computation, replacements)


def _merged_sums(
    computation: Computation, fixed: Container[Instruction]
) -> dict[Instruction, Instruction]:
    """`fixed` are the arrays that every run of the computation gets alike."""
    binary = (x for x in computation.instructions if isinstance(x, hlo.Binary) and x.op == "add")
    sums = [x for x in binary if isinstance(x.lhs, hlo.Dot) and isinstance(x.rhs, hlo.Dot)]
    users = computation.users() if sums else {}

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

    merged: dict[Instruction, Instruction] = {}
    for x in sums:
        if all(map(is_mergeable, x.operands)):
            lefts, rights = zip(*(dot.operands for dot in x.operands), strict=True)
            lhs, rhs = hlo.Concatenate(lefts, 1, source=x.source), _stacked(rights)
            dot = hlo.Dot(lhs, rhs, (1,), (0,), (), (), x.shape.dtype, source=x.lhs.source)
            if dot.shape == x.shape:
                merged[x] = dot
    return merged


def _stacked(weights: tuple[Instruction, ...]) -> Instruction:
    values = [x.value for x in weights if isinstance(x, hlo.Constant)]
    if len(values) == len(weights):
        return hlo.Constant(np.concatenate(values))
    return hlo.Concatenate(weights, 0)
