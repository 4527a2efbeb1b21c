"""Files of HLO: text, `HloModuleProto`, `HloProto` and `HloSnapshot`."""

import codecs
import dataclasses
import os
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tf2hlo.xla.exchange.exporting import export
from tf2hlo.xla.exchange.proto_reading import module_from_proto
from tf2hlo.xla.exchange.proto_values import messages, read_literal, write_literal
from tf2hlo.xla.exchange.proto_writing import require_room, write_module
from tf2hlo.xla.executable import flatten, shape_of, sizes_fit
from tf2hlo.xla.ir.computation import HloModule, bind_sizes
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.limits import MAX_FILE_BYTES
from tf2hlo.xla.ir.scanner import without_comments
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.parser import parse_hlo
from tf2hlo.xla.ir.verifier import verify

AnyPath = str | os.PathLike[str]
_HEAD = 1 << 16
# The header is optional, so text may also start with a computation and its first instruction.
_TEXT = re.compile(
    r"\s*+(?:HloModule\s|ENTRY\s|%?[\w.-]++[^{\n]*+\{\s*+(?:ROOT\s++)?%?[\w.-]++\s*+=)"
)
# The messages' first fields nest: a snapshot, an `HloProto`, a module, and its name. The entry's
# name and a computation follow. A GraphDef has a node's input there, which is plain text.
_LENGTH, _NAME = rb"[\x80-\xff]{0,9}[\x00-\x7f]", rb"[^\x00-\x1f]*+"
_BINARY = [
    re.compile(
        rb"(?:\n%b){%d}%b\x12%b%b\x1a%b\n" % (_LENGTH, depth, _NAME, _LENGTH, _NAME, _LENGTH)
    )
    for depth in (1, 2, 3)
]
_TEXT_PROTO = re.compile(r'\s*+((?:hlo(?:_module)?:?\s*+\{\s*+)*+)name:\s*+".*"\s++entry_comp')
_KINDS = ("HloModuleProto", "HloProto", "HloSnapshot")


@dataclasses.dataclass
class HloFile:
    """A module. A snapshot adds the call's arguments and result, as arrays or nested tuples."""

    module: HloModule
    arguments: tuple[Any, ...] | None = None
    result: Any = None
    notes: list[str] = dataclasses.field(default_factory=list)


def _decoded(data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", "replace")


def _proto_kind(head: bytes) -> tuple[str, bool] | None:
    """The message's name, and whether it is binary."""
    for kind, pattern in zip(_KINDS, _BINARY, strict=True):
        if pattern.match(head):
            return kind, True
    match = _TEXT_PROTO.match(re.sub(r"(?m)^\s*#.*", "", _decoded(head)))
    return match and (_KINDS[min(match[1].count("{"), 2)], False)


def _head(path: AnyPath) -> bytes:
    if not Path(path).is_file():
        return b""
    with open(path, "rb") as file:
        return file.read(_HEAD)


def is_hlo_proto(path: AnyPath) -> bool:
    """Reading such a file imports TensorFlow, for the message's definition."""
    return _proto_kind(_head(path)) is not None


def is_hlo_file(path: AnyPath) -> bool:
    """By its content, or else by the suffix `.hlo`."""
    head = _head(path)
    if _proto_kind(head) or _TEXT.match(without_comments(_decoded(head))):
        return True
    return bool(head) and Path(path).suffix == ".hlo" and not head.startswith(b"version https://")


def read_hlo(path: AnyPath) -> HloFile:
    """Raises `HloError`, with the file's name and the cause."""
    try:
        if (size := os.path.getsize(path)) > MAX_FILE_BYTES:
            raise HloError(f"it has {size:,} bytes, and a file of HLO must be under 2 GiB")
        return decode_hlo(Path(path).read_bytes())
    except HloError as error:
        raise HloError(f"{os.fspath(path)}: {error}") from None


def decode_hlo(data: bytes) -> HloFile:
    if found := _proto_kind(data[:_HEAD]):
        file = _from_message(_parse_message(data, *found))
    else:
        file = HloFile(parse_hlo(_decoded(data)))
    verify(file.module)
    return file


def _parse_message(data: bytes, kind: str, is_binary: bool) -> Any:
    from google.protobuf import message, text_format

    proto = getattr(messages(), kind)()
    try:
        if is_binary:
            proto.MergeFromString(data)
        else:
            text_format.Merge(_decoded(data), proto, allow_unknown_field=True)
    except (message.DecodeError, text_format.ParseError, RecursionError, ValueError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise HloError(f"the {kind} is truncated or damaged: {cause}") from None
    return proto


def _from_message(proto: Any) -> HloFile:
    if proto.DESCRIPTOR.name != "HloSnapshot":
        return HloFile(module_from_proto(getattr(proto, "hlo_module", proto)))
    file = HloFile(module_from_proto(proto.hlo.hlo_module))
    entry, arguments = file.module.entry, tuple(map(read_literal, proto.arguments))
    if entry.parameters and not arguments:
        file.notes.append("the snapshot holds no arguments")
        return file
    _sizes_of_call(file.module, arguments)
    file.arguments = arguments
    if proto.HasField("result"):
        file.result = read_literal(proto.result)
        if not shape_of(file.result).same_structure(entry.root.shape):
            raise HloError(
                f"the snapshot's result is {shape_of(file.result)}, not {entry.root.shape}"
            )
    return file


def _sizes_of_call(module: HloModule, arguments: Sequence[Any]) -> dict[Symbol, Dim]:
    declared = Shape.tuple_of(x.shape for x in module.entry.parameters)
    given = shape_of(tuple(arguments))
    if not (given.same_structure(declared) and sizes_fit(declared, given)):
        raise HloError(f"the snapshot's arguments are {given}, but the module takes {declared}")
    return bind_sizes([declared], [given])


def snapshot_bytes(
    module: HloModule,
    arguments: Sequence[Any],
    result: Any,
    warn: Callable[[str], object] = warnings.warn,
) -> bytes:
    """An `HloSnapshot` of one call. The module in it has the sizes of these arguments."""
    arrays = flatten([*arguments, result])
    require_room(sum(x.nbytes for x in arrays), "call's arrays", "smaller inputs")
    entry = module.entry.with_sizes(_sizes_of_call(module, arguments))
    snapshot = messages().HloSnapshot(execution_platform="tf2hlo")
    exported = export(dataclasses.replace(module, entry=entry))
    for text in exported.warnings:
        warn(text)
    write_module(snapshot.hlo.hlo_module, exported.module)
    for argument in arguments:
        write_literal(snapshot.arguments.add(), argument)
    write_literal(snapshot.result, result)
    return bytes(snapshot.SerializeToString())
