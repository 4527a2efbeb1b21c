"""Depthwise convolutions in the forms whose loops read whole vectors from the cache."""

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.instructions.internal import PartialConvolution, Snapshot
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.expand import CPU_EXPANSIONS, expansion

_LARGEST_MULTIPLIER = 7  # A larger one fills the vectors of a tiled GEMM.


@expansion(hlo.Convolution, rules=CPU_EXPANSIONS)
def repeat_channels(b: XlaBuilder, x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp) -> XlaOp | None:
    """Gives each output channel a copy of its input channel."""
    n, groups = x.numbers, x.feature_group_count * x.batch_group_count
    by_batch, outputs = x.batch_group_count > 1, x.shape.dims[n.output_feature]
    axis = n.input_batch if by_batch else n.input_feature
    if not (isinstance(outputs, int) and axis == lhs.rank - 1 and lhs.dims[axis] == groups > 1):
        return None
    if not 1 < outputs // groups <= _LARGEST_MULTIPLIER:
        return None
    repeated = b.broadcast_in_dim(lhs, [*lhs.dims, outputs // groups], range(lhs.rank))
    copy = b.emit(Snapshot, b.reshape(repeated, [*lhs.dims[:-1], outputs]), 0)
    counts = (1, outputs) if by_batch else (outputs, 1)
    return b.convolution(copy, rhs, x.window, n, *counts, x.dtype)


@expansion(hlo.Convolution, rules=CPU_EXPANSIONS)
def filter_gradient_in_blocks(
    b: XlaBuilder, x: hlo.Convolution, lhs: XlaOp, rhs: XlaOp
) -> XlaOp | None:
    """All the taps read a block of rows while it is in the cache."""
    n, last, groups = x.numbers, x.shape.rank - 1, x.batch_group_count
    image = (0, *range(1, last), last)
    layouts = (
        (n.input_feature, *n.input_spatial, n.input_batch),
        (n.kernel_input_feature, *n.kernel_spatial, n.kernel_output_feature),
    )
    if not (x.window and layouts == (image, image) and n.output_feature == last):
        return None
    if not (lhs.dims[last] == rhs.dims[last] == groups > 1 and dtypes.is_float(x.dtype)):
        return None
    if (
        dims.at_least(options().depthwise_block_elements, rhs.shape.size)
        or not lhs.dtype == rhs.dtype == x.dtype
    ):
        return None
    rows = max(
        options().depthwise_block_elements // max(estimate(dims.product(rhs.dims[2:])), 1), 1
    )
    wide = dtypes.F32 if dtypes.is_narrow_float(x.dtype) else x.dtype
    parts = b.emit(PartialConvolution, lhs, rhs, x.window, n, groups, rows, wide)
    return b.reduce_with("add", parts, [0, 1]).astype(x.dtype)
