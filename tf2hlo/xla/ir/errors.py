"""What goes wrong while building or running HLO, and where it came from."""

import enum
from pathlib import PureWindowsPath
from typing import NamedTuple


class HloError(ValueError):
    """A program that is not valid HLO."""


class UnsupportedError(HloError):
    """A valid program that we cannot compile."""


class ErrorCode(enum.IntEnum):
    """Why a run stopped. The numbers are TensorFlow's status codes."""

    CANCELLED = 1
    INVALID_ARGUMENT = 3
    NOT_FOUND = 5
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13


class ExecutionError(RuntimeError):
    """A run-time check failed, or memory ran out."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[type, tuple[ErrorCode, str]]:
        return type(self), (self.code, str(self))


class Source(NamedTuple):
    """The graph node, and the user's line, that an instruction came from."""

    op_type: str = ""
    op_name: str = ""
    file: str = ""
    line: int = 0
    sharding: str = ""  # In XLA's notation. It changes no result, and is only kept for export.
    callers: str = ""  # The scope of the calls that lead to the node. Only profiles show it.

    def called_from(self, callers: str) -> "Source":
        return self._replace(callers=callers + self.callers) if callers and self.op_name else self

    @property
    def path(self) -> str:
        return self.callers + self.op_name.replace("|", "/")

    def with_sharding(self, sharding: str) -> "Source":
        return self if sharding == self.sharding else self._replace(sharding=sharding)

    def portable(self) -> "Source":
        """For what leaves this machine: of an absolute path, only the file's name."""
        path = self.file and PureWindowsPath(self.file)  # It knows both kinds of separator.
        return self._replace(file=path.name) if path and path.root else self

    @property
    def prefix(self) -> str:
        """What an error message starts with."""
        return f"{self.op_type} '{self.op_name}': " if self.op_name else ""

    @property
    def suffix(self) -> str:
        """What an error message ends with."""
        return f'\n  File "{self.file}", line {self.line}' if self.file else ""


NO_SOURCE = Source()
