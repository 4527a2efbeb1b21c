"""How an instruction runs on a GPU, and the emitter that every kernel is written with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.elementwise.expr import Expr
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.indices import stride_of, variables_of
from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, Value, literal
from tf2hlo.xla.codegen.script_values import Pointer, current_emitter, given, writing_with
from tf2hlo.xla.codegen.serial_emitter import SerialEmitter
from tf2hlo.xla.host.kernel import Launchable
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim, Symbol, SymbolicDim
from tf2hlo.xla.ir.dtypes import DType

WARP = 32
VECTOR_BYTES = 16  # The widest access. Every buffer is aligned to it.
MOST_SHARED_BYTES = 64 * 1024  # What every supported GPU gives a block.
_LARGER_SHARED_BYTES = 99 * 1024  # And every one from sm_80 on.
_TILED_SHARED_BYTES = 16 * 1024
GEMM = "cublas"  # The symbol of a launch that is a call of cuBLAS.


class Launch(NamedTuple):
    """A kernel takes its buffers, then its sizes, as 8 bytes each. With no blocks it is skipped."""

    symbol: str
    blocks: Dim
    threads: int
    shared_bytes: int
    buffers: tuple[int, ...]
    sizes: tuple[Dim, ...]


@dataclass(frozen=True)
class Plan(Launchable):
    """Its buffers are the operands, the results, then scratch memory that starts undefined."""

    launches: tuple[Launch, ...]
    scratch_bytes: tuple[Dim, ...] = ()


class Buffer(NamedTuple):
    number: int
    dtype: DType


def most_shared_bytes(architecture: str) -> int:
    return _LARGER_SHARED_BYTES if architecture >= "sm_80" else MOST_SHARED_BYTES


def new_module() -> Module:
    return Module(("nounwind convergent",))


class Parts(Module):
    """A kernel that is written here becomes a function of `whole`, which the kernel of a wave calls
    with the number of a block and the usual arguments."""

    def __init__(self, whole: Module) -> None:
        vars(self).update(vars(whole))


class _KernelFunction(Function):
    def alignment(self, dtype: DType, lanes: int) -> int:
        return min(dtype.itemsize * lanes, VECTOR_BYTES)


class KernelEmitter(SerialEmitter):
    """Lanes are the consecutive elements of one thread. They start at a multiple of their count."""

    def __init__(self, module: Module, threads: int, index_dtype: DType = dtypes.S64) -> None:
        super().__init__(_KernelFunction(module, ()), converts_halves=True)
        self.threads, self.index_dtype, self.shared_bytes = threads, index_dtype, 0
        self._buffers: dict[int, Value] = {}
        self._sizes: dict[Symbol, Value] = {}
        self._is_part = isinstance(module, Parts)
        if self._is_part:
            self.block, self.f.attributes = Value("%block", dtypes.S32), "alwaysinline "
        else:
            self.f.attributes = f'"nvvm.reqntid"="{threads}" '
            self.f.call("gpu.start", None, 1)
            self.block = self.f.call("gpu.block", dtypes.S32, 1)

    def finish(self, name: str, blocks: Dim) -> Launch:
        assert self.shared_bytes <= _LARGER_SHARED_BYTES
        if self.shared_bytes >= _TILED_SHARED_BYTES and not self._is_part:
            self.f.attributes += '"nvvm.minctasm"="1" '  # Else ptxas spills to fit one more block.
        self.f.parameters = [self.block] * self._is_part
        self.f.parameters += [*self._buffers.values(), *self._sizes.values()]
        symbol = self.f.module.define(self.f, name, "internal" if self._is_part else "ptx_kernel")
        sizes = tuple(symbol.dim for symbol in self._sizes)
        return Launch(symbol, blocks, self.threads, self.shared_bytes, tuple(self._buffers), sizes)

    def size(self, symbol: Symbol) -> Value:
        value = self._sizes.setdefault(symbol, Value(f"%n{len(self._sizes)}", dtypes.S64))
        return self.f.int_cast(value, self.index_dtype)

    def buffer(self, number: int) -> Value:
        return self._buffers.setdefault(number, Value(f"%p{len(self._buffers)}", POINTER))

    def shared(self, size: int) -> Value:
        """So many more bytes of the block's shared memory, which start undefined."""
        start = self.shared_bytes
        self.shared_bytes += -(-size // VECTOR_BYTES) * VECTOR_BYTES
        return self.f.offset(self.f.call("gpu.shared", POINTER, 1), dtypes.U8, start)

    def compute(self, x: Expr) -> Any:
        if x.op != "float_to_bfloat":
            return super().compute(x)
        f, wide, halves = self.f, self.value(x.args[0]), []
        for first in range(0, wide.lanes, 2):
            pair = f.vector([self._lane(wide, min(first + n, wide.lanes - 1)) for n in (0, 1)])
            rounded = f.call("gpu.bfloats", dtypes.U16, 2, pair)
            halves += [self._lane(rounded, n) for n in (0, 1)]
        return f.vector(halves[: wide.lanes])

    # Memory

    def pointer(self, address: Address, dtype: DType) -> Value:
        """To the first lane's element. The constant goes last, to fold into the access."""
        constant = dims.terms_of(address.offset).get((), 0)
        start = self.buffer(address.buffer)
        if address.offset != constant:
            start = self.f.offset(start, dtype, self.first_index(address.offset - constant))
        return self.f.offset(start, dtype, constant)

    def _lanes_of(self, address: Address) -> Lanes | None:
        lanes = self.lanes
        varies = lanes and lanes.variable in variables_of(address.offset, *address.guard)
        return lanes if varies else None

    def _accesses(self, address: Address, dtype: DType) -> list[tuple[Value, Value | None, int]]:
        """The place, the condition and the count of elements for each access that it takes."""
        f, lanes = self.f, self._lanes_of(address)
        holds = self.holds(address.guard)
        if not lanes or is_whole_vector(address, lanes.variable, lanes.count):
            return [(self.pointer(address, dtype), holds, lanes.count if lanes else 1)]
        stride, numbers = stride_of(address.offset, lanes.variable), range(lanes.count)
        if isinstance(stride, int):
            first = self.pointer(address, dtype)
            places = [f.offset(first, dtype, stride * number) for number in numbers]
        else:
            offsets, start = self.index(address.offset), self.buffer(address.buffer)
            places = [f.offset(start, dtype, self._lane(offsets, number)) for number in numbers]
        return [(place, holds and self._lane(holds, n), 1) for n, place in enumerate(places)]

    def _lane(self, x: Value, number: int) -> Value:
        return self.f.shuffle(x, None, [number]) if x.lanes > 1 else x

    def load(self, x: Expr) -> Value:
        f, dtype = self.f, stored_dtype(x.dtype)
        accesses = self._accesses(x.data, dtype)
        loaded = f.vector([self.load_if(holds, place, dtype, n) for place, holds, n in accesses])
        return f.compare("ne", loaded, 0) if x.dtype == dtypes.PRED else loaded

    def load_if(self, condition: Value | None, place: Value, dtype: DType, count: int) -> Value:
        """Else zeros."""
        if condition is None:
            return self.f.load(place, dtype, count)
        loaded = self.f.slot(literal(0, dtype, count))
        with self.f.when(condition):
            loaded.set(self.f.load(place, dtype, count))
        return loaded.get()

    def store(self, address: Address, value: Value) -> None:
        f, dtype = self.f, stored_dtype(value.dtype)
        value = f.int_cast(value, dtype) if value.dtype == dtypes.PRED else value
        for number, (place, condition, count) in enumerate(self._accesses(address, dtype)):
            part = f.splat(value, count) if count > 1 else self._lane(value, number)
            with f.when(condition) if condition else f.block():
                f.store(part, place)


def stored_dtype(dtype: DType) -> DType:
    return dtypes.U8 if dtype == dtypes.PRED else dtype


def is_whole_vector(address: Address, variable: Symbol, count: int) -> bool:
    """Whether the lanes are neighbours that start at an aligned place, under one guard."""
    if stride_of(address.offset, variable) != 1 or variable in variables_of(*address.guard):
        return False
    return all(c % count == 0 for c in dims.terms_of(address.offset - variable.dim).values())


def kernel_emitter() -> KernelEmitter:
    emitter = current_emitter()
    assert isinstance(emitter, KernelEmitter)
    return emitter


def launch(
    module: Module, body: Callable[..., None], blocks: Dim, threads: int, *arguments: Any
) -> Launch:
    """Runs a script in each thread. A `Buffer` reaches it as a `Pointer`, and a run-time size as
    an s64 number, also inside a list. Other arguments are known while compiling."""
    emitter = KernelEmitter(module, threads)

    def passed(x: Any) -> Any:
        if isinstance(x, Buffer):
            return Pointer(emitter.buffer(x.number), x.dtype)
        if isinstance(x, list):
            return list(map(passed, x))
        return given(emitter.first_index(x)) if isinstance(x, SymbolicDim) else x

    with writing_with(emitter):
        body(*map(passed, arguments))
    return emitter.finish(body.__name__.strip("_"), blocks)
