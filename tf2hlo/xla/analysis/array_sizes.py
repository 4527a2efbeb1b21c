"""How large a size can be, measured in the arrays that a program has."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterable

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder.core import BuilderCore
from tf2hlo.xla.ir.dims import Atom, Compound, Dim

# A polynomial with positive coefficients. A monomial is the sorted keys of its symbols.
Growth = dict[tuple[object, ...], float]
_MOST_TERMS = 64


class ArraySizes:
    def __init__(self) -> None:
        self._scanned: list[int] = []  # For the builder, and for each one around it.
        self._shapes: set[tuple[Dim, ...]] = set()
        self._terms: Growth = {}  # The largest coefficient that each has in an array's size.

    def needed_for(self, size: Dim, builder: BuilderCore, elements: int) -> float:
        """How many arrays of so many elements it takes to exceed the size, if none is larger."""
        self._scan(builder)
        return sum(
            coefficient / (self._room(monomial) if monomial else elements)
            for monomial, coefficient in _growth(size).items()
        )

    def _room(self, monomial: tuple[object, ...]) -> float:
        wanted = collections.Counter(monomial)
        found = (c for m, c in self._terms.items() if wanted <= collections.Counter(m))
        return max([*found, 1 if len(monomial) == 1 else 2**-64])

    def _scan(self, builder: BuilderCore | None) -> None:
        before, self._scanned = iter(self._scanned), []
        while builder:
            for x in builder.instructions[next(before, 0) :]:
                if x.shape.dims not in self._shapes and 0 not in x.shape.dims:
                    self._shapes.add(x.shape.dims)
                    for term, c in _product(map(_growth, x.shape.dims)).items():
                        self._terms[term] = max(c, self._terms.get(term, 0))
            self._scanned.append(len(builder.instructions))
            builder = builder.parent


def _growth(size: Dim) -> Growth:
    """A bound on the size's magnitude."""
    total: Growth = collections.defaultdict(float)
    for monomial, coefficient in dims.terms_of(size).items():
        for term, factor in _product(map(_growth_of_atom, monomial)).items():
            total[term] += abs(coefficient) * factor
    return total


def _growth_of_atom(atom: Atom) -> Growth:
    if math.isfinite(bound := max(-atom.lower, atom.upper)) and bound < 1 << 16:
        return {(): bound}
    if not isinstance(atom, Compound):
        return {(atom.key,): 1}
    if atom.function != "floordiv":
        return _largest(map(_growth, atom.args))
    numerator, divisor = atom.args
    scale = abs(divisor) if isinstance(divisor, int) else 1
    return {term: coefficient / scale for term, coefficient in _growth(numerator).items()}


def _largest(growths: Iterable[Growth]) -> Growth:
    result: Growth = {}
    for growth in growths:
        result |= {term: max(c, result.get(term, 0)) for term, c in growth.items()}
    return result


def _product(growths: Iterable[Growth]) -> Growth:
    """Of a long product, only the terms of the highest degree."""
    result: Growth = {(): 1}
    for growth in growths:
        terms: Growth = collections.defaultdict(float)
        for left, a in result.items():
            for right, b in growth.items():
                terms[tuple(sorted(left + right, key=str))] += a * b
        result = dict(sorted(terms.items(), key=lambda term: -len(term[0]))[:_MOST_TERMS])
    return result
