"""Softmax and cross-entropy, along the last axis."""

from tf2hlo.kernels.context import XlaOpKernelContext
from tf2hlo.kernels.registry import register_kernel
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import widen
from tf2hlo.xla.lib.indexing import check_indices, positions


class _Rows:
    """What the softmax of each row is made of."""

    def __init__(self, logits: XlaOp) -> None:
        b, logits = logits.builder, widen(logits)
        self.sizes = logits.dims
        self.shifted = logits - self.spread(b.reduce_with("maximum", logits, [logits.rank - 1]))
        self.weights = b.exp(self.shifted)
        self.total = _row_sums(self.weights)

    def spread(self, per_row: XlaOp) -> XlaOp:
        return per_row.builder.broadcast_in_dim(per_row, self.sizes, range(per_row.rank))

    def softmax(self) -> XlaOp:
        return self.weights * self.spread(1 / self.total)

    def log_softmax(self) -> XlaOp:
        return self.shifted - self.spread(self.total.builder.log(self.total))


def _row_sums(x: XlaOp) -> XlaOp:
    return x.builder.reduce_with("add", x, [x.rank - 1])


@register_kernel("Softmax", "LogSoftmax")
def softmax(ctx: XlaOpKernelContext) -> None:
    logits = ctx.input(0)
    ctx.expect(logits.rank >= 1, "the logits must have at least one axis")
    rows = _Rows(logits)
    result = rows.softmax() if ctx.op_type == "Softmax" else rows.log_softmax()
    ctx.set_output(0, result.astype(logits.dtype))


@register_kernel("SoftmaxCrossEntropyWithLogits")
def cross_entropy(ctx: XlaOpKernelContext) -> None:
    logits, labels = ctx.builder.broadcast_together(*ctx.inputs())
    ctx.expect(logits.rank == 2, f"the logits and labels must form a matrix, not {logits.shape}")
    rows, labels = _Rows(logits), widen(labels)
    loss = _row_sums(labels * -rows.log_softmax())
    ctx.set_outputs(x.astype(logits.dtype) for x in (loss, rows.softmax() - labels))


@register_kernel("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(ctx: XlaOpKernelContext) -> None:
    b, (logits, labels) = ctx.builder, ctx.inputs()
    ctx.expect(logits.rank == 2, f"the logits must be a matrix, not {logits.shape}")
    ctx.expect(labels.rank == 1, f"the labels must be a vector, not {labels.shape}")
    batch, classes = logits.dims
    b.require_equal(labels.dims[0], batch, "there must be one label for each row of logits")
    b.require(classes - 1, "there must be at least one class")
    check_indices(labels, classes, "the label")

    rows = _Rows(logits)
    labels = b.refine(labels, [batch])
    if isinstance(classes, int) and classes < 2**31:  # Twice as many fit in a vector.
        labels = labels.astype(dtypes.S32)
    is_label = positions(logits, 1, labels.dtype).eq(rows.spread(labels))
    loss = b.log(rows.total) - _row_sums(b.select(is_label, rows.shifted, 0))
    gradient = rows.softmax() - is_label.astype(loss.dtype)
    ctx.set_outputs(x.astype(logits.dtype) for x in (loss, gradient))
