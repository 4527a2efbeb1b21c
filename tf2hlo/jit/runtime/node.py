"""Runs our op eagerly, or adds it to a graph."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.jit.runtime.direct import direct_call
from tf2hlo.jit.runtime.gpu import placement
from tf2hlo.jit.runtime.library import OP_NAME, STATELESS_OP_NAME
from tf2hlo.jit.runtime.specialisation import Specialisation
from tf2hlo.jit.runtime.stored import stored_form
from tf2hlo.tf_internals import eager, graphs


class EagerNode:
    """The op with its attributes ready, for operands of the same types as these."""

    def __init__(
        self, specialisation: Specialisation, operands: Sequence[Any], snapshot: bool = False
    ) -> None:
        self._program = specialisation.program
        outputs = _type_numbers(_output_specs(specialisation, snapshot))
        inputs = list(map(eager.dtype_number, operands))
        self._attributes = (
            *("Tin", inputs, "Tout", outputs, "key", self._program.key),
            *("placement", placement(self._program.backend, operands)),
        )
        self._output_count = len(outputs)
        is_quantised = any(x.dtype.is_quantized for x in specialisation.result_specs)
        self._direct_call = None if snapshot or is_quantised else direct_call(self._program)

    def __call__(self, operands: list[Any]) -> list[Any]:
        """An operand may also be a NumPy array of its type."""
        self._program.prepare_call()
        outputs: list[Any] | None = self._direct_call(operands) if self._direct_call else None
        if outputs is None:
            tensors = eager.as_tensors(operands)
            outputs = eager.run_op(OP_NAME, self._output_count, tensors, self._attributes)
        return outputs


def add_node(specialisation: Specialisation, operands: Sequence[Any], snapshot: bool) -> Any:
    op = add_shapeless_node(specialisation, operands, snapshot)
    for output, spec in zip(op.outputs, _output_specs(specialisation, snapshot), strict=True):
        output.set_shape(spec.shape)
    return op


def add_shapeless_node(
    specialisation: Specialisation, operands: Sequence[Any], snapshot: bool
) -> Any:
    program, specs = specialisation.program, _output_specs(specialisation, snapshot)
    is_stateful = specialisation.has_effects or any(x.dtype == tf.resource for x in operands)
    op = graphs.add_op(
        OP_NAME if is_stateful else STATELESS_OP_NAME,
        inputs=list(operands),
        Tout=_type_numbers(specs),
        key=program.key,
        program=stored_form(program),
        placement=placement(program.backend, operands),
    )
    written = set(program.updates.values())
    read = [i for i, x in enumerate(operands) if x.dtype == tf.resource and i not in written]
    graphs.mark_read_only(op, read)
    return op


def add_snapshot(specialisation: Specialisation, op: Any) -> None:
    """Gives a node its snapshot outputs, if it lacks them."""
    specs = _output_specs(specialisation, snapshot=True)
    if missing := specs[len(op.outputs) :]:
        graphs.add_outputs(op, "Tout", missing)


def _output_specs(specialisation: Specialisation, snapshot: bool) -> list[Any]:
    wanted = snapshot and specialisation.snapshot_slots
    return specialisation.result_specs + (specialisation.snapshot_specs if wanted else [])


def _type_numbers(specs: Sequence[Any]) -> list[int]:
    return [spec.dtype.as_datatype_enum for spec in specs]
