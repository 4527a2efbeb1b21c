"""The edit distance between the last axes of two sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tf2hlo.expression import STRING
from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.shapes import counted_sizes
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib import segments
from tf2hlo.xla.lib.arithmetic import all_true
from tf2hlo.xla.lib.edit_distance import Sequences, edit_distances
from tf2hlo.xla.lib.indexing import index_in_dim, put

_SIDES = "hypothesis", "truth"


@register_kernel("EditDistance")
def edit_distance(ctx: XlaOpKernelContext) -> None:
    b, sizes = ctx.builder, _output_sizes(ctx)
    ctx.require_allocatable(sizes, dtypes.F32)
    b.require(dims.minimum(*sizes) - 1, "the output would have 0 elements")
    hypothesis, truth = (
        _sequences(ctx, side, values, sizes)
        for side, values in zip(_SIDES, _values(ctx), strict=True)
    )
    count = dims.product(sizes)
    distances = edit_distances(hypothesis, truth, count).astype(dtypes.F32)
    if ctx.attr("normalize"):
        lengths = segments.segment_sizes(truth.rows, count).astype(dtypes.F32)
        distances = b.select(distances.eq(0), 0, distances / lengths)
    ctx.set_output(0, b.reshape(distances, sizes))


def _output_sizes(ctx: XlaOpKernelContext) -> list[Dim]:
    ranks = []
    for side in _SIDES:
        ctx.expect_rank(2, f"{side}_indices")
        ctx.expect_rank(1, f"{side}_shape")
        ranks += [ctx.input(f"{side}_{part}").dims[-1] for part in ("indices", "shape")]
    rank = next((rank for rank in ranks if isinstance(rank, int)), ranks[-1])
    rank = ctx.constant_size(rank, "the length of truth_shape")
    ctx.expect(rank >= 2, f"the sparse tensors must have rank at least 2, not {rank}")
    for other in ranks:
        ctx.builder.require_equal(other, rank, "the indices and the shapes must have one rank")
    pairs = list(zip(*(counted_sizes(ctx, f"{side}_shape", rank) for side in _SIDES), strict=True))
    for pair in pairs:
        ctx.builder.require(least := dims.minimum(*pair), "the size ", least, " is negative")
    return [dims.maximum(*pair, 0) for pair in pairs[:-1]]


def _values(ctx: XlaOpKernelContext) -> list[XlaOp]:
    """Strings, which are always constant, become numbers."""
    names = [f"{side}_values" for side in _SIDES]
    if ctx.attr("T") != STRING:
        return [ctx.input(name) for name in names]
    numbers: dict[bytes, int] = {}
    numbered = np.vectorize(lambda text: numbers.setdefault(text, len(numbers)), [np.int64])
    return [ctx.builder.constant(numbered(ctx.constant_input(name))) for name in names]


def _sequences(
    ctx: XlaOpKernelContext, side: str, values: XlaOp, sizes: Sequence[Dim]
) -> Sequences:
    """As in TF, a sequence's elements count in the order in which they are stored."""
    b, points = ctx.builder, ctx.input(f"{side}_indices")
    ctx.expect(values.rank == 1, f"{side}_values must be a vector, not {values.shape}")
    b.require_equal(points.dims[0], values.dims[0], f"{side} needs one index for each value")
    points, rows = (
        b.refine(points, (*values.dims, len(sizes) + 1)),
        b.full(values.dims, 0, dtypes.S64),
    )
    for axis, size in enumerate(sizes):
        rows = rows * size + index_in_dim(points, axis, 1)
    is_inside = all_true((rows >= 0) & (rows < dims.product(sizes)))
    cause = f"{side}_indices would require writing to outside of the buffer for the output tensor"
    b.check(is_inside, cause, code=ErrorCode.INTERNAL)
    places = segments.sorted_places(rows)
    return Sequences(*(put(x, places, x, "replace") for x in (rows, values)))
