"""Chooses the kind of `Source` for a command's model, and imports only what that needs."""

import argparse
import glob
import re
from pathlib import Path

from tf2hlo.cli import console
from tf2hlo.cli.source import Source
from tf2hlo.xla import HloError, Shape


def open_source(options: argparse.Namespace) -> Source:
    from tf2hlo.xla import exchange

    _require_file(options.model)
    feeds: dict[str, Shape | None] = {}
    for name, shape in map(_parse_input, options.input):
        if name in feeds:
            raise console.UsageError(f"--input names {name!r} twice")
        feeds[name] = shape
    source: Source
    if not exchange.is_hlo_text(options.model):
        console.import_tensorflow()  # It holds the definitions of HLO's messages too.
    if exchange.is_hlo_file(options.model):
        from tf2hlo.cli.hlo_source import HloSource

        if options.custom_objects:
            raise console.UsageError("--custom-objects does not apply to HLO, which has no layers")
        source = HloSource(options, feeds)
    else:
        from tf2hlo.cli.tensorflow_source import TensorFlowSource

        source = TensorFlowSource(options, feeds)
    for text in source.notes:
        console.note(text)
    return source


def _require_file(path: Path) -> None:
    """Without waiting for TensorFlow. A checkpoint is named by the prefix of its files."""
    if not path.exists() and not any(path.parent.glob(f"{glob.escape(path.name)}.*")):
        path.stat()


def _parse_input(text: str) -> tuple[str, Shape | None]:
    name, *rest = re.split(r"(?<!<)=", text, maxsplit=1)
    if not rest:
        return name, None
    if rest[0].lower().endswith((".npy", ".npz")):
        raise console.UsageError(f"--input takes a shape; for a file, pass --data {text}")
    try:
        shape = Shape.parse(rest[0])
    except HloError as error:
        hint = "write it like f32[?,224,224,3]"
        raise console.UsageError(f"--input {text}: {error}; {hint}") from None
    if shape.is_tuple:
        raise console.UsageError(f"--input {text}: an input is an array, not a tuple")
    return name, shape
