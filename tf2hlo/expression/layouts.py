"""How an expression is spelt as arrays, to leave a branch, go round a loop or sit in a list.

A layout holds all that several expressions have in common. Where one is None, nothing is known to
need it, and it joins with any other.
"""

from __future__ import annotations

import abc
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

from tf2hlo.expression.base import Constant, OptionalValue, Tensor, Undefined, XlaExpression
from tf2hlo.expression.errors import CompileError
from tf2hlo.expression.region import Region, is_shape_like
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.shape import Shape

Sizes = tuple[Dim | None, ...]  # None where the expressions differ.


class Visibility(NamedTuple):
    """Which symbolic sizes, symbolic values and regions' ops keep their meaning in some place."""

    size: Callable[[Dim], bool]
    value: Callable[[Dim], bool]
    region: Callable[[object], bool]


class Layout(abc.ABC):
    @abc.abstractmethod
    def joined(self, other: Any) -> Layout:
        """The narrowest layout that covers this one and another of its class."""

    @abc.abstractmethod
    def restricted_to(self, visibility: Visibility) -> Layout:
        """Forgets the sizes and values that are not visible."""

    @abc.abstractmethod
    def leaves(self) -> list[TensorLayout]:
        """One for each array."""

    @abc.abstractmethod
    def to_arrays(self, region: Region, value: Any) -> list[XlaOp]:
        """Of a defined value that this layout covers."""

    @abc.abstractmethod
    def from_arrays(self, region: Region, arrays: Iterator[XlaOp]) -> XlaExpression: ...

    def lifted(self, other: Layout) -> Layout:
        """Another layout as one of this class, if it can be."""
        return other

    def for_loop(self) -> Layout:
        """The form in which to carry it from trip to trip."""
        return self

    def guided_by(self, earlier: Any, visibility: Visibility) -> Layout:
        """Widened as the same loop variable had to be when its loop was last compiled."""
        return self


@dataclass(frozen=True)
class TensorLayout(Layout):
    """A tensor needs no array if its whole value is known, in one of two ways.

    `known` are the elements of a tensor that may be a shape. `shared` is a value from further out,
    such as the weights that a loop saves for its gradient on every trip.
    """

    dtype: DType
    dims: Sizes
    known: Sizes | None = None
    shared: Constant | Tensor | None = None

    @property
    def is_fixed(self) -> bool:
        return None not in self.dims

    def shape(self, varying: Callable[[], Dim]) -> Shape:
        return Shape(self.dtype, tuple(varying() if size is None else size for size in self.dims))

    def zeros(self, region: Region) -> XlaOp:
        return region.full(self.shape(lambda: 0).dims, 0, self.dtype)

    def joined(self, other: TensorLayout) -> Layout:
        if (self.dtype, len(self.dims)) != (other.dtype, len(other.dims)):
            refuse_to_join(self, other)
        alike = self.dims == other.dims and self.known and other.known
        known = _agreed(self.known or (), other.known or ()) if alike else ()
        shared = self.shared if self.shared is other.shared else None
        return TensorLayout(self.dtype, _agreed(self.dims, other.dims), _if_any(known), shared)

    def restricted_to(self, visibility: Visibility) -> Layout:
        known = _if_any(tuple(visible(value, visibility.value) for value in self.known or ()))
        if self.shared and (
            isinstance(self.shared, Constant) or visibility.region(self.shared.op.builder)
        ):
            return self
        return TensorLayout(
            self.dtype, tuple(visible(n, visibility.size) for n in self.dims), known
        )

    def leaves(self) -> list[TensorLayout]:
        is_known = self.shared or (self.known and None not in self.known)
        return [] if is_known else [self.for_loop()]

    def to_arrays(self, region: Region, value: XlaExpression) -> list[XlaOp]:
        return [value.as_op(region) for _ in self.leaves()]

    def from_arrays(self, region: Region, arrays: Iterator[XlaOp]) -> XlaExpression:
        if not self.known:
            return self.shared or Tensor(next(arrays))
        stored = region.sizes(next(arrays)) if self.leaves() else []
        values = [stored[i] if value is None else value for i, value in enumerate(self.known)]
        return Tensor(region.from_sizes(values, self.shape(lambda: 0)))

    def for_loop(self) -> TensorLayout:
        return replace(self, known=None, shared=None)

    def guided_by(self, earlier: TensorLayout, visibility: Visibility) -> Layout:
        pairs = itertools.zip_longest(self.dims, earlier.dims[: len(self.dims)])
        return replace(self, dims=tuple(None if was is None else size for size, was in pairs))

    def __str__(self) -> str:
        sizes = ",".join("?" if size is None else str(size) for size in self.dims)
        return f"{dtypes.name(self.dtype)}[{sizes}]"


