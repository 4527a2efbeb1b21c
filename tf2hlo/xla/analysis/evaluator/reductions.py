"""Reductions and scans."""

import math

import numpy as np

from tf2hlo.xla.analysis.evaluator.elementwise import compute
from tf2hlo.xla.analysis.evaluator.frame import Frame, Value, one_or_tuple, rule
from tf2hlo.xla.analysis.evaluator.numbers import WORKING_DTYPES, narrow, sum_dtype, widen
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instructions.reductions import associative_op

_UFUNCS: dict[str | None, np.ufunc] = {
    "add": np.add,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def exact_ufunc(combiner: Computation) -> np.ufunc | None:
    """NumPy's function for a combiner, where each of its steps rounds as the combiner does."""
    dtype = combiner.root.shape.dtype
    return _UFUNCS.get(associative_op(combiner)) if WORKING_DTYPES[dtype] == dtype else None


@rule(hlo.Reduce)
def _reduce(x: hlo.Reduce, frame: Frame, *operands: np.ndarray) -> Value:
    inputs, inits = operands[: len(x.inputs)], operands[len(x.inputs) :]
    sizes, axes = inputs[0].shape, sorted(x.dimensions)
    kept = [size for axis, size in enumerate(sizes) if axis not in axes]
    held = [np.broadcast_to(init, kept) for init in inits]
    if 0 in sizes:
        return one_or_tuple(held)
    if opcode := associative_op(x.to_apply):
        return _reduce_in_any_order(opcode, inputs[0], inits[0], tuple(axes))
    count = math.prod(sizes[axis] for axis in axes)
    rows = [np.moveaxis(array, axes, range(len(axes))).reshape(count, *kept) for array in inputs]
    for step in range(count):
        held = frame.apply(x.to_apply, *held, *(row[step, ...] for row in rows))
    return one_or_tuple(held)


def _reduce_in_any_order(
    opcode: str, array: np.ndarray, init: np.ndarray, axes: tuple[int, ...]
) -> np.ndarray:
    wide = widen(array)
    dtype = sum_dtype(array.dtype) if opcode == "add" else wide.dtype
    reduced = np.asarray(_UFUNCS[opcode].reduce(wide, axes, dtype))
    return narrow(compute(opcode, dtype, widen(init).astype(dtype), reduced), array.dtype)


@rule(hlo.Scan)
def _scan(x: hlo.Scan, frame: Frame, operand: np.ndarray) -> np.ndarray:
    direction = slice(None, None, -1 if x.reverse else 1)
    rows = np.moveaxis(operand, x.dimension, 0)[direction]
    if ufunc := exact_ufunc(x.to_apply):
        rows = ufunc.accumulate(rows, 0, rows.dtype)
    else:
        rows = rows.copy()
        for step in range(1, len(rows)):
            (rows[step],) = frame.apply(x.to_apply, rows[step - 1, ...], rows[step, ...])
    return np.moveaxis(rows[direction], 0, x.dimension)
