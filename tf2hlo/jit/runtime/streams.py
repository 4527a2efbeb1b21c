"""The states of a program's random nodes, which the op's kernel keeps: see `op/streams.h`."""

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

_families = itertools.count(1)


class RandomStates(NamedTuple):
    initial: Sequence[np.ndarray | None] = ()  # None starts from random bits.
    unseeded: str = ""  # The name of such a node.
    family: int = 0
    numbers: Sequence[int] = ()  # Of their streams in the family. By default, their places.


class StreamFamily:
    """Gives a random node one stream, in all the programs of a trace."""

    def __init__(self) -> None:
        self.number, self._streams = next(_families), dict[Hashable, int]()

    def stream_of(self, state: Hashable) -> int:
        return self._streams.setdefault(state, len(self._streams))
