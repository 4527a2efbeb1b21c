"""The backward pass of a compiled function, as another function to compile.

It runs the forward pass again from a snapshot of the variables and the random states. So nothing
that lives between the passes, such as a loop's tensor lists, has to cross the op's boundary.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.ops import handle_data_util

from tf2hlo.compiler import CompilationResult
from tf2hlo.jit import tracer
from tf2hlo.jit.specialisation import Slot, Snapshot, Specialisation
from tf2hlo.jit.trace import Trace


class BackwardTrace(Trace):
    """Takes the forward inputs, then gradients of `self.outputs`. Gives one for each input."""

    def __init__(self, trace: Trace, forward: Specialisation) -> None:
        self.outputs = {
            i: forward.result_specs[x]
            for i, x in enumerate(forward.outputs)
            if isinstance(x, int) and _is_differentiable(forward.result_specs[x])
        }
        self._updated, self._snapshot_slots = forward.updated, forward.snapshot_slots
        self._frozen, self._call_name = frozenset(trace.frozen()), ""
        options = dataclasses.replace(trace.options, freeze=False)
        super().__init__(self._differentiate(trace), options, trace.counts)
        self.fixed = dict(enumerate(forward.arguments))

    def replay(self, snapshot: Snapshot) -> Snapshot:
        return {self._own_slot(slot): value for slot, value in snapshot.items()}

    def frozen(self) -> Collection[int]:
        return self._frozen

    def replayed(self, result: CompilationResult) -> Collection[Slot]:
        # A custom gradient may update a variable of its own, and that must not be lost.
        return set(map(self._own_slot, self._snapshot_slots)) - (
            set(result.updates) - self._updated
        )

    def _own_slot(self, slot: Slot) -> Slot:
        return slot if isinstance(slot, int) else (f"{self._call_name}/{slot[0]}", slot[1])

    def _differentiate(self, trace: Trace) -> Any:
        concrete, count = trace.concrete, len(trace.placeholders)
        sources = [
            i for i in range(count) if _is_differentiable(trace.specs[i]) and i not in self._frozen
        ]

        def backward(*inputs: Any) -> Sequence[Any]:
            for placeholder, x in zip(trace.placeholders, inputs, strict=False):
                handle_data_util.copy_handle_data(placeholder, x)
            split = trace.argument_count
            packed = concrete._call_flat(list(inputs[:split]), list(inputs[split:count]))
            ys = concrete.function_type.output.to_tensors(packed)
            self._call_name = ys[next(iter(self.outputs))].op.name
            found = tf.gradients(
                [ys[i] for i in self.outputs], [inputs[i] for i in sources], list(inputs[count:])
            )
            by_input = dict(zip(sources, found, strict=True))
            return [by_input.get(i) for i in range(count)]

        specs = [tf.TensorSpec(x.shape, x.dtype) for x in trace.placeholders]
        with tf.init_scope(), record.stop_recording(), tracer.tracing():
            function = tf.function(backward, autograph=False)
            return function.get_concrete_function(*specs, *self.outputs.values())


def _is_differentiable(spec: Any) -> bool:
    return bool(spec.dtype.is_floating or spec.dtype.is_complex)
