"""Gives each thread some rows of the batch for all the steps of a recurrent layer.

Its state then stays in one core's cache, and no step waits for another thread. The weights have to
fit each core's cache. In training, the fork reaches from the forward loop to the backward one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import scalar_computation
from tf2hlo.xla.ir.cloning import Cloner
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.dtypes import S64
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Fork, Insert
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.indexing import replaced
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes.batch_axes import BatchAxes
from tf2hlo.xla.passes.loop_state import is_flat, unchanged_state
from tf2hlo.xla.passes.pipeline import computation_pass
from tf2hlo.xla.passes.regions import Region
from tf2hlo.xla.passes.simplify import repeated_constant

_MOST_TRIES = 16  # Each takes time linear in the computation.
_MOST_ROWS = 512  # Steps of more hide their barriers.
_MOST_ADDENDS = 32  # Each part has a copy of the weights' gradients.


@computation_pass("fork-rows")
def fork_rows(computation: Computation, options: CompilerOptions) -> Computation:
    """The parts do not follow the threads, which must not change a result."""
    refused: set[Computation] = set()
    for _ in range(_MOST_TRIES):
        loops = (x for x in computation.instructions if isinstance(x, hlo.While))
        seeds = ((x, dot) for x in loops if x.body not in refused for dot in _step_products(x))
        if not (seed := next(seeds, None)):
            break
        loop, product = seed
        region = Region(computation, loop)
        axes = BatchAxes(region.members, product, 0)
        if region.is_closed and _can_fork(region, axes, product.shape.dims[0]):
            computation = _Forker(region, axes, product.shape.dims[0]).run()
        else:
            refused.add(loop.body)
    return computation


def _step_products(loop: hlo.While) -> Iterator[hlo.Dot]:
    """Those of some rows and of weights that stay the same."""
    fixed = unchanged_state(loop)
    for x in loop.body.instructions if is_flat(loop) else ():
        if isinstance(x, hlo.Dot) and (x.rhs in fixed or isinstance(x.rhs, hlo.Constant)):
            c, (least_rows, least_weights) = contraction_of(x), options().forked_sizes
            has_rows = (
                not c.batch and bool(c.rows) and least_rows <= estimate(c.rows[0]) <= _MOST_ROWS
            )
            if has_rows and dims.at_least(x.rhs.shape.size, least_weights):
                yield x


def _can_fork(region: Region, axes: BatchAxes, batch: Dim) -> bool:
    inner = {s for x in region.members for c in x.computations for s in c.defined_symbols}
    if not dims.symbols_of(batch).isdisjoint(region.symbols | inner) or not axes.is_independent:
        return False
    loops = (c for x in region.members for callee in x.computations for c in callee.nested())
    return all(
        _weights_fit(own, axes) for own in (region.members, *(c.instructions for c in loops))
    )


def _weights_fit(instructions: Sequence[Instruction], axes: BatchAxes) -> bool:
    weights = {x.rhs for x in instructions if isinstance(x, hlo.Dot)}
    size = dims.total(x.shape.byte_size for x in weights if axes.axis_of(x) is None)
    return dims.at_least(2 * options().target.cache_bytes, size)


def _with_rows(sizes: Sequence[Dim], axis: int | None, size: Dim) -> tuple[Dim, ...]:
    return tuple(sizes) if axis is None else replaced(sizes, axis, size)


class _Forker:
    def __init__(self, region: Region, axes: BatchAxes, batch: Dim) -> None:
        self.region, self.axes, self.batch = region, axes, batch
        least, most = options().forked_sizes[0], options().forked_rows
        # An even count, so that two threads have equal shares.
        pairs = dims.ceildiv(batch, 2 * most) * dims.clamp(0, batch - least + 1, 1)
        if axes.sums:
            pairs = dims.minimum(pairs, _MOST_ADDENDS // 2)
        self.count = dims.maximum(2 * pairs, 1)
        self.part = Symbol("part", 0, dims.bounds(self.count)[1] - 1)
        self.start = batch * self.part.dim // self.count
        self.rows = batch * (self.part.dim + 1) // self.count - self.start
        self.prelude: list[Instruction] = []
        if not isinstance(self.rows, int):
            bound = dims.bounds(batch)[1] if axes.sums else max(most, least)
            if isinstance(batch, int):
                bound = dims.bounds(dims.ceildiv(batch, self.count))[1]
            rows = Symbol("rows", 0, bound)
            self.prelude = [hlo.DefineSize(hlo.SizeValue(self.rows, S64), rows)]
            self.rows = rows.dim

    def run(self) -> Computation:
        inputs = [x for x in self.region.inputs if not _is_constant(x)]
        parameters = [hlo.Parameter(number, x.shape) for number, x in enumerate(inputs)]
        new = {x: self._own_rows(x, x) for x in self.region.inputs if _is_constant(x)}
        new |= {x: self._own_rows(x, y) for x, y in zip(inputs, parameters, strict=True)}
        members = self._resized_all(self.region.members, new)
        outputs = self.region.outputs
        root = hlo.Tuple(tuple(self._inserted(x, new[x], n) for n, x in enumerate(outputs)))
        body = _built("part", parameters, [*self.prelude, *members], root)
        source = self.region.loop.source
        fork = Fork(tuple(inputs), body, self.count, self.part, source=source)
        results = (hlo.GetTupleElement(fork, number) for number in range(len(outputs)))
        return self.region.replaced(fork, list(map(self._joined, outputs, results)))

    def _own_rows(self, old: Instruction, whole: Instruction) -> Instruction:
        if (axis := self.axes.axis_of(old)) is None:
            return whole
        starts, sizes = _with_rows([0] * old.shape.rank, axis, self.start), old.shape.dims
        limits = _with_rows(sizes, axis, self.start + self.rows)
        return hlo.Slice(whole, starts, limits, (1,) * len(sizes), source=old.source)

    def _inserted(self, old: Instruction, own: Instruction, number: int) -> Instruction:
        """What has no rows is stacked."""
        if (axis := self.axes.axis_of(old)) is not None:
            return Insert(own, (), old.shape.dims, axis, self.start, number, source=old.source)
        piece, sizes = hlo.Reshape(own, (1, *old.shape.dims)), (self.count, *old.shape.dims)
        return Insert(piece, (), sizes, 0, self.part.dim, number, source=old.source)

    def _joined(self, old: Instruction, result: Instruction) -> Instruction:
        if self.axes.axis_of(old) is not None:
            return result
        sizes, dtype = old.shape.dims, old.shape.dtype
        if old in self.axes.sums:
            zero, add = hlo.Constant(np.zeros((), dtype)), scalar_computation("add", dtype)
            return hlo.Reduce((result,), (zero,), (0,), add, source=old.source)
        rank = len(sizes) + 1
        return hlo.Reshape(hlo.Slice(result, (0,) * rank, (1, *sizes), (1,) * rank), sizes)

    def _resized_all(
        self, instructions: Sequence[Instruction], new: dict[Instruction, Instruction]
    ) -> list[Instruction]:
        for x in instructions:
            new[x] = self._resized(x, [self._operand(x, n, new) for n in range(len(x.operands))])
        return [new[x] for x in instructions]

    def _operand(
        self, x: Instruction, number: int, new: dict[Instruction, Instruction]
    ) -> Instruction:
        old = x.operands[number]
        if isinstance(old, hlo.Broadcast) and repeated_constant(old) is not None:
            axis = self.axes.axis_of(self.axes.operand(x, number))
            return hlo.Broadcast(old.operand, _with_rows(old.sizes, axis, self.rows), ())
        return new[old]

    def _resized(self, x: Instruction, operands: list[Instruction]) -> Instruction:
        if isinstance(x, hlo.While) and is_flat(x):
            callees = [self._resized_callee(x, callee) for callee in x.computations]
            return x.rebuilt(operands, callees)
        if (axis := self.axes.axis_of(x)) is None and not (x.operands or x.shape.is_tuple):
            return x
        sizes, changes = _with_rows(x.shape.dims, axis, self.rows), dict[str, Any]()
        if isinstance(x, hlo.Broadcast | hlo.Reshape | hlo.Refine | hlo.DynamicSlice):
            changes = {"sizes": sizes}
        elif isinstance(x, hlo.Slice):
            changes = {"limits": _with_rows(x.limits, axis, self.rows)}
        elif isinstance(x, hlo.Iota):
            return hlo.Iota(x.shape.with_dims(sizes), x.dimension, source=x.source)
        return x.rebuilt(operands, x.computations, None, **changes)

    def _resized_callee(self, loop: hlo.While, callee: Computation) -> Computation:
        shapes = [
            shape.with_dims(_with_rows(shape.dims, self.axes.state_axis(loop, number), self.rows))
            for number, shape in enumerate(loop.shape.elements or ())
        ]
        state = hlo.Parameter(0, Shape.tuple_of(shapes))
        new: dict[Instruction, Instruction] = {callee.parameters[0]: state}
        instructions = self._resized_all(callee.instructions[1:], new)
        return _built(callee.name, [state], instructions, new[callee.root])


def _is_constant(x: Instruction) -> bool:
    return isinstance(x, hlo.Constant) or repeated_constant(x) is not None


def _built(
    name: str, parameters: Sequence[Instruction], ordered: list[Instruction], root: Instruction
) -> Computation:
    """The operands that are missing among the `ordered` ones come just before their first use."""
    cloner = Cloner((x, x) for x in parameters)
    cloner.clone_all(ordered)
    return cloner.build(name, parameters, root)
