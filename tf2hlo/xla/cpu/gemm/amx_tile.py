"""The innermost loop that is made of Intel's matrix instructions."""

import itertools
from typing import ClassVar

from tf2hlo.xla.codegen.contraction import DotOrConvolution, contraction_of
from tf2hlo.xla.codegen.llvm import POINTER, Function, Value, literal
from tf2hlo.xla.cpu.gemm.amx_instructions import BLOCK, ROW_BYTES, TILE_ROWS, amx
from tf2hlo.xla.cpu.gemm.amx_multiplier import AmxMultiplier, BlockForm
from tf2hlo.xla.cpu.gemm.micro_kernel import MicroKernel, Tile
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.options import options

_A_TILES, _B_TILES = (4, 5), (6, 7)  # The first four hold the sums.
_QUARTERS = list(itertools.product(range(2), repeat=2))


class AmxTile(Tile):
    """Computes a square block of `c (+)= a * b`, with each factor a sum of one or two parts.

    The function's arguments are, in order: `a`, laid out as [row][part][a_step bytes]; `b`, laid
    out as [depth / group][part][column][group]; the bytes in a part of a row of `a`, which both pad
    with zeros to whole tiles; `c`, as [row][c_step]; and whether to add to `c`.

    A subclass sets `group`, and defines `instruction` and `narrowed`. A group has four bytes.
    """

    multiplier = AmxMultiplier
    parameters = (POINTER, POINTER, dtypes.S64, POINTER, dtypes.PRED)
    parts: ClassVar[int] = 1

    def __init__(self, f: Function, entry: MicroKernel, target: Target, form: BlockForm) -> None:
        self.f, self.form, self._instruction = f, form, self.instruction(entry)

    @classmethod
    def instruction(cls, entry: MicroKernel) -> str:
        raise NotImplementedError

    @classmethod
    def narrowed(cls, f: Function, x: Value) -> list[Value]:
        """The bits of each part of an operand, which comes in the type of the sums."""
        raise NotImplementedError

    @classmethod
    def misfits(cls, f: Function, x: Value) -> Value:
        """The lanes that two parts cannot stand for."""
        raise NotImplementedError

    @classmethod
    def least_sizes(cls) -> tuple[int, int, int]:
        """The fewest rows, columns and steps of the depth that repay packing."""
        return options().amx_sizes

    @classmethod
    def surpluses(cls, x: DotOrConvolution) -> list[Dim]:
        """By how much each size exceeds its least."""
        c = contraction_of(x)
        groups = zip((c.rows, c.columns, c.depth), cls.least_sizes(), strict=True)
        return [dims.product(group) - least for group, least in groups]

    @classmethod
    def is_applicable(cls, x: DotOrConvolution, few_rows: bool) -> bool:
        return not few_rows and all(dims.bounds(size)[1] >= 0 for size in cls.surpluses(x))

    def emit(self) -> None:
        f, c_step = self.f, self.form.c_step
        a, b, row_bytes, c, accumulates = f.parameters
        sums = [
            (f.offset(c, dtypes.U32, (i * c_step + j) * TILE_ROWS), literal(4 * c_step))
            for i, j in _QUARTERS
        ]
        with f.when(accumulates):
            for tile, place in enumerate(sums):
                amx(f, "tileloadd64", tile, *place)
        with f.when(f.binary("xor", accumulates, True)):
            for tile in range(len(sums)):
                amx(f, "tilezero", tile)
        with f.loop(0, row_bytes, ROW_BYTES) as k:
            rows = f.binary("mul", k, self.parts * BLOCK)
            self._multiply(f.offset(a, dtypes.U8, k), f.offset(b, dtypes.U8, rows))
        for tile, place in enumerate(sums):
            amx(f, "tilestored64", tile, *place)

    def _multiply(self, a: Value, b: Value) -> None:
        f, a_step = self.f, self.form.a_step
        a_row, b_row = self.parts * a_step, self.parts * 2 * ROW_BYTES
        held: dict[int, int] = {}

        def load(tile: int, start: Value, offset: int, row: int) -> None:
            if held.get(tile) != offset:
                held[tile] = offset
                amx(f, "tileloadd64", tile, f.offset(start, dtypes.U8, offset), literal(row))

        # High times low, high times high, low times high: each term replaces only one factor.
        for a_part, b_part in [(0, 0)] if self.parts == 1 else [(0, 1), (0, 0), (1, 0)]:
            for tile, (i, j) in enumerate(_QUARTERS):
                load(_A_TILES[i], a, i * TILE_ROWS * a_row + a_part * a_step, a_row)
                load(_B_TILES[j], b, (2 * b_part + j) * ROW_BYTES, b_row)
                amx(f, self._instruction, tile, _A_TILES[i], _B_TILES[j])
