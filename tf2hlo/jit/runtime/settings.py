"""TF's settings that decide a GPU's code. The op reads them on each run, even in a graph."""

from __future__ import annotations

import dataclasses
import enum

from tf2hlo.jit.runtime.library import load_library
from tf2hlo.xla.options import CompilerOptions

_GPU_BACKENDS = ("gpu", "gpu-emulator")


class Settings(enum.IntFlag):
    """As `tf2hlo_op_settings` in op/table.c gives them."""

    MATTER = 1
    TF32 = 2
    DETERMINISTIC = 4

    @staticmethod
    def now(backend: str) -> Settings:
        return Settings(load_library().tf2hlo_op_settings() if backend in _GPU_BACKENDS else 0)

    def applied(self, options: CompilerOptions) -> CompilerOptions:
        """The stricter of the two counts."""
        if Settings.MATTER not in self:
            return options
        tf32 = options.tf32 and Settings.TF32 in self
        deterministic = options.deterministic or Settings.DETERMINISTIC in self
        return dataclasses.replace(options, tf32=tf32, deterministic=deterministic)
