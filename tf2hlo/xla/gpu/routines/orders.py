"""What sorting moves: entries, which hold all that decides an element's place.

The last field of an entry ends in the element's position in its row. That breaks ties, so any
algorithm gives the stable order. Padding has the position `NOWHERE`, and comes last.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from tf2hlo.xla.codegen import access, elementwise
from tf2hlo.xla.codegen.elementwise.conversion import widen
from tf2hlo.xla.codegen.elementwise.expr import const, select
from tf2hlo.xla.codegen.elementwise.toolkit import unsigned
from tf2hlo.xla.codegen.indices import Loops
from tf2hlo.xla.codegen.reader import Reader
from tf2hlo.xla.codegen.script_expressions import settled
from tf2hlo.xla.codegen.script_values import Number, zero
from tf2hlo.xla.gpu.routines.arrays import Array, number, parts_of
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.dtypes import S64, U8, U32, U64, DType

Entry: TypeAlias = Sequence[Number]
# Takes a row, a rank in it, and the position of the element that has this rank.
Deliver: TypeAlias = Callable[[Number, Number, Number], None]

NOWHERE = 2**32 - 1
LONGEST = 2**31  # Of a row.
_MOST_KEY_BYTES = 32  # More would not fit in registers, and stay where they are.


class Rows(NamedTuple):
    total: Dim
    length: Dim
    stride: Dim = 1

    def offset(self, row: Number, position: Number) -> Number:
        stride = number(dims.maximum(self.stride, 1))
        return (row / stride * number(self.length) + position) * stride + row % stride


@dataclass(frozen=True)
class Entries:
    """An array for each field."""

    fields: tuple[Array, ...]

    def __getitem__(self, index: Number) -> Entry:
        return [field[index] for field in self.fields]

    def __setitem__(self, index: Number, entry: Entry) -> None:
        for field, x in zip(self.fields, entry, strict=True):
            field[index] = x


def position_of(entry: Entry) -> Number:
    return entry[-1].astype(U32).astype(S64)


def is_padding(entry: Entry) -> Number:
    return entry[-1].astype(U32).eq(NOWHERE)


def choose(condition: Number, a: Entry, b: Entry) -> Entry:
    condition = settled(condition)
    return [settled(select(condition, *pair)) for pair in zip(a, b, strict=True)]


class Order(abc.ABC):
    rows: Rows
    fields: tuple[DType, ...]

    @abc.abstractmethod
    def entry(self, row: Number, position: Number) -> Entry: ...

    @abc.abstractmethod
    def padding(self) -> Entry: ...

    @abc.abstractmethod
    def precedes(self, a: Entry, b: Entry) -> Number: ...

    @property
    def entry_bytes(self) -> int:
        return sum(dtype.itemsize for dtype in self.fields)

    def entries(self, new_array: Callable[..., Array], count: Dim) -> Entries:
        return Entries(tuple(new_array(dtype, count) for dtype in self.fields))


class KeyOrder(Order):
    """By the numbers of one array, as unsigned keys. One of 32 bits shares a field."""

    def __init__(self, rows: Rows, keys: Array, descending: bool, is_total: bool) -> None:
        self.rows, self._keys, self._descending, self._is_total = rows, keys, descending, is_total
        is_widened = dtypes.is_float(keys.dtype) and keys.dtype.itemsize == 1
        self.key_bytes = 4 if is_widened else keys.dtype.itemsize
        self.fields = (U64,) if self.key_bytes <= 4 else (U64, U32)

    def _key(self, stored: Number) -> Number:
        dtype, sign = self._keys.dtype, 1 << 8 * self.key_bytes - 1
        value = widen(stored, dtype) if dtype.itemsize == 1 else stored
        key = value.astype(U8) if dtype == dtypes.PRED else unsigned(value)
        if dtypes.is_float(dtype):
            key = key if self._is_total else select(key.eq(sign), 0, key)
            key = select(key >= sign, ~key, key | sign)
        elif dtypes.is_signed(dtype):
            key ^= sign
        return (~key if self._descending else key).astype(U64)

    def entry(self, row: Number, position: Number) -> Entry:
        key, low = self._key(self._keys[self.rows.offset(row, position)]), position.astype(U32)
        return [key, low] if len(self.fields) == 2 else [key << 32 | low.astype(U64)]

    def padding(self) -> Entry:
        return [const(dtypes.integer_range(dtype)[1], dtype) for dtype in self.fields]

    def precedes(self, a: Entry, b: Entry) -> Number:
        return a[0] < b[0] if len(a) == 1 else select(a[0].eq(b[0]), a[1] < b[1], a[0] < b[0])

    def key_byte(self, entry: Entry, place: Number) -> Number:
        """Counted from the lowest, as an s32."""
        shift = place.astype(U64) * 8 + (32 if len(entry) == 1 else 0)
        return (entry[0] >> shift & 255).astype(dtypes.S32)


class ComparatorOrder(Order):
    def __init__(self, rows: Rows, inputs: Sequence[Array], comparator: Computation) -> None:
        self.rows, self._inputs, self._comparator = rows, inputs, comparator
        users = comparator.users()
        read = [users[x] or x is comparator.root for x in comparator.parameters]
        self._used = [i for i in range(len(inputs)) if any(read[2 * i : 2 * i + 2])]
        keys = [inputs[i].dtype for i in self._used]
        self._holds_keys = sum(max(dtype.itemsize, 4) for dtype in keys) <= _MOST_KEY_BYTES
        self.fields = (*(keys if self._holds_keys else [S64]), U32)

    def _keys_at(self, offset: Number) -> list[Number]:
        return [self._inputs[i][offset] for i in self._used]

    def entry(self, row: Number, position: Number) -> Entry:
        offset = self.rows.offset(row, position)
        return [*(self._keys_at(offset) if self._holds_keys else [offset]), position.astype(U32)]

    def padding(self) -> Entry:
        return [*map(_zero_of, self.fields[:-1]), const(NOWHERE, U32)]

    def precedes(self, a: Entry, b: Entry) -> Number:
        """One call of the comparator decides: whether the later element overtakes the other."""
        is_later = a[-1] > b[-1]
        sides = choose(is_later, a[:-1], b[:-1]), choose(is_later, b[:-1], a[:-1])
        keys = [side if self._holds_keys else self._keys_at(side[0]) for side in sides]
        given = dict(zip(self._used, zip(*keys, strict=True), strict=True))
        pairs = (given.get(i) or [_zero_of(x.dtype)] * 2 for i, x in enumerate(self._inputs))
        arguments = [parts_of(x) for pair in pairs for x in pair]
        (overtakes,) = Reader(Loops()).at().call(self._comparator, arguments)
        return ~is_padding(a) & (is_padding(b) | ~(overtakes ^ is_later))


def _zero_of(dtype: DType) -> Number:
    return zero(elementwise.part_dtype(dtype), access.part_count(dtype))


def order_of(x: hlo.Sort, inputs: Sequence[Array]) -> Order:
    sizes, axis = x.inputs[0].shape.dims, x.dimension
    stride = dims.product(sizes[axis + 1 :])
    rows = Rows(dims.product(sizes[:axis]) * stride, sizes[axis], stride)
    root, parameters = x.to_apply.root, x.to_apply.parameters
    if isinstance(root, hlo.Compare) and root.direction in ("LT", "GT"):
        for keys, first, second in zip(inputs, parameters[::2], parameters[1::2], strict=True):
            if {first, second} == {root.lhs, root.rhs} and not dtypes.is_complex(keys.dtype):
                descending = (root.direction == "GT") == (root.lhs is first)
                return KeyOrder(rows, keys, descending, root.total_order)
    return ComparatorOrder(rows, inputs, x.to_apply)
