"""What is known about one element, and about an array."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.shape import Shape

MAX_LISTED = 256  # A larger array has one interval for all its elements, unless it is constant.
MAX_EVALUATED = 1 << 16  # A larger constant is not computed.


@dataclass(eq=False, slots=True)
class Element:
    """A number within `[lower, upper]`, or NaN where `nan` allows it. It is never changed.

    A predicate is 0 or 1. An integer may equal the expression `size`, and be at most `ceiling`.
    """

    lower: Any
    upper: Any
    nan: bool = False
    value: Any = None
    size: Dim | None = None
    ceiling: Dim | None = None

    @property
    def magnitude(self) -> Any:
        return max(-self.lower, self.upper)

    @property
    def may_be_zero(self) -> bool:
        return self.lower <= 0 <= self.upper


def integer(lower: int, upper: int, size: Dim | None = None, ceiling: Dim | None = None) -> Element:
    if lower == upper:
        return Element(lower, upper, False, lower, lower)
    return Element(lower, upper, False, None, size, ceiling)


FALSE, TRUE, EITHER = integer(0, 0), integer(1, 1), integer(0, 1)
ANY_FLOAT = Element(-math.inf, math.inf, nan=True)


@functools.cache
def is_whole(dtype: DType) -> bool:
    return dtypes.kind(dtype) in "psu"


whole_range = functools.cache(dtypes.integer_range)


@functools.cache
def anything(dtype: DType) -> Element:
    return integer(*whole_range(dtype)) if is_whole(dtype) else ANY_FLOAT


@functools.cache
def _smallest_normal(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype).smallest_normal)


def real(lower: float, upper: float, nan: bool, dtype: DType) -> Element:
    """From ends that are values of the type. A backend may flush a subnormal number to zero."""
    tiny = _smallest_normal(dtype)
    lower, upper = (0.0 if 0 < lower < tiny else lower), (0.0 if -tiny < upper < 0 else upper)
    is_known = lower == upper != 0 and not nan  # A zero may have either sign.
    return Element(lower, upper, nan, dtype.type(lower) if is_known else None)


def exactly(value: Any, dtype: DType) -> Element:
    if is_whole(dtype):
        return integer(int(value), int(value))
    if dtypes.is_complex(dtype) or value != value:
        return Element(-math.inf, math.inf, True, value)
    around = real(float(value), float(value), False, dtype)
    return Element(around.lower, around.upper, False, value)


def hull(elements: Iterable[Element]) -> Element:
    """What holds for each of the elements, of which there is at least one."""
    first, *others = every = list(dict.fromkeys(elements))
    if not others:
        return first
    same_value = first.value is not None and all(_same(x.value, first.value) for x in others)
    return Element(
        min(x.lower for x in every),
        max(x.upper for x in every),
        any(x.nan for x in every),
        first.value if same_value else None,
        first.size if all(x.size == first.size for x in others) else None,
        first.ceiling if all(x.ceiling == first.ceiling for x in others) else None,
    )


def _same(a: Any, b: Any) -> bool:
    return a is not None and (a == b if isinstance(a, int) else a.tobytes() == b.tobytes())


def without_repeats(array: np.ndarray) -> np.ndarray:
    """A view without the copies that `np.broadcast_to` adds."""
    return array[(*(slice(None if stride else 1) for stride in array.strides), ...)]


def listed_count(shape: Shape) -> int | None:
    """The number of elements, where each can have facts of its own."""
    count = static_count(shape)
    return count if count is not None and count <= MAX_LISTED else None


def static_count(shape: Shape) -> int | None:
    count = 1
    for size in shape.dims:
        if not isinstance(size, int):
            return None
        count *= size
    return count


class Facts:
    """An array's `exact` value, or its elements `listed` in row-major order, or one for all."""

    __slots__ = ("_hull", "exact", "listed", "shape")

    def __init__(
        self,
        shape: Shape,
        exact: np.ndarray | None = None,
        listed: Sequence[Element] | None = None,
        common: Element | None = None,
    ) -> None:
        self.shape, self.exact, self.listed, self._hull = shape, exact, listed, common

    @staticmethod
    def uniform(shape: Shape, element: Element) -> Facts:
        count = static_count(shape)
        if count == 0:
            return Facts(shape, np.zeros(shape.static_dims, shape.dtype))
        if element.value is None or count is None or count > MAX_EVALUATED:
            return Facts(shape, common=element)
        exact = np.broadcast_to(np.array(element.value, shape.dtype), shape.static_dims)
        return Facts(shape, exact, common=element)

    @staticmethod
    def unknown(shape: Shape) -> Facts:
        return Facts.uniform(shape, anything(shape.dtype))

    @staticmethod
    def of(shape: Shape, elements: Sequence[Element]) -> Facts:
        if all(element.value is not None for element in elements):
            values = np.array([element.value for element in elements], shape.dtype)
            return Facts(shape, values.reshape(shape.static_dims))
        if len(set(elements)) == 1:
            return Facts(shape, common=elements[0])
        return Facts(shape, listed=elements)

    @property
    def can_be_listed(self) -> bool:
        return listed_count(self.shape) is not None

    @property
    def is_uniform(self) -> bool:
        """Whether `hull` says all that is known."""
        if self.exact is None:
            return self.listed is None
        return not any(self.exact.strides) or self.exact.size == 1

    @property
    def hull(self) -> Element:
        if self._hull is None:
            self._hull = hull(self.listed or ()) if self.exact is None else _span(self.exact)
        return self._hull

    def elements(self) -> Sequence[Element]:
        """One for each element of a statically shaped array."""
        if self.is_uniform:
            return [self.hull] * math.prod(self.shape.static_dims)
        if self.listed is None:
            assert self.exact is not None
            self.listed = [exactly(value, self.shape.dtype) for value in self.exact.flat]
        return self.listed


def _span(array: np.ndarray) -> Element:
    array, dtype = without_repeats(array), array.dtype
    if array.size == 1:
        return exactly(array.flat[0], dtype)
    if not array.size or dtypes.is_complex(dtype):
        return anything(dtype)
    if is_whole(dtype):
        return integer(int(array.min()), int(array.max()))
    if np.isnan(array).any():
        return ANY_FLOAT
    return real(float(array.min()), float(array.max()), False, dtype)
