"""Loop-invariant code motion, which also drops the state that nothing needs."""

from collections.abc import Callable, Container

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import Cloner, replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.loop_state import element_of, is_flat, is_unchanged, local_symbols
from tf2hlo.xla.passes.pipeline import Pass, computation_pass
from tf2hlo.xla.passes.rewrite import map_computations
from tf2hlo.xla.passes.simplify import zero_like

Stays = Callable[[Computation], Container[Instruction]]


def licm_pass(stays: Stays) -> Pass:
    """What `stays` in a body is free there, like a view."""
    return computation_pass("licm")(lambda computation, options: _hoist(computation, stays))


def _hoist(computation: Computation, stays: Stays) -> Computation:
    loops = [x for x in computation.instructions if isinstance(x, hlo.While) and is_flat(x)]
    users = computation.users() if loops else {}
    replacements: dict[Instruction, list[Instruction]] = {}
    frees_earlier_loops = False
    for x in loops:
        taken = [user for user in users[x] if isinstance(user, hlo.GetTupleElement)]
        if len(taken) < len(users[x]) or x is computation.root:
            continue
        needed, shapes = _needed_state(x, {user.index for user in taken}), x.shape.elements or ()
        sized = {n for n, shape in enumerate(shapes) if not shape.symbols.isdisjoint(x.carried)}
        places = {number: place for place, number in enumerate(sorted(needed | sized))}
        emptied = {number for number in sized - needed if shapes[number].size != 0}
        frees_earlier_loops |= bool(emptied) and x is not loops[0]
        replacements[x] = *_, loop = _new_loop(x, places, emptied, stays)
        for user in taken:
            replacements[user] = [hlo.GetTupleElement(loop, places[user.index])]
    computation = replace_instructions(computation, replacements)
    return _hoist(computation, stays) if frees_earlier_loops else computation


def _new_loop(
    x: hlo.While, places: dict[int, int], emptied: set[int], stays: Stays
) -> list[Instruction]:
    """The invariants, then a loop whose state has the elements in `places` and those worth it.

    The `emptied` ones only carry sizes, as does a list that is pushed to and never read.
    """
    outside, stored = _invariants(x, stays(x.body))

    def kept(state: Instruction) -> list[Instruction]:
        return [_empty(state.operands[n]) if n in emptied else state.operands[n] for n in places]

    init = hlo.Tuple((*kept(x.init), *(outside[y] for y in stored)))
    old = x.shape.elements or ()
    shapes = [old[n].with_dims((*old[n].dims, 0)) if n in emptied else old[n] for n in places]
    state = hlo.Parameter(0, x.shape.tuple_of([*shapes, *(y.shape for y in stored)]))
    results = hlo.Tuple((*kept(x.body.root), *stored))  # What was hoisted is passed straight on.
    condition = _with_state(x.condition, state, places, [], x.condition.root)
    body = _with_state(x.body, state, places, stored, results)
    if emptied or len(places) < len(old):  # Inner loops may have worked for what was dropped.
        body = map_computations(body, lambda inner: _hoist(inner, stays))
    return [*outside.values(), hlo.While(init, condition, body, x.carried, source=x.source)]


def _empty(x: Instruction) -> Instruction:
    return hlo.Broadcast(zero_like(x), (*x.shape.dims, 0), ())


def _with_state(
    callee: Computation,
    state: hlo.Parameter,
    places: dict[int, int],
    hoisted: list[Instruction],
    root: Instruction,
) -> Computation:
    """A loop's condition or body over another state, which has the hoisted values at its end."""
    cloner, old, count = Cloner(), callee.parameters, len(state.shape.elements or ())
    elements = [cloner.add(hlo.GetTupleElement(state, place)) for place in range(count)]
    for x, element in zip(hoisted, elements[len(places) :], strict=False):
        cloner.bind(x, element)
    for x in callee.instructions:
        if isinstance(x, hlo.GetTupleElement) and x.operand in old and x.index in places:
            cloner.bind(x, elements[places[x.index]])
        else:
            cloner.clone(x)  # It is dead if it reads a dropped element.
    return cloner.build(callee.name, [state], root)


def _needed_state(x: hlo.While, used: set[int]) -> set[int]:
    """The values that the condition, the checks, the sizes and the users of the loop depend on."""
    needed = set(used)
    definers = {s: y for y in x.body.instructions for s in y.defined_symbols}
    stack = [x.body.root.operands[number] for number in needed]
    stack += [definers[s] for s in x.body.root.shape.symbols if s in definers]
    stack += [y for y in x.body.instructions if y.has_effect] + list(x.condition.instructions)
    states, seen = [c.parameters[0] for c in x.computations], set()
    while stack:
        if (y := stack.pop()) not in seen:
            seen.add(y)
            stack += y.operands
            if definers:
                stack += [definers[s] for s in y.used_symbols if s in definers]
            if isinstance(y, hlo.GetTupleElement) and y.operand in states:
                needed.add(y.index)
                stack.append(x.body.root.operands[y.index])
    return needed


def _invariants(
    x: hlo.While, staying: Container[Instruction]
) -> tuple[dict[Instruction, Instruction], list[Instruction]]:
    """Each invariant of the body as it reads outside the loop, and those worth storing."""
    outside: dict[Instruction, Instruction] = {}
    local = local_symbols(x)
    costly = set()
    for y in x.body.instructions[1:]:
        number = element_of(y, x.body.parameters[0])
        if not local.isdisjoint(y.used_symbols):
            continue
        if number is not None and is_unchanged(x, number):
            outside[y] = x.init.operands[number]
        elif all(map(outside.get, y.operands)) and (
            costs.is_computed(y) or isinstance(y, hlo.Constant)
        ):
            sizes = (z.shape.size for z in y.operands if not isinstance(z, hlo.Broadcast))
            joins = isinstance(y, hlo.Concatenate)
            largest = dims.total(sizes) if joins else dims.maximum(1, *sizes)
            is_cheap = y in staying or (costs.is_free(y) and not isinstance(y, hlo.Transpose))
            grows = not (is_cheap or costs.is_reduction(y)) and not dims.at_least(
                largest, y.shape.size
            )
            if not (grows or y.shape.is_tuple):
                outside[y] = y.with_operands([outside[operand] for operand in y.operands])
                if not is_cheap:
                    costly.add(y)
    variant = (y for y in x.body.instructions if y not in outside)
    stack, seen, stored = [operand for y in variant for operand in y.operands], set(), []
    while stack:  # Views stay inside, where they fuse.
        if (y := stack.pop()) in outside and y not in seen:
            seen.add(y)
            if y in costly:
                stored.append(y)
            else:
                stack += y.operands
    return outside, stored
