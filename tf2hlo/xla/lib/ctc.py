"""The loss of connectionist temporal classification, by Graves's forward-backward recursions.

A path's states are the labels with a blank before, between and after them. The recursions hold
logarithms in float64, since their rounding grows with the length of the sequence.
"""

from __future__ import annotations

import math

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib.arithmetic import is_nan
from tf2hlo.xla.lib.indexing import largest, pad_in_dim, positions, put, row_at, take, with_row
from tf2hlo.xla.lib.searching import loop

_NEVER = -math.inf


def ctc_loss(
    logits: XlaOp, lengths: XlaOp, labels: XlaOp, counts: XlaOp, merges: bool
) -> tuple[XlaOp, XlaOp]:
    """The loss and its gradient. Both are zero for a length of 0.

    `logits` is [time, batch, classes], and the last class is the blank. `labels` is [batch, width],
    with `counts` of them in each row, and a width of at least 1. All integers are s64.
    """
    b, (time, batch, classes) = logits.builder, logits.dims
    powers = b.exp(b.sub(logits, b.reduce_with("maximum", logits, [2]), [0, 1]))
    chances = b.div(powers, b.reduce_with("add", powers, [2]), [0, 1])
    symbols = b.pad(labels, classes - 1, [(0, 0), (1, 1, 1)])
    state, columns = positions(symbols, 1), positions(symbols, 0) * classes + symbols
    is_label, to_end = (state & 1).eq(1), b.sub(2 * counts, state, [0])
    may_stay = ~is_label | merges
    may_skip = is_label & (symbols.ne(_moved(symbols, 2, -1)) | (not merges))
    emitted = b.log(take(b.reshape(chances, (time, batch * classes)), columns, axis=1))
    emitted = b.select(b.broadcast(to_end >= 0, [time]), emitted, _NEVER)
    given = [emitted, b.broadcast_in_dim(lengths, symbols.dims, [0]), may_stay, may_skip]

    zero, steps = b.scalar(0, dtypes.F64), b.max(largest(lengths), 0)
    start, end = (b.select(mask, zero, _NEVER) for mask in (state.eq(0), (to_end >> 1).eq(0)))
    history = b.full(emitted.dims, _NEVER, dtypes.F64)
    carried = [b.scalar(0, dtypes.S64), steps, start, history, *given]
    last, history = loop("forward", carried, lambda t, steps, *_: t < steps, _forward)[2:4]
    most = _finite(b.reduce_with("maximum", last + end, [1]))
    total = most + b.log(b.reduce_with("add", b.exp(b.sub(last + end, most, [0])), [1]))

    history = loop("backward", [steps - 1, end, history, *given], lambda t, *_: t >= 0, _backward)[
        2
    ]
    shares = b.exp(b.sub(history, _finite(total), [1])).astype(logits.dtype)
    expected = put(b.full((time, batch * classes), 0, logits.dtype), columns, shares, "add", 1)
    gradient = chances - b.reshape(expected, logits.dims)
    gradient = b.select(b.broadcast_in_dim(is_nan(total), logits.dims, [1]), math.nan, gradient)
    gradient = b.select(b.lt(positions(logits, 0), lengths, [1]), gradient, 0)
    return b.select(lengths > 0, -total, 0).astype(logits.dtype), gradient


def _forward(t: XlaOp, steps: XlaOp, alpha: XlaOp, history: XlaOp, *given: XlaOp) -> list[XlaOp]:
    b, (emitted, lengths, may_stay, may_skip) = t.builder, given
    stayed, skipped = (
        b.select(may_stay, alpha, _NEVER),
        b.select(may_skip, _moved(alpha, 2), _NEVER),
    )
    new = _log_sum(stayed, _moved(alpha, 1), skipped) + row_at(emitted, t).astype(alpha.dtype)
    alpha = b.select(lengths > t, new, alpha)
    return [t + 1, steps, alpha, with_row(history, t, alpha), *given]


def _backward(t: XlaOp, beta: XlaOp, history: XlaOp, *given: XlaOp) -> list[XlaOp]:
    """Makes each row of the history the chance of the whole paths through each state."""
    b, (emitted, lengths, may_stay, may_skip) = t.builder, given
    history = with_row(history, t, row_at(history, t) + beta)
    onward = beta + row_at(emitted, t).astype(beta.dtype)
    stayed, skipped = (b.select(mask, onward, _NEVER) for mask in (may_stay, may_skip))
    new = _log_sum(stayed, _moved(onward, -1), _moved(skipped, -2))
    return [t - 1, b.select(lengths > t, new, beta), history, *given]


def _moved(x: XlaOp, by: int, fill: float = _NEVER) -> XlaOp:
    """Each state gets the value of the one `by` places before it."""
    padded = pad_in_dim(x, fill, max(by, 0), max(-by, 0), 1)
    return x.builder.slice_in_dim(padded, max(-by, 0), max(-by, 0) + x.dims[1], 1)


def _finite(logarithm: XlaOp) -> XlaOp:
    """What to subtract from logarithms that may all be -inf."""
    return logarithm.builder.select(logarithm.eq(_NEVER), 0, logarithm)


def _log_sum(x: XlaOp, y: XlaOp, z: XlaOp) -> XlaOp:
    b = x.builder
    most = _finite(b.max(b.max(x, y), z))
    return most + b.log(b.exp(x - most) + b.exp(y - most) + b.exp(z - most))
