"""Finds attention: dots whose results only reach other dots, through work on whole rows.

The gradient's dots get a kernel of their own, which computes the scores again.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tf2hlo.xla.codegen.attention import AttentionForm, Misfit, down_to_dot
from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import scalar_computation
from tf2hlo.xla.ir.cloning import Cloner, replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Addends, Attention, PhiloxElements
from tf2hlo.xla.options import CompilerOptions, options
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.pipeline import Pass, computation_pass
from tf2hlo.xla.passes.rewrite import structure
from tf2hlo.xla.passes.simplify import zero_like
from tf2hlo.xla.passes.stretched_sums import delayed_sums

_CARRIERS = (hlo.Elementwise, hlo.Broadcast, hlo.Reduce, hlo.Transpose, hlo.Reshape, hlo.Refine)
_MOST_CARRIERS = 96
_MOST_PATTERN_OPS = 32
_WIDEST_HEAD = 512
_MOST_COLUMNS_PER_ROW = 64  # With more, the copies that each thread makes would rival the scores.
_ENOUGH_TASKS, _MOST_ADDENDS = 16, 8

Users = Mapping[Instruction, Sequence[Instruction]]
# Which of a kernel's results come in addends, if the backend takes the kernel.
Fit = Callable[[Computation], list[bool] | None]


@dataclass(eq=False)
class _Region:
    derived: set[Instruction]  # The sources, and what they reach before the sinks.
    sinks: set[hlo.Dot]
    sides: tuple[int, int]  # Of the scores of one member of the batch.
    groups: list[list[hlo.Dot]] = field(default_factory=list)  # The sinks of each kernel.


def attention_pass(form: type[AttentionForm], in_addends: bool) -> Pass:
    """A backend whose tasks share a sum over rows takes that `in_addends`."""

    @computation_pass("fuse-attention")
    def fuse_attention(computation: Computation, options: CompilerOptions) -> Computation:
        forms: dict[Hashable, list[bool] | None] = {}

        def which_in_addends(body: Computation) -> list[bool] | None:
            if (key := structure(body)) not in forms:
                try:
                    forms[key] = [in_addends and sink.sums_rows for sink in form.of(body).sinks]
                except Misfit:
                    forms[key] = None
            return forms[key]

        computation = _fused(computation, which_in_addends)
        delayed = _with_sums_delayed(computation)
        fused = delayed if delayed is computation else _fused(delayed, which_in_addends)
        return computation if fused is delayed else fused

    return fuse_attention


def _fused(computation: Computation, fit: Fit) -> Computation:
    if not (regions := _regions(computation, _CARRIERS)):
        return computation
    users, ordered = computation.users(), _with_sizes_first(computation)
    _group_sinks(regions, ordered)
    replacements: dict[Instruction, Instruction] = {}
    for region in regions:
        kernels = [_kernel(region, sinks, users, computation.root, fit) for sinks in region.groups]
        if all(kernels):
            for kernel in kernels:
                replacements |= kernel
    return replace_instructions(ordered, replacements) if replacements else computation


def _with_sizes_first(computation: Computation) -> Computation:
    """What only needs sizes goes as early as it can, since no kernel may reach across it."""
    places: dict[Instruction | Symbol, int] = {}
    for place, x in enumerate(computation.instructions):
        is_named = isinstance(x, hlo.DefineSize) and isinstance(x.operands[0], hlo.SizeValue)
        if is_named or isinstance(x, hlo.CheckSize | hlo.SizeValue):
            needed: list[Instruction | Symbol] = [*x.operands, *x.used_symbols]
            place = max([len(computation.parameters) - 1, *(places.get(y, 0) for y in needed)])
        places |= dict.fromkeys((x, *x.defined_symbols), place)
    order = sorted(computation.instructions, key=places.__getitem__)
    return replace(computation, instructions=tuple(order))


def _with_sums_delayed(computation: Computation) -> Computation:
    replacements: dict[Instruction, Instruction] = {}
    if any(isinstance(x, hlo.ReduceWindow) for x in computation.instructions):
        for region in _regions(computation, (*_CARRIERS, hlo.ReduceWindow)):
            replacements |= delayed_sums(region.sinks, region.derived)
    return replace_instructions(computation, replacements)


def _sizes(x: hlo.Dot) -> tuple[int, ...]:
    c = contraction_of(x)
    return tuple(estimate(dims.product(group)) for group in (c.batch, c.rows, c.columns, c.depth))


def _may_be_scores(x: hlo.Dot) -> bool:
    batch, rows, columns, depth = _sizes(x)
    least, most = sorted((rows, columns))
    is_float = contraction_of(x).accumulator in (dtypes.F32, dtypes.F64)
    is_small = depth <= _WIDEST_HEAD and (batch > 1 or depth <= least)
    is_square = most <= _MOST_COLUMNS_PER_ROW * least * batch
    return is_float and is_small and is_square and least >= options().attention_length


def _regions(computation: Computation, carriers: tuple[type, ...]) -> list[_Region]:
    sources = [x for x in computation.instructions if isinstance(x, hlo.Dot) and _may_be_scores(x)]
    users, root = computation.users() if sources else {}, computation.root
    owners: dict[Instruction, _Region] = {}
    for source in sources:
        if source in owners or not (region := _reached_from(source, users, root, carriers)):
            continue
        for other in {owners[x] for x in (*region.derived, *region.sinks) if x in owners}:
            region.derived |= other.derived
            region.sinks |= other.sinks
        owners |= dict.fromkeys((*region.derived, *region.sinks), region)
    return [
        region
        for region in dict.fromkeys(owners[x] for x in sources if x in owners)
        if all((x.lhs in region.derived) != (x.rhs in region.derived) for x in region.sinks)
        and region.derived.isdisjoint(region.sinks)
    ]


def _reached_from(
    source: hlo.Dot, users: Users, root: Instruction, carriers: tuple[type, ...]
) -> _Region | None:
    derived, sinks, stack = set[Instruction]([source]), set[hlo.Dot](), list[Instruction]([source])
    while stack:
        if (x := stack.pop()) is root or len(derived) > _MOST_CARRIERS:
            return None
        for user in users[x]:
            if isinstance(user, hlo.Dot):
                sinks.add(user)
            elif not isinstance(user, carriers) or user.shape.is_tuple:
                return None
            elif user not in derived:
                derived.add(user)
                stack.append(user)
    batch, rows, columns, depth = _sizes(source)
    grows = batch > 1 and min(rows, columns) >= 2 * depth
    for x in sinks:
        if _sizes(x)[2 if x.lhs in derived else 1] > _WIDEST_HEAD:
            return None
    is_attention = grows or any(isinstance(x, hlo.Reduce) for x in derived)
    return _Region(derived, sinks, (rows, columns)) if is_attention else None


def _group_sinks(regions: list[_Region], computation: Computation) -> None:
    """A sink joins the one before it unless it needs that, so groups form no cycle."""
    owners = {sink: region for region in regions for sink in region.sinks}
    latest: _Region | None = None
    following = set[Instruction]()  # What needs the latest group.
    for x in computation.instructions:
        needs_it = not following.isdisjoint(x.operands)
        if isinstance(x, hlo.Dot) and (region := owners.get(x)):
            if region is not latest or needs_it:
                region.groups.append([])
                latest, following = region, set()
            region.groups[-1].append(x)
            following.add(x)
        elif x.defined_symbols or isinstance(x, hlo.CheckSize):
            latest = None
        elif needs_it:
            following.add(x)


def _members(region: _Region, sinks: list[hlo.Dot]) -> set[Instruction]:
    """With the views of the operands, and the masks that are cheaper to compute than to store."""
    members, patterns = set[Instruction](sinks), 0
    stack = [(operand, False) for x in sinks for operand in x.operands]
    while stack:
        x, is_beside_matrix = stack.pop()
        if x in members:
            continue
        is_cheap = costs.is_cheap(x) or isinstance(x, PhiloxElements)
        is_large = _is_like_scores(x, region)
        is_pattern = is_beside_matrix and is_cheap and is_large and patterns < _MOST_PATTERN_OPS
        is_free = costs.fuses_into_packing(x) or (not x.operands and costs.is_computed(x))
        if x in region.derived or is_free or is_pattern:
            members.add(x)
            patterns += not (x in region.derived or is_free)
            is_beside_matrix = not isinstance(x, hlo.Dot) and (
                x in region.derived or is_beside_matrix
            )
            stack += ((operand, is_beside_matrix) for operand in x.operands)
    return members


def _is_like_scores(x: Instruction, region: _Region) -> bool:
    """In size. Where queries are grouped, the scores have several rows for each of a mask's."""
    long_axes = sum(estimate(size) >= min(region.sides) for size in x.shape.dims)
    return long_axes >= 2 or 2 * estimate(x.shape.size) > math.prod(region.sides)


