"""The micro-kernel as the runtime's factorisations call it: `strip_kernel` in routine_matrix.c."""

from tf2hlo.xla.codegen.llvm import POINTER, Function, Module, literal
from tf2hlo.xla.cpu.gemm.vector_multiplier import TileArguments, TileForm
from tf2hlo.xla.cpu.gemm.vector_tile import plain
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.routines.matrices import PANEL_REALS, STRIP_ROWS
from tf2hlo.xla.ir.dtypes import PRED, S64, DType


def emit_strip_kernel(dtype: DType, module: Module, target: Target) -> str:
    lanes = target.lanes(dtype)
    vectors = min(target.registers // 8, PANEL_REALS // lanes)
    form = TileForm(STRIP_ROWS, vectors, 1, PANEL_REALS, False, False, False)
    tile = plain(dtype).define(module, target, form)
    f = Function(module, (POINTER, S64, POINTER, POINTER, S64))
    a, depth, *panels, columns = f.parameters
    with f.loop(0, columns, vectors * lanes) as column:
        b, c = (f.offset(panel, dtype, column) for panel in panels)
        of_c = c, literal(PANEL_REALS), literal(True, PRED)
        f.call(tile, None, 1, *TileArguments(a, literal(1), depth, b, *of_c, b, literal(0)))
    return module.define(f, "strip")
