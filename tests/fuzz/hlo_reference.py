"""The evaluator, with all that a backend is free in disturbed."""

import numpy as np

from tests.fuzz import disturbance
from tests.fuzz.disturbance import Bounds, is_inexact, magnitudes, widened
from tf2hlo import xla
from tf2hlo.xla.analysis.evaluator.frame import Frame
from tf2hlo.xla.analysis.evaluator.numbers import WORKING_DTYPES
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instructions.reductions import associative_op

_EXACT = {"negate", "real", "imag", "complex", "maximum", "minimum", "add", "subtract"}
_EXACT_IF_REAL = {"abs", "floor", "ceil", "sign", "remainder", "multiply", "divide", "sqrt"}
_EXACT_IF_REAL |= {"round-nearest-afz", "round-nearest-even"}
_PRODUCTS = hlo.Dot | hlo.Convolution
# The positions of the operands that each combines.
_REDUCTIONS = {
    hlo.Reduce: (0, 1),
    hlo.ReduceWindow: (0, 1),
    hlo.Scan: (0,),
    hlo.Scatter: (0, 2),
    hlo.SelectAndScatter: (1, 2),
}


def _opcode(x):
    if type(x) in _REDUCTIONS:
        return associative_op(x.computations[-1])
    return x.op if isinstance(x, hlo.Unary | hlo.Binary) else None


def _in_float64(x, dtype):
    """The same sum or product, of wide operands."""
    operands = [hlo.Convert(y, dtype) if is_inexact(y.shape.dtype) else y for y in x.operands]
    if isinstance(x, _PRODUCTS):
        return x.rebuilt(operands, [], dtype=dtype)
    scalars, b = [xla.Shape(dtype)] * 2, xla.XlaBuilder("wide")
    computations = [b.computation("add", scalars, lambda a, b: a + b)]
    if isinstance(x, hlo.SelectAndScatter):
        operands[0], computations = x.operand, [x.select, *computations]
    return x.rebuilt(operands, computations)


class DisturbedFrame(Frame):
    def __init__(self, disturb, memo, product_error):
        super().__init__({})
        self._disturb, self._memo, self._product_error = disturb, memo, product_error
        self._plain = Frame(self.symbols)

    def evaluate(self, x, operands):
        if x.shape.is_tuple or isinstance(x, hlo.While | hlo.Conditional | hlo.Call):
            return super().evaluate(x, operands)
        key = x, *(self.symbols.get(symbol) for symbol in x.used_symbols)
        y = self._memo(key, operands, lambda: self._value_or_bounds(x, operands))
        if isinstance(y, Bounds):
            return self._disturb(y)
        if is_inexact(y.dtype) and (_opcode(x) or isinstance(x, hlo.Convert)):
            return self._disturb.with_free_signs(y, of_zeros=_opcode(x) in ("maximum", "minimum"))
        return y

    def _value_or_bounds(self, x, operands):
        y, opcode = self._plain.evaluate(x, operands), _opcode(x)
        if not (is_inexact(y.dtype) and y.size):
            return y
        if isinstance(x, _PRODUCTS) or (type(x) in _REDUCTIONS and opcode == "add"):
            return self._sum_bounds(x, operands, y)
        if isinstance(x, hlo.Fft):
            axes = tuple(range(-len(x.fft_length), 0))
            terms = magnitudes(operands[0]).sum(axes, keepdims=True)
            terms /= np.prod(y.shape[axes[0] :]) if x.fft_type == "IFFT" else 1
            return disturbance.sum_bounds(y, widened(y), np.broadcast_to(terms, y.shape))
        if opcode is None or opcode in _EXACT:
            return y
        if opcode in _EXACT_IF_REAL and operands[0].dtype.kind != "c":
            return y
        return disturbance.function_bounds(y, widened(y))

    def _sum_bounds(self, x, operands, y):
        places = _REDUCTIONS.get(type(x), (0, 1))
        terms = [operands[place] for place in places]

        def add_up(*arrays):
            given = dict(enumerate(operands)) | dict(zip(places, arrays, strict=True))
            wide = _in_float64(x, arrays[0].dtype)
            return np.array(self._plain.evaluate(wide, [*map(np.asarray, given.values())]))

        if isinstance(x, _PRODUCTS) and y.dtype == dtypes.F32 and (error := self._product_error(x)):
            axes = x.numbers.output_spatial if isinstance(x, hlo.Convolution) else ()
            return disturbance.high_precision_bounds(y, add_up, terms, error, axes)
        if not isinstance(x, _PRODUCTS | hlo.Reduce):  # These round at every term.
            return disturbance.linear_bounds(y, add_up, terms)
        bounds = disturbance.linear_bounds(y, add_up, terms, WORKING_DTYPES[y.dtype])
        return bounds._replace(own=bounds.exact.astype(y.dtype))  # NumPy's drift excuses none.
