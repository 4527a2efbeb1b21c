"""Scans, top-k and searches, in XLA's instructions."""

from tf2hlo.xla.exchange.bounds import is_dynamic
from tf2hlo.xla.exchange.rules import AFTER_PADDING, BEFORE_PADDING, spelled_out
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp, identity
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.foreign import on_arrays
from tf2hlo.xla.lib.indexing import pad_in_dim, positions, put, replaced, take
from tf2hlo.xla.lib.loops import repeat
from tf2hlo.xla.lib.ordering import sorted_by


@spelled_out(BEFORE_PADDING, hlo.Scan)
def _scan_forwards(b: XlaBuilder, x: hlo.Scan, operand: XlaOp) -> XlaOp | None:
    axis = x.dimension
    if not x.reverse or (associative_op(x.to_apply) and not is_dynamic(operand.dims[axis])):
        return None
    return b.reverse(b.scan(b.reverse(operand, [axis]), x.to_apply, axis), [axis])


@spelled_out(AFTER_PADDING, hlo.Scan)
def _scan(b: XlaBuilder, x: hlo.Scan, operand: XlaOp) -> XlaOp:
    axis, size = x.dimension, operand.dims[x.dimension]
    if opcode := associative_op(x.to_apply):
        window = [hlo.WindowDim()] * operand.rank
        window[axis] = hlo.WindowDim(size, 1, *((0, size - 1) if x.reverse else (size - 1, 0)))
        return b.reduce_window(operand, identity(opcode, operand.dtype), opcode, window)
    layer = replaced(operand.dims, axis, 1)

    def step(trip: XlaOp, running: XlaOp) -> list[XlaOp]:
        b = trip.builder
        starts = [[at if i == axis else 0 for i in range(len(layer))] for at in (trip, trip + 1)]
        pair = [b.dynamic_slice(running, start, layer) for start in starts]
        return [b.dynamic_update_slice(running, on_arrays(b, x.to_apply, pair, layer), starts[1])]

    return repeat(size - 1, step, [operand])[0]


@spelled_out(BEFORE_PADDING, hlo.TopK)
def _top_k(b: XlaBuilder, x: hlo.TopK, operand: XlaOp) -> XlaOp:
    """XLA's compilers recognise this form, and not all of its readers know `topk`."""
    last = operand.rank - 1
    ranked = sorted_by(operand, [positions(operand, last, dtypes.S32)], "GT" if x.largest else "LT")
    return b.tuple(b.slice_in_dim(y, 0, x.k, last) for y in ranked)


def _compacted(mask: XlaOp) -> tuple[XlaOp, XlaOp, XlaOp]:
    """The true positions followed by zeros, the rank of each among them, and their count."""
    b, ones = mask.builder, mask.astype(dtypes.S64)
    ranks = b.scan(ones, "add", 0) - 1
    found = put(b.full_like(ones, 0), b.select(mask, ranks, -1), positions(mask, 0), "replace")
    return found, ranks, b.reduce_with("add", ones, [0])


@spelled_out(BEFORE_PADDING, hlo.Nonzero)
def _nonzero(b: XlaBuilder, x: hlo.Nonzero, mask: XlaOp) -> XlaOp:
    found, _, count = _compacted(mask)
    return b.tuple([found, count])


@spelled_out(BEFORE_PADDING, hlo.Unique)
def _unique(b: XlaBuilder, x: hlo.Unique, rows: XlaOp) -> XlaOp:
    count, width = rows.dims
    places = b.iota(Shape(dtypes.S64, (count,)))

    def by_column(column: XlaOp, order: XlaOp, rows: XlaOp) -> list[XlaOp]:
        return [sorted_by(take(take(rows, column, 1), order), [order])[1], rows]

    # Stable sorts by each column in turn make equal rows neighbours, with the earliest first.
    order = places if width == 0 else repeat(width, by_column, [places, rows])[0]
    ordered = take(rows, order)
    differs = b.reduce_with("or", ordered.ne(pad_in_dim(ordered, 0, 1, -1, 0)), [1])
    leaders = take(order, b.scan(b.select(differs, places, 0), "maximum", 0))
    earliest = put(places, order, leaders, "replace")
    first, ranks, distinct = _compacted(earliest.eq(places))
    return b.tuple([first, take(ranks, earliest), distinct])
