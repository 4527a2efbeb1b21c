"""Lowers a function once for each signature, and copies its instructions to each call.

A copy leaves the caller what lowering in place would have, since passes and value inference see no
boundary. An argument is a parameter until a kernel asks about its value. From then on a constant is
part of the signature, and a call that knows anything else about it is lowered in place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from tf2hlo.expression import (
    Cell,
    CompileError,
    Constant,
    Region,
    Resource,
    Tensor,
    Undefined,
    XlaExpression,
)
from tf2hlo.expression.region import SHAPE_LIKE_SIZE, is_shape_like
from tf2hlo.graph.states import StateSlot
from tf2hlo.xla.analysis.value_inference import ValueInference
from tf2hlo.xla.analysis.value_inference.facts import anything, is_whole
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.limits import MAX_RANK
from tf2hlo.xla.ir.shape import Shape

# Lowers the function in a region, and gives its results and the states of its nodes.
Lower = Callable[[Region, Sequence[XlaExpression]], tuple[list[XlaExpression], list[StateSlot]]]


class Templates:
    def __init__(self) -> None:
        self._templates: dict[Hashable, Template] = {}
        self._asked: dict[Hashable, set[int]] = defaultdict(set)

    def find(
        self, function: Hashable, arguments: Sequence[XlaExpression], region: Region, lower: Lower
    ) -> Template | None:
        """None if this call must be lowered in place."""
        asked = self._asked[function]
        while (signature := _signature(arguments, region, asked)) is not None:
            key = function, *(x and x.key for x in signature)
            if key not in self._templates:
                self._templates[key] = Template(signature, region, lower)
            template = self._templates[key]
            if template.asked <= asked:
                return template if template.body else None
            asked |= template.asked
        return None


class _Input(NamedTuple):
    """All that a template may know of an argument."""

    value: Shape | Constant
    variable: tuple[int, bool] | None  # The first argument that is it, and whether it is frozen.

    @property
    def key(self) -> Hashable:
        if isinstance(self.value, Shape):
            return self
        array = self.value.value
        is_small = array.size <= SHAPE_LIKE_SIZE
        return array.dtype, array.shape, array.tobytes() if is_small else id(array), self.variable


def _signature(
    arguments: Sequence[XlaExpression], region: Region, asked: set[int]
) -> list[_Input | None] | None:
    signature: list[_Input | None] = []
    places: dict[Cell, int] = {}
    for place, value in enumerate(arguments):
        if _is_absent(value):
            signature.append(None)
            continue
        variable = None
        if isinstance(value, Resource) and type(cell := value.variable) is Cell and not cell.is_set:
            value, variable = region.read(cell), (places.setdefault(cell, place), cell.frozen)
        if (known := _known(value, place in asked)) is None:
            return None
        signature.append(_Input(known, variable))
    return signature


def _is_absent(value: XlaExpression) -> bool:
    return isinstance(value, Undefined) and not value.stand_in


def _known(value: XlaExpression, is_asked: bool) -> Shape | Constant | None:
    if isinstance(value, Constant):
        array = value.value
        may_be_axes = array.dtype.kind == "i" and array.size <= SHAPE_LIKE_SIZE
        is_number = not (array.dtype.hasobject or array.dtype.names)
        return (
            value if is_asked or may_be_axes or not is_number else Shape(array.dtype, array.shape)
        )
    if not isinstance(value, Tensor):
        return None
    op = value.op
    if not is_asked:
        return op.shape
    assert isinstance(op.builder, Region)
    facts = op.builder.inference.facts(op)
    if facts.exact is not None:
        return Constant(np.asarray(facts.exact, op.dtype))
    if not is_whole(op.dtype):
        return op.shape if all(x.value is None for x in facts.listed or [facts.hull]) else None
    widest = anything(op.dtype)
    is_unknown = all(
        (x.lower, x.upper, x.size, x.ceiling) == (widest.lower, widest.upper, None, None)
        for x in facts.listed or [facts.hull]
    )
    return op.shape if is_unknown else None


def _may_be_run_time_axes(op: XlaOp) -> bool:
    """A reduction knows those of `BroadcastGradientArgs` by their instruction, so by no copy."""
    is_vector = op.rank == 1 and op.dtype.kind == "i"
    return is_vector and not op.shape.is_static and dims.bounds(op.dims[0])[1] <= MAX_RANK


class _Questions(ValueInference):
    """Notes the instructions that kernels ask about."""

    def __init__(self, region: Region) -> None:
        super().__init__(region)
        self._asked: set[Instruction] = set()

    def instruction_of(self, op: XlaOp | Instruction) -> Instruction:
        self._asked.add(x := super().instruction_of(op))
        return x

    def reached(self) -> set[Instruction]:
        found = set(self._asked)
        for x in reversed(self.builder.instructions):
            if x in found:
                found.update(x.operands)
        return found


class Template:
    """Its `body` gives a tuple of the tensors that it computes. It is None if it is of no use."""

    def __init__(self, signature: Sequence[_Input | None], caller: Region, lower: Lower) -> None:
        self._region = region = caller.detached()
        region.inference = questions = _Questions(region)
        self._values: dict[int, XlaExpression] = {}  # Of the arguments, or of their variables.
        self._cells: dict[int, Cell] = {}
        arguments = [self._receive(place, x) for place, x in enumerate(signature)]
        try:
            self._results, self.states = lower(region, arguments)
            self.body = self._build()
        except CompileError:  # In place it may know enough, or else names the caller's variables.
            self.body = None
        reached = questions.reached()
        asked = {
            place: x.op.shape
            for place, x in self._values.items()
            if isinstance(x, Tensor) and x.op.instruction in reached
        }
        self.asked = set(asked)
        # Each copy would give the same value another symbol, and so lose that sizes are equal.
        if any(map(is_shape_like, asked.values())) and self.body and self.body.defined_symbols:
            self.body = None

    def _receive(self, place: int, given: _Input | None) -> XlaExpression:
        if given is None:
            return Undefined()
        value, variable = given
        if variable and variable[0] != place:
            return Resource(self._cells[variable[0]])
        self._values[place] = (
            Tensor(self._region.add_parameter(value))
            if isinstance(value, Shape)
            else Constant(value.value)  # Identity tells the arguments apart.
        )
        if not variable:
            return self._values[place]
        cell = self._cells[place] = Cell(frozen=variable[1])
        self._region.write(cell, self._values[place])
        return Resource(cell)

    def _build(self) -> Computation | None:
        region, cells = self._region, {*self._cells.values(), *(x.cell for x in self.states)}
        leaving = [*self._results, *region.written.values()]
        can_leave = (
            isinstance(x, Tensor | Constant)
            or _is_absent(x)
            or (isinstance(x, Resource) and x.variable in cells)
            for x in leaving
        )
        if not (all(can_leave) and cells.issuperset(region.written)):
            return None
        if any(isinstance(x, Tensor) and _may_be_run_time_axes(x.op) for x in leaving):
            return None
        received = {*self._values.values(), *(x.parameter for x in self.states)}
        self._computed = [x for x in leaving if isinstance(x, Tensor) and x not in received]
        root = region.tuple(x.op for x in self._computed).instruction
        return Computation.of(region.name, [], region.instructions, root)

    def copy_to(
        self, region: Region, arguments: Sequence[XlaExpression], states: Sequence[Cell]
    ) -> list[XlaExpression]:
        """The results of one call, whose own `states` stand for those of the template."""
        assert self.body
        cells = {slot.cell: cell for slot, cell in zip(self.states, states, strict=True)}
        values: dict[XlaExpression, XlaExpression] = {
            slot.parameter: region.read(cells[slot.cell]) for slot in self.states
        }
        for place, own in self._values.items():
            if isinstance(given := arguments[place], Resource):
                cells[self._cells[place]] = given.variable
                given = region.read(given.variable)
            values[own] = given
        parameters = {
            own.op.instruction.number: given  # type: ignore[attr-defined]
            for own, given in values.items()
            if isinstance(own, Tensor)
        }
        copies = region.inline(self.body, lambda number: parameters[number].as_op(region))
        values.update(zip(self._computed, map(Tensor, copies), strict=True))

        def actual(x: XlaExpression) -> XlaExpression:
            return Resource(cells[x.variable]) if isinstance(x, Resource) else values.get(x, x)

        for own_cell, value in self._region.written.items():
            if actual(value) is not region.read(cells[own_cell]):
                region.write(cells[own_cell], actual(value))
        return list(map(actual, self._results))
