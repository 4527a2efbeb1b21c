"""Emits expressions and indices as LLVM IR, on scalars or on the lanes of one loop variable.

Each value is computed in the outermost block where all its variables are bound. That one rule
hoists invariants, and it computes a row's sum once for the row. A backend supplies loads and
reductions.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Expr, Subroutine
from tf2hlo.xla.codegen.indices import Computed, Variable, compounds_in, stride_of, variables_of
from tf2hlo.xla.codegen.llvm import Function, Module, Value, literal, type_name, vector_literal
from tf2hlo.xla.codegen.operations import emit_operation
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Atom, Compound, Dim, Symbol, SymbolicDim
from tf2hlo.xla.ir.dtypes import DType

T = TypeVar("T")
_MOST_CHAINED_TERMS = 48
# The arguments that are computed before these ops are. The others may never be needed.
_EAGER_ARGUMENTS = {
    "rarely": slice(0, 3, 2),
    **dict.fromkeys(["half_to_float", "float_to_half", "float_to_bfloat"], slice(1)),
    "interleave": slice(1, None),
    **dict.fromkeys(["reduce", "load", "index"], slice(0)),
}


@dataclass
class Lanes:
    """The variable stands for `count` consecutive values, of which those in `mask` exist."""

    variable: Variable
    count: int
    mask: Value | None = None
    active: int | None = None  # How many exist, if that is known.
    assumed: frozenset[Dim] = frozenset()  # Constraints that hold in all lanes.


class Emitter:
    """On its own, it takes expressions that touch no array."""

    index_dtype = dtypes.S64  # Of loop variables and scalar indices.

    def __init__(self, function: Function, converts_halves: bool) -> None:
        self.f, self._converts_halves = function, converts_halves

    def size(self, symbol: Symbol) -> Value:
        raise NotImplementedError

    def load(self, x: Expr) -> Value:
        raise NotImplementedError

    def reduce(self, x: Expr) -> list[Value]:
        raise NotImplementedError

    # Blocks

    def bind(self, values: Mapping[Any, Value], lanes: Lanes | None = None) -> None:
        """Gives variables, or expressions that stand for state, their values in this block."""
        self.f.blocks[-1].known.update(values)
        if lanes:
            self.f.blocks[-1].known[Lanes] = lanes

    def find(self, key: Hashable, variables: frozenset[Symbol] = frozenset()) -> Any:
        """`variables` are those that it depends on, unless it is an expression."""
        for block in reversed(self.f.blocks):
            if key in (known := block.known):
                return known[key]
            if block.shadowed and block.shadowed & getattr(key, "variables", variables):
                break
        return None

    @property
    def lanes(self) -> Lanes | None:
        found: Lanes | None = self.find(Lanes)
        return found

    def _home(self, variables: frozenset[Symbol]) -> int:
        """The depth of the block that computes a value of these variables."""
        blocks = self.f.blocks
        home, held = len(blocks) - 1, dict[int, int]()
        while home:
            block = blocks[home]
            if block.is_hoist_barrier or not block.known.keys().isdisjoint(variables):
                break
            if block.holds_back is not None and block.holds_back not in held:
                held[block.holds_back] = home
            home -= 1
        return held.get(home, home)

    def once(self, key: Hashable, variables: frozenset[Symbol], compute: Callable[[], T]) -> T:
        found: T | None = self.find(key, variables)
        return self._at_home(key, variables, compute) if found is None else found

    def _at_home(self, key: Hashable, variables: frozenset[Symbol], compute: Callable[[], T]) -> T:
        blocks, home = self.f.blocks, self._home(variables)
        if home == len(blocks) - 1:
            found = blocks[home].known[key] = compute()
        else:
            with self.f.outside(home):
                found = blocks[home].known[key] = compute()
        return found

    # Expressions

    def value(self, root: Expr) -> Any:
        find = self.find
        if (found := find(root)) is not None:
            return found
        stack = [root]
        while stack:
            x = stack[-1]
            if find(x) is not None:
                stack.pop()
            elif not self.is_leaf(x) and (
                missing := [a for a in self._eager(x) if find(a) is None]
            ):
                stack += reversed(missing)
            else:
                self._at_home(stack.pop(), x.variables, functools.partial(self.compute, x))
        return find(root)

    def is_leaf(self, x: Expr) -> bool:
        """Whether `compute` gets it without its arguments."""
        return False

    def is_ready(self, x: Expr) -> bool:
        return self.find(x) is not None

    def _eager(self, x: Expr) -> tuple[Expr, ...]:
        return x.args[_EAGER_ARGUMENTS[x.op]] if x.op in _EAGER_ARGUMENTS else x.args

    def spread(self, x: Expr, lanes: int) -> Value:
        value: Value = self.value(x)
        if value.lanes == lanes:
            return value
        return self.once((x, lanes), x.variables, lambda: self.f.splat(value, lanes))

    def compute(self, x: Expr) -> Any:
        match x.op:
            case "const":
                return _literal_of(x.data, x.dtype)
            case "given":
                return x.data
            case "load":
                return self.load(x)
            case "index":
                return self.f.int_cast(self.index(x.data, x.dtype), x.dtype)
            case "holds":
                return self.holds(x.data) or literal(True, dtypes.PRED)
            case "reduce":
                return self._reduce_afresh(x)
            case "result":
                return self.value(x.args[0])[x.data]
            case "rarely":
                return self._rarely(x)
            case "repeat":
                return self._repeat(x)
            case "call":
                lanes = max(self.value(argument).lanes for argument in x.args)
                return self._call(x.data, [self.spread(argument, lanes) for argument in x.args])
            case "interleave":
                return self._interleave(x)
            case "half_to_float" | "float_to_half" if not self._converts_halves:
                return self.value(x.args[1])
            case "float_to_bfloat":
                return self.value(x.args[1])
        arguments = self._eager(x)
        values = [self.value(argument) for argument in arguments]
        if (lanes := max([value.lanes for value in values])) > 1:
            values = [self.spread(argument, lanes) for argument in arguments]
        return emit_operation(self.f, x, values)

    def _reduce_afresh(self, x: Expr) -> list[Value]:
        """A reduction shares its variables with loops over the same row. If a schedule has put it
        inside one of those, it must not see what that loop has computed."""
        bound = frozenset(v for v in x.data.variables if self.find(v) is not None)
        if not bound:
            return self.reduce(x)
        with self.f.block() as block:
            block.shadowed = bound
            if self.lanes and self.lanes.variable in bound:
                block.known[Lanes] = None
            return self.reduce(x)

    def apply(self, build: Callable[..., Expr], *values: Value) -> Value:
        """An expression of values that exist already."""
        given = [expr.node("state", v.dtype, (), (build, i)) for i, v in enumerate(values)]
        with self.f.block() as block:
            block.is_hoist_barrier = True
            block.known.update(zip(given, values, strict=True))
            result: Value = self.value(build(*given))
        return result

    def _call(self, callee: Subroutine, arguments: Sequence[Value]) -> list[Value]:
        f, counts = self.f, tuple(argument.lanes for argument in arguments)
        lanes, outputs = max(counts), callee.results
        result_type = f"{{{', '.join(type_name(y.dtype, lanes) for y in outputs)}}}"

        def define(module: Module) -> str:
            g = Function(module, [y.dtype for y in callee.parameters], result_type)
            g.parameters = [x._replace(lanes=n) for x, n in zip(g.parameters, counts, strict=True)]
            inner, results = Emitter(g, self._converts_halves), "poison"
            inner.bind(dict(zip(callee.parameters, g.parameters, strict=True)))
            for place, y in enumerate(outputs):
                text = f"insertvalue {result_type} {results}, {inner.spread(y, lanes)}, {place}"
                results = g.value(text, y.dtype).text
            g.line(f"ret {result_type} {results}")
            return module.define(g, callee.name, "internal")

        name, listed = f.module.shared((callee, counts), define), ", ".join(map(str, arguments))
        results = f.value(f"call {result_type} @{name}({listed})", dtypes.PRED).text
        return [
            f.value(f"extractvalue {result_type} {results}, {place}", y.dtype, lanes)
            for place, y in enumerate(outputs)
        ]

    def _interleave(self, x: Expr) -> Value:
        """Lanes that take whole calls in order need only so many. Otherwise each makes its own."""
        f, lanes, index, ways = self.f, self.lanes, x.args[0].data, len(x.data.results)
        arguments, shift = [self.value(argument) for argument in x.args[1:]], ways.bit_length() - 1
        if lanes and lanes.count >= ways and self._takes_whole_groups(index, ways, lanes):
            count = lanes.count // ways
            first = f.int_cast(f.binary("ashr", self.first_index(index), shift), dtypes.S64)
            steps = vector_literal(range(count), first.dtype) if count > 1 else 0
            return f.interleaved(self._call(x.data, [f.add(first, steps), *arguments]))
        position = self.value(x.args[0])
        result, *others = self._call(x.data, [f.binary("ashr", position, shift), *arguments])
        way = f.binary("and", position, ways - 1)
        for number, other in enumerate(others, 1):
            result = f.select(f.compare("eq", way, number), other, result)
        return result

    def _takes_whole_groups(self, index: Dim, size: int, lanes: Lanes) -> bool:
        """A vector starts at a multiple of its length."""
        zero = literal(0, self.index_dtype)
        at_zero = (v for v in variables_of(index) if v is lanes.variable or self.find(v) == zero)
        start = dims.substitute(index, dict.fromkeys(at_zero, 0))
        return stride_of(index, lanes.variable) == 1 and start % size == 0

    def _rarely(self, x: Expr) -> Value:
        lanes, f = self.lanes, self.f
        varies = lanes is not None and lanes.variable in x.variables
        width = max(self.value(x.args[0]).lanes, self.value(x.args[2]).lanes)
        width = lanes.count if lanes and varies else width
        condition, usual = self.spread(x.args[0], width), self.spread(x.args[2], width)
        result, home = f.slot(usual), len(f.blocks) - 1
        wanted = f.all_of([condition, lanes.mask if lanes and varies else None])
        with f.when(f.any_lane(wanted or condition)):
            outer = f.blocks[home].holds_back
            f.blocks[-1].holds_back = home if outer is None else outer
            result.set(f.select(condition, self.value(x.args[1]), usual))
        return result.get()

    def _repeat(self, x: Expr) -> list[Value]:
        f, (state, unfinished, steps) = self.f, x.data
        values = [self.value(argument) for argument in x.args]
        lanes = max(value.lanes for value in values)
        slots = [f.slot(f.splat(value, lanes)) for value in values[: len(state)]]
        with f.forever() as end:
            current = [slot.get() for slot in slots]
            f.blocks[-1].is_hoist_barrier = True
            f.blocks[-1].known.update(zip(state, current, strict=True))
            busy = self.value(unfinished)
            f.branch_unless(f.any_lane(busy), end)
            for slot, old, step in zip(slots, current, steps, strict=True):
                slot.set(f.select(busy, self.value(step), old))
        return [slot.get() for slot in slots]

    # Indices

    def holds(self, guard: Iterable[Dim]) -> Value | None:
        """None where it is known to hold."""
        assumed = self.lanes.assumed if self.lanes else frozenset()

        def test(constraint: Dim) -> Value:
            return self.once(
                ("holds", constraint),
                variables_of(constraint),
                lambda: self.f.compare("sge", self.index(constraint), 0),
            )

        return self.f.all_of(test(constraint) for constraint in guard if constraint not in assumed)

    def index(self, dim: Dim, wanted: DType | None = None) -> Value:
        """A vector if it depends on the lanes. That is s32 where it is sure to fit."""
        lanes = self.lanes
        if lanes is None or lanes.variable not in variables_of(dim):
            return self.first_index(dim)
        inner = [arg for atom in compounds_in(dim) for arg in atom.args]
        narrow = all(map(access.fits_32_bits, inner if wanted == dtypes.S32 else [dim, *inner]))
        return self._lane_index(dim, dtypes.S32 if narrow else dtypes.S64, lanes)

    def first_index(self, dim: Dim) -> Value:
        """Its value in the first lane."""
        if not isinstance(dim, SymbolicDim):
            return literal(dim, self.index_dtype)
        return self.once(dim, variables_of(dim), lambda: self._scalar_sum(dim))

    def _scalar_sum(self, dim: SymbolicDim) -> Value:
        f = self.f
        if constant := dim.terms.get((), 0):  # Last, so that it folds into an address.
            return f.add(self.first_index(dim - constant), constant)
        if len(dim.terms) > _MOST_CHAINED_TERMS:  # Halves keep the recursion shallow.
            half = SymbolicDim(dict(dim.ordered_terms[: len(dim.terms) // 2]))
            return f.add(self.first_index(half), self.first_index(dim - half))
        if len(dim.terms) > 1:
            homes = [self._home(_variables(monomial)) for monomial, _ in dim.ordered_terms]
            last = SymbolicDim(dict([dim.ordered_terms[homes.index(max(homes))]]))
            return f.add(self.first_index(dim - last), self.first_index(last))
        ((monomial, coefficient),) = dim.terms.items()
        last_atom = max(monomial, key=lambda atom: self._home(_variables([atom])))
        others = list(monomial)
        others.remove(last_atom)
        factor = dims.from_terms({tuple(others): coefficient})
        if factor == 1:
            return self._atom(last_atom, self.first_index)
        return f.binary(
            "mul", self.first_index(SymbolicDim({(last_atom,): 1})), self.first_index(factor)
        )

    def _lane_index(self, dim: Dim, dtype: DType, lanes: Lanes) -> Value:
        f = self.f

        def of_atom(atom: Atom) -> Value:
            if atom is lanes.variable:
                first = f.int_cast(self.find(atom), dtype)
                return f.add(first, vector_literal(range(lanes.count), dtype))
            if lanes.variable not in _variables([atom]):
                return f.int_cast(self.first_index(SymbolicDim({(atom,): 1})), dtype)
            return f.int_cast(self._atom(atom, lambda d: self._lane_index(d, dtype, lanes)), dtype)

        def compute() -> Value:
            terms = dim.ordered_terms if isinstance(dim, SymbolicDim) else []
            varying = {m: c for m, c in terms if lanes.variable in _variables(m)}
            rest = dim - dims.from_terms(varying)
            total = (
                literal(rest, dtype)
                if isinstance(rest, int)
                else f.int_cast(self.first_index(rest), dtype)
            )
            for monomial, coefficient in varying.items():
                factors = list(map(of_atom, monomial))
                if coefficient != 1:
                    factors.append(literal(coefficient, dtype))
                total = f.add(total, functools.reduce(lambda a, b: f.binary("mul", a, b), factors))
            return total

        return (
            compute()
            if isinstance(dim, int)
            else self.once((dim, dtype), variables_of(dim), compute)
        )

    def _atom(self, atom: Atom, index: Callable[[Dim], Value]) -> Value:
        f = self.f
        if isinstance(atom, Computed):
            return f.int_cast(self.value(atom.value), self.index_dtype)
        if isinstance(atom, Symbol):
            return self.find(atom) or self.size(atom)
        assert isinstance(atom, Compound)
        values = [index(arg) for arg in atom.args]
        if atom.function == "floordiv":
            return self._floordiv(atom, *values)
        if atom.function == "broadcast":
            return functools.reduce(lambda a, b: f.select(f.compare("eq", a, 1), b, a), values)
        return functools.reduce(lambda a, b: f.intrinsic(f"s{atom.function}", a, b), values)

    def _floordiv(self, atom: Compound, a: Value, b: Value) -> Value:
        f, (numerator, denominator) = self.f, atom.args
        if isinstance(denominator, int) and denominator.bit_count() == 1:
            return f.binary("ashr", a, denominator.bit_length() - 1)
        if not dims.at_least(denominator, 0):
            negative = f.compare("slt", b, 0)
            a, b = (f.select(negative, f.binary("sub", 0, x), x) for x in (a, b))
        if not dims.at_least(denominator, 1):
            b = f.intrinsic("umax", b, 1)
        if dims.at_least(numerator, 0) and dims.at_least(denominator, 0):
            return f.binary("udiv", a, b)
        sign = f.binary("ashr", a, 8 * a.dtype.itemsize - 1)  # floor(a / b) is ~(~a / b) below 0.
        return f.binary("xor", f.binary("udiv", f.binary("xor", a, sign), b), sign)


@functools.lru_cache(4096)
def _literal_of(data: bytes, dtype: DType) -> Value:
    return literal(np.frombuffer(data, dtype)[0], dtype)


def _variables(atoms: Iterable[Atom]) -> frozenset[Symbol]:
    return variables_of(*(symbol.dim for atom in atoms for symbol in atom.symbols))
