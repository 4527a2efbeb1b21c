"""What a schedule needs to know of a nest: which loops merge, its reductions, and their cost."""

from __future__ import annotations

import collections
import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.elementwise.expr import Expr, Subroutine, post_order
from tf2hlo.xla.codegen.indices import Variable, estimate, moves_together, variables_of
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim, Symbol

_CYCLES = {"const": 0, "bitcast": 0, "result": 0, "state": 0, "div": 8, "rem": 8, "sqrt": 8}
_MOST_SIBLINGS = 4  # Their totals stay in registers.


class Loop(NamedTuple):
    """`variable` counts through `extent`, which covers the `merged` loops too. Those stay at 0."""

    variable: Variable
    extent: Dim
    merged: tuple[Variable, ...] = ()


def merge_loops(
    variables: Sequence[Variable], indices: Sequence[Dim], apart: Iterable[Symbol] = ()
) -> list[Loop]:
    """Joins neighbouring loops that every index treats as one."""
    loops: list[Loop] = []
    for inner in variables:
        outer = loops[-1] if loops else None
        if (
            outer
            and {outer.variable, inner}.isdisjoint(apart)
            and all(moves_together(i, outer.variable, inner, inner.extent) for i in indices)
        ):
            loops[-1] = Loop(inner, outer.extent * inner.extent, (*outer.merged, outer.variable))
        else:
            loops.append(Loop(inner, inner.extent))
    return loops


def reductions_in(expressions: Iterable[Expr]) -> list[Expr]:
    return [x for x in expressions if x.op == "reduce"]


def steps_of(reduction: Expr) -> tuple[Expr, ...]:
    return reduction.args[len(reduction.args) // 2 :]


def reduction_loops(*reductions: Expr) -> list[Loop]:
    """For reductions over the same variables."""
    inside = post_order(step for reduction in reductions for step in steps_of(reduction))
    rebound = {variable for inner in reductions_in(inside) for variable in inner.data.variables}
    return merge_loops(reductions[0].data.variables, list(set(access.indices_in(inside))), rebound)


def length_varies_with(reduction: Expr, loop: Loop) -> bool:
    """Such a loop can have no lanes, since they would all take the first one's trips."""
    return loop.variable in variables_of(*(v.extent for v in reduction.data.variables))


def sibling_reductions(roots: Sequence[Expr]) -> dict[Expr, list[Expr]]:
    """For each associative reduction, those that share its loops. None of them needs another."""
    depths: dict[Expr, int] = {}  # The longest chain of reductions that ends in each.
    groups: dict[Hashable, list[Expr]] = collections.defaultdict(list)
    for x in post_order(roots):
        depths[x] = max(map(depths.__getitem__, x.args), default=0) + (x.op == "reduce")
        if x.op == "reduce" and x.data.op:
            groups[x.data.variables, x.variables, depths[x]].append(x)
    return {
        x: group[place - place % _MOST_SIBLINGS :][:_MOST_SIBLINGS]
        for group in groups.values()
        for place, x in enumerate(group)
    }


def varying(roots: Iterable[Expr], variable: Symbol) -> list[Expr]:
    """What is computed on each trip of a variable's loop."""
    return post_order(roots, lambda x: variable not in x.variables)


def cycles(roots: Iterable[Expr], variable: Symbol | None = None) -> int:
    """About how many operations one trip takes, the loops inside included."""
    total, seen, stack = 0, set(), list(roots)
    while stack:
        x = stack.pop()
        if x in seen or (variable and variable not in x.variables):
            continue
        seen.add(x)
        if x.op == "reduce":
            trips = estimate(dims.product(v.extent for v in x.data.variables))
            total += trips * (1 + cycles(steps_of(x), x.data.variables[-1]))
        elif x.op == "call":
            total += _call_cycles(x.data)
        elif x.op == "interleave":
            total += _call_cycles(x.data) // len(x.data.results)
        elif x.op == "repeat":  # For two trips.
            total += 2 * len(post_order(x.data[2], set(x.args).__contains__))
        else:
            total += _CYCLES.get(x.op, 1)
        stack += x.args[::2] if x.op == "rarely" else x.args
    return total


@functools.cache
def _call_cycles(callee: Subroutine) -> int:
    return cycles(callee.results)


def loops_of(nest: access.Nest) -> list[Loop]:
    reductions = reductions_in(post_order(nest.roots()))
    rebound = {variable for reduction in reductions for variable in reduction.data.variables}
    return merge_loops(nest.variables, nest.indices(), rebound | nest.serial)
