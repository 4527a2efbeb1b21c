"""What is drawn from Philox.

The buffers are the stream's three parts and the result. The one size is the number of results.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

from tf2hlo.xla.codegen.elementwise.expr import unary
from tf2hlo.xla.codegen.llvm import Module, vector_literal
from tf2hlo.xla.codegen.routines.random import Maths, truncated_normal
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_functions import export, subroutine
from tf2hlo.xla.codegen.script_values import (
    Number,
    Pointer,
    call,
    function,
    given,
    local_array,
    together,
    value_of,
)
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.routines.random import TASK_BYTES, symbol_of
from tf2hlo.xla.ir.dtypes import S64, U8, U32, U64, DType
from tf2hlo.xla.ir.instructions.random import DISTRIBUTIONS
from tf2hlo.xla.lib import philox
from tf2hlo.xla.lib.philox import BLOCK_BYTES

_MANY, _FEW = 16, 4  # Blocks that are mixed at once. It takes many to hide the rounds' latency.
_TASK_BLOCKS = TASK_BYTES // BLOCK_BYTES
# LLVM makes them calls of the C library, whose roundings TensorFlow's kernels have too.
_LIBM = Maths(*(functools.partial(unary, name) for name in ("log", "sin", "cos")))

Stream = Sequence[Number]
Fill = Callable[..., None]


def _blocks(stream: Stream, first: Number, count: int) -> Number:
    """Consecutive blocks as one vector."""
    order = [i + j for i in range(0, count, 4) for j in (0, 2, 1, 3)]  # As x86 interleaves.
    words = philox.block(stream, first + given(vector_literal(order, S64)))
    low, high = map(value_of, together(philox.bits(words, U64)))
    picks = (lane + half for lane in order for half in (0, count))
    return given(function().shuffle(low, high, picks))


@script
def _fill(
    key: Number, low: Number, high: Number, first: Number, size: Number, address: Number
) -> None:
    """Writes `size` bytes of the stream, from the block `first` on."""
    stream, spare = [x.astype(U64) for x in (key, low, high)], local_array(U64, 2 * _FEW)
    whole = size & -(_MANY * BLOCK_BYTES)
    for done in loop(0, whole, _MANY * BLOCK_BYTES):
        Pointer.at(address + done, U64)[0] = _blocks(stream, first + done // BLOCK_BYTES, _MANY)
    for done in loop(whole, size, _FEW * BLOCK_BYTES):
        spare[0] = _blocks(stream, first + done // BLOCK_BYTES, _FEW)
        call("memcpy", address + done, spare, min(size - done, _FEW * BLOCK_BYTES))


_fill_anywhere = subroutine(_fill)
_fill_with_avx2 = subroutine(_fill, '"target-features"="+avx2"')


@script
def _fill_on_x86(*arguments: Number) -> None:
    if call("has_avx2", result=U8):
        _fill_with_avx2(*arguments)
    else:
        _fill_anywhere(*arguments)


@script
def _bits(fill: Fill, count: Number, results: Pointer, begin: Number, end: Number) -> None:
    start, stop = begin * TASK_BYTES, min(end * TASK_BYTES, count * results.dtype.itemsize)
    fill(begin * _TASK_BLOCKS, stop - start, results.address + start)


@script
def _normal(fill: Fill, count: Number, results: Pointer, begin: Number, end: Number) -> None:
    """A task's results take the place of its words, and are then copied."""
    words, size = local_array(U32, 4 * _TASK_BLOCKS), count * results.dtype.itemsize
    for start in loop(begin * TASK_BYTES, min(end * TASK_BYTES, size), TASK_BYTES):
        own_size = min(TASK_BYTES, size - start)
        blocks = (own_size + BLOCK_BYTES - 1) // BLOCK_BYTES
        fill(start // BLOCK_BYTES, blocks * BLOCK_BYTES, words.address)
        for number in loop(blocks):
            block = words + 4 * number
            pairs = philox.normal_pairs([block[i] for i in range(4)], results.dtype, _LIBM)
            for place, x in enumerate(together(itertools.chain(*pairs))):
                block.view(results.dtype)[place] = x
        call("memcpy", results.address + start, words, own_size)


@script
def _truncated(stream: Stream, count: Number, results: Pointer, begin: Number, end: Number) -> None:
    groups = (count * results.dtype.itemsize + BLOCK_BYTES - 1) // BLOCK_BYTES
    for group in loop(begin * _TASK_BLOCKS, min(end * _TASK_BLOCKS, groups)):
        truncated_normal(group, stream, count, results, _LIBM)


@script
def _permutation(fill: Fill, count: Number, order: Pointer) -> None:
    batch = 4 * _TASK_BLOCKS
    words = local_array(U32, batch)
    for i in loop(0, count - 3, 4):
        order[i] = i + given(vector_literal(range(4), S64))
    for i in loop(count & -4, count):
        order[i] = i
    for start in loop(0, count - 1, batch):
        stop = min(start + batch, count - 1)
        fill(start // 4, 4 * (stop - start), words.address)
        for i in loop(start, stop):
            other = i + (words[i - start] % (count - i).astype(U64)).astype(S64)
            order[i], order[other] = order[other], order[i]


def _routine(distribution: str, dtype: DType, target: Target) -> Callable[..., None]:
    def routine(buffers: Number, sizes: Number, begin: Number, end: Number) -> None:
        stream = [Pointer.at(Pointer.at(buffers)[i], U64)[0] for i in range(3)]
        count, results = Pointer.at(sizes)[0], Pointer.at(Pointer.at(buffers)[3], dtype)
        fill = _fill_on_x86 if "sse2" in target.features else _fill_anywhere
        fill = functools.partial(fill, *stream)
        if distribution == "permutation":
            _permutation(fill, count, results)
        elif distribution == "truncated_normal":
            _truncated(stream, count, results, begin, end)
        else:
            (_bits if distribution == "bits" else _normal)(fill, count, results, begin, end)

    return routine


def define(module: Module, target: Target) -> None:
    for distribution, taken in DISTRIBUTIONS.items():
        for dtype in taken:
            export(module, symbol_of(distribution, dtype), _routine(distribution, dtype, target))
