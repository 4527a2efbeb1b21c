"""Follows a batch's axis through instructions and loops, to learn if its rows are independent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.loop_state import is_flat
from tf2hlo.xla.passes.simplify import is_zero, repeated_constant

RESULT = -1
# Axes of operands and of the result that run together. Without the result's, they are summed.
Tie = list[tuple[int, int]]
_LINEAR = (hlo.Concatenate, hlo.Pad, hlo.Reshape, hlo.Slice, hlo.Transpose)


def ties_of(x: Instruction) -> list[Tie]:
    """Along any other axis, an element may depend on the other rows or on its place."""
    sizes, axes = x.shape.dims, range(x.shape.rank)

    def through(kept: Iterable[int], operands: int = 1) -> list[Tie]:
        return [[(number, axis) for number in range(RESULT, operands)] for axis in kept]

    match x:
        case hlo.Elementwise():
            return through(axes, len(x.operands))
        case hlo.Concatenate():
            return through((axis for axis in axes if axis != x.dimension), len(x.operands))
        case hlo.Iota():
            return through((axis for axis in axes if axis != x.dimension), 0)
        case hlo.Reverse():
            return through(axis for axis in axes if axis not in x.dimensions)
        case hlo.Pad():
            return through(axis for axis in axes if x.padding[axis] == (0, 0, 0))
        case hlo.Slice():
            taken = enumerate(zip(x.starts, x.limits, x.strides, strict=True))
            return through(axis for axis, own in taken if own == (0, x.operand.shape.dims[axis], 1))
        case hlo.DynamicSlice():
            return through(axis for axis in axes if sizes[axis] == x.operand.shape.dims[axis])
        case hlo.DynamicUpdateSlice():
            return through((axis for axis in axes if sizes[axis] == x.update.shape.dims[axis]), 2)
        case hlo.Transpose():
            return [[(RESULT, new), (0, old)] for new, old in enumerate(x.permutation)]
        case hlo.Broadcast():
            pairs = [p for p in enumerate(x.dimensions) if x.operand.shape.dims[p[0]] != 1]
            free = set(axes).difference(new for _, new in pairs)
            return through(free, 0) + [[(RESULT, new), (0, old)] for old, new in pairs]
        case hlo.Reshape() | hlo.Refine():
            before = {span: axis for axis, span in enumerate(_spans(x.operand.shape.dims))}
            spans = enumerate(_spans(sizes))
            return [[(RESULT, new), (0, before[span])] for new, span in spans if span in before]
        case hlo.Reduce(inputs=(operand,)):
            kept = (axis for axis in range(operand.shape.rank) if axis not in x.dimensions)
            is_sum = associative_op(x.to_apply) == "add" and is_zero(x.inits[0])
            summed = [[(0, axis)] for axis in x.dimensions if is_sum]
            return summed + [[(RESULT, new), (0, old)] for new, old in enumerate(kept)]
        case hlo.Dot():
            batch, depth = (
                [[(0, left), (1, right)] for left, right in zip(*pairs, strict=True)]
                for pairs in ((x.lhs_batch, x.rhs_batch), (x.lhs_contracting, x.rhs_contracting))
            )
            own = [*batch, *([(0, a)] for a in x.lhs_free), *([(1, a)] for a in x.rhs_free)]
            return depth + [[(RESULT, axis), *tie] for axis, tie in enumerate(own)]
    return []


def _spans(sizes: Sequence[Dim]) -> Iterator[tuple[Dim, Dim]]:
    """An axis that a reshape keeps has the same count of elements before it, and the same size."""
    return ((dims.product(sizes[:axis]), size) for axis, size in enumerate(sizes))


class BatchAxes:
    """For some `instructions`, with their loops, given the batch's axis in one array.

    An array is an instruction, or an element of a loop's state. A repeated constant has no axis of
    its own, so each use of one counts as another array.
    """

    def __init__(self, instructions: Iterable[Instruction], seed: Instruction, axis: int) -> None:
        self._neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._computing: dict[Instruction, list[Tie]] = {}
        self._flows: list[tuple[Hashable, Hashable]] = []  # From an array to another name for it.
        self._zeros: set[Hashable] = set()
        self._states: dict[Hashable, Shape] = {}
        self._add(instructions, {})
        self._axes: dict[Hashable, list[int]] = defaultdict(list)
        for array, own in _reached(self._neighbours, [(seed, axis)]):
            self._axes[array].append(own)
        self._size = seed.shape.dims[axis]
        self.sums = self._find_sums()  # The arrays of which a part of the rows gives an addend.

    def axis_of(self, array: Hashable) -> int | None:
        return self._axes[array][0] if array in self._axes else None

    @staticmethod
    def operand(x: Instruction, number: int) -> Hashable:
        if number == RESULT:
            return x
        return x.operands[number] if repeated_constant(x.operands[number]) is None else (x, number)

    def _add(
        self, instructions: Iterable[Instruction], loops: dict[Instruction, hlo.While]
    ) -> None:
        """`loops` has the loop whose state each tuple is."""
        instructions = list(instructions)
        own = [x for x in instructions if isinstance(x, hlo.While) and is_flat(x)]
        loops = loops | {x: x for x in own}
        inits = {x.init for x in own}
        for x in instructions:
            if isinstance(x, hlo.GetTupleElement) and x.operand in loops:
                self._flow(_state(loops[x.operand], x.index), x, x.shape.rank)
            elif isinstance(x, hlo.While) and x in loops:
                self._add_loop(x)
            elif x not in inits:
                self._add_ties(x)

    def _add_loop(self, x: hlo.While) -> None:
        for number, shape in enumerate(x.shape.elements or ()):
            self._states[state := _state(x, number)] = shape
            for given in (x.init, x.body.root):
                self._flow(source := self.operand(given, number), state, shape.rank)
                self._zeros.update([source] if is_zero(given.operands[number]) else [])
        for callee in x.computations:
            self._add(_inner(callee, x), {callee.parameters[0]: x})

    def _add_ties(self, x: Instruction) -> None:
        ties = self._computing[x] = [] if x.shape.is_tuple else ties_of(x)
        for tie in ties:
            first, *others = ((self.operand(x, number), axis) for number, axis in tie)
            for other in others:
                self._link(first, other)

    def _flow(self, source: Hashable, target: Hashable, rank: int) -> None:
        self._flows.append((source, target))
        for axis in range(rank):
            self._link((source, axis), (target, axis))

    def _link(self, first: Hashable, second: Hashable) -> None:
        self._neighbours[first].append(second)
        self._neighbours[second].append(first)

    def _sums_rows(self, x: Instruction) -> bool:
        summed = (tie[0] for tie in self._computing[x] if tie[0][0] != RESULT)
        return any(self.axis_of(self.operand(x, number)) == axis for number, axis in summed)

    def _find_sums(self) -> set[Hashable]:
        followers: dict[Hashable, list[Hashable]] = defaultdict(list)
        for source, target in self._flows:
            followers[source].append(target)
        for x in self._computing:
            for operand in x.operands:
                followers[operand].append(x)
        return _reached(followers, (x for x in self._computing if self._sums_rows(x)))

    @property
    def is_independent(self) -> bool:
        """Whether no row needs another, but for sums that are only added to each other."""
        addends = self.sums | self._zeros
        return (
            all(len(axes) == 1 for axes in self._axes.values())
            and all(self._has_all_rows(*state) for state in self._states.items())
            and all(source in addends for source, target in self._flows if target in self.sums)
            and all(self._keeps_rows(x) and self._is_linear(x) for x in self._computing)
        )

    def _has_all_rows(self, array: Hashable, shape: Shape) -> bool:
        return (axis := self.axis_of(array)) is None or shape.dims[axis] == self._size

    def _keeps_rows(self, x: Instruction) -> bool:
        tied = {end for tie in self._computing[x] for end in tie}
        for number, y in enumerate((x, *x.operands), RESULT):
            axis = self.axis_of(array := self.operand(x, number))
            if not (
                axis is None or ((number, axis) in tied and self._has_all_rows(array, y.shape))
            ):
                return False
        return True

    def _is_linear(self, x: Instruction) -> bool:
        if x not in self.sums:
            return True
        if x.shape.is_tuple or x.shape.dtype not in (dtypes.F32, dtypes.F64):
            return False
        if self.sums.isdisjoint(x.operands):
            return True
        adds = isinstance(x, _LINEAR) or (isinstance(x, hlo.Binary) and x.op == "add")
        return adds and all(y in self.sums or is_zero(y) for y in x.operands)

    def state_axis(self, loop: hlo.While, number: int) -> int | None:
        return self.axis_of(_state(loop, number))


def _state(loop: hlo.While, number: int) -> Hashable:
    return "state", loop, number


def _inner(callee: Computation, loop: hlo.While) -> list[Instruction]:
    return [x for x in callee.instructions[1:] if x is not loop.body.root]


def _reached(edges: dict[Hashable, list[Hashable]], starts: Iterable[Hashable]) -> set:
    found = set(stack := list(starts))
    while stack:
        for node in edges.get(stack.pop(), ()):
            if node not in found:
                found.add(node)
                stack.append(node)
    return found
