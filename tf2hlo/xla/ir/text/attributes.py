"""How a record's fields are spelled as `name=value`.

A field is spelled by its own name and type, unless XLA has a spelling for it in `_XLA_SPELLINGS`.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.contractions import is_met_by_tf32
from tf2hlo.xla.ir.scanner import inside, key_values, parse_int, shown, split
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.values import ValueReader, ValueWriter, braced, cached, field_types

_REQUIRED: Any = object()
DEFAULT_PRECISIONS = "{default,default}"
_INTS = tuple[int, ...]
Written = dict[str, str]
Fields = dict[str, Any]


class Attributes:
    """Those of one instruction that have not been read yet."""

    def __init__(self, texts: dict[str, str], result: Shape, reader: ValueReader) -> None:
        self.texts, self.result, self.reader = texts, result, reader

    def text(self, name: str, default: str = _REQUIRED) -> str:
        if name not in self.texts and default is _REQUIRED:
            raise HloError(f"the attribute {name} is missing")
        return self.texts.pop(name, default)

    def take(self, name: str, wanted: Any, default: Any = _REQUIRED) -> Any:
        if name not in self.texts and default is not _REQUIRED:
            return default
        return self.reader.read(self.text(name), wanted)


class Spelling(Protocol):
    def write(self, x: Any, writer: ValueWriter) -> Written: ...

    def read(self, given: Attributes) -> Fields: ...


@dataclasses.dataclass
class _Named:
    field: str
    name: str
    wanted: Any
    default: Any = _REQUIRED

    def write(self, x: Any, writer: ValueWriter) -> Written:
        value = getattr(x, self.field)
        is_implied = value == self.default and self.default is not True
        return {} if is_implied else {self.name: writer.write(value)}

    def read(self, given: Attributes) -> Fields:
        return {self.field: given.take(self.name, self.wanted, self.default)}


@dataclasses.dataclass
class _FromResult:
    """Written only where the result's shape does not tell it."""

    field: str
    wanted: Any
    implied: Callable[[Shape], Any]

    def write(self, x: Any, writer: ValueWriter) -> Written:
        value = getattr(x, self.field)
        return {} if value == self.implied(x.shape) else {self.field: writer.write(value)}

    def read(self, given: Attributes) -> Fields:
        return {self.field: given.take(self.field, self.wanted, self.implied(given.result))}


@dataclasses.dataclass
class _Fixed:
    """What XLA must be told and our record does not need."""

    name: str
    text: str

    def write(self, x: Any, writer: ValueWriter) -> Written:
        return {self.name: self.text}

    def read(self, given: Attributes) -> Fields:
        given.text(self.name, "")
        return {}


class _OneDimension:
    def write(self, x: Any, writer: ValueWriter) -> Written:
        return {"dimensions": f"{{{x.dimension}}}"}

    def read(self, given: Attributes) -> Fields:
        return {"dimension": given.take("dimensions", tuple[int])[0]}


class _ComparisonType:
    def write(self, x: hlo.Compare, writer: ValueWriter) -> Written:
        return {"type": "TOTALORDER"} if x.total_order else {}

    def read(self, given: Attributes) -> Fields:
        """Newer versions of XLA say `order` where older ones say `type`."""
        kind, order = given.text("type", ""), given.text("order", "")
        return {"total_order": kind == "TOTALORDER" or order == "TOTAL"}


class _OperandPrecision:
    def write(self, x: hlo.Dot | hlo.Convolution, writer: ValueWriter) -> Written:
        return {"operand_precision": DEFAULT_PRECISIONS} if x.allows_tf32 else {}

    def read(self, given: Attributes) -> Fields:
        """An algorithm fixes the rounding, and exact products meet any."""
        names = split(inside(given.text("operand_precision", "{highest}")))
        return {"allows_tf32": is_met_by_tf32(names) and "algorithm" not in given.texts}


class _Branches:
    def write(self, x: hlo.Conditional, writer: ValueWriter) -> Written:
        if x.selector.shape.dtype != dtypes.PRED:
            return {"branch_computations": writer.write(x.branches)}
        on_true, on_false = map(writer.write, x.branches)
        return {"true_computation": on_true, "false_computation": on_false}

    def read(self, given: Attributes) -> Fields:
        if "true_computation" not in given.texts:
            return {"branches": given.take("branch_computations", tuple[Computation, ...])}
        names = ("true_computation", "false_computation")
        return {"branches": tuple(given.take(name, Computation) for name in names)}


