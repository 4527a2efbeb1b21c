"""Philox 4x32-10 (Salmon et al.), and the numbers that TensorFlow makes of its blocks.

It is written over any values with Python's operators, a `dtype` and `astype`: ops, expressions,
and the numbers and vectors of scripts. A stream is a key and a counter's two halves, all u64.

A word is a u32, or a u64 whose upper half is ignored. Vectors are faster with the second, since
they multiply the low halves of 64-bit lanes.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from tf2hlo.xla.ir.dtypes import F32, F64, U32, U64, DType

Value: TypeAlias = Any

ROUNDS = 10
BLOCK_BYTES = 16
BLOCKS_PER_TRUNCATED_NORMAL = 64  # What each result sets aside.
_FACTORS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)


def results_per_block(dtype: DType) -> int:
    return BLOCK_BYTES // dtype.itemsize


def block(stream: Sequence[Value], steps: Value, word: DType = U64) -> list[Value]:
    """The four words, so many steps past the counter."""
    words = [x.astype(word) for x in counter(stream, steps)]
    for number in range(ROUNDS):
        words = mix(words, stream[0], number)
    return words


def counter(stream: Sequence[Value], steps: Value) -> list[Value]:
    steps = steps.astype(U64)
    low = stream[1] + steps
    high = stream[2] + (low < steps).astype(U64)
    return [low, low >> 32, high, high >> 32]


def mix(words: Sequence[Value], key: Value, number: Value) -> list[Value]:
    """One round. Its `number` is a Python integer or a u64."""
    a, b, c, d = words
    from_a, from_c = _widened(a) * _FACTORS[0], _widened(c) * _FACTORS[1]
    low_key, high_key = key + number * _KEY_STEPS[0], (key >> 32) + number * _KEY_STEPS[1]
    return [
        (from_c >> 32).astype(a.dtype) ^ (b ^ low_key.astype(a.dtype)),
        from_c.astype(a.dtype),
        (from_a >> 32).astype(a.dtype) ^ (d ^ high_key.astype(a.dtype)),
        from_a.astype(a.dtype),
    ]


def _widened(word: Value) -> Value:
    return word.astype(U64) & 0xFFFFFFFF


def _joined(low: Value, high: Value) -> Value:
    return _widened(low) | high.astype(U64) << 32


def bits(words: Sequence[Value], dtype: DType) -> list[Value]:
    """A block as u32 or u64."""
    if dtype == U32:
        return [word.astype(U32) for word in words]
    return [_joined(*words[:2]), _joined(*words[2:])]


def mantissas(words: Sequence[Value], dtype: DType) -> list[Value]:
    """Of a block's uniform f32 or f64. In a double, the first word is the high one."""
    if dtype == F32:
        return [word & 0x7FFFFF for word in words]
    return [_joined(low, high & 0xFFFFF) for high, low in (words[:2], words[2:])]


def normal_pairs(words: Sequence[Value], dtype: DType, maths: Any) -> list[tuple[Value, Value]]:
    """By the Box-Muller transform. `maths` has a builder's `max`, `sqrt`, `log`, `sin`, `cos`."""
    unit, drawn, pairs = 2.0 ** (-23 if dtype == F32 else -52), mantissas(words, dtype), []
    for height, turn in zip(drawn[::2], drawn[1::2], strict=True):
        radius = maths.sqrt(-2 * maths.log(maths.max(height.astype(dtype) * unit, 1e-7)))
        angle = (turn.astype(F64) * (unit * math.tau)).astype(dtype)
        pairs.append((radius * maths.sin(angle), radius * maths.cos(angle)))
    return pairs