@dataclass(frozen=True)
class OptionalLayout(Layout):
    tag: Layout | None
    alternatives: dict[int, tuple[Layout | None, ...]]

    def joined(self, other: OptionalLayout) -> OptionalLayout:
        alternatives = self.alternatives | other.alternatives
        for key in self.alternatives.keys() & other.alternatives.keys():
            if len(self.alternatives[key]) != len(other.alternatives[key]):
                refuse_to_join(self, other)
            alternatives[key] = tuple(map(join, self.alternatives[key], other.alternatives[key]))
        return OptionalLayout(join(self.tag, other.tag), alternatives)

    def restricted_to(self, visibility: Visibility) -> OptionalLayout:
        alternatives = {
            key: tuple(x and x.restricted_to(visibility) for x in components)
            for key, components in self.alternatives.items()
        }
        return OptionalLayout(self.tag and self.tag.restricted_to(visibility), alternatives)

    def _ordered(self) -> list[tuple[int, tuple[Layout | None, ...]]]:
        return [(key, self.alternatives[key]) for key in sorted(self.alternatives)]

    def leaves(self) -> list[TensorLayout]:
        return leaves_of([self.tag, *(x for _, layouts in self._ordered() for x in layouts)])

    def to_arrays(self, region: Region, value: OptionalValue) -> list[XlaOp]:
        arrays = pack(region, [self.tag], [value.tag])
        for key, layouts in self._ordered():
            arrays += pack(
                region, layouts, value.alternatives.get(key, [Undefined()] * len(layouts))
            )
        return arrays

    def from_arrays(self, region: Region, arrays: Iterator[XlaOp]) -> OptionalValue:
        (tag,) = unpack(region, [self.tag], arrays)
        return OptionalValue(
            tag, {key: tuple(unpack(region, layouts, arrays)) for key, layouts in self._ordered()}
        )

    def __str__(self) -> str:
        return f"an optional of {max(map(len, self.alternatives.values()), default=0)} values"


@dataclass(frozen=True)
class FixedLayout(Layout):
    """A resource or a string, which no array can hold, and so must be the same in every run."""

    value: XlaExpression

    def joined(self, other: FixedLayout) -> Layout:
        return self if self == other else refuse_to_join(self, other)

    def restricted_to(self, visibility: Visibility) -> Layout:
        return self

    def leaves(self) -> list[TensorLayout]:
        return []

    def to_arrays(self, region: Region, value: XlaExpression) -> list[XlaOp]:
        return []

    def from_arrays(self, region: Region, arrays: Iterator[XlaOp]) -> XlaExpression:
        return self.value

    def __str__(self) -> str:
        return "a string" if isinstance(self.value, Constant) else self.value.KIND


@functools.singledispatch
def layout_of(value: XlaExpression, region: Region) -> Layout | None:
    """The layout that covers this value alone."""
    return None if isinstance(value, Undefined) else FixedLayout(value)


@layout_of.register(Tensor)
@layout_of.register(Constant)
def _layout_of_tensor(value: Tensor | Constant, region: Region) -> Layout:
    if isinstance(value, Constant) and value.value.dtype.hasobject:
        return FixedLayout(value)
    op = value.as_op(region)
    if is_shape_like(op.shape):
        return TensorLayout(op.dtype, op.dims, tuple(region.sizes(op)))
    is_outer = isinstance(value, Constant) or value.op.builder is not region
    return TensorLayout(op.dtype, op.dims, shared=region.interned(value) if is_outer else None)


@layout_of.register(OptionalValue)
def _layout_of_optional(value: OptionalValue, region: Region) -> Layout:
    alternatives = {
        key: tuple(layout_of(x, region) for x in components)
        for key, components in value.alternatives.items()
    }
    return OptionalLayout(layout_of(value.tag, region), alternatives)


def join(a: Layout | None, b: Layout | None) -> Layout | None:
    if a is None or b is None or a == b:
        return a or b
    a, b = b.lifted(a), a.lifted(b)
    return a.joined(b) if type(a) is type(b) else refuse_to_join(a, b)


def refuse_to_join(a: Layout, b: Layout) -> NoReturn:
    raise CompileError(
        f"only the run can tell whether a value is {a} or {b}, and here its rank, its type,"
        " a string and the choice of a variable must be fixed",
        ErrorCode.UNIMPLEMENTED,
    )


def leaves_of(layouts: Sequence[Layout | None]) -> list[TensorLayout]:
    return [leaf for layout in layouts if layout for leaf in layout.leaves()]


def pack(
    region: Region, layouts: Sequence[Layout | None], values: Sequence[XlaExpression]
) -> list[XlaOp]:
    """An undefined value becomes zeros."""
    arrays = []
    for layout, value in zip(layouts, values, strict=True):
        if layout is None or isinstance(value, Undefined):
            arrays += [leaf.zeros(region) for leaf in leaves_of([layout])]
        else:
            arrays += layout.to_arrays(region, value)
    return arrays


def unpack(
    region: Region, layouts: Sequence[Layout | None], arrays: Iterator[XlaOp]
) -> list[XlaExpression]:
    return [layout.from_arrays(region, arrays) if layout else Undefined() for layout in layouts]


def visible(size: Dim | None, is_visible: Callable[[Dim], bool]) -> Dim | None:
    return size if size is None or isinstance(size, int) or is_visible(size) else None


def _agreed(a: Sizes, b: Sizes) -> Sizes:
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def _if_any(values: Sizes) -> Sizes | None:
    return values if any(value is not None for value in values) else None
