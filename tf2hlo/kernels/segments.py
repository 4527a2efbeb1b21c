"""Reductions over sorted segments, of all rows or of chosen ones, and their gradients."""

from __future__ import annotations

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.kernels.scattering import SEGMENT_OPCODES, finite_identity
from tf2hlo.xla.codegen.accumulation import wide_dtype
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib import indexing, segments
from tf2hlo.xla.lib.arithmetic import all_true, by_parts, widen

_SPARSE_OPS = [f"SparseSegment{name}" for name in ("Sum", "Mean", "SqrtN")]


def _rows_and_ids(ctx: XlaOpKernelContext) -> tuple[XlaOp, XlaOp]:
    rows, ids = ctx.input(0), ctx.input("segment_ids")
    ctx.expect(rows.rank > 0, "the data must be at least a vector")
    ctx.expect(ids.rank == 1, f"segment_ids must be a vector, not {ids.shape}")
    return rows, ids


def _given_count(ctx: XlaOpKernelContext) -> Dim:
    """The number of rows of the result, where it is the last input."""
    ctx.expect(ctx.input(-1).rank == 0, "the number of rows must be a scalar")
    count = ctx.size(-1)
    ctx.builder.require(count, "the number of rows, ", count, ", is negative")
    return dims.maximum(count, 0)


def _check_sorted(ids: XlaOp) -> None:
    b, (before, after) = ids.builder, segments.neighbours(ids)
    b.check(all_true(before <= after), "the segment ids are not increasing")
    first = b.slice_in_dim(ids, 0, dims.minimum(ids.dims[0], 1), 0)
    b.check(all_true(first >= 0), "a segment id is negative")


def _needed_count(ctx: XlaOpKernelContext, ids: XlaOp) -> Dim:
    """One more than the last of sorted ids."""
    length = ids.dims[0]
    last = ctx.builder.slice_in_dim(ids, length - dims.minimum(length, 1), length, 0)
    return dims.maximum(ctx.size(indexing.largest(last)) + 1, 0)


def _reduced(
    ctx: XlaOpKernelContext, opcode: str, rows: XlaOp, ids: XlaOp, count: Dim, start: object = None
) -> XlaOp:
    ctx.require_allocatable((count, *rows.dims[1:]), rows.dtype)
    # TF sums these in groups, so one float32 total would drift further than it does.
    wide = rows.astype(wide_dtype(opcode, rows.dtype, ids.shape.size))
    return segments.reduce_segments(opcode, wide, ids, count, start).astype(rows.dtype)


def _divide_rows(totals: XlaOp, divisors: XlaOp) -> XlaOp:
    b = totals.builder
    return by_parts(lambda x: b.div(x, divisors.astype(x.dtype), [0]), totals)


@register_kernel(*(f"Segment{name}" for name in (*SEGMENT_OPCODES, "Mean")))
def segment(ctx: XlaOpKernelContext) -> None:
    """An empty segment gives 0, or 1 for a product."""
    b, (rows, ids), name = ctx.builder, _rows_and_ids(ctx), ctx.op_type.removeprefix("Segment")
    ids = b.refine(ids, rows.dims[:1])
    _check_sorted(ids)
    count = _needed_count(ctx, ids)
    totals = _reduced(ctx, SEGMENT_OPCODES.get(name, "add"), widen(rows), ids, count)
    if name == "Mean":
        totals = _divide_rows(totals, b.max(segments.segment_sizes(ids, count), 1))
    elif name in ("Min", "Max"):
        filled = b.broadcast_in_dim(segments.is_named(ids, count), totals.dims, [0])
        totals = b.select(filled, totals, 0)
    ctx.set_output(0, totals.astype(rows.dtype))


@register_kernel(*(f"Segment{name}V2" for name in SEGMENT_OPCODES))
def segment_v2(ctx: XlaOpKernelContext) -> None:
    """As in XLA, an id that is out of range drops its row."""
    rows, ids = ctx.input("data"), ctx.input("segment_ids")
    ids = ctx.builder.refine(ids, rows.dims[: ids.rank])
    opcode = SEGMENT_OPCODES[ctx.op_type.removeprefix("Segment").removesuffix("V2")]
    start = finite_identity(opcode, rows.dtype)
    ctx.set_output(0, _reduced(ctx, opcode, rows, ids, _given_count(ctx), start))


def _chosen_rows(ctx: XlaOpKernelContext) -> tuple[XlaOp, XlaOp, XlaOp]:
    rows, ids = _rows_and_ids(ctx)
    return widen(rows), ctx.builder.refine(ctx.input("indices"), ids.dims), ids


def _normalised(ctx: XlaOpKernelContext, totals: XlaOp, ids: XlaOp) -> XlaOp:
    if ctx.op_type.startswith("SparseSegmentSum"):
        return totals
    b = ctx.builder
    sizes = b.max(segments.segment_sizes(ids, totals.dims[0]), 1).astype(totals.dtype)
    return b.mul(totals, b.rsqrt(sizes) if "SqrtN" in ctx.op_type else 1 / sizes, [0])


@register_kernel(*_SPARSE_OPS, *(f"{op}WithNumSegments" for op in _SPARSE_OPS))
def sparse_segment(ctx: XlaOpKernelContext) -> None:
    rows, indices, ids = _chosen_rows(ctx)
    _check_sorted(ids)
    indexing.check_indices(indices, rows.dims[0])
    if ctx.op_type.endswith("WithNumSegments"):
        count = _given_count(ctx)
        indexing.check_indices(ids, count, "the segment id")
    else:
        count = _needed_count(ctx, ids)
    totals = _reduced(ctx, "add", indexing.take(rows, indices), ids, count)
    ctx.set_output(0, _normalised(ctx, totals, ids).astype(ctx.output_dtype(0)))


@register_kernel(*(f"{op}Grad{version}" for op in _SPARSE_OPS for version in ("", "V2")))
def sparse_segment_gradient(ctx: XlaOpKernelContext) -> None:
    """The second version gives only the rows that were chosen, and their indices in order."""
    b, (dy, indices, ids), count = ctx.builder, _chosen_rows(ctx), _given_count(ctx)
    indexing.check_indices(indices, count)
    indexing.check_indices(ids, dy.dims[0], "the segment id")
    dy = _normalised(ctx, dy, ids)
    if ctx.op_type.endswith("V2"):
        first, numbers = b.unique(b.reshape(indices, (*indices.dims, 1)))
        distinct, order = segments.sorted_with_order(indexing.take(indices, first))
        indices, count = indexing.take(segments.inverse(order), numbers), distinct.dims[0]
        ctx.set_output(1, distinct)
    dx = _reduced(ctx, "add", indexing.take(dy, ids), indices, count)
    ctx.set_output(0, dx.astype(ctx.output_dtype(0)))
