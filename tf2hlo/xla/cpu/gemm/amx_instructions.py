"""Intel's matrix instructions (AMX).

There are eight tile registers, each configured as 16 rows of 64 bytes. The intrinsics used here
name their registers, so LLVM adds no set-up of its own.
"""

import contextlib
import struct
from collections.abc import Iterator

from tf2hlo.xla.codegen.llvm import Function, Value, literal
from tf2hlo.xla.ir import dtypes

_TILE_COUNT, TILE_ROWS, ROW_BYTES = 8, 16, 64
BLOCK = 2 * TILE_ROWS  # The rows and the columns that four tiles of sums cover.
# The palette and the first row, then each tile's bytes in a row, then each tile's rows.
_CONFIGURATION = struct.pack(
    "<BB14x8H16x8B8x", 1, 0, *[ROW_BYTES] * _TILE_COUNT, *[TILE_ROWS] * _TILE_COUNT
)


def amx(f: Function, name: str, *operands: Value | int) -> None:
    """An `int` is a tile's number."""
    values = (x if isinstance(x, Value) else literal(x, dtypes.U8) for x in operands)
    f.call(f"llvm.x86.{name}", None, 1, *values)


@contextlib.contextmanager
def configured_tiles(f: Function) -> Iterator[None]:
    """The configuration belongs to the thread, on which other libraries load their own."""
    amx(f, "ldtilecfg", f.module.table(_CONFIGURATION))
    yield
    amx(f, "tilerelease")
