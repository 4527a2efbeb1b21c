"""Writes LLVM IR as text, which is many times faster than building llvmlite's objects.

Loop counters and other changing values live in stack slots, which LLVM turns into registers. So
no line names the block before it, and code can be added in front of a loop that is being written.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import math
import re
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

POINTER: DType = np.dtype("V8")
_FLOATS = {dtypes.F32: "float", dtypes.F64: "double", dtypes.F16: "half", dtypes.BF16: "bfloat"}
_CPU_ATTRIBUTES = (
    "nounwind noinline",
    '"min-legal-vector-width"="512" "prefer-vector-width"="512"',
    '"denormal-fp-math"="dynamic,dynamic"',  # TensorFlow's threads flush them.
)
_GLOBAL_NAME = re.compile(r"@([\w.]+)")
_ATOMIC_ORDER = 'syncscope("device") monotonic'
_RARELY = ', !prof !{!"branch_weights", i32 1, i32 1000}'


@functools.cache
def type_name(dtype: DType, lanes: int = 1) -> str:
    if dtype == POINTER:
        scalar = "ptr"
    else:
        scalar = "i1" if dtype == dtypes.PRED else _FLOATS.get(dtype, f"i{8 * dtype.itemsize}")
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


class Value(NamedTuple):
    text: str
    dtype: DType
    lanes: int = 1

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{type_name(self.dtype, self.lanes)} {self.text}"


def literal(number: Any, dtype: DType = dtypes.S64, lanes: int = 1) -> Value:
    if dtype == dtypes.PRED:
        text = "true" if number else "false"
    elif dtype.kind != "f":
        bits = 8 * dtype.itemsize
        text = str((int(number) + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1))
    elif isinstance(number, np.float32) and not 1e-37 < abs(number) < 1e38:
        text = f"bitcast (i32 {number.view(np.int32)} to float)"  # Exact for NaN and denormals.
    else:
        text = "0x" + struct.pack(">d", number).hex()
    return splat_literal(Value(text, dtype), lanes)


def splat_literal(scalar: Value, lanes: int) -> Value:
    return scalar if lanes == 1 else Value(f"splat ({scalar})", scalar.dtype, lanes)


def vector_literal(numbers: Iterable[int], dtype: DType) -> Value:
    items = [str(literal(number, dtype)) for number in numbers]
    return Value(f"<{', '.join(items)}>", dtype, len(items))


class Module:
    """A function or a table is named after its content, so equal ones are defined once."""

    def __init__(self, attributes: Sequence[str] = _CPU_ATTRIBUTES) -> None:
        self.parts: dict[str, str] = {}
        self._attributes = f"attributes #0 = {{ {' '.join(attributes)} }}\n"
        self._shared: dict[Hashable, str] = {}

    def declare(self, name: str, result: str, parameters: Iterable[str]) -> None:
        if name not in self.parts:
            self.parts[name] = f"declare {result} @{name}({', '.join(parameters)})"

    def table(self, data: bytes) -> Value:
        if (name := _named_after(data, "table")) not in self.parts:
            text = 'c"\\' + data.hex("\\") + '"' if any(data) else "zeroinitializer"
            self.parts[name] = f"@{name} = private constant [{len(data)} x i8] {text}, align 64"
        return Value(f"@{name}", POINTER)

    def define(self, function: Function, prefix: str, linkage: str = "") -> str:
        """Gives the function's name."""
        body = function.text()
        if (name := _named_after(body.encode(), prefix)) not in self.parts:
            self._add_function(name, function, body, linkage)
        return name

    def _add_function(self, name: str, function: Function, body: str, linkage: str) -> None:
        self.parts[name] = f"define {linkage} {function.result} @{name}{body}"

    def export(self, function: Function, name: str, visibility: str) -> None:
        self.parts[name] = f"define {visibility} {function.result} @{name}{function.text()}"

    def shared(self, key: Hashable, define: Callable[[Module], str]) -> str:
        """The name of a function that is generated only the first time."""
        if key not in self._shared:
            self._shared[key] = define(self)
        return self._shared[key]

    def text(self) -> str:
        return "\n\n".join([*self.parts.values(), self._attributes])


