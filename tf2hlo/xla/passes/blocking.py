"""Computes a large array between two dots in blocks, so that it is never whole in memory.

Attention is the usual case. Its scores go from one dot, through masks and a softmax, into
another. A loop over blocks of the second dot's batch and rows takes the place of all that.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner, replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.pipeline import computation_pass
from tf2hlo.xla.passes.simplify import zero_like

_MOST_PATTERN_OPS = 24
_CARRIERS = (hlo.Elementwise, hlo.Broadcast, hlo.Reduce, hlo.Transpose, hlo.Reshape, hlo.Refine)

Cuts = dict[int, int]  # For each axis that is cut into blocks, the dot's axis that it follows.


@computation_pass("block-dots")
def block_dots(computation: Computation, options: CompilerOptions) -> Computation:
    dots = (x for x in computation.instructions if isinstance(x, hlo.Dot))
    candidates = {
        x: large
        for x in dots
        if _bytes(large := max(x.operands, key=_elements)) > options.blocked_array_bytes
        and _elements(large) >= 2 * _elements(x)
    }
    if not candidates:
        return computation
    users, loops = computation.users(), dict[Instruction, _Region]()
    position = {x: number for number, x in enumerate(computation.instructions)}
    for x, large in candidates.items():
        private = _used_only_by(x, large, users, {computation.root}, loops)
        if region := _Region.of(x, large, sorted(private, key=position.__getitem__)):
            loops[x] = region
    patterns = _patterns(computation) if loops else {}
    built = {x: _LoopBuilder(region, patterns).build() for x, region in loops.items()}
    return replace_instructions(computation, built)


def _guess(size: Dim) -> int:
    if isinstance(size, int):
        return size
    typical = options().typical_sequence
    guess = dims.substitute(size, {s: int(min(s.upper, typical)) for s in dims.symbols_of(size)})
    assert isinstance(guess, int)
    return guess


def _elements(x: Instruction) -> int:
    return _guess(x.shape.size)


def _bytes(x: Instruction) -> float:
    """At most."""
    return dims.bounds(x.shape.byte_size)[1]


def _used_only_by(
    dot: hlo.Dot,
    large: Instruction,
    users: dict[Instruction, list[Instruction]],
    results: set[Instruction],
    loops: dict[Instruction, _Region],
) -> list[Instruction]:
    """What goes into `large` and nowhere else, back to the dots before it."""
    found: list[Instruction] = []
    stack = [large] if dot.lhs is not dot.rhs else []
    seen = collections.Counter[Instruction]()
    while stack:
        seen[x := stack.pop()] += 1
        if seen[x] < len(users[x]) or x in results or x.shape.is_tuple:
            continue
        if isinstance(x, _CARRIERS):
            found.append(x)
            stack += dict.fromkeys(x.operands)
        elif isinstance(x, hlo.Dot) and x not in loops:
            found.append(x)
    return found


def _patterns(computation: Computation) -> dict[Instruction, int]:
    """Masks and the like, which a few operations make from smaller arrays, with their counts."""
    counts: dict[Instruction, int] = {}
    for x in computation.instructions:
        is_step = costs.is_cheap(x) or isinstance(x, hlo.Reshape | hlo.Refine)
        if isinstance(x, hlo.Broadcast | hlo.Iota) or (
            is_step and all(map(counts.get, x.operands))
        ):
            count = 1 + sum(counts.get(operand, 0) for operand in x.operands)
            if count <= _MOST_PATTERN_OPS:
                counts[x] = count
    return counts


def _operand_axes(x: Instruction, axis: int) -> Sequence[int | None] | None:
    """The axis of each operand that an axis of `x` follows. None if it cannot be cut."""
    match x:
        case hlo.Broadcast():
            own = x.dimensions.index(axis) if axis in x.dimensions else None
            return [None if own is None or x.operand.shape.dims[own] == 1 else own]
        case hlo.Transpose():
            return [x.permutation[axis]]
        case hlo.Reduce():
            return [[a for a in range(x.inputs[0].shape.rank) if a not in x.dimensions][axis], None]
        case hlo.Reshape():
            old, wanted = x.operand.shape.dims, (dims.product(x.sizes[:axis]), x.sizes[axis])
            same = (a for a in range(len(old)) if (dims.product(old[:a]), old[a]) == wanted)
            return next(([a] for a in same), None)
        case hlo.Dot():
            return [
                *zip(x.lhs_batch, x.rhs_batch, strict=True),
                *((a, None) for a in x.lhs_free),
                *((None, a) for a in x.rhs_free),
            ][axis]
    return [axis] * len(x.operands)


def _operand_cuts(x: Instruction, cuts: Cuts) -> list[Cuts] | None:
    found: list[Cuts] = [{} for _ in x.operands]
    for axis, followed in cuts.items():
        if (axes := _operand_axes(x, axis)) is None:
            return None
        for own, operand_axis in zip(found, axes, strict=True):
            if operand_axis is not None:
                own[operand_axis] = followed
    return found


@dataclass
class _Region:
    cuts: dict[Instruction, Cuts]  # For its members, in order. The last is the dot.
    blocks: dict[int, Dim]  # The size of a block along each axis of the dot that is cut.

    @staticmethod
    def of(dot: hlo.Dot, large: Instruction, private: list[Instruction]) -> _Region | None:
        """The part of `private` that derives from a dot with a large result."""
        members: dict[Instruction, None] = {}
        for x in private:
            grows = isinstance(x, hlo.Dot) and all(
                _elements(x) >= max(2 * _elements(y), _elements(large)) for y in x.operands
            )
            if grows or any(operand in members for operand in x.operands):
                members[x] = None
        sources = [x for x in members if isinstance(x, hlo.Dot)]
        has_rows = any(isinstance(x, hlo.Reduce) for x in members)
        # Plain layers with a run-time batch are more often small than large.
        if not sources or not (has_rows or large.shape.is_static):
            return None
        order = [*members, dot]
        followed = {a: _follow(order, a) for a, n in enumerate(dot.shape.dims) if n != 1}
        axes = [axis for axis, places in followed.items() if places]
        cut = {followed[axis][large] for axis in axes}
        row = dims.product(n for axis, n in enumerate(large.shape.dims) if axis not in cut)
        width = dims.product(n for axis, n in enumerate(dot.shape.dims) if axis not in axes)
        depth = sum(dims.product(contraction_of(x).depth) for x in sources)
        # Each block of rows packs the other operands of the dots again.
        fewest = 2 * _guess(width + depth) if max(axes, default=-1) >= len(dot.lhs_batch) else 1
        fewest = fewest if isinstance(row, int) else options().dynamic_block_rows
        fitting = dims.floordiv(
            options().block_bytes // large.shape.dtype.itemsize, dims.maximum(row, 1)
        )
        blocks = _block_sizes(dot.shape.dims, axes, dims.maximum(fitting, fewest))
        cuts = {x: {followed[axis][x]: axis for axis in blocks} for x in order}
        return _Region(cuts, blocks) if blocks else None


def _follow(members: list[Instruction], axis: int) -> dict[Instruction, int]:
    """Each member's axis for an axis of the last. Empty unless they all have just one."""
    places = {members[-1]: axis}
    inside = set(members)
    for x in reversed(members):
        if (axes := _operand_axes(x, places[x])) is None:
            return {}
        for operand, own in zip(x.operands, axes, strict=True):
            if operand in inside and (own is None or places.setdefault(operand, own) != own):
                return {}
    return places


