"""Lets a few rows of a variable change in place ahead of a check that depends on them.

A failed run must leave its variables as they were, so such an update would copy the whole array,
and copy it back. Here the run saves only the old rows, and puts them back if it fails.
"""

from collections.abc import Iterator

from tf2hlo.xla.codegen.nests import results_of
from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import SaveRows
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.aliasing import storage_of
from tf2hlo.xla.passes.changed_rows import Histories, rows_of
from tf2hlo.xla.passes.pipeline import module_pass
from tf2hlo.xla.passes.schedule import may_fail


@module_pass("save-rows")
def save_rows(module: HloModule, options: CompilerOptions) -> Computation:
    if not module.aliases:
        return module.entry
    checked = _needed_by_checks(module.entry)
    replacements = {
        x: [SaveRows(x.operands[0], rows_of(x), source=x.source), x.copy()]
        for x in _row_updates(module)
        if x in checked and not dims.at_least(options.copied_variable_bytes, x.shape.byte_size)
    }
    return replace_instructions(module.entry, replacements)


def _needed_by_checks(entry: Computation) -> set[Instruction]:
    needed: set[Instruction] = set()
    for x in reversed(entry.instructions):
        if x in needed or may_fail(x):
            needed.update(x.operands)
    return needed


def _row_updates(module: HloModule) -> Iterator[Instruction]:
    """Those that lead from an argument to the result that replaces it, outside any control flow."""
    entry, results = module.entry, results_of(module.entry)
    if any(x.shape.is_tuple for x in (*results, *entry.parameters)):
        return
    histories = Histories(entry)
    for result, parameter in module.aliases.items():
        source, versions = histories.of(storage_of(results[result]))
        is_direct = not any(isinstance(x, hlo.GetTupleElement) for x in versions)
        if is_direct and storage_of(source) is entry.parameters[parameter]:
            yield from versions
