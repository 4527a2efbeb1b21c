"""The device's memory, in counted blocks that are kept for reuse.

A request gets the oldest free block of its size class. So equal runs get equal addresses, which
lets them replay one graph. All work is on one stream, so a block is free as soon as it is dropped.
"""

import ctypes
from typing import Any

from tf2hlo.xla.codegen.elementwise.expr import unary
from tf2hlo.xla.codegen.script import loop, script
from tf2hlo.xla.codegen.script_values import Number, Pointer, Record, call
from tf2hlo.xla.gpu.runtime.structures import SIZE_CLASSES, Block
from tf2hlo.xla.ir import dtypes

LEAST_TRIMMED_BYTES = 1 << 30
_SMALLEST, _LARGEST = 256, 1 << 48


def block_at(address: Number) -> Any:
    return Record(Block, address)


@script
def take(queue: Any, size: Number, allocator: Number, may_hoard: Number) -> Number:
    """A block with one reference, or 0. Unless `may_hoard`, 0 also asks for a `trim`."""
    if not 0 <= size <= _LARGEST:
        return 0
    # Eight classes lie between two powers of two.
    last: Number = max(size, _SMALLEST) - 1
    shift = 60 - unary("ctlz", last)
    capacity = ((last >> shift) + 1) << shift
    link = queue.blocks + (8 * shift + (last >> shift) - 8)
    while link[0] != 0:
        if block_at(link[0]).references == 0:
            block_at(link[0]).references = 1
            return link[0]
        link = Pointer.at(link[0] + Block.next.offset)
    if not may_hoard and queue.held_bytes + capacity > queue.trim_at_bytes:
        return 0
    new = block_at(call("calloc", 1, ctypes.sizeof(Block), result=dtypes.S64))
    allocate = Pointer.at(allocator)[0] if allocator != 0 else queue.allocate
    if new.address == 0 or call(allocate, new, capacity, allocator) != 0:
        call("free", new)
        return 0
    new.references, new.capacity, link[0] = 1, capacity, new.address
    queue.held_bytes += capacity
    queue.trim_at_bytes = max(queue.trim_at_bytes, 2 * queue.held_bytes * may_hoard)
    return new.address


@script
def trim(queue: Any) -> None:
    """Gives back the free blocks. No recorded launch may still be waiting."""
    call(queue.cuCtxSynchronize)
    for size_class in loop(SIZE_CLASSES):
        link = queue.blocks + size_class
        while link[0] != 0:
            block = block_at(link[0])
            if block.references == 0:
                call(block.free if block.owner != 0 else queue.free, block.memory, block.owner)
                queue.held_bytes -= block.capacity
                link[0] = block.next
                call("free", block)
            else:
                link = Pointer.at(block.address + Block.next.offset)
    queue.trim_at_bytes = LEAST_TRIMMED_BYTES
