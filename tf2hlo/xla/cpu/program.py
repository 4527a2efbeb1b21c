"""A compiled program as plain data, and its stored form."""

from __future__ import annotations

import json
import zipfile
from dataclasses import dataclass
from typing import IO

import numpy as np


@dataclass
class CompiledProgram:
    """What `Program` in runtime/structures.py is filled from."""

    target: str
    code: bytes  # An object file.
    generated: list[str]  # The symbols in it. The other kernels are the runtime's routines.
    kernels: list[str]  # One for each launch.
    descriptions: list[tuple[str, list[str]]]  # What each launch computes, and its graph nodes.
    steps: list[int]
    registers: list[int]
    texts: list[str]
    constants: list[np.ndarray | str]  # A string names a function.
    slot_count: int
    widest_launch: int
    arena_bytes: int

    def write(self, file: IO[bytes]) -> None:
        names = [c if isinstance(c, str) else None for c in self.constants]
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(
                "program", json.dumps({**vars(self), "code": None, "constants": names})
            )
            archive.writestr("code", self.code)
            for number, constant in enumerate(self.constants):
                if not isinstance(constant, str):
                    archive.writestr(str(number), constant.reshape(-1).view(np.uint8).data)

    @staticmethod
    def read(file: IO[bytes]) -> CompiledProgram:
        """The archive's checksums catch damage."""
        with zipfile.ZipFile(file) as archive:
            fields = json.loads(archive.read("program"))
            fields["code"] = archive.read("code")
            fields["constants"] = [
                name or aligned(np.frombuffer(archive.read(str(number)), np.uint8))
                for number, name in enumerate(fields["constants"])
            ]
        return CompiledProgram(**fields)


def aligned(array: np.ndarray) -> np.ndarray:
    """Its bytes at the start of a cache line, so that no vector load spans two."""
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if data.ctypes.data % 64 == 0:
        return data
    room = np.empty(data.size + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: data.size]
    copy[:] = data
    return copy
