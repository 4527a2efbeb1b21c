"""The table of rules for arrays, and evaluation where operands are constant."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tf2hlo.xla.analysis.evaluator import evaluate_instruction
from tf2hlo.xla.analysis.value_inference.facts import Facts
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.instruction import Instruction

Rule = TypeVar("Rule", bound=Callable[..., Any])
RULES: dict[type[Instruction], Callable[..., Facts | Sequence[Facts]]] = {}


def rule(*records: type[Instruction]) -> Callable[[Rule], Rule]:
    """Registers `function(instruction, premises, *operand_facts)`, which gives each result's."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(records, function))
        return function

    return register


def evaluate_on(x: Instruction, arrays: Sequence[np.ndarray]) -> np.ndarray:
    """The same operation on arrays whose types or sizes may differ from its operands'."""
    result = evaluate_instruction(x.rebuilt([hlo.Constant(a) for a in arrays], ()), arrays)
    return np.asarray(result)
