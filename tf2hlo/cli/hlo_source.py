"""A module that is already HLO. Its arrays are named by their places: arg0, arg1.0, result.2."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tf2hlo import xla
from tf2hlo.aot.interface import NamedModule
from tf2hlo.cli import console
from tf2hlo.cli.source import Port, Shapes, Source
from tf2hlo.cli.tolerance import Change
from tf2hlo.xla import exchange
from tf2hlo.xla.executable import flatten
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import map_instructions
from tf2hlo.xla.ir.computation import Computation, bind_sizes, paired_dims
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.precision import with_precision

_FEWEST_WEIGHTS = 256  # A smaller constant may be a coefficient or a threshold.


class HloSource(Source):
    kind, reference = "HLO", "the interpreter"

    def __init__(self, options: argparse.Namespace, feeds: Mapping[str, xla.Shape | None]) -> None:
        for option in ("output", "signature", "config"):
            if getattr(options, option):
                raise console.UsageError(f"--{option} does not apply to HLO, which runs whole")
        with console.stage("reading"):
            file = exchange.read_hlo(options.model)
        entry = _with_shapes(file.module.entry, feeds)
        module = dataclasses.replace(file.module, entry=entry)
        self._module = with_precision(module, options.precision) if options.precision else module
        self.inputs, self.outputs = _inputs(entry), list(_ports("result", entry.root.shape))
        self.notes = list(file.notes)
        self.recorded_inputs = list(flatten(file.arguments or ()))
        self._recorded_outputs = None
        is_replay = len(self.recorded_inputs) == len(self.inputs) and not vars(options).get("data")
        if is_replay and file.result is not None:
            self._recorded_outputs, self.reference = list(flatten([file.result])), "the snapshot"
        self._inner = {
            f"{x.opcode}.{number} {x.source.op_name}".strip(): x
            for number, x in enumerate(entry.instructions)
            if x.operands and not x.shape.is_tuple
        }

    def lower(self, shapes: Shapes | None = None, tensors: Sequence[str] = ()) -> NamedModule:
        inputs, module = [port.name for port in self.inputs], self._module
        if not tensors:
            return NamedModule(module, inputs, [port.name for port in self.outputs])
        entry, root = module.entry, hlo.Tuple(tuple(self._inner[name] for name in tensors))
        entry = Computation.of(entry.name, entry.parameters, [*entry.instructions, root], root)
        return NamedModule(dataclasses.replace(module, entry=entry, aliases={}), inputs, tensors)

    def expected(self, arrays: Sequence[np.ndarray], tensors: Sequence[str] = ()) -> list[Any]:
        if self._recorded_outputs is not None and not tensors:
            return self._recorded_outputs
        return xla.compile(self.lower(tensors=tensors).module, "interpreter").run(arrays)

    def disturbed(
        self, arrays: Sequence[np.ndarray], tensors: Sequence[str], change: Change
    ) -> list[Any]:
        def changed(x: Instruction) -> Instruction:
            if isinstance(x, hlo.Constant) and x.value.size >= _FEWEST_WEIGHTS:
                return hlo.Constant(change(x.value))
            return x

        entry = map_instructions(self.lower(tensors=tensors).module.entry, changed)
        return xla.compile(entry, "interpreter").run(list(map(change, arrays)))

    def inner_tensors(self) -> list[str]:
        return list(self._inner) if self._recorded_outputs is None else []


def _ports(name: str, shape: xla.Shape) -> Iterator[Port]:
    if shape.elements is None:
        yield Port(name, shape.dtype, shape.dims)
    for index, element in enumerate(shape.elements or ()):
        yield from _ports(f"{name}.{index}", element)


def _inputs(entry: Computation) -> list[Port]:
    return [port for i, x in enumerate(entry.parameters) for port in _ports(f"arg{i}", x.shape)]


def _with_shapes(entry: Computation, feeds: Mapping[str, xla.Shape | None]) -> Computation:
    """Fixes or bounds the run-time sizes."""
    for name, given in feeds.items():
        ports = {port.name: port for port in _inputs(entry)}
        if name not in ports:
            raise console.UsageError(f"there is no input {name!r}, only {', '.join(ports)}")
        if given is None:
            continue
        declared = xla.Shape(ports[name].dtype, ports[name].dims or ())
        sizes = bind_sizes([declared], [given]) if declared.same_structure(given) else None
        if sizes is None or not (
            all(_may_stand_for(size, symbol) for symbol, size in sizes.items())
            and all(dims.substitute(a, sizes) == b for a, b in paired_dims([declared], [given]))
        ):
            wanted = Port(name, given.dtype, given.dims).shape_text
            raise console.UsageError(f"{name} is {ports[name].shape_text}, and cannot be {wanted}")
        entry = entry.with_sizes({s: _with_lower_bound(size, s) for s, size in sizes.items()})
    return entry


def _may_stand_for(size: dims.Dim, symbol: dims.Symbol) -> bool:
    return symbol.lower <= dims.bounds(size)[1] <= symbol.upper


def _with_lower_bound(size: dims.Dim, symbol: dims.Symbol) -> dims.Dim:
    """The module has no checks for what the symbol's bounds prove."""
    if isinstance(size, int):
        return size
    return dims.new_size(lower=max(symbol.lower, 0), upper=size.bounds[1])
