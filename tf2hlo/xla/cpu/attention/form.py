"""An attention whose rows are taken a strip at a time."""

from __future__ import annotations

import functools
import operator

from tf2hlo.xla.codegen import access
from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.attention import AttentionForm, Source
from tf2hlo.xla.codegen.elementwise.expr import Expr, post_order
from tf2hlo.xla.codegen.indices import Variable
from tf2hlo.xla.codegen.loop_analysis import reductions_in
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options

BLOCK_COLUMNS = 64  # A multiple of every tile's width.
TILE_HEIGHTS = 24  # And of every tile's height.


class StripForm(AttentionForm):
    """A strip has the rows from `first`, which `row` counts. Its matrices are local buffers."""

    def _count_rows(self) -> Dim:
        self.strip_rows = options().attention_rows
        self.first = Variable(self.batch, self.rows)
        self.row = Variable(self.first, dims.minimum(self.strip_rows, self.rows - self.first.dim))
        return self.first.dim + self.row.dim

    def _source_value(self, number: int) -> Expr:
        return access.load_from(self.in_matrix(-1 - number), self.dtype)

    @property
    def pitch(self) -> Dim:
        """Blocks may reach beyond the columns. An odd count of lines uses all the cache's sets."""
        return dims.ceildiv(self.column.extent, BLOCK_COLUMNS) * BLOCK_COLUMNS + 2 * TILE_HEIGHTS

    def in_matrix(self, buffer: int) -> Address:
        return Address(buffer, self.row.dim * self.pitch + self.column.dim)

    def where_needed(self, source: Source) -> Expr | None:
        """A mask outside which no result depends on the source's element."""
        matrices = [sink.matrix for sink in self.sinks]
        everything, unknown = post_order(matrices), {x.value for x in self.sources}
        unknown.update(reductions_in(everything))
        for x in everything:
            if not unknown.isdisjoint(x.args):
                unknown.add(x)
        tests = dict.fromkeys(x.args[0] for x in everything if x.op == "select" and x in unknown)
        masks = [
            test if branch == 1 else ~test
            for test in tests
            for branch in (1, 2)
            if test not in unknown and _is_only_in_branch(source.value, matrices, test, branch)
        ]
        return functools.reduce(operator.and_, masks) if masks else None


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
