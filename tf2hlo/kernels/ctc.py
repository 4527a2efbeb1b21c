"""Connectionist temporal classification. Logits are [time, batch, classes], and labels sparse."""

from __future__ import annotations

import math

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.lib import indexing, segments
from tf2hlo.xla.lib.arithmetic import all_true, is_nan
from tf2hlo.xla.lib.ctc import ctc_loss
from tf2hlo.xla.lib.indexing import index_in_dim, largest, positions, take


def _logits_and_lengths(ctx: XlaOpKernelContext, code: ErrorCode) -> tuple[XlaOp, XlaOp]:
    """`code` is the op's class of error for lengths that do not fit."""
    ctx.expect_rank(3, "inputs")
    ctx.expect_rank(1, "sequence_length")
    b, logits, lengths = ctx.builder, ctx.input("inputs"), ctx.input("sequence_length")
    time, batch, _ = logits.dims
    b.require(dims.minimum(*logits.dims) - 1, "inputs must not be empty")
    fits, cause = dims.equality(lengths.dims[0], batch), "len(sequence_length) != batch_size"
    if dims.at_least(-1, fits):
        ctx.fail(cause, code)
    b.require(fits, cause, code=code)
    lengths = b.refine(lengths, [batch]).astype(dtypes.S64)
    longest = largest(lengths)
    b.check(
        longest <= time, "a sequence_length of ", longest, " exceeds the time, ", time, code=code
    )
    return logits, lengths


def _previous(x: XlaOp, fill: int) -> XlaOp:
    """What precedes each element on the last axis."""
    axis = x.rank - 1
    return x.builder.slice_in_dim(indexing.pad_in_dim(x, fill, 1, 0, axis), 0, x.dims[axis], axis)


@register_kernel("CTCLoss")
def loss(ctx: XlaOpKernelContext) -> None:
    b, (logits, lengths) = ctx.builder, _logits_and_lengths(ctx, ErrorCode.INVALID_ARGUMENT)
    _, batch, classes = logits.dims
    rows, values = _checked_labels(ctx, batch)
    b.check(all_true(lengths >= 0), "a sequence_length is negative")
    given = segments.segment_sizes(rows, batch)
    b.check(all_true(given > 0), "Labels length is zero in a row of the batch")
    if ctx.attr("ignore_longer_outputs_than_inputs"):
        lengths = b.select(given > lengths, 0, lengths)
    else:
        cause = "Not enough time for target transition sequence: a row has more labels than steps"
        b.check(all_true(given <= lengths), cause, ". See ignore_longer_outputs_than_inputs")

    # A label of the blank's class or above ends its row.
    is_kept, continues = values < classes - 1, rows.eq(_previous(rows, -1))
    cause = "Saw a non-null label (index >= num_classes - 1) following a null label"
    b.check(all_true(~(is_kept & continues) | _previous(is_kept, 0)), cause)
    if ctx.attr("preprocess_collapse_repeated"):
        is_kept &= ~(continues & values.eq(_previous(values, 0)))
    counts = segments.reduce_segments("add", is_kept.astype(dtypes.S64), rows, batch)
    starts = b.scan(counts, "add", 0) - counts
    places = b.scan(is_kept.astype(dtypes.S64), "add", 0) - 1 - take(starts, rows)
    counts = b.min(counts, lengths)  # It shortens only the rows that are ignored.
    most = min(dims.bounds(size)[1] for size in (rows.dims[0], logits.dims[0]))
    width = b.define_size(b.max(largest(counts), 1), 1, max(most, 1))
    labels = b.full((batch, width), classes - 1, dtypes.S64)
    points = indexing.stack([b.select(is_kept, rows, -1), places], 1)
    labels = indexing.put_points(labels, points, values, "replace", 2)
    ctx.set_outputs(ctc_loss(logits, lengths, labels, counts, ctx.attr("ctc_merge_repeated")))


def _checked_labels(ctx: XlaOpKernelContext, batch: Dim) -> tuple[XlaOp, XlaOp]:
    """Each label's row and class."""
    ctx.expect_rank(2, "labels_indices")
    ctx.expect_rank(1, "labels_values")
    b, points, values = ctx.builder, ctx.input("labels_indices"), ctx.input("labels_values")
    b.require_equal(points.dims[0], values.dims[0], "there must be one index for each label")
    b.require_equal(points.dims[1], 2, "labels_indices must have two columns")
    points = b.refine(points, (*values.dims, 2))
    rows, columns = (index_in_dim(points, axis, 1) for axis in (0, 1))
    indexing.check_indices(rows, batch, "the labels' row")
    row, column = _previous(rows, -1), _previous(columns, -1)
    is_valid = (columns >= 0) & ((rows > row) | (rows.eq(row) & (columns > column)))
    b.check(all_true(is_valid), "the labels' indices are negative, out of order or repeated")
    b.check(all_true(values >= 0), "All labels must be nonnegative integers")
    return rows, values.astype(dtypes.S64)


@register_kernel("CTCGreedyDecoder")
def greedy_decoder(ctx: XlaOpKernelContext) -> None:
    b, (logits, lengths) = ctx.builder, _logits_and_lengths(ctx, ErrorCode.FAILED_PRECONDITION)
    (time, batch, classes), blank = logits.dims, ctx.attr("blank_index")
    cause = f"the blank_index {blank} is out of range for "
    b.require(classes - max(blank + 1, -blank), cause, classes, " classes")
    # TF's search passes over a NaN, unless that comes first.
    place = positions(logits, 2, indexing.index_type(classes))
    ranked = b.select(is_nan(logits) & (place > 0), -math.inf, logits)
    best = b.reduce_with("maximum", ranked, [2])
    chosen = b.reduce_with("minimum", b.select(b.lt(ranked, best, [0, 1]), classes, place), [2])
    chosen, best = b.transpose(chosen.astype(dtypes.S64), [1, 0]), b.transpose(best, [1, 0])
    is_read = b.lt(positions(chosen, 1), lengths, [0])
    is_kept = is_read & chosen.ne(blank + classes if blank < 0 else blank)
    if ctx.attr("merge_repeated"):
        is_kept &= chosen.ne(_previous(chosen, -1))
    found, counts = (
        b.nonzero(indexing.flatten(is_kept)),
        b.scan(is_kept.astype(dtypes.S64), "add", 1),
    )
    points = indexing.stack([found / time, take(indexing.flatten(counts), found) - 1], 1)
    shape = indexing.stack([b.scalar(batch, dtypes.S64), largest(counts)], 0)
    score = b.reduce_with("add", b.select(is_read, -best, 0), [1], keep_dims=True)
    ctx.set_outputs([points, take(indexing.flatten(chosen), found), shape, score])
