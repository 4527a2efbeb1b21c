"""Times the stages of a compilation, and shows a long one's progress on a terminal."""

import contextlib
import importlib.util
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from tf2hlo.xla.collector import rare_collections

Item = TypeVar("Item")
_ITEMS_IN_TICK = 256
_QUIET_SECONDS = 2
_LEAST_SHOWN_SHARE = 0.02


class CompileTimes(defaultdict[str, float]):
    """The seconds in each stage, without those of the stages inside it."""

    def __init__(self, *parts: "CompileTimes") -> None:
        super().__init__(float)
        for part in parts:
            for name, seconds in part.items():
                self[name] += seconds

    def __str__(self) -> str:
        total = sum(self.values())
        longest = sorted(self.items(), key=lambda item: -item[1])
        shown = (f"{name} {s:.3f}" for name, s in longest if s >= _LEAST_SHOWN_SHARE * total)
        return f"compile time: {total:.3f} s ({', '.join(shown)})"


@contextlib.contextmanager
def _progress_line(name: str, earlier: float) -> Iterator[Any]:
    """None off a terminal, and in a plain source tree, which may lack tqdm."""
    if not (sys.stderr and sys.stderr.isatty() and importlib.util.find_spec("tqdm")):
        yield None
        return
    from tqdm import tqdm

    class Line(tqdm):
        monitor_interval = 0  # No thread of its own.

    text = {"desc": f"compiling {name}", "bar_format": "{desc}: {unit} [{elapsed}]"}
    with Line(**text, delay=_QUIET_SECONDS, miniters=0, leave=False) as line:
        line.start_t -= earlier
        yield line


class _Clock:
    def __init__(self, progress: Any) -> None:
        self.progress, self.times = progress, CompileTimes()
        self.stage, self._since = "other", time.perf_counter()

    def switch_to(self, stage: str) -> None:
        now = time.perf_counter()
        self.times[self.stage] += now - self._since
        self.stage, self._since = stage, now
        self.tick()

    def tick(self) -> None:
        if self.progress is not None:
            self.progress.unit = self.stage
            self.progress.update(0)


_clock: ContextVar[_Clock | None] = ContextVar("clock", default=None)


@contextlib.contextmanager
def compilation(name: str, earlier: float = 0) -> Iterator[CompileTimes]:
    """Collects the times of the stages inside. One inside another shares its line of progress.

    The line counts on from the seconds that the user has waited `earlier`.
    """
    with contextlib.ExitStack() as stack:
        if outer := _clock.get():
            progress = outer.progress
            outer.switch_to(outer.stage)
        else:
            stack.enter_context(rare_collections())
            progress = stack.enter_context(_progress_line(name, earlier))
        token = _clock.set(clock := _Clock(progress))
        try:
            yield clock.times
        finally:
            clock.switch_to(clock.stage)
            _clock.reset(token)
            if outer:
                outer._since = time.perf_counter()


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    if (clock := _clock.get()) is None:
        yield
        return
    before = clock.stage
    clock.switch_to(name)
    try:
        yield
    finally:
        clock.switch_to(before)


def tick() -> None:
    """A long stage calls it now and then, so that the line of progress appears and moves."""
    if clock := _clock.get():
        clock.tick()


def ticking(items: Sequence[Item]) -> Iterator[Item]:
    """The items, with a tick between long runs of them."""
    for start in range(0, len(items), _ITEMS_IN_TICK):
        if start:
            tick()
        yield from items[start : start + _ITEMS_IN_TICK]