class _Ranges:
    def write(self, x: hlo.Slice, writer: ValueWriter) -> Written:
        count = 2 if all(stride == 1 for stride in x.strides) else 3
        ranges = zip(x.starts, x.limits, x.strides, strict=True)
        texts = (":".join(map(writer.dim, r[:count])) for r in ranges)
        return {"slice": braced((f"[{text}]" for text in texts), ", ")}

    def read(self, given: Attributes) -> Fields:
        texts = split(inside(given.text("slice")))
        ranges = [(*_read_sizes(inside(t, "[]"), ":", (2, 3), given), 1) for t in texts]
        names = ("starts", "limits", "strides")
        return {name: tuple(r[place] for r in ranges) for place, name in enumerate(names)}


def _write_grid(rows: Iterable[Sequence[Dim]], writer: ValueWriter) -> str:
    """For example `0_1x(n0-1)_0`."""
    return "x".join(
        "_".join(str(int(d)) if isinstance(d, int) else f"({writer.dim(d)})" for d in row)
        for row in rows
    )


def _read_grid(text: str, counts: tuple[int, ...], given: Attributes) -> list[list[Dim]]:
    return [_read_sizes(row, "_", counts, given) for row in split(text, "x")]


def _read_sizes(text: str, between: str, counts: tuple[int, ...], given: Attributes) -> list[Dim]:
    pieces = split(text, between)
    if len(pieces) not in counts:
        raise HloError(f"expected {counts[0]} values with {between} between, found {shown(text)}")
    return [given.reader.dim(inside(p, "()") if p.startswith("(") else p) for p in pieces]


class _Padding:
    def write(self, x: hlo.Pad, writer: ValueWriter) -> Written:
        count = 2 if all(amounts.interior == 0 for amounts in x.padding) else 3
        rows = [amounts[:count] for amounts in x.padding]
        return {"padding": _write_grid(rows, writer)} if rows else {}

    def read(self, given: Attributes) -> Fields:
        rows = _read_grid(given.text("padding", ""), (2, 3), given)
        return {"padding": tuple(hlo.Padding(*row) for row in rows)}


_WINDOW_FIELDS = {
    "size": ("size",),
    "stride": ("stride",),
    "pad": ("padding_low", "padding_high"),
    "lhs_dilate": ("base_dilation",),
    "rhs_dilate": ("window_dilation",),
    "rhs_reversal": ("reversal",),
}


class _Window:
    def write(self, x: Any, writer: ValueWriter) -> Written:
        parts = []
        for name, fields in _WINDOW_FIELDS.items():
            *rows, default = ([getattr(w, f) for f in fields] for w in (*x.window, hlo.WindowDim()))
            if name == "size" or any(row != default for row in rows):
                parts.append(f"{name}={_write_grid(rows, writer)}")
        return {"window": braced(parts, " ")} if x.window else {}

    def read(self, given: Attributes) -> Fields:
        parts = key_values(given.text("window", "{}"))
        axes: list[Fields] = [{} for _ in split(parts.get("size", ""), "x")]
        for name, text in parts.items():
            if not (fields := _WINDOW_FIELDS.get(name)):
                raise HloError(f"a window has no {shown(name)}")
            rows = _read_grid(text, (len(fields),), given)
            if len(rows) != len(axes):
                raise HloError(f"the window has {len(axes)} sizes, but {len(rows)} of {name}")
            for axis, row in zip(axes, rows, strict=True):
                if name not in ("size", "pad") and not isinstance(row[0], int):
                    raise HloError(f"a window's {name} must be a number")
                axis.update(zip(fields, map(bool, row) if "rev" in name else row, strict=True))
        return {"window": tuple(hlo.WindowDim(**axis) for axis in axes)}


class _DimensionLabels:
    _ROLES = ("bf", "io", "bf")

    def write(self, x: hlo.Convolution, writer: ValueWriter) -> Written:
        words = []
        for place, roles in enumerate(self._ROLES):
            numbers: Any = x.numbers[3 * place : 3 * place + 3]
            labels = dict(zip((*numbers[:2], *numbers[2]), roles + "0123456789", strict=False))
            words.append("".join(labels[axis] for axis in sorted(labels)))
        return {"dim_labels": "{}_{}->{}".format(*words)}

    def read(self, given: Attributes) -> Fields:
        text = given.text("dim_labels")
        match = re.fullmatch(r"([^_]*)_([^-]*)->(.*)", text)
        numbers: list[Any] = []
        for word, roles in zip(match.groups() if match else [""] * 3, self._ROLES, strict=True):
            digits = "0123456789"[: max(len(word) - 2, 0)]
            if sorted(word) != sorted(roles + digits):
                raise HloError(f"expected dim_labels such as b01f_01io->b01f, found {shown(text)}")
            numbers += [*map(word.index, roles), tuple(map(word.index, digits))]
        return {"numbers": hlo.ConvolutionNumbers(*numbers)}


