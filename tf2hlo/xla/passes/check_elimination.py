"""Drops the run-time checks that cannot fail."""

from tf2hlo.xla.analysis.value_inference import ValueInference
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.pipeline import computation_pass


@computation_pass("eliminate-checks")
def eliminate_checks(computation: Computation, options: CompilerOptions) -> Computation:
    return remove_proved_checks(computation)


def remove_proved_checks(computation: Computation) -> Computation:
    """Also drops what only those checks used. Called computations are left as they are."""
    checks = [x for x in computation.instructions if isinstance(x, hlo.Check)]
    if not checks:
        return computation
    values = ValueInference(computation)
    proved = {check for check in checks if values.facts(check.predicate).hull.value == 1}
    if not proved:
        return computation
    kept = [x for x in computation.instructions if x not in proved or x is computation.root]
    return Computation.of(computation.name, computation.parameters, kept, computation.root)
