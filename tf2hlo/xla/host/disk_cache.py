"""Keeps programs and single functions between processes. Any failure costs one compilation."""

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypeVar

import llvmlite

from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.text.printer import Printer
from tf2hlo.xla.options import CompilerOptions

Entry = TypeVar("Entry")
MOST_BYTES = 1 << 30
MOST_ENTRIES = 1000
# Functions are many and small. They lie in 256 folders, so that a new one looks at few others.
_FUNCTION_FOLDER_LIMITS = 1 << 20, 64
_CHECKSUM_BYTES = 32


@functools.cache
def _compiler_version() -> bytes:
    """The compiler's own source, so that no other version's entries are ever read."""
    digest = hashlib.sha256(llvmlite.__version__.encode())
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def key_of(module: HloModule, options: CompilerOptions, *settings: object) -> str:
    # An entry's error messages hold whole paths.
    text = Printer(module, compact=True, portable=False).module_to_text()
    return key_of_text(text, options, *settings)


def key_of_text(text: str, *settings: object) -> str:
    digest = hashlib.sha256(_compiler_version())
    digest.update(repr(settings).encode())
    digest.update(text.encode(errors="backslashreplace"))
    return digest.hexdigest()


def _usual_folder() -> str:
    import platformdirs  # A plain source tree may lack it, and then has no cache.

    return platformdirs.user_cache_dir("tf2hlo")


def _folder(name: str) -> Path:
    """It holds code that will be run, so nobody else may be able to write to it."""
    folder = Path(os.environ.get("TF2HLO_CACHE_DIR") or _usual_folder(), name)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    return folder


def load(key: str, read: Callable[[IO[bytes]], Entry]) -> Entry | None:
    """A damaged file can make its reader raise almost anything."""
    with contextlib.suppress(Exception), (_folder("programs") / key).open("rb") as file:
        entry = read(file)
        with contextlib.suppress(OSError):
            os.utime(file.fileno())
        return entry
    return None


def store(key: str, write: Callable[[IO[bytes]], object]) -> None:
    with contextlib.suppress(OSError, ImportError):
        _write(_folder("programs") / key, write)
        _drop_least_recent(_folder("programs"), MOST_BYTES, MOST_ENTRIES)


def load_function(key: str) -> bytes | None:
    with contextlib.suppress(OSError, ImportError):
        path = _folder("functions") / key[:2] / key
        stored = path.read_bytes()
        if _with_checksum(code := stored[_CHECKSUM_BYTES:]) == stored:
            with contextlib.suppress(OSError):
                os.utime(path)
            return code
    return None


def store_function(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError, ImportError):
        folder = _folder("functions") / key[:2]
        folder.mkdir(exist_ok=True)
        _write(folder / key, lambda file: file.write(_with_checksum(code)))
        _drop_least_recent(folder, *_FUNCTION_FOLDER_LIMITS)


def _with_checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).digest() + data


def _write(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent) as file:
        write(file)
        file.flush()
        path.unlink(missing_ok=True)
        os.link(file.name, path)  # Others see the whole entry or none.


def _drop_least_recent(folder: Path, most_bytes: int, most_entries: int) -> None:
    entries = sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime_ns)
    total = count = 0
    for entry in entries:
        size = entry.stat().st_size
        if total + size > most_bytes or count == most_entries:
            os.unlink(entry.path)  # What goes takes no room from the older entries.
        else:
            total, count = total + size, count + 1
