"""Updates an array in place where the program slices it, updates the slices and stacks them again.

That is how a key-value cache is written, layer by layer. It becomes a chain of small updates of the
whole cache, and each layer reads its slice of the version that exists by then.
"""

from __future__ import annotations

import bisect
from typing import NamedTuple

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.lib.indexing import replaced
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.pipeline import computation_pass


class _Box(NamedTuple):
    """An array as a part of `base` after some `updates`. The two may differ in axes of size 1."""

    base: Instruction
    starts: tuple[Dim, ...]
    sizes: tuple[Dim, ...]
    updates: frozenset[hlo.DynamicUpdateSlice] = frozenset()

    def axes_of(self, x: Instruction) -> dict[int, int]:
        """The base's axis for each long one of `x`."""
        return dict(zip(_long_axes(x.shape.dims), _long_axes(self.sizes), strict=True))

    def fits(self, x: Instruction) -> bool:
        return [n for n in self.sizes if n != 1] == [n for n in x.shape.dims if n != 1]

    def is_apart_from(self, other: _Box) -> bool:
        axes = zip(self.starts, self.sizes, other.starts, other.sizes, strict=True)
        return any(dims.at_least(a, b + m) or dims.at_least(b, a + n) for a, n, b, m in axes)


def _long_axes(sizes: tuple[Dim, ...]) -> list[int]:
    return [axis for axis, size in enumerate(sizes) if size != 1]


@computation_pass("update-stacks")
def update_stacks(computation: Computation, options: CompilerOptions) -> Computation:
    if not {hlo.Concatenate, hlo.DynamicUpdateSlice} <= set(map(type, computation.instructions)):
        return computation
    boxes: dict[Instruction, _Box] = {}
    stacks: dict[Instruction, Instruction] = {}  # The first for each base.
    replacements: dict[Instruction, Instruction] = {}
    for x in computation.instructions:
        if (box := _box_of(x, boxes)) and box.fits(x):
            boxes[x] = box
            if isinstance(x, hlo.Concatenate) and box.sizes == box.base.shape.dims:
                if box.updates:
                    stacks.setdefault(box.base, x)
                else:
                    replacements[x] = hlo.Reshape(box.base, x.shape.dims, source=x.source)
    positions = {x: number for number, x in enumerate(computation.instructions)}
    first_reads = _first_reads(computation) if stacks else {}
    for stack in stacks.values():
        chain = _Chain(boxes[stack], boxes, positions)
        for x, box in boxes.items():
            if box.base is chain.versions[0] and (view := chain.view(x, box, first_reads[x])):
                replacements[x] = view
    return replace_instructions(computation, replacements)


def _box_of(x: Instruction, boxes: dict[Instruction, _Box]) -> _Box | None:
    match x:
        case hlo.Slice() if all(stride == 1 for stride in x.strides):
            return _sliced(x, boxes.get(x.operand))
        case hlo.Reshape():
            return boxes.get(x.operand)
        case hlo.DynamicUpdateSlice() if box := boxes.get(x.operand):
            # A start is clamped alike only where the box has all of the base's axis.
            partial = (
                b for a, b in box.axes_of(x).items() if x.update.shape.dims[a] != box.sizes[b]
            )
            is_alike = all(box.sizes[b] == box.base.shape.dims[b] for b in partial)
            is_part = box.sizes != box.base.shape.dims
            return box._replace(updates=box.updates | {x}) if is_alike and is_part else None
        case hlo.Concatenate() if all(map(boxes.get, x.pieces)):
            return _joined(x, [boxes[piece] for piece in x.pieces])
    return None


def _sliced(x: hlo.Slice, box: _Box | None) -> _Box:
    if box is None or box.updates:
        return _Box(x.operand, x.starts, x.shape.dims)
    starts, sizes = list(box.starts), list(box.sizes)
    for own, axis in box.axes_of(x.operand).items():
        starts[axis], sizes[axis] = starts[axis] + x.starts[own], x.shape.dims[own]
    return _Box(box.base, tuple(starts), tuple(sizes))


def _joined(x: hlo.Concatenate, pieces: list[_Box]) -> _Box | None:
    first, last = pieces[0], pieces[-1]
    if any(piece.base is not first.base for piece in pieces):
        return None
    moved = [axis for axis, start in enumerate(first.starts) if start != last.starts[axis]]
    if len(moved) != 1:
        return None

    for piece, own, offset in zip(pieces, x.pieces, x.offsets, strict=False):
        start, size = first.starts[moved[0]] + offset, own.shape.dims[x.dimension]
        expected = replaced(first.starts, moved[0], start), replaced(first.sizes, moved[0], size)
        if (piece.starts, piece.sizes) != expected:
            return None
    updates = frozenset().union(*(piece.updates for piece in pieces))
    box = _Box(first.base, first.starts, replaced(first.sizes, moved[0], x.offsets[-1]), updates)
    return box if box.fits(x) and box.axes_of(x).get(x.dimension) == moved[0] else None


def _first_reads(computation: Computation) -> dict[Instruction, int]:
    """The position at which something first reads each array, or a view of it."""
    found = dict.fromkeys(computation.instructions, len(computation.instructions))
    for position, x in reversed(list(enumerate(computation.instructions))):
        passes_on = costs.is_view(x) or isinstance(x, hlo.Concatenate)
        for operand in x.operands:
            found[operand] = min(found[operand], found[x] if passes_on else position)
    return found


class _Chain:
    """The versions of a base: before any update, and after each."""

    def __init__(
        self, stack: _Box, boxes: dict[Instruction, _Box], positions: dict[Instruction, int]
    ) -> None:
        self._updates = sorted(stack.updates, key=positions.__getitem__)
        self._boxes = [boxes[x] for x in self._updates]
        self._positions = [positions[x] for x in self._updates]
        self.versions = [stack.base]
        for x, box in zip(self._updates, self._boxes, strict=True):
            starts, sizes = list(map(_number, box.starts)), list(box.sizes)
            for own, axis in box.axes_of(x).items():
                if x.update.shape.dims[own] != sizes[axis]:
                    starts[axis], sizes[axis] = x.starts[own], x.update.shape.dims[own]
            update = hlo.Reshape(x.update, tuple(sizes), source=x.source)
            self.versions.append(
                hlo.DynamicUpdateSlice(self.versions[-1], update, tuple(starts), source=x.source)
            )

    def view(self, x: Instruction, box: _Box, first_read: int) -> Instruction | None:
        """`x` as a slice of the latest version that holds it when it is first read."""
        count, seen = bisect.bisect_left(self._positions, first_read), set()
        for number, (update, other) in enumerate(
            zip(self._updates[:count], self._boxes, strict=False)
        ):
            if update in box.updates:
                seen.add(update)
            elif not box.is_apart_from(other):
                count = number
                break
        if seen != box.updates or not count:
            return None
        part = self.versions[count]
        if box.sizes != part.shape.dims:
            limits = tuple(start + size for start, size in zip(box.starts, box.sizes, strict=True))
            part = hlo.Slice(part, box.starts, limits, (1,) * len(limits), source=x.source)
        return hlo.Reshape(part, x.shape.dims, source=x.source)


def _number(size: Dim) -> Instruction:
    if isinstance(size, int):
        return hlo.Constant(np.array(size, dtypes.S64))
    return hlo.SizeValue(size, dtypes.S64)
