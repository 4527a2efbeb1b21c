"""`TensorList`: a list of any length whose elements are expressions, and its layout."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tf2hlo.expression.base import VARIANT, OptionalValue, Tensor, Undefined, XlaExpression
from tf2hlo.expression.branching import AnyRankLayout, branch_results, join_ranks
from tf2hlo.expression.columns import Column, read_row, resize_rows, write_row
from tf2hlo.expression.control import choose, for_each
from tf2hlo.expression.errors import CompileError, ElementsNeeded
from tf2hlo.expression.layouts import (
    Layout,
    OptionalLayout,
    TensorLayout,
    Visibility,
    layout_of,
    leaves_of,
    pack,
    refuse_to_join,
    unpack,
    visible,
)
from tf2hlo.expression.region import Region
from tf2hlo.expression.sums import add, zeros_like
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim

PartialShape = tuple[Dim, ...] | None  # None is an unknown rank, and -1 an unknown size.


@dataclass(eq=False)
class TensorList(XlaExpression):
    """An element that was never set is a hole, and reads as zeros of the shape that is asked for.

    A list with an `element` layout stores each leaf of it in a column, and `present` marks what is
    not a hole, if there may be any. A list without one is all holes, apart from its `pending`
    writes: optional pairs of an index and a value, which add up. The gradient of reading one
    element is such a list, so adding it to another touches only that element.
    """

    KIND = "a tensor list"
    dtype: np.dtype
    length: Dim
    declared_shape: PartialShape = None
    element: Layout | None = None
    columns: tuple[Column, ...] = ()
    present: XlaOp | None = None
    pending: tuple[OptionalValue, ...] = ()
    hole_shape: PartialShape = None  # For holes, in a list with no columns to give their sizes.
    most: Dim = -1  # How many elements may be pushed, if there is a limit.
    is_elided: bool = False  # The elements were not kept.

    @property
    def has_holes(self) -> bool:
        return self.present is not None if self.element else self.length != 0

    @staticmethod
    def of_rows(rows: XlaOp, declared_shape: PartialShape) -> TensorList:
        leaf = TensorLayout(rows.dtype, rows.dims[1:])
        return TensorList(rows.dtype, rows.dims[0], declared_shape, leaf, (Column(leaf, rows),))

    def with_elements(self) -> TensorList:
        if self.is_elided:
            raise ElementsNeeded
        return self

    def is_set(self, region: Region, index: XlaOp) -> XlaOp:
        """For a list with no pending writes."""
        if self.present is None:
            return region.constant(self.element is not None)
        return read_row(region, self.present, index)

    def item(self, region: Region, index: XlaOp, wanted: PartialShape = None) -> XlaExpression:
        """`wanted` is the shape to give a hole. The index is not checked."""
        self = self.settled(region)
        if self.element is None:
            if self.dtype == VARIANT:
                return Undefined()
            return Tensor(region.full(self.sizes_of_holes(region, wanted), 0, self.dtype))
        arrays = (column.read(region, index) for column in self.columns)
        value = self.element.from_arrays(region, arrays)
        ranks_differ = isinstance(self.element, AnyRankLayout) or (
            isinstance(self.element, TensorLayout)
            and wanted is not None
            and len(wanted) != len(self.element.dims)
        )
        if self.has_holes and ranks_differ:

            def hole(inner: Region) -> list[XlaExpression]:
                return [Tensor(inner.full(self.sizes_of_holes(inner, wanted), 0, self.dtype))]

            return branch_results(
                region, self.is_set(region, index), [lambda _: [value], hole], [0]
            )[0]
        if not (
            self.has_holes and isinstance(value, Tensor) and len(wanted or ()) == value.op.rank
        ):
            return value
        padding = []
        for stored, asked in zip(value.op.dims, wanted or (), strict=True):
            size = stored
            if asked not in (-1, stored):
                asked_op = region.scalar(asked, dtypes.S64)
                keeps = self.is_set(region, index) | (asked_op < 0)
                size = region.define_size(region.select(keeps, stored, asked_op))
            padding.append((0, size - stored))
        is_padded = any(high != 0 for _, high in padding)
        return Tensor(region.pad(value.op, 0, padding)) if is_padded else value

    def sizes_of_holes(self, region: Region, wanted: PartialShape) -> tuple[Dim, ...]:
        shape = self.hole_shape if wanted is None else wanted
        if shape is None:
            raise CompileError("cannot read elements that were never set and have no known shape")
        if self.hole_shape is not None and len(self.hole_shape) == len(shape):
            shape = tuple(map(_or_else, shape, self.hole_shape))
        for size in shape:
            region.require(size, "cannot read elements that were never set and have no known shape")
        return shape

    def with_item(self, region: Region, index: XlaOp, value: XlaExpression) -> TensorList:
        """The index is not checked."""
        if isinstance(value, Undefined):
            return self
        if self.element is None and not self.pending:
            pair = Tensor(index.astype(dtypes.S64)), value
            return replace(self, pending=(OptionalValue.of(pair),))
        self = self.settled(region)
        layout = layout_of(value, region)
        # Zeros fill the holes, so no element's value may be taken for granted.
        layout = layout and layout.for_loop()
        return self._stored(region, join_ranks(self.element, layout))._written(region, index, value)

    def pushed(self, region: Region, value: XlaExpression) -> TensorList:
        layout = layout_of(value, region)
        if layout is None:
            return self.resized(region, self.length + 1)
        self = self.settled(region)
        self = self._stored(
            region, join_ranks(self.element, layout.for_loop() if self.has_holes else layout)
        )
        longer = self._with_rows(region, 0, 1)
        return longer._written(region, region.scalar(self.length, dtypes.S64), value)

    def resized(self, region: Region, length: Dim) -> TensorList:
        """New elements are holes."""
        if length == self.length:
            return self
        self, kept = self.settled(region), dims.minimum(length, self.length)
        if self.element and kept != length:
            self = self.without_known_values(region)._with_mask(region)
        return self._with_rows(region, self.length - kept, length - kept)

    def settled(self, region: Region) -> TensorList:
        """The same list with its pending writes made."""
        if not self.pending:
            return self
        element = cast(ListLayout, layout_of(self, region)).for_loop().element
        holes = replace(self, pending=())._stored(region, element)
        if len(self.pending) == 1 and self.pending[0].tag.resolve_constant() == 0:
            index, value = self.pending[0].alternatives[0]
            return holes._written(region, index.as_op(region), value)
        return holes._plus_pending(region, self.pending)

    def without_known_values(self, region: Region) -> TensorList:
        """The same list, with every element's value in its columns."""
        return self._stored(region, self.element and self.element.for_loop())

    def _with_rows(self, region: Region, removed: Dim, added: Dim) -> TensorList:
        return replace(
            self,
            length=self.length - removed + added,
            columns=tuple(column.resized(region, removed, added) for column in self.columns),
            present=None
            if self.present is None
            else resize_rows(region, self.present, removed, added),
        )

    def _with_mask(self, region: Region) -> TensorList:
        if self.present is not None:
            return self
        return replace(self, present=region.full([self.length], True, dtypes.PRED))

    def _written(self, region: Region, index: XlaOp, value: XlaExpression) -> TensorList:
        """For a value that `element` covers."""
        pairs = zip(self.columns, pack(region, [self.element], [value]), strict=True)
        self = replace(self, columns=tuple(column.write(region, index, x) for column, x in pairs))
        if self.present is None:
            return self
        return replace(self, present=write_row(region, self.present, index, region.constant(True)))

    def _stored(self, region: Region, element: Layout | None) -> TensorList:
        """The same elements in a layout that covers theirs. No writes may be pending."""
        if element == self.element:
            return self
        columns = tuple(Column.zeros(region, leaf, self.length) for leaf in leaves_of([element]))
        blank = replace(self, element=element, columns=columns, present=None, hole_shape=None)
        if self.element is None:
            nothing = region.full([self.length], False, dtypes.PRED)
            return replace(blank, present=nothing if self.has_holes else None)
        if self.element.leaves() == leaves_of([element]) and isinstance(element, TensorLayout):
            return replace(self, element=element)

        def copy(inner: Region, index: XlaOp, target: XlaExpression) -> XlaExpression:
            def write(branch: Region) -> XlaExpression:
                at = branch.capture(index)
                return cast(TensorList, target)._written(branch, at, self.item(branch, at))

            return choose(inner, self.is_set(inner, index), write, lambda _: target)

        copied = cast(TensorList, for_each(region, self.length, blank, copy))
        return replace(copied, length=self.length, present=self.present)

    def plus_item(self, region: Region, index: XlaOp, value: XlaExpression) -> TensorList:
        index = region.capture(index)
        if self.element is None:
            return self.with_item(region, index, value).settled(region)

        def total(inner: Region) -> XlaExpression:
            return add(self.item(inner, inner.capture(index)), value, inner)

        layout = layout_of(value, region)
        if isinstance(layout, TensorLayout) and layout.for_loop() == self.element:
            return self.with_item(region, index, total(region))
        new = choose(region, self.is_set(region, index), total, lambda _: value)
        return self.with_item(region, index, new)

    def _plus_pending(self, region: Region, pending: tuple[OptionalValue, ...]) -> TensorList:
        for write in pending:
            if write.alternatives:
                self = self._plus_if(region, write.has_value(region), *write.alternatives[0])
        return self

    def _plus_if(
        self, region: Region, holds: XlaOp, index: XlaExpression, value: XlaExpression
    ) -> TensorList:
        def plus(inner: Region) -> XlaExpression:
            return self.plus_item(inner, index.as_op(inner), value)

        return cast(TensorList, choose(region, holds, plus, lambda _: self))


