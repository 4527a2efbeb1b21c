"""From a module to one that real XLA accepts."""

import dataclasses
from typing import Any, TextIO

from tf2hlo.xla.exchange import (  # noqa: F401
    differences,
    factorisations,
    ordering,
    padded_movement,
    padded_reductions,
    philox,
)
from tf2hlo.xla.exchange.bounds import at_bounds
from tf2hlo.xla.exchange.padding import exporting, pad_entry
from tf2hlo.xla.exchange.proto_fields import FIELDS
from tf2hlo.xla.exchange.proto_values import messages
from tf2hlo.xla.exchange.proto_writing import write_module
from tf2hlo.xla.exchange.rules import AFTER_PADDING, BEFORE_PADDING, FLATTENING
from tf2hlo.xla.exchange.text import XlaPrinter
from tf2hlo.xla.exchange.tightening import tightened
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.passes.check_elimination import remove_proved_checks
from tf2hlo.xla.passes.rewrite import map_computations

_CHECKS_SHOWN = 3


@dataclasses.dataclass
class Exported:
    """A program of XLA's instructions alone. `warnings` say where it differs from the original."""

    module: HloModule  # For printing only: our backends do not run its dynamic sizes.
    warnings: list[str]

    def to_text(self) -> str:
        return XlaPrinter(self.module).module_to_text()

    def write_text(self, file: TextIO) -> None:
        """Never holds the whole text, which is over three times as large as the constants."""
        file.writelines(XlaPrinter(self.module).pieces())

    def to_proto(self) -> Any:
        """An `HloModuleProto`. This imports TensorFlow, which holds its definition."""
        proto = messages().HloModuleProto()
        write_module(proto, self.module)
        return proto


def export(module: HloModule) -> Exported:
    """Raises `ExportError` for what XLA cannot express, such as a size with no bound."""
    flat = map_computations(tightened(FLATTENING.apply(module.entry)), remove_proved_checks)
    entry = AFTER_PADDING.apply(pad_entry(BEFORE_PADDING.apply(flat)))
    for x in (x for computation in entry.nested() for x in computation.instructions):
        if x.OPCODE not in FIELDS:
            with exporting(x):
                raise HloError("it has no such instruction")
    results = list(at_bounds(entry.root.shape).leaves())
    arguments = list(at_bounds(Shape.tuple_of(x.shape for x in entry.parameters)).leaves())
    aliases = {r: a for r, a in module.aliases.items() if results[r] == arguments[a]}
    return Exported(dataclasses.replace(module, entry=entry, aliases=aliases), _lost_checks(flat))


def _lost_checks(entry: Computation) -> list[str]:
    checks = [
        x.source.prefix + "".join(piece if isinstance(piece, str) else "_" for piece in x.message)
        for computation in entry.nested()
        for x in computation.instructions
        if isinstance(x, hlo.Check | hlo.CheckSize)
    ]
    if not checks:
        return []
    more = len(checks) - _CHECKS_SHOWN
    shown = "; ".join(checks[:_CHECKS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
    return [
        f"XLA cannot express run-time checks, so these are left out: {shown}. Invalid inputs give"
        " arbitrary results; to_text(), --emit so and --emit tf-op keep the checks"
    ]
