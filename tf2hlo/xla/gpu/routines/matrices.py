"""Matrices in memory. Each is worked on by one block, whose barriers order its accesses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_values import Number
from tf2hlo.xla.gpu.codegen.kernel import WARP
from tf2hlo.xla.gpu.codegen.threads import barrier
from tf2hlo.xla.gpu.routines.arrays import Array
from tf2hlo.xla.gpu.routines.plans import fixed_power_of_two
from tf2hlo.xla.gpu.routines.teams import block_number, by_lane, by_warp
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction

_MOST_THREADS = 512


@dataclass(frozen=True)
class Matrix:
    array: Array
    row_stride: Number
    column_stride: Number = 1

    @script
    def at(self, i: Number, j: Number) -> Array:
        return self.array + (i * self.row_stride + j * self.column_stride)

    def __getitem__(self, place: tuple[Number, Number]) -> Number:
        return self.at(*place)[0]

    def __setitem__(self, place: tuple[Number, Number], x: Number) -> None:
        self.at(*place)[0] = x

    def corner(self, i: Number, j: Number) -> Matrix:
        return Matrix(self.at(i, j), self.row_stride, self.column_stride)

    def transposed(self, is_wanted: bool = True) -> Matrix:
        return Matrix(self.array, self.column_stride, self.row_stride) if is_wanted else self


@script
def own_matrix(array: Array, rows: Number, columns: Number) -> Matrix:
    """The block's own in a batch."""
    return Matrix(array + block_number() * rows * columns, columns)


@script
def own_vector(array: Array, length: Number) -> Array:
    return array + block_number() * length


@script
def fill(matrix: Matrix, rows: Number, columns: Number, element: Callable[..., Number]) -> None:
    """It ends in a barrier."""
    for i in by_warp(0, rows):
        for j in by_lane(0, columns):
            matrix[i, j] = element(i, j)
    barrier()


def batch_of(x: Instruction) -> Dim:
    return dims.product(x.operands[0].shape.dims[:-2])


def threads_for(*sizes: Dim) -> int:
    return fixed_power_of_two(4 * dims.maximum(*sizes), WARP, _MOST_THREADS)
