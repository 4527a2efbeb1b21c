"""Completes the options of a compilation for this machine's CPU."""

import dataclasses

from tf2hlo.xla.cpu.machine.target import current_target
from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.options import CompilerOptions, options_for


def cpu_options(
    module: HloModule | DeferredModule, given: CompilerOptions | None = None
) -> CompilerOptions:
    options = options_for(module, given)
    return dataclasses.replace(
        options,
        target=options.target or current_target(),
        threads=options.threads or native.default_threads(),
    )
