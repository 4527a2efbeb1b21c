"""The device's memory, in counted blocks that a `Pool` keeps for reuse.

A request gets the oldest free block of its size class. So equal runs get equal addresses, which
lets them replay one graph. A pool serves one stream, so a block is free as soon as it is dropped.
"""

import ctypes
from typing import Any

from tf2hlo.xla.codegen.elementwise.expr import select, unary
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_functions import subroutine
from tf2hlo.xla.codegen.script_values import Number, Pointer, Record, call
from tf2hlo.xla.gpu.runtime.structures import SIZE_CLASSES, Allocator, Block, Pool, Queue
from tf2hlo.xla.ir import dtypes

_LEAST_TRIMMED_BYTES = 1 << 30
_SMALLEST, _LARGEST = 256, 1 << 48


def block_at(address: Number) -> Any:
    return Record(Block, address)


@script
def _pool_in_use(queue: Any) -> Any:
    own, borrowed = (queue.address + field.offset for field in (Queue.own, Queue.borrowed))
    return Record(Pool, select(queue.allocator != 0, borrowed, own))


@script
def allocate(queue: Any, size: Number) -> Number:
    """A block with one reference that is in no list, or 0."""
    new = block_at(call("calloc", 1, ctypes.sizeof(Block), result=dtypes.S64))
    allocator = queue.allocator
    function = Record(Allocator, allocator).allocate if allocator != 0 else queue.allocate
    if new.address == 0 or call(function, new, size, allocator) != 0:
        call("free", new)
        return 0
    new.references, new.capacity = 1, size
    return new.address


@script
def give_back(queue: Any, block: Any) -> None:
    call(block.free if block.owner != 0 else queue.free, block.memory, block.owner)
    call("free", block)


@subroutine
@script
def take(queue_address: Number, size: Number, may_hoard: Number) -> Number:
    """A block with one reference, or 0. Unless `may_hoard`, 0 also asks for a `trim`."""
    if not 0 <= size <= _LARGEST:
        return 0
    queue = Record(Queue, queue_address)
    pool = _pool_in_use(queue)
    # Eight classes lie between two powers of two.
    last: Number = max(size, _SMALLEST) - 1
    shift = 60 - unary("ctlz", last)
    capacity = ((last >> shift) + 1) << shift
    link = pool.blocks + (8 * shift + (last >> shift) - 8)
    while link[0] != 0:
        if block_at(link[0]).references == 0:
            block_at(link[0]).references = 1
            return link[0]
        link = Pointer.at(link[0] + Block.next.offset)
    if not may_hoard and pool.held_bytes + capacity > max(pool.trim_at_bytes, _LEAST_TRIMMED_BYTES):
        return 0
    link[0] = allocate(queue, capacity)
    if link[0] != 0:
        pool.held_bytes += capacity
        pool.trim_at_bytes = max(pool.trim_at_bytes, 2 * pool.held_bytes * may_hoard)
    return link[0]


@subroutine
@script
def trim(queue_address: Number) -> None:
    """Gives back the free blocks. No recorded launch may still be waiting."""
    queue: Any = Record(Queue, queue_address)
    pool = _pool_in_use(queue)
    if queue.allocator == 0 or not Record(Allocator, queue.allocator).follows_stream:
        call(queue.cuCtxSynchronize)
    for size_class in loop(SIZE_CLASSES):
        link = pool.blocks + size_class
        while link[0] != 0:
            block = block_at(link[0])
            if block.references == 0:
                pool.held_bytes -= block.capacity
                link[0] = block.next
                give_back(queue, block)
            else:
                link = Pointer.at(block.address + Block.next.offset)
    pool.trim_at_bytes = 0


@script
def begin_run(queue: Any, allocator: Number, stream: Number) -> None:
    queue.allocator, queue.stream = allocator, stream
    if allocator == 0 and queue.stream_of_own != stream:
        # It may still be using the free blocks. It may also be gone, so it cannot be asked.
        call(queue.cuCtxSynchronize)
        queue.stream_of_own = stream


@script
def end_run(queue: Any) -> None:
    """Of borrowed memory, only the outputs remain, and they are now the caller's."""
    if queue.allocator != 0:
        trim(queue.address)
        call("memset", queue.address + Queue.borrowed.offset, 0, ctypes.sizeof(Pool))
        queue.allocator = 0
