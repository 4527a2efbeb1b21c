"""Rules for instructions that only move elements. The evaluator says where each one goes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tf2hlo.xla.analysis.value_inference.facts import Element, Facts, hull, listed_count
from tf2hlo.xla.analysis.value_inference.premises import Premises
from tf2hlo.xla.analysis.value_inference.rules import evaluate_on, rule
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape


@rule(hlo.Reshape, hlo.Refine)
def _reshape(x: Instruction, premises: Premises, operand: Facts) -> Facts:
    if operand.is_uniform or not _is_listed(x, [operand]):
        return mixture(x.shape, [operand])
    return Facts.of(x.shape, operand.elements())


@rule(hlo.Broadcast, hlo.Transpose, hlo.Reverse, hlo.Slice, hlo.Concatenate, hlo.Pad)
def _move(x: Instruction, premises: Premises, *operands: Facts) -> Facts:
    return _moved(x, operands, [])


@rule(hlo.DynamicUpdateSlice)
def _update(x: Instruction, premises: Premises, old: Facts, new: Facts, *starts: Facts) -> Facts:
    known = [start.exact for start in starts if start.exact is not None]
    return _moved(x, [old, new], known) if len(known) == len(starts) else _overlay(x, old, new)


def _overlay(x: Instruction, old: Facts, new: Facts) -> Facts:
    if not old.can_be_listed or new.shape.size == 0:
        return mixture(x.shape, [old, new])
    return Facts.of(x.shape, [hull([element, new.hull]) for element in old.elements()])


@rule(hlo.Gather, hlo.DynamicSlice)
def _gather(x: Instruction, premises: Premises, operand: Facts, *indices: Facts) -> Facts:
    """An element comes from between the places that the least and greatest indices lead to."""
    if operand.is_uniform or not _is_listed(x, [operand, *indices]):
        return mixture(x.shape, [operand])
    first, last = (
        _sources(x, [operand], [_ends(index, end) for index in indices])
        for end in ("lower", "upper")
    )
    elements = operand.elements()
    spans = {(i, j): hull(elements[i : j + 1]) for i, j in set(zip(first, last, strict=True))}
    return Facts.of(x.shape, [spans[span] for span in zip(first, last, strict=True)])


def _ends(indices: Facts, end: str) -> np.ndarray:
    values = [getattr(element, end) for element in indices.elements()]
    return np.array(values, indices.shape.dtype).reshape(indices.shape.static_dims)


def _moved(x: Instruction, arrays: Sequence[Facts], indices: Sequence[np.ndarray]) -> Facts:
    if (len(arrays) == 1 and arrays[0].is_uniform) or not _is_listed(x, arrays):
        return mixture(x.shape, arrays)
    elements = [element for array in arrays for element in array.elements()]
    return Facts.of(x.shape, [elements[place] for place in _sources(x, arrays, indices)])


def _is_listed(x: Instruction, operands: Sequence[Facts]) -> bool:
    is_small = listed_count(x.shape) is not None and all(f.can_be_listed for f in operands)
    return is_small and not x.used_symbols


def _sources(x: Instruction, arrays: Sequence[Facts], indices: Sequence[np.ndarray]) -> list[int]:
    """For each element of the result, its place among the elements of all the arrays."""
    numbered, start = [], 0
    for array in arrays:
        sizes = array.shape.static_dims
        numbered.append(np.arange(start, start + np.prod(sizes, dtype=int)).reshape(sizes))
        start += numbered[-1].size
    return evaluate_on(x, [*numbered, *indices]).ravel().tolist()


def mixture(shape: Shape, arrays: Sequence[Facts]) -> Facts:
    """An array each of whose elements is some element of these arrays."""
    hulls: list[Element] = [array.hull for array in arrays if array.shape.size != 0]
    return Facts.uniform(shape, hull(hulls)) if hulls else Facts.unknown(shape)
