"""With `TF2HLO_AUTOTUNE=1`, a backend times the ways to run each tiled GEMM."""

import json
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from tf2hlo.xla.host import disk_cache

Candidate = TypeVar("Candidate")
_ROUNDS = 7
_CLEAR_GAIN = 0.97  # Less is noise, and the cost model's choice stands.


def fastest(
    key: str, candidates: Sequence[Candidate], runner: Callable[[Candidate], Callable[[], object]]
) -> Candidate:
    """The first is the cost model's choice. The winner is stored under `key`, which holds all the
    settings that it was timed under."""
    names = [json.dumps(candidate, default=str).encode() for candidate in candidates]
    winner = disk_cache.load(key, lambda file: file.read())
    if winner is None or winner not in names:
        runs = list(map(runner, candidates))
        times = np.min([list(map(_seconds, runs)) for _ in range(_ROUNDS)], axis=0)
        times[0] *= _CLEAR_GAIN
        winner = found = names[int(np.argmin(times))]
        disk_cache.store(key, lambda file: file.write(found))
    return candidates[names.index(winner)]


def _seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start
