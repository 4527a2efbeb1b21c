"""The options that say how a traced function is compiled."""

from dataclasses import dataclass

from tf2hlo.xla.backends import BACKENDS
from tf2hlo.xla.ir.computation import PRECISIONS


@dataclass(frozen=True)
class Options:
    backend: str = "auto"
    freeze: bool = False
    fallback: bool = False
    precision: str = "default"
    expects_gradient: bool = True  # From outside. Such a gradient may need the fallback too.

    def __post_init__(self) -> None:
        _expect_one_of("backend", self.backend, BACKENDS)
        _expect_one_of("precision", self.precision, PRECISIONS)
        _expect_one_of("freeze", self.freeze, (False, True))
        _expect_one_of("fallback", self.fallback, (False, True))


def _expect_one_of(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{option} is {value!r}; choose from {', '.join(map(repr, choices))}")
