"""Array and tuple shapes. Arrays are dense and row-major."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy.typing as npt

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dim_parser import parse_size
from tf2hlo.xla.ir.dims import NO_SYMBOLS, Dim, Symbol, SymbolicDim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.limits import MAX_RANK, require_within
from tf2hlo.xla.ir.scanner import inside, shown, split, without_comments

ARRAY_SHAPE = r"([a-z][a-z0-9]*)\[([^][]*)\](?:\{[0-9, ]*(?::[^{}]*)?\})?"
_ARRAY_SHAPE = re.compile(ARRAY_SHAPE)


class Shape:
    """An array's element type and sizes, or a tuple's `elements`. It is never changed."""

    __slots__ = ("_symbols", "dims", "dtype", "elements", "is_tuple", "rank")
    __match_args__ = ("dtype", "dims", "elements")

    def __init__(
        self, dtype: DType, dims: tuple[Dim, ...] = (), elements: tuple[Shape, ...] | None = None
    ) -> None:
        self.dtype = dtype
        self.dims = dims
        self.elements = elements
        self.rank = len(dims)
        self.is_tuple = elements is not None
        self._symbols: frozenset[Symbol] | None = None

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Shape)
            and self.dims == other.dims
            and self.dtype == other.dtype
            and self.elements == other.elements
        )

    def __hash__(self) -> int:
        return hash((self.dtype, self.dims, self.elements))

    @staticmethod
    def array(dtype: npt.DTypeLike, sizes: Iterable[Dim] = ()) -> Shape:
        shape = Shape(dtypes.as_dtype(dtype), as_dims(sizes))
        for size in shape.dims:
            if dims.bounds(size)[1] < 0:
                raise HloError(f"{shape} has a negative size")
        return shape

    @staticmethod
    def tuple_of(elements: Iterable[Shape]) -> Shape:
        return Shape(dtypes.PRED, (), tuple(elements))

    @staticmethod
    def parse(text: str, symbols: Mapping[str, Symbol] | None = None) -> Shape:
        """Reads XLA's notation, and ignores a layout.

        `<=8` and `?` are fresh symbols, with and without a bound. Others are named in `symbols`.
        """
        text = without_comments(text).strip()
        if text.startswith("("):
            return Shape.tuple_of(Shape.parse(x, symbols) for x in split(inside(text, "()")))
        if text == "token[]":  # It only orders effects, and holds nothing.
            return Shape.tuple_of([])
        if not (match := _ARRAY_SHAPE.fullmatch(text)):
            raise HloError(f"expected a shape such as f32[2,3], found {shown(text)}")
        sizes = split(match[2])
        require_within(MAX_RANK, len(sizes), "a shape has {} axes")
        return Shape.array(dtypes.parse(match[1]), [parse_size(x, symbols or {}) for x in sizes])

    @property
    def size(self) -> Dim:
        return dims.product(self.dims)

    @property
    def byte_size(self) -> Dim:
        if self.elements is None:
            return self.size * self.dtype.itemsize
        return dims.total(leaf.size * leaf.dtype.itemsize for leaf in self.leaves())

    @property
    def is_static(self) -> bool:
        return not self.symbols

    @property
    def static_dims(self) -> tuple[int, ...]:
        if self.elements is None and self.symbols:
            raise HloError(f"{self} has a size that is known only at run time")
        return self.dims  # type: ignore[return-value]

    @property
    def symbols(self) -> frozenset[Symbol]:
        if (found := self._symbols) is None:
            found = NO_SYMBOLS
            for size in self.dims:
                if isinstance(size, SymbolicDim):
                    found |= size.symbols
            for element in self.elements or ():
                if element.symbols:
                    found |= element.symbols
            self._symbols = found
        return found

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
    return tuple([size if isinstance(size, SymbolicDim) else int(size) for size in sizes])
