"""What the host needs to know to launch a kernel."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from tf2hlo.xla.codegen.access import Store
from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.ir.dims import Dim, Symbol

NEXT_WEIGHT_BYTES = Symbol("next_weight_bytes", 0, math.inf)


@dataclass(frozen=True, kw_only=True)
class Launchable:
    # The pairs of a result and an argument that may be the same memory.
    may_share: frozenset[tuple[int, int]] = frozenset()


@dataclass(frozen=True)
class Kernel(Launchable):
    """One function that the CPU's threads share."""

    symbol: str
    sizes: tuple[Dim, ...]
    tasks: Dim
    work: Dim  # Roughly, in cycles.
    scratch_bytes: Dim
    # Those that it calls, such as a sort's comparator. Their addresses follow its buffers.
    functions: tuple[str, ...] = ()
    generated: bool = True  # Else it is one of the runtime's routines.
    # A constant argument, and how to lay it out as the kernel reads it.
    repacked: tuple[int, Callable[[np.ndarray], np.ndarray]] | None = None
    # A GEMM has one more buffer after its results: the next one's weights, to prefetch. Its sizes
    # may hold their length, as `NEXT_WEIGHT_BYTES`.
    is_gemm: bool = False
    weights: int | None = None  # The argument that holds its own.


def sharable_buffers(
    stores: list[Store], parameters: int, also_read: Iterable[Expr] = ()
) -> frozenset[tuple[int, int]]:
    """A result may overwrite an argument that is read only where, and before, it is stored.

    A reduction that reads at a store's own offset runs ahead of the loops that it shares with it.
    """
    unsafe = {x.data.buffer for x in post_order(also_read) if x.op == "load"}
    read: dict[int, set[tuple[Dim, int]]] = {number: set() for number in range(parameters)}
    for x in post_order(store.value for store in stores):
        if x.op == "load" and x.data.buffer in read:
            read[x.data.buffer].add((x.data.offset, x.dtype.itemsize))
    written: dict[int, set[tuple[Dim, int]]] = {}
    for address, value in stores:
        written.setdefault(address.buffer, set()).add((address.offset, value.dtype.itemsize))
    innermost = stores[0].address.offset
    return frozenset(
        (buffer - parameters, number)
        for buffer, own in written.items()
        if any(offset == innermost for offset, _ in own)
        for number, places in read.items()
        if number not in unsafe and places <= own
    )
