"""Keeps compiled programs between processes. Whatever goes wrong costs one compilation."""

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


@functools.cache
def _compiler_version() -> bytes:
    """The compiler's own source, so that no other version's entries are ever read."""
    digest = hashlib.sha256(llvmlite.__version__.encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def key_of(module: HloModule, options: CompilerOptions, *settings: object) -> str:
    digest = hashlib.sha256(_compiler_version())
    digest.update(repr((options, settings)).encode())
    # An entry's error messages hold whole paths.
    text = Printer(module, compact=True, portable=False).module_to_text()
    digest.update(text.encode(errors="backslashreplace"))
    return digest.hexdigest()


def _usual_folder() -> str:
    import platformdirs  # A plain source tree may lack it, and then has no cache.

    return platformdirs.user_cache_dir("tf2hlo")


def _folder() -> Path:
    """It holds code that will be run, so nobody else may be able to write to it."""
    folder = Path(os.environ.get("TF2HLO_CACHE_DIR") or _usual_folder(), "programs")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    return folder


def load(key: str, read: Callable[[IO[bytes]], Entry]) -> Entry | None:
    """A damaged file can make its reader raise almost anything."""
    with contextlib.suppress(Exception), (_folder() / key).open("rb") as file:
        entry = read(file)
        with contextlib.suppress(OSError):
            os.utime(file.fileno())
        return entry
    return None


def store(key: str, write: Callable[[IO[bytes]], object]) -> None:
    with contextlib.suppress(OSError, ImportError):
        folder = _folder()
        with tempfile.NamedTemporaryFile(dir=folder) as file:
            write(file)
            file.flush()
            (folder / key).unlink(missing_ok=True)
            os.link(file.name, folder / key)  # Others see the whole entry or none.
        _drop_least_recent(folder)


def _drop_least_recent(folder: Path) -> None:
    entries = sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime_ns)
    total = count = 0
    for entry in entries:
        size = entry.stat().st_size
        if total + size > MOST_BYTES or count == MOST_ENTRIES:
            os.unlink(entry.path)  # What goes takes no room from the older entries.
        else:
            total, count = total + size, count + 1
