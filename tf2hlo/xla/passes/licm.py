"""Loop-invariant code motion, which also drops the state that nothing needs."""

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes import fusion_costs as costs
from tf2hlo.xla.passes.loop_state import element_of, is_flat, is_unchanged
from tf2hlo.xla.passes.pipeline import computation_pass


def _with_state(
    callee: Computation,
    state: hlo.Parameter,
    places: dict[int, int],
    hoisted: dict[Instruction, int],
    results: list[Instruction] | None,
) -> Computation:
    """A loop's condition or body over another state. It passes what was hoisted straight on."""
    elements = [hlo.GetTupleElement(state, i) for i in range(len(state.shape.elements or ()))]
    new: dict[Instruction, Instruction] = {x: elements[place] for x, place in hoisted.items()}
    ordered: list[Instruction] = [*elements]
    for x in callee.instructions[1:]:
        if (number := element_of(x, callee.parameters[0])) is not None:
            if number in places:
                new[x] = elements[places[number]]
        elif x not in new and all(operand in new for operand in x.operands):
            new[x] = x.with_operands([new[operand] for operand in x.operands])
            ordered.append(new[x])
    if results is None:
        return Computation.of(callee.name, [state], ordered, new[callee.root])
    root = hlo.Tuple((*(new[x] for x in results), *elements[len(results) :]))
    return Computation.of(callee.name, [state], [*ordered, root], root)


def _needed_state(x: hlo.While, used: set[int]) -> list[int]:
    """What the condition, the checks and the users of the loop depend on."""
    needed = used | {
        number
        for number, shape in enumerate(x.shape.elements or ())
        if not shape.symbols.isdisjoint(x.carried)
    }
    definers = {s: y for y in x.body.instructions for s in y.defined_symbols}
    stack = [x.body.root.operands[number] for number in needed]
    stack += [y for y in x.body.instructions if y.has_effect] + list(x.condition.instructions)
    states, seen = [c.parameters[0] for c in x.computations], set()
    while stack:
        if (y := stack.pop()) not in seen:
            seen.add(y)
            stack += [*y.operands, *(definers[s] for s in y.used_symbols if s in definers)]
            if isinstance(y, hlo.GetTupleElement) and y.operand in states:
                needed.add(y.index)
                stack.append(x.body.root.operands[y.index])
    return sorted(needed)


def _invariants(x: hlo.While) -> tuple[dict[Instruction, Instruction], list[Instruction]]:
    """Each invariant of the body as it reads outside the loop, and those worth storing."""
    outside: dict[Instruction, Instruction] = {}
    # A size check inside the loop may be what keeps an instruction within its buffers.
    local = {*x.carried, *x.body.defined_symbols}
    local |= {
        s for y in x.body.instructions if isinstance(y, hlo.CheckSize) for s in y.used_symbols
    }
    costly = set()
    for y in x.body.instructions[1:]:
        number = element_of(y, x.body.parameters[0])
        if not local.isdisjoint(y.used_symbols):
            continue
        if number is not None and is_unchanged(x, number):
            outside[y] = x.init.operands[number]
        elif (costs.is_computed(y) or isinstance(y, hlo.Constant)) and all(
            map(outside.get, y.operands)
        ):
            sizes = (z.shape.size for z in y.operands if not isinstance(z, hlo.Broadcast))
            joins = isinstance(y, hlo.Concatenate)
            largest = dims.total(sizes) if joins else dims.maximum(1, *sizes)
            is_cheap = costs.is_free(y) and not isinstance(y, hlo.Transpose)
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


@computation_pass("licm")
def licm(computation: Computation, options: CompilerOptions) -> Computation:
    users = computation.users()
    new: dict[Instruction, Instruction] = {}
    places: dict[Instruction, dict[int, int]] = {}
    ordered: list[Instruction] = []
    for x in computation.instructions:
        if isinstance(x, hlo.GetTupleElement) and x.operand in places:
            new[x] = hlo.GetTupleElement(new[x.operand], places[x.operand][x.index])
        else:
            new[x] = x.with_operands([new[operand] for operand in x.operands])
        loop = new[x]
        taken = [element_of(user, x) for user in users[x]]
        if (
            isinstance(loop, hlo.While)
            and is_flat(loop)
            and None not in taken
            and x is not computation.root
        ):
            needed = _needed_state(loop, {number for number in taken if number is not None})
            places[x] = {number: place for place, number in enumerate(needed)}
            outside, stored = _invariants(loop)
            init = hlo.Tuple(
                (*(loop.init.operands[n] for n in needed), *map(outside.__getitem__, stored))
            )
            shapes = [(loop.shape.elements or ())[n] for n in needed] + [y.shape for y in stored]
            state = hlo.Parameter(0, loop.shape.tuple_of(shapes))
            hoisted = {y: place for place, y in enumerate(stored, len(needed))}
            results = [loop.body.root.operands[number] for number in needed]
            condition = _with_state(loop.condition, state, places[x], {}, None)
            body = _with_state(loop.body, state, places[x], hoisted, results)
            new[x] = hlo.While(init, condition, body, loop.carried, source=x.source)
            ordered += [*outside.values(), init]
        ordered.append(new[x])
    unique = list(dict.fromkeys(ordered))
    return Computation.of(computation.name, computation.parameters, unique, new[computation.root])
