"""Arrays that are as large as their bounds, and XLA's own instructions for dynamic sizes.

What lies beyond an array's real sizes is arbitrary.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.dims import Atom, Compound, Dim
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.lib.indexing import positions, replaced, take


@instruction("get-dimension-size")
class GetDimensionSize(Instruction):
    operand: Instruction
    dimensions: tuple[int, ...]

    def infer_shape(self) -> Shape:
        return Shape(dtypes.S32)


@instruction("set-dimension-size")
class SetDimensionSize(Instruction):
    operand: Instruction
    size: Instruction
    dimensions: tuple[int, ...]
    declared: Shape

    def infer_shape(self) -> Shape:
        return self.declared


class Unbounded(HloError):
    def __init__(self) -> None:
        super().__init__("a size has no bound")


def bound(size: Dim) -> int:
    if not isinstance(upper := dims.bounds(size)[1], int):
        raise Unbounded
    if upper >= 2**31 and not isinstance(size, int):
        raise Unbounded  # XLA's sizes are s32.
    return max(upper, 0)


def at_bounds(shape: Shape) -> Shape:
    return shape.map_dims(bound)


def is_dynamic(*sizes: Dim) -> bool:
    return not all(isinstance(size, int) for size in sizes)


def fitted(x: XlaOp, sizes: Iterable[Dim]) -> XlaOp:
    """Cut or extended to the bounds of these sizes."""
    b, wanted = x.builder, tuple(map(bound, sizes))
    kept = tuple(map(min, x.shape.static_dims, wanted))
    if kept != x.dims:
        x = b.slice(x, [0] * x.rank, kept)
    return (
        x
        if kept == wanted
        else b.pad(x, 0, [(0, n - k) for n, k in zip(wanted, kept, strict=True)])
    )


def fitted_in_dim(x: XlaOp, size: Dim, axis: int) -> XlaOp:
    return fitted(x, replaced(x.dims, axis, size))


def fitted_to(x: XlaOp, shape: Shape) -> XlaOp:
    """Like `fitted`, and through tuples."""
    if x.shape == at_bounds(shape):
        return x
    if shape.elements is None:
        return fitted(x, shape.dims)
    return x.builder.tuple(map(fitted_to, x.builder.untuple(x), shape.elements))


def reindexed(x: XlaOp, axis: int, size: Dim, origin: Callable[[XlaOp], XlaOp]) -> XlaOp:
    """Gives an axis a new size. Each position takes the element at its `origin`."""
    origins = origin(x.builder.iota(Shape(dtypes.S64, (bound(size),))))
    return take(fitted_in_dim(x, dims.maximum(x.dims[axis], 1), axis), origins, axis)


class Sizes:
    """The values of sizes in one computation, as s64 scalars."""

    def __init__(self, builder: XlaBuilder) -> None:
        self.builder = builder
        self.known: dict[Dim, XlaOp] = {}

    def __call__(self, size: Dim) -> XlaOp:
        if size not in self.known:
            self.known[size] = self._computed(size)
        return self.known[size]

    def _computed(self, size: Dim) -> XlaOp:
        if isinstance(size, int):
            return self.builder.scalar(size, dtypes.S64)
        if atom := dims.as_atom(size):
            return self._atom(atom)
        total = None
        for atoms, scale in size.ordered_terms:
            factors = [self(dims.from_terms({(atom,): 1})) for atom in atoms]
            term, *others = factors if factors and scale == 1 else [self(scale), *factors]
            for factor in others:
                term *= factor
            total = term if total is None else total + term
        assert total is not None
        return total

    def _atom(self, atom: Atom) -> XlaOp:
        if not isinstance(atom, Compound):
            raise HloError("a scalar computation uses a run-time size")
        b, (result, *others) = self.builder, map(self, atom.args)
        for other in others:
            if atom.function == "floordiv":
                result = (result - (result % other + other) % other) / other
            elif atom.function == "broadcast":
                result = b.select(result.eq(1), other, result)
            else:
                result = b.binary(f"{atom.function}imum", result, other)
        return result

    def inside(self, like: XlaOp, sizes: Sequence[Dim], axes: Iterable[int]) -> XlaOp:
        """Which elements lie within the real sizes along these axes."""
        mask = None
        for axis in axes:
            if is_dynamic(sizes[axis]):
                within = positions(like, axis) < self(sizes[axis])
                mask = within if mask is None else mask & within
        return self.builder.full(like.dims, True, dtypes.PRED) if mask is None else mask

    def masked(self, x: XlaOp, sizes: Sequence[Dim], axes: Iterable[int], filler: Any = 0) -> XlaOp:
        """With the filler beyond the real sizes along these axes."""
        axes = [axis for axis in axes if is_dynamic(sizes[axis])]
        return self.builder.select(self.inside(x, sizes, axes), x, filler) if axes else x

    def as_dynamic(self, x: XlaOp, sizes: Sequence[Dim], axes: Iterable[int]) -> XlaOp:
        """With XLA's dynamic dimensions along these axes."""
        for axis in axes:
            if is_dynamic(sizes[axis]):
                size = self.builder.clamp(0, self(sizes[axis]), x.dims[axis]).astype(dtypes.S32)
                shape = x.shape.with_dims(replaced(x.dims, axis, sizes[axis]))
                x = self.builder.emit(SetDimensionSize, x, size, [axis], shape)
        return x

    def as_static(self, x: XlaOp) -> XlaOp:
        """Learns the sizes of one of XLA's dynamic arrays, and takes it at its bounds."""
        b, given = self.builder, x
        for axis, size in enumerate(given.dims):
            if is_dynamic(size):
                self.known.setdefault(size, b.emit(GetDimensionSize, given, [axis]).astype("i8"))
                shape = x.shape.with_dims(replaced(x.dims, axis, bound(size)))
                x = b.emit(SetDimensionSize, x, b.scalar(bound(size), dtypes.S32), [axis], shape)
        return x
