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


class _Lock:
    """A fork waits for it, or the child would inherit LLVM's locks from a thread that it lacks.

    That thread then waits for the fork. It would take TensorFlow's locks next.
    """

    def __init__(self) -> None:
        self._held, self._forking, self._depth = threading.RLock(), threading.Lock(), 0
        for part in (self._held, self._forking):  # A fork takes the later one first.
            os.register_at_fork(
                before=part.acquire, after_in_parent=part.release, after_in_child=part.release
            )

    def __enter__(self) -> None:
        self._held.acquire()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth = depth = self._depth - 1
        self._held.release()
        if not depth:
            with self._forking:
                pass


clock = itertools.count()
_loaded: weakref.WeakSet[Loaded] = weakref.WeakSet()
lock = _Lock()


def make_room() -> None:
    if len(_loaded) >= MAX_LOADED:
        _loaded.remove(oldest := min(_loaded, key=lambda program: program.last_use))
        oldest.unload()


def add(program: Loaded) -> None:
    program.last_use = next(clock)
    _loaded.add(program)
