"""Comparisons, and the ops that choose or check by them."""

import itertools

from tf2hlo.expression import Region
from tf2hlo.kernels.broadcasting import broadcast_constraint
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.elementwise import broadcast, opcode, register_formulas, same_shape
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import by_parts, clipped
from tf2hlo.xla.lib.indexing import one_if_negative
from tf2hlo.xla.lib.searching import search_sorted

_MOST_UNROLLED_BOUNDARIES = 64

register_formulas(
    {
        "Greater": opcode("gt"),
        "GreaterEqual": opcode("ge"),
        "Less": opcode("lt"),
        "LessEqual": opcode("le"),
        "SelectV2": opcode("select"),
    }
)


@register_kernel("Equal", "NotEqual")
def equal(ctx: XlaOpKernelContext) -> None:
    """`==` and `!=` give a scalar where the shapes do not broadcast."""
    x, y = ctx.inputs()

    def compared(b: Region, clashes: int) -> XlaOp:
        if clashes:
            return b.constant(ctx.op_type == "NotEqual")
        left, right = broadcast(b.capture(x), b.capture(y))
        return left.eq(right) if ctx.op_type == "Equal" else left.ne(right)

    fits = dims.minimum(0, *map(broadcast_constraint, reversed(x.dims), reversed(y.dims)))
    clashes = 0 if ctx.attr("incompatible_shape_error") else one_if_negative(fits)
    ctx.set_output_by_case(0, clashes, 2, compared, "the shapes do not broadcast")


@register_kernel("ApproximateEqual")
def approximate_equal(ctx: XlaOpKernelContext) -> None:
    x, y = same_shape(*ctx.inputs())
    ctx.set_output(0, abs(x - y) < ctx.attr("tolerance"))


@register_kernel("Select")
def select(ctx: XlaOpKernelContext) -> None:
    """The condition is a scalar, or picks rows, or has the shape of the values."""
    b, condition = ctx.builder, ctx.input(0)
    on_true, on_false = same_shape(ctx.input(1), ctx.input(2))
    covered = on_true.dims[: condition.rank] if condition.rank <= 1 else on_true.dims
    condition = b.broadcast_in_dim(b.refine(condition, covered), on_true.dims, range(len(covered)))
    ctx.set_output(0, b.select(condition, on_true, on_false))


@register_kernel("ClipByValue")
def clip_by_value(ctx: XlaOpKernelContext) -> None:
    b, (x, *limits) = ctx.builder, ctx.inputs()
    limits = [b.refine(limit, x.dims) if limit.rank else limit for limit in limits]
    ctx.set_output(0, by_parts(_clip, x, *limits))


def _clip(x: XlaOp, lower: XlaOp, upper: XlaOp) -> XlaOp:
    b = x.builder
    if dtypes.is_integer(x.dtype):
        return b.max(b.min(x, upper), lower)
    return clipped(x, lower, upper)


@register_kernel("Bucketize")
def bucketize(ctx: XlaOpKernelContext) -> None:
    """NaN lands in the last bucket."""
    b, x, boundaries = ctx.builder, ctx.input(0), ctx.attr("boundaries")
    is_sorted = not any(right < left for left, right in itertools.pairwise(boundaries))
    ctx.expect(is_sorted, "the boundaries must be sorted")
    x = x.astype(dtypes.F32) if dtypes.is_integer(x.dtype) else x
    if len(boundaries) <= _MOST_UNROLLED_BOUNDARIES:
        bucket = b.full(x.dims, len(boundaries), dtypes.S32)
        for boundary in boundaries:
            bucket -= (x < boundary).astype(dtypes.S32)
    else:
        edges, row = b.constant([boundaries], x.dtype), b.reshape(x, [1, x.shape.size])
        bucket = b.reshape(search_sorted(edges, row, right=True), x.dims).astype(dtypes.S32)
    ctx.set_output(0, bucket)
