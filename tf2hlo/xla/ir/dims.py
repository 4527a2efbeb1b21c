"""Sizes as values: integers, or canonical polynomials over symbols.

`a == b` means "provably equal". `at_least` and `compare` answer from bounds. Division rounds
down, and dividing by zero gives some integer and never an error.
"""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

from tf2hlo.xla.ir.caching import cached
from tf2hlo.xla.ir.limits import MAX_SIZE_LENGTH, require_within

Bound: TypeAlias = int | float  # A float is always an infinity.
_MOST_EXPANDED_TERMS = 256
_MOST_EFFORT = 100  # Terms that a proof may look at.
NO_SYMBOLS: frozenset[Symbol] = frozenset()
_INT = frozenset([int])
_serials = itertools.count()


class Atom:
    """A factor that a polynomial cannot look inside."""

    key: tuple[Any, ...]
    lower: Bound
    upper: Bound
    symbols: frozenset[Symbol]
    length, depth = 1, 0


class Symbol(Atom):
    """An integer that is known only at run time. It lies within its bounds, and below `limit`."""

    def __init__(
        self, name: str = "n", lower: Bound = 0, upper: Bound = math.inf, limit: Dim | None = None
    ) -> None:
        self.name, self.lower, self.upper, self.limit = name, lower, upper, limit
        self.key = (0, next(_serials))
        self.symbols = frozenset([self])
        self.dim = SymbolicDim({(self,): 1})

    def fresh(self) -> Symbol:
        return Symbol(self.name, self.lower, self.upper)

    def __repr__(self) -> str:
        return self.name


class Compound(Atom):
    """`floordiv`, `min`, `max` or `broadcast` of other sizes."""

    def __init__(self, function: str, args: tuple[Dim, ...], lower: Bound, upper: Bound) -> None:
        self.function, self.args, self.lower, self.upper = function, args, lower, upper
        self.key = (1, function, *map(_key, args))
        self.symbols = frozenset().union(*map(symbols_of, args))
        self.length, self.depth = 1 + sum(map(length_of, args)), 1 + max(map(depth_of, args))
        self._hash = hash((function, args))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Compound)
            and (self._hash, self.function, self.args) == (other._hash, other.function, other.args)
        )


Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = dict[Monomial, int]


class SymbolicDim:
    """A sum of products of atoms. Arithmetic that leaves no atom gives a plain `int`."""

    __array_ufunc__ = None  # NumPy's integers defer to the reflected operators.

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    @cached
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    @cached
    def ordered_terms(self) -> list[tuple[Monomial, int]]:
        """In an order that does not depend on hashing, with the constant last."""
        return sorted(self.terms.items(), key=lambda t: (not t[0], [a.key for a in t[0]]))

    @cached
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*(atom.symbols for monomial in self.terms for atom in monomial))

    @cached
    def length(self) -> int:
        """About how many numbers and names it takes to write it out."""
        return len(self.terms) + sum(atom.length for monomial in self.terms for atom in monomial)

    @cached
    def bounds(self) -> tuple[Bound, Bound]:
        lower: Bound = 0
        upper: Bound = 0
        for monomial, coefficient in self.terms.items():
            ends: list[Bound] = [coefficient]
            for atom in monomial:
                products = [a * b if a and b else 0 for a in ends for b in (atom.lower, atom.upper)]
                ends = [min(products), max(products)]
            lower, upper = lower + ends[0], upper + ends[-1]
        return lower, upper

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SymbolicDim) and self.terms == other.terms

    def __bool__(self) -> bool:
        raise TypeError(f"the size {self} is known only at run time")

    def _plus(self, other: Dim, sign: int) -> Dim:
        if isinstance(other, SymbolicDim):
            added = other.terms
        elif not _is_dim(other):
            return NotImplemented
        elif other:
            added = {(): int(other)}
        else:
            return self
        terms = self.terms.copy()
        for monomial, coefficient in added.items():
            if total := terms.get(monomial, 0) + sign * coefficient:
                terms[monomial] = total
            else:
                del terms[monomial]
        return SymbolicDim(terms) if any(terms) else terms.get((), 0)

    def __add__(self, other: Dim) -> Dim:
        return self._plus(other, 1)

    def __sub__(self, other: Dim) -> Dim:
        return self._plus(other, -1)

    def __mul__(self, other: Dim) -> Dim:
        if not isinstance(other, SymbolicDim):
            if not _is_dim(other):
                return NotImplemented
            if (factor := int(other)) in (0, 1):
                return self if factor else 0
            return SymbolicDim({monomial: c * factor for monomial, c in self.terms.items()})
        require_length(self.length * len(other.terms) + other.length * len(self.terms))
        terms: Terms = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = tuple(sorted(left + right, key=lambda x: x.key)) if right else left
                terms[monomial] = terms.get(monomial, 0) + a * b
        return from_terms(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __rsub__(self, other: int) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other) if _is_dim(other) else NotImplemented

    def __rfloordiv__(self, other: int) -> Dim:
        return floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - other * floordiv(self, other) if _is_dim(other) else NotImplemented

    def __rmod__(self, other: int) -> Dim:
        return other - self * floordiv(other, self)

    def __repr__(self) -> str:
        return to_text(self, repr)


