"""Tensors whose rank only the run can tell. What uses one is compiled for each case."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from tf2hlo.expression.base import Cell, Constant, OptionalValue, Tensor, Undefined, XlaExpression
from tf2hlo.expression.control import build_conditional, choose
from tf2hlo.expression.errors import CompileError
from tf2hlo.expression.layouts import (
    Layout,
    OptionalLayout,
    TensorLayout,
    Visibility,
    join,
    layout_of,
    refuse_to_join,
)
from tf2hlo.expression.region import SHAPE_LIKE_SIZE, Region, is_shape_like
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.errors import Source

Branch = Callable[[Region], Sequence[XlaExpression]]
Compute = Callable[[Region, Sequence[XlaExpression]], Sequence[XlaExpression]]
Selectors = dict[XlaOp, int]  # How many cases each one picks from.
MOST_COPIES = 128  # Of one node. Each selector multiplies them.
_MOST_FORMS = 12  # Else a loop that adds an axis on every trip would compile for long.


class AnyRank(XlaExpression):
    KIND = "a tensor whose rank only the run can tell"
    selectors: Selectors
    source: Source

    def as_op(self, region: Region) -> XlaOp:
        """Raises unless the ranks agree."""
        value = settled(self, region)
        if not isinstance(value, PerBranch):
            return value.as_op(region)
        options = [functools.partial(lambda x, _: x, option) for option in value.options]
        try:
            return choose(region, region.capture(value.selector), *options).as_op(region)
        except CompileError as error:
            error.source = self.source
            raise


class PerBranch(AnyRank):
    """The option that the selector picks, as it would a conditional's branch."""

    def __init__(self, selector: XlaOp, options: Sequence[XlaExpression], source: Source) -> None:
        self.selector, self.options, self.source = selector, options, source
        self.selectors = {selector: len(options)}


@dataclass(eq=False)
class Deferred(AnyRank):
    """A result that is computed where it is used, once the case is known.

    So it fuses with its users, and keeps the knowledge that leaving a conditional would lose.
    """

    inputs: Sequence[XlaExpression]
    compute: Compute
    output: int
    source: Source
    is_shape: bool = False

    def __post_init__(self) -> None:
        self.selectors = selectors_of(self.inputs)
        self.depth: int = 1 + max(getattr(x, "depth", 0) for x in self.inputs)


def selectors_of(values: Sequence[XlaExpression]) -> Selectors:
    return {s: n for x in values if isinstance(x, AnyRank) for s, n in x.selectors.items()}


def by_case(
    region: Region, selector: XlaOp, count: int, compute: Callable[[Region, int], XlaOp]
) -> XlaExpression:
    """What `compute` gives for the selector's value, which is below `count`."""
    numbers = [Constant(np.array(number, np.int32)) for number in range(count)]

    def run(inner: Region, chosen: Sequence[XlaExpression]) -> list[XlaExpression]:
        return [Tensor(compute(inner, int(cast(Constant, chosen[0]).value)))]

    value = Deferred([PerBranch(selector, numbers, region.source)], run, 0, region.source)
    return in_known_case(value, region)


def in_known_case(value: XlaExpression, region: Region) -> XlaExpression:
    """A plain tensor, if the branches around the region tell which."""
    if not isinstance(value, AnyRank):
        return value
    numbers = [region.taken_by(*pair) for pair in value.selectors.items()]
    if None in numbers:
        return value
    if isinstance(value, PerBranch):
        return value.options[cast(int, numbers[0])]
    assert isinstance(value, Deferred)
    if (known := region.recall(value)) is None:
        with region.sourced(value.source):
            results = for_each_branch(region, value.inputs, value.compute, [value.output])
        known = region.remembered[value] = results[value.output]
    return in_known_case(known, region)


