"""An exported module as XLA's `HloModuleProto`."""

import itertools
from typing import Any

from tf2hlo.xla.exchange.padding import ExportError, exporting
from tf2hlo.xla.exchange.proto_fields import FIELDS
from tf2hlo.xla.exchange.proto_values import Proto, shape_proto, write_literal
from tf2hlo.xla.exchange.sharding import sharding_proto
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.contractions import operand_precision
from tf2hlo.xla.ir.limits import MAX_FILE_BYTES
from tf2hlo.xla.ir.text.header import alias_paths, plain_name, settings_of


def write_module(proto: Any, module: HloModule) -> None:
    """Fills the message in place, so that no constant is copied twice."""
    computations = module.entry.nested()
    constants = (x for c in computations for x in c.instructions if isinstance(x, hlo.Constant))
    require_room(sum(x.value.nbytes for x in constants), "constants", "--emit hlo or --emit so")
    ids: dict[Instruction | Computation, int] = {}
    numbers = itertools.count(1)
    for computation in computations:
        number = ids[computation] = next(numbers)
        written = proto.computations.add(name=f"{plain_name(computation.name)}.{number}", id=number)
        for x in computation.instructions:
            ids[x] = next(numbers)
            with exporting(x):
                added = written.instructions.add(**_instruction(x, ids, module.precision))
            if isinstance(x, hlo.Constant):
                write_literal(added.literal, x.value)
        signature = {
            "parameters": [shape_proto(x.shape) for x in computation.parameters],
            "parameter_names": [f"parameter.{ids[x]}" for x in computation.parameters],
            "result": shape_proto(computation.root.shape),
        }
        written.MergeFrom(type(written)(root_id=ids[computation.root], program_shape=signature))
    header = type(proto)(
        name=plain_name(module.name),
        entry_computation_name=written.name,
        entry_computation_id=written.id,
        host_program_shape=signature,
        input_output_alias={"entries": _aliases(module)},
        frontend_attributes={"map": settings_of(module)},
    )
    proto.MergeFrom(header)


def require_room(size: int, what: str, instead: str) -> None:
    if size > MAX_FILE_BYTES:
        raise ExportError(
            f"a proto holds 2 GiB, and the {what} have {size:,} bytes; pass {instead}"
        )


def _instruction(x: Instruction, ids: dict[Any, int], precision: str) -> Proto:
    # XLA lists a loop's body first.
    callees = x.computations[::-1] if isinstance(x, hlo.While) else x.computations
    source = x.source.portable()
    texts = {"op_type": source.op_type, "op_name": source.op_name, "source_file": source.file}
    valid = {name: text.encode("utf-8", "replace").decode() for name, text in texts.items()}
    proto = FIELDS[x.OPCODE](x) | {
        "name": f"{x.opcode}.{ids[x]}",
        "id": ids[x],
        "opcode": x.opcode,
        "shape": shape_proto(x.shape),
        "operand_ids": [ids[operand] for operand in x.operands],
        "called_computation_ids": [ids[callee] for callee in callees],
        "metadata": valid | {"source_line": min(max(source.line, 0), 2**31 - 1)},
    }
    if isinstance(x, hlo.Dot | hlo.Convolution):
        proto["precision_config"] = {
            "operand_precision": [operand_precision(x, precision).upper()] * 2
        }
    if source.sharding:
        proto["sharding"] = sharding_proto(source.sharding)
    return proto


def _aliases(module: HloModule) -> list[Proto]:
    results, arguments = alias_paths(module.entry)
    return [
        {
            "output_shape_index": results[result],
            "parameter_number": arguments[argument][0],
            "parameter_shape_index": arguments[argument][1:],
            "kind": "MAY_ALIAS",
        }
        for result, argument in sorted(module.aliases.items())
    ]