Dim: TypeAlias = int | SymbolicDim


def _is_dim(value: object) -> bool:
    return isinstance(value, SymbolicDim) or hasattr(value, "__index__")


def _key(dim: Dim) -> tuple[Any, ...]:
    if isinstance(dim, int):
        return (1, dim)
    return (0, *((tuple(a.key for a in m), c) for m, c in dim.ordered_terms))


def terms_of(dim: Dim) -> Terms:
    return dim.terms if isinstance(dim, SymbolicDim) else {(): int(dim)}


def from_terms(terms: Terms) -> Dim:
    terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return SymbolicDim(terms) if any(terms) else terms.get((), 0)


def new_size(name: str = "n", lower: Bound = 0, upper: Bound = math.inf) -> SymbolicDim:
    return Symbol(name, lower, upper).dim


def as_atom(dim: Dim) -> Atom | None:
    if isinstance(dim, SymbolicDim) and len(dim.terms) == 1:
        ((monomial, coefficient),) = dim.terms.items()
        if coefficient == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def as_symbol(dim: Dim) -> Symbol | None:
    atom = as_atom(dim)
    return atom if isinstance(atom, Symbol) else None


def symbols_of(dim: Dim) -> frozenset[Symbol]:
    return dim.symbols if isinstance(dim, SymbolicDim) else NO_SYMBOLS


def length_of(dim: Dim) -> int:
    return dim.length if isinstance(dim, SymbolicDim) else 1


def depth_of(dim: Dim) -> int:
    return max((atom.depth for monomial in terms_of(dim) for atom in monomial), default=0)


def require_length(length: int) -> None:
    require_within(MAX_SIZE_LENGTH, length, "the expression for a size has {} parts")


def bounds(dim: Dim) -> tuple[Bound, Bound]:
    return dim.bounds if isinstance(dim, SymbolicDim) else (dim, dim)


def at_least(a: Dim, b: Dim) -> bool:
    """Whether `a >= b` can be proved."""
    if type(a) is int and type(b) is int:
        return a >= b
    gap = a if b == 0 else a - b
    lower, upper = bounds(gap)
    return lower >= 0 or (upper >= 0 and _never_negative(gap))


@functools.lru_cache(4096)
def _never_negative(dim: SymbolicDim) -> bool:
    """Bounds forget that a symbol occurs twice, so this replaces atoms by what limits them."""
    pending, effort = collections.deque([dim]), 0
    while pending:
        for smaller in _lower_estimates(pending.popleft()):
            lower, upper = bounds(smaller)
            effort += len(terms_of(smaller))
            if lower >= 0 or effort > _MOST_EFFORT:
                return lower >= 0
            if upper >= 0 and isinstance(smaller, SymbolicDim):
                pending.append(smaller)
    return False


def _lower_estimates(dim: SymbolicDim) -> Iterator[Dim]:
    for monomial, coefficient in dim.ordered_terms:
        for place, atom in enumerate(monomial):
            others = monomial[:place] + monomial[place + 1 :]
            if all(other.lower >= 0 for other in others):
                for limit in _limits(atom, from_below=coefficient > 0):
                    rest = dim - SymbolicDim({monomial: coefficient})
                    yield rest + from_terms({others: coefficient}) * limit


