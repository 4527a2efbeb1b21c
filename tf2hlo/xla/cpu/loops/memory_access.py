"""Vector loads and stores, in the cheapest form that their index allows."""

from __future__ import annotations

from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.indices import compounds_in, stride_of, variables_of
from tf2hlo.xla.codegen.llvm import POINTER, Function, Value, literal, suffix
from tf2hlo.xla.codegen.operations import gather
from tf2hlo.xla.codegen.serial_emitter import SerialEmitter
from tf2hlo.xla.cpu.loops.interleaving import SHUFFLED_STRIDE, Fields, deinterleaved, interleaved
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.dtypes import DType


def unit_stride_constraint(stride: Dim | None) -> Dim | None:
    """When a stride that is 0 or 1, as in a run-time broadcast, is 1."""
    if stride is None or isinstance(stride, int) or dims.bounds(stride) != (0, 1):
        return None
    return stride - 1


def stored_dtype(dtype: DType) -> DType:
    return dtypes.U8 if dtype == dtypes.PRED else dtype


def _fenced(f: Function, mask: Value) -> Value:
    """Hides from LLVM what a mask is made of, unless all of it is constant.

    On AVX2, LLVM 22 splits a wide masked load into registers. Where it can prove that a piece's
    mask is off, as in `and(x, constant)`, it may take that mask for on and load the whole piece.
    """
    words = f.cast("bitcast", f.cast("sext", mask, dtypes.S32), dtypes.F32)
    hidden = f.cast("bitcast", f.intrinsic("arithmetic.fence", words), dtypes.S32)
    is_constant = f.call(f"llvm.is.constant.v{mask.lanes}i1", dtypes.PRED, 1, mask)
    return f.select(is_constant, mask, f.compare("slt", hidden, 0))


