"""The classes that sampled softmax and NCE compare the true ones with."""

from __future__ import annotations

import math

import numpy as np

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.random import from_node
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib import indexing, points, random, searching
from tf2hlo.xla.lib.random import Stream

_BLOCKS_PER_CANDIDATE = 512  # What TF sets aside.


def _true_classes(ctx: XlaOpKernelContext) -> XlaOp:
    ctx.expect_rank(2, "true_classes")
    classes = ctx.input("true_classes")
    return ctx.builder.refine(classes, (classes.dims[0], ctx.attr("num_true")))


@register_kernel("UniformCandidateSampler", "LogUniformCandidateSampler")
def sample_candidates(ctx: XlaOpKernelContext) -> None:
    b, wanted, limit = ctx.builder, ctx.attr("num_sampled"), ctx.attr("range_max")
    classes, is_uniform = _true_classes(ctx), ctx.op_type == "UniformCandidateSampler"
    ctx.expect(not ctx.attr("unique") or wanted <= limit, f"there are only {limit} classes")
    indexing.check_indices(classes, limit, "the class")

    def draw(stream: Stream, count: Dim) -> XlaOp:
        if is_uniform:
            return (random.bits(stream, [count], dtypes.U64) % limit).astype(dtypes.S64)
        shares = random.uniform(stream, [count], dtypes.F64)
        return (shares.builder.exp(shares * math.log1p(limit)).astype(dtypes.S64) - 1) % limit

    def first_of_each(count: XlaOp, *words: XlaOp) -> tuple[XlaOp, XlaOp]:
        drawn = draw(Stream(*words), count.builder.define_size(count))
        return drawn, count.builder.unique(count.builder.reshape(drawn, (*drawn.dims, 1)))[0]

    def has_too_few(count: XlaOp, *words: XlaOp) -> XlaOp:
        return count.builder.scalar(first_of_each(count, *words)[1].dims[0], dtypes.S64) < wanted

    stream, tries = from_node(ctx, _BLOCKS_PER_CANDIDATE * wanted), b.scalar(wanted, dtypes.S64)
    if ctx.attr("unique"):
        enough = searching.loop(
            "draw", [2 * tries, *stream], has_too_few, lambda n, *x: [2 * n, *x]
        )
        drawn, first = first_of_each(enough[0], *stream)
        first = b.slice_in_dim(first, 0, wanted, 0)
        sampled, tries = (
            indexing.take(drawn, first),
            indexing.index_in_dim(first, wanted - 1, 0) + 1,
        )
    else:
        sampled = draw(stream, wanted)

    def expected_count(x: XlaOp) -> XlaOp:
        chance = b.full(x.dims, 1 / limit, dtypes.F32)
        if not is_uniform:
            chance = (b.log1p(1 / (x.astype(dtypes.F64) + 1)) / math.log1p(limit)).astype(
                dtypes.F32
            )
        at_least_once = -b.expm1(tries.astype(dtypes.F32) * b.log1p(-chance))
        return b.select(tries.eq(wanted), chance * wanted, at_least_once)

    ctx.set_outputs([sampled, expected_count(classes), expected_count(sampled)])


@register_kernel("AllCandidateSampler")
def all_candidates(ctx: XlaOpKernelContext) -> None:
    b, count, classes = ctx.builder, ctx.attr("num_sampled"), _true_classes(ctx)
    indexing.check_indices(classes, count, "the class")
    ones = [b.full(sizes, 1, dtypes.F32) for sizes in (classes.dims, [count])]
    ctx.set_outputs([indexing.numbered(b, [count]), *ones])


@register_kernel("ComputeAccidentalHits")
def accidental_hits(ctx: XlaOpKernelContext) -> None:
    """Of a candidate that was sampled twice, the last place counts."""
    b, classes, sampled = ctx.builder, _true_classes(ctx), ctx.input("sampled_candidates")
    ctx.expect_rank(1, "sampled_candidates")
    count, table = sampled.dims[0], b.reshape(b.reverse(sampled, [0]), (*sampled.dims, 1))
    found = points.find(b.reshape(classes, (classes.shape.size, 1)), table)
    hits = b.nonzero(found < count)
    rows, places = (
        (hits / ctx.attr("num_true")).astype(dtypes.S32),
        count - 1 - indexing.take(found, hits),
    )
    ctx.set_outputs([rows, places, b.full(hits.dims, np.finfo(np.float32).min, dtypes.F32)])
