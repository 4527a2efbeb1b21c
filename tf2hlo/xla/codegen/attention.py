"""An attention kernel as expressions of a batch, a row and a column.

*Sources* are the dots that give a matrix of rows and columns, such as the scores. *Sinks* are the
dots that take one, and sum over its columns or its rows. Between them lies any work on whole rows.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, cast

from tf2hlo.xla.codegen.access import Guard
from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr, post_order
from tf2hlo.xla.codegen.indices import Index, Loops, Variable, ravel, unravel, variables_of
from tf2hlo.xla.codegen.loop_analysis import reductions_in
from tf2hlo.xla.codegen.outlining import instructions_to_outline
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import DType
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Addends

# An operand's element, at a row or a column and a step along its width.
Side = Callable[[Dim, Dim], Expr]


class Misfit(Exception):
    """Some element needs more than its own row, or than the backend has room for."""


class Source(NamedTuple):
    """`value` is the sum over `depth` of `left`, of the row, times `right`, of the column."""

    dot: hlo.Dot
    value: Expr
    left: Side
    right: Side
    depth: Variable


class Sink(NamedTuple):
    """`other` is of `feature`, and of the row or the column, whichever is summed over."""

    dot: hlo.Dot
    matrix: Expr
    other: Side
    feature: Variable
    sums_rows: bool
    offset: Dim  # In its result, or in each of that's addends.


def down_to_dot(x: Instruction) -> list[Instruction]:
    return [x] if isinstance(x, hlo.Dot) else [x, *down_to_dot(x.operands[0])]


def dot_behind(result: Instruction) -> hlo.Dot:
    return cast(hlo.Dot, down_to_dot(result)[-1])


class AttentionForm(Reader, abc.ABC):
    """A backend says how `row` counts, and where the sources' values are."""

    row: Variable
    column: Variable
    outlines = True  # Whether long functions are called, which hides what they compute.

    def __init__(self, kernel: Computation, first_sums_rows: bool) -> None:
        outlined = instructions_to_outline(kernel) if self.outlines else ()
        super().__init__(Loops(), kernel.parameters, outlined)
        results = kernel.root.operands
        dots = list(map(dot_behind, results))
        self.derived = _derived(kernel, dots)
        self.dtype = contraction_of(dots[0]).accumulator
        batch, *sides = self._extents(dots[0])
        self.rows, columns = sides[:: -1 if first_sums_rows else 1]
        self.batch = Variable(None, batch)
        self.row_index = self._count_rows()
        (self.column,), _ = self.loops.nest([columns], (self.row.dim,))
        self._sources: dict[tuple[Instruction, Index], Source] = {}
        self.sinks = [self._sink(results[0], first_sums_rows)]
        for result in results[1:]:
            # Where rows have two axes, as grouped queries do, all sinks should count them alike.
            ways = (self._either(result, row_order) for row_order in (1, -1))
            self.sinks.append(min(ways, key=lambda x: len(self._sources_in([*self.sinks, x]))))
        self.sources = self._sources_in(self.sinks)

    @classmethod
    def of(cls, kernel: Computation) -> Self:
        try:
            return cls(kernel, first_sums_rows=False)
        except Misfit:
            return cls(kernel, first_sums_rows=True)

    @abc.abstractmethod
    def _count_rows(self) -> Dim:
        """Sets `row`, and gives the row's number among all."""

    @abc.abstractmethod
    def _source_value(self, number: int) -> Expr: ...

    def factor_dtype(self, dot: hlo.Dot) -> DType:
        return self.dtype

    def _extents(self, dot: hlo.Dot) -> tuple[Dim, Dim, Dim]:
        """Of a sink's matrix: the batch, what stays, and what is summed over."""
        if dot.lhs in self.derived:
            sizes, groups = dot.lhs.shape.dims, (dot.lhs_batch, dot.lhs_free, dot.lhs_contracting)
        else:
            sizes, groups = dot.rhs.shape.dims, (dot.rhs_batch, dot.rhs_free, dot.rhs_contracting)
        batch, kept, summed = (dims.product(sizes[axis] for axis in axes) for axes in groups)
        return batch, kept, summed

    def _sources_in(self, sinks: list[Sink]) -> list[Source]:
        used = set(post_order(sink.matrix for sink in sinks))
        return [source for source in self._sources.values() if source.value in used]

    def _either(self, result: Instruction, row_order: int) -> Sink:
        try:
            return self._sink(result, False, row_order)
        except Misfit:
            return self._sink(result, True, row_order)

    def _sink(self, result: Instruction, sums_rows: bool, row_order: int = 1) -> Sink:
        dot, at, order = dot_behind(result), self.at(), -1 if sums_rows else 1
        c, is_left = contraction_of(dot), dot.lhs in self.derived
        extents = self.batch.extent, *(self.rows, self.column.extent)[::order]
        if self._extents(dot) != extents or c.accumulator != self.dtype:
            raise Misfit
        kept, summed = (self.row_index, self.column.dim)[::order]
        sides = ((c.a, c.rows), (c.b, c.columns))[:: 1 if is_left else -1]
        (read_matrix, own), (read_other, features) = sides
        feature = Variable(self.column, dims.product(features))
        kept_order, summed_order = (row_order, 1)[::order]
        batch, depth = unravel(self.batch.dim, c.batch), _unravel(summed, c.depth, summed_order)
        free = _unravel(kept, own, kept_order), unravel(feature.dim, features)
        (matrix,) = read_matrix(at, batch, free[0], depth, self.factor_dtype(dot))
        if any(self.column in x.variables for x in reductions_in(post_order([matrix]))):
            raise Misfit
        index = c.join(batch, *free[:: 1 if is_left else -1])
        whole = result.operand if isinstance(result, Addends) else result
        if isinstance(whole, hlo.Transpose):
            index = tuple(index[axis] for axis in whole.permutation)

        def other(position: Dim, step: Dim) -> Expr:
            moved = dims.substitute(summed, {self.row if sums_rows else self.column: position})
            steps = unravel(step, features), _unravel(moved, c.depth, summed_order)
            return read_other(at, batch, *steps, self.factor_dtype(dot))[0]

        return Sink(dot, matrix, other, feature, sums_rows, ravel(index, whole.shape.dims))

    def read(self, x: Instruction, index: Index, guard: Guard) -> Element:
        if not isinstance(x, hlo.Dot):
            return super().read(x, index, guard)
        if guard:
            raise Misfit
        if (x, index) not in self._sources:
            self._sources[x, index] = self._source(x, index)
        return contraction_of(x).rounded((self._sources[x, index].value,))

    def _source(self, x: hlo.Dot, index: Index) -> Source:
        c, at = contraction_of(x), self.at()
        depth = Variable(self.column, dims.product(c.depth))

        def side(number: int, variable: Variable) -> Side:
            def read(position: Dim, step: Dim) -> Expr:
                batch, *own = c.split(
                    tuple(dims.substitute(i, {variable: position}) for i in index)
                )
                steps = unravel(step, c.depth)
                return (c.a, c.b)[number](at, batch, own[number], steps, self.factor_dtype(x))[0]

            return read

        for first in (0, 1):
            left, right = side(first, self.row), side(1 - first, self.column)
            of_row = variables_of(self.row_index) | {self.batch, depth}
            is_of_row = left(self.row.dim, depth.dim).variables <= of_row
            of_column = {self.batch, self.column, depth}
            is_of_column = right(self.column.dim, depth.dim).variables <= of_column
            if is_of_row and is_of_column and c.accumulator == self.dtype:
                return Source(x, self._source_value(len(self._sources)), left, right, depth)
        raise Misfit


def _unravel(position: Dim, sizes: Sequence[Dim], order: int) -> Index:
    """With an `order` of -1, the first axis moves fastest."""
    return unravel(position, sizes[::order])[::order]


def _derived(kernel: Computation, sinks: list[hlo.Dot]) -> set[Instruction]:
    found = set[Instruction]()
    for x in kernel.instructions:
        if x not in sinks and (isinstance(x, hlo.Dot) or not found.isdisjoint(x.operands)):
            found.add(x)
    return found
