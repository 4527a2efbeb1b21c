"""Intel's matrix instructions (AMX), and the innermost loop that is made of them.

There are eight tile registers, each configured as 16 rows of 64 bytes. `tdpbf16ps c, a, b` does
`c[m][n] += a[m][2k] * b[k][2n] + a[m][2k + 1] * b[k][2n + 1]` for every k, with f32 in `c` and bf16
in the others. The intrinsics used here name their registers, so LLVM adds no set-up of its own.
"""

import contextlib
import itertools
import struct
from collections.abc import Iterator
from typing import NamedTuple

from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, Value, literal
from tf2hlo.xla.ir import dtypes

_TILE_COUNT, _TILE_ROWS, _ROW_BYTES = 8, 16, 64
# The palette and the first row, then each tile's bytes in a row, then each tile's rows.
_CONFIGURATION = struct.pack(
    "<BB14x8H16x8B8x", 1, 0, *[_ROW_BYTES] * _TILE_COUNT, *[_TILE_ROWS] * _TILE_COUNT
)
_A_TILES, _B_TILES = (4, 5), (6, 7)  # The first four hold the sums.
_QUARTERS = list(itertools.product(range(2), repeat=2))

BLOCK = 32  # One trip of the loop covers this many rows, columns and steps of the depth.


def _instruction(f: Function, name: str, *operands: Value | int) -> None:
    """An `int` is a tile's number."""
    values = (x if isinstance(x, Value) else literal(x, dtypes.U8) for x in operands)
    f.call(f"llvm.x86.{name}", None, 1, *values)


@contextlib.contextmanager
def configured_tiles(f: Function) -> Iterator[None]:
    """The configuration belongs to the thread, on which other libraries load their own."""
    _instruction(f, "ldtilecfg", f.module.table(_CONFIGURATION))
    yield
    _instruction(f, "tilerelease")


class AmxMicroKernel(NamedTuple):
    """Computes a square block of `c (+)= a * b`, with each factor a sum of one or two bf16 parts.

    Its arguments are, in order: `a`, laid out as bf16[row][part][a_step]; `b`, laid out as
    bf16[depth / 2][part][column][2]; the depth, which both pad with zeros to whole blocks;
    `c`, as f32[row][c_step]; and whether to add to `c`.
    """

    parts: int
    a_step: int
    c_step: int

    def define(self, module: Module) -> str:
        f = Function(module, (POINTER, POINTER, dtypes.S64, POINTER, dtypes.PRED))
        a, b, depth, c, adds = f.parameters
        sums = [
            (f.offset(c, dtypes.F32, (i * self.c_step + j) * _TILE_ROWS), literal(4 * self.c_step))
            for i, j in _QUARTERS
        ]
        with f.when(adds):
            for tile, place in enumerate(sums):
                _instruction(f, "tileloadd64", tile, *place)
        with f.when(f.binary("xor", adds, True)):
            for tile in range(len(sums)):
                _instruction(f, "tilezero", tile)
        with f.loop(0, depth, BLOCK) as k:
            rows = f.binary("mul", k, self.parts * BLOCK)
            self._multiply(f, f.offset(a, dtypes.U16, k), f.offset(b, dtypes.U16, rows))
        for tile, place in enumerate(sums):
            _instruction(f, "tilestored64", tile, *place)
        return module.define(f, "amx", "internal")

    def _multiply(self, f: Function, a: Value, b: Value) -> None:
        a_row, b_row = self.parts * self.a_step, self.parts * 2 * BLOCK
        held: dict[int, int] = {}

        def load(tile: int, start: Value, offset: int, row: int) -> None:
            if held.get(tile) != offset:
                held[tile] = offset
                place = f.offset(start, dtypes.U16, offset)
                _instruction(f, "tileloadd64", tile, place, literal(2 * row))

        # High times low, high times high, low times high: each term replaces only one factor.
        for a_part, b_part in [(0, 0)] if self.parts == 1 else [(0, 1), (0, 0), (1, 0)]:
            for tile, (i, j) in enumerate(_QUARTERS):
                load(_A_TILES[i], a, i * _TILE_ROWS * a_row + a_part * self.a_step, a_row)
                load(_B_TILES[j], b, (2 * b_part + j) * BLOCK, b_row)
                _instruction(f, "tdpbf16ps", tile, _A_TILES[i], _B_TILES[j])
