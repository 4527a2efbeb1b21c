"""An attention kernel as expressions of a batch, a row and a column.

*Sources* are the dots that give a matrix of rows and columns, such as the scores. *Sinks* are the
dots that take one, and sum over its columns or its rows. Between them lies any work on whole rows.
"""

from __future__ import annotations

import functools
import operator
from typing import NamedTuple, cast

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Address, Guard
from tf2hlo.xla.codegen.contraction import contraction_of
from tf2hlo.xla.codegen.elementwise.expr import Element, Expr, post_order
from tf2hlo.xla.codegen.indices import Index, Loops, Variable, ravel, unravel
from tf2hlo.xla.codegen.loop_analysis import reductions_in
from tf2hlo.xla.codegen.outlining import instructions_to_outline
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Addends
from tf2hlo.xla.options import options

BLOCK_COLUMNS = 64  # A multiple of every tile's width.
TILE_HEIGHTS = 24  # And of every tile's height.


class Misfit(Exception):
    """Some element needs more than its own row."""


class Source(NamedTuple):
    """`load` is the sum over `depth` of `left`, of the row, times `right`, of the column."""

    load: Expr
    left: Expr
    right: Expr
    depth: Variable


class Sink(NamedTuple):
    """`other` is of `feature`, and of the row or the column, whichever is summed over."""

    dot: hlo.Dot
    matrix: Expr
    other: Expr
    feature: Variable
    sums_rows: bool
    offset: Dim  # In its result, or in each of that's addends.


def down_to_dot(x: Instruction) -> list[Instruction]:
    return [x] if isinstance(x, hlo.Dot) else [x, *down_to_dot(x.operands[0])]


def dot_behind(result: Instruction) -> hlo.Dot:
    return cast(hlo.Dot, down_to_dot(result)[-1])


