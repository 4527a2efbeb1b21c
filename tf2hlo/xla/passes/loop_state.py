"""What a loop does with each element of its state."""

import dataclasses

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes.rewrite import Rules
from tf2hlo.xla.passes.simplify import is_zero

FORWARDING = Rules(name="forward-loop-state")


def element_of(x: Instruction, state: Instruction) -> int | None:
    return x.index if isinstance(x, hlo.GetTupleElement) and x.operand is state else None


def is_flat(x: hlo.While) -> bool:
    """Whether the state is a tuple of arrays, which is only ever taken apart."""
    if not (isinstance(x.init, hlo.Tuple) and isinstance(x.body.root, hlo.Tuple)):
        return False
    return not any(element.shape.is_tuple for element in x.init.operands) and all(
        isinstance(y, hlo.GetTupleElement) or c.parameters[0] not in y.operands
        for c in x.computations
        for y in c.instructions
    )


def is_unchanged(x: hlo.While, number: int) -> bool:
    return element_of(x.body.root.operands[number], x.body.parameters[0]) == number


def unchanged_state(x: hlo.While) -> set[Instruction]:
    """The instructions of the body that read a part of the state which no trip changes."""
    state, body = x.body.parameters[0], x.body.instructions if is_flat(x) else ()
    return {y for y in body if (n := element_of(y, state)) is not None and is_unchanged(x, n)}


@FORWARDING(hlo.While)
def leave_zeros_unchanged(x: hlo.While) -> Instruction | None:
    """The gradient of a tensor whose shape alone a loop uses adds zeros to zeros on every trip."""
    replacements: dict[Instruction, Instruction] = {}
    results = x.body.root.operands if is_flat(x) else ()
    for number, y in enumerate(results):
        if isinstance(y, hlo.Binary) and y.op == "add" and is_zero(x.init.operands[number]):
            for old, term in (y.operands, y.operands[::-1]):
                if element_of(old, x.body.parameters[0]) == number and is_zero(term):
                    replacements[y] = old
    body = replace_instructions(x.body, replacements)
    return dataclasses.replace(x, body=body) if replacements else None


@FORWARDING(hlo.GetTupleElement)
def forward_unchanged_state(x: hlo.GetTupleElement) -> Instruction | None:
    loop = x.operand
    if not (isinstance(loop, hlo.While) and isinstance(loop.body.root, hlo.Tuple)):
        return None
    if is_unchanged(loop, x.index) and x.shape.symbols.isdisjoint(loop.carried):
        return hlo.GetTupleElement(loop.init, x.index)
    return None