def _limits(atom: Atom, from_below: bool) -> tuple[Dim, ...]:
    if isinstance(atom, Symbol):
        return () if from_below or atom.limit is None else (atom.limit - 1,)
    assert isinstance(atom, Compound)
    return atom.args if atom.function == ("max" if from_below else "min") else ()


def compare(a: Dim, b: Dim) -> bool | None:
    """Whether two sizes are equal: yes, no, or None where only the run can tell."""
    if a == b:
        return True
    lower, upper = bounds(a - b)
    return False if lower > 0 or upper < 0 else None


def factors(dims: Sequence[Dim]) -> Sequence[Dim]:
    """Many sums become atoms, `max(sum)`. Multiplied out, `n` of them would have `2**n` terms."""
    if _are_ints(dims) or math.prod(len(terms_of(x)) for x in dims) <= _MOST_EXPANDED_TERMS:
        return dims
    return [_compound("max", [x]) if len(terms_of(x)) > 1 else x for x in dims]


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(factors(tuple(dims)))


def total(dims: Iterable[Dim]) -> Dim:
    return sum(dims)


def _compound(function: str, args: Sequence[Dim]) -> Dim:
    lower, upper = _compound_bounds(function, args)
    if lower == upper:
        return int(lower)
    return SymbolicDim({(Compound(function, tuple(args), lower, upper),): 1})


