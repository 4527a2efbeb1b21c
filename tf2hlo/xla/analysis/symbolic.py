"""Integer values as sizes.

This is value inference that may add to the program. It gives each unknown element a symbol, such
as a result that may have wrapped around. Where only a huge array could make a size overflow its
type, it adds a run-time check instead, and keeps the expression.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Hashable, Iterable, Sequence

from tf2hlo.xla.analysis.array_sizes import ArraySizes
from tf2hlo.xla.analysis.value_inference import ValueInference
from tf2hlo.xla.analysis.value_inference.facts import Element, Facts, integer, is_whole, whole_range
from tf2hlo.xla.analysis.value_inference.integers import HIGHEST_SIZE
from tf2hlo.xla.analysis.value_inference.premises import Path, Premises
from tf2hlo.xla.analysis.value_inference.walk import Walk
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import BuildError, XlaBuilder, XlaOp
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.instruction import Instruction, Message

MAX_NAMED = 64  # A larger array is data. Its elements get symbols only when they are asked for.
MAX_FACTOR = 1 << 22  # An s64 size times more than this is likely a hash, which is meant to wrap.
MAX_ARRAYS = 4  # An s32 size that is at most so many arrays' elements is checked, not wrapped.


def resolve_sizes(inference: ValueInference, op: XlaOp) -> list[Dim]:
    """The elements of a statically shaped integer array, in row-major order.

    Each is an int, an expression over sizes, or a symbol that this defines. It may be negative.
    """
    x = inference.instruction_of(op)
    if not (is_whole(op.dtype) and op.shape.is_static):
        raise BuildError(f"sizes must be a fixed number of integers, not {op.shape}")
    if isinstance(x, hlo.Constant):
        return [int(value) for value in x.value.flat]
    if inference not in _resolvers:
        _resolvers[inference] = _Resolver(inference.checked)
    return _resolvers[inference].resolve(op)


class _Unknown(Symbol):
    """An element of an array. The program defines the symbol only once a size uses it."""

    def __init__(self, x: Instruction, path: Path, place: int, element: Element, facts: Facts):
        lowest, highest = whole_range(facts.shape.dtype)
        lower = element.lower if element.lower > lowest or not lowest else -math.inf
        is_bounded = element.upper < min(highest, HIGHEST_SIZE) or facts.shape.dtype.itemsize < 4
        super().__init__("n", lower, element.upper if is_bounded else math.inf)
        self.origin = x, path, place
        self.dtype = facts.shape.dtype
        self.is_defined = False


class _Resolver(Premises):
    def __init__(self, checked: set[Dim]) -> None:
        super().__init__(checked)
        self._walk = Walk(self)
        self._assumed: list[tuple[Instruction, Dim, Message]] = []
        self._named: dict[Hashable, Dim] = {}
        self._arrays = ArraySizes()

    def resolve(self, op: XlaOp) -> list[Dim]:
        self._builder = weakref.proxy(op.builder)
        x, facts = op.instruction, self._walk.facts(op.instruction)
        sizes = [
            self._name((x, place), x, (), place, element, facts)
            if element.size is None
            else element.size
            for place, element in enumerate(facts.elements())
        ]
        for origin, constraint, message in self._assumed:
            with op.builder.sourced(origin.source):
                op.builder.require(constraint, *message)
        self._assumed.clear()
        self._define(op.builder, sizes)
        return sizes

    def is_at_most_highest(self, x: Instruction, size: Dim) -> bool:
        return self._assume_fits(x, size, whole_range(x.shape.dtype)[1] - size)

    def is_at_least_lowest(self, x: Instruction, size: Dim) -> bool:
        return self._assume_fits(x, size, size - whole_range(x.shape.dtype)[0])

    def _assume_fits(self, x: Instruction, size: Dim, constraint: Dim) -> bool:
        dtype, symbol = x.shape.dtype, dims.as_symbol(size)
        if isinstance(symbol, _Unknown) and symbol.dtype == dtype:
            return True
        if dtype not in (dtypes.S32, dtypes.S64) or not self._is_tame(x, size):
            return constraint in self.checked
        if dtype == dtypes.S32:  # All sizes are computed in s64.
            self._assumed.append((x, constraint, ("the size ", size, " overflows int32")))
        return True

    def _is_tame(self, x: Instruction, size: Dim) -> bool:
        if isinstance(x, hlo.SizeValue) or not _is_from_sizes(size):
            return isinstance(x, hlo.SizeValue)
        if x.shape.dtype == dtypes.S32:
            return self._arrays.needed_for(size, self._builder, 2**31 // MAX_ARRAYS) <= MAX_ARRAYS
        return max(map(abs, dims.terms_of(size).values())) < MAX_FACTOR

    def is_positive(self, x: Instruction, divisor: Dim) -> bool:
        if not _is_from_sizes(divisor) or dims.bounds(divisor)[1] < 1:
            return super().is_positive(x, divisor)
        self._assumed.append((x, divisor - 1, ("Integer division by zero",)))
        return True

    def complete(self, x: Instruction, path: Path, facts: Facts, given: Sequence[Facts]) -> Facts:
        """Names each unknown element. Equal operations on equal elements get the same name."""
        shape = facts.shape
        is_small = facts.can_be_listed and math.prod(shape.static_dims) <= MAX_NAMED
        if facts.exact is not None or not (is_whole(shape.dtype) and is_small):
            return facts
        is_mapped = isinstance(x, hlo.Elementwise) and all(f.can_be_listed for f in given)
        columns = [operand.elements() for operand in given] if is_mapped else []
        elements = list(facts.elements())
        for place, element in enumerate(elements):
            if element.size is None and element.upper <= HIGHEST_SIZE:
                row = tuple(column[place].size for column in columns)
                is_shared = bool(row) and None not in row
                key = (x.opcode, x.attributes, shape.dtype, row) if is_shared else (x, path, place)
                size = self._name(key, x, path, place, element, facts)
                elements[place] = integer(element.lower, element.upper, size, element.ceiling)
        return Facts.of(shape, elements)

    def _name(
        self, key: Hashable, x: Instruction, path: Path, place: int, element: Element, facts: Facts
    ) -> Dim:
        if key not in self._named:
            self._named[key] = _Unknown(x, path, place, element, facts).dim
        return self._named[key]

    def _define(self, b: XlaBuilder, sizes: Iterable[Dim]) -> None:
        used = {s for size in sizes for s in dims.symbols_of(size) if isinstance(s, _Unknown)}
        for symbol in sorted(used, key=lambda s: s.key):
            if not symbol.is_defined:
                x, path, place = symbol.origin
                array = XlaOp(b, x)
                for index in path:
                    array = b.get_tuple_element(array, index)
                b.emit(hlo.DefineSize, _element_as_size(array, place), symbol)
                symbol.is_defined = True


def _is_from_sizes(size: Dim) -> bool:
    return not any(isinstance(symbol, _Unknown) for symbol in dims.symbols_of(size))


def _element_as_size(array: XlaOp, place: int) -> XlaOp:
    b = array.builder
    if array.shape.size != 1:
        array = b.slice_in_dim(b.reshape(array, [array.shape.size]), place, place + 1, 0)
    if array.dtype == dtypes.U64:
        array = b.min(array, HIGHEST_SIZE)
    return b.reshape(array, []).astype(dtypes.S64)


_resolvers: weakref.WeakKeyDictionary[ValueInference, _Resolver] = weakref.WeakKeyDictionary()
