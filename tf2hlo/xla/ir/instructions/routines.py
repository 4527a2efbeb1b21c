"""Instructions that are whole algorithms. Each backend has a routine for each."""

from __future__ import annotations

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.instructions.reductions import one_or_tuple
from tf2hlo.xla.ir.shape import Shape


class Routine(Instruction):
    """It reads whole operands from memory and writes whole results, so nothing fuses into it."""


@instruction("sort")
class Sort(Routine):
    """Always stable. The comparator takes two elements of each input in turn."""

    inputs: tuple[Instruction, ...]
    dimension: int
    to_apply: Computation

    def infer_shape(self) -> Shape:
        self.expect(bool(self.inputs), "needs an operand")
        sizes = self.same_dims(*(x.shape for x in self.inputs))
        self.expect_axes([self.dimension], len(sizes))
        scalars = [Shape(x.shape.dtype) for x in self.inputs for _ in range(2)]
        self.expect_signature(self.to_apply, scalars, Shape(dtypes.PRED))
        return one_or_tuple([x.shape.with_dims(sizes) for x in self.inputs])


@instruction("topk")
class TopK(Routine):
    """Values and s32 indices along the last axis, in total order. Ties go to the lower index."""

    operand: Instruction
    k: Dim
    largest: bool = True

    def infer_shape(self) -> Shape:
        shape = self.operand.shape
        self.expect(shape.rank > 0 and not dtypes.is_complex(shape.dtype), "needs a real vector")
        fits = dims.minimum(self.k, shape.dims[-1] - self.k)
        self.need(fits, "cannot take ", self.k, " of ", shape.dims[-1], " elements")
        values = shape.with_dims((*shape.dims[:-1], self.k))
        return Shape.tuple_of([values, values.with_dtype(dtypes.S32)])


@instruction("nonzero")
class Nonzero(Routine):
    """The positions of the true elements of a vector, followed by zeros, and their count."""

    operand: Instruction

    def infer_shape(self) -> Shape:
        shape = self.operand.shape
        self.expect(shape.rank == 1 and shape.dtype == dtypes.PRED, "needs a pred vector")
        return Shape.tuple_of([shape.with_dtype(dtypes.S64), Shape(dtypes.S64)])


@instruction("unique")
class Unique(Routine):
    """Numbers the distinct rows of an integer matrix in order of appearance.

    The results are where each first appears (followed by zeros), each row's number, and the count.
    """

    operand: Instruction

    def infer_shape(self) -> Shape:
        shape = self.operand.shape
        self.expect(shape.rank == 2 and dtypes.is_integer(shape.dtype), "needs an integer matrix")
        rows = Shape(dtypes.S64, shape.dims[:1])
        return Shape.tuple_of([rows, rows, Shape(dtypes.S64)])
