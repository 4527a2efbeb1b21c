"""Prefetches the rows that a gather or a scatter will reach a few trips later.

The processor cannot guess an address that comes from data, and would wait for each row in turn.
"""

from collections.abc import Container
from typing import NamedTuple

from tf2hlo.xla.codegen import loop_analysis
from tf2hlo.xla.codegen.access import Address, Nest
from tf2hlo.xla.codegen.elementwise.expr import post_order
from tf2hlo.xla.codegen.indices import computed_in, estimate, stride_of, variables_of
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.loops.memory_access import stored_dtype
from tf2hlo.xla.cpu.loops.vector_emitter import VectorEmitter
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

_LINE_BYTES = 64
_MOST_ROW_BYTES = 512  # The processor follows a longer row by itself.
_TRIPS_AHEAD = 32
_MOST_INDEX_OPERATIONS = 32  # They are computed twice.


class IndirectRow(NamedTuple):
    address: Address
    dtype: DType


def indirect_rows(nest: Nest, loops: list[Loop], large: Container[int]) -> list[IndirectRow]:
    """What the last loop runs along in the `large` buffers, where the one around it picks."""
    if len(loops) < 2:
        return []
    rows, inner = loops[-2].variable, loops[-1].variable

    def is_indirect(address: Address) -> bool:
        picks = computed_in(address.offset)
        if not any(rows in x.variables for x in picks) or any(inner in x.variables for x in picks):
            return False
        work = post_order(picks)
        return (
            stride_of(address.offset, inner) == 1
            and variables_of(address.offset).issubset(nest.variables)
            and len(work) <= _MOST_INDEX_OPERATIONS
            and not loop_analysis.reductions_in(work)
        )

    loads = ((x.data, x.dtype) for x in post_order(nest.roots()) if x.op == "load")
    stores = ((address, value.dtype) for address, value in nest.stores)
    found = (IndirectRow(x._replace(guard=()), dtype) for x, dtype in (*loads, *stores))
    return [x for x in dict.fromkeys(found) if x.address.buffer in large and is_indirect(x.address)]


def prefetch_rows(
    e: VectorEmitter, rows: list[IndirectRow], outer: Loop, inner: Loop, position: Value
) -> None:
    """At the start of a trip of `outer`, before it is entered."""
    f, last = e.f, e.first_index(outer.extent - 1)
    with f.block() as block:
        block.is_hoist_barrier = True
        e.enter(outer, f.intrinsic("smin", f.add(position, _TRIPS_AHEAD), last))
        e.enter(inner, literal(0))
        for address, dtype in rows:
            start = e.pointer(address, stored_dtype(dtype))
            size = min(estimate(inner.extent) * dtype.itemsize, _MOST_ROW_BYTES)
            for offset in range(0, size, _LINE_BYTES):
                f.prefetch(f.offset(start, dtypes.U8, offset))
