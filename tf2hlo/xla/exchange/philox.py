"""TensorFlow's random streams, in element-wise instructions."""

from collections.abc import Sequence

from tf2hlo.xla.exchange.rules import BEFORE_PADDING, spelled_out
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.foreign import on_arrays
from tf2hlo.xla.lib import philox
from tf2hlo.xla.lib.indexing import flatten, largest, positions, put, stack, take
from tf2hlo.xla.lib.loops import repeat, repeat_while


@spelled_out(BEFORE_PADDING, hlo.Philox)
def _philox(b: XlaBuilder, x: hlo.Philox, *stream: XlaOp) -> XlaOp:
    if x.distribution == "permutation":
        return _permutation(b.emit(hlo.Philox, *stream, "bits", x.count, dtypes.U32))
    width = philox.results_per_block(x.dtype)
    steps = b.iota(Shape(dtypes.U64, (dims.ceildiv(x.count, width),)))
    if x.distribution == "truncated_normal":
        rows = _truncated_normal(stream, steps, x.dtype)
    else:
        draw = philox.bits if x.distribution == "bits" else _normal
        rows = stack(draw(_block(stream, steps), x.dtype), 1)
    return b.slice(flatten(rows), [0], [x.count])


@spelled_out(BEFORE_PADDING, hlo.Iterate)
def _iterate(b: XlaBuilder, x: hlo.Iterate, *inputs: XlaOp) -> XlaOp:
    def step(trip: XlaOp, *state: XlaOp) -> list[XlaOp]:
        new = on_arrays(trip.builder, x.to_apply, state, state[0].dims)
        return [trip.builder.select(state[0], *pair) for pair in zip(new, state, strict=True)]

    def goes_on(trip: XlaOp, busy: XlaOp, *_: XlaOp) -> XlaOp:
        return (trip < x.most_trips) & largest(flatten(busy))

    return repeat_while(goes_on, step, [b.refine(y, x.shape.dims) for y in inputs])[x.index]


def _block(stream: Sequence[XlaOp], steps: XlaOp) -> list[XlaOp]:
    """With the rounds in a loop, which keeps the module small."""

    def mix(number: XlaOp, key: XlaOp, *words: XlaOp) -> list[XlaOp]:
        return [key, *philox.mix(words, key, number.astype(dtypes.U64))]

    return repeat(philox.ROUNDS, mix, [stream[0], *philox.counter(stream, steps)])[1:]


def _normal(words: Sequence[XlaOp], dtype: DType) -> list[XlaOp]:
    return [x for pair in philox.normal_pairs(words, dtype, words[0].builder) for x in pair]


def _truncated_normal(stream: Sequence[XlaOp], groups: XlaOp, dtype: DType) -> XlaOp:
    b, width = groups.builder, philox.results_per_block(dtype)

    def step(trip: XlaOp, rows: XlaOp, filled: XlaOp, *stream: XlaOp) -> list[XlaOp]:
        b, reserved = trip.builder, width * philox.BLOCKS_PER_TRUNCATED_NORMAL
        first = positions(filled, 0, dtypes.U64) * reserved
        for drawn in _normal(_block(stream, first + trip.astype(dtypes.U64)), dtype):
            is_kept = abs(drawn) < 2
            is_next = b.eq(positions(rows, 1), b.select(is_kept, filled, -1), [0])
            rows = b.select(is_next, b.broadcast_in_dim(drawn, rows.dims, [0]), rows)
            filled += is_kept.astype(filled.dtype)
        return [rows, filled, *stream]

    state = [b.full((*groups.dims, width), 0, dtype), b.full(groups.dims, 0, dtypes.S64), *stream]
    return repeat_while(lambda trip, rows, filled, *_: largest(filled < width), step, state)[0]


def _permutation(words: XlaOp) -> XlaOp:
    (count,) = words.dims

    def swap(place: XlaOp, order: XlaOp, words: XlaOp) -> list[XlaOp]:
        other = place + take(words, place).astype(place.dtype) % (count - place)
        moved = take(order, stack([other, place], 0))
        return [put(order, stack([place, other], 0), moved, "replace"), words]

    return repeat(count - 1, swap, [positions(words, 0), words])[0]
