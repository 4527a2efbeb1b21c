"""What each instruction means, in NumPy. It shares no code with the backends that it judges."""

import importlib
import pkgutil

from tf2hlo.xla.analysis.evaluator.interpreter import InterpretedExecutable, evaluate_instruction

__all__ = ["InterpretedExecutable", "evaluate_instruction"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
