"""The expansions that suit a module to a GPU."""

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.gpu.gemm.tiling import is_tiled
from tf2hlo.xla.gpu.loops.schedule import floor_power, generous
from tf2hlo.xla.gpu.passes.sorted_scatters import SORTED_SCATTERS
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import PartialReduce
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.lib import tridiagonal
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.expand import expansion
from tf2hlo.xla.passes.expansions.contractions import absorb_padding
from tf2hlo.xla.passes.expansions.depthwise import filter_gradient_in_blocks
from tf2hlo.xla.passes.expansions.random import draw_by_element
from tf2hlo.xla.passes.rewrite import Rules

GPU_EXPANSIONS = Rules(SORTED_SCATTERS)
INTO_LOOPS = Rules()  # They also run early, so that the trips of their loops are counted.
_ENOUGH_BLOCKS = 128
_COLUMNS_IN_BLOCK = 8

expansion(hlo.Convolution, rules=GPU_EXPANSIONS)(filter_gradient_in_blocks)
expansion(hlo.TridiagonalSolve, rules=INTO_LOOPS)(tridiagonal.expand_solve)


@GPU_EXPANSIONS(hlo.Philox)
def draw_with_its_use(x: hlo.Philox) -> Instruction | None:
    """The element of a truncated normal needs the C library."""
    return None if x.distribution == "truncated_normal" else draw_by_element(x)


@GPU_EXPANSIONS(hlo.Convolution)
def pad_in_window(x: hlo.Convolution) -> Instruction | None:
    return None if any(w.base_dilation > 1 for w in x.window) else absorb_padding(x)


@GPU_EXPANSIONS(hlo.Convolution)
def pad_after_new_axis(x: hlo.Convolution) -> Instruction | None:
    """TF gives the input of a 1-D convolution one more axis, which hides a causal pad."""
    if not (isinstance(x.lhs, hlo.Reshape) and isinstance(pad := x.lhs.operand, hlo.Pad)):
        return None
    sizes, inner = x.lhs.shape.dims, pad.operand.shape.dims
    for axis in x.numbers.input_spatial:
        if sizes == (*pad.shape.dims[:axis], 1, *pad.shape.dims[axis:]):
            padding = (*pad.padding[:axis], hlo.Padding(0, 0, 0), *pad.padding[axis:])
            expanded = hlo.Reshape(pad.operand, (*inner[:axis], 1, *inner[axis:]))
            return pad_in_window(x.rebuilt([hlo.Pad(expanded, pad.value, padding), x.rhs], ()))
    return None


@expansion(hlo.Dot, rules=GPU_EXPANSIONS)
def long_dot_as_sum(b: XlaBuilder, x: hlo.Dot, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    """A few long sums can then be cut into parts."""
    depth = contraction_of(x).depth
    is_long = (
        generous(dims.product(depth)) > options().gpu_row_length and estimate(x.shape.size) < 1024
    )
    if not is_long or is_tiled(x) or x.dtype not in (dtypes.F32, dtypes.F64):
        return None
    if not (lhs.dtype == rhs.dtype == x.dtype and (lhs.shape.is_static or x.shape.is_static)):
        return None
    batch, rows, rank = len(x.lhs_batch), len(x.lhs_free), x.shape.rank
    sizes = [*x.shape.dims, *(lhs.dims[axis] for axis in x.lhs_contracting)]
    summed = range(rank, len(sizes))

    def spread(operand: XlaOp, axes: list[int], free: range) -> XlaOp:
        places = [*range(batch), *free, *summed]
        ordered = b.refine(b.transpose(operand, axes), [sizes[place] for place in places])
        return b.broadcast_in_dim(ordered, sizes, places)

    left = spread(lhs, [*x.lhs_batch, *x.lhs_free, *x.lhs_contracting], range(batch, batch + rows))
    right = spread(rhs, [*x.rhs_batch, *x.rhs_free, *x.rhs_contracting], range(batch + rows, rank))
    return b.reduce_with("add", left * right, summed)


@GPU_EXPANSIONS(hlo.Reduce)
def reduce_in_parts(x: hlo.Reduce) -> Instruction | None:
    """Gives every processor a share of a reduction that has few results."""
    op, operand = associative_op(x.to_apply), x.inputs[0]
    sizes, axes = list(operand.shape.dims), sorted(x.dimensions)
    long = [axis for axis in axes if sizes[axis] != 1]
    if op is None or not long or isinstance(operand, PartialReduce):
        return None
    first, kept = long[0], estimate(x.shape.size)
    is_row = all(size == 1 for size in sizes[long[-1] + 1 :])
    length = dims.product(sizes[axis] for axis in axes)
    # Rows of a run-time length are usually short, and fuse with what follows.
    likely = estimate(length) if is_row and x.shape.size != 1 else generous(length)
    blocks = kept if is_row else kept // _COLUMNS_IN_BLOCK
    if blocks >= _ENOUGH_BLOCKS or likely <= (
        options().gpu_row_length if is_row else options().gpu_column_length
    ):
        return None
    if dtypes.is_narrow_float(x.shape.dtype) and op in ("add", "multiply"):
        return None
    while first + 1 in axes:
        sizes[first : first + 2] = [sizes[first] * sizes[first + 1]]
        axes = [axis - (axis > first) for axis in axes if axis != first + 1]
    others = [axis for axis in axes if axis != first]
    wanted = likely * kept // (2 * _ENOUGH_BLOCKS) if isinstance(length, int) else 0
    elements = min(max(wanted, options().gpu_part_elements[0]), options().gpu_part_elements[1])
    rows = max(estimate(dims.product(sizes[axis] for axis in others)), 1)
    inside = max(estimate(dims.product(sizes[first + 1 :])), 1)
    block = floor_power(max(elements // inside, options().gpu_part_length // rows))
    if dims.at_least(block, sizes[first]):
        return None
    parts = PartialReduce(hlo.Reshape(operand, tuple(sizes)), (first, *others), block, op)
    return hlo.Reduce((parts,), x.inits, (0,), x.to_apply)