def for_each_branch(
    region: Region, inputs: Sequence[XlaExpression], compute: Compute, wanted: Collection[int]
) -> Sequence[XlaExpression]:
    """Calls `compute` on inputs of which none is an `AnyRank`."""
    inputs = [in_known_case(x, region) for x in inputs]
    pending = {s: n for s, n in selectors_of(inputs).items() if region.taken_by(s, n) is None}
    if not pending:
        return compute(region, inputs)
    if math.prod(pending.values()) > MOST_COPIES and len(inputs) > 1:
        return compute(region, [joined(x, region) for x in inputs])
    selector, count = next(iter(pending.items()))

    def run(number: int, inner: Region) -> Sequence[XlaExpression]:
        inner.taken[inner.origin(selector), count] = number
        return for_each_branch(inner, inputs, compute, wanted)

    branches = [functools.partial(run, number) for number in range(count)]
    results = branch_results(region, selector, branches, wanted, keeps_axes=True)
    return [results.get(index, Undefined()) for index in range(max(wanted, default=-1) + 1)]


def mapped(
    region: Region, change: Callable[..., XlaExpression], *values: XlaExpression
) -> XlaExpression:
    """`change(*values, region)` in each case."""
    return for_each_branch(region, values, lambda inner, xs: [change(*xs, inner)], [0])[0]


def branch_results(
    region: Region,
    selector: XlaOp,
    branches: Sequence[Branch],
    wanted: Collection[int],
    keeps_axes: bool = False,
) -> dict[int, XlaExpression]:
    """With `keeps_axes`, small integers stay apart too, so that each is still a constant."""
    cells = {index: Cell() for index in sorted(wanted)}
    apart: dict[int, list[Cell]] = {}
    merged: set[int] = set()

    def run(branch: Branch, inner: Region) -> None:
        values = branch(inner)
        for index, cell in cells.items():
            inner.write(cell, in_known_case(values[index], inner))

    def separate(returning: dict[int, Region]) -> None:
        for index, cell in cells.items():
            values = [(inner.read(cell), inner) for inner in returning.values()]
            if any(isinstance(value, AnyRank) for value, _ in values):
                merged.add(index)  # Cases of cases become one case for each rank.
                for value, inner in values:
                    inner.write(cell, _tagged(value, inner))
            elif _stay_apart(values, keeps_axes):
                apart[index] = [Cell() for _ in branches]
                for number, inner in returning.items():
                    inner.write(apart[index][number], inner.take(cell))

    def result(index: int) -> XlaExpression:
        if index in apart:
            return PerBranch(selector, list(map(region.take, apart[index])), region.source)
        value = region.take(cells[index])
        return _untagged(value, region) if index in merged else value

    bodies = [functools.partial(run, x) for x in branches]
    build_conditional(region, region.capture(selector), bodies, separate)
    return {index: result(index) for index in cells}


def _stay_apart(values: Sequence[tuple[XlaExpression, Region]], keeps_axes: bool) -> bool:
    shapes = [
        x.op.shape if isinstance(x, Tensor) else x.as_op(region).shape
        for x, region in values
        if isinstance(x, Tensor) or (isinstance(x, Constant) and x.value.dtype.kind != "O")
    ]
    are_axes = keeps_axes and len(shapes) > 1 and any(map(is_shape_like, shapes))
    return are_axes or len({shape.rank for shape in shapes}) > 1


def _form(tensor: TensorLayout | XlaOp) -> int:
    """What tensors must share to pass as one: the rank, or the length of what may be a shape."""
    if tensor.dtype in (dtypes.S32, dtypes.S64) and len(tensor.dims) == 1:
        (length,) = tensor.dims
        if isinstance(length, int) and length <= SHAPE_LIKE_SIZE:
            return -2 - length
    return len(tensor.dims)


def _tagged(value: XlaExpression, region: Region) -> XlaExpression:
    """An optional with one alternative for each form."""

    def tag(x: XlaExpression, inner: Region) -> XlaExpression:
        return x if isinstance(x, Undefined) else OptionalValue.of((x,), _form(x.as_op(inner)))

    if (known := region.recall((_tagged, value))) is None:
        known = region.remembered[_tagged, value] = mapped(region, tag, value)
    return known


def _untagged(value: XlaExpression, region: Region) -> XlaExpression:
    if not isinstance(value, OptionalValue):
        return value
    forms = sorted(value.alternatives)
    options = [value.alternatives[form][0] for form in forms]
    if len(options) == 1:
        return options[0]
    return PerBranch(place_among(value.tag.as_op(region), forms), options, region.source)


