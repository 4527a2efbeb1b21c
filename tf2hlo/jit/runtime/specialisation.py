"""A trace compiled for one description of its inputs, and how its op's tensors are arranged."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.compiler import Argument, Interface, ResourceOutput
from tf2hlo.graph.node import Site
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.hook import install_hook
from tf2hlo.jit.runtime.program import Program
from tf2hlo.jit.runtime.streams import RandomStates, StreamFamily
from tf2hlo.xla.ir.builder import XlaBuilder
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.ir.shape import Shape

# Names a parameter: the index of an input, or a random node's site and which of its states.
Slot = int | tuple[Site, int]
# Tensors that stand in for variables and for the states of random nodes.
Snapshot = Mapping[Slot, Any]


class Specialisation:
    def __init__(
        self,
        arguments: Sequence[Argument],
        result: Interface,
        module: DeferredModule,
        replayed: Collection[Slot],
        backend: str,
        counts: CacheInfo,
        family: StreamFamily,
        has_effects: bool,
    ) -> None:
        """The `replayed` parameters come from a snapshot, and what is written to them is lost."""
        self.has_effects = has_effects or bool(result.states)
        self.arguments, self.updated = arguments, frozenset(result.updates)
        states = dict(zip(_state_slots(result), result.states, strict=True))
        own_states = [slot for slot in states if slot not in replayed]
        self.input_slots: list[Slot] = [*result.parameters, *(s for s in states if s in replayed)]
        self.slots: list[Slot] = [*self.input_slots, *own_states]
        self.snapshot_slots = [
            slot
            for slot in self.slots
            if not isinstance(slot, int) or arguments[slot].kind == "resource"
        ]
        self.replayed = frozenset(replayed).intersection(self.slots)

        writes: dict[Slot, int] = dict(zip(states, result.state_updates, strict=True))
        writes.update(result.updates.items())
        lost = {place for slot, place in writes.items() if slot in replayed}
        aliases, all_results = module.aliases, list(module.result_shape.leaves())
        kept = [place for place in range(len(all_results)) if place not in lost]
        if self.replayed:
            order = {slot: i for i, slot in enumerate([*result.parameters, *states])}
            module = _rearranged(module, [order[slot] for slot in self.slots], kept)
        initial = [None if states[s].entropy else states[s].initial for s in own_states]
        assignments = {
            kept.index(place): self.slots.index(i)
            for i, place in result.updates.items()
            if place not in lost and place not in aliases
        }
        unseeded = next((states[s].name for s in own_states if states[s].entropy), "")
        install_hook()
        streams = list(map(family.stream_of, own_states))
        random = RandomStates(initial, unseeded, family.number, streams)
        self.program = Program(module, random, backend, counts, None, assignments)

        absent = set(writes.values())
        places = [place for place in range(len(all_results)) if place not in absent]
        output_of = {place: i for i, place in enumerate(places)}
        self.result_specs = [_spec_of(all_results[place]) for place in places]
        # For each output of the graph, the op's output, or the variable that it hands back.
        self.outputs = [
            x if isinstance(x, ResourceOutput) else output_of[x] for x in result.outputs
        ]
        # An output whose rank varies leaves the op with its shape beside it.
        self.shapes = {output_of[x]: output_of[shape] for x, shape in result.shapes.items()}
        self.outputs_are_results = self.outputs == list(range(len(places)))
        self.backward: Any = None  # Set by the first gradient.
        self.backward_compiles: bool | None = None
        self.vectorized: dict[Hashable, Any] = {}

    def declare_outputs(self, specs: Sequence[Any]) -> None:
        """The graph's. A program knows a quantised type only as its integers."""
        for output, spec in zip(self.outputs, specs, strict=False):
            if isinstance(output, int) and spec.dtype.is_quantized:
                self.result_specs[output] = tf.TensorSpec(
                    self.result_specs[output].shape, spec.dtype
                )

    @functools.cached_property
    def snapshot_specs(self) -> list[Any]:
        return list(map(_spec_of, self.program.deferred.parameter_shapes))

    def operands(self, inputs: Sequence[Any], replay: Snapshot) -> list[Any]:
        given: dict[Slot, Any] = dict(enumerate(inputs))
        return [replay[s] if s in self.replayed else given[s] for s in self.input_slots]

    def snapshot(self, op_outputs: Sequence[Any]) -> Snapshot:
        values = dict(zip(self.slots, op_outputs[len(self.result_specs) :], strict=False))
        return {slot: values[slot] for slot in self.snapshot_slots}

    def finish(self, inputs: Sequence[Any], op_outputs: Sequence[Any]) -> list[Any]:
        """The graph's outputs."""
        results = list(op_outputs)
        for output, shape in self.shapes.items():
            results[output] = tf.reshape(results[output], results[shape])
        return [
            inputs[x.argument] if isinstance(x, ResourceOutput) else results[x]
            for x in self.outputs
        ]


def _state_slots(result: Interface) -> list[Slot]:
    seen: collections.Counter[Site] = collections.Counter()
    slots: list[Slot] = []
    for site in result.sites:
        slots.append((site, seen[site]))
        seen[site] += 1
    return slots


def _spec_of(shape: Shape) -> Any:
    sizes = [size if isinstance(size, int) else None for size in shape.dims]
    return tf.TensorSpec(sizes, shape.dtype)


def _rearranged(whole: DeferredModule, parameters: list[int], results: list[int]) -> DeferredModule:
    """The module with its parameters in this order, and only these of its results."""
    aliases = {
        new: parameters.index(whole.aliases[old])
        for new, old in enumerate(results)
        if old in whole.aliases
    }

    def make() -> HloModule:
        builder, entry = XlaBuilder(whole.name), whole.module.entry
        given = {
            old: builder.parameter(new, entry.parameters[old].shape)
            for new, old in enumerate(parameters)
        }
        call = builder.call(entry, [given[old] for old in sorted(given)])
        root = builder.tuple([builder.get_tuple_element(call, place) for place in results])
        return HloModule(whole.name, builder.build(root), aliases, whole.precision)

    result_shapes = list(whole.result_shape.leaves())
    return dataclasses.replace(
        whole,
        parameter_shapes=[whole.parameter_shapes[old] for old in parameters],
        result_shape=Shape.tuple_of(result_shapes[old] for old in results),
        aliases=aliases,
        key=whole.key and f"{whole.key} {parameters} {results}",
        make=make,
    )
