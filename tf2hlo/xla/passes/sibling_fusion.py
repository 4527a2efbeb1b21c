"""Merges kernels that walk over the same large array in the same way, so that it is read once."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.codegen.nests import has_own_nests, results_of
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import PartialReduce
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.aliasing import is_alias, storage_of
from tf2hlo.xla.passes.pipeline import computation_pass

_MOST_SIBLINGS = 4
_MOST_INSTRUCTIONS = 256
_NEAR = 16  # A kernel that makes a large array moves no further, since the array would live longer.
_NAMES = (hlo.GetTupleElement, hlo.Constant, hlo.Parameter)
_REORDERING = (hlo.Transpose, hlo.Gather)


@dataclass(slots=True)
class _Group:
    """It runs at `position`, and its results are first `needed` at a later one."""

    members: list[hlo.Fusion]
    position: int
    needed: int


@computation_pass("fuse-siblings")
def fuse_siblings(computation: Computation, options: CompilerOptions) -> Computation:
    groups = _find_groups(computation)
    return _rebuild(computation, groups) if groups else computation


def _is_large(x: Instruction) -> bool:
    return estimate(x.shape.byte_size) >= options().sibling_bytes


def _is_name(x: Instruction) -> bool:
    """Whether it only stands for memory, and so can move to its first use."""
    return isinstance(x, _NAMES) or is_alias(x)


def _walk_of(x: hlo.Fusion) -> Hashable | None:
    """Equal for kernels with the same loops. None for one that should stay alone."""
    first, reductions = results_of(x.calls)[0], set[Hashable]()
    if first.shape.is_tuple or has_own_nests(first):
        return None
    for y in x.calls.instructions:
        if costs.is_reduction(y):
            if not isinstance(y, hlo.Reduce | PartialReduce) or y.shape.is_tuple:
                return None
            reductions.add((y.operands[0].shape.dims, y.dimensions))
        elif isinstance(y, _REORDERING):
            return None
    return first.shape.dims, frozenset(reductions)


def _find_groups(computation: Computation) -> list[_Group]:
    instructions, end = computation.instructions, len(computation.instructions)
    names, needed = set(filter(_is_name, instructions)), dict.fromkeys(instructions, end)
    for position, x in reversed(list(enumerate(instructions))):
        first = needed[x] if x in names else position
        for operand in x.operands:
            if first < needed[operand]:
                needed[operand] = first
    definers = {s: position for position, x in enumerate(instructions) for s in x.defined_symbols}
    places: dict[Instruction, _Group] = {}  # Where each value is computed.
    latest: dict[Hashable, _Group] = {}
    for position, x in enumerate(instructions):
        if x in names:
            places[x] = places[x.operands[0]] if x.operands else _Group([], -1, end)
            continue
        places[x] = own = _Group([], position, needed[x])
        large = [storage_of(operand) for operand in x.operands if _is_large(operand)]
        if not (large and isinstance(x, hlo.Fusion) and (walk := _walk_of(x))):
            continue
        earlier = [places[operand].position for operand in x.operands]
        ready = max([*earlier, *(definers.get(s, -1) for s in x.used_symbols)])
        own.members.append(x)
        for array in large:
            if (group := latest.get((walk, array))) and _absorb(group, own, ready):
                places[x] = group
                for operand in x.operands:
                    places[operand].needed = min(places[operand].needed, group.position)
                break
        latest.update({(walk, array): places[x] for array in large})
    groups = {id(group): group for group in places.values() if len(group.members) > 1}
    return list(groups.values())


def _absorb(group: _Group, later: _Group, ready: int) -> bool:
    """Moves a kernel that can run after `ready` up to a group, or else the group down to it."""
    members = group.members + later.members
    size = sum(len(x.calls.instructions) for x in members)
    is_far = later.position - group.position > _NEAR and any(map(_is_large, members))
    if is_far or len(members) > _MOST_SIBLINGS or size > _MOST_INSTRUCTIONS:
        return False
    if ready >= group.position:
        if group.needed <= later.position:
            return False
        group.position = later.position
    group.members, group.needed = members, min(group.needed, later.needed)
    return True


def _merged(members: list[hlo.Fusion]) -> tuple[list[Instruction], Computation]:
    """The arguments and the body of one kernel with the results of all."""
    arguments = list(dict.fromkeys(x for member in members for x in member.arguments))
    parameters = {x: hlo.Parameter(number, x.shape) for number, x in enumerate(arguments)}
    cloner = Cloner(
        (own, parameters[x])
        for member in members
        for own, x in zip(member.calls.parameters, member.arguments, strict=True)
    )
    for member in members:
        cloner.clone_all(member.calls.instructions)
    root = hlo.Tuple(tuple(x for member in members for x in results_of(member.calls)))
    return arguments, cloner.build("fused", [*parameters.values()], root)


def _rebuild(computation: Computation, groups: list[_Group]) -> Computation:
    by_position = {group.position: group for group in groups}
    merged = {member for group in groups for member in group.members}
    cloner, users = Cloner(), computation.users()
    for position, x in enumerate(computation.instructions):
        if group := by_position.get(position):
            arguments, body = _merged(group.members)
            given = tuple(cloner.clone_all(arguments))
            fusion, first = cloner.add(hlo.Fusion(given, body, source=x.source)), 0
            for member in group.members:
                numbers = range(first, first := first + len(results_of(member.calls)))
                results = [cloner.add(hlo.GetTupleElement(fusion, n)) for n in numbers]
                cloner.bind(member, results[0])
                for user in users[member]:
                    if isinstance(user, hlo.GetTupleElement):
                        cloner.bind(user, results[user.index])
        elif x not in merged and not _is_name(x):
            cloner.clone(x)
    return cloner.build(computation.name, computation.parameters, computation.root)
