"""Our node under `tf.vectorized_map` or `jacobian`: TF vectorises its graph, which compiles anew.

Where that cannot be done, TF loops over the node.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.jit.backward import DerivedTrace, place_of
from tf2hlo.jit.calling import Origin, call, origin_of
from tf2hlo.jit.runtime.library import OP_NAME, STATELESS_OP_NAME
from tf2hlo.jit.runtime.specialisation import Slot, Specialisation
from tf2hlo.jit.trace import Trace
from tf2hlo.tf_internals.vectorization import (
    ConversionNotImplementedError,
    RegisterPFor,
    iterations,
    vectorize,
    wrap,
)
from tf2hlo.xla.stages import compilation, stage


class _VectorizedTrace(DerivedTrace):
    """Takes the source's inputs, with a new first axis on the `stacked` ones, then its size."""

    def __init__(
        self, source: Trace, compiled: Specialisation, stacked: frozenset[int], count: int | None
    ) -> None:
        arguments = [
            dataclasses.replace(x, shape=(count, *x.shape)) if i in stacked else x
            for i, x in enumerate(compiled.arguments)
        ]
        shapes = [
            () if x.dtype == tf.resource else argument.shape
            for x, argument in zip(source.placeholders, arguments, strict=True)
        ]
        graph, once = source.concrete.graph, _call_to_run_once(source, stacked)
        with compilation(graph.name) as times, stage("tracing"):
            found = vectorize(graph, len(compiled.outputs), shapes, stacked, count, once)
        concrete, self.is_stacked, self.repeated_call = found
        super().__init__(concrete, source, times)
        self.fixed = dict(enumerate(arguments))
        self.snapshot_slots = list(compiled.replayed)
        for site, _ in (slot for slot in compiled.replayed if not isinstance(slot, int)):
            self.sites[site] = place_of(self.repeated_call), *site[1:]


def _call_to_run_once(trace: Trace, stacked: frozenset[int]) -> Any:
    """A gradient's forward pass, if it is the same for all iterations, as in a Jacobian."""
    op = trace.repeated_call if isinstance(trace, DerivedTrace) else None
    varying = {trace.placeholders[i].ref() for i in stacked}
    return op if op and varying.isdisjoint(x.ref() for x in op.inputs) else None


@RegisterPFor(OP_NAME)
@RegisterPFor(STATELESS_OP_NAME)
def _vectorize_node(node: Any) -> list[Any]:
    if (origin := origin_of(node.op)) is None:
        raise ConversionNotImplementedError("it was loaded from a file, or is compiled as it runs")
    compiled, operands = origin.specialisation, dict(zip(origin.slots, node.inputs, strict=True))
    stacked: frozenset[Any] = frozenset(slot for slot, x in operands.items() if x.is_stacked)
    snapshots = dict(zip(compiled.slots, node.outputs[len(compiled.result_specs) :], strict=False))
    if cause := _obstacle(
        origin, stacked, [slot for slot, x in snapshots.items() if x.consumers()]
    ):
        raise ConversionNotImplementedError(cause)
    size, count = iterations(node)
    trace = _vectorized(origin, stacked, count)
    tensors = {slot: x.t for slot, x in operands.items()}
    inputs = [tensors.get(i) for i in range(len(origin.trace.placeholders))]
    results = call(trace, [*inputs, size], trace.replay(tensors))
    outputs = dict(zip(compiled.outputs, map(wrap, results, trace.is_stacked), strict=True))
    return [
        *(outputs[i] for i in range(len(compiled.result_specs))),
        *(_snapshot(operands.get(slot), x) for slot, x in snapshots.items()),
    ]


def _obstacle(origin: Origin, stacked: frozenset[Any], snapshots: Sequence[Slot]) -> str:
    """Why the node cannot be vectorised, if so. `snapshots` are those that a gradient reads."""
    compiled = origin.specialisation
    if compiled.shapes:
        return "the rank of a result varies"
    if any(not isinstance(i, int) or compiled.arguments[i].kind != "tensor" for i in stacked):
        return "an axis, a variable or a random state differs between iterations"
    runs_once = _call_to_run_once(origin.trace, stacked)
    if compiled.updated - compiled.replayed or (compiled.updated and not runs_once):
        return "it updates variables"
    repeats_draws = not runs_once and any(not isinstance(x, int) for x in compiled.replayed)
    if repeats_draws or any(slot not in compiled.input_slots for slot in snapshots):
        return "the gradient of each iteration repeats its random numbers"
    return ""


def _vectorized(origin: Origin, stacked: frozenset[int], count: int | None) -> _VectorizedTrace:
    compiled = origin.specialisation
    with origin.trace.lock:
        if (stacked, count) not in compiled.vectorized:
            try:
                trace = _VectorizedTrace(origin.trace, compiled, stacked, count)
                trace.specialise(trace.placeholders)
            except (ValueError, tf.errors.OpError) as error:
                raise ConversionNotImplementedError(str(error)) from None
            compiled.vectorized[stacked, count] = trace
    found: _VectorizedTrace = compiled.vectorized[stacked, count]
    return found


def _snapshot(operand: Any, output: Any) -> Any:
    if operand is None:  # A random state, which nothing reads.
        return wrap(tf.zeros(output.shape, output.dtype), False)
    if operand.t.dtype == tf.resource:
        return wrap(tf.raw_ops.ReadVariableOp(resource=operand.t, dtype=output.dtype), False)
    return operand
