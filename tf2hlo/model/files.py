"""A file's bytes, the proto in them, and the error for a file that cannot be used."""

import collections
import contextlib
import difflib
import io
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from google.protobuf import message, text_format

from tf2hlo.xla.ir.limits import MAX_FILE_BYTES, MAX_NODES, LimitError, require_within

PathLike = str | os.PathLike[str]

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_TEXT_SUFFIXES = (".pbtxt", ".prototxt", ".textproto", ".txtpb", ".txt")
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0e-\x19]")  # Any binary message has some.
_LONGEST_MESSAGE = 600
# All up to and with the next field that starts a node, or another list of nodes.
_NEXT_FIELD = re.compile(
    r"""(?:[^"'\#nfg]++|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|\#.*+
        |(?!(?<!\w)(?:node|node_def|function|graph_def)\b).)*+(\w*+)""",
    re.VERBOSE,
)


class ModelError(ValueError):
    """A model cannot be read, or does not have what was asked of it. The message is one line."""

    def __init__(self, cause: str) -> None:
        line = " ".join(filter(None, map(str.strip, cause.splitlines())))
        super().__init__(line if len(line) <= _LONGEST_MESSAGE else f"{line[:_LONGEST_MESSAGE]}...")


def any_case(path: Path) -> Path:
    """The file whose name is this one in any letter case, or else this path."""
    with contextlib.suppress(OSError):
        if not path.exists():
            name = path.name.lower()
            return min((x for x in path.parent.iterdir() if x.name.lower() == name), default=path)
    return path


def _read_bytes(path: PathLike, count: int) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(count)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    if not data:
        raise ModelError(f"{path} is empty")
    if data.startswith(_LFS_POINTER):
        raise ModelError(f"{path} is a Git LFS pointer, not the data; run `git lfs pull`")
    return data


def require_data(path: PathLike) -> None:
    """For a file that a library is about to read, and would describe less well."""
    _read_bytes(path, len(_LFS_POINTER))


def _read_whole(path: Path) -> bytes:
    """A pipe does not say how long it is, so it is read as far as the limit."""
    size = path.stat().st_size if path.is_file() else 0
    if size <= MAX_FILE_BYTES:
        data = _read_bytes(path, size or MAX_FILE_BYTES + 1)
        if len(data) <= MAX_FILE_BYTES:
            return data
    raise ModelError(
        f"{path} has 2 GiB or more, and a proto must have less;"
        " keep a larger model's weights in a SavedModel's variables or in a Keras file"
    )


def read_proto(path: Path, kinds: Mapping[Any, Callable[[Any], Any]]) -> Any:
    """The first of these messages that the file parses as, and whose test it passes.

    `tf.io.write_graph` writes text whatever the name, so any file may hold either form.
    """
    data = _read_whole(path)
    for kind, is_plausible in kinds.items():
        with contextlib.suppress(message.DecodeError, UnicodeDecodeError):
            if is_plausible(proto := kind.FromString(data)):
                return proto
    *others, last = (kind.DESCRIPTOR.name for kind in kinds)
    names = f"{', '.join(others)} or {last}" if others else last
    damaged = f"{path} is truncated or damaged, or is not a {names} in binary or in UTF-8 text"
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        if path.suffix.lower() not in _TEXT_SUFFIXES:
            raise ModelError(damaged) from None
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ModelError(f"{path} is not UTF-8 text in line {line}; save it as UTF-8") from None
    _require_few_nodes(text)
    errors = {}
    for kind, is_plausible in kinds.items():
        try:
            if is_plausible(proto := text_format.Parse(text, kind())):
                return proto
        except text_format.ParseError as error:
            errors[kind.DESCRIPTOR.name] = error
        except RecursionError:
            raise ModelError(f"{path} nests its messages too deeply") from None
    if _CONTROL_CHARACTER.search(text):
        raise ModelError(damaged)
    if len(errors) < len(kinds):
        raise ModelError(f"{path} is text, but its {names} is empty or lacks a name or an op")
    # The kind that was meant is the one whose parser got furthest.
    name = max(errors, key=lambda name: _place(errors[name]))
    is_evident = len(set(map(_place, errors.values()))) > 1
    raise ModelError(f"{path} is not a {name if is_evident else names}: {_cause(errors[name])}")


def _place(error: Any) -> tuple[int, int]:
    return error.GetLine() or 0, error.GetColumn() or 0


def _cause(error: Any) -> str:
    """The parser quotes the whole line, which may hold a weight."""
    (line, column), text = _place(error), str(error)
    cause = text.partition(" : ")[2] if line else text
    cause = cause if len(cause) <= 200 else f"{cause[:80]}...{cause[-120:]}"
    return f"line {line}, column {column}: {cause}" if line else cause


def _require_few_nodes(text: str) -> None:
    """Parsing a million nodes of text takes minutes."""
    if text.count("node") <= MAX_NODES:
        return
    counts: collections.Counter[tuple[str, int]] = collections.Counter()
    starts = {"graph_def": 0, "function": 0}
    for field in _NEXT_FIELD.findall(text):
        if field in starts:
            starts[field] += 1
        else:
            counts[field, starts["graph_def" if field == "node" else "function"]] += 1
    try:
        require_within(MAX_NODES, max(counts.values()), "the graph has {} nodes")
    except LimitError as error:
        raise ModelError(str(error)) from None


def unknown_name(what: str, name: str, known: Iterable[str]) -> ModelError:
    known = list(known)
    near = difflib.get_close_matches(name, known)
    near = near or [x for x in known if name.lower() in x.lower()][:3]
    hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
    if not near and 0 < len(known) <= 8:
        hint = f"; it has {', '.join(map(repr, known))}"
    return ModelError(f"the model has no {what} {name!r}{hint}")