class VariantVector(TensorList):
    """A tensor of variants with one axis. Only its shape tells it from the list that it holds."""

    @staticmethod
    def of(items: TensorList) -> VariantVector:
        return VariantVector(**vars(items))


def _or_else(size: Dim, default: Dim) -> Dim:
    """`size`, unless it is -1."""
    unknown = dims.maximum(-size, 0)
    return size + unknown * (default + 1)


@add.register
def _add_lists(a: TensorList, b: XlaExpression, region: Region) -> XlaExpression:
    if isinstance(b, Undefined):
        return a
    if not isinstance(b, TensorList):
        raise CompileError(f"cannot add a tensor list and {b.KIND}")
    a, b = a.with_elements(), b.with_elements()
    region.require_equal(a.length, b.length, "cannot add tensor lists of different lengths")
    if a.element is None:
        a, b = b, a
    if a.element is None:
        hole_shape = b.hole_shape if a.hole_shape is None else a.hole_shape
        return replace(a, pending=a.pending + b.pending, hole_shape=hole_shape)
    if b.element is None:
        return a._plus_pending(region, b.pending)
    leaf = a.element
    if (
        leaf == b.element
        and isinstance(leaf, TensorLayout)
        and leaf.is_fixed
        and leaf == leaf.for_loop()
    ):
        return _add_rows(a, b, region)
    other = b

    def step(inner: Region, index: XlaOp, total: XlaExpression) -> XlaExpression:
        holds = other.is_set(inner, index)
        return cast(TensorList, total)._plus_if(
            inner, holds, Tensor(index), other.item(inner, index)
        )

    return for_each(region, a.length, a, step)


