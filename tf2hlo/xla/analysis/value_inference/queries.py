"""The questions that kernels and passes ask."""

from __future__ import annotations

import enum
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tf2hlo.xla.analysis.value_inference.facts import (
    MAX_EVALUATED,
    Element,
    Facts,
    anything,
    without_repeats,
)
from tf2hlo.xla.analysis.value_inference.premises import Premises
from tf2hlo.xla.analysis.value_inference.walk import Walk
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape


class ValueInferenceMode(enum.Enum):
    VALUE = "value"
    UPPER_BOUND = "upper"
    LOWER_BOUND = "lower"


@dataclass(frozen=True, eq=False)
class OptionalLiteral:
    """An array whose `value` means something only where `known` is true."""

    value: np.ndarray
    known: np.ndarray

    @functools.cached_property
    def all_known(self) -> bool:
        return bool(without_repeats(self.known).all())

    def get_value(self, *index: int) -> np.ndarray | None:
        """The array, or the part of it at an index. None unless all of that is known."""
        value, known = np.asarray(self.value[index]), np.asarray(self.known[index])
        return value if without_repeats(known).all() else None


class ValueInference:
    """Answers for the ops of one builder, which may go on growing, or of one computation.

    An answer holds for every run that passes the size checks and reaches the op.
    """

    def __init__(self, builder: XlaBuilder | Computation) -> None:
        self.builder = builder
        self.checked: set[Dim] = set()
        self._seen = 0
        self._walk = Walk(Premises(self.checked))

    def analyze_constant(
        self, op: XlaOp | Instruction, mode: ValueInferenceMode = ValueInferenceMode.VALUE
    ) -> OptionalLiteral:
        """Each element's value, or a bound on it that says more than its type does.

        An array with run-time sizes has no value, and one bound for all its elements.
        """
        facts = self.facts(op)
        shape, sizes = facts.shape, _literal_sizes(facts.shape)
        if facts.exact is not None:
            return OptionalLiteral(facts.exact, np.broadcast_to(True, sizes))
        answers = [_answer(e, mode, shape.dtype) for e in facts.listed or [facts.hull]]
        if mode is ValueInferenceMode.VALUE and not shape.is_static:
            # Not empty, or every element would be known.
            answers, sizes = [None], tuple(max(size, 1) for size in sizes)
        values = np.array([0 if answer is None else answer for answer in answers], shape.dtype)
        known = np.array([answer is not None for answer in answers])
        own = sizes if facts.listed else ()
        return OptionalLiteral(*(np.broadcast_to(a.reshape(own), sizes) for a in (values, known)))

    def analyze_is_dynamic(self, op: XlaOp | Instruction) -> np.ndarray:
        """True for each element whose value only the run can tell."""
        known = self.analyze_constant(op).known
        return np.broadcast_to(~without_repeats(known), known.shape)

    def facts(self, op: XlaOp | Instruction) -> Facts:
        return self._walk.facts(self.instruction_of(op))

    def instruction_of(self, op: XlaOp | Instruction) -> Instruction:
        """Also catches up with the size checks that the builder has gained."""
        if isinstance(op, XlaOp) and op.builder is not self.builder:
            raise HloError(
                f"value inference: {op.shape} belongs to the builder {op.builder.name!r},"
                f" not to {self.builder.name!r}"
            )
        if op.shape.is_tuple:
            raise HloError(f"value inference: {op.shape} is a tuple; ask about its elements")
        added = self.builder.instructions[self._seen :]
        self.checked.update(x.margin for x in added if isinstance(x, hlo.CheckSize))
        self._seen += len(added)
        return op.instruction if isinstance(op, XlaOp) else op


def _answer(element: Element, mode: ValueInferenceMode, dtype: DType) -> Any:
    if element.value is not None or mode is ValueInferenceMode.VALUE:
        return element.value
    end = getattr(element, mode.value)
    says_nothing = element.nan or (end != 0 and end == getattr(anything(dtype), mode.value))
    return None if says_nothing else end


def _literal_sizes(shape: Shape) -> tuple[int, ...]:
    """As in XLA, a run-time size stands at its bound. It is 1 where the bounds are too large."""
    uppers = [max(dims.bounds(size)[1], 1) for size in shape.dims]
    is_bounded = math.prod(uppers) <= MAX_EVALUATED
    return tuple(
        size if isinstance(size, int) else int(upper) if is_bounded else 1
        for size, upper in zip(shape.dims, uppers, strict=True)
    )
