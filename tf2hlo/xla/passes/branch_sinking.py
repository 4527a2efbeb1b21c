"""Moves element-wise work on a large array into the branches that read only a little of it.

A branch's argument has to be in memory. After the move, fusion computes just the elements that
the branch picks.
"""

import dataclasses

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner, replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes.pipeline import computation_pass

_PICKS = (hlo.DynamicSlice, hlo.Gather, hlo.Slice)
_MOST_OPERATIONS = 16


@computation_pass("sink-into-branches")
def sink_into_branches(computation: Computation, options: CompilerOptions) -> Computation:
    replacements: dict[Instruction, Instruction] = {}
    for x in computation.instructions:
        if isinstance(x, hlo.Conditional):
            arguments, branches = zip(*map(_sunk, x.arguments, x.branches), strict=True)
            if branches != x.branches:
                replacements[x] = dataclasses.replace(x, arguments=arguments, branches=branches)
    return replace_instructions(computation, replacements)


def _sunk(argument: Instruction, branch: Computation) -> tuple[Instruction, Computation]:
    if not isinstance(argument, hlo.Tuple):
        return argument, branch
    (old,), users = branch.parameters, branch.users()
    readers = [x for x in users[old] if isinstance(x, hlo.GetTupleElement)]
    if old is branch.root or len(readers) < len(users[old]):
        return argument, branch
    sources = {
        x: source
        for x in readers
        if x is not branch.root and _picks_little(x, users[x])
        if (source := _large_source(argument.elements[x.index]))
    }
    if not sources:
        return argument, branch
    given = {x: sources.get(x, argument.elements[x.index]) for x in readers}
    passed = hlo.Tuple(tuple(given.values()), source=argument.source)
    cloner = Cloner([(old, state := hlo.Parameter(0, passed.shape))])
    for number, (x, value) in enumerate(given.items()):
        work = Cloner([(value, hlo.GetTupleElement(state, number))])
        cloner.bind(x, work.clone(argument.elements[x.index]))
        cloner.instructions += work.instructions
    cloner.clone_all(branch.instructions)
    return passed, cloner.build(branch.name, [state], branch.root)


def _picks_little(x: Instruction, users: list[Instruction]) -> bool:
    if not all(isinstance(y, _PICKS) and x not in y.operands[1:] for y in users):
        return False
    picked = sum(estimate(y.shape.size) for y in users)
    return picked <= options().sunk_share * estimate(x.shape.size)


def _large_source(x: Instruction) -> Instruction | None:
    """The one array of which `x` is a short element-wise function."""
    operations, sources, waiting = set[Instruction](), set[Instruction](), [x]
    while waiting and len(operations) <= _MOST_OPERATIONS:
        y = waiting.pop()
        if not isinstance(y, hlo.Elementwise):
            sources.update(() if _is_uniform(y) else [y])
        elif y not in operations:
            operations.add(y)
            waiting += y.operands
    return sources.pop() if operations and not waiting and len(sources) == 1 else None


def _is_uniform(x: Instruction) -> bool:
    scalar = x.operand if isinstance(x, hlo.Broadcast) else x
    return isinstance(scalar, hlo.Constant) and not scalar.shape.rank
