"""Keeps weights as they are stored, up to the loads of the product that reads them."""

from collections.abc import Callable

from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import BitFields, Opaque
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.pipeline import computation_pass

_MOST_STEPS = 48
_SMALL_SHARE = 16  # Of the weights' elements. Scales and indices are no more.
_CHEAP_ENOUGH = ("divide", "shift-left", "shift-right-arithmetic", "shift-right-logical")


def _bytes(x: Instruction) -> int:
    return estimate(x.shape.byte_size)


def _are_far_fewer(stored_bytes: int, operand: Instruction) -> bool:
    return 4 * stored_bytes <= 3 * _bytes(operand)


def _steps_to(
    operand: Instruction, is_step: Callable[[Instruction], bool]
) -> tuple[list[Instruction], list[Instruction]]:
    """The steps that end in a product's operand, and the arrays that they start from."""
    steps: dict[Instruction, None] = {}
    leaves: dict[Instruction, None] = {}
    stack = [operand]
    while stack:
        if (x := stack.pop()) not in steps and x not in leaves:
            if len(steps) < _MOST_STEPS and is_step(x):
                steps[x] = None
                stack += x.operands
            else:
                leaves[x] = None
    return list(steps), list(leaves)


def _widening(operand: Instruction) -> list[Instruction]:
    """The cheap steps that make an operand of arrays which have far fewer bytes."""
    least = estimate(operand.shape.size) // _SMALL_SHARE

    def is_step(x: Instruction) -> bool:
        is_cheap = costs.is_cheap(x) or x.opcode in _CHEAP_ENOUGH
        is_cheap = is_cheap or isinstance(x, BitFields | hlo.Gather)
        return costs.is_view(x) or (is_cheap and estimate(x.shape.size) > least)

    steps, leaves = _steps_to(operand, is_step)
    # A gather from a larger table reads no more than it gives.
    read = sum(
        min(_bytes(x), estimate(operand.shape.size) * x.shape.dtype.itemsize) for x in leaves
    )
    return steps if _are_far_fewer(read, operand) else []


def is_turned(operand: Instruction) -> bool:
    """Whether a transpose lies between a product's operand and what it reads."""
    steps = _widening(operand) or _steps_to(operand, costs.is_view)[0]
    return hlo.Transpose in map(type, steps)


def widened_in_loads(
    computation: Computation, is_tiled: Callable[[Instruction], bool]
) -> set[Instruction]:
    """Casts, unpacking, scales and the like, which cost a product less than their results would."""
    products = filter(is_tiled, computation.instructions)
    return {step for x in products for step in _widening(x.operands[1])}


def read_in_place(
    computation: Computation, is_tiled: Callable[[Instruction], bool]
) -> set[Instruction]:
    """Those, and the views of large weights. A loop that hoisted them would hold a second copy."""
    found = widened_in_loads(computation, is_tiled)
    for x in filter(is_tiled, computation.instructions):
        if _bytes(x.operands[1]) >= options().single_copy_bytes:
            found.update(_steps_to(x.operands[1], costs.is_view)[0])
    return found


@computation_pass("keep-weights")
def keep_weights(computation: Computation, options: CompilerOptions) -> Computation:
    """Hides the constants that folding would widen or copy on their way to a product."""
    fixed: set[Instruction] = set()
    for x in computation.instructions:
        if isinstance(x, hlo.Constant) or (x.operands and fixed.issuperset(x.operands)):
            fixed.add(x)
    kept: dict[Instruction, None] = {}
    for x in computation.instructions:
        if isinstance(x, DotOrConvolution) and x.rhs in fixed:
            steps, leaves = _steps_to(x.rhs, lambda y: bool(y.operands))
            if not (isinstance(stored := max(leaves, key=_bytes), hlo.Constant) and steps):
                continue
            widens = _are_far_fewer(_bytes(stored), x.rhs)
            turns = all(map(costs.is_view, steps)) and hlo.Transpose in map(type, steps)
            if (widens and stored.value.size >= options.streamed_elements) or (
                turns and _bytes(stored) >= options.single_copy_bytes
            ):
                kept[stored] = None
    return replace_instructions(computation, {x: Opaque(x.copy(), source=x.source) for x in kept})
