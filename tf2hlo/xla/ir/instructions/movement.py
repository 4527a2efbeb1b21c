"""Instructions that rearrange elements by rules that do not depend on data."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.caching import cached
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.shape import Shape


@instruction("broadcast")
class Broadcast(Instruction):
    """Operand axis `i` becomes result axis `dimensions[i]`. A size of 1 is stretched."""

    operand: Instruction
    sizes: tuple[Dim, ...]
    dimensions: tuple[int, ...]

    def infer_shape(self) -> Shape:
        self.expect(len(self.dimensions) == self.operand.shape.rank, "one dimension for each axis")
        self.expect_axes(self.dimensions, len(self.sizes))
        self.need_sizes(self.sizes)
        for old, axis in zip(self.operand.shape.dims, self.dimensions, strict=True):
            new = self.sizes[axis]
            if old not in (1, new):
                fits = dims.maximum(dims.equality(old, new), dims.equality(old, 1))
                self.need(fits, "cannot broadcast a size of ", old, " to ", new)
        return self.operand.shape.with_dims(self.sizes)


@instruction("reshape")
class Reshape(Instruction):
    operand: Instruction
    sizes: tuple[Dim, ...]

    def infer_shape(self) -> Shape:
        self.need_sizes(self.sizes)
        old, new = self.operand.shape.size, dims.product(self.sizes)
        if old != new:
            self.need(dims.equality(old, new), "cannot reshape ", old, " elements to ", new)
        return self.operand.shape.with_dims(self.sizes)


@instruction("refine")
class Refine(Instruction):
    """The operand itself, under other names for the same sizes."""

    operand: Instruction
    sizes: tuple[Dim, ...]

    def infer_shape(self) -> Shape:
        result = self.operand.shape.with_dims(self.sizes)
        self.same_dims(self.operand.shape, result)
        return result


@instruction("transpose")
class Transpose(Instruction):
    operand: Instruction
    permutation: tuple[int, ...]

    def infer_shape(self) -> Shape:
        shape = self.operand.shape
        if sorted(self.permutation) != list(range(shape.rank)):
            self.fail(f"{list(self.permutation)} is not a permutation of the axes")
        return shape.with_dims(shape.dims[axis] for axis in self.permutation)


@instruction("reverse")
class Reverse(Instruction):
    operand: Instruction
    dimensions: tuple[int, ...]

    def infer_shape(self) -> Shape:
        self.expect_axes(self.dimensions, self.operand.shape.rank)
        return self.operand.shape


@instruction("slice")
class Slice(Instruction):
    operand: Instruction
    starts: tuple[Dim, ...]
    limits: tuple[Dim, ...]
    strides: tuple[Dim, ...]

    def infer_shape(self) -> Shape:
        shape = self.operand.shape
        ranks = {len(self.starts), len(self.limits), len(self.strides)}
        self.expect(ranks == {shape.rank}, "needs a start, a limit and a stride for each axis")
        sizes = []
        for size, start, limit, stride in zip(
            shape.dims, self.starts, self.limits, self.strides, strict=True
        ):
            if (start, limit, stride) != (0, size, 1):
                self.need(stride - 1, "the stride ", stride, " is not positive")
                inside = dims.minimum(start, limit - start, size - limit)
                self.need(inside, "[", start, ":", limit, "] is outside a size of ", size)
            sizes.append(dims.ceildiv(limit - start, stride))
        return shape.with_dims(sizes)


@instruction("concatenate")
class Concatenate(Instruction):
    pieces: tuple[Instruction, ...]
    dimension: int

    def infer_shape(self) -> Shape:
        self.expect(bool(self.pieces), "needs an operand")
        self.expect_same_dtype(*self.pieces)
        shapes, axis = [piece.shape for piece in self.pieces], self.dimension
        for shape in shapes:
            self.expect_axes([axis], shape.rank)
        others = self.same_dims(*(s.with_dims(s.dims[:axis] + s.dims[axis + 1 :]) for s in shapes))
        length = dims.total(shape.dims[axis] for shape in shapes)
        return shapes[0].with_dims((*others[:axis], length, *others[axis:]))

    @cached
    def offsets(self) -> list[Dim]:
        """Where each piece starts, and then where the last ends."""
        return [0, *itertools.accumulate(x.shape.dims[self.dimension] for x in self.pieces)]

    @cached
    def static_offsets(self) -> list[int] | None:
        known = [offset for offset in self.offsets if isinstance(offset, int)]
        return known if len(known) == len(self.offsets) else None


class Padding(NamedTuple):
    """Negative `low` and `high` crop."""

    low: Dim = 0
    high: Dim = 0
    interior: Dim = 0


@instruction("pad")
class Pad(Instruction):
    """Padding only the end of the first axis extends the operand in place, where that is dead."""

    operand: Instruction
    value: Instruction
    padding: tuple[Padding, ...]

    def infer_shape(self) -> Shape:
        shape = self.operand.shape
        self.expect(self.value.shape == Shape(shape.dtype), "the value must be a matching scalar")
        self.expect(len(self.padding) == shape.rank, "needs padding for each axis")
        sizes = []
        for size, (low, high, interior) in zip(shape.dims, self.padding, strict=True):
            self.need(interior, "interior padding is negative")
            sizes.append(low + high + size + dims.maximum(size - 1, 0) * interior)
            if sizes[-1] != size:
                self.need(sizes[-1], "padding leaves a size of ", sizes[-1])
        return shape.with_dims(sizes)
