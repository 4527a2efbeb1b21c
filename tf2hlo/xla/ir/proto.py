"""A module as XLA's `HloModuleProto`.

Bounded sizes become XLA's dynamic dimensions. XLA has no run-time checks, so they are left out.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import identity
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.dims import Atom, Compound, Dim, Symbol
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.errors import NO_SOURCE, HloError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.ir.proto_fields import FIELDS, Proto, bound, shape_proto, window_proto
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.header import alias_paths, leaf_paths, plain_name
from tf2hlo.xla.ir.text.printer import squeezed

Id = int
_SIZE, _XLA_SIZE, _TRUTH = Shape(dtypes.S64), Shape(dtypes.S32), Shape(dtypes.PRED)


class ExportError(HloError):
    """A valid module that XLA cannot express."""


def module_to_proto(module: HloModule) -> Any:
    from tensorflow.compiler.xla.service import hlo_pb2

    export = _Export()
    export.computation_id(module.entry)
    *_, entry = export.computations.values()
    results, arguments = alias_paths(module.entry)
    aliases = [
        {
            "output_shape_index": results[result],
            "parameter_number": arguments[argument][0],
            "parameter_shape_index": arguments[argument][1:],
            "kind": "MAY_ALIAS",
        }
        for result, argument in sorted(module.aliases.items())
    ]
    return hlo_pb2.HloModuleProto(
        name=plain_name(module.name),
        entry_computation_name=entry["name"],
        entry_computation_id=entry["id"],
        computations=list(export.computations.values()),
        host_program_shape=entry["program_shape"],
        input_output_alias={"entries": aliases},
    )


class _Export:
    def __init__(self) -> None:
        self.computations: dict[Computation, Proto] = {}
        self.ids = itertools.count(1)

    def computation_id(self, computation: Computation) -> Id:
        if computation not in self.computations:
            self.computations[computation] = _Scope(self).export(computation)
        return self.computations[computation]["id"]


class _Scope:
    """One computation. XLA's sizes travel with arrays, so it knows only those of its own arrays."""

    def __init__(self, export: _Export) -> None:
        self.module = export
        self.instructions: list[Proto] = []
        self.ids: dict[Instruction, Id] = {}
        self.source = NO_SOURCE
        self.sizes: dict[Dim, Id] = {}
        self.places: dict[Symbol, tuple[Instruction, tuple[int, ...], int]] = {}

    def export(self, computation: Computation) -> Proto:
        unchecked = [x for x in computation.instructions if not _is_check(x)]
        root = hlo.Tuple(()) if _is_check(computation.root) else computation.root
        live = Computation.of("", computation.parameters, [*unchecked, root], root)
        for x in live.instructions:
            self.source = x.source
            try:
                self.ids[x] = self._instruction(x)
            except HloError as error:
                if isinstance(error, ExportError):
                    raise
                cause = f"XLA cannot express {x}: {error}"
                raise ExportError(x.source.prefix + cause + x.source.suffix) from None
            self._note_places(x)
        number = next(self.module.ids)
        return {
            "name": f"{plain_name(computation.name)}.{number}",
            "id": number,
            "instructions": self.instructions,
            "root_id": self.ids[root],
            "program_shape": {
                "parameters": [shape_proto(x.shape) for x in computation.parameters],
                "parameter_names": [f"parameter.{self.ids[x]}" for x in computation.parameters],
                "result": shape_proto(root.shape),
            },
        }

    def _add(self, kind: str, shape: Shape, operands: Iterable[Id] = (), **fields: Any) -> Id:
        number, source = next(self.module.ids), self.source
        metadata: Proto = {"op_type": source.op_type, "op_name": source.op_name}
        metadata |= {"source_file": source.file, "source_line": source.line}
        proto = {"name": f"{kind}.{number}", "id": number, "opcode": kind, "metadata": metadata}
        proto |= {"shape": shape_proto(shape), "operand_ids": list(operands)}
        self.instructions.append(proto | fields)
        return number

    def _instruction(self, x: Instruction) -> Id:
        operands = [self.ids[operand] for operand in x.operands]
        match x:
            case hlo.DefineSize():
                self.sizes[x.symbol.dim] = operands[0]
                return self._add("tuple", x.shape)
            case hlo.SizeValue():
                return self._add("convert", x.shape, [self._size(x.size)])
            case hlo.SetBound():
                limit = self._constant(x.bound, x.shape.dtype)
                limit = self._resized(self._add("broadcast", _bounded(x.shape), [limit]), x.shape)
                return self._add("minimum", x.shape, [*operands, limit])
            case hlo.Scan():
                return self._scan(x, operands[0])
            case hlo.Refine():
                return self._prefix(x, [0] * x.shape.rank, [1] * x.shape.rank)
            case hlo.Slice() if x.used_symbols or not x.operand.shape.is_static:
                return self._prefix(x, x.starts, x.strides)
            case hlo.Broadcast() | hlo.Iota():
                return self._filled(x)
            case hlo.Reshape() if not (x.shape.is_static and x.operand.shape.is_static):
                _at_bounds(x)
                sizes = map(self._xla_size, x.sizes)
                return self._add("dynamic-reshape", x.shape, [*operands, *sizes])
            case hlo.DynamicSlice() | hlo.DynamicUpdateSlice():
                if len({start.shape for start in x.starts}) > 1:
                    first = len(operands) - len(x.starts)
                    operands[first:] = [self._add("convert", _SIZE, [i]) for i in operands[first:]]
        if x.OPCODE not in FIELDS:
            raise HloError("it has no such instruction")
        # XLA lists a loop's body first.
        callees = x.computations[::-1] if isinstance(x, hlo.While) else x.computations
        called = list(map(self.module.computation_id, callees))
        fields = FIELDS[x.OPCODE](_at_bounds(x))
        return self._add(x.opcode, x.shape, operands, called_computation_ids=called, **fields)

    def _constant(self, value: Any, dtype: DType) -> Id:
        return self._instruction(hlo.Constant(np.array(value, dtype)))

    def _scan(self, x: hlo.Scan, operand: Id) -> Id:
        if not (opcode := associative_op(x.to_apply)):
            raise HloError("a window cannot scan with this combiner")
        window = [hlo.WindowDim()] * x.shape.rank
        size = max(bound(x.shape.dims[x.dimension]), 1)
        window[x.dimension] = hlo.WindowDim(
            size, 1, *((0, size - 1) if x.reverse else (size - 1, 0))
        )
        operands = [operand, self._constant(identity(opcode, x.shape.dtype), x.shape.dtype)]
        fields = window_proto(window) | {
            "called_computation_ids": [self.module.computation_id(x.to_apply)]
        }
        return self._add("reduce-window", x.shape, operands, **fields)

    def _prefix(self, x: Instruction, starts: Sequence[Dim], strides: Sequence[Dim]) -> Id:
        """A slice as large as the result's bounds, whose sizes are then set."""
        (operand,), padded = x.operands, _bounded(x.shape)
        if any(map(dims.symbols_of, (*starts, *strides))):
            raise HloError("a slice's starts and strides must be static")
        ranges = zip(starts, padded.dims, strides, strict=True)
        limits = tuple(start + dims.maximum((n - 1) * stride + 1, 0) for start, n, stride in ranges)
        static = hlo.Slice(_stand_in(operand), tuple(starts), limits, tuple(strides))
        sliced = self._add("slice", padded, [self.ids[operand]], **FIELDS["slice"](static))
        return self._resized(sliced, x.shape, changed=not operand.shape.is_static)

    def _filled(self, x: hlo.Broadcast | hlo.Iota) -> Id:
        if isinstance(x, hlo.Broadcast):
            if legal := squeezed(x):
                self.ids[legal.operand], x = self._instruction(legal.operand), legal
            if x.operand.shape.dims != tuple(x.sizes[axis] for axis in x.dimensions):
                raise HloError("whether an axis is stretched must be known ahead")
        operands = [self.ids[operand] for operand in x.operands]
        filled = self._add(x.opcode, _bounded(x.shape), operands, **FIELDS[x.OPCODE](x))
        return self._resized(filled, x.shape)

    def _resized(self, array: Id, shape: Shape, changed: bool = False) -> Id:
        """Gives an array at its bounds its sizes: the dynamic ones, or all if they `changed`."""
        sizes = list(_bounded(shape).dims)
        for axis, size in enumerate(shape.dims):
            if changed or not isinstance(size, int):
                sizes[axis], operands = size, [array, self._xla_size(size)]
                array = self._add(
                    "set-dimension-size", shape.with_dims(sizes), operands, dimensions=[axis]
                )
        return array

    def _note_places(self, x: Instruction) -> None:
        if not x.shape.is_static:
            for path, leaf in zip(leaf_paths(x.shape), x.shape.leaves(), strict=True):
                for axis, size in enumerate(leaf.dims):
                    if symbol := dims.as_symbol(size):
                        self.places.setdefault(symbol, (x, path, axis))

    def _xla_size(self, size: Dim) -> Id:
        if isinstance(size, int):
            return self._constant(size, dtypes.S32)
        return self._add("convert", _XLA_SIZE, [self._size(size)])

    def _size(self, size: Dim) -> Id:
        """As an s64 scalar."""
        if size not in self.sizes:
            terms = [
                self._fold("multiply", [self._constant(scale, dtypes.S64), *map(self._atom, atoms)])
                for atoms, scale in dims.terms_of(size).items()
            ]
            self.sizes[size] = self._fold("add", terms)
        return self.sizes[size]

    def _fold(self, opcode: str, values: Sequence[Id]) -> Id:
        return functools.reduce(lambda a, b: self._add(opcode, _SIZE, [a, b]), values)

    def _atom(self, atom: Atom) -> Id:
        if isinstance(atom, Compound):
            return self._function(atom.function, list(map(self._size, atom.args)))
        assert isinstance(atom, Symbol)
        if atom.dim in self.sizes:
            return self.sizes[atom.dim]
        if atom not in self.places:
            raise HloError(f"the size {atom} comes from outside the computation")
        x, path, axis = self.places[atom]
        array, shape = self.ids[x], x.shape
        for index in path:
            shape = (shape.elements or ())[index]
            array = self._add("get-tuple-element", shape, [array], tuple_index=index)
        size = self._add("get-dimension-size", _XLA_SIZE, [array], dimensions=[axis])
        return self._add("convert", _SIZE, [size])

    def _function(self, function: str, args: list[Id]) -> Id:
        if function in ("min", "max"):
            return self._fold(f"{function}imum", args)
        if function == "floordiv":
            a, b = args
            rest = self._fold(
                "remainder", [self._fold("add", [self._fold("remainder", args), b]), b]
            )
            return self._fold("divide", [self._fold("subtract", [a, rest]), b])
        result = args[0]
        for other in args[1:]:
            is_one = self._add(
                "compare", _TRUTH, [result, self._size(1)], comparison_direction="EQ"
            )
            result = self._add("select", _SIZE, [is_one, other, result])
        return result