def _add_rows(a: TensorList, b: TensorList, region: Region) -> TensorList:
    def aligned(array: XlaOp) -> XlaOp:
        return region.refine(region.capture(array), [a.length, *array.dims[1:]])

    rows = aligned(a.columns[0].rows) + aligned(b.columns[0].rows)
    total = TensorList.of_rows(rows, a.declared_shape)
    if a.present is None or b.present is None:
        return total
    return replace(total, present=aligned(a.present) | aligned(b.present))


@zeros_like.register
def _zeros_like_list(value: TensorList, region: Region) -> XlaExpression:
    value = replace(value.settled(region), is_elided=False)
    if value.element is None:
        return value
    holes = TensorList(value.dtype, value.length, value.declared_shape)
    if isinstance(value.element, TensorLayout) and value.element.is_fixed:
        return replace(holes, hole_shape=cast(PartialShape, value.element.dims))

    def step(inner: Region, index: XlaOp, target: XlaExpression) -> XlaExpression:
        def write(branch: Region) -> XlaExpression:
            at = branch.capture(index)
            zeros = zeros_like(value.item(branch, at), branch)
            return cast(TensorList, target).with_item(branch, at, zeros)

        return choose(inner, value.is_set(inner, index), write, lambda _: target)

    return for_each(region, value.length, holes, step)


