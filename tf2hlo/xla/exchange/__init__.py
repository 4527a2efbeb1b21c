"""HLO for and from real XLA: text, protos and snapshots."""

from tf2hlo.xla.exchange.exporting import Exported, export
from tf2hlo.xla.exchange.files import (
    HloFile,
    decode_hlo,
    is_hlo_file,
    is_hlo_text,
    read_hlo,
    snapshot_bytes,
)
from tf2hlo.xla.exchange.padding import ExportError

__all__ = [
    "ExportError",
    "Exported",
    "HloFile",
    "decode_hlo",
    "export",
    "is_hlo_file",
    "is_hlo_text",
    "read_hlo",
    "snapshot_bytes",
]
