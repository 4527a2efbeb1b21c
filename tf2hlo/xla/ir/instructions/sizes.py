"""Instructions that turn sizes into values and back, and run-time checks."""

from __future__ import annotations

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.instruction import Instruction, Message, instruction
from tf2hlo.xla.ir.instructions.elementwise import Elementwise
from tf2hlo.xla.ir.shape import Shape

NOTHING = Shape.tuple_of([])


@instruction("size-value")
class SizeValue(Instruction):
    """A size as an integer scalar. It wraps where the type is too narrow."""

    size: Dim
    dtype: DType

    def infer_shape(self) -> Shape:
        self.expect(dtypes.is_integer(self.dtype), "the type must be an integer")
        return Shape(self.dtype)


@instruction("define-size")
class DefineSize(Instruction):
    """Gives a symbol the value of a scalar. A value outside the symbol's bounds stops the run."""

    operand: Instruction
    symbol: Symbol

    def infer_shape(self) -> Shape:
        self.expect(self.operand.shape == Shape(dtypes.S64), "the operand must be s64[]")
        return NOTHING


@instruction("set-bound")
class SetBound(Elementwise):
    """`min(operand, bound)`. The builder checks first that this changes nothing."""

    operand: Instruction
    bound: int

    def infer_shape(self) -> Shape:
        dtype = self._expect_kind("su")
        lowest, highest = dtypes.integer_range(dtype)
        self.expect(lowest <= self.bound <= highest, f"the bound {self.bound} is out of range")
        return self._result(dtype)


@instruction("check-size")
class CheckSize(Instruction):
    """Stops the run unless the constraint `margin >= 0` holds.

    Later instructions stay inside their buffers only because of it, so it runs as soon as its
    symbols have values.
    """

    margin: Dim
    code: ErrorCode
    message: Message

    def infer_shape(self) -> Shape:
        return NOTHING

    @property
    def has_effect(self) -> bool:
        return True


@instruction("check")
class Check(Instruction):
    """Stops the run unless a scalar is true. The `values` stand between the pieces of `message`."""

    predicate: Instruction
    values: tuple[Instruction, ...]
    code: ErrorCode
    message: tuple[str, ...]

    def infer_shape(self) -> Shape:
        self.expect(self.predicate.shape == Shape(dtypes.PRED), "the predicate must be pred[]")
        shown = (Shape(dtypes.S64), Shape(dtypes.F64))
        self.expect(all(x.shape in shown for x in self.values), "values must be s64[] or f64[]")
        self.expect(len(self.message) == len(self.values) + 1, "needs text around each value")
        return NOTHING

    @property
    def has_effect(self) -> bool:
        return True
