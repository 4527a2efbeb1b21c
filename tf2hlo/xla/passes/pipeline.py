"""Runs named passes in order. Each is timed, dumped and verified, and most can be switched off."""

import dataclasses
from collections.abc import Callable, Iterator

from tf2hlo.xla.analysis.verifier import verify
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.options import CompilerOptions, options_for
from tf2hlo.xla.passes.dump import Dump
from tf2hlo.xla.passes.rewrite import Rules, map_computations
from tf2hlo.xla.stages import stage

ModuleChange = Callable[[HloModule, CompilerOptions], Computation]
ComputationChange = Callable[[Computation, CompilerOptions], Computation]


@dataclasses.dataclass(frozen=True)
class Pass:
    name: str
    run: ModuleChange  # Gives the new entry.
    required: bool = False  # The backend cannot do without it.
    optional_rules: tuple[str, ...] = ()  # Their names switch them off.


def module_pass(name: str, required: bool = False) -> Callable[[ModuleChange], Pass]:
    """Makes a pass of a function from a module to its new entry."""
    return lambda change: Pass(name, change, required)


def computation_pass(name: str, required: bool = False) -> Callable[[ComputationChange], Pass]:
    """Makes a pass of a function that gets each loop's and branch's computations, and the entry."""

    def make(change: ComputationChange) -> Pass:
        def run(module: HloModule, options: CompilerOptions) -> Computation:
            return map_computations(module.entry, lambda computation: change(computation, options))

        return Pass(name, run, required)

    return make


def rewrite_pass(name: str, *rules: Rules, required: bool = False) -> Pass:
    """Makes a pass that applies all these rules until none fits. Earlier ones are tried first."""

    def run(module: HloModule, options: CompilerOptions) -> Computation:
        enabled = (own for own in rules if own.name not in options.disabled_passes)
        return Rules(*enabled).apply(module.entry)

    return Pass(name, run, required, tuple(own.name for own in rules if own.name))


class Pipeline:
    def __init__(self, *passes: Pass) -> None:
        self._passes = passes

    def __iter__(self) -> Iterator[Pass]:
        return iter(self._passes)

    @property
    def optional(self) -> list[str]:
        """The names that `disabled_passes` may hold."""
        names = (name for p in self for name in (*[p.name] * (not p.required), *p.optional_rules))
        return list(dict.fromkeys(names))

    def run(self, module: HloModule, options: CompilerOptions | None = None) -> HloModule:
        options = options_for(module, options)
        self._check_disabled(options)
        _inspect("input", module, options)
        with options.in_force():
            for p in self:
                if p.name not in options.disabled_passes:
                    with stage(p.name):
                        module = dataclasses.replace(module, entry=p.run(module, options))
                    _inspect(p.name, module, options)
        return module

    def _check_disabled(self, options: CompilerOptions) -> None:
        for name in options.disabled_passes:
            if name not in self.optional:
                cause = "needs the pass" if any(p.name == name for p in self) else "has no pass"
                choices = ", ".join(self.optional)
                raise ValueError(f"the backend {cause} {name!r}; it can switch off {choices}")


def _inspect(name: str, module: HloModule, options: CompilerOptions) -> None:
    try:
        Dump(options.dump_dir).text(f"{name}.hlo", module.to_text)
    finally:  # A module may be too broken to print.
        if options.verify_passes or options.dump_dir:
            try:
                with stage("verify"):
                    verify(module)
            except HloError as error:
                raise HloError(f"the module is invalid after {name!r}: {error}") from None
