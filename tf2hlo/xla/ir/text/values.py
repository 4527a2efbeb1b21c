"""Attribute values as text. Writing follows the value, and reading follows the field's type."""

import enum
import functools
import re
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tf2hlo.xla.ir import dims, dtypes
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dim_parser import parse_dim
from tf2hlo.xla.ir.dims import Dim, Symbol, SymbolicDim
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.scanner import inside, parse_float, parse_int, quote, shown, split, unquote
from tf2hlo.xla.ir.shape import Shape

Function = typing.TypeVar("Function", bound=Callable[..., Any])
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def cached(function: Function) -> Function:
    """`functools.cache` for functions of records, which mypy takes to be unhashable."""
    return typing.cast(Function, functools.cache(function))


@cached
def field_types(record: type) -> dict[str, Any]:
    return typing.get_type_hints(record)


def braced(pieces: Iterable[str], separator: str = ",") -> str:
    return f"{{{separator.join(pieces)}}}"


class ValueWriter:
    def __init__(self, symbols: dict[Symbol, str], computations: dict[Computation, str]) -> None:
        self.symbols, self.computations = symbols, computations
        self.shape = functools.cache(lambda shape: _shape_to_text(shape, symbols.__getitem__))
        self.dim = functools.cache(lambda dim: dims.to_text(dim, symbols.__getitem__))

    def write(self, value: Any) -> str:
        is_word = isinstance(value, str) and _WORD.fullmatch(value) and value != "none"
        return value if is_word else self._item(value)

    def _item(self, value: Any) -> str:
        match value:
            case enum.Enum():
                return value.name
            case bool() | np.bool_() | None:
                return str(value).lower()
            case int() | np.integer() | float():
                return str(value)
            case tuple():
                return braced(map(self._item, value))
            case SymbolicDim():
                return self.dim(value)
            case str():
                return quote(value)
            case Computation():
                return self.computations[value]
            case Symbol():
                return self.symbols[value]
            case Shape():
                return self.shape(value)
            case np.dtype():
                return dtypes.name(value)
        raise HloError(f"an attribute of type {type(value).__name__} has no text form")


class ValueReader:
    def __init__(self) -> None:
        self.symbols: dict[str, Symbol] = {}
        self.computations: dict[str, Computation] = {}
        self._shapes: dict[str, Shape] = {}
        self.read = functools.cache(self._read)

    def shape(self, text: str) -> Shape:
        if "?" in text or "<" in text:  # Each of these is a new symbol.
            return Shape.parse(text, self.symbols)
        if text not in self._shapes:
            self._shapes[text] = Shape.parse(text, self.symbols)
        return self._shapes[text]

    def _read(self, text: str, wanted: Any) -> Any:
        origin, options = typing.get_origin(wanted), typing.get_args(wanted)
        if origin is tuple or hasattr(wanted, "_fields"):
            return self._read_tuple(text, wanted)
        if text == "none" and types.NoneType in options:
            return None
        if SymbolicDim in options:
            quoted = str in options and text.startswith('"')
            return unquote(text) if quoted else parse_dim(text, self.symbols)
        if origin is typing.Literal:
            return _look_up({str(option): option for option in options}, text, "value")
        if origin in (types.UnionType, typing.Union):
            return self.read(text, options[0])
        return self._read_scalar(text, origin or wanted)

    def _read_tuple(self, text: str, wanted: Any) -> tuple[Any, ...]:
        pieces = split(inside(text))
        kinds = typing.get_args(wanted) or tuple(field_types(wanted).values())
        if kinds[-1] is ...:
            kinds = kinds[:1] * len(pieces)
        if len(pieces) != len(kinds):
            raise HloError(f"expected {len(kinds)} values, found {shown(text)}")
        return getattr(wanted, "_make", tuple)(map(self.read, pieces, kinds))

    def _read_scalar(self, text: str, wanted: type) -> Any:
        if wanted is Computation:
            return _look_up(self.computations, text.removeprefix("%"), "computation")
        if wanted is Symbol:
            return _look_up(self.symbols, text, "size")
        if wanted is bool:
            return _look_up({"true": True, "false": False}, text.lower(), "truth value")
        if issubclass(wanted, enum.Enum):
            return _look_up(dict(wanted.__members__), text, wanted.__name__)
        if wanted is str:
            return unquote(text) if text.startswith('"') else text
        readers = {int: parse_int, float: parse_float, Shape: self.shape, np.dtype: dtypes.parse}
        return readers[wanted](text)

    def dim(self, text: str) -> Dim:
        return self.read(text, Dim)


def _look_up(known: dict[str, Any], name: str, what: str) -> Any:
    if name not in known:
        raise HloError(f"there is no {what} {shown(name)}")
    return known[name]


def _shape_to_text(shape: Shape, name_of: Callable[[Symbol], str]) -> str:
    if shape.elements is not None:
        return f"({', '.join(_shape_to_text(element, name_of) for element in shape.elements)})"
    return f"{dtypes.name(shape.dtype)}[{','.join(dims.to_text(d, name_of) for d in shape.dims)}]"
