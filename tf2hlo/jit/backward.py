"""The backward pass of a compiled function, as another function to compile.

It runs the forward pass again from a snapshot of the variables and the random states. So nothing
that lives between the passes, such as a loop's tensor lists, has to cross the op's boundary.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.compiler import as_tf_errors, tf_error
from tf2hlo.graph.node import Site
from tf2hlo.graph.sites import find_again
from tf2hlo.jit import tracer
from tf2hlo.jit.runtime.specialisation import Slot, Snapshot, Specialisation
from tf2hlo.jit.trace import Trace
from tf2hlo.tf_internals import eager, graphs
from tf2hlo.tf_internals.tracing import call_flat
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.stages import CompileTimes, compilation, stage


class DerivedTrace(Trace):
    """Made from a specialisation of another trace, whose inputs it takes first.

    The `snapshot_slots` of that one come from a snapshot. `sites` says where their nodes are here.
    """

    repeated_call: Any = None  # The node that runs the forward pass again, in a gradient.

    def __init__(self, concrete: Any, source: Trace, times: CompileTimes) -> None:
        options = dataclasses.replace(source.options, freeze=False, fallback=False)
        super().__init__(concrete, options, source.counts, times)
        self._frozen = frozenset(source.frozen())
        self.snapshot_slots: list[Slot] = []
        self.sites: dict[Site, Site] = {}

    def must_split(self, inputs: Sequence[Any]) -> bool:
        return False

    def replay(self, snapshot: Snapshot) -> Snapshot:
        return {self._own_slot(slot): snapshot[slot] for slot in self.snapshot_slots}

    def frozen(self) -> Collection[int]:
        return self._frozen

    def replayed(self) -> Collection[Slot]:
        return set(map(self._own_slot, self.snapshot_slots))

    def _own_slot(self, slot: Slot) -> Slot:
        return slot if isinstance(slot, int) else (self.sites[slot[0]], slot[1])


class BackwardTrace(DerivedTrace):
    """Takes the forward inputs, gradients of `self.outputs`, and the inputs at `self.live` again.

    It gives a gradient for each forward input. A custom gradient may use a variable for itself, and
    gets the real one rather than the snapshot: as a capture, or through `self.live`.
    """

    def __init__(self, trace: Trace, forward: Specialisation) -> None:
        self.outputs = {
            i: forward.result_specs[x]
            for i, x in enumerate(forward.outputs)
            if isinstance(x, int) and _is_differentiable(forward.result_specs[x])
        }
        self._reshaped = {i for i, x in enumerate(forward.outputs) if x in forward.shapes}
        self.live: list[int] = []
        with compilation(trace.concrete.graph.name) as times, stage("tracing"):
            concrete = self._differentiate(trace)
        super().__init__(concrete, trace, times)
        self.fixed = dict(enumerate(forward.arguments))
        # With nothing to differentiate, no random number matters.
        self.snapshot_slots = [
            slot for slot in forward.snapshot_slots if self.outputs or isinstance(slot, int)
        ]
        if sites := [slot[0] for slot in self.snapshot_slots if not isinstance(slot, int)]:
            with as_tf_errors():
                place = place_of(self.repeated_call)
                self.sites = find_again(sites, trace.graph, self.graph, place)

    def _differentiate(self, trace: Trace) -> Any:
        concrete, count = trace.concrete, len(trace.placeholders)
        frozen = set(trace.frozen())
        sources = [
            i for i in range(count) if _is_differentiable(trace.specs[i]) and i not in frozen
        ]
        handed_on: set[int] = set()

        def backward(*inputs: Any) -> Sequence[Any]:
            seeds = list(inputs[count : count + len(self.outputs)])
            live = dict(zip(self.live, inputs[count + len(seeds) :], strict=True))
            for i, x in (*enumerate(inputs[:count]), *live.items()):
                graphs.copy_handle_data(trace.placeholders[i], x)
            split = trace.argument_count
            packed = call_flat(concrete, inputs[:split], inputs[split:count])
            ys = concrete.function_type.output.to_tensors(packed)
            if not self.outputs:
                return [None] * count
            call = ys[next(iter(self.outputs))].op
            self.repeated_call = call
            seeds = [
                tf.reshape(seed, tf.shape(ys[i])) if i in self._reshaped else seed
                for i, seed in zip(self.outputs, seeds, strict=True)
            ]
            found = tf.gradients([ys[i] for i in self.outputs], [inputs[i] for i in sources], seeds)
            for i, op, place in _uses_of_variables(call, concrete.graph):
                handed_on.add(i)
                if i in live:
                    graphs.replace_input(op, place, live[i])
            by_input = dict(zip(sources, found, strict=True))
            return [by_input.get(i) for i in range(count)]

        specs = [tf.TensorSpec(x.shape, x.dtype) for x in trace.placeholders]
        with tf.init_scope(), eager.stop_recording(), tracer.tracing():
            while True:
                function = tf.function(backward, autograph=False)
                again = [specs[i] for i in self.live]
                traced = function.get_concrete_function(*specs, *self.outputs.values(), *again)
                if (needed := sorted(handed_on - frozen)) == self.live:
                    return traced
                self.live = needed


def place_of(op: Any) -> int:
    """Among the nodes of its function, which the arguments are not."""
    arguments = {x.op for x in op.graph.inputs}
    return [x for x in op.graph.get_operations() if x not in arguments].index(op)


def _uses_of_variables(call: Any, forward: Any) -> Iterator[tuple[int, Any, int]]:
    """Each input that the call hands on to the gradient, and the node and place that take it."""
    for inner, handle in zip(forward.outputs, call.outputs, strict=False):
        for op in set(handle.consumers()) if handle.dtype == tf.resource else ():
            if (i := graphs.source_of_handle(forward, inner)) is not None:
                yield from [(i, op, place) for place, x in enumerate(op.inputs) if x is handle]
            elif graphs.writes_to(op, handle):
                cause = f"the gradient updates {inner.name!r}, a variable of the forward pass"
                raise tf_error(ErrorCode.UNIMPLEMENTED, cause)


def _is_differentiable(spec: Any) -> bool:
    return bool(spec.dtype.is_floating or spec.dtype.is_complex)
