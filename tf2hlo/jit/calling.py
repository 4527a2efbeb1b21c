"""Calls a trace, eagerly or in a graph, in a way that tapes and `tf.gradients` can follow."""

import dataclasses
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import tensorflow as tf

from tf2hlo.compiler import ResourceOutput
from tf2hlo.jit.backward import BackwardTrace, DerivedTrace
from tf2hlo.jit.runtime.library import OP_NAME, STATELESS_OP_NAME
from tf2hlo.jit.runtime.node import EagerNode, add_node, add_snapshot
from tf2hlo.jit.runtime.specialisation import Slot, Snapshot, Specialisation
from tf2hlo.jit.stand_in import stand_in
from tf2hlo.jit.trace import NeedsRun, Trace
from tf2hlo.tf_internals import eager, graphs
from tf2hlo.tf_internals.gradients import RewrittenFunction, is_filled_in
from tf2hlo.tf_internals.tracing import as_concrete, call_flat
from tf2hlo.xla.stages import CompileTimes


class _Call(NamedTuple):
    """What the gradient of one call starts from."""

    trace: Trace
    specialisation: Specialisation
    inputs: Sequence[Any]
    op_outputs: Sequence[Any]


class Origin:
    """What a graph's node was made from. `slots` names its inputs."""

    def __init__(self, trace: Trace, specialisation: Specialisation) -> None:
        self.trace, self.specialisation = trace, specialisation
        # An input that the program ignores may still get a gradient, from a custom one.
        taken = {*specialisation.input_slots, *trace.frozen()}
        ignored = [i for i in range(len(trace.placeholders)) if i not in taken]
        self.slots: list[Slot] = [*specialisation.input_slots, *ignored]


_origins: weakref.WeakValueDictionary[bytes, Origin] = weakref.WeakValueDictionary()


def origin_of(op: Any) -> Origin | None:
    return _origins.get(op.get_attr("key"))


def call(
    trace: Trace, arguments: Sequence[Any], replay: Snapshot, captures: Sequence[Any] | None = None
) -> Any:
    """The function's structured result for these flat arguments. `captures` replace its own."""
    concrete, is_eager = trace.concrete, tf.executing_eagerly()
    captures = concrete.captured_inputs if captures is None else captures
    inputs = [*arguments, *captures]
    if trace.must_split(inputs):
        return trace.split()(arguments, captures)
    if not is_eager or eager.could_possibly_record():
        for variable in concrete.graph.variables:
            eager.variable_accessed(variable)
    try:
        specialisation = trace.specialise(inputs)
    except NeedsRun as need:
        if is_eager or isinstance(trace, DerivedTrace):
            raise
        graphs.forbid_saving(need.message)
        trace.late = trace.late or _CompiledPasses(trace)
        return call_flat(trace.late, arguments, captures)
    frozen = trace.frozen()
    sources = [i for i in range(len(inputs)) if i not in frozen]
    recorded = eager.is_watched([inputs[i] for i in sources])
    # One op needs a gradient that compiles too, and a graph may be differentiated with no tape.
    is_last = is_eager or not trace.options.expects_gradient
    if trace.options.fallback and not (
        (_gradient_compiles(trace, specialisation) if recorded else is_last)
        and trace.has_code(specialisation)
    ):
        return trace.split()(arguments, captures)
    operands = specialisation.operands(inputs, replay)
    if is_eager:
        if recorded:
            _read_weights(trace, specialisation, operands)
        op_outputs = EagerNode(specialisation, operands, recorded)(operands)
    else:
        key = specialisation.program.key
        origin = _origins.get(key) or _origins.setdefault(key, Origin(trace, specialisation))
        given: dict[Slot, Any] = dict(enumerate(inputs))
        operands += [given[slot] for slot in origin.slots[len(operands) :]]
        op = add_node(specialisation, operands, recorded)
        op._tf2hlo_origin = origin  # The graph keeps the program alive.
        op_outputs = op.outputs
    if recorded and specialisation.result_specs:
        _record(_Call(trace, specialisation, inputs, op_outputs), sources)
    return concrete.function_type.pack_output(specialisation.finish(inputs, op_outputs))