@dataclass(frozen=True)
class ListLayout(Layout):
    """The fields are a `TensorList`'s. `holes` says whether it has some, or a mask for them."""

    dtype: np.dtype
    length: Dim | None
    declared_shape: PartialShape
    element: Layout | None
    holes: bool
    pending: tuple[OptionalLayout, ...]
    hole_shape: PartialShape
    most: Dim
    is_elided: bool

    def joined(self, other: ListLayout) -> Layout:
        if self.dtype != other.dtype:
            refuse_to_join(self, other)
        a, b = (
            (self.for_loop(), other.for_loop()) if self.element or other.element else (self, other)
        )
        element, holes = join_ranks(a.element, b.element), a.holes or b.holes
        none = OptionalLayout(TensorLayout(dtypes.S32, (), (-1,)), {})
        writes = itertools.zip_longest(a.pending, b.pending, fillvalue=none)
        hints: list[PartialShape] = [
            x.hole_shape for x in (a, b) if x.hole_shape is not None and not element
        ]
        return ListLayout(
            a.dtype,
            a.length if a.length == b.length else None,
            _common_shape(a.declared_shape, b.declared_shape),
            element.for_loop() if element and holes else element,
            holes,
            tuple(x.joined(y) for x, y in writes),
            functools.reduce(_common_shape, hints) if hints else None,
            a.most if a.most == b.most else -1,
            a.is_elided or b.is_elided,
        )

    def restricted_to(self, visibility: Visibility) -> ListLayout:
        def partial(shape: PartialShape) -> PartialShape:
            return shape and tuple(-1 if visible(n, visibility.value) is None else n for n in shape)

        return replace(
            self,
            length=visible(self.length, visibility.size),
            declared_shape=partial(self.declared_shape),
            element=self.element and self.element.restricted_to(visibility),
            pending=tuple(write.restricted_to(visibility) for write in self.pending),
            hole_shape=partial(self.hole_shape),
            most=-1 if visible(self.most, visibility.value) is None else self.most,
        )

    def for_loop(self) -> ListLayout:
        if not self.pending:
            return self
        values = [write.alternatives[0][1] for write in self.pending if write.alternatives]
        element = functools.reduce(join_ranks, [x and x.for_loop() for x in values], None)
        return replace(self, element=element, pending=(), hole_shape=None)

    def guided_by(self, earlier: ListLayout, visibility: Visibility) -> Layout:
        if earlier.element is None or earlier.element.restricted_to(visibility) != earlier.element:
            return self
        length = None if earlier.length is None else self.length
        if self.element:
            return replace(self, length=length)
        return self.joined(
            replace(earlier, length=length, declared_shape=self.declared_shape, most=self.most)
        )

    def _own_leaves(self) -> list[TensorLayout]:
        """The mask, or an empty array if nothing else would tell the length."""
        if self.element and self.holes:
            return [TensorLayout(dtypes.PRED, (self.length,))]
        is_lost = self.length is None and not leaves_of([self.element])
        return [TensorLayout(dtypes.PRED, (None, 0))] if is_lost else []

    def leaves(self) -> list[TensorLayout]:
        columns = [
            x for leaf in leaves_of([self.element]) for x in Column.leaves(leaf, self.length)
        ]
        return self._own_leaves() + columns + leaves_of(self.pending)

    def to_arrays(self, region: Region, value: TensorList) -> list[XlaOp]:
        if self.element:
            value = value.settled(region)._stored(region, self.element)
        arrays = [x for column in value.columns for x in column.to_arrays(region)]
        if self.element and self.holes:
            arrays.insert(0, region.capture(cast(XlaOp, value._with_mask(region).present)))
        elif self._own_leaves():
            arrays.insert(0, region.full([value.length, 0], False, dtypes.PRED))
        if self.length is not None:
            pairs = zip(arrays, self.leaves(), strict=False)
            arrays = [
                x if leaf.dims[0] is None else region.refine(x, [self.length, *x.dims[1:]])
                for x, leaf in pairs
            ]
        writes = value.pending + (OptionalValue.none(),) * (len(self.pending) - len(value.pending))
        return arrays + pack(region, self.pending, writes)

    def from_arrays(self, region: Region, arrays: Iterator[XlaOp]) -> XlaExpression:
        own = [next(arrays) for _ in self._own_leaves()]
        columns = tuple(Column.from_arrays(leaf, arrays) for leaf in leaves_of([self.element]))
        length = self.length
        if length is None:
            length = (own[0] if own else columns[0].rows).dims[0]
        present = own[0] if self.element and self.holes else None
        pending = cast(list[OptionalValue], unpack(region, self.pending, arrays))
        contents = self.element, columns, present, tuple(pending)
        notes = self.hole_shape, self.most, self.is_elided
        return TensorList(self.dtype, length, self.declared_shape, *contents, *notes)

    def __str__(self) -> str:
        return f"a list of {self.element or self.dtype}"


@layout_of.register
def _layout_of_list(value: TensorList, region: Region) -> Layout:
    pending = tuple(cast(OptionalLayout, layout_of(write, region)) for write in value.pending)
    return ListLayout(
        value.dtype,
        value.length,
        value.declared_shape,
        value.element,
        value.has_holes,
        pending,
        value.hole_shape,
        value.most,
        value.is_elided,
    )


def _common_shape(a: PartialShape, b: PartialShape) -> PartialShape:
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else -1 for x, y in zip(a, b, strict=True))
