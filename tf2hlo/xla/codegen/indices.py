"""Index arithmetic. An index is a size expression whose symbols include loop variables."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Compound, Dim, Symbol, SymbolicDim
from tf2hlo.xla.options import options

Index: TypeAlias = tuple[Dim, ...]


class Variable(Symbol):
    """Counts from 0 to `extent`, in a loop inside that of `parent`."""

    def __init__(self, parent: Variable | None, extent: Dim) -> None:
        self.level: int = parent.level + 1 if parent else 0
        super().__init__(f"i{self.level}", 0, max(dims.bounds(extent)[1] - 1, 0), extent)
        self.parent, self.extent = parent, extent
        self.trips: int = (parent.trips if parent else 1) * estimate(extent)
        self._children: dict[Dim, Variable] = {}


class Computed(Symbol):
    """An index that comes from data."""

    def __init__(self, value: Expr, limit: Dim | None = None) -> None:
        if limit is None:
            super().__init__("x", -(2**63), 2**63 - 1)
        else:
            super().__init__("x", 0, max(dims.bounds(limit)[1] - 1, 0), limit)
        self.value = value


class Loops:
    """Hands out one kernel's variables.

    Loops of one extent in the same place share a variable. So the loops over a row have equal
    expressions in them, and each can reuse what an earlier one computed.
    """

    def __init__(self) -> None:
        self._outermost: dict[Dim, Variable] = {}

    def nest(self, extents: Iterable[Dim], inside: Index = ()) -> tuple[list[Variable], Index]:
        """New loops within those that `inside` depends on, and their index. 1 needs no loop."""
        parent, variables, index = deepest(inside), [], list[Dim]()
        for extent in extents:
            if extent != 1:
                siblings = parent._children if parent else self._outermost
                if extent not in siblings:
                    siblings[extent] = Variable(parent, extent)
                parent = siblings[extent]
                variables.append(parent)
            index.append(variables[-1].dim if extent != 1 else 0)
        return variables, tuple(index)


def variables_of(*indices: Dim) -> frozenset[Symbol]:
    found: set[Symbol] = set()
    for index in indices:
        for symbol in dims.symbols_of(index):
            if isinstance(symbol, Variable):
                found.add(symbol)
            elif isinstance(symbol, Computed):
                found |= symbol.value.variables
    return frozenset(found)


def computed_in(*indices: Dim) -> tuple[Expr, ...]:
    symbols = sorted({s for index in indices for s in dims.symbols_of(index)}, key=lambda s: s.key)
    return tuple(symbol.value for symbol in symbols if isinstance(symbol, Computed))


def deepest(index: Index) -> Variable | None:
    variables = [v for v in variables_of(*index) if isinstance(v, Variable)]
    return max(variables, key=lambda v: v.level, default=None)


def estimate(size: Dim) -> int:
    """A likely value of a size."""
    return size if isinstance(size, int) else _estimate(size, options().typical_size)


@functools.lru_cache(4096)
def _estimate(size: SymbolicDim, typical: int) -> int:
    guesses: dict[Symbol, Dim] = {
        s: int(max(s.lower, min(0 if isinstance(s, Variable) else typical, s.upper)))
        for s in size.symbols
    }
    guess = dims.substitute(size, guesses)
    assert isinstance(guess, int)
    return max(guess, 1)


def ravel(index: Index, sizes: Sequence[Dim]) -> Dim:
    offset: Dim = 0
    for position, size in zip(index, dims.factors(sizes), strict=True):
        offset = offset * size + position
    return offset


def unravel(offset: Dim, sizes: Sequence[Dim]) -> Index:
    """`ravel` of the result is `offset` itself, since the remainders cancel."""
    index: list[Dim] = []
    sizes = dims.factors(sizes)
    for place in reversed(range(len(sizes))):
        size = sizes[place]
        if size == 1:
            index.append(0)
        elif all(outer == 1 for outer in sizes[:place]):
            index.append(offset)
        else:
            quotient = dims.floordiv(offset, size)
            index.append(offset - quotient * size)
            offset = quotient
    return tuple(reversed(index))


def reshape_index(index: Index, new: Sequence[Dim], old: Sequence[Dim]) -> Index:
    """The index into an array of `old` sizes, for an index into its reshape."""

    def running(sizes: Sequence[Dim]) -> dict[Dim, int]:
        products = itertools.accumulate(dims.factors(sizes), lambda a, b: a * b)
        return {product: count for count, product in enumerate(products, 1)}

    # Where the products so far agree, the axes before and after do not mix.
    ends = running(old)
    cuts = [(count, ends[product]) for product, count in running(new).items() if product in ends]
    cuts = [(a, b) for a, b in cuts if a < len(new) and b < len(old)]
    result: list[Dim] = []
    for (a, b), (c, d) in itertools.pairwise([(0, 0), *cuts, (len(new), len(old))]):
        result += unravel(ravel(index[a:c], new[a:c]), old[b:d])
    return tuple(result)


def stride_of(index: Dim, variable: Symbol) -> Dim | None:
    """How far `index` moves with each step of a variable. None if that is not fixed."""
    if not isinstance(index, SymbolicDim):
        return 0
    terms: dims.Terms = {}
    for monomial, coefficient in index.terms.items():
        others = tuple(atom for atom in monomial if atom is not variable)
        inside = any(variable in variables_of(*(s.dim for s in atom.symbols)) for atom in others)
        if inside or len(others) < len(monomial) - 1:
            return None
        if len(others) < len(monomial):
            terms[others] = coefficient
    return dims.from_terms(terms)


def compounds_in(index: Dim) -> Iterator[Compound]:
    """Inner ones first."""
    for monomial, _ in index.ordered_terms if isinstance(index, SymbolicDim) else ():
        for atom in monomial:
            if isinstance(atom, Compound):
                for arg in atom.args:
                    yield from compounds_in(arg)
                yield atom


def moves_together(index: Dim, outer: Symbol, inner: Symbol, extent: Dim) -> bool:
    """Whether `index` depends on two variables only through `outer * extent + inner`."""

    def linear_part_does(dim: Dim) -> bool:
        strides: dict[Symbol, dims.Terms] = {outer: {}, inner: {}}
        for monomial, coefficient in dims.terms_of(dim).items():
            direct = [atom for atom in monomial if atom in strides]
            others = tuple(atom for atom in monomial if atom not in strides)
            if direct:
                if len(direct) > 1 or any({outer, inner} & atom.symbols for atom in others):
                    return False
                assert isinstance(direct[0], Symbol)
                strides[direct[0]][others] = coefficient
        return dims.from_terms(strides[outer]) == dims.from_terms(strides[inner]) * extent

    parts = [index, *(arg for atom in compounds_in(index) for arg in atom.args)]
    return all(map(linear_part_does, parts))
