"""Runs the IR that is generated for AMX, with calls to amx_model.c in place of the intrinsics."""

import ctypes
import dataclasses
import re
import subprocess
from pathlib import Path

from tf2hlo.xla.cpu import compiler
from tf2hlo.xla.cpu.machine.target import TARGETS, current_target

(AMX,) = (target for target in TARGETS if target.has_amx)


class AmxModel:
    def __init__(self, folder):
        source, path = Path(__file__).with_suffix(".c"), folder / "amx_model.so"
        flags = ["-O3", "-march=native", "-ffp-contract=off", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", path, "-lm"], check=True)
        self.library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)

    def counter(self, name):
        return ctypes.c_long.in_dll(self.library, f"amx_{name}")

    def install(self, monkeypatch, set_options):
        """LLVM cuts the 64-byte vectors down to this machine's."""
        host = current_target()

        class Modelled(compiler.ObjectBuilder):
            def __init__(self, options, cores):
                super().__init__(dataclasses.replace(options, target=host), cores)

            def add(self, text):
                for name in ("ldtilecfg", "tile", "tdp"):
                    text = text.replace(f"@llvm.x86.{name}", f"@amx_{name}")
                super().add(re.sub(r'"target-features"="[^"]*" ', "", text))

        set_options(target=dataclasses.replace(AMX, name="amx-model", extensions=("amx-int8",)))
        monkeypatch.setattr(compiler, "ObjectBuilder", Modelled)
