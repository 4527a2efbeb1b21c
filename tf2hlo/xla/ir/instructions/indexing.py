"""Instructions that read or write at positions given by data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.instructions.reductions import expect_combiner, one_or_tuple
from tf2hlo.xla.ir.shape import Shape


def _expect_window(
    x: Instruction, operand: Shape, starts: Sequence[Instruction], sizes: Sequence[Dim]
) -> None:
    x.expect(len(starts) == len(sizes) == operand.rank, "needs a start and a size for each axis")
    for start in starts:
        is_index = not start.shape.rank and dtypes.is_integer(start.shape.dtype)
        x.expect(is_index, "starts must be integer scalars")
    for size, available in zip(sizes, operand.dims, strict=True):
        if size != available:
            fits = dims.minimum(size, available - size)
            x.need(fits, "a slice of ", size, " does not fit a size of ", available)


@instruction("dynamic-slice")
class DynamicSlice(Instruction):
    """Starts are clamped so that the slice lies inside the operand."""

    operand: Instruction
    starts: tuple[Instruction, ...]
    sizes: tuple[Dim, ...]

    def infer_shape(self) -> Shape:
        _expect_window(self, self.operand.shape, self.starts, self.sizes)
        return self.operand.shape.with_dims(self.sizes)


@instruction("dynamic-update-slice")
class DynamicUpdateSlice(Instruction):
    """Starts are clamped so that the update lies inside the operand."""

    operand: Instruction
    update: Instruction
    starts: tuple[Instruction, ...]

    def infer_shape(self) -> Shape:
        self.expect_same_dtype(self.operand, self.update)
        _expect_window(self, self.operand.shape, self.starts, self.update.shape.dims)
        return self.operand.shape


class SliceNumbers(NamedTuple):
    """How a gather or a scatter relates its three arrays: operand, indices and slices.

    The slices are a gather's result or a scatter's updates. XLA's names for the fields are, in
    order, `offset_dims` or `update_window_dims`, `collapsed_slice_dims` or `inserted_window_dims`,
    `start_index_map` or `scatter_dims_to_operand_dims`, `index_vector_dim`, and the batching
    dimensions of the operand and of the indices.
    """

    window_dims: tuple[int, ...]
    collapsed_dims: tuple[int, ...]
    index_map: tuple[int, ...]
    index_vector_dim: int
    operand_batching_dims: tuple[int, ...] = ()
    indices_batching_dims: tuple[int, ...] = ()

    def window_axes(self, operand_rank: int) -> list[int]:
        """The operand's axis for each of `window_dims`."""
        dropped = self.collapsed_dims + self.operand_batching_dims
        return [axis for axis in range(operand_rank) if axis not in dropped]

    def batch_axes(self, indices_rank: int) -> list[int]:
        """The indices' axis for each axis of the slices that is not in `window_dims`."""
        return [axis for axis in range(indices_rank) if axis != self.index_vector_dim]


def _batch_sizes(
    x: Instruction, numbers: SliceNumbers, operand: Shape, indices: Shape
) -> list[Dim]:
    vector, batching = numbers.index_vector_dim, numbers.operand_batching_dims
    x.expect(dtypes.is_integer(indices.dtype), "indices must be integers")
    x.expect(0 <= vector <= indices.rank, "index_vector_dim is out of range")
    x.same_size((*indices.dims, 1)[vector], len(numbers.index_map))
    x.expect_axes(numbers.index_map + batching, operand.rank, "indexed dimensions")
    x.expect_axes(numbers.collapsed_dims + batching, operand.rank, "collapsed dimensions")
    x.expect_axes((*numbers.indices_batching_dims, vector), max(indices.rank, vector + 1))
    x.expect(len(batching) == len(numbers.indices_batching_dims), "batching dimensions differ")
    for own, other in zip(batching, numbers.indices_batching_dims, strict=True):
        x.same_size(operand.dims[own], indices.dims[other])
    sizes = [indices.dims[axis] for axis in numbers.batch_axes(indices.rank)]
    window = numbers.window_dims
    x.expect(len(window) == len(numbers.window_axes(operand.rank)), "window dimensions differ")
    x.expect_axes(window, len(sizes) + len(window), "window dimensions")
    x.expect(list(window) == sorted(window), "window dimensions must be sorted")
    return sizes


@instruction("gather")
class Gather(Instruction):
    """Starts are clamped so that each slice lies inside the operand."""

    operand: Instruction
    indices: Instruction
    numbers: SliceNumbers
    slice_sizes: tuple[Dim, ...]

    def infer_shape(self) -> Shape:
        operand, numbers = self.operand.shape, self.numbers
        sizes = _batch_sizes(self, numbers, operand, self.indices.shape)
        self.expect(len(self.slice_sizes) == operand.rank, "needs a slice size for each axis")
        for axis in numbers.collapsed_dims:
            self.expect(self.slice_sizes[axis] == 1, "a collapsed slice size must be 1")
        for place, axis in zip(numbers.window_dims, numbers.window_axes(operand.rank), strict=True):
            sizes.insert(place, self.slice_sizes[axis])
        for axis, (size, available) in enumerate(zip(self.slice_sizes, operand.dims, strict=True)):
            if size != available and axis not in numbers.operand_batching_dims:
                self.need(size, "the slice size ", size, " is negative")
                fits = dims.maximum(available - size, -dims.product(sizes))
                self.need(fits, "a slice of ", size, " does not fit a size of ", available)
        return operand.with_dims(sizes)


@instruction("scatter")
class Scatter(Instruction):
    """Updates are applied in row-major order. A window that is not wholly inside is skipped."""

    inputs: tuple[Instruction, ...]
    indices: Instruction
    updates: tuple[Instruction, ...]
    numbers: SliceNumbers
    to_apply: Computation

    def infer_shape(self) -> Shape:
        self.expect(len(self.inputs) == len(self.updates) > 0, "needs an update for each input")
        for pair in zip(self.inputs, self.updates, strict=True):
            self.expect_same_dtype(*pair)
        expect_combiner(self, self.to_apply, self.inputs)
        self.same_dims(*(x.shape for x in self.inputs))
        operand, numbers = self.inputs[0].shape, self.numbers
        updated = self.same_dims(*(x.shape for x in self.updates))
        batch = _batch_sizes(self, numbers, operand, self.indices.shape)
        self.expect(len(updated) == len(batch) + len(numbers.window_dims), "wrong rank of updates")
        given = [size for axis, size in enumerate(updated) if axis not in numbers.window_dims]
        for a, b in zip(given, batch, strict=True):
            self.same_size(a, b)
        for place, axis in zip(numbers.window_dims, numbers.window_axes(operand.rank), strict=True):
            size, available = updated[place], operand.dims[axis]
            self.need(available - size, "a window of ", size, " exceeds a size of ", available)
        return one_or_tuple([x.shape for x in self.inputs])
