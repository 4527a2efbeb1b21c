"""Writes each stage of a compilation under `TF2HLO_DUMP_DIR`."""

import itertools
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.verifier import verify


def is_dumping() -> bool:
    return bool(os.environ.get("TF2HLO_DUMP_DIR"))


class Dump:
    """Each compilation gets a folder, with its files numbered in order."""

    def __init__(self, name: str) -> None:
        self._folder: Path | None = None
        self._numbers = itertools.count()
        if parent := os.environ.get("TF2HLO_DUMP_DIR"):
            os.makedirs(parent, exist_ok=True)
            prefix = re.sub(r"[^\w-]", "_", name)[:60] + "."
            self._folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))

    def text(self, file_name: str, content: Callable[[], str]) -> None:
        if self._folder:
            path = self._folder / f"{next(self._numbers):02}.{file_name}"
            path.write_text(content(), encoding="utf-8")

    def module(self, stage: str, module: HloModule) -> None:
        """Also verifies it, so that a dump shows which pass broke a module."""
        if self._folder:
            self.text(f"{stage}.hlo", module.to_text)
            verify(module)