class SplitModule(Module):
    """Gives `sink` each new function at once, as a module that can be compiled alone."""

    def __init__(self, sink: Callable[[str], None]) -> None:
        super().__init__()
        self._sink = sink
        self._declarations: dict[str, str] = {}

    def _add_function(self, name: str, function: Function, body: str, linkage: str) -> None:
        super()._add_function(name, function, body, "")
        parameters = ", ".join(x.type for x in function.parameters)
        self._declarations[name] = f"declare {function.result} @{name}({parameters}) #0"
        used = dict.fromkeys(_GLOBAL_NAME.findall(body))
        needed = [self._declarations.get(other) or self.parts[other] for other in used]
        self._sink("\n".join([*needed, self.parts[name], self._attributes]))


def _named_after(content: bytes, prefix: str) -> str:
    return f"{prefix}_{hashlib.sha256(content).hexdigest()[:16]}"


@dataclass(eq=False)
class Block:
    """Lines that run together, and the values that they leave for the blocks inside."""

    lines: list[str] = field(default_factory=list)
    known: dict[Hashable, Any] = field(default_factory=dict)
    is_hoist_barrier: bool = False  # No value is hoisted out of it.
    holds_back: int | None = None  # What would be hoisted to this depth stops here.
    shadowed: frozenset[Any] = frozenset()  # Variables whose outer values are not seen inside.


