"""Compiles the runtime's scripts to object files, which are linked with its C.

`setup.py` runs this module with a folder for them. So no call waits for them, and a change to one
needs a new build, as a change to the C does.
"""

import importlib
import platform
import sys
from collections.abc import Iterable
from pathlib import Path

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.cpu.machine.llc import compile_ir
from tf2hlo.xla.cpu.machine.target import TARGETS

# Modules of this package, each with a function `define(module, target)`.
SCRIPTS = ("executor", "routine_band", "routine_random")


def write_objects(
    folder: Path, machine: str = platform.machine(), names: Iterable[str] = SCRIPTS
) -> list[Path]:
    """For the narrowest target of an architecture, so that all its processors run them."""
    *_, target = (t for t in TARGETS if t.triple.startswith(machine))
    paths = []
    for name in names:
        module = Module(("nounwind uwtable",))
        importlib.import_module(f"{__package__}.{name}").define(module, target)
        paths.append(folder / f"{name}.o")
        paths[-1].write_bytes(compile_ir(module.text(), (target.triple, target.features)))
    return paths


if __name__ == "__main__":
    write_objects(Path(sys.argv[1]))
