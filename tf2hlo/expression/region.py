"""The builder that kernels use: it may take values from the builders around it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from tf2hlo.expression.base import Cell, Constant, Tensor, Undefined, XlaExpression
from tf2hlo.expression.errors import CompileError
from tf2hlo.xla.analysis.symbolic import resolve_sizes
from tf2hlo.xla.analysis.value_inference import ValueInference
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape

# Integer tensors up to this size may be shapes, axes or paddings, and are followed one element
# at a time into branches, loops and lists.
SHAPE_LIKE_SIZE = 16
_HOISTED_DEPTH = 5
_LONGEST_UNNAMED_SIZE = 150
_MOST_MULTIPLIED_TERMS = 32
_CHEAP = (hlo.Constant, hlo.Elementwise, hlo.Broadcast, hlo.Reshape, hlo.Slice, hlo.Transpose)


def is_shape_like(shape: Shape) -> bool:
    integral = shape.dtype in (dtypes.S32, dtypes.S64)
    return integral and isinstance(shape.size, int) and 0 < shape.size <= SHAPE_LIKE_SIZE


@dataclass
class OpenRanks:
    """What one compilation does with the ops whose rank depends on a run-time size."""

    are_assumed: bool = False  # Each gets its usual rank, and the run checks that.
    were_met: bool = False


class Region(XlaBuilder):
    """The entry computation, a branch, or a loop's condition or body."""

    def __init__(
        self, name: str, outer: Region | None = None, carried: Iterable[Symbol] = ()
    ) -> None:
        super().__init__(name, outer)
        self.outer, self.carried = outer, frozenset(carried)
        self.elides_elements: bool = outer.elides_elements if outer else True
        self.ranks: OpenRanks = outer.ranks if outer else OpenRanks()
        self.branch: int = outer.branch if outer else 0  # Which function of the nearest If or Case.
        self.taken: dict[tuple[Instruction, int], int] = dict(outer.taken) if outer else {}
        self.written: dict[Cell, XlaExpression] = {}
        self.lowered: dict[Hashable, tuple[object, list[XlaExpression]]] = {}  # For equal nodes.
        self.remembered: dict[Hashable, XlaExpression] = {}
        self.captures: dict[Instruction, XlaOp] = {}  # A parameter, and what it stands for outside.
        self._captured: dict[Instruction, XlaOp] = {}
        self._constants: dict[int, tuple[np.ndarray, XlaOp]] = {}
        self._shared: dict[Hashable, XlaOp] = {}
        self.postponed: list[CompileError] = outer.postponed if outer else []  # Until the run.
        self._interned: dict[object, Constant | Tensor] = outer._interned if outer else {}
        self._names: dict[Dim, Dim] = {}
        self._hoisted: dict[object, XlaOp] = {}
        self._defined, self._array_sizes, self._scanned = set(self.carried), set[Dim](), 0

    @functools.cached_property
    def inference(self) -> ValueInference:
        return ValueInference(self)

    def detached(self) -> Region:
        """For the same compilation, but with no access to the values of this region."""
        region = Region(self.name)
        region.elides_elements, region.ranks = self.elides_elements, self.ranks
        region.source, region.postponed = self.source, self.postponed
        return region

    def inline(self, body: Computation, argument: Callable[[int], XlaOp]) -> list[XlaOp]:
        """Copies a computation that gives a tuple, with fresh symbols for its own sizes."""
        body, new = body.with_sizes({}), dict[Instruction, Instruction]()
        for x in body.instructions:
            if isinstance(x, hlo.Parameter):
                new[x] = argument(x.number).instruction
            elif x is not body.root:
                new[x] = x.with_operands([new[y] for y in x.operands]) if x.operands else x.copy()
                self.instructions.append(new[x])
                if isinstance(x, hlo.CheckSize):
                    self._proved.add(x.margin)
        return [XlaOp(self, new[x]) for x in body.root.operands]

    def constant(self, value: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> XlaOp:
        """One op for equal small arrays, so that the nodes which take them are equal too."""
        array = np.asarray(value, dtype)
        if array.size > SHAPE_LIKE_SIZE:
            return super().constant(array)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._shared:
            self._shared[key] = super().constant(array)
        return self._shared[key]

    def broadcast_in_dim(
        self, operand: XlaOp, sizes: Iterable[Dim], dimensions: Iterable[int]
    ) -> XlaOp:
        key = operand, tuple(sizes), tuple(dimensions)
        if key not in self._shared:
            self._shared[key] = super().broadcast_in_dim(*key)
        return self._shared[key]

    def enclosing(self) -> Iterator[Region]:
        """This region and those around it, from the inside."""
        region: Region | None = self
        while region:
            yield region
            region = region.outer

    def read(self, cell: Cell) -> XlaExpression:
        if cell in self.written:
            return self.written[cell]
        return self.outer.read(cell) if self.outer else Undefined()

    def write(self, cell: Cell, value: XlaExpression) -> None:
        self.written[cell] = value

    def take(self, cell: Cell) -> XlaExpression:
        """The last value of a cell that is not needed again."""
        return self.written.pop(cell, None) or Undefined()

    def recall(self, key: Hashable) -> XlaExpression | None:
        return next((r.remembered[key] for r in self.enclosing() if key in r.remembered), None)

    def selector(self, number: Dim) -> XlaOp:
        """One op for equal sizes, so that what depends on them shares its branches."""
        if not isinstance(known := self.recall(number), Tensor):
            known = self.remembered[number] = Tensor(self.scalar(number, dtypes.S32))
        return known.op

    def taken_by(self, selector: XlaOp, count: int) -> int | None:
        """Which of so many branches it picks, if this region is inside one of them."""
        return self.taken.get((self.origin(selector), count))

    def origin(self, op: XlaOp) -> Instruction:
        """What an op that was captured stands for."""
        for region in self.enclosing():
            op = region.captures.get(op.instruction, op)
        return op.instruction

    def add_parameter(self, shape: Shape) -> XlaOp:
        return self.parameter(len(self._parameters), shape)

    def shared_constant(self, value: np.ndarray) -> XlaOp:
        """One op for each array. Axes along which the array merely repeats are broadcast."""
        if not value.ndim:
            return self.constant(value)
        if id(value) not in self._constants:
            stored = value[(*(slice(None if step else 1) for step in value.strides), ...)]
            op = self.constant(stored.reshape(()) if stored.size == 1 else stored)
            self._constants[id(value)] = value, self.broadcast_to(op, value.shape)
        return self._constants[id(value)][1]

    def sizes(self, op: XlaOp) -> list[Dim]:
        return resolve_sizes(self.inference, op)

    def from_sizes(self, sizes: list[Dim], shape: Shape) -> XlaOp:
        if not shape.rank:
            return self.scalar(sizes[0], shape.dtype)
        return self.reshape(self.size_vector(sizes, shape.dtype), shape.dims)

    def with_short_sizes(self, value: XlaExpression) -> XlaExpression:
        """Gives each long size a symbol. Else a chain of ops could double its length each time."""
        if not (isinstance(value, Tensor) and value.op.shape.symbols and value.op.builder is self):
            return value
        sizes = tuple(map(self.shortened, value.op.dims))
        # Strides and counts of elements are products of the sizes, and are multiplied out.
        if math.prod(map(_term_count, sizes)) > _MOST_MULTIPLIED_TERMS:
            sizes = tuple(self.shortened(n, 0) if _term_count(n) > 1 else n for n in sizes)
        return value if sizes == value.op.dims else Tensor(self.refine(value.op, sizes))

    def shortened(self, size: Dim, longest: int = _LONGEST_UNNAMED_SIZE) -> Dim:
        """A size that is not negative, as a symbol if it is long."""
        if dims.length_of(size) <= longest:
            return size
        if size not in self._names:
            lower, upper = dims.bounds(size)
            upper = upper if upper < 2**63 else math.inf  # Products of such bounds have no end.
            self._names[size] = self.define_size(
                self.scalar(size, dtypes.S64), max(lower, 0), upper
            )
        return self._names[size]

    def _scan(self) -> Region:
        for x in self.instructions[self._scanned :]:
            self._defined.update(x.defined_symbols)
            self._array_sizes.update(x.shape.dims)
        self._scanned = len(self.instructions)
        return self

    def defines(self, symbol: Symbol) -> bool:
        """Whether a size has no meaning outside."""
        return symbol in self._scan()._defined

    def sees(self, symbol: Symbol) -> bool:
        return any(r.defines(symbol) or symbol.dim in r._array_sizes for r in self.enclosing())

    def is_valid_size(self, size: Dim) -> bool:
        """Whether it is known by now not to be negative."""
        return dims.at_least(size, 0) or any(
            size in r._proved or size in r._scan()._array_sizes for r in self.enclosing()
        )

    def capture(self, op: XlaOp) -> XlaOp:
        """An op of this region or of one around it, as an op of this one."""
        if op.builder is self:
            return op
        if op.instruction not in self._captured:
            assert self.outer, f"{op} belongs to a region that has ended"
            self._captured[op.instruction] = self._import(self.outer, self.outer.capture(op))
        return self._captured[op.instruction]

    def _import(self, outer: Region, op: XlaOp) -> XlaOp:
        """Keeps what is known about a small value, which a parameter would hide."""
        if isinstance(op.shape.size, int) and op.shape.size <= SHAPE_LIKE_SIZE:
            if (value := Tensor(op).resolve_constant()) is not None:
                return self.constant(value)
            if is_shape_like(op.shape):
                return self.from_sizes(outer.sizes(op), op.shape)
        parameter = self.add_parameter(op.shape)
        self.captures[parameter.instruction] = op
        return parameter

    def interned(self, value: Constant | Tensor) -> Constant | Tensor:
        """One expression for each array or instruction, however often a body is compiled."""
        key = id(value.value) if isinstance(value, Constant) else value.op.instruction
        return self._interned.setdefault(key, value)

    def hoisted(self, op: XlaOp) -> XlaOp:
        """The same value as an op as far out as it can be, if a few cheap ops compute it."""
        outside = self._hoist(op.instruction, _HOISTED_DEPTH) if op.builder is self else None
        return self.outer.hoisted(outside) if self.outer and outside is not None else op

    def _hoist(self, x: Instruction, depth: int) -> XlaOp | None:
        if x in self.captures or not (self.outer and depth and isinstance(x, _CHEAP)):
            return self.captures.get(x)
        if x.needs or any(map(self.defines, x.used_symbols)):
            return None
        if not all(map(self.outer.is_valid_size, x.shape.dims)):
            return None
        operands = []
        for operand in x.operands:
            if (outside := self._hoist(operand, depth - 1)) is None:
                return None
            operands.append(outside.instruction)
        key = type(x), x.attributes, *operands
        if key not in self.outer._hoisted:
            self.outer.instructions.append(x.rebuilt(operands, ()))
            self.outer._hoisted[key] = XlaOp(self.outer, self.outer.instructions[-1])
        return self.outer._hoisted[key]

    def build_over_tuple(
        self, root: XlaOp, state: Shape, places: Mapping[Instruction, int]
    ) -> Computation:
        """The computation with one parameter, a tuple that holds each of its own at a place."""
        parameter = hlo.Parameter(0, state)
        new: dict[Instruction, Instruction] = {}
        for x in self.instructions:
            if not isinstance(x, hlo.Parameter):
                if all(operand in new for operand in x.operands):
                    new[x] = x.with_operands([new[operand] for operand in x.operands])
            elif x in places:
                new[x] = hlo.GetTupleElement(parameter, places[x])
        return Computation.of(self.name, [parameter], list(new.values()), new[root.instruction])

    def live_captures(self, root: XlaOp) -> dict[Instruction, XlaOp]:
        live = set(Computation.of(self.name, [], self.instructions, root.instruction).instructions)
        return {parameter: op for parameter, op in self.captures.items() if parameter in live}


def _term_count(size: Dim) -> int:
    return 1 if isinstance(size, int) else len(size.terms)
