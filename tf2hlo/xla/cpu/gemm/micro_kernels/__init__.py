"""Each module here adds to the table of micro-kernels."""

import importlib
import pkgutil

from tf2hlo.xla.cpu.gemm.micro_kernel import MICRO_KERNELS, choose

__all__ = ["MICRO_KERNELS", "choose"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
