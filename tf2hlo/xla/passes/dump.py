"""Writes each stage of a compilation into the folder that its options name."""

import os
from collections.abc import Callable
from pathlib import Path

from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.verifier import verify
from tf2hlo.xla.stages import stage


class Dump:
    """The files are numbered in order. Without a folder, it does nothing."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def text(self, file_name: str, content: Callable[[], str]) -> None:
        if self._folder:
            with stage("dump"):
                os.makedirs(self._folder, exist_ok=True)
                path = Path(self._folder, f"{len(os.listdir(self._folder)):02}.{file_name}")
                path.write_text(content(), encoding="utf-8")

    def module(self, name: str, module: HloModule) -> None:
        """Also verifies it, so that a dump shows which pass broke a module."""
        if self._folder:
            try:
                self.text(f"{name}.hlo", module.to_text)
            finally:  # A module may be too broken to print.
                _verify_after(name, module)


def _verify_after(name: str, module: HloModule) -> None:
    try:
        verify(module)
    except HloError as error:
        raise HloError(f"the module is invalid after {name!r}: {error}") from None
