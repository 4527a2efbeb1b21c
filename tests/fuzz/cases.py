"""What names a random program, and how it is made smaller."""

import dataclasses
import random
from typing import NamedTuple

# Both sides of every vector width, and of several vectors.
SIZES = [1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 70, 129]
_LARGE_SHARE = 0.05


@dataclasses.dataclass(frozen=True)
class Case:
    """Each step has its own random stream, so cutting one leaves the others as they were."""

    kind: str
    seed: int
    backend: str = "cpu"
    steps: float = 3.3  # On average. Short programs are the commonest.
    focus: int | None = None  # How many kinds of step make up most of it. With 0, all do.
    largest_size: int = 10**9
    results: tuple[int, ...] | None = None  # The steps whose values are returned.
    cut: tuple[int, ...] = ()  # The steps whose values become inputs.

    def stream(self, *place):
        return random.Random(repr((self.seed, *place)))

    @property
    def step_count(self):
        stream, count = self.stream("length"), 1
        while stream.random() * self.steps > 1 and count < 30:
            count += 1
        return min(count, 3) if self.is_large else count

    @property
    def is_large(self):
        """Whether the first step works on arrays of `large_elements`."""
        return self.stream("large").random() < _LARGE_SHARE

    @property
    def large_elements(self):
        most = 19 if self.backend == "gpu-emulator" else 25
        return min(round(2 ** self.stream("elements").uniform(most - 6, most)), self.largest_size)

    def step(self, stream, steps, last):
        """Many rewrites merge two of a kind, so the `last` step often comes again.

        Those that are not favoured keep a chance, since the others may not suit the values.
        """
        if last and stream.random() < 0.2:
            return last
        favoured = self.stream("focus")
        count = favoured.choice([0, 0, 0, 0, 1, 2, 3]) if self.focus is None else self.focus
        if count and stream.random() < 0.9:
            steps = favoured.choices(steps, k=count)
        return stream.choice(steps)

    def size(self, stream):
        chance = stream.random()
        size = stream.choice(SIZES) if chance < 0.99 else stream.randrange(130, 40_000)
        return 0 if chance < 0.025 else min(size, self.largest_size)


class Outcome(NamedTuple):
    """`status` is "agrees", "skipped", or the kind of a failure."""

    status: str
    detail: str = ""

    @property
    def failed(self):
        return self.status not in ("agrees", "skipped")


def shrink(case, fails):
    """A smaller case for which `fails` still holds."""

    def first_failing(name, values):
        candidates = (dataclasses.replace(case, **{name: value}) for value in values)
        return next(filter(fails, candidates), case)

    steps = case.step_count
    case = first_failing("results", ((step,) for step in range(steps)))
    for step in reversed(range(case.results[0] if case.results else steps)):
        case = first_failing("cut", [(step, *case.cut)])
    return first_failing(
        "largest_size", [2**15, 2**18, 2**21] if case.is_large else [2, 3, 5, 9, 17, 33]
    )
