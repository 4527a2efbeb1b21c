"""The element of a given rank in each row, found without sorting."""

from __future__ import annotations

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.lib.indexing import index_type
from tf2hlo.xla.lib.searching import loop

_DIGIT_BITS = 2


def _in_order(bits: XlaOp) -> XlaOp:
    """From a float's bits to an integer of the same total order, or back."""
    return bits.builder.select(bits < 0, bits ^ dtypes.integer_range(bits.dtype)[1], bits)


def nth_smallest(x: XlaOp, n: Dim) -> XlaOp:
    """Along the last axis. Each trip counts the keys under a few bounds, to fix one more digit."""
    b, axis, is_float = x.builder, x.rank - 1, dtypes.is_float(x.dtype)
    keys = _in_order(b.bitcast_convert(x, f"i{x.dtype.itemsize}")) if is_float else x
    counter = index_type(x.dims[axis])

    def refine(shift: XlaOp, found: XlaOp, keys: XlaOp) -> list[XlaOp]:
        b, step, best = shift.builder, 1 << shift.astype(keys.dtype), found
        for _ in range(1, 1 << _DIGIT_BITS):
            found += step
            under = b.lt(keys, found, range(axis)).astype(counter)
            best = b.select(b.reduce_with("add", under, [axis]) <= n, found, best)
        return [shift - _DIGIT_BITS, best, keys]

    top = b.scalar(8 * x.dtype.itemsize - _DIGIT_BITS, dtypes.S32)
    least = b.full(x.dims[:axis], dtypes.lowest(keys.dtype), keys.dtype)
    found = loop("select", [top, least, keys], lambda shift, *_: shift >= 0, refine)[1]
    return b.bitcast_convert(_in_order(found), x.dtype) if is_float else found
