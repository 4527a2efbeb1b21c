"""What fusion needs to know about each instruction."""

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.indices import deepest, estimate, stride_of
from tf2hlo.xla.codegen.nests import has_own_nests
from tf2hlo.xla.codegen.reader import has_element_rule
from tf2hlo.xla.codegen.reduction_rules import UNROLLED_REDUCTION, is_short
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import (
    CheckedConvolution,
    Opaque,
    PartialConvolution,
    PartialReduce,
    PhiloxElements,
    WindowChoice,
    WindowSpread,
)
from tf2hlo.xla.lib.philox import results_per_block

# An instruction in neither list is taken for costly element-wise work.
_VIEWS = (
    hlo.Broadcast,
    hlo.Reshape,
    hlo.Refine,
    Opaque,
    hlo.Transpose,
    hlo.Slice,
    hlo.Reverse,
    hlo.DynamicSlice,
)
_FREE = (*_VIEWS, hlo.Pad)
_COMMONEST = (hlo.Elementwise, *_VIEWS)
_REDUCTIONS = (
    hlo.Reduce,
    hlo.ReduceWindow,
    hlo.Dot,
    hlo.Convolution,
    CheckedConvolution,
    PartialConvolution,
    PartialReduce,
    WindowChoice,
    WindowSpread,
)
_CHEAP_OPCODES = {
    *("abs", "add", "and", "bitcast-convert", "compare", "convert", "maximum", "minimum"),
    *("multiply", "negate", "not", "or", "real", "imag", "select", "subtract", "xor"),
}
_MOST_REPEATED_OPS = 6
_CHEAP_REPEATS = 3.0
_LONG_SCAN = 256
_NO_CHAIN = 0, frozenset[Instruction]()


def is_computed(x: Instruction) -> bool:
    """Whether it runs inside a fused kernel."""
    if isinstance(x, _COMMONEST):
        return True
    if isinstance(x, hlo.Constant):
        return not x.shape.rank
    is_plumbing = isinstance(x, hlo.Tuple | hlo.GetTupleElement)
    return not is_plumbing and (has_element_rule(x) or has_own_nests(x))


def is_free(x: Instruction) -> bool:
    """Whether it is only index arithmetic."""
    return not x.operands or isinstance(x, _FREE)


def is_view(x: Instruction) -> bool:
    return isinstance(x, _VIEWS)


def is_cheap(x: Instruction) -> bool:
    return x.opcode in _CHEAP_OPCODES


def is_rematerializable(x: Instruction) -> bool:
    """Whether computing it again beats reading it, even where it is in memory."""
    return not x.operands or (isinstance(x, hlo.Broadcast) and not x.operand.shape.rank)


def fuses_into_packing(x: Instruction) -> bool:
    """Whether a tiled GEMM reads through it at no cost."""
    if not isinstance(x, hlo.Convert):
        return is_view(x)
    stored = x.operand.shape.dtype
    widens_integers = dtypes.is_integer(x.dtype) and dtypes.can_represent(x.dtype, stored)
    return widens_integers or dtypes.is_narrow_float(stored)


def shares_blocks(x: PhiloxElements, index: Dim) -> bool:
    """Whether the lanes of the innermost loop would take whole blocks of the stream."""
    if (variable := deepest((index,))) is None:
        return True
    start = dims.substitute(index, {variable: 0})
    return stride_of(index, variable) == 1 and start % results_per_block(x.dtype) == 0


def runs_on_scalars(x: Instruction) -> bool:
    """Whether it is a long scan along the last axis, whose loop has no lanes."""
    if not isinstance(x, hlo.Scan) or dims.product(x.shape.dims[x.dimension + 1 :]) != 1:
        return False
    return estimate(x.shape.size) >= _LONG_SCAN


def is_reduction(x: Instruction) -> bool:
    return isinstance(x, _REDUCTIONS)


def row_length(x: Instruction) -> int:
    """About how many elements go into each element of a reduction."""
    if isinstance(x, hlo.Dot | hlo.Convolution):
        return estimate(dims.product(contraction_of(x).depth))
    return estimate(x.operands[0].shape.size) // max(estimate(x.shape.size), 1)


def is_unrolled(x: Instruction) -> bool:
    if not isinstance(x, hlo.Reduce):
        return False
    return is_short([x.inputs[0].shape.dims[axis] for axis in x.dimensions], UNROLLED_REDUCTION)


def is_column_reduction(x: Instruction) -> bool:
    """Whether it wants the lanes of its result's last axis, unlike a reduction of rows."""
    if isinstance(x, hlo.Reduce):
        sizes = x.inputs[0].shape.dims
        last = max((axis for axis, size in enumerate(sizes) if size != 1), default=None)
        return last is not None and last not in x.dimensions and not is_unrolled(x)
    return True


def repeatable(computation: Computation) -> dict[Instruction, float]:
    """How often each cheap instruction may be computed in place of being stored.

    Those are a few simple operations on at most one large array that is in memory anyway.
    """
    users = computation.users()
    found: dict[Instruction, float] = {}
    # For each cheap or free instruction: its count of operations, and the large arrays under it.
    chains: dict[Instruction, tuple[int, frozenset[Instruction]]] = {}

    def chain_of(x: Instruction) -> tuple[int, frozenset[Instruction]]:
        if x in chains:
            return chains[x]
        in_memory = not is_computed(x) or has_own_nests(x) or len(users[x]) > 1
        return 0 if in_memory else _MOST_REPEATED_OPS, frozenset([x])

    for x in computation.instructions:
        if isinstance(x, hlo.Broadcast) or (not x.operands and is_computed(x)):
            chains[x] = _NO_CHAIN
        elif isinstance(x, _FREE):
            chains[x] = chain_of(x.operands[0])
        elif is_cheap(x):
            count, read = 1, _NO_CHAIN[1]
            for operations, arrays in map(chain_of, set(x.operands)):
                count, read = count + operations, read | arrays
            if count <= _MOST_REPEATED_OPS and len(read) <= 1:
                chains[x], found[x] = (count, read), _CHEAP_REPEATS
    return found
