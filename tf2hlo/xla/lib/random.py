"""Random arrays, with the streams of TensorFlow's CPU kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.lib.indexing import index_in_dim, positions, take
from tf2hlo.xla.lib.searching import search_sorted

_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_MOST_SAMPLES_BY_COUNTING = 16  # More are found by binary search.


class Stream(NamedTuple):
    """Philox at some counter. All three are u64 scalars."""

    key: XlaOp
    low: XlaOp
    high: XlaOp

    @staticmethod
    def from_seeds(first: XlaOp, second: XlaOp) -> Stream:
        """Mixes two integers, so that close seeds give unrelated streams."""
        b = first.builder
        key = b.scalar(_SCRAMBLING_KEY, dtypes.U64)
        mixed = bits(Stream(key, first.astype(key.dtype), second.astype(key.dtype)), [2], key.dtype)
        return Stream(index_in_dim(mixed, 0, 0), b.scalar(0, key.dtype), index_in_dim(mixed, 1, 0))

    def skipped(self, blocks: XlaOp) -> Stream:
        low = self.low + blocks
        # TF adds word by word, and loses the carry where adding it overflows the second word.
        is_lost = (blocks >> 32).eq(2**32 - 1) & (low.astype("u4") < blocks.astype("u4"))
        return Stream(self.key, low, self.high + ((low < blocks) & ~is_lost).astype(dtypes.U64))

    def draw(self, distribution: str, sizes: Sequence[Dim], dtype: DType) -> XlaOp:
        b = self.key.builder
        return b.reshape(b.emit(hlo.Philox, *self, distribution, dims.product(sizes), dtype), sizes)


def as_vector(scalars: Sequence[XlaOp]) -> XlaOp:
    """By selection, which is one kernel where a concatenation would be several."""
    b = scalars[0].builder
    vector = b.broadcast(scalars[0], [len(scalars)])
    for place, scalar in enumerate(scalars[1:], 1):
        vector = b.select(positions(vector, 0).eq(place), scalar, vector)
    return vector


def bits(stream: Stream, sizes: Sequence[Dim], dtype: DType) -> XlaOp:
    """Integers over the type's whole range. A narrow one takes the low bits of a word."""
    words = dtypes.U64 if dtype.itemsize == 8 else dtypes.U32
    return stream.draw("bits", sizes, words).astype(dtype)


def uniform(stream: Stream, sizes: Sequence[Dim], dtype: DType) -> XlaOp:
    """In [0, 1): a number in [1, 2) with a random mantissa, less one."""
    unsigned = np.dtype(f"u{dtype.itemsize}")
    drawn = bits(stream, sizes, unsigned)
    if dtype == dtypes.F64:  # The first word is the high one.
        drawn = drawn << 32 | drawn >> 32
    mantissa = drawn & (1 << ml_dtypes.finfo(dtype).nmant) - 1
    return drawn.builder.bitcast_convert(mantissa | np.ones((), dtype).view(unsigned), dtype) - 1


def uniform_integers(stream: Stream, sizes: Sequence[Dim], start: XlaOp, stop: XlaOp) -> XlaOp:
    """In [start, stop)."""
    unsigned = np.dtype(f"u{start.dtype.itemsize}")
    width = (stop - start).astype(unsigned)
    return start + (bits(stream, sizes, unsigned) % width).astype(start.dtype)


def normal(stream: Stream, sizes: Sequence[Dim], dtype: DType) -> XlaOp:
    return stream.draw("normal", sizes, _drawn_as(dtype)).astype(dtype)


def truncated_normal(stream: Stream, sizes: Sequence[Dim], dtype: DType) -> XlaOp:
    """Within two standard deviations."""
    return stream.draw("truncated_normal", sizes, _drawn_as(dtype)).astype(dtype)


def _drawn_as(dtype: DType) -> DType:
    return dtypes.F32 if dtypes.is_narrow_float(dtype) else dtype


def shuffle(stream: Stream, x: XlaOp) -> XlaOp:
    """Along the first axis."""
    return take(x, stream.draw("permutation", x.dims[:1], dtypes.S64)) if x.rank else x


def categorical(stream: Stream, logits: XlaOp, samples: Dim) -> XlaOp:
    """Classes for each row. One whose logit is not finite is never drawn."""
    b, (batch, classes) = logits.builder, logits.dims
    logits = logits.astype(dtypes.F64)
    is_finite = b.is_finite(logits)
    largest = b.reduce_with("maximum", b.select(is_finite, logits, -np.inf), [1], keep_dims=True)
    running = b.scan(b.select(is_finite, b.exp(logits - largest), 0), "add", 1)
    total = b.slice_in_dim(running, classes - 1, classes, 1)
    targets = uniform(stream, [batch, samples], dtypes.F64) * total
    if not dims.at_least(_MOST_SAMPLES_BY_COUNTING, samples):
        return search_sorted(running, targets, right=True)
    every = (batch, samples, classes)
    passed = b.le(b.broadcast_in_dim(running, every, [0, 2]), targets, [0, 1])
    return b.reduce_with("add", passed.astype(dtypes.S64), [2])