class _CompiledPasses(RewrittenFunction):
    """TF derives the passes, since a late node has no one program to repeat."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace.concrete)
        self._trace = trace

    def rewrite_inference(self) -> Any:
        return stand_in(self._trace)

    def rewrite_forward(self, forward: Any) -> Any:
        return stand_in(self._trace_of(as_concrete(forward)))

    def rewrite_backward(self, backward: Any) -> Callable[..., Any]:
        trace = self._trace_of(backward)
        return lambda arguments, captures: call(trace, arguments, {}, captures)

    def _trace_of(self, concrete: Any) -> Trace:
        options = dataclasses.replace(self._trace.options, freeze=False)
        return Trace(concrete, options, self._trace.counts, CompileTimes())


def _read_weights(trace: Trace, specialisation: Specialisation, operands: list[Any]) -> None:
    """Replaces variables that are only read with their values, which share their buffers.

    The op would copy a variable whose buffer an earlier call's snapshot still shares.
    """
    places = [
        place
        for place, slot in enumerate(specialisation.input_slots)
        if operands[place].dtype == tf.resource and slot not in specialisation.updated
    ]
    if places:
        slots = (cast(int, specialisation.input_slots[place]) for place in places)
        types = [trace.specs[slot].dtype.as_datatype_enum for slot in slots]
        values = eager.read_variables([operands[i] for i in places], types)
        for place, value in zip(places, values, strict=True):
            operands[place] = value


def _record(forward: _Call, sources: list[int]) -> None:
    def backward(*result_gradients: Any) -> list[Any]:
        gradients = _input_gradients(forward, result_gradients)
        return [gradients[i] for i in sources]

    results = list(forward.op_outputs[: len(forward.specialisation.result_specs)])
    eager.record_operation(OP_NAME, results, [forward.inputs[i] for i in sources], backward)


def _backward(trace: Trace, specialisation: Specialisation) -> BackwardTrace:
    with trace.lock:
        if specialisation.backward is None:
            specialisation.backward = BackwardTrace(trace, specialisation)
    backward: BackwardTrace = specialisation.backward
    return backward


def _gradient_compiles(trace: Trace, specialisation: Specialisation) -> bool:
    if specialisation.backward_compiles is None:
        try:
            backward = _backward(trace, specialisation)
            specialisation.backward_compiles = backward.has_code(
                backward.specialise(backward.placeholders)
            )
        except tf.errors.OpError:
            specialisation.backward_compiles = False
        except LookupError:  # An op with no gradient is an error only once that is asked for.
            specialisation.backward_compiles = True
    return specialisation.backward_compiles


def _input_gradients(forward: _Call, result_gradients: Sequence[Any]) -> list[Any]:
    specialisation = forward.specialisation
    backward = _backward(forward.trace, specialisation)
    seeds = []
    for i, spec in backward.outputs.items():
        output = specialisation.outputs[i]
        assert not isinstance(output, ResourceOutput)
        if (gradient := result_gradients[output]) is None:
            gradient = tf.zeros_like(forward.op_outputs[output])
        seeds.append(tf.convert_to_tensor(gradient, spec.dtype))
    replay = backward.replay(specialisation.snapshot(forward.op_outputs))
    live = [forward.inputs[i] for i in backward.live]
    gradients: list[Any] = call(backward, [*forward.inputs, *seeds, *live], replay)
    return gradients


@tf.RegisterGradient(OP_NAME)
@tf.RegisterGradient(STATELESS_OP_NAME)
def _node_gradient(op: Any, *output_gradients: Any) -> list[Any]:
    if (origin := origin_of(op)) is None:
        raise LookupError(f"the node {op.name!r} was loaded from a file, and has no gradient")
    trace, specialisation = origin.trace, origin.specialisation
    operands = dict(zip(origin.slots, op.inputs, strict=True))
    inputs = [operands.get(i) for i in range(len(trace.placeholders))]
    add_snapshot(specialisation, op)
    forward = _Call(trace, specialisation, inputs, op.outputs)
    gradients: dict[Slot, Any] = dict(enumerate(_input_gradients(forward, output_gradients)))
    # A second derivative reaches variables through the snapshot as well.
    if len(output_gradients) > len(specialisation.result_specs):
        for slot, gradient in specialisation.snapshot(output_gradients).items():
            # Adding zeros would make a sparse gradient dense.
            is_zero = gradient is None or is_filled_in(gradient)
            if isinstance(slot, int) and not is_zero:
                parts = [x for x in (gradients[slot], gradient) if x is not None]
                gradients[slot] = tf.add_n(parts)
    return [gradients.get(slot) for slot in origin.slots]