class Function:
    def __init__(self, module: Module, parameters: Sequence[DType], result: str = "void") -> None:
        self.module, self.result = module, result
        self.parameters = [Value(f"%p{i}", dtype) for i, dtype in enumerate(parameters)]
        self.blocks, self.attributes = [Block()], ""
        self._slots: list[str] = []
        self._numbers = itertools.count()

    def text(self) -> str:
        lines = [*self._slots, *self.blocks[0].lines]
        if self.result == "void":
            lines.append("ret void")
        head = f"({', '.join(map(str, self.parameters))}) #0 {self.attributes}"
        return head + "{\n" + "\n".join(lines) + "\n}"

    def line(self, text: str) -> None:
        self.blocks[-1].lines.append(text)

    def value(self, text: str, dtype: DType, lanes: int = 1) -> Value:
        name = f"%v{next(self._numbers)}"
        self.blocks[-1].lines.append(f"{name} = {text}")
        return Value(name, dtype, lanes)

    # Arithmetic

    def splat(self, x: Value, lanes: int) -> Value:
        if x.lanes == lanes:
            return x
        if not x.text.startswith("%"):
            return splat_literal(x, lanes)
        first = self.value(f"insertelement <1 x {x.type}> poison, {x}, i32 0", x.dtype)
        spread = (
            f"<1 x {x.type}> {first.text}, <1 x {x.type}> poison, <{lanes} x i32> zeroinitializer"
        )
        return self.value(f"shufflevector {spread}", x.dtype, lanes)

    def broadcast_all(self, *values: Value | int) -> list[Value]:
        """With one count of lanes. An `int` takes the type of the last value."""
        given = [x for x in values if isinstance(x, Value)] or [literal(0)]
        counts = {x.lanes for x in given}
        if len(counts) == 1 and given[0] is values[0] and len(given) == len(values):
            return given
        lanes = max(counts)
        return [
            self.splat(x if isinstance(x, Value) else literal(x, given[-1].dtype), lanes)
            for x in values
        ]

    def binary(self, op: str, a: Value | int, b: Value | int) -> Value:
        x, y = self.broadcast_all(a, b)
        return self.value(f"{op} {x}, {y.text}", x.dtype, x.lanes)

    def add(self, a: Value | int, b: Value | int) -> Value:
        return self.binary("add", a, b)

    def compare(self, test: str, a: Value | int, b: Value | int) -> Value:
        x, y = self.broadcast_all(a, b)
        kind = "fcmp" if x.dtype.kind == "f" else "icmp"
        return self.value(f"{kind} {test} {x}, {y.text}", dtypes.PRED, x.lanes)

    def select(self, condition: Value, a: Value | int, b: Value | int) -> Value:
        x, y = self.broadcast_all(a, b)
        test, x, y = self.broadcast_all(condition, x, y)
        return self.value(f"select {test}, {x}, {y}", x.dtype, x.lanes)

    def all_of(self, conditions: Iterable[Value | None]) -> Value | None:
        result = None
        for condition in filter(None, conditions):
            result = self.binary("and", result, condition) if result else condition
        return result

    def any_lane(self, condition: Value) -> Value:
        if condition.lanes == 1:
            return condition
        return self.call(f"llvm.vector.reduce.or.v{condition.lanes}i1", dtypes.PRED, 1, condition)

    def cast(self, op: str, x: Value, dtype: DType) -> Value:
        if type_name(dtype) == type_name(x.dtype):
            return x._replace(dtype=dtype)
        return self.value(f"{op} {x} to {type_name(dtype, x.lanes)}", dtype, x.lanes)

    def int_cast(self, x: Value, dtype: DType) -> Value:
        """Between integer types."""
        widen = "sext" if x.dtype.kind == "i" else "zext"
        return self.cast("trunc" if dtype.itemsize < x.dtype.itemsize else widen, x, dtype)

    def call(self, name: str, dtype: DType | None, lanes: int, *arguments: Value) -> Value:
        result = "void" if dtype is None else type_name(dtype, lanes)
        if name.startswith("llvm."):
            self.module.declare(name, result, (x.type for x in arguments))
        text = f"call {result} @{name}({', '.join(map(str, arguments))})"
        if dtype is None:
            self.line(text)
            return literal(0)
        return self.value(text, dtype, lanes)

    def intrinsic(self, name: str, *arguments: Value | int, flags: Sequence[Value] = ()) -> Value:
        values = self.broadcast_all(*arguments)
        first = values[0]
        return self.call(f"llvm.{name}.{suffix(first)}", first.dtype, first.lanes, *values, *flags)

    def vector(self, items: Sequence[Value]) -> Value:
        if len(items) == 1:
            return items[0]
        result = Value("poison", items[0].dtype, len(items))
        for number, item in enumerate(items):
            text = f"insertelement {result}, {item}, i32 {number}"
            result = self.value(text, item.dtype, len(items))
        return result

    def shuffle(self, a: Value, b: Value | None, picks: Iterable[int]) -> Value:
        chosen = list(picks)
        if len(chosen) == 1:
            return self.value(f"extractelement {a}, i32 {chosen[0]}", a.dtype)
        other, mask = b or a._replace(text="poison"), vector_literal(chosen, dtypes.S32)
        return self.value(f"shufflevector {a}, {other}, {mask}", a.dtype, len(chosen))

    def interleaved(self, vectors: Sequence[Value]) -> Value:
        """The first lane of each, then the second, and so on."""
        parts, count = list(vectors), vectors[0].lanes
        if count == 1:
            return self.vector(parts)
        while len(parts) > 2:
            pairs = zip(parts[::2], parts[1::2] + parts[:1], strict=False)
            parts = [self.shuffle(low, high, range(2 * low.lanes)) for low, high in pairs]
        ways = range(len(vectors))
        picks = (way * count + lane for lane in range(count) for way in ways)
        return self.shuffle(parts[0], parts[1], picks)

    # Memory

    def offset(self, pointer: Value, dtype: DType, count: Value | int) -> Value:
        if count == 0:
            return pointer
        steps = count if isinstance(count, Value) else literal(count)
        text = f"getelementptr {type_name(dtype)}, {pointer}, {steps}"
        return self.value(text, POINTER, max(pointer.lanes, steps.lanes))

    def load(self, pointer: Value, dtype: DType, lanes: int = 1) -> Value:
        text = f"load {type_name(dtype, lanes)}, {pointer}, align {self.alignment(dtype, lanes)}"
        return self.value(text, dtype, lanes)

    def alignment(self, dtype: DType, lanes: int) -> int:
        """What every load and store promises."""
        return 1

    def masked_load(self, pointer: Value, dtype: DType, mask: Value | None, lanes: int) -> Value:
        """Lanes that are off give zero."""
        if mask is None:
            return self.load(pointer, dtype, lanes)
        zero = literal(0, dtype, lanes)
        name = f"llvm.masked.load.{suffix(zero)}.p0"
        return self.call(name, dtype, lanes, pointer, self.splat(mask, lanes), zero)

    def store(self, value: Value, pointer: Value) -> None:
        self.line(f"store {value}, {pointer}, align {self.alignment(value.dtype, value.lanes)}")

    def atomic(self, op: str, pointer: Value, x: Value) -> Value:
        return self.value(f"atomicrmw {op} {pointer}, {x} {_ATOMIC_ORDER}", x.dtype)

    def compare_and_swap(self, pointer: Value, expected: Value, new: Value) -> Value:
        """Gives the old value."""
        pair = self.value(
            f"cmpxchg {pointer}, {expected}, {new} {_ATOMIC_ORDER} monotonic", new.dtype
        )
        return self.value(f"extractvalue {{{new.type}, i1}} {pair.text}, 0", new.dtype)

    def local_array(self, dtype: DType, count: int) -> Value:
        name = f"%s{next(self._numbers)}"
        self._slots.append(f"{name} = alloca [{count} x {type_name(dtype)}], align 16")
        return Value(name, POINTER)

    def is_not_finite(self, x: Value) -> Value:
        return self.compare("uge", self.intrinsic("fabs", x), literal(math.inf, x.dtype))

    def prefetch(self, pointer: Value, locality: int = 3) -> None:
        hints = (literal(number, dtypes.S32) for number in (0, locality, 1))
        self.call("llvm.prefetch.p0", None, 1, pointer, *hints)

    def slot(self, initial: Value) -> Slot:
        name = f"%s{next(self._numbers)}"
        self._slots.append(f"{name} = alloca {initial.type}")
        slot = Slot(self, Value(name, POINTER), initial)
        slot.set(initial)
        return slot

    # Control flow

    @contextlib.contextmanager
    def block(self) -> Iterator[Block]:
        block = Block()
        self.blocks.append(block)
        yield block
        self.blocks.pop()
        self.blocks[-1].lines += block.lines

    @contextlib.contextmanager
    def outside(self, depth: int) -> Iterator[None]:
        """Writes to an enclosing block, in front of the loop or branch that is open in it."""
        inner = self.blocks[depth + 1 :]
        del self.blocks[depth + 1 :]
        yield
        self.blocks += inner

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def land(self, label: str) -> None:
        self.line(f"br label %{label}\n{label}:")

    def jump(self, target: str) -> None:
        self.line(f"br label %{target}\n{self.label()}:")

    def branch_unless(self, condition: Value, target: str, is_rare: bool = False) -> None:
        """A condition that `is_rare` keeps the code that follows out of the usual path's way."""
        following, weights = self.label(), _RARELY if is_rare else ""
        self.line(f"br {condition}, label %{following}, label %{target}{weights}\n{following}:")

    @contextlib.contextmanager
    def when(self, condition: Value, is_rare: bool = False) -> Iterator[None]:
        end = self.label()
        with self.block():
            self.branch_unless(condition, end, is_rare)
            yield
            self.land(end)

    @contextlib.contextmanager
    def forever(self) -> Iterator[str]:
        """Gives the label that leaves the loop."""
        start, end = self.label(), self.label()
        with self.block():
            self.land(start)
            yield end
            self.line(f"br label %{start}\n{end}:")

    @contextlib.contextmanager
    def advance(self, counter: Slot, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """Runs while the counter is below `stop`."""
        with self.when(self.compare("slt", counter.get(), stop)), self.forever() as end:
            current = counter.get()
            yield current
            counter.set(following := self.binary("add nsw", current, step))
            self.branch_unless(self.compare("slt", following, stop), end)

    def loop(
        self, start: Value | int, stop: Value | int, step: Value | int = 1
    ) -> contextlib.AbstractContextManager[Value]:
        return self.advance(self.slot(self.broadcast_all(start)[0]), stop, step)


@dataclass
class Slot:
    """A value that changes."""

    function: Function
    pointer: Value
    like: Value

    def get(self) -> Value:
        return self.function.load(self.pointer, self.like.dtype, self.like.lanes)

    def set(self, value: Value) -> None:
        self.function.store(self.function.splat(value, self.like.lanes), self.pointer)


def suffix(x: Value) -> str:
    """How an intrinsic's name spells a type."""
    scalar = f"{'f' if x.dtype.kind == 'f' else 'i'}{8 * x.dtype.itemsize}"
    return scalar if x.lanes == 1 else f"v{x.lanes}{scalar}"
