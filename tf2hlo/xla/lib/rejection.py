"""Rejection sampling, in which each result reads a stretch of a Philox stream of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import philox
from tf2hlo.xla.lib.random import Stream

# From a stream and scalars of state: whether the attempt succeeds, its values, and the next state.
Attempt = Callable[..., tuple[XlaOp, Sequence[XlaOp], Sequence[XlaOp]]]

_MOST_ATTEMPTS = 256


def uniform_pair(stream: Stream, offsets: XlaOp) -> tuple[XlaOp, XlaOp]:
    """The two f64 in [0, 1) that TF makes of the block at each of these u64 offsets."""
    first, second = (
        offsets.builder.bitcast_convert(mantissa | 0x3FF << 52, dtypes.F64) - 1
        for mantissa in philox.mantissas(philox.block(stream, offsets), dtypes.F64)
    )
    return first, second


def until_accepted(
    stream: Stream,
    attempt: Attempt,
    results: Sequence[XlaOp],
    chosen: XlaOp,
    state: Sequence[XlaOp],
) -> list[XlaOp]:
    """Replaces the `chosen` elements of the vectors `results` by those of a successful attempt.

    After too many failures, they are those of the last.
    """
    b, count = chosen.builder, len(results)

    def trip(_: XlaOp, key: XlaOp, low: XlaOp, high: XlaOp, *rest: XlaOp) -> list[XlaOp]:
        accepted, values, following = attempt(Stream(key, low, high), *rest[count:])
        return [~accepted, key, low, high, *values, *following]

    inputs = [chosen, *(b.broadcast(x, chosen.dims) for x in stream), *results, *state]
    body = b.computation(attempt.__name__, [Shape(x.dtype) for x in inputs], trip)
    return [b.emit(hlo.Iterate, inputs, 4 + i, _MOST_ATTEMPTS, body) for i in range(count)]
