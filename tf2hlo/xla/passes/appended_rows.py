"""Reads a long array and the few rows that were appended to it each where it lies.

A decoder appends a token's key to all the earlier ones, only to multiply by them and to slice them
apart again. Once nothing needs the concatenation, nothing is copied.
"""

from typing import NamedTuple

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.lib.indexing import replaced
from tf2hlo.xla.options import options
from tf2hlo.xla.passes.rewrite import Rules

APPENDED_ROWS = Rules(name="appended-rows")
_LEAST_RATIO = 8  # Of the old rows to the new, and to the rows that multiply them.
_MOST_VIEWS = 6


class _Appended(NamedTuple):
    old: Instruction
    new: Instruction
    axis: int

    @property
    def pieces(self) -> tuple[Instruction, Instruction]:
        return self.old, self.new

    @property
    def length(self) -> Dim:
        return self.old.shape.dims[self.axis]


def _taken_apart(x: Instruction, views: int = _MOST_VIEWS) -> _Appended | None:
    """Through reshapes, transposes and stacks."""
    if isinstance(x, hlo.Concatenate) and len(x.pieces) == 2:
        large, small = (estimate(piece.shape.size) for piece in x.pieces)
        if large >= max(_LEAST_RATIO * small, options().streamed_elements):
            return _Appended(x.pieces[0], x.pieces[1], x.dimension)
    if not (views and isinstance(x, hlo.Concatenate | hlo.Reshape | hlo.Transpose)):
        return None
    if not (first := _taken_apart(x.operands[0], views - 1)):
        return None
    if isinstance(x, hlo.Transpose):
        old, new = (hlo.Transpose(piece, x.permutation) for piece in first.pieces)
        return _Appended(old, new, x.permutation.index(first.axis))
    if isinstance(x, hlo.Reshape):
        return _reshaped(first, x)
    parts = [first, *filter(None, (_taken_apart(piece, views - 1) for piece in x.pieces[1:]))]
    is_alike = all((part.axis, part.length) == (first.axis, first.length) for part in parts)
    if len(parts) < len(x.pieces) or not is_alike or first.axis == x.dimension:
        return None
    olds, news, _ = zip(*parts, strict=True)
    return _Appended(
        hlo.Concatenate(olds, x.dimension), hlo.Concatenate(news, x.dimension), first.axis
    )


def _reshaped(parts: _Appended, x: hlo.Reshape) -> _Appended | None:
    before = x.operand.shape.dims
    wanted = dims.product(before[: parts.axis]), before[parts.axis]
    for axis, size in enumerate(x.sizes):
        if (dims.product(x.sizes[:axis]), size) == wanted:
            old, new = (
                hlo.Reshape(y, replaced(x.sizes, axis, y.shape.dims[parts.axis]))
                for y in parts.pieces
            )
            return _Appended(old, new, axis)
    return None


def _sliced(x: Instruction, axis: int, start: Dim, limit: Dim) -> Instruction:
    sizes = x.shape.dims
    starts = replaced((0,) * len(sizes), axis, start)
    return hlo.Slice(x, starts, replaced(sizes, axis, limit), (1,) * len(sizes))


@APPENDED_ROWS(hlo.Slice)
def slice_one_part(x: hlo.Slice) -> Instruction | None:
    if not (parts := _taken_apart(x.operand)):
        return None
    start, limit = x.starts[parts.axis], x.limits[parts.axis]
    if dims.at_least(parts.length, limit):
        return hlo.Slice(parts.old, x.starts, x.limits, x.strides)
    if not dims.at_least(start, parts.length):
        return None
    starts = replaced(x.starts, parts.axis, start - parts.length)
    return hlo.Slice(
        parts.new, starts, replaced(x.limits, parts.axis, limit - parts.length), x.strides
    )


@APPENDED_ROWS(hlo.Dot)
def multiply_by_each_part(x: hlo.Dot) -> Instruction | None:
    c, parts = contraction_of(x), _taken_apart(x.rhs)
    if not parts or _LEAST_RATIO * estimate(dims.product(c.rows)) > estimate(parts.length):
        return None
    if parts.axis in x.rhs_free:
        place = x.shape.rank - len(x.rhs_free) + x.rhs_free.index(parts.axis)
        return hlo.Concatenate(tuple(x.rebuilt([x.lhs, y], ()) for y in parts.pieces), place)
    is_unrounded = x.lhs.shape.dtype == x.rhs.shape.dtype == x.dtype
    if parts.axis not in x.rhs_contracting or not is_unrounded:
        return None
    axis = x.lhs_contracting[x.rhs_contracting.index(parts.axis)]
    ends = 0, parts.length, x.rhs.shape.dims[parts.axis]
    old, new = (
        x.rebuilt([_sliced(x.lhs, axis, ends[i], ends[i + 1]), y], (), dtype=c.accumulator)
        for i, y in enumerate(parts.pieces)
    )
    return hlo.Convert(hlo.Binary("add", old, new), x.dtype)
