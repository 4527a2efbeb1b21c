"""Array and tuple shapes. Arrays are dense and row-major."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy.typing as npt

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim, Symbol, SymbolicDim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import HloError


@dataclass(frozen=True, repr=False)
class Shape:
    """An array's element type and sizes, or a tuple's `elements`."""

    dtype: DType
    dims: tuple[Dim, ...] = ()
    elements: tuple[Shape, ...] | None = None

    @staticmethod
    def array(dtype: npt.DTypeLike, sizes: Iterable[Dim] = ()) -> Shape:
        shape = Shape(dtypes.as_dtype(dtype), as_dims(sizes))
        if any(dims.bounds(size)[1] < 0 for size in shape.dims):
            raise HloError(f"{shape} has a negative size")
        return shape

    @staticmethod
    def tuple_of(elements: Iterable[Shape]) -> Shape:
        return Shape(dtypes.PRED, (), tuple(elements))

    @staticmethod
    def parse(text: str) -> Shape:
        """Reads XLA's notation. `<=8` and `?` are fresh symbols, with and without a bound."""
        from tf2hlo.xla.ir.text.shapes import parse_shape

        return parse_shape(text)

    @property
    def is_tuple(self) -> bool:
        return self.elements is not None

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> Dim:
        return dims.product(self.dims)

    @property
    def byte_size(self) -> Dim:
        return dims.total(leaf.size * leaf.dtype.itemsize for leaf in self.leaves())

    @property
    def is_static(self) -> bool:
        return all(isinstance(size, int) for size in self.all_dims())

    @property
    def static_dims(self) -> tuple[int, ...]:
        sizes = tuple(size for size in self.dims if isinstance(size, int))
        if len(sizes) != self.rank:
            raise HloError(f"{self} has a size that is known only at run time")
        return sizes

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*map(dims.symbols_of, self.all_dims()))

    def leaves(self) -> Iterator[Shape]:
        """The arrays, depth first."""
        if self.elements is None:
            yield self
        for element in self.elements or ():
            yield from element.leaves()

    def all_dims(self) -> tuple[Dim, ...]:
        if self.elements is None:
            return self.dims
        return tuple(size for leaf in self.leaves() for size in leaf.dims)

    def with_dims(self, sizes: Iterable[Dim]) -> Shape:
        return Shape(self.dtype, tuple(sizes))

    def with_dtype(self, dtype: DType) -> Shape:
        return Shape(dtype, self.dims)

    def map_dims(self, change: Callable[[Dim], Dim]) -> Shape:
        """Visits the sizes in the order of `all_dims`."""
        if self.elements is None:
            return self.with_dims(map(change, self.dims))
        return Shape.tuple_of(element.map_dims(change) for element in self.elements)

    def same_structure(self, other: Shape) -> bool:
        """Whether all but the sizes agree."""
        return self.map_dims(lambda _: 0) == other.map_dims(lambda _: 0)

    def __repr__(self) -> str:
        if self.elements is not None:
            return f"({', '.join(map(repr, self.elements))})"
        return f"{dtypes.name(self.dtype)}[{','.join(map(str, self.dims))}]"


def as_dims(sizes: Iterable[Dim]) -> tuple[Dim, ...]:
    """Turns NumPy's integers into Python's."""
    return tuple(size if isinstance(size, SymbolicDim) else int(size) for size in sizes)