class AttentionForm(Reader):
    """A strip has the rows from `first`, which `row` counts. Its matrices are local buffers."""

    def __init__(self, kernel: Computation, first_sums_rows: bool) -> None:
        super().__init__(Loops(), kernel.parameters, instructions_to_outline(kernel))
        results = kernel.root.operands
        dots = list(map(dot_behind, results))
        self._derived = _derived(kernel, dots)
        self.dtype = contraction_of(dots[0]).accumulator
        batch, *sides = self._extents(dots[0])
        self.rows, columns = sides[:: -1 if first_sums_rows else 1]
        self.strip_rows = options().attention_rows
        self.batch = Variable(None, batch)
        self.first = Variable(self.batch, self.rows)
        self.row = Variable(self.first, dims.minimum(self.strip_rows, self.rows - self.first.dim))
        (self.column,), _ = self.loops.nest([columns], (self.row.dim,))
        # Blocks may reach beyond the columns. An odd count of lines spreads over the cache's sets.
        self.pitch = dims.ceildiv(columns, BLOCK_COLUMNS) * BLOCK_COLUMNS + 2 * TILE_HEIGHTS
        self._sources: dict[tuple[Instruction, Index], Source] = {}
        self.sinks = [self._sink(results[0], first_sums_rows), *map(self._either, results[1:])]
        used = set(post_order(sink.matrix for sink in self.sinks))
        self.sources = [source for source in self._sources.values() if source.load in used]

    @staticmethod
    def of(kernel: Computation) -> AttentionForm:
        try:
            return AttentionForm(kernel, first_sums_rows=False)
        except Misfit:
            return AttentionForm(kernel, first_sums_rows=True)

    def in_matrix(self, buffer: int) -> Address:
        return Address(buffer, self.row.dim * self.pitch + self.column.dim)

    def _extents(self, dot: hlo.Dot) -> tuple[Dim, Dim, Dim]:
        """Of a sink's matrix: the batch, what stays, and what is summed over."""
        if dot.lhs in self._derived:
            sizes, groups = dot.lhs.shape.dims, (dot.lhs_batch, dot.lhs_free, dot.lhs_contracting)
        else:
            sizes, groups = dot.rhs.shape.dims, (dot.rhs_batch, dot.rhs_free, dot.rhs_contracting)
        batch, kept, summed = (dims.product(sizes[axis] for axis in axes) for axes in groups)
        return batch, kept, summed

    def _either(self, result: Instruction) -> Sink:
        try:
            return self._sink(result, sums_rows=False)
        except Misfit:
            return self._sink(result, sums_rows=True)

    def _sink(self, result: Instruction, sums_rows: bool) -> Sink:
        dot, at, order = dot_behind(result), self.at(), -1 if sums_rows else 1
        c, is_left = contraction_of(dot), dot.lhs in self._derived
        extents = self.batch.extent, *(self.rows, self.column.extent)[::order]
        if self._extents(dot) != extents or c.accumulator != self.dtype:
            raise Misfit
        kept, summed = (self.first.dim + self.row.dim, self.column.dim)[::order]
        sides = ((c.a, c.rows), (c.b, c.columns))[:: 1 if is_left else -1]
        (read_matrix, own), (read_other, features) = sides
        feature = Variable(self.column, dims.product(features))
        batch, depth = unravel(self.batch.dim, c.batch), unravel(summed, c.depth)
        free = unravel(kept, own), unravel(feature.dim, features)
        (matrix,) = read_matrix(at, batch, free[0], depth)
        if any(self.column in x.variables for x in reductions_in(post_order([matrix]))):
            raise Misfit
        index = c.join(batch, *free[:: 1 if is_left else -1])
        whole = result.operand if isinstance(result, Addends) else result
        if isinstance(whole, hlo.Transpose):
            index = tuple(index[axis] for axis in whole.permutation)
        (other,) = read_other(at, batch, free[1], depth)
        return Sink(dot, matrix, other, feature, sums_rows, ravel(index, whole.shape.dims))

    def read(self, x: Instruction, index: Index, guard: Guard) -> Element:
        if not isinstance(x, hlo.Dot):
            return super().read(x, index, guard)
        if guard:
            raise Misfit
        if (x, index) not in self._sources:
            self._sources[x, index] = self._source(x, index)
        return contraction_of(x).rounded((self._sources[x, index].load,))

    def _source(self, x: hlo.Dot, index: Index) -> Source:
        c, at = contraction_of(x), self.at()
        batch, rows, columns = c.split(index)
        depth = Variable(self.column, dims.product(c.depth))
        steps = unravel(depth.dim, c.depth)
        factors = c.a(at, batch, rows, steps)[0], c.b(at, batch, columns, steps)[0]
        for left, right in (factors, factors[::-1]):
            is_of_row = left.variables <= {self.batch, self.first, self.row, depth}
            is_of_column = right.variables <= {self.batch, self.column, depth}
            if is_of_row and is_of_column and c.accumulator == self.dtype:
                load = access.load_from(self.in_matrix(-1 - len(self._sources)), self.dtype)
                return Source(load, left, right, depth)
        raise Misfit

    def where_needed(self, source: Source) -> Expr | None:
        """A mask outside which no result depends on the source's element."""
        matrices = [sink.matrix for sink in self.sinks]
        everything, unknown = post_order(matrices), {x.load for x in self.sources}
        unknown.update(reductions_in(everything))
        for x in everything:
            if not unknown.isdisjoint(x.args):
                unknown.add(x)
        tests = dict.fromkeys(x.args[0] for x in everything if x.op == "select" and x in unknown)
        masks = [
            test if branch == 1 else ~test
            for test in tests
            for branch in (1, 2)
            if test not in unknown and _is_only_in_branch(source.load, matrices, test, branch)
        ]
        return functools.reduce(operator.and_, masks) if masks else None


def _derived(kernel: Computation, sinks: list[hlo.Dot]) -> set[Instruction]:
    found = set[Instruction]()
    for x in kernel.instructions:
        if x not in sinks and (isinstance(x, hlo.Dot) or not found.isdisjoint(x.operands)):
            found.add(x)
    return found


def _is_only_in_branch(load: Expr, roots: list[Expr], test: Expr, branch: int) -> bool:
    """A reduction has a column of its own, so a select outside it does not count."""
    stack, seen = [(x, False) for x in roots], set()
    while stack:
        x, is_inside = state = stack.pop()
        if state not in seen:
            seen.add(state)
            selects = x.op == "select" and x.args[0] is test
            is_inside = is_inside and x.op != "reduce"
            stack += ((y, is_inside or (selects and i == branch)) for i, y in enumerate(x.args))
    return (load, False) not in seen
