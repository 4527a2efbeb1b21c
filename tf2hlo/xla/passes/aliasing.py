"""Which instructions are other names for memory that exists already."""

from tf2hlo.xla.codegen.nests import results_of, updated_in_place
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Opaque

_RESHAPES = (hlo.Reshape, hlo.Refine, Opaque)
_TUPLING = (hlo.Tuple, hlo.GetTupleElement)


def is_alias(x: Instruction) -> bool:
    """Whether its elements are the first of its operand's, in the same order."""
    if isinstance(x, hlo.Slice):
        from_start = all(start == 0 for start in x.starts) and all(s == 1 for s in x.strides)
        return from_start and x.shape.dims[1:] == x.operand.shape.dims[1:]
    return isinstance(x, _RESHAPES)


def is_plumbing(x: Instruction) -> bool:
    return isinstance(x, _TUPLING) or is_alias(x)


def storage_of(x: Instruction) -> Instruction:
    while is_alias(x):
        x = x.operands[0]
    return x


def overwritten_arguments(x: Instruction) -> list[Instruction]:
    """The arguments that a fusion turns into its results, in the order of the results."""
    if not isinstance(x, hlo.Fusion):
        return []
    targets = updated_in_place(results_of(x.calls)[0])
    return [x.arguments[x.calls.parameters.index(target)] for target in targets]
