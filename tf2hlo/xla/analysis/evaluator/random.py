"""Counter-based random numbers (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3")."""

import math

import numpy as np

from tf2hlo.xla.analysis.evaluator.frame import Frame, rule
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dtypes import DType

Array = np.ndarray
_WORD = 0xFFFFFFFF


def _blocks(state: tuple[Array, ...], steps: Array) -> Array:
    """The four words of Philox at each of these steps past a counter, one block in each row."""
    key, low, high = state
    moved = low + steps.astype(np.uint64)
    carried = high + (moved < low)
    a, b, c, d = moved & _WORD, moved >> 32, carried & _WORD, carried >> 32
    for number in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a = second >> 32 ^ b ^ (int(key) + number * 0x9E3779B9) & _WORD
        c = first >> 32 ^ d ^ ((int(key) >> 32) + number * 0xBB67AE85) & _WORD
        b, d = second & _WORD, first & _WORD
    return np.stack([a, b, c, d], axis=-1).astype("<u4")


def _first_blocks(state: tuple[Array, ...], count: int, dtype: DType) -> Array:
    return _blocks(state, np.arange(-(-count * dtype.itemsize // 16)))


def _normal(blocks: Array, dtype: DType) -> Array:
    """A row of results for each block."""
    if dtype == dtypes.F32:
        uniform = (blocks & 0x7FFFFF) / 2**23
    else:
        uniform = ((blocks[:, ::2] & 0xFFFFF) * 2.0**32 + blocks[:, 1::2]) / 2**52
    radius = np.sqrt(-2 * np.log(np.maximum(uniform[:, ::2].astype(dtype), 1e-7)))
    angle = (2 * np.pi * uniform[:, 1::2]).astype(dtype)
    pairs = np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=-1)
    return pairs.reshape(uniform.shape)


def _truncated_normal(state: tuple[Array, ...], count: int, dtype: DType) -> Array:
    width = 16 // dtype.itemsize
    groups = np.empty((-(-count // width), width), dtype)
    filled, step = np.zeros(len(groups), int), 0
    while (rows := np.flatnonzero(filled < width)).size:
        for column in _normal(_blocks(state, rows * width * 64 + step), dtype).T:
            is_kept = (abs(column) < 2) & (filled[rows] < width)
            groups[rows[is_kept], filled[rows[is_kept]]] = column[is_kept]
            filled[rows[is_kept]] += 1
        step += 1
    return groups


def _permutation(words: Array, count: int) -> Array:
    order = list(range(count))
    for place, word in zip(range(count - 1), words.ravel().tolist(), strict=False):
        other = place + word % (count - place)
        order[place], order[other] = order[other], order[place]
    return np.array(order, np.int64)


@rule(hlo.Philox)
def _philox(x: hlo.Philox, frame: Frame, *state: Array) -> Array:
    count = frame.size(x.count)
    if x.distribution == "permutation":
        return _permutation(_first_blocks(state, count, dtypes.U32), count)
    if x.distribution == "truncated_normal":
        return _truncated_normal(state, count, x.dtype).ravel()[:count]
    blocks = _first_blocks(state, count, x.dtype)
    drawn = blocks.view(x.dtype) if x.distribution == "bits" else _normal(blocks, x.dtype)
    return drawn.ravel()[:count]


def _three_fry(key: Array, counters: Array) -> tuple[Array, Array]:
    keys = [int(key) & _WORD, int(key) >> 32]
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    a, b = counters.astype(np.uint32) + keys[0], (counters >> 32).astype(np.uint32) + keys[1]
    for number in range(1, 6):
        for distance in (13, 15, 26, 6) if number % 2 else (17, 29, 16, 24):
            a = a + b
            b = a ^ (b << distance | b >> 32 - distance)
        a, b = a + keys[number % 3], b + keys[(number + 1) % 3] + number
    return a, b


def _three_fry_bits(x: hlo.RngBitGenerator, key: Array, counter: Array) -> tuple[Array, int]:
    """The bits, and how many steps they took."""
    sizes, axis = x.declared.static_dims or (1,), x.paired_axis
    if x.declared.dtype.itemsize == 8:
        low, high = _three_fry(key, counter + np.arange(math.prod(sizes), dtype=np.uint64))
        return low | high.astype(np.uint64) << 32, low.size
    before, half, after = sizes[:axis], -(-sizes[axis] // 2), sizes[axis + 1 :]
    steps = np.arange(math.prod((*before, half, *after)), dtype=np.uint64)
    words = [w.reshape(*before, half, *after) for w in _three_fry(key, counter + steps)]
    paired = np.stack(words, axis + 1).reshape(*before, 2 * half, *after)
    return paired.take(np.arange(sizes[axis]), axis), steps.size


@rule(hlo.RngBitGenerator)
def _rng_bit_generator(x: hlo.RngBitGenerator, frame: Frame, state: Array) -> tuple[Array, Array]:
    key, low, high = state[0], state[1], state[2 % len(state)]
    count = frame.size(x.declared.size)
    if x.algorithm == "rng_three_fry":
        bits, steps = _three_fry_bits(x, key, low)
    else:
        words = dtypes.U64 if x.declared.dtype.itemsize == 8 else dtypes.U32
        blocks = _first_blocks((key, low, high), count, words)
        bits, steps = blocks.view(words).ravel()[:count], len(blocks)
    moved = low + np.uint64(steps)
    after = np.array([key, moved, high + np.uint64(moved < low)][: len(state)])
    return after, bits.astype(x.declared.dtype).reshape(x.declared.static_dims)
