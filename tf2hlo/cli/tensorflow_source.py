"""A GraphDef, a SavedModel or a Keras file."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.aot.interface import NamedModule, State
from tf2hlo.cli import console
from tf2hlo.cli.source import Port, Ragged, Shapes, Source, Sparse
from tf2hlo.cli.tolerance import Change
from tf2hlo.model import Model, read_model
from tf2hlo.model.indices import index_inputs
from tf2hlo.model.model import as_model_errors
from tf2hlo.model.selection import sizes_of
from tf2hlo.xla import Shape
from tf2hlo.xla.ir import dims
from tf2hlo.xla.stages import compilation, stage


class TensorFlowSource(Source):
    reference = "TensorFlow"

    def __init__(self, options: argparse.Namespace, feeds: Mapping[str, Shape | None]) -> None:
        # What the user's modules print is no part of the report.
        with console.stage("reading"), contextlib.redirect_stdout(sys.stderr):
            self._model = model = read_model(
                options.model,
                dict(feeds) or None,
                options.output or None,
                options.signature,
                options.config,
                options.custom_objects,
            )
        self._precision = options.precision or "default"
        self.kind, self.notes, self.has_order = model.kind, model.notes, model.has_order
        self.signatures, self.signature = model.signatures, model.signature
        self.inputs = list(map(_port, model.inputs))
        self.outputs = list(map(_port, model.outputs))
        self.layouts = list(_layouts(model))
        self.notes += [layout.describe(self.inputs) for layout in self.layouts]

    def lower(self, shapes: Shapes | None = None, tensors: Sequence[str] = ()) -> NamedModule:
        has_ranks = None not in [x.dims for x in self.inputs] + [x.dims for x in self.layouts]
        with compilation("the model"), stage("lowering"):
            compiled = self._model.compile(
                None if has_ranks else shapes, list(tensors) or None, self._precision
            )
        if not tensors:
            held = self._model.pruned.variables
            self.variables = [state.name for state in compiled.states if state.name in held]
        return NamedModule(
            compiled.module,
            [port.name for port in self.inputs],
            tensors or [port.name for port in self.outputs],
            [State(*state) for state in compiled.states],
        )

    def expected(self, arrays: Sequence[np.ndarray], tensors: Sequence[str] = ()) -> list[Any]:
        return self._run(self._model, arrays, tensors)

    def disturbed(
        self, arrays: Sequence[np.ndarray], tensors: Sequence[str], change: Change
    ) -> list[Any]:
        indices = self.index_inputs()
        changed = [x if place in indices else change(x) for place, x in enumerate(arrays)]
        return self._run(self._model.with_weights(change), changed, tensors)

    def index_inputs(self) -> set[int]:
        with as_model_errors():
            return index_inputs(self._model.graph)

    def _run(self, model: Model, arrays: Sequence[np.ndarray], tensors: Sequence[str]) -> list[Any]:
        with console.stage("running in TensorFlow"):
            if tensors:
                return model.run_in_tensorflow(arrays, tensors)
            return model.run_in_tensorflow(arrays, None, self.variables)

    def inner_tensors(self) -> list[str]:
        return self._model.inner_tensors()

    def unsupported(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for node in self._model.unsupported():
            found.setdefault(node.op, []).append(node.name)
        return dict(sorted(found.items()))


def _layouts(model: Model) -> Iterator[Ragged | Sparse]:
    names = [port.name for port in model.inputs]
    for spec, parts in model.composites.values():
        places = tuple(None if part is None else names.index(part) for part in parts)
        if isinstance(spec, tf.SparseTensorSpec):
            yield Sparse(places, sizes_of(spec.shape))
        elif isinstance(spec, tf.RaggedTensorSpec) and spec.ragged_rank:
            yield Ragged(places, sizes_of(spec.shape))


def _port(port: Any) -> Port:
    if port.shape is None:
        return Port(port.name, port.dtype, None)
    unknown = port.declared.dims if port.declared else [dims.new_size() for _ in port.shape]
    sizes = (
        other if size is None else size for size, other in zip(port.shape, unknown, strict=True)
    )
    return Port(port.name, port.dtype, tuple(sizes))