def place_among(tag: XlaOp, forms: Sequence[int]) -> XlaOp:
    """Where a tag stands among two or more sorted forms."""
    return functools.reduce(operator.add, [(tag > form).astype(dtypes.S32) for form in forms[:-1]])


def settled(value: XlaExpression, region: Region) -> XlaExpression:
    """The value, computed here. It is a `PerBranch` only if its cases differ in form."""
    return _untagged(_tagged(value, region), region) if isinstance(value, AnyRank) else value


def joined(value: XlaExpression, region: Region) -> XlaExpression:
    return Tensor(value.as_op(region)) if isinstance(value, AnyRank) else value


def with_shape(value: PerBranch, region: Region) -> tuple[XlaOp, XlaOp]:
    """The tensor with axes of size 1 before it, up to its highest rank, and its true shape."""
    highest = max(x.as_op(region).rank for x in value.options if not isinstance(x, Undefined))

    def both(inner: Region, chosen: Sequence[XlaExpression]) -> list[XlaExpression]:
        x = chosen[0].as_op(inner)
        padded = inner.reshape(x, (1,) * (highest - x.rank) + x.dims)
        return [Tensor(padded), Tensor(inner.size_vector(x.dims, dtypes.S64))]

    padded, shape = for_each_branch(region, [value], both, [0, 1])
    return padded.as_op(region), shape.as_op(region)


@dataclass(frozen=True)
class AnyRankLayout(Layout):
    forms: OptionalLayout

    @property
    def dtype(self) -> np.dtype:
        return cast(TensorLayout, next(iter(self.forms.alternatives.values()))[0]).dtype

    @property
    def splits_a_rank(self) -> bool:
        """Whether it keeps vectors of different lengths apart."""
        return sum(form == 1 or form < 0 for form in self.forms.alternatives) > 1

    @staticmethod
    def of(only: TensorLayout) -> AnyRankLayout:
        tag = TensorLayout(dtypes.S32, (), (_form(only),))
        return AnyRankLayout(OptionalLayout(tag, {_form(only): (only,)}))

    def lifted(self, other: Layout) -> Layout:
        return self.of(other) if isinstance(other, TensorLayout) else other

    def joined(self, other: AnyRankLayout) -> Layout:
        forms = self.forms.joined(other.forms)
        if self.dtype != other.dtype or len(forms.alternatives) > _MOST_FORMS:
            refuse_to_join(self, other)
        return AnyRankLayout(forms)

    def restricted_to(self, visibility: Visibility) -> Layout:
        return AnyRankLayout(self.forms.restricted_to(visibility))

    def for_loop(self) -> Layout:
        cases = {
            form: tuple(x and x.for_loop() for x in xs)
            for form, xs in self.forms.alternatives.items()
        }
        return AnyRankLayout(OptionalLayout(TensorLayout(dtypes.S32, ()), cases))

    def leaves(self) -> list[TensorLayout]:
        return self.forms.leaves()

    def to_arrays(self, region: Region, value: XlaExpression) -> list[XlaOp]:
        tagged = cast(OptionalValue, _tagged(value, region))
        if not tagged.alternatives.keys() <= self.forms.alternatives.keys():
            # Vectors of several lengths were joined before they met the other ranks.
            refuse_to_join(self, cast(Layout, layout_of(value, region)))
        return self.forms.to_arrays(region, tagged)

    def from_arrays(self, region: Region, arrays: Iterator[XlaOp]) -> XlaExpression:
        return _untagged(self.forms.from_arrays(region, arrays), region)

    def __str__(self) -> str:
        return f"one of {', '.join(str(x) for (x,) in self.forms.alternatives.values())}"


def join_ranks(a: Layout | None, b: Layout | None) -> Layout | None:
    """As `join`, but tensors may differ in rank."""
    if isinstance(a, TensorLayout) and isinstance(b, TensorLayout) and len(a.dims) != len(b.dims):
        a = AnyRankLayout.of(a)
    return join(a, b)


@layout_of.register
def _layout_of_any_rank(value: AnyRank, region: Region) -> Layout | None:
    forms = layout_of(_tagged(value, region), region)
    if not isinstance(forms, OptionalLayout):
        return forms
    (first,), *others = forms.alternatives.values()
    return AnyRankLayout(forms) if others else first
