"""A kernel inside another function, where its buffers may be registers."""

from collections.abc import Mapping, Sequence

from tf2hlo.xla.codegen.access import Address
from tf2hlo.xla.codegen.emitter import Lanes
from tf2hlo.xla.codegen.llvm import Function, Value, literal
from tf2hlo.xla.cpu.loops.vector_emitter import VectorEmitter
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.dtypes import DType


class InlineEmitter(VectorEmitter):
    """Its loops have fixed extents."""

    def __init__(
        self, f: Function, target: Target, buffers: Sequence[Value], sizes: Mapping[Symbol, Value]
    ) -> None:
        super().__init__(f, target)
        self.local_buffers, self._sizes = dict(enumerate(buffers)), sizes

    def size(self, symbol: Symbol) -> Value:
        return self._sizes[symbol]

    def scratch(self, size: Dim) -> Value:
        assert isinstance(size, int)
        return self.f.local_array(dtypes.U8, size)

    def _load_lanes(self, address: Address, dtype: DType, lanes: Lanes) -> Value:
        """A masked load would keep its array in memory, and wait for the stores before it."""
        f, active = self.f, lanes.active
        if not active or address.guard or self._stride(address, lanes) != 1:
            return super()._load_lanes(address, dtype, lanes)
        loaded = f.load(self.pointer(address, dtype), dtype, active)
        if active == 1:
            return f.splat(loaded, lanes.count)
        picks = (min(lane, active) for lane in range(lanes.count))
        return f.shuffle(loaded, literal(0, dtype, active), picks)