def _block_sizes(sizes: Sequence[Dim], axes: list[int], rows: Dim) -> dict[int, Dim]:
    """Blocks of about `rows` rows, in which the inner axes stay whole if they can."""
    blocks: dict[int, Dim] = {}
    for axis in reversed(axes):
        size = sizes[axis]
        if isinstance(size, int) and isinstance(rows, int) and size > rows:
            # The last block moves back to fit, and repeats a little work.
            blocks[axis] = next(n for n in range(rows, 0, -1) if -size % n <= size // 64)
        elif not dims.at_least(rows, size):
            blocks[axis] = rows
        rows = dims.maximum(dims.floordiv(rows, dims.maximum(size, 1)), 1)
    return blocks


def _number(size: Dim) -> Instruction:
    if isinstance(size, int):
        return hlo.Constant(np.array(size, dtypes.S64))
    return hlo.SizeValue(size, dtypes.S64)


class _LoopBuilder:
    """The state is the trip's number, the result so far, and the arrays that it reads."""

    def __init__(self, region: _Region, patterns: dict[Instruction, int]) -> None:
        self.region, self.patterns = region, patterns
        *_, self.dot = region.cuts
        self.made: list[Instruction] = []
        self.inputs: dict[Instruction, Instruction] = {}  # What stands for each in the body.
        self.members: dict[Instruction, Instruction] = {}
        self.starts: dict[int, Instruction] = {}
        self.extents: dict[int, Dim] = {}

    def _add(self, x: Instruction, like: Instruction | None = None) -> Instruction:
        x.source = (like or self.dot).source
        self.made.append(x)
        return x

    def _arithmetic(self, op: str, a: Instruction, b: Dim) -> Instruction:
        return self._add(hlo.Binary(op, a, self._add(_number(b))))

    def build(self) -> list[Instruction]:
        """The instructions that replace the dot."""
        dot, add = self.dot, self._add
        trip, result = hlo.Parameter(0, Shape(dtypes.S64)), hlo.Parameter(1, dot.shape)
        trips = self._place_block(trip)
        for x, cuts in self.region.cuts.items():
            self.members[x] = self._block_of(x, cuts)
        starts = self._starts(dot, self.region.cuts[dot])
        updated = add(hlo.DynamicUpdateSlice(result, self.members[dot], starts))
        root = add(hlo.Tuple((self._arithmetic("add", trip, 1), updated, *self.inputs.values())))
        body = _over_state([trip, result, *self.inputs.values()], self.made, root)
        limit = _number(trips)
        goes_on = hlo.Compare("LT", trip, limit, source=dot.source)
        condition = _over_state([trip, result, *self.inputs.values()], [limit, goes_on], goes_on)
        self.made = []
        zeros = add(hlo.Broadcast(add(zero_like(dot)), dot.shape.dims, ()))
        init = add(hlo.Tuple((add(_number(0)), zeros, *self.inputs)))
        add(hlo.GetTupleElement(add(hlo.While(init, condition, body)), 1))
        return self.made

    def _place_block(self, trip: Instruction) -> Dim:
        """Finds where this trip's block is. Gives the number of trips."""
        trips: Dim = 1
        for axis, block in self.region.blocks.items():
            size = self.dot.shape.dims[axis]
            count = dims.ceildiv(size, block)
            place = self._arithmetic("remainder", self._arithmetic("divide", trip, trips), count)
            start = self.starts[axis] = self._arithmetic("multiply", place, block)
            trips *= count
            self.extents[axis] = block
            if not (isinstance(block, int) and (isinstance(size, int) or block == 1)):
                left = self._add(hlo.Binary("subtract", self._add(_number(size)), start))
                extent = Symbol("block", 1, min(dims.bounds(size)[1], dims.bounds(block)[1]))
                self._add(hlo.DefineSize(self._arithmetic("minimum", left, block), extent))
                self.extents[axis] = extent.dim
        return trips

    def _sizes(self, x: Instruction, cuts: Cuts) -> tuple[Dim, ...]:
        sizes = list(x.shape.dims)
        for axis, followed in cuts.items():
            extent = self.extents[followed]
            # Another size may be a 1 that is broadcast at run time.
            is_same = sizes[axis] == self.dot.shape.dims[followed]
            sizes[axis] = extent if is_same else dims.minimum(extent, sizes[axis])
        return tuple(sizes)

    def _starts(self, x: Instruction, cuts: Cuts) -> tuple[Instruction, ...]:
        zero = self._add(_number(0))
        return tuple(self.starts[cuts[a]] if a in cuts else zero for a in range(x.shape.rank))

    def _block_of(self, x: Instruction, cuts: Cuts) -> Instruction:
        """Computes a block from the blocks of its operands."""
        operands = [
            self._operand(y, own)
            for y, own in zip(x.operands, _operand_cuts(x, cuts) or (), strict=True)
        ]
        if isinstance(x, hlo.Broadcast):
            return self._add(hlo.Broadcast(operands[0], self._sizes(x, cuts), x.dimensions), x)
        if isinstance(x, hlo.Reshape | hlo.Refine):
            return self._add(type(x)(operands[0], self._sizes(x, cuts)), x)
        return self._add(x.rebuilt(operands, x.computations), x)

    def _operand(self, x: Instruction, cuts: Cuts) -> Instruction:
        if x in self.members:
            return self.members[x]
        is_wanted = cuts or isinstance(x, hlo.Broadcast)
        if x in self.patterns and x.operands and is_wanted and _operand_cuts(x, cuts):
            return self._block_of(x, cuts)
        whole = x
        if isinstance(x, hlo.Iota | hlo.Constant | hlo.SizeValue):
            self.made.append(x)
        else:
            whole = self.inputs.setdefault(x, hlo.Parameter(2 + len(self.inputs), x.shape))
        if not cuts:
            return whole
        return self._add(hlo.DynamicSlice(whole, self._starts(x, cuts), self._sizes(x, cuts)), x)


def _over_state(
    stand_ins: list[Instruction], instructions: list[Instruction], root: Instruction
) -> Computation:
    """A computation of one tuple, whose elements take the places of the stand-ins."""
    state = hlo.Parameter(0, Shape.tuple_of([x.shape for x in stand_ins]))
    cloner = Cloner((x, hlo.GetTupleElement(state, number)) for number, x in enumerate(stand_ins))
    cloner.clone_all(instructions)
    return cloner.build("block", [state], root)
