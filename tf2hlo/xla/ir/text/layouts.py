"""`bitcast`, the one instruction whose value depends on how XLA lays arrays out."""

import re

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.scanner import parse_int, shown, split
from tf2hlo.xla.ir.shape import Shape

_LAYOUT = re.compile(r"\{([^:{}]*+)(?::([^{}]*+))?\}$")
_MEMORY_SPACE = re.compile(r"S\(\d+\)")


def bitcast(x: XlaOp, x_text: str, result: Shape, result_text: str) -> XlaOp:
    """The same memory as another array. The texts are the two shapes, with their layouts."""
    if x.shape.is_tuple or result.is_tuple or not (x.shape.is_static and result.is_static):
        raise HloError(f"cannot bitcast {x.shape} to {result}")
    b, order = x.builder, _major_to_minor(result_text, result.rank)
    stored = b.transpose(x, _major_to_minor(x_text, x.rank))
    if x.dtype != result.dtype:
        stored = _retyped(stored, result.dtype)
    stored = b.reshape(stored, [result.dims[axis] for axis in order])
    return b.transpose(stored, map(order.index, range(result.rank)))


def _major_to_minor(shape_text: str, rank: int) -> list[int]:
    if not (layout := _LAYOUT.search(shape_text)):
        return list(range(rank))
    order = [parse_int(axis) for axis in reversed(split(layout[1]))]
    if sorted(order) != list(range(rank)):
        raise HloError(f"the layout of {shown(shape_text)} does not order its axes")
    if _MEMORY_SPACE.sub("", layout[2] or ""):
        raise HloError(f"cannot bitcast {shown(shape_text)}, whose layout is tiled or packed")
    return order


def _retyped(x: XlaOp, dtype: dtypes.DType) -> XlaOp:
    b = x.builder
    x = x.astype(dtypes.U8) if x.dtype == dtypes.PRED else x
    wanted = dtypes.U8 if dtype == dtypes.PRED else dtype
    if (joined := dtypes.bit_width(wanted) // dtypes.bit_width(x.dtype)) > 1:
        x = b.reshape(x, [dims.floordiv(x.shape.size, joined), joined])
    return b.bitcast_convert(x, wanted).astype(dtype)
