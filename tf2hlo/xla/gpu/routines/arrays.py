"""The memory of routines. A complex number is a vector of two lanes, and a narrow float is bits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tf2hlo.xla.codegen import access, elementwise
from tf2hlo.xla.codegen.elementwise.expr import Element
from tf2hlo.xla.codegen.script_expressions import settled
from tf2hlo.xla.codegen.script_values import (
    Number,
    Pointer,
    as_expr,
    given,
    lane,
    value_of,
    vector_of,
)
from tf2hlo.xla.gpu.codegen.kernel import kernel_emitter
from tf2hlo.xla.gpu.codegen.threads import shared_array
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType


def number(size: Dim) -> Number:
    """A size as an s64."""
    return settled(access.index_value(size, dtypes.S64)[0])


def parts_of(x: Number) -> Element:
    value = value_of(x)
    return tuple(lane(given(value), part) for part in range(value.lanes))


def joined(parts: Sequence[Number]) -> Number:
    return vector_of(list(parts))


def constant(value: Any, dtype: DType) -> Number:
    return joined(elementwise.literal(np.array(value, dtype)))


@dataclass(frozen=True)
class Array:
    """`array[i]` loads or stores, and `array + n` moves by whole elements."""

    start: int | Pointer  # The number of a buffer serves in every kernel of a plan.
    dtype: DType

    @staticmethod
    def shared(dtype: DType, count: int) -> Array:
        part = elementwise.part_dtype(dtype)
        return Array(shared_array(part, count * access.part_count(dtype)), dtype)

    @property
    def pointer(self) -> Pointer:
        if isinstance(self.start, Pointer):
            return self.start
        return Pointer(kernel_emitter().buffer(self.start), elementwise.part_dtype(self.dtype))

    def __add__(self, count: Number) -> Array:
        steps = count * 2 if dtypes.is_complex(self.dtype) else count
        return Array(self.pointer + steps, self.dtype)

    def __getitem__(self, index: Number) -> Number:
        return (self + index).pointer.load(0, access.part_count(self.dtype))

    def __setitem__(self, index: Number, x: Number) -> None:
        """A real number may be stored as a complex one."""
        place = (self + index).pointer
        if dtypes.is_complex(self.dtype):
            x = joined([*parts_of(as_expr(x, place.dtype)), as_expr(0, place.dtype)][:2])
        place[0] = x
