"""Times the likeliest tilings of a GEMM, and cuBLAS. They add in different orders."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tf2hlo.xla.gpu.compiler import compile_program
from tf2hlo.xla.gpu.gemm.launches import Method
from tf2hlo.xla.gpu.runtime.device import Device
from tf2hlo.xla.host import disk_cache
from tf2hlo.xla.host.tuning import fastest
from tf2hlo.xla.ir.builder import XlaBuilder
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.options import CompilerOptions

_CANDIDATES = 8
_REPEATS = 32  # In one graph, so that the host's share of the time is small.


class Autotuner:
    def __init__(self, device: Device, options: CompilerOptions, load: Callable[..., Any]) -> None:
        """`load` makes an executable of a module, the device and a compiled program."""
        self.device, self.load = device, load
        self.options = dataclasses.replace(options, dump_dir="")

    def __call__(self, kernel: Computation, methods: Sequence[Method]) -> Method:
        if any(x.used_symbols for x in kernel.instructions):
            return methods[0]
        b = XlaBuilder("tuning")
        operands = [b.parameter(number, x.shape) for number, x in enumerate(kernel.parameters)]
        module = HloModule(b.name, b.build(b.call(kernel, operands)))
        key = disk_cache.key_of(module, self.options, "tuning", self.device.name)

        @functools.cache
        def arguments() -> list[Any]:
            return [self.device.upload(np.ones(x.shape.static_dims, x.dtype)) for x in operands]

        def runner(method: Method) -> Callable[[], None]:
            device = self.device
            code = compile_program(
                module, self.options, lambda *_: method, device.compile, _REPEATS
            )
            executable = self.load(module, device, code)

            def run() -> None:
                executable.enqueue(arguments())
                device.synchronize()

            return run

        return fastest(key, methods[:_CANDIDATES], runner)