class _SliceNumbers:
    def __init__(self, *names: str) -> None:
        self.names = (*names[:3], "index_vector_dim", *names[3:])

    def write(self, x: Any, writer: ValueWriter) -> Written:
        count = 6 if x.numbers.operand_batching_dims else 4
        return dict(zip(self.names[:count], map(writer.write, x.numbers), strict=False))

    def read(self, given: Attributes) -> Fields:
        values: list[Any] = [
            parse_int(given.text(name)) if place == 3 else given.take(name, _INTS, ())
            for place, name in enumerate(self.names)
        ]
        return {"numbers": hlo.SliceNumbers(*values)}


def _group_count(field: str) -> tuple[Spelling]:
    return (_Named(field, field, int, 1),)


def _dot_axes(field: str) -> tuple[Spelling]:
    return (_Named(field, f"{field}_dims", _INTS, ()),)


# By opcode and field. A field with no spellings is written with another, or between parentheses.
_XLA_SPELLINGS: dict[tuple[str, str], tuple[Spelling, ...]] = {
    ("unary", "op"): (),
    ("binary", "op"): (),
    ("parameter", "number"): (),
    ("constant", "value"): (),
    ("compare", "total_order"): (_ComparisonType(),),
    ("concatenate", "dimension"): (_OneDimension(),),
    ("conditional", "branches"): (_Branches(),),
    ("convolution", "window"): (_Window(),),
    ("convolution", "numbers"): (_DimensionLabels(),),
    ("convolution", "feature_group_count"): _group_count("feature_group_count"),
    ("convolution", "batch_group_count"): _group_count("batch_group_count"),
    ("convolution", "allows_tf32"): (_OperandPrecision(),),
    ("dot", "allows_tf32"): (_OperandPrecision(),),
    ("dot", "lhs_contracting"): _dot_axes("lhs_contracting"),
    ("dot", "rhs_contracting"): _dot_axes("rhs_contracting"),
    ("dot", "lhs_batch"): _dot_axes("lhs_batch"),
    ("dot", "rhs_batch"): _dot_axes("rhs_batch"),
    ("dynamic-slice", "sizes"): (_Named("sizes", "dynamic_slice_sizes", tuple[Dim, ...]),),
    ("fusion", "calls"): (_Fixed("kind", "kLoop"), _Named("calls", "calls", Computation)),
    ("gather", "numbers"): (
        _SliceNumbers(
            "offset_dims",
            "collapsed_slice_dims",
            "start_index_map",
            "operand_batching_dims",
            "start_indices_batching_dims",
        ),
    ),
    ("iota", "dimension"): (_Named("dimension", "iota_dimension", int),),
    ("pad", "padding"): (_Padding(),),
    ("reduce-window", "window"): (_Window(),),
    ("rng-bit-generator", "declared"): (
        _FromResult("declared", Shape, lambda result: (result.elements or [result])[-1]),
    ),
    ("scatter", "numbers"): (
        _SliceNumbers(
            "update_window_dims",
            "inserted_window_dims",
            "scatter_dims_to_operand_dims",
            "input_batching_dims",
            "scatter_indices_batching_dims",
        ),
    ),
    ("select-and-scatter", "window"): (_Window(),),
    ("slice", "starts"): (_Ranges(),),
    ("slice", "limits"): (),
    ("slice", "strides"): (),
    ("sort", "dimension"): (_OneDimension(), _Fixed("is_stable", "true")),
    ("transpose", "permutation"): (_Named("permutation", "dimensions", _INTS),),
    ("triangular-solve", "transpose_a"): (_Named("transpose_a", "transpose_a", str),),
}
_FROM_RESULT: dict[str, Callable[[Shape], Any]] = {
    "declared": lambda result: result,
    "dtype": lambda result: result.dtype,
    "sizes": lambda result: result.dims,
}


@cached
def spellings_of(record: type[Instruction]) -> list[Spelling]:
    found: list[Spelling] = []
    for field in dataclasses.fields(record):
        name, wanted = field.name, field_types(record)[field.name]
        if (record.OPCODE, name) in _XLA_SPELLINGS:
            found += _XLA_SPELLINGS[record.OPCODE, name]
        elif name in _FROM_RESULT:
            found.append(_FromResult(name, wanted, _FROM_RESULT[name]))
        elif name not in ("source", *record.OPERAND_FIELDS):
            default = _REQUIRED if field.default is dataclasses.MISSING else field.default
            found.append(_Named(name, name, wanted, default))
    return found


@cached
def operand_lists(record: type[Instruction]) -> list[str]:
    """The fields that hold any number of operands."""
    return [name for name in record.OPERAND_FIELDS if field_types(record)[name] is not Instruction]
