"""Writes each stage of a compilation into the folder that its options name."""

import os
from collections.abc import Callable
from pathlib import Path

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
