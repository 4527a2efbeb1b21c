"""Rejection sampling, in which each result reads a stretch of a Philox stream of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import philox
from tf2hlo.xla.lib.indexing import put, take
from tf2hlo.xla.lib.random import Stream

# From a stream and vectors of state: which attempts succeed, their values, and the next state.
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

    Each trip keeps only the elements that failed, so the work follows the mean number of attempts.
    """
    b, count = chosen.builder, len(results)

    def split(carried: XlaOp) -> tuple[XlaOp, Stream, list[XlaOp], XlaOp, list[XlaOp]]:
        trips, key, low, high, *rest = carried.builder.untuple(carried)
        return trips, Stream(key, low, high), rest[:count], rest[count], rest[count + 1 :]

    def unfinished(carried: XlaOp) -> XlaOp:
        trips, _, _, places, _ = split(carried)
        return (trips < _MOST_ATTEMPTS) & (trips.builder.scalar(places.dims[0], dtypes.S64) > 0)

    def trip(carried: XlaOp) -> list[XlaOp]:
        trips, stream, results, places, state = split(carried)
        state = [carried.builder.refine(x, places.dims) for x in state]
        accepted, values, following = attempt(stream, *state)
        results = [put(x, places, new, "replace") for x, new in zip(results, values, strict=True)]
        failed = carried.builder.nonzero(~accepted)
        return [trips + 1, *stream, *results, *(take(x, failed) for x in (places, *following))]

    places = b.nonzero(chosen)
    fixed = [b.scalar(0, dtypes.S32), *stream, *results]
    shrinking = [places, *(take(x, places) for x in state)]
    shapes = [x.shape for x in fixed] + [x.shape.with_dims([dims.new_size()]) for x in shrinking]
    condition, body = (
        b.computation(f"{attempt.__name__}_{f.__name__}", [Shape.tuple_of(shapes)], f)
        for f in (unfinished, trip)
    )
    _, _, results, left, _ = split(b.while_(condition, body, b.tuple(fixed + shrinking)))
    b.require(-left.dims[0], "no sample was accepted: a parameter is too large for the result")
    return results
