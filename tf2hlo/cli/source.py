"""The model that a command names, whether it is TensorFlow's or HLO."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tf2hlo.aot.c_library import shape_text
from tf2hlo.aot.interface import NamedModule
from tf2hlo.cli.tolerance import Change
from tf2hlo.xla import Shape
from tf2hlo.xla.ir import dims, dtypes

Shapes = Sequence[tuple[int, ...]]


class Port(NamedTuple):
    """An input or an output, as the model's file and the options declare it."""

    name: str
    dtype: np.dtype
    dims: tuple[dims.Dim, ...] | None  # None where the rank is unknown.

    @property
    def shape_text(self) -> str:
        if self.dtype not in dtypes.BY_NAME.values():
            return "not numeric"
        if self.dims is None:
            return f"{dtypes.name(self.dtype)}[*]"
        return shape_text(Shape(self.dtype, self.dims))


class Ragged(NamedTuple):
    """The places among the inputs of its values, then of its row splits from the outside in."""

    places: tuple[int | None, ...]  # None for a part that is not fed.
    dims: Sequence[int | None] | None

    def describe(self, inputs: Sequence[Port]) -> str:
        roles = ["values", *["row splits"] * (len(self.places) - 1)]
        return f"a ragged input: {_parts(roles, self.places, inputs)}"


class Sparse(NamedTuple):
    """The places among the inputs of its indices, its values and its dense shape."""

    places: tuple[int | None, ...]
    dims: Sequence[int | None] | None

    def describe(self, inputs: Sequence[Port]) -> str:
        return f"a sparse input: {_parts(['indices', 'values', 'shape'], self.places, inputs)}"


def _parts(roles: list[str], places: Sequence[int | None], inputs: Sequence[Port]) -> str:
    pairs = zip(roles, places, strict=True)
    return ", ".join(
        f"{role} in {inputs[place].name}" for role, place in pairs if place is not None
    )


class Source(abc.ABC):
    kind: str
    inputs: list[Port]
    outputs: list[Port]
    notes: list[str]
    reference: str  # Whose results `check` compares with.
    signatures: Sequence[str] = ()
    signature: str | None = None
    variables: Sequence[str] = ()  # The first states: those that `lower` has found assigned.
    has_order = True  # Whether the user can know the order of the inputs.
    recorded_inputs: Sequence[np.ndarray] = ()
    layouts: Sequence[Ragged | Sparse] = ()

    @abc.abstractmethod
    def lower(self, shapes: Shapes | None = None, tensors: Sequence[str] = ()) -> NamedModule:
        """The inputs' `shapes` supply unknown ranks. Inner `tensors` replace the outputs."""

    @abc.abstractmethod
    def expected(self, arrays: Sequence[np.ndarray], tensors: Sequence[str] = ()) -> list[Any]:
        """The reference's outputs and then its `variables`, or these inner tensors."""

    @abc.abstractmethod
    def disturbed(
        self, arrays: Sequence[np.ndarray], tensors: Sequence[str], change: Change
    ) -> list[Any]:
        """As `expected`, once each input and each of the weights has been changed."""

    @abc.abstractmethod
    def inner_tensors(self) -> list[str]:
        """In program order."""

    def index_inputs(self) -> set[int]:
        """The places of the inputs that hold indices, whatever their types."""
        return set()

    def unsupported(self) -> dict[str, list[str]]:
        """The nodes of each op that has no kernel."""
        return {}
