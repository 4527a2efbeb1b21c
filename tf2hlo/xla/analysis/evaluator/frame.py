"""Runs computations, given a rule for each kind of instruction."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.errors import ErrorCode, ExecutionError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.shape import Shape

Value: TypeAlias = Any  # An array, or a tuple of values. Nothing writes to a value once it exists.
Rule = TypeVar("Rule", bound=Callable[..., Value])

RULES: dict[type[Instruction], Callable[..., Value]] = {}
_ADDRESSABLE_BYTES = 2**62


def rule(*records: type[Instruction]) -> Callable[[Rule], Rule]:
    """Registers `function(instruction, frame, *operand_values)`."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(records, function))
        return function

    return register


def leaves(value: Value) -> Iterator[np.ndarray]:
    if isinstance(value, tuple):
        for element in value:
            yield from leaves(element)
    else:
        yield value


def one_or_tuple(arrays: Sequence[np.ndarray]) -> Value:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def stop(x: Instruction, code: ErrorCode, cause: str) -> NoReturn:
    raise ExecutionError(code, x.source.prefix + cause + x.source.suffix) from None


class Frame:
    """One run. Each symbol is defined in one place, so all computations share their values."""

    def __init__(self, symbols: dict[Symbol, int]) -> None:
        self.symbols = symbols

    def size(self, dim: Dim) -> int:
        size = dim if isinstance(dim, int) else dims.substitute(dim, self.symbols)
        if not isinstance(size, int):
            raise ExecutionError(ErrorCode.INTERNAL, f"the size {size} has no value")
        return size

    def sizes(self, sizes: Iterable[Dim]) -> tuple[int, ...]:
        return tuple(map(self.size, sizes))

    def bind(self, shape: Shape, value: Value, only: Container[Symbol] | None = None) -> None:
        """Gives the symbols that are whole sizes in a shape their values."""
        actual = (size for array in leaves(value) for size in array.shape)
        for dim, size in zip(shape.all_dims(), actual, strict=True):
            if (symbol := dims.as_symbol(dim)) and (only is None or symbol in only):
                self.symbols[symbol] = size

    def evaluate(self, x: Instruction, operands: Sequence[Value]) -> Value:
        if type(x) not in RULES:
            stop(x, ErrorCode.UNIMPLEMENTED, f"the interpreter cannot run {x.opcode}")
        try:
            result = RULES[type(x)](x, self, *operands)
        except (MemoryError, OverflowError, ValueError) as error:
            shape = x.shape.map_dims(lambda dim: dims.substitute(dim, self.symbols))
            if isinstance(error, MemoryError) or _is_absurd(shape):
                stop(x, ErrorCode.RESOURCE_EXHAUSTED, f"cannot allocate {shape}")
            raise
        return result if isinstance(result, tuple) else np.asarray(result)

    def call(self, computation: Computation, *arguments: Value) -> Value:
        values = dict(zip(computation.parameters, arguments, strict=True))
        for x, dying in _plan(computation).steps:
            values[x] = self.evaluate(x, [values[operand] for operand in x.operands])
            for dead in dying:
                del values[dead]
        return values[computation.root]

    def apply(self, computation: Computation, *arrays: np.ndarray) -> list[np.ndarray]:
        """Runs a computation of scalars at each index of equally shaped arrays."""
        shape = arrays[0].shape
        if _plan(computation).is_elementwise:
            results = leaves(self.call(computation, *arrays))
            return [r if r.shape == shape else np.broadcast_to(r, shape) for r in results]
        outputs = [np.empty(shape, leaf.dtype) for leaf in computation.root.shape.leaves()]
        for index in np.ndindex(shape):
            scalars = self.call(computation, *(np.asarray(array[index]) for array in arrays))
            for output, scalar in zip(outputs, leaves(scalars), strict=True):
                output[index] = scalar
        return outputs


def _is_absurd(shape: Shape) -> bool:
    """Whether NumPy refuses even to describe it. It does so for empty arrays too."""
    return shape.is_static and any(
        math.prod(filter(None, leaf.static_dims)) * leaf.dtype.itemsize >= _ADDRESSABLE_BYTES
        for leaf in shape.leaves()
    )


class _Plan:
    def __init__(self, computation: Computation) -> None:
        body = computation.instructions[len(computation.parameters) :]
        last_user = {operand: x for x in body for operand in (x, *x.operands)}
        last_user.pop(computation.root, None)
        dying: dict[Instruction, list[Instruction]] = {x: [] for x in body}
        for value, user in last_user.items():
            dying[user].append(value)
        self.steps = list(dying.items())
        self.is_elementwise = all(map(_works_on_arrays, body))


def _works_on_arrays(x: Instruction) -> bool:
    """Whether it is an instruction on scalars whose rule takes arrays in their place."""
    if isinstance(x, hlo.Call | hlo.Fusion):
        return _plan(x.computations[0]).is_elementwise
    plumbing = hlo.Constant | hlo.SizeValue | hlo.Tuple | hlo.GetTupleElement
    return isinstance(x, hlo.Elementwise | plumbing) and not x.shape.all_dims()


_plans: weakref.WeakKeyDictionary[Computation, _Plan] = weakref.WeakKeyDictionary()


def _plan(computation: Computation) -> _Plan:
    if computation not in _plans:
        _plans[computation] = _Plan(computation)
    return _plans[computation]
