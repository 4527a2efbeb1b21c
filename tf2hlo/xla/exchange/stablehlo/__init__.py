"""StableHLO as our instructions. JAX's bindings of MLIR read it, and compute nothing."""

from tf2hlo.xla.exchange.stablehlo.files import decode_stablehlo, is_stablehlo
from tf2hlo.xla.exchange.stablehlo.main_function import call_main, choose_platform
from tf2hlo.xla.exchange.stablehlo.reading import MissingJaxError, read_module
from tf2hlo.xla.exchange.stablehlo.scope import Linkage
from tf2hlo.xla.exchange.stablehlo.syntax import Module

__all__ = [
    "Linkage",
    "MissingJaxError",
    "Module",
    "call_main",
    "choose_platform",
    "decode_stablehlo",
    "is_stablehlo",
    "read_module",
]
