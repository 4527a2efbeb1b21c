"""Which function of the C runtime runs each `Routine` instruction, and with what sizes."""

import importlib
import pkgutil

from tf2hlo.xla.cpu.routines.call import RoutineCall, routine_call

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
