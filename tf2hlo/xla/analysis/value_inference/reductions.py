"""Rules for instructions that combine or choose among many elements."""

from __future__ import annotations

import functools

import numpy as np

from tf2hlo.xla.analysis.value_inference import floats, integers
from tf2hlo.xla.analysis.value_inference.elementwise import arithmetic, index_in, position_in
from tf2hlo.xla.analysis.value_inference.facts import (
    Element,
    Facts,
    anything,
    hull,
    integer,
    is_whole,
)
from tf2hlo.xla.analysis.value_inference.movement import mixture
from tf2hlo.xla.analysis.value_inference.premises import Premises
from tf2hlo.xla.analysis.value_inference.rules import rule
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.reductions import associative_op

EXTREMES = ("maximum", "minimum")


@rule(hlo.Reduce)
def _reduce(x: hlo.Reduce, premises: Premises, *operands: Facts) -> Facts | list[Facts]:
    op = associative_op(x.to_apply)
    if op is None:
        return _chosen(x, operands)
    array, init = operands
    is_unordered = is_whole(x.shape.dtype) or op in EXTREMES  # Float sums depend on the order.
    if array.can_be_listed and is_unordered and (op == "multiply" or not array.is_uniform):
        return _reduce_with(x, op, premises, array, init.hull)
    count = integers.of_size(dims.product(array.shape.dims[axis] for axis in x.dimensions))
    return Facts.uniform(x.shape, _combined(x, op, premises, init.hull, array.hull, count))


def _reduce_with(x: hlo.Reduce, op: str, premises: Premises, array: Facts, init: Element) -> Facts:
    sizes, elements = array.shape.static_dims, array.elements()
    kept = [axis for axis in range(len(sizes)) if axis not in x.dimensions]
    places = np.arange(len(elements)).reshape(sizes).transpose(*kept, *x.dimensions)
    rows = places.reshape(np.prod(x.shape.static_dims, dtype=int), -1).tolist()
    combine = functools.partial(arithmetic, op, x, premises)
    return Facts.of(
        x.shape, [functools.reduce(combine, (elements[i] for i in row), init) for row in rows]
    )


def _combined(
    x: Instruction, op: str, premises: Premises, init: Element, each: Element, count: Element
) -> Element:
    """`init` with `count` elements, for all of which `each` holds."""
    dtype = x.shape.dtype
    if dtype == dtypes.PRED:
        op = integers.ON_PREDICATES.get(op, op)
    if op in EXTREMES:
        some = arithmetic(op, x, premises, init, each)
        return some if count.lower > 0 else hull([init, some])
    if op == "add" and is_whole(dtype):
        count = integer(max(count.lower, 0), max(count.upper, 0), count.size)
        return integers.fit(integers.add(init, integers.multiply(each, count)), x, premises)
    if op == "add":
        return floats.repeated_sum(hull([init, each]), count.upper + 1, dtype)
    return anything(dtype)


def _up_to(count: Dim) -> Element:
    return integer(0, max(integers.of_size(count).upper, 0))


@rule(hlo.ReduceWindow)
def _reduce_window(
    x: hlo.ReduceWindow, premises: Premises, *operands: Facts
) -> Facts | list[Facts]:
    op = associative_op(x.to_apply)
    if op is None:
        return _chosen(x, operands)
    array, init = operands
    count = _up_to(dims.product(window.size for window in x.window))
    return Facts.uniform(x.shape, _combined(x, op, premises, init.hull, array.hull, count))


@rule(hlo.Scan)
def _scan(x: hlo.Scan, premises: Premises, array: Facts) -> Facts | list[Facts]:
    op = associative_op(x.to_apply)
    if op is None:
        return _chosen(x, (array, array))
    count = _up_to(x.shape.dims[x.dimension] - 1)
    return Facts.uniform(x.shape, _combined(x, op, premises, array.hull, array.hull, count))


@rule(hlo.Scatter)
def _scatter(x: hlo.Scatter, premises: Premises, *operands: Facts) -> Facts | list[Facts]:
    op, arrays = associative_op(x.to_apply), len(x.inputs)
    if op is None:
        return _chosen(x, operands[:arrays] + operands[arrays + 1 :])
    old, _, updates = operands
    count = _up_to(updates.shape.size)
    return Facts.uniform(x.shape, _combined(x, op, premises, old.hull, updates.hull, count))


def _chosen(x: Instruction, arguments: tuple[Facts, ...]) -> list[Facts]:
    """For a combiner that picks among its arguments, as that of an argmax does."""
    results = list(x.shape.leaves())
    return [
        mixture(shape, arguments[place :: len(results)])
        if _picks(x.computations[0], place, len(results))
        else Facts.unknown(shape)
        for place, shape in enumerate(results)
    ]


def _picks(combiner: Computation, place: int, results: int) -> bool:
    root = combiner.root
    pending = [root.elements[place] if isinstance(root, hlo.Tuple) else root]
    seen = set(combiner.parameters[place::results])
    while pending:
        x = pending.pop()
        if x not in seen:
            if not (isinstance(x, hlo.Select) or x.opcode in EXTREMES):
                return False
            pending += x.operands[-2:]
            seen.add(x)
    return True


@rule(hlo.Sort)
def _sort(x: hlo.Sort, premises: Premises, *arrays: Facts) -> list[Facts]:
    return [mixture(shape, [array]) for shape, array in zip(x.shape.leaves(), arrays, strict=True)]


@rule(hlo.TopK)
def _top_k(x: hlo.TopK, premises: Premises, array: Facts) -> list[Facts]:
    values, indices = x.shape.leaves()
    index = index_in(array.shape.dims[-1], indices.dtype, premises)
    return [mixture(values, [array]), Facts.uniform(indices, index)]


@rule(hlo.Nonzero, hlo.Unique)
def _positions(x: Instruction, premises: Premises, array: Facts) -> list[Facts]:
    *positions, count = x.shape.leaves()
    length = array.shape.dims[0]
    return [
        *(Facts.uniform(shape, position_in(length)) for shape in positions),
        Facts.uniform(count, position_in(length + 1)),
    ]
