"""Evaluates expressions of a row and a column on a thread's part of a tile of scores."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.indices import Variable
from tf2hlo.xla.codegen.llvm import Value, literal
from tf2hlo.xla.gpu.attention.products import Matrix
from tf2hlo.xla.gpu.gemm.operands import QUAD
from tf2hlo.xla.gpu.gemm.tensor_cores import FRAGMENT_SIDE
from tf2hlo.xla.gpu.loops.group_emitter import GroupEmitter
from tf2hlo.xla.ir import dtypes

_LOG2_E = np.float32(1 / math.log(2))
Known = dict[Hashable, Any]


class AttentionEmitter(GroupEmitter):
    is_rough = False  # An exact quotient takes some fifteen instructions, and a branch.

    def compute(self, x: Expr) -> Any:
        if x.op == "rough_exp":
            powers = self.f.binary("fmul", self.value(x.args[0]), literal(_LOG2_E, dtypes.F32))
            return self._by_lane("gpu.exp2", powers)
        if self.is_rough and (x.op, x.dtype) == ("div", dtypes.F32):
            return self._by_lane("gpu.divide", *map(self.value, x.args))
        return super().compute(x)

    def _by_lane(self, name: str, *arguments: Value) -> Value:
        numbers = range(max(x.lanes for x in arguments))
        lanes = ([self._lane(x, number) for x in arguments] for number in numbers)
        return self.f.vector([self.f.call(name, dtypes.F32, 1, *own) for own in lanes])

    @contextlib.contextmanager
    def knowing(self, known: Known) -> Iterator[None]:
        """What is computed inside is added to `known`."""
        with self.f.block() as block:
            block.known = known
            yield


class Cells:
    """The columns from `first` on, of each of `rows`. No value is computed twice.

    `loaded` has the expressions of the swept variable that are read from memory.
    """

    def __init__(
        self,
        e: AttentionEmitter,
        rows: list[Known],
        swept: Variable,
        first: Value,
        step: int,
        scores: Mapping[Expr, Matrix],
        loaded: Mapping[Expr, Expr],
    ) -> None:
        self._e, self.rows, self._loaded = e, [dict(row) for row in rows], loaded
        lanes = self._lanes = QUAD if swept.extent % QUAD == 0 else 1
        self._cells: list[list[Known]] = [[] for _ in rows]
        self._exists: list[Value | None] = []
        for vector in range(step // FRAGMENT_SIDE):
            for lane in range(0, QUAD, lanes):
                position = e.f.add(first, vector * FRAGMENT_SIDE + lane)
                last = swept.extent - lanes + 1
                position, exists = e.within(position, last, swept.extent % step != 0)
                self._exists.append(exists)
                column: Known = {swept: position, Lanes: Lanes(swept, lanes) if lanes > 1 else None}
                with e.knowing(column):
                    e.bind({x: e.value(load) for x, load in loaded.items()})
                for number, cells in enumerate(self._cells):
                    picks = range(lane, lane + lanes)
                    own = {
                        x: e.f.shuffle(m[number][vector], None, picks) for x, m in scores.items()
                    }
                    cells.append(column | own)

    def matrix_of(self, x: Expr, beyond: Any) -> Matrix:
        """It has the value `beyond` where the columns have ended."""
        e, f, found, count = self._e, self._e.f, [], QUAD // self._lanes
        for row, cells in zip(self.rows, self._cells, strict=True):
            values = []
            for cell, exists in zip(cells, self._exists, strict=True):
                with e.knowing(row), e.knowing(cell):
                    value = f.splat(e.value(x), self._lanes)
                values.append(
                    f.select(exists, value, literal(beyond, x.dtype)) if exists else value
                )
            found.append([f.vector(values[n : n + count]) for n in range(0, len(values), count)])
        return found
