"""Where values come from, and tuples."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.caching import cached
from tf2hlo.xla.ir.instruction import Instruction, instruction
from tf2hlo.xla.ir.shape import Shape

_DIGEST_BYTES = 64


@instruction("parameter")
class Parameter(Instruction):
    number: int
    declared: Shape

    def infer_shape(self) -> Shape:
        self.expect(self.number >= 0, f"the number {self.number} is negative")
        return self.declared


@instruction("constant")
class Constant(Instruction):
    value: np.ndarray

    def infer_shape(self) -> Shape:
        return Shape(dtypes.as_dtype(self.value.dtype), self.value.shape)

    @cached
    def bits(self) -> tuple[int, bytes]:
        """Equal for equal bytes, in any shape."""
        if self.value.nbytes < _DIGEST_BYTES:
            return self.value.nbytes, self.value.tobytes()
        data = np.ascontiguousarray(self.value).reshape(-1).view(np.uint8)
        return data.size, hashlib.blake2b(data.data).digest()

    @property
    def attributes(self) -> tuple[Any, ...]:
        return (self.shape, self.bits)


@instruction("iota")
class Iota(Instruction):
    declared: Shape
    dimension: int

    def infer_shape(self) -> Shape:
        self.expect_axes([self.dimension], self.declared.rank)
        self.expect(self.declared.dtype != dtypes.PRED, "cannot count in pred")
        self.need_sizes(self.declared.dims)
        return self.declared


@instruction("tuple")
class Tuple(Instruction):
    TAKES_TUPLES = True
    elements: tuple[Instruction, ...]

    def infer_shape(self) -> Shape:
        return Shape.tuple_of(element.shape for element in self.elements)


@instruction("get-tuple-element")
class GetTupleElement(Instruction):
    TAKES_TUPLES = True
    operand: Instruction
    index: int

    def infer_shape(self) -> Shape:
        elements = self.operand.shape.elements or ()
        self.expect(0 <= self.index < len(elements), f"there is no element {self.index}")
        return elements[self.index]
