"""With `TF2HLO_AUTOTUNE=1`, times other blockings of each tiled GEMM and keeps the fastest.

Every blocking adds in the same order, so tuning changes no result.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tf2hlo.xla.cpu.compiler import compile_program
from tf2hlo.xla.cpu.gemm.plan import Setting
from tf2hlo.xla.cpu.program import CompiledProgram, aligned
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.host import disk_cache
from tf2hlo.xla.host.tuning import fastest
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import XlaBuilder
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.options import CompilerOptions

_CANDIDATES: list[dict[str, Any]] = [
    {},
    {"cache_scale": 0.25},
    {"cache_scale": 0.5},
    {"cache_scale": 2},
    {"always_packs": True},
]


class Autotuner:
    def __init__(
        self, options: CompilerOptions, load: Callable[[HloModule, CompiledProgram], Executable]
    ) -> None:
        self.options, self.load = dataclasses.replace(options, dump_dir=""), load

    def __call__(self, x: hlo.Fusion, setting: Setting) -> Setting:
        if x.used_symbols:
            return setting
        module, arguments = self._alone(x, setting)
        key = disk_cache.key_of(module, self.options, "tuning")
        runner = functools.partial(self._runner, module, arguments)
        return setting._replace(**fastest(key, _CANDIDATES, runner))

    def _alone(self, x: hlo.Fusion, setting: Setting) -> tuple[HloModule, list[np.ndarray]]:
        b, rng, operands = XlaBuilder("tuning"), np.random.default_rng(0), []
        arguments: list[np.ndarray] = []
        for number, shape in enumerate(operand.shape for operand in x.operands):
            value = rng.uniform(1, 2, shape.static_dims).astype(shape.dtype)
            if number in setting.constants:
                operands.append(b.constant(value))
            else:
                operands.append(b.parameter(len(arguments), shape))
                arguments.append(aligned(value).view(value.dtype).reshape(value.shape))
        module = HloModule(b.name, b.build(b.call(x.calls, operands)))
        return module, arguments

    def _runner(
        self, module: HloModule, arguments: list[np.ndarray], candidate: dict
    ) -> Callable[[], object]:
        tuned = compile_program(module, self.options, lambda _, s: s._replace(**candidate))
        return functools.partial(self.load(module, tuned).run, arguments)
