"""Finds facts on demand, through tuples and calls, once each and without recursion."""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Generator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tf2hlo.xla.analysis.evaluator import evaluate_instruction
from tf2hlo.xla.analysis.value_inference import movement, reductions  # noqa: F401 (their rules)
from tf2hlo.xla.analysis.value_inference.elementwise import map_elements
from tf2hlo.xla.analysis.value_inference.facts import (
    MAX_EVALUATED,
    Element,
    Facts,
    hull,
    static_count,
)
from tf2hlo.xla.analysis.value_inference.idioms import floor_division
from tf2hlo.xla.analysis.value_inference.premises import Path, Premises
from tf2hlo.xla.analysis.value_inference.rules import RULES
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.errors import ExecutionError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape


@dataclasses.dataclass(eq=False)
class Scope:
    """The outermost computation, or one call of another."""

    premises: Premises
    caller: Scope | None = None
    arguments: Sequence[Instruction] = ()
    callees: dict[tuple[Instruction, int], Scope] = dataclasses.field(default_factory=dict)


class Place(NamedTuple):
    scope: Scope
    instruction: Instruction
    path: Path = ()


Steps: TypeAlias = Generator[Place, Facts, Facts]  # Yields each place whose facts it needs.


class Walk:
    def __init__(self, premises: Premises) -> None:
        self._outermost = Scope(premises)
        self._found: dict[Place, Facts] = {}

    def facts(self, x: Instruction) -> Facts:
        goal = Place(self._outermost, x)
        if goal not in self._found:
            with np.errstate(all="ignore"):
                self._solve(goal)
        return self._found[goal]

    def _solve(self, goal: Place) -> None:
        stack, answer = [(goal, _infer(goal))], None
        while stack:
            place, steps = stack[-1]
            try:
                needed = next(steps) if answer is None else steps.send(answer)
            except StopIteration as finished:
                answer = self._found[place] = finished.value
                stack.pop()
            else:
                if (answer := self._found.get(needed)) is None:
                    stack.append((needed, _infer(needed)))


def _infer(place: Place) -> Steps:
    scope, x, path = place
    given: list[Facts] = []
    match x:
        case hlo.Constant():
            return Facts(x.shape, x.value)
        case hlo.GetTupleElement():
            return (yield Place(scope, x.operand, (x.index, *path)))
        case hlo.Tuple():
            return (yield Place(scope, x.elements[path[0]], path[1:]))
        case hlo.Parameter() if scope.caller:
            return (yield Place(scope.caller, scope.arguments[x.number], path))
        case hlo.Call() | hlo.Fusion():
            callee = _enter(place, 0, scope.premises, x.operands)
            facts = yield Place(callee, x.computations[0].root, path)
        case hlo.Conditional():
            facts = yield from _conditional(place, x)
        case hlo.While() if _is_invariant(x.body, path):
            facts = _resized((yield Place(scope, x.init, path)), _shape_at(place))
        case _ if x.TAKES_TUPLES or isinstance(x, hlo.Parameter):
            facts = Facts.unknown(_shape_at(place))
        case _:
            facts = yield from _array(place, given)
    return facts if scope.caller else scope.premises.complete(x, path, facts, given)


def _shape_at(place: Place) -> Shape:
    shape = place.instruction.shape
    for index in place.path:
        shape = (shape.elements or ())[index]
    return shape


def _array(place: Place, given: list[Facts]) -> Steps:
    """Appends the operands' facts to `given`, as far as they are needed."""
    scope, x, path = place
    shape, rule = _shape_at(place), RULES.get(type(x))
    if static_count(shape) == 0:
        return Facts.unknown(shape)
    is_constant = _may_evaluate(x)
    for operand in x.operands:
        if not (rule or is_constant):
            break
        given.append((yield Place(scope, operand)))
        is_constant = is_constant and given[-1].exact is not None
    if is_constant and not x.used_symbols:
        try:
            result = evaluate_instruction(x, [facts.exact for facts in given])
        except ExecutionError:
            return Facts.unknown(shape)
        return Facts(shape, np.asarray(result[path[0]] if path else result))
    if rule is None:
        given.clear()
        return Facts.unknown(shape)
    if division := floor_division(x):
        dividend = yield Place(scope, division.dividend)
        divisor = yield Place(scope, division.divisor)
        if division.allows_negative_divisor or divisor.hull.lower >= 0:
            return map_elements(x, scope.premises, (dividend, divisor), division.op)
    results = rule(x, scope.premises, *given)
    return results if isinstance(results, Facts) else results[path[0] if path else 0]


def _may_evaluate(x: Instruction) -> bool:
    counts = [static_count(leaf) for leaf in x.shape.leaves()]
    return all(count is not None and count <= MAX_EVALUATED for count in counts)


def _enter(
    place: Place, number: int, premises: Premises, arguments: Sequence[Instruction]
) -> Scope:
    scope, x, _ = place
    return scope.callees.setdefault((x, number), Scope(premises, scope, arguments))


def _conditional(place: Place, x: hlo.Conditional) -> Steps:
    selector = (yield Place(place.scope, x.selector)).hull
    last = len(x.branches) - 1
    if x.selector.shape.dtype == bool:
        numbers = {1 - selector.lower, 1 - selector.upper}
    else:
        numbers = {n for n in range(last) if selector.lower <= n <= selector.upper}
        numbers |= {last} if selector.lower < 0 or selector.upper >= last else set()
    shape, results = _shape_at(place), []
    premises = Premises(place.scope.premises.checked)  # A branch that does not run may not fail.
    for number in sorted(numbers):
        branch = x.branches[number]
        inner = _enter(place, number, premises, [x.arguments[number]])
        facts = yield Place(inner, branch.root, place.path)
        results.append(_resized(_without(facts, branch.defined_symbols), shape))
    if len(results) == 1:
        return results[0]
    if not results[0].can_be_listed or all(facts.is_uniform for facts in results):
        return movement.mixture(shape, results)
    rows = zip(*(facts.elements() for facts in results), strict=True)
    return Facts.of(shape, [hull(row) for row in rows])


def _resized(facts: Facts, shape: Shape) -> Facts:
    return facts if facts.shape == shape else movement.mixture(shape, [facts])


def _without(facts: Facts, symbols: Container[Symbol]) -> Facts:
    """Forgets the expressions that use these symbols."""

    def cleaned(element: Element) -> Element:
        sizes = (size for size in (element.size, element.ceiling) if size is not None)
        is_local = any(s in symbols for size in sizes for s in dims.symbols_of(size))
        return Element(element.lower, element.upper) if is_local else element

    if facts.exact is not None:
        return facts
    if facts.listed is None:
        return Facts.uniform(facts.shape, cleaned(facts.hull))
    return Facts.of(facts.shape, [cleaned(element) for element in facts.listed])


def _is_invariant(body: Computation, path: Path) -> bool:
    """Whether a loop's body passes this part of its state on unchanged."""
    x, within = body.root, path
    while True:
        if isinstance(x, hlo.Tuple):
            x, within = x.elements[within[0]], within[1:]
        elif isinstance(x, hlo.GetTupleElement):
            within = (x.index, *within)
            x = x.operand
        else:
            return x is body.parameters[0] and within == path
