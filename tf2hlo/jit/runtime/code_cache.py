"""Bounds the number of programs whose code is in memory."""

import itertools
import os
import threading
import weakref
from dataclasses import dataclass
from typing import Protocol

MAX_LOADED = 1024  # Beyond this many programs, the least recently called gives up its code.


@dataclass
class CacheInfo:
    hits: int = 0
    compilations: int = 0
    disk_hits: int = 0


class Loaded(Protocol):
    last_use: int  # A reading of `clock`.

    def unload(self) -> None: ...


clock = itertools.count()
_loaded: weakref.WeakSet[Loaded] = weakref.WeakSet()
# A fork waits for it, or the child would inherit LLVM's locks from a thread that it lacks.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def make_room() -> None:
    if len(_loaded) >= MAX_LOADED:
        _loaded.remove(oldest := min(_loaded, key=lambda program: program.last_use))
        oldest.unload()


def add(program: Loaded) -> None:
    program.last_use = next(clock)
    _loaded.add(program)
