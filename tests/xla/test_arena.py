import random

import pytest

from tf2hlo.xla.host.arena import Arena


@pytest.mark.parametrize("largest", [64, 1000, 2**40])
def test_each_array_gets_the_lowest_gap_that_fits(largest):
    stream, arena, ends, top = random.Random(0), Arena(), {}, 0
    for _ in range(1500):
        if ends and stream.random() < 0.48:
            arena.give_back(offset := stream.choice(list(ends)))
            del ends[offset]
            continue
        size = stream.randint(0, largest)
        padded, start = max(-(-size // 64), 1) * 64, 0
        for begin in sorted(ends):
            if begin - start >= padded:
                break
            start = ends[begin]
        assert arena.take(size) == start
        ends[start], top = start + padded, max(top, start + padded)
        assert arena.size == top
