"""`xla.compile`, and the backends that it chooses between."""

import importlib

from tf2hlo.xla.analysis.verifier import verify
from tf2hlo.xla.executable import Executable
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.stages import compilation, stage

# Imported on use, because a backend may need what another machine lacks.
_BACKENDS = {
    "interpreter": ("tf2hlo.xla.analysis.evaluator", "InterpretedExecutable"),
    "cpu": ("tf2hlo.xla.cpu.executable", "CpuExecutable"),
    "gpu": ("tf2hlo.xla.gpu.cupy_executable", "CupyExecutable"),
    "gpu-emulator": ("tf2hlo.xla.gpu.executable", "on_emulator"),
}
BACKENDS = ("auto", *_BACKENDS)


def compile(
    program: HloModule | Computation | DeferredModule,
    backend: str = "auto",
    options: CompilerOptions | None = None,
) -> Executable:
    if backend not in BACKENDS:
        raise ValueError(f"there is no backend {backend!r}; choose from {', '.join(BACKENDS)}")
    module = HloModule(program.name, program) if isinstance(program, Computation) else program
    path, name = _BACKENDS["cpu" if backend == "auto" else backend]
    with compilation(module.name) as times:
        if isinstance(module, DeferredModule) and not (module.key and backend in ("auto", "cpu")):
            module = module.module  # Only the CPU's backend can do without it.
        if isinstance(module, HloModule):
            with stage("verify"):
                verify(module)
        kind = getattr(importlib.import_module(path), name)
        executable: Executable = kind(module, options=options)
    executable.compile_times = times
    return executable
