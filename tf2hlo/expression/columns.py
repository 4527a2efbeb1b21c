"""The arrays in which a list keeps one leaf of all its elements.

Elements of one shape are the rows of an array. Elements that differ in size lie end to end in a
vector, with a table of where each starts and what its varying sizes are. Either way, reading or
writing one element takes time in proportion to that element alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tf2hlo.expression.layouts import TensorLayout
from tf2hlo.expression.region import Region
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.dims import Dim


def read_row(region: Region, array: XlaOp, index: XlaOp) -> XlaOp:
    sizes = array.dims[1:]
    row = region.dynamic_slice(region.capture(array), [index, *[0] * len(sizes)], [1, *sizes])
    return region.reshape(row, sizes)


def write_row(region: Region, array: XlaOp, index: XlaOp, row: XlaOp) -> XlaOp:
    update = region.reshape(row, [1, *row.dims])
    return region.dynamic_update_slice(region.capture(array), update, [index, *[0] * row.rank])


def take_rows(region: Region, array: XlaOp, indices: XlaOp) -> XlaOp:
    numbers = hlo.SliceNumbers(tuple(range(1, array.rank)), (0,), (0,), 1)
    return region.gather(region.capture(array), indices, numbers, [1, *array.dims[1:]])


def resize_rows(region: Region, array: XlaOp, removed: Dim, added: Dim) -> XlaOp:
    """Drops rows from the end, then adds rows of zeros. Both happen in place."""
    array = region.capture(array)
    if removed != 0:
        array = region.slice_in_dim(array, 0, array.dims[0] - removed, 0)
    if added != 0:
        array = region.pad(array, 0, [(0, added)] + [(0, 0)] * (array.rank - 1))
    return array


def append_rows(region: Region, array: XlaOp, rows: XlaOp) -> XlaOp:
    longer = resize_rows(region, array, 0, rows.dims[0])
    return region.dynamic_update_slice(longer, rows, [array.dims[0], *[0] * (rows.rank - 1)])


@dataclass(frozen=True, eq=False)
class Column:
    """With a `heap`, `rows` is the table: each element's offset, then its varying sizes."""

    leaf: TensorLayout
    rows: XlaOp
    heap: XlaOp | None = None

    @staticmethod
    def leaves(leaf: TensorLayout, length: Dim | None) -> list[TensorLayout]:
        if leaf.is_fixed:
            return [TensorLayout(leaf.dtype, (length, *leaf.dims))]
        table = TensorLayout(dtypes.S64, (length, 1 + leaf.dims.count(None)))
        return [table, TensorLayout(leaf.dtype, (None,))]

    @staticmethod
    def from_arrays(leaf: TensorLayout, arrays: Iterator[XlaOp]) -> Column:
        return Column(leaf, next(arrays), None if leaf.is_fixed else next(arrays))

    @staticmethod
    def zeros(region: Region, leaf: TensorLayout, length: Dim) -> Column:
        return Column.from_arrays(leaf, (x.zeros(region) for x in Column.leaves(leaf, length)))

    def to_arrays(self, region: Region) -> list[XlaOp]:
        return [region.capture(array) for array in (self.rows, self.heap) if array is not None]

    def read(self, region: Region, index: XlaOp) -> XlaOp:
        row = read_row(region, self.rows, index)
        if self.heap is None:
            return row
        offset, *varying = (_entry(region, row, i) for i in range(row.shape.static_dims[0]))
        sizes = self.leaf.shape(map(region.define_size, varying).__next__).dims
        flat = region.dynamic_slice(region.capture(self.heap), [offset], [dims.product(sizes)])
        return region.reshape(flat, sizes)

    def write(self, region: Region, index: XlaOp, value: XlaOp) -> Column:
        if self.heap is None:
            return replace(self, rows=write_row(region, self.rows, index, value))
        varying = [n for n, fixed in zip(value.dims, self.leaf.dims, strict=True) if fixed is None]
        row = region.size_vector([self.heap.dims[0], *varying], dtypes.S64)
        heap = append_rows(region, self.heap, region.reshape(value, [value.shape.size]))
        return Column(self.leaf, write_row(region, self.rows, index, row), heap)

    def resized(self, region: Region, removed: Dim, added: Dim) -> Column:
        return replace(self, rows=resize_rows(region, self.rows, removed, added))

    def stack_uneven(
        self, region: Region, indices: XlaOp, present: XlaOp, wanted: tuple[Dim, ...]
    ) -> XlaOp:
        """The chosen elements of a column with a heap. Those `present` must agree in shape."""
        assert self.heap is not None
        table = take_rows(region, self.rows, indices)
        entries = (
            region.reshape(region.slice_in_dim(table, i, i + 1, 1), indices.dims)
            for i in range(1 + self.leaf.dims.count(None))
        )
        offsets, sizes = next(entries), []
        for fixed, asked in zip(self.leaf.dims, wanted, strict=True):
            if fixed is None:
                found = next(entries)
                largest = region.max(region.reduce(found, 0, "maximum", [0]), asked)
                agree = region.reduce_with("and", found.eq(largest) | ~present, [0])
                region.check(agree, "cannot stack elements that differ in shape")
                fixed = region.define_size(largest)
            sizes.append(fixed)
        count = dims.product(sizes)
        heap = resize_rows(region, self.heap, 0, dims.maximum(count - self.heap.dims[0], 0))
        flat = region.gather(heap, offsets, hlo.SliceNumbers((1,), (), (0,), 1), [count])
        flat = region.select(region.broadcast_in_dim(present, flat.dims, [0]), flat, 0)
        return region.reshape(flat, [*indices.dims, *sizes])


def _entry(region: Region, vector: XlaOp, place: int) -> XlaOp:
    return region.reshape(region.slice_in_dim(vector, place, place + 1, 0), ())
