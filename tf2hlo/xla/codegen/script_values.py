"""What scripts compute with: numbers, which are expressions, and pointers and records."""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tf2hlo.xla.codegen.elementwise import expr
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.emitter import Emitter
from tf2hlo.xla.codegen.llvm import POINTER, Function, Value, literal, type_name
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

Number: TypeAlias = Any  # An `Expr`, or a Python number.
_emitter: contextvars.ContextVar[Emitter] = contextvars.ContextVar("emitter")


@contextlib.contextmanager
def writing_with(emitter: Emitter) -> Iterator[None]:
    """Scripts that are called inside write to the emitter's function."""
    token = _emitter.set(emitter)
    try:
        yield
    finally:
        _emitter.reset(token)


def current_emitter() -> Emitter:
    return _emitter.get()


def function() -> Function:
    return _emitter.get().f


def given(value: Value) -> Number:
    return expr.node("given", value.dtype, data=value)


def as_expr(x: Number, dtype: DType | None = None) -> Expr:
    """A Python integer is s64 unless told otherwise."""
    if isinstance(x, Expr):
        return x if dtype is None else x.ne(False) if dtype == dtypes.PRED else x.astype(dtype)
    if dtype is None and isinstance(x, float):
        raise TypeError(f"{x} needs a type: write const({x}, dtype)")
    default = dtypes.PRED if isinstance(x, bool) else dtypes.S64
    return expr.const(x, default if dtype is None else dtype)


def value_of(x: Number, dtype: DType | None = None, at: Mapping[Any, Value] | None = None) -> Value:
    """Emits it here. `at` gives the values of loop variables."""
    emitter = _emitter.get()
    with emitter.f.block() as block:
        block.is_hoist_barrier = True
        block.known.update(at or {})
        value: Value = emitter.value(as_expr(x, dtype))
    return value


def together(numbers: Iterable[Expr]) -> list[Number]:
    """Emits them here, and what they have in common only once."""
    emitter = _emitter.get()
    with emitter.f.block() as block:
        block.is_hoist_barrier = True
        return [given(emitter.value(x)) for x in numbers]


def lane(vector: Number, number: int) -> Number:
    value = value_of(vector)
    return given(function().shuffle(value, None, [number]) if value.lanes > 1 else value)


def vector_of(numbers: list[Number]) -> Number:
    return given(function().vector([value_of(number) for number in numbers]))


@dataclass(frozen=True)
class Pointer:
    """To elements of one type. `p[i]` loads or stores, and `p + n` moves by whole elements."""

    value: Value
    dtype: DType

    @staticmethod
    def at(address: Number, dtype: DType = dtypes.S64) -> Pointer:
        return Pointer(function().cast("inttoptr", value_of(address), POINTER), dtype)

    @property
    def address(self) -> Number:
        return given(function().cast("ptrtoint", self.value, dtypes.S64))

    def view(self, dtype: DType) -> Pointer:
        return Pointer(self.value, dtype)

    def __add__(self, count: Number) -> Pointer:
        steps = count if isinstance(count, int) else value_of(count)
        if isinstance(steps, Value) and steps.dtype.kind != "i":
            steps = function().int_cast(steps, dtypes.S64)
        return Pointer(function().offset(self.value, self._stored, steps), self.dtype)

    @property
    def _stored(self) -> DType:
        return dtypes.U8 if self.dtype == dtypes.PRED else self.dtype

    def __getitem__(self, index: Number) -> Number:
        return self.load(index, 1)

    def load(self, index: Number, lanes: int) -> Number:
        """A vector must be aligned to its whole size."""
        loaded = given(function().load((self + index).value, self._stored, lanes))
        return as_expr(loaded, self.dtype) if self.dtype == dtypes.PRED else loaded

    def __setitem__(self, index: Number, x: Number) -> None:
        function().store(value_of(as_expr(x, self.dtype), self._stored), (self + index).value)

    def atomic(self, op: str, index: Number, x: Number) -> Number:
        """LLVM's `atomicrmw`, such as add, fadd, max, umin or xchg. Gives the old value."""
        target = (self + index).value
        return given(function().atomic(op, target, value_of(x, self.dtype)))

    def compare_and_swap(self, index: Number, expected: Number, new: Number) -> Number:
        """For integers. Gives the old value."""
        values = (value_of(x, self.dtype) for x in (expected, new))
        return given(function().compare_and_swap((self + index).value, *values))

    def load_acquire(self, index: Number) -> Number:
        place, size = (self + index).value, self.dtype.itemsize
        text = f"load atomic {type_name(self.dtype)}, {place} acquire, align {size}"
        return given(function().value(text, self.dtype))


def local_array(dtype: DType, count: int) -> Pointer:
    """It stays in registers if every index is a constant."""
    return Pointer(function().local_array(dtype, count), dtype)


class Record:
    """A ctypes structure in memory. A pointer in it is read as an s64 address."""

    def __init__(self, layout: type[ctypes.Structure], address: Number) -> None:
        vars(self).update(_layout=layout, address=address)

    @staticmethod
    def local(layout: type[ctypes.Structure]) -> Any:
        words = local_array(dtypes.S64, count := -(-ctypes.sizeof(layout) // 8))
        for index in range(count):
            words[index] = 0
        return Record(layout, words.address)

    def _field(self, name: str) -> tuple[Pointer, bool]:
        kind = dict(self._layout._fields_)[name]
        is_array = issubclass(kind, ctypes.Array)
        dtype = np.dtype(f"i{ctypes.sizeof(kind._type_ if is_array else kind)}")
        return Pointer.at(self.address + getattr(self._layout, name).offset, dtype), is_array

    def __getattr__(self, name: str) -> Any:
        pointer, is_array = self._field(name)
        return pointer if is_array else pointer[0].astype(dtypes.S64)

    def __setattr__(self, name: str, x: Number) -> None:
        self._field(name)[0][0] = x


def call(target: str | Number, *arguments: Number, result: DType = dtypes.S32) -> Number:
    """Calls a C function by its name or address. Integers and addresses go as 64 bits."""
    f = function()
    addresses = (x.address if isinstance(x, Pointer | Record) else x for x in arguments)
    values = [value_of(x) for x in addresses]
    values = [x if x.dtype.kind == "f" else f.int_cast(x, dtypes.S64) for x in values]
    if isinstance(target, str):
        f.module.declare(target, "void", [])
    callee = f"@{target}" if isinstance(target, str) else Pointer.at(target).value.text
    # Linux passes variadic arguments as it does others, so one form serves snprintf too.
    text = f"call {type_name(result)} (...) {callee}({', '.join(map(str, values))})"
    return given(f.value(text, result)).astype(dtypes.S64)


def c_string(text: str) -> Number:
    return Pointer(function().module.table(text.encode() + b"\0"), dtypes.U8).address


def zero(dtype: DType, lanes: int = 1) -> Number:
    return given(literal(0, dtype, lanes))
