"""Follows an array back through updates of single rows, and has a run log the rows that change."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.dtypes import S64, U64
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.loop_state import element_of, is_flat, widened

Replacements = dict[Instruction, Instruction]


class History(NamedTuple):
    source: Instruction
    versions: list[Instruction]  # Oldest first. Each differs from the one before in a few rows.


class Histories:
    """For one computation."""

    def __init__(self, computation: Computation) -> None:
        self.computation, self.users = computation, computation.users()

    def of(self, x: Instruction) -> History:
        versions = []
        while (earlier := self._before(x)) and earlier.shape == x.shape:
            versions.append(x)
            x = earlier
        return History(x, versions[::-1])

    def is_taken_apart(self, x: Instruction) -> bool:
        is_root = x is self.computation.root
        return not is_root and all(isinstance(y, hlo.GetTupleElement) for y in self.users[x])

    def _before(self, x: Instruction) -> Instruction | None:
        match x:
            case hlo.DynamicUpdateSlice() if x.update.shape.dims[:1] == (1,):
                return x.operand if x.starts[0].shape.dtype != U64 else None
            case hlo.Scatter(inputs=(array,), numbers=numbers) if numbers.index_map == (0,):
                return array if 0 in numbers.collapsed_dims else None
            case hlo.GetTupleElement(operand=hlo.While() as loop) if self.is_taken_apart(loop):
                is_carried = is_flat(loop) and _origin(loop.body, x.index) == x.index
                return loop.init.operands[x.index] if is_carried else None
            case hlo.GetTupleElement(operand=hlo.Conditional() as y) if self.is_taken_apart(y):
                given = {
                    None
                    if (place := _origin(branch, x.index)) is None
                    else argument.operands[place]
                    for branch, argument in zip(y.branches, y.arguments, strict=True)
                    if all(isinstance(argument, hlo.Tuple) for argument in y.arguments)
                }
                return given.pop() if len(given) == 1 else None
        return None


def _origin(callee: Computation, number: int) -> int | None:
    """The element of its parameter of which a result is a later version."""
    (state,), histories = callee.parameters, Histories(callee)
    if not (isinstance(callee.root, hlo.Tuple) and histories.is_taken_apart(state)):
        return None
    return element_of(histories.of(callee.root.operands[number]).source, state)


def logged(
    history: History, source: Instruction, log: Instruction
) -> tuple[Replacements, Instruction]:
    """What makes the history start from `source`, and the `log` with the rows that it changes.

    The log is a vector, in which a row may stand several times, or be out of range.
    """
    replacements: Replacements = {}
    for x in history.versions:
        if not isinstance(x, hlo.GetTupleElement):
            replacements[x] = x.with_operands([source, *x.operands[1:]])
            log = _appended(log, rows_of(x))
        else:
            build = _logging_loop if isinstance(x.operand, hlo.While) else _logging_conditional
            control = replacements[x.operand] = build(x, source, log)
            log = hlo.GetTupleElement(control, len(x.operand.shape.elements or ()))
        source = x
    return replacements, log


def _integer(number: int) -> Instruction:
    return hlo.Constant(np.array(number, S64))


def rows_of(x: Instruction) -> Instruction:
    if isinstance(x, hlo.Scatter):
        return hlo.Reshape(hlo.Convert(x.indices, S64), (x.indices.shape.size,))
    assert isinstance(x, hlo.DynamicUpdateSlice)
    last = hlo.SizeValue(x.shape.dims[0] - 1, S64)
    start = hlo.Binary("minimum", hlo.Convert(x.starts[0], S64), last)
    return hlo.Reshape(hlo.Binary("maximum", start, _integer(0)), (1,))


def _appended(log: Instruction, rows: Instruction) -> Instruction:
    longer = hlo.Pad(log, _integer(0), (hlo.Padding(0, rows.shape.dims[0]),))
    return hlo.DynamicUpdateSlice(longer, rows, (hlo.SizeValue(log.shape.dims[0], S64),))


def _logging_callee(callee: Computation, number: int, log_shape: Shape) -> Computation:
    callee = widened(callee, log_shape)
    *results, log = callee.root.operands
    history = Histories(callee).of(results[number])
    replacements, log = logged(history, history.source, log)
    return replace_instructions(callee, replacements | {callee.root: hlo.Tuple((*results, log))})


def _passing(
    given: Instruction, place: int | None, array: Instruction, log: Instruction
) -> hlo.Tuple:
    return hlo.Tuple((*(array if n == place else x for n, x in enumerate(given.operands)), log))


def _logging_loop(x: hlo.GetTupleElement, array: Instruction, log: Instruction) -> Instruction:
    loop, length = x.operand, Symbol()
    assert isinstance(loop, hlo.While)
    shape = Shape(S64, (length.dim,))
    return dataclasses.replace(
        loop,
        init=_passing(loop.init, x.index, array, log),
        condition=widened(loop.condition, shape),
        body=_logging_callee(loop.body, x.index, shape),
        carried=(*loop.carried, length),
    )


def _logging_conditional(
    x: hlo.GetTupleElement, array: Instruction, log: Instruction
) -> Instruction:
    choice, length = x.operand, Symbol()
    assert isinstance(choice, hlo.Conditional)
    pairs = zip(choice.arguments, choice.branches, strict=True)
    return dataclasses.replace(
        choice,
        arguments=tuple(_passing(given, _origin(c, x.index), array, log) for given, c in pairs),
        branches=tuple(_logging_callee(c, x.index, log.shape) for c in choice.branches),
        declared=Shape.tuple_of([*(choice.declared.elements or ()), Shape(S64, (length.dim,))]),
        varying=(*choice.varying, length),
    )
