"""Compiles a module, and links it with the runtime into a shared library."""

from __future__ import annotations

import copy
import dataclasses
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tf2hlo.aot.embedding import Embedding, embed_model
from tf2hlo.aot.interface import ConversionError, NamedModule
from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.cpu.program import CompiledProgram
from tf2hlo.xla.cpu.runtime.scripts import write_objects
from tf2hlo.xla.ir.cloning import map_instructions
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options

SOURCES = Path(__file__).with_name("c")
RUNTIME = Path(__file__).parents[1] / "xla" / "cpu" / "runtime"
_CORE = (
    "cpus.c",
    "executor.py",
    "helpers.c",
    "interrupt.c",
    "memory.c",
    "pool.c",
    "stopwatch.c",
    "wave.c",
)
# Routines take seconds to compile, so a library gets only those whose prefixes it uses.
_ROUTINES = {
    ("fft",): ("routine_fft.c",),
    ("permutation",): ("routine_random.py",),
    ("nonzero", "unique"): ("routine_search.c",),
    ("sort", "top_k"): ("routine_sort.c",),
    ("",): ("routine_matrix.c", "routine_band.py"),
}
_FLAGS = (
    *("-std=gnu11", "-O3", "-fwrapv", "-fno-math-errno", "-fPIC", "-pthread", "-shared"),
    *("-ffunction-sections", "-Wl,--gc-sections", "-Wl,-z,defs"),
    "-Wl,-z,nodelete",  # Its threads outlive `dlclose`.
)


class Linker:
    """Works in an empty folder. Every name that it passes to the C compiler is its own."""

    def __init__(self, folder: Path, target: Target, threads: int | None = None) -> None:
        """Products are cut up for `threads` threads, by default this machine's."""
        self.folder, self.target, self.threads = folder, target, threads
        self.embedding = Embedding(folder)
        self._compiler = _c_compiler(target)

    def link(
        self, named: NamedModule, arguments: Sequence[str | Path], exported: Sequence[str] = ()
    ) -> Path:
        """`arguments` are more sources and flags. No symbol but the `exported` ones is visible."""
        sources = self._embed(named)
        visible = f"global: {'; '.join(exported)};" if exported else ""
        (self.folder / "symbols.map").write_text(f"{{ {visible} local: *; }};\n")
        command = [
            *(*self._compiler, *_FLAGS, f"-I{RUNTIME}", "-Wl,--version-script=symbols.map"),
            *(*arguments, SOURCES / "model.c", SOURCES / "cpu.c", *sources),
            *("-o", "library.so", "-lm", "-ldl"),
        ]
        done = subprocess.run(command, cwd=self.folder, capture_output=True)
        if done.returncode:
            report = done.stderr.decode(errors="replace")
            raise ConversionError(f"the C compiler {self._compiler[0]} failed: {report}")
        return self.folder / "library.so"

    def _embed(self, named: NamedModule) -> list[str | Path]:
        module = named.with_states_in_place()
        compiled = compile_program(
            dataclasses.replace(
                module, entry=map_instructions(module.entry, _with_portable_source)
            ),
            dataclasses.replace(options(), target=self.target, threads=self.threads or 0),
        )
        embed_model(self.embedding, named, compiled, self.target)
        sources = runtime_sources(compiled)
        scripts = [path.stem for path in sources if path.suffix == ".py"]
        objects = write_objects(self.folder, self.target.triple, scripts)
        in_c = [path for path in sources if path.suffix == ".c"]
        return [*self.embedding.write(), *(path.name for path in objects), *in_c]


def _with_portable_source(x: Instruction) -> Instruction:
    if (source := x.source.portable()) is not x.source:
        x = copy.copy(x)
        x.source = source
    return x


def runtime_sources(compiled: CompiledProgram) -> list[Path]:
    names = set(_CORE)
    for symbol in set(compiled.kernels).difference(compiled.generated):
        routine = symbol.removeprefix("tf2hlo_")
        names.update(next(files for start, files in _ROUTINES.items() if routine.startswith(start)))
    return [RUNTIME / name for name in sorted(names)]


def _c_compiler(target: Target) -> list[str]:
    machine = target.triple.partition("-")[0]
    default = "cc" if machine == platform.machine() else f"{machine}-linux-gnu-gcc"
    program, *flags = shlex.split(os.environ.get("CC", "")) or [default]
    if not (path := shutil.which(program)):
        raise ConversionError(f"linking needs the C compiler {program}: install it, or set CC")
    return [os.path.abspath(path), *flags]
