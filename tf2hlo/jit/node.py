"""Runs our op eagerly, or adds it to a graph."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.eager.execute import quick_execute
from tensorflow.python.framework import op_def_library
from tensorflow.python.framework.auto_control_deps_utils import READ_ONLY_RESOURCE_INPUTS_ATTR
from tensorflow.python.framework.ops import set_int_list_attr

from tf2hlo.jit.gpu import placement
from tf2hlo.jit.interrupts import raise_if_interrupt
from tf2hlo.jit.library import OP_NAME
from tf2hlo.jit.specialisation import Specialisation


class EagerNode:
    """The op with its attributes ready, for operands of the same types as these."""

    def __init__(
        self, specialisation: Specialisation, operands: Sequence[Any], snapshot: bool = False
    ) -> None:
        self._program = specialisation.program
        outputs = _type_numbers(_output_specs(specialisation, snapshot))
        inputs = [x._datatype_enum() for x in operands]
        self._attributes = (
            *("Tin", inputs, "Tout", outputs, "key", self._program.key),
            *("placement", placement(self._program.backend)),
        )
        self._output_count = len(outputs)

    def __call__(self, operands: list[Any]) -> list[Any]:
        self._program.prepare_call()
        try:
            outputs: list[Any] = quick_execute(
                OP_NAME, self._output_count, operands, self._attributes, context.context()
            )
        except RuntimeError as error:
            raise_if_interrupt(error)
            raise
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
    _, _, op, _ = op_def_library._apply_op_helper(
        OP_NAME,
        inputs=list(operands),
        Tout=_type_numbers(specs),
        key=program.key,
        program=program.stored,
        placement=placement(program.backend),
    )
    written = set(program.updates.values())
    read = [i for i, x in enumerate(operands) if x.dtype == tf.resource and i not in written]
    set_int_list_attr(op, READ_ONLY_RESOURCE_INPUTS_ATTR, read)
    return op


def add_snapshot(specialisation: Specialisation, op: Any) -> None:
    """Gives a node its snapshot outputs after the fact, as TF does for its own calls and loops."""
    specs = _output_specs(specialisation, snapshot=True)
    if missing := specs[len(op.outputs) :]:
        op._set_type_list_attr("Tout", _type_numbers(specs))
        op._add_outputs(_type_numbers(missing), [spec.shape for spec in missing])


def _output_specs(specialisation: Specialisation, snapshot: bool) -> list[Any]:
    wanted = snapshot and specialisation.snapshot_slots
    return specialisation.result_specs + (specialisation.snapshot_specs if wanted else [])


def _type_numbers(specs: Sequence[Any]) -> list[int]:
    return [spec.dtype.as_datatype_enum for spec in specs]
