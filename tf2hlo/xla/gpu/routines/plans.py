"""Collects the scratch memory and the launches of a routine."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import Launch, Plan, launch
from tf2hlo.xla.gpu.routines.arrays import Array
from tf2hlo.xla.gpu.routines.teams import grid_thread
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction

_THREADS = 128


class Late(NamedTuple):
    """A size that is given at the launch, so that one kernel serves many."""

    size: Dim


@functools.cache
def _stand_in(place: int) -> Symbol:
    return Symbol("late", 0, 2**62)


class PlanWriter:
    def __init__(
        self, x: Instruction, module: Module, operands: Sequence[Instruction] | None = None
    ) -> None:
        taken = [y.shape for y in (x.operands if operands is None else operands)]
        arrays = [Array(i, shape.dtype) for i, shape in enumerate([*taken, *x.shape.leaves()])]
        self.operands, self.results = arrays[: len(taken)], arrays[len(taken) :]
        self._module = module
        self._scratch_bytes: list[Dim] = []
        self._launches: list[Launch] = []
        self._kernels: dict[Hashable, Launch] = {}

    def scratch(self, dtype: DType, count: Dim) -> Array:
        self._scratch_bytes.append(count * dtype.itemsize)
        return Array(len(self.operands) + len(self.results) + len(self._scratch_bytes) - 1, dtype)

    def launch(self, body: Callable[..., None], blocks: Dim, threads: int, *arguments: Any) -> None:
        if blocks == 0:
            return
        late = {_stand_in(i): x.size for i, x in enumerate(arguments) if isinstance(x, Late)}
        passed = [_stand_in(i).dim if isinstance(x, Late) else x for i, x in enumerate(arguments)]
        if (key := (body, threads, *passed)) not in self._kernels:
            self._kernels[key] = launch(self._module, body, blocks, threads, *passed)
        sizes = tuple(dims.substitute(size, late) for size in self._kernels[key].sizes)
        self._launches.append(self._kernels[key]._replace(blocks=blocks, sizes=sizes))

    def for_each(self, body: Callable[..., None], count: Dim, *arguments: Any) -> None:
        """Runs `body(i, *arguments)` in a thread for each `i` below `count`."""
        self.launch(
            _guarded(body), dims.ceildiv(count, _THREADS), _THREADS, Late(count), *arguments
        )

    def fill(self, array: Array, count: Dim, value: int) -> None:
        self.for_each(_fill, count, array, value)

    def finish(self) -> Plan:
        return Plan(tuple(self._launches), tuple(self._scratch_bytes))


@functools.cache
def _guarded(body: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(body)
    def kernel(count: Number, *arguments: Any) -> None:
        _call_below(count, body, arguments)

    return kernel


@script
def _call_below(count: Number, body: Callable[..., None], arguments: Sequence[Any]) -> None:
    index = grid_thread()
    if index < count:
        body(index, *arguments)


def _fill(index: Number, array: Array, value: int) -> None:
    array[index] = value


def at_most(size: Dim, limit: int) -> int:
    """The largest that a size may be, up to a limit."""
    return int(min(dims.bounds(size)[1], limit))


def exceeds(size: Dim, limit: Dim) -> Dim:
    """1 or 0. As a factor of a count of blocks, it chooses launches at run time."""
    return dims.clamp(0, size - limit, 1)


def power_of_two(size: Dim, least: int, most: int) -> Dim:
    """The first that is at least `size`, between two others."""
    powers = (least << doublings for doublings in range((most // least).bit_length() - 1))
    return least + dims.total(power * exceeds(size, power) for power in powers)


def fixed_power_of_two(size: Dim, least: int, most: int) -> int:
    """The same for the largest that the size may be."""
    return max(least, 1 << (max(at_most(size, most), 1) - 1).bit_length())