def _is_check(x: Instruction) -> bool:
    return isinstance(x, hlo.Check | hlo.CheckSize)


def _bounded(shape: Shape) -> Shape:
    return shape.map_dims(bound)


def _stand_in(x: Instruction) -> Instruction:
    return hlo.Parameter(0, _bounded(x.shape))


def _at_bounds(x: Instruction) -> Instruction:
    """The instruction on arrays as large as their bounds, which is what XLA checks and runs."""
    if isinstance(x, hlo.While | hlo.Conditional):
        flowing = (
            [x.init, x.body.root] if isinstance(x, hlo.While) else [c.root for c in x.branches]
        )
        if any(_bounded(value.shape) != _bounded(x.shape) for value in flowing):
            raise HloError("the sizes that meet here have different bounds")
    is_static = x.shape.is_static and all(operand.shape.is_static for operand in x.operands)
    if (
        x.TAKES_TUPLES
        or isinstance(x, hlo.Parameter | hlo.Fusion)
        or (is_static and not x.used_symbols)
    ):
        return x
    fields = {name: _static(x, name) for name in x.ATTRIBUTE_FIELDS}
    static = dataclasses.replace(x, **fields).rebuilt(
        list(map(_stand_in, x.operands)), x.computations
    )
    if static.used_symbols:
        raise HloError("its attributes must be static")
    if static.shape != _bounded(x.shape):
        raise HloError(f"the operands' bounds give {static.shape}")
    return static


def _static(x: Instruction, field: str) -> Any:
    """XLA takes a slice as large as the bound to mean the whole axis."""
    value = getattr(x, field)
    if isinstance(x, hlo.Reshape):
        return tuple(map(bound, value))
    if isinstance(x, hlo.Gather | hlo.DynamicSlice) and field in ("sizes", "slice_sizes"):
        pairs = zip(value, x.operand.shape.dims, strict=True)
        return tuple(bound(size) if size == whole else size for size, whole in pairs)
    return value
