"""A module that may never have to be made."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tf2hlo.xla.ir.caching import cached
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.shape import Shape


@dataclass(eq=False)
class DeferredModule:
    """What callers need to know of a module, and the means to make the rest.

    A `key` that is not empty determines the module, and so finds its code in the disk cache. The
    shapes need not tell which of their run-time sizes are equal.
    """

    name: str
    parameter_shapes: list[Shape]
    result_shape: Shape
    aliases: dict[int, int]
    precision: str
    key: str
    make: Callable[[], HloModule]

    @staticmethod
    def of(module: HloModule, key: str = "") -> DeferredModule:
        interface = module.parameter_shapes, module.result_shape, module.aliases
        return DeferredModule(module.name, *interface, module.precision, key, lambda: module)

    @cached
    def module(self) -> HloModule:
        return self.make()
