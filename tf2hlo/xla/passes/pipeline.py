"""From a module as it was built to scheduled kernels."""

import dataclasses
import functools
from collections.abc import Callable

from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import options
from tf2hlo.xla.passes import expansions  # noqa: F401  Registers them.
from tf2hlo.xla.passes.blocking import compute_in_blocks
from tf2hlo.xla.passes.dot_merger import merge_summed_dots
from tf2hlo.xla.passes.dump import Dump
from tf2hlo.xla.passes.expand import CPU_EXPANSIONS, EXPANSIONS
from tf2hlo.xla.passes.fusion import fuse
from tf2hlo.xla.passes.loops import LOOP_RULES, simplify_loops
from tf2hlo.xla.passes.remove_checks import remove_proved_checks
from tf2hlo.xla.passes.rewrite import Rules, map_computations
from tf2hlo.xla.passes.schedule import schedule
from tf2hlo.xla.passes.siblings import merge_siblings
from tf2hlo.xla.passes.simplify import SIMPLIFICATIONS
from tf2hlo.xla.passes.winograd import WINOGRAD

Pass = Callable[[Computation], Computation]


def optimise(
    module: HloModule, is_tiled: Callable[[Instruction], bool], dump: Dump, has_amx: bool = False
) -> HloModule:
    """For the CPU. `is_tiled` picks the GEMMs that it computes tile by tile."""
    # It would magnify the error of AMX's split GEMMs.
    winograd = [WINOGRAD] if module.precision == "high" and not has_amx else []
    own = {
        "blocks": everywhere(compute_in_blocks),
        "expand": Rules(SIMPLIFICATIONS, *winograd, CPU_EXPANSIONS, EXPANSIONS).apply,
    }
    return run_passes(module, own, lambda c: fuse(c, is_tiled), dump)


def everywhere(change: Pass) -> Pass:
    """Runs a pass on each loop and branch, then on the entry."""
    return lambda entry: map_computations(entry, change)


def run_passes(module: HloModule, own: dict[str, Pass], fusing: Pass, dump: Dump) -> HloModule:
    """A backend's `own` passes come before its way of `fusing`."""
    passes: dict[str, Pass] = {
        "simplify": Rules(SIMPLIFICATIONS, *_unless_disabled("loop-rules", LOOP_RULES)).apply,
        "remove-checks": everywhere(remove_proved_checks),
        "merge-dots": everywhere(merge_summed_dots),
        "simplify-loops": everywhere(simplify_loops),
        **own,
        "fuse": everywhere(fusing),
        "merge-siblings": everywhere(merge_siblings),
        "schedule": everywhere(schedule),
    }
    if module.aliases:
        # It starts from the order above, which settles the ties among the updates.
        passes["order-updates"] = functools.partial(schedule, aliases=module.aliases)
    dump.module("input", module)
    for name, run in passes.items():
        if name not in options().disabled_passes:
            module = dataclasses.replace(module, entry=run(module.entry))
            dump.module(name, module)
    return module


def _unless_disabled(name: str, rules: Rules) -> list[Rules]:
    return [] if name in options().disabled_passes else [rules]
