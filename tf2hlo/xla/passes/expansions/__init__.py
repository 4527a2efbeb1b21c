"""Each module here registers expansions."""

import importlib
import pkgutil

from tf2hlo.xla.passes.expand import CPU_EXPANSIONS, EXPANSIONS

__all__ = ["CPU_EXPANSIONS", "EXPANSIONS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
