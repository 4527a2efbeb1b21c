"""Files of HLO: text, `HloModuleProto`, `HloProto`, `HloSnapshot` and StableHLO."""

import codecs
import contextlib
import dataclasses
import io
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tf2hlo.xla.analysis.verifier import verify
from tf2hlo.xla.exchange.exporting import export
from tf2hlo.xla.exchange.proto_reading import module_from_proto
from tf2hlo.xla.exchange.proto_values import messages, read_literal, write_literal
from tf2hlo.xla.exchange.proto_writing import require_room, write_module
from tf2hlo.xla.exchange.stablehlo import decode_stablehlo, is_stablehlo
from tf2hlo.xla.exchange.text_reading import parse_hlo
from tf2hlo.xla.executable import flatten, shape_of, sizes_fit
from tf2hlo.xla.ir.computation import HloModule, bind_sizes
from tf2hlo.xla.ir.dims import Dim, Symbol
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.limits import MAX_FILE_BYTES
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.ir.text.parser import starts_as_hlo

AnyPath = str | os.PathLike[str]
_HEAD = 1 << 16
_KINDS = ("HloModuleProto", "HloProto", "HloSnapshot")  # Each is the first field of the next.


@dataclasses.dataclass
class HloFile:
    """A module. A snapshot adds the call's arguments and result, as arrays or nested tuples."""

    module: HloModule
    arguments: tuple[Any, ...] | None = None
    result: Any = None
    notes: list[str] = dataclasses.field(default_factory=list)


def _decoded(data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return io.TextIOWrapper(
        io.BytesIO(data), "utf-16" if is_wide else "utf-8-sig", "replace"
    ).read()


def _proto_kind(head: bytes) -> tuple[str, bool] | None:
    """The message's name, and whether it is binary. A truncated file is still known."""
    if kind := _binary_kind(head):
        return kind, True
    kind = _text_kind(_decoded(head))
    return (kind, False) if kind else None


def _text_kind(head: str) -> str | None:
    """The parser fills a message until it meets an unknown field, or the end."""
    from google.protobuf import text_format

    for kind in _KINDS:
        proto = getattr(messages(), kind)()
        with contextlib.suppress(text_format.ParseError, RecursionError, ValueError):
            text_format.Merge(head, proto)
        if any(field.name not in ("name", "id") for field, _ in proto.ListFields()):
            return kind
    return None


def _binary_kind(head: bytes) -> str | None:
    """The binary parser takes only whole messages, so this follows the first fields itself."""
    for kind in _KINDS:
        match _leading_fields(head):
            # Two names and a computation. A GraphDef's node has an input there, which is text.
            case [(1, name), (2, entry), (3, computation), *_] if min(
                name + entry, default=32
            ) >= 32 and computation.startswith(b"\n"):
                return kind
            case [(1, head), *_]:
                pass
            case _:
                break
    return None


def _leading_fields(data: bytes) -> list[tuple[int, bytes]]:
    """The numbers and contents of up to three strings or messages. The last may be cut short."""
    stream, fields = io.BytesIO(data), list[tuple[int, bytes]]()
    while len(fields) < 3 and (tag := _read_varint(stream)) & 7 == 2:
        fields.append((tag >> 3, stream.read(min(_read_varint(stream), len(data)))))
    return fields


def _read_varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = int.from_bytes(stream.read(1))
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _head(path: AnyPath) -> bytes:
    if not Path(path).is_file():
        return b""
    with open(path, "rb") as file:
        return file.read(_HEAD)


def is_hlo_text(path: AnyPath) -> bool:
    """Any other file may import TensorFlow, for the definitions of the messages."""
    head = _head(path)
    return is_stablehlo(head) or starts_as_hlo(_decoded(head))


def is_hlo_file(path: AnyPath) -> bool:
    """By its content, or else by the suffix `.hlo` or `.mlir`."""
    head = _head(path)
    if is_stablehlo(head) or starts_as_hlo(_decoded(head)) or _proto_kind(head):
        return True
    is_named = Path(path).suffix.lower() in (".hlo", ".mlir")
    return bool(head) and is_named and not head.startswith(b"version https://")


def read_hlo(path: AnyPath) -> HloFile:
    """Raises `HloError`, with the file's name and the cause."""
    try:
        if (size := os.path.getsize(path)) > MAX_FILE_BYTES:
            raise HloError(f"it has {size:,} bytes, and a file of HLO must be under 2 GiB")
        return decode_hlo(Path(path).read_bytes(), is_mlir=Path(path).suffix.lower() == ".mlir")
    except HloError as error:
        raise HloError(f"{os.fspath(path)}: {error}") from None


def decode_hlo(data: bytes, is_mlir: bool = False) -> HloFile:
    head = data[:_HEAD]
    is_text = starts_as_hlo(_decoded(head))
    if is_stablehlo(head) or (is_mlir and not is_text):
        file = HloFile(decode_stablehlo(data))
    elif not is_text and (found := _proto_kind(head)):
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
