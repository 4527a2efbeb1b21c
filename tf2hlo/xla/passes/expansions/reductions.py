"""Reductions in the forms that vectorise and thread well."""

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import PartialReduce, WindowChoice, WindowSpread
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.lib.arithmetic import widen
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.expand import CPU_EXPANSIONS, EXPANSIONS, expansion

_FEWEST_ROWS_IN_BLOCK = 16
_ENOUGH_ROWS = 8


@EXPANSIONS(hlo.SelectAndScatter)
def choose_then_spread(x: hlo.SelectAndScatter) -> Instruction:
    """Each result element then looks for its windows, so no two threads write to one place."""
    choices = WindowChoice(x.operand, x.window, x.select)
    return WindowSpread(choices, x.values, x.init, x.window, x.shape.dims, x.scatter)


@expansion(hlo.ReduceWindow)
def scan_growing_windows(b: XlaBuilder, x: hlo.ReduceWindow, *operands: XlaOp) -> XlaOp | None:
    """XLA and JAX write a running total as windows that are as long as the axis."""
    op = associative_op(x.to_apply)
    axes = [axis for axis, w in enumerate(x.window) if w != hlo.WindowDim()]
    if op is None or len(axes) != 1:
        return None
    (array, init), (axis,) = map(widen, operands), axes
    n, window = array.dims[axis], x.window[axis]
    if window not in (hlo.WindowDim(n, 1, n - 1, 0), hlo.WindowDim(n, 1, 0, n - 1)):
        return None
    totals = b.binary(op, init, b.scan(array, op, axis, reverse=window.padding_high != 0))
    return b.refine(totals.astype(x.shape.dtype), x.shape.dims)


@CPU_EXPANSIONS(hlo.Reduce)
def reduce_in_blocks(x: hlo.Reduce) -> Instruction | None:
    """Blocks give threads work, keep column sums in the cache, and add more accurately."""
    op, operand = associative_op(x.to_apply), x.inputs[0]
    sizes = operand.shape.dims
    axes = [axis for axis in sorted(x.dimensions) if sizes[axis] != 1]
    if op is None or not axes or isinstance(operand, PartialReduce):
        return None
    if dtypes.is_narrow_float(x.shape.dtype) and op in ("add", "multiply"):
        return None
    first = axes[0]
    outer, inner = (estimate(dims.product(part)) for part in (sizes[:first], sizes[first + 1 :]))
    rows = estimate(dims.product(sizes[axis] for axis in axes[1:]))
    if outer >= _ENOUGH_ROWS and inner == rows:
        return None
    block = max(
        options().reduction_block_elements // max(inner, 1),
        -(-_FEWEST_ROWS_IN_BLOCK // max(rows, 1)),
    )
    is_row = inner == rows and not isinstance(sizes[first], int) and first > 0
    if is_row or dims.at_least(2 * block - 1, sizes[first]):
        return None
    others = [axis for axis in sorted(x.dimensions) if axis != first]
    partial = PartialReduce(operand, (first, *others), block, op)
    return hlo.Reduce((partial,), x.inits, (0,), x.to_apply)
