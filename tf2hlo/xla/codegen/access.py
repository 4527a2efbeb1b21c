"""The expressions that touch memory, indices or whole loops, and the nests that hold them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from tf2hlo.xla.codegen import elementwise
from tf2hlo.xla.codegen.elementwise.expr import (
    Element,
    Expr,
    Subroutine,
    call,
    const,
    node,
    post_order,
)
from tf2hlo.xla.codegen.indices import Index, Variable, computed_in, ravel, variables_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.shape import Shape

Guard: TypeAlias = tuple[Dim, ...]  # It holds where every constraint is at least zero.


class Address(NamedTuple):
    """Where the guard fails, a load gives zero and a store does nothing."""

    buffer: int
    offset: Dim
    guard: Guard = ()


class Reduction(NamedTuple):
    """The data of a `reduce` expression, whose arguments are the initial values, then the steps.

    With an associative `op`, there is one of each, and the step is the element to combine. `dot`
    is a sum whose step is a product that need not be rounded. Without an `op`, the steps are the
    next values of the `state` expressions.
    """

    variables: tuple[Variable, ...]
    op: str | None
    state: tuple[Expr, ...] = ()


class Store(NamedTuple):
    address: Address
    value: Expr


@dataclass
class Nest:
    """Loops, outermost first, around stores that all see memory as it was before any of them."""

    variables: list[Variable]
    stores: list[Store]
    serial: frozenset[Variable] = field(default_factory=frozenset)  # Their order matters.

    def roots(self) -> list[Expr]:
        """Every expression that the stores need."""
        found = [store.value for store in self.stores]
        for address, _ in self.stores:
            found += computed_in(address.offset, *address.guard)
        return found

    def indices(self) -> list[Dim]:
        stored = [dim for address, _ in self.stores for dim in (address.offset, *address.guard)]
        return list(dict.fromkeys([*stored, *indices_in(post_order(self.roots()))]))


def part_count(dtype: DType) -> int:
    return 2 if dtypes.is_complex(dtype) else 1


def open_constraints(constraints: Iterable[Dim]) -> Guard:
    """Those that might fail."""
    return tuple(
        constraint for constraint in dict.fromkeys(constraints) if not dims.at_least(constraint, 0)
    )


def inside(position: Dim, size: Dim) -> Guard:
    return open_constraints([position, size - 1 - position])


def addresses(buffer: int, shape: Shape, index: Index, guard: Guard = ()) -> list[Address]:
    """One for each part of an element."""
    offset, parts = ravel(index, shape.dims), part_count(shape.dtype)
    return [Address(buffer, offset * parts + part, guard) for part in range(parts)]


def load(buffer: int, shape: Shape, index: Index, guard: Guard = ()) -> Element:
    if guard and not any(map(inside, index, shape.dims)):
        guard = ()
    dtype = elementwise.part_dtype(shape.dtype)
    return tuple(load_from(address, dtype) for address in addresses(buffer, shape, index, guard))


def load_from(address: Address, dtype: DType) -> Expr:
    return _leaf("load", dtype, address, address.offset, *address.guard)


def reloaded(loaded: Element, variables: Iterable[Variable]) -> Element:
    """The same loads, made again on each trip of these loops, which may have stored there."""
    trips = tuple(index_value(v.dim, dtypes.S64)[0] for v in sorted(variables, key=lambda v: v.key))
    return tuple(
        node("load", x.dtype, x.args + trips, x.data, x.variables.union(variables)) for x in loaded
    )


def stores(
    buffer: int, shape: Shape, index: Index, value: Element, guard: Guard = ()
) -> list[Store]:
    return list(map(Store, addresses(buffer, shape, index, guard), value))


def index_value(index: Dim, dtype: DType) -> Element:
    """An index as a number of any type."""
    wide = dtypes.S32 if fits_32_bits(index) or dtype == dtypes.S32 else dtypes.S64
    if isinstance(index, int):
        return elementwise.convert((const(index, dtypes.S64),), dtypes.S64, dtype)
    return elementwise.convert((_leaf("index", wide, index, index),), wide, dtype)


def interleave(callee: Subroutine, index: Dim, arguments: Sequence[Expr]) -> Expr:
    """An element of the results of `callee(0, *arguments)`, `callee(1, *arguments)` and so on.

    Their count is a power of two, and they have one type.
    """
    number, place = index // len(callee.results), index % len(callee.results)
    if isinstance(place, int):
        return call(callee, [*index_value(number, dtypes.S64), *arguments])[place]
    position = _leaf("index", dtypes.S64, index, index)
    return node("interleave", callee.results[0].dtype, (position, *arguments), callee)


def fits_32_bits(index: Dim) -> bool:
    lower, upper = dims.bounds(index)
    return lower > -(2**30) and upper < 2**30


def holds(guard: Guard) -> Expr:
    if any(dims.bounds(constraint)[1] < 0 for constraint in guard):
        return const(False, dtypes.PRED)
    return _leaf("holds", dtypes.PRED, guard, *guard) if guard else const(True, dtypes.PRED)


def _leaf(op: str, dtype: DType, data: Address | Dim | Guard, *indices: Dim) -> Expr:
    return node(op, dtype, computed_in(*indices), data, variables_of(*indices))


def reduce(data: Reduction, inits: Iterable[Expr], steps: Iterable[Expr]) -> list[Expr]:
    inits = tuple(inits)
    args = (*inits, *steps)
    free = variables_of(*(v.extent for v in data.variables)).union(*(x.variables for x in args))
    loop = node("reduce", dtypes.PRED, args, data, free.difference(data.variables))
    return [node("result", init.dtype, (loop,), place) for place, init in enumerate(inits)]


def guard_of(x: Expr) -> Guard:
    return x.data.guard if x.op == "load" else x.data if x.op == "holds" else ()


def indices_in(expressions: Iterable[Expr]) -> Iterator[Dim]:
    for x in expressions:
        if x.data is None:
            continue
        yield from guard_of(x)
        if x.op == "load":
            yield x.data.offset
        elif x.op == "index":
            yield x.data
        elif x.op == "reduce":
            yield from (variable.extent for variable in x.data.variables)