def _compound_bounds(function: str, args: Sequence[Dim]) -> tuple[Bound, Bound]:
    lowers, uppers = zip(*map(bounds, args), strict=True)
    if function != "floordiv":
        lower = max(lowers) if function == "max" else min(lowers)
        return lower, min(uppers) if function == "min" else max(uppers)
    if isinstance(divisor := args[1], int):
        lower, upper = (end // divisor if isinstance(end, int) else end for end in bounds(args[0]))
        return lower, upper
    largest = max(-lowers[0], uppers[0])
    return 0 if min(lowers) >= 0 else -largest, largest


def unsimplified(function: str, args: Sequence[Dim]) -> Dim:
    """One of `FUNCTIONS` as it was once simplified. Simplifying again might give another form."""
    is_unusual = function == "floordiv" and isinstance(args[1], int) and args[1] < 2
    if is_unusual or not any(map(symbols_of, args)):
        return FUNCTIONS[function](*args)
    return _compound(function, args if function == "floordiv" else sorted(args, key=_key))


def floordiv(a: Dim, b: Dim) -> Dim:
    if b == 0 or a == 0:
        return 0
    if not isinstance(a, SymbolicDim) and not isinstance(b, SymbolicDim):
        return a // b
    if a == b:
        return 1
    if not isinstance(b, SymbolicDim):
        return _divide_by_constant(a, int(b)) if b > 0 else _divide_by_constant(-a, -int(b))
    quotient, rest = _split_multiples(a, b)
    if rest == 0 or (at_least(rest, 0) and at_least(b - 1, rest)):
        return quotient
    return quotient + _compound("floordiv", (rest, b))


def _split_multiples(a: Dim, b: SymbolicDim) -> tuple[Dim, Dim]:
    """`a` as `quotient * b + rest`."""
    leading, scale = max(b.ordered_terms, key=lambda term: len(term[0]))
    terms: Terms = {}
    for monomial, coefficient in terms_of(a).items():
        remaining = list(monomial)
        for atom in leading:
            if atom in remaining:
                remaining.remove(atom)
        if len(remaining) + len(leading) == len(monomial) and coefficient % scale == 0:
            terms[tuple(remaining)] = coefficient // scale
    quotient = from_terms(terms)
    rest = a - quotient * b
    return (quotient, rest) if rest == 0 or len(terms_of(rest)) < len(terms_of(a)) else (0, a)


def _divide_by_constant(a: Dim, b: int) -> Dim:
    terms = terms_of(a)
    whole = {m: c // b for m, c in terms.items() if c % b == 0 or not m}
    quotient = from_terms(whole)
    rest = a - quotient * b
    if isinstance(rest, int):
        return quotient
    common = math.gcd(b, *(c for m, c in rest.terms.items() if m))
    if common > 1:
        reduced = from_terms({m: c // common for m, c in rest.terms.items()})
        return quotient + _divide_by_constant(reduced, b // common)
    offset = rest.terms.get((), 0)
    inner = as_atom(rest - offset)
    if isinstance(inner, Compound) and inner.function == "floordiv":
        numerator, denominator = inner.args
        if isinstance(denominator, int):
            return quotient + floordiv(numerator + offset * denominator, denominator * b)
    return quotient + _compound("floordiv", (rest, b))


def ceildiv(a: Dim, b: Dim) -> Dim:
    """For a positive `b`."""
    return floordiv(a + b - 1, b)


def _flatten(function: str, dims: Iterable[Dim]) -> list[Dim]:
    found: dict[Dim, None] = {}
    for dim in dims:
        atom = as_atom(dim)
        nested = isinstance(atom, Compound) and atom.function == function
        args = atom.args if isinstance(atom, Compound) and nested else (dim,)
        found.update((arg if isinstance(arg, SymbolicDim) else int(arg), None) for arg in args)
    return sorted(found, key=_key)


def _extreme(function: str, dims: Iterable[Dim], beats: Callable[[Dim, Dim], bool]) -> Dim:
    kept: list[Dim] = []
    for dim in _flatten(function, dims):
        if not any(beats(other, dim) for other in kept):
            kept = [other for other in kept if not beats(dim, other)] + [dim]
    return kept[0] if len(kept) == 1 else _compound(function, kept)


def _are_ints(dims: Iterable[Any]) -> TypeGuard[Iterable[int]]:
    return _INT.issuperset(map(type, dims))


def maximum(*dims: Dim) -> Dim:
    if _are_ints(dims):
        return max(dims)
    return _extreme("max", dims, at_least)


def minimum(*dims: Dim) -> Dim:
    if _are_ints(dims):
        return min(dims)
    return _extreme("min", dims, lambda a, b: at_least(b, a))


def clamp(lower: Dim, dim: Dim, upper: Dim) -> Dim:
    return minimum(maximum(dim, lower), upper)


def broadcast(*dims: Dim) -> Dim:
    """What these sizes broadcast to, given that they do: any one that is not 1."""
    if _are_ints(dims):
        return max(set(dims) - {1}, default=1)
    kept = [dim for dim in _flatten("broadcast", dims) if dim != 1]
    never_one = [dim for dim in kept if compare(dim, 1) is False]
    if never_one or len(kept) < 2:
        return (never_one or kept or [1])[-1]
    return _compound("broadcast", kept)


def equality(a: Dim, b: Dim) -> Dim:
    """A constraint: it is at least zero exactly when the sizes are equal.

    Conditions on sizes are constraints. `minimum` of constraints is "and", `maximum` is "or".
    """
    return 0 if a == b else minimum(a - b, b - a)


FUNCTIONS: dict[str, Callable[..., Dim]] = {
    "floordiv": floordiv,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
}


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    """Replaces symbols. With an integer for every symbol, this evaluates."""
    atoms: dict[Atom, Dim] = {}

    def of_atom(atom: Atom) -> Dim:
        if atom not in atoms:
            if not any(symbol in values for symbol in atom.symbols):
                atoms[atom] = SymbolicDim({(atom,): 1})
            elif isinstance(atom, Compound):
                atoms[atom] = FUNCTIONS[atom.function](*map(of_dim, atom.args))
            else:
                assert isinstance(atom, Symbol)
                atoms[atom] = values[atom]
        return atoms[atom]

    def of_dim(dim: Dim) -> Dim:
        if not isinstance(dim, SymbolicDim):
            return dim
        return total(c * product(map(of_atom, m)) for m, c in dim.terms.items())

    return of_dim(dim) if any(symbol in values for symbol in symbols_of(dim)) else dim


def to_text(dim: Dim, name_of: Callable[[Symbol], str]) -> str:
    """For example `2*n*m+floordiv(k+1,2)-3`."""
    if isinstance(dim, int):
        return str(dim)

    def of_atom(atom: Atom) -> str:
        if isinstance(atom, Compound):
            return f"{atom.function}({','.join(to_text(arg, name_of) for arg in atom.args)})"
        assert isinstance(atom, Symbol)
        return name_of(atom)

    text = ""
    for monomial, coefficient in dim.ordered_terms:
        factors = [of_atom(atom) for atom in monomial]
        if abs(coefficient) != 1 or not monomial:
            factors.insert(0, str(abs(coefficient)))
        text += ("-" if coefficient < 0 else "+") + "*".join(factors)
    return text.removeprefix("+")
