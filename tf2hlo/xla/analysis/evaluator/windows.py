"""Instructions that slide a window. Each step handles one place in the window, for all windows."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tf2hlo.xla.analysis.evaluator.frame import Frame, Value, one_or_tuple, rule
from tf2hlo.xla.analysis.evaluator.indexing import combine_at
from tf2hlo.xla.analysis.evaluator.numbers import narrow, sum_dtype, widen
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.reductions import associative_op

Array = np.ndarray
Region = tuple[Any, ...]


def _taps(
    frame: Frame, window: Sequence[hlo.WindowDim], sizes: Sequence[int]
) -> Iterator[tuple[Region, Region]]:
    """For each place in the window: the windows that find an element there, and the elements."""
    axes = [_axis_taps(frame, w, size) for w, size in zip(window, sizes, strict=True)]
    for tap in itertools.product(*axes):
        yield (*(windows for windows, _ in tap), ...), (*(elements for _, elements in tap), ...)


def _axis_taps(frame: Frame, w: hlo.WindowDim, size: int) -> list[tuple[slice, slice]]:
    starts = np.arange(frame.size(w.positions(size))) * w.stride - frame.size(w.padding_low)
    found = []
    for place in range(frame.size(w.size)):
        elements, hole = np.divmod(starts + place * w.window_dilation, w.base_dilation)
        (windows,) = np.nonzero((hole == 0) & (elements >= 0) & (elements < size))
        if windows.size:
            found.append((_as_slice(windows), _as_slice(elements[windows])))
    return found


def _as_slice(evenly_spaced: Array) -> slice:
    step = evenly_spaced[1] - evenly_spaced[0] if len(evenly_spaced) > 1 else 1
    return slice(evenly_spaced[0], evenly_spaced[-1] + 1, step)


@rule(hlo.ReduceWindow)
def _reduce_window(x: hlo.ReduceWindow, frame: Frame, *operands: Array) -> Value:
    inputs, inits = operands[: len(x.inputs)], operands[len(x.inputs) :]
    sizes = frame.sizes(next(x.shape.leaves()).dims)
    if associative_op(x.to_apply) == "add" and x.shape.dtype != dtypes.PRED:
        total = np.full(sizes, widen(inits[0]), sum_dtype(x.shape.dtype))
        for windows, elements in _taps(frame, x.window, inputs[0].shape):
            total[windows] += widen(inputs[0][elements])
        return narrow(total, x.shape.dtype)
    results = [np.full(sizes, init, init.dtype) for init in inits]
    for windows, elements in _taps(frame, x.window, inputs[0].shape):
        held = [result[windows].copy() for result in results]
        combined = frame.apply(x.to_apply, *held, *(array[elements] for array in inputs))
        for result, values in zip(results, combined, strict=True):
            result[windows] = values
    return one_or_tuple(results)


@rule(hlo.SelectAndScatter)
def _select_and_scatter(
    x: hlo.SelectAndScatter, frame: Frame, operand: Array, values: Array, init: Array
) -> Array:
    positions = np.arange(operand.size).reshape(operand.shape)
    held, chosen = np.zeros(values.shape, operand.dtype), np.full(values.shape, -1)
    for windows, elements in _taps(frame, x.window, operand.shape):
        (keeps,) = frame.apply(x.select, held[windows], operand[elements])
        keeps = keeps & (chosen[windows] >= 0)
        held[windows] = np.where(keeps, held[windows], operand[elements])
        chosen[windows] = np.where(keeps, chosen[windows], positions[elements])
    start, found = np.broadcast_to(init, operand.shape), chosen >= 0
    return combine_at(frame, x.scatter, [start], chosen[found], [values[found]])[0]
