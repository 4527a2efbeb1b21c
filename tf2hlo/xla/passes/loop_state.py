"""What a loop does with each element of its state."""

import dataclasses
from collections.abc import Sequence

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner, replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape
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


def local_symbols(x: hlo.While) -> set[Symbol]:
    """Those that nothing may use ahead of the loop.

    A size check inside it may be what keeps an instruction within its buffers.
    """
    checks = (y for y in x.body.instructions if isinstance(y, hlo.CheckSize))
    return {*x.carried, *x.body.defined_symbols, *(s for y in checks for s in y.used_symbols)}


def initial_value(loop: hlo.While, x: Instruction) -> Instruction:
    """Of a part of the state that the body reads. A constant is its own."""
    number = element_of(x, loop.body.parameters[0])
    return x.copy() if number is None else loop.init.operands[number]


def widened(callee: Computation, shape: Shape) -> Computation:
    """Its parameter gets a last element, which a tuple at its root passes on."""
    (old,), root = callee.parameters, callee.root
    state = hlo.Parameter(0, Shape.tuple_of([*(old.shape.elements or ()), shape]))
    cloner = Cloner([(old, state)])
    added = cloner.add(hlo.GetTupleElement(state, len(old.shape.elements or ())))
    cloner.bind(added, added)
    cloner.clone_all(callee.instructions)
    if isinstance(root, hlo.Tuple):
        root = hlo.Tuple((*root.elements, added))
    return cloner.build(callee.name, [state], root)


def with_state(
    loop: hlo.While, added: Sequence[Instruction]
) -> tuple[hlo.While, Sequence[Instruction]]:
    """A loop whose state also has these values, unchanged, and what reads them in its body."""
    condition, body = loop.condition, loop.body
    for x in added:
        condition, body = widened(condition, x.shape), widened(body, x.shape)
    init = hlo.Tuple((*loop.init.operands, *added))
    new = hlo.While(init, condition, body, loop.carried, source=loop.source)
    return new, body.root.operands[len(loop.init.operands) :]


def open_loops(computation: Computation) -> list[hlo.While]:
    """Those whose state may grow, since it is only ever taken apart."""
    loops = [x for x in computation.instructions if isinstance(x, hlo.While) and is_flat(x)]
    users = computation.users() if loops else {}
    return [
        x
        for x in loops
        if x is not computation.root and all(isinstance(y, hlo.GetTupleElement) for y in users[x])
    ]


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
