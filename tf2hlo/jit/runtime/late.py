"""A late node chooses its program as it runs. `op/variants.h` has its half of the exchange."""

from __future__ import annotations

import re
import uuid
import weakref
from collections.abc import Mapping
from typing import NamedTuple

from tf2hlo.jit.runtime.program import Program

_LATE, _ASK_AGAIN = b"?", -1


class Fact(NamedTuple):
    """What a node has found out about one of its inputs."""

    what: str  # The first letter of "rank", "shape" or "value".
    sizes: list[int | None]
    data: bytes


class Chooser:
    def __init__(self) -> None:
        self.key = uuid.uuid4().hex.encode() + _LATE
        _choosers[self.key] = self

    def choose(self, facts: Mapping[int, Fact]) -> Program | dict[int, str]:
        """A program that outlives the node, or all that the node must find out."""
        raise NotImplementedError


_choosers: weakref.WeakValueDictionary[bytes, Chooser] = weakref.WeakValueDictionary()


def is_late(key: bytes) -> bool:
    return key.endswith(_LATE)


def reply_to(answer: bytes) -> tuple[bytes, int]:
    key, _, parts = answer.partition(b";")
    if (chooser := _choosers.get(key)) is None:
        raise ValueError("the compiled function no longer exists")
    facts = {
        int(place): Fact(
            what, [None if x == "-1" else int(x) for x in sizes.split()], bytes.fromhex(data)
        )
        for place, what, sizes, data in re.findall(r"(\d+)([rsv])([^=]*)=(\w*)", parts.decode())
    }
    choice = chooser.choose(facts)
    if isinstance(choice, Program):
        return choice.key, 0
    return "".join(f"{place}{what}" for place, what in choice.items()).encode(), _ASK_AGAIN
