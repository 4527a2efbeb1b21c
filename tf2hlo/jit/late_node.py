"""A node for a trace that needs a rank, a shape or a value which is symbolic in the graph."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.compiler import Argument
from tf2hlo.jit.runtime.gpu import placement
from tf2hlo.jit.runtime.hook import install_hook
from tf2hlo.jit.runtime.late import Chooser, Fact
from tf2hlo.jit.runtime.library import OP_NAME
from tf2hlo.jit.runtime.program import Program
from tf2hlo.jit.runtime.specialisation import Specialisation
from tf2hlo.jit.trace import NeedsRun, Trace
from tf2hlo.tf_internals import graphs
from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.builder import XlaBuilder
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.ir.shape import Shape


class LateNode(Chooser):
    """All its programs take the inputs that the graph needs, and give the same outputs.

    Those are the graph's, but for variables, and each is followed by its shape.
    """

    def __init__(self, trace: Trace, output_specs: Sequence[Any]) -> None:
        super().__init__()
        self._trace, self._output_specs = trace, output_specs
        self._taken = sorted(trace.graph.needed_inputs())
        self._programs: dict[Specialisation, Program] = {}
        self._lock = threading.Lock()

    def add(self, inputs: Sequence[Any]) -> tuple[Any, list[Any]]:
        """To the default graph. Gives the node, and the function's outputs."""
        install_hook()
        numeric = [x.dtype for x in self._output_specs if x.dtype != tf.resource]
        taken = [inputs[i] for i in self._taken]
        op = graphs.add_op(
            OP_NAME,
            inputs=taken,
            Tout=[dtype for own in numeric for dtype in (own, tf.int64)],
            key=self.key,
            program=b"",
            placement=placement(self._trace.options.backend, taken),
        )
        op._tf2hlo_origin = self  # The graph keeps the programs alive.
        graph, results, outputs = self._trace.concrete.graph, iter(op.outputs), []
        for spec, inner in zip(self._output_specs, graph.outputs, strict=False):
            if spec.dtype == tf.resource:
                outputs.append(inputs[graphs.source_of_handle(graph, inner) or 0])
                continue
            value, shape = next(results), next(results)
            outputs.append(tf.reshape(value, shape) if spec.shape.rank is None else value)
            outputs[-1].set_shape(spec.shape)
        return op, outputs

    def choose(self, facts: Mapping[int, Fact]) -> Program | dict[int, str]:
        inputs = self._trace.peek_at_inputs()
        with tf.Graph().as_default():
            for place, fact in facts.items():
                inputs[self._taken[place]] = _tensor(fact, inputs[self._taken[place]].dtype)
        try:
            specialisation = self._specialise(inputs)
        except NeedsRun as need:
            if inputs[need.place].dtype == tf.resource:
                raise
            asked = {place: fact.what for place, fact in facts.items()}
            return asked | {self._taken.index(need.place): need.what[0]}
        with self._lock:
            if specialisation not in self._programs:
                self._programs[specialisation] = self._program(specialisation)
            return self._programs[specialisation]

    def _specialise(self, inputs: list[Any]) -> Specialisation:
        with tf.Graph().as_default():
            for i, x in enumerate(inputs):
                if i not in self._taken and x.shape.rank is None:
                    inputs[i] = tf.compat.v1.placeholder(x.dtype, ())
        return self._trace.specialise(inputs)

    def _program(self, compiled: Specialisation) -> Program:
        program, slots = (
            compiled.program,
            [*self._taken, *compiled.slots[len(compiled.input_slots) :]],
        )
        entry, builder = program.module.entry, XlaBuilder(program.module.name)
        shapes = dict(zip(compiled.slots, (x.shape for x in entry.parameters), strict=True))
        shapes |= {i: _shape(compiled.arguments[i]) for i in self._taken if i not in shapes}
        given = {slot: builder.parameter(n, shapes[slot]) for n, slot in enumerate(slots)}
        results = builder.untuple(builder.call(entry, [given[slot] for slot in compiled.slots]))
        updates = program.updates
        plain = [x for place, x in enumerate(results) if place not in updates]
        root = [results[place] for place in updates]
        for output in (x for x in compiled.outputs if isinstance(x, int)):
            own = builder.size_vector(plain[output].dims, dtypes.S64)
            root += [
                plain[output],
                plain[compiled.shapes[output]] if output in compiled.shapes else own,
            ]
        aliases, assignments = dict[int, int](), dict[int, int]()
        for new, (old, parameter) in enumerate(updates.items()):
            kind = assignments if old in program.assignments else aliases
            kind[new] = slots.index(compiled.slots[parameter])
        computation = builder.build(builder.tuple(root))
        module = HloModule(program.module.name, computation, aliases, program.module.precision)
        uniform = Program(
            DeferredModule.of(module),
            program.states,
            program.backend,
            self._trace.counts,
            assignments=assignments,
        )
        uniform.title = program.title
        return uniform


def _tensor(fact: Fact, dtype: Any) -> Any:
    if fact.what != "v":
        return tf.compat.v1.placeholder(dtype, fact.sizes)
    return tf.constant(np.frombuffer(fact.data, dtype.as_numpy_dtype), shape=fact.sizes)


def _shape(argument: Argument) -> Shape:
    return Shape.array(
        argument.dtype, [dims.new_size() if x is None else x for x in argument.shape]
    )
