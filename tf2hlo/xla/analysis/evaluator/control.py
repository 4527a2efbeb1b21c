"""Values, tuples, calls, loops, sizes and checks."""

import numpy as np

from tf2hlo.xla.analysis.evaluator.frame import Frame, Value, rule, stop
from tf2hlo.xla.analysis.evaluator.numbers import convert
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.dims import Symbol
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.ir.instruction import Instruction


@rule(hlo.Constant)
def _constant(x: hlo.Constant, frame: Frame) -> np.ndarray:
    return x.value


@rule(hlo.Tuple)
def _tuple(x: hlo.Tuple, frame: Frame, *elements: Value) -> Value:
    return elements


@rule(hlo.GetTupleElement)
def _get_tuple_element(x: hlo.GetTupleElement, frame: Frame, elements: Value) -> Value:
    return elements[x.index]


@rule(hlo.Iterate)
def _iterate(x: hlo.Iterate, frame: Frame, *inputs: np.ndarray) -> np.ndarray:
    state = [array.flatten() for array in inputs]
    for _ in range(x.most_trips):
        if not (busy := np.flatnonzero(state[0])).size:
            break
        for array, new in zip(
            state, frame.apply(x.to_apply, *(a[busy] for a in state)), strict=True
        ):
            array[busy] = new
    return state[x.index].reshape(inputs[0].shape)


@rule(hlo.Call, hlo.Fusion)
def _call(x: hlo.Call | hlo.Fusion, frame: Frame, *arguments: Value) -> Value:
    return frame.call(x.computations[0], *arguments)


@rule(hlo.While)
def _while(x: hlo.While, frame: Frame, state: Value) -> Value:
    while True:
        _define_from_result(x, frame, state)
        if not frame.call(x.condition, state):
            return state
        state = frame.call(x.body, state)


@rule(hlo.Conditional)
def _conditional(
    x: hlo.Conditional, frame: Frame, selector: np.ndarray, *arguments: Value
) -> Value:
    index = int(not selector) if selector.dtype == np.bool_ else int(selector)
    if not 0 <= index < len(x.branches):
        index = -1
    result = frame.call(x.branches[index], arguments[index])
    _define_from_result(x, frame, result)
    return result


def _define_from_result(x: Instruction, frame: Frame, result: Value) -> None:
    if symbols := x.defined_symbols:
        frame.bind(x.shape, result, symbols)
        for symbol in symbols:
            _check_bounds(x, symbol, frame.symbols[symbol])


@rule(hlo.DefineSize)
def _define_size(x: hlo.DefineSize, frame: Frame, value: np.ndarray) -> Value:
    _check_bounds(x, x.symbol, int(value))
    frame.symbols[x.symbol] = int(value)
    return ()


def _check_bounds(x: Instruction, symbol: Symbol, size: int) -> None:
    if size > symbol.upper:
        stop(x, ErrorCode.INVALID_ARGUMENT, f"the size {size} exceeds its bound of {symbol.upper}")
    if size < symbol.lower:
        fault = f"is below its bound of {symbol.lower}" if symbol.lower else "is negative"
        stop(x, ErrorCode.INVALID_ARGUMENT, f"the size {size} {fault}")


@rule(hlo.SizeValue)
def _size_value(x: hlo.SizeValue, frame: Frame) -> np.ndarray:
    return convert(np.array(frame.size(x.size) % 2**64, np.uint64), x.dtype)


@rule(hlo.CheckSize)
def _check_size(x: hlo.CheckSize, frame: Frame) -> Value:
    if frame.size(x.margin) < 0:
        pieces = (piece if isinstance(piece, str) else frame.size(piece) for piece in x.message)
        stop(x, x.code, "".join(map(str, pieces)))
    return ()


@rule(hlo.Check)
def _check(x: hlo.Check, frame: Frame, holds: np.ndarray, *values: np.ndarray) -> Value:
    if not holds:
        shown = [format(value.item(), "g" if value.dtype.kind == "f" else "d") for value in values]
        pairs = zip(x.message, [*shown, ""], strict=True)
        stop(x, x.code, "".join(text + value for text, value in pairs))
    return ()
