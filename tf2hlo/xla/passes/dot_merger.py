"""Turns `x @ w + h @ u` into one dot, where joining the weights costs nothing on each run.

That is so if they are constants, or if they are a loop's invariants, as in a recurrent layer.
A sum over a dot's batch, as in the gradient of weights that a batch shares, joins the dot too.
"""

from collections.abc import Container

import numpy as np

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.loop_state import unchanged_state
from tf2hlo.xla.passes.pipeline import computation_pass
from tf2hlo.xla.passes.simplify import is_zero


@computation_pass("merge-dots")
def merge_dots(computation: Computation, options: CompilerOptions) -> Computation:
    replacements = _merged_sums(computation, ()) | _summed_batches(computation)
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
            allows_tf32 = all(isinstance(y, hlo.Dot) and y.allows_tf32 for y in x.operands)
            dot = x.lhs.rebuilt([lhs, rhs], (), allows_tf32=allows_tf32)
            if dot.shape == x.shape:
                merged[x] = dot
    return merged


def _summed_batches(computation: Computation) -> dict[Instruction, Instruction]:
    sums = [x for x in computation.instructions if isinstance(x, hlo.Reduce)]
    pairs = [(x, x.inputs[0]) for x in sums if associative_op(x.to_apply) == "add"]
    dots = {x: dot for x, dot in pairs if isinstance(dot, hlo.Dot) and is_zero(x.inits[0])}
    users, merged = computation.users() if dots else {}, dict[Instruction, Instruction]()
    for x, dot in dots.items():
        batch = list(zip(dot.lhs_batch, dot.rhs_batch, strict=True))
        is_only_use = users[dot] == [x] and dot is not computation.root
        is_unrounded = dot.dtype in (dtypes.F32, dtypes.F64)
        if is_only_use and is_unrounded and all(axis < len(batch) for axis in x.dimensions):
            summed = [pair for axis, pair in enumerate(batch) if axis in x.dimensions]
            kept = [pair for pair in batch if pair not in summed]
            lhs, rhs = (tuple(pair[side] for pair in summed) for side in range(2))
            axes = (lhs + dot.lhs_contracting, rhs + dot.rhs_contracting)
            lhs, rhs = (tuple(pair[side] for pair in kept) for side in range(2))
            merged[x] = hlo.Dot(
                dot.lhs, dot.rhs, *axes, lhs, rhs, dot.dtype, dot.allows_tf32, source=dot.source
            )
    return merged


def _stacked(weights: tuple[Instruction, ...]) -> Instruction:
    values = [x.value for x in weights if isinstance(x, hlo.Constant)]
    if len(values) == len(weights):
        return hlo.Constant(np.concatenate(values))
    return hlo.Concatenate(weights, 0)
