"""Random arrays from ThreeFry. TF has it only under XLA, so these are XLA's numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import ml_dtypes

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instructions.random import paired_axis
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib import segments
from tf2hlo.xla.lib.indexing import index_in_dim, replaced, stack, take
from tf2hlo.xla.lib.random import as_vector
from tf2hlo.xla.lib.special import erfinv

_LEAST_FOR_LOGARITHM = 1e-7


class ThreeFry:
    """Each draw moves the counter. It and the key are u64 scalars."""

    def __init__(self, key: XlaOp, counter: XlaOp) -> None:
        self.key, self.counter = key, counter

    def bits(self, sizes: Sequence[int], dtype: DType) -> XlaOp:
        b, shape = self.key.builder, Shape(dtype, tuple(sizes))
        state = as_vector([self.key, self.counter])
        after, drawn = b.untuple(b.emit(hlo.RngBitGenerator, state, "rng_three_fry", shape))
        self.counter = index_in_dim(after, 1, 0)
        return drawn

    def integers(self, sizes: Sequence[int], start: XlaOp, stop: XlaOp) -> XlaOp:
        width = (stop - start).astype(f"u{start.dtype.itemsize}")
        return start + (self.bits(sizes, width.dtype) % width).astype(start.dtype)

    def uniform(self, sizes: Sequence[int], dtype: DType) -> XlaOp:
        b, kept = self.key.builder, ml_dtypes.finfo(dtype).nmant
        drawn = self.bits(sizes, dtypes.U32 if dtype == dtypes.BF16 else _unsigned(dtype))
        if dtype == dtypes.BF16:  # The high half of a float32, which cannot round up to 1.
            wide = b.bitcast_convert((drawn >> 9).astype(dtypes.F32) * 2.0**-23, dtypes.U32)
            return b.bitcast_convert((wide >> 16).astype(dtypes.U16), dtype)
        lost = dtypes.bit_width(dtype) - kept
        mantissa = drawn & (1 << kept) - 1 if dtype == dtypes.F16 else drawn >> lost
        return mantissa.astype(dtype) * 2.0**-kept

    def normal(self, sizes: Sequence[int], dtype: DType) -> XlaOp:
        """By Box and Muller, from neighbours along one axis."""
        b, own = self.key.builder, tuple(sizes) or (1,)
        axis = paired_axis(own)
        half = (own[axis] + 1) // 2
        pairs = self.uniform([*own[:axis], half, 2, *own[axis + 1 :]], _drawn_as(dtype))
        first, second = (index_in_dim(pairs, i, axis + 1) for i in range(2))
        radius, angle = b.sqrt(-2 * b.log(b.max(first, _LEAST_FOR_LOGARITHM))), math.tau * second
        both = stack([b.sin(angle) * radius, b.cos(angle) * radius], axis + 1)
        both = b.slice_in_dim(b.reshape(both, replaced(own, axis, 2 * half)), 0, own[axis], axis)
        return b.reshape(both, sizes).astype(dtype)

    def truncated_normal(self, sizes: Sequence[int], dtype: DType) -> XlaOp:
        shares = self.uniform(sizes, _drawn_as(dtype))
        shares = shares.astype(dtypes.F32) if dtype == dtypes.F16 else shares
        return (math.sqrt(2) * erfinv((2 * shares - 1) * math.erf(math.sqrt(2)))).astype(dtype)

    def shuffle(self, x: XlaOp, length: int) -> XlaOp:
        return take(x, segments.sorted_with_order(self.bits([length], dtypes.U64))[1])


def _unsigned(dtype: DType) -> DType:
    return dtypes.BY_NAME[f"u{dtypes.bit_width(dtype)}"]


def _drawn_as(dtype: DType) -> DType:
    return dtypes.F32 if dtype == dtypes.BF16 else dtype
