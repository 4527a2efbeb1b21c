"""Keeps Python's cyclic garbage collector from taking a third of a compilation's time."""

import contextlib
import gc
import os
import threading
from collections.abc import Iterator

# Young objects only. A full collection walks all of TensorFlow, and most instructions survive it.
# Middle ones are rare too, since ten of them would bring on a full one straight afterwards.
_THRESHOLDS = 10_000, 100, 1 << 30
_changing = threading.Lock()
_usual = gc.get_threshold()


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """The thresholds belong to the process, so of several threads only the first changes them."""
    global _usual
    if not (gc.get_threshold()[0] and _changing.acquire(blocking=False)):
        yield
        return
    try:
        _usual = gc.get_threshold()
        gc.set_threshold(*_THRESHOLDS)
        yield
    finally:
        _restore()


def _restore() -> None:
    if _changing.locked():
        gc.set_threshold(*_usual)
        _changing.release()


os.register_at_fork(after_in_child=_restore)  # The thread that would do it may be gone.
