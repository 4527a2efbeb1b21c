"""Sorting and selecting."""

import math

import numpy as np

from tf2hlo.xla.analysis.evaluator.frame import Frame, Value, one_or_tuple, rule
from tf2hlo.xla.analysis.evaluator.numbers import total_order_keys, widen
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation

Array = np.ndarray


@rule(hlo.Sort)
def _sort(x: hlo.Sort, frame: Frame, *inputs: Array) -> Value:
    moved = [np.moveaxis(array, x.dimension, -1) for array in inputs]
    *batch, length = moved[0].shape
    rows = [array.reshape(math.prod(batch), length) for array in moved]
    for level in range(max(length - 1, 0).bit_length()):
        order = _merge_order(frame, x.to_apply, rows, 2**level)
        rows = [np.take_along_axis(row, order, 1) for row in rows]
    return one_or_tuple([np.moveaxis(r.reshape(*batch, length), -1, x.dimension) for r in rows])


def _merge_order(frame: Frame, comparator: Computation, rows: list[Array], run: int) -> Array:
    """Merges pairs of sorted runs. Every element of a right run bisects its left run at once."""
    count, length = rows[0].shape
    positions = np.arange(length)
    right = positions[positions // run % 2 == 1]
    start = right // (2 * run) * (2 * run)
    movers = [row[:, right] for row in rows]
    passed = np.zeros((count, len(right)), np.int64)
    for bit in reversed(range(run.bit_length())):
        tried = np.minimum(passed + 2**bit, run)
        others = [np.take_along_axis(row, start + tried - 1, 1) for row in rows]
        pairs = zip(movers, others, strict=True)
        (goes_first,) = frame.apply(comparator, *(array for pair in pairs for array in pair))
        passed = np.where(goes_first, passed, tried)
    places = np.tile(2 * positions + 1, (count, 1))
    places[:, right] = 2 * (start + passed)
    return np.argsort(places, axis=1, kind="stable")


@rule(hlo.TopK)
def _top_k(x: hlo.TopK, frame: Frame, operand: Array) -> Value:
    keys = total_order_keys(operand)
    order = np.argsort(~keys if x.largest else keys, kind="stable")[..., : frame.size(x.k)]
    return np.take_along_axis(operand, order, -1), order.astype(np.int32)


def _padded(positions: Array, length: int) -> Array:
    return np.concatenate([positions, np.zeros(length - len(positions), np.int64)])


@rule(hlo.Nonzero)
def _nonzero(x: hlo.Nonzero, frame: Frame, mask: Array) -> Value:
    positions = np.flatnonzero(mask)
    return _padded(positions, len(mask)), np.array(len(positions), np.int64)


@rule(hlo.Unique)
def _unique(x: hlo.Unique, frame: Frame, rows: Array) -> Value:
    _, first, sorted_numbers = np.unique(widen(rows), True, True, axis=0)
    numbers = np.argsort(np.argsort(first))[sorted_numbers.reshape(-1)]
    return _padded(np.sort(first), len(rows)), numbers, np.array(len(first), np.int64)
