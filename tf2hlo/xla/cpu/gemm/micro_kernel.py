"""The table of micro-kernels: the innermost loops of tiled GEMMs, and when each can be used."""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.llvm import Function, Module
from tf2hlo.xla.cpu.machine.target import Target, is_extension
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.dtypes import DType

if TYPE_CHECKING:
    from tf2hlo.xla.cpu.gemm.multiplier import Multiplier


class Tile(abc.ABC):
    """Emits the function that computes one tile of sums."""

    parameters: ClassVar[tuple[DType, ...]]
    multiplier: ClassVar[type[Multiplier]]  # Packs the operands, and calls the function.
    group: ClassVar[int] = 1  # So many steps of the depth lie together in each column of `b`.
    bias: ClassVar[int] = 0  # It multiplies by `b + bias`, and its caller corrects the sums.

    @abc.abstractmethod
    def __init__(self, f: Function, entry: MicroKernel, target: Target, form: Any) -> None:
        """`form` is what the multiplier has the function specialised to."""

    @abc.abstractmethod
    def emit(self) -> None: ...

    @classmethod
    def is_applicable(cls, x: DotOrConvolution, few_rows: bool) -> bool:
        """For conditions other than the processor and the types, such as sizes or precision.

        `few_rows` is a promise about a count that is known only at run time.
        """
        return True


class MicroKernel(NamedTuple):
    tile: type[Tile]
    needs: frozenset[str]
    a: DType
    b: DType
    sums_in: DType
    speed: float = 1
    vector_bytes: int | None = None

    def runs_on(self, target: Target) -> bool:
        has_features = self.needs <= {*target.features, *target.extensions}
        return has_features and self.vector_bytes in (None, target.vector_bytes)

    def enable(self, f: Function, target: Target) -> None:
        """Lets a function use its instructions."""
        if extensions := sorted(filter(is_extension, self.needs)):
            features = ",".join(f"+{name}" for name in (*target.features, *extensions))
            f.attributes += f'"target-features"="{features}" '

    def define(self, module: Module, target: Target, form: Hashable) -> str:
        """The name of the tile's function."""
        return module.shared((self, target, form), lambda _: self._define(module, target, form))

    def _define(self, module: Module, target: Target, form: Hashable) -> str:
        f = Function(module, self.tile.parameters)
        self.enable(f, target)
        self.tile(f, self, target, form).emit()
        return module.define(f, self.tile.__name__.lower(), "internal")


MICRO_KERNELS: list[MicroKernel] = []
TileType = TypeVar("TileType", bound=type[Tile])


def micro_kernel(
    *,
    needs: Iterable[str] = (),
    a: DType,
    b: DType,
    sums_in: DType,
    speed: float = 1,
    vector_bytes: int | None = None,
) -> Callable[[TileType], TileType]:
    """Adds a tile to the table.

    `needs` are LLVM's names of processor features. The tile reads operands of the types `a` and
    `b`, and so serves all types that those hold. `speed` is a rough multiple of plain vectors'.
    `vector_bytes` keeps it to the levels whose vectors have that width.
    """

    def register(tile: TileType) -> TileType:
        MICRO_KERNELS.append(
            MicroKernel(tile, frozenset(needs), a, b, sums_in, speed, vector_bytes)
        )
        return tile

    return register


def choose(x: DotOrConvolution, target: Target, few_rows: bool = False) -> MicroKernel:
    """The fastest that can compute `x`. Among equals, the one that reads the fewest bytes."""
    c = contraction_of(x)
    able = (
        k
        for k in MICRO_KERNELS
        if k.sums_in == c.accumulator
        and dtypes.can_represent(k.a, c.a_dtype)
        and dtypes.can_represent(k.b, c.b_dtype)
        and k.runs_on(target)
        and k.tile.is_applicable(x, few_rows)
    )
    return max(able, key=lambda k: (k.speed, -k.b.itemsize, -k.a.itemsize, len(k.needs)))
