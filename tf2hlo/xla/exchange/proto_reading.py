"""XLA's `HloModuleProto` as a module. It goes through text, so one reader knows XLA's ways."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tf2hlo.xla.exchange import proto_fields
from tf2hlo.xla.exchange.proto_values import enum_name, read_literal, shape_text
from tf2hlo.xla.exchange.sharding import joined, sharding_text
from tf2hlo.xla.exchange.text_reading import parse_hlo
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.limits import MAX_INSTRUCTIONS, require_within
from tf2hlo.xla.ir.scanner import quote, shown
from tf2hlo.xla.ir.text import PRECISION_KEY, VERSION_KEY
from tf2hlo.xla.ir.text.header import plain_name
from tf2hlo.xla.ir.text.literals import literal_to_base64
from tf2hlo.xla.ir.text.parser import ParseError
from tf2hlo.xla.ir.text.values import braced

Texts = dict[str, Any]
_LOCAL_ID = 2**32 - 1  # The rest of an instruction's id is that of its computation, or zero.
_CALLEES = {"fusion": ["calls"], "select-and-scatter": ["select", "scatter"]}
_CALLEES["while"] = ["body", "condition"]
_CALLEE_LISTS = {"conditional": "branch_computations", "custom-call": "called_computations"}


def module_from_proto(proto: Any) -> HloModule:
    count = sum(len(computation.instructions) for computation in proto.computations)
    require_within(MAX_INSTRUCTIONS, count, "there are {} instructions")
    places, lines = zip(*_lines(proto), strict=True)
    try:
        return parse_hlo("\n".join(lines))
    except ParseError as error:
        raise HloError(f"{places[error.line - 1]}: {error.cause}") from None


def _lines(proto: Any) -> Iterator[tuple[str, str]]:
    """Each line, after the place in the proto that it stands for."""
    names = {
        c.id: f"{plain_name(c.name.partition('.')[0])}.{abs(c.id)}" for c in proto.computations
    }
    if proto.entry_computation_id not in names:
        raise HloError("the module has no entry computation")
    yield "the module", _header(proto)
    for computation in proto.computations:
        where = f"the computation {shown(computation.name)}"
        is_entry = computation.id == proto.entry_computation_id
        root = computation.root_id & _LOCAL_ID
        if not any(x.id & _LOCAL_ID == root for x in computation.instructions):
            raise HloError(f"{where} has no root")
        yield where, f"{'ENTRY ' if is_entry else ''}%{names[computation.id]} {{"
        for x in computation.instructions:
            place = f"the instruction {shown(x.name)}"
            prefix = "ROOT " if x.id & _LOCAL_ID == root else ""
            try:
                yield place, prefix + _instruction(x, names)
            except HloError as error:
                raise HloError(f"{place}: {error}") from None
        yield where, "}"


def _header(proto: Any) -> str:
    given = proto.frontend_attributes.map
    settings = (
        f"{key}={quote(given[key])}" for key in (VERSION_KEY, PRECISION_KEY) if key in given
    )
    aliases = (
        f"{_list(x.output_shape_index)}: ({x.parameter_number}, {_list(x.parameter_shape_index)})"
        for x in proto.input_output_alias.entries
    )
    attributes = f"input_output_alias={braced(aliases)}, frontend_attributes={braced(settings)}"
    return f"HloModule {plain_name(proto.name)}, {attributes}"


def _instruction(x: Any, computations: dict[int, str]) -> str:
    if not re.fullmatch(r"[a-z][\w-]*", x.opcode):
        raise HloError(f"{shown(x.opcode)} is not an opcode")
    if x.opcode == "constant":
        if not x.HasField("literal"):
            raise HloError("the constant's value was left out of the proto")
        between = _literal(read_literal(x.literal))
    elif x.opcode == "parameter":
        between = str(x.parameter_number)
    else:
        between = ", ".join(f"id.{number & _LOCAL_ID}" for number in x.operand_ids)
    callees = [computations.get(number, f"id.{number}") for number in x.called_computation_ids]
    texts = _ATTRIBUTES.get(x.opcode, lambda x: {})(x) | _metadata(x.metadata)
    if x.opcode in _CALLEE_LISTS:
        texts[_CALLEE_LISTS[x.opcode]] = braced(callees)
    else:
        texts |= zip(_CALLEES.get(x.opcode, ["to_apply"]), callees, strict=False)
    if x.HasField("sharding"):
        texts["sharding"] = sharding_text(x.sharding)
    call = f"id.{x.id & _LOCAL_ID} = {shape_text(x.shape)} {x.opcode}({between})"
    return ", ".join([call, *(f"{name}={text}" for name, text in texts.items() if text != "")])


def _literal(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))})"
    return literal_to_base64(value)


def _metadata(proto: Any) -> Texts:
    parts = [f"{x}={quote(getattr(proto, x))}" for x in ("op_type", "op_name", "source_file")]
    return {"metadata": braced([*parts, f"source_line={proto.source_line}"], " ")}


def _list(numbers: Iterable[int]) -> str:
    return f"{{{joined(numbers)}}}"


def _copied(proto: Any, names: str) -> Texts:
    values = zip(names.split(), proto_fields.values_of(proto, names), strict=True)
    return {name: _list(value) if isinstance(value, tuple) else value for name, value in values}


def _grid(rows: Iterable[Any], names: str) -> str:
    return "x".join("_".join(str(int(getattr(row, x))) for x in names.split()) for row in rows)


def _window(x: Any) -> Texts:
    spellings = {"size": "size", "stride": "stride", "pad": "padding_low padding_high"}
    spellings |= {"lhs_dilate": "base_dilation", "rhs_dilate": "window_dilation"}
    spellings |= {"rhs_reversal": "window_reversal"}
    parts = (f"{name}={_grid(x.window.dimensions, names)}" for name, names in spellings.items())
    return {"window": braced(parts, " ")}


def _precision(x: Any) -> Texts:
    return {"operand_precision": braced(proto_fields.operand_precisions(x.precision_config))}


def _convolution(x: Any) -> Texts:
    numbers = proto_fields.values_of(
        x.convolution_dimension_numbers, proto_fields.CONVOLUTION_NUMBERS
    )
    words = []
    for place, roles in enumerate(("bf", "io", "bf")):
        first, second, spatial = numbers[3 * place : 3 * place + 3]
        labels = sorted(zip((first, second, *spatial), roles + "0123456789", strict=False))
        words.append("".join(label for _, label in labels))
    counts = {name: max(getattr(x, name), 1) for name in proto_fields.GROUP_COUNTS.split()}
    return {"dim_labels": "{}_{}->{}".format(*words)} | counts | _window(x) | _precision(x)


def _compare(x: Any) -> Texts:
    is_total = x.comparison_type == "TOTALORDER" or x.comparison_order == "TOTAL"
    return {"direction": quote(x.comparison_direction), "type": "TOTALORDER" if is_total else ""}


def _dot(x: Any) -> Texts:
    names = " ".join(f"{role}_dimensions" for role in proto_fields.DOT_ROLES.split())
    axes = _copied(x.dot_dimension_numbers, names)
    return {name.replace("dimensions", "dims"): text for name, text in axes.items()} | _precision(x)


def _triangular_solve(x: Any) -> Texts:
    options = x.triangular_solve_options
    flags = _copied(options, "left_side lower unit_diagonal")
    return flags | {"transpose_a": enum_name(options, "transpose_a")}


_WITH_DIMENSIONS = """broadcast concatenate get-dimension-size reduce reverse set-dimension-size
    sort transpose"""
_BATCH_NORMS = "batch-norm-grad batch-norm-inference batch-norm-training"
_ATTRIBUTES: dict[str, Callable[[Any], Texts]] = {
    **dict.fromkeys(_WITH_DIMENSIONS.split(), lambda x: _copied(x, "dimensions")),
    **dict.fromkeys(_BATCH_NORMS.split(), lambda x: _copied(x, "epsilon feature_index")),
    "cholesky": lambda x: _copied(x.cholesky_options, "lower"),
    "compare": _compare,
    "convolution": _convolution,
    "custom-call": lambda x: {
        "custom_call_target": quote(x.custom_call_target),
        "backend_config": quote(x.backend_config.decode(errors="replace")),
    },
    "dot": _dot,
    "dynamic-slice": lambda x: _copied(x, "dynamic_slice_sizes"),
    "fft": lambda x: _copied(x, "fft_length") | {"fft_type": enum_name(x, "fft_type")},
    "gather": lambda x: (
        _copied(x.gather_dimension_numbers, proto_fields.GATHER_NUMBERS)
        | {"slice_sizes": _list(x.gather_slice_sizes)}
    ),
    "get-tuple-element": lambda x: {"index": x.tuple_index},
    "iota": lambda x: {"iota_dimension": joined(x.dimensions[:1])},
    "pad": lambda x: {"padding": _grid(x.padding_config.dimensions, proto_fields.PADDING)},
    "reduce-precision": lambda x: _copied(x, "exponent_bits mantissa_bits"),
    "reduce-window": _window,
    "rng-bit-generator": lambda x: {"algorithm": enum_name(x, "rng_algorithm").lower()},
    "scatter": lambda x: _copied(x.scatter_dimension_numbers, proto_fields.SCATTER_NUMBERS),
    "select-and-scatter": _window,
    "slice": lambda x: {
        "slice": braced(f"[{r.start}:{r.limit}:{r.stride}]" for r in x.slice_dimensions)
    },
    "topk": lambda x: _copied(x, "k largest"),
    "triangular-solve": _triangular_solve,
}