class MemoryEmitter(SerialEmitter):
    """For a function whose first parameters are a kernel's `buffers` and `sizes`."""

    def __init__(self, function: Function, target: Target) -> None:
        super().__init__(function, target.converts_halves)
        self.target = target
        self.symbols: list[Symbol] = []
        self.local_buffers: dict[int, Value] = {}
        self.records: dict[Address, Fields] = {}

    def _entry(self, parameter: int, number: int, dtype: DType) -> Value:
        f = self.f
        with f.outside(0):
            return self.once(
                (parameter, number),
                frozenset(),
                lambda: f.load(f.offset(f.parameters[parameter], dtype, number), dtype),
            )

    def size(self, symbol: Symbol) -> Value:
        if symbol not in self.symbols:
            self.symbols.append(symbol)
        return self._entry(1, self.symbols.index(symbol), dtypes.S64)

    def buffer(self, number: int) -> Value:
        return self.local_buffers.get(number) or self._entry(0, number, POINTER)

    def pointer(self, address: Address, dtype: DType) -> Value:
        """To the first lane's element."""
        return self.f.offset(self.buffer(address.buffer), dtype, self.first_index(address.offset))

    def _lanes_of(self, address: Address) -> Lanes | None:
        lanes = self.lanes
        varies = lanes and lanes.variable in variables_of(address.offset, *address.guard)
        return lanes if varies else None

    def _stride(self, address: Address, lanes: Lanes) -> Dim | None:
        stride = stride_of(address.offset, lanes.variable)
        return 1 if unit_stride_constraint(stride) in lanes.assumed else stride

    def load(self, x: Expr) -> Value:
        address, dtype, f = x.data, stored_dtype(x.dtype), self.f
        if lanes := self._lanes_of(address):
            loaded = self._load_lanes(address, dtype, lanes)
        else:
            pointer = self.pointer(address, dtype)
            if inside := self.holds(address.guard):
                pointer = f.select(inside, pointer, f.module.table(bytes(8)))
            loaded = f.load(pointer, dtype)
        return f.compare("ne", loaded, 0) if x.dtype == dtypes.PRED else loaded

    def _load_lanes(self, address: Address, dtype: DType, lanes: Lanes) -> Value:
        f, count, stride = self.f, lanes.count, self._stride(address, lanes)
        inside = self.holds(address.guard)
        mask = f.all_of([lanes.mask, inside])
        if stride == 1:
            is_split = count > self.target.lanes(dtype) and dtype.itemsize >= 4
            if mask and inside and is_split and self.target.name == "avx2":
                mask = _fenced(f, f.splat(mask, count))
            return f.masked_load(self.pointer(address, dtype), dtype, mask, count)
        if stride is None and not mask and (times := self._repeats(address.offset, lanes)):
            distinct = f.load(self.pointer(address, dtype), dtype, count // times)
            return f.shuffle(distinct, None, (lane // times for lane in range(count)))
        if stride is None or mask:
            offsets = self.index(address.offset)
            pointers = f.offset(self.buffer(address.buffer), dtype, offsets)
            if mask:
                pointers = f.select(mask, pointers, f.module.table(bytes(8)))
            return f.splat(gather(f, pointers, dtype), count)
        if (fields := self.records.get(address)) and fields.stride == stride:
            return self._load_field(address, dtype, fields, count)
        first = self.pointer(address, dtype)
        if stride == 0:
            return f.splat(f.load(first, dtype), count)
        if isinstance(stride, int) and abs(stride) <= SHUFFLED_STRIDE:
            start, span = min(0, stride * (count - 1)), abs(stride) * (count - 1) + 1
            everything = f.load(f.offset(first, dtype, start), dtype, span)
            return f.shuffle(everything, None, (stride * lane - start for lane in range(count)))
        result = Value("poison", dtype, count)
        for lane in range(count):
            one = f.load(f.offset(first, dtype, self.first_index(stride * lane)), dtype)
            result = f.value(f"insertelement {result}, {one}, i32 {lane}", dtype, count)
        return result

    def _repeats(self, offset: Dim, lanes: Lanes) -> int | None:
        """How many lanes in a row read each element, if those are consecutive."""
        for atom in compounds_in(offset):
            position, times = atom.args[0], atom.args[-1]
            if atom.function == "floordiv" and times in (2, 4, 8) and isinstance(times, int):
                rest = offset - dims.from_terms({(atom,): 1})
                fits = lanes.count > times and self._takes_whole_groups(position, times, lanes)
                if fits and lanes.variable not in variables_of(rest):
                    return times
        return None

    def _load_field(self, address: Address, dtype: DType, fields: Fields, count: int) -> Value:
        f, (first, span, stride) = self.f, fields

        def load_all() -> list[Value]:
            """A load that would pass the last field starts earlier."""
            start, last = self.pointer(first, dtype), stride * (count - 1) + span - count
            stored = []
            for at in range(0, stride * count, count):
                loaded = f.load(f.offset(start, dtype, min(at, last)), dtype, count)
                picks = (min(at - last + lane, count - 1) for lane in range(count))
                stored.append(f.shuffle(loaded, None, picks) if at > last else loaded)
            return deinterleaved(f, stored)

        place = address.offset - first.offset
        assert isinstance(place, int)
        return self.once(fields, variables_of(first.offset), load_all)[place]

    def store(self, address: Address, value: Value) -> None:
        f, lanes = self.f, self._lanes_of(address)
        value = f.int_cast(value, dtypes.U8) if value.dtype == dtypes.PRED else value
        inside = self.holds(address.guard)
        if inside and inside.lanes == 1:
            with f.when(inside):
                self._store(address, value, lanes, None)
        else:
            self._store(address, value, lanes, inside)

    def store_interleaved(self, values: dict[Address, Value]) -> bool:
        """Makes one store of several that fill each other's gaps, if these do."""
        f, first, ways = self.f, next(iter(values)), len(values)
        lanes = self._lanes_of(first)
        together = [Address(first.buffer, first.offset + way) for way in range(ways)]
        if not lanes or ways == 1 or list(values) != together:
            return False
        if self._stride(first, lanes) != ways or (lanes.mask and not lanes.active):
            return False
        count, dtype = lanes.count, stored_dtype(values[first].dtype)
        parts = [f.splat(f.int_cast(value, dtype), count) for value in values.values()]
        start, size = self.pointer(first, dtype), (lanes.active or count) * ways
        for at, vector in zip(range(0, size, count), interleaved(f, parts), strict=False):
            own = f.shuffle(vector, None, range(size - at)) if size - at < count else vector
            f.store(own, f.offset(start, dtype, at))
        return True

    def _store(
        self, address: Address, value: Value, lanes: Lanes | None, inside: Value | None
    ) -> None:
        f, dtype = self.f, value.dtype
        if lanes is None:
            f.store(value, self.pointer(address, dtype))
            return
        value, stride = f.splat(value, lanes.count), self._stride(address, lanes)
        mask = f.all_of([lanes.mask, inside])
        if stride != 1:
            pointers = f.offset(self.buffer(address.buffer), dtype, self.index(address.offset))
            name = f"llvm.masked.scatter.{suffix(value)}.v{lanes.count}p0"
            mask = mask or literal(True, dtypes.PRED, lanes.count)
            f.call(name, None, 1, value, f.splat(pointers, lanes.count), mask)
        elif mask is None:
            f.store(value, self.pointer(address, dtype))
        elif lanes.active and not inside:  # Masked stores are slow on AMD's processors.
            f.store(f.shuffle(value, None, range(lanes.active)), self.pointer(address, dtype))
        else:
            name = f"llvm.masked.store.{suffix(value)}.p0"
            f.call(name, None, 1, value, self.pointer(address, dtype), mask)
