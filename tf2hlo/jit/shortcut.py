"""The eager path for a signature that has been seen: from the leaves straight to the op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.jit.runtime.node import EagerNode
from tf2hlo.jit.trace import Trace


class Shortcut:
    """Good while no tape records. `order` has the leaf that each of the trace's arguments is."""

    def __init__(self, trace: Trace, order: Sequence[int], leaves: Sequence[Any]) -> None:
        self._captures = trace.concrete.captured_inputs
        inputs = [*(leaves[leaf] for leaf in order), *self._captures]
        self._order, self._specialisation = order, trace.specialise(inputs)
        self._operands = self._specialisation.operands(inputs, {})
        self._node = EagerNode(self._specialisation, self._operands)
        self._leaf_places = [
            (place, order[slot])
            for place, slot in enumerate(self._specialisation.input_slots)
            if isinstance(slot, int) and slot < len(order)
        ]
        for place, _ in self._leaf_places:
            self._operands[place] = None
        self._pack = _packer(trace.concrete.function_type)

    def __call__(self, leaves: Sequence[Any]) -> Any:
        operands = self._operands.copy()
        for place, leaf in self._leaf_places:
            operands[place] = leaves[leaf]
        outputs = self._node(operands)
        if not self._specialisation.outputs_are_results:
            inputs = [*(leaves[leaf] for leaf in self._order), *self._captures]
            outputs = self._specialisation.finish(inputs, outputs)
        return self._pack(outputs)


def _packer(function_type: Any) -> Callable[[list[Any]], Any]:
    if type(function_type.output) is tf.TensorSpec:
        return lambda outputs: outputs[0]
    pack: Callable[[list[Any]], Any] = function_type.pack_output
    return pack
