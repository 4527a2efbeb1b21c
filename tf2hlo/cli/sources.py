"""The model that a command names, whether it is TensorFlow's or HLO."""

from __future__ import annotations

import abc
import argparse
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tf2hlo.aot.c_library import shape_text
from tf2hlo.aot.interface import NamedModule
from tf2hlo.cli import console
from tf2hlo.cli.tolerance import Change
from tf2hlo.xla import HloError, Shape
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

    def unsupported(self) -> dict[str, list[str]]:
        """The nodes of each op that has no kernel."""
        return {}


def open_source(options: argparse.Namespace) -> Source:
    from tf2hlo.xla import exchange

    options.model.stat()  # A missing file is reported without waiting for TensorFlow.
    feeds: dict[str, Shape | None] = {}
    for name, shape in map(_parse_input, options.input):
        if name in feeds:
            raise console.UsageError(f"--input names {name!r} twice")
        feeds[name] = shape
    source: Source
    is_hlo = exchange.is_hlo_file(options.model)
    if not is_hlo or exchange.is_hlo_proto(options.model):
        console.import_tensorflow()  # It holds the definitions of HLO's messages too.
    if is_hlo:
        from tf2hlo.cli.hlo_source import HloSource

        source = HloSource(options, feeds)
    else:
        from tf2hlo.cli.tensorflow_source import TensorFlowSource

        source = TensorFlowSource(options, feeds)
    for text in source.notes:
        console.note(text)
    return source


def _parse_input(text: str) -> tuple[str, Shape | None]:
    name, *rest = re.split(r"(?<!<)=", text, maxsplit=1)
    if not rest:
        return name, None
    if rest[0].endswith((".npy", ".npz")):
        raise console.UsageError(f"--input takes a shape; for a file, pass --data {text}")
    try:
        shape = Shape.parse(rest[0])
    except HloError as error:
        hint = "write it like f32[?,224,224,3]"
        raise console.UsageError(f"--input {text}: {error}; {hint}") from None
    if shape.is_tuple:
        raise console.UsageError(f"--input {text}: an input is an array, not a tuple")
    return name, shape