def _extracted(
    members: set[Instruction], results: list[Instruction]
) -> tuple[list[Instruction], Computation]:
    inputs: dict[Instruction, None] = {}
    stack, seen = results[::-1], set()
    while stack:
        if (x := stack.pop()) not in members:
            inputs[x] = None
        elif x not in seen:
            seen.add(x)
            stack += x.operands[::-1]
    parameters = [hlo.Parameter(number, x.shape) for number, x in enumerate(inputs)]
    cloner = Cloner(zip(inputs, parameters, strict=True))
    return list(inputs), cloner.build("attention", parameters, hlo.Tuple(tuple(results)))


def _kernel(
    region: _Region,
    sinks: list[hlo.Dot],
    users: Users,
    root: Instruction,
    fit: Fit,
) -> dict[Instruction, Instruction]:
    """What replaces each sink, or the transpose that follows it. Nothing if they do not fit."""
    members = _members(region, sinks)
    results: list[Instruction] = []
    for x in sinks:
        is_turned = [*map(type, users[x])] == [hlo.Transpose] and x is not root
        results.append(users[x][0] if is_turned else x)
    members.update(results)
    if (sum_rows := fit(_extracted(members, results)[1])) is None:
        return {}
    batch, count = _sizes(sinks[0])[0], 1
    while batch * count < _ENOUGH_TASKS and count < _MOST_ADDENDS:
        count *= 2
    given = [
        _in_addends(x, count) if flag else x for x, flag in zip(results, sum_rows, strict=True)
    ]
    members.update(y for x in given for y in down_to_dot(x))
    inputs, body = _extracted(members, given)
    fusion = Attention(tuple(inputs), body, source=sinks[0].source)
    elements = (hlo.GetTupleElement(fusion, n, source=x.source) for n, x in enumerate(results))
    return {
        x: _total(y, x) if flag else y
        for x, y, flag in zip(results, elements, sum_rows, strict=True)
    }


def _in_addends(result: Instruction, count: int) -> Instruction:
    """Each is the sum over some of the rows, so that threads can share a member of the batch."""
    *steps, dot = down_to_dot(result)
    assert isinstance(dot, hlo.Dot)
    wide: Instruction = dot
    if count > 1 and dot.lhs.shape.dtype == dot.rhs.shape.dtype == dot.dtype:
        wide = dot.rebuilt(dot.operands, (), dtype=contraction_of(dot).accumulator)
    whole = functools.reduce(lambda x, step: step.rebuilt([x], ()), steps, wide)
    return Addends(whole, count, source=result.source)


def _total(addends: Instruction, like: Instruction) -> Instruction:
    source, dtype = like.source, addends.shape.dtype
    if addends.shape.dims[0] == 1:
        return hlo.Reshape(addends, like.shape.dims, source=source)
    add = scalar_computation("add", dtype)
    total = hlo.Reduce((addends,), (zero_like(addends),), (0,), add, source=source)
    return (
        total if dtype == like.shape.dtype else hlo.Convert(total, like.shape.dtype, source=source)
    )
