"""Runs of the depth in which scales and zero points stay the same, and so stay in registers.

Their index may come from data, as Keras's does, so each task looks where it changes.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.bit_fields import SMALL_BOUND, is_small_integer
from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import Computed, Variable, variables_of
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.codegen.loop_analysis import Loop
from tf2hlo.xla.cpu.gemm.callbacks import Callback, Scratch
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Atom, Compound, Dim
from tf2hlo.xla.ir.dtypes import F32, PRED, S32, S64


class Weights(NamedTuple):
    """With `scales`, each multiplies a run's sum of its factor's products, in place of each term.

    They are `SMALL_BOUND` times too large, so that they overflow wherever a weight would.
    """

    factors: list[Expr]
    scales: list[Expr]
    steady: list[Expr]  # The largest parts of both that do not change in a run.


class Runs:
    """`variable` counts the depth, in blocks of up to `most`. A run is a multiple of `unit`."""

    def __init__(
        self,
        factors: Sequence[Expr],
        variable: Variable,
        batch: Variable,
        unit: int,
        most: int,
        scratch: Scratch,
    ) -> None:
        self._factors, self._variable, self._batch, self._unit = factors, variable, batch, unit
        indices = access.indices_in(post_order(factors))
        atoms = (atom for i in indices for monomial in dims.terms_of(i) for atom in monomial)
        self._group_numbers = list(dict.fromkeys(map(_value_of, filter(self._is_group, atoms))))
        self.are_checked = bool(self._group_numbers)
        self._count = scratch.take(8 * self.are_checked)
        self._bounds = scratch.take(8 * (most // unit + 2) * self.are_checked)

    def _is_group(self, atom: Atom) -> bool:
        if _variables(atom) - {self._batch} != {self._variable}:
            return False
        if isinstance(atom, Compound) and atom.function == "floordiv":
            return atom.args[1] % self._unit == 0
        return isinstance(atom, Computed)

    def weights(self, in_runs: bool) -> Weights:
        """Outside runs, only what is the same in all the depth is steady."""
        fixed, factors = self._fixed(in_runs), list(self._factors)
        pairs = [_without_scale(x, fixed) for x in factors if in_runs]
        scales = [pair[1] * SMALL_BOUND for pair in pairs if pair] if all(pairs) else []
        if scales:
            factors = [pair[0] for pair in pairs if pair]
        changing = post_order(factors, fixed.__contains__)
        wanted = dict.fromkeys((*factors, *(y for x in changing for y in x.args)))
        return Weights(factors, scales, [x for x in wanted if x in fixed and x.variables] + scales)

    def _fixed(self, in_runs: bool) -> set[Expr]:
        def is_fixed(index: Dim) -> bool:
            atoms = (atom for monomial in dims.terms_of(index) for atom in monomial)
            moving = (atom for atom in atoms if self._variable in _variables(atom))
            return all(in_runs and self._is_group(atom) for atom in moving)

        found = set[Expr]()
        for x in post_order(self._factors):
            is_leaf = x.op in ("load", "index", "holds")
            if all(map(is_fixed, access.indices_in([x]))) if is_leaf else found.issuperset(x.args):
                found.add(x)
        return found

    def values(
        self, e: Callback, steady: Sequence[Expr], start: Value, lanes: int
    ) -> dict[Hashable, Value]:
        """What to bind for the run that has this start."""
        with e.f.block():
            e.bind({self._variable: start})
            found: dict[Hashable, Value] = {x: e.value(x) for x in steady}
            return found | {(x, lanes): e.spread(x, lanes) for x in steady}

    def find(self, e: Callback, part: tuple[Value, Value]) -> None:
        """Leaves their bounds in the scratch memory, and their count or 0 if they are irregular."""
        f, numbers = e.f, self._group_numbers
        count, is_regular = f.slot(literal(0)), f.slot(literal(True, PRED))
        latest = [f.slot(literal(0, x.dtype)) for x in numbers]

        def look() -> None:
            assert e.lanes
            is_new = f.compare("eq", count.get(), 0)
            for x, before in zip(numbers, latest, strict=True):
                values = e.spread(x, self._unit)
                first = f.shuffle(values, None, [0])
                differs = f.all_of([f.compare("ne", values, first), e.lanes.mask])
                assert differs
                is_regular.set(
                    f.select(f.any_lane(differs), literal(False, PRED), is_regular.get())
                )
                is_new = f.binary("or", is_new, f.compare("ne", first, before.get()))
                before.set(first)
            f.store(e.find(self._variable), self.bound(e, count.get()))
            count.set(f.add(count.get(), f.int_cast(is_new, S64)))

        e.vector_loop(Loop(self._variable, self._variable.extent), self._unit, [], look, part)
        f.store(part[1], self.bound(e, count.get()))
        f.store(f.select(is_regular.get(), count.get(), 0), e.in_scratch(self._count))

    def count(self, e: Callback) -> Value:
        return e.f.load(e.in_scratch(self._count), S64)

    def bound(self, e: Callback, number: Value) -> Value:
        """Points at a run's start, which the previous one stops at."""
        return e.f.offset(e.in_scratch(self._bounds), S64, number)


def _without_scale(x: Expr, fixed: set[Expr]) -> tuple[Expr, Expr] | None:
    for rest, scale in (x.args, x.args[::-1]) if x.op == "mul" and x.dtype == F32 else ():
        if scale in fixed and is_small_integer(rest):
            return rest, scale
    return None


def _variables(atom: Atom) -> frozenset[dims.Symbol]:
    return variables_of(dims.from_terms({(atom,): 1}))


def _value_of(atom: Atom) -> Expr:
    if isinstance(atom, Computed):
        return atom.value
    return access.index_value(dims.from_terms({(atom,): 1}), S32)[0]
